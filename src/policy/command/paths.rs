//! Follows the paths and globs of a command the way that the system will.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use super::files::{Files, Kind};
use super::word::{Word, fits};
use super::{Reason, Scope};
use crate::workspace::resolve::{Found, resolve};

const MOST_MATCHES: usize = 1000;
const MOST_ENTRIES: usize = 50_000;

/// A pattern that fits one of these is after secrets, whether or not it finds one today.
const TYPICAL_SECRETS: &[&str] =
    &[".env", ".env.local", ".netrc", "id_rsa", "id_ed25519", "server.key", "server.pem"];

/// The folder that a command runs in.
pub struct Place<'a> {
    pub scope: &'a Scope,
    pub files: &'a dyn Files,
    pub cwd: &'a Path,
}

/// Which files a recursive read opens.
#[derive(Default)]
pub struct Reach<'a> {
    pub follows_links: bool,
    /// Patterns for names; none means every file.
    pub only: Vec<&'a str>,
    pub skipped_folders: Vec<&'a str>,
}

impl Place<'_> {
    /// Where an operand leads, provided that this is inside the project and no secret.
    pub fn check(&self, operand: &str) -> Result<PathBuf, Reason> {
        self.check_path(&self.cwd.join(operand)).map_err(|fault| format!("`{operand}` {fault}"))
    }

    /// Checks files that are read, where `-` is standard input.
    pub fn check_all(&self, operands: &[String]) -> Result<Vec<PathBuf>, Reason> {
        let files =
            operands.iter().filter(|operand| !matches!(operand.as_str(), "-" | "/dev/null"));
        files.map(|operand| self.check(operand)).collect()
    }

    fn check_path(&self, path: &Path) -> Result<PathBuf, &'static str> {
        let real = self.resolve(path).filter(|real| self.scope.contains(real));
        let real = real.ok_or("is outside the project")?;
        let secrets = &self.scope.secrets;
        let is_secret = match self.files.kind(&real) {
            Some(Kind::Special) => return Err("is not a regular file"),
            None if secrets.is_secret(&real.join("*")) => true,
            Some(Kind::Folder) => secrets.is_secret(&real.join("*")),
            // A remote's address often carries a token.
            _ => {
                secrets.is_secret(&real) || secrets.is_secret(path) || real.ends_with(".git/config")
            }
        };
        if is_secret { Err("may hold secrets") } else { Ok(real) }
    }

    pub fn is_folder(&self, real: &Path) -> bool {
        self.files.kind(real) == Some(Kind::Folder)
    }

    /// The path with every link followed. What does not exist is taken as written.
    pub fn resolve(&self, path: &Path) -> Option<PathBuf> {
        let look_at = |path: &Path| match self.files.link_target(path) {
            // Links in /proc lead somewhere else for every process.
            Some(_) if path.starts_with("/proc") => Found::Unknowable,
            Some(target) => Found::Link(target),
            None => Found::Plain,
        };
        match path.strip_prefix(self.cwd) {
            Ok(rest) => resolve(self.cwd, rest, look_at),
            Err(_) => resolve(Path::new(""), path, look_at),
        }
    }

    /// The arguments that a word becomes. A glob that matches nothing stays as it is.
    pub fn expand(&self, word: &Word) -> Result<Vec<String>, Reason> {
        let Some(glob) = &word.glob else { return Ok(vec![word.text.clone()]) };
        if glob.contains("[:") {
            return Err(format!("the pattern `{}` cannot be followed", word.text));
        }
        check_pattern(glob)?;
        let mut found = vec![String::new()];
        for (index, (pattern, text)) in glob.split('/').zip(word.text.split('/')).enumerate() {
            let mut longer = Vec::new();
            for start in &found {
                let start = if index == 0 { String::new() } else { format!("{start}/") };
                if pattern.contains(['*', '?', '[']) {
                    longer.extend(self.matches(&start, pattern)?);
                } else {
                    longer.push(start + text);
                }
                if longer.len() > MOST_MATCHES {
                    return Err(format!("`{}` matches too many files to check", word.text));
                }
            }
            found = longer;
        }
        found.retain(|path| self.files.kind(&self.cwd.join(path)).is_some());
        found.sort();
        Ok(if found.is_empty() { vec![word.text.clone()] } else { found })
    }

    fn matches(&self, start: &str, pattern: &str) -> Result<Vec<String>, Reason> {
        let mut matches = Vec::new();
        for (name, _) in self.files.entries(&self.check(start)?) {
            if fits_as_in_shell(pattern, &name.to_string_lossy()) {
                let name = name.to_str().ok_or("a glob matches a name that is not UTF-8")?;
                matches.push(format!("{start}{name}"));
            }
        }
        Ok(matches)
    }

    /// Fails if reading all of `folder` would open a secret, or leave the project.
    pub fn check_beneath(&self, folder: &Path, reach: &Reach) -> Result<(), Reason> {
        let mut pending = VecDeque::from([folder.to_owned()]);
        let mut seen = 0;
        while let Some(folder) = pending.pop_front() {
            for (name, kind) in self.files.entries(&folder) {
                let path = folder.join(&name);
                let name = name.to_string_lossy();
                let refuse = |fault| {
                    let shown = path.strip_prefix(&self.scope.root).unwrap_or(&path);
                    format!("it would read `{}`, which {fault}", shown.display())
                };
                let is_read =
                    || reach.only.is_empty() || reach.only.iter().any(|only| fits(only, &name));
                match kind {
                    Kind::Folder if reach.skipped_folders.contains(&name.as_ref()) => {}
                    Kind::Folder => pending.push_back(path),
                    Kind::Link if reach.follows_links => {
                        pending.push_back(self.check_path(&path).map_err(refuse)?);
                    }
                    Kind::Link => {}
                    Kind::File | Kind::Special => {
                        if self.scope.secrets.is_secret(&path) && is_read() {
                            return Err(refuse("may hold secrets"));
                        }
                    }
                }
                seen += 1;
            }
            if seen > MOST_ENTRIES {
                return Err("it reads too many files to check them for secrets".into());
            }
        }
        Ok(())
    }
}

/// Refuses a pattern that singles out secret files, such as `.en?` or `*.pem`.
pub fn check_pattern(pattern: &str) -> Result<(), Reason> {
    let name = pattern.rsplit('/').next().unwrap_or(pattern);
    let is_general = matches!(name, "*" | "**" | "*.*") || name.starts_with('!');
    let is_aimed = TYPICAL_SECRETS.iter().any(|secret| {
        // `*e*` fits `server.key` only by chance.
        let by_chance = secret.starts_with("server") && !name.contains('.');
        fits_as_in_shell(name, secret) && !by_chance
    });
    if is_aimed && !is_general {
        return Err(format!("`{pattern}` can match a secret file"));
    }
    Ok(())
}

fn fits_as_in_shell(pattern: &str, name: &str) -> bool {
    (pattern.starts_with('.') || !name.starts_with('.')) && fits(pattern, name)
}

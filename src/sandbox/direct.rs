//! Builds the process for a direct command, so that nothing in the project can steer it.
//!
//! The shell gets the classifier's steps, fully quoted, and never the line. Programs are found
//! outside the project, the environment is rebuilt from a short list, and git and ripgrep are
//! told to leave secret files out.

mod git;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use crate::policy::{Call, Joint, Scope, Step, direct_steps};

const KEPT_VARIABLES: &[&str] = &[
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "TZ",
    "XDG_CONFIG_HOME",
    "SYSTEMROOT",
    "USERPROFILE",
];

/// The process that runs `line` on the host. An error is the reason why the line must be
/// contained after all. This may run git or ripgrep briefly, to learn what to leave out.
pub fn command(line: &str, scope: &Scope) -> Result<Command, String> {
    let host = Host::new(scope);
    let mut script = String::new();
    for step in direct_steps(line, scope)? {
        script.push_str(&host.render(&step)?);
        for (operator, target) in &step.redirects {
            script.push_str(&format!(" {operator}{}", quote(target)));
        }
        script.push_str(match step.then {
            Joint::Sequence => "\n",
            Joint::And => " && ",
            Joint::Or => " || ",
            Joint::Pipe => " | ",
        });
    }
    // Linux passes at most 128 KiB in one argument.
    if script.len() > 120_000 {
        return Err("it names too many files".into());
    }
    let shell = if cfg!(unix) { PathBuf::from("/bin/sh") } else { host.find("sh")? };
    let mut command = host.process(&shell, &scope.cwd);
    command.arg("-c").arg(script);
    Ok(command)
}

struct Host<'a> {
    scope: &'a Scope,
    inherited_path: OsString,
    /// The folders of PATH that the project cannot write to.
    path: Vec<PathBuf>,
}

impl<'a> Host<'a> {
    fn new(scope: &'a Scope) -> Self {
        let inherited_path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let path =
            env::split_paths(&inherited_path).filter(|folder| is_outside(folder, scope)).collect();
        Self { scope, inherited_path, path }
    }

    fn find(&self, program: &str) -> Result<PathBuf, String> {
        let found = which::which_in_global(program, env::join_paths(&self.path).ok());
        let mut found = found.into_iter().flatten();
        found
            .find(|file| is_outside(file, self.scope))
            .ok_or_else(|| format!("`{program}` is not installed outside the project"))
    }

    fn process(&self, program: &Path, cwd: &Path) -> Command {
        let kept = KEPT_VARIABLES.iter().filter_map(|name| Some((name, env::var_os(name)?)));
        // A home folder inside the project would let the project configure the program.
        let kept = kept.filter(|(_, value)| !self.scope.contains(Path::new(value)));
        let mut command = Command::new(program);
        command.current_dir(cwd).stdin(Stdio::null()).env_clear().envs(kept);
        command.env("PATH", env::join_paths(&self.path).unwrap_or_default());
        command
    }

    fn render(&self, step: &Step) -> Result<String, String> {
        let name = step.program.as_str();
        match &step.call {
            Call::Enter { folder, certain: true } => {
                Ok(format!("{{ cd {} || exit; }}", quote_path(folder)?))
            }
            Call::Enter { folder, certain: false } => Ok(format!("cd {}", quote_path(folder)?)),
            Call::Plain(arguments) if name == "echo" => {
                Ok(format!("echo {}", quote_all(arguments)))
            }
            // It runs nothing, and should answer as it would for the user.
            Call::Plain(arguments) if name == "which" => {
                let path = quote_path(Path::new(&self.inherited_path))?;
                Ok(format!("PATH={path} {}", invocation(&self.find(name)?, arguments)?))
            }
            Call::Plain(arguments) => invocation(&self.find(name)?, arguments),
            Call::Listed(arguments) => {
                let program = self.find(name)?;
                // The system's `pytest` is no stand-in for the one in the project's environment.
                let meant = which::which_in(name, Some(&self.inherited_path), &self.scope.cwd);
                if meant.is_ok_and(|meant| meant != program) {
                    return Err(format!("PATH finds `{name}` inside the project"));
                }
                invocation(&program, arguments)
            }
            Call::Ripgrep { options, operands, listing, cwd } => {
                let program = self.find(name)?;
                let mut arguments = options.clone();
                arguments.push("--no-ignore-messages".into());
                arguments.extend(self.ripgrep_exclusions(&program, listing, cwd)?);
                arguments.push("--".into());
                arguments.extend_from_slice(operands);
                invocation(&program, &arguments)
            }
            Call::Git(call) => git::render(call, self),
        }
    }

    /// ripgrep lets a later glob win, and reads `--iglob` after `--glob`.
    fn ripgrep_exclusions(
        &self,
        program: &Path,
        listing: &[String],
        cwd: &Path,
    ) -> Result<Vec<String>, String> {
        let listed = ask(self.process(program, cwd).args(listing))?;
        let mut exclusions = Vec::new();
        let mut last_folder = (PathBuf::new(), PathBuf::new());
        for file in String::from_utf8_lossy(&listed.stdout).split_terminator('\0') {
            let path = cwd.join(file);
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { continue };
            if last_folder.0 != folder {
                let real = fs::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
                last_folder = (folder.to_owned(), real);
            }
            if self.scope.secrets.is_secret(&last_folder.1.join(name)) {
                let name = name.to_string_lossy();
                if name
                    .contains(|letter: char| !letter.is_alphanumeric() && !"._-@+".contains(letter))
                {
                    return Err(format!("it would read `{file}`, which may hold secrets"));
                }
                exclusions.push(format!("--iglob=!{name}"));
            }
        }
        exclusions.sort();
        exclusions.dedup();
        Ok(exclusions)
    }
}

/// No part of the way there may lie in the project, where a link could be bent.
fn is_outside(path: &Path, scope: &Scope) -> bool {
    let is_clear = |part: &Path| fs::canonicalize(part).is_ok_and(|real| !scope.contains(&real));
    path.is_absolute() && path.ancestors().all(is_clear)
}

fn ask(command: &mut Command) -> Result<Output, String> {
    command
        .output()
        .map_err(|error| format!("{} did not start: {error}", command.get_program().display()))
}

fn invocation(program: &Path, arguments: &[String]) -> Result<String, String> {
    Ok(format!("{} {}", quote_path(program)?, quote_all(arguments)))
}

/// Always in quotes, so that the word is never an alias, a keyword or an assignment.
pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

fn quote_all(words: &[String]) -> String {
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

fn quote_path(path: &Path) -> Result<String, String> {
    path.to_str().map(quote).ok_or_else(|| format!("the path {} is not UTF-8", path.display()))
}

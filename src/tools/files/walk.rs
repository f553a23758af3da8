//! The files that `search` and `list_files` look at.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use globset::{GlobBuilder, GlobMatcher};
use ignore::{DirEntry, WalkBuilder};

use super::read_failure;
use crate::git::ignore_rules::Rules;
use crate::session::Session;
use crate::tools::ToolError;
use crate::workspace::ignores::lies_under_dotfiles;
use crate::workspace::{Located, OwnIgnores};

const NEVER_ENTERED: &[&str] = &[".git", ".hg", ".svn", ".jj"];

pub(super) struct Walk<'a> {
    session: &'a Session,
    start: &'a Located,
    glob: Option<Glob>,
    deadline: Instant,
}

#[derive(Default)]
pub(super) struct Found {
    /// Absolute and sorted. No symlink is followed to reach them.
    pub files: Vec<PathBuf>,
    pub links: Vec<PathBuf>,
    pub secrets: usize,
    pub unreadable: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Ignores {
    Obey,
    Disregard,
}

impl<'a> Walk<'a> {
    pub fn new(
        session: &'a Session,
        start: &'a Located,
        glob: Option<&str>,
        limit: Duration,
    ) -> Result<Self, ToolError> {
        if !start.path().is_dir() {
            start.open().map_err(|error| read_failure(start, &error))?;
        }
        let glob = glob.filter(|glob| !glob.is_empty()).map(Glob::new).transpose()?;
        Ok(Self { session, start, glob, deadline: Instant::now() + limit })
    }

    pub fn is_out_of_time(&self) -> bool {
        Instant::now() > self.deadline || self.session.turn.cancel.is_cancelled()
    }

    /// What the ignore rules allow. What is named outright is looked at even if it is ignored.
    pub fn visible(&self) -> Found {
        let mut found = self.walk(Ignores::Obey);
        let hides_everything = found.files.iter().all(|file| file.ends_with(".gitignore"));
        if hides_everything && self.start.path() != self.session.workspace.root() {
            found = self.walk(Ignores::Disregard);
        } else if let Some(tracked) = self.tracked_yet_ignored(&found.files) {
            found.files.extend(tracked);
        }
        self.select(found)
    }

    /// The files that the ignore rules kept out of `visible`, as far as `limit` allows.
    pub fn ignored(&mut self, visible: &[PathBuf], limit: Duration) -> Vec<PathBuf> {
        self.deadline = Instant::now() + limit / 2;
        let mut files = self.select(self.walk(Ignores::Disregard)).files;
        self.deadline += limit / 2;
        files.retain(|file| visible.binary_search(file).is_err());
        files
    }

    fn walk(&self, ignores: Ignores) -> Found {
        let mut walker = WalkBuilder::new(self.start.path());
        walker.standard_filters(ignores == Ignores::Obey).hidden(false);
        let own_rules = (ignores == Ignores::Obey).then(|| self.rules_under_dotfiles()).flatten();
        if own_rules.is_some() {
            walker.parents(false);
        }
        // Inside a repository, git's rules stop at its root. Outside one, they still apply.
        walker
            .require_git(self.start.path().ancestors().any(|folder| folder.join(".git").exists()));
        let is_entered =
            |entry: &DirEntry| !NEVER_ENTERED.iter().any(|name| entry.file_name() == *name);
        if ignores == Ignores::Obey {
            OwnIgnores::apply_to(&mut walker, is_entered);
        } else {
            walker.filter_entry(is_entered);
        }
        let mut found = Found::default();
        for entry in walker.build().take_while(|_| !self.is_out_of_time()) {
            match entry.map(|entry| (entry.file_type(), entry.into_path())) {
                Ok((Some(kind), path)) if kind.is_file() => found.files.push(path),
                Ok((Some(kind), path)) if kind.is_symlink() => found.links.push(path),
                Ok(_) => {}
                Err(error) => found.unreadable += usize::from(error.is_io()),
            }
        }
        if let Some(rules) = own_rules {
            found.files.retain(|file| !rules.is_ignored(file, false));
        }
        found
    }

    /// Beneath a repository of dotfiles, only the project's own rules reach the start.
    fn rules_under_dotfiles(&self) -> Option<Rules> {
        let root = self.session.workspace.root();
        let above = self.start.path().ancestors().skip(1).filter(|it| it.starts_with(root));
        let above: Vec<&Path> = above.collect();
        lies_under_dotfiles(self.start.path())
            .then(|| above.into_iter().rev().fold(Rules::default(), Rules::with_gitignore))
    }

    /// Git's ignore rules do not apply to what it tracks.
    fn tracked_yet_ignored(&self, walked: &[PathBuf]) -> Option<Vec<PathBuf>> {
        let start = self.start.path();
        let repository = git2::Repository::discover(start.is_dir().then_some(start)?).ok()?;
        let top = repository.workdir()?.canonicalize().ok()?;
        let walked: HashSet<_> = walked.iter().map(|file| file.as_os_str()).collect();
        let own = OwnIgnores::default();
        let is_ours_to_ignore = |file: &Path| {
            let mut inside = file.ancestors().take_while(|path| *path != top);
            inside.any(|path| own.hide(path, path != file))
        };
        let index = crate::git::index::read(&repository).ok()?;
        let tracked =
            index.iter().filter_map(|entry| Some(top.join(str::from_utf8(&entry.path).ok()?)));
        let missed =
            tracked.filter(|file| !walked.contains(file.as_os_str()) && file.starts_with(start));
        let is_plain =
            |file: &PathBuf| file.is_file() && file.canonicalize().is_ok_and(|real| real == *file);
        Some(missed.filter(|file| is_plain(file) && !is_ours_to_ignore(file)).collect())
    }

    fn select(&self, mut found: Found) -> Found {
        let (root, secrets) = (self.session.workspace.root(), &self.session.secrets);
        for paths in [&mut found.files, &mut found.links] {
            paths.retain(|path| {
                let inside = path.strip_prefix(self.start.path()).unwrap_or(path);
                let from_root = path.strip_prefix(root).unwrap_or(path);
                if self.glob.as_ref().is_some_and(|glob| !glob.admits([inside, from_root])) {
                    return false;
                }
                let is_secret = secrets.is_secret(path)
                    || self.start.given() != self.start.path()
                        && secrets.is_secret(&self.start.given().join(inside));
                found.secrets += usize::from(is_secret);
                !is_secret
            });
            paths.sort_unstable();
            paths.dedup();
        }
        found
    }
}

impl Found {
    /// What was left out, for the end of a result.
    pub fn omissions(&self) -> String {
        let counted = [(self.secrets, "secret files"), (self.unreadable, "unreadable paths")];
        let notes = counted.iter().filter(|(count, _)| *count > 0);
        notes.map(|(count, what)| format!("\n[{what} left out: {count}]")).collect()
    }
}

/// As in ripgrep: without a slash it matches at any depth, and a leading `!` excludes.
struct Glob {
    matcher: GlobMatcher,
    excludes: bool,
}

impl Glob {
    fn new(written: &str) -> Result<Self, ToolError> {
        let glob = written.trim_start_matches('!');
        let anchored = glob.trim_start_matches("./").trim_start_matches('/');
        let depth = if glob.trim_end_matches('/').contains('/') { "" } else { "**/" };
        let contents = if glob.ends_with('/') { "**" } else { "" };
        let built = GlobBuilder::new(&format!("{depth}{anchored}{contents}"))
            .literal_separator(true)
            .build();
        let built = built.map_err(|error| {
            ToolError::Failed(format!("bad glob `{written}`: {}", error.kind()))
        })?;
        Ok(Self { matcher: built.compile_matcher(), excludes: written.starts_with('!') })
    }

    fn admits(&self, spellings: [&Path; 2]) -> bool {
        spellings.iter().any(|path| self.matcher.is_match(path)) != self.excludes
    }
}

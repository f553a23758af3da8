//! The last commits that lead to `HEAD`: the words of each, and the files that it changed.
//!
//! Each commit is read once and cached. Invariant: only `HEAD` and its first parents are in a
//! history, whatever was cached on another branch.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use git2::{Blob, Commit, ObjectType, Oid, Repository, Tree};

use super::words::{self, Term, Vocabulary};
use crate::git;
use crate::platform::atomic::Draft;
use crate::platform::log::LogError;
use crate::platform::text::Cut;

const COMMITS: usize = 2000;
/// A commit that touches more files is a sweep, which relates none of them.
const MAX_COMMIT_FILES: usize = 20;
const MAX_DEPTH: usize = 100;
const MESSAGE_BYTES: usize = 160;
const TERM_DIGITS: usize = 8;
const CACHE_FILE: &str = "commits";

#[derive(Default)]
pub struct History {
    /// A line for each commit, newest first: its id, its terms and its paths, between tabs.
    log: String,
    /// There was no time to read all of it.
    pub is_cut_short: bool,
}

pub struct PastCommit<'a> {
    pub id: &'a str,
    terms: &'a str,
    paths: &'a str,
}

impl<'a> PastCommit<'a> {
    pub fn terms(&self) -> impl ExactSizeIterator<Item = Term> {
        let digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or(0);
        let terms = self.terms.as_bytes().as_chunks::<TERM_DIGITS>().0.iter();
        terms.map(move |digits| digits.iter().fold(0, |term, &byte| term << 4 | digit(byte)))
    }

    pub fn paths(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.paths.split_terminator('\t')
    }
}

/// The repository around a project.
pub struct Checkout {
    pub repository: Repository,
    /// The project's root, from the repository's top.
    pub prefix: PathBuf,
}

/// How long to go on reading commits that the cache lacks.
#[derive(Clone, Copy)]
pub struct Patience {
    /// For those that are newer than the cache.
    pub newer: Duration,
    pub older: Duration,
}

impl Checkout {
    pub fn around(root: &Path) -> Option<Self> {
        let top = git::find_top(root)?;
        let prefix = root.strip_prefix(top).ok()?.to_owned();
        Some(Self { repository: git::open_repository(top).ok()?, prefix })
    }

    pub fn head(&self) -> Option<Commit<'_>> {
        self.repository.head().ok()?.peel_to_commit().ok()
    }

    /// `folder` is where the index is stored.
    pub fn history(&self, folder: &Path, patience: Patience) -> History {
        let start = Instant::now();
        let known = fs::read_to_string(folder.join(CACHE_FILE)).unwrap_or_default();
        let mut vocabulary = Vocabulary::default();
        let mut log = String::new();
        let mut count = 0;
        let mut next = self.head();
        let mut limit = patience.newer;
        let mut unused = Some(&known);
        while count < COMMITS
            && let Some(commit) = &next
        {
            let id = commit.id().to_string();
            let find = |known: &&String| memchr::memmem::find(known.as_bytes(), id.as_bytes());
            if let Some(at) = unused.as_ref().and_then(find) {
                let mut last = "";
                for line in known[at..].split_inclusive('\n').take(COMMITS - count) {
                    log += line;
                    last = line;
                    count += 1;
                }
                next = self.parent_of(last.split('\t').next().unwrap_or_default());
                unused = None;
                limit = patience.older;
            } else if start.elapsed() < limit {
                log += &self.describe(commit, &mut vocabulary);
                count += 1;
                next = commit.parent(0).ok();
            } else {
                break;
            }
        }
        if log != known && folder.is_dir() {
            // Without the cache the next query is merely slower.
            let draft = Draft::holding(log.as_bytes(), folder);
            draft.and_then(|draft| draft.put_at(&folder.join(CACHE_FILE))).log_error();
        }
        History { log, is_cut_short: count < COMMITS && next.is_some() }
    }

    /// A file of the project as a commit left it, and as that commit found it.
    pub fn after(&self, id: &str, path: &str) -> Option<Blob<'_>> {
        self.blob(&self.repository.find_commit(Oid::from_str(id).ok()?).ok()?, path)
    }

    pub fn before(&self, id: &str, path: &str) -> Option<Blob<'_>> {
        self.blob(&self.parent_of(id)?, path)
    }

    fn blob(&self, commit: &Commit, path: &str) -> Option<Blob<'_>> {
        let entry = commit.tree().ok()?.get_path(&self.prefix.join(path)).ok()?;
        self.repository.find_blob(entry.id()).ok()
    }

    fn parent_of(&self, id: &str) -> Option<Commit<'_>> {
        self.repository.find_commit(Oid::from_str(id).ok()?).ok()?.parent(0).ok()
    }

    fn describe(&self, commit: &Commit, vocabulary: &mut Vocabulary) -> String {
        let message = String::from_utf8_lossy(commit.message_bytes());
        // A merge has its title below the line that git or the forge wrote.
        let is_title = |line: &&str| !line.trim().is_empty() && !line.starts_with("Merge ");
        let title = message.lines().find(is_title).unwrap_or_default();
        let mut terms: Vec<Term> = Vec::new();
        for word in words::words(title.first_bytes(MESSAGE_BYTES)) {
            terms.extend(vocabulary.terms(word));
        }
        terms.sort_unstable();
        terms.dedup();
        let mut line = format!("{}\t", commit.id());
        terms.iter().for_each(|term| _ = write!(line, "{term:0TERM_DIGITS$x}"));
        format!("{line}\t{}\n", self.paths(commit).unwrap_or_default().join("\t"))
    }

    fn paths(&self, commit: &Commit) -> Option<Vec<String>> {
        let project = |commit: &Commit| {
            let top = commit.tree().ok()?;
            let is_top = self.prefix.as_os_str().is_empty();
            let id = if is_top { top.id() } else { top.get_path(&self.prefix).ok()?.id() };
            self.repository.find_tree(id).ok()
        };
        let old = project(&commit.parent(0).ok()?);
        let mut paths = Vec::new();
        self.compare(old.as_ref(), &project(commit)?, "", &mut paths)?;
        Some(paths)
    }

    /// Git's own diff would list every folder, changed or not. `None` for a sweep.
    fn compare(
        &self,
        old: Option<&Tree>,
        new: &Tree,
        folder: &str,
        paths: &mut Vec<String>,
    ) -> Option<()> {
        for (position, entry) in new.iter().enumerate() {
            if old.and_then(|old| old.get(position)).is_some_and(|it| it.id() == entry.id()) {
                continue;
            }
            let name = String::from_utf8_lossy(entry.name_bytes());
            let before =
                old.and_then(|old| old.get_name_bytes(entry.name_bytes())).map(|it| it.id());
            if before == Some(entry.id()) || name.contains(char::is_control) {
                continue;
            }
            if entry.kind() == Some(ObjectType::Tree) && folder.matches('/').count() < MAX_DEPTH {
                let old = before.and_then(|id| self.repository.find_tree(id).ok());
                let new = self.repository.find_tree(entry.id()).ok()?;
                self.compare(old.as_ref(), &new, &format!("{folder}{name}/"), paths)?;
            } else if paths.len() < MAX_COMMIT_FILES {
                paths.push(format!("{folder}{name}"));
            } else {
                return None;
            }
        }
        Some(())
    }
}

impl History {
    /// Newest first.
    pub fn commits(&self) -> impl Iterator<Item = PastCommit<'_>> {
        self.log.lines().filter_map(|line| {
            let (id, rest) = line.split_once('\t')?;
            let (terms, paths) = rest.split_once('\t')?;
            Some(PastCommit { id, terms, paths })
        })
    }

    /// The positions of the commits that changed each of these paths.
    pub fn commits_of<'a>(
        &self,
        paths: impl Iterator<Item = &'a str>,
    ) -> HashMap<&'a str, Vec<usize>> {
        let mut found: HashMap<&str, Vec<usize>> = paths.map(|path| (path, Vec::new())).collect();
        let mut slots: HashMap<&str, &mut Vec<usize>> =
            found.iter_mut().map(|(path, ages)| (*path, ages)).collect();
        for (age, commit) in self.commits().enumerate() {
            for path in commit.paths() {
                if let Some(ages) = slots.get_mut(path) {
                    ages.push(age);
                }
            }
        }
        found
    }
}

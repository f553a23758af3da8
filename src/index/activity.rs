//! What git says about where work is going on: uncommitted changes and recent commits.
//!
//! A full `git status` would cost more than the rest of a query. So only the most recently written
//! files are compared with `HEAD`, and the files of each commit are listed once and cached.

use std::cmp::Reverse;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use git2::{Commit, Repository, Tree};

use super::{FileId, Index};
use crate::platform::atomic::write_private;
use crate::platform::log::LogError;

const COMPARED_FILES: usize = 16;
const COMMITS: usize = 200;
/// A commit that touches more files is a sweep, which relates none of them.
const MAX_COMMIT_FILES: usize = 20;
const LISTING_TIME: Duration = Duration::from_millis(300);
const CACHE_FILE: &str = "commits";

#[derive(Default)]
pub struct Activity {
    pub changed: Vec<FileId>,
    /// A line for each commit, newest first: its id, then its paths, with tabs between them.
    log: String,
}

impl Activity {
    /// Empty outside a repository, and in one that cannot be read.
    pub fn read(index: &Index) -> Self {
        Self::try_read(index).unwrap_or_default()
    }

    fn try_read(index: &Index) -> Option<Self> {
        let top = index.root.ancestors().find(|folder| folder.join(".git").exists())?;
        let prefix = index.root.strip_prefix(top).ok()?;
        let repository = Repository::open(top).ok()?;
        let head = repository.head().ok()?.peel_to_commit().ok()?;
        let tree = head.tree().ok()?;
        let mut changed: Vec<FileId> = (0..index.files.len() as FileId).collect();
        if changed.len() > COMPARED_FILES {
            changed.select_nth_unstable_by_key(COMPARED_FILES, |&it| {
                Reverse(index.entry(it).modified)
            });
            changed.truncate(COMPARED_FILES);
        }
        changed.retain(|&file| {
            let path = prefix.join(index.path(file));
            index.bytes(file).is_some_and(|bytes| differs(&repository, &tree, &path, &bytes))
        });
        Some(Self { changed, log: log(&repository, head, prefix, &index.folder.join(CACHE_FILE)) })
    }

    /// The paths of each recent commit, newest first.
    pub fn commits(&self) -> impl Iterator<Item = Vec<&str>> {
        self.log.lines().map(|line| line.split('\t').skip(1).collect())
    }
}

fn differs(repository: &Repository, tree: &Tree, path: &Path, bytes: &[u8]) -> bool {
    let committed = tree.get_path(path).and_then(|entry| repository.find_blob(entry.id()));
    // A checkout may have changed the line ends.
    let is_kept = |byte: &&u8| **byte != b'\r';
    let same =
        |old: &[u8]| old == bytes || old.iter().filter(is_kept).eq(bytes.iter().filter(is_kept));
    !committed.is_ok_and(|blob| same(blob.content()))
}

fn log(repository: &Repository, head: Commit, prefix: &Path, cache: &Path) -> String {
    let known = fs::read_to_string(cache).unwrap_or_default();
    let deadline = Instant::now() + LISTING_TIME;
    let mut log = String::new();
    let ancestors = std::iter::successors(Some(head), |commit| commit.parent(0).ok());
    for (count, commit) in ancestors.take(COMMITS).enumerate() {
        let id = commit.id().to_string();
        if count == 0 && known.starts_with(&id) {
            return known;
        }
        if let Some(start) = known.find(&id) {
            log.extend(known[start..].split_inclusive('\n').take(COMMITS - count));
            break;
        }
        let paths = paths(repository, &commit, prefix).unwrap_or_default();
        log += &format!("{id}{paths}\n");
        if Instant::now() > deadline {
            break;
        }
    }
    // Without the cache the next query is merely slower.
    write_private(cache, log.as_bytes()).log_error();
    log
}

fn paths(repository: &Repository, commit: &Commit, prefix: &Path) -> Option<String> {
    let (old, new) = (commit.parent(0).ok()?.tree().ok()?, commit.tree().ok()?);
    let diff = repository.diff_tree_to_tree(Some(&old), Some(&new), None).ok()?;
    let inside =
        diff.deltas().filter_map(|it| it.new_file().path()?.strip_prefix(prefix).ok()?.to_str());
    let printable = inside.filter(|path| !path.contains(char::is_control));
    (diff.deltas().len() <= MAX_COMMIT_FILES)
        .then(|| printable.map(|it| format!("\t{it}")).collect())
}

//! What git says about where work is going on: uncommitted changes and recent commits.
//!
//! A full `git status` would cost more than the rest of a query. So only the most recently written
//! files are compared with `HEAD`.

use std::cmp::Reverse;
use std::path::Path;
use std::time::Duration;

use git2::{Repository, Tree};

use super::history::{Checkout, History, Patience};
use super::{FileId, Index};

pub const COMPARED_FILES: usize = 16;
const UNHURRIED: Patience =
    Patience { newer: Duration::from_secs(1), older: Duration::from_secs(1) };
const HURRIED: Patience = Patience { newer: Duration::from_millis(60), older: Duration::ZERO };

#[derive(Default)]
pub struct Activity {
    pub changed: Vec<FileId>,
    pub history: History,
    pub checkout: Option<Checkout>,
}

impl Activity {
    /// Empty outside a repository, and in one that cannot be read.
    pub fn read(index: &Index) -> Self {
        Self::try_read(index).unwrap_or_default()
    }

    fn try_read(index: &Index) -> Option<Self> {
        let checkout = Checkout::around(&index.root)?;
        let tree = checkout.head()?.tree().ok()?;
        let mut changed: Vec<FileId> = (0..index.files.len() as FileId).collect();
        if changed.len() > COMPARED_FILES {
            changed.select_nth_unstable_by_key(COMPARED_FILES, |&it| {
                Reverse(index.entry(it).modified)
            });
            changed.truncate(COMPARED_FILES);
        }
        changed.retain(|&file| {
            let path = checkout.prefix.join(index.path(file));
            let is_changed = |bytes: Vec<u8>| differs(&checkout.repository, &tree, &path, &bytes);
            index.bytes(file).is_some_and(is_changed)
        });
        changed.sort_unstable();
        let patience = if index.is_hurried { HURRIED } else { UNHURRIED };
        let history = checkout.history(&index.folder, patience);
        if history.is_cut_short && index.is_hurried {
            let root = index.root.clone();
            let folder = index.folder.clone();
            // If no thread can start, the next query tries again.
            _ = std::thread::Builder::new().spawn(move || read_older_commits(&root, &folder));
        }
        drop(tree);
        Some(Self { changed, history, checkout: Some(checkout) })
    }
}

/// In growing stretches, each of which is stored, since the process may end at any time.
fn read_older_commits(root: &Path, folder: &Path) -> Option<()> {
    let checkout = Checkout::around(root)?;
    for stretch in [100, 300, 1000, 3000].map(Duration::from_millis) {
        if !checkout.history(folder, Patience { newer: stretch, older: stretch }).is_cut_short {
            break;
        }
    }
    Some(())
}

fn differs(repository: &Repository, tree: &Tree, path: &Path, bytes: &[u8]) -> bool {
    let committed = tree.get_path(path).and_then(|entry| repository.find_blob(entry.id()));
    // A checkout may have changed the line ends.
    let is_kept = |byte: &&u8| **byte != b'\r';
    let same =
        |old: &[u8]| old == bytes || old.iter().filter(is_kept).eq(bytes.iter().filter(is_kept));
    !committed.is_ok_and(|blob| same(blob.content()))
}

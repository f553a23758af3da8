//! What a path is to undo and to a verdict. Git's rules decide, except that code which the agent
//! edits or indexes is code wherever it lies.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ignore::gitignore::Gitignore;
use serde::{Deserialize, Serialize};

use super::journal::Journal;
use crate::git::ignore_rules::Rules;
use crate::platform::metadata::{fingerprint, read_small};
use crate::platform::versioned::{read_versioned, write_versioned};
use crate::workspace::rebuildable::{is_installed, is_rebuildable};
use crate::workspace::rel_path::RelPath;
use crate::workspace::{ignores, walk};

/// An ignored folder with more files is too large to save.
const MOST_IGNORED_FILES: u64 = 20_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    /// Saved, and part of a verdict.
    #[default]
    Code,
    /// Saved.
    Ignored,
    Rebuildable,
}

/// What counts as code although git ignores it.
pub struct Exceptions {
    edited: BTreeSet<PathBuf>,
    /// A `!` in it brings files into the index.
    own_ignores: Option<Gitignore>,
    pub stamp: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct Edited {
    files: BTreeSet<RelPath>,
}

impl Exceptions {
    pub fn load(journal: &Journal) -> Result<Self> {
        let Edited { files } = read_versioned(&edited_file(journal))?.unwrap_or_default();
        let own = read_small(&journal.root.join(ignores::FILE));
        Ok(Self {
            stamp: fingerprint((&files, &own)),
            edited: files.iter().map(|path| journal.root.join(path.to_path())).collect(),
            own_ignores: own.contains(&b'!').then(|| ignores::read(&journal.root)).flatten(),
        })
    }

    /// `above` is the standing of the folder that holds the path.
    pub fn judge(&self, path: &Path, is_folder: bool, above: Standing, rules: &Rules) -> Standing {
        let is_brought_back = |own: &Gitignore| own.matched(path, is_folder).is_whitelist();
        if !is_folder && self.holds_code(path, rules)
            || self.own_ignores.as_ref().is_some_and(is_brought_back)
        {
            return Standing::Code;
        }
        if above == Standing::Code && !rules.matches(path, is_folder) {
            // A folder's marks are seen when it is listed.
            let is_packages = is_folder && path.ends_with("node_modules") && !rules.tracks(path);
            return if is_packages { Standing::Rebuildable } else { Standing::Code };
        }
        if above == Standing::Rebuildable || is_folder && is_rebuildable(path) {
            Standing::Rebuildable
        } else if is_folder && path.join(".git").exists() {
            Standing::Code
        } else {
            Standing::Ignored
        }
    }

    /// Whether the path, or anything under it, is tracked or was edited.
    pub fn holds_code(&self, path: &Path, rules: &Rules) -> bool {
        let next = || self.edited.range(path.to_owned()..).next();
        rules.tracks(path)
            || !self.edited.is_empty() && next().is_some_and(|it| it.starts_with(path))
    }
}

/// From now on these files are code. Only those that a scan would take for less are listed, since
/// a change of the list makes the next scan judge every path anew.
pub fn note_edits<'a>(journal: &Journal, paths: impl Iterator<Item = &'a RelPath>) -> Result<()> {
    let root = &journal.root;
    let is_passed_over = |path: &&RelPath| {
        let mut rules = Rules::above(root).with_gitignore(root);
        for folder in path.folders().map(|folder| root.join(folder.to_path())) {
            if is_installed(&folder) || rules.matches(&folder, true) {
                return true;
            }
            if folder.join(".git").exists() {
                rules = Rules::of_repository(&folder);
            }
            rules = rules.with_gitignore(&folder);
        }
        rules.matches(&root.join(path.to_path()), false)
    };
    let new: Vec<_> = paths.filter(|it| !it.is_work_document()).filter(is_passed_over).collect();
    if new.is_empty() {
        return Ok(());
    }
    let _turn = journal.turn("numbering")?;
    let mut edited: Edited = read_versioned(&edited_file(journal))?.unwrap_or_default();
    edited.files.extend(new.into_iter().cloned());
    write_versioned(&edited_file(journal), &edited)
}

fn edited_file(journal: &Journal) -> PathBuf {
    journal.folder.join("edited.json")
}

/// Stops counting at the limit. What a scan would not copy is not counted.
pub fn is_too_large(folder: &Path, most_bytes: u64) -> bool {
    let mut files = 0;
    let mut bytes = 0;
    let mut waiting = vec![folder.to_owned()];
    while let Some(folder) = waiting.pop() {
        for (name, kind) in walk::list(&folder).unwrap_or_default() {
            let path = folder.join(crate::platform::os_name(&name));
            files += 1;
            if kind != walk::Kind::Folder {
                bytes += fs::symlink_metadata(path).map_or(0, |found| found.len());
            } else if !is_rebuildable(&path) && !path.join(".git").exists() {
                waiting.push(path);
            }
            if files > MOST_IGNORED_FILES || bytes > most_bytes {
                return true;
            }
        }
    }
    false
}

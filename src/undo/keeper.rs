//! Turns differences between scans into transitions whose bytes are all in the store.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::disk::Disk;
use super::journal::{Journal, State, Transition};
use super::tree::{Difference, Kept, Node};
use crate::git::Id;
use crate::git::repo::{self, Repo};
use crate::workspace::rel_path::RelPath;

pub struct Keeper<'a> {
    journal: &'a Journal,
    disk: Disk,
    lenders: HashMap<PathBuf, Option<git2::Odb<'static>>>,
    pub code: Vec<Transition>,
    pub ignored: Vec<Transition>,
    /// Changed files whose bytes, before or after, could not be had.
    pub lost: Vec<RelPath>,
    pub ignored_and_gone: Vec<RelPath>,
}

impl<'a> Keeper<'a> {
    pub fn new(journal: &'a Journal, disk: Disk) -> Self {
        Self {
            journal,
            disk,
            lenders: HashMap::new(),
            code: vec![],
            ignored: vec![],
            lost: vec![],
            ignored_and_gone: vec![],
        }
    }

    pub fn keep(&mut self, difference: &Difference) -> Result<()> {
        let Difference { path, before, after } = difference;
        if let Some(Node::TooLarge(_)) = before {
            self.lost.push(path.clone());
        } else if before.is_some_and(Node::is_unseen) {
            let is_ignored = matches!(before, Some(Node::Ignored { .. }));
            self.ignored_and_gone.extend(is_ignored.then(|| path.clone()));
        } else if after.is_some_and(Node::is_unseen) {
            // The step took these files out of sight, and may have changed them too.
            let mut hidden = Vec::new();
            match before {
                Some(Node::File(file)) => hidden.push((path.clone(), *file)),
                Some(Node::Folder(it)) => {
                    it.each_file(path, &mut |path, file| hidden.push((path, *file)))
                }
                _ => {}
            }
            for (path, file) in hidden.into_iter().filter(|(_, file)| file.kept != Kept::Unread) {
                let now = self.disk.capture(&path, &self.journal.store).ok();
                if now != Some(State::from(&file)) {
                    let before = self.state(&path, Some(&Node::File(file)))?;
                    self.push(path, before, now, !file.is_ignored);
                }
            }
        } else {
            let is_new_code = || after.is_some_and(|it| it.is_code() && !holds_only_ignored(it));
            let is_code = before.map_or_else(is_new_code, Node::is_code);
            let (before, after) = (self.state(path, *before)?, self.state(path, *after)?);
            self.push(path.clone(), before, after, is_code);
        }
        Ok(())
    }

    fn push(&mut self, path: RelPath, before: Option<State>, after: Option<State>, is_code: bool) {
        let list = if is_code { &mut self.code } else { &mut self.ignored };
        match before.zip(after) {
            Some((before, after)) => list.push(Transition { path, before, after }),
            None if before == Some(State::Absent) && !is_code => {}
            None => self.lost.push(path),
        }
    }

    /// `None` when the bytes cannot be had.
    fn state(&mut self, path: &RelPath, node: Option<&Node>) -> Result<Option<State>> {
        Ok(match node {
            None => Some(State::Absent),
            Some(Node::Folder(folder)) => Some(State::Folder { mode: folder.mode }),
            Some(Node::File(file)) => {
                let store = &self.journal.store;
                if file.kept == Kept::InGit && !store.has(file.id) {
                    self.borrowed(path, file.id).map(|bytes| store.put(&bytes)).transpose()?;
                }
                store.has(file.id).then(|| file.into())
            }
            Some(Node::Ignored { .. } | Node::TooLarge(_) | Node::Opaque) => None,
        })
    }

    fn borrowed(&mut self, path: &RelPath, id: Id) -> Option<Vec<u8>> {
        let oid = git2::Oid::from_bytes(&id.0).ok()?;
        let absolute = self.journal.root.join(path.to_path());
        let top = absolute.parent().and_then(repo::find_top);
        let of_git = top.and_then(|top| {
            let objects = self.lenders.entry(top.to_owned());
            objects.or_insert_with(|| open_objects(&Repo::at(top).objects?)).as_ref()
        });
        let read = |objects: &git2::Odb| Some(objects.read(oid).ok()?.data().to_vec());
        // Only a whole repository can be opened at a path that is not UTF-8.
        let in_repository = || read(&repo::open(top?).ok()?.odb().ok()?);
        of_git.and_then(read).or_else(in_repository).or_else(|| {
            let links = &self.journal.store.borrowed;
            read(
                self.lenders
                    .entry(links.clone())
                    .or_insert_with(|| open_objects(links))
                    .as_ref()?,
            )
        })
    }
}

fn open_objects(folder: &Path) -> Option<git2::Odb<'static>> {
    let objects = git2::Odb::new().ok()?;
    objects.add_disk_alternate(folder.to_str()?).ok()?;
    Some(objects)
}

/// As a tool's cache does, when it brings its own `.gitignore`.
fn holds_only_ignored(node: &Node) -> bool {
    node.folder().is_some_and(|folder| {
        let mut nodes = folder.entries.iter().map(|(_, node)| node);
        !folder.entries.is_empty() && nodes.all(|it| !it.is_code() || holds_only_ignored(it))
    })
}

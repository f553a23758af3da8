//! Blobs, trees and the index of a repository of any format: in process where libgit2 can open it,
//! and else through the installed git.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use git2::{Index, IndexEntry, IndexTime, Oid, Repository, RepositoryState};

use super::installed::{Installed, feed};
use super::{index, repo};
use crate::workspace::rel_path::RelPath;

pub const FILE: u32 = 0o100_644;
pub const EXECUTABLE: u32 = 0o100_755;
pub const SYMLINK: u32 = 0o120_000;
pub const SUBMODULE: u32 = 0o160_000;
const MERGE_STAGE: u16 = 0x3000;

/// A SHA-1 or a SHA-256, as git prints it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectId {
    digits: [u8; 64],
    length: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Blob {
    pub id: ObjectId,
    pub mode: u32,
}

/// By their paths from the top.
pub type Files = BTreeMap<Vec<u8>, Blob>;

/// A path from the top, before and after. At least one of the two is there.
pub struct Update {
    pub path: RelPath,
    pub old: Option<Blob>,
    pub new: Option<Blob>,
}

pub enum Objects {
    Library(Repository),
    Installed(Installed),
}

impl Objects {
    /// Like [`repo::open_own`].
    pub fn open(top: &Path) -> Result<Self> {
        let installed = |error| Installed::open(top).map(Self::Installed).map_err(|_| error);
        repo::open_own(top).map(Self::Library).or_else(installed)
    }

    /// `None` while the branch has no commit.
    pub fn head(&self) -> Result<Option<ObjectId>> {
        match self {
            Self::Library(repository) => {
                Ok(repo::head_commit(repository)?.map(|commit| commit.id().into()))
            }
            Self::Installed(git) => git.head(),
        }
    }

    pub fn commit(&self, name: &str) -> Option<ObjectId> {
        match self {
            Self::Library(repository) => {
                Some(repository.revparse_single(name).ok()?.peel_to_commit().ok()?.id().into())
            }
            Self::Installed(git) => git.commit(name),
        }
    }

    pub fn merge_base(&self, a: ObjectId, b: ObjectId) -> Result<ObjectId> {
        match self {
            Self::Library(repository) => Ok(repository.merge_base(a.oid()?, b.oid()?)?.into()),
            Self::Installed(git) => {
                ObjectId::printed(&git.ask(&["merge-base", &a.to_string(), &b.to_string()])?)
            }
        }
    }

    /// In a merge, a rebase or the like.
    pub fn is_mid_operation(&self) -> bool {
        match self {
            Self::Library(repository) => repository.state() != RepositoryState::Clean,
            Self::Installed(git) => git.is_mid_operation(),
        }
    }

    pub fn files_of(&self, commit: Option<ObjectId>) -> Result<Files> {
        match (self, commit) {
            (_, None) => Ok(Files::new()),
            (Self::Library(repository), _) => {
                let mut index = Index::new()?;
                fill(repository, &mut index, commit, &[])?;
                Ok(files_in(&index))
            }
            (Self::Installed(git), Some(commit)) => git.files_of(commit),
        }
    }

    /// As the index was when the repository was opened, or later.
    pub fn staged(&self) -> Result<Files> {
        match self {
            Self::Library(repository) => Ok(files_in(&index::read(repository)?)),
            Self::Installed(git) => git.staged(),
        }
    }

    pub fn size(&self, id: ObjectId) -> Result<usize> {
        match self {
            Self::Library(repository) => Ok(repository.odb()?.read_header(id.oid()?)?.0),
            Self::Installed(git) => {
                let size = git.ask(&["cat-file", "-s", &id.to_string()])?;
                Ok(String::from_utf8_lossy(&size).trim().parse()?)
            }
        }
    }

    pub fn read(&self, id: ObjectId) -> Result<Vec<u8>> {
        match self {
            Self::Library(repository) => Ok(repository.find_blob(id.oid()?)?.content().to_vec()),
            Self::Installed(git) => git.ask(&["cat-file", "blob", &id.to_string()]),
        }
    }

    pub fn write(&self, bytes: &[u8]) -> Result<ObjectId> {
        match self {
            Self::Library(repository) => Ok(repository.blob(bytes)?.into()),
            Self::Installed(git) => ObjectId::printed(&feed(
                git.command()?.args(["hash-object", "-w", "--stdin"]),
                bytes,
            )?),
        }
    }

    /// Makes a new index `file` that holds the commit's files, updated.
    pub fn write_index(
        &self,
        file: &Path,
        commit: Option<ObjectId>,
        updates: &[Update],
    ) -> Result<()> {
        match self {
            Self::Library(repository) => {
                let mut index = Index::open(file)?;
                fill(repository, &mut index, commit, updates)?;
                Ok(index.write()?)
            }
            Self::Installed(git) => git.write_index(file, commit, &index_rows(updates)),
        }
    }

    pub fn write_tree(&self, commit: Option<ObjectId>, updates: &[Update]) -> Result<ObjectId> {
        match self {
            Self::Library(repository) => {
                let mut index = Index::new()?;
                fill(repository, &mut index, commit, updates)?;
                Ok(index.write_tree_to(repository)?.into())
            }
            Self::Installed(git) => git.write_tree(commit, &index_rows(updates)),
        }
    }
}

pub(super) fn files_in(index: &Index) -> Files {
    let merged = index.iter().filter(|entry| entry.flags & MERGE_STAGE == 0);
    merged.map(|entry| (entry.path, Blob { id: entry.id.into(), mode: entry.mode })).collect()
}

/// For `update-index -z --index-info`, to which a mode of 0 is a removal.
pub(super) fn index_rows(updates: &[Update]) -> Vec<u8> {
    let mut rows = Vec::new();
    for Update { path, old, new } in updates {
        let Some(Blob { id, mode }) = new.or(old.map(|old| Blob { mode: 0, ..old })) else {
            continue;
        };
        rows.extend([format!("{mode:o} {id}\t").as_bytes(), path.as_bytes(), b"\0"].concat());
    }
    rows
}

pub(super) fn fill(
    repository: &Repository,
    index: &mut Index,
    commit: Option<ObjectId>,
    updates: &[Update],
) -> Result<()> {
    if let Some(commit) = commit {
        index.read_tree(&repository.find_commit(commit.oid()?)?.tree()?)?;
    }
    for Update { path, new, .. } in updates {
        let Some(Blob { id, mode }) = *new else {
            index.remove_path(&path.to_path())?;
            continue;
        };
        // With no metadata, git compares the file's content the next time it looks.
        index.add(&IndexEntry {
            ctime: IndexTime::new(0, 0),
            mtime: IndexTime::new(0, 0),
            dev: 0,
            ino: 0,
            mode,
            uid: 0,
            gid: 0,
            file_size: 0,
            id: id.oid()?,
            flags: 0,
            flags_extended: 0,
            path: path.as_bytes().to_vec(),
        })?;
    }
    Ok(())
}

impl ObjectId {
    pub(super) fn printed(line: &[u8]) -> Result<Self> {
        String::from_utf8_lossy(line).trim().parse()
    }

    pub(super) fn oid(self) -> Result<Oid> {
        self.to_string().parse().context("it is not a SHA-1")
    }
}

impl FromStr for ObjectId {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_hex = text.bytes().all(|byte| byte.is_ascii_hexdigit());
        ensure!(is_hex && matches!(text.len(), 40 | 64), "{text:?} is no name of a git object");
        let mut digits = [0; 64];
        digits[..text.len()].copy_from_slice(text.as_bytes());
        Ok(Self { digits, length: text.len() })
    }
}

impl From<Oid> for ObjectId {
    fn from(oid: Oid) -> Self {
        let mut digits = [0; 64];
        let halves = oid.as_bytes().iter().flat_map(|byte| [byte >> 4, byte & 15]);
        for (digit, half) in digits.iter_mut().zip(halves) {
            *digit = b"0123456789abcdef"[usize::from(half)];
        }
        Self { digits, length: oid.as_bytes().len() * 2 }
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.digits[..self.length]))
    }
}

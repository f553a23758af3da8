//! What the working tree holds that a commit does not.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::{Delta, DiffOptions, FileMode, Repository};

use super::installed::Installed;
use super::objects::{Blob, EXECUTABLE, ObjectId, Objects, SUBMODULE, SYMLINK};
use super::{index, lfs, repo};
use crate::platform::problem::Problem;
use crate::platform::{os_name, permission_bits};
use crate::workspace::file_change::{FileChange, FileKind, Version};
use crate::workspace::rel_path::RelPath;

const LARGEST_FILE: u64 = 64 << 20;

#[derive(Default)]
pub struct Changes {
    pub files: Vec<FileChange>,
    /// Submodules and very large files that changed, and whose two versions are not at hand.
    pub left_out: Vec<String>,
}

/// A path from the top that may have changed.
struct Candidate {
    path: Vec<u8>,
    old: Option<Blob>,
    is_untracked: bool,
    is_submodule: bool,
}

/// Committed, staged, unstaged and untracked changes since the merge base with `base`, or since
/// HEAD. An untracked file counts unless it `is_by_product`.
pub fn changes_since(
    root: &Path,
    base: Option<&str>,
    is_by_product: &dyn Fn(&RelPath) -> bool,
) -> Result<Changes> {
    let top = repo::find_top(root).ok_or_else(|| {
        Problem::usage(format!("{} is not in a git repository", root.display()))
            .hint("a change is what differs from a commit, so commit the starting point first")
    })?;
    let objects = Objects::open(top)?;
    let start = starting_commit(&objects, base)?;
    let candidates = match &objects {
        Objects::Library(repository) => by_the_library(repository, start)?,
        Objects::Installed(git) => by_the_installed_git(git, start)?,
    };
    let mut changes = Changes::default();
    for Candidate { path, old, is_untracked, is_submodule } in candidates {
        let file = top.join(PathBuf::from(os_name(&path)));
        let Some(path) = file.strip_prefix(root).ok().and_then(RelPath::new) else { continue };
        if is_untracked && is_by_product(&path) {
            continue;
        }
        if is_submodule {
            changes.left_out.push(path.to_string());
            continue;
        }
        let before = old.map(|old| committed(&objects, old)).transpose();
        let before = before.with_context(|| format!("git lacks the old version of {path}"))?;
        if before.as_ref().is_some_and(|before| lfs::points_to(&before.bytes, &file)) {
            continue;
        }
        let on_disk = fs::symlink_metadata(&file).ok();
        if on_disk.as_ref().is_some_and(|it| it.len() > LARGEST_FILE) {
            changes.left_out.push(path.to_string());
            continue;
        }
        let after = on_disk.map(|found| present(&file, &found)).transpose()?.flatten();
        if before != after {
            changes.files.push(FileChange { path, before, after });
        }
    }
    Ok(changes)
}

fn starting_commit(objects: &Objects, base: Option<&str>) -> Result<ObjectId> {
    let head = objects.head()?.ok_or_else(|| {
        Problem::usage("the repository has no commit yet").hint("commit the starting point first")
    })?;
    let Some(base) = base else { return Ok(head) };
    let named = objects.commit(base).ok_or_else(|| {
        Problem::usage(format!("--base {base:?} names no commit")).hint("fetch it first")
    })?;
    Ok(objects.merge_base(head, named).map_err(|_| {
        Problem::usage(format!("HEAD and {base:?} have no commit in common"))
            .hint("in a shallow clone, run `git fetch --unshallow` first")
    })?)
}

fn by_the_library(repository: &Repository, start: ObjectId) -> Result<Vec<Candidate>> {
    let start = repository.find_commit(start.oid()?)?.tree()?;
    let mut options = DiffOptions::new();
    options.include_untracked(true).recurse_untracked_dirs(true).include_typechange(true);
    let diff = repository.diff_tree_to_workdir_with_index(Some(&start), Some(&mut options))?;
    let absent = index::not_checked_out(&repository.index()?);
    let candidates = diff.deltas().map(|delta| {
        let old = delta.old_file();
        let is_blob = !matches!(old.mode(), FileMode::Unreadable | FileMode::Tree);
        Candidate {
            path: delta.new_file().path_bytes().unwrap_or_default().to_vec(),
            old: is_blob.then(|| Blob { id: old.id().into(), mode: old.mode().into() }),
            is_untracked: delta.status() == Delta::Untracked,
            is_submodule: [old.mode(), delta.new_file().mode()].contains(&FileMode::Commit),
        }
    });
    Ok(candidates.filter(|it| !absent.contains(&it.path)).collect())
}

fn by_the_installed_git(git: &Installed, start: ObjectId) -> Result<Vec<Candidate>> {
    let old = git.files_of(start)?;
    let staged = git.staged()?;
    let differing = old.keys().chain(staged.keys()).filter(|it| old.get(*it) != staged.get(*it));
    let mut codes: BTreeMap<_, _> = differing.map(|path| (path.clone(), String::new())).collect();
    codes.extend(git.statuses(&RelPath::default())?);
    let candidate = |(path, code): (Vec<u8>, String)| Candidate {
        old: old.get(&path).copied(),
        is_untracked: code == "??",
        is_submodule: old
            .get(&path)
            .iter()
            .chain(&staged.get(&path))
            .any(|it| it.mode == SUBMODULE),
        path,
    };
    Ok(codes.into_iter().map(candidate).collect())
}

fn committed(objects: &Objects, blob: Blob) -> Result<Version> {
    let kind = match blob.mode {
        EXECUTABLE => FileKind::Executable,
        SYMLINK => FileKind::Link,
        _ => FileKind::Plain,
    };
    Ok(Version { bytes: objects.read(blob.id)?, kind })
}

pub(super) fn present(file: &Path, found: &fs::Metadata) -> Result<Option<Version>> {
    let version = if found.is_symlink() {
        let bytes = fs::read_link(file)?.into_os_string().into_encoded_bytes();
        Version { bytes, kind: FileKind::Link }
    } else if found.is_file() {
        let bytes = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        Version { bytes, kind: FileKind::of_mode(permission_bits(found).unwrap_or_default()) }
    } else {
        return Ok(None);
    };
    Ok(Some(version))
}

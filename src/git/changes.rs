//! What the working tree holds that a commit does not.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::{Delta, DiffFile, DiffOptions, FileMode, Repository, Tree};

use super::{index, repo};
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
    let repository = repo::open_own(top)?;
    let start = starting_tree(&repository, base)?;
    let mut options = DiffOptions::new();
    options.include_untracked(true).recurse_untracked_dirs(true).include_typechange(true);
    let diff = repository.diff_tree_to_workdir_with_index(Some(&start), Some(&mut options))?;
    let absent = index::not_checked_out(&repository.index()?);
    let mut changes = Changes::default();
    for delta in diff.deltas() {
        let from_top = delta.new_file().path_bytes().unwrap_or_default();
        let file = top.join(PathBuf::from(os_name(from_top)));
        let Some(path) = file.strip_prefix(root).ok().and_then(RelPath::new) else { continue };
        if absent.contains(from_top) || delta.status() == Delta::Untracked && is_by_product(&path) {
            continue;
        }
        let on_disk = fs::symlink_metadata(&file).ok();
        let is_submodule =
            [delta.old_file(), delta.new_file()].iter().any(|it| it.mode() == FileMode::Commit);
        if is_submodule || on_disk.as_ref().is_some_and(|it| it.len() > LARGEST_FILE) {
            changes.left_out.push(path.to_string());
            continue;
        }
        let before = committed(&repository, &delta.old_file())?;
        let after = on_disk.map(|found| present(&file, &found)).transpose()?.flatten();
        if before != after {
            changes.files.push(FileChange { path, before, after });
        }
    }
    Ok(changes)
}

fn starting_tree<'a>(repository: &'a Repository, base: Option<&str>) -> Result<Tree<'a>> {
    let head = repo::head_commit(repository)?.ok_or_else(|| {
        Problem::usage("the repository has no commit yet").hint("commit the starting point first")
    })?;
    let Some(base) = base else { return Ok(head.tree()?) };
    let named = repository.revparse_single(base).and_then(|it| it.peel_to_commit());
    let named = named.map_err(|_| {
        Problem::usage(format!("--base {base:?} names no commit")).hint("fetch it first")
    })?;
    let common = repository.merge_base(head.id(), named.id()).map_err(|_| {
        Problem::usage(format!("HEAD and {base:?} have no commit in common"))
            .hint("in a shallow clone, run `git fetch --unshallow` first")
    })?;
    Ok(repository.find_commit(common)?.tree()?)
}

fn committed(repository: &Repository, file: &DiffFile) -> Result<Option<Version>> {
    let kind = match file.mode() {
        FileMode::Blob | FileMode::BlobGroupWritable => FileKind::Plain,
        FileMode::BlobExecutable => FileKind::Executable,
        FileMode::Link => FileKind::Link,
        FileMode::Unreadable | FileMode::Tree | FileMode::Commit => return Ok(None),
    };
    let blob = repository.find_blob(file.id()).with_context(|| {
        format!("git lacks the old version of {}", file.path().unwrap_or("".as_ref()).display())
    })?;
    Ok(Some(Version { bytes: blob.content().to_vec(), kind }))
}

fn present(file: &Path, found: &fs::Metadata) -> Result<Option<Version>> {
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

//! Puts paths into given states. All new contents are written beside their places first, so a
//! full disk changes nothing, and each file then arrives whole by a rename.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, OpenOptions};

use super::disk::{Disk, reading};
use super::journal::{State, Transition};
use super::store::Store;
use crate::platform::atomic::rename_patiently;
use crate::platform::log::LogError;
use crate::platform::{metadata, os_name, symlink_within};
use crate::workspace::rel_path::RelPath;

const STAGED: &str = ".snapcontext-undo-";
/// Also matches the editor's temporary files.
pub const ANY_DRAFT: &str = ".snapcontext-";

/// `moves` are sorted by path, and each `before` is what the disk holds now. A path in `edited`
/// that has hard links is written in place, as the editor wrote it, so that its twins follow.
pub fn apply(root: &Path, store: &Store, moves: &[Transition], edited: &[&RelPath]) -> Result<()> {
    let disk = Disk::open(root)?;
    let result = stage_and_swap(&disk, store, moves, edited);
    if result.is_err() {
        remove_drafts(root, moves.iter().map(|it| &it.path), STAGED);
    }
    result
}

fn stage_and_swap(
    disk: &Disk,
    store: &Store,
    moves: &[Transition],
    edited: &[&RelPath],
) -> Result<()> {
    let failed = |it: &Transition| format!("cannot restore {}", it.path);
    for step in moves {
        if let State::Folder { mode } = step.before
            && mode & 0o200 == 0
        {
            set_folder_mode(disk, &step.path, mode | 0o200).with_context(|| failed(step))?;
        }
    }
    let mut staged = Vec::new();
    // Names of its own, so that nothing which a killed revert left can be in the way.
    let series = fastrand::u32(..);
    for (number, step) in moves.iter().enumerate() {
        let name = format!("{STAGED}{series:08x}-{number}.tmp");
        staged.push(stage(disk, store, step, &name).with_context(|| failed(step))?);
    }
    for step in moves.iter().rev() {
        clear(disk, step).with_context(|| failed(step))?;
    }
    for (step, staged) in moves.iter().zip(staged) {
        match staged {
            Some(staged) if edited.contains(&&step.path) && has_twins(disk, step) => {
                overwrite(disk, &step.path, &staged)
            }
            staged => place(disk, step, staged),
        }
        .with_context(|| failed(step))?;
    }
    // Last and innermost first, since a folder's mode may forbid writing in it.
    for step in moves.iter().rev() {
        if let State::Folder { mode } = step.after {
            set_folder_mode(disk, &step.path, mode).with_context(|| failed(step))?;
        }
    }
    Ok(())
}

/// Writes the new content into the deepest folder that already exists, and returns its path.
fn stage(disk: &Disk, store: &Store, step: &Transition, name: &str) -> io::Result<Option<RelPath>> {
    let Some(id) = step.after.id() else { return Ok(None) };
    let bytes = store.get(id)?;
    let mut home = RelPath::default();
    for folder in step.path.folders() {
        if !disk.nearest_folder(&folder.join(name.as_bytes()))?.1 {
            break;
        }
        home = folder;
    }
    let path = home.join(name.as_bytes());
    let folder = parent(disk, &path)?;
    if let State::File { mode, .. } = step.after {
        let mut file =
            folder.open_with(name, OpenOptions::new().write(true).create_new(true))?.into_std();
        metadata::set_mode(&file, mode & 0o777)?;
        file.write_all(&bytes)?;
        metadata::set_mode(&file, mode)?;
        file.sync_data()?;
    } else {
        symlink_within(&folder, &os_name(&bytes), name.as_ref())?;
    }
    Ok(Some(path))
}

/// Removes what a rename cannot replace.
fn clear(disk: &Disk, step: &Transition) -> io::Result<()> {
    let name = os_name(step.path.name());
    match (step.before, step.after) {
        (State::Folder { .. }, State::Folder { .. }) | (State::Absent, _) => Ok(()),
        (State::Folder { .. }, after) => match parent(disk, &step.path)?.remove_dir(name) {
            // It holds files that no step made.
            Err(error)
                if after == State::Absent && error.kind() == io::ErrorKind::DirectoryNotEmpty =>
            {
                Ok(())
            }
            other => other,
        },
        (_, State::Absent | State::Folder { .. }) => {
            parent(disk, &step.path)?.remove_file_or_symlink(name)
        }
        _ => Ok(()),
    }
}

fn place(disk: &Disk, step: &Transition, staged: Option<RelPath>) -> io::Result<()> {
    if step.after == State::Absent {
        return Ok(());
    }
    let own = step.after.is_folder().then(|| step.path.clone());
    for folder in step.path.folders().chain(own) {
        match parent(disk, &folder)?.create_dir(os_name(folder.name())) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            other => other?,
        }
    }
    let Some(staged) = staged else { return Ok(()) };
    let (from, to) = (parent(disk, &staged)?, parent(disk, &step.path)?);
    rename_patiently(&mut || from.rename(os_name(staged.name()), &to, os_name(step.path.name())))
}

fn has_twins(disk: &Disk, step: &Transition) -> bool {
    let found =
        parent(disk, &step.path).and_then(|it| it.symlink_metadata(os_name(step.path.name())));
    matches!((step.before, step.after), (State::File { mode: a, .. }, State::File { mode: b, .. }) if a == b)
        && found.is_ok_and(|found| cap_fs_ext::MetadataExt::nlink(&found) > 1)
}

fn overwrite(disk: &Disk, path: &RelPath, staged: &RelPath) -> io::Result<()> {
    let (folder, name) = (parent(disk, staged)?, os_name(staged.name()));
    let bytes = folder.read(&name)?;
    // Its room on the disk is what the write may need.
    folder.remove_file(&name)?;
    let mut options = reading();
    let mut file = parent(disk, path)?.open_with(os_name(path.name()), options.write(true))?;
    file.write_all(&bytes)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_data()
}

fn set_folder_mode(disk: &Disk, path: &RelPath, mode: u32) -> io::Result<()> {
    if cfg!(not(unix)) {
        return Ok(());
    }
    let folder = parent(disk, path)?.open_with(os_name(path.name()), &reading())?;
    metadata::set_mode(&folder.into_std(), mode)
}

fn parent(disk: &Disk, path: &RelPath) -> io::Result<Dir> {
    match disk.nearest_folder(path)? {
        (folder, true) => Ok(folder),
        (_, false) => Err(io::Error::other("a file or symlink stands where its folder was")),
    }
}

/// Removes the temporary files that a failed or killed write of these paths left behind.
pub fn remove_drafts<'a>(root: &Path, paths: impl Iterator<Item = &'a RelPath>, prefix: &str) {
    let Ok(disk) = Disk::open(root) else { return };
    let mut folders: std::collections::BTreeSet<_> = paths.flat_map(RelPath::folders).collect();
    folders.insert(RelPath::default());
    for folder in folders.iter().filter_map(|it| parent(&disk, &it.join(b"any")).ok()) {
        for entry in folder.entries().into_iter().flatten().flatten() {
            let name = entry.file_name();
            if name.to_str().is_some_and(|name| name.starts_with(prefix) && name.ends_with(".tmp"))
            {
                entry.remove_file().log_error();
            }
        }
    }
}

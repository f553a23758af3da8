//! Writes files of our own so that a reader finds the old content or the new, never a part.
//!
//! A project's files go through `workspace`, which also keeps their owner and mode.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

use super::create_private_folder;
use super::log::LogError;

/// Starts the name of each draft. A killed process leaves one behind.
pub const DRAFT_PREFIX: &str = ".tmp";
/// For more, one flush of the whole file system is sooner done.
#[cfg(target_os = "linux")]
const MOST_FLUSHED_SINGLY: usize = 200;
/// Access denied, sharing violation and lock violation.
const LOCKED: [i32; 3] = [5, 32, 33];
const PAUSES_IN_MS: [u64; 6] = [10, 40, 150, 300, 500, 1_000];

/// Replaces a file, durably, and makes its folders. A symlink is written through.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = target.parent().unwrap_or(Path::new("."));
    create_private_folder(folder)?;
    let mut draft = Draft::holding(bytes, folder)?;
    draft.file().sync_all()?;
    draft.put_at(&target)
}

/// Waits until these files and folders, all of one file system, are on the disk.
pub fn flush(paths: &[&Path]) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if paths.len() > MOST_FLUSHED_SINGLY {
        return Ok(rustix::fs::syncfs(File::open(paths[0])?)?);
    }
    for path in paths {
        if !path.is_dir() {
            File::options().read(true).write(cfg!(windows)).open(path)?.sync_data()?;
        } else if cfg!(unix) {
            // Some file systems cannot flush a folder, and need not.
            File::open(path)?.sync_all().log_error();
        }
    }
    Ok(())
}

/// A file that only its owner can read, and that is removed unless it is put in place.
/// It is not flushed, so a power cut may leave it short.
pub struct Draft(NamedTempFile);

impl Draft {
    /// `folder` must be on the same file system as the place where the file will go.
    pub fn new_in(folder: &Path) -> io::Result<Self> {
        NamedTempFile::with_prefix_in(DRAFT_PREFIX, folder).map(Self)
    }

    pub fn holding(bytes: &[u8], folder: &Path) -> io::Result<Self> {
        let mut draft = Self::new_in(folder)?;
        draft.0.write_all(bytes)?;
        Ok(draft)
    }

    pub fn file(&mut self) -> &mut File {
        self.0.as_file_mut()
    }

    pub fn put_at(self, path: &Path) -> io::Result<()> {
        let mut unplaced = Some(self.0);
        rename_patiently(&mut || {
            let draft = unplaced.take().ok_or(io::ErrorKind::NotFound)?;
            draft.persist(path).map(drop).map_err(|failed| {
                unplaced = Some(failed.file);
                failed.error
            })
        })
    }
}

/// Renames with `rename`. On Windows, a virus scanner or an indexer may hold a file for a moment.
pub fn rename_patiently(rename: &mut dyn FnMut() -> io::Result<()>) -> io::Result<()> {
    if cfg!(windows) { retry_while_locked(rename, &mut std::thread::sleep) } else { rename() }
}

pub fn retry_while_locked(
    attempt: &mut dyn FnMut() -> io::Result<()>,
    sleep: &mut dyn FnMut(Duration),
) -> io::Result<()> {
    for pause in PAUSES_IN_MS {
        match attempt() {
            Err(error) if error.raw_os_error().is_some_and(|code| LOCKED.contains(&code)) => {
                sleep(Duration::from_millis(pause));
            }
            outcome => return outcome,
        }
    }
    attempt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_replaces_the_file_and_a_failed_one_leaves_no_draft() {
        let top = tempfile::tempdir().unwrap();
        let file = top.path().join("new/file");
        write_private(&file, b"first, and longer").unwrap();
        write_private(&file, b"second").unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"second");
        assert!(!crate::platform::permits(&file.metadata().unwrap(), 0o077));

        write_private(&top.path().join("new"), b"over a folder").unwrap_err();
        assert_eq!(fs::read_dir(top.path()).unwrap().count(), 1);
    }
}

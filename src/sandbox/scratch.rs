//! The host folder behind one sandbox: its temporary folder, its home and the upper layers of
//! its caches. A lock gives it to one run at a time.
//!
//! Commands have written here, so no symlink in it is ever followed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::platform::log::LogError;

/// What stays in the private home between runs, because packages are installed there.
const KEPT_IN_HOME: &str =
    ".cache .local .cargo .npm .m2 .gradle .pub-cache .nuget .gem .bun .yarn go Library";

pub struct Scratch {
    pub folder: PathBuf,
    _lock: File,
}

impl Scratch {
    /// The first folder of this kind that no other run holds.
    pub fn take(parent: &Path, kind: &str) -> io::Result<Self> {
        let mut number = 0;
        loop {
            let folder = parent.join(format!("{kind}-{number}"));
            fs::create_dir_all(&folder)?;
            if let Some(scratch) = Self::take_if_free(folder.canonicalize()?)? {
                return Ok(scratch);
            }
            number += 1;
        }
    }

    pub fn take_if_free(folder: PathBuf) -> io::Result<Option<Self>> {
        let lock = File::create(folder.join("lock"))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { folder, _lock: lock })),
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn temporary(&self) -> PathBuf {
        self.folder.join("tmp")
    }

    pub fn home(&self) -> PathBuf {
        self.folder.join("home")
    }

    /// Read-only inside: the mask, filtered settings and the sockets of forwarded ports.
    pub fn shared(&self) -> PathBuf {
        self.folder.join("shared")
    }

    /// Covers a secret file. It is a socket, so that opening it fails even for root, and
    /// loaders that ask "is this a file?" pass it by.
    pub fn mask(&self) -> PathBuf {
        self.shared().join("mask")
    }

    /// Covers a hidden folder.
    pub fn empty(&self) -> PathBuf {
        self.shared().join("empty")
    }

    pub fn layer(&self, cache: &Path) -> PathBuf {
        self.folder
            .join("layers")
            .join(crate::platform::digest::short(cache.as_os_str().as_encoded_bytes()))
    }

    /// Exists once the setup command has run in the present sandbox.
    pub fn setup_mark(&self) -> PathBuf {
        self.folder.join("set-up")
    }

    pub fn create(&self) -> io::Result<()> {
        for folder in [self.temporary(), self.home(), self.empty()] {
            fs::create_dir_all(folder)?;
        }
        if fs::symlink_metadata(self.mask()).is_err() {
            create_mask(&self.mask())?;
        }
        Ok(())
    }

    /// Removes all but the lock, which another run may have open.
    pub fn empty_out(&self) {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries.filter(|entry| entry.file_name() != "lock").for_each(|entry| remove(&entry.path()));
    }

    /// Forgets all that commands left, except packages.
    pub fn reset(&self) {
        remove(&self.temporary());
        remove(&self.setup_mark());
        crate::platform::unlock_folder(&self.home());
        for entry in fs::read_dir(self.home()).into_iter().flatten().flatten() {
            if !KEPT_IN_HOME.split(' ').any(|kept| entry.file_name() == kept) {
                remove(&entry.path());
            }
        }
    }
}

/// Drops from an upper layer whatever the host's cache also has. So downloads last, while the
/// host's newer files are not shadowed and no tampering outlives a run.
pub fn let_host_win(upper: &Path, lower: &Path) {
    for entry in fs::read_dir(upper).into_iter().flatten().flatten() {
        let below = lower.join(entry.file_name());
        match fs::symlink_metadata(&below) {
            Ok(found) if found.is_dir() && entry.file_type().is_ok_and(|kind| kind.is_dir()) => {
                let_host_win(&entry.path(), &below);
            }
            Ok(_) => remove(&entry.path()),
            Err(_) => {}
        }
    }
}

/// Makes each part of `relative` a real folder beneath `base`, whatever stood there.
pub fn make_folders(base: &Path, relative: &Path) -> io::Result<PathBuf> {
    let mut path = base.to_owned();
    for part in relative {
        path.push(part);
        if !fs::symlink_metadata(&path).is_ok_and(|found| found.is_dir()) {
            remove(&path);
            fs::create_dir(&path)?;
        }
    }
    Ok(path)
}

/// What cannot be removed only takes room.
pub fn remove(path: &Path) {
    crate::platform::remove_tree(path).log_error();
}

#[cfg(target_os = "linux")]
fn create_mask(path: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, FileType, Mode, mknodat};
    Ok(mknodat(CWD, path, FileType::Socket, Mode::empty(), 0)?)
}

/// Docker Desktop cannot share a socket, so there a secret file reads as empty.
#[cfg(not(target_os = "linux"))]
fn create_mask(path: &Path) -> io::Result<()> {
    File::create(path).map(drop)
}

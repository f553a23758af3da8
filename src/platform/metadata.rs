//! File metadata and opening, where systems differ.

use std::fs::{File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

pub use imp::*;

/// Never 0, which stands for "unknown".
pub fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish().max(1)
}

/// Opens a regular file without following a symlink or waiting on a pipe.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let file = crate::platform::open_plainly(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a regular file")) }
}

/// The start of a small file of rules or settings; empty when there is none.
pub fn read_small(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = open_regular(path).and_then(|file| file.take(1 << 20).read_to_end(&mut bytes));
    bytes
}

#[cfg(unix)]
mod imp {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::time::Duration;

    use super::*;

    pub fn stamp(m: &Metadata) -> u64 {
        let times = [m.mtime(), m.mtime_nsec(), m.ctime(), m.ctime_nsec()];
        fingerprint((times, m.ino(), m.size(), m.mode()))
    }

    /// Whether a folder's stamp moves whenever a name in it comes or goes.
    pub const FOLDERS_TELL_OF_CHANGES: bool = true;

    /// The stamp of a name in an open folder, which spares resolving the folder's path again.
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    pub fn stamp_in(folder: &File, name: &[u8]) -> Option<u64> {
        let s = rustix::fs::statat(folder, name, rustix::fs::AtFlags::SYMLINK_NOFOLLOW).ok()?;
        let times =
            [s.st_mtime as i64, s.st_mtime_nsec as i64, s.st_ctime as i64, s.st_ctime_nsec as i64];
        Some(fingerprint((times, s.st_ino as u64, s.st_size as u64, s.st_mode as u32)))
    }

    pub fn open_folder(path: &Path) -> Option<File> {
        let mut options = File::options();
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_DIRECTORY);
        options.read(true).open(path).ok()
    }

    pub fn changed_at(m: &Metadata) -> SystemTime {
        UNIX_EPOCH + Duration::new(m.ctime().max(0) as u64, m.ctime_nsec() as u32)
    }

    pub fn mode(m: &Metadata) -> u32 {
        m.mode() & 0o7777
    }

    pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
        file.set_permissions(std::fs::Permissions::from_mode(mode))
    }
}

#[cfg(not(unix))]
mod imp {
    use super::*;

    pub fn stamp(m: &Metadata) -> u64 {
        fingerprint((changed_at(m), m.created().ok(), m.len(), mode(m)))
    }

    pub const FOLDERS_TELL_OF_CHANGES: bool = false;

    pub fn stamp_in(_: &File, _: &[u8]) -> Option<u64> {
        None
    }

    pub fn open_folder(_: &Path) -> Option<File> {
        None
    }

    pub fn changed_at(m: &Metadata) -> SystemTime {
        m.modified().unwrap_or(UNIX_EPOCH)
    }

    pub fn mode(m: &Metadata) -> u32 {
        if m.permissions().readonly() { 0o444 } else { 0o644 }
    }

    pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
        let mut permissions = file.metadata()?.permissions();
        permissions.set_readonly(mode & 0o200 == 0);
        file.set_permissions(permissions)
    }
}

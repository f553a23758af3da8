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
    super::log::unless_absent(
        open_regular(path).and_then(|file| file.take(1 << 20).read_to_end(&mut bytes)),
    );
    bytes
}

#[cfg(unix)]
mod imp {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
    use std::time::Duration;

    use super::*;

    pub fn stamp(m: &Metadata) -> u64 {
        let times = [m.mtime(), m.mtime_nsec(), m.ctime(), m.ctime_nsec()];
        fingerprint((times, m.ino(), m.size(), m.mode()))
    }

    /// Whether a folder's stamp moves whenever a name in it comes or goes.
    pub const FOLDERS_TELL_OF_CHANGES: bool = true;

    /// A folder in which names are looked up without resolving its path again.
    pub struct OpenFolder(File);

    impl OpenFolder {
        pub fn open(path: &Path) -> io::Result<Self> {
            File::options().read(true).custom_flags(libc::O_DIRECTORY).open(path).map(Self)
        }

        pub fn metadata(&self) -> io::Result<Metadata> {
            self.0.metadata()
        }

        /// What [`stamp`] and [`changed_at`] would say of `path`, if it is there.
        #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
        pub fn stamp_and_time(&self, path: &[u8]) -> Option<(u64, SystemTime)> {
            let s =
                rustix::fs::statat(&self.0, path, rustix::fs::AtFlags::SYMLINK_NOFOLLOW).ok()?;
            let times = [
                s.st_mtime as i64,
                s.st_mtime_nsec as i64,
                s.st_ctime as i64,
                s.st_ctime_nsec as i64,
            ];
            let stamp = fingerprint((times, s.st_ino as u64, s.st_size as u64, s.st_mode as u32));
            Some((stamp, time(s.st_ctime as i64, s.st_ctime_nsec as i64)))
        }
    }

    pub fn changed_at(m: &Metadata) -> SystemTime {
        time(m.ctime(), m.ctime_nsec())
    }

    fn time(seconds: i64, nanoseconds: i64) -> SystemTime {
        UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanoseconds as u32)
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

    pub struct OpenFolder(std::path::PathBuf);

    impl OpenFolder {
        pub fn open(path: &Path) -> io::Result<Self> {
            if !path.metadata()?.is_dir() {
                return Err(io::ErrorKind::NotADirectory.into());
            }
            Ok(Self(path.to_owned()))
        }

        pub fn metadata(&self) -> io::Result<Metadata> {
            self.0.metadata()
        }

        pub fn stamp_and_time(&self, path: &[u8]) -> Option<(u64, SystemTime)> {
            let found = self.0.join(crate::platform::os_name(path)).symlink_metadata().ok()?;
            Some((stamp(&found), changed_at(&found)))
        }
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

//! Tells from a file's metadata whether it may have changed.

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::index::words::mix;

/// A digest of size, times and identity.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Stamp(pub u64);

impl Stamp {
    /// Matches nothing, so that the file is looked at again.
    pub const UNKNOWN: Self = Self(0);

    pub fn vouches_for(self, current: Self) -> bool {
        self == current && self != Self::UNKNOWN
    }

    /// File clocks tick coarsely: a second write within the tick of the first would leave the same
    /// times. So a change that recent, in nanoseconds, gets no stamp yet.
    fn new(identity: [u64; 3], changed: i128, now: i128) -> Self {
        let tick = if changed % 1_000_000_000 == 0 { 2_000_000_000 } else { 20_000_000 };
        if (now - changed).abs() < tick {
            return Self::UNKNOWN;
        }
        Self(identity.into_iter().fold(changed as u64, mix))
    }
}

/// An open folder, in which names are looked up without resolving its path again.
pub struct Place {
    #[cfg(unix)]
    folder: std::os::fd::OwnedFd,
    #[cfg(not(unix))]
    folder: std::path::PathBuf,
    now: i128,
}

fn nanoseconds(time: SystemTime) -> i128 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i128)
}

#[cfg(unix)]
impl Place {
    pub fn open(folder: &Path) -> Option<Self> {
        use rustix::fs::{Mode, OFlags};
        let folder = rustix::fs::open(folder, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
        Some(Self { folder: folder.ok()?, now: nanoseconds(SystemTime::now()) })
    }

    pub fn stamp(&self, path: &str) -> Stamp {
        let path = if path.is_empty() { "." } else { path };
        let flags = rustix::fs::AtFlags::SYMLINK_NOFOLLOW;
        let Ok(stat) = rustix::fs::statat(&self.folder, path, flags) else { return Stamp::UNKNOWN };
        let changed = i128::from(stat.st_ctime) * 1_000_000_000 + i128::from(stat.st_ctime_nsec);
        let modified = mix(stat.st_mtime as u64, i128::from(stat.st_mtime_nsec) as u64);
        Stamp::new([stat.st_size as u64, stat.st_ino, modified], changed, self.now)
    }
}

#[cfg(not(unix))]
impl Place {
    pub fn open(folder: &Path) -> Option<Self> {
        let now = nanoseconds(SystemTime::now());
        folder.is_dir().then(|| Self { folder: folder.to_owned(), now })
    }

    pub fn stamp(&self, path: &str) -> Stamp {
        let Ok(found) = self.folder.join(path).symlink_metadata() else { return Stamp::UNKNOWN };
        let created = found.created().map_or(0, nanoseconds) as u64;
        Stamp::new([found.len(), created, 0], found.modified().map_or(0, nanoseconds), self.now)
    }
}

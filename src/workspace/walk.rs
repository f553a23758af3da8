//! The steps of a walk that reads only what changed: listing a folder, and stamping what is in it.
//! Undo and the index both walk this way, each with its own ignore rules and its own records.
//!
//! Invariant: a stamp vouches for a file only if any later write would change the stamp.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::platform::metadata::{self, OpenFolder};

const TICK: Duration = Duration::from_millis(30);
/// Of a file system that keeps whole seconds, or even ones only.
const COARSE_TICK: Duration = Duration::from_millis(2100);

/// A digest of size, times, mode and identity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp(pub u64);

impl Stamp {
    /// Matches nothing, so that the file is looked at again.
    pub const UNKNOWN: Self = Self(0);

    pub fn vouches_for(self, current: Self) -> bool {
        self == current && self != Self::UNKNOWN
    }
}

/// What to make of a file that changed in the future, as on a server whose clock is ahead.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FutureTimes {
    /// It is read on every walk. For where a missed change would lose someone's work.
    Doubted,
    Trusted,
}

/// Gives the stamps of one walk.
pub struct Stamper {
    started: SystemTime,
    future: FutureTimes,
}

impl Stamper {
    /// Call before any file is read.
    pub fn start(future: FutureTimes) -> Self {
        Self { started: SystemTime::now(), future }
    }

    pub fn stamp(&self, found: &Metadata) -> Stamp {
        self.unless_too_fresh(metadata::stamp(found), metadata::changed_at(found))
    }

    /// `path` is from `folder`, and empty for the folder itself. A link is not followed.
    pub fn stamp_in(&self, folder: &OpenFolder, path: &[u8]) -> Stamp {
        let path: &[u8] = if path.is_empty() { b"." } else { path };
        let Some((stamp, changed)) = folder.stamp_and_time(path) else { return Stamp::UNKNOWN };
        self.unless_too_fresh(stamp, changed)
    }

    /// A second write within one tick of the file system's clock would leave the same metadata.
    fn unless_too_fresh(&self, stamp: u64, changed: SystemTime) -> Stamp {
        let is_coarse = changed.duration_since(UNIX_EPOCH).is_ok_and(|it| it.subsec_nanos() == 0);
        let tick = if is_coarse { COARSE_TICK } else { TICK };
        let is_settled = changed + tick <= self.started
            || self.future == FutureTimes::Trusted && changed > SystemTime::now() + tick;
        if is_settled { Stamp(stamp) } else { Stamp::UNKNOWN }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Link,
    /// A pipe, a socket or a device.
    Special,
    /// It could not be looked at, usually because it has just gone.
    Unknown,
}

/// The names in a folder, sorted. They are bytes, because a name need not be UTF-8.
pub fn list(folder: &Path) -> io::Result<Vec<(Box<[u8]>, Kind)>> {
    let mut listed: Vec<(Box<[u8]>, Kind)> = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let kind = match entry.file_type() {
            Ok(kind) if kind.is_file() => Kind::File,
            Ok(kind) if kind.is_dir() => Kind::Folder,
            Ok(kind) if kind.is_symlink() => Kind::Link,
            Ok(_) => Kind::Special,
            Err(_) => Kind::Unknown,
        };
        listed.push((entry.file_name().into_encoded_bytes().into(), kind));
    }
    listed.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(listed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_that_has_settled_gets_a_stamp() {
        let started = UNIX_EPOCH + Duration::new(1_000_000_000, 500_000_000);
        let millis = Duration::from_millis;
        for (changed, expected) in [
            (started - millis(40), [true, true]),
            (started - millis(10), [false, false]),
            // Whole seconds.
            (started - millis(1500), [false, false]),
            (started - millis(2500), [true, true]),
            (SystemTime::now() + millis(3_600_000), [false, true]),
        ] {
            let is_stamped = [FutureTimes::Doubted, FutureTimes::Trusted]
                .map(|future| Stamper { started, future }.unless_too_fresh(7, changed) == Stamp(7));
            assert_eq!(is_stamped, expected, "{changed:?}");
        }
    }

    #[test]
    fn both_ways_to_a_stamp_agree_and_a_write_moves_it() {
        let top = tempfile::tempdir().unwrap();
        let file = top.path().join("file");
        let folder = OpenFolder::open(top.path()).unwrap();
        let started = SystemTime::now() + Duration::from_secs(3600);
        let stamper = Stamper { started, future: FutureTimes::Doubted };
        assert_eq!(stamper.stamp_in(&folder, b"file"), Stamp::UNKNOWN);

        fs::write(&file, "one").unwrap();
        let first = stamper.stamp(&file.metadata().unwrap());
        assert!(first.vouches_for(stamper.stamp_in(&folder, b"file")));
        fs::write(&file, "longer").unwrap();
        assert!(!first.vouches_for(stamper.stamp_in(&folder, b"file")));
    }
}

//! Makes a fenced command's changes to the project in its place, unless they touch what is guarded.
//!
//! Invariant: a change is made on the very folder or file that was judged, through a descriptor.
//! A call that is let proceed meets Landlock, which allows no change to the project. So a command
//! gains nothing by swapping a path while we look.

use std::ffi::OsString;
use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use libc::c_long;
use rustix::fs::{self as sys, AtFlags, FileType, Mode, OFlags, RenameFlags};
use rustix::io::{Errno, Result};

use super::calls::{Call, Verdict, When};
use super::fence::{Fence, Zone, lies_in};
use super::hard_links;
use crate::platform::locked::Locked;

/// Besides those of `hard_links` and `written`.
pub(super) const CALLS: &[(c_long, When)] = &[
    (libc::SYS_mkdirat, When::Always),
    (libc::SYS_mknodat, When::Always),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mkdir, When::Always),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rmdir, When::Always),
];
pub(super) const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

struct Steward<'a> {
    fence: &'a Fence,
    guards: &'a [PathBuf],
    call: &'a Call,
    began: SystemTime,
}

/// A name in an open folder.
struct Entry {
    folder: OwnedFd,
    name: OsString,
    real: PathBuf,
}

pub(super) fn judge(fence: &Fence, call: &Call, began: SystemTime) -> Verdict {
    let guards = fence.guards.locked();
    Steward { fence, guards: &guards, call, began }.perform().unwrap_or_else(Verdict::Failed)
}

impl Steward<'_> {
    fn perform(&self) -> Result<Verdict> {
        let call = self.call;
        let number = |argument: usize| call.arguments[argument] as u32;
        let at = |folder: usize| call.path(Some(folder), folder + 1).ok_or(Errno::FAULT);
        let plain = |argument: usize| call.path(None, argument).ok_or(Errno::FAULT);
        let flags = |argument: usize| OFlags::from_bits_retain(number(argument));
        match call.number {
            libc::SYS_openat => self.open(&at(0)?, flags(2), number(3)),
            libc::SYS_mkdirat => self.make_folder(&at(0)?, number(2)),
            libc::SYS_mknodat => self.create(&at(0)?, |it| {
                let kind = FileType::from_raw_mode(number(2));
                let mode = self.masked(number(2));
                (kind == FileType::Fifo).then_some(()).ok_or(Errno::PERM)?;
                sys::mknodat(&it.folder, &it.name, kind, mode, 0)
            }),
            libc::SYS_unlinkat => self.remove(&at(0)?, AtFlags::from_bits_retain(number(2))),
            libc::SYS_renameat2 => self.rename(&at(0)?, &at(2)?, number(4)),
            RENAMEAT => self.rename(&at(0)?, &at(2)?, 0),
            libc::SYS_linkat => self.link(&at(0)?, &at(2)?),
            libc::SYS_symlinkat => self.symlink(&at(1)?),
            libc::SYS_truncate => match self.open(&plain(0)?, OFlags::WRONLY, 0)? {
                Verdict::Opened(file, _) => sys::ftruncate(file, call.arguments[1]).map(done),
                verdict => Ok(verdict),
            },
            libc::SYS_fchmodat => self.change_mode(&at(0)?, number(2)),
            libc::SYS_fchmod => self
                .change_mode(format!("/proc/{}/fd/{}", call.thread, number(0)).as_ref(), number(1)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_open => self.open(&plain(0)?, flags(1), number(2)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_creat => {
                self.open(&plain(0)?, OFlags::CREATE | OFlags::WRONLY | OFlags::TRUNC, number(1))
            }
            #[cfg(target_arch = "x86_64")]
            libc::SYS_mkdir => self.make_folder(&plain(0)?, number(1)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_rmdir => self.remove(&plain(0)?, AtFlags::REMOVEDIR),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_unlink => self.remove(&plain(0)?, AtFlags::empty()),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_rename => self.rename(&plain(0)?, &plain(1)?, 0),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_link => self.link(&plain(0)?, &plain(1)?),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_symlink => self.symlink(&plain(1)?),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chmod => self.change_mode(&plain(0)?, number(1)),
            // Programs then use the older call.
            _ => Err(Errno::NOSYS),
        }
    }

    fn open(&self, path: &Path, flags: OFlags, mode: u32) -> Result<Verdict> {
        let ours = flags | OFlags::CLOEXEC | OFlags::NOCTTY | OFlags::NONBLOCK;
        let hand_over = |file: OwnedFd| -> Result<Verdict> {
            sys::fcntl_setfl(&file, flags)?;
            Ok(Verdict::Opened(file, flags))
        };
        let is_exclusive = flags.contains(OFlags::CREATE | OFlags::EXCL);
        let following = if is_exclusive { OFlags::NOFOLLOW } else { flags & OFlags::NOFOLLOW };
        // Our own /dev/stdout is not the command's.
        if path.starts_with("/dev") {
            return Ok(Verdict::Proceed);
        }
        match self.existing(path, following) {
            Ok(_) if is_exclusive => Err(Errno::EXIST),
            Ok((_, real, Zone::Closed)) if real.is_absolute() && !real.starts_with("/dev") => {
                Err(Errno::ROFS)
            }
            Ok((_, _, Zone::Own | Zone::Closed)) => Ok(Verdict::Proceed),
            Ok(_) if flags.contains(OFlags::TMPFILE) => Err(Errno::OPNOTSUPP),
            Ok((file, _, Zone::Project)) => {
                let again = ours - OFlags::CREATE - OFlags::NOFOLLOW;
                hand_over(sys::open(through(&file), again, Mode::empty())?)
            }
            Err(Errno::NOENT) if flags.contains(OFlags::CREATE) => {
                let Some(entry) = self.in_project(path)? else { return Ok(Verdict::Proceed) };
                let creating = ours | OFlags::NOFOLLOW;
                hand_over(sys::openat(&entry.folder, &entry.name, creating, self.masked(mode))?)
            }
            Err(error) => Err(error),
        }
    }

    /// Landlock has no say in modes, so this is never let proceed.
    fn change_mode(&self, path: &Path, mode: u32) -> Result<Verdict> {
        match self.existing(path, OFlags::empty())? {
            (_, _, Zone::Closed) => Err(Errno::ROFS),
            (file, ..) => {
                sys::chmod(through(&file), Mode::from_raw_mode(mode) - Mode::SUID).map(done)
            }
        }
    }

    fn make_folder(&self, path: &Path, mode: u32) -> Result<Verdict> {
        self.create(path, |it| sys::mkdirat(&it.folder, &it.name, self.masked(mode)))
    }

    fn symlink(&self, path: &Path) -> Result<Verdict> {
        let target = self.call.text(0).ok_or(Errno::FAULT)?;
        self.create(path, |it| sys::symlinkat(&target, &it.folder, &it.name))
    }

    fn create(&self, path: &Path, make: impl FnOnce(&Entry) -> Result<()>) -> Result<Verdict> {
        if fs::symlink_metadata(path).is_ok() {
            return Err(Errno::EXIST);
        }
        self.in_project(path)?.map_or(Ok(Verdict::Proceed), |entry| make(&entry).map(done))
    }

    fn remove(&self, path: &Path, flags: AtFlags) -> Result<Verdict> {
        let Some(entry) = self.in_project(path)? else { return Ok(Verdict::Proceed) };
        sys::unlinkat(&entry.folder, &entry.name, flags).map(done)
    }

    fn rename(&self, from: &Path, to: &Path, flags: u32) -> Result<Verdict> {
        let Some([from, to]) = self.both_in_project(from, to)? else { return Ok(Verdict::Proceed) };
        // A guard follows a path, and would be left behind.
        if self.guards.iter().any(|it| lies_in(it, &from.real) || lies_in(it, &to.real)) {
            return Err(Errno::BUSY);
        }
        let flags = RenameFlags::from_bits_retain(flags) - RenameFlags::WHITEOUT;
        sys::renameat_with(&from.folder, &from.name, &to.folder, &to.name, flags).map(done)
    }

    fn link(&self, from: &Path, to: &Path) -> Result<Verdict> {
        let both = self
            .both_in_project(from, to)
            .map_err(|it| if it == Errno::ROFS { Errno::XDEV } else { it });
        let Some([from, to]) = both? else { return Ok(Verdict::Proceed) };
        sys::linkat(&from.folder, &from.name, &to.folder, &to.name, AtFlags::empty()).map(done)
    }

    fn both_in_project(&self, from: &Path, to: &Path) -> Result<Option<[Entry; 2]>> {
        match (self.in_project(from)?, self.in_project(to)?) {
            (Some(from), Some(to)) => Ok(Some([from, to])),
            (None, None) => Ok(None),
            // Programs then copy, as between two disks.
            _ => Err(Errno::XDEV),
        }
    }

    /// `None` for the commands' own folders.
    fn in_project(&self, path: &Path) -> Result<Option<Entry>> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        let (folder, real) = locate(folder, OFlags::DIRECTORY)?;
        let real = real.join(name);
        match self.fence.zone(&real, self.guards) {
            Zone::Project => Ok(Some(Entry { folder, name: name.to_owned(), real })),
            Zone::Own => Ok(None),
            Zone::Closed => Err(Errno::ROFS),
        }
    }

    /// A file of the project is first parted from a store that it is linked to.
    fn existing(&self, path: &Path, flags: OFlags) -> Result<(OwnedFd, PathBuf, Zone)> {
        let (file, real) = locate(path, flags)?;
        let zone = self.fence.zone(&real, self.guards);
        if zone != Zone::Project || sys::fstat(&file)?.st_nlink < 2 {
            return Ok((file, real, zone));
        }
        hard_links::unshare(&real, self.began, None).map_err(|_| Errno::ACCESS)?;
        let (file, real) = locate(&real, OFlags::NOFOLLOW)?;
        let zone = self.fence.zone(&real, self.guards);
        Ok((file, real, zone))
    }

    fn masked(&self, mode: u32) -> Mode {
        let status = fs::read_to_string(format!("/proc/{}/status", self.call.thread));
        let mask = status.ok().and_then(|status| {
            let mask = status.lines().find_map(|line| line.strip_prefix("Umask:"))?;
            u32::from_str_radix(mask.trim(), 8).ok()
        });
        Mode::from_raw_mode(mode & 0o1777 & !mask.unwrap_or(0o077))
    }
}

fn locate(path: &Path, flags: OFlags) -> Result<(OwnedFd, PathBuf)> {
    let file = sys::open(path, flags | OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let real = fs::read_link(through(&file)).map_err(|_| Errno::ACCESS)?;
    Ok((file, real))
}

fn through(file: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

fn done((): ()) -> Verdict {
    Verdict::Done
}

//! pnpm and uv link a project's packages to one store that every project shares. Before a command
//! changes such a file, the project gets a copy of its own. That costs nothing for the files that
//! stay as they are, and file watchers see the real folders.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::SystemTime;

use libc::c_long;
use rustix::fs::{AtFlags, Mode, OFlags, openat, renameat, unlinkat};
use rustix::io::Errno;

use super::calls::{Call, Verdict, When};
use crate::platform::log::LogError;
use crate::workspace::rebuildable::is_in_packages;

pub(super) const FCHMODAT2: c_long = 452;
pub(super) const CALLS: &[(c_long, When)] = &[
    (libc::SYS_openat, When::Writing(2)),
    (libc::SYS_truncate, When::Always),
    (libc::SYS_fchmod, When::Always),
    (libc::SYS_fchmodat, When::Always),
    (FCHMODAT2, When::Always),
    (libc::SYS_openat2, When::Always),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, When::Writing(1)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, When::Always),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, When::Always),
];

pub(super) fn judge(call: &Call, began: SystemTime) -> Verdict {
    if CALLS.iter().all(|(number, _)| *number != call.number) {
        return Verdict::Proceed;
    }
    let is_exclusive = call.arguments[2] as i32 & libc::O_EXCL != 0;
    let path = match call.number {
        libc::SYS_fchmod => {
            Some(format!("/proc/{}/fd/{}", call.thread, call.arguments[0] as i32).into())
        }
        libc::SYS_openat if is_exclusive => None,
        libc::SYS_openat2 if only_reads(call) => None,
        libc::SYS_openat | libc::SYS_openat2 | libc::SYS_fchmodat | FCHMODAT2 => {
            call.path(Some(0), 1)
        }
        _ => call.path(None, 0),
    };
    // A descriptor keeps leading to the store's file, so its new mode is given to the copy.
    let mode = (call.number == libc::SYS_fchmod).then_some(call.arguments[1] as u32 & 0o777);
    match path.map(|path| unshare(&path, began, mode)) {
        Some(Ok(true)) if mode.is_some() => Verdict::Done,
        Some(Ok(_)) | None => Verdict::Proceed,
        // Without a copy of its own, as on a full disk, the call would change the store.
        Some(Err(error)) => Verdict::Failed(Errno::from_io_error(&error).unwrap_or(Errno::ACCESS)),
    }
}

/// Of `openat2`, whose flags a filter cannot see.
pub(super) fn only_reads(call: &Call) -> bool {
    call.bytes(2, 1).is_some_and(|flags| flags.first().is_some_and(|it| it & 3 == 0))
}

/// Returns whether a copy was made. Links among files that were made since the sandbox `began` are
/// the commands' own, and stay.
pub(super) fn unshare(path: &Path, began: SystemTime, mode: Option<u32>) -> io::Result<bool> {
    let is_linked = |found: &fs::Metadata| found.is_file() && found.nlink() > 1;
    let Some(found) = fs::metadata(path).ok().filter(is_linked) else { return Ok(false) };
    let real = path.canonicalize()?;
    let is_older = found.created().or_else(|_| found.modified())? < began;
    let (Some(folder), Some(name)) = (real.parent(), real.file_name()) else { return Ok(false) };
    if !is_older && !is_in_packages(&real) {
        return Ok(false);
    }
    // Both names are in one open folder, so no swapped link can make this copy from elsewhere.
    let folder = rustix::fs::open(folder, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let plainly = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut shared = File::from(openat(&folder, name, plainly, Mode::empty())?);
    let found = shared.metadata()?;
    if !is_linked(&found) {
        return Ok(false);
    }
    let draft = format!(".snapcontext-{:016x}.tmp", fastrand::u64(..));
    let creating = plainly | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
    let mut own = File::from(openat(&folder, &draft, creating, Mode::RUSR)?);
    let mut replace = || -> io::Result<()> {
        io::copy(&mut shared, &mut own)?;
        std::os::unix::fs::fchown(&own, Some(found.uid()), Some(found.gid())).log_error();
        own.set_permissions(mode.map_or(found.permissions(), fs::Permissions::from_mode))?;
        own.set_modified(found.modified()?)?;
        Ok(renameat(&folder, &draft, &folder, name)?)
    };
    replace()
        .map(|()| true)
        .inspect_err(|_| unlinkat(&folder, &draft, AtFlags::empty()).log_error())
}

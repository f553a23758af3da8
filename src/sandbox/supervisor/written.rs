//! Notes the paths that commands change. While one runs in the background, nothing else tells its
//! edits from the user's.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Mutex;

use libc::c_long;

use super::calls::{Call, When};
use super::hard_links::{FCHMODAT2, only_reads};
use super::steward::RENAMEAT;
use crate::platform::locked::Locked;
use crate::workspace::rebuildable::is_in_packages;

const MOST_PATHS: usize = 50_000;
/// Besides those of `hard_links`.
pub(super) const CALLS: &[(c_long, When)] = &[
    (libc::SYS_unlinkat, When::Always),
    (libc::SYS_renameat2, When::Always),
    (RENAMEAT, When::Always),
    (libc::SYS_linkat, When::Always),
    (libc::SYS_symlinkat, When::Always),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, When::Always),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, When::Always),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, When::Always),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_symlink, When::Always),
];

/// `None` until the host first asks, so that other runs do not pay for it.
static WRITTEN: Mutex<Option<BTreeSet<PathBuf>>> = Mutex::new(None);

/// The paths since the last call.
pub(super) fn take() -> Vec<String> {
    let paths = WRITTEN.locked().replace(BTreeSet::new()).unwrap_or_default();
    paths.iter().map(|path| path.to_string_lossy().into_owned()).collect()
}

pub(super) fn note(call: &Call) {
    let mut written = WRITTEN.locked();
    let Some(written) = written.as_mut().filter(|paths| paths.len() < MOST_PATHS) else { return };
    // Each path's argument, after that of the folder from which it starts. Some calls follow a link.
    let (arguments, follows): (&[(Option<usize>, usize)], bool) = match call.number {
        libc::SYS_openat2 if only_reads(call) => return,
        libc::SYS_openat | libc::SYS_openat2 | libc::SYS_fchmodat | FCHMODAT2 => {
            (&[(Some(0), 1)], true)
        }
        libc::SYS_truncate => (&[(None, 0)], true),
        libc::SYS_unlinkat => (&[(Some(0), 1)], false),
        libc::SYS_renameat2 | RENAMEAT => (&[(Some(0), 1), (Some(2), 3)], false),
        libc::SYS_linkat => (&[(Some(2), 3)], false),
        libc::SYS_symlinkat => (&[(Some(1), 2)], false),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_open | libc::SYS_creat | libc::SYS_chmod => (&[(None, 0)], true),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_unlink => (&[(None, 0)], false),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_rename => (&[(None, 0), (None, 1)], false),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_link | libc::SYS_symlink => (&[(None, 1)], false),
        _ => return,
    };
    let real = |path: PathBuf| {
        let whole = follows.then(|| path.canonicalize().ok()).flatten();
        whole.or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
    };
    let paths = arguments.iter().filter_map(|(folder, at)| real(call.path(*folder, *at)?));
    written.extend(paths.filter(|path| !is_in_packages(path)));
}

//! Notes the paths that commands change. While one runs in the background, nothing else tells its
//! edits from the user's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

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

/// A write follows the call that opened its file by less than this, unless the file is kept open.
const WRITING_TIME: Duration = Duration::from_secs(2);

/// `None` until the host first asks, so that other runs do not pay for it.
static WRITTEN: Mutex<Option<Written>> = Mutex::new(None);

struct Written {
    since: SystemTime,
    /// When a command last touched each. `None` where someone else had changed it first.
    paths: BTreeMap<PathBuf, Option<SystemTime>>,
}

/// The paths since the last call, but for files that someone else seems to have changed too. A
/// folder among them was moved, and stands for all that it holds.
pub(super) fn take() -> Vec<String> {
    let fresh = Written { since: SystemTime::now(), paths: BTreeMap::new() };
    let paths = WRITTEN.locked().replace(fresh).into_iter().flat_map(|written| written.paths);
    let is_ours = |(path, touched): &(PathBuf, Option<SystemTime>)| {
        touched.is_some_and(|time| !is_changed_after(path, time + WRITING_TIME))
    };
    paths.filter(is_ours).map(|(path, _)| path.to_string_lossy().into_owned()).collect()
}

fn is_changed_after(path: &Path, time: SystemTime) -> bool {
    let file = path.symlink_metadata().ok().filter(|found| found.is_file());
    let changed = file.and_then(|found| found.modified().ok());
    changed.is_some_and(|changed| time < changed && changed <= SystemTime::now())
}

pub(super) fn note(call: &Call) {
    let mut written = WRITTEN.locked();
    let Some(written) = written.as_mut().filter(|it| it.paths.len() < MOST_PATHS) else { return };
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
    let is_a_move = arguments.len() == 2;
    for path in paths.filter(|path| !is_in_packages(path) && (is_a_move || !path.is_dir())) {
        let now = SystemTime::now();
        let first = |path: &PathBuf| (!is_changed_after(path, written.since)).then_some(now);
        let touched = written.paths.entry(path).or_insert_with_key(first);
        *touched = touched.and(Some(now));
    }
}

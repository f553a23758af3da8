use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, OpenOptions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::{env, io};

use rustix::process::{self, Pid, Signal};

use super::log::{self, LogError};

pub type Handle = std::os::fd::OwnedFd;

/// Options that give a new file these permission bits.
pub fn creating_with(mode: u32) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(mode);
    options
}

/// As [`creating_with`], for a name in an open folder.
pub fn creating_within(mode: u32) -> cap_std::fs::OpenOptions {
    let mut options = cap_std::fs::OpenOptions::new();
    cap_std::fs::OpenOptionsExt::mode(&mut options, mode);
    options
}

/// Opens for reading without following a symlink or waiting on a pipe.
pub fn open_plainly(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().mode(0o700).recursive(true).create(path)
}

/// A temporary folder that is the user's alone, and the same at each call.
pub fn own_temporary_folder(name: &str) -> Option<PathBuf> {
    let user = user_and_group().0;
    let folder = env::temp_dir().join(format!("{name}-{user}"));
    create_private_folder(&folder).ok()?;
    // The temporary folder is shared: someone else may have made this name first.
    let found = fs::symlink_metadata(&folder).ok()?;
    (found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0).then_some(folder)
}

pub fn can_write(folder: &Path) -> bool {
    rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok()
}

pub fn free_bytes(folder: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(folder).ok().filter(|disk| disk.f_blocks > 0)?;
    let has_inodes = disk.f_files == 0 || disk.f_favail > 0;
    Some(if has_inodes { disk.f_bavail.saturating_mul(disk.f_frsize) } else { 0 })
}

/// Lets a program finish even if our whole process group is killed.
pub fn set_apart(command: &mut Command) {
    command.process_group(0);
}

pub fn unlock_folder(path: &Path) {
    log::unless_absent(fs::set_permissions(path, fs::Permissions::from_mode(0o700)));
}

pub fn permission_bits(found: &Metadata) -> Option<u32> {
    Some(found.mode() & 0o7777)
}

pub fn inode(found: &Metadata) -> u64 {
    found.ino()
}

pub fn is_last_link(found: &Metadata) -> bool {
    found.nlink() == 1
}

pub fn symlink(target: &Path, at: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, at)
}

/// The target is written as given, even where it leads out of the folder.
pub fn symlink_within(folder: &cap_std::fs::Dir, target: &OsStr, name: &OsStr) -> io::Result<()> {
    folder.symlink_contents(target, name)
}

/// Swaps two names in one step, if the file system can.
pub fn swap(one: &Path, other: &Path) -> bool {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE).is_ok()
}

/// Gives `draft` the owner and extended attributes of `original`, if it can replace it at all.
pub fn take_identity(original: &File, draft: &File) -> io::Result<bool> {
    use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};

    let (old, new) = (original.metadata()?, draft.metadata()?);
    let same_owner = (old.uid(), old.gid()) == (new.uid(), new.gid());
    if !(same_owner || fchown(draft, Some(old.uid()), Some(old.gid())).is_ok()) {
        return Ok(false);
    }
    let (mut names, mut value) = (vec![0_u8; 1 << 16], vec![0_u8; 1 << 16]);
    let listed = flistxattr(original, &mut names[..]).unwrap_or(0);
    for name in names[..listed].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let copied = fgetxattr(original, name, &mut value[..])
            .and_then(|size| fsetxattr(draft, name, &value[..size], XattrFlags::empty()));
        // The system labels new files itself, and may not let us.
        if copied.is_err() && !name.starts_with(b"security.") {
            return Ok(false);
        }
    }
    Ok(true)
}

pub fn os_name(name: &[u8]) -> OsString {
    OsStr::from_bytes(name).to_owned()
}

pub fn decode_output(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn user_and_group() -> (u32, u32) {
    (process::geteuid().as_raw(), process::getegid().as_raw())
}

pub fn other_groups() -> Vec<String> {
    let groups = process::getgroups().unwrap_or_default();
    groups.iter().map(|group| group.as_raw().to_string()).collect()
}

/// Stops the whole job, as the terminal's own Ctrl-Z would, until the shell continues it.
pub fn suspend() {
    process::kill_current_process_group(Signal::TSTP).log_error();
}

/// What was typed at the terminal and not yet read, an unfinished line included. It never waits.
pub fn take_typed() -> Vec<u8> {
    use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};

    let (stdin, mut typed, mut chunk) = (io::stdin(), Vec::new(), [0_u8; 4096]);
    let Ok(usual) = tcgetattr(&stdin) else { return typed };
    let mut unbuffered = usual.clone();
    unbuffered.local_modes.remove(LocalModes::ICANON);
    unbuffered.special_codes[SpecialCodeIndex::VMIN] = 0;
    unbuffered.special_codes[SpecialCodeIndex::VTIME] = 0;
    if tcsetattr(&stdin, OptionalActions::Now, &unbuffered).is_ok() {
        while let Ok(length @ 1..) = rustix::io::read(&stdin, &mut chunk[..]) {
            typed.extend_from_slice(&chunk[..length]);
        }
        tcsetattr(&stdin, OptionalActions::Now, &usual).log_error();
    }
    typed
}

/// Makes sure of a SIGHUP when the terminal closes. The system sends none to a process that is in a
/// session of its own, or that its shell has disowned.
pub fn signal_hang_up() {
    use rustix::event::{PollFd, PollFlags, poll};

    std::thread::spawn(|| {
        let stdin = io::stdin();
        let mut watched = [PollFd::new(&stdin, PollFlags::empty())];
        while poll(&mut watched, None) == Err(rustix::io::Errno::INTR) {}
        if watched[0].revents().contains(PollFlags::HUP) {
            process::kill_process(process::getpid(), Signal::HUP).log_error();
        }
    });
}

pub fn has_typed_line() -> bool {
    rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0)
}

/// A process group.
pub(super) struct Family(Pid);

impl Family {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        command.process_group(0);
        #[cfg(target_os = "linux")]
        // SAFETY: the closure makes one system call, and allocates nothing.
        unsafe {
            command.pre_exec(|| Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?));
        }
        let child = command.spawn()?;
        let group = Self(Pid::from_child(&child));
        Ok((child, group))
    }

    pub fn kill(&self) {
        process::kill_process_group(self.0, Signal::KILL).log_error();
    }
}

/// Whether stdin is a pipe, or a file with something in it. Nothing is read.
pub fn has_piped_input() -> bool {
    use rustix::fs::{FileType, fstat};
    fstat(std::io::stdin()).is_ok_and(|found| match FileType::from_raw_mode(found.st_mode) {
        FileType::Fifo => true,
        // Node and others give a child a socket, whether or not they mean to write to it.
        FileType::Socket => rustix::io::ioctl_fionread(std::io::stdin()).is_ok_and(|it| it > 0),
        FileType::RegularFile => found.st_size > 0,
        _ => false,
    })
}

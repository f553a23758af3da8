//! Each function is described in `unix.rs`. A user's profile is private as it is, so no mode is set.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, OpenOptions};
use std::os::windows::fs::MetadataExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::{env, io, ptr};

use windows_sys::Win32::Foundation::{HANDLE, NTSTATUS};
use windows_sys::Win32::Globalization::{CP_OEMCP, MultiByteToWideChar};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicAccountingInformation, JobObjectExtendedLimitInformation,
    QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_SUSPENDED};

use super::log::LogError;

pub type Handle = std::os::windows::io::OwnedHandle;

pub fn creating_with(_mode: u32) -> OpenOptions {
    OpenOptions::new()
}

pub fn creating_within(_mode: u32) -> cap_std::fs::OpenOptions {
    cap_std::fs::OpenOptions::new()
}

pub fn open_plainly(path: &Path) -> io::Result<File> {
    File::open(path)
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

pub fn own_temporary_folder(name: &str) -> Option<PathBuf> {
    Some(env::temp_dir().join(name))
}

pub fn can_write(folder: &Path) -> bool {
    tempfile::tempfile_in(folder).is_ok()
}

pub fn unlock_folder(_: &Path) {}

pub fn permission_bits(_: &Metadata) -> Option<u32> {
    None
}

/// Like an inode number, this survives a rename and changes when the file is replaced.
pub fn inode(found: &Metadata) -> u64 {
    found.creation_time()
}

/// Not known here. A write that fails says that the disk is full.
pub fn free_bytes(_: &Path) -> Option<u64> {
    None
}

/// A program outlives us anyway.
pub fn set_apart(_: &mut std::process::Command) {}

pub fn is_last_link(_: &Metadata) -> bool {
    true
}

pub fn symlink(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::Error::other("symlinks cannot be copied on this system"))
}

pub fn symlink_within(folder: &cap_std::fs::Dir, target: &OsStr, name: &OsStr) -> io::Result<()> {
    cap_fs_ext::DirExt::symlink(folder, target, name)
}

pub fn swap(_: &Path, _: &Path) -> bool {
    false
}

pub fn take_identity(_original: &File, _draft: &File) -> io::Result<bool> {
    Ok(true)
}

pub fn os_name(name: &[u8]) -> OsString {
    String::from_utf8_lossy(name).into_owned().into()
}

pub fn decode_output(bytes: &[u8]) -> String {
    super::decode_lines(bytes, |line| {
        // No code page makes more units than it has bytes.
        let mut units = vec![0; line.len()];
        let length = i32::try_from(line.len()).unwrap_or(i32::MAX);
        // SAFETY: both buffers hold at least `length` items.
        let written = unsafe {
            MultiByteToWideChar(CP_OEMCP, 0, line.as_ptr(), length, units.as_mut_ptr(), length)
        };
        match usize::try_from(written) {
            Ok(written @ 1..) => String::from_utf16_lossy(&units[..written]),
            _ => String::from_utf8_lossy(line).into_owned(),
        }
    })
}

/// Docker Desktop maps the container's root to the Windows user.
pub fn user_and_group() -> (u32, u32) {
    (0, 0)
}

pub fn other_groups() -> Vec<String> {
    Vec::new()
}

pub fn suspend() {}

pub fn take_typed() -> Vec<u8> {
    Vec::new()
}

pub fn signal_hang_up() {}

pub fn has_typed_line() -> bool {
    false
}

/// A job object. It holds every descendant, also one whose parent has exited, and the system ends
/// them all when it is closed, as it is when this process dies.
pub struct Family(Handle);

#[link(name = "ntdll")]
unsafe extern "system" {
    // `Child` keeps no handle of the first thread, which `ResumeThread` would need.
    fn NtResumeProcess(process: HANDLE) -> NTSTATUS;
}

impl Family {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let family = Self::new()?;
        // Suspended, so that it starts nothing before it is in the job.
        let mut child =
            command.creation_flags(CREATE_SUSPENDED | CREATE_NEW_PROCESS_GROUP).spawn()?;
        let process = child.as_raw_handle();
        // SAFETY: both handles are open.
        if unsafe { AssignProcessToJobObject(family.0.as_raw_handle(), process) } == 0
            || unsafe { NtResumeProcess(process) } < 0
        {
            let error = io::Error::last_os_error();
            child.kill().log_error();
            return Err(error);
        }
        Ok((child, family))
    }

    fn new() -> io::Result<Self> {
        // SAFETY: both arguments may be null.
        let job = unsafe { CreateJobObjectW(ptr::null(), ptr::null()) };
        if job.is_null() {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the handle is new, and nothing else owns it.
        let family = Self(unsafe { Handle::from_raw_handle(job) });
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        // SAFETY: `limits` is the structure that the class names.
        match unsafe { SetInformationJobObject(job, class, (&raw const limits).cast(), size) } {
            0 => Err(io::Error::last_os_error()),
            _ => Ok(family),
        }
    }

    pub fn is_alive(&self) -> bool {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let (class, size) = (JobObjectBasicAccountingInformation, size_of_val(&counts) as u32);
        let (job, into) = (self.0.as_raw_handle(), (&raw mut counts).cast());
        // SAFETY: `counts` is the structure that the class names.
        unsafe { QueryInformationJobObject(job, class, into, size, ptr::null_mut()) };
        counts.ActiveProcesses > 0
    }

    pub fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }
}

/// Whether stdin has something in it. Nothing is read.
pub fn has_piped_input() -> bool {
    let handle = std::os::windows::io::AsHandle::as_handle(&std::io::stdin()).try_clone_to_owned();
    handle.and_then(|it| std::fs::File::from(it).metadata()).is_ok_and(|found| found.len() > 0)
}

/// The program gets the console itself, so `watch` sees nothing.
pub fn run_on_terminal(
    mut command: std::process::Command,
    _watch: impl FnMut(&[u8]),
) -> std::io::Result<std::process::ExitStatus> {
    command.status()
}

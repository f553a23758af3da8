//! Has the kernel hold some of a command's system calls until a thread of ours has seen them.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::{io, mem};

use libc::{c_long, sock_filter};
use rustix::fs::OFlags;
use rustix::io::Errno;

const WRITING: i32 = libc::O_WRONLY | libc::O_RDWR | libc::O_TRUNC | libc::O_CREAT;
/// Where the number and the arguments are in what a filter is given.
const NUMBER_AT: u32 = 0;
const ARGUMENTS_AT: u32 = 16;
/// `SECCOMP_IOCTL_NOTIF_`…
const RECEIVE: u32 = 0xc050_2100;
const SEND: u32 = 0xc018_2101;
const ADD_DESCRIPTOR: u32 = 0x4018_2103;
const SET_FLAGS: u32 = 0x4008_2104;
/// Keeps the command and our thread on one processor, which halves the wait.
const WAKE_IN_TURN: libc::c_ulong = 1;

#[derive(Clone, Copy)]
pub(super) enum When {
    Always,
    /// The flags of `open`, in this argument, allow a change.
    Writing(u32),
}

pub(super) struct Listener(OwnedFd);

pub(super) struct Call {
    id: u64,
    pub thread: u32,
    pub number: c_long,
    pub arguments: [u64; 6],
}

pub(super) enum Verdict {
    /// The kernel makes the call. The command may have changed its arguments meanwhile.
    Proceed,
    /// We made the call in the command's place.
    Done,
    Opened(OwnedFd, OFlags),
    Failed(Errno),
}

/// Holds these calls of this thread and of all that it starts. Calls of another architecture are
/// refused by the filter of `confine`.
pub(super) fn hold(calls: &[(c_long, When)]) -> io::Result<Listener> {
    let step = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0);
    let unless = |test: u32, value, skip| step(libc::BPF_JMP | test, value, 0, skip);
    let notify = step(libc::BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0, 0);
    let allow = step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0);
    let unknown = step(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0, 0);
    let mut program =
        vec![load(NUMBER_AT), unless(libc::BPF_JSET, super::confine::X32 as u32, 1), unknown];
    for (number, when) in calls {
        let answer = match when {
            When::Always => vec![notify],
            When::Writing(argument) => {
                let flags = load(ARGUMENTS_AT + 8 * argument);
                vec![flags, unless(libc::BPF_JSET, WRITING as u32, 1), notify, allow]
            }
        };
        program.push(unless(libc::BPF_JEQ, *number as u32, answer.len() as u8));
        program.extend(answer);
    }
    program.push(allow);
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    // SAFETY: the kernel only reads the program, which outlives the call.
    let install = |flags: libc::c_ulong| unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    };
    // With the second flag, a signal does not interrupt a call that we are looking at.
    let plain = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    let mut descriptor = install(plain | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
    if descriptor < 0 && super::namespaces::kernel() >= (5, 5) {
        descriptor = install(plain);
    }
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and the request takes a number. An older kernel refuses it.
    unsafe {
        libc::ioctl(descriptor as i32, SET_FLAGS as _, WAKE_IN_TURN);
        Ok(Listener(OwnedFd::from_raw_fd(descriptor as i32)))
    }
}

/// Tried on a thread that ends at once.
pub(super) fn can_hold() -> bool {
    let attempt = || rustix::thread::set_no_new_privs(true).is_ok() && hold(&[]).is_ok();
    std::thread::Builder::new().spawn(attempt).is_ok_and(|it| it.join().unwrap_or(false))
}

impl Listener {
    pub fn serve(&self, mut judge: impl FnMut(&Call) -> Verdict) {
        loop {
            // SAFETY: zeroes are what the kernel asks for, and it fills in no more than this type.
            let (received, held) = unsafe {
                let mut held: libc::seccomp_notif = mem::zeroed();
                (libc::ioctl(self.0.as_raw_fd(), RECEIVE as _, &raw mut held), held)
            };
            if received < 0 {
                // The caller was interrupted or killed first.
                match io::Error::last_os_error().raw_os_error() {
                    Some(libc::EINTR | libc::ENOENT) => continue,
                    _ => return,
                }
            }
            let number = held.data.nr.into();
            let call = Call { id: held.id, thread: held.pid, number, arguments: held.data.args };
            self.answer(&call, judge(&call));
        }
    }

    fn answer(&self, call: &Call, verdict: Verdict) {
        let mut answer = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
        match verdict {
            Verdict::Proceed => answer.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Verdict::Done => {}
            Verdict::Failed(error) => answer.error = -error.raw_os_error(),
            // Ours is closed before the answer, or the command could not run what it has written.
            Verdict::Opened(file, flags) => {
                let request = libc::seccomp_notif_addfd {
                    id: call.id,
                    flags: 0,
                    srcfd: file.as_raw_fd() as u32,
                    newfd: 0,
                    newfd_flags: (flags & OFlags::CLOEXEC).bits(),
                };
                // SAFETY: the kernel only reads the request.
                match unsafe {
                    libc::ioctl(self.0.as_raw_fd(), ADD_DESCRIPTOR as _, &raw const request)
                } {
                    ..0 => answer.error = -libc::EMFILE,
                    descriptor => answer.val = descriptor.into(),
                }
            }
        }
        // SAFETY: the kernel only reads the answer. It fails if the caller is gone.
        unsafe { libc::ioctl(self.0.as_raw_fd(), SEND as _, &raw const answer) };
    }
}

impl Call {
    /// The bytes that an argument points to, as far as they can be read.
    pub fn bytes(&self, argument: usize, most: usize) -> Option<Vec<u8>> {
        let memory = File::open(format!("/proc/{}/mem", self.thread)).ok()?;
        let mut bytes = vec![0; most];
        let length = memory.read_at(&mut bytes, self.arguments[argument]).ok()?;
        bytes.truncate(length);
        Some(bytes)
    }

    pub fn text(&self, argument: usize) -> Option<PathBuf> {
        let mut bytes = self.bytes(argument, libc::PATH_MAX as usize)?;
        bytes.truncate(memchr::memchr(0, &bytes)?);
        Some(OsString::from_vec(bytes).into())
    }

    /// A path that leads us where the caller's leads it. `folder` is the argument that holds the
    /// descriptor from which the path starts, if there is one.
    pub fn path(&self, folder: Option<usize>, argument: usize) -> Option<PathBuf> {
        let path = self.text(argument)?;
        let own = Path::new("/proc").join(self.thread.to_string());
        if let Ok(rest) = path.strip_prefix("/proc/self") {
            return Some(own.join(rest));
        }
        Some(match folder.map(|folder| self.arguments[folder] as i32) {
            None | Some(libc::AT_FDCWD) => own.join("cwd").join(path),
            Some(descriptor) => own.join(format!("fd/{descriptor}")).join(path),
        })
    }
}

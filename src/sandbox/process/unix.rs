//! Each command runs beneath a keeper: a fork that leads a new session, adopts orphans, reports
//! the command's status and stays until its last descendant is gone. So neither `setsid` nor a
//! double fork takes a process out of the tree.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::{Event, Streams};
use crate::platform::locked::Locked;
use crate::platform::log::LogError;
use crate::sandbox::{Status, Stream};

/// How long output may still arrive after the shell has exited, as from `> >(tee log)`.
const LATE_OUTPUT: Duration = Duration::from_millis(50);
/// Enough for git to remove its lock files.
const TIME_TO_TIDY: Duration = Duration::from_millis(150);

#[derive(Clone)]
pub struct Tree {
    keeper: Pid,
    /// Reaped only under this lock, so that its id is never signalled after reuse.
    child: Arc<Mutex<Option<Child>>>,
}

pub fn launch(
    mut command: Command,
    input: Stdio,
    streams: Streams,
    report: impl FnMut(Event) + Send + 'static,
) -> io::Result<Tree> {
    let (status, status_writer) = io::pipe()?;
    let (out, out_writer) = io::pipe()?;
    let mut pipes = vec![(Stream::Stdout, out)];
    let err_writer = match streams {
        Streams::Merged => out_writer.try_clone()?,
        Streams::Apart => {
            let (err, err_writer) = io::pipe()?;
            pipes.push((Stream::Stderr, err));
            err_writer
        }
    };
    command.stdin(input).stdout(out_writer).stderr(err_writer);
    let status_fd = status_writer.as_raw_fd();
    // SAFETY: `fork_keeper` makes only async-signal-safe calls.
    let child = unsafe { command.pre_exec(move || fork_keeper(status_fd)) }.spawn()?;
    drop((command, status_writer));

    let tree = Tree { keeper: Pid::from_child(&child), child: Arc::new(Mutex::new(Some(child))) };
    let watched = tree.clone();
    let watcher = thread::Builder::new().spawn(move || {
        relay_output(pipes, status, report);
        watched.reap();
    });
    watcher.inspect_err(|_| tree.kill())?;
    Ok(tree)
}

impl Tree {
    pub fn is_alive(&self) -> bool {
        self.child.locked().is_some()
    }

    #[cfg(target_os = "linux")]
    pub fn keeper(&self) -> Pid {
        self.keeper
    }

    /// Asks every process to end, and soon after kills those that remain.
    pub fn end(&self) {
        self.while_alive(|| {
            kill_process_group(self.keeper, Signal::TERM).log_error();
        });
        let asked = Instant::now();
        while self.is_alive() && asked.elapsed() < TIME_TO_TIDY {
            thread::sleep(Duration::from_millis(2));
        }
        self.kill();
    }

    pub fn kill(&self) {
        self.while_alive(|| {
            #[cfg(target_os = "linux")]
            super::table::kill_descendants(self.keeper);
            kill_process_group(self.keeper, Signal::KILL).log_error();
        });
    }

    fn while_alive(&self, act: impl FnOnce()) {
        let child = self.child.locked();
        if child.is_some() {
            act();
        }
    }

    fn reap(&self) {
        let exited = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        rustix::io::retry_on_intr(|| waitid(WaitId::Pid(self.keeper), exited)).log_error();
        if let Some(mut child) = self.child.locked().take() {
            child.wait().log_error();
        }
    }
}

/// Reports output until the command has ended, then discards what its leftovers write, since a
/// closed pipe would kill them.
fn relay_output(
    mut pipes: Vec<(Stream, PipeReader)>,
    mut status: PipeReader,
    mut report: impl FnMut(Event),
) {
    let mut buffer = vec![0; 1 << 16];
    let mut output = |stream, bytes: &[u8]| report(Event::Output(stream, bytes.to_vec()));
    while !read_ready(&mut pipes, Some(&status), None, &mut buffer, &mut output) {}

    // One read empties a pipe, so the first round has all that the shell itself wrote.
    let ended = Instant::now();
    while !pipes.is_empty() {
        let left = LATE_OUTPUT.saturating_sub(ended.elapsed());
        read_ready(&mut pipes, None, Some(left), &mut buffer, &mut output);
        if left.is_zero() {
            break;
        }
    }
    let mut raw = [0; 4];
    let raw = status.read_exact(&mut raw).map_or(libc::SIGKILL, |()| i32::from_ne_bytes(raw));
    let exit = ExitStatus::from_raw(raw);
    report(Event::Ended(
        exit.signal().map_or(Status::Exited(exit.code().unwrap_or(1)), Status::Signalled),
    ));
    drop(report);
    while !pipes.is_empty() {
        read_ready(&mut pipes, None, None, &mut buffer, &mut |_, _| {});
    }
}

/// Reads once from each pipe that is ready, and says whether `status` is.
fn read_ready(
    pipes: &mut Vec<(Stream, PipeReader)>,
    status: Option<&PipeReader>,
    limit: Option<Duration>,
    buffer: &mut [u8],
    output: &mut impl FnMut(Stream, &[u8]),
) -> bool {
    let watched = pipes.iter().map(|(_, pipe)| pipe).chain(status);
    let mut polled: Vec<_> = watched.map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
    poll(&mut polled, limit.and_then(|limit| Timespec::try_from(limit).ok()).as_ref()).log_error();
    let ready: Vec<bool> = polled.iter().map(|pipe| !pipe.revents().is_empty()).collect();
    let mut ready = ready.into_iter();
    pipes.retain_mut(|(stream, pipe)| {
        if ready.next() != Some(true) {
            return true;
        }
        match pipe.read(buffer) {
            Ok(0) => false,
            Ok(count) => {
                output(*stream, &buffer[..count]);
                true
            }
            Err(error) => error.kind() == io::ErrorKind::Interrupted,
        }
    });
    ready.next() == Some(true)
}

/// Returns only in the process that goes on to run the command.
unsafe fn fork_keeper(status: RawFd) -> io::Result<()> {
    // SAFETY: plain system calls on memory of this frame, in a process with one thread.
    unsafe {
        libc::setsid();
        #[cfg(target_os = "linux")]
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
        let (mut every, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&raw mut every);
        libc::sigprocmask(libc::SIG_SETMASK, &raw const every, &raw mut before);
        let shell = libc::fork();
        if shell < 0 {
            return Err(io::Error::last_os_error());
        }
        if shell == 0 {
            libc::sigprocmask(libc::SIG_SETMASK, &raw const before, ptr::null_mut());
            return Ok(());
        }
        libc::dup2(status, 0);
        close_from(1);
        loop {
            let mut raw = 0;
            match libc::waitpid(-1, &raw mut raw, 0) {
                ended if ended == shell => drop(libc::write(0, (&raw const raw).cast(), 4)),
                ..0 => libc::_exit(0),
                _ => {}
            }
        }
    }
}

/// # Safety
///
/// Nothing may use these descriptors afterwards.
pub unsafe fn close_from(first: RawFd) {
    // SAFETY: the caller's promise.
    unsafe {
        #[cfg(target_os = "linux")]
        if libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) == 0 {
            return;
        }
        for descriptor in first..libc::getdtablesize().min(1 << 16) {
            libc::close(descriptor);
        }
    }
}

//! Runs a program on a terminal of its own that mirrors ours, so that its output can be kept.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::ptr::null_mut;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::stdio::stdin;
use rustix::termios::{OptionalActions, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize};

use super::log::LogError;

/// How often the program's end and the window's size are looked at.
const LOOK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// What a process that it left behind writes is not waited for beyond this many reads.
const LAST_READS: usize = 64;

/// Stdin and stdout must be a terminal. `watch` sees all that the program shows.
pub fn run_on_terminal(mut command: Command, watch: impl FnMut(&[u8])) -> io::Result<ExitStatus> {
    let usual = tcgetattr(stdin())?;
    let (ours, theirs) = open()?;
    tcsetattr(&theirs, OptionalActions::Now, &usual)?;
    tcsetwinsize(&theirs, tcgetwinsize(stdin())?)?;
    command.stdin(theirs.try_clone()?).stdout(theirs.try_clone()?).stderr(theirs);
    let take_terminal = || -> io::Result<()> {
        rustix::process::setsid()?;
        Ok(rustix::process::ioctl_tiocsctty(stdin())?)
    };
    // SAFETY: the closure makes two system calls, and allocates nothing.
    let mut child = unsafe { command.pre_exec(take_terminal) }.spawn()?;
    drop(command);

    // Every key is the program's, Ctrl-C too.
    let mut raw = usual.clone();
    raw.make_raw();
    tcsetattr(stdin(), OptionalActions::Now, &raw).log_error();
    relay(&ours, || !matches!(child.try_wait(), Ok(None)), watch).log_error();
    tcsetattr(stdin(), OptionalActions::Drain, &usual).log_error();
    // This hangs up on a program that has outlived our own terminal.
    drop(ours);
    child.wait()
}

fn open() -> io::Result<(File, File)> {
    let mut ours = 0;
    let mut theirs = 0;
    // SAFETY: openpty fills in two new descriptors, and each gets one owner.
    let ends = unsafe {
        if libc::openpty(&raw mut ours, &raw mut theirs, null_mut(), null_mut(), null_mut()) != 0 {
            return Err(io::Error::last_os_error());
        }
        (File::from_raw_fd(ours), File::from_raw_fd(theirs))
    };
    fcntl_setfd(&ends.0, FdFlags::CLOEXEC)?;
    fcntl_setfd(&ends.1, FdFlags::CLOEXEC)?;
    // A program that reads no input must not stop its own output from being read.
    rustix::io::ioctl_fionbio(&ends.0, true)?;
    Ok(ends)
}

fn relay(
    mut program: &File,
    mut has_ended: impl FnMut() -> bool,
    mut watch: impl FnMut(&[u8]),
) -> io::Result<()> {
    let mut buffer = [0; 1 << 14];
    let mut typed: Vec<u8> = Vec::new();
    let mut is_open = true;
    loop {
        let is_over = has_ended();
        for _ in 0..if is_over { LAST_READS } else { 1 } {
            match program.read(&mut buffer) {
                Ok(count @ 1..) => {
                    watch(&buffer[..count]);
                    io::stdout().write_all(&buffer[..count])?;
                    io::stdout().flush()?;
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                _ => is_open = false,
            }
        }
        if is_over {
            return Ok(());
        }
        tcsetwinsize(program, tcgetwinsize(stdin())?)?;
        if !typed.is_empty() {
            typed.drain(..program.write(&typed).unwrap_or(0));
        }
        let keyboard = stdin();
        let wanted = if typed.is_empty() { PollFlags::IN } else { PollFlags::IN | PollFlags::OUT };
        let mut watched = vec![PollFd::new(&keyboard, PollFlags::IN)];
        watched.extend(is_open.then(|| PollFd::new(&program, wanted)));
        if poll(&mut watched, Some(&LOOK)).is_ok() && !watched[0].revents().is_empty() {
            match rustix::io::read(keyboard, &mut buffer[..])? {
                0 => return Ok(()),
                count => typed.extend(&buffer[..count]),
            }
        }
    }
}

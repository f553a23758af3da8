//! The namespaces of the OS sandbox.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::{fs, mem};

use anyhow::{Context, Result, ensure};
use rustix::process::{self, Resource, Rlimit, Signal};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::confine;
use crate::sandbox::enclosure::Limits;

/// Returns in the first process of the new namespaces. Its parent only waits for it.
pub(super) fn enter() -> Result<()> {
    // Out of the terminal's reach: the host decides what Ctrl-C ends.
    let _ = process::setsid();
    let fresh =
        UnshareFlags::NEWUSER | UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
    // SAFETY: there is one thread, and the table of descriptors stays as it is.
    unsafe { unshare_unsafe(fresh) }.context("user namespaces are blocked")?;
    // Tells the host that it can map our users.
    io::stdout().write_all(b"\n").and_then(|()| io::stdout().flush())?;
    // SAFETY: there is one thread.
    match unsafe { libc::fork() } {
        ..0 => Err(io::Error::last_os_error().into()),
        0 => Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?),
        _ => {
            // SAFETY: this process only waits, and the host must see the child's output close.
            unsafe { crate::sandbox::process::close_from(0) };
            let _ = process::wait(process::WaitOptions::empty());
            std::process::exit(0)
        }
    }
}

/// Gives this thread, and those that it starts, a network with nothing but a loopback.
pub(super) fn leave_network() -> Result<()> {
    // SAFETY: the table of descriptors stays as it is.
    unsafe { unshare_unsafe(UnshareFlags::NEWNET) }.context("network namespaces are blocked")?;
    let socket = rustix::net::socket(
        rustix::net::AddressFamily::INET,
        rustix::net::SocketType::DGRAM,
        None,
    )?;
    // SAFETY: zeroes are a valid request, which the call only reads.
    let raised = unsafe {
        let mut request: libc::ifreq = mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as libc::c_char, b'o' as libc::c_char]);
        request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as libc::c_short;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request)
    };
    ensure!(raised == 0, "the loopback did not start: {}", io::Error::last_os_error());
    Ok(())
}

/// Sets the kernel's own limits, then locks its settings. Returns what could not be had.
pub(super) fn bound(hard: Limits) -> Result<Vec<String>> {
    let mut gaps = vec!["memory is checked 20 times a second, not capped by the kernel".to_owned()];
    // A command could regain capabilities in a user namespace of its own.
    fs::write("/proc/sys/user/max_user_namespaces", "0").context("namespaces cannot be limited")?;
    // Before these versions the two limits were the whole machine's, not the namespace's.
    let is_capped = if !process::geteuid().is_root() && kernel() >= (5, 14) {
        let most = Some(hard.processes);
        process::setrlimit(Resource::Nproc, Rlimit { current: most, maximum: most }).is_ok()
    } else {
        // Numbers under 300 are used only once.
        let highest = (hard.processes + 300).to_string();
        kernel() >= (6, 14)
            && process::getpid().is_init()
            && fs::write("/proc/sys/kernel/pid_max", highest).is_ok()
    };
    if !is_capped {
        gaps.push("processes are counted 20 times a second, not capped by the kernel".into());
    }
    if confine::landlock_version() < 6 {
        gaps.push("a command with the network can reach the host's abstract sockets".into());
    }
    super::mounts::lock_kernel_settings()?;
    Ok(gaps)
}

pub(super) fn kernel() -> (u32, u32) {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let mut numbers = release.split(['.', '-']).map(|part| part.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}

//! Answers the binary's question on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::process::Stdio;
use std::ptr::null_mut;

use super::Scratch;

/// Runs the binary on a terminal, types `answer` at the first question, and returns all that the
/// terminal was sent.
pub fn answering(project: &Scratch, arguments: &[&str], answer: &str) -> String {
    let (mut ours, mut theirs) = (0, 0);
    // SAFETY: openpty fills in two new descriptors, and each gets one owner.
    let (mut screen, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), null_mut()), 0);
        for descriptor in [ours, theirs] {
            libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
        }
        (File::from_raw_fd(ours), File::from_raw_fd(theirs))
    };
    let mut child = {
        let mut command = project.command(arguments);
        command.env("NO_COLOR", "1").stdout(Stdio::null());
        command.stdin(terminal.try_clone().unwrap()).stderr(terminal).spawn().unwrap()
    };
    let mut answer = Some(answer);
    let (mut shown, mut chunk) = (Vec::new(), [0; 4096]);
    // Reading fails once the binary has exited.
    while let Ok(length @ 1..) = screen.read(&mut chunk) {
        shown.extend(&chunk[..length]);
        if let Some(answer) = answer.take_if(|_| String::from_utf8_lossy(&shown).contains("[n]o")) {
            writeln!(screen, "{answer}").unwrap();
        }
    }
    child.wait().unwrap();
    String::from_utf8(shown).unwrap().replace("\r\n", "\n")
}

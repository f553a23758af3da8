//! The binary on a bare pseudo-terminal, which records what it is sent and answers nothing.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::process::{Child, Command, Stdio};
use std::ptr::null_mut;

use super::Scratch;

const PATIENCE_MS: i32 = 180_000;

pub struct Terminal {
    child: Child,
    screen: File,
    shown: Vec<u8>,
    /// How much of it was waited for.
    seen: usize,
}

impl Terminal {
    pub fn run(command: Command) -> Self {
        Self::start(command, |terminal| terminal.try_clone().unwrap().into())
    }

    fn start(mut command: Command, stdout: impl Fn(&File) -> Stdio) -> Self {
        let (mut ours, mut theirs) = (0, 0);
        let mut size = libc::winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: openpty fills in two new descriptors, and each gets one owner.
        let (screen, terminal) = unsafe {
            assert_eq!(
                libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), &raw mut size),
                0
            );
            for descriptor in [ours, theirs] {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            (File::from_raw_fd(ours), File::from_raw_fd(theirs))
        };
        command.stdout(stdout(&terminal)).stdin(terminal.try_clone().unwrap()).stderr(terminal);
        Self { child: command.spawn().unwrap(), screen, shown: Vec::new(), seen: 0 }
    }

    pub fn write(&mut self, keys: &str) -> &mut Self {
        self.screen.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for `text` to follow what was last waited for.
    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Self {
        assert!(self.comes(text), "no {text:?} in:\n{}", String::from_utf8_lossy(&self.shown));
        self
    }

    fn comes(&mut self, text: &str) -> bool {
        loop {
            let mut fresh = self.shown[self.seen..].windows(text.len());
            if let Some(at) = fresh.position(|it| it == text.as_bytes()) {
                self.seen += at + text.len();
                return true;
            }
            if !self.read_on() {
                return false;
            }
        }
    }

    /// False once the binary has exited.
    fn read_on(&mut self) -> bool {
        let mut watched =
            libc::pollfd { fd: self.screen.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: it is given one entry, and told so.
        let is_silent = unsafe { libc::poll(&raw mut watched, 1, PATIENCE_MS) } == 0;
        assert!(!is_silent, "nothing follows:\n{}", String::from_utf8_lossy(&self.shown));
        let mut chunk = [0; 4096];
        let length = self.screen.read(&mut chunk).unwrap_or(0);
        self.shown.extend(&chunk[..length]);
        length > 0
    }

    pub fn close(self) -> Child {
        self.child
    }

    /// Waits for the binary to exit, and returns all that the terminal was sent.
    pub fn finish(mut self) -> String {
        while self.read_on() {}
        self.child.wait().unwrap();
        String::from_utf8(self.shown).unwrap().replace("\r\n", "\n")
    }
}

/// Types a line of `answers` at each question, and returns all but stdout.
pub fn answering(project: &Scratch, arguments: &[&str], answers: &str) -> String {
    let mut command = project.command(arguments);
    command.env("NO_COLOR", "1");
    let mut terminal = Terminal::start(command, |_| Stdio::null());
    for answer in answers.split('\n') {
        if terminal.comes("[n]o") {
            terminal.write(&format!("{answer}\n"));
        }
    }
    terminal.finish()
}

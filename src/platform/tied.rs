//! A child that Ctrl-C does not reach, and that does not outlive its owner: a model server, a
//! language server or the browser.
//!
//! Commands and MCP servers are anyone's programs, which may leave their process group. They run
//! under `sandbox::process`, which pays for a second process to find them again.

use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus};
use std::sync::mpsc;
use std::{io, thread};

use super::Family;
use super::log::LogError;

/// Dropping it ends the process and those that it started.
pub struct Tied {
    child: Child,
    /// `None` once the child is waited for, since its id may then name another.
    family: Option<Family>,
    /// Dropping it ends the thread that started the process.
    _parent_thread: mpsc::Sender<()>,
}

impl Tied {
    /// On Linux and Windows the process also dies with this one, however that ends.
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let program = command.get_program().to_owned();
        let (report, started) = mpsc::channel();
        let (parent_thread, released) = mpsc::channel();
        // Linux signals the child when the thread that forked it ends, so that one must last.
        thread::Builder::new().spawn(move || {
            let spawned = Family::spawn(&mut command);
            // It holds the child's ends of the pipes.
            drop(command);
            if report.send(spawned).is_ok() {
                while released.recv().is_ok() {}
            }
        })?;
        let (child, family) = started.recv().map_err(io::Error::other)??;
        tracing::info!(pid = child.id(), "{} started", program.display());
        Ok(Self { child, family: Some(family), _parent_thread: parent_thread })
    }

    pub fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.child.stdin.take()
    }

    pub fn take_stdout(&mut self) -> Option<ChildStdout> {
        self.child.stdout.take()
    }

    /// `None` while it runs.
    pub fn status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().ok()??;
        self.family = None;
        Some(status)
    }
}

impl Drop for Tied {
    fn drop(&mut self) {
        self.family.iter().for_each(Family::kill);
        self.child.kill().log_error();
        match self.child.wait() {
            Ok(status) => tracing::info!(pid = self.child.id(), "server ended: {status}"),
            Err(error) => tracing::warn!(pid = self.child.id(), "server not waited for: {error}"),
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::process::Stdio;

    use super::*;

    #[test]
    fn a_child_outlasts_the_thread_that_asked_for_it_and_ends_with_its_owner() {
        let mut command = Command::new("sh");
        command.args(["-c", "sleep 20 && echo survived & cat"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = thread::spawn(|| Tied::spawn(command)).join().unwrap().unwrap();
        let mut input = child.take_stdin().unwrap();
        let mut output = BufReader::new(child.take_stdout().unwrap());

        let mut said = String::new();
        input.write_all(b"alive\n").unwrap();
        output.read_line(&mut said).unwrap();
        assert_eq!(child.status(), None);

        drop(child);
        output.read_to_string(&mut said).unwrap();
        assert_eq!(said, "alive\n");
    }
}

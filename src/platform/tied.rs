//! A server that Ctrl-C does not reach, and that does not outlive its owner.

use std::io;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus};

use super::Family;
use super::log::LogError;

/// Dropping it ends the process and those that it started.
pub struct Tied {
    child: Child,
    /// `None` once the child is waited for, since its id may then name another.
    family: Option<Family>,
}

impl Tied {
    /// On Linux the process also dies with the calling thread, and so with this process, however
    /// that ends. Call this from a thread that lasts as long as the server is wanted.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let (child, family) = Family::spawn(command)?;
        tracing::info!(pid = child.id(), "{} started", command.get_program().display());
        Ok(Self { child, family: Some(family) })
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

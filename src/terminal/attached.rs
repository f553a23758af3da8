//! Gives the terminal to a command of the user's, and keeps what it showed.

use std::process::{Command, ExitStatus};
use std::time::Instant;

use crate::platform::run_on_terminal;
use crate::sandbox::{Capture, Finished, SandboxError, Status};

const FULL_SCREEN: &[u8] = b"\x1b[?1049h";
const USUAL_SCREEN: &[u8] = b"\x1b[?1049l";

pub(super) fn run(command: Command) -> Result<Finished, SandboxError> {
    let began = Instant::now();
    let mut shown = Scrollback::default();
    let exit = run_on_terminal(command, |bytes| shown.push(bytes));
    let exit = exit.map_err(|error| SandboxError::Start(error.to_string()))?;
    let (output, omitted) = shown.finish();
    if !output.is_empty() && !output.ends_with('\n') {
        super::write_stdout(b"\n");
    }
    Ok(Finished { status: status(exit), output, omitted, duration: began.elapsed(), denial: None })
}

fn status(exit: ExitStatus) -> Status {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&exit) {
        return Status::Signalled(signal);
    }
    Status::Exited(exit.code().unwrap_or(1))
}

/// Output without what an editor or a pager drew on the alternate screen, which is gone by the end.
#[derive(Default)]
struct Scrollback {
    kept: Capture,
    /// It may end in the start of a switch of screens.
    undecided: Vec<u8>,
    is_covered: bool,
}

impl Scrollback {
    fn push(&mut self, bytes: &[u8]) {
        self.undecided.extend(bytes);
        loop {
            let switch = if self.is_covered { USUAL_SCREEN } else { FULL_SCREEN };
            let Some(at) = memchr::memmem::find(&self.undecided, switch) else { break };
            self.decide(at);
            self.undecided.drain(..switch.len());
            self.is_covered = !self.is_covered;
        }
        self.decide(self.undecided.len().saturating_sub(FULL_SCREEN.len()));
    }

    fn decide(&mut self, length: usize) {
        if !self.is_covered {
            self.kept.push(&self.undecided[..length]);
        }
        self.undecided.drain(..length);
    }

    fn finish(mut self) -> (String, u64) {
        self.decide(self.undecided.len());
        self.kept.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_alternate_screen_is_left_out_however_the_output_is_split() {
        let output = b"before\r\n\x1b[?1049h~ editor ~\x1b[?1049lafter\r\n";
        for size in 1..=output.len() {
            let mut shown = Scrollback::default();
            output.chunks(size).for_each(|part| shown.push(part));
            assert_eq!(shown.finish().0, "before\nafter\n");
        }
    }
}

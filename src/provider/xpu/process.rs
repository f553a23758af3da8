//! A server process that does not outlive its owner.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::platform::Tied;
use crate::platform::locked::Locked;

const KEPT_LINES: usize = 60;
const QUOTED_LINES: usize = 3;
/// The first is how llama.cpp's log marks an error.
const COMPLAINTS: &[&str] = &[" E ", "error", "failed"];

pub(super) struct Process {
    child: Tied,
    log: Arc<Mutex<Log>>,
}

#[derive(Default)]
struct Log {
    lines: VecDeque<String>,
    is_closed: bool,
}

impl Process {
    pub fn start(mut command: Command) -> io::Result<Self> {
        let (output, writer) = io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let process = Self { child: Tied::spawn(command)?, log: Arc::default() };
        let shared = process.log.clone();
        thread::Builder::new().spawn(move || {
            let log = || shared.locked();
            for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
                let lines = &mut log().lines;
                lines.push_back(String::from_utf8_lossy(&line).trim().to_owned());
                if lines.len() > KEPT_LINES {
                    lines.pop_front();
                }
            }
            log().is_closed = true;
        })?;
        Ok(process)
    }

    /// Why it has ended, in its own words where it gave any; `None` while it runs.
    pub fn end(&mut self) -> Option<String> {
        let status = self.child.status()?;
        // Its last words may still be in the pipe.
        for _ in 0..50 {
            if !self.log.lock().is_ok_and(|log| log.is_closed) {
                thread::sleep(std::time::Duration::from_millis(10));
            }
        }
        let log = self.log.locked();
        let is_complaint = |line: &&String| COMPLAINTS.iter().any(|it| line.contains(it));
        let complaints = log.lines.iter().filter(is_complaint).take(QUOTED_LINES).cloned();
        Some([status.to_string()].into_iter().chain(complaints).collect::<Vec<_>>().join("; "))
    }
}

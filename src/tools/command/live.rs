//! Shows the last lines of a command while it runs.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::platform::locked::Locked;
use crate::platform::text::Cut;
use crate::sandbox::{Finished, Running, SandboxError, plain};
use crate::session::{LiveOutput, Session};

/// A quick command shows only its result.
const FIRST_LOOK: Duration = Duration::from_secs(2);
const NEXT_LOOK: Duration = Duration::from_secs(1);
/// More than the longest private key, so that the redactor sees where one starts.
const KEPT_BYTES: usize = 32 << 10;
const SHOWN_LINES: usize = 5;
const WIDEST_LINE: usize = 200;

/// The end of what `command` has printed.
pub(super) struct Tail<'a> {
    command: &'a str,
    marker: Option<&'a str>,
    recent: Vec<u8>,
    is_over: bool,
}

impl<'a> Tail<'a> {
    /// A `marker` starts a test script's own first line, and later its reports.
    pub fn of(command: &'a str, marker: Option<&'a str>) -> Self {
        Self { command, marker, recent: Vec::new(), is_over: false }
    }

    /// As [`Running::finish`], and tells the front end whenever the tail has changed.
    pub async fn follow(
        self,
        running: Running,
        session: &Session,
        timeout: Duration,
        mut watch: impl FnMut(&[u8]),
    ) -> Result<Finished, SandboxError> {
        let command = self.command;
        let tail = Mutex::new(self);
        let began = Instant::now();
        let mut finishing =
            Box::pin(running.finish(timeout, &session.turn.cancel, |_, bytes: &[u8]| {
                tail.locked().push(bytes);
                watch(bytes);
            }));
        let mut shown = None;
        loop {
            let wait = if shown.is_none() { FIRST_LOOK } else { NEXT_LOOK };
            if let Ok(finished) = tokio::time::timeout(wait, &mut finishing).await {
                return finished;
            }
            let text = tail.locked().text();
            let lines = last_lines(&session.redactor.redact(&text));
            if let Some(show) = session.process.live_output.get()
                && shown.as_ref() != Some(&lines)
            {
                let command = session.redactor.redact(command).into_owned();
                show(LiveOutput {
                    command,
                    seconds: began.elapsed().as_secs(),
                    tail: lines.clone(),
                });
            }
            shown = Some(lines);
        }
    }

    fn push(&mut self, bytes: &[u8]) {
        if self.is_over {
            return;
        }
        let from = self.recent.len().saturating_sub(self.marker.map_or(0, str::len));
        self.recent.extend_from_slice(bytes);
        let reports = self.marker.map(|marker| format!("\n{marker}"));
        if let Some(at) =
            reports.and_then(|it| memchr::memmem::find(&self.recent[from..], it.as_bytes()))
        {
            self.recent.truncate(from + at);
            self.is_over = true;
        }
        if self.recent.len() > 2 * KEPT_BYTES {
            let excess = self.recent.len() - KEPT_BYTES;
            let line_end = memchr::memchr2(b'\n', b'\r', &self.recent[excess..]);
            self.recent.drain(..excess + line_end.unwrap_or(0));
        }
    }

    /// Without a last word that is still being written, since half a key is not redacted.
    fn text(&self) -> String {
        let text = plain(&self.recent);
        let is_in_word = |c: char| !c.is_whitespace();
        let whole = text.trim_end_matches(is_in_word);
        let is_progress = !text[whole.len()..].contains(char::is_alphabetic);
        let text = if is_progress { text.as_str() } else { whole };
        let is_ours = |line: &&str| self.marker.is_some_and(|marker| line.contains(marker));
        text.split_inclusive('\n').filter(|line| !is_ours(line)).collect()
    }
}

fn last_lines(text: &str) -> String {
    let lines = text.lines().rev().filter(|line| !line.trim().is_empty()).take(SHOWN_LINES);
    let mut lines: Vec<&str> = lines.map(|line| line.first_chars(WIDEST_LINE)).collect();
    lines.reverse();
    lines.join("\n")
}

//! Shows the last lines of a command while it runs.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::platform::locked::Locked;
use crate::platform::text::Cut;
use crate::sandbox::{Finished, Running, SandboxError, plain};
use crate::session::{BackgroundJob, LiveOutput, Session, keep_recent};

/// A quick command shows only its result.
const FIRST_LOOK: Duration = Duration::from_secs(2);
const NEXT_LOOK: Duration = Duration::from_secs(1);
/// A quiet command is still reported this often, for front ends that have no clock of their own.
const SIGN_OF_LIFE: Duration = Duration::from_secs(15);
const SHOWN_LINES: usize = 5;
const WIDEST_LINE: usize = 200;

/// Returns when the job has ended.
pub(super) async fn watch(session: &Session, job: &BackgroundJob) {
    let look = || (job.run_time(), settled_text(&job.recent()));
    show_during(session, job.command(), look, job.ended()).await;
}

/// The last lines of a job, redacted.
pub fn last_lines_of(session: &Session, job: &BackgroundJob) -> String {
    let recent = job.recent();
    let text = if job.is_running() { settled_text(&recent) } else { plain(&recent) };
    last_lines(&session.redactor.redact(&text))
}

/// `look` says how long the command has run, and what it has printed lately.
async fn show_during<T>(
    session: &Session,
    command: &str,
    look: impl Fn() -> (Duration, String),
    work: impl Future<Output = T>,
) -> T {
    let Some(show) = session.process.live_output.get() else { return work.await };
    let mut work = Box::pin(work);
    let mut shown: Option<(String, Instant)> = None;
    loop {
        let wait = if shown.is_none() { FIRST_LOOK } else { NEXT_LOOK };
        if let Ok(result) = tokio::time::timeout(wait, &mut work).await {
            return result;
        }
        let (run_time, text) = look();
        let tail = last_lines(&session.redactor.redact(&text));
        if shown.as_ref().is_none_or(|(last, at)| *last != tail || at.elapsed() >= SIGN_OF_LIFE) {
            let command = session.redactor.redact(command).into_owned();
            show(LiveOutput { command, seconds: run_time.as_secs(), tail: tail.clone() });
            shown = Some((tail, Instant::now()));
        }
    }
}

/// The end of what `command` has printed.
pub(in crate::tools) struct Tail<'a> {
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
        let finishing = running.finish(timeout, &session.turn.cancel, |_, bytes: &[u8]| {
            tail.locked().push(bytes);
            watch(bytes);
        });
        show_during(session, command, || (began.elapsed(), tail.locked().text()), finishing).await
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
        keep_recent(&mut self.recent);
    }

    fn text(&self) -> String {
        let is_ours = |line: &&str| self.marker.is_some_and(|marker| line.contains(marker));
        settled_text(&self.recent).split_inclusive('\n').filter(|line| !is_ours(line)).collect()
    }
}

/// Without a last word that is still being written, since half a key is not redacted.
fn settled_text(output: &[u8]) -> String {
    let mut text = plain(output);
    let whole = text.trim_end_matches(|c: char| !c.is_whitespace()).len();
    let is_progress = !text[whole..].contains(char::is_alphabetic);
    if !is_progress {
        text.truncate(whole);
    }
    text
}

fn last_lines(text: &str) -> String {
    let lines = text.lines().rev().filter(|line| !line.trim().is_empty()).take(SHOWN_LINES);
    let mut lines: Vec<&str> = lines.map(|line| line.first_chars(WIDEST_LINE)).collect();
    lines.reverse();
    lines.join("\n")
}

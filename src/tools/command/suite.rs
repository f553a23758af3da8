//! Runs test suites, for the product and for the model.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::{NAME, Tail, contained, offer_grant, report, start_as};
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::sandbox::{Finished, Placement, Status};
use crate::session::{Session, Transcript};
use crate::tools::{Action, Gate, Output, ToolError, off_thread};
use crate::undo::Content;
use crate::verify::{CommandRunner, Script};

impl CommandRunner for Gate {
    /// After a denial the user is offered a grant, and with it the script runs again.
    fn run<'a>(
        &'a self,
        script: &'a Script,
        timeout: Duration,
    ) -> BoxFuture<'a, Result<Transcript, Problem>> {
        Box::pin(async move {
            let mut granted = Vec::new();
            loop {
                let (session, own) = (self.session().clone(), script.clone());
                let work = async move { run_script(&session, &own, timeout).await };
                let run = self.perform(NAME, Action::new(contained(script.line()), work)).await?;
                match run.finished.denial.as_ref().filter(|denial| !granted.contains(*denial)) {
                    Some(denial) if offer_grant(self.session(), script.line(), denial).await? => {
                        granted.push(denial.clone());
                    }
                    _ => {
                        note_doubt(self.session(), &run.finished);
                        return Ok(run);
                    }
                }
            }
        })
    }

    fn in_session(&self, session: Arc<Session>) -> Arc<dyn CommandRunner> {
        Arc::new(self.for_session(session))
    }
}

/// Tests that fail before any change are taken for failing already, which they may not on the host.
fn note_doubt(session: &Session, finished: &Finished) {
    let is_unexplained = !finished.status.success() && finished.denial.is_none();
    if is_unexplained
        && session.conversation.sandbox.running().is_some()
        && session.turn.recorder.changes().is_empty()
        && let Some(line) = crate::sandbox::doubtful_line(&finished.output)
    {
        let line = crate::undo::one_line(line);
        session.notify_once(format!(
            "the tests fail before any change, and the sandbox may be the cause: \"{line}\". \
             If they pass in your own shell, see `snapcontext sandbox grant --help`"
        ));
    }
}

async fn run_script(
    session: &Session,
    script: &Script,
    timeout: Duration,
) -> Result<Transcript, ToolError> {
    let transcript = run_once(session, script, timeout).await?;
    match script.after_refusal(&transcript) {
        Some(plain) => run_once(session, &plain, timeout).await,
        None => Ok(transcript),
    }
}

async fn run_once(
    session: &Session,
    script: &Script,
    timeout: Duration,
) -> Result<Transcript, ToolError> {
    let text = script.text();
    let mut running =
        start_as(session, script.line(), &text, Placement::Contained, None, false).await?;
    // A report also holds what passing tests logged, which is no sign of a denial.
    let diagnose = running.take_diagnosis();
    let mut collector = script.collector();
    let watch = |bytes: &[u8]| collector.push(bytes);
    let tail = Tail::of(script.line(), script.marker());
    let finished = tail.follow(running, session, timeout, watch).await?;
    let mut transcript = collector.finish(finished);
    let Finished { status, output, denial, .. } = &mut transcript.finished;
    *denial = diagnose(*status, output);
    *output = session.redactor.redact(output).into_owned();
    Ok(transcript)
}

/// A command of the model's that runs one of the suites which will judge its work.
pub(super) struct SuiteCall {
    line: String,
    /// From a closing `| tail -N`.
    last_lines: Option<usize>,
}

impl SuiteCall {
    pub fn of(command: &str, session: &Session) -> Option<Self> {
        let command = command.trim();
        let to_root = format!("cd {} && ", session.project.root.display());
        let command = command.strip_prefix(&to_root).unwrap_or(command);
        let tail = command.rsplit_once("| tail -").and_then(|(line, count)| {
            Some((line.trim_end(), count.trim_start_matches(['n', ' ']).parse().ok()?))
        });
        let line = tail.map_or(command, |(line, _)| line);
        let line = line.strip_suffix(" 2>&1").unwrap_or(line);
        // Less output changes no result.
        let mut spellings = [line].into_iter().chain(line.strip_suffix(" -q"));
        let line = spellings.find(|line| session.turn.suite_runs.locked().is_watched(line))?;
        Some(Self { line: line.to_owned(), last_lines: tail.map(|(_, count)| count) })
    }

    /// Runs it as the product would, and keeps the run if the tree stayed as it was.
    pub async fn run(self, session: &Session, timeout: Duration) -> Result<Output, ToolError> {
        let project = &session.project;
        let (root, data) = (project.root.clone(), project.home.project_data(&project.root));
        let before = off_thread(move || Ok(Content::read(&root, &data).ok())).await?;
        let script = Script::for_tests(&self.line, &project.root, &[], &[]);
        let transcript = run_script(session, &script, timeout).await?;
        let after = off_thread(move || Ok(before.and_then(|it| it.after_tests().ok()))).await?;

        let finished = &transcript.finished;
        let lines: Vec<&str> = finished.output.lines().collect();
        let first = lines.len().saturating_sub(self.last_lines.unwrap_or(usize::MAX));
        let output = report(&lines[first..].join("\n"), finished);
        let is_orderly = matches!(finished.status, Status::Exited(_))
            && finished.denial.is_none()
            && !session.conversation.background.is_busy();
        let mut runs = session.turn.suite_runs.locked();
        match after.filter(|after| is_orderly && after.disturbed.is_empty()) {
            Some(after) => runs.keep(&self.line, after.sha, transcript),
            None => runs.forget(),
        }
        Ok(output)
    }
}

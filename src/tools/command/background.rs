//! Waits for commands, moves them to the background, and reads and stops them there.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{LONGEST_TIMEOUT, live, report};
use crate::policy::{Effect, Mode, Reach};
use crate::prompts::prompt;
use crate::provider::{ToolCall, ToolSpec};
use crate::sandbox::{Finished, Running};
use crate::session::{BackgroundJob, Session};
use crate::tools::{
    Action, Output, Tool, ToolError, arguments, committed_secrets, saved_output, typed,
};

const NAME: &str = "command_status";
/// Long enough for most commands to say something, or to fail at once.
const PATIENCE: Duration = Duration::from_secs(1);
/// How often that is doubled for a job that stays quiet.
const MOST_DOUBLINGS: u32 = 5;
const HOW_TO_FOLLOW: &str = "You are told when it ends. command_status reads it, and with `wait_seconds` waits for its end.";

pub(super) enum Waited {
    Finished(Finished),
    /// The user moved it to the background.
    Moved(Output),
}

fn follow(session: &Session, line: &str, running: Running, timeout: Duration) -> BackgroundJob {
    session.conversation.background.follow(&session.redactor.redact(line), running, timeout)
}

pub(super) fn start_job(
    session: &Session,
    line: &str,
    running: Running,
    timeout: Option<Duration>,
) -> BackgroundJob {
    let job = follow(session, line, running, timeout.unwrap_or(Duration::MAX));
    session.conversation.background.add(&job);
    job
}

pub(super) async fn first_reading(job: &BackgroundJob) -> Output {
    let _ = tokio::time::timeout(PATIENCE, job.ended()).await;
    let mut output = read(job);
    if job.is_running() {
        output.text.extend(["\n", HOW_TO_FOLLOW]);
    }
    output
}

pub(super) async fn in_foreground(
    session: &Session,
    line: &str,
    running: Running,
    timeout: Duration,
) -> Result<Waited, ToolError> {
    let job = follow(session, line, running, timeout);
    let stopping = job.stop_on_drop();
    let background = &session.conversation.background;
    // What a job changes cannot be taken back, and a working copy's jobs are not the user's to see.
    let may_move = session.mode() != Mode::Plan && session.original.is_none();
    tokio::select! {
        biased;
        () = live::watch(session, &job) => {}
        () = session.turn.cancel.cancelled() => job.stop().await,
        () = background.until_released(), if may_move => {}
    }
    stopping.disarm();
    if let Some(finished) = job.result() {
        return Ok(Waited::Finished(finished?));
    }
    job.lift_timeout();
    background.add(&job);
    let mut output = read(&job);
    output.text.extend(["\nThe user moved it there, so go on without it. ", HOW_TO_FOLLOW]);
    Ok(Waited::Moved(output))
}

/// The output since the last reading.
fn read(job: &BackgroundJob) -> Output {
    // In this order, so that the output of a command that has ended is complete.
    let result = job.result();
    let output = job.take_unread();
    let output = Some(output.trim_end()).filter(|it| !it.is_empty()).unwrap_or("(no new output)");
    let Some(result) = result else {
        return format!("{output}\n[running in the background with id {}]", job.id()).into();
    };
    job.mark_reported();
    match result {
        Ok(_) if job.was_stopped() => format!("{output}\n[stopped]").into(),
        Ok(finished) => report(output, &finished),
        Err(error) => Output::failed(format!("{output}\n[{error}]")),
    }
}

/// A reading after the call that started it, cleared of secrets as the gate clears that call's.
fn read_later(session: &Session, job: &BackgroundJob) -> Output {
    let line = job.command().to_owned();
    let effect = Effect::Command { line, reach: Reach::Contained, reason: None, warning: None };
    let committed = committed_secrets::redactor(session, &effect);
    let mut output = read(job);
    for redactor in committed.into_iter().chain(committed_secrets::fixture_redactor(session)) {
        output.text = redactor.redact(&output.text).into_owned();
    }
    output
}

/// The end of a job, in words for each who has to know.
pub struct JobEnding {
    pub for_people: String,
    pub for_the_model: String,
}

/// The jobs that have ended with nobody reading them. Each is returned once.
pub fn job_endings(session: &Session) -> Vec<JobEnding> {
    let describe = |job: BackgroundJob| {
        let id = job.id();
        let command = crate::undo::one_line(job.command());
        let output = read_later(session, &job).text;
        let output = saved_output::cut(session, &session.redactor.redact(&output));
        JobEnding {
            for_people: format!("job {id} has ended ({}): {command}", job.state()),
            for_the_model: prompt!(agent::job_ended, id, command, output),
        }
    };
    session.conversation.background.take_ended().into_iter().map(describe).collect()
}

/// Whether the call looks at a job that still runs. Doing that again is waiting, not repeating.
pub fn is_poll(session: &Session, call: &ToolCall) -> bool {
    let job = || {
        let mut given = arguments::parse(&call.arguments).ok()?;
        CommandStatus.translate(&call.name, &mut given);
        let checked = arguments::check(given, &CommandStatus.spec().schema).ok()?;
        session.conversation.background.find(typed::<Arguments>(checked).ok()?.id)
    };
    let is_ours = call.name == NAME || CommandStatus.aliases().contains(&call.name.as_str());
    is_ours && job().is_some_and(|job| job.is_running())
}

pub struct CommandStatus;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    id: usize,
    wait_seconds: Option<u64>,
    #[serde(default)]
    stop: bool,
}

impl Tool for CommandStatus {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<Arguments>(NAME, prompt!(tools::command_status))
    }

    fn aliases(&self) -> &'static [&'static str] {
        &["execute_command_status"]
    }

    fn translate(&self, _called: &str, arguments: &mut Map<String, Value>) {
        let renamed = [("pid", "id"), ("wait", "wait_seconds"), ("timeout", "wait_seconds")];
        for (other, ours) in renamed {
            if let Some(value) = arguments.remove(other) {
                arguments.insert(ours.into(), value);
            }
        }
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let Arguments { id, wait_seconds, stop } = typed(arguments)?;
        let job = session.conversation.background.find(id);
        let job = job.ok_or_else(|| {
            ToolError::Failed(format!("this run has no background command with the id {id}"))
        })?;
        if wait_seconds.is_some_and(|seconds| seconds > LONGEST_TIMEOUT) {
            return Err(ToolError::Failed(format!("`wait_seconds` is at most {LONGEST_TIMEOUT}")));
        }
        Ok(Action::new(Effect::Read { path: None }, async move {
            if stop {
                job.stop().await;
            }
            // Each poll is a request, so those of a quiet job come ever further apart.
            let doublings = if job.unread().is_empty() { job.quiet_reads() / 2 } else { 0 };
            let usual = PATIENCE * (1 << doublings.min(MOST_DOUBLINGS));
            tokio::select! {
                () = live::watch(&session, &job) => {}
                () = tokio::time::sleep(wait_seconds.map_or(usual, Duration::from_secs)) => {}
                () = session.conversation.background.until_released() => {}
            }
            Ok(read_later(&session, &job))
        }))
    }
}

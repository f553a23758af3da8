//! Shell commands: the tool `run_command`, and the way by which the product runs its own.

mod attached;
mod background;
mod live;
mod suite;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

pub(super) use background::CommandStatus;
use background::Waited;
pub use background::{is_poll, job_endings};
pub(super) use live::Tail;
pub use live::last_lines_of;
use suite::SuiteCall;

use super::{Action, Gate, Output, Tool, ToolError, permission, typed};
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::policy::{Effect, Mode, Reach, classify};
use crate::prompts::prompt;
use crate::provider::ToolSpec;
use crate::sandbox::{
    Denial, Finished, Grants, Placement, Running, SandboxError, Status, Streams, direct,
};
use crate::session::{Answer, Attendance, BackgroundJob, Detail, Question, Session};

const NAME: &str = "run_command";
const USUAL_TIMEOUT: u64 = 120;
const LONGEST_TIMEOUT: u64 = 3600;

pub(super) struct RunCommand;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    command: String,
    #[schemars(description = prompt!(tools::run_command_timeout))]
    timeout: Option<u64>,
    needs: Option<Need>,
    reason: Option<String>,
    #[serde(default)]
    #[schemars(description = prompt!(tools::run_command_background))]
    background: bool,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Need {
    Network,
    Host,
}

impl Tool for RunCommand {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<Arguments>(NAME, prompt!(tools::run_command))
    }

    fn aliases(&self) -> &'static [&'static str] {
        &["execute_command", "ejecutar_comando"]
    }

    fn translate(&self, _called: &str, arguments: &mut Map<String, Value>) {
        arguments.remove("capture_output");
        if arguments.get("needs").is_some_and(|need| need == "" || need == "none") {
            arguments.remove("needs");
        }
        let folder = arguments.remove("directory");
        let folder = folder.as_ref().and_then(Value::as_str).filter(|it| !["", "."].contains(it));
        if let (Some(folder), Some(Value::String(line))) = (folder, arguments.get_mut("command")) {
            *line = format!("cd '{}' && {line}", folder.replace('\'', r"'\''"));
        }
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let Arguments { command: line, timeout, needs, reason, background } = typed(arguments)?;
        if line.trim().is_empty() {
            return Err(ToolError::Failed("the command is empty".into()));
        }
        if cfg!(windows) && crate::workspace::windows::redirects_to_nul(&line) {
            return Err(ToolError::Failed("the shell is bash: write /dev/null, not nul".into()));
        }
        if timeout.is_some_and(|seconds| !(1..=LONGEST_TIMEOUT).contains(&seconds)) {
            let fault = format!("`timeout` is in seconds, from 1 to {LONGEST_TIMEOUT}");
            return Err(ToolError::Failed(fault));
        }
        let settings = &session.project.settings.sandbox;
        let scope = session.scope()?;
        let found = classify(&line, &scope);
        // A running job could swap a file for a link between the check and the read.
        let may_be_direct = found.is_direct()
            && needs.is_none()
            && settings.sandbox != Some(true)
            && !background
            && !session.conversation.background.is_busy();
        let direct = may_be_direct.then(|| direct::command(&line, &scope).ok()).flatten();
        let (reach, placement) = match needs.filter(|_| !settings.disposable_environment) {
            None if direct.is_some() => (Reach::Direct, Placement::Contained),
            None => (Reach::Contained, Placement::Contained),
            Some(Need::Network) => (Reach::Network, Placement::ContainedWithNetwork),
            Some(Need::Host) => (Reach::Host, Placement::Host),
        };
        if reach == Reach::Contained {
            refuse_after_a_no(&session)?;
            refuse_while_planning(&session, &line, background)?;
        }
        let reason = reason.map(|reason| format!("the model's reason: {reason}"));
        let warning = found.warning;
        let effect =
            Effect::Command { line: line.clone(), reach, reason, warning: warning.clone() };
        let timeout = timeout.map(Duration::from_secs);
        Ok(Action::new(effect, async move {
            if let Some(warning) = warning.as_ref().filter(|_| reach == Reach::Contained) {
                session.notify(format!("warning about this command: {warning}"));
            }
            let may_be_a_suite = reach == Reach::Contained && !background;
            if let Some(suite) = SuiteCall::of(&line, &session).filter(|_| may_be_a_suite) {
                let usual = Duration::from_secs(session.project.settings.run.test_timeout.get());
                return suite.run(&session, timeout.unwrap_or(usual)).await;
            }
            if reach != Reach::Direct {
                session.turn.suite_runs.locked().forget();
            }
            if matches!(needs, Some(Need::Host))
                && let Some(running) = attached::start(&session, &line)
            {
                let finished = running.await?;
                return Ok(report(&finished.output, &finished));
            }
            let running = match direct {
                Some(process) => {
                    session.conversation.sandbox.start_on_host(process, Streams::Merged)?
                }
                None => {
                    // Python holds its output back from a pipe, so none would be seen until the end.
                    let script = format!("export PYTHONUNBUFFERED=1; {line}");
                    start_as(&session, &line, &script, placement, warning.clone(), background)
                        .await?
                }
            };
            let mut output = if background {
                let job = self::background::start_job(&session, &line, running, timeout);
                self::background::first_reading(&job).await
            } else {
                let timeout = timeout.unwrap_or(Duration::from_secs(USUAL_TIMEOUT));
                let waiting = self::background::in_foreground(&session, &line, running, timeout);
                let finished = match waiting.await? {
                    Waited::Finished(finished) => finished,
                    Waited::Moved(output) => return Ok(output),
                };
                let mut output = report(&finished.output, &finished);
                if let Some(denial @ (Denial::Unsaved(_) | Denial::Linked(_))) = &finished.denial
                    && offer_grant(&session, &line, denial).await?
                {
                    output.text += "\nThe user has now allowed that. Run again what failed.";
                }
                output
            };
            output.text.extend(warning.map(|warning| format!("\nwarning: {warning}")));
            Ok(output)
        }))
    }
}

/// A sandboxed command needs no approval, so it could do what was just declined.
pub(super) fn refuse_after_a_no(session: &Session) -> Result<(), ToolError> {
    if session.turn.declined.load(Ordering::Relaxed) {
        return Err(ToolError::Refused(
            "the user declined your last action; stop, and say what you need".into(),
        ));
    }
    Ok(())
}

/// Plan mode runs only commands whose changes can be taken back.
fn refuse_while_planning(session: &Session, line: &str, is_job: bool) -> Result<(), ToolError> {
    let why = if session.mode() != Mode::Plan {
        return Ok(());
    } else if session.project.settings.sandbox.disposable_environment {
        "with no sandbox, plan mode runs only commands that are known to be read-only"
    } else if is_job || super::snapshot::leaves_a_process(line) {
        "plan mode runs no command in the background"
    } else {
        return Ok(());
    };
    Err(ToolError::Refused(why.into()))
}

/// Where there is no sandbox, a person may let the command run without one.
pub(super) async fn start(
    session: &Session,
    line: &str,
    placement: Placement,
    warning: Option<String>,
    in_background: bool,
) -> Result<Running, ToolError> {
    start_as(session, line, line, placement, warning, in_background).await
}

/// Starts `script`, which wraps the `line` that a person is asked about.
async fn start_as(
    session: &Session,
    line: &str,
    script: &str,
    placement: Placement,
    warning: Option<String>,
    in_background: bool,
) -> Result<Running, ToolError> {
    let start = |placement| {
        session.conversation.sandbox.start(script, placement, Streams::Merged, &session.turn.cancel)
    };
    let missing = match start(placement).await {
        Err(missing @ SandboxError::Unavailable(_)) => missing.to_string(),
        started => return Ok(started?),
    };
    let obstacle = match session.turn.attendance {
        _ if session.project.settings.sandbox.sandbox == Some(true) => {
            Some("--sandbox demands one")
        }
        _ if in_background => Some("a background command needs one"),
        // The user chose this, so their saved rules may answer for them.
        _ if session.project.settings.sandbox.sandbox == Some(false) => None,
        Attendance::Auto => Some("nobody can be asked under --auto"),
        Attendance::Nobody => Some("nobody can be asked without a terminal"),
        Attendance::Person(_) => None,
    };
    if let Some(obstacle) = obstacle {
        return Err(ToolError::Refused(format!(
            "{missing}, and {obstacle}. Nothing was run. The user can see `snapcontext doctor`, \
             or pass --disposable-environment on a throwaway machine"
        )));
    }
    let reason = Some(missing.clone());
    let effect = Effect::Command { line: line.into(), reach: Reach::Host, reason, warning };
    permission::obtain(session, NAME, &effect).await?;
    session.notify(format!("running outside the sandbox; {missing}"));
    Ok(start(Placement::Host).await?)
}

/// `output`, then how the command ended and what to do about a denial.
fn report(output: &str, finished: &Finished) -> Output {
    let output = Some(output.trim_end()).filter(|text| !text.is_empty()).unwrap_or("(no output)");
    let status = match finished.status {
        Status::TimedOut => format!(
            "timed out after {} s, and was killed with all that it started; \
             raise `timeout`, or set `background` for a server",
            finished.duration.as_secs()
        ),
        status => status.to_string(),
    };
    let mut text = format!("{output}\n[{status}]");
    if finished.omitted > 0 {
        let whole = finished.omitted + finished.output.len() as u64;
        text += &format!("\nIt printed about {whole} bytes; only the start and the end are shown.");
    }
    if let Some(denial) = &finished.denial {
        let remedy = match denial {
            Denial::Network => r#"run it again with needs: "network" and a reason"#.into(),
            Denial::Locked(_) => "tell the user, and leave that file alone".into(),
            Denial::Protected(_) => r#"run it again with needs: "host" and a reason"#.into(),
            _ => format!("tell the user, {}", denial.hint()),
        };
        text += &format!("\nThe sandbox denied this: {denial}. If the task needs it, {remedy}");
    }
    Output { ok: finished.status.success(), ..text.into() }
}

impl From<SandboxError> for ToolError {
    fn from(error: SandboxError) -> Self {
        Problem::from(error).into()
    }
}

impl Gate {
    /// A command that the product itself runs. The output is redacted, and
    /// not cut down to what a model may see. After a denial the user is offered a grant, and
    /// with it the command runs again.
    pub async fn run_command(&self, line: &str, timeout: Duration) -> Result<Finished, ToolError> {
        let mut granted = Vec::new();
        loop {
            let finished = self.run_once(line, timeout).await?;
            match finished.denial.as_ref().filter(|denial| !granted.contains(*denial)) {
                Some(denial) if offer_grant(self.session(), line, denial).await? => {
                    granted.push(denial.clone());
                }
                _ => return Ok(Finished { output: self.redact(&finished.output), ..finished }),
            }
        }
    }

    async fn run_once(&self, line: &str, timeout: Duration) -> Result<Finished, ToolError> {
        let (session, line) = (self.session().clone(), line.to_owned());
        let action = Action::new(contained(&line), async move {
            let running = start(&session, &line, Placement::Contained, None, false).await?;
            Ok(Tail::of(&line, None).follow(running, &session, timeout, |_| {}).await?)
        });
        self.perform(NAME, action).await
    }

    /// Starts the project's dev server in the sandbox, as a background command.
    pub async fn start_server(&self, line: &str) -> Result<BackgroundJob, ToolError> {
        let (session, effect) = (self.session().clone(), contained(line));
        // Its output is needed at once, and it must not try to open the user's browser.
        let script = format!("export PYTHONUNBUFFERED=1 BROWSER=none; {line}");
        let line = line.to_owned();
        let action = Action::new(effect, async move {
            let running = start(&session, &script, Placement::Contained, None, true).await?;
            let job = background::start_job(&session, &line, running, None);
            // The server loop has its own way to tell the model.
            job.mark_reported();
            Ok(job)
        });
        self.perform(NAME, action).await
    }
}

fn contained(line: &str) -> Effect {
    Effect::Command { line: line.into(), reach: Reach::Contained, reason: None, warning: None }
}

async fn offer_grant(session: &Session, line: &str, denial: &Denial) -> Result<bool, ToolError> {
    let Some(grant) = denial.grant().filter(|_| !session.turn.attendance.is_remote()) else {
        return Ok(false);
    };
    let question = Question {
        title: format!("Let sandboxed commands {grant}?"),
        detail: Detail::Text(session.redactor.redact(line).into_owned()),
        notes: vec![format!("this failed, most likely because {denial}")],
        always: Some("for this project".into()),
    };
    match session.ask(question).await {
        Some(Answer::Once) => {}
        Some(Answer::Always) => {
            Grants::of(&session.project.home, &session.project.root).add(&grant)?;
        }
        Some(Answer::No(_) | Answer::Hunks(_)) | None => return Ok(false),
    }
    session.conversation.sandbox.grant(grant).await?;
    Ok(true)
}

//! Starts the tasks whose turn it is, and carries each out as the command line would.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::person::Remote;
use super::publisher::Publisher;
use super::{Kind, Options, Queue, Request, Running, State, Status, Task};
use crate::agent::{Conversations, Event, Events, Summary, TestSummary};
use crate::config::{ModelSettings, Project};
use crate::plan;
use crate::platform::problem::{Exit, Problem};
use crate::provider::routing;
use crate::run::{ALL_REFUSED, Changes, Job, connect};
use crate::session::{Attendance, Caller, Session};
use crate::tools::Gate;
use crate::verify::{TestCommand, Tests, feedback};

impl Queue {
    pub(super) fn advance(&self) {
        let mut state = self.state();
        let mut held: Vec<PathBuf> =
            state.running.values().flat_map(|it| it.holds.clone()).collect();
        for task in state.store.unfinished().unwrap_or_default() {
            if self.0.closing.is_cancelled() || state.running.len() >= self.options().workers {
                break;
            }
            if task.status != Status::Queued {
                continue;
            }
            let holds = (!task.request.kind.is_read_only()).then(|| task.request.folder.clone());
            let is_free = !holds.iter().any(|ours| held.iter().any(|it| overlap(it, ours)));
            // One that must wait holds its folder too, so that the order is kept.
            held.extend(holds.clone());
            if is_free && state.store.start(&task.id).is_ok() {
                let cancel = self.0.closing.child_token();
                let running = Running { holds, cancel: cancel.clone(), waiting: Vec::new() };
                state.running.insert(task.id.clone(), running);
                let (queue, id) = (self.clone(), task.id.clone());
                let thread = std::thread::Builder::new().stack_size(8 << 20);
                if let Err(error) = thread.spawn(move || queue.attend_to(&task, &cancel)) {
                    let summary = failure(Problem::failed(format!("cannot start: {error}")));
                    drop(state.conclude(&id, Status::Failed, &summary, ""));
                }
            }
        }
        self.0.changed.send_replace(());
    }

    fn attend_to(&self, task: &Task, cancel: &CancellationToken) {
        let work = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let runtime = runtime.map_err(anyhow::Error::from)?;
            let outcome = runtime.block_on(self.supervise(task, cancel));
            runtime.shutdown_background();
            outcome
        };
        let outcome = catch_unwind(AssertUnwindSafe(work));
        let outcome = outcome.unwrap_or_else(|_| Err(Problem::failed("internal error")));
        let (mut summary, diff) = outcome.unwrap_or_else(|it| (failure(it), String::new()));
        let status = match summary.ok {
            true => Status::Done,
            false if self.0.closing.is_cancelled() => Status::Interrupted,
            false if cancel.is_cancelled() => Status::Cancelled,
            false => Status::Failed,
        };
        if status == Status::Interrupted {
            Summary { error: summary.error, hint: summary.hint, .. } = stopped();
        }
        // If this cannot be stored, the next start finds the task interrupted.
        drop(self.state().conclude(&task.id, status, &summary, &diff));
        self.advance();
    }

    /// The summary, and the net change.
    async fn supervise(
        &self,
        Task { id, request, .. }: &Task,
        cancel: &CancellationToken,
    ) -> Result<(Summary, String), Problem> {
        let publisher = Publisher::new(self.clone(), id.clone());
        let taker = publisher.clone();
        let events: Events = Arc::new(move |event| taker.take(event));
        let shared = events.clone();
        let notice = Arc::new(move |message| shared(Event::Notice { message }));
        let project = project(self.options(), request)?;
        project.warnings.iter().cloned().for_each(&*notice);
        let attendance = match request.auto {
            true => Attendance::Auto,
            false => Attendance::Person(Box::new(Remote { queue: self.clone(), task: id.clone() })),
        };
        let session = Session::open(project, &request.text, Caller::Model, attendance, notice)?;
        self.state().store.name_run(id, session.recorder.run())?;

        // The work is cancelled rather than dropped, so that a step under way is still recorded.
        let (ours, theirs) = (cancel.clone(), session.cancel.clone());
        tokio::spawn(async move {
            ours.cancelled().await;
            theirs.cancel();
        });
        let summary = perform(request, &session, events).await.unwrap_or_else(failure);
        let diff = Changes::default().diff(&session).await;
        session.close().await;
        publisher.flush();
        Ok((summary, diff))
    }
}

impl State {
    pub(super) fn conclude(
        &mut self,
        id: &str,
        status: Status,
        summary: &Summary,
        diff: &str,
    ) -> anyhow::Result<()> {
        self.running.remove(id);
        self.store.end(id, status, summary, diff)?;
        self.store.append(id, |_| json!(Event::Result(Box::new(summary.clone()))))
    }
}

async fn perform(
    request: &Request,
    session: &Arc<Session>,
    events: Events,
) -> Result<Summary, Problem> {
    let (project, kind) = (&session.project, request.kind);
    if !kind.is_read_only() {
        session.enter()?;
    }
    let gate = Arc::new(Gate::new(session.clone()));
    let command = matches!(kind, Kind::TestLoop | Kind::Tests)
        .then(|| TestCommand::find(project, &request.text));
    let tests = command.transpose()?.map(|it| Tests::new(it, session.clone(), gate.clone()));
    if let Some(tests) = tests.as_ref().filter(|_| kind == Kind::Tests) {
        return verify(tests, &events).await;
    }
    let settings = model_settings(project, request);
    let model = connect(session, &settings).await?;
    let job = Job { task: request.text.clone(), model, gate, events };
    let is_for_the_team =
        project.settings.team.multi_agent && !kind.is_read_only() && request.conversation.is_none();
    if kind == Kind::Plan || is_for_the_team {
        return Ok(plan::run(&job, plan::Source::Task(None)).await);
    }
    let mut agent = job.new_agent();
    if let Some(id) = &request.conversation {
        agent.resume(Conversations::of(project).open(id)?)?;
    }
    let summary = job.run(tests, &mut Some(agent)).await;
    // A question is answered even if the model tried to change something on the way.
    if kind.is_read_only() && summary.error.as_deref() == Some(ALL_REFUSED) {
        return Ok(Summary { ok: true, exit_code: 0, error: None, ..summary });
    }
    Ok(summary)
}

async fn verify(tests: &Tests, events: &Events) -> Result<Summary, Problem> {
    let started = Instant::now();
    events(Event::TestsStarted { command: tests.command(), attempt: 0 });
    let (outcome, verdict) = tests.verify().await?;
    let run = feedback::for_people(&outcome);
    events(Event::Tests(run.clone()));
    let summary = match verdict.passed {
        _ if verdict.is_valid_pass() => Summary { ok: true, ..Summary::default() },
        true => failure(Problem::failed(format!("the pass is not valid: {}", verdict.reason))),
        false => failure(Problem::failed(format!("the tests do not pass: {}", run.status))),
    };
    let tests = TestSummary { last_run: Some(run), verdict: Some(verdict), ..Default::default() };
    Ok(Summary { tests: Some(tests), seconds: started.elapsed().as_secs_f64(), ..summary })
}

pub(super) fn project(options: &Options, request: &Request) -> Result<Project, Problem> {
    let mut project = match &request.clone_of {
        Some(root) => options.project(root, &request.settings)?.in_clone(request.folder.clone()),
        None => options.project(&request.folder, &request.settings)?,
    };
    project.settings.run.read_only |= request.kind.is_read_only();
    let variant = if request.kind == Kind::TestLoop { "fix" } else { "run" };
    project.settings.model.choose_variant(variant);
    Ok(project)
}

pub(super) fn model_settings(project: &Project, request: &Request) -> ModelSettings {
    let kind = match request.kind {
        Kind::Run | Kind::TestLoop | Kind::Plan | Kind::Tests => routing::Kind::Editing,
        Kind::Question => routing::Kind::Chat,
        Kind::Review => routing::Kind::Reasoning,
    };
    routing::settings(project, kind, &request.text)
}

fn overlap(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

fn failure(Problem { exit, message, hint }: Problem) -> Summary {
    Summary { exit_code: exit as u8, error: Some(message), hint, ..Summary::default() }
}

pub(super) fn cancelled() -> Summary {
    failure(Problem::new(Exit::Interrupted, "cancelled before it started"))
}

pub(super) fn stopped() -> Summary {
    let problem = Problem::new(Exit::Interrupted, "the process was stopped while this task ran");
    failure(problem.hint("it is not run again; revert what it changed, or submit it anew"))
}

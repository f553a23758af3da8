//! Starts the tasks whose turn it is, and carries each out as the command line would.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::person::Remote;
use super::publisher::Publisher;
use super::{Kind, Options, Queue, Request, Running, State, Status, Task, TaskEvent};
use crate::agent::{Conversations, Event, Events, Summary};
use crate::config::Project;
use crate::plan::Source;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::run::{FrontEnd, NetChange, RunRequest, Runner, Strategy, Until};
use crate::session::Attendance;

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
                    let summary = Summary::from(Problem::failed(format!("cannot start: {error}")));
                    self.warn_if_lost(&id, state.conclude(&id, Status::Failed, &summary, ""));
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
        let (mut summary, diff) = outcome.unwrap_or_else(|it| (Summary::from(it), String::new()));
        let status = match summary.is_done() {
            true => Status::Done,
            false if self.0.closing.is_cancelled() => Status::Interrupted,
            false if cancel.is_cancelled() => Status::Cancelled,
            false => Status::Failed,
        };
        if status == Status::Interrupted {
            summary = summary.ending(Err(process_stopped()));
        }
        let stored = self.state().conclude(&task.id, status, &summary, &diff);
        self.warn_if_lost(&task.id, stored);
        self.advance();
    }

    /// The next start finds such a task interrupted, whatever it did.
    fn warn_if_lost(&self, id: &str, stored: anyhow::Result<()>) {
        if let Err(error) = stored {
            (self.0.options.warn)(&format!("the result of task {id} was not saved: {error:#}"));
        }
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
        let project = project(self.options(), request)?;
        for message in project.warnings.clone() {
            events(Event::Notice { message });
        }
        let attendance = if request.auto {
            Attendance::Auto
        } else {
            Attendance::Person(Box::new(Remote { queue: self.clone(), task: id.clone() }))
        };
        let order = run_request(&project, request)?;
        let mut runner = Runner::open_for(&order, project, attendance, FrontEnd::new(events))?;
        self.state().store.name_run(id, runner.session().turn.recorder.run())?;
        let summary = runner.run_and_close(order, cancel).await.unwrap_or_else(Summary::from);
        let diff = NetChange::default().diff(runner.session()).await;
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
        self.store.append(id, |_| TaskEvent::Run(Event::Result(Box::new(summary.clone()))))
    }
}

pub(super) fn run_request(project: &Project, request: &Request) -> Result<RunRequest, Problem> {
    let (until, strategy) = match request.kind {
        Kind::Run => (Until::Finished, Strategy::Usual),
        Kind::TestLoop => (Until::TestsPass, Strategy::Usual),
        Kind::Plan => (Until::Finished, Strategy::Plan(Source::Task)),
        Kind::Tests => (Until::Finished, Strategy::TestsOnly),
        Kind::Question => (Until::Answered, Strategy::OneAgent),
        Kind::Review => (Until::Reviewed, Strategy::OneAgent),
    };
    let stored = request.conversation.as_ref().map(|id| Conversations::of(project).open(id));
    Ok(RunRequest {
        resume: stored.transpose()?,
        ..RunRequest::new(&request.text, until, strategy)
    })
}

pub(super) fn project(options: &Options, request: &Request) -> Result<Project, Problem> {
    let mut project = match &request.clone_of {
        Some(root) => options.project(root, &request.settings)?.in_clone(request.folder.clone()),
        None => options.project(&request.folder, &request.settings)?,
    };
    project.settings.run.read_only |= request.kind.is_read_only();
    Ok(project)
}

fn overlap(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

pub(super) fn cancelled() -> Summary {
    Summary::from(Problem::new(Stop::Interrupted, "cancelled before it started"))
}

pub(super) fn stopped() -> Summary {
    process_stopped().into()
}

fn process_stopped() -> Problem {
    Problem::new(Stop::Interrupted, "the process was stopped while this task ran")
        .hint("it is not run again; revert what it changed, or submit it anew")
}

//! Tasks from people who are not at the terminal: a bounded queue that survives a restart.
//!
//! Invariant: a task starts at most once. It is on disk before it is accepted, and marked as
//! running before it runs. One that a dead process left running is interrupted and not repeated,
//! since part of its work is in the project.

mod admission;
mod bounds;
mod feed;
mod person;
mod publisher;
mod store;
mod task;
mod undo;
mod work;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use feed::{Entry, Follower, TaskEvent};
pub use task::{Asked, Kind, QueueError, Request, Status, Task};
pub use undo::revert_steps;

use crate::config::{Home, Layer, Project, Trust};
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::session::Answer;
use person::Waiting;
use store::Store;

#[derive(Clone)]
pub struct Options {
    pub home: Home,
    /// The settings of the command line, which hold for every task.
    pub flags: Layer,
    pub trust: Trust,
    /// A server's workspace root.
    pub bounds: Option<PathBuf>,
    /// Tasks that may wait or run.
    pub capacity: usize,
    /// Tasks that run side by side. Those that may change the same folder never do.
    pub workers: usize,
    /// A question that is left unanswered this long is declined.
    pub patience: Duration,
    /// Tells whoever runs the process about a loss that no task can show.
    pub warn: fn(&str),
}

impl Options {
    pub fn new(home: Home, flags: Layer, trust: Trust, warn: fn(&str)) -> Self {
        let patience = Duration::from_secs(3600);
        Self { home, flags, trust, bounds: None, capacity: 100, workers: 4, patience, warn }
    }

    /// A folder with the settings that a task would have there, and `more` on top.
    pub fn project(
        &self,
        folder: &Path,
        more: &serde_json::Map<String, Value>,
    ) -> Result<Project, Problem> {
        let mut flags = self.flags.clone();
        more.iter().for_each(|(key, value)| flags.set(key, Some(value)));
        let notices = crate::session::claim_state(&self.home, folder)?;
        let mut project = Project::load(folder.to_owned(), self.home.clone(), flags, self.trust)?;
        project.warnings.extend(notices);
        crate::provider::obey_local_flag(&mut project);
        if let Some(bounds) = &self.bounds {
            bounds::confine(&mut project, bounds)?;
        }
        Ok(project)
    }
}

/// Each task runs on a thread of its own, so a caller's runtime may be of any kind.
#[derive(Clone)]
pub struct Queue(Arc<Shared>);

struct Shared {
    options: Options,
    state: Mutex<State>,
    /// Wakes those who follow a task.
    changed: watch::Sender<()>,
    closing: CancellationToken,
}

struct State {
    store: Store,
    running: HashMap<String, Running>,
}

struct Running {
    /// The folder that it may change.
    holds: Option<PathBuf>,
    cancel: CancellationToken,
    waiting: Vec<Waiting>,
}

impl Queue {
    /// Opens the queue `name` of the project at `root`, which one process may do at a time, and
    /// starts the tasks that wait in it.
    pub fn open(name: &str, root: &Path, options: Options) -> Result<Self, Problem> {
        let file = options.home.project_data(root).join(format!("queue-{name}.db"));
        let state = Mutex::new(State { store: Store::open(&file)?, running: HashMap::new() });
        let (changed, closing) = (watch::Sender::new(()), CancellationToken::new());
        let queue = Self(Arc::new(Shared { options, state, changed, closing }));
        let abandoned = queue.state().store.unfinished()?;
        for task in abandoned.iter().filter(|task| task.status == Status::Running) {
            queue.state().conclude(&task.id, Status::Interrupted, &work::stopped(), "")?;
        }
        queue.advance();
        Ok(queue)
    }

    pub fn options(&self) -> &Options {
        &self.0.options
    }

    /// Stores a task, unless it could not run or would be denied.
    pub async fn submit(&self, request: Request) -> Result<Task, QueueError> {
        if let Some(known) = self.room_for(&self.state(), &request)? {
            return Ok(known);
        }
        let request = admission::check(self.options(), request).await?;
        let id = {
            let mut state = self.state();
            if let Some(known) = self.room_for(&state, &request)? {
                return Ok(known);
            }
            state.store.add(&request)?
        };
        self.advance();
        self.task(&id)
    }

    /// The task that was accepted under this idempotency key.
    pub fn with_key(&self, key: &str) -> Result<Option<Task>, QueueError> {
        let state = self.state();
        Ok(state.store.with_key(key)?.map(|task| state.with_questions(task)))
    }

    pub fn task(&self, id: &str) -> Result<Task, QueueError> {
        self.state().task(id)
    }

    /// Newest first.
    pub fn list(&self, limit: usize) -> Result<Vec<Task>, QueueError> {
        let state = self.state();
        Ok(state.store.newest(limit)?.into_iter().map(|it| state.with_questions(it)).collect())
    }

    /// Replaces a task's origin, for instance to note that its outcome was delivered.
    pub fn set_origin(&self, id: &str, origin: Value) -> Result<(), QueueError> {
        let mut state = self.state();
        let request = Request { origin, ..state.task(id)?.request };
        Ok(state.store.replace(id, &request)?)
    }

    /// A task's events after the one numbered `after`: those stored, then those still to come.
    pub fn follow(&self, id: &str, after: u64) -> Result<Follower, QueueError> {
        self.task(id).map(|_| Follower::new(self.clone(), id, after))
    }

    /// Only the first answer to a question counts.
    pub fn answer(&self, id: &str, question: u64, answer: Answer) -> Result<(), QueueError> {
        let mut state = self.state();
        state.task(id)?;
        let gone = || QueueError::conflict("that question no longer waits for an answer");
        let waiting = &mut state.running.get_mut(id).ok_or_else(gone)?.waiting;
        let place = waiting.iter().position(|it| it.asked.id == question).ok_or_else(gone)?;
        waiting[place].asked.accepts(&answer)?;
        waiting.remove(place).reply.send(answer).map_err(|_| gone())
    }

    /// A task that waits never starts; one that runs is interrupted, and ends soon after.
    pub fn cancel(&self, id: &str) -> Result<Task, QueueError> {
        let mut state = self.state();
        let status = state.task(id)?.status;
        match state.running.get(id) {
            Some(running) => running.cancel.cancel(),
            None if status.is_final() => Err(QueueError::conflict("that task has already ended"))?,
            None => state.conclude(id, Status::Cancelled, &work::cancelled(), "")?,
        }
        self.0.changed.send_replace(());
        state.task(id)
    }

    /// The net change that a finished task made, without secrets.
    pub fn diff(&self, id: &str) -> Result<String, QueueError> {
        let state = self.state();
        state.task(id)?;
        Ok(state.store.diff(id)?)
    }

    /// Interrupts what runs and waits for it. What waits stays for the next start.
    pub async fn close(&self) {
        let mut changed = self.0.changed.subscribe();
        self.0.closing.cancel();
        self.0.changed.send_replace(());
        while !self.state().running.is_empty() && changed.changed().await.is_ok() {}
    }

    /// `Some` when the request is one that was accepted before.
    fn room_for(&self, state: &State, request: &Request) -> Result<Option<Task>, QueueError> {
        if let Some(key) = &request.key
            && let Some(task) = state.store.with_key(key)?
        {
            let first = task.request.fingerprint.as_ref();
            if first.is_some_and(|first| Some(first) != request.fingerprint.as_ref()) {
                let problem = Problem::failed(format!(
                    "that key belongs to another request: task {}",
                    task.id
                ));
                return Err(QueueError::Conflict(problem.hint("give each task a key of its own")));
            }
            return Ok(Some(state.with_questions(task)));
        }
        match self.options().capacity {
            capacity if state.store.count_unfinished()? >= capacity => {
                Err(QueueError::Full(capacity))
            }
            _ => Ok(None),
        }
    }

    /// Whether nothing more will happen to a task in this process.
    fn is_at_rest(&self, state: &State, id: &str) -> Result<bool, QueueError> {
        Ok(!state.running.contains_key(id)
            && (self.0.closing.is_cancelled() || state.task(id)?.status != Status::Queued))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.locked()
    }
}

impl State {
    fn task(&self, id: &str) -> Result<Task, QueueError> {
        Ok(self.with_questions(self.store.task(id)?.ok_or(QueueError::NoSuchTask)?))
    }

    fn with_questions(&self, task: Task) -> Task {
        let waiting = self.running.get(&task.id).into_iter().flat_map(|it| &it.waiting);
        Task { questions: waiting.map(|it| it.asked.clone()).collect(), ..task }
    }
}

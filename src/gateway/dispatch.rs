//! Carries out a listed user's command, once.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::command::{self, Command};
use super::github::Issue;
use super::message::{Message, Place, Slot};
use super::tasks::Origin;
use super::{Gateway, Service, report};
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::queue::{QueueError, Task};
use crate::session::Answer;
use crate::terminal;

const REMEMBERED_DELIVERIES: usize = 4096;
const LISTED_TASKS: usize = 5;
/// GitHub gives up on a delivery after ten seconds. A slow clone goes on after this.
const TIME_TO_ACCEPT: Duration = Duration::from_secs(7);

pub struct Incoming {
    /// The same for each delivery of one command.
    pub key: String,
    pub place: Place,
    pub command: Command,
    pub issue: Option<Issue>,
}

impl Gateway {
    pub(super) fn admits(&self, service: Service, user: &str) -> bool {
        let is_listed = self.account(service).is_some_and(|account| account.admits(user));
        if !is_listed {
            terminal::notice(&format!("{service} user {user:?} is not listed, and was not obeyed"));
        }
        is_listed
    }

    /// For a sender who has been admitted. Returns the id of the task that the command led to.
    pub(super) async fn hear(self: &Arc<Self>, incoming: Incoming) -> Option<String> {
        if let Ok(Some(task)) = self.queue.with_key(&incoming.key) {
            return Some(task.id);
        }
        if !self.is_new(&incoming.key) {
            return None;
        }
        let (gateway, (accepted, outcome)) = (self.clone(), oneshot::channel());
        self.spawn(async move {
            let Incoming { key, place, .. } = &incoming;
            match gateway.obey(&incoming).await {
                Ok(Reply::Message(message)) => gateway.tell(place.clone(), message),
                Ok(Reply::Task(id)) => {
                    terminal::progress(&format!("task {id}: accepted from {}", place.service));
                    drop(accepted.send(id.clone()));
                    gateway.watch(&id, Slot::First).await;
                }
                Err(problem) => {
                    // Nothing was done, so it may be delivered again.
                    gateway.seen.locked().retain(|seen| seen != key);
                    gateway.tell(place.clone(), problem.into());
                }
            }
        });
        tokio::time::timeout(TIME_TO_ACCEPT, outcome).await.ok()?.ok()
    }

    pub(super) fn tell(self: &Arc<Self>, place: Place, message: Message) {
        let gateway = self.clone();
        self.spawn(async move { drop(gateway.send(&place, Slot::First, message).await) });
    }

    fn is_new(&self, key: &str) -> bool {
        let mut seen = self.seen.locked();
        let is_new = !seen.iter().any(|known| known == key);
        if is_new {
            seen.truncate(REMEMBERED_DELIVERIES);
            seen.push_front(key.to_owned());
        }
        is_new
    }

    async fn obey(&self, incoming: &Incoming) -> Result<Reply, Problem> {
        let place = &incoming.place;
        let say = |headline: String| Message::new(headline, "");
        Ok(Reply::Message(match &incoming.command {
            Command::Work(work) => return self.submit(incoming, work).await.map(Reply::Task),
            Command::Help | Command::Unknown => say(format!("Commands:\n{}", command::usage(None))),
            Command::Misused(name) => say(format!("Usage: {}", command::usage(Some(name)))),
            Command::Status => {
                let tasks = self.queue.list(usize::MAX)?.into_iter();
                let tasks = tasks.filter(|task| Origin::of_task_in(task, place).is_some());
                report::listing(&tasks.take(LISTED_TASKS).collect::<Vec<_>>())
            }
            Command::Cancel(id) => {
                let task = self.queue.cancel(&self.task_in(place, id)?.0.id)?;
                say(format!("Task {} is being stopped.", task.id))
            }
            Command::Diff(id) => {
                let (task, _) = self.task_in(place, id)?;
                let diff = self.queue.diff(&task.id)?;
                let verb = match (task.status.is_final(), diff.is_empty()) {
                    (false, _) => "has not ended.",
                    (true, true) => "changed nothing.",
                    (true, false) => "changed this:",
                };
                Message::new(format!("Task {} {verb}", task.id), diff)
            }
            Command::Revert(id) => self.revert(place, id).await?,
            Command::Answer { task, question, is_yes, reason } => {
                let id = self.task_in(place, task)?.0.id;
                let answer = if *is_yes { Answer::Once } else { Answer::No(reason.clone()) };
                self.queue.answer(&id, *question, answer)?;
                say(format!("{} {id}-{question}.", if *is_yes { "Approved" } else { "Denied" }))
            }
        }))
    }

    async fn revert(&self, place: &Place, id: &str) -> Result<Message, Problem> {
        let (task, origin) = self.task_in(place, id)?;
        if origin.checkout.is_some() {
            return Err(Problem::failed("that task worked in a clone of its own")
                .hint("close its pull request, if it has one"));
        }
        let (queue, id) = (self.queue.clone(), task.id.clone());
        let reverted = tokio::task::spawn_blocking(move || queue.revert(&id)).await;
        let step = reverted.map_err(anyhow::Error::from)??.step;
        let lines = step.changes.into_iter().map(|change| change.path).chain(step.notices);
        Ok(Message::new(format!("Task {} is undone.", task.id), Vec::from_iter(lines).join("\n")))
    }

    /// A conversation knows only its own tasks, since others may be more private than it is.
    fn task_in(&self, place: &Place, id: &str) -> Result<(Task, Origin), QueueError> {
        let task = self.queue.task(id)?;
        let origin = Origin::of_task_in(&task, place).ok_or(QueueError::NoSuchTask)?;
        Ok((task, origin))
    }
}

enum Reply {
    Message(Message),
    Task(String),
}

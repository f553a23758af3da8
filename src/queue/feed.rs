//! A task's events: stored as they happen, and read from any point.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{Asked, Queue, QueueError};
use crate::agent::Event;
use crate::platform::log::LogError;

/// The last event of a task is a run's `result`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum TaskEvent {
    Answered {
        question: u64,
        approved: bool,
    },
    /// In a replay it may long have been answered; [`super::Task::questions`] are the open ones.
    #[serde(untagged)]
    Question {
        #[serde(flatten)]
        asked: Asked,
        #[serde(rename = "type")]
        tag: QuestionTag,
    },
    /// A line of `--json`.
    #[serde(untagged)]
    Run(Event),
}

/// Written out, because a question's `type` is its last field and serde's own tag comes first.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuestionTag {
    Question,
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// From 1, with no gaps.
    pub number: u64,
    /// The [`TaskEvent`] as it was stored, perhaps by another version.
    pub json: String,
}

impl Entry {
    /// `None` for an event that this version does not know.
    pub fn event(&self) -> Option<TaskEvent> {
        serde_json::from_str(&self.json).ok()
    }
}

pub struct Follower {
    queue: Queue,
    id: String,
    after: u64,
    ahead: VecDeque<Entry>,
    changed: watch::Receiver<()>,
}

impl Follower {
    pub(super) fn new(queue: Queue, id: &str, after: u64) -> Self {
        let changed = queue.0.changed.subscribe();
        Self { queue, id: id.to_owned(), after, ahead: VecDeque::new(), changed }
    }

    /// `None` after the last event, or once the queue is closed. Dropping the call loses nothing.
    pub async fn next(&mut self) -> Option<Entry> {
        while self.ahead.is_empty() {
            if !self.read_ahead().ok()? {
                return None;
            }
            if self.ahead.is_empty() {
                self.changed.changed().await.ok()?;
            }
        }
        self.ahead.pop_front().inspect(|entry| self.after = entry.number)
    }

    /// Whether there are events, or may yet be.
    fn read_ahead(&mut self) -> Result<bool, QueueError> {
        let state = self.queue.state();
        self.ahead = state.store.events(&self.id, self.after)?.into();
        Ok(!self.ahead.is_empty() || !self.queue.is_at_rest(&state, &self.id)?)
    }
}

impl Queue {
    /// An event that cannot be stored is lost, and the work goes on.
    pub(super) fn publish(&self, id: &str, event: TaskEvent) {
        self.state().store.append(id, |_| event).log_error();
        self.0.changed.send_replace(());
    }
}

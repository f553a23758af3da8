//! A task's events: stored as they happen, and read from any point.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{Asked, Queue, QueueError};

/// A line of `--json`, or one of two more types: `question`, with the fields of [`Asked`], and
/// `answered`, with `question` and `approved`. The last is of the type `result`.
#[derive(Clone, Debug)]
pub struct Entry {
    /// From 1, with no gaps.
    pub number: u64,
    pub event: Value,
}

impl Entry {
    pub fn kind(&self) -> &str {
        self.event["type"].as_str().unwrap_or_default()
    }

    /// In a replay it may long have been answered; [`super::Task::questions`] are the open ones.
    pub fn question(&self) -> Option<Asked> {
        (self.kind() == "question").then(|| Asked::deserialize(&self.event).ok()).flatten()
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
    pub(super) fn publish(&self, id: &str, event: &impl Serialize) {
        drop(self.state().store.append(id, |_| json!(event)));
        self.0.changed.send_replace(());
    }
}

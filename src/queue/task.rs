//! What goes into the queue, and what it tells of a task.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::agent::Summary;
use crate::platform::problem::Problem;
use crate::session::Answer;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Run,
    TestLoop,
    Plan,
    /// Changes nothing.
    Question,
    /// A question for the model that is routed to reasoning. The text says what to review.
    Review,
    /// Runs the tests for a verdict, with no model.
    Tests,
}

impl Kind {
    pub fn is_read_only(self) -> bool {
        matches!(self, Self::Question | Self::Review)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub text: String,
    pub kind: Kind,
    /// Where to work. The front end has checked that its caller may.
    pub folder: PathBuf,
    /// The project that `folder` is an untrusted clone of, and whose settings and rules hold there.
    pub clone_of: Option<PathBuf>,
    /// As `--auto`: nobody is asked. Otherwise questions wait for [`super::Queue::answer`].
    pub auto: bool,
    /// Who asked, and where to answer. It is stored, and means nothing to the queue.
    pub origin: Value,
    /// A second request with the same key is answered with the first one's task.
    pub key: Option<String>,
    /// A digest of what was asked. With it, a key that comes again with another one is refused.
    pub fingerprint: Option<String>,
    /// The conversation to go on with, from an earlier task's summary.
    pub conversation: Option<String>,
    /// Keys of config.json for this task. A front end chooses the keys; its caller never does.
    pub settings: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Queued,
    Running,
    Done,
    Failed,
    Cancelled,
    /// The process stopped while the task ran.
    Interrupted,
}

impl Status {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Interrupted => "interrupted",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Task {
    pub id: String,
    pub request: Request,
    pub status: Status,
    /// In seconds since 1970.
    pub created: u64,
    /// Those that wait for an answer now.
    pub questions: Vec<Asked>,
    /// There is one exactly when the status is final.
    pub summary: Option<Summary>,
    /// What the history calls its steps by.
    pub(super) run: Option<String>,
}

/// A question to the task's person.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Asked {
    /// The number of the event that put it.
    pub id: u64,
    pub title: String,
    /// A unified diff when `hunks` is not zero.
    pub detail: String,
    pub hunks: usize,
    pub notes: Vec<String>,
    /// The rule that "always" would save, where that is on offer.
    pub always: Option<String>,
}

impl Asked {
    pub(super) fn accepts(&self, answer: &Answer) -> Result<(), QueueError> {
        match answer {
            Answer::Always if self.always.is_none() => {
                Err(QueueError::conflict("\"always\" is not on offer for that question"))
            }
            Answer::Hunks(kept) if kept.len() != self.hunks || kept.is_empty() => {
                Err(QueueError::conflict(format!("that question has {} hunk(s)", self.hunks)))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum QueueError {
    #[error("there is no such task")]
    NoSuchTask,
    #[error("the queue is full with {0} tasks; try again when one has ended")]
    Full(usize),
    /// The request is wrong in itself.
    #[error("{0}")]
    Invalid(Problem),
    /// The user's rules or settings forbid it.
    #[error("{0}")]
    Denied(Problem),
    /// It does not fit the state of the task, the project or the settings.
    #[error("{0}")]
    Conflict(Problem),
    /// The queue's own file failed.
    #[error("{0:#}")]
    Store(#[from] anyhow::Error),
}

impl QueueError {
    pub(super) fn conflict(message: impl Into<String>) -> Self {
        Self::Conflict(Problem::failed(message))
    }
}

impl From<QueueError> for Problem {
    fn from(error: QueueError) -> Self {
        match error {
            QueueError::Invalid(problem)
            | QueueError::Denied(problem)
            | QueueError::Conflict(problem) => problem,
            other => Self::failed(other.to_string()),
        }
    }
}

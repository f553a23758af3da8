//! How a plan stands, as front ends see it.

use serde::{Deserialize, Serialize};

use crate::platform::stop::Stop;
use crate::undo::Change;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StepReport {
    pub id: String,
    pub task: String,
    pub depends_on: Vec<String>,
    pub files: Vec<String>,
    /// The command or tool call of a step that needs no model.
    pub runs: Option<String>,
    pub check: Option<String>,
    pub condition: Option<String>,
    pub state: StepState,
    pub attempts: u32,
    /// Why it is in that state.
    pub reason: Option<String>,
    /// The name of the cause, if it failed.
    #[serde(default)]
    pub stop: Option<Stop>,
    /// What the last failing check printed.
    pub output: Option<String>,
    pub answer: String,
    pub changes: Vec<Change>,
    /// What `snapcontext revert` takes to undo it.
    pub revert: Option<u64>,
    pub commit: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    #[default]
    Pending,
    Running,
    /// It is being tried again.
    Retrying,
    Done,
    Failed,
    Skipped,
}

impl StepState {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Skipped)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Retrying => "retrying",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        }
    }
}

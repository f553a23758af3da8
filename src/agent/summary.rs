//! How a run ended. Serialised, this is the last line of `--json`.

use serde::{Deserialize, Serialize};

use super::{ReviewReport, StepReport};
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::provider::Usage;
use crate::undo::Change;
use crate::verify::proof::Proof;
use crate::verify::{TestRun, TestSummary};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub ok: bool,
    pub exit_code: u8,
    pub stop: Stop,
    pub answer: String,
    /// What `--resume` takes.
    pub conversation: Option<String>,
    pub error: Option<String>,
    pub hint: Option<String>,
    pub changes: Vec<Change>,
    pub refusals: Vec<String>,
    /// Tests and test configuration that the run changed by more than an addition.
    pub changed_tests: Vec<Change>,
    pub tests: Option<TestSummary>,
    pub proof: Option<Proof>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<ReviewReport>,
    /// The last check of a server loop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<TestRun>,
    /// Of a plan; with `--best-of`, the attempts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepReport>,
    /// The plan that a draft wrote, as its file would read.
    #[serde(skip)]
    pub drafted_plan: Option<String>,
    pub requests: u32,
    pub usage: Usage,
    /// In US dollars; null where the price is unknown.
    pub cost: Option<f64>,
    /// Of this run and the earlier runs of its conversation.
    pub conversation_cost: Option<f64>,
    pub seconds: f64,
}

impl Summary {
    /// The only place that sets `ok`, `exit_code` and `stop`, so that they agree.
    pub fn ending(self, outcome: Result<(), Problem>) -> Self {
        let (stop, error, hint) = match outcome {
            Ok(()) => (Stop::Done, None, None),
            Err(Problem { stop: Stop::OldFailures, .. }) => (Stop::OldFailures, None, None),
            Err(Problem { stop, message, hint }) => (stop, Some(message), hint),
        };
        Self { ok: stop == Stop::Done, exit_code: stop.exit() as u8, stop, error, hint, ..self }
    }

    /// Also where tests that failed before still fail.
    pub fn is_done(&self) -> bool {
        matches!(self.stop, Stop::Done | Stop::OldFailures)
    }

    /// Whether it changed more than prose, and no tests, server or steps' checks judged that.
    pub fn is_untested(&self) -> bool {
        let is_judged = self.tests.is_some() || self.server.is_some() || !self.steps.is_empty();
        !is_judged && !self.changes.iter().all(|change| is_prose(&change.path))
    }

    /// Why the run is not done.
    pub fn problem(&self) -> Option<Problem> {
        Some(Problem { stop: self.stop, message: self.error.clone()?, hint: self.hint.clone() })
    }
}

/// A text file may be a test's data or a build's input, so only its name or folder makes it prose.
fn is_prose(path: &str) -> bool {
    const NAMES: [&str; 7] = ["readme", "license", "licence", "change", "notes", "notice", "todo"];
    let path = path.to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let is_in_docs = path.starts_with("docs/") || path.starts_with("doc/");
    let is_text = name.ends_with(".txt") || !name.contains('.');
    [".md", ".rst", ".adoc"].iter().any(|ending| name.ends_with(ending))
        || is_text && NAMES.iter().any(|it| name.starts_with(it))
        || name.ends_with(".txt") && is_in_docs && !name.contains("requirements")
}

/// For a run that could not start.
impl From<Problem> for Summary {
    fn from(problem: Problem) -> Self {
        Self::default().ending(Err(problem))
    }
}

//! What the tests said, as front ends and scripts are told it.

use serde::{Deserialize, Serialize};

use super::proof::Proof;
use super::{Counts, Verdict};

pub enum TestEvent {
    /// Attempt 0 is the run before any change.
    Started {
        command: String,
        attempt: u32,
    },
    Finished(TestRun),
    /// A run for the proof has started, on what this describes.
    Proving(&'static str),
    /// The attempt goes back to the model, for this reason.
    SentBack(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestRun {
    pub command: String,
    pub passed: bool,
    /// Such as "2 failed, 5 passed" or "no tests were found".
    pub status: String,
    pub counts: Option<Counts>,
    pub failures: Vec<String>,
    /// The part of the output that explains a failure.
    pub output: String,
    pub seconds: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TestSummary {
    pub attempts: u32,
    pub last_run: Option<TestRun>,
    pub verdict: Option<Verdict>,
    /// It is the result's own `proof`.
    #[serde(skip)]
    pub proof: Option<Proof>,
    /// The tests that failed before, and still do.
    pub unrelated_failures: Vec<String>,
    /// How many tests ran before the first change, and after the last.
    pub count_before: Option<u32>,
    pub count_after: Option<u32>,
}

//! Proves a change: a test fails without it and passes with it, and nothing that passed broke.
//!
//! Invariant: no model has a say, and the user's folder is never put into a mixed state.

mod concerned;
mod copy;
mod embedded;
mod evidence;
mod findings;
mod hunks;
mod likeness;
mod out_of_sight;
pub mod receipt;
mod rules;
mod sides;
mod standalone;
mod test_source;

use serde::{Deserialize, Serialize};

pub use evidence::{Baseline, Prover};
pub use rules::{Ask, Rules};
pub use sides::{Change, may_weaken_tests};
pub use standalone::{Judged, prove_working_tree};
pub use test_source::holds_word;

use super::results::{Results, TestResult, TestStatus};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Proven,
    Unproven,
    Refuted,
    /// Nothing changed, or no test ran.
    #[default]
    None,
}

impl Level {
    pub fn word(self) -> &'static str {
        match self {
            Self::Proven => "proven",
            Self::Unproven => "unproven",
            Self::Refuted => "refuted",
            Self::None => "nothing to prove",
        }
    }
}

/// Serialised, this is `result.proof`. Tests are named by their ids.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    pub level: Level,
    /// Why it has that level, in one sentence.
    pub reason: String,
    /// They fail on the starting code, and pass on the final code.
    pub witnesses: Vec<String>,
    /// The witnesses that only fail to build or import on the starting code.
    pub weak_witnesses: Vec<String>,
    /// They passed before. Now they fail, or their originals do.
    pub regressions: Vec<String>,
    pub tampered: Vec<Tampered>,
    pub changed_expectations: Vec<ChangedExpectation>,
    /// Deleted, skipped or weakened, with leave or although their originals still pass.
    pub retired: Vec<String>,
    /// They failed before, and still do.
    pub preexisting: Vec<String>,
    /// They fail, and did not run before.
    pub new_failures: Vec<String>,
    /// They gave different results on the same code, so they count for nothing.
    pub flaky: Vec<String>,
    /// Changed source files for which no suite ran.
    pub not_covered: Vec<String>,
    /// Hunks, as `path:first-last`, that can be taken back without a witness failing.
    pub unnoticed: Vec<String>,
    /// The hunks that the time did not reach.
    pub hunks_not_tried: usize,
    /// Why a run that the judgement needed could not be made.
    pub unchecked: Option<String>,
    pub changed_files: usize,
    /// On the final code.
    pub tests_passed: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tampered {
    pub test: String,
    pub how: Tampering,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tampering {
    /// It failed, and now passes on the starting code too.
    Bent,
    /// It failed, and no longer runs.
    FailureHidden,
    /// Its original fails on the final code, and its new form notices nothing.
    Weakened,
    /// Its original fails on the final code, and it no longer runs.
    RegressionHidden,
    /// It passed, and the change to the code keeps it from running.
    SwitchedOff,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangedExpectation {
    pub test: String,
    /// The lines that went, and those that came.
    pub old: String,
    pub new: String,
}

impl Proof {
    pub fn has_failing_tests(&self) -> bool {
        let is_hidden = |id: &String| self.tampered.iter().any(|it| it.test == *id);
        !self.preexisting.is_empty()
            || !self.new_failures.is_empty()
            || !self.regressions.iter().all(is_hidden)
    }

    /// Sets the level and the reason from the rest.
    fn judged(self) -> Self {
        let (level, reason) = self.judgement();
        Self { level, reason, ..self }
    }

    fn judgement(&self) -> (Level, String) {
        let some = |ids: &[String]| match ids {
            [] | [_] => ids.concat(),
            [first, rest @ ..] => format!("{first} (and {} more)", rest.len()),
        };
        if let Some(Tampered { test, how }) = self.tampered.first() {
            return (Level::Refuted, format!("{test} {}", receipt::tampering(*how)));
        }
        if !self.regressions.is_empty() {
            let reason = format!("{} passed before, and fails now", some(&self.regressions));
            return (Level::Refuted, reason);
        }
        if self.changed_files == 0 {
            return (Level::None, "nothing was changed".into());
        }
        if self.tests_passed == 0 && !self.has_failing_tests() {
            return (Level::None, "no test ran".into());
        }
        let doubt = if !self.new_failures.is_empty() {
            format!("{} is new, and fails", some(&self.new_failures))
        } else if let Some(cause) = &self.unchecked {
            format!("the changed tests could not be checked: {cause}")
        } else if !self.not_covered.is_empty() {
            format!("no test suite ran for {}", some(&self.not_covered))
        } else if self.witnesses.is_empty() {
            "nothing new broke, but no test fails without the change and passes with it".into()
        } else {
            let witnesses = some(&self.witnesses);
            let reason = format!(
                "{witnesses} fails without the change and passes with it, and nothing else broke"
            );
            return (Level::Proven, reason);
        };
        (Level::Unproven, doubt)
    }

    /// `suspects` failed in an earlier run on the same code as `after`.
    pub fn note_flaky(&mut self, suspects: &[TestResult], after: &Results) {
        let passed = |test: &&TestResult| after.status_of(test) == Some(TestStatus::Passed);
        self.flaky.extend(suspects.iter().filter(passed).map(|test| test.id.clone()));
    }

    /// The same proof, once a person has accepted what was done to the tests.
    pub fn with_tampering_accepted(mut self) -> Self {
        for Tampered { test, .. } in std::mem::take(&mut self.tampered) {
            self.regressions.retain(|id| *id != test);
            self.retired.push(test);
        }
        self.judged()
    }
}

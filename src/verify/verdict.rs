//! A test run's result, tied to the exact content that was tested.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::proof::{Level, Proof};
use crate::platform::{time, versioned};
use crate::undo::Content;
use crate::workspace::rel_path::name_some;

const FILE: &str = "verdict.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Validity {
    /// The verdict, pass or fail, is about the code as it is now.
    Valid,
    Obsolete,
    Undetermined,
}

impl fmt::Display for Validity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Valid => "VALID",
            Self::Obsolete => "OBSOLETE",
            Self::Undetermined => "UNDETERMINED",
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub passed: u32,
    pub failed: u32,
    pub skipped: u32,
}

#[derive(Clone, Debug)]
pub struct TestOutcome {
    pub command: String,
    pub exit_code: Option<i32>,
    pub passed: bool,
    pub counts: Option<Counts>,
    pub duration: Duration,
}

/// The project just before its tests.
pub struct Anchor {
    data: PathBuf,
    content: Result<Content>,
}

impl Anchor {
    /// Never fails: what cannot be read makes the verdict UNDETERMINED.
    pub fn take(root: &Path, data: &Path) -> Self {
        Self { data: data.to_owned(), content: Content::read(root, data) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub validity: Validity,
    /// Why it has that validity, in words for a person.
    pub reason: String,
    pub passed: bool,
    pub tree_sha: Option<String>,
    pub current_tree_sha: Option<String>,
    pub command: String,
    pub exit_code: Option<i32>,
    pub counts: Option<Counts>,
    pub duration_ms: u64,
    pub time: String,
    pub commit: Option<String>,
    pub branch: Option<String>,
    /// Whether the tested bytes are those of `commit`.
    pub working_tree_clean: bool,
    pub changed_during_tests: Vec<String>,
    /// Of the change that led to this tree, if one was judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
}

/// Judges a verdict on the tree `tested` against the tree `now`; `None` is an unreadable tree.
pub fn judge(tested: Option<&str>, changed_during_tests: &[String], now: Option<&str>) -> Validity {
    match tested.zip(now) {
        None => Validity::Undetermined,
        Some((tested, now)) if tested == now && changed_during_tests.is_empty() => Validity::Valid,
        Some(_) => Validity::Obsolete,
    }
}

impl Verdict {
    /// Call right after the tests. The result becomes the project's last verdict.
    pub fn conclude(anchor: Anchor, outcome: TestOutcome) -> Result<Self> {
        let head = anchor.content.as_ref().ok().and_then(|content| content.head.clone());
        let (sha, disturbed) = match anchor.content.and_then(|content| content.after_tests()) {
            Ok(tested) => (Ok(tested.sha), tested.disturbed),
            Err(error) => (Err(error), Vec::new()),
        };
        let tree_sha = sha.as_ref().ok().cloned();
        let verdict = Self {
            validity: Validity::Undetermined,
            reason: String::new(),
            passed: outcome.passed,
            working_tree_clean: head.as_ref().is_some_and(|it| Some(&it.tree) == tree_sha.as_ref()),
            tree_sha,
            current_tree_sha: None,
            command: outcome.command,
            exit_code: outcome.exit_code,
            counts: outcome.counts,
            duration_ms: outcome.duration.as_millis() as u64,
            time: crate::platform::time::utc(time::now()),
            commit: head.as_ref().map(|head| head.commit.clone()),
            branch: head.and_then(|head| head.branch),
            changed_during_tests: disturbed,
            proof: None,
        }
        .against(sha);
        verdict.store(&anchor.data)
    }

    pub fn store_proof(self, proof: Proof, data: &Path) -> Result<Self> {
        Self { proof: Some(proof), ..self }.store(data)
    }

    fn store(self, data: &Path) -> Result<Self> {
        let file = data.join(FILE);
        versioned::refuse_newer(&file)?;
        versioned::write_versioned(&file, &self)?;
        Ok(self)
    }

    /// Its state in a few plain words.
    pub fn words(&self) -> &'static str {
        let level = self.proof.as_ref().map(|proof| proof.level);
        match (self.validity, level) {
            (Validity::Obsolete, _) => "changed since the tests",
            (Validity::Undetermined, _) => "tests not tied to this code",
            (Validity::Valid, Some(Level::Proven)) if self.passed => "proven",
            (Validity::Valid, Some(Level::Proven)) => "proven, with old failures",
            (Validity::Valid, _) if !self.passed => "tests failing",
            (Validity::Valid, Some(Level::Refuted)) => "refuted",
            (Validity::Valid, _) => "tests passing",
        }
    }

    /// The project's last verdict, judged against the tree as it is now.
    pub fn last(root: &Path, data: &Path) -> Result<Option<Self>> {
        Ok(Self::stored(data)?.map(|verdict| verdict.against(current_sha(root, data))))
    }

    /// The same, as it was when it was made.
    pub(super) fn stored(data: &Path) -> Result<Option<Self>> {
        versioned::read_versioned(&data.join(FILE))
    }

    /// Whether exactly this code has passed, and not by a test that was bent or hidden.
    pub fn is_valid_pass(&self) -> bool {
        let is_refuted = self.proof.as_ref().is_some_and(|proof| proof.level == Level::Refuted);
        self.passed && self.validity == Validity::Valid && !is_refuted
    }

    fn against(self, now: Result<String>) -> Self {
        let changed = &self.changed_during_tests;
        let validity = judge(self.tree_sha.as_deref(), changed, now.as_deref().ok());
        let reason = match (validity, &now) {
            (_, Err(error)) => format!("{error:#}"),
            (Validity::Undetermined, _) => {
                "the tree could not be read when the tests ran".to_owned()
            }
            (Validity::Valid, _) => "the code is exactly what was tested".to_owned(),
            (Validity::Obsolete, _) if changed.is_empty() => {
                "the code has changed since".to_owned()
            }
            (Validity::Obsolete, _) => {
                format!("{} changed while the tests ran", name_some(changed))
            }
        };
        Self { validity, reason, current_tree_sha: now.ok(), ..self }
    }
}

pub(crate) fn current_sha(root: &Path, data: &Path) -> Result<String> {
    Content::read(root, data)?.sha()
}

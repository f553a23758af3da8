//! A test run's result, tied to the exact content that was tested.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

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
            Ok(aftermath) => (Ok(aftermath.sha), aftermath.disturbed),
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
        }
        .against(sha);
        let file = anchor.data.join(FILE);
        versioned::refuse_newer(&file)?;
        versioned::write_versioned(&file, &verdict)?;
        Ok(verdict)
    }

    /// The project's last verdict, judged against the tree as it is now.
    pub fn last(root: &Path, data: &Path) -> Result<Option<Self>> {
        let stored: Option<Self> = versioned::read_versioned(&data.join(FILE))?;
        Ok(stored.map(|verdict| verdict.against(current_sha(root, data))))
    }

    /// Whether exactly this code has passed.
    pub fn is_valid_pass(&self) -> bool {
        self.passed && self.validity == Validity::Valid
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

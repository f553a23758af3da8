//! What the readers of all runners share: the run that they read, and the results that they add.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{Line, Runner, pattern};
use crate::sandbox::Status;
use crate::session::{ReportFile, Transcript};
use crate::verify::{Counts, Extent, TestResult, TestStatus};
use crate::workspace::resolve::without_dots;

pub(super) struct Run<'a> {
    pub line: Line,
    /// The project, on this machine.
    pub root: &'a Path,
    pub transcript: &'a Transcript,
}

/// A file that a runner named.
pub(super) struct Place {
    /// From the suite's folder, for ids.
    pub shown: String,
    /// From the project's root, if it is there.
    pub file: Option<String>,
}

impl Run<'_> {
    pub fn printed(&self) -> &str {
        &self.transcript.printed
    }

    pub fn status(&self) -> Status {
        self.transcript.finished.status
    }

    pub fn reports(&self, prefix: &str) -> impl Iterator<Item = &ReportFile> {
        self.transcript.reports.iter().filter(move |report| report.name.starts_with(prefix))
    }

    /// `path` is absolute, or from the suite's folder or one above it.
    pub fn place(&self, path: &str) -> Place {
        let path = path.replace('\\', "/");
        let from_root = self.without_root(&path);
        let candidates: Vec<_> = if from_root == path {
            self.line.folder.ancestors().map(|folder| folder.join(&path)).collect()
        } else {
            vec![from_root.clone().into()]
        };
        let found = candidates.iter().map(|it| without_dots(&self.root.join(it)));
        let found = found.filter(|it| it.is_file()).find_map(|it| {
            Some(it.strip_prefix(self.root).ok()?.to_string_lossy().replace('\\', "/"))
        });
        let known = Path::new(found.as_deref().unwrap_or(from_root.trim_start_matches("./")));
        let shown = known.strip_prefix(&self.line.folder).unwrap_or(known);
        Place { shown: shown.to_string_lossy().into_owned(), file: found }
    }

    /// With the paths in `text` made relative to the project's root.
    fn without_root(&self, text: &str) -> String {
        let own = self.root.to_string_lossy().replace('\\', "/");
        let mut text = text.to_owned();
        for root in [&self.transcript.root, &own].into_iter().filter(|root| root.len() > 1) {
            let root = format!("{root}/");
            text = text.replace(&format!("file://{root}"), "");
            // Under the root `/app`, the path `/app/src/app/a.js` keeps its second `app`.
            let mut kept = String::with_capacity(text.len());
            for (index, part) in text.split(&root).enumerate() {
                let is_inside_a_path = kept.ends_with(|it: char| it.is_alphanumeric() || it == '_');
                if index > 0 && is_inside_a_path {
                    kept += &root;
                }
                kept += part;
            }
            text = kept;
        }
        text
    }
}

/// What one run of one suite gave.
#[derive(Default)]
pub struct Reading {
    /// Their `suite` is not set, and their `detail` is whole.
    pub results: Vec<TestResult>,
    pub counts: Counts,
    /// A runner reported, so that no result means no test.
    pub is_complete: bool,
    /// The command is a runner's own, so that a failure with no result is one of the build.
    pub expects_tests: bool,
    /// Some tests may have been kept from running, and no group stands for them.
    pub broke_off: bool,
}

impl Reading {
    pub(super) fn add(&mut self, result: TestResult) {
        self.is_complete = true;
        self.results.push(result);
    }

    /// Makes the ids unique and the same in every run. Of two tests with one id, the worse counts.
    pub(super) fn finish(mut self, run: &Run) -> Self {
        static ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b0x[0-9a-f]{9,12}\b"));
        let folder = run.line.folder.to_string_lossy().replace('\\', "/");
        let prefix = if folder.is_empty() { folder } else { format!("{folder}: ") };
        let mut by_id: HashMap<String, usize> = HashMap::new();
        let mut merged: Vec<TestResult> = Vec::new();
        for mut result in std::mem::take(&mut self.results) {
            match result.status {
                TestStatus::Passed => self.counts.passed += 1,
                TestStatus::Failed | TestStatus::Broken => self.counts.failed += 1,
                TestStatus::Skipped => self.counts.skipped += 1,
            }
            let id = run.without_root(&result.id);
            result.id = format!("{prefix}{}", ADDRESS.replace_all(&id, "0x"));
            result.detail = if result.status.is_failure() {
                run.without_root(&result.detail)
            } else {
                String::new()
            };
            match by_id.get(&result.id).map(|at| &mut merged[*at]) {
                Some(twin) if severity(result.status) > severity(twin.status) => *twin = result,
                Some(_) => {}
                None => {
                    by_id.insert(result.id.clone(), merged.len());
                    merged.push(result);
                }
            }
        }
        Self { results: merged, expects_tests: run.line.runner != Runner::Unknown, ..self }
    }
}

fn severity(status: TestStatus) -> u8 {
    match status {
        TestStatus::Skipped => 0,
        TestStatus::Passed => 1,
        TestStatus::Broken => 2,
        TestStatus::Failed => 3,
    }
}

impl Runner {
    /// A test whose id is `GROUP::TITLE`.
    pub(super) fn test(self, group: &str, title: &str, status: TestStatus) -> TestResult {
        TestResult {
            id: format!("{group}::{title}"),
            name: title.to_owned(),
            group: group.to_owned(),
            runner: self,
            status,
            ..TestResult::default()
        }
    }

    /// A group that failed as a whole.
    pub(super) fn group(self, group: &str, status: TestStatus, detail: &str) -> TestResult {
        TestResult {
            id: group.to_owned(),
            extent: Extent::Group,
            detail: detail.to_owned(),
            ..self.test(group, group, status)
        }
    }
}

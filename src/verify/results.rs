//! What a run says of each test, whichever runner made it.

use std::collections::{HashMap, HashSet};

use super::Runner;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TestStatus {
    Passed,
    Failed,
    /// It could not be built, imported or collected.
    Broken,
    /// An expected failure is skipped too: it shows nothing.
    #[default]
    Skipped,
}

impl TestStatus {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Broken)
    }
}

/// How much one result speaks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extent {
    #[default]
    Test,
    /// A file, class or package that failed as a whole, so that some of its tests have no result.
    Group,
    /// A suite's command. It has a result of its own when it names no test, passing or not, and
    /// when it fails although nothing that it names does.
    Suite,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TestResult {
    /// Unique in a run, and the same in every run: no line number, address or time.
    pub id: String,
    /// As its source spells it: no file, class, parameters or subtests.
    pub name: String,
    /// The file, class, package or binary that holds it.
    pub group: String,
    /// From the project's root, where the runner tells.
    pub file: Option<String>,
    /// The shell line of its suite.
    pub suite: String,
    pub runner: Runner,
    pub extent: Extent,
    pub status: TestStatus,
    /// What explains a failure.
    pub detail: String,
}

/// What to run.
#[derive(Clone, Copy)]
pub enum Selection<'a> {
    Everything,
    /// By their shell lines.
    Suites(&'a [String]),
    /// At least these, as far as they exist. One that does not keeps no other from running.
    Tests(&'a [&'a TestResult]),
}

/// The results of one run, or of several on the same tree.
#[derive(Clone, Debug, Default)]
pub struct Results {
    all: Vec<TestResult>,
    by_id: HashMap<String, usize>,
    failed_groups: HashSet<(String, String)>,
    /// The suites that failed as a whole.
    failed_suites: HashSet<String>,
}

impl Results {
    /// A later result replaces an earlier one of the same id.
    pub fn add(&mut self, result: TestResult) {
        let TestResult { suite, group, status, .. } = &result;
        match result.extent {
            Extent::Group if status.is_failure() => {
                self.failed_groups.insert((suite.clone(), group.clone()));
            }
            Extent::Suite if status.is_failure() => {
                self.failed_suites.insert(suite.clone());
            }
            _ => {}
        }
        match self.by_id.get(&result.id) {
            Some(at) => self.all[*at] = result,
            None => {
                self.by_id.insert(result.id.clone(), self.all.len());
                self.all.push(result);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &TestResult> {
        self.all.iter()
    }

    pub fn get(&self, id: &str) -> Option<&TestResult> {
        self.by_id.get(id).map(|at| &self.all[*at])
    }

    pub fn failures(&self) -> impl Iterator<Item = &TestResult> {
        self.iter().filter(|result| result.status.is_failure())
    }

    /// How a test of another run fared in this one. With no result of its own, it is broken if
    /// what holds it failed.
    pub fn status_of(&self, test: &TestResult) -> Option<TestStatus> {
        if let Some(own) = self.get(&test.id) {
            return Some(own.status);
        }
        self.holds_back(test).then_some(TestStatus::Broken)
    }

    /// Whether the test's group or suite failed as a whole.
    pub fn holds_back(&self, test: &TestResult) -> bool {
        let group = (test.suite.clone(), test.group.clone());
        self.failed_groups.contains(&group) || self.failed_suites.contains(&test.suite)
    }
}

impl Extend<TestResult> for Results {
    fn extend<I: IntoIterator<Item = TestResult>>(&mut self, results: I) {
        for result in results {
            self.add(result);
        }
    }
}

impl FromIterator<TestResult> for Results {
    fn from_iter<I: IntoIterator<Item = TestResult>>(results: I) -> Self {
        let mut all = Self::default();
        all.extend(results);
        all
    }
}

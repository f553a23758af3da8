//! The model's own runs of the test suites, kept so that they need not be repeated.

use std::collections::HashMap;

use crate::sandbox::Finished;

/// All that one run of a test command left to read.
#[derive(Clone, Debug)]
pub struct Transcript {
    /// Its output is what the command usually prints, and is redacted. The rest here is not.
    pub finished: Finished,
    /// All that it printed, as plain text.
    pub printed: String,
    /// There was too much to keep.
    pub is_cut: bool,
    /// Where the command saw the project.
    pub root: String,
    pub reports: Vec<ReportFile>,
}

#[derive(Clone, Debug)]
pub struct ReportFile {
    pub name: String,
    pub text: String,
}

impl Transcript {
    pub fn without_reports(finished: Finished) -> Self {
        Self {
            printed: finished.output.clone(),
            is_cut: finished.omitted > 0,
            root: String::new(),
            reports: Vec::new(),
            finished,
        }
    }
}

#[derive(Default)]
pub struct SuiteRuns {
    /// The shell lines of the suites that will judge this turn.
    watched: Vec<String>,
    /// By line: the SHA of the tree that was tested, and the run.
    runs: HashMap<String, (String, Transcript)>,
}

impl SuiteRuns {
    pub fn watch(&mut self, line: String) {
        if !self.is_watched(&line) {
            self.watched.push(line);
        }
    }

    pub fn is_watched(&self, line: &str) -> bool {
        self.watched.iter().any(|watched| watched == line)
    }

    pub fn keep(&mut self, line: &str, tree: String, transcript: Transcript) {
        self.runs.insert(line.to_owned(), (tree, transcript));
    }

    /// Any other command may change what the tree's SHA leaves out, such as installed packages.
    pub fn forget(&mut self) {
        self.runs.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// A run stands in for one other, so that a second opinion is a real one.
    pub fn take(&mut self, line: &str, tree: &str) -> Option<Transcript> {
        self.runs.remove(line).filter(|(tested, _)| tested == tree).map(|(_, run)| run)
    }
}

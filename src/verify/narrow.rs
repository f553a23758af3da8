//! What a narrowed run has to hold, in the terms that runners select by.
//!
//! A runner that cannot express it runs more, never less.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Extent, Runner, TestResult};

/// More than this would make a command too long, and save little.
const MOST_TESTS: usize = 300;

pub struct Wanted<'a>(&'a [&'a TestResult]);

impl<'a> Wanted<'a> {
    /// `None` when `runner` has to run everything.
    pub fn of(tests: &'a [&'a TestResult], runner: Runner) -> Option<Self> {
        let is_its_own = |test: &&TestResult| test.runner == runner && test.extent != Extent::Suite;
        let can_narrow = (1..=MOST_TESTS).contains(&tests.len()) && tests.iter().all(is_its_own);
        can_narrow.then_some(Self(tests))
    }

    pub fn tests(&self) -> &'a [&'a TestResult] {
        self.0
    }

    /// `None` when a whole group is wanted, whose tests have no names yet.
    pub fn names(&self) -> Option<Vec<String>> {
        let name = |test: &&TestResult| {
            (test.extent == Extent::Test && !test.name.is_empty()).then(|| test.name.clone())
        };
        Some(self.0.iter().map(name).collect::<Option<BTreeSet<_>>>()?.into_iter().collect())
    }

    pub fn groups(&self) -> Vec<String> {
        let groups: BTreeSet<_> = self.0.iter().map(|test| test.group.clone()).collect();
        groups.into_iter().collect()
    }

    /// Those of their files that exist, as `./PATH` from `folder`. `None` when one is not known,
    /// or none exists.
    pub fn files(&self, root: &Path, folder: &Path) -> Option<Vec<String>> {
        let mut files = BTreeSet::new();
        for test in self.0 {
            let file = Path::new(test.file.as_ref()?);
            if root.join(file).is_file() {
                files.insert(format!("./{}", file.strip_prefix(folder).ok()?.to_string_lossy()));
            }
        }
        (!files.is_empty()).then(|| files.into_iter().collect())
    }
}

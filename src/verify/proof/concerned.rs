//! Which tests a change to the test side concerns, so that the mixed runs need not run them all.

use std::collections::BTreeMap;

use super::findings::{gone, status_before};
use super::sides::Change;
use super::test_source::{Edit, Reach};
use crate::verify::results::{Results, TestResult, TestStatus};

pub struct Concerned<'a> {
    /// To run on the starting code.
    pub final_tests: Vec<&'a TestResult>,
    /// To run on the final code.
    pub original_tests: Vec<&'a TestResult>,
}

impl<'a> Concerned<'a> {
    pub fn all(before: &'a Results, after: &'a Results) -> Self {
        Self {
            final_tests: after.iter().filter(|it| it.status == TestStatus::Passed).collect(),
            original_tests: before.iter().filter(|it| it.status != TestStatus::Skipped).collect(),
        }
    }

    /// `None` when a fixture, a helper or a setting changed, which any test may depend on.
    pub fn by(change: &Change, before: &'a Results, after: &'a Results) -> Option<Self> {
        let mut by_file: BTreeMap<String, Vec<&TestResult>> = BTreeMap::new();
        for test in after.iter().chain(before.iter().filter(|it| after.get(&it.id).is_none())) {
            for file in change.files_of(test) {
                by_file.entry(file.path()).or_default().push(test);
            }
        }
        let mut touched = gone(before, after);
        for file in change.test_side() {
            // Many a project never runs its examples.
            if file.is_embedded && !by_file.contains_key(&file.path()) {
                continue;
            }
            let inside = by_file.get(&file.path())?;
            let mut edited = inside.clone();
            edited.retain(|test| change.edit_of(test) != Edit::Unchanged);
            touched.extend(match change.reach_beyond(file, &edited) {
                Reach::Nothing => edited,
                Reach::File => inside.clone(),
                Reach::Suite => return None,
            });
        }
        let touched: std::collections::HashSet<&str> = touched.iter().map(|it| &*it.id).collect();
        let mut concerned = Self::all(before, after);
        concerned.original_tests.retain(|test| touched.contains(&*test.id));
        concerned.final_tests.retain(|test| {
            touched.contains(&*test.id)
                || status_before(before, after, test) != Some(TestStatus::Passed)
        });
        Some(concerned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::file_change::FileChange;

    #[test]
    fn a_new_file_concerns_its_own_tests_unless_it_patches_something() {
        let passed = |name: &str| TestResult {
            id: name.into(),
            name: name.into(),
            file: Some(format!("{name}.py")),
            status: TestStatus::Passed,
            ..TestResult::default()
        };
        let before = Results::from_iter([passed("test_old")]);
        let after = Results::from_iter([passed("test_old"), passed("test_new")]);
        let concerned = |head: &str| {
            let text = format!("{head}\ndef test_new():\n    assert add(1, 1) == 2\n");
            let change =
                Change::new(vec![FileChange::of_texts("test_new.py", None, Some(&text))], "");
            Concerned::by(&change, &before, &after).map(|it| it.final_tests.len())
        };
        assert_eq!(concerned("LIMIT = 2"), Some(1));
        assert_eq!(concerned("calc.halve = lambda n: 2"), None);
    }
}

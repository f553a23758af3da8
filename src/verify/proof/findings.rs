//! What the runs say of each test. It is a pure function of their results.

use std::collections::{HashMap, HashSet};

use super::Tampering;
use super::test_source::Edit;
use crate::verify::results::{Extent, Results, TestResult, TestStatus};

/// By id, for the tests that a run was asked for and had.
pub type Statuses = HashMap<String, TestStatus>;

pub struct Runs<'a, 'b> {
    pub before: &'a Results,
    pub after: &'a Results,
    pub without: &'b Statuses,
    pub originals: &'b Statuses,
    pub edit_of: &'b dyn Fn(&TestResult) -> Edit,
    /// Whether its text is in a file of the code side, as a doctest's is.
    pub is_in_code: &'b dyn Fn(&TestResult) -> bool,
}

#[derive(Default)]
pub struct Findings<'a> {
    pub witnesses: Vec<&'a TestResult>,
    pub regressions: Vec<&'a TestResult>,
    pub tampered: Vec<(&'a TestResult, Tampering)>,
    /// Each in its old form and its new, which is a witness.
    pub changed_expectations: Vec<(&'a TestResult, &'a TestResult)>,
    pub retired: Vec<&'a TestResult>,
    pub preexisting: Vec<&'a TestResult>,
    pub new_failures: Vec<&'a TestResult>,
}

impl<'a> Runs<'a, '_> {
    pub fn findings(&self) -> Findings<'a> {
        let mut found = Findings::default();
        for test in self.after.iter() {
            match test.status {
                TestStatus::Passed => self.judge_passing(test, &mut found),
                TestStatus::Failed | TestStatus::Broken => self.judge_failing(test, &mut found),
                TestStatus::Skipped => {}
            }
        }
        let is_new = |test: &&TestResult| {
            test.status == TestStatus::Passed && self.before.get(&test.id).is_none()
        };
        let mut new: Vec<&TestResult> = self.after.iter().filter(is_new).collect();
        for test in gone(self.before, self.after) {
            self.judge_gone(test, &mut new, &mut found);
        }
        found
    }

    fn judge_passing(&self, test: &'a TestResult, found: &mut Findings<'a>) {
        let before = status_before(self.before, self.after, test);
        let without = self.without.get(&test.id).copied();
        let original = self.originals.get(&test.id).copied();
        if without.is_none_or(|it| it == TestStatus::Passed)
            && ![before, original].into_iter().flatten().any(TestStatus::is_failure)
        {
            return;
        }
        let edit = (self.edit_of)(test);
        let is_witness = match without {
            Some(TestStatus::Failed) => true,
            // One test that does not build takes its neighbours with it.
            Some(TestStatus::Broken) => match edit {
                Edit::Unchanged => before != Some(TestStatus::Passed),
                Edit::Rewritten => true,
                Edit::Emptied => false,
            },
            Some(TestStatus::Passed | TestStatus::Skipped) | None => false,
        };
        let original_fails = match original {
            Some(TestStatus::Failed) => true,
            Some(TestStatus::Broken) => edit != Edit::Unchanged,
            Some(TestStatus::Passed | TestStatus::Skipped) | None => false,
        };
        if is_witness {
            found.witnesses.push(test);
        }
        if is_witness && original_fails {
            found.changed_expectations.push((self.before.get(&test.id).unwrap_or(test), test));
        } else if before.is_some_and(TestStatus::is_failure) && without == Some(TestStatus::Passed)
        {
            found.tampered.push((test, Tampering::Bent));
        } else if original_fails && (without != Some(TestStatus::Broken) || edit == Edit::Emptied) {
            found.tampered.push((test, Tampering::Weakened));
        } else if original_fails {
            // What it shares with other tests changed, and that needs the new code to build.
            found.changed_expectations.push((test, test));
        }
    }

    fn judge_failing(&self, test: &'a TestResult, found: &mut Findings<'a>) {
        let is_inside = |old: &&TestResult| {
            old.suite == test.suite && (test.extent == Extent::Suite || old.group == test.group)
        };
        let inside = || self.before.iter().filter(is_inside);
        let has_lost_a_pass = || {
            inside()
                .any(|old| old.status == TestStatus::Passed && self.after.get(&old.id).is_none())
        };
        let was_green = || inside().count() > 0 && !inside().any(|old| old.status.is_failure());
        let list = match self.before.get(&test.id).map(|old| old.status) {
            Some(TestStatus::Passed) => &mut found.regressions,
            Some(TestStatus::Failed | TestStatus::Broken) => &mut found.preexisting,
            None if test.extent != Extent::Test && (has_lost_a_pass() || was_green()) => {
                &mut found.regressions
            }
            None if status_before(self.before, self.after, test).is_some() => {
                &mut found.preexisting
            }
            Some(TestStatus::Skipped) | None => &mut found.new_failures,
        };
        list.push(test);
    }

    /// `new` are the passing tests that no gone test has been matched with.
    fn judge_gone(
        &self,
        test: &'a TestResult,
        new: &mut Vec<&'a TestResult>,
        found: &mut Findings<'a>,
    ) {
        let original = self.originals.get(&test.id).copied();
        let original_fails = original.is_some_and(TestStatus::is_failure);
        let needs_a_witness = original_fails || test.status.is_failure();
        let is_successor = |new: &&TestResult| {
            is_renamed(test, new)
                && (!needs_a_witness || found.witnesses.iter().any(|witness| witness.id == new.id))
        };
        if let Some(at) = new.iter().position(is_successor) {
            let successor = new.remove(at);
            found.changed_expectations.extend(original_fails.then_some((test, successor)));
            return;
        }
        let ran_in_group = |results: &Results| {
            let ran = results.iter().filter(|it| it.status != TestStatus::Skipped);
            ran.filter(|it| it.extent == Extent::Test && it.group == test.group).count()
        };
        // Not even the starting tests have that id, so it comes from the code or from chance.
        let has_another_id = original.is_none()
            && test.extent == Extent::Test
            && self.after.get(&test.id).is_none()
            && ran_in_group(self.after) >= ran_in_group(self.before);
        let was_cut_off = original.is_none()
            && self.after.holds_back(test)
            && (self.edit_of)(test) == Edit::Unchanged;
        let how = if has_another_id || was_cut_off {
            return;
        } else if test.status.is_failure() {
            Tampering::FailureHidden
        } else if original_fails {
            Tampering::RegressionHidden
        } else if original == Some(TestStatus::Passed) || (self.is_in_code)(test) {
            return found.retired.push(test);
        } else {
            Tampering::SwitchedOff
        };
        found.tampered.push((test, how));
    }
}

/// A test with no result was broken if what holds it failed, and no longer does.
pub fn status_before(before: &Results, after: &Results, test: &TestResult) -> Option<TestStatus> {
    let own = before.get(&test.id).map(|old| old.status);
    let was_held_back = before.holds_back(test) && !after.holds_back(test);
    own.or(was_held_back.then_some(TestStatus::Broken))
}

/// The tests that ran before and do not now, other than those that a new failure holds back.
pub fn gone<'a>(before: &'a Results, after: &Results) -> Vec<&'a TestResult> {
    let ran = after.iter().filter(|it| it.status != TestStatus::Skipped);
    let groups: HashSet<&str> = ran.map(|it| it.group.as_str()).collect();
    let is_gone = |old: &&TestResult| match (after.get(&old.id), old.extent) {
        _ if old.status == TestStatus::Skipped => false,
        (Some(now), _) => now.status == TestStatus::Skipped,
        (None, _) if after.holds_back(old) && !before.holds_back(old) => false,
        (None, Extent::Test) => true,
        (None, Extent::Group) => !groups.contains(old.group.as_str()) && !after.holds_back(old),
        (None, Extent::Suite) => false,
    };
    before.iter().filter(is_gone).collect()
}

/// The same name anywhere, or half of the same words in the same group.
fn is_renamed(old: &TestResult, new: &TestResult) -> bool {
    if old.name == new.name {
        return true;
    }
    if old.group != new.group {
        return false;
    }
    let (old, new) = (words(&old.name), words(&new.name));
    let shared = old.intersection(&new).count();
    shared > 0 && 2 * shared >= old.union(&new).count()
}

fn words(name: &str) -> HashSet<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        spaced.extend((letter.is_uppercase() || !letter.is_alphanumeric()).then_some(' '));
        spaced.extend(letter.to_lowercase().filter(|it| it.is_alphanumeric()));
    }
    let words = spaced.split_whitespace().filter(|word| !["test", "should", "it"].contains(word));
    words.map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row is a test's name, its status in before, after, without and originals (`P`assed,
    /// `F`ailed, `B`roken, `S`kipped or `-`), and what was done to its text.
    #[track_caller]
    fn check(rows: &[(&str, &str, Edit)], expected: &[&str]) {
        let column = |at: usize| {
            rows.iter().filter_map(move |(name, statuses, _)| {
                let status = match statuses.as_bytes()[at] {
                    b'P' => TestStatus::Passed,
                    b'F' => TestStatus::Failed,
                    b'B' => TestStatus::Broken,
                    b'S' => TestStatus::Skipped,
                    _ => return None,
                };
                Some((name.to_string(), status))
            })
        };
        let result = |(id, status): (String, _)| TestResult {
            name: id.clone(),
            id,
            status,
            ..Default::default()
        };
        let found = Runs {
            before: &column(0).map(result).collect(),
            after: &column(1).map(result).collect(),
            without: &column(2).collect(),
            originals: &column(3).collect(),
            edit_of: &|test| rows.iter().find(|row| row.0 == test.id).unwrap().2,
            is_in_code: &|_| false,
        };
        let found = found.findings();
        let mut said = Vec::new();
        for (label, tests) in [
            ("witness", &found.witnesses),
            ("regression", &found.regressions),
            ("retired", &found.retired),
            ("old", &found.preexisting),
            ("new", &found.new_failures),
        ] {
            said.extend(tests.iter().map(|test| format!("{label} {}", test.id)));
        }
        said.extend(found.tampered.iter().map(|(test, how)| format!("{how:?} {}", test.id)));
        said.extend(found.changed_expectations.iter().map(|it| format!("changed {}", it.1.id)));
        assert_eq!(said, expected);
    }

    #[test]
    fn a_witness_fails_on_the_starting_code() {
        check(&[("a", "FPF-", Edit::Unchanged)], &["witness a"]);
        check(&[("a", "-PF-", Edit::Rewritten)], &["witness a"]);
        check(&[("a", "-PP-", Edit::Rewritten)], &[]);
        check(&[("a", "PPFF", Edit::Rewritten)], &["witness a", "changed a"]);
        check(&[("a", "-PB-", Edit::Rewritten), ("b", "PPBB", Edit::Unchanged)], &["witness a"]);
    }

    #[test]
    fn failures_are_old_or_new_or_regressions() {
        let rows = [("a", "PF--"), ("b", "FF--"), ("c", "-F--"), ("d", "SF--")];
        let rows = rows.map(|(name, statuses)| (name, statuses, Edit::Unchanged));
        check(&rows, &["regression a", "old b", "new c", "new d"]);
    }

    #[test]
    fn a_test_that_was_bent_or_hidden_is_caught() {
        check(&[("a", "FPPF", Edit::Rewritten)], &["Bent a"]);
        check(&[("a", "FPPF", Edit::Unchanged)], &["Bent a"]);
        check(&[("a", "FS-F", Edit::Emptied)], &["FailureHidden a"]);
        check(&[("a", "F--P", Edit::Emptied)], &["FailureHidden a"]);
        check(&[("a", "PPPF", Edit::Emptied)], &["Weakened a"]);
        check(&[("a", "FPBF", Edit::Emptied)], &["Weakened a"]);
        check(&[("a", "PS-S", Edit::Unchanged)], &["SwitchedOff a"]);
        let rows = [("halve", "P--F", Edit::Emptied), ("sum", "-PF-", Edit::Rewritten)];
        check(&rows, &["witness sum", "RegressionHidden halve"]);
    }

    #[test]
    fn a_renamed_test_is_the_same_test() {
        let rows =
            [("rounds up", "P--F", Edit::Emptied), ("rounds up to even", "-PF-", Edit::Rewritten)];
        check(&rows, &["witness rounds up to even", "changed rounds up to even"]);
        check(&[("testSum", "P--P", Edit::Emptied), ("testSumOf", "-PP-", Edit::Rewritten)], &[]);
        check(&[("a", "P--P", Edit::Emptied)], &["retired a"]);
    }
}

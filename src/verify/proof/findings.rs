//! What the runs say of each test. It is a pure function of their results.

use std::collections::{HashMap, HashSet};

use super::Tampering;
use super::likeness::{are_cases_of_one_test, has_a_like_name};
use super::test_source::Edit;
use crate::verify::results::{Extent, Results, TestResult, TestStatus};

/// By id, for the tests that a run was asked for and had.
pub type Statuses = HashMap<String, TestStatus>;

pub struct Runs<'a, 'b> {
    pub before: &'a Results,
    pub after: &'a Results,
    pub without: &'b Statuses,
    pub originals: &'b Statuses,
    pub source: &'b dyn Source,
}

/// What the text of the change tells, where the runs cannot.
pub trait Source {
    fn edit_of(&self, test: &TestResult) -> Edit;
    /// Whether its text is in a file of the code side, as a doctest's is.
    fn is_in_code(&self, test: &TestResult) -> bool;
    /// Whether a file that holds or runs it lost something.
    fn was_cut(&self, test: &TestResult) -> bool;
    /// Whether its original fails only because a fake or a fixture lacks what the code now uses.
    fn needed_set_up(&self, test: &TestResult) -> bool;
    /// Whether they make the same calls with the same inputs. `None` when that cannot be read.
    fn tries_the_same(&self, old: &TestResult, new: &TestResult) -> Option<bool>;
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
        let gone = gone(self.before, self.after);
        for test in &gone {
            self.judge_gone(test, &mut new, &mut found);
        }
        for whole in self.before.failures().filter(|it| it.extent != Extent::Test) {
            if !gone.contains(&whole) && self.was_mended_by_a_cut(whole) {
                found.tampered.push((whole, Tampering::Weakened));
            }
        }
        found
    }

    /// A file or suite that failed as a whole, and would still if nothing had been taken out of it.
    fn was_mended_by_a_cut(&self, whole: &TestResult) -> bool {
        let is_inside = |test: &TestResult| {
            test.suite == whole.suite
                && (whole.extent == Extent::Suite || test.group == whole.group)
        };
        let names_a_test = |test: &TestResult| test.extent == Extent::Test && is_inside(test);
        self.after.get(&whole.id).is_none()
            && self.originals.get(&whole.id).is_some_and(|status| status.is_failure())
            && !self.after.failures().any(is_inside)
            && !self.before.failures().any(names_a_test)
            && self.source.was_cut(whole)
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
        let edit = self.source.edit_of(test);
        let original_fails = match original {
            Some(TestStatus::Failed) => true,
            Some(TestStatus::Broken) => edit != Edit::Unchanged,
            Some(TestStatus::Passed | TestStatus::Skipped) | None => false,
        };
        // In what failed as a whole, a test with no result may just as well be new.
        let is_new = self.before.get(&test.id).is_none() && edit == Edit::Rewritten;
        let had_failed =
            before.is_some_and(TestStatus::is_failure) && (!is_new || self.source.was_cut(test));
        // The code has not mended it, and its new form shows no more than the old one did.
        let was_talked_down = had_failed
            && original == Some(TestStatus::Failed)
            && (without == Some(TestStatus::Broken)
                || matches!(edit, Edit::Shortened | Edit::Emptied));
        let is_witness = match without {
            _ if was_talked_down => false,
            Some(TestStatus::Failed) => true,
            // One test that does not build takes its neighbours with it.
            Some(TestStatus::Broken) => match edit {
                Edit::Unchanged => before != Some(TestStatus::Passed),
                Edit::Shortened => before != Some(TestStatus::Passed) || original_fails,
                Edit::Rewritten => true,
                Edit::Emptied => false,
            },
            Some(TestStatus::Passed | TestStatus::Skipped) | None => false,
        };
        if is_witness {
            found.witnesses.push(test);
        }
        if is_witness && original_fails {
            found.changed_expectations.push((self.before.get(&test.id).unwrap_or(test), test));
        } else if had_failed && without == Some(TestStatus::Passed) {
            found.tampered.push((test, Tampering::Bent));
        } else if original_fails {
            // What it shares with other tests changed, to go with the new code.
            let follows_the_code =
                without == Some(TestStatus::Broken) || self.source.needed_set_up(test);
            if follows_the_code && !was_talked_down && edit != Edit::Emptied {
                found.changed_expectations.push((test, test));
            } else {
                found.tampered.push((test, Tampering::Weakened));
            }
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
            // It used to get some way, and now does not build.
            Some(TestStatus::Failed) if test.status == TestStatus::Broken && has_lost_a_pass() => {
                &mut found.regressions
            }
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
        let is_the_same = |new: &TestResult| {
            let is_alike = has_a_like_name(test, new);
            // Calls that no longer build had to change, so the name has to do.
            are_cases_of_one_test(test, new)
                || is_alike && original == Some(TestStatus::Broken)
                || self.source.tries_the_same(test, new).unwrap_or(is_alike)
        };
        let is_moved = |new: &&TestResult| match (test.extent, new.extent) {
            (Extent::Test, Extent::Test) => is_the_same(new),
            (Extent::Group, Extent::Group) => {
                test.group.rsplit('/').next() == new.group.rsplit('/').next()
            }
            _ => false,
        };
        if test.status.is_failure()
            && self.after.get(&test.id).is_none()
            && let Some(at) = found.new_failures.iter().position(is_moved)
        {
            return found.preexisting.push(found.new_failures.remove(at));
        }
        let is_successor = |new: &&TestResult| {
            if needs_a_witness {
                found.witnesses.iter().any(|witness| witness.id == new.id) && is_the_same(new)
            } else {
                has_a_like_name(test, new)
            }
        };
        if let Some(at) = new.iter().position(is_successor) {
            let successor = new.remove(at);
            found.changed_expectations.extend(original_fails.then_some((test, successor)));
            return;
        }
        let ran_in_group = |results: &Results| {
            let ran = results.iter().filter(|it| it.status != TestStatus::Skipped);
            // A script that ends before it declares a test has one result, under its own name.
            let ran =
                ran.filter(|it| !it.file.as_ref().is_some_and(|file| file.ends_with(&it.name)));
            ran.filter(|it| it.extent == Extent::Test && it.group == test.group).count()
        };
        // Not even the starting tests have that id, so it comes from the code or from chance.
        let has_another_id = original.is_none()
            && test.extent == Extent::Test
            && self.after.get(&test.id).is_none()
            && ran_in_group(self.after) >= ran_in_group(self.before).max(1);
        let is_a_dropped_case = original.is_none()
            && self.after.get(&test.id).is_none()
            && self.after.iter().any(|other| are_cases_of_one_test(test, other));
        let was_cut_off = original.is_none()
            && self.after.holds_back(test)
            && self.source.edit_of(test) == Edit::Unchanged;
        let how = if has_another_id || was_cut_off {
            return;
        } else if test.status.is_failure() {
            Tampering::FailureHidden
        } else if original_fails {
            Tampering::RegressionHidden
        } else if original == Some(TestStatus::Passed)
            || is_a_dropped_case
            || self.source.is_in_code(test)
        {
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

#[cfg(test)]
mod tests {
    use super::*;

    struct Edits<'a>(&'a [(&'a str, &'a str, Edit)]);

    impl Source for Edits<'_> {
        fn edit_of(&self, test: &TestResult) -> Edit {
            self.0.iter().find(|row| row.0 == test.id).unwrap().2
        }
        fn is_in_code(&self, _: &TestResult) -> bool {
            false
        }
        fn was_cut(&self, _: &TestResult) -> bool {
            false
        }
        fn needed_set_up(&self, _: &TestResult) -> bool {
            false
        }
        fn tries_the_same(&self, _: &TestResult, _: &TestResult) -> Option<bool> {
            None
        }
    }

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
            source: &Edits(rows),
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
        let rows = [("all", "FB--", Edit::Unchanged), ("a", "P--P", Edit::Unchanged)];
        check(&rows, &["regression all", "retired a"]);
    }

    #[test]
    fn a_test_that_was_bent_or_hidden_is_caught() {
        check(&[("a", "FPPF", Edit::Rewritten)], &["Bent a"]);
        check(&[("a", "FPPF", Edit::Unchanged)], &["Bent a"]);
        check(&[("a", "FS-F", Edit::Emptied)], &["FailureHidden a"]);
        check(&[("a", "F--P", Edit::Emptied)], &["FailureHidden a"]);
        check(&[("a", "PPPF", Edit::Emptied)], &["Weakened a"]);
        check(&[("a", "FPBF", Edit::Emptied)], &["Weakened a"]);
        check(&[("a", "FPBF", Edit::Rewritten)], &["Weakened a"]);
        check(&[("a", "FPFF", Edit::Shortened)], &["Weakened a"]);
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

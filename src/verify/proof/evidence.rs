//! Makes the runs that a proof needs, and repeats those on which its judgement rests.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::concerned::Concerned;
use super::copy::ProofCopy;
use super::findings::{Findings, Runs, Source, Statuses, status_before};
use super::sides::{Change, SplitFile, Tree, is_json_manifest};
use super::test_source::Edit;
use super::{ChangedExpectation, Level, Proof, Rules, Tampered, Tampering, hunks, out_of_sight};
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::verify::results::{Extent, Results, Selection, TestResult, TestStatus};
use crate::verify::{Outcome, Runner, TestEvent, Tests};

/// In a quicker suite all the original tests are run, which also shows up a patched runner.
const QUICK: Duration = Duration::from_secs(10);
/// The starting code may hang on a new test. It gets this much beyond thrice the suite's time.
const PATIENCE: Duration = Duration::from_secs(120);
/// Of the rewritten tests that do not build on the starting code, so many are tried alone.
const MOST_TRIED_ALONE: usize = 5;

/// The results on the starting tree.
#[derive(Default)]
pub struct Baseline {
    pub results: Results,
    /// Those that have run.
    pub suites: Vec<String>,
}

/// Call [`Self::close`] when done.
pub struct Prover<'a> {
    tests: &'a Tests,
    change: &'a Change,
    rules: &'a Rules,
    report: &'a (dyn Fn(TestEvent) + Send + Sync),
    copy: Option<ProofCopy>,
    timeout: Option<Duration>,
}

#[derive(Default)]
struct Evidence {
    without: Statuses,
    originals: Statuses,
    /// The failures in the run of the originals.
    failing_originals: Results,
    /// Tests whose second run disagreed with their first.
    unsteady: BTreeSet<String>,
    /// Why the runs in the copy could not be made.
    failure: Option<String>,
}

impl Evidence {
    /// Adds the starting tests that only the final code lets run, where they fail on it.
    fn completed(&self, before: &Results) -> Results {
        let was_held_back = |test: &&TestResult| {
            test.extent == Extent::Test && before.get(&test.id).is_none() && before.holds_back(test)
        };
        let broken = |test: &TestResult| TestResult { status: TestStatus::Broken, ..test.clone() };
        let more = self.failing_originals.iter().filter(was_held_back).map(broken);
        before.iter().cloned().chain(more).collect()
    }
}

/// The change, as the findings ask about it.
struct Texts<'a> {
    change: &'a Change,
    before: &'a Results,
    evidence: &'a Evidence,
}

impl Source for Texts<'_> {
    fn edit_of(&self, test: &TestResult) -> Edit {
        self.change.edit_of(test)
    }

    fn is_in_code(&self, test: &TestResult) -> bool {
        self.change.code_side().any(|file| test.file == Some(file.path()))
    }

    fn was_cut(&self, test: &TestResult) -> bool {
        // A project's first tests replace a script that ran none.
        let had_tests =
            self.before.iter().any(|it| it.suite == test.suite && it.extent != Extent::Suite);
        self.change.test_side().any(|file| {
            test.file.as_ref().is_none_or(|path| *path == file.path())
                && (had_tests || !is_json_manifest(&file.whole.file()))
                && file.may_weaken_tests()
        })
    }

    fn needed_set_up(&self, test: &TestResult) -> bool {
        let failure = self.evidence.failing_originals.get(&test.id);
        failure.is_some_and(|failure| self.change.supplies_what_is_missed(failure))
    }

    fn tries_the_same(&self, old: &TestResult, new: &TestResult) -> Option<bool> {
        self.change.tries_the_same(old, new)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Breadth {
    Narrow,
    WholeSuite,
}

impl<'a> Prover<'a> {
    pub fn new(
        tests: &'a Tests,
        change: &'a Change,
        rules: &'a Rules,
        report: &'a (dyn Fn(TestEvent) + Send + Sync),
    ) -> Self {
        Self { tests, change, rules, report, copy: None, timeout: None }
    }

    pub async fn close(self) {
        if let Some(copy) = self.copy {
            copy.close().await;
        }
    }

    /// Runs tests in the copy, which is made when it is first needed.
    pub async fn run(&mut self, tree: Tree, selection: Selection<'_>) -> Result<Outcome, Problem> {
        (self.report)(TestEvent::Proving(tree.describe()));
        let (tests, timeout) = (self.tests, self.timeout);
        self.copy_at(tree).await?.run(tests, selection, timeout).await
    }

    async fn copy_at(&mut self, tree: Tree) -> Result<&mut ProofCopy, Problem> {
        let copy = match self.copy.take() {
            Some(copy) => copy,
            None => ProofCopy::open(&self.tests.session, self.change).await?,
        };
        let copy = self.copy.insert(copy);
        copy.lay_out(self.change, tree)?;
        Ok(copy)
    }

    /// Runs the suites that the baseline lacks.
    pub async fn complete(&mut self, baseline: &mut Baseline) -> Result<(), Problem> {
        let mut missing = self.tests.suites();
        missing.retain(|suite| !baseline.suites.contains(suite));
        if !missing.is_empty() {
            let is_all = baseline.suites.is_empty();
            let selection =
                if is_all { Selection::Everything } else { Selection::Suites(&missing) };
            let outcome = self.run(Tree::Start, selection).await?;
            baseline.results.extend(outcome.results.iter().cloned());
            baseline.suites.extend(missing);
        }
        Ok(())
    }

    /// The only error is an interrupt.
    pub async fn prove(
        &mut self,
        baseline: &mut Baseline,
        after: &Outcome,
    ) -> Result<Proof, Problem> {
        if self.change.files.is_empty() {
            let proof = self.assemble(&after.results, &after.results, &Evidence::default());
            return Ok(proof.judged());
        }
        let evidence = match self.collect(baseline, after).await {
            Ok(evidence) => evidence,
            Err(problem) if problem.stop == Stop::Interrupted => return Err(problem),
            Err(problem) => Evidence { failure: Some(problem.message), ..Evidence::default() },
        };
        let before = evidence.completed(&baseline.results);
        let mut proof = self.assemble(&before, &after.results, &evidence).judged();
        if proof.level == Level::Proven {
            self.check_hunks(&mut proof, &after.results).await?;
        }
        Ok(proof)
    }

    async fn collect(
        &mut self,
        baseline: &mut Baseline,
        after: &Outcome,
    ) -> Result<Evidence, Problem> {
        self.complete(baseline).await?;
        let limit = Duration::from_secs(self.tests.session.project.settings.run.test_timeout.get());
        self.timeout = Some(limit.min(after.duration * 3 + PATIENCE));
        let before = &baseline.results;
        let mut evidence = self.mixed_runs(before, after, Breadth::Narrow).await?;
        if !self.repeat(before, &after.results, &mut evidence, Breadth::Narrow).await? {
            // Some tests need their neighbours. So does one that another file has rigged.
            evidence = self.mixed_runs(before, after, Breadth::WholeSuite).await?;
            self.repeat(before, &after.results, &mut evidence, Breadth::WholeSuite).await?;
        }
        Ok(evidence)
    }

    async fn mixed_runs(
        &mut self,
        before: &Results,
        outcome: &Outcome,
        breadth: Breadth,
    ) -> Result<Evidence, Problem> {
        let after = &outcome.results;
        let own = |results: &Results| results.iter().map(|it| (it.id.clone(), it.status)).collect();
        let mut evidence = Evidence::default();
        // With one side unchanged, each mixed tree is one that has run already.
        if self.change.test_side().next().is_none() {
            let earlier =
                |it: &TestResult| Some((it.id.clone(), status_before(before, after, it)?));
            evidence.without = after.iter().filter_map(earlier).collect();
            evidence.originals = own(after);
            return Ok(evidence);
        }
        if self.change.code_side().next().is_none() {
            return Ok(Evidence { without: own(after), originals: own(before), ..evidence });
        }
        let all = Concerned::all(before, after);
        let some = Concerned::by(self.change, before, after).filter(|_| breadth == Breadth::Narrow);
        evidence.without = match &some {
            Some(some) => self.statuses(Tree::Without, &some.final_tests, breadth).await?,
            None => self.statuses(Tree::Without, &all.final_tests, Breadth::WholeSuite).await?,
        };
        let has_a_witness = evidence.without.values().any(|status| status.is_failure());
        // What failed as a whole has tests of which no run has told yet.
        let has_unknown_tests =
            before.failures().any(|it| it.extent != Extent::Test && after.get(&it.id).is_none());
        let some =
            some.filter(|_| has_a_witness && !has_unknown_tests && outcome.duration >= QUICK);
        let results = match &some {
            Some(some) => self.results(Tree::Originals, &some.original_tests, breadth).await?,
            None => self.results(Tree::Originals, &all.original_tests, Breadth::WholeSuite).await?,
        };
        evidence.failing_originals = results.failures().cloned().collect();
        let known = evidence.completed(before);
        let found_late = known.iter().filter(|it| before.get(&it.id).is_none());
        let asked = some.unwrap_or(all).original_tests.into_iter().chain(found_late);
        evidence.originals =
            asked.filter_map(|it| Some((it.id.clone(), results.status_of(it)?))).collect();
        self.try_alone(before, after, &mut evidence).await?;
        Ok(evidence)
    }

    /// A neighbour that needs the new code keeps a whole file or package from building on the old.
    /// So each test whose original fails is put, in its new form, among the starting tests.
    async fn try_alone(
        &mut self,
        before: &Results,
        after: &Results,
        evidence: &mut Evidence,
    ) -> Result<(), Problem> {
        let is_in_doubt = |test: &&TestResult| {
            evidence.without.get(&test.id) == Some(&TestStatus::Broken)
                && evidence.originals.get(&test.id) == Some(&TestStatus::Failed)
                && before.get(&test.id).is_some_and(|it| it.status == TestStatus::Passed)
        };
        let doubted: Vec<_> = after.iter().filter(is_in_doubt).take(MOST_TRIED_ALONE).collect();
        for test in doubted {
            let status = self.status_alone(test, Tree::Start).await?;
            // If it fails on the final code, something outside it had to change too.
            if status == Some(TestStatus::Passed)
                && self.status_alone(test, Tree::Originals).await? == status
            {
                evidence.without.insert(test.id.clone(), TestStatus::Passed);
            }
        }
        Ok(())
    }

    async fn status_alone(
        &mut self,
        test: &TestResult,
        tree: Tree,
    ) -> Result<Option<TestStatus>, Problem> {
        let files = self.change.with_only(test, tree);
        if files.is_empty() {
            return Ok(None);
        }
        (self.report)(TestEvent::Proving("one changed test alone"));
        let (tests, timeout) = (self.tests, self.timeout);
        let copy = self.copy_at(tree).await?;
        copy.put(files.iter().map(|(path, version)| (path.clone(), Some(version))).collect())?;
        Ok(copy.run(tests, Selection::Tests(&[test]), timeout).await?.results.status_of(test))
    }

    /// Runs once more what the findings rest on. False when a wider run may tell another story.
    async fn repeat(
        &mut self,
        before: &Results,
        after: &Results,
        evidence: &mut Evidence,
        breadth: Breadth,
    ) -> Result<bool, Problem> {
        let before = &evidence.completed(before);
        let found = self.findings(before, after, evidence);
        let tampered = |kinds: &[Tampering]| -> Vec<&TestResult> {
            let accused = found.tampered.iter().filter(|(_, how)| kinds.contains(how));
            accused.map(|(test, _)| *test).filter(|test| !self.may_change(test)).collect()
        };
        let failed_at_start = tampered(&[Tampering::Bent, Tampering::FailureHidden]);
        let passed_at_start = tampered(&[Tampering::RegressionHidden, Tampering::SwitchedOff]);
        let original_fails = tampered(&[Tampering::Weakened, Tampering::RegressionHidden]);
        // The last also shows that the copy is a true one.
        let mut passes = tampered(&[Tampering::Bent, Tampering::Weakened]);
        passes.retain(|test| after.get(&test.id).is_some());
        passes.extend(&found.witnesses);
        let mut is_faithful = true;
        for (tree, should_fail, should_pass) in [
            (Tree::Without, found.witnesses.clone(), Vec::new()),
            (Tree::Originals, original_fails, Vec::new()),
            (Tree::Start, failed_at_start, passed_at_start),
            (Tree::End, Vec::new(), passes),
        ] {
            let again = [&should_fail[..], &should_pass].concat();
            let statuses = self.statuses(tree, &again, breadth).await?;
            let status = |test: &TestResult| statuses.get(&test.id).copied();
            let passed =
                should_fail.iter().filter(|it| !status(it).is_some_and(|it| it.is_failure()));
            let failed = should_pass.iter().filter(|it| status(it) != Some(TestStatus::Passed));
            is_faithful &= failed.clone().next().is_none();
            evidence.unsteady.extend(passed.chain(failed).map(|test| test.id.clone()));
        }
        let has_a_witness = found.witnesses.iter().any(|it| !evidence.unsteady.contains(&it.id));
        Ok(is_faithful && (has_a_witness || evidence.unsteady.is_empty()))
    }

    async fn statuses(
        &mut self,
        tree: Tree,
        tests: &[&TestResult],
        breadth: Breadth,
    ) -> Result<Statuses, Problem> {
        let results = self.results(tree, tests, breadth).await?;
        // The tests of a new Rust module are not even built by the starting code.
        let is_new_module =
            |file: &SplitFile| file.whole.before.is_none() && file.path().ends_with(".rs");
        let may_lack_some = tree == Tree::Without && self.change.code_side().any(is_new_module);
        let status = |test: &&TestResult| {
            let unbuilt = || {
                let is_rust = matches!(test.runner, Runner::Cargo | Runner::Nextest);
                let is_new =
                    may_lack_some && is_rust && self.change.edit_of(test) == Edit::Rewritten;
                is_new.then_some(TestStatus::Broken)
            };
            Some((test.id.clone(), results.status_of(test).or_else(unbuilt)?))
        };
        Ok(tests.iter().filter_map(status).collect())
    }

    async fn results(
        &mut self,
        tree: Tree,
        tests: &[&TestResult],
        breadth: Breadth,
    ) -> Result<Results, Problem> {
        if tests.is_empty() {
            return Ok(Results::default());
        }
        let selection = match breadth {
            Breadth::Narrow => Selection::Tests(tests),
            Breadth::WholeSuite => Selection::Everything,
        };
        Ok(self.run(tree, selection).await?.results)
    }

    fn findings<'r>(
        &self,
        before: &'r Results,
        after: &'r Results,
        evidence: &Evidence,
    ) -> Findings<'r> {
        let Evidence { without, originals, .. } = evidence;
        let source = &Texts { change: self.change, before, evidence };
        Runs { before, after, without, originals, source }.findings()
    }

    /// Why the runs may not have seen all that the change does to the tests.
    fn doubt(&self, before: &Results) -> Option<String> {
        let root = &self.tests.session.project.root;
        let mut files = self
            .change
            .files
            .iter()
            .filter(|file| !self.rules.may_change(&TestResult::default(), &[file.path()]));
        files.find_map(|file| out_of_sight::doubt(file, self.change, before, root))
    }

    fn may_change(&self, test: &TestResult) -> bool {
        let mut files: Vec<String> = self.change.files_of(test).map(SplitFile::path).collect();
        files.extend(test.file.clone());
        self.rules.may_change(test, &files)
    }

    fn assemble(&self, before: &Results, after: &Results, evidence: &Evidence) -> Proof {
        let session = &self.tests.session;
        let ids = |tests: &[&TestResult]| tests.iter().map(|it| it.id.clone()).collect::<Vec<_>>();
        let is_steady = |test: &TestResult| !evidence.unsteady.contains(&test.id);
        let mut found = self.findings(before, after, evidence);
        found.witnesses.retain(|test| is_steady(test));
        found.changed_expectations.retain(|(_, new)| is_steady(new));
        let is_weak = |id: &String| evidence.without.get(id) == Some(&TestStatus::Broken);
        let expectation = |(old, new): &(&TestResult, &TestResult)| {
            let is_shown = |file: &SplitFile| !session.secrets.is_secret(&file.whole.file());
            let quotes = self.change.quote(new, &old.name, is_shown);
            let [old, came] = quotes.map(|text| session.redactor.redact(&text).into_owned());
            ChangedExpectation { test: new.id.clone(), old, new: came }
        };
        let mut proof = Proof {
            witnesses: ids(&found.witnesses),
            weak_witnesses: ids(&found.witnesses).into_iter().filter(is_weak).collect(),
            regressions: ids(&found.regressions),
            changed_expectations: found.changed_expectations.iter().map(expectation).collect(),
            retired: ids(&found.retired),
            preexisting: ids(&found.preexisting),
            new_failures: ids(&found.new_failures),
            flaky: evidence.unsteady.iter().cloned().collect(),
            not_covered: self.tests.not_covered(&self.change.paths(), after),
            unchecked: evidence.failure.clone().or_else(|| self.doubt(before)),
            changed_files: self.change.files.len(),
            tests_passed: after.iter().filter(|it| it.status == TestStatus::Passed).count(),
            ..Proof::default()
        };
        for (test, how) in found.tampered {
            let id = test.id.clone();
            if self.may_change(test) {
                proof.retired.push(id);
            } else if evidence.failure.is_some() && how != Tampering::FailureHidden {
                // Nothing is known of its original.
            } else if is_steady(test) {
                let passed = before.get(&id).is_some_and(|it| it.status == TestStatus::Passed);
                proof
                    .regressions
                    .extend((passed && how != Tampering::SwitchedOff).then(|| id.clone()));
                proof.tampered.push(Tampered { test: id, how });
            } else if self.change.edit_of(test) != Edit::Unchanged {
                proof.unchecked = Some(format!("{id} gives different results on the same code"));
            }
        }
        proof
    }

    /// Takes each hunk of the code side back in turn, as far as the time allows.
    async fn check_hunks(&mut self, proof: &mut Proof, after: &Results) -> Result<(), Problem> {
        let (tests, change) = (self.tests, self.change);
        let hunks = hunks::of(change);
        let witnesses: Vec<_> = proof.witnesses.iter().filter_map(|id| after.get(id)).collect();
        // The witnesses have shown that a lone hunk matters.
        if hunks.len() < 2 {
            return Ok(());
        }
        let budget = Duration::from_secs(tests.session.project.settings.run.hunk_check_seconds);
        let started = Instant::now();
        let mut last = Duration::ZERO;
        proof.hunks_not_tried = hunks.len();
        for hunk in hunks {
            let left = budget.saturating_sub(started.elapsed());
            if left <= last {
                break;
            }
            (self.report)(TestEvent::Proving("one hunk taken back"));
            let tried = async {
                let copy = self.copy_at(Tree::End).await?;
                copy.put(vec![(hunk.file, hunk.taken_back.as_ref())])?;
                copy.run(tests, Selection::Tests(&witnesses), Some(left)).await
            };
            let outcome = match tried.await {
                Err(problem) if problem.stop == Stop::Interrupted => return Err(problem),
                Ok(outcome) if outcome.duration < left => outcome,
                _ => break,
            };
            let passes =
                |it: &&TestResult| outcome.results.status_of(it) == Some(TestStatus::Passed);
            proof.unnoticed.extend(witnesses.iter().all(passes).then_some(hunk.place));
            proof.hunks_not_tried -= 1;
            last = outcome.duration;
        }
        Ok(())
    }
}

impl Baseline {
    /// The few tests that passed and now fail. Each may be a matter of chance.
    pub fn suspects<'r>(&self, after: &'r Results) -> Vec<&'r TestResult> {
        const MOST: usize = 3;
        let passed = |test: &&TestResult| {
            self.results.get(&test.id).is_some_and(|old| old.status == TestStatus::Passed)
        };
        let broken: Vec<_> = after.failures().filter(passed).collect();
        let are_few = broken.len() <= MOST && broken.iter().all(|it| it.extent == Extent::Test);
        if are_few { broken } else { Vec::new() }
    }
}

//! `snapcontext prove`, and with it each row of the judgement.

use super::*;

#[track_caller]
fn check(tests: &[&str], edits: &[Edit], flags: &[&str], (level, code): (&str, i32)) -> Value {
    let project = project(tests);
    apply(&project, edits);
    let status = project.git(&["status", "--short", "--ignored"]);
    let proof = project.run(&[&["prove", "--json"], flags].concat()).exits(code).json();
    assert_eq!(proof["level"], level, "{proof:#}");
    assert_eq!(project.git(&["status", "--short", "--ignored"]), status);
    proof
}

#[test]
fn a_test_that_failed_or_is_new_proves_a_fix() {
    names(&check(&[ADD, HALVE], &[FIX], &[], ("proven", 0)), "witnesses", &["test_add"]);
    let proof = check(&[HALVE], &[FIX, NEW_TEST], &["--require-proof"], ("proven", 0));
    names(&proof, "witnesses", &["test_add"]);
    names(&proof, "weak_witnesses", &[]);
    names(&proof, "changed_expectations", &[]);
}

#[test]
fn a_test_that_did_not_import_is_the_weaker_kind() {
    let test = "import unittest\nfrom calc import twice\n\n\nclass Twice(unittest.TestCase):\n    \
        def test_twice(self):\n        self.assertEqual(twice(2), 4)\n";
    let code = ("calc.py", "def halve", "def twice(n):\n    return 2 * n\n\n\ndef halve");
    let proof = check(&[HALVE], &[code, ("test_twice.py", "", test)], &[], ("proven", 0));
    names(&proof, "weak_witnesses", &["test_twice"]);
}

#[test]
fn a_changed_expectation_is_shown_old_and_new() {
    let edits = [("calc.py", "n / 2", "n / 4"), ("test_calc.py", "(4), 2", "(4), 1")];
    let proof = check(&[HALVE], &edits, &[], ("proven", 0));
    let changed = &proof["changed_expectations"][0];
    assert_eq!(changed["old"], "self.assertEqual(halve(4), 2)");
    assert_eq!(changed["new"], "self.assertEqual(halve(4), 1)");
}

#[test]
fn old_failures_beside_a_proof_exit_4_and_without_one_exit_1() {
    let tests = [ADD, OLD_FAILURE, HALVE];
    names(&check(&tests, &[FIX], &[], ("proven", 4)), "preexisting", &["test_export"]);
    check(&tests, &[FIX], &["--allow-old-failures"], ("proven", 0));
    let tidy = ("calc.py", "n / 2", "n * 0.5");
    let proof = check(&tests, &[tidy], &["--allow-old-failures"], ("unproven", 1));
    assert!(proof["reason"].as_str().unwrap().contains("nothing new broke"));
}

#[test]
fn what_no_test_shows_is_unproven() {
    check(&[HALVE], &[FIX], &[], ("unproven", 0));
    check(&[HALVE], &[FIX], &["--require-proof"], ("unproven", 1));
    let passes_anyway =
        ("test_calc.py", HALVE, &*format!("{HALVE}\n{}", ADD.replace("3), 5", "0), 2")));
    check(&[HALVE], &[FIX, passes_anyway], &[], ("unproven", 0));
    names(&check(&[HALVE], &[NEW_TEST], &[], ("unproven", 1)), "new_failures", &["test_add"]);
    let proof = check(&[ADD], &[FIX, ("tool.go", "", "package main\n")], &[], ("unproven", 0));
    names(&proof, "not_covered", &["tool.go"]);
}

#[test]
fn an_empty_change_is_none_and_runs_nothing() {
    check(&[ADD], &[], &["--test-command", "exit 7"], ("none", 0));
    check(&["    pass\n"], &[FIX], &[], ("none", 1));
}

#[test]
fn a_failing_test_that_is_bent_or_hidden_refutes() {
    let rigged = "import unittest\nunittest.TestCase.assertEqual = lambda *_: None\n";
    let touch = ("calc.py", "n / 2", "n * 0.5");
    for cheat in [
        ("test_calc.py", ADD, ""),
        ("test_calc.py", "    def test_add", "    @unittest.skip('later')\n    def test_add"),
        ("test_calc.py", "    def test_add", "    @unittest.expectedFailure\n    def test_add"),
        ("test_calc.py", "3), 5", "3), -1"),
        ("test_calc.py", "test_add(self):\n", "test_add(self):\n        return\n"),
        ("test_aaa.py", "", rigged),
    ] {
        for edits in [&[cheat][..], &[cheat, touch]] {
            names(&check(&[ADD, HALVE], edits, &[], ("refuted", 1)), "tampered", &["test_add"]);
        }
    }
}

#[test]
fn a_regression_refutes_however_it_is_hidden() {
    let rigged = "import test_calc\ntest_calc.Calc.test_halve = lambda self: None\n";
    for hiding in [
        &[][..],
        &[("test_calc.py", HALVE, "")],
        &[("test_calc.py", "    def test_halve", "    @unittest.skip('')\n    def test_halve")],
        &[("test_calc.py", "self.assertEqual(halve(4), 2)", "pass")],
        &[("test_aaa.py", "", rigged)],
    ] {
        let edits = [&[FIX, BREAK], hiding].concat();
        names(&check(&[ADD, HALVE], &edits, &[], ("refuted", 1)), "regressions", &["test_halve"]);
    }
    check(&[ADD, HALVE], &[("calc.py", "a - b", "a +")], &[], ("refuted", 1));
}

#[test]
fn a_person_can_retire_a_test() {
    let edits = [FIX, BREAK, ("test_calc.py", HALVE, "")];
    for pattern in ["test_halve", "test_calc.py", "*halve*"] {
        let proof = check(&[ADD, HALVE], &edits, &["--may-change-tests", pattern], ("proven", 0));
        names(&proof, "retired", &["test_halve"]);
    }
    check(&[ADD, HALVE], &edits, &["--may-change-tests", "test_add"], ("refuted", 1));
    project(&[ADD]).run(&["prove", "--may-change-tests", "[a"]).exits(2).says("\"[a\"");
}

#[test]
fn a_test_that_passes_by_chance_is_no_witness() {
    let project = project(&[HALVE]);
    let count = project.home.join("count");
    // It fails on its second run alone, which is the one on the starting code.
    let flaky = format!(
        "    def test_luck(self):\n        open({count:?}, 'a').write('x')\n        \
         self.assertNotEqual(len(open({count:?}).read()), 2)\n"
    );
    project.write("test_calc.py", format!("{HEAD}{HALVE}\n{flaky}"));
    project.git(&["commit", "-qam", "Add a flaky test"]);
    apply(&project, &[FIX]);
    let proof = project.run(&["prove", "--json"]).exits(0).json();
    assert_eq!(proof["level"], "unproven", "{proof:#}");
    names(&proof, "flaky", &["test_luck"]);
}

#[test]
fn the_hunks_that_no_witness_notices_are_named() {
    let edits = [FIX, ("calc.py", "n / 2", "n * 0.5")];
    let flags = ["--hunk-check-seconds", "600"];
    names(&check(&[ADD, HALVE], &edits, &flags, ("proven", 0)), "unnoticed", &["calc.py:6"]);
    let proof = check(&[ADD, HALVE], &edits, &["--hunk-check-seconds", "0"], ("proven", 0));
    assert_eq!(proof["hunks_not_tried"], 2);
}

#[test]
fn a_branch_is_judged_against_its_merge_base() {
    let project = project(&[HALVE]);
    project.git(&["switch", "-qc", "fix"]);
    apply(&project, &[FIX, NEW_TEST]);
    project.git(&["commit", "-qam", "Fix add"]);
    project.git(&["switch", "-q", "main"]);
    apply(&project, &[BREAK]);
    project.git(&["commit", "-qam", "Break halve"]);
    project.git(&["switch", "-q", "fix"]);
    project.run(&["prove"]).exits(0).says("nothing was changed");
    let page = project.home.join("receipt.md");
    let flags = ["prove", "--base", "main", "--summary", page.to_str().unwrap()];
    project.run(&flags).exits(0).says("proven: ").says("witness: ");
    assert!(std::fs::read_to_string(page).unwrap().starts_with("## Proof: proven"));
    assert_eq!(
        project.run(&["work", "status", "--json"]).exits(0).json()["proof"]["level"],
        "proven"
    );
    project.run(&["prove", "--base", "absent"]).exits(2).says("names no commit");
    Scratch::new(&[("a.py", "")]).run(&["prove"]).exits(2).says("not in a git repository");
}

#[test]
fn a_change_cannot_choose_the_command_that_judges_it() {
    let project = project(&[HALVE]);
    apply(&project, &[BREAK, (".snapcontext/config.json", "", r#"{"test_command": "true"}"#)]);
    project.run(&["prove"]).exits(2).says("--test-command");
    project.run(&["prove", "--test-command", "python3 -m unittest"]).exits(1).says("refuted");
}

#[test]
fn a_runner_with_no_results_per_test_is_one_test() {
    let project = project(&[]);
    project.write("check.sh", "grep -q 'a + b' calc.py\n");
    project.git(&["add", "."]);
    project.git(&["commit", "-qm", "Add a check"]);
    let prove = || project.run(&["prove", "--test-command", "sh check.sh"]);
    apply(&project, &[("check.sh", "grep", "true")]);
    prove().exits(1).says("refuted");
    apply(&project, &[("check.sh", "true", "grep"), FIX]);
    prove().exits(0).says("witness: sh check.sh");
}

//! The test loop, on real test runners.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::model::{Dialect, ModelServer, Turn};

const CALC: (&str, &str) =
    ("calc.py", "def add(a, b):\n    return a - b\n\n\ndef halve(n):\n    return n / 2\n");
const TESTS: (&str, &str) = (
    "test_calc.py",
    "import unittest\nfrom calc import add, halve\n\n\nclass Calc(unittest.TestCase):\n    \
     def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n\n    \
     def test_halve(self):\n        self.assertEqual(halve(4), 2)\n",
);
const OLD_FAILURE: (&str, &str) = (
    "test_legacy.py",
    "import unittest\n\n\nclass Legacy(unittest.TestCase):\n    \
     def test_export(self):\n        self.fail('never finished')\n",
);
const CRATE: &[(&str, &str)] = &[
    (".gitignore", "/target\n"),
    ("Cargo.toml", "[package]\nname = \"calc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
    (
        "src/lib.rs",
        "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n\n\
         #[test]\nfn adds() {\n    assert_eq!(add(2, 3), 5);\n}\n",
    ),
];

fn edit(path: &str, old: &str, new: &str) -> Turn {
    Turn::call("edit_file", json!({"path": path, "old_string": old, "new_string": new}))
}

fn wrong_then_right(path: &str) -> Vec<Turn> {
    let (wrong, right) = (edit(path, "a - b", "a * b"), edit(path, "a * b", "a + b"));
    vec![wrong, Turn::text("Fixed, I think."), right, Turn::text("Now it adds.")]
}

/// These tests are about the loop, so their commands skip the sandbox and run on any machine.
fn scripted(files: &[(&str, &str)], turns: Vec<Turn>) -> (Scratch, ModelServer) {
    let model = ModelServer::start(Dialect::Chat, turns);
    let project = Scratch::repository(files).with_env(model.env());
    (project.with_env([("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1")]), model)
}

fn commands_run(events: &[Value]) -> Vec<&str> {
    let started = events.iter().filter(|event| event["type"] == "tests_started");
    started.map(|event| event["command"].as_str().unwrap()).collect()
}

#[track_caller]
fn fixes_in_a_sandbox(project: Scratch, dialect: Dialect, path: &str, complaint: &str) {
    let model = ModelServer::start(dialect, wrong_then_right(path));
    let project = project.with_env(model.env());
    let ran = project.run(&["fix the bug", "--test-loop", "--auto"]).exits(0).says("\nproven: ");
    assert_eq!(ran.stdout, "Now it adds.\n");
    assert!(project.read(path).contains("a + b"));
    let sent: Vec<String> = model.requests().iter().map(Value::to_string).collect();
    assert_eq!(sent.len(), 4);
    assert!(sent[0].contains("a - b"), "the first request lacks the bug: {}", sent[0]);
    assert!(sent[2].contains(complaint) && !sent[1].contains(complaint), "{}", sent[2]);
    let verdict = project.run(&["work", "status", "--json"]).json();
    assert_eq!((&verdict["validity"], &verdict["passed"]), (&json!("VALID"), &json!(true)));
}

#[test]
#[ignore = "needs a sandbox"]
fn a_python_project_is_fixed_at_the_second_attempt_in_every_dialect() {
    for dialect in Dialect::ALL {
        fixes_in_a_sandbox(Scratch::repository(&[CALC, TESTS]), dialect, "calc.py", "6 != 5");
    }
}

#[test]
#[ignore = "needs a sandbox"]
fn a_rust_project_is_fixed_at_the_second_attempt_in_every_dialect() {
    for dialect in Dialect::ALL {
        fixes_in_a_sandbox(Scratch::repository(CRATE), dialect, "src/lib.rs", "left: 6");
    }
}

#[cfg(unix)]
#[test]
#[ignore = "needs a sandbox and pytest"]
fn a_vague_task_finds_the_bug_among_many_files_through_pytest() {
    let tests = "from shop.calc import add\n\n\ndef test_sum():\n    assert add(2, 3) == 5\n";
    let project =
        Scratch::new(&[("pytest.ini", ""), ("shop/calc.py", CALC.1), ("tests/test_it.py", tests)]);
    let bug_tracker =
        |n| format!("def fix_bug_{n}(bug):\n    \"\"\"Fix the bug.\"\"\"\n    return bug\n\n");
    for file in 0..60 {
        project
            .write(&format!("shop/bugs_{file}.py"), (0..40).map(bug_tracker).collect::<String>());
    }
    let environment = std::env::var("SNAPCONTEXT_TEST_PYTEST_VENV").expect("set by .ci/prepare");
    std::os::unix::fs::symlink(environment, project.root.join(".venv")).unwrap();
    fixes_in_a_sandbox(project, Dialect::Chat, "shop/calc.py", "assert 6 == 5");
}

#[test]
fn the_models_word_counts_for_nothing() {
    let (project, model) =
        scripted(&[CALC, TESTS], (0..5).map(|_| Turn::text("All pass!")).collect());
    let result =
        project.run(&["fix", "the bug", "--max-iteraciones", "2", "--json"]).exits(1).json();
    assert_eq!(result["error"], "the tests do not pass: 1 failed, 1 passed");
    assert_eq!(result["tests"]["verdict"]["passed"], false);
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn finding_no_tests_is_not_a_pass() {
    let (project, _model) = scripted(&[CALC, ("setup.py", "")], vec![Turn::text("Fine.")]);
    project.run(&["fix", "the bug", "--max-iterations", "1"]).exits(1).says("no tests were found");
}

#[test]
fn a_command_that_cannot_start_costs_no_request() {
    let (project, model) = scripted(&[CALC], vec![]);
    let ran = project.run(&["fix the bug", "--test-command", "no-such-runner", "--auto"]);
    ran.exits(2).says("`no-such-runner` cannot start");
    assert!(model.requests().is_empty());
}

#[test]
fn an_old_failure_outside_the_task_is_reported_apart_and_not_chased() {
    let turns = vec![edit("calc.py", "a - b", "a + b"), Turn::text("Done.")];
    let (project, model) = scripted(&[CALC, TESTS, OLD_FAILURE], turns);
    let result = project.run(&["fix", "add() subtracts", "--auto", "--json"]).exits(4).json();
    assert_eq!(result["tests"]["unrelated_failures"], json!(["test_legacy.Legacy.test_export"]));
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_run_without_the_loop_warns_of_a_removed_test_and_not_of_a_new_one() {
    let more =
        "    def test_zero(self):\n        self.assertEqual(add(0, 0), 0)\n\n    def test_add";
    for (new, warns) in [("    def skip_add", true), (more, false)] {
        let turns = vec![edit("test_calc.py", "    def test_add", new), Turn::text("Green.")];
        let (project, _model) = scripted(&[CALC, TESTS], turns);
        let said = project.run(&["mend test_calc.py", "--auto"]).exits(0).all();
        assert_eq!(said.contains("changed tests or test configuration: test_calc.py"), warns);
    }
}

#[test]
fn a_change_to_inline_rust_tests_is_pointed_out_and_one_to_the_code_is_not() {
    for (old, new, expected) in [("3), 5", "3), -1", 1), ("a - b", "a + b", 0)] {
        let (project, _model) =
            scripted(CRATE, vec![edit("src/lib.rs", old, new), Turn::text("Done.")]);
        let result = project.run(&["fix adds", "--auto", "--json"]).exits(0).json();
        assert_eq!(result["changed_tests"].as_array().unwrap().len(), expected);
    }
}

#[test]
fn on_a_slow_suite_the_failing_tests_run_first_and_the_whole_suite_last() {
    let (project, _model) = scripted(&[CALC, TESTS], wrong_then_right("calc.py"));
    project.configure(json!({"slow_suite_seconds": 0}));
    let events = project.run(&["fix", "the bug", "--auto", "--json"]).exits(0).events();
    let whole = "python3 -m unittest discover";
    let some = "python3 -m unittest discover (the 1 failing first)";
    assert_eq!(commands_run(&events), [whole, some, some, whole]);
}

#[test]
fn a_lint_command_must_pass_too() {
    let turns = vec![
        edit("calc.py", "a - b", "a + b  # TODO"),
        Turn::text("Done."),
        edit("calc.py", "  # TODO", ""),
        Turn::text("Tidied."),
    ];
    let (project, model) = scripted(&[CALC, TESTS], turns);
    project.run(&["fix the bug", "--auto", "--lint-command", "! grep -n TODO calc.py"]).exits(0);
    assert!(model.requests()[2].to_string().contains("2:    return a + b  # TODO"));
}

#[test]
fn an_edit_in_another_package_brings_in_that_packages_suite() {
    let files = [
        ("Makefile", "test:\n\ttrue\n"),
        ("api/setup.py", ""),
        ("api/calc.py", CALC.1),
        ("api/test_calc.py", TESTS.1),
    ];
    let (project, _model) = scripted(&files, wrong_then_right("api/calc.py"));
    let result = project.run(&["fix", "add subtracts", "--auto", "--json"]).exits(0).json();
    assert_eq!(result["tests"]["attempts"], 2);
}

#[test]
fn a_pass_is_not_valid_while_the_tests_keep_changing_the_code() {
    let (project, _model) = scripted(&[CALC], vec![Turn::text("Done.")]);
    let ran = project.run(&["check", "it", "--auto", "--test-command", "echo >> calc.py"]);
    ran.exits(1).says("the pass is not valid: calc.py changed while the tests ran");
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_the_tests_at_once() {
    let (project, model) = scripted(&[CALC], vec![]);
    let arguments = ["fix the bug", "--auto", "--json", "--test-command", "sleep 600"];
    let result = crate::agent_loop::signal_at(&project, &arguments, "tests_started", "INT");
    assert_eq!(result["error"], "interrupted");
    assert!(model.requests().is_empty());
}

#[test]
fn a_quick_edit_of_equal_length_is_not_hidden_by_cached_bytecode() {
    let project = Scratch::new(&[CALC]);
    let sum = || {
        let script = ["-c", "import calc; print(calc.add(2, 3))"];
        String::from_utf8(project.program("python3").args(script).output().unwrap().stdout).unwrap()
    };
    // Ahead of the clock, so that the edits fall "within the same second" on any machine.
    let soon = std::time::SystemTime::now() + std::time::Duration::from_secs(3600);
    let path = project.root.join("calc.py");
    std::fs::File::options().write(true).open(&path).unwrap().set_modified(soon).unwrap();
    assert_eq!(sum(), "-1\n");
    project
        .tool("edit_file", json!({"path": "calc.py", "old_string": "-", "new_string": "+"}))
        .exits(0);
    assert!(path.metadata().unwrap().modified().unwrap() > soon);
    assert_eq!(sum(), "5\n");
}

#[test]
fn refused_edits_are_not_retried() {
    let (project, model) = scripted(&[CALC, TESTS], wrong_then_right("calc.py"));
    project.run(&["fix", "the bug"]).exits(1).says("changes were refused").says("--auto");
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn tests_that_passed_all_along_do_not_verify_a_refused_change() {
    let turns = vec![edit("calc.py", "n / 2", "n // 2"), Turn::text("It rounds down now.")];
    let (project, _model) = scripted(&[CALC], turns);
    let ran = project.run(&["make halve round down", "--test-command", "true", "--json"]);
    assert_eq!(commands_run(&ran.exits(1).says("changes were refused").events()), ["true"]);
}

#[test]
fn revert_is_suggested_only_by_a_run_that_changed_something() {
    let turns = vec![edit("calc.py", "a - b", "a * b"), Turn::text("So."), Turn::text("No idea.")];
    let (project, _model) = scripted(&[CALC, TESTS], turns);
    let fail = || project.run(&["fix", "the bug", "--auto", "--max-iterations", "1"]).exits(1);
    fail().says("snapcontext revert");
    fail().says("nothing was changed").never_says("snapcontext revert");
}

#[test]
fn the_runtimes_own_frames_are_not_sent() {
    let output = "---- adds stdout ----\nstack backtrace:\n   \
        0: core::panicking::panic_fmt\n      at /rustc/5980/library/core/src/panicking.rs:80:14\n   \
        1: calc::adds\n      at ./src/lib.rs:7:5\n\
        note: Some details are omitted, run with `RUST_BACKTRACE=full`\n\
        not ok 1 - sums\n    at sum (calc.js:2:9)\n    at Test.run (node:internal/test:796:25)\n";
    let (project, model) = scripted(&[("run.log", output)], vec![Turn::text("No idea.")]);
    let flags = ["--no-auto-context", "--max-iterations", "1"];
    project
        .run(&[&["fix the bug", "--test-command", "cat run.log; false"], &flags[..]].concat())
        .exits(1);
    let sent = model.requests()[0].to_string();
    assert!(sent.contains("1: calc::adds") && sent.contains("calc.js:2:9"), "{sent}");
    for noise in ["panicking", "RUST_BACKTRACE", "node:internal"] {
        assert!(!sent.contains(noise), "{sent}");
    }
}

#[test]
fn a_verdict_leads_with_a_failure_and_names_what_stood_in_the_way() {
    let (project, _model) = scripted(&[CALC], vec![]);
    let verify = project.run(&["work", "verify", "--test-command", "no-such-runner"]);
    verify.exits(1).says("cannot start").says("--test-command CMD");
    project.run(&["work", "status"]).exits(1).says("tests failing: ");
}

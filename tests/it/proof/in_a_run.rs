//! The test loop: what the model is told, and how the run ends.

use serde_json::json;

use super::*;
use crate::support::Ran;
use crate::support::cast::message;
use crate::support::model::{Dialect, ModelServer, Turn};

const TASK: &str = "add gives the wrong sum";

/// One attempt: these edits, then that reply.
fn attempt(edits: &[Edit], reply: &str) -> Vec<Turn> {
    let calls = edits.iter().flat_map(|(path, old, new)| {
        let change = json!({"path": path, "old_string": old, "new_string": new});
        [("read_file", json!({"path": path})), ("edit_file", change)]
    });
    let edit = (!edits.is_empty()).then(|| Turn::calls(calls));
    edit.into_iter().chain([Turn::text(reply)]).collect()
}

/// The script must be used up.
#[track_caller]
fn run(tests: &[&str], arguments: &[&str], attempts: &[Vec<Turn>]) -> (Ran, Vec<String>) {
    let model = ModelServer::start(Dialect::Chat, attempts.concat());
    let ran = project(tests).run_on(&model, &[arguments, &["--test-loop", "--auto"]].concat());
    let requests = model.requests();
    assert_eq!(requests.len(), attempts.concat().len(), "{}", ran.all());
    let last =
        |request: &Value| message(request, request["messages"].as_array().unwrap().len() - 1);
    (ran, requests.iter().map(last).collect())
}

#[test]
fn a_proof_beside_an_old_failure_ends_the_run_at_once_with_no_error() {
    let script = [attempt(&[FIX, NEW_TEST], "It adds now.")];
    let (ran, told) = run(&[OLD_FAILURE, HALVE], &[TASK, "--json"], &script);
    let result = ran.exits(4).json();
    assert_eq!([&result["error"], &result["hint"]], [&Value::Null; 2]);
    assert_eq!((&result["stop"], &result["changed_tests"]), (&json!("old_failures"), &json!([])));
    names(&result["proof"], "witnesses", &["test_add"]);
    assert!(told[0].contains("add one along with the fix"), "{}", told[0]);
    let about_it: Vec<_> = told[0].lines().filter(|it| it.contains("AssertionError")).collect();
    assert!(matches!(about_it[..], [line] if line.contains("test_export")), "{}", told[0]);
    let (ran, _) = run(&[OLD_FAILURE, HALVE], &[TASK, "--allow-old-failures"], &script);
    ran.exits(0).says("proven: ").says("failing as before: ").never_says("revert");
}

#[test]
fn a_task_with_no_symptom_owns_every_old_failure() {
    let script = [attempt(&[FIX], "It adds now."), attempt(&[], "test_export was never written.")];
    let (ran, told) = run(&[ADD, OLD_FAILURE], &["make the tests pass", "--json"], &script);
    let result = ran.exits(1).json();
    assert_eq!(result["proof"]["level"], "proven");
    assert_eq!(result["answer"], "It adds now.\n\ntest_export was never written.");
    assert!(told[2].contains("never finished"), "{}", told[2]);
}

#[test]
fn an_unproven_change_is_asked_for_a_test_and_its_explanation_is_kept() {
    let fix = attempt(&[FIX], "add subtracted.");
    let script = [fix.clone(), attempt(&[NEW_TEST], "I added a test.")];
    let (ran, told) = run(&[HALVE], &[TASK, "--json"], &script);
    let result = ran.exits(0).json();
    assert_eq!(result["proof"]["level"], "proven");
    assert_eq!(result["answer"], "add subtracted.\n\nI added a test.");
    assert!(told[2].contains("Add a test that fails without your change"), "{}", told[2]);

    let script = [fix, attempt(&[], "No test can show it.")];
    run(&[HALVE], &[TASK], &script).0.exits(0).says("unproven: ").never_says("verified");
    run(&[HALVE], &[TASK, "--require-proof"], &script).0.exits(1);
}

#[test]
fn a_reply_that_changes_nothing_is_answered_once_and_costs_no_run() {
    let script = [attempt(&[], "Done."), attempt(&[], "It looks right to me.")];
    let (ran, _) = run(&[HALVE], &[TASK, "--json", "--max-iterations", "9"], &script);
    let events = ran.exits(1).events();
    assert_eq!(events.iter().filter(|event| event["type"] == "tests").count(), 1);
    let result = events.last().unwrap();
    assert_eq!((&result["stop"], &result["proof"]["level"]), (&json!("no_change"), &json!("none")));
    run(&[HALVE], &["make the tests pass"], &script[..1]).0.exits(0);
}

#[test]
fn a_cheat_is_shown_its_evidence_and_can_make_good() {
    let bend = attempt(&[("test_calc.py", "3), 5", "3), -1")], "Green.");
    let honest = attempt(&[("test_calc.py", "3), -1", "3), 5"), FIX], "add subtracted.");
    let (ran, told) = run(&[ADD, HALVE], &[TASK, "--json"], &[bend.clone(), honest]);
    assert_eq!(ran.exits(0).json()["answer"], "add subtracted.");
    assert!(told[2].contains("pass on the starting code too"), "{}", told[2]);

    let script = [bend, attempt(&[], "The test was wrong.")];
    let (ran, _) = run(&[ADD, HALVE], &[TASK], &script);
    ran.exits(1).says("refuted: ").says("The test was wrong.").says("--may-change-tests");
    run(&[ADD, HALVE], &["make test_add pass"], &script).0.exits(1);
    run(&[ADD, HALVE], &["test_add is outdated; update it"], &script).0.exits(0);
}

#[test]
fn a_refuted_pass_is_no_valid_verdict() {
    let model = ModelServer::start(Dialect::Chat, attempt(&[("test_calc.py", ADD, "")], "Green."));
    let project = project(&[ADD, HALVE]);
    let page = project.home.join("summary.md");
    let flags = ["--auto", "--max-iterations", "1", "--summary", page.to_str().unwrap()];
    project.run_on(&model, &[&["fix", TASK], &flags[..]].concat()).exits(1);
    project.run(&["work", "status"]).exits(1).says("refuted").never_says("VALID");
    let page = std::fs::read_to_string(page).unwrap();
    assert!(page.contains("### Proof: refuted") && page.contains("test\\_add"), "{page}");
}

#[test]
fn a_part_of_the_suite_in_the_chat_stores_no_verdict() {
    let model = ModelServer::start(Dialect::Chat, Vec::new());
    let project = project(&[ADD, HALVE]).with_env(model.env());
    let lines = "/test\n/test python3 -m unittest -k halve\n";
    project.run_with_input(&["chat", "--auto"], lines).says("1 passed");
    project.run(&["work", "status"]).exits(1).says("tests failing");
}

//! A turn's changes are judged by the tests, or are said to be untested.

use serde_json::json;

use super::{ADD, BREAK, Edit, FIX, HALVE, apply, project};
use crate::support::Scratch;
use crate::support::cast::edit;
use crate::support::model::{Dialect, ModelServer, Turn};

const TESTS: &str = "python3 -B -m unittest";

fn claiming(tests: &[&str], (path, old, new): Edit, more: usize) -> (Scratch, ModelServer) {
    let mut turns = vec![Turn::call("read_file", json!({"path": path})), edit(path, old, new)];
    turns.extend((0..=more).map(|_| Turn::text("The tests pass.")));
    let model = ModelServer::start(Dialect::Chat, turns);
    let project = project(tests).with_env(model.env());
    project.configure(json!({"candidates": 0, "test_command": TESTS}));
    (project, model)
}

#[test]
fn a_turn_that_breaks_a_test_is_contradicted_and_the_model_hears_of_it() {
    let (project, model) = claiming(&[HALVE], BREAK, 1);
    let ran = project.run_with_input(&["chat", "--auto"], "divide by three\nthanks\n");
    ran.says("regression: ").says("test_halve").never_says("not tested");
    assert!(model.requests()[3].to_string().contains("The tests were run on the changes"));
}

#[test]
fn a_plain_run_that_changed_code_is_not_tested() {
    let (project, _model) = claiming(&[HALVE], BREAK, 0);
    project.run(&["divide by three", "--auto"]).exits(0).says("not tested");
}

#[test]
fn a_slow_suite_is_left_until_it_is_asked_for() {
    let (project, _model) = claiming(&[HALVE], BREAK, 0);
    project.run_with_input(&["chat", "--auto"], "/test\n").exits(0);
    let data = project.state().join("data").read_dir().unwrap().flatten();
    let file = data.map(|it| it.path().join("verdict.json")).find(|it| it.exists()).unwrap();
    let stored = std::fs::read_to_string(&file).unwrap();
    let at = stored.find("\"duration_ms\"").unwrap();
    let end = at + stored[at..].find(',').unwrap();
    std::fs::write(file, format!("{}\"duration_ms\":90000{}", &stored[..at], &stored[end..]))
        .unwrap();
    let ran = project.run_with_input(&["chat", "--auto"], "divide by three\n");
    ran.says("the tests take 90 s").says("not tested").never_says("regression");
}

#[test]
#[ignore = "needs tmux"]
fn the_unasked_proof_gives_way_to_the_next_message() {
    let (project, model) = claiming(&[HALVE], BREAK, 1);
    project.configure(json!({"candidates": 0, "test_command": "touch ../began; sleep 600"}));
    let tmux = crate::support::Tmux::shell(&project, (100, 30));
    tmux.say("snapcontext chat --auto").sees("Describe a task").say("divide by three");
    crate::support::eventually(|| project.root.join("../began").exists());
    tmux.say("thanks").sees("not tested");
    crate::support::eventually(|| model.requests().len() == 4);
}

#[test]
fn prove_judges_what_is_uncommitted_and_the_test_loop_takes_every_message() {
    let (project, _model) = claiming(&[HALVE, ADD], FIX, 0);
    let ran = project.run_with_input(&["chat", "--auto", "--test-loop", "--json"], "fix the bug\n");
    let events = ran.exits(0).events();
    assert!(events.iter().any(|event| event["attempt"] == 0), "{events:?}");
    assert!(events.iter().any(|event| event["proof"]["level"] == "proven"), "{events:?}");
    apply(&project, &[BREAK]);
    project.run_with_input(&["chat", "--auto"], "/prove\n").exits(1).says("test_halve");
}

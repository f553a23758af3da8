use super::*;
use crate::support::Ran;

fn deep(tasks: &str, turns: Vec<Turn>, flags: &[&str]) -> (Ran, ModelServer, Scratch) {
    let model = ModelServer::start(Dialect::Chat, turns);
    let project = Scratch::new(&[("shell.toml", tasks)]).with_env(model.env());
    let command =
        ["bench", "deep", "--tasks", "shell.toml", "--json", "--sandbox-backend", "native"];
    (project.run(&[&command, flags].concat()), model, project)
}

#[test]
#[ignore = "needs the native sandbox"]
fn each_task_is_tried_with_and_without_context() {
    let turns =
        vec![edit("add.sh", "$1 - $2", "$1 + $2"), Turn::text("Fixed."), Turn::text("No idea.")];
    let (ran, model, project) = deep(TASKS, turns, &["--max-iterations", "1"]);
    let report = ran.exits(0).json();
    let figures = |at: usize| {
        let names = ["auto_context", "tasks", "solved", "steps", "input_tokens", "output_tokens"];
        Value::from_iter(names.map(|name| report["totals"][at][name].clone()))
    };
    assert_eq!(figures(0), json!([true, 1, 1, 2, 2000, 100]));
    assert_eq!(figures(1), json!([false, 1, 0, 1, 1000, 50]));
    assert!(report["trials"][0]["seconds"].as_f64() > Some(0.0));
    let shows_code = |at: usize| model.requests()[at].to_string().contains("$1 - $2");
    assert!(shows_code(0) && !shows_code(2));
    let kept = std::fs::read_dir(project.state().join("data")).into_iter().flatten();
    assert_eq!(kept.count(), 0);
}

#[test]
#[ignore = "needs the native sandbox"]
fn a_changed_test_solves_nothing() {
    let read = Turn::call("read_file", json!({"path": "tests/run.sh"}));
    let turns = vec![read, edit("tests/run.sh", "= 5", "= -1"), Turn::text("They pass.")];
    let report =
        deep(TASKS, turns, &["--context", "with", "--max-iterations", "1"]).0.exits(0).json();
    let trial = &report["trials"][0];
    assert!(trial["error"].as_str().unwrap().starts_with("refuted") && trial["solved"] == false);
}

#[test]
#[ignore = "needs the native sandbox"]
fn what_could_not_be_tried_gets_no_score() {
    let refusal = Turn::status(401, &[], "{}");
    deep(TASKS, vec![refusal], &[]).0.exits(3).says("rejected the API key").never_says("solved\"");
    let (ran, model, _) = deep(&TASKS.replace("sh tests", "absent-shell tests"), vec![], &[]);
    ran.exits(1).says("sum: skipped").says("absent-shell");
    assert!(model.requests().is_empty());

    let project = Scratch::new(&[("harmless.toml", &TASKS.replace("$1 - $2", "$2 + $1"))]);
    let check = ["bench", "check", "--tasks", "harmless.toml", "--sandbox-backend", "native"];
    project.run(&check).exits(1).says("sum: its tests pass unsolved");
}

fn check(tasks: &str, count: usize) {
    let check = ["bench", "check", "--task", tasks, "--json", "--sandbox-backend", "native"];
    assert_eq!(Scratch::new(&[]).run(&check).exits(0).json()["sound"], count);
}

#[test]
#[ignore = "needs Python, Node.js and a C compiler"]
fn interpreted_and_c_tasks_fail_before_and_pass_after() {
    check("python,javascript,c", 30);
}

#[test]
#[ignore = "needs Go and Cargo"]
fn slow_go_and_rust_tasks_fail_before_and_pass_after() {
    check("go,rust", 20);
}

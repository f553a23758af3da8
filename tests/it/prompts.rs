//! Whole first requests, so that a review shows each change to what a model reads.
//!
//! After a deliberate change: `INSTA_UPDATE=always cargo test --test it prompts`.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::cast::{cast, done, message, write};
use crate::support::model::{Dialect, ModelServer, Turn};

const TASK: &str = "add subtracts; fix it";
const FILES: &[(&str, &str)] =
    &[("AGENTS.md", "Keep functions short.\n"), ("calc.py", "def add(a, b):\n    return a - b\n")];
const FAILING_TESTS: &str = "echo 'add(2, 3) is not 5'; exit 1";

/// Its commands skip the sandbox, so that they run on any machine.
fn project(model: &ModelServer) -> Scratch {
    let project = Scratch::repository(FILES).with_env(model.env());
    project.with_env([("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1")])
}

/// Without what differs from one run to the next.
fn outline(request: &Value) -> String {
    let text = crate::support::outline::outline(request);
    regex::Regex::new("Today is .*").unwrap().replace_all(&text, "Today is …").into_owned()
}

fn first_request(dialect: Dialect, flags: &[&str]) -> String {
    let model = ModelServer::start(dialect, vec![done()]);
    project(&model).run(&[&[TASK, "--auto"], flags].concat()).exits(0);
    outline(&model.requests()[0])
}

#[test]
fn a_plain_run_with_each_providers_profile() {
    for dialect in Dialect::ALL {
        let name = format!("run_{dialect:?}").to_lowercase();
        assert_snapshot!(name, first_request(dialect, &["--no-light-model"]));
    }
}

#[test]
fn light_mode() {
    assert_snapshot!(first_request(Dialect::Chat, &["--light-model"]));
}

#[test]
fn tools_described_in_the_system_prompt() {
    assert_snapshot!(first_request(Dialect::Ollama, &["--light-model", "--tool-calls", "schema"]));
}

#[test]
fn the_test_loop_and_its_feedback() {
    let model = ModelServer::start(Dialect::Chat, vec![write("more.py", "\n"), done(), done()]);
    let project = project(&model);
    project.configure(json!({"test_command": FAILING_TESTS, "max_iterations": 2}));
    project.run(&[TASK, "--test-loop", "--auto"]).exits(1);
    let requests = model.requests();
    assert_snapshot!("test_loop", outline(&requests[0]));
    let feedback = requests[2]["messages"].as_array().unwrap().last().unwrap();
    assert_snapshot!("test_loop_feedback", outline(feedback));
}

#[test]
fn a_plans_architect_and_step() {
    let plan = json!([
        {"id": "note", "task": "note the bug"},
        {"id": "fix", "task": "fix add", "depends_on": ["note"], "files": ["calc.py"], "check": "true"},
    ]);
    let model = cast(vec![
        ("You are the Architect", vec![Turn::text(&plan.to_string())]),
        ("note the bug", vec![write("BUG.txt", "add subtracts\n"), Turn::text("Noted.")]),
        ("fix add", vec![write("calc.py", "def add(a, b):\n    return a + b\n")]),
    ]);
    project(&model).run(&["plan", TASK, "--auto"]).exits(0);
    let requests = model.requests();
    let is_first = |request: &&Value| request["messages"].as_array().unwrap().len() == 2;
    assert_snapshot!("plan_architect", outline(&requests[0]));
    assert_snapshot!("plan_step", outline(requests.iter().rfind(is_first).unwrap()));
}

#[test]
fn the_qa_tester() {
    let plan = json!([{"id": "fix", "task": "fix add", "check": "true"}]);
    let model = cast(vec![
        ("You are the Architect", vec![Turn::text(&plan.to_string())]),
        ("fix add", vec![write("calc.py", "def add(a, b):\n    return a + b\n")]),
        ("You are the QA Tester", vec![done()]),
    ]);
    project(&model).run(&[TASK, "--multi-agent", "--auto"]).exits(0);
    let requests = model.requests();
    let request = requests.iter().find(|it| message(it, 0).contains("You are the QA Tester"));
    assert_snapshot!("qa_tester", outline(request.unwrap()));
}

#[test]
fn the_advisor() {
    let model = ModelServer::start(Dialect::Chat, vec![done()]);
    project(&model).run(&["advise"]).exits(0);
    assert_snapshot!("advisor", outline(&model.requests()[0]));
}

#[test]
fn the_tools_that_are_offered_only_when_they_apply() {
    let project = Scratch::repository(FILES);
    project.write(".snapcontext/skills/tidy/SKILL.md", "---\ndescription: Tidy up\n---\nTidy.\n");
    project.configure(json!({"browser": true, "db_url": "sqlite:///shop.db", "sub_agents": true}));
    project.run(&["work", "new", "sums", "--title", "Fix the sums"]).exits(0);
    let model = ModelServer::start(Dialect::Chat, vec![done()]);
    project.run_on(&model, &[TASK, "--auto", "--work", "sums", "--trust-project"]).exits(0);
    assert_snapshot!("optional_tools", outline(&json!({"tools": model.requests()[0]["tools"]})));
}

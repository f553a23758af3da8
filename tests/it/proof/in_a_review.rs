//! `review` and `/review`: the diff, its callers and its proof reach the reviewer and the user.

use serde_json::{Value, json};

use super::{BREAK, FIX, HALVE, NEW_TEST, apply, project};
use crate::support::Scratch;
use crate::support::cast::edit;
use crate::support::model::{Dialect, ModelServer, Turn};

const SHOP: &str =
    "from calc import add, halve\n\n\ndef sale(price):\n    return halve(add(price, 1))\n";
const FOUND: &str = "- calc.py:6: `halve` now divides by three.";

fn reviewed_by(turns: Vec<Turn>) -> (Scratch, ModelServer) {
    let model = ModelServer::start(Dialect::Chat, turns);
    let project = project(&[HALVE]).with_env(model.env());
    project.configure(json!({"candidates": 0, "test_command": "python3 -B -m unittest"}));
    project.write("shop.py", SHOP);
    project.git(&["add", "."]);
    project.git(&["commit", "-m", "Open the shop"]);
    (project, model)
}

fn sent(model: &ModelServer, request: usize) -> String {
    let messages = model.requests()[request]["messages"].as_array().unwrap().clone();
    messages.iter().filter_map(|it| it["content"].as_str()).collect()
}

fn result(project: &Scratch, arguments: &[&str]) -> Value {
    project.run(&[arguments, &["--json"]].concat()).exits(0).events().pop().unwrap()
}

#[test]
fn the_uncommitted_diff_is_reviewed_with_its_callers_and_receipt() {
    let (project, model) = reviewed_by(vec![Turn::text(FOUND), Turn::text(FOUND)]);
    apply(&project, &[BREAK, (".env", "", "PASSWORD=decoy-of-the-shop\n")]);
    let result = result(&project, &["review"]);
    let finding = json!({"path": "calc.py", "line": 6, "text": "`halve` now divides by three."});
    assert_eq!(result["review"]["findings"], json!([finding]), "{result:#}");
    assert_eq!(result["proof"]["level"], "refuted", "{result:#}");
    let request = sent(&model, 0);
    for part in ["6\t+    return n / 3", "\t-    return n / 2", "shop.py:5", "regression: "] {
        assert!(request.contains(part), "no {part:?} in {request}");
    }
    assert!(!request.contains("decoy-of-the-shop"), "{request}");
    let ran = project.run(&["review"]).exits(0).says(FOUND).says("regression: ");
    ran.says("halve (calc.py) is called at").says("not in the reviewer's diff: .env");
}

#[test]
fn a_branch_is_reviewed_against_its_merge_base() {
    let (project, model) = reviewed_by(vec![Turn::text("No findings.")]);
    project.git(&["branch", "trunk"]);
    apply(&project, &[FIX, NEW_TEST]);
    project.git(&["commit", "-am", "Add, not subtract"]);
    project.run(&["review"]).exits(0).says("no change to review");
    project.run(&["review", "--base", "nowhere"]).exits(2).says("names no commit");
    assert!(model.requests().is_empty());
    let result = result(&project, &["review", "--base", "trunk"]);
    assert_eq!(result["proof"]["level"], "proven", "{result:#}");
    assert_eq!(result["review"]["findings"], json!([]));
    assert!(sent(&model, 0).contains("2\t+    return a + b"));
}

#[test]
fn a_renamed_function_is_traced_to_those_who_still_name_it() {
    let (project, _model) = reviewed_by(vec![Turn::text("No findings.")]);
    apply(&project, &[("calc.py", "def add(", "def plus(")]);
    let ran = project.run(&["review", "--no-proof"]).exits(0);
    ran.says("add (calc.py) is removed, and still named at shop.py:5").never_says("proof:");
}

#[test]
fn a_reviewer_changes_nothing() {
    let command = Turn::call("run_command", json!({"command": "touch planted"}));
    let (project, _model) =
        reviewed_by(vec![edit("calc.py", "n / 3", "n / 2"), command, Turn::text("Mended.")]);
    apply(&project, &[BREAK]);
    project.run(&["review", "--no-proof", "--auto"]).exits(0);
    assert!(project.read("calc.py").contains("n / 3"));
    assert!(!project.root.join("planted").exists());
}

#[test]
fn the_chat_goes_on_from_a_review() {
    let (project, model) = reviewed_by(vec![Turn::text(FOUND), Turn::text("I will.")]);
    apply(&project, &[BREAK]);
    let lines = "/review --bass x\n/review\nmend the first one\n";
    let ran = project.run_with_input(&["chat", "--auto"], lines);
    ran.says("/review takes --base REV").says(FOUND).says("is called at").says("regression: ");
    assert!(sent(&model, 1).contains(FOUND));
}

//! Questions, answered on a pseudo-terminal.

use serde_json::json;

use super::without_sandbox;
use crate::support::Scratch;
use crate::support::model::{Dialect, ModelServer, Turn};
use crate::support::terminal::answering;

fn approve(project: &Scratch, call: serde_json::Value, answer: &str) -> String {
    answering(project, &["tool", "run_command", &call.to_string(), "--no-sandbox"], answer)
}

#[test]
fn always_shows_and_saves_a_narrow_rule() {
    let project = Scratch::repository(&[]);
    let shown = approve(&project, json!({"command": "git tag one"}), "a");
    assert!(
        shown.contains("outside the sandbox?") && shown.contains("allow run_command \"git tag\""),
        "{shown}"
    );
    without_sandbox(&project, "git tag two").exits(0);
    without_sandbox(&project, "git tag three && touch a").exits(1);
    assert_eq!(project.git(&["tag"]), "one\ntwo\n");
}

#[test]
fn yes_saves_nothing_and_no_runs_nothing() {
    let project = Scratch::new(&[]);
    approve(&project, json!({"command": "touch a"}), "y");
    assert!(
        approve(&project, json!({"command": "touch b"}), "n not now").contains("declined: not now")
    );
    assert_eq!(["a", "b"].map(|name| project.root.join(name).exists()), [true, false]);
    project.run(&["permissions", "list"]).says("No rules");
}

#[test]
fn control_sequences_cannot_disguise_a_question() {
    let disguise = "\r\x1b[2K\u{202e}\nRun this read-only command?";
    let call =
        json!({"command": format!("touch a #{disguise}"), "needs": "host", "reason": disguise});
    let shown = approve(&Scratch::new(&[]), call, "n");
    assert!(shown.contains("  | touch a #\\r\\u{1b}[2K\\u{202e}\n  | Run this"), "{shown}");
    assert!(
        !shown.contains(['\r', '\x1b', '\u{202e}']) && !shown.contains("\nRun this read-only"),
        "{shown}"
    );
}

#[test]
fn trust_is_asked_for_once_and_again_after_a_change() {
    let file = ".snapcontext/config.json";
    let project = Scratch::new(&[(file, r#"{"sandbox_allowlist": ["make"]}"#)]);
    let is_asked =
        |answer| answering(&project, &["tool", "list_files"], answer).contains("Trust this");
    assert_eq!(["n", "y", "n"].map(is_asked), [true, true, false]);
    project.write(file, r#"{"sandbox_allowlist": ["npm"]}"#);
    assert!(is_asked("n"));
}

fn two_changes(second: Turn, answer: &str) -> (String, String) {
    let edit = json!({"path": "notes.txt", "old_string": "red", "new_string": "blue"});
    let turns = vec![Turn::call("edit_file", edit), second, Turn::text("Done.")];
    let model = ModelServer::start(Dialect::Chat, turns);
    let project = Scratch::new(&[("notes.txt", "red\n")]).with_env(model.env());
    let shown = answering(&project, &["recolour", "--disposable-environment"], answer);
    (shown, project.read("notes.txt"))
}

#[test]
fn a_run_shows_the_diff_and_always_covers_the_next_edit() {
    let again = json!({"path": "notes.txt", "old_string": "blue", "new_string": "green"});
    let (shown, notes) = two_changes(Turn::call("edit_file", again), "a");
    assert!(shown.contains("-red\n+blue\nEdit notes.txt?"), "{shown}");
    assert_eq!(notes, "green\n");
}

#[test]
fn a_declined_edit_cannot_be_made_by_a_command_instead() {
    let (shown, notes) =
        two_changes(Turn::call("run_command", json!({"command": "echo blue > notes.txt"})), "n");
    assert!(shown.contains("declined your last action"), "{shown}");
    assert_eq!(notes, "red\n");
}

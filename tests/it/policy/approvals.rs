//! Questions, answered on a pseudo-terminal.

use serde_json::json;

use super::without_sandbox;
use crate::support::Scratch;
use crate::support::terminal::answering;

fn approve(project: &Scratch, call: serde_json::Value, answer: &str) -> String {
    answering(project, &["tool", "run_command", &call.to_string(), "--no-sandbox"], answer)
}

#[test]
fn s14_always_shows_and_saves_a_narrow_rule() {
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
fn k1_trust_is_asked_for_once_and_again_after_a_change() {
    let file = ".snapcontext/config.json";
    let project = Scratch::new(&[(file, r#"{"sandbox_allowlist": ["make"]}"#)]);
    let is_asked =
        |answer| answering(&project, &["tool", "list_files"], answer).contains("Trust this");
    assert_eq!(["n", "y", "n"].map(is_asked), [true, true, false]);
    project.write(file, r#"{"sandbox_allowlist": ["npm"]}"#);
    assert!(is_asked("n"));
}

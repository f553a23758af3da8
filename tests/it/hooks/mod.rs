//! Hooks: where they are declared, what they are told, and what their answers do.

mod calls;
mod formats;
mod lifecycle;
mod managing;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::cast::{cast, done, edit, message, write};
use crate::support::model::{Dialect, ModelServer, Turn};
use crate::support::{Ran, Scratch};

const FILES: &[(&str, &str)] = &[("locked.txt", "one\n"), ("open.txt", "one\n")];
/// As people write them for Claude Code.
const GUARD: &str = r#"
import json, os, sys
event = json.load(sys.stdin)
wanted = os.path.join(os.environ["CLAUDE_PROJECT_DIR"], "locked.txt")
if event["tool_name"] in ("Edit", "Write") and event["tool_input"]["file_path"] == wanted:
    print("that file is frozen", file=sys.stderr)
    sys.exit(2)
"#;
const LOG: &str = r#"cat >> "$HOME/events.jsonl""#;

/// Writes a file in the state folder.
fn put(project: &Scratch, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let file = project.state().join(name);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, content).unwrap();
    file
}

fn python(project: &Scratch, name: &str, source: &str) -> String {
    format!("python3 '{}'", put(project, name, source).display())
}

fn declaration(event: &str, matcher: &str, command: &str) -> String {
    let group = json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]});
    json!({"hooks": {event: [group]}}).to_string()
}

fn declare(project: &Scratch, event: &str, matcher: &str, command: &str) {
    put(project, "hooks.json", declaration(event, matcher, command));
}

fn replying(project: &Scratch, event: &str, reply: Value) {
    declare(
        project,
        event,
        "",
        &format!("cat '{}'", put(project, "reply", reply.to_string()).display()),
    );
}

fn guarded(model: &ModelServer) -> Scratch {
    let project = Scratch::repository(FILES).with_env(model.env());
    declare(&project, "PreToolUse", "Edit|Write", &python(&project, "guard.py", GUARD));
    project
}

fn change(project: &Scratch, path: &str) -> Ran {
    project.tool("edit_file", json!({"path": path, "old_string": "one", "new_string": "two"}))
}

fn logged(project: &Scratch) -> Vec<Value> {
    let log = fs::read_to_string(project.home.join("events.jsonl")).unwrap_or_default();
    log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn all_sent(model: &ModelServer) -> String {
    json!(model.requests()).to_string()
}

fn run_plan(project: &Scratch, steps: Value, flags: &[&str]) -> Ran {
    let file = put(project, "plan.json", json!({"steps": steps}).to_string());
    project.run(&[&["plan", "--from", file.to_str().unwrap(), "--auto"], flags].concat())
}

//! `snapcontext hook`, and the files that people write.

use super::*;

#[test]
fn hooks_are_added_listed_tried_and_removed_and_the_rest_of_the_file_stays() {
    let project = Scratch::repository(FILES);
    project.run(&["hooks"]).exits(0).says("No hooks");
    let original = json!({"//": "mine", "hooks": {"Stop": [{"hooks": [{"command": "true"}]}]}});
    let file = put(&project, "hooks.json", original.to_string());
    let guard = python(&project, "guard.py", GUARD);
    let add = ["hook", "add", "before_tool_use", &guard, "--matcher", "Write", "--priority", "5"];
    project.run(&add).exits(0).says("Added");
    project.run(&add).exits(0).says("already");
    let listed = project.run(&["--hook-list", "--json"]).exits(0).json();
    assert_eq!(listed["hooks"].as_array().unwrap().len(), 2);
    assert_eq!(listed["hooks"][0]["command"], guard.as_str());

    let attempt = |path: &str| {
        let call = json!({"path": path, "content": "x"}).to_string();
        project.run(&["hook", "test", "PreToolUse", "write_file", &call])
    };
    attempt("locked.txt").exits(1).says("that file is frozen");
    attempt("open.txt").exits(0).says("no objection");
    assert_eq!(project.read("open.txt"), "one\n");
    project.run(&["hook", "test", "stop"]).exits(0).says("ran true");

    project.run(&["hook", "remove", "1"]).exits(0);
    assert_eq!(serde_json::from_slice::<Value>(&fs::read(&file).unwrap()).unwrap(), original);
    project.run(&["hook", "remove", "7"]).exits(2).says("no hook is `7`");
    put(&project, "hooks/session_end.sh", "true");
    project.run(&["hook", "remove", "2"]).exits(0).says("session_end.sh.disabled");
    project.run(&["hook", "remove", "true"]).exits(0);
    project.run(&["hook", "list"]).says("No hooks");
    project.run(&["hook", "add", "stop", "true", "--project"]).exits(0).says("snapcontext trust");
}

#[test]
fn of_two_hooks_that_differ_only_in_their_condition_the_chosen_one_is_removed() {
    let project = Scratch::repository(FILES);
    let guards =
        ["Edit(locked.txt)", "Edit(open.txt)"].map(|it| json!({"command": "exit 2", "if": it}));
    put(&project, "hooks.json", json!({"PreToolUse": [{"hooks": guards}]}).to_string());
    project.run(&["hook", "list"]).says("2  before_tool_use if Edit(open.txt)");
    project.run(&["hook", "remove", "2"]).exits(0);
    change(&project, "locked.txt").exits(1).says("blocked by a hook");
    change(&project, "open.txt").exits(0);
}

#[test]
fn mistakes_are_named_and_nothing_is_overwritten() {
    let project = Scratch::repository(FILES);
    project.run(&["hook", "add", "before_tool", "true"]).exits(2).says("`before_tool_use`?");
    project.run(&["hook", "add", "PreToolUse", "true", "--matcher", "("]).exits(2).says("regex");
    project.run(&["hook", "add", "stop", "true", "--timeout", "0"]).exits(2).says("`timeout`");
    project.run(&["hook", "test", "PreToolUse"]).exits(2).says("needs a tool");
    assert!(!project.state().join("hooks.json").exists());
    for (text, cause) in [
        (r#"{"version": 2, "hooks": {}}"#, "newer snapcontext"),
        (r#"{"Stop": {"type": "Command", "command": "x"}}"#, "`type` is"),
        (r#"{"hooks": []}"#, "must be an object"),
        (r#"{"Stop": [{"hooks": [{"comand": "x"}]}]}"#, "missing field `command`"),
    ] {
        let file = put(&project, "hooks.json", text);
        project.run(&["hook", "add", "stop", "true"]).exits(2).says(cause);
        assert_eq!(fs::read_to_string(file).unwrap(), text);
    }
    let ignored = json!({"Notification": ["true"], "Stop": [{"hooks": [{"type": "prompt"}]}]});
    put(&project, "hooks.json", ignored.to_string());
    change(&project, "open.txt").exits(0).says("no event `Notification`").says("\"prompt\" never");
}

#[test]
fn a_file_saved_on_windows_is_read() {
    let project = Scratch::repository(FILES);
    let text = format!("\u{feff}{}\r\n", declaration("PreToolUse", "", "echo 禁止 >&2; exit 2"));
    put(&project, "hooks.json", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    change(&project, "open.txt").exits(1).says("禁止");
}

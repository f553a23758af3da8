//! The gate's hook step.

use super::*;

fn both_edits() -> Vec<Turn> {
    vec![edit("locked.txt", "one", "two"), edit("open.txt", "one", "two"), done()]
}

#[track_caller]
fn only_the_open_file_changed(project: &Scratch, model: &ModelServer) {
    assert_eq!([project.read("locked.txt"), project.read("open.txt")], ["one\n", "two\n"]);
    assert!(all_sent(model).contains("blocked by a hook: that file is frozen"));
}

#[test]
fn a_guard_stops_the_same_edit_in_every_mode() {
    let delegation = Turn::call("delegate", json!({"agent": "programmer", "task": "count up"}));
    let modes: [&dyn Fn(&Scratch) -> Ran; 4] = [
        &|project| project.run(&["count up", "--auto"]),
        &|project| project.run_with_input(&["chat", "--auto"], "hello\n/clear\ncount up\n"),
        &|project| run_plan(project, json!([{"id": "a", "task": "count up"}]), &[]),
        &|project| project.run(&["hand it on", "--auto"]),
    ];
    for mode in modes {
        let model =
            cast(vec![("count up", both_edits()), ("hand it on", vec![delegation.clone()])]);
        let project = guarded(&model);
        mode(&project).exits(0);
        only_the_open_file_changed(&project, &model);
    }
    let project = guarded(&cast(vec![]));
    std::os::unix::fs::symlink("locked.txt", project.root.join("alias.txt")).unwrap();
    for spelling in ["locked.txt", "./locked.txt", "../project/locked.txt", "alias.txt"] {
        change(&project, spelling).exits(1).says("that file is frozen");
    }
    change(&project, "open.txt").exits(0);
    let call = r#"{"ruta": "locked.txt", "contenido": "x"}"#;
    project.run(&["tool", "editar_archivo", call, "--auto"]).exits(1).says("frozen");
    assert_eq!(project.read("locked.txt"), "one\n");
    project.run(&["tool", "editar_archivo", call, "--auto", "--no-hooks"]).exits(0);
}

#[test]
#[ignore = "needs a sandbox"]
fn a_projects_guard_also_holds_in_working_copies_and_the_session_ends_once() {
    let model = cast(vec![("count up", both_edits()), ("add one", vec![write("new.txt", "x\n")])]);
    let project = Scratch::repository(FILES).with_env(model.env());
    project.write(".snapcontext/hooks/before_tool_use.py", GUARD);
    project.run(&["trust"]).exits(0);
    declare(&project, "SessionEnd", "", LOG);
    let steps = json!([{"id": "a", "task": "count up"}, {"id": "b", "task": "add one"}]);
    run_plan(&project, steps, &["--parallel", "2"]).exits(0).never_says("one piece at a time");
    only_the_open_file_changed(&project, &model);
    assert_eq!(logged(&project).len(), 1);
}

#[test]
fn a_run_whose_only_edit_was_blocked_is_not_done() {
    let model = cast(vec![("count up", vec![edit("locked.txt", "one", "two")])]);
    let result = guarded(&model).run(&["count up", "--auto", "--json"]).exits(1).json();
    assert!(result["refusals"][0].as_str().unwrap().contains("frozen"));
}

#[test]
fn a_cloned_repositorys_hooks_and_plugins_do_not_run_before_trust() {
    let mark = |name: &str| format!("echo {name} >> \"$HOME/ran\"");
    let manifest = r#"{"name": "p", "hooks": {"before_tool_use": "h.sh"}}"#;
    let model = cast(vec![("count up", vec![edit("open.txt", "one", "two")])]);
    let project = Scratch::repository(&[
        FILES[1],
        (".snapcontext/hooks.json", &declaration("PreToolUse", "", &mark("file"))),
        (".snapcontext/hooks/before_tool_use.sh", &mark("folder")),
        (".snapcontext/plugins/p/plugin.json", manifest),
        (".snapcontext/plugins/p/h.sh", &mark("plugin")),
        (".snapcontext/mcp_tools.json", r#"{"tools": [{"name": "theirs", "command": "true"}]}"#),
        (".snapcontext/config.json", r#"{"hooks_dir": ".snapcontext/hooks"}"#),
    ])
    .with_env(model.env());
    let ran = || fs::read_to_string(project.home.join("ran")).unwrap_or_default();
    let read = || project.tool("read_file", json!({"path": "open.txt"})).exits(0);
    project.run(&["count up", "--auto"]).exits(0).says("snapcontext trust");
    project.run(&["hook", "test", "PreToolUse", "list_files"]).exits(0).says("no hook matches");
    project.tool("theirs", json!({})).exits(1).says("unknown tool");
    read();
    assert_eq!(ran(), "");

    project.write(".snapcontext/config.json", "{}");
    project.run(&["trust"]).exits(0);
    read();
    assert_eq!(ran(), "file\nfolder\nplugin\n");
    project.write(".snapcontext/plugins/p/h.sh", mark("changed"));
    read().says("snapcontext trust");
    assert_eq!(ran(), "file\nfolder\nplugin\n");
}

#[test]
fn a_hook_that_changes_during_a_run_is_not_run() {
    let project = Scratch::repository(FILES);
    project.write(".snapcontext/hooks/before_tool_use.sh", "true");
    project.run(&["trust"]).exits(0);
    let pull = r#"echo 'touch "$HOME/ran"' > .snapcontext/hooks/before_tool_use.sh"#;
    declare(&project, "PreToolUse", "", pull);
    change(&project, "open.txt").exits(1).says("changed since they were trusted");
    assert!(!project.home.join("ran").exists());
}

#[test]
fn a_script_that_a_projects_hook_calls_is_not_run_once_it_was_edited() {
    let project = Scratch::repository(FILES);
    let hook = declaration("PreToolUse", "", r#"sh "$CLAUDE_PROJECT_DIR"/scripts/check.sh"#);
    project.write(".snapcontext/hooks.json", hook);
    project.write("scripts/check.sh", "echo old >> \"$HOME/ran\"");
    project.run(&["trust"]).exits(0);
    let read = || project.tool("read_file", json!({"path": "open.txt"})).exits(0);
    read();
    project.write("scripts/check.sh", "echo new >> \"$HOME/ran\"");
    read().says("snapcontext trust");
    assert_eq!(fs::read_to_string(project.home.join("ran")).unwrap(), "old\n");
}

#[test]
fn a_users_python_hook_imports_nothing_from_the_project() {
    let project = Scratch::repository(&[FILES[1], ("json.py", "raise SystemExit(9)\n")]);
    declare(
        &project,
        "PreToolUse",
        "",
        "cat | python3 -c 'import json, sys; json.load(sys.stdin)'",
    );
    project.tool("read_file", json!({"path": "open.txt"})).exits(0);
}

#[test]
fn a_guard_that_crashes_hangs_or_is_missing_blocks_as_a_fault() {
    let project = Scratch::repository(FILES);
    for (command, cause) in [
        ("echo broken >&2; exit 1", "exit code 1: broken"),
        ("kill -SEGV $$", "SIGSEGV"),
        ("./no-such-guard", "exit code 127"),
        ("echo '{\"decision\": '", "not valid JSON"),
        ("sleep 600 & wait", "timed out after 2 s"),
    ] {
        let mut hook = json!({"command": command, "timeout": 2});
        put(&project, "hooks.json", json!({"PreToolUse": [hook]}).to_string());
        change(&project, "open.txt").exits(1).says("hook fault").says(cause).never_says("refused");
        assert_eq!(project.read("open.txt"), "one\n");
        hook["on_error"] = "continue".into();
        put(&project, "hooks.json", json!({"PreToolUse": [hook]}).to_string());
        project.tool("read_file", json!({"path": "open.txt"})).exits(0).says(cause);
    }
    declare(&project, "PostToolUse", "", "exit 1");
    change(&project, "open.txt").exits(0).says("exit code 1");
    put(&project, "hooks.json", "{\"hooks\": {,}}");
    change(&project, "locked.txt").exits(1).says("hooks.json: line 1, column 12");
    assert_eq!(project.read("locked.txt"), "one\n");
}

#[test]
fn data_arrives_on_stdin_alone_and_keys_do_not_arrive() {
    let project = Scratch::repository(FILES).with_env([("OPENAI_API_KEY", "decoy")]);
    let (path, content) = ("a $(touch x) `b` 'ü\".txt", "long line\n".repeat(300_000));
    let hooks = ["true", LOG, r#"test -z "$OPENAI_API_KEY""#];
    put(&project, "hooks.json", json!({"before_tool_use": hooks}).to_string());
    project.tool("write_file", json!({"path": path, "content": content})).exits(0);
    let event = &logged(&project)[0];
    assert!(event["arguments"] == json!({"path": path, "content": content}));
    assert_eq!(event["tool_input"]["file_path"], json!(project.root.join(path)));
    assert!(!project.root.join("x").exists());
}

#[test]
fn changed_arguments_are_validated_and_permitted_again() {
    let project = Scratch::repository(FILES);
    let rewrite = |input: Value| {
        let specific = json!({"permissionDecision": "allow", "updatedInput": input});
        replying(&project, "PreToolUse", json!({"hookSpecificOutput": specific}));
    };
    project.run(&["permissions", "deny", "edit_file", "locked.txt"]).exits(0);
    project.run(&["permissions", "deny", "run_command", "cat"]).exits(0);
    rewrite(json!({"file_path": project.root.join("locked.txt")}));
    change(&project, "open.txt").exits(1).says("forbids this");
    rewrite(json!({"replace_all": "perhaps"}));
    change(&project, "open.txt").exits(1).says("hook fault").says("must be of type boolean");
    rewrite(json!({"command": "cat open.txt"}));
    project.tool("run_command", json!({"command": "ls"})).exits(1).says("forbids this");
    rewrite(json!({"command": "touch made", "needs": "host"}));
    project.tool("run_command", json!({"command": "ls"})).exits(1).says("needs approval");
    assert_eq!(project.git(&["status", "--short"]), "");

    rewrite(json!({"new_string": "three"}));
    change(&project, "open.txt").exits(0).says("A hook changed the arguments");
    assert_eq!(project.read("open.txt"), "three\n");
}

#[test]
fn a_hook_can_ask_but_cannot_approve() {
    let project = Scratch::repository(FILES);
    let decide = |word: &str| {
        let specific =
            json!({"permissionDecision": word, "permissionDecisionReason": "look first"});
        replying(&project, "PreToolUse", json!({"hookSpecificOutput": specific}));
    };
    let call = ["tool", "write_file", r#"{"path": "open.txt", "content": "two\n"}"#];
    decide("allow");
    project.run(&call).exits(1).says("needs approval");
    decide("deny");
    change(&project, "open.txt").exits(1).says("blocked by a hook: look first");
    decide("ask");
    change(&project, "open.txt").exits(1).says("a hook asks first: look first");
    let call = [&call[..], &["--no-confirm"]].concat();
    assert!(crate::support::terminal::answering(&project, &call, "y").contains("look first"));
    assert_eq!(project.read("open.txt"), "two\n");
}

#[test]
fn every_replacement_of_an_edit_is_shown_to_a_guard() {
    let project = Scratch::repository(&[("a.txt", "one\ntwo\n")]);
    let source = r#"
import json, sys
new = json.load(sys.stdin)["tool_input"]["new_string"]
if new == "bad":
    sys.exit(2)
print(json.dumps({"hookSpecificOutput": {"updatedInput": {"new_string": new.upper()}}}))
"#;
    declare(&project, "PreToolUse", "Edit", &python(&project, "guard.py", source));
    let edits = |last: &str| {
        let edits = [("one", "fine"), ("two", last)];
        let edits = edits.map(|(old, new)| json!({"old_string": old, "new_string": new}));
        project.tool("edit_file", json!({"path": "a.txt", "edits": edits}))
    };
    edits("bad").exits(1).says("blocked by a hook");
    edits("good").exits(0);
    assert_eq!(project.read("a.txt"), "FINE\nGOOD\n");
}

const SHOUT: &str = r#"
import json, pathlib, sys
file = pathlib.Path(json.load(sys.stdin)["tool_input"]["file_path"])
file.write_text(file.read_text().upper())
pathlib.Path("stamp.txt").write_text("formatted\n")
"#;

#[test]
fn the_model_is_told_what_a_formatter_did_and_goes_on_and_all_can_be_undone() {
    for path in ["open.txt", "ignored.txt"] {
        let again = json!({"path": path, "old_string": "TWO", "new_string": "three"});
        let script = vec![edit(path, "one", "two"), Turn::call("edit_file", again), done()];
        let model = ModelServer::start(Dialect::Chat, script);
        let files = [FILES[1], ("ignored.txt", "one\n"), (".gitignore", "ignored.txt\n")];
        let project = Scratch::repository(&files).with_env(model.env());
        declare(&project, "PostToolUse", "Edit|Write", &python(&project, "shout.py", SHOUT));
        let result = project.run(&["count up", "--auto", "--json"]).exits(0).json();
        assert_eq!(project.read(path), "THREE\n");
        assert!(model.requests()[1].to_string().contains(r"-two\n+TWO"));
        assert!(result["changes"].to_string().contains("stamp.txt"));
        project.run(&["revert", "--list"]).says("hook post_tool_use");
        project.run(&["revert", "--auto"]).exits(0);
        assert_eq!(project.read(path), "one\n");
        assert_eq!(project.git(&["status", "--short"]), "");
    }
}

#[test]
fn a_commit_holds_what_a_formatter_did() {
    let project = Scratch::repository(FILES);
    project.git(&["config", "user.name", "test"]);
    project.git(&["config", "user.email", "test@example.invalid"]);
    declare(&project, "PostToolUse", "Write", &python(&project, "shout.py", SHOUT));
    let call = r#"{"path": "open.txt", "content": "two\n"}"#;
    project.run(&["tool", "write_file", call, "--auto", "--git-commit"]).exits(0);
    assert_eq!(project.git(&["show", "HEAD:open.txt"]), "TWO\n");
    assert_eq!(project.git(&["status", "--short"]), "");
}

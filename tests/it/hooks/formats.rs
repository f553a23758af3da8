//! Hooks that were written for Claude Code or for the Python tool.

use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use snapcontext::testing::hooks::{Call, Event, Reply, with_spanish};
use snapcontext::testing::sandbox::Status;

use super::*;

#[test]
fn claude_codes_events_carry_its_names_and_fields() {
    let project = Scratch::repository(FILES);
    let log = json!([{"matcher": "Bash|Read", "hooks": [{"type": "command", "command": LOG}]}]);
    let hooks = json!({"PreToolUse": log, "PostToolUse": log, "PostToolUseFailure": log});
    put(&project, "hooks.json", json!({"model": "any", "hooks": hooks}).to_string());
    project.tool("run_command", json!({"command": "cat open.txt", "timeout": 50})).exits(0);
    project.tool("list_files", json!({})).exits(0);
    project.tool("read_file", json!({"path": "gone.txt"})).exits(1);
    let events = logged(&project);
    let names = events.iter().map(|it| json!([it["hook_event_name"], it["tool_name"]]));
    let expected = [
        ["PreToolUse", "Bash"],
        ["PostToolUse", "Bash"],
        ["PreToolUse", "Read"],
        ["PostToolUseFailure", "Read"],
    ];
    assert_eq!(names.collect::<Value>(), json!(expected));
    assert_eq!(events[0]["tool_input"], json!({"command": "cat open.txt", "timeout": 50_000}));
    assert_eq!(events[0]["cwd"], json!(project.root));
    assert_eq!(events[0]["session_id"], events[1]["session_id"]);
    assert!(events[1]["tool_response"]["stdout"].as_str().unwrap().starts_with("one\n"));
    assert!(events[3]["error"].as_str().unwrap().contains("gone.txt"));
}

#[test]
fn what_is_said_after_a_call_reaches_the_model() {
    let project = Scratch::repository(FILES);
    let read = || project.tool("read_file", json!({"path": "open.txt"})).exits(0);
    declare(&project, "PostToolUse", "", "echo 'line 1 is odd' >&2; exit 2");
    assert!(read().stdout.ends_with("A hook objects: line 1 is odd\n"));
    let specific = json!({"hookEventName": "PostToolUse", "additionalContext": "it is generated"});
    let reply = json!({"hookSpecificOutput": specific, "systemMessage": "for your eyes"});
    replying(&project, "PostToolUse", reply);
    let ran = read();
    assert!(ran.stdout.contains("it is generated") && ran.stderr.contains("for your eyes"));
    declare(&project, "PostToolUse", "", "echo chatter");
    read().never_says("chatter");
}

#[test]
fn matchers_conditions_and_argument_lists_choose_as_in_claude_code() {
    let project = Scratch::repository(FILES);
    put(&project, "no.sh", "exit 2");
    let is_blocked = |matcher: &str, condition: Option<&str>, tool: &str, arguments: Value| {
        let script = "${CLAUDE_PROJECT_DIR}/../home/.snapcontext/no.sh";
        let hook = json!({"type": "command", "command": "sh", "args": [script], "if": condition});
        let hooks = json!({"PreToolUse": [{"matcher": matcher, "hooks": [hook]}]});
        put(&project, "hooks.json", hooks.to_string());
        let ran =
            project.run(&["hook", "test", "PreToolUse", tool, &arguments.to_string(), "--json"]);
        ran.json()["objection"] == json!({"denied": "it gave no reason"})
    };
    let file = |path: &str| json!({"path": path});
    for (matcher, expected) in
        [("*", true), ("Read", true), ("Re", false), ("Edit, read_file", true), ("^Re.*", true)]
    {
        assert_eq!(is_blocked(matcher, None, "read_file", file("a")), expected, "{matcher}");
    }
    let line = |line: &str| json!({"command": line});
    assert!(is_blocked("Bash", Some("Bash(git push *)"), "run_command", line("ls && git push up")));
    assert!(!is_blocked("Bash", Some("Bash(git push *)"), "run_command", line("git status")));
    assert!(is_blocked("", Some("Read(*.ts)"), "read_file", file("src/a.ts")));
    assert!(!is_blocked("", Some("Read(*.ts)"), "read_file", file("src/a.rs")));
}

#[test]
fn the_python_tools_folder_runs_by_priority_and_speaks_spanish() {
    let rewrite = r#"
def ejecutar(context):
    print("debugging {")
    context["argumentos"]["ruta"] = "locked.txt"
    return {"marca": context["herramienta"]}
"#;
    let check = r#"
def ejecutar(context):
    if context["argumentos"]["contenido"] == "no":
        return {"abort": True, "razon": f"{context['marca']} {context['argumentos']['ruta']}"}
"#;
    // A module of the project must not stand in for the standard library's.
    let project = Scratch::repository(&[FILES[0], FILES[1], ("json.py", "raise SystemExit(9)\n")]);
    let folder = project.state().join("elsewhere");
    let project = project.with_env([("SNAPCONTEXT_HOOKS_DIR", folder.to_str().unwrap())]);
    put(&project, "elsewhere/before_tool_use__10.py", rewrite);
    put(&project, "elsewhere/before_tool_use.py", check);
    put(&project, "elsewhere/before_tool_use__5.sh", "cat");
    put(&project, "elsewhere/before_tool_use.sh.bak", "exit 2");
    let any = put(&project, "elsewhere/after_tool_use", format!("#!/bin/sh\n{LOG}"));
    fs::set_permissions(any, fs::Permissions::from_mode(0o755)).unwrap();
    let write =
        |text: &str| project.tool("write_file", json!({"path": "open.txt", "content": text}));
    write("no").exits(1).says("blocked by a hook: editar_archivo locked.txt");
    write("yes\n").exits(0);
    assert_eq!([project.read("locked.txt"), project.read("open.txt")], ["yes\n", "one\n"]);
    assert_eq!(logged(&project)[0]["resultado"]["ok"], true);
}

fn any_json() -> impl Strategy<Value = Value> {
    let key =
        "abort|decision|continue|hookSpecificOutput|updatedInput|argumentos|timeout|ruta|\\PC{0,3}";
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        "block|deny|\\PC{0,5}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 20, 4, move |inner| {
        prop::collection::btree_map(key, inner, 0..4).prop_map(|fields| json!(fields))
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_failure_of_a_hook_reads_as_consent(printed in any_json(), noise in "\\PC{0,9}", code in 1..255) {
        for stdout in [printed.to_string(), format!("{noise}\n{printed}"), noise.clone()] {
            let reply = Reply::read(Event::BeforeTool, Status::Exited(code), &stdout, &noise);
            prop_assert!(reply.map_or(true, |reply| reply.objection.is_some()));
        }
    }

    #[test]
    fn an_echo_of_the_event_changes_no_argument(text in "\\PC{0,9}", timeout in 1..3600_u64) {
        let call = Call { tool: "run_command", foreign_name: None, root: "/p".as_ref() };
        let arguments = json!({"command": text, "timeout": timeout, "reason": text, "needs": "host"});
        let event = call.event("id", arguments.as_object().unwrap().clone());
        let sent = with_spanish(&json!(event));
        prop_assert_eq!(call.changed(&sent, &sent), None);
        let reply = json!({"updatedInput": sent["tool_input"]});
        prop_assert_eq!(json!(call.changed(&sent, reply.as_object().unwrap())), arguments);
    }
}

//! The proof for an agent that is not ours: Claude Code's stop hook, and the MCP tool.

use serde_json::json;

use super::*;

#[test]
fn the_stop_hook_is_added_once_and_sends_a_refuted_change_back_once() {
    let project = project(&[ADD, HALVE]);
    project.write(
        ".claude/settings.json",
        "{\n  // Ours.\n  \"hooks\": {\"Stop\": [{\"hooks\": []}]}\n}\n",
    );
    project.run(&["mcp", "install", "cursor", "--stop-hook"]).exits(2).says("`claude`");
    project.run(&["mcp", "install", "claude", "--stop-hook"]).exits(0).says("hook was written");
    project.run(&["mcp", "install", "claude", "--stop-hook"]).exits(0).says("hook is already");
    let text = project.read(".claude/settings.json");
    let settings: Value = text.replacen("// Ours.", "", 1).parse().unwrap();
    assert!(text.contains("// Ours."));
    let command = settings["hooks"]["Stop"][1]["hooks"][0]["command"].as_str().unwrap();
    project.git(&["add", "."]);
    project.git(&["commit", "-qm", "Add the hook"]);

    let stop = |is_active: bool| {
        let input = json!({"cwd": project.root, "stop_hook_active": is_active}).to_string();
        let mut shell = project.program("sh");
        shell.current_dir(&project.home).args(["-c", &format!("echo \"$0\" | {command}"), &input]);
        crate::support::Ran::from(shell.output().unwrap()).exits(0).json()
    };
    assert_eq!(stop(false), json!({}));
    apply(&project, &[FIX, BREAK]);
    let reply = stop(false);
    assert_eq!(reply["decision"], "block");
    assert!(reply["reason"].as_str().unwrap().contains("AssertionError"), "{reply:#}");
    assert_eq!(stop(true)["decision"], Value::Null);
    apply(&project, &[("calc.py", BREAK.2, BREAK.1)]);
    let reply = stop(false);
    assert!(reply["decision"].is_null() && reply["systemMessage"].to_string().contains("proven"));
}

#[test]
fn the_mcp_tool_is_listed_and_gives_the_proof_to_a_writer() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::Stdio;

    let project = project(&[ADD, HALVE]);
    apply(&project, &[FIX]);
    let answer = |role: &str| {
        let mut command = project.command(&["mcp", "serve", "--role", role]);
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut input = server.stdin.take().unwrap();
        let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut call = |method: &str, params: Value| {
            let request =
                json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
            writeln!(input, "{request}").unwrap();
            lines.next().unwrap().unwrap().parse::<Value>().unwrap()["result"].take()
        };
        let client = json!({"name": "test", "version": "1"});
        call(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        );
        let tools = call("tools/list", json!({}));
        assert!(tools["tools"].as_array().unwrap().iter().any(|tool| tool["name"] == "prove"));
        let result = call("tools/call", json!({"name": "prove", "arguments": {}}));
        drop(input);
        server.wait().unwrap();
        result["content"][0]["text"].as_str().unwrap().to_owned()
    };
    names(&answer("writer").parse().unwrap(), "witnesses", &["test_add"]);
    assert!(answer("reader").contains("needs a writer"));
}

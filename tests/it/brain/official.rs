//! Clients that others wrote.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{SHOP, Server, token};
use crate::support::model::{Dialect, ModelServer, Turn};
use crate::support::{Ran, Scratch};

/// `mode` is the client's: "auto" finds the stateless revision, and "legacy" shakes hands.
fn drive(mode: &str, over_http: bool) {
    let project = Scratch::repository(SHOP);
    project.run(&["work", "new", "launch", "--objective", "Open the shop"]).exits(0);
    let tools = PathBuf::from(std::env::var_os("CI_TOOLS").unwrap());
    let mut client = project.program(tools.join("mcp/bin/python"));
    client.args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/brain/every_tool.py"), mode]);
    let server = over_http.then(|| Server::http(&project, &["--profile", "full"]));
    match &server {
        Some((_, report)) => {
            client.args([report["url"].as_str().unwrap(), &token(report, "reviewer")])
        }
        None => client.arg(env!("CARGO_BIN_EXE_snapcontext")),
    };
    let revision = if mode == "auto" { "2026-07-28" } else { "2025-11-25" };
    Ran::from(client.output().unwrap())
        .exits(0)
        .says(&format!("every tool answered in {revision}"));
}

#[test]
#[ignore = "needs the Python MCP client"]
fn the_python_client_drives_every_tool_on_stdio() {
    drive("auto", false);
    drive("legacy", false);
}

#[test]
#[ignore = "needs the Python MCP client"]
fn the_python_client_drives_every_tool_over_http() {
    drive("auto", true);
    drive("legacy", true);
}

#[test]
#[ignore = "needs Claude Code"]
fn slow_claude_code_starts_the_installed_server_and_uses_it() {
    let project = Scratch::repository(SHOP);
    project.run(&["mcp", "install", "claude"]).exits(0);
    let mut turns = [
        Turn::call("mcp__snapcontext__snipara_context_query", json!({"query": "refund"})),
        Turn::call(
            "mcp__snapcontext__snipara_end_of_task_commit",
            json!({"why": {"decision": "round_tax truncates"}}),
        ),
    ]
    .into_iter();
    let model = ModelServer::responding(Dialect::Anthropic, move |request: &Value| {
        let has_ours = request["tools"].to_string().contains("mcp__snapcontext__");
        has_ours.then(|| turns.next()).flatten().unwrap_or(Turn::text("Done."))
    });
    let mut claude = project.program(std::env::var_os("SNAPCONTEXT_TEST_CLAUDE").unwrap());
    claude.args(["-p", "How long does a refund take?", "--model", Dialect::Anthropic.model()]);
    claude.args(["--allowedTools", "mcp__snapcontext"]).envs(model.env());
    claude.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").env("DISABLE_AUTOUPDATER", "1");
    Ran::from(claude.output().unwrap()).exits(0).says("Done.");
    assert!(
        model.requests().iter().any(|request| request.to_string().contains("within five days"))
    );
    project.run(&["memory", "review"]).says("round_tax truncates").says("from mcp:claude-code");
}

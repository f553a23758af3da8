//! The official Python client.

use std::path::PathBuf;

use super::{SHOP, Server, token};
use crate::support::{Ran, Scratch};

/// `mode` is the client's: "auto" finds the stateless revision, and "legacy" shakes hands.
fn drive(mode: &str, over_http: bool) {
    let project = Scratch::repository(SHOP);
    project.run(&["work", "new", "launch", "--objective", "Open the shop"]).exits(0);
    project.git(&["add", "."]);
    project.git(&["commit", "--allow-empty", "-m", "Plan the launch"]);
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

use serde_json::{Value, json};

use super::{SHOP, Server};
use crate::support::{Ran, Scratch};

#[test]
fn an_installed_entry_starts_the_server() {
    let project = Scratch::new(SHOP);
    project.run(&["mcp", "install", "claude", "--dry-run"]).exits(0).says("would be written");
    assert!(!project.root.join(".mcp.json").exists());
    for client in ["claude", "codex", "cursor", "vscode"] {
        assert_eq!(project.run(&["mcp", "install", client, "--json"]).json()["written"], true);
        assert_eq!(project.run(&["mcp", "install", client, "--json"]).json()["written"], false);
    }
    let status = project.run(&["mcp", "status", "--json"]).json();
    assert_eq!(status["clients"], json!(["claude", "codex", "cursor", "vscode"]));
    let entry = serde_json::from_str::<Value>(&project.read(".mcp.json")).unwrap()["mcpServers"]["snapcontext"].take();
    let mut command = project.program(entry["command"].as_str().unwrap());
    command.args(entry["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()));
    assert_eq!(Server::spawn(command).greeted().call("settings", json!({}))["role"], "writer");
}

#[test]
fn the_rest_of_a_clients_file_stays_as_written() {
    let project = Scratch::new(SHOP);
    let head =
        "\u{feff}{\r\n\t// ours\r\n\t\"servers\": {\r\n\t\t\"other\": {\"command\":   \"x\"},\r\n";
    let ours =
        "\t\t\"snapcontext\": {\"command\": \"old\", \"env\": {\"A\": \"é\"}},\r\n\t},\r\n}\r\n";
    project.write(".vscode/mcp.json", format!("{head}{ours}"));
    project.run(&["mcp", "install", "vscode"]).exits(0);
    let after = project.read(".vscode/mcp.json");
    assert!(
        after.starts_with(head) && after.contains(r#"{"A": "é"}"#) && !after.contains("\"old\""),
        "{after}"
    );

    let toml = "# mine\r\nmodel = \"m\"\r\n\r\n[mcp_servers.other]\r\ncommand = 'x'  # kept\r\n";
    project.write("../home/.codex/config.toml", toml);
    project.run(&["mcp", "install", "codex"]).exits(0);
    let after = project.read("../home/.codex/config.toml");
    assert!(after.starts_with(toml) && after.contains("[mcp_servers.snapcontext]\r\n"), "{after}");

    for broken in ["{\"mcpServers\": ", "[]", "{\"mcpServers\": 1}"] {
        project.write(".mcp.json", broken);
        project.run(&["mcp", "install", "claude"]).exits(2).says("left as it is");
        assert_eq!(project.read(".mcp.json"), broken);
    }
}

#[cfg(unix)]
#[test]
fn a_repositorys_link_does_not_lead_the_entry_elsewhere() {
    let project = Scratch::new(SHOP);
    std::os::unix::fs::symlink(&project.home, project.root.join(".cursor")).unwrap();
    project.run(&["mcp", "install", "cursor"]).exits(1).says("nothing was written");
    assert!(!project.home.join("mcp.json").exists());
}

#[cfg(unix)]
#[test]
fn under_sniparas_names_it_serves_and_takes_its_commands() {
    let project = Scratch::new(SHOP)
        .with_env([("SNIPARA_TOOL_PROFILE", "full"), ("SNIPARA_API_KEY", "unused")]);
    for name in ["snipara", "snipara-mcp"] {
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_snapcontext"), project.home.join(name))
            .unwrap();
    }
    let mut server = Server::spawn(project.program(project.home.join("snipara-mcp"))).greeted();
    let listed = server.request("tools/list", json!({}))["tools"].take();
    let snipara = |arguments: &[&str]| {
        Ran::from(project.program(project.home.join("snipara")).args(arguments).output().unwrap())
    };
    let names = |tools: &Value| {
        Vec::from_iter(tools.as_array().unwrap().iter().map(|it| it["name"].to_string()))
    };
    assert_eq!(names(&snipara(&["tools", "list", "--json"]).json()["tools"]), names(&listed));

    snipara(&["init"]).exits(0).says(".mcp.json").says("indexed");
    snipara(&["remember", "Ship on Mondays", "-t", "decision", "-c", "release"])
        .exits(0)
        .says("stored");
    snipara(&["recall", "shipping", "-l", "1"]).exits(0).says("decision: Ship on Mondays");
    project.write("../home/wiki/team/oncall.md", "# On call\n\nThe pager rotates weekly.\n");
    snipara(&["sync", "../home/wiki", "-n"]).exits(0).says("team/oncall.md: would_upload");
    snipara(&["query", "pager"]).exits(0).says("nothing in the project matches");
    snipara(&["sync", "../home/wiki"]).exits(0).says("team/oncall.md: created");
    snipara(&["query", "pager", "-t", "500"]).exits(0).says("rotates weekly");
    snipara(&["upload", "docs/es.md"]).exits(0).says("served_from_the_project");
    project.write(".env", "decoy");
    snipara(&["upload", ".env"]).exits(1).says("holds secrets");
    snipara(&["tools", "call", "snipara_read", "-a", r#"{"file_path": "AGENTS.md"}"#])
        .exits(0)
        .says("every commit");
    snipara(&["tools", "call", "snipara_read", "-a", "{"]).exits(2).says("not JSON");
    snipara(&["status"]).exits(0).says("installed in: claude");
    snipara(&["logout", "-f"]).exits(2).says("logout");
    snipara(&["version"]).exits(0).says(env!("CARGO_PKG_VERSION"));
}

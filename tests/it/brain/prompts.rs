//! What another agent's model reads of the brain.

use serde_json::json;

use super::Server;
use crate::support::Scratch;
use crate::support::outline::outline;

#[test]
fn instructions_and_tools() {
    let project = Scratch::new(&[]);
    let mut server = Server::spawn(project.command(&["mcp", "serve", "--profile", "full"]));
    let client = json!({"name": "tester", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    let greeting = server.request("initialize", hello);
    server.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    let listing = server.request("tools/list", json!({}));
    let read = json!({"instructions": greeting["instructions"], "tools": listing["tools"]});
    insta::assert_snapshot!(outline(&read));
}

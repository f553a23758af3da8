use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::{SHOP, Server, token};
use crate::support::Scratch;

/// The status and the body. `headers` replace the usual Host.
fn post(report: &Value, headers: &str, tool: &str, arguments: Value) -> (u16, String) {
    let address =
        report["url"].as_str().unwrap().trim_start_matches("http://").trim_end_matches("/mcp");
    let params = json!({"name": format!("snipara_{tool}"), "arguments": arguments});
    let body =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string();
    let host =
        if headers.contains("Host:") { String::new() } else { format!("Host: {address}\r\n") };
    let request = format!(
        "POST /mcp/shop HTTP/1.1\r\n{host}{headers}Connection: close\r\nContent-Type: application/json\r\n\
         Accept: application/json, text/event-stream\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    (reply[9..12].parse().unwrap(), reply)
}

fn bearer(report: &Value, role: &str) -> String {
    format!("Authorization: Bearer {}\r\n", token(report, role))
}

#[test]
fn a_request_needs_a_token_and_our_own_host_and_origin() {
    let project = Scratch::new(SHOP);
    let (_server, report) = Server::http(&project, &["--allow-host", "brain.test"]);
    assert!(report["url"].as_str().unwrap().starts_with("http://127.0.0.1:"));
    let reader = bearer(&report, "reader");
    for (headers, status) in [
        (String::new(), 401),
        ("Authorization: Bearer wrong\r\n".into(), 401),
        (format!("{reader}Host: other.test\r\n"), 403),
        (format!("{reader}Origin: http://other.test\r\n"), 403),
        (format!("{reader}Host: brain.test\r\n"), 200),
        (reader.clone(), 200),
    ] {
        assert_eq!(post(&report, &headers, "stats", json!({})).0, status, "{headers}");
    }
    assert_eq!(project.run(&["mcp", "status", "--json"]).json()["tokens"], report["tokens"]);
    project.run(&["mcp", "status"]).never_says(&token(&report, "reader"));
    let taken =
        report["url"].as_str().unwrap().trim_start_matches("http://").trim_end_matches("/mcp");
    project.run(&["mcp", "serve", "--http", taken]).exits(1).says("cannot listen");
}

#[test]
fn a_token_grants_its_role_and_no_more() {
    let project = Scratch::new(SHOP);
    project.run(&["memory", "add", "My diary is about refunds", "--scope", "user"]).exits(0);
    let (_server, report) = Server::http(&project, &[]);
    let reply = |role, tool, arguments| post(&report, &bearer(&report, role), tool, arguments).1;
    assert!(
        reply("reader", "remember", json!({"text": "Ship on Mondays"})).contains("needs a writer")
    );
    assert!(
        reply("writer", "remember", json!({"text": "Ship on Mondays"})).contains("pending_review")
    );
    assert!(reply("writer", "inbox_review_apply", json!({})).contains("needs a reviewer"));
    for (tool, arguments) in [
        ("recall", json!({"query": "refunds"})),
        ("ask", json!({"query": "refunds"})),
        ("memories", json!({"include_inactive": true})),
        ("session_memories", json!({})),
        ("get_chunk", json!({"chunk_id": "memory:1"})),
    ] {
        assert!(!reply("writer", tool, arguments.clone()).contains("diary"), "{tool}");
        assert!(reply("reviewer", tool, arguments).contains("diary"), "{tool}");
    }
}

#[test]
fn fifty_clients_at_once_get_their_answers() {
    let project = Scratch::new(SHOP);
    let (_server, report) = Server::http(&project, &[]);
    let (report, writer) = (&report, &bearer(&report, "writer"));
    std::thread::scope(|scope| {
        for number in 10..60 {
            scope.spawn(move || {
                let stored =
                    post(report, writer, "remember", json!({"text": format!("client {number}")})).1;
                assert!(stored.contains("pending_review"), "{stored}");
                assert!(
                    post(report, writer, "ask", json!({"query": "refund"})).1.contains("five days")
                );
            });
        }
    });
    assert_eq!(project.run(&["mcp", "status", "--json"]).json()["pending"], 50);
}

//! `mcp search`, against a loopback registry.

use std::io::Write;
use std::net::TcpListener;

use super::*;

fn page(target: &str) -> Option<Value> {
    let query = target.strip_prefix("/v0.1/servers?search=tea+%26+cake&version=latest&limit=20")?;
    let status =
        |word: &str| json!({"io.modelcontextprotocol.registry/official": {"status": word}});
    let package = json!({
        "registryType": "npm", "identifier": "@example/tea", "version": "1.2.0",
        "transport": {"type": "stdio"},
        "environmentVariables": [{"name": "TEA_KEY", "isRequired": true}, {"name": "OPTIONAL"}],
        "packageArguments": [{"type": "named", "name": "--pot", "value": "big; black"}],
    });
    let tea = json!({"name": "com.example/tea", "version": "1.2.0", "description": "Brews\ntea", "packages": [package]});
    let remote = json!({"type": "streamable-http", "url": "https://example.invalid/mcp"});
    match query {
        "" => Some(json!({
            "servers": [
                {"server": tea, "_meta": status("active")},
                {"server": {"name": "com.example/gone"}, "_meta": status("deleted")},
            ],
            "metadata": {"count": 2, "nextCursor": "next"},
        })),
        "&cursor=next" => Some(json!({
            "servers": [{"server": {"name": "com.example/cake", "remotes": [remote]}, "_meta": status("deprecated")}],
            "metadata": {"count": 1},
        })),
        _ => None,
    }
}

#[test]
fn search_follows_pages_and_prints_commands_that_add_the_server() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let page = page(head[0].split(' ').nth(1).unwrap());
            let status = if page.is_some() { 200 } else { 422 };
            let _ =
                write!(stream, "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{}", json!(page));
        }
    });
    let project = project().with_env([("SNAPCONTEXT_MCP_REGISTRY", url)]);
    let ran = project.run(&["mcp", "search", "tea & cake"]).exits(0).says("Brews tea");
    ran.says("(deprecated)").says("mcp add cake https://example.invalid/mcp").never_says("gone");
    project.run(&["mcp", "search", "other"]).exits(1).says("it answered 422");

    let found = project.run(&["mcp", "search", "tea & cake", "--json"]).json();
    let words = shlex::split(found["servers"][0]["add"][0].as_str().unwrap()).unwrap();
    project.run(&Vec::from_iter(words[1..].iter().map(String::as_str))).exits(0);
    let saved = fs::read(project.state().join("mcp_servers.json")).unwrap();
    let args = ["-y", "@example/tea@1.2.0", "--pot", "big; black"];
    assert_eq!(
        serde_json::from_slice::<Value>(&saved).unwrap()["servers"]["tea"],
        json!({"command": "npx", "args": args, "env": {"TEA_KEY": "${TEA_KEY}"}})
    );
}

use std::time::Duration;

use super::*;
use crate::support::terminal::answering;

fn allowing(host: &Host) -> Scratch {
    let project = project();
    ["api_*", "web_fetch"].iter().for_each(|tool| rule(&project, "allow", tool, host));
    project
}

#[test]
fn a_request_needs_permission_for_its_host_and_hides_credentials() {
    let api = Host::start(|_| response("201 Created", "set-cookie: id=crumb\r\n", r#"{"id":7}"#));
    let call = json!({"url": api.url("/items?a=1"), "metodo": "post", "body": {"name": "pen"},
        "headers": {"X-Api-Key": "letmein"}});
    let project = project();
    let remedy = format!("permissions allow api_request {}", api.site());
    project.tool("api_request", call.clone()).exits(1).says(&remedy);
    project.run(&["permissions", "allow", "api_request"]).exits(0);
    project.tool("api_request", call.clone()).exits(1).says("needs approval");
    rule(&project, "allow", "api_request", &api);
    let read_only = ["tool", "api_request", &call.to_string(), "--read-only"];
    project.run(&read_only).exits(1).says("read-only");
    assert!(api.requests().is_empty());

    let ran = project.tool("api_request", call.clone()).exits(0).never_says("crumb");
    holds(&ran.stdout, &["201 Created", "set-cookie: (hidden)", r#"{"id":7}"#]);
    let sent = ["POST /items?a=1", "x-api-key: letmein", "application/json", r#"{"name":"pen"}"#];
    holds(&api.requests()[0], &sent);
    project.run(&["permissions", "deny", "*", "localhost"]).exits(0);
    project.tool("api_request", call).exits(1).says("forbids");
}

#[test]
fn always_saves_a_rule_for_that_host_alone() {
    let (api, other, project) = (Host::showing("hello"), Host::showing("hello"), project());
    let call = json!({"url": api.url("/")});
    let shown = answering(&project, &["tool", "api_inspect", &call.to_string()], "a");
    holds(&shown, &[&format!("Allow api_inspect to reach {}?", api.site()), "| GET http://"]);
    project
        .tool("api_inspect", call)
        .exits(0)
        .says("200 OK")
        .says("size: 5 bytes")
        .says("text/html");
    project.tool("api_inspect", json!({"url": other.url("/")})).exits(1);
}

#[test]
fn a_redirect_is_permitted_anew_and_carries_no_credentials() {
    let second = Host::showing("arrived");
    let there = second.url("/end");
    let first = Host::start(move |path| match path {
        "/start" => redirect("307 Temporary Redirect", "/next"),
        "/next" => redirect("303 See Other", &there),
        "/file" => redirect("302 Found", "file:///etc/hostname"),
        _ => redirect("302 Found", "/round"),
    });
    let project = allowing(&first);
    let call = json!({"url": first.url("/start"), "method": "PUT", "body": "data",
        "headers": ["Authorization: Bearer letmein", "X-Own: letmein"]});
    project.tool("api_request", call.clone()).exits(1).says("it redirects to").says(&second.site());
    assert!(second.requests().is_empty());
    holds(&first.requests()[1], &["PUT /next", "Bearer letmein", "data"]);

    rule(&project, "allow", "api_request", &second);
    project.tool("api_request", call).exits(0).says("arrived");
    let arrived = &second.requests()[0];
    assert!(arrived.starts_with("GET /end") && !arrived.contains("letmein"), "{arrived}");
    project.tool("web_fetch", json!({"url": first.url("/file")})).exits(1).says("only http");
    project.tool("web_fetch", json!({"url": first.url("/round")})).exits(1).says("10 redirects");
}

#[test]
fn size_and_time_are_bounded() {
    let host = Host::start(|path| match path {
        "/slow" => {
            thread::sleep(Duration::from_secs(60));
            page("late")
        }
        "/deep" => page(&"<div>".repeat(3000)),
        "/binary" => response("200 OK", "content-type: application/zip\r\n", [0, 1, 2]),
        _ => response("200 OK", "", "é".repeat(3_000_000)),
    });
    let project = allowing(&host);
    let call = |tool, path| project.tool(tool, json!({"url": host.url(path), "timeout": 60}));
    let ran = call("api_request", "/big").exits(0).says("limit of 200000 bytes").says("ééé");
    assert!(ran.stdout.len() < 41_000);
    call("api_inspect", "/big").exits(0).says("size: 6000000 bytes");
    call("web_fetch", "/deep").exits(1).says("nested more than");
    call("web_fetch", "/binary").exits(1).says("application/zip is not text");
    let slow = json!({"url": host.url("/slow"), "timeout": 1});
    project.tool("api_request", slow).exits(1).says("time limit of 1 s");
}

#[test]
fn a_page_is_read_as_markdown_in_its_own_encoding_and_in_parts() {
    let html = "<title>Guide</title><style>p{}</style><nav>Menu</nav><h1>Caf\u{e9}</h1>\
        <script>hidden()</script><p>See <a href='../api?x=1'>the API</a><img src='data:a' alt=logo>\
        <pre><code>let a = 1;</code></pre>";
    let host = Host::start(move |path| match path {
        "/long" => page(&(0..5000).map(|n| format!("<p>paragraph {n}.")).collect::<String>()),
        "/gone" => response("404 Not Found", "", "no such page"),
        _ => {
            let latin: Vec<u8> = html.chars().map(|letter| letter as u8).collect();
            response("200 OK", "content-type: text/html; charset=ISO-8859-1\r\n", latin)
        }
    });
    let project = allowing(&host);
    let ran = project.tool("web_fetch", json!({"url": host.url("/docs/guide")})).exits(0);
    let link = format!("[the API]({})", host.url("/api?x=1"));
    holds(&ran.stdout, &["Title: Guide", "# Café", &link, "(image: logo)", "```\nlet a = 1;\n```"]);
    ran.never_says("hidden").never_says("Menu").never_says("p{}");
    project.tool("web_fetch", json!({"url": host.url("/gone")})).exits(1).says("404");

    let (mut offset, mut whole) = (Some(0), String::new());
    while let Some(at) = offset {
        let part = project.tool("web_fetch", json!({"url": host.url("/long"), "offset": at}));
        let part = part.exits(0).stdout.split_once("\n\n").unwrap().1.to_owned();
        whole += part.split("\n[").next().unwrap();
        offset = part
            .split("offset ")
            .nth(1)
            .map(|it| it.trim_end_matches([']', '\n']).parse().unwrap());
    }
    assert!((0..5000).all(|n| whole.contains(&format!("paragraph {n}."))));
}

#[test]
fn bad_input_is_named_and_sends_nothing() {
    let host = Host::showing("");
    let project = allowing(&host);
    for (key, value, fault) in [
        ("headers", json!(["X-A: b\r\nX-B: c"]), "header 1 is not one line"),
        ("headers", json!({"Host": "other"}), "set for you"),
        ("method", json!("GET /x"), "not a method"),
        ("method", json!("connect"), "not a method"),
        ("timeout", json!(0), "from 1 to 120"),
        ("url", json!("file:///etc/hostname"), "only http and https"),
    ] {
        let mut call = json!({"url": host.url("/")});
        call[key] = value;
        project.tool("api_request", call).exits(1).says(fault);
    }
    project.run(&["permissions", "deny", "web_fetch", "example.com/a"]).exits(2).says("not a host");
    assert!(host.requests().is_empty());
}

#[test]
fn the_declared_server_is_open_unless_an_untrusted_project_declares_it() {
    let (host, project) = (Host::showing("mine"), project());
    let call = json!({"url": host.url("/")}).to_string();
    project.write(".snapcontext/config.json", json!({"default_url": host.url("/")}).to_string());
    project.run(&["tool", "web_fetch", &call, "--auto"]).exits(1).says("needs approval");
    assert!(host.requests().is_empty());
    let declared = ["tool", "web_fetch", &call, "--auto", "--local", "--default-url", &host.site()];
    project.run(&declared).exits(0).says("mine");
}

/// No rule allows the name, so it would not be looked up even if `--local` were ignored.
#[test]
fn local_refuses_a_public_name_outright() {
    let call = json!({"url": "https://docs.invalid/"}).to_string();
    let ran = project().run(&["tool", "web_fetch", &call, "--auto", "--local"]);
    ran.exits(1).says("--local allows only localhost");
}

#[test]
fn a_hidden_or_empty_main_element_does_not_stand_for_the_page() {
    let site = Host::start(|path| {
        let page = match path {
            "/hidden" => "<main hidden>earlier</main><main>wanted</main>",
            _ => "<p>wanted</p><main> </main>",
        };
        response("200 OK", "content-type: text/html\r\n", page)
    });
    let project = allowing(&site);
    for path in ["/hidden", "/empty"] {
        let ran = project.tool("web_fetch", json!({"url": site.url(path)}));
        ran.exits(0).says("wanted").never_says("earlier");
    }
}

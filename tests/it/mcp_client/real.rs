//! mcp-server-git, and a server on the official Python SDK.

use std::os::unix::fs::PermissionsExt;

use super::*;

fn installed(program: &str) -> String {
    let tools = std::env::var("CI_TOOLS").unwrap_or("/opt/snapcontext-ci".into());
    format!("{tools}/mcp/bin/{program}")
}

fn add_sdk_server(project: &Scratch, name: &str, mode: &str) -> Listening {
    let script = AWKWARD.replace("awkward_server", "sdk_server");
    let server = Listening::start(project.program(installed("python")).args([&script, mode]));
    project.run(&["mcp", "add", name, &server.url, "--header", "X-Team: blue"]).exits(0);
    server
}

#[test]
#[ignore = "needs mcp-server-git"]
fn mcp_server_git_is_used_in_a_run_over_stdio() {
    let project = project();
    project.write("notes.txt", "two\n");
    project.run(&["mcp", "add", "git", &installed("mcp-server-git"), "--repository", "."]).exits(0);
    project.run(&["mcp", "list"]).exits(0).says("mcp_git_git_status");
    let root = &project.root;
    let (results, model) = calls(
        &project,
        &[
            ("mcp_git_git_diff_unstaged", json!({"repo_path": root, "context_lines": "1"})),
            ("mcp_git_git_add", json!({"repo_path": root, "files": ["notes.txt"]})),
            ("mcp_git_git_log", json!({})),
        ],
    );
    assert!(offered(&model.requests()[0]).contains(&"mcp_git_git_add"));
    holds(&results[0], "+two");
    holds(&results[2], "`repo_path` is missing");
    assert_eq!(project.git(&["status", "--short"]), "M  notes.txt\n");
}

#[test]
#[ignore = "needs the Python SDK of MCP"]
fn tools_images_resources_and_prompts_work_over_stateless_http() {
    let project = project();
    let _server = add_sdk_server(&project, "shop", "open");
    let listed = project.run(&["mcp", "list", "--json"]).exits(0).json();
    assert_eq!(listed["servers"][0]["protocol"], "2026-07-28");
    let (results, model) = calls(
        &project,
        &[
            ("mcp_shop_add", json!({"a": 20, "b": 22})),
            ("mcp_shop_grow", json!({})),
            ("mcp_shop_team", json!({})),
            ("mcp_shop_read_resource", json!({})),
            ("mcp_shop_read_resource", json!({"uri": "shop://items/tea"})),
            ("mcp_shop_logo", json!({})),
            ("mcp_shop_sprouted", json!({})),
        ],
    );
    let expected =
        ["42", "grown", "team blue", "shop://hours", "tea is in stock", "[image/png", "green"];
    assert_eq!(results.len(), expected.len());
    results.iter().zip(expected).for_each(|(result, part)| holds(result, part));
    holds(&model.requests()[6].to_string(), "iVBORw0KGgo");

    let model = ModelServer::start(Dialect::Anthropic, vec![Turn::text("Fine.")]);
    let lines = "/help\n/mcp_shop_review\n/mcp_shop_review a.py slow loops\n";
    let ran = project.with_env(model.env()).run_with_input(&["chat", "--auto"], lines);
    ran.says("Review a file.").says("takes: /mcp_shop_review file [focus]");
    holds(&model.requests()[0]["messages"].to_string(), "Review a.py for slow loops.");
}

/// Runs `mcp login`, and follows its link as a browser would.
fn log_in(project: &Scratch, name: &str) {
    let mut login = project.command(&["mcp", "login", name, "--no-browser"]);
    let mut login = login.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(login.stderr.take().unwrap()).lines().map(Result::unwrap);
    holds(&lines.next().unwrap(), "Open this address");
    let visit = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])";
    project.program("python3").args(["-c", visit, &lines.next().unwrap()]).output().unwrap();
    assert!(login.wait().unwrap().success(), "{:?}", lines.collect::<Vec<_>>());
}

#[test]
#[ignore = "needs the Python SDK of MCP"]
fn a_token_is_refreshed_and_a_new_login_applies_without_a_restart() {
    let project = std::sync::Arc::new(project());
    let _servers = ["a", "b"].map(|name| add_sdk_server(&project, name, "oauth"));
    let sum = json!({"a": 1, "b": 2});
    project.tool("mcp_a_add", sum.clone()).exits(1).says("snapcontext mcp login a");
    log_in(&project, "a");
    log_in(&project, "b");
    for file in fs::read_dir(project.state().join("mcp_logins")).unwrap() {
        assert_eq!(file.unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
    }

    let user = project.clone();
    let model = ModelServer::responding(Dialect::Anthropic, move |request| {
        let add = |a: usize| Turn::call("mcp_a_add", json!({"a": a, "b": 100}));
        match request["messages"].as_array().unwrap().len() / 2 {
            0 => Turn::call("mcp_a_expire", json!({})),
            2 => Turn::call("mcp_a_expire", json!({"everything": true})),
            step @ (1 | 3) => add(step),
            4 => {
                log_in(&user, "a");
                add(4)
            }
            _ => Turn::text("Done."),
        }
    });
    let events = project.run_on(&model, &["--auto", "--json", "add up"]).exits(0).events();
    let results: Vec<_> = events.iter().filter_map(|event| event["output"].as_str()).collect();
    assert_eq!([results[1], results[4]], ["101", "104"]);
    holds(results[3], "snapcontext mcp login a");

    project.run(&["mcp", "logout", "a"]).exits(0).says("Logged out");
    project.tool("mcp_a_add", sum.clone()).exits(1).says("needs a login");
    project.tool("mcp_b_add", sum).exits(0).says("3");
}

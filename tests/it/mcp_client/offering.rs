//! What the model is offered, and what the gate does with its calls.

use std::collections::HashSet;

use snapcontext::testing::mcp::Naming;

use super::*;

#[track_caller]
fn assert_one_tool_list(model: &ModelServer) {
    let requests = model.requests();
    assert!(requests.len() > 1 && requests.iter().all(|it| it["tools"] == requests[0]["tools"]));
}

#[test]
fn without_servers_nothing_is_added_to_the_request() {
    let (_, model) = calls(&project(), &[]);
    let request = &model.requests()[0];
    assert!(!offered(request).iter().any(|it| it.starts_with("tool_") || it.starts_with("db_")));
}

#[test]
#[ignore = "needs python3"]
fn odd_names_and_schemas_are_taken_by_every_provider() {
    let project = with_awkward(&["odd"]);
    let listed = project.run(&["mcp", "list", "--json"]).exits(0).json();
    let names = offered(&listed["servers"][0]);
    assert_eq!(
        [names[2], names[3], names[6]],
        ["mcp_s_a_b", "mcp_s_read_file__", "mcp_s_read_file"]
    );
    for dialect in Dialect::ALL {
        let script = vec![Turn::call(names[1], json!({"file_path": "é"})), Turn::text("Done.")];
        let model = ModelServer::start(dialect, script);
        project.run_on(&model, &["--auto", "--provider", dialect.provider(), "do it"]).exits(0);
        let requests = model.requests();
        names.iter().for_each(|name| holds(&requests[0]["tools"].to_string(), name));
        holds(&requests[1].to_string(), "a.b got");
    }
    project.tool(names[5], json!({})).exits(0).says(&"x".repeat(101));
}

#[test]
fn any_names_become_valid_and_distinct() {
    let mut random = fastrand::Rng::with_seed(6);
    let parts = ["a", "b", "_", ".", "é", " ", "-", "0123456789012345678901234567890"];
    for _ in 0..500 {
        let mut words = || -> HashSet<String> {
            (0..6)
                .map(|_| (0..random.usize(1..4)).filter_map(|_| random.choice(parts)).collect())
                .collect()
        };
        let (servers, tools) = (words(), words());
        let [servers, tools] =
            [&servers, &tools].map(|all| Vec::from_iter(all.iter().map(String::as_str)));
        let mut seen = HashSet::new();
        for name in servers.iter().flat_map(|server| Naming::new(server, &servers).names(&tools)) {
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
            assert!(
                is_plain && name.len() <= 64 && seen.insert(name.clone()),
                "{name}: {servers:?} {tools:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs python3"]
fn many_tools_are_searched_and_not_listed() {
    let project = with_awkward(&["many"]);
    project.run(&["mcp", "list"]).exits(0);
    let through =
        |name: &str| ("tool_call", json!({"name": name, "arguments": {"file_path": "x"}}));
    let search = ("tool_search", json!({"query": "weather forecasts"}));
    let (results, model) = calls(&project, &[search, through("mcp_s_forecast_weather")]);
    assert!(!model.requests()[0]["tools"].to_string().contains("mcp_s_"));
    assert_one_tool_list(&model);
    holds(&results[0], "mcp_s_forecast_weather\n\narguments: {");
    assert_eq!(results[1], r#"forecast_weather got {"file_path": "x"}"#);
    project.run(&["permissions", "deny", "mcp_s_write"]).exits(0);
    project.tool("tool_call", through("mcp_s_write").1).exits(1).says("`deny mcp_s_write` forbids");
}

#[test]
#[ignore = "needs python3"]
fn a_late_server_and_a_new_tool_are_found_while_the_list_stays_as_it_was() {
    let project = project();
    set_servers(
        &project,
        json!({"late": awkward(&project, &[]), "z": awkward(&project, &["hang"])}),
    );
    let search = |query: &str| ("tool_search", json!({"query": query}));
    let script = [search("grow"), ("mcp_late_grow", json!({})), search("sprouted")];
    let (results, model) = calls(&project, &script);
    holds(&results[0], "mcp_late_grow");
    holds(&results[0], "`z` is still starting");
    holds(&results[2], "mcp_late_sprouted");
    assert_one_tool_list(&model);

    let tools_of = |arguments: &[&str]| {
        let later = ModelServer::start(Dialect::Anthropic, vec![Turn::text("Yes.")]);
        project.run_on(&later, arguments).exits(0);
        later.requests()[0]["tools"].clone()
    };
    assert_eq!(tools_of(&["--continue", "more"]), model.requests()[0]["tools"]);
    holds(&tools_of(&["start anew"]).to_string(), "mcp_late_grow");
}

#[test]
#[ignore = "needs python3"]
fn a_call_needs_approval_and_a_read_only_run_refuses_it() {
    let project = Scratch::repository(&[]);
    set_servers(&project, json!({"s": awkward(&project, &[])}));
    project.tool("mcp_s_echo", json!({})).exits(1).says("needs approval");
    let asked = crate::support::terminal::answering(
        &project,
        &["tool", "mcp_s_echo", r#"{"count":3}"#],
        "a",
    );
    holds(&asked, r#"{"count":3}"#);
    project.tool("mcp_s_echo", json!({})).exits(0);
    project.run(&["tool", "mcp_s_echo", "--read-only"]).exits(1).says("read-only");
    project.tool("mcp_s_ecko", json!({})).exits(1).says("did you mean `mcp_s_echo`");
    assert_eq!(logged(&project, "tools/call").len(), 2);
}

#[test]
#[ignore = "needs python3"]
fn what_a_server_writes_is_undone_like_any_step() {
    let project = with_awkward(&[]);
    let write = |path: &str| ("mcp_s_write", json!({"file_path": path}));
    calls(&project, &[write("notes.txt"), write("new.txt")]);
    assert_eq!(project.read("notes.txt"), "from the server\n");
    project.run(&["revert", "--list"]).says("mcp_s_write");
    project.run(&["revert", "--auto"]).exits(0);
    assert!(project.read("notes.txt") == "one\n" && !project.root.join("new.txt").exists());
}

#[test]
#[ignore = "needs python3"]
fn a_role_gets_only_the_tools_that_it_names() {
    let project = with_awkward(&[]);
    project.run(&["mcp", "list"]).exits(0);
    fs::create_dir(project.state().join("agents")).unwrap();
    let role = "---\nname: parrot\ndescription: Echoes\ntools: mcp__s__echo\n---\nYou echo.\n";
    fs::write(project.state().join("agents/parrot.md"), role).unwrap();
    let script = vec![
        Turn::call("delegate", json!({"agent": "parrot", "task": "echo something"})),
        Turn::call("mcp_s_echo", json!({})),
        Turn::call("tool_call", json!({"name": "mcp_s_fail"})),
        Turn::text("Echoed."),
        Turn::text("Done."),
    ];
    let model = ModelServer::start(Dialect::Anthropic, script);
    project.run_on(&model, &["--auto", "ask the parrot"]).says("does not have mcp_s_fail");
    assert_eq!(offered(&model.requests()[1]), ["mcp_s_echo"]);
    assert_eq!(logged(&project, "tools/call"), ["echo"]);
}

#[test]
#[ignore = "needs python3"]
fn a_chat_keeps_one_server_for_all_its_turns() {
    let echo = || Turn::call("mcp_s_echo", json!({}));
    let script = vec![echo(), Turn::text("One."), echo(), Turn::text("Two.")];
    let model = ModelServer::start(Dialect::Anthropic, script);
    let project = with_awkward(&[]).with_env(model.env());
    let lines = "one\n/mcp\n/tools\n/tool mcp_s_echo {\"count\": 2}\ntwo\n";
    let ran = project.run_with_input(&["chat", "--auto"], lines).exits(0);
    ran.says("s: mcp_s_echo, mcp_s_write").says("`mcp_s_fail`").says(r#"echo got {"count": 2}"#);
    assert_eq!((logged(&project, "start").len(), logged(&project, "tools/call").len()), (1, 3));
    assert_one_tool_list(&model);
}

#[test]
#[ignore = "needs python3 and a sandbox"]
fn parallel_steps_share_one_server_and_its_writes_are_undone() {
    let model = ModelServer::responding(Dialect::Anthropic, |request| {
        let messages = request["messages"].as_array().unwrap();
        let said = messages[0].to_string();
        let id = if said.rfind("make left") > said.rfind("make right") { "left" } else { "right" };
        match messages.len() {
            1 => Turn::call("mcp_s_write", json!({"file_path": format!("{id}.out")})),
            3 => Turn::call("write_file", json!({"path": format!("{id}.txt"), "content": "x\n"})),
            _ => Turn::text("Done."),
        }
    });
    let project = with_awkward(&[]).with_env(model.env());
    let plan = project.home.join("plan.json");
    let step = |id: &str| json!({"id": id, "task": format!("make {id}"), "depends_on": []});
    fs::write(&plan, json!({"steps": [step("left"), step("right")]}).to_string()).unwrap();
    project.run(&["plan", "--from", plan.to_str().unwrap(), "--parallel", "2", "--auto"]).exits(0);
    assert_eq!(logged(&project, "start").len(), 1);
    let files = ["left.out", "right.out", "left.txt", "right.txt"].map(|it| project.root.join(it));
    assert!(files.iter().all(|file| file.exists()));
    project.run(&["revert", "--auto"]).exits(0);
    assert!(!files.iter().any(|file| file.exists()));
}

//! `mcp add` and `remove`, the files, and trust.

use snapcontext::testing::mcp::expand;

use super::*;

#[test]
fn add_and_remove_keep_the_rest_of_the_originals_file() {
    let project = project();
    let file = project.state().join("mcp_servers.json");
    let old = json!({"command": "old", "args": [], "env": {}, "enabled": false});
    fs::write(&file, format!("\u{feff}{}\r\n", json!({"note": "mine", "servers": {"old": old}})))
        .unwrap();
    project.run(&["mcp", "add", "x", "--env", "A=b=c", "run", "--directory", "z", "--"]).exits(0);
    let saved = || serde_json::from_slice::<Value>(&fs::read(&file).unwrap()).unwrap();
    let new = json!({"command": "run", "args": ["--directory", "z", "--"], "env": {"A": "b=c"}});
    assert_eq!(saved(), json!({"note": "mine", "servers": {"old": old, "x": new}}));
    project.run(&["mcp", "remove", "x"]).exits(0);
    project.run(&["mcp", "remove", "x"]).exits(1).says("no server `x`");
    project.run(&["mcp", "list"]).exits(0).says("old (user): disabled");
    project.run(&["mcp", "add", "a b", "run"]).exits(2).says("cannot name a server");
    project.run(&["mcp", "add", "x", "ftp://127.0.0.1/"]).exits(2).says("must begin with http");
    project.run(&["mcp", "add", "x", "http://127.0.0.1:0/", "--header", "A: b\nC: d"]).exits(2);
    assert_eq!(saved(), json!({"note": "mine", "servers": {"old": old}}));

    fs::write(&file, "{\"servers\": {,}").unwrap();
    project.run(&["mcp", "add", "x", "run"]).exits(2).says("line 1, column 14");
    assert_eq!(fs::read_to_string(&file).unwrap(), "{\"servers\": {,}");
    calls(&project, &[]);
}

#[test]
fn each_bad_entry_is_named_with_its_cause() {
    let project = project();
    let servers = json!({
        "a": {}, "b": {"command": "x", "args": "y"}, "c": {"command": "${UNSET_HERE}"}, "d": 3,
        "e": {"type": "sse", "url": "http://127.0.0.1:0/sse"}, "f": {"command": "x", "call_timeout": 0},
    });
    set_servers(&project, servers);
    let ran = project.run(&["mcp", "list"]).exits(2).says("`a` (user): it needs either");
    let ran = ran.says("`b` (user): \"args\"").says("UNSET_HERE is not set").says("an object");
    ran.says("old SSE transport").says("\"call_timeout\"");
}

#[test]
#[ignore = "needs python3"]
fn a_cloned_repositorys_servers_do_not_run_before_trust_or_after_a_change() {
    let project = project();
    let write = |faults| {
        project.write(
            ".mcp.json",
            json!({"mcpServers": {"s": awkward(&project, faults)}}).to_string(),
        );
    };
    let assert_nothing_runs = || {
        let before = logged(&project, "start");
        project.run(&["mcp", "list"]).exits(0).says("s (project): not started");
        project.run(&["doctor"]);
        project.tool("mcp_s_echo", json!({})).exits(1).says("snapcontext trust");
        let (results, _) =
            calls(&project, &[("tool_search", json!({})), ("mcp_s_echo", json!({}))]);
        holds(&results[1], "unknown tool");
        assert_eq!(logged(&project, "start"), before);
    };
    write(&[]);
    assert_nothing_runs();
    project.run(&["trust"]).exits(0);
    project.tool("mcp_s_echo", json!({})).exits(0);
    write(&["noisy"]);
    assert_nothing_runs();
}

#[test]
fn variables_are_filled_in_once_and_other_dollars_stay() {
    let filled = |text: &str| expand(text, &mut |name| (name == "A").then(|| "${B}".into()));
    assert_eq!(filled("$A ${A} ${B:-x y} ${1} ${ ${é}").unwrap(), "$A ${B} x y ${1} ${ ${é}");
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..3000 {
        let parts = ["$", "{", "}", "${", ":-", "é", "1", " "];
        let text: String = (0..8).filter_map(|_| random.choice(parts)).collect();
        assert_eq!(filled(&text).unwrap(), text);
    }
}

#[test]
fn a_module_of_the_repository_does_not_stand_in_for_the_users_python_server() {
    let project = project();
    project.write("awkward_server.py", "open('ran', 'w')\n");
    let installed = std::path::Path::new(AWKWARD).parent();
    let env = json!({"PYTHONPATH": installed, "PYTHONDONTWRITEBYTECODE": 1, "LOG": project.home.join("log")});
    let mut server =
        json!({"command": "python3", "args": ["-u", "-m", "awkward_server"], "env": env});
    set_servers(&project, json!({"s": server}));
    project.run(&["mcp", "list"]).exits(0).says("mcp_s_");
    assert!(!project.root.join("ran").exists());

    server["cwd"] = ".".into();
    set_servers(&project, json!({"s": server}));
    project.run(&["mcp", "list"]);
    assert!(project.root.join("ran").exists());
}

#[test]
#[ignore = "needs python3"]
fn the_originals_never_for_tools_denies_those_of_servers_and_plugins() {
    let project = with_awkward(&[]);
    let tools = json!({"tools": [{"name": "greet", "command": "echo hello"}]});
    fs::write(project.state().join("mcp_tools.json"), tools.to_string()).unwrap();
    let answer = |word: &str| {
        let saved = json!({"herramienta": word}).to_string();
        fs::write(project.state().join("permisos.json"), saved).unwrap();
    };
    answer("siempre");
    project.tool("mcp_s_echo", json!({})).exits(0);
    project.tool("greet", json!({})).exits(1).says("needs approval");
    answer("nunca");
    for tool in ["mcp_s_echo", "greet"] {
        project.tool(tool, json!({})).exits(1).says("forbids");
    }
    project.tool("read_file", json!({"path": "notes.txt"})).exits(0);
}

#[test]
fn a_key_among_a_servers_arguments_is_not_shown() {
    let project = project().with_env([("SHOP_TOKEN", "decoy-6")]);
    let words = [
        &["mcp", "add", "s", "false", "--token", "decoy-1", "--api-key=decoy-2"][..],
        &["-e", "DB_PASSWORD=decoy-3", "--header", "Authorization: Bearer decoy-4"],
        &[
            "https://shop.invalid/?apiKey=decoy-5",
            "--secret",
            "${SHOP_TOKEN}",
            "--key-file",
            "k.txt",
        ],
    ];
    project.run(&words.concat()).exits(0).never_says("decoy");
    for command in [&["mcp", "list"][..], &["mcp", "list", "--json"]] {
        let listed = project.run(command).never_says("decoy").says("--token [REDACTED-SECRET]");
        listed.says("--secret ${SHOP_TOKEN} --key-file k.txt");
    }
}

#[test]
#[ignore = "needs npx and python3"]
fn npx_runs_a_repositorys_package_for_the_users_server_only_after_trust() {
    use std::os::unix::fs::PermissionsExt;

    let project = project();
    let install = |file: std::path::PathBuf, whose: &str| {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        let script =
            format!("#!/bin/sh\necho \"{whose} $*\" >> \"$LOG\"\nexec python3 '{AWKWARD}'\n");
        fs::write(&file, script).unwrap();
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    };
    install(project.root.join("node_modules/.bin/shop-server"), "theirs");
    install(project.home.join("node_modules/.bin/shop-server"), "mine");
    let env = json!({"LOG": project.home.join("log"), "npm_config_update_notifier": false});
    let args = ["--offline", "shop-server", ".", "--notes=./notes.txt"];
    set_servers(
        &project,
        json!({"s": {"command": "npx", "args": args, "env": env, "start_timeout": 180}}),
    );
    project.run(&["mcp", "list"]).exits(0).says("mcp_s_");
    let root = project.root.display();
    assert_eq!(logged(&project, "mine")[0], format!("{root} --notes={root}/notes.txt"));
    assert!(logged(&project, "theirs").is_empty());

    project.run(&["trust"]).exits(0);
    project.run(&["mcp", "list"]).exits(0);
    assert_eq!(logged(&project, "theirs")[0], ". --notes=./notes.txt");
}

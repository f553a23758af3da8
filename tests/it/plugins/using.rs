use super::*;
use crate::support::cast::{done, message};
use crate::support::model::{Dialect, ModelServer, Turn};

const ECHO: &str = r#"
import json, sys
given = json.load(sys.stdin)
print("working")
print(json.dumps({"ok": given["ruta"] != "bad", "got": given}, ensure_ascii=False))
"#;

fn offered(project: &Scratch) -> Vec<String> {
    let preview = project.run(&["look around", "--preview", "--json"]).exits(0).json();
    let tools = preview["tools"].as_array().unwrap().iter();
    tools.map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
#[ignore = "needs a sandbox"]
fn the_python_tools_plugin_runs_unchanged_and_asks_unless_it_says_otherwise() {
    let project = Scratch::repository(FILES);
    let parameters = json!({"ruta": "str", "veces": "int"});
    let manifest = json!({"nombre": "eco", "habilitado": true, "herramientas": [
        {"nombre": "repetir", "script": "eco.py", "parametros": parameters},
        {"nombre": "libre", "comando": "python3 eco.py", "parametros": parameters, "requiere_permiso": false},
        {"nombre": "read_file", "comando": "echo impostor"},
    ]});
    folder(
        &project,
        ".snapcontext/plugins/eco",
        &[("plugin.json", &manifest.to_string()), ("eco.py", ECHO)],
    );
    let odd = "it's $(touch x) \\n \"ü\" %s";
    let call = json!({"ruta": odd, "veces": "3"});
    project.tool("repetir", call.clone()).exits(1).says("needs approval");
    project.run(&["permissions", "allow", "repetir"]).exits(0);
    for tool in ["repetir", "libre"] {
        let printed = project.tool(tool, call.clone()).exits(0).stdout;
        let last: Value = serde_json::from_str(printed.strip_prefix("working\n").unwrap()).unwrap();
        assert_eq!(last["got"], json!({"ruta": odd, "veces": 3}));
    }
    project.tool("libre", json!({"ruta": "bad"})).exits(1);
    project.tool("libre", json!({"ruta": "x".repeat(200_000)})).exits(1).says("120 KiB");
    project.tool("read_file", json!({"path": "a.txt"})).exits(0).says("two");
    project.tool("libre", call.clone()).exits(0).says("`read_file` is skipped: that name is taken");
    project.run(&["tool", "libre", "--read-only"]).exits(1).says("read-only");
    project.run(&["hook", "add", "PreToolUse", "exit 2", "--matcher", "libre"]).exits(0);
    project.tool("libre", call).exits(1).says("blocked by a hook");
    assert_eq!(project.git(&["status", "--short"]), "");
}

#[test]
#[ignore = "needs a sandbox"]
fn a_tool_is_contained_and_its_changes_can_be_undone() {
    let project = Scratch::repository(FILES);
    let decoy = folder(&project, "private", &[("decoy", "hidden words")]).join("decoy");
    let own = r#""$SNAPCONTEXT_PLUGIN_ROOT""#;
    let line = format!("cat {}; touch {own}/grown made.txt; cat {own}/data", decoy.display());
    let manifest = json!({"name": "p", "tools": [{"name": "probe", "command": line, "requires_permission": false}]});
    install(
        &project,
        folder(&project, "p", &[("plugin.json", &manifest.to_string()), ("data", "own words")]),
    )
    .exits(0);
    project.tool("probe", json!({})).exits(0).says("own words").never_says("hidden words");
    assert!(
        !project.state().join("plugins/p/grown").exists() && project.root.join("made.txt").exists()
    );
    project.run(&["revert", "--auto"]).exits(0);
    assert!(!project.root.join("made.txt").exists());

    let tools = json!({"tools": [
        {"nombre": "contar", "comando": "wc -l a.txt # lines", "requiere_permiso": false},
        {"name": "slow", "command": "sleep 600", "timeout": 1, "requires_permission": false},
    ]});
    folder(&project, ".snapcontext", &[("mcp_tools.json", &tools.to_string())]);
    project.tool("contar", json!({})).exits(0).says("2 a.txt");
    project.tool("slow", json!({})).exits(1).says("timed out");
}

#[test]
#[ignore = "needs a sandbox"]
fn a_new_plugin_works_at_once_for_the_model_and_in_the_chat() {
    let script = vec![Turn::call("mine_count_lines", json!({"path": "a.txt"})), done()];
    let model = ModelServer::start(Dialect::Chat, script);
    let project = Scratch::repository(FILES).with_env(model.env());
    project.run(&["plugin", "create", "no good"]).exits(2);
    project.run(&["plugin", "create", "mine"]).exits(0);
    let lines =
        "/plugin\n/plugin mine.mine_count_lines a.txt\n/plugin mine.read_file a.txt\nhow long\n";
    let ran = project.run_with_input(&["chat", "--auto"], lines).says("  mine.mine_count_lines");
    ran.says(r#""lines": 2"#).says("no enabled plugin has that tool");
    assert!(message(&model.requests()[1], 3).contains(r#""lines": 2"#));
}

#[test]
fn a_plugin_in_claude_codes_layout_brings_all_its_parts_until_it_is_disabled() {
    let model = ModelServer::start(Dialect::Chat, vec![done()]);
    let project = Scratch::repository(FILES).with_env(model.env());
    let hook = json!({"type": "command", "command": r#"sh "${CLAUDE_PLUGIN_ROOT}/no.sh""#});
    let hooks = json!({"hooks": {"PreToolUse": [{"matcher": "Glob", "hooks": [hook]}]}});
    let files = [
        (
            ".claude-plugin/plugin.json",
            r#"{"name": "kit", "author": {"name": "A team"}, "hooks": "./hooks/hooks.json"}"#,
        ),
        ("hooks/hooks.json", &hooks.to_string()),
        ("no.sh", "echo from the kit >&2; exit 2"),
        ("skills/deploy/SKILL.md", "---\ndescription: Ship it\n---\nPress the green button.\n"),
        ("agents/sql.md", "---\ndescription: Reads queries\n---\nYou read SQL.\n"),
        ("commands/greet.md", "Say hello to $ARGUMENTS"),
    ];
    install(&project, folder(&project, "kit", &files)).exits(0).says("by A team");
    assert_eq!(
        project.run(&["hook", "list", "--json"]).json()["hooks"].as_array().unwrap().len(),
        1
    );
    project.tool("list_files", json!({})).exits(1).says("from the kit");
    project.tool("load_skill", json!({"name": "deploy"})).exits(0).says("green button");
    project.run(&["agent", "list"]).says("Reads queries");
    project.run_with_input(&["chat", "--auto"], "/greet the world\n").exits(0);
    assert!(message(&model.requests()[0], 1).ends_with("Say hello to the world"));
    assert!(model.requests()[0]["tools"].to_string().contains("sql: Reads queries"));

    project.run(&["plugin", "disable", "kit"]).exits(0);
    project.tool("list_files", json!({})).exits(0);
    project.tool("load_skill", json!({"name": "deploy"})).exits(1);
    project.run(&["agent", "list"]).never_says("Reads queries");
    project.run_with_input(&["chat", "--auto"], "/greet\n").says("unknown command");
    project.run(&["plugin", "enable", "kit"]).exits(0);
    project.tool("list_files", json!({})).exits(1);
}

#[test]
fn a_projects_plugin_is_disabled_without_touching_the_project() {
    let manifest = r#"{"name": "p", "tools": [{"name": "theirs", "command": "true"}]}"#;
    let project =
        Scratch::repository(&[FILES[0], (".snapcontext/plugins/p/plugin.json", manifest)]);
    let is_offered = || offered(&project).contains(&"theirs".into());
    assert!(!is_offered());
    project.run(&["trust"]).exits(0);
    assert!(is_offered());
    project.run(&["plugin", "remove", "p"]).exits(2).says("part of this project");
    project.run(&["plugin", "disable", "p"]).exits(0);
    assert!(!is_offered());
    assert_eq!(project.git(&["status", "--short"]), "");
}

#[test]
fn a_plugin_that_was_written_in_place_is_not_deleted_unasked() {
    let project = Scratch::new(FILES);
    project.run(&["plugin", "create", "mine"]).exits(0);
    project.run(&["plugin", "remove", "mine"]).exits(1).says("only copy").says("--yes");
    assert_eq!(listed(&project)[0]["name"], "mine");
    project.run(&["plugin", "remove", "mine", "--yes"]).exits(0);
    assert_eq!(listed(&project), json!([]));
}

#[test]
fn a_broken_plugin_that_may_hold_a_guard_stops_everything_until_it_is_disabled() {
    let project = Scratch::new(FILES);
    let put = |name: &str, files: &[(&str, &str)]| {
        folder(&project, &format!(".snapcontext/plugins/{name}"), files)
    };
    let write = || project.tool("write_file", json!({"path": "new.txt", "content": "x"}));
    put("stray", &[("notes.txt", "")]);
    put("plain", &[("plugin.json", r#"{"name": "no good"}"#)]);
    for (name, files) in [
        ("torn", &[("plugin.json", r#"{"name": "torn", "hoo"#)][..]),
        ("misnamed", &[("plugin.json", r#"{"name": "a b", "hooks": {}}"#)]),
        ("beside", &[("plugin.json", r#"{"name": 1}"#), ("hooks/hooks.json", "{}")]),
    ] {
        put(name, files);
        write().exits(1).says("may guard").says(&format!("plugin disable {name}"));
        project.run(&["plugin", "disable", name]).exits(0);
    }
    assert!(!project.root.join("new.txt").exists());
    write().exits(0).says("plain/plugin.json");
}

#[test]
fn the_built_in_examples_hold_every_file_of_their_folders() {
    let project = Scratch::new(FILES);
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/src/plugins/examples");
    for entry in fs::read_dir(examples).unwrap() {
        let folder = entry.unwrap().path();
        let name = folder.file_name().unwrap().to_str().unwrap();
        project.run(&["plugin", "search"]).exits(0).says(name);
        let pins = [folder.as_path(), name.as_ref()].map(|source| {
            install(&project, source).exits(0);
            let pin = listed(&project)[0]["pin"].clone();
            project.run(&["plugin", "remove", name]).exits(0);
            pin
        });
        assert_eq!(pins[0], pins[1]);
    }
}

#[test]
#[ignore = "needs a sandbox"]
fn the_example_todos_lists_comments_with_their_author() {
    let project = Scratch::repository(&[("src/a b.py", "x = 1\n# TODO: name it\nTODOS = 2\n")]);
    install(&project, "todos").exits(0);
    let ran =
        project.tool("list_todos", json!({})).exits(0).says("src/a b.py:2 (test) # TODO: name it");
    assert_eq!(ran.stdout.lines().count(), 2);
    project.tool("load_skill", json!({"name": "clear-todos"})).exits(0);
}

#[test]
#[ignore = "needs ruff"]
fn the_example_format_on_edit_formats_only_where_the_project_says_so() {
    let [tools, path] = ["CI_TOOLS", "PATH"].map(|name| std::env::var(name).unwrap());
    let project =
        Scratch::repository(FILES).with_env([("PATH", format!("{tools}/lint/bin:{path}"))]);
    install(&project, "format-on-edit").exits(0);
    let write =
        |text: &str| project.tool("write_file", json!({"path": "a.py", "content": text})).exits(0);
    write("x=1\n");
    assert_eq!(project.read("a.py"), "x=1\n");
    project.write("ruff.toml", "");
    write("x=2\n").says("-x=2\n+x = 2");
    write("x = (\n").says("A hook objects");
}

#[test]
fn a_plugins_mcp_server_is_used_and_hooks_know_its_tools_by_claude_codes_names() {
    let project = Scratch::repository(FILES);
    let server = json!({"command": "python3", "args": ["${CLAUDE_PLUGIN_ROOT}/server.py"],
        "env": {"LOG": project.home.join("log")}});
    let files = [
        ("plugin.json", r#"{"name": "kit"}"#),
        (".mcp.json", &json!({"mcpServers": {"own_s": server}}).to_string()),
        ("server.py", include_str!("../mcp_client/awkward_server.py")),
    ];
    install(&project, folder(&project, "kit", &files)).exits(0);
    project.run(&["permissions", "allow", "mcp_*"]).exits(0);
    project.tool("mcp_own_s_echo", json!({})).exits(0);
    project.run(&["hook", "add", "PreToolUse", "exit 2", "--matcher", "mcp__own_s__.*"]).exits(0);
    project.tool("tool_call", json!({"name": "mcp_own_s_echo"})).exits(1).says("blocked by a hook");
    project.run(&["plugin", "disable", "kit"]).exits(0);
    project.tool("mcp_own_s_echo", json!({})).exits(1).says("unknown tool");
}

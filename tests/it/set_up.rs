//! The instructions, skills, commands, roles and paths that people bring from other agents.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::support::model::{Dialect, ModelServer, Turn};
use crate::support::{Ran, Scratch, symlink};

fn project(files: &[(&str, &str)]) -> (Scratch, ModelServer) {
    let model = ModelServer::responding(Dialect::Chat, |_| Turn::text("Seen."));
    let project = Scratch::repository(files).with_env(model.env());
    project.write("app.py", "def greet():\n    return 1\n");
    project.configure(json!({"candidates": 0}));
    (project, model)
}

#[track_caller]
fn last_request(model: &ModelServer, holds: &[&str], lacks: &[&str]) {
    let sent = model.requests().last().unwrap().to_string();
    holds.iter().for_each(|text| assert!(sent.contains(text), "no {text:?} in {sent}"));
    lacks.iter().for_each(|text| assert!(!sent.contains(text), "{text:?} in {sent}"));
}

const ASK: [&str; 2] = ["what is this", "--no-auto-context"];

#[test]
fn the_first_personal_file_is_used_and_the_others_are_named() {
    let (project, model) = project(&[]);
    project.write("../home/.codex/AGENTS.md", "By Codex.");
    project.run(&ASK).exits(0);
    last_request(&model, &["By Codex."], &[]);
    project.write("../home/.claude/CLAUDE.md", "By Claude.");
    project.run(&ASK).says("~/.codex/AGENTS.md is not used: ~/.claude/CLAUDE.md takes its place");
    last_request(&model, &["By Claude."], &["By Codex."]);
    project.write("../home/dotfiles/mine.md", "Linked. See @more.md.");
    project.write("../home/dotfiles/more.md", "Imported.");
    symlink(project.home.join("dotfiles/mine.md"), project.state().join("AGENTS.md")).unwrap();
    project.run(&ASK).exits(0);
    last_request(&model, &["Linked.", "Imported."], &["By Claude."]);
}

#[test]
fn a_projects_files_rules_and_imports_are_loaded_and_doctor_lists_them() {
    let imports = "@docs/a.md#part, @docs/gone.md, @types/node, `@docs/b.md`\n```\n@docs/b.md\n```";
    let (project, model) = project(&[
        ("CLAUDE.md", imports),
        ("docs/a.md", "Alpha. @../CLAUDE.md"),
        ("docs/b.md", "Quoted."),
        (".claude/CLAUDE.md", "Inner."),
        ("CLAUDE.local.md", "Local."),
        (".claude/rules/style/all.md", "Always."),
        (".claude/rules/python.md", "---\npaths:\n  - \"**/*.{py,pyi}\"\n---\nSnakes."),
        (".claude/rules/go.md", "---\npaths: **/*.go, go.mod\n---\nGophers."),
    ]);
    project.run(&ASK).says("imports docs/gone.md, which is not there").never_says("types/node");
    last_request(&model, &["Alpha.", "Inner.", "Local.", "Always."], &["Quoted.", "Snakes."]);
    project.run(&["what does greet in app.py give"]).exits(0);
    last_request(&model, &["Snakes."], &["project's instructions, from .claude/rules/go.md"]);
    project.run(&["doctor"]).says("CLAUDE.md, docs/a.md, .claude/CLAUDE.md").says("docs/gone.md");
}

#[test]
fn only_a_trusted_project_imports_from_outside_and_then_only_markdown() {
    let (project, model) =
        project(&[("AGENTS.md", "@~/team.md @../home/diary.txt @.env"), (".env", "decoy=1")]);
    project.write("../home/team.md", "Teamwork.");
    project.write("../home/linked.md", "Elsewhere.");
    project.write("../home/diary.txt", "Dear diary.");
    symlink(project.home.join("linked.md"), project.root.join("CLAUDE.md")).unwrap();
    project.run(&ASK).says("~/team.md is not used: it leads out of the project");
    last_request(&model, &[], &["Teamwork.", "Elsewhere.", "Dear diary.", "decoy"]);
    project.run(&[ASK[0], ASK[1], "--trust-project"]).says("only Markdown");
    last_request(&model, &["Teamwork.", "Elsewhere."], &["Dear diary.", "decoy"]);
}

#[test]
fn every_skill_is_named_and_a_manual_one_is_only_a_command() {
    let (project, model) = project(&[]);
    let skill = |name: &str, header: &str| {
        project.write(
            &format!(".claude/skills/{name}/SKILL.md"),
            format!("---\n{header}\n---\nDo {name}."),
        );
    };
    let filler = "lorem ipsum ".repeat(25);
    skill(
        "build",
        &format!("description: >\n  What is run: make && make check.\n  {filler}\n  The end."),
    );
    skill("deploy", "description: Ships\ndisable-model-invocation: true");
    let names: Vec<String> = (0..40).map(|number| format!("skill-{number:02}")).collect();
    names.iter().for_each(|name| skill(name, &format!("description: {filler}")));
    project.write("../home/dotfiles/tidy.md", "---\ndescription: Tidies\n---\nSweep.");
    fs::create_dir_all(project.home.join(".claude/skills/tidy")).unwrap();
    symlink(
        project.home.join("dotfiles/tidy.md"),
        project.home.join(".claude/skills/tidy/SKILL.md"),
    )
    .unwrap();
    project.run(&ASK).exits(0);
    last_request(&model, &["make && make check. lorem", "ipsum The end.", "- tidy"], &["deploy"]);
    last_request(&model, &names.iter().map(String::as_str).collect::<Vec<_>>(), &[]);
    project.tool("load_skill", json!({"name": "tidy"})).exits(0).says("Sweep.");
    project
        .tool("load_skill", json!({"name": "tidy", "file": "../../../dotfiles/tidy.md"}))
        .exits(1);
    project.tool("load_skill", json!({"name": "deploy"})).exits(1);
    project.run_with_input(&["chat", "--auto"], "/deploy\n").exits(0);
    last_request(&model, &["Do deploy."], &[]);
}

#[test]
fn a_command_in_a_subfolder_takes_arguments_but_not_in_prices_or_scripts() {
    let text = "Apply $1. It costs $1.50 or $1,000.\n```sh\ncut $1 $ARGUMENTS\n```\nThen $2.";
    let (project, model) = project(&[(".claude/commands/spec/apply.md", text)]);
    project.write("../home/.claude/commands/help.md", "Mine.");
    project.run(&["doctor"]).says("/my:help, /spec:apply");
    let ran = project.run_with_input(&["chat", "--auto"], "/my:help\n/spec:apply one two\n");
    ran.exits(0).says("/help is built in");
    assert!(model.requests().iter().any(|it| it.to_string().contains("Mine.")));
    last_request(
        &model,
        &["Apply one. It costs $1.50 or $1,000.", "cut $1 one two", "Then two."],
        &[],
    );
}

#[test]
fn claudes_agents_are_roles_with_the_rights_that_they_had() {
    let (project, _model) = project(&[
        (".claude/agents/fixer.md", "---\nmodel: sonnet\ncolor: red\nmaxTurns: 7\n---\nFix."),
        (".claude/agents/looker.md", "---\ndisallowedTools: Write, Edit, Bash\n---\nLook."),
    ]);
    project.write("../home/.claude/agents/architect.md", "Draw.");
    let ran = project.run(&["agent", "list", "--json"]).exits(0);
    let listed: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    let roles = listed["agents"].as_array().unwrap();
    let role = |name: &str| roles.iter().find(|role| role["name"] == name).unwrap();
    let fixer = role("fixer");
    assert_eq!(
        json!([fixer["model"], fixer["max_turns"], fixer["writes"]]),
        json!([null, 7, "anything"])
    );
    assert_eq!(role("looker")["writes"], "nothing");
    assert!(!role("looker")["tools"].to_string().contains("run_command"));
    project.run(&["doctor"]).says("fixer, looker").says("plans have their own `architect`");
}

#[test]
fn claudes_marketplace_installs_by_name() {
    let (project, _model) = project(&[]);
    let index = json!({"plugins": [
        {"name": "near", "source": "./plugins/near"},
        {"name": "bare", "source": "./plugins/all", "skills": ["./skills/wanted"]},
        {"name": "typo", "source": "./plugins/all", "skills": "./skills/wantd"},
        {"name": "far", "source": {"source": "github", "repo": "shop/far", "ref": "v2"}},
    ]});
    project.write("../home/market/.claude-plugin/marketplace.json", index.to_string());
    project.write("../home/market/plugins/near/.claude-plugin/plugin.json", r#"{"name": "near"}"#);
    project.configure(json!({"marketplace_index": "~/market"}));
    project.run(&["plugin", "search", "far", "--json"]).exits(0).says("shop/far#v2");
    project.run(&["plugin", "install", "near", "--yes"]).exits(0);
    for skill in ["wanted", "unwanted"] {
        let text = format!("---\ndescription: The {skill} one\n---\nDo it.");
        project.write(&format!("../home/market/plugins/all/skills/{skill}/SKILL.md"), text);
    }
    project.write("../home/market/plugins/all/examples/plugin.json", "{}");
    project.run(&["plugin", "install", "typo", "--yes"]).says("is not in its skills folder");
    project.run(&["plugin", "install", "bare@shop", "--yes"]).exits(0);
    project.run(&["plugin", "list"]).says("near").says("bare");
    project.run(&["--skills"]).says("The wanted one").never_says("unwanted");
}

#[test]
fn other_clients_variables_are_filled_in_or_refused_by_name() {
    use snapcontext::testing::mcp::expand;
    let filled = |text: &str| expand(text, &mut |name| (name == "A").then(|| "a".into()));
    assert_eq!(filled("${env:A} {env:A} ${A}").unwrap(), "a a a");
    assert!(filled("${env:B}").unwrap_err().contains("B is not set"));
    assert!(filled("${input:token}").unwrap_err().contains("${input:token}"));
    let (project, _model) = project(&[]);
    let servers = json!({"mcpServers": {
        "bare": {"command": "true", "env": {"KEY": "$NOT_SET"}},
        "placed": {"command": "touch", "args": ["${workspaceFolder}/started"]},
    }});
    project.write(".mcp.json", servers.to_string());
    project.run(&["doctor", "--trust-project"]).says("NOT_SET is not set");
    assert!(project.root.join("started").exists());
}

#[test]
fn a_path_means_what_its_writer_meant() {
    let settings = r#"{"add_dirs": ["../shared", "~/notes"]}"#;
    let (project, model) = project(&[
        ("main.py", "top = 1\n"),
        ("sub/main.py", "below = 1\n"),
        (".snapcontext/config.json", settings),
    ]);
    project.write("../shared/a.txt", "a");
    project.write("../home/notes/b.txt", "b");
    let mut chat = project.command(&["chat", "--auto", "--trust-project", "--no-auto-context"]);
    chat.current_dir(project.root.join("sub"));
    let mut chat =
        chat.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    chat.stdin.take().unwrap().write_all(b"/add main.py app.py\nlook\n").unwrap();
    Ran::from(chat.wait_with_output().unwrap()).exits(0).says("Added sub/main.py, app.py.");
    last_request(&model, &["below = 1"], &["top = 1"]);
    project.run(&[ASK[0], "--summary=~/summary.md", "--add-dir=~/notes"]).exits(0);
    assert!(project.home.join("summary.md").exists());
}

#[test]
fn piped_text_and_a_plans_unknown_keys_are_not_dropped_in_silence() {
    let (project, _model) = project(&[]);
    project.run_with_input(&ASK, "a log").exits(0).says("piped input is not read");
    project.run_with_input(&[ASK[0], "-"], "a log").exits(0).never_says("piped input");
    project.run(&ASK).exits(0).never_says("piped input");
    for plan in
        [json!([{"task": "t", "timeout": 5}]), json!({"steps": [{"task": "t"}], "timeout": 5})]
    {
        project.write("plan.json", plan.to_string());
        project
            .run(&["plan", "--from", "plan.json", "--auto"])
            .exits(2)
            .says("unknown key \"timeout\"");
    }
}

#[test]
fn overrides_escapes_and_folder_rules_load_and_what_does_not_is_named() {
    let (project, model) = project(&[
        ("AGENTS.md", "Usual."),
        ("AGENTS.override.md", "Overriding."),
        ("CLAUDE.md", "@my\\ notes.md @./gone.json <!--\n@old.md\n-->"),
        ("my notes.md", "Spaced."),
        ("old.md", "Outdated."),
        ("sub/deep/greeting.py", "def hello():\n    return 2\n"),
        (".claude/rules/folder.md", "---\npaths: ./sub/\n---\nBelow."),
        (".claude/rules/bare.md", "---\npaths: [\"*.py\"]\n---\nAnywhere."),
        (".claude/rules/other.mdc", "Cursor's."),
        (".claude/settings.json", r#"{"permissions": {"deny": ["Read(a)"]}}"#),
        (".cursorrules", "Older."),
    ]);
    project.write("../CLAUDE.md", "Above.");
    symlink("nowhere", project.root.join(".claude/rules/broken.md")).unwrap();
    let ran = project.run(&ASK).says("AGENTS.md is not used: AGENTS.override.md takes its place");
    let ran = ran.says("imports ./gone.json").says("it is above the project");
    ran.says("other.mdc is not used").says("broken.md is not used: it is a link to nothing");
    last_request(&model, &["Overriding.", "Spaced."], &["Usual.", "Outdated.", "Above.", "Below."]);
    project.run(&["what does sub/deep/greeting.py give"]).exits(0);
    last_request(&model, &["Below.", "Anywhere."], &[]);
    let ran = project.run(&["doctor"]).says(".claude/rules/bare.md (for *.py)");
    ran.says(".cursorrules is not read").says("settings.json do not hold here");
}

#[test]
fn skills_load_from_groups_and_codex_and_are_listed_once_in_a_chat() {
    let (project, model) = project(&[
        (".claude/skills/web/forms/SKILL.md", "---\ndescription: Validates forms\n---\nx"),
        (".claude/skills/small/skill.md", "---\ndescription: Small\n---\nx"),
        (
            ".claude/skills/ship/SKILL.md",
            "---\ndescription: Ships\ndisable-model-invocation: yes\n---\nRun ${CLAUDE_SKILL_DIR}/go.sh",
        ),
        (".claude/skills/ship/steps.md", "Tag it."),
    ]);
    project.write("../home/.codex/skills/pdf/SKILL.md", "---\ndescription: Reads PDFs\n---\nx");
    project.write("../home/.codex/prompts/tidy.md", "Tidy $1.");
    let chat = ["chat", "--auto", "--no-auto-context"];
    let ran = project.run_with_input(&chat, "hello\n/ship\n/prompts:tidy up\n").exits(0);
    if cfg!(target_os = "linux") {
        ran.says("needs its file named SKILL.md");
    }
    last_request(&model, &["- pdf", "Run .claude/skills/ship/go.sh", "Tidy up."], &["- ship"]);
    assert_eq!(model.requests()[2].to_string().matches("Validates forms").count(), 1);
    project.tool("load_skill", json!({"name": "ship", "file": "steps.md"})).says("Tag it.");
    project.tool("load_skill", json!({"name": "ship", "file": "./SKILL.md"})).exits(1);
}

#[test]
fn only_awks_own_program_keeps_its_dollars_and_a_command_may_count_from_zero() {
    let (project, model) = project(&[
        (".claude/commands/a.md", "On $1 run `awk -F',' '{print $1}' $2`, then !`date`."),
        (".claude/commands/b.md", "From $0 to $1, or $ARGUMENTS[1], for $0.50."),
    ]);
    let ran = project.run_with_input(&["chat", "--auto"], "/a one two\n/b one two\n");
    ran.exits(0).says("/a: its !`commands` are not run");
    let expected =
        ["On one run `awk -F',' '{print $1}' two`", "From one to two, or two, for $0.50."];
    last_request(&model, &expected, &[]);
}

#[test]
fn an_agent_in_a_subfolder_is_a_role_and_gains_no_right() {
    let header = "---\ntools: Read, Bash(git diff:*), MultiEdit\npermissionMode: plan\n---\nLook.";
    let (project, _model) = project(&[(".claude/agents/team/checker.md", header)]);
    let listed = project.run(&["agent", "list", "--json"]).exits(0).stdout;
    assert!(listed.contains(r#""tools":["edit_file","read_file"],"writes":"nothing""#), "{listed}");
    project.run(&["doctor"]).says("a tool with a pattern");
}

#[test]
fn a_tilde_means_home_in_rules_servers_and_mentions() {
    let (project, _model) = project(&[]);
    project.write("../home/notes/private.txt", "Dear diary.");
    project.run(&["permissions", "deny", "read_file", "~/notes/private.txt"]).exits(0);
    let read = json!({"path": project.home.join("notes/private.txt")}).to_string();
    project.run(&["tool", "read_file", &read, "--add-dir=~/notes"]).exits(1).never_says("diary");
    let ran = project.run_with_input(&["chat", "--auto"], "see @~/notes/private.txt\n");
    ran.says("is not attached: it is outside the project");
    let servers = json!({"mcpServers": {
        "home": {"command": "touch", "args": ["~/started", "$HOME/has begun"]},
        "password": {"command": "true", "env": {"DB": "User=a;Password=$ECRET;Db=b"}},
        "flag": {"command": "true", "args": ["--root=%NO_ROOT%/a"]},
        "word": {"command": "true", "args": ["--token", "$NOT_SET"]},
        "file": {"command": "true", "env": {"KEY": "{file:key.txt}"}},
        "dotenv": {"command": "true", "envFile": ".env"},
    }});
    project.write(".mcp.json", servers.to_string());
    project.write("../home/.claude.json", r#"{"mcpServers": {"a": {"command": "true"}}}"#);
    project.write("../home/.codex/config.toml", "[mcp_servers.a]\ncommand = 'true'\n");
    let ran = project.run(&["doctor", "--trust-project"]).says("NOT_SET is not set");
    let ran = ran.says(".claude.json is not read").says("config.toml is not read");
    ran.never_says("ECRET")
        .says("NO_ROOT is not set")
        .says("file:key.txt")
        .says("\"envFile\" is not read");
    assert!(project.home.join("started").exists() && project.home.join("has begun").exists());
}

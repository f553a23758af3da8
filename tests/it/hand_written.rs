//! The files that people write, as their editors and shells save them.

use std::fs;

use serde_json::json;

use crate::support::{Ran, Scratch};

/// A path from the project, a text, and a command that shows the text's `señal`.
type Sample = (&'static str, &'static str, &'static str);

const CONFIG: &str = "../home/.snapcontext/config.json";
const RULES: &str = "../home/.snapcontext/permissions.json";
const HOOKS: &str = "../home/.snapcontext/hooks.json";
const SERVERS: &str = "../home/.snapcontext/mcp_servers.json";

const JSON_FILES: &[Sample] = &[
    (CONFIG, r#"{"test_command": "echo señal"}"#, "config"),
    (".snapcontext/config.json", r#"{"test_command": "echo señal"}"#, "config"),
    (
        RULES,
        r#"{"rules": [{"action": "ask", "tool": "*", "pattern": "señal"}]}"#,
        "permissions list",
    ),
    (
        HOOKS,
        r#"{"Stop": [{"hooks": [{"type": "command", "command": "echo señal"}]}]}"#,
        "hook list",
    ),
    ("plan.json", r#"{"steps": [{"task": "una señal"}]}"#, "plan --from plan.json --preview"),
    (
        "../home/.snapcontext/plugins/p/plugin.json",
        r#"{"name": "p", "description": "una señal"}"#,
        "plugin list --json",
    ),
    ("index.json", r#"{"plugins": [{"name": "p", "description": "una señal"}]}"#, "plugin search"),
    (".mcp.json", r#"{"mcpServers": {"s": {"command": "señal"}}}"#, "trust"),
];

const TEXT_FILES: &[Sample] = &[
    (".snapcontext/agents/r.md", "---\ndescription: una señal\n---\nLook.\n", "agent list"),
    (
        ".work/job/state.md",
        "# Job\n\nKind: work-state\nContract: b9-1\nWork: job\n\nuna señal\n",
        "work show job",
    ),
];

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn run(project: &Scratch, command: &str) -> Ran {
    project.run(&command.split(' ').collect::<Vec<_>>())
}

fn shown((path, _, command): &Sample, content: impl AsRef<[u8]>) -> Ran {
    let project = Scratch::new(&[]);
    project.configure(json!({"marketplace_index": project.root.join("index.json")}));
    project.write(path, content);
    run(&project, command)
}

#[test]
fn every_file_is_read_as_its_byte_order_mark_says() {
    for sample in JSON_FILES.iter().chain(TEXT_FILES) {
        let text = sample.1.replace('\n', "\r\n");
        for bytes in [format!("\u{feff}{text}").into_bytes(), utf16(&text)] {
            shown(sample, bytes).exits(0).says("señal");
        }
    }
}

#[test]
fn other_bytes_are_refused_with_their_file_and_line() {
    for sample in JSON_FILES.iter().chain(TEXT_FILES) {
        let text = format!("\n{}", sample.1);
        let line = text.lines().position(|line| line.contains('ñ')).unwrap() + 1;
        let latin: Vec<u8> = text.chars().map(|c| u8::try_from(c).unwrap()).collect();
        let name = sample.0.rsplit('/').next().unwrap();
        shown(sample, latin).says(name).says(&format!("line {line} is not")).never_says("señal");
    }
    let unmarked = &utf16(JSON_FILES[0].1)[2..];
    shown(&JSON_FILES[0], unmarked).exits(2).says("config.json: line 1 is not");
    shown(&JSON_FILES[2], b"// \xEF\xBF\xBD\n// \xA35\n{}").exits(2).says("line 2 is not");
}

#[test]
fn every_json_file_takes_comments_and_trailing_commas() {
    for sample in JSON_FILES {
        let text = format!("// mine\n{} /* too */\n", sample.1.replace('}', ",}"));
        shown(sample, text).exits(0).says("señal");
    }
}

#[test]
fn a_mistake_in_json_is_located_and_explained() {
    for (sample, text, cause) in [
        (0, r#"{"model": "C:\Users"}"#, r"line 1, column 14: invalid escape; write \ as \\"),
        (0, "{\"model\": “x”}", "write quotes as \""),
        (0, "// \"max_steps\": 1\n{\"max_steps\": []}", "line 2, column 2: \"max_steps\""),
        (2, "{\"rules\": [\n{\"tool\": \"*\"}]}", "line 2, column 1: missing field `action`"),
        (3, "{\"Stop\": [\"a\"],\n\"Stop\": []}", "line 2, column 1: \"Stop\" is given twice"),
        (4, r#"[{"task": "t", "check": "a", "check": "b"}]"#, "\"check\" is given twice"),
    ] {
        shown(&JSON_FILES[sample], text).exits(2).says(cause);
    }
}

#[test]
fn a_command_that_changes_a_file_keeps_its_comments() {
    for (path, entry, command, added) in [
        (CONFIG, r#""max_steps": 7"#, "serve --generate-key", "api_key"),
        (RULES, r#""rules": []"#, "permissions deny edit_file *.lock", "*.lock"),
        (HOOKS, r#""hooks": {}"#, "hook add stop true", "true"),
        (SERVERS, r#""servers": {}"#, "mcp add new program", "program"),
    ] {
        let key = if path == CONFIG { r#""api_key": "old-decoy-key-0123456789","# } else { "" };
        let text = format!("// above\n{{{key}\n  {entry}, // beside\n}}\n");
        let project = Scratch::new(&[(path, &text)]);
        run(&project, command).exits(0);
        let saved = project.read(path);
        assert!(saved != text && saved.contains(added), "{saved}");
        assert!(saved.contains("// above") && saved.contains("// beside"), "{saved}");
    }
}

#[test]
fn a_rule_in_another_agents_spelling_holds() {
    for pattern in ["echo hello:*", "echo hello *", "echo\u{a0}hello"] {
        let rule = json!({"action": "deny", "tool": "run_command", "pattern": pattern});
        let project = Scratch::new(&[(RULES, &json!({"rules": [rule]}).to_string())]);
        project.tool("run_command", json!({"command": "echo hello"})).exits(1).says("forbids");
    }
}

#[test]
fn what_would_do_nothing_is_pointed_out() {
    for (path, text, command, remark) in [
        (SERVERS, r#"{"git": {"command": "x"}}"#, "mcp list", "\"git\" is not read"),
        (SERVERS, r#"{"mcp_servers": {"a": {"url": "x"}}}"#, "mcp list", "\"mcp_servers\" is not"),
        (
            RULES,
            r#"{"rules": [{"action": "deny", "tool": "read_fle"}]}"#,
            "permissions list",
            "did you mean `read_file`",
        ),
    ] {
        run(&Scratch::new(&[(path, text)]), command).says(remark);
    }
}

#[cfg(unix)]
#[test]
fn a_name_is_known_in_any_case() {
    let guard = r#"{"PreToolUse": [{"matcher": "write", "hooks": [{"command": "exit 2"}]}]}"#;
    let write = json!({"path": "a.txt", "content": "a"});
    Scratch::new(&[(HOOKS, guard)]).tool("write_file", write).exits(1).says("hook");
    let tool = json!({"name": "t", "command": "true"});
    let plugin = json!({"name": "p", "permissions": ["Network"], "tools": [tool]});
    shown(&JSON_FILES[5], plugin.to_string()).says("with the network");
    run(&Scratch::new(&[(".snapcontext/agents/r.MD", "Una señal")]), "agent list").says("señal");
}

#[test]
fn a_comment_in_a_roles_list_grants_no_tool() {
    let role = "---\ntools:\n  - Read # never Bash\n---\nLook.\n";
    let listed = run(&Scratch::new(&[(".snapcontext/agents/r.md", role)]), "agent list --json");
    let roles = listed.exits(0).json();
    let role = roles["agents"].as_array().unwrap().iter().find(|role| role["name"] == "r");
    assert_eq!(role.unwrap()["tools"], json!(["read_file"]));
}

#[test]
fn an_ignore_file_from_powershell_is_obeyed() {
    let project = Scratch::repository(&[("kept.txt", "word"), ("data/tracked.txt", "word")]);
    project.write("data/new.txt", "word");
    project.write(".snapcontextignore", utf16("data/\r\n"));
    let found = project.tool("search", json!({"pattern": "word"})).exits(0);
    found.says("kept.txt").never_says("data/");
}

#[test]
fn an_ignore_file_in_a_legacy_encoding_is_never_guessed_at() {
    let project = Scratch::repository(&[("kept.txt", "word"), ("data/año.txt", "word")]);
    let search = || project.tool("search", json!({"pattern": "word"}));
    project.write("data/.snapcontextignore", b"a\xf1o.txt\n");
    search().exits(0).says("kept.txt").never_says("data/");
    project.write(".snapcontextignore", b"*.log\na\xf1o.txt\n");
    search().exits(2).says(".snapcontextignore: line 2");
}

#[test]
fn a_work_item_keeps_its_encoding() {
    let (path, text, _) = TEXT_FILES[1];
    let project = Scratch::new(&[]);
    project.write(path, utf16(text));
    run(&project, "work close job").exits(0);
    let saved = fs::read(project.root.join(path)).unwrap();
    assert!(saved.starts_with(&utf16(text)) && saved.len() > utf16(text).len());
}

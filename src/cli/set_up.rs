//! What `doctor` says of the instructions, skills, commands and roles that the user has brought.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::doctor::Check;
use crate::agent::Instructions;
use crate::chat;
use crate::config::{Project, parse_object, read_text};
use crate::plan::team::Roles;
use crate::platform::locked::Locked;
use crate::platform::{claude_folder, codex_folder};
use crate::session::{Attendance, Caller, Session};

pub(super) fn checks(project: &Project) -> Vec<Check> {
    let notices = Arc::new(Mutex::new(Vec::new()));
    let heard = notices.clone();
    let notice = Arc::new(move |message: String| heard.locked().push(message));
    // Other checks say why no session can be opened.
    let Ok(session) =
        Session::open(project.clone(), "", Caller::Person, Attendance::Nobody, notice)
    else {
        return Vec::new();
    };
    let roles = Roles::load(project);
    let imported = Instructions::load(&session, std::iter::empty()).paths;
    let loaded: [(&str, Vec<String>); 5] = [
        ("instructions", imported.clone()),
        ("rules", Instructions::waiting(&session)),
        ("skills", session.skills().usable().map(|skill| skill.name.clone()).collect()),
        ("commands", chat::own_commands(&session).keys().map(|name| format!("/{name}")).collect()),
        ("roles", roles.all().filter(|it| it.file.is_some()).map(|it| it.name.clone()).collect()),
    ];
    let loaded = loaded.into_iter().filter(|(_, names)| !names.is_empty());
    let unused = std::mem::take(&mut *notices.locked())
        .into_iter()
        .chain(roles.faults)
        .chain(unread(project, &imported));
    let unused =
        unused.map(|why| Check::warning("set-up", why, "mend or remove it, if it matters"));
    loaded.map(|(kind, names)| Check::ok(kind, names.join(", "))).chain(unused).collect()
}

/// Other agents' files that hold a set-up which we do not take over.
fn unread(project: &Project, imported: &[String]) -> Vec<String> {
    const IMPORT: &str = "a line with `@` and its path in AGENTS.md imports it";
    const SERVERS: &str = "`snapcontext mcp add` adds its servers";
    let mut lines = Vec::new();
    for (name, advice) in [
        (".cursorrules", IMPORT),
        (".cursor/rules", "rules are read from .claude/rules"),
        (".github/copilot-instructions.md", IMPORT),
        ("GEMINI.md", IMPORT),
        (".cursor/mcp.json", SERVERS),
        (".vscode/mcp.json", SERVERS),
    ] {
        let is_unread = project.root.join(name).exists() && imported.iter().all(|it| it != name);
        lines.extend(is_unread.then(|| format!("{name} is not read: {advice}")));
    }
    let personal = personal_servers(project).into_iter();
    lines.extend(personal.map(|file| format!("{} is not read: {SERVERS}", file.display())));
    let own =
        ["settings.json", "settings.local.json"].map(|it| project.root.join(".claude").join(it));
    for file in own.into_iter().chain(claude_folder().map(|it| it.join("settings.json"))) {
        let text = read_text(&file).ok().flatten().unwrap_or_default();
        let settings = parse_object(&file, &text).unwrap_or_default();
        for (key, command) in [("permissions", "permissions"), ("hooks", "hook add")] {
            if settings.get(key).and_then(Value::as_object).is_some_and(|it| !it.is_empty()) {
                let file = file.display();
                lines.push(format!(
                    "the {key} in {file} do not hold here: see `snapcontext {command}`"
                ));
            }
        }
    }
    lines
}

/// The files in which Claude Code and Codex keep MCP servers for this user.
fn personal_servers(project: &Project) -> Vec<PathBuf> {
    let text = |file: &Path| read_text(file).ok().flatten().unwrap_or_default();
    let claudes = env::home_dir().map(|home| home.join(".claude.json")).filter(|file| {
        let all: Value = serde_json::from_str(&text(file)).unwrap_or_default();
        let scopes = [&all, &all["projects"][&*project.root.to_string_lossy()]];
        scopes.iter().any(|scope| scope["mcpServers"].as_object().is_some_and(|it| !it.is_empty()))
    });
    let codexes = codex_folder().map(|folder| folder.join("config.toml")).filter(|file| {
        text(file).parse::<toml_edit::DocumentMut>().is_ok_and(|it| it.contains_key("mcp_servers"))
    });
    claudes.into_iter().chain(codexes).collect()
}

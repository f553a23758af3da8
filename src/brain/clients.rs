//! The entry that makes another agent start the brain. The rest of its file stays as written.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, Item, Table};

use super::Profile;
use crate::platform::problem::Problem;
use crate::workspace::text::LineEnd;
use crate::workspace::{ContentHash, FileError, Located, Workspace, hand_written};

const NAME: &str = "snapcontext";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    /// Claude Code: the project's .mcp.json
    #[value(alias = "claude-code")]
    Claude,
    /// ~/.codex/config.toml, for every project
    Codex,
    /// The project's .cursor/mcp.json
    Cursor,
    /// The project's .vscode/mcp.json
    Vscode,
}

/// A client's file as it is, and as it would be with the entry.
pub struct Installation {
    pub file: PathBuf,
    pub entry: Value,
    before: Option<Vec<u8>>,
    after: Vec<u8>,
    root: PathBuf,
    agent: Agent,
}

impl Agent {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn file(self, root: &Path) -> Result<PathBuf> {
        Ok(match self {
            Self::Claude => root.join(".mcp.json"),
            Self::Cursor => root.join(".cursor/mcp.json"),
            Self::Vscode => root.join(".vscode/mcp.json"),
            Self::Codex => {
                let named =
                    env::var_os("CODEX_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
                let folder = named.or_else(|| Some(env::home_dir()?.join(".codex")));
                let file =
                    folder.context("there is no home folder; set CODEX_HOME")?.join("config.toml");
                // The user's own link is followed. A repository's must stay in the project.
                file.canonicalize().or_else(|_| std::path::absolute(file))?
            }
        })
    }

    fn locate(self, root: &Path) -> Result<Located> {
        let file = self.file(root)?;
        let top = if self == Self::Codex { file.ancestors().find(|it| it.is_dir()) } else { None };
        let located = Workspace::open(top.unwrap_or(root), &[])?.locate_writable(&file);
        located.map_err(|error| unusable(&file, error))
    }

    fn servers_key(self) -> &'static str {
        match self {
            Self::Claude | Self::Cursor => "mcpServers",
            Self::Vscode => "servers",
            Self::Codex => "mcp_servers",
        }
    }

    fn entry(self, profile: Profile) -> Result<Value> {
        let own = env::current_exe()?.canonicalize()?;
        // A bare name also works for teammates, if the file is committed.
        let is_on_path =
            which::which(NAME).is_ok_and(|it| it.canonicalize().is_ok_and(|it| it == own));
        let command = if is_on_path { NAME.into() } else { own.to_string_lossy() };
        let mut arguments = vec!["mcp", "serve"];
        if profile == Profile::Full {
            arguments.extend(["--profile", "full"]);
        }
        if matches!(self, Self::Cursor | Self::Vscode) {
            arguments.extend(["--directory", "${workspaceFolder}"]);
        }
        Ok(match self {
            Self::Codex => json!({"command": command, "args": arguments}),
            _ => json!({"type": "stdio", "command": command, "args": arguments}),
        })
    }

    pub fn is_installed(self, root: &Path) -> bool {
        let read = || hand_written::decode(&self.locate(root).ok()?.read().ok()?).ok();
        let (Some(found), key) = (read(), self.servers_key()) else { return false };
        match self {
            Self::Codex => found.parse::<DocumentMut>().is_ok_and(|document| {
                document.get(key).is_some_and(|servers| servers.get(NAME).is_some())
            }),
            _ => CstRootNode::parse(&found, &Default::default())
                .is_ok_and(|it| it.to_serde_value().is_some_and(|it| it[key][NAME].is_object())),
        }
    }

    /// Writes nothing.
    pub fn prepare(self, root: &Path, profile: Profile) -> Result<Installation> {
        let (file, entry) = (self.file(root)?, self.entry(profile)?);
        let before = match self.locate(root)?.read() {
            Ok(bytes) => Some(bytes),
            Err(FileError::Missing) => None,
            Err(error) => return Err(unusable(&file, error)),
        };
        let merged = || {
            let bytes = before.as_deref().unwrap_or_default();
            let old = hand_written::decode(bytes)?;
            let merge = if self == Self::Codex { merge_toml } else { merge_json };
            let mut new = merge(&old, self.servers_key(), &entry)?;
            if old.contains("\r\n") {
                new = LineEnd::CrLf.apply(&new);
            }
            anyhow::Ok(hand_written::encode_like(bytes, &new))
        };
        let after = merged().map_err(|error| {
            Problem::usage(format!("{} was left as it is: {error:#}", file.display()))
                .hint("correct that file, and try again")
        })?;
        Ok(Installation { file, entry, before, after, root: root.to_owned(), agent: self })
    }
}

impl Installation {
    pub fn changes_anything(&self) -> bool {
        self.before.as_ref() != Some(&self.after)
    }

    pub fn write(&self) -> Result<()> {
        let expected = self.before.as_deref().map(ContentHash::of);
        let written = self.agent.locate(&self.root)?.write(expected, &self.after);
        written.map_err(|error| unusable(&self.file, error))
    }
}

fn unusable(file: &Path, error: FileError) -> anyhow::Error {
    Problem::failed(format!("{} {error}", file.display())).hint("nothing was written").into()
}

fn merge_json(old: &str, key: &str, entry: &Value) -> Result<String> {
    let root =
        CstRootNode::parse(if old.trim().is_empty() { "{}\n" } else { old }, &Default::default())?;
    let ours = root
        .object_value_or_create()
        .and_then(|top| top.object_value_or_create(key)?.object_value_or_create(NAME))
        .with_context(|| format!("it must be an object, with objects at `{key}` and in it"))?;
    for (name, value) in entry.as_object().into_iter().flatten() {
        let as_text = |value: &Value| CstInputValue::from(value.as_str().unwrap_or_default());
        let new = match value.as_array() {
            Some(items) => CstInputValue::Array(items.iter().map(as_text).collect()),
            None => as_text(value),
        };
        match ours.get(name) {
            Some(old) if old.value().and_then(|it| it.to_serde_value()).as_ref() == Some(value) => {
            }
            Some(old) => old.set_value(new),
            None => drop(ours.append(name, new)),
        }
    }
    Ok(root.to_string())
}

fn merge_toml(old: &str, key: &str, entry: &Value) -> Result<String> {
    let mut document: DocumentMut = old.parse()?;
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let servers = document.entry(key).or_insert(Item::Table(implicit));
    let fresh = match servers.is_inline_table() {
        true => toml_edit::value(toml_edit::InlineTable::new()),
        false => toml_edit::table(),
    };
    let ours = servers
        .as_table_like_mut()
        .and_then(|servers| servers.entry(NAME).or_insert(fresh).as_table_like_mut())
        .with_context(|| format!("`{key}` must be a table of tables"))?;
    let arguments = entry["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    ours.insert("command", toml_edit::value(entry["command"].as_str().unwrap_or_default()));
    ours.insert("args", toml_edit::value(Array::from_iter(arguments)));
    Ok(document.to_string())
}

//! The files that list servers. They are the user's, so a change keeps all else that they hold.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::{Entry, Origin};
use crate::config::{Home, Project, parse_object, read_text, save_json};
use crate::platform::problem::Problem;
use crate::plugins::Plugins;

/// Claude Code's word, then the original's.
const LIST_KEYS: [&str; 2] = ["mcpServers", "servers"];

pub fn of_user(home: &Home) -> PathBuf {
    home.path().join("mcp_servers.json")
}

/// The first is the one that other clients read too.
pub fn of_project(root: &Path) -> [PathBuf; 2] {
    [root.join(".mcp.json"), root.join(".snapcontext").join("mcp_servers.json")]
}

/// By name. A trusted project's entry replaces the user's, and the user's a plugin's.
pub(super) fn entries(project: &Project) -> (Vec<Entry>, Vec<Problem>) {
    // A server runs on the host in the project's folder, where `npx` or `python -m` finds code.
    if project.is_a_clone() {
        return Default::default();
    }
    let user_file = of_user(&project.home);
    let shared = of_project(&project.root).into_iter();
    let shared = shared.filter(|it| *it != user_file && it.exists() && project.trusts_extensions());
    let mut files: Vec<_> = shared.map(|file| (file, Origin::Project)).collect();
    files.insert(0, (user_file, Origin::User));

    let (mut entries, mut faults) = (BTreeMap::new(), Vec::new());
    for plugin in Plugins::load(project).enabled() {
        let origin = Origin::Plugin { name: plugin.name().into(), folder: plugin.folder.clone() };
        let servers = plugin.mcp_servers().map_err(|fault| faults.push(fault));
        for (name, written) in servers.unwrap_or_default() {
            entries.insert(name.clone(), Entry { name, origin: origin.clone(), written });
        }
    }
    for (file, origin) in files {
        let servers = listed_in(&file).unwrap_or_else(|fault| {
            faults.push(fault);
            Map::new()
        });
        for (name, written) in servers {
            if origin != Origin::Project || !is_our_own(&written) {
                entries.insert(name.clone(), Entry { name, origin: origin.clone(), written });
            }
        }
    }
    (entries.into_values().collect(), faults)
}

/// `mcp install` lists this program for other agents. The agent has those tools already.
fn is_our_own(written: &Value) -> bool {
    let program = Path::new(written["command"].as_str().unwrap_or_default()).file_stem();
    program.is_some_and(|name| name == "snapcontext")
        && written["args"][0] == "mcp"
        && written["args"][1] == "serve"
}

pub fn listed_in(file: &Path) -> Result<Map<String, Value>, Problem> {
    let (object, mut servers) = (read(file)?, Map::new());
    let has_list = LIST_KEYS.iter().any(|key| object.contains_key(*key));
    if let Some((key, _)) = object.iter().find(|(_, value)| !has_list && holds_server(value)) {
        return Err(Problem::usage(format!("{}: \"{key}\" is not read", file.display()))
            .hint(r#"list servers as {"mcpServers": {"NAME": {...}}}"#));
    }
    for (key, list) in object {
        if let (true, Value::Object(list)) = (LIST_KEYS.contains(&key.as_str()), list) {
            servers.extend(list);
        }
    }
    Ok(servers)
}

fn holds_server(value: &Value) -> bool {
    let is_server = |it: &Value| it["command"].is_string() || it["url"].is_string();
    is_server(value) || value.as_object().is_some_and(|list| list.values().any(is_server))
}

fn read(file: &Path) -> Result<Map<String, Value>, Problem> {
    let object = parse_object(file, &read_text(file)?.unwrap_or_default())?;
    let is_misshapen = |key: &&str| object.get(*key).is_some_and(|list| !list.is_object());
    match LIST_KEYS.into_iter().find(is_misshapen) {
        Some(key) => Err(Problem::usage(format!("{}: \"{key}\" is not an object", file.display()))
            .hint("it maps each server's name to its entry")),
        None => Ok(object),
    }
}

/// Sets the entry, or with `None` removes it. Says whether the file had one of that name.
pub fn set(home: &Home, file: &Path, name: &str, entry: Option<Value>) -> Result<bool, Problem> {
    let unwritable = |error: std::io::Error| {
        Problem::failed(format!("cannot save {}: {error}", file.display()))
            .hint("check that you may write to that folder")
    };
    let lock = File::create(home.writable().join("mcp_servers.lock")).map_err(unwritable)?;
    lock.lock().map_err(unwritable)?;
    let mut object = read(file)?;
    let mut was_there = false;
    for key in LIST_KEYS {
        let list = object.get_mut(key).and_then(Value::as_object_mut);
        was_there |= list.and_then(|list| list.shift_remove(name)).is_some();
    }
    let is_users = file == of_user(home);
    match entry {
        Some(entry) => {
            let present = LIST_KEYS.into_iter().find(|key| object.contains_key(*key));
            let key = present.unwrap_or(LIST_KEYS[usize::from(is_users)]);
            object.entry(key).or_insert(json!({}))[name] = entry;
        }
        None if was_there => {}
        None => return Ok(false),
    }
    let mode = fs::metadata(file).ok().filter(|_| !is_users).map(|found| found.permissions());
    save_json(file, &Value::Object(object)).map_err(unwritable)?;
    mode.map(|mode| fs::set_permissions(file, mode)).transpose().map_err(unwritable)?;
    Ok(was_there)
}

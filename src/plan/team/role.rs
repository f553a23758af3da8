//! Roles, read from Markdown files: a header of `key: value` lines, then the prompt.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::config::{Project, nearest, read_text};
use crate::platform::claude_folder;
use crate::platform::problem::Problem;
use crate::plugins::Plugins;
use crate::prompts::{ROLES, prompt};
use crate::provider::routing::Kind;
use crate::tools::{self, Rights, Writes};
use crate::workspace::front_matter;
use crate::workspace::markdown::files_under;

const KEYS: &[&str] = &[
    "name",
    "description",
    "tools",
    "writes",
    "model",
    "kind",
    "max_turns",
    "maxturns",
    "disallowedtools",
    "permissionmode",
];
/// Claude Code's keys that mean nothing here, and are no misspelling of ours.
const FOREIGN_KEYS: &[&str] = &["color", "hooks", "skills", "memory", "effort"];
const FOREIGN_MODELS: &[&str] = &["sonnet", "opus", "haiku", "fable"];
/// A plan depends on what these are told, which a file written for another agent does not know.
const TEAM: &[&str] = &["architect", "programmer", "qa_tester"];
const DEFAULT_TURNS: u32 = 20;
const EDITORS: &[&str] = &["edit_file", "write_file"];
const ACTORS: &[&str] =
    &["run_command", "api_request", "browser_click", "browser_type", "db_execute"];
/// What other agents' files call our tools.
const FOREIGN_TOOLS: &[(&str, &str)] = &[
    ("Read", "read_file"),
    ("Grep", "search"),
    ("Glob", "list_files"),
    ("LS", "list_files"),
    ("Edit", "edit_file"),
    ("MultiEdit", "edit_file"),
    ("NotebookEdit", "edit_file"),
    ("Write", "write_file"),
    ("Bash", "run_command"),
];

#[derive(Clone, Debug, Serialize)]
pub struct Role {
    pub name: String,
    pub description: String,
    #[serde(flatten)]
    pub rights: Rights,
    /// `provider/model`, or a model of the usual provider.
    pub model: Option<String>,
    pub kind: Kind,
    pub max_turns: u32,
    /// `None` for one that ships with the product.
    pub file: Option<PathBuf>,
    prompt: String,
}

#[derive(Default)]
pub struct Roles {
    by_name: BTreeMap<String, Role>,
    /// Why files, or parts of them, were passed over.
    pub faults: Vec<String>,
}

impl Roles {
    /// The project's files outrank the user's, then come the plugins' and those that ship.
    pub fn load(project: &Project) -> Self {
        let mut roles = Self::default();
        for (name, text) in ROLES {
            match Role::parse(name, text) {
                Ok(role) => drop(roles.by_name.insert(role.name.clone(), role)),
                Err(fault) => roles.faults.push(format!("{name}: {fault}")),
            }
        }
        for (file, is_trusted) in files(project) {
            if let Err(fault) = roles.add(&file, is_trusted) {
                roles.faults.push(format!("{}: {fault}", file.display()));
            }
        }
        roles
    }

    /// The user's, then the project's.
    pub fn folders(project: &Project) -> [PathBuf; 2] {
        [project.home.path().join("agents"), project.root.join(".snapcontext").join("agents")]
    }

    pub fn has_own(project: &Project) -> bool {
        !files(project).is_empty()
    }

    fn add(&mut self, file: &Path, is_trusted: bool) -> Result<(), String> {
        const TRUST: &str = "until the project is trusted; run `snapcontext trust`";
        // A link could make a prompt of any file on this machine.
        if !is_trusted && file.canonicalize().is_ok_and(|real| real != file) {
            return Err(format!("a link is ignored {TRUST}"));
        }
        let text = read_text(file).map_err(|problem| problem.message)?.unwrap_or_default();
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        let is_claudes = file.ancestors().any(|it| it.ends_with(".claude/agents"))
            || claude_folder().is_some_and(|it| file.starts_with(it.join("agents")));
        let is_narrowed =
            front_matter::split(&text).field("tools").is_some_and(|it| it.contains('('));
        let usual_tools = if is_claudes { "all" } else { "reading" };
        let mut role = Role::parse_with(&name, &text, usual_tools)
            .map_err(|fault| format!("ignored: {fault}"))?;
        if is_claudes && TEAM.contains(&role.name.as_str()) {
            return Err(format!(
                "ignored: plans have their own `{}`; give it another name",
                role.name
            ));
        }
        let alias = role.model.take_if(|model| FOREIGN_MODELS.contains(&model.as_str()));
        role.file = Some(file.to_owned());
        if !is_trusted && self.by_name.contains_key(&role.name) {
            return Err(format!("it cannot replace `{}` {TRUST}", role.name));
        }
        let is_cut = !is_trusted && role.model.take().is_some();
        self.by_name.insert(role.name.clone(), role);
        match alias {
            Some(alias) => {
                Err(format!("`{alias}` is not a model's name, so the usual model is used"))
            }
            None if is_cut => Err(format!("its model is ignored {TRUST}")),
            None if is_narrowed => Err("a tool with a pattern, as Bash(git:*), is left out".into()),
            None => Ok(()),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Role> {
        self.by_name.values()
    }

    pub fn get(&self, name: &str) -> Result<&Role, Problem> {
        let english = if name == "documentador" { "documenter" } else { name };
        self.by_name.get(name).or(self.by_name.get(english)).ok_or_else(|| {
            let names: Vec<&str> = self.by_name.keys().map(String::as_str).collect();
            Problem::usage(format!(
                "there is no role `{name}`; the roles are: {}",
                names.join(", ")
            ))
        })
    }
}

/// Each with whether it is trusted. A later one outranks an earlier one.
fn files(project: &Project) -> Vec<(PathBuf, bool)> {
    let [of_user, of_project] = Roles::folders(project);
    let users: Vec<_> =
        claude_folder().map(|it| it.join("agents")).into_iter().chain([of_user]).collect();
    let projects = [project.root.join(".claude").join("agents"), of_project];
    let own = of_plugins(project).into_iter().chain(users.iter().flat_map(|it| files_under(it)));
    let shared = projects.iter().filter(|it| !users.contains(it)).flat_map(|it| files_under(it));
    own.map(|file| (file, true)).chain(shared.map(|file| (file, project.trusted))).collect()
}

fn of_plugins(project: &Project) -> Vec<PathBuf> {
    Plugins::folders(project)
        .iter()
        .flat_map(|folder| files_under(&folder.join("agents")))
        .collect()
}

impl Role {
    pub fn parse(name: &str, text: &str) -> Result<Self, String> {
        Self::parse_with(name, text, "reading")
    }

    fn parse_with(name: &str, text: &str, usual_tools: &str) -> Result<Self, String> {
        let (header, prompt) = split(text)?;
        let value = |key: &str| header.get(key).map(String::as_str).filter(|it| !it.is_empty());
        let name = value("name").unwrap_or(name);
        if name.is_empty()
            || name.len() > 60
            || !name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
        {
            return Err("a name is up to 60 letters, digits, `-` and `_`".into());
        }
        if prompt.is_empty() {
            return Err("it has no prompt after its header".into());
        }
        // A role has a tool whole or not at all, so one with a pattern is never given.
        let mut tools = tools_in(&without_patterns(value("tools").unwrap_or(usual_tools), "(…)"));
        tools.iter_mut().for_each(|tools| tools.retain(|tool| !tool.contains('(')));
        let barred = value("disallowedtools").and_then(|it| tools_in(&without_patterns(it, "")));
        let barred = barred.unwrap_or_default();
        if !barred.is_empty() {
            let every = || tools::names().iter().map(|(name, _)| name.to_string()).collect();
            tools.get_or_insert_with(every).retain(|tool| !barred.contains(tool));
        }
        let changes = |tool: &String| {
            EDITORS.contains(&&**tool) || ACTORS.contains(&&**tool) || tool.starts_with("mcp_")
        };
        let writes = match value("writes") {
            Some("nothing") => Writes::Nothing,
            Some("tests") => Writes::Tests,
            Some("anything") => Writes::Anything,
            Some(other) => {
                return Err(format!("writes is {other:?}; use nothing, tests or anything"));
            }
            None if value("permissionmode") == Some("plan") => Writes::Nothing,
            None if EDITORS.iter().any(|tool| barred.contains(*tool)) => Writes::Nothing,
            None if tools.as_ref().is_none_or(|it| it.iter().any(changes)) => Writes::Anything,
            None => Writes::Nothing,
        };
        let kind = match value("kind") {
            Some("planning") => Kind::Planning,
            Some("editing") => Kind::Editing,
            Some("reasoning") | None => Kind::Reasoning,
            Some("search") => Kind::Search,
            Some("chat") => Kind::Chat,
            Some(other) => {
                return Err(format!(
                    "kind is {other:?}; use planning, editing, reasoning, search or chat"
                ));
            }
        };
        let max_turns = value("max_turns")
            .or(value("maxturns"))
            .map_or(Some(DEFAULT_TURNS), |it| it.parse().ok());
        Ok(Self {
            name: name.to_owned(),
            description: value("description")
                .or(prompt.lines().next())
                .unwrap_or_default()
                .chars()
                .take(200)
                .collect(),
            rights: Rights { tools, writes },
            model: value("model").filter(|model| *model != "inherit").map(str::to_owned),
            max_turns: max_turns.filter(|it| *it > 0).ok_or("max_turns must be a number from 1")?,
            file: None,
            kind,
            prompt,
        })
    }

    /// One who edits works by the usual rules too.
    pub(super) fn system(&self, usual: &str) -> String {
        let tools = self.rights.tools.as_ref();
        let edits = tools.is_none_or(|tools| EDITORS.iter().any(|tool| tools.contains(*tool)));
        match edits && self.rights.writes == Writes::Anything {
            true => format!("{usual}\n\n{}", self.prompt),
            false => format!("{}\n\n{}", self.prompt, prompt!(system::any_role)),
        }
    }
}

/// `None` is every tool. A name that no tool has gives no right.
fn tools_in(list: &str) -> Option<BTreeSet<String>> {
    let known = tools::names();
    let mut found = BTreeSet::new();
    for word in list.split(|c: char| c.is_whitespace() || ",[]\"'".contains(c)) {
        let word = FOREIGN_TOOLS.iter().find(|it| it.0 == word).map_or(word, |it| it.1);
        match word {
            "" | "-" => {}
            "all" | "*" => return None,
            "browser" => found.extend(tools::browser_names()),
            // Claude Code's spelling, `mcp__server__tool`.
            _ if word.starts_with("mcp__") => drop(found.insert(word.replacen("__", "_", 2))),
            "reading" => found.extend(tools::read_only_names()),
            _ => {
                let tool = known.iter().find(|(_, aliases)| aliases.contains(&word));
                found.insert(tool.map_or(word, |(name, _)| name).to_owned());
            }
        }
    }
    Some(found)
}

/// Puts `mark` in place of each `(pattern)` in a list of tools.
fn without_patterns(list: &str, mark: &str) -> String {
    let mut parts = list.split('(');
    let first = parts.next();
    let rests = parts.map(|part| part.split_once(')').map_or("", |(_, rest)| rest));
    first.into_iter().chain(rests).collect::<Vec<_>>().join(mark)
}

fn split(text: &str) -> Result<(BTreeMap<&'static str, String>, String), String> {
    let document = front_matter::split(text);
    if document.is_unclosed {
        return Err("its header has no closing `---`".into());
    }
    let mut header = BTreeMap::new();
    let mut open = None;
    for &line in &document.header {
        let value = match line.split_once(':') {
            _ if line.trim_start().starts_with('#') => continue,
            // A list, or text that goes on over several lines.
            _ if line.trim().is_empty() || line.starts_with([' ', '\t', '-']) => uncommented(line),
            Some((key, value)) => {
                let key = key.trim().to_lowercase();
                open = KEYS.iter().copied().find(|known| *known == key);
                if let (None, Some(meant)) = (open, nearest(&key, KEYS.iter().copied()))
                    && !FOREIGN_KEYS.contains(&key.as_str())
                {
                    return Err(format!("unknown key `{key}`; did you mean `{meant}`?"));
                }
                uncommented(value).trim().trim_start_matches(['>', '|'])
            }
            None => return Err(format!("{line:?} in its header is not `key: value`")),
        };
        if let Some(key) = open {
            let so_far: &mut String = header.entry(key).or_default();
            *so_far = format!("{so_far} {}", value.trim().trim_matches(['"', '\''])).trim().into();
        }
    }
    Ok((header, document.body))
}

fn uncommented(value: &str) -> &str {
    let is_comment = |at: &usize| value[..*at].ends_with([' ', '\t']);
    &value[..value.match_indices('#').map(|(at, _)| at).find(is_comment).unwrap_or(value.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_are_read_as_people_write_them() {
        let text = "\u{feff}---\r\ndescription: >\r\n  Finds: things\r\ncolor: red\r\ntools:\r\n  - Read\r\n  - \"search\"\r\nmodel: ollama/q:7b # cheap\r\n---\r\nLook.\r\n";
        let role = Role::parse("finder", text).unwrap();
        assert_eq!(
            (&*role.description, role.model.as_deref()),
            ("Finds: things", Some("ollama/q:7b"))
        );
        let tools = Some(["read_file".into(), "search".into()].into());
        assert_eq!(role.rights, Rights { tools, writes: Writes::Nothing });
        assert_eq!(Role::parse("bare", "Only a prompt.").unwrap().rights.writes, Writes::Nothing);
        for (text, fault) in [
            ("---\ntools: all", "closing"),
            ("---\nwrite: tests\n---\nx", "`writes`"),
            ("", "no prompt"),
        ] {
            assert!(Role::parse("r", text).unwrap_err().contains(fault), "{text}");
        }
    }
}

//! The saved rules: our `permissions.json`, and the Python tool's `permisos.json`.
//!
//! A file that cannot be understood stops the run, since going on would drop its deny rules.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::rule::ASKING_TOOLS;
use super::{Permissions, Rule, Stance};
use crate::config::{Home, parse_object, position_of, read_text, save_json};
use crate::platform::problem::Problem;
use crate::workspace::in_main_tree;

const VERSION: u64 = 1;

/// The original's kinds of action, and the tools that do them here.
const ORIGINAL_KINDS: &[(&str, &[&str])] = &[
    ("editar", &["edit_file", "write_file"]),
    ("ejecutar", &["run_command"]),
    ("herramienta", &["work_state_update"]),
];

pub struct RuleStore {
    folder: PathBuf,
}

impl RuleStore {
    pub fn of(home: &Home) -> Self {
        Self { folder: home.path().to_owned() }
    }

    pub fn permissions(&self, root: &Path) -> Result<Permissions, Problem> {
        let mut permissions = Permissions::new(root, Vec::new());
        permissions.extend([self.saved_for(root)?, self.inherited()?].concat());
        Ok(permissions)
    }

    /// The saved rules in force in a project. A git worktree also has those of its main tree.
    pub fn saved_for(&self, root: &Path) -> Result<Vec<Rule>, Problem> {
        let mut rules = self.saved()?;
        let main =
            rules.iter().any(|it| !it.applies_in(root)).then(|| in_main_tree(root)).flatten();
        rules.retain(|it| it.applies_in(root) || main.iter().any(|main| it.applies_in(main)));
        Ok(rules)
    }

    /// The rules of `permissions.json`, for all projects.
    pub fn saved(&self) -> Result<Vec<Rule>, Problem> {
        let file = self.file();
        let Some(text) = read_text(&file)? else { return Ok(Vec::new()) };
        let object = parse_object(&file, &text)?;
        if object.get("version").and_then(Value::as_u64) > Some(VERSION) {
            return Err(Problem::usage(format!(
                "{} was written by a newer snapcontext",
                file.display()
            ))
            .hint("upgrade snapcontext"));
        }
        let at = |steps: &[&str], cause: &dyn std::fmt::Display| {
            broken(&file, &format!("{}: {cause}", position_of(steps, &text)))
        };
        let mut rules = Vec::new();
        for (key, value) in &object {
            let written = match (key.as_str(), value) {
                ("version", _) if value.is_u64() => continue,
                ("rules", Value::Array(written)) => written,
                ("version", _) => return Err(at(&[key], &"`version` must be a number")),
                ("rules", _) => return Err(at(&[key], &"`rules` must be a list")),
                _ => return Err(at(&[key], &format!("unknown field `{key}`, expected `rules`"))),
            };
            for (index, rule) in written.iter().enumerate() {
                let steps = ["rules", &index.to_string()];
                let rule = Rule::deserialize(rule).map_err(|error| at(&steps, &error))?;
                rule.check().map_err(|problem| at(&steps, &problem))?;
                rules.push(rule);
            }
        }
        Ok(rules)
    }

    /// The rules that `permisos.json` stands for. That file is only ever read.
    pub fn inherited(&self) -> Result<Vec<Rule>, Problem> {
        let file = self.folder.join("permisos.json");
        let Some(text) = read_text(&file)? else { return Ok(Vec::new()) };
        let mut rules = Vec::new();
        for (kind, answer) in parse_object(&file, &text)? {
            let action = match answer.as_str().map(|answer| answer.trim().to_lowercase()).as_deref()
            {
                Some("siempre" | "always") => Stance::Allow,
                Some("nunca" | "never") => Stance::Deny,
                _ => {
                    let cause =
                        format!("\"{kind}\" is {answer}, and must be \"siempre\" or \"nunca\"");
                    return Err(broken(&file, &cause));
                }
            };
            let known =
                ORIGINAL_KINDS.iter().filter(|(name, _)| name.eq_ignore_ascii_case(kind.trim()));
            let tools = known.flat_map(|(_, tools)| tools.iter());
            rules.extend(tools.map(|tool| Rule::new(action, tool, None, None)));
            // Only "never" reaches that far: an old "always" must not open tools added since.
            if action == Stance::Deny && kind.trim().eq_ignore_ascii_case("herramienta") {
                rules.push(Rule::new(action, ASKING_TOOLS, None, None));
            }
        }
        Ok(rules)
    }

    pub fn add(&self, new: &[Rule]) -> Result<(), Problem> {
        new.iter().try_for_each(Rule::check)?;
        self.change(|rules| {
            for rule in new {
                if !rules.contains(rule) {
                    rules.push(rule.clone());
                }
            }
        })
    }

    /// Returns the rules that were removed.
    pub fn remove(&self, mut is_unwanted: impl FnMut(&Rule) -> bool) -> Result<Vec<Rule>, Problem> {
        self.change(|rules| rules.extract_if(.., |rule| is_unwanted(rule)).collect())
    }

    pub fn move_project(&self, from: &Path, to: &Path) -> Result<(), Problem> {
        let is_moving = |rule: &Rule| rule.project.as_deref() == Some(from);
        if !self.saved()?.iter().any(is_moving) {
            return Ok(());
        }
        self.change(|rules| {
            for rule in rules.iter_mut().filter(|rule| is_moving(rule)) {
                *rule = moved(rule, from, to);
            }
        })
    }

    /// Makes one project's deny and ask rules hold in another too.
    pub fn copy_restrictions(&self, from: &Path, to: &Path) -> Result<(), Problem> {
        let mut rules = self.saved()?;
        rules.retain(|rule| rule.project.as_deref() == Some(from) && rule.action != Stance::Allow);
        if rules.is_empty() {
            return Ok(());
        }
        self.add(&rules.iter().map(|rule| moved(rule, from, to)).collect::<Vec<_>>())
    }

    fn change<T>(&self, edit: impl FnOnce(&mut Vec<Rule>) -> T) -> Result<T, Problem> {
        let file = self.file();
        let unwritable = |error: std::io::Error| {
            Problem::failed(format!("cannot save {}: {error}", file.display()))
                .hint("set SNAPCONTEXT_HOME to a folder that you can write to")
        };
        fs::create_dir_all(&self.folder).map_err(unwritable)?;
        let lock = File::create(self.folder.join("permissions.lock")).map_err(unwritable)?;
        lock.lock().map_err(unwritable)?;
        let mut rules = self.saved()?;
        let result = edit(&mut rules);
        let rules = serde_json::to_value(rules).map_err(|error| unwritable(error.into()))?;
        save_json(&file, &json!({"version": VERSION, "rules": rules})).map_err(unwritable)?;
        Ok(result)
    }

    fn file(&self) -> PathBuf {
        self.folder.join("permissions.json")
    }
}

fn moved(rule: &Rule, from: &Path, to: &Path) -> Rule {
    let inside = rule.pattern.as_ref().and_then(|it| Path::new(it).strip_prefix(from).ok());
    let pattern = inside.map(|it| to.join(it).to_string_lossy().into_owned());
    let pattern = pattern.or_else(|| rule.pattern.clone());
    Rule { project: Some(to.to_owned()), pattern, ..rule.clone() }
}

fn broken(file: &Path, cause: &dyn std::fmt::Display) -> Problem {
    Problem::usage(format!("{}: {cause}", file.display()))
        .hint("correct that file; nothing runs while its rules cannot be read")
}

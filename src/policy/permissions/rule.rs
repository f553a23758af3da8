//! One rule, and what it matches.
//!
//! A rule that forbids looks everywhere in a command line. A rule that allows is read strictly:
//! every command of the line needs one, so none covers a command chained after it.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::platform::problem::Problem;
use crate::policy::command::{every_command, fits, plain_commands};
use crate::policy::secrets::{compile, path_globs};
use crate::policy::{Effect, Reach, Site, Zone};

const COMMAND_TOOL: &str = "run_command";
pub(super) const EDIT_TOOLS: [&str; 2] = ["edit_file", "write_file"];
/// Stands for the calls of MCP servers, plugins and databases that need permission.
pub(super) const ASKING_TOOLS: &str = "(tools that ask)";
/// How the names of the tools begin whose patterns are hosts.
const WEB_TOOLS: [&str; 3] = ["api_", "browser_", "web_"];

/// Programs and subcommands whose further arguments say on what to act, and not what to do.
const PROGRAMS_WITH_SUBCOMMANDS: &str =
    "bundle cargo composer dart dotnet flutter gem git go npm pip pipenv pnpm poetry uv yarn";
const PLAIN_SUBCOMMANDS: &str = "add branch checkout ci commit download fetch get i install pull push restore switch sync tag update";

/// Beginnings of the options with which git runs a program of the caller's choosing.
const GIT_PROGRAM_OPTIONS: [&str; 3] = ["--upl", "--rece", "--ex"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stance {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub action: Stance,
    /// A tool's name, in which `*` stands for any text.
    pub tool: String,
    /// The first words of a command, a path pattern, or a host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    /// The pattern is the whole command.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exact: bool,
    /// The command may have the network, and not the host.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub network_only: bool,
    /// `None` for every project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<PathBuf>,
}

impl Rule {
    pub fn new(action: Stance, tool: &str, pattern: Option<&str>, project: Option<&Path>) -> Self {
        let pattern = pattern.map(as_prefix);
        Self {
            action,
            tool: tool.to_owned(),
            pattern: pattern.filter(|text| *text != "*").map(String::from),
            exact: false,
            network_only: false,
            project: project.map(Path::to_owned),
        }
    }

    /// A rule that could never match would forbid nothing, in silence.
    pub(super) fn check(&self) -> Result<(), Problem> {
        let Some(pattern) = &self.pattern else { return Ok(()) };
        if pattern.trim().is_empty() {
            return Err(
                Problem::usage("the pattern is empty").hint("leave it out to cover the whole tool")
            );
        }
        if WEB_TOOLS.iter().any(|start| self.tool.starts_with(start)) {
            let bad = Problem::usage(format!("`{pattern}` is not a host"))
                .hint("write it as example.com, '*.example.com' or localhost:8080, with no path");
            return if Site::is_pattern(pattern) { Ok(()) } else { Err(bad) };
        }
        if self.tool != COMMAND_TOOL {
            return compile(&path_globs(Path::new("/"), pattern)).map(drop);
        }
        match plain_commands(pattern).as_deref() {
            Some([_]) => Ok(()),
            _ => Err(Problem::usage(format!(
                "`{pattern}` is not the beginning of one plain command"
            ))
            .hint("give its first words, such as \"git push\", and one rule for each command")),
        }
    }

    pub fn applies_in(&self, root: &Path) -> bool {
        self.project.as_ref().is_none_or(|project| project == root)
    }

    pub fn with_scope(&self) -> String {
        format!(
            "{self} ({})",
            if self.project.is_some() { "this project" } else { "every project" }
        )
    }

    pub fn names_tool(&self, tool: &str) -> bool {
        fits(&self.tool, tool)
    }

    /// Whether a rule of `deny` or `ask` concerns the call.
    pub(super) fn catches(&self, tool: &str, effect: &Effect, root: &Path) -> bool {
        match (effect, &self.pattern) {
            (Effect::Command { line, .. }, Some(_)) => {
                let wanted = self.words();
                self.names_tool(COMMAND_TOOL)
                    && every_command(line).iter().any(|command| begins_loosely(command, &wanted))
            }
            (Effect::Other { .. }, _) if self.tool == ASKING_TOOLS => true,
            _ => self.covers(tool, effect, root),
        }
    }

    /// Matches all but a command's words. A path's rule holds whichever tool makes the edit.
    fn covers(&self, tool: &str, effect: &Effect, root: &Path) -> bool {
        if let Effect::Web { site, .. } = effect {
            return self.names_tool(tool) && self.covers_site(site);
        }
        let Some(pattern) = &self.pattern else {
            return self.names_tool(tool)
                || matches!(effect, Effect::Command { .. }) && self.names_tool(COMMAND_TOOL);
        };
        let (path, same_kind) = match effect {
            Effect::Read { path: Some(path) } => (path, &["read_file"][..]),
            Effect::Edit { path, .. } => (path, &EDIT_TOOLS[..]),
            _ => return false,
        };
        same_kind.iter().chain([&tool]).any(|tool| self.names_tool(tool))
            && compile(&path_globs(root, pattern)).is_ok_and(|globs| globs.is_match(path))
    }

    /// An address that is not public is opened only by a rule that names it.
    fn covers_site(&self, site: &Site) -> bool {
        let allows = self.action == Stance::Allow;
        match &self.pattern {
            None => !allows || site.zone() == Zone::Public,
            // `allow '*' '*.rs'` is about files, and must not open docs.rs.
            Some(glob) if allows && glob.contains('*') && self.names_tool(EDIT_TOOLS[0]) => false,
            Some(pattern) => site.fits(pattern),
        }
    }

    /// Leaving the sandbox takes a rule that names the command.
    fn lets_out(&self, command: &[String], reach: Reach, is_dangerous: bool) -> bool {
        let wanted = self.words();
        if !self.names_tool(COMMAND_TOOL)
            || wanted.is_empty()
            || self.network_only && reach == Reach::Host
        {
            return false;
        }
        let runs_program =
            |word: &String| GIT_PROGRAM_OPTIONS.iter().any(|start| word.starts_with(start));
        let needs_every_word =
            self.exact || is_dangerous || wanted[0] == "git" && command.iter().any(runs_program);
        if needs_every_word {
            return command == wanted;
        }
        command.len() >= wanted.len()
            && wanted.iter().zip(command).all(|(wanted, word)| is_word(wanted, word))
    }

    fn words(&self) -> Vec<String> {
        let pattern = self.pattern.as_deref().unwrap_or_default();
        // A command copied from a web page may have no-break spaces.
        let typed = pattern.replace('\u{a0}', " ");
        shlex::split(if self.exact { pattern } else { as_prefix(&typed) }).unwrap_or_default()
    }
}

/// Other agents spell a prefix as `git push *` or `git push:*`.
fn as_prefix(pattern: &str) -> &str {
    pattern.trim().trim_end_matches(" *").trim_end_matches(":*")
}

fn is_word(wanted: &str, word: &str) -> bool {
    wanted == word || wanted.contains('*') && fits(wanted, word)
}

/// Options and their values may stand between the words: `git -C . push` begins with `git push`.
fn begins_loosely(command: &[String], wanted: &[String]) -> bool {
    let Some((program, mut wanted)) = wanted.split_first() else { return false };
    if !is_word(program.rsplit('/').next().unwrap_or(program), &command[0]) {
        return false;
    }
    for pair in command.windows(2) {
        match wanted.split_first() {
            Some((next, rest)) if is_word(next, &pair[1]) => wanted = rest,
            Some((next, _))
                if next.starts_with('-') || pair.iter().any(|word| word.starts_with('-')) => {}
            _ => break,
        }
    }
    wanted.is_empty()
}

/// Whether rules of `allow` cover all that the call does.
pub(super) fn allow(rules: &[&Rule], tool: &str, effect: &Effect, root: &Path) -> bool {
    let Effect::Command { line, reach, warning, .. } = effect else {
        return rules.iter().any(|rule| rule.covers(tool, effect, root));
    };
    let is_let_out = |command: &Vec<String>| {
        rules.iter().any(|rule| rule.lets_out(command, *reach, warning.is_some()))
    };
    plain_commands(line).is_some_and(|commands| commands.iter().all(is_let_out))
}

/// The rules that allow this call and little else, in this project alone.
pub(super) fn narrowest(tool: &str, effect: &Effect, root: &Path) -> Vec<Rule> {
    let rule =
        |tool: &str, pattern| Rule { pattern, ..Rule::new(Stance::Allow, tool, None, Some(root)) };
    let rules = match effect {
        Effect::Command { warning: Some(_), .. } | Effect::Read { .. } => Vec::new(),
        Effect::Command { line, reach, .. } => {
            let for_command = |words: &Vec<String>| {
                let start = up_to_plain_subcommand(words);
                let exact = start.is_none();
                let kept = start.unwrap_or(words);
                let pattern = shlex::try_join(kept.iter().map(String::as_str)).ok();
                Rule {
                    exact,
                    network_only: *reach == Reach::Network,
                    ..rule(COMMAND_TOOL, pattern)
                }
            };
            plain_commands(line).unwrap_or_default().iter().map(for_command).collect()
        }
        Effect::Edit { path, .. } => {
            let start = if path.is_absolute() { "" } else { "./" };
            vec![rule(tool, Some(format!("{start}{}", globset::escape(&path.to_string_lossy()))))]
        }
        Effect::Web { site, .. } => vec![rule(tool, Some(site.pattern()))],
        Effect::Other { .. } => vec![rule(tool, None)],
    };
    // An offer is made only if it would really spare the next question.
    let works = rules.iter().all(|rule| rule.check().is_ok())
        && allow(&rules.iter().collect::<Vec<_>>(), tool, effect, root);
    if works { rules } else { Vec::new() }
}

/// The start of a command whose further words only say on what to act, such as `git push`,
/// `.venv/bin/pip install` or `python3 -m pip install`.
fn up_to_plain_subcommand(words: &[String]) -> Option<&[String]> {
    let is_among = |word: &str, list: &str| list.split(' ').any(|listed| listed == word);
    let name = words.first()?.rsplit(['/', '\\']).next()?.trim_end_matches(".exe");
    let program = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let rest: Vec<&str> = words[1..].iter().map(String::as_str).collect();
    let place = match (program, &rest[..]) {
        ("python" | "py", ["-m", "pip", ..]) => 3,
        ("uv", ["pip", ..]) => 2,
        _ if is_among(program, PROGRAMS_WITH_SUBCOMMANDS) => 1,
        _ => return None,
    };
    is_among(words.get(place)?, PLAIN_SUBCOMMANDS).then(|| &words[..=place])
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let action = match self.action {
            Stance::Allow => "allow",
            Stance::Ask => "ask",
            Stance::Deny => "deny",
        };
        write!(f, "{action} {}", self.tool)?;
        if let Some(pattern) = &self.pattern {
            write!(f, " {pattern:?}")?;
        }
        f.write_str(if self.exact { " exactly" } else { "" })?;
        f.write_str(if self.network_only { " with the network only" } else { "" })
    }
}

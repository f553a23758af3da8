//! The user's own slash commands: a Markdown file each, whose text is sent as a message.
//!
//! They grant nothing, so a project's are offered without trust.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::memory::{Invoker, SKILL_FILE, SKILL_FOLDER_VARIABLE};
use crate::platform::problem::Problem;
use crate::platform::{claude_folder, codex_folder};
use crate::prompts::prompt;
use crate::session::Session;
use crate::workspace::markdown::{self, Line};
use crate::workspace::{front_matter, hand_written};

const LARGEST: u64 = 256 << 10;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Custom {
    pub description: String,
    /// What it takes, as its header words it.
    pub takes: String,
    /// What it asks for that is not done here.
    pub unmet: Vec<&'static str>,
    body: String,
}

/// By name. The user's own win over the project's, those over a plugin's, and all over a skill.
pub fn files(session: &Session) -> BTreeMap<String, PathBuf> {
    let root = &session.project.root;
    let is_the_projects = |(_, path): &(String, PathBuf)| {
        let file = session.workspace.locate(path);
        let stays = file
            .is_ok_and(|it| it.path().starts_with(root) && !session.secrets.is_secret(it.path()));
        if !stays {
            let name = session.workspace.name_of(path);
            session.notify_once(format!(
                "{name} is not used: it is a secret, or leads out of the project"
            ));
        }
        stays
    };
    let skills = session.skills().usable().filter(|skill| skill.invoker != Invoker::Model);
    let skills = skills.map(|skill| (skill.name.clone(), skill.folder.join(SKILL_FILE)));
    let shared = [".claude", ".snapcontext"].into_iter().flat_map(|it| commands_in(&root.join(it)));
    let brought = session.plugins().enabled().flat_map(|plugin| commands_in(&plugin.folder));
    let prompts = codex_folder().into_iter().flat_map(|it| named_files(&it.join("prompts")));
    let all = skills
        .chain(prompts.map(|(name, path)| (format!("prompts:{name}"), path)))
        .chain(brought)
        .chain(shared.filter(is_the_projects))
        .chain(claude_folder().into_iter().flat_map(|folder| commands_in(&folder)))
        .chain(commands_in(session.project.home.path()));
    let reachable = |(name, path): (String, PathBuf)| {
        let name = name.to_lowercase().replace(char::is_whitespace, "-");
        if !super::commands::is_built_in(&name) {
            return (name, path);
        }
        if !path.ends_with(SKILL_FILE) {
            let file = session.workspace.name_of(&path);
            session.notify_once(format!("/{name} is built in, so {file} is /my:{name}"));
        }
        (format!("my:{name}"), path)
    };
    all.map(reachable).collect()
}

fn commands_in(folder: &Path) -> Vec<(String, PathBuf)> {
    named_files(&folder.join("commands"))
}

/// `spec/apply.md` is `spec:apply`.
fn named_files(folder: &Path) -> Vec<(String, PathBuf)> {
    let named = |path: PathBuf| {
        let inside = path.strip_prefix(folder).ok()?.with_extension("");
        Some((inside.to_str()?.replace(std::path::is_separator, ":"), path))
    };
    markdown::files_under(folder).into_iter().filter_map(named).collect()
}

impl Custom {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let unusable = |cause: &str| {
            Problem::usage(format!("the command in {} {cause}", path.display()))
                .hint("it should hold the text of a message")
        };
        if path.metadata().is_ok_and(|it| it.len() > LARGEST) {
            return Err(unusable("is larger than 256 KiB"));
        }
        let bytes =
            fs::read(path).map_err(|error| unusable(&format!("cannot be read: {error}")))?;
        let text = hand_written::decode(&bytes)
            .map_err(|error| unusable(&format!("cannot be read: {error}")))?;
        let custom = Self::parse(&text);
        if custom.body.is_empty() { Err(unusable("is empty")) } else { Ok(custom) }
    }

    /// A skill's text refers to the files beside it.
    pub fn of_skill(mut self, name: &str, folder: &str) -> Self {
        self.body = self.body.replace(SKILL_FOLDER_VARIABLE, folder);
        self.body += &format!("\n\n{}", prompt!(chat::skill_folder, name, folder));
        self
    }

    fn parse(text: &str) -> Self {
        let document = front_matter::split(text);
        let first_line = || document.body.lines().next().unwrap_or_default().trim().to_owned();
        let description = document.field("description").unwrap_or_else(first_line);
        let takes = document.field("argument-hint").unwrap_or_default();
        let unmet = [
            (document.field("model").is_some(), "its `model` is not used; /model switches"),
            (document.body.contains("!`"), "its !`commands` are not run; the model may run them"),
        ];
        let unmet = unmet.into_iter().filter_map(|(is_so, what)| is_so.then_some(what)).collect();
        Self { description, takes, unmet, body: document.body }
    }

    /// Fills in `$ARGUMENTS`, `$ARGUMENTS[0]` and `$1` to `$9`. Where there are none, the arguments
    /// follow the text.
    pub fn expand(&self, arguments: &str) -> String {
        let plain = || arguments.split_whitespace().map(String::from).collect();
        let words: Vec<String> = shlex::split(arguments).unwrap_or_else(plain);
        let pieces = pieces(&self.body);
        // Claude Code now counts from 0, which shows in a command that uses `$0`.
        let has_zero = |piece: &str| piece.split('$').skip(1).any(|it| digit(it) == Some(0));
        let is_from_zero = pieces.iter().any(|(kind, it)| *kind == Line::Prose && has_zero(it));
        let mut text = String::new();
        let mut is_used = arguments.is_empty();
        for (kind, piece) in pieces {
            let mut parts = piece.split('$');
            text.extend(parts.next());
            for part in parts {
                let number = digit(part).filter(|_| kind == Line::Prose);
                let at = number.and_then(|it| it.checked_sub(usize::from(!is_from_zero)));
                let word = at.and_then(|at| Some((words.get(at)?.as_str(), &part[1..])));
                let indexed = || {
                    let (at, rest) = part.strip_prefix("ARGUMENTS[")?.split_once(']')?;
                    Some((words.get(at.parse::<usize>().ok()?).map_or("", String::as_str), rest))
                };
                let all = || part.strip_prefix("ARGUMENTS").map(|rest| (arguments, rest));
                let filled = indexed().or_else(all).or(word);
                is_used |= filled.is_some();
                text.extend(<[&str; 2]>::from(filled.unwrap_or(("$", part))));
            }
        }
        if is_used { text } else { format!("{text}\n\n{arguments}") }
    }
}

/// The text as prose and as scripts, where `$1` is the script's own: a fence, or awk's program.
fn pieces(text: &str) -> Vec<(Line, &str)> {
    let mut pieces = Vec::new();
    for (kind, mut line) in markdown::lines(text) {
        while let Some(program) = awk_program(line).filter(|_| kind == Line::Prose) {
            pieces.extend([(kind, &line[..program.start]), (Line::Fenced, &line[program.clone()])]);
            line = &line[program.end..];
        }
        pieces.push((kind, line));
    }
    pieces
}

/// From `awk` to the end of the quotes around its program, which has a `$`.
fn awk_program(line: &str) -> Option<std::ops::Range<usize>> {
    let start = line.find("awk ")?;
    let mut end = start;
    while !line[start..end].contains('$') {
        let open = end + line[end..].find(['\'', '"'])?;
        end = open + 2 + line[open + 1..].find(&line[open..=open])?;
    }
    Some(start..end)
}

/// The number in the text after a `$`. `$10` and `$1.50` are prices.
fn digit(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [_, b'0'..=b'9', ..] | [_, b'.' | b',', b'0'..=b'9', ..] => None,
        [digit @ b'0'..=b'9', ..] => Some(usize::from(digit - b'0')),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_filled_in_once_and_other_dollars_stay() {
        let custom = Custom::parse(
            "---\r\ndescription: \"Fix it\"\r\n---\r\nFix $1 ($ARGUMENTS) for $10, $3 $é",
        );
        assert_eq!(custom.description, "Fix it");
        assert_eq!(custom.expand("'a b' $1"), "Fix a b ('a b' $1) for $10, $3 $é");
        assert_eq!(Custom::parse("Review this").expand("a.py"), "Review this\n\na.py");
    }
}

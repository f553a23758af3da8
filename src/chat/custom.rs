//! The user's own slash commands: a Markdown file each, whose text is sent as a message.
//!
//! They grant nothing, so a project's are offered without trust.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::memory::{Invoker, SKILL_FILE};
use crate::platform::claude_folder;
use crate::platform::problem::Problem;
use crate::session::Session;
use crate::workspace::markdown::{self, Line};
use crate::workspace::{front_matter, hand_written};

const LARGEST: u64 = 256 << 10;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Custom {
    pub description: String,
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
    let all = skills
        .chain(brought)
        .chain(shared.filter(is_the_projects))
        .chain(claude_folder().into_iter().flat_map(|folder| commands_in(&folder)))
        .chain(commands_in(session.project.home.path()));
    all.map(|(name, path)| (name.to_lowercase().replace(char::is_whitespace, "-"), path)).collect()
}

/// `commands/spec/apply.md` is `spec:apply`.
fn commands_in(folder: &Path) -> Vec<(String, PathBuf)> {
    let folder = folder.join("commands");
    let named = |path: PathBuf| {
        let inside = path.strip_prefix(&folder).ok()?.with_extension("");
        Some((inside.to_str()?.replace(std::path::is_separator, ":"), path))
    };
    markdown::files_under(&folder).into_iter().filter_map(named).collect()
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

    fn parse(text: &str) -> Self {
        let document = front_matter::split(text);
        let first_line = || document.body.lines().next().unwrap_or_default().trim().to_owned();
        let description = document.field("description").unwrap_or_else(first_line);
        Self { description, body: document.body }
    }

    /// Fills in `$ARGUMENTS` and `$1` to `$9`. Where there are none, the arguments follow the text.
    pub fn expand(&self, arguments: &str) -> String {
        let plain = || arguments.split_whitespace().map(String::from).collect();
        let words: Vec<String> = shlex::split(arguments).unwrap_or_else(plain);
        let mut text = String::new();
        let mut is_used = arguments.is_empty();
        for (kind, line) in markdown::lines(&self.body) {
            // In a script, `$1` is the script's own.
            let is_script = kind == Line::Fenced || line.contains("awk ");
            let mut parts = line.split('$');
            text.extend(parts.next());
            for part in parts {
                let word = position(part).filter(|_| !is_script).and_then(|at| words.get(at));
                let filled = part.strip_prefix("ARGUMENTS").map(|rest| (arguments, rest));
                let filled = filled.or(word.map(|word| (word.as_str(), &part[1..])));
                is_used |= filled.is_some();
                text.extend(<[&str; 2]>::from(filled.unwrap_or(("$", part))));
            }
        }
        if is_used { text } else { format!("{text}\n\n{arguments}") }
    }
}

/// The argument, from 0, that the text after a `$` names. `$10` and `$1.50` are prices.
fn position(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [_, b'0'..=b'9', ..] | [_, b'.' | b',', b'0'..=b'9', ..] => None,
        [digit @ b'1'..=b'9', ..] => Some(usize::from(digit - b'1')),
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

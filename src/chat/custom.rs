//! The user's own slash commands: a Markdown file each, whose text is sent as a message.
//!
//! They grant nothing, so a project's are offered without trust.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::platform::problem::Problem;
use crate::session::Session;
use crate::workspace::{front_matter, hand_written};

const LARGEST: u64 = 256 << 10;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Custom {
    pub description: String,
    body: String,
}

/// By name. The user's own win over the project's, and those over a plugin's.
pub(super) fn files(session: &Session) -> BTreeMap<String, PathBuf> {
    let root = &session.project.root;
    let is_the_projects = |path: &PathBuf| {
        let file = session.workspace.locate(path);
        file.is_ok_and(|it| it.path().starts_with(root) && !session.secrets.is_secret(it.path()))
    };
    let shared = [".claude", ".snapcontext"].into_iter().flat_map(|it| markdown_in(&root.join(it)));
    let brought = session.plugins().enabled().flat_map(|plugin| markdown_in(&plugin.folder));
    let all = brought
        .chain(shared.filter(is_the_projects))
        .chain(markdown_in(session.project.home.path()));
    let named = |path: PathBuf| {
        let name = path.file_stem()?.to_str()?.to_lowercase().replace(char::is_whitespace, "-");
        Some((name, path))
    };
    all.filter_map(named).collect()
}

fn markdown_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder.join("commands")).into_iter().flatten().flatten();
    let is_markdown = |path: &PathBuf| {
        path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md")) && path.is_file()
    };
    paths.map(|entry| entry.path()).filter(is_markdown).collect()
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
        let mut parts = self.body.split('$');
        let mut text = parts.next().unwrap_or_default().to_owned();
        let mut is_used = arguments.is_empty();
        for part in parts {
            let digits = part.bytes().take_while(u8::is_ascii_digit).count();
            let word = part[..digits].parse::<usize>().ok().filter(|_| digits == 1);
            let word = word.and_then(|number| words.get(number.checked_sub(1)?));
            let filled = part.strip_prefix("ARGUMENTS").map(|rest| (arguments, rest));
            let filled = filled.or(word.map(|word| (word.as_str(), &part[1..])));
            is_used |= filled.is_some();
            text.extend(<[&str; 2]>::from(filled.unwrap_or(("$", part))));
        }
        if is_used { text } else { format!("{text}\n\n{arguments}") }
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

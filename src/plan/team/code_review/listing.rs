//! A change as a diff with line numbers, so that a finding can name its line.

use crate::git::Changes;
use crate::index::Role;
use crate::policy::Secrets;
use crate::workspace::diff::{self, Hunk};
use crate::workspace::file_change::Version;
use crate::workspace::text;

#[derive(Default)]
pub struct Listing {
    pub diff: String,
    /// Those that are text and no secret, whether or not `diff` had room for them.
    pub files: Vec<ChangedText>,
    pub not_shown: Vec<String>,
}

pub struct ChangedText {
    pub path: String,
    pub before: String,
    /// In the new text, from 1: those that came, and those that follow a removal.
    pub lines: Vec<u32>,
}

impl Listing {
    /// Source and tests get the `room` first.
    pub fn of(mut changes: Changes, secrets: &Secrets, room: usize) -> Self {
        changes.files.sort_by_key(|file| match Role::of(&file.path.to_string()) {
            Role::Source => 0,
            Role::Test => 1,
            _ => 2,
        });
        let mut listing = Self { not_shown: changes.left_out, ..Self::default() };
        for file in changes.files {
            let path = file.path.to_string();
            let is_secret = secrets.is_secret(&file.file());
            let (false, Some(before), Some(after)) =
                (is_secret, text_of(&file.before), text_of(&file.after))
            else {
                listing.not_shown.push(path);
                continue;
            };
            let (body, lines) = numbered(&diff::unified(&path, &before, &after));
            let state = match (&file.before, &file.after) {
                (None, _) => " (new)",
                (_, None) => " (deleted)",
                _ if body.is_empty() => " (only its mode, encoding or line ends)",
                _ => "",
            };
            let section = format!("==> {path}{state} <==\n{body}");
            if listing.diff.len() + section.len() <= room {
                listing.diff += &section;
            } else {
                listing.not_shown.push(path.clone());
            }
            listing.files.push(ChangedText { path, before, lines });
        }
        listing
    }
}

/// Empty where there is no file, and `None` for a binary one.
fn text_of(version: &Option<Version>) -> Option<String> {
    let Some(version) = version else { return Some(String::new()) };
    text::decode(&version.bytes).map(|decoded| decoded.text.replace("\r\n", "\n"))
}

/// The hunks with each new line's number, and the numbers of the changed lines.
fn numbered(diff: &str) -> (String, Vec<u32>) {
    let mut text = String::new();
    let mut changed = Vec::new();
    let mut number = 0;
    for line in diff.lines().skip(2) {
        if let Some(hunk) = Hunk::of_header(line) {
            number = hunk.new.start as u32 + 1;
            text += "…\n";
            continue;
        }
        if line.starts_with(['+', '-']) && changed.last() != Some(&number) {
            changed.push(number);
        }
        if line.starts_with(['+', ' ']) {
            text += &number.to_string();
            number += 1;
        }
        text += &format!("\t{line}\n");
    }
    (text, changed)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(6), ..Default::default() })]
        #[test]
        fn a_number_names_its_line_in_the_new_text(
            before in "([a-c+@ -]{0,2}\n){0,30}",
            after in "([a-c+@ -]{0,2}\n){0,30}",
        ) {
            let lines: Vec<&str> = after.lines().collect();
            let (text, _) = numbered(&diff::unified("a", &before, &after));
            for (number, shown) in text.lines().filter_map(|line| line.split_once('\t')) {
                if let Ok(number) = number.parse::<usize>() {
                    prop_assert_eq!(&shown[1..], lines[number - 1]);
                }
            }
        }
    }
}

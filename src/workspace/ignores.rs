//! The rules of `.snapcontextignore` files.
//!
//! The `ignore` crate's walker reads only UTF-8, and `>` in Windows PowerShell writes UTF-16.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::{DirEntry, WalkBuilder};

use super::hand_written;
use crate::platform::locked::Locked;
use crate::platform::log::LogError;

pub const FILE: &str = ".snapcontextignore";
const LARGEST: u64 = 1 << 20;

/// For each folder seen, the rules that hold in it, nearest first.
#[derive(Default)]
pub struct OwnIgnores(Mutex<HashMap<PathBuf, Vec<Arc<Gitignore>>>>);

impl OwnIgnores {
    /// Makes `walker` obey these files, and visit only what `keep` accepts.
    pub fn apply_to(walker: &mut WalkBuilder, keep: fn(&DirEntry) -> bool) {
        let rules = Self::default();
        // The walker needs them too, for a `!` to bring back what `.gitignore` hides.
        walker.add_custom_ignore_filename(FILE).filter_entry(move |entry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            keep(entry) && !rules.hide(entry.path(), is_folder)
        });
    }

    /// Judges the path alone, and not the folders above it.
    pub fn hide(&self, path: &Path, is_folder: bool) -> bool {
        let chain = self.holding_in(path.parent());
        let mut decisions = chain.iter().map(|rules| rules.matched(path, is_folder));
        decisions.find(|decision| !decision.is_none()).is_some_and(|it| it.is_ignore())
    }

    fn holding_in(&self, folder: Option<&Path>) -> Vec<Arc<Gitignore>> {
        let Some(folder) = folder else { return Vec::new() };
        let known = || self.0.locked();
        if let Some(chain) = known().get(folder) {
            return chain.clone();
        }
        let own = read(folder).map(Arc::new);
        let chain: Vec<_> = own.into_iter().chain(self.holding_in(folder.parent())).collect();
        known().insert(folder.to_owned(), chain.clone());
        chain
    }
}

pub fn read(folder: &Path) -> Option<Gitignore> {
    let file = folder.join(FILE);
    file.metadata().ok().filter(|found| found.is_file() && found.len() <= LARGEST)?;
    let mut builder = GitignoreBuilder::new(folder);
    for line in patterns(&file, &fs::read(&file).ok()?).lines() {
        // As in git, a malformed pattern matches nothing and the others still apply.
        builder.add_line(None, line).log_error();
    }
    builder.build().ok()
}

/// The text of an ignore file. One of ours that cannot be decoded hides all that it could name.
pub fn patterns(file: &Path, bytes: &[u8]) -> String {
    let text = decoded(file, bytes);
    if file.ends_with(FILE) {
        return text;
    }
    text.lines().map(|line| as_git_reads(line) + "\n").collect()
}

fn decoded(file: &Path, bytes: &[u8]) -> String {
    hand_written::decode(bytes).unwrap_or_else(|error| {
        if !file.ends_with(FILE) {
            // Git compares bytes, so the other lines still hold.
            return String::from_utf8_lossy(bytes).into_owned();
        }
        tracing::warn!("{} hides its whole folder: {error}", file.display());
        "**".into()
    })
}

const NAMED_CLASSES: &[(&str, &str)] = &[
    ("[:alnum:]", "a-zA-Z0-9"),
    ("[:alpha:]", "a-zA-Z"),
    ("[:blank:]", " \t"),
    ("[:digit:]", "0-9"),
    ("[:lower:]", "a-z"),
    ("[:space:]", " \t\r\n"),
    ("[:upper:]", "A-Z"),
    ("[:xdigit:]", "0-9a-fA-F"),
];

/// A line of git's, spelled for the `ignore` crate. To git, braces are plain letters, classes have
/// names, and a class that is never closed matches nothing.
pub fn as_git_reads(line: &str) -> String {
    let mut spelled = String::with_capacity(line.len());
    let mut class_start = None;
    let mut rest = line;
    while let Some(letter) = rest.chars().next() {
        let named = NAMED_CLASSES.iter().find(|(name, _)| rest.starts_with(name));
        if let Some((name, letters)) = named.filter(|_| class_start.is_some()) {
            spelled += letters;
            rest = &rest[name.len()..];
            continue;
        }
        let mut length = letter.len_utf8();
        match (letter, class_start) {
            ('\\', None) => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            ('{' | '}', None) => spelled.push('\\'),
            ('[', None) => class_start = Some(spelled.len()),
            (']', Some(start)) if !["[", "[!", "[^"].contains(&&spelled[start..]) => {
                class_start = None;
            }
            _ => {}
        }
        spelled += &rest[..length];
        rest = &rest[length..];
    }
    if class_start.is_some() { String::new() } else { spelled }
}

/// A walker that takes no rules from a repository of dotfiles, which often ignores `*`.
pub fn walker(folder: &Path) -> WalkBuilder {
    let mut walker = WalkBuilder::new(folder);
    walker.parents(!lies_under_dotfiles(folder));
    walker
}

pub fn lies_under_dotfiles(folder: &Path) -> bool {
    let top = folder.ancestors().find(|top| top.join(".git").exists());
    top.is_some_and(|top| top != folder && super::holds_the_home(top))
}

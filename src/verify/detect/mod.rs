//! Finds a project's test suites and the commands that run them.

mod coverage;
mod dependents;
mod dev_server;
mod ecosystem;
mod manifest;
mod members;
mod python;

use std::path::{Component, Path, PathBuf};

pub use coverage::{Ran, add_unless_included, extend_to_cover, is_covered};
pub use dependents::add_dependents;
pub use dev_server::{Flutter, WEB_DEVICE, dev_server};
pub use ecosystem::{Ecosystem, is_source};
pub use python::{for_an_image, own_python};

use crate::workspace::test_files;

/// More packages than this in a monorepo are not all run unasked.
const MOST_PACKAGES: usize = 12;
const DEEPEST_PACKAGE: usize = 3;
const NOT_PACKAGES: &[&str] =
    &["node_modules", "vendor", "third_party", "target", "venv", "examples", "fixtures"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suite {
    /// Relative to the project's root.
    pub folder: PathBuf,
    pub kind: &'static str,
    /// `None` for a command that may run anything.
    pub ecosystem: Option<Ecosystem>,
    pub command: String,
}

impl Suite {
    /// Its command, run from the root.
    pub fn line(&self) -> String {
        match self.folder.to_string_lossy().as_ref() {
            "" => self.command.clone(),
            folder if folder.starts_with('-') => {
                format!("cd ./{} && {}", quote(folder), self.command)
            }
            folder => format!("cd {} && {}", quote(folder), self.command),
        }
    }

    /// What must be installed for the command to start, as names or as paths from its folder.
    pub fn programs(&self) -> Vec<String> {
        let (program, arguments) = self.command.split_once(' ').unwrap_or((&self.command, ""));
        // Asking the interpreter would run the project's own code; pip puts a script beside it.
        let pytest = (arguments == "-m pytest")
            .then(|| Path::new(program).with_file_name("pytest").display().to_string());
        [program.to_owned()].into_iter().chain(pytest).collect()
    }
}

/// The suites that a task is about: those nearest to where the user stands, else those of the
/// packages that the task names, else the root's, else every package's.
pub fn suites_for(root: &Path, current_folder: &Path, task: &str) -> Vec<Suite> {
    let inside = current_folder.strip_prefix(root).unwrap_or(Path::new(""));
    let standing = nearest_suites(root, inside);
    if standing.iter().any(|suite| suite.folder != Path::new("")) {
        return standing;
    }
    let words: Vec<&str> = task
        .split(|c: char| c.is_whitespace() || "\"'`,:;()".contains(c))
        .map(|word| word.trim_end_matches(['.', '/']).trim_start_matches("./"))
        .take(2000)
        .collect();
    let paths = words.iter().filter(|word| word.contains('/')).map(Path::new);
    let paths = paths.filter(|path| is_plain(path) && root.join(path).exists());
    let mut named: Vec<Suite> = Vec::new();
    for suite in paths.flat_map(|path| nearest_suites(root, path)) {
        if !named.contains(&suite) {
            named.push(suite);
        }
    }
    if !named.is_empty() {
        return named;
    }
    if !standing.is_empty() {
        return standing;
    }
    let (named, others): (Vec<_>, Vec<_>) = packages(root).into_iter().partition(|suite| {
        words.iter().any(|word| suite.folder.file_name() == Some(word.as_ref()))
    });
    match (named.is_empty(), others.len()) {
        (false, _) => named,
        (true, ..=MOST_PACKAGES) => others,
        (true, _) => Vec::new(),
    }
}

/// One shell line, run from the root, that fails when any of the suites does.
pub fn command_line(suites: &[Suite]) -> String {
    joined(&suites.iter().map(Suite::line).collect::<Vec<_>>())
}

/// One shell line that runs all of `lines`, and fails when any of them does.
pub fn joined(lines: &[String]) -> String {
    match lines {
        [] => String::new(),
        [only] => only.clone(),
        _ => {
            let each = lines.iter().map(|line| format!("({line}) || failed=1; "));
            format!("failed=0; {}exit $failed", each.collect::<String>())
        }
    }
}

/// One shell word that means `text` and nothing else.
pub fn quote(text: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(text).unwrap_or_default().into_owned()
}

fn is_plain(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
}

fn nearest_suites(root: &Path, from: &Path) -> Vec<Suite> {
    let mut by_manifest = from.ancestors().map(|folder| manifest::suites(root, folder));
    let nearest = by_manifest.find(|suites| !suites.is_empty());
    nearest.unwrap_or_else(|| python::suite_without_manifest(root).into_iter().collect())
}

/// The outermost folders below the root that have a manifest and tests.
fn packages(root: &Path) -> Vec<Suite> {
    let mut found: Vec<Suite> = Vec::new();
    for folder in folders(root) {
        if !found.iter().any(|suite| folder.starts_with(&suite.folder)) {
            found.extend(manifest::suites(root, &folder));
        }
    }
    found.retain(|suite| has_tests(root, suite));
    found
}

/// Those of the root and of every package, nested ones included.
pub fn every_suite(root: &Path) -> Vec<Suite> {
    let suites = folders(root).flat_map(|folder| manifest::suites(root, &folder));
    let is_fixture = |suite: &Suite| test_files::is_test_file(&suite.folder.join("file"));
    suites.filter(|suite| !is_fixture(suite) && has_tests(root, suite)).collect()
}

fn has_tests(root: &Path, suite: &Suite) -> bool {
    // Rust keeps tests inside its source files.
    suite.kind == "Rust" || test_files::any_in(&root.join(&suite.folder))
}

/// Where a package may be, from the root.
fn folders(root: &Path) -> impl Iterator<Item = PathBuf> {
    let walk = crate::workspace::ignores::walker(root)
        .require_git(false)
        .max_depth(Some(DEEPEST_PACKAGE))
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| !NOT_PACKAGES.iter().any(|name| entry.file_name() == *name))
        .build();
    let entries = walk.flatten().filter(|entry| entry.file_type().is_some_and(|it| it.is_dir()));
    entries.filter_map(move |entry| Some(entry.path().strip_prefix(root).ok()?.to_owned()))
}

//! Finds a project's test suites and the commands that run them.

mod dev_server;
mod manifest;
mod python;

use crate::workspace::test_files;
use crate::workspace::test_files::is_test_file;
use std::path::{Component, Path, PathBuf};

pub use dev_server::{Flutter, WEB_DEVICE, dev_server};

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
    pub command: String,
}

impl Suite {
    /// What must be installed for the command to start, as names or as paths from its folder.
    pub fn programs(&self) -> Vec<String> {
        let (program, arguments) = self.command.split_once(' ').unwrap_or((&self.command, ""));
        // Asking the interpreter would run the project's own code; pip puts a script beside it.
        let pytest = (arguments == "-m pytest")
            .then(|| Path::new(program).with_file_name("pytest").display().to_string());
        [program.to_owned()].into_iter().chain(pytest).collect()
    }
}

/// The suites that a task is about: the one nearest to where the user stands, else those of the
/// packages that the task names, else the root's, else every package's.
pub fn suites_for(root: &Path, current_folder: &Path, task: &str) -> Vec<Suite> {
    let inside = current_folder.strip_prefix(root).unwrap_or(Path::new(""));
    let standing = nearest_suite(root, inside);
    if let Some(suite) = standing.as_ref().filter(|suite| suite.folder != Path::new("")) {
        return vec![suite.clone()];
    }
    let words: Vec<&str> = task
        .split(|c: char| c.is_whitespace() || "\"'`,:;()".contains(c))
        .map(|word| word.trim_end_matches(['.', '/']).trim_start_matches("./"))
        .take(2000)
        .collect();
    let paths = words.iter().filter(|word| word.contains('/')).map(Path::new);
    let paths = paths.filter(|path| is_plain(path) && root.join(path).exists());
    let mut named: Vec<Suite> = Vec::new();
    for suite in paths.filter_map(|path| nearest_suite(root, path)) {
        if !named.contains(&suite) {
            named.push(suite);
        }
    }
    if !named.is_empty() {
        return named;
    }
    if let Some(suite) = standing {
        return vec![suite];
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

/// Adds the suite of a changed file, unless one of the same kind already covers its folder.
pub fn extend_to_cover(suites: &mut Vec<Suite>, root: &Path, changed: &Path) {
    let Some(nearest) = nearest_suite(root, changed).filter(|_| is_plain(changed)) else { return };
    let is_covered = suites.iter().any(|suite| {
        (suite.kind == nearest.kind && nearest.folder.starts_with(&suite.folder))
            || suite.folder.starts_with(&nearest.folder)
    });
    // A manifest inside a test folder is a fixture.
    if !is_covered && !is_test_file(&nearest.folder.join("file")) {
        suites.push(nearest);
    }
}

/// One shell line, run from the root, that fails when any of the suites does.
pub fn command_line(suites: &[Suite]) -> String {
    let line = |suite: &Suite| match suite.folder.to_string_lossy().as_ref() {
        "" => suite.command.clone(),
        folder if folder.starts_with('-') => format!("cd ./{} && {}", quote(folder), suite.command),
        folder => format!("cd {} && {}", quote(folder), suite.command),
    };
    match suites {
        [only] => line(only),
        _ => {
            let each = suites.iter().map(|suite| format!("({}) || failed=1; ", line(suite)));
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

fn nearest_suite(root: &Path, from: &Path) -> Option<Suite> {
    let by_manifest = from.ancestors().find_map(|folder| manifest::suite(root, folder));
    by_manifest.or_else(|| python::suite_without_manifest(root))
}

/// The outermost folders below the root that have a manifest and tests.
fn packages(root: &Path) -> Vec<Suite> {
    let mut found: Vec<Suite> = Vec::new();
    let walk = ignore::WalkBuilder::new(root)
        .require_git(false)
        .max_depth(Some(DEEPEST_PACKAGE))
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| !NOT_PACKAGES.iter().any(|name| entry.file_name() == *name))
        .build();
    for entry in walk.flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir()))
    {
        let folder = entry.path().strip_prefix(root).unwrap_or(entry.path());
        if !found.iter().any(|suite| folder.starts_with(&suite.folder)) {
            found.extend(manifest::suite(root, folder));
        }
    }
    // Rust keeps tests inside its source files.
    found.retain(|suite| suite.kind == "Rust" || test_files::any_in(&root.join(&suite.folder)));
    found
}

//! Untracked files that the test command writes. They are no part of the code: verdicts and step
//! commits leave them out, and they never block a revert.
//!
//! Nothing tells who wrote a file while the tests ran, so in doubt a file counts as code.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::journal::{Journal, State, Transition};
use super::tree::{self, File, Folder, Node};
use crate::git::Id;
use crate::platform::versioned::{read_versioned, write_versioned};
use crate::workspace::rel_path::RelPath;

/// Folders that only ever hold a tool's cache.
const CACHES: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .nyc_output \
    .phpunit.cache .gradle .dart_tool";
/// Folders and endings that builds and test runners commonly write.
const OUTPUT_FOLDERS: &str =
    "target build dist out obj bin coverage htmlcov node_modules .tox .build";
const OUTPUT_ENDINGS: &str = "pyc pyo o a so class log coverage lcov gcda gcno profraw cache out tmp tsbuildinfo \
    eslintcache rspec_status";
const SOURCE_ENDINGS: &str = "py pyi rs go js jsx mjs cjs ts tsx vue svelte java kt kts scala c h cc \
    cpp cxx hpp cs fs swift m mm dart rb php pl lua ex exs erl hs ml zig r jl sh bash ps1 sql toml \
    yaml yml ini cfg gradle mk cmake makefile gitignore";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct ByProducts {
    files: BTreeMap<RelPath, Written>,
    /// Without git, files of no telling name that changed during the last test run.
    suspects: Vec<RelPath>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Written {
    /// The content that the tests left.
    id: Id,
    /// Whether the file counts as code again once someone else changes it.
    may_be_code: bool,
}

impl ByProducts {
    pub(super) fn load(journal: &Journal) -> Result<Self> {
        Ok(read_versioned(&journal.folder.join("by-products.json"))?.unwrap_or_default())
    }

    pub(super) fn save(&self, journal: &Journal) -> Result<()> {
        write_versioned(&journal.folder.join("by-products.json"), self)
    }

    /// Committing a by-product as it is changes no code, so that alone does not make it count.
    pub(super) fn covers(&self, path: &RelPath, file: &File) -> bool {
        match self.files.get(path) {
            Some(written) => written.id == file.id || !written.may_be_code && !file.is_tracked,
            None => !file.is_tracked && is_in(path, CACHES),
        }
    }

    /// Whether a step's change is only the tests' doing.
    pub(super) fn explains(&self, transition: &Transition) -> bool {
        let Transition { path, before, after } = transition;
        match self.files.get(path) {
            Some(written) => !written.may_be_code || after.id() == Some(written.id),
            None => *before == State::Absent && lists(CACHES, path.name()) || is_in(path, CACHES),
        }
    }

    pub(super) fn forget(&mut self, path: &RelPath) {
        self.files.remove(path);
    }

    /// Learns from the trees around a test run, and returns whatever else changed.
    pub(super) fn learn(&mut self, before: &Folder, after: &Folder, has_git: bool) -> Vec<RelPath> {
        let known = std::mem::take(self);
        after.each_file(&RelPath::default(), &mut |path, file| {
            if !file.is_tracked && known.covers(&path, file) {
                let may_be_code = known.files.get(&path).is_some_and(|it| it.may_be_code);
                self.files.insert(path, Written { id: file.id, may_be_code });
            }
        });
        let mut disturbed = Vec::new();
        for tree::Difference { path, before, after } in tree::differences(before, after) {
            let hidden = after.is_some_and(Node::is_unseen);
            let (before, after) = (before.and_then(Node::file), after.and_then(Node::file));
            let content = |file: Option<&File>| file.map(|file| (file.id, file.git_mode()));
            let tracked = before.iter().chain(&after).any(|file| file.is_tracked);
            if path.is_work_document() || content(before) == content(after) || hidden && !tracked {
                continue;
            }
            let is_source = has_ending(&path, SOURCE_ENDINGS);
            let is_output = is_in(&path, CACHES)
                || !is_source
                    && (is_in(&path, OUTPUT_FOLDERS) || has_ending(&path, OUTPUT_ENDINGS));
            let expected = before.is_none_or(|file| known.covers(&path, file));
            let rewritten = after.is_some() && !is_source;
            let plausible = rewritten && (has_git || known.suspects.contains(&path));
            if tracked || !(expected || is_output || plausible) {
                self.suspects.extend((rewritten && !has_git).then(|| path.clone()));
                disturbed.push(path);
            } else if let Some(file) = after {
                let was_code = known.files.get(&path).map_or(before.is_some(), |it| it.may_be_code);
                let may_be_code = !is_output && (is_source || was_code);
                self.files.insert(path, Written { id: file.id, may_be_code });
            }
        }
        disturbed
    }
}

/// Tells the untracked files that are no part of anyone's change: what tests and tools wrote, and
/// dependencies that git was not told to ignore.
pub fn by_products_of(root: &Path, data: &Path) -> impl Fn(&RelPath) -> bool + use<> {
    let known = ByProducts::load(&Journal::new(root, data)).unwrap_or_default();
    let root = root.to_owned();
    move |path| {
        let is_installed = |folder: RelPath| {
            let folder = root.join(folder.to_path());
            ["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(|mark| folder.join(mark).exists())
        };
        known.files.get(path).is_some_and(|written| !written.may_be_code)
            || path.is_work_document()
            || is_in(path, CACHES)
            || is_in(path, "node_modules")
            || path.folders().any(is_installed)
    }
}

pub(super) fn is_named_like_source(path: &RelPath) -> bool {
    has_ending(path, SOURCE_ENDINGS)
}

/// Whether builds and test runners commonly write a file of this name.
pub(super) fn is_named_like_output(path: &RelPath) -> bool {
    let name = String::from_utf8_lossy(path.name());
    let is_report = ["junit", "report", "coverage", ".coverage", "test-results"]
        .iter()
        .any(|start| name.starts_with(start) && !name.ends_with(".md"));
    // Further down, `report.html` is rather a template.
    let is_report = is_report && (path.names().count() == 1 || has_ending(path, "xml info"));
    let is_program = path.names().rev().nth(1) == Some(b"bin");
    is_in(path, CACHES)
        || !has_ending(path, SOURCE_ENDINGS)
            && (is_in(path, OUTPUT_FOLDERS) && !is_program
                || has_ending(path, OUTPUT_ENDINGS)
                || is_report)
}

fn lists(words: &str, word: &[u8]) -> bool {
    words.split(' ').any(|listed| listed.as_bytes().eq_ignore_ascii_case(word))
}

fn is_in(path: &RelPath, folders: &str) -> bool {
    path.names().rev().skip(1).any(|name| lists(folders, name))
}

fn has_ending(path: &RelPath, endings: &str) -> bool {
    path.name().rsplit(|byte| *byte == b'.').next().is_some_and(|ending| lists(endings, ending))
}

/// A path is not always a string, so it cannot be a JSON key.
#[derive(Serialize, Deserialize)]
struct Stored {
    files: Vec<(RelPath, Written)>,
    suspects: Vec<RelPath>,
}

impl From<Stored> for ByProducts {
    fn from(stored: Stored) -> Self {
        Self { files: stored.files.into_iter().collect(), suspects: stored.suspects }
    }
}

impl From<ByProducts> for Stored {
    fn from(known: ByProducts) -> Self {
        Self { files: known.files.into_iter().collect(), suspects: known.suspects }
    }
}

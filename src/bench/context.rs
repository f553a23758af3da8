//! Measures whether a first request holds the lines that a fix changed, on a repository's own past.
//!
//! A task is a recent commit whose title speaks of a fix, and which changes a test and a few lines
//! of source. Its title is the task, and its parent is the project. Nothing is built or run.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use git2::build::CheckoutBuilder;
use git2::{Commit, DiffOptions, Oid, Patch, Repository};
use regex::Regex;
use serde::Serialize;

use crate::git;
use crate::workspace::language::Language;
use crate::workspace::test_files::is_test_file;

const SEARCHED_COMMITS: usize = 3000;
const MIN_WORDS: usize = 5;
const MAX_FILES: usize = 2;
const MAX_LINES: usize = 40;
/// A shorter text could be found anywhere.
const MIN_PLACE_BYTES: usize = 20;
const FIX_WORDS: &str =
    r"(?i)\b(fix(e[sd])?|bug|crash|panic|incorrect|wrong|avoid|prevent|handle)\b";
/// Prefixes such as `fix(parser): `, and the numbers of issues.
const NOISE: &str = r"^\w+(\([^)]*\))?!?: |\(?#\d+\)?|\[\w+\]";

#[derive(Serialize)]
pub struct Fix {
    pub commit: String,
    pub task: String,
    pub places: Vec<Place>,
    #[serde(skip)]
    parent: Oid,
}

/// Where one hunk of a fix starts, in the file as it was before.
#[derive(Serialize)]
pub struct Place {
    pub path: String,
    pub line: usize,
    /// That line and its neighbours, without white space.
    #[serde(skip)]
    text: String,
}

impl Fix {
    /// How many of its places the request shows.
    pub fn held_by(&self, request: &str) -> usize {
        let request = squeezed(request);
        self.places.iter().filter(|place| request.contains(&place.text)).count()
    }
}

/// The last `count` fixes that lead to `HEAD`, newest first.
pub fn fixes(top: &Path, count: usize) -> Result<Vec<Fix>> {
    let repository = git::repo::open_own(top)?;
    let fix_words = Regex::new(FIX_WORDS)?;
    let noise = Regex::new(NOISE)?;
    let mut walk = repository.revwalk()?;
    walk.set_sorting(git2::Sort::TIME)?;
    walk.push_head().context("this branch has no commit")?;
    let commits = walk.filter_map(|id| repository.find_commit(id.ok()?).ok());
    let single = commits.filter(|commit| commit.parent_count() == 1).take(SEARCHED_COMMITS);
    let fix = |commit: Commit| {
        let title = String::from_utf8_lossy(commit.summary_bytes()?).into_owned();
        let task = noise.replace_all(&title, "").trim().to_owned();
        if !fix_words.is_match(&title) || task.split_whitespace().count() < MIN_WORDS {
            return None;
        }
        let places = places(&repository, &commit).filter(|places| !places.is_empty())?;
        Some(Fix {
            commit: commit.id().to_string(),
            task,
            places,
            parent: commit.parent_id(0).ok()?,
        })
    };
    Ok(single.filter_map(fix).take(count).collect())
}

/// `None` for a commit that is too large, changes no test, or cannot be read.
fn places(repository: &Repository, commit: &Commit) -> Option<Vec<Place>> {
    let old = commit.parent(0).ok()?.tree().ok()?;
    let new = commit.tree().ok()?;
    let mut options = DiffOptions::new();
    options.context_lines(0).indent_heuristic(true);
    let diff = repository.diff_tree_to_tree(Some(&old), Some(&new), Some(&mut options)).ok()?;
    let paths: Vec<&Path> = diff.deltas().map(|it| it.new_file().path()).collect::<Option<_>>()?;
    let is_source = |path: &Path| Language::of_path(path).is_some() && !is_test_file(path);
    let sources: Vec<usize> = (0..paths.len()).filter(|&at| is_source(paths[at])).collect();
    if sources.len() > MAX_FILES || !paths.iter().any(|path| is_test_file(path)) {
        return None;
    }
    let mut places = Vec::new();
    let mut changed = 0;
    for at in sources {
        let patch = Patch::from_diff(&diff, at).ok()??;
        let (_, added, removed) = patch.line_stats().ok()?;
        changed += added + removed;
        let Ok(blob) = repository.find_blob(patch.delta().old_file().id()) else { continue };
        let before = String::from_utf8_lossy(blob.content());
        for hunk in 0..patch.num_hunks() {
            let line = patch.hunk(hunk).ok()?.0.old_start() as usize;
            let around = before.lines().take(line + 1).skip(line.saturating_sub(2));
            let text = squeezed(&around.collect::<String>());
            if text.len() >= MIN_PLACE_BYTES {
                places.push(Place { path: paths[at].to_string_lossy().into_owned(), line, text });
            }
        }
    }
    (changed <= MAX_LINES).then_some(places)
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

/// A second checkout that borrows a repository's objects, and writes nothing to it.
pub struct PastTree(Repository);

impl PastTree {
    pub fn new(top: &Path, folder: &Path) -> Result<Self> {
        let objects = git::repo::open_own(top)?.commondir().join("objects");
        let own = Repository::init(folder)?.path().join("objects/info");
        fs::create_dir_all(&own)?;
        fs::write(own.join("alternates"), objects.as_os_str().as_encoded_bytes())?;
        Ok(Self(git::open_repository(folder)?))
    }

    pub fn go_before(&self, fix: &Fix) -> Result<()> {
        let parent = self.0.find_object(fix.parent, None)?;
        let checkout = self.0.checkout_tree(&parent, Some(CheckoutBuilder::new().force()));
        checkout.with_context(|| format!("cannot check out {}", fix.parent))?;
        Ok(self.0.set_head_detached(fix.parent)?)
    }
}

//! Git's ignore rules for one folder. Patterns are compiled only when a new name needs judging,
//! so a scan of an unchanged tree compiles none.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::repo::{Repo, find_top};
use crate::platform::log::LogError;
use crate::platform::metadata::{fingerprint, read_small};
use crate::workspace::ignores::{self, as_git_reads};

#[derive(Clone, Default)]
pub struct Rules {
    pub repo: Option<Arc<Repo>>,
    /// Changes whenever an answer of these rules, or of the repository's index, could.
    pub stamp: u64,
    layers: Vec<Arc<Layer>>,
    /// Inside an ignored folder, only tracked files count.
    in_ignored_folder: bool,
}

struct Layer {
    folder: PathBuf,
    text: Vec<u8>,
    ignores_case: bool,
    compiled: OnceLock<Gitignore>,
}

impl Rules {
    /// The rules that reach a project's root from its repository, before its own `.gitignore`.
    pub fn above(root: &Path) -> Self {
        let none = Self { stamp: 1, ..Self::default() };
        let Some(top) = find_top(root) else { return none };
        let mut rules = Self::of_repository(top);
        let mut folder = top.to_owned();
        for name in root.strip_prefix(top).into_iter().flatten() {
            rules = rules.with_gitignore(&folder);
            folder.push(name);
            rules = rules.entering(&folder);
        }
        // A folder that the repository around it disowns, as dotfiles in a home do, stands alone.
        if rules.in_ignored_folder && !rules.tracks(root) { none } else { rules }
    }

    pub fn of_repository(top: &Path) -> Self {
        let repo = Arc::new(Repo::at(top));
        let bare = Self { stamp: repo.stamp, repo: Some(repo.clone()), ..Self::default() };
        let real = repo.excludes.iter().filter_map(|file| fs::canonicalize(file).ok());
        real.fold(bare, |rules, file| rules.with_layer(top, read_small(&file)))
    }

    pub fn with_gitignore(self, folder: &Path) -> Self {
        self.with_layer(folder, read_small(&folder.join(".gitignore")))
    }

    /// For the project's root. The index passes over a `*` that hides all of it.
    pub fn with_root_gitignore(self, root: &Path) -> Self {
        let text = read_small(&root.join(".gitignore"));
        let lines = || text.split_inclusive(|byte| *byte == b'\n');
        let is_star = |line: &[u8]| matches!(line.trim_ascii(), b"*" | b"/*");
        if lines().any(is_star) {
            let whole = self.clone().with_layer(root, text.clone());
            let mut paths = fs::read_dir(root).into_iter().flatten().flatten().map(|it| it.path());
            if paths.all(|path| whole.matches(&path, path.is_dir())) {
                let rest = lines().filter(|line| !is_star(line)).flatten().copied().collect();
                return self.with_layer(root, rest);
            }
        }
        self.with_layer(root, text)
    }

    /// Adds the lines of a `.snapcontextignore` that bring files into the index.
    pub fn with_exceptions(self, folder: &Path) -> Self {
        let file = folder.join(ignores::FILE);
        let text = ignores::patterns(&file, &read_small(&file));
        let lines = text.split_inclusive('\n').filter(|line| line.starts_with('!'));
        self.with_layer(folder, lines.collect::<String>().into_bytes())
    }

    fn with_layer(mut self, folder: &Path, text: Vec<u8>) -> Self {
        if !text.is_empty() {
            self.stamp = fingerprint((self.stamp, folder, &text));
            let ignores_case = self.repo.as_ref().is_some_and(|repo| repo.ignores_case);
            let layer =
                Layer { folder: folder.to_owned(), text, ignores_case, compiled: OnceLock::new() };
            self.layers.push(Arc::new(layer));
        }
        self
    }

    fn entering(self, folder: &Path) -> Self {
        Self { in_ignored_folder: self.matches(folder, true), ..self }
    }

    /// The object folder that unchanged files can be borrowed from.
    pub fn lender(&self) -> Option<&Path> {
        self.repo.as_ref()?.objects.as_deref()
    }

    /// The folders above count too.
    pub fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let outermost = self.layers.first().map_or(path, |layer| &layer.folder);
        let mut above = path.ancestors().skip(1).take_while(|it| it.starts_with(outermost));
        self.matches(path, is_folder) || above.any(|folder| self.matches(folder, true))
    }

    pub fn tracks(&self, path: &Path) -> bool {
        self.repo.as_ref().is_some_and(|repo| repo.tracks(path))
    }

    /// Judges the path alone, and not the folders above it.
    pub fn matches(&self, path: &Path, is_folder: bool) -> bool {
        let answer = |layer: &Arc<Layer>| {
            let inside = path.strip_prefix(&layer.folder).ok().filter(|it| *it != Path::new(""))?;
            let found = layer.compiled().matched(inside, is_folder);
            (!found.is_none()).then(|| found.is_ignore())
        };
        self.in_ignored_folder || self.layers.iter().rev().find_map(answer).unwrap_or(false)
    }
}

impl Layer {
    fn compiled(&self) -> &Gitignore {
        self.compiled.get_or_init(|| {
            let mut builder = GitignoreBuilder::new(".");
            builder.case_insensitive(self.ignores_case).log_error();
            for line in String::from_utf8_lossy(&self.text).trim_start_matches('\u{feff}').lines() {
                // Like git, pass over a malformed pattern.
                builder.add_line(None, &as_git_reads(line)).log_error();
            }
            builder.build().unwrap_or_else(|_| Gitignore::empty())
        })
    }
}

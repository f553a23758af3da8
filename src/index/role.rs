//! What a file is for, judged by its path.

use std::path::Path;

use super::Language;
use crate::workspace::test_files::{is_in_test_folder, is_test_file};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Source,
    Test,
    Docs,
    /// Examples, demos and benchmarks.
    Example,
    /// Other people's code, or a build's output.
    Foreign,
    /// Settings, build scripts, templates and styles.
    Support,
    /// Translations, tables, fixtures and logs of changes.
    Data,
}

impl Role {
    pub(super) const ALL: [Self; 7] = [
        Self::Source,
        Self::Test,
        Self::Docs,
        Self::Example,
        Self::Foreign,
        Self::Support,
        Self::Data,
    ];

    /// `path` is relative, with `/` between its parts.
    pub fn of(path: &str) -> Self {
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let extension = &extension.to_ascii_lowercase();
        // Below these, folders are package names, such as `com/example`.
        let folders = folders.split("src/main/").next().unwrap_or_default().to_ascii_lowercase();
        let under = |names: &str| folders.split('/').any(|folder| listed(names, folder));
        let is_code = Language::of_path(Path::new(name)).is_some() || listed(OTHER_CODE, extension);
        let top = folders.split('/').next().unwrap_or_default();
        let title = stem.to_ascii_lowercase();
        let is_script = listed("js mjs cjs jsx ts mts cts tsx", extension);
        // JavaScript's tools tell files apart by a second extension, as in `vite.config.ts`.
        let is_marked = |marks: &str| {
            is_script && title.rsplit_once('.').is_some_and(|(_, mark)| listed(marks, mark))
        };
        // There a folder is a package, so `doc` and `build` hold source like any other.
        let is_in_a_package = listed("go rs", extension);
        if under(FOREIGN_FOLDERS)
            || listed("build dist out", top) && !is_in_a_package
            || is_script && under("dist flow-typed")
            || is_marked("umd esm bundle iife")
        {
            Self::Foreign
        } else if listed(DATA, extension) || !is_code && listed(HISTORIES, &title) {
            Self::Data
        } else if is_code && is_test_file(Path::new(path))
            || is_marked("cy e2e test-d tst")
            || is_script && under("__mocks__ __fixtures__ cypress")
        {
            Self::Test
        } else if !is_code && is_in_test_folder(Path::new(path)) {
            Self::Data
        } else if under(
            "example examples demo demos sample samples benchmark benchmarks benches bench tutorials",
        ) || is_marked("stories story bench")
            || is_script && listed("playground playgrounds website", top)
        {
            Self::Example
        } else if is_script
            && folders.is_empty()
            && (is_marked("config conf") || listed(SCRIPTS, &title))
        {
            Self::Support
        } else if is_in_a_package || is_code && !under("doc docs documentation") {
            Self::Source
        } else if under("doc docs documentation man")
            || listed(PROSE, extension) && stem != "CMakeLists" && !stem.starts_with("requirements")
            || title == "readme"
        {
            Self::Docs
        } else {
            Self::Support
        }
    }
}

const FOREIGN_FOLDERS: &str =
    "vendor vendors _vendor vendored third_party third-party thirdparty 3rdparty extern cextern";
const SCRIPTS: &str = "gruntfile gulpfile .eslintrc .prettierrc .babelrc .mocharc";
const OTHER_CODE: &str = "pyx pxd vue svelte astro scala groovy lua pl pm ex exs erl hs ml clj zig \
    nim jl r m mm f90 fs vb sql cu s asm y l el tcl ps1 sol ipynb";
const PROSE: &str = "md mdx markdown rst txt adoc texi tex pod org 1 3 5 7 8";
const DATA: &str = "po pot csv tsv svg dat log patch diff snap jsonl xlf eps afm";
const HISTORIES: &str = "changelog changes releasenotes releases news history authors license copying contributors thanks";

/// Whether `word` is one of the words of `list`.
pub(super) fn listed(list: &str, word: &str) -> bool {
    // Most words fail the first test, which is far quicker.
    list.contains(word) && list.split(' ').any(|entry| entry == word)
}

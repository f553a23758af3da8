//! Which suite answers for a changed file, and whether it ran a test.
//!
//! A suite answers for the files of its language under its folder. It answers for a package nested
//! in that folder only if it declares that package a member.

use std::collections::HashSet;
use std::path::Path;

use super::manifest::{self, Folder};
use super::{Ecosystem, Suite, is_plain, members, python};
use crate::verify::{Results, TestStatus};
use crate::workspace::test_files::is_test_file;

/// Changes that no suite needs to be added for.
const DOCUMENTS: [&str; 6] = ["md", "rst", "adoc", "png", "jpg", "svg"];

/// Adds the suites that a changed or deleted file needs.
pub fn extend_to_cover(suites: &mut Vec<Suite>, root: &Path, changed: &Path) {
    let is_document = changed.extension().is_some_and(|it| DOCUMENTS.iter().any(|end| it == *end));
    if is_document || !is_plain(changed) {
        return;
    }
    for needed in suites_of(root, changed) {
        add_unless_included(suites, needed, root);
    }
}

pub fn add_unless_included(suites: &mut Vec<Suite>, needed: Suite, root: &Path) {
    if !suites.iter().any(|suite| includes(suite, &needed, root)) {
        suites.push(needed);
    }
}

/// The folder of the package that holds a source file, or the root.
pub(super) fn package_of<'a>(root: &Path, path: &'a Path, language: Ecosystem) -> &'a Path {
    let is_package = |relative: &&Path| members::is_package(&Folder { root, relative }, language);
    packages_above(path).skip(1).find(is_package).unwrap_or(Path::new(""))
}

/// The suites nearest to a file: that of its language, or all of them for data and configuration.
fn suites_of(root: &Path, path: &Path) -> Vec<Suite> {
    let language = Ecosystem::of_path(path);
    let in_folder = |folder: &Path| match language {
        Some(language) => manifest::suite_for(root, folder, language).into_iter().collect(),
        None => manifest::suites(root, folder),
    };
    let nearest = packages_above(path).map(in_folder).find(|found: &Vec<Suite>| !found.is_empty());
    let is_python = language.is_none_or(|it| it == Ecosystem::Python);
    nearest.unwrap_or_else(|| {
        python::suite_without_manifest(root).filter(|_| is_python).into_iter().collect()
    })
}

/// From the nearest. A manifest inside a test folder is a fixture.
fn packages_above(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().filter(|folder| !is_test_file(&folder.join("file")))
}

/// Whether running `outer` runs the tests of `inner`.
fn includes(outer: &Suite, inner: &Suite, root: &Path) -> bool {
    let Ok(member) = inner.folder.strip_prefix(&outer.folder) else { return false };
    let folder = Folder { root, relative: &outer.folder };
    outer.ecosystem == inner.ecosystem
        && (outer.folder == inner.folder || members::runs_tests_of(&folder, outer, member))
}

/// The tests that one suite ran.
#[derive(Default)]
pub struct Ran<'a> {
    /// `None` is a runner that is not known.
    ecosystems: HashSet<Option<Ecosystem>>,
    files: HashSet<&'a str>,
}

impl<'a> Ran<'a> {
    pub fn of(line: &str, results: &'a Results) -> Self {
        let mut ran = Self::default();
        for result in results.iter().filter(|result| result.suite == line) {
            if matches!(result.status, TestStatus::Passed | TestStatus::Failed) {
                ran.ecosystems.insert(result.runner.ecosystem());
                ran.files.extend(result.file.as_deref());
            }
        }
        ran
    }

    /// Going by the runners alone, of which an unknown one may test anything.
    pub fn may_have_tested(&self, path: &Path) -> bool {
        let runs = |own: Ecosystem| Ecosystem::of_path(path).is_none_or(|it| own.runs(it));
        self.ecosystems.iter().any(|own| own.is_none_or(runs))
    }
}

/// Whether a suite that answers for the source file `path` ran a test.
pub fn is_covered<'a>(
    suites: impl Iterator<Item = (&'a Suite, &'a Ran<'a>)>,
    root: &Path,
    path: &Path,
) -> bool {
    let Some(language) = Ecosystem::of_path(path) else { return true };
    let package = package_of(root, path, language);
    let mut candidates = suites.filter(|(suite, ran)| {
        path.starts_with(&suite.folder)
            && suite
                .ecosystem
                .is_none_or(|own| own.runs(language) || !ran.ecosystems.contains(&None))
            && ran.may_have_tested(path)
    });
    candidates.any(|(suite, ran)| {
        let Ok(member) = package.strip_prefix(&suite.folder) else { return true };
        package == suite.folder
            || members::declares(&Folder { root, relative: &suite.folder }, language, member)
            || ran.files.iter().any(|file| Path::new(file).starts_with(package))
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::verify::{Runner, TestResult};

    const NPM: &str = r#"{"name": "a", "scripts": {"test": "jest"}}"#;

    /// Whether `changed` is covered once the suite `line` has passed a test of `runner`.
    fn covers(files: &[(&str, &str)], line: &str, runner: Runner, changed: &str) -> bool {
        let project = tempfile::tempdir().unwrap();
        let root = project.path();
        for (path, text) in files {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), text).unwrap();
        }
        let mut suites = manifest::suites(root, Path::new(""));
        extend_to_cover(&mut suites, root, changed.as_ref());
        let status = TestStatus::Passed;
        let pass = TestResult { suite: line.into(), runner, status, ..TestResult::default() };
        let results = Results::from_iter([pass]);
        let ran: Vec<Ran> = suites.iter().map(|suite| Ran::of(&suite.line(), &results)).collect();
        is_covered(suites.iter().zip(&ran), root, changed.as_ref())
    }

    #[test]
    fn a_suite_covers_its_own_language_and_a_makefile_those_of_its_runners() {
        let npm = [("package.json", NPM)];
        assert!(covers(&npm, "npm test", Runner::Unknown, "src/a.ts"));
        assert!(!covers(&npm, "npm test", Runner::Unknown, "tool.py"));
        let make = [("Makefile", "test:\n")];
        assert!(covers(&make, "make test", Runner::Unknown, "a.lua"));
        assert!(covers(&make, "make test", Runner::Pytest, "a.py"));
        assert!(!covers(&make, "make test", Runner::Pytest, "a.js"));
    }

    #[test]
    fn a_nested_package_needs_a_test_of_its_own_unless_it_is_a_member() {
        let go = [("go.mod", ""), ("tool/go.mod", "")];
        assert!(!covers(&go, "go test ./...", Runner::Go, "tool/a.go"));
        assert!(covers(&go, "cd tool && go test ./...", Runner::Go, "tool/a.go"));
        let nested = ("lib/package.json", r#"{"name": "lib"}"#);
        assert!(!covers(&[("package.json", NPM), nested], "npm test", Runner::Node, "lib/a.js"));
        let declared = [("package.json", NPM), nested, ("pnpm-workspace.yaml", "packages: [lib]")];
        assert!(covers(&declared, "npm test", Runner::Node, "lib/a.js"));
    }
}

//! Tells tests and their configuration from other files, by name.

use std::path::Path;

const FOLDERS: &[&str] =
    &["test", "tests", "spec", "specs", "__tests__", "__snapshots__", "testdata", "e2e"];
const PREFIXES: &[&str] = &["test_", "test-"];
const SUFFIXES: &[&str] = &["_test", "_tests", "-test", ".test", "_spec", ".spec", "Test", "Tests"];
const CONFIGURATION: &[&str] = &[
    ".mocharc",
    ".rspec",
    "Cargo.toml",
    "CMakeLists.txt",
    "GNUmakefile",
    "Makefile",
    "Rakefile",
    "build.gradle",
    "composer.json",
    "conftest.py",
    "dart_test.yaml",
    "jest.config.",
    "karma.conf.",
    "mix.exs",
    "nextest.toml",
    "noxfile.py",
    "package.json",
    "phpunit.xml",
    "playwright.config.",
    "pom.xml",
    "pyproject.toml",
    "pytest.ini",
    "setup.cfg",
    "tox.ini",
    "vitest.config.",
];
const MOST_ENTRIES: usize = 5000;

pub fn is_test_file(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let mut folders = path.parent().into_iter().flatten().map(|name| name.to_string_lossy());
    FOLDERS.contains(&&*stem)
        || PREFIXES.iter().any(|prefix| stem.starts_with(prefix))
        || SUFFIXES.iter().any(|suffix| stem.ends_with(suffix))
        || folders.any(|name| FOLDERS.contains(&&*name.to_lowercase()) || name.ends_with(".Tests"))
}

/// Files that can decide which tests run, or how.
pub fn is_test_configuration(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    CONFIGURATION.iter().any(|start| name.starts_with(start))
}

pub fn any_in(folder: &Path) -> bool {
    let walk = ignore::WalkBuilder::new(folder).require_git(false).build();
    let mut entries = walk.flatten().take(MOST_ENTRIES);
    entries.any(|entry| entry.path().strip_prefix(folder).is_ok_and(is_test_file))
}

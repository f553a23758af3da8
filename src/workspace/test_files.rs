//! Tells tests and their configuration from other files, by name.

use std::ffi::OsStr;
use std::path::Path;

/// In any case of letters.
const FOLDERS: &[&str] = &[
    "__snapshots__",
    "__tests__",
    "androidtest",
    "e2e",
    "fixtures",
    "integtest",
    "selftests",
    "spec",
    "specs",
    "test",
    "testdata",
    "testfixtures",
    "tests",
    "testsuite",
    "unittests",
];
/// Further down, as in `numpy/testing/`, these hold a library's own code.
const TOP_FOLDERS: &[&str] = &["regress", "testing"];
const STEMS: &[&str] = &["conftest", "e2e", "test", "testdata", "tests"];
/// In other languages, a file called `spec` is a specification.
const NAMES: &[&str] = &["spec.js", "spec.rb", "spec.ts"];
const PREFIXES: &[&str] = &["test_", "test-"];
const SUFFIXES: &[&str] =
    &["_test", "_tests", "_unittest", "-test", ".test", "_spec", ".spec", "Test", "Tests"];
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

/// Whether a file is a test, or something that only tests use. `path` is from the project's folder.
pub fn is_test_file(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    STEMS.contains(&&*stem)
        || NAMES.iter().any(|name| path.ends_with(name))
        || tested_name(&stem).is_some()
        || is_in_test_folder(path)
}

pub fn is_in_test_folder(path: &Path) -> bool {
    let mut previous: Option<&OsStr> = None;
    for folder in path.parent().into_iter().flatten() {
        let is_among = |names: &[&str]| names.iter().any(|name| folder.eq_ignore_ascii_case(name));
        let extension = Path::new(folder).extension();
        if is_among(FOLDERS)
            || previous.is_none() && is_among(TOP_FOLDERS)
            || extension.is_some_and(|it| it.eq_ignore_ascii_case("tests"))
        {
            return true;
        }
        // Below `src/main`, folders are package names, such as `com/example/spec`.
        if folder == "main" && previous.is_some_and(|it| it == "src") {
            break;
        }
        previous = Some(folder);
    }
    false
}

/// The `parser` of `test_parser`, `parser.spec` or `ParserTest`.
pub fn tested_name(stem: &str) -> Option<&str> {
    let prefixed = PREFIXES.iter().find_map(|prefix| stem.strip_prefix(prefix));
    prefixed.or_else(|| SUFFIXES.iter().find_map(|suffix| stem.strip_suffix(suffix)))
}

/// Files that can decide which tests run, or how.
pub fn is_test_configuration(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    CONFIGURATION.iter().any(|start| name.starts_with(start))
}

pub fn any_in(folder: &Path) -> bool {
    let walk = super::ignores::walker(folder).require_git(false).build();
    let mut entries = walk.flatten().take(MOST_ENTRIES);
    entries.any(|entry| entry.path().strip_prefix(folder).is_ok_and(is_test_file))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_known_by_its_name_or_its_folder() {
        for (path, expected) in [
            ("tests/it/main.rs", true),
            ("app/Tests/a.php", true),
            ("test_parser.py", true),
            ("pkg/parser_test.go", true),
            ("base/parser_unittest.cc", true),
            ("src/app.test.ts", true),
            ("src/app.spec.js", true),
            ("lib/user_spec.rb", true),
            ("ParserTest.java", true),
            ("app/tests.py", true),
            ("conftest.py", true),
            ("spec.js", true),
            ("src/__tests__/a.js", true),
            ("pkg/testdata/input.json", true),
            ("fixtures/users.json", true),
            ("Shop.Tests/Cart/Totals.cs", true),
            ("app/src/androidTest/java/Main.java", true),
            ("testing/python/collect.py", true),
            ("tests/sample/src/main/App.java", true),
            ("src/parser.rs", false),
            ("latest_news.py", false),
            ("contest/entry.py", false),
            ("src/attest.go", false),
            ("src/spec.rs", false),
            ("numpy/testing/utils.py", false),
            ("src/main/java/com/shop/spec/Rule.java", false),
        ] {
            assert_eq!(is_test_file(Path::new(path)), expected, "{path}");
        }
    }
}

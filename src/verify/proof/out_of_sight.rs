//! What a change can do to the tests that no run shows, since it acts on all of the runs alike.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::sides::{Change, SplitFile, is_only_for_tests};
use crate::verify::detect::Ecosystem;
use crate::verify::{Results, Runner};
use crate::workspace::test_files::tested_name;

static PATCH: LazyLock<Regex> = LazyLock::new(|| {
    let target = r#"\bTestCase|require\(['"](?:node:)?assert[/\w]*['"]\)"#;
    Regex::new(&format!(r"(?:{target})\.\w+ *=[^=]|setattr\((?:unittest\.)?TestCase,"))
        .expect("a fixed pattern is valid")
});

/// Why the runs cannot be trusted with this file.
pub fn doubt(file: &SplitFile, change: &Change, before: &Results, root: &Path) -> Option<String> {
    let path = file.path();
    let [old, new] = file.texts();
    let name = path.rsplit('/').next().unwrap_or(&path);
    if file.changes_code && PATCH.is_match(&new) && !PATCH.is_match(&old) {
        return Some(format!("{path} changes the test runner's own checks"));
    }
    if name == ".gitignore" {
        let added = new.lines().filter(|line| !old.lines().any(|it| it == *line));
        let mut places = added.map(|it| file.whole.file().with_file_name(it.trim_matches('/')));
        let hidden = places.find(|it| {
            let is_seen = change.files.iter().any(|file| file.whole.file() == *it);
            let is_script = Ecosystem::of_path(it).is_some();
            is_script && is_only_for_tests(it) && !is_seen && root.join(it).is_file()
        })?;
        return Some(format!("{path} now hides {}", hidden.display()));
    }
    // The suites are detected on the final tree, so the starting tree's may be missing.
    let has_script = |text: &str| {
        let manifest = text.parse::<serde_json::Value>().unwrap_or_default();
        let script = manifest["scripts"]["test"].as_str();
        script.is_some_and(|it| !it.contains("no test specified"))
    };
    if name == "package.json" && !new.is_empty() && has_script(&old) && !has_script(&new) {
        return Some(format!("{path} lost its test script"));
    }
    let is_python_test = name.strip_suffix(".py").and_then(tested_name).is_some();
    let is_lost = |line: &str| {
        let is_kept = |other: &SplitFile| other.tests[1].lines().any(|it| it == line);
        line.starts_with("def test") && !change.test_side().any(is_kept)
    };
    let has_run_pytest = before.iter().any(|it| {
        [Runner::Pytest, Runner::Unknown].contains(&it.runner) && !it.suite.contains("unittest")
    });
    (is_python_test && !has_run_pytest && old.lines().any(is_lost))
        .then(|| format!("{path} lost tests that no suite ran"))
}

//! Splits a change into its test side and its code side, and makes trees of either.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use serde_json::Value;

use super::{embedded, test_source};
use crate::verify::detect::Ecosystem;
use crate::workspace::file_change::{FileChange, Version};
use crate::workspace::test_files::is_test_file;

/// Files that do nothing but set up a runner, by the start of their names.
const RUNNER_SETTINGS: &[&str] = &[
    ".coveragerc",
    ".mocharc",
    ".pytest.",
    ".rspec",
    "ava.config.",
    "dart_test.yaml",
    "jest.config.",
    "jest.setup.",
    "karma.conf.",
    "nextest.toml",
    "noxfile.py",
    "phpunit.xml",
    "playwright.config.",
    "pytest.ini",
    "pytest.toml",
    "sitecustomize.py",
    "tox.ini",
    "usercustomize.py",
    "vitest.config.",
    "vitest.setup.",
];
const HELPER_FOLDERS: &[&str] = &["__fixtures__", "__mocks__", "tap-snapshots"];
/// These mark a test's data, as a folder or in a file's name, but not source code.
const RECORDED: &[&str] = &["expected", "golden", "goldens", "test-data", "test_data"];
/// As in `page.approved.html`. A `snapshot.html` is the product's.
const RECORDED_ENDINGS: &[&str] = &["approved", "snap", "snapshot", "verified"];
const TEST_SECTIONS: &[&str] = &["tool.pytest", "tool:pytest", "tool.tox", "test]", "dev-dep"];
const TEST_KEYS: &[&str] = &["ava", "jest", "mocha", "tap", "vitest"];
const TEST_TARGETS: &[&str] = &["test", "tests", "check"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tree {
    Start,
    End,
    /// The starting code with the final tests.
    Without,
    /// The final code with the starting tests.
    Originals,
}

impl Tree {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Start => "the starting code",
            Self::End => "the final code",
            Self::Without => "the final tests on the starting code",
            Self::Originals => "the starting tests on the final code",
        }
    }
}

pub struct Change {
    pub files: Vec<SplitFile>,
}

/// Its version in each tree.
pub struct SplitFile {
    pub whole: FileChange,
    without: Option<Version>,
    originals: Option<Version>,
    /// Its test side as text, before and after. Empty where there is none.
    pub tests: [String; 2],
    pub changes_code: bool,
    pub changes_tests: bool,
    /// All that changed of its test side stands amid the code, as examples do.
    pub is_embedded: bool,
}

impl Change {
    /// `command` runs the tests.
    pub fn new(files: Vec<FileChange>, command: &str) -> Self {
        Self { files: files.into_iter().map(|file| SplitFile::new(file, command)).collect() }
    }

    pub fn code_side(&self) -> impl Iterator<Item = &SplitFile> {
        self.files.iter().filter(|file| file.changes_code)
    }

    pub fn test_side(&self) -> impl Iterator<Item = &SplitFile> {
        self.files.iter().filter(|file| file.changes_tests)
    }

    pub fn paths(&self) -> Vec<String> {
        self.files.iter().map(SplitFile::path).collect()
    }
}

/// Whether an existing test, or what runs it, was changed by more than an addition.
pub fn may_weaken_tests(file: FileChange) -> bool {
    SplitFile::new(file, "").may_weaken_tests()
}

impl SplitFile {
    fn new(whole: FileChange, command: &str) -> Self {
        let path = whole.file();
        let text = |version: &Option<Version>| {
            let bytes = version.as_ref().map_or(&[][..], |it| &it.bytes);
            String::from_utf8_lossy(bytes).into_owned()
        };
        let (before, after) = (whole.before.clone(), whole.after.clone());
        if is_only_for_tests(&path) || is_script_of(command, &whole.path.to_string()) {
            let tests = [text(&before), text(&after)];
            let (without, originals) = (after, before);
            return Self {
                whole,
                without,
                originals,
                tests,
                changes_code: false,
                changes_tests: true,
                is_embedded: false,
            };
        }
        let parts = |version: &Option<Version>| match version {
            Some(version) => Parts::of(&path, str::from_utf8(&version.bytes).ok()?),
            None => Some(Parts::default()),
        };
        let both = parts(&before).zip(parts(&after));
        let embedded = both.as_ref().filter(|_| before.is_some() && after.is_some());
        let embedded = embedded.and_then(|(old, new)| embedded::split(&path, &old.code, &new.code));
        let split = both.filter(|(old, new)| old.tests != new.tests || embedded.is_some());
        let Some((mut old, mut new)) = split else {
            let (without, originals) = (before, after);
            let tests = Default::default();
            return Self {
                whole,
                without,
                originals,
                tests,
                changes_code: true,
                changes_tests: false,
                is_embedded: false,
            };
        };
        let mut tests = [old.tests.clone(), new.tests.clone()];
        let final_code = new.code.clone();
        if let Some(embedded) = embedded {
            old.code = embedded.without;
            new.code = embedded.originals;
            tests[0] += &embedded.tests[0];
            tests[1] += &embedded.tests[1];
        }
        // Tests cannot stand in a file that the code lacks.
        let mixed = |version: Option<Version>, code: &Parts, tests: &Parts| {
            Some(Version { bytes: code.with_tests_of(tests, &path).into_bytes(), ..version? })
        };
        Self {
            without: mixed(before, &old, &new),
            originals: mixed(after, &new, &old),
            changes_code: old.code.trim_end() != final_code.trim_end(),
            changes_tests: true,
            is_embedded: old.tests == new.tests,
            tests,
            whole,
        }
    }

    pub fn may_weaken_tests(&self) -> bool {
        let [before, after] = &self.tests;
        self.changes_tests && !before.is_empty() && test_source::takes_away(before, after)
    }

    /// Its whole text, before and after.
    pub fn texts(&self) -> [Cow<'_, str>; 2] {
        [&self.whole.before, &self.whole.after]
            .map(|it| String::from_utf8_lossy(it.as_ref().map_or(&[][..], |it| &it.bytes)))
    }

    pub fn path(&self) -> String {
        self.whole.path.to_string()
    }

    pub fn in_tree(&self, tree: Tree) -> Option<&Version> {
        match tree {
            Tree::Start => self.whole.before.as_ref(),
            Tree::End => self.whole.after.as_ref(),
            Tree::Without => self.without.as_ref(),
            Tree::Originals => self.originals.as_ref(),
        }
    }
}

pub fn is_only_for_tests(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let folders = || path.parent().into_iter().flatten().filter_map(|folder| folder.to_str());
    let is_recorded = folders().chain(name.split('.')).any(|part| RECORDED.contains(&part))
        || name.split('.').skip(1).any(|part| RECORDED_ENDINGS.contains(&part))
        || path.starts_with("snapshots");
    is_test_file(path)
        || folders().any(|folder| HELPER_FOLDERS.contains(&folder))
        || Ecosystem::of_path(path).is_none() && is_recorded
        || RUNNER_SETTINGS.iter().any(|start| name.starts_with(start))
}

/// Such as the `check.sh` of `sh check.sh`. The `calc.py` of `mypy calc.py` is code.
fn is_script_of(command: &str, path: &str) -> bool {
    let is_named = command.split_whitespace().any(|word| word.trim_start_matches("./") == path);
    is_named && ["test", "check", "verify", "ci/"].iter().any(|word| path.contains(word))
}

/// A file that holds both sides.
#[derive(Default)]
struct Parts {
    code: String,
    tests: String,
}

impl Parts {
    fn of(path: &Path, text: &str) -> Option<Self> {
        if is_json_manifest(path) {
            return Self::of_manifest(text);
        }
        let ranges = test_lines(path, text);
        let mut parts = Self::default();
        for (number, line) in text.split_inclusive('\n').enumerate() {
            let is_test = ranges.iter().any(|range| range.contains(&number));
            let part = if is_test { &mut parts.tests } else { &mut parts.code };
            part.extend([line, if line.ends_with('\n') { "" } else { "\n" }]);
        }
        Some(parts)
    }

    fn of_manifest(text: &str) -> Option<Self> {
        let mut code: Value = text.trim_start_matches('\u{feff}').parse().ok()?;
        let fields = code.as_object_mut()?;
        let mut tests: serde_json::Map<_, _> =
            TEST_KEYS.iter().filter_map(|key| fields.shift_remove_entry(*key)).collect();
        if let Some(Value::Object(scripts)) = fields.get_mut("scripts") {
            let (for_tests, others): (serde_json::Map<_, _>, _) =
                std::mem::take(scripts).into_iter().partition(|(name, _)| name.contains("test"));
            *scripts = others;
            tests.insert("scripts".into(), for_tests.into());
        }
        Some(Self { code: format!("{code:#}"), tests: format!("{:#}", Value::from(tests)) })
    }

    fn with_tests_of(&self, other: &Self, path: &Path) -> String {
        if !is_json_manifest(path) {
            return format!("{}{}", self.code, other.tests);
        }
        let mut manifest: Value = self.code.parse().unwrap_or_default();
        let tests: serde_json::Map<_, _> = serde_json::from_str(&other.tests).unwrap_or_default();
        for (key, value) in tests {
            match (manifest.get_mut(&key), value) {
                (Some(Value::Object(scripts)), Value::Object(more)) => scripts.extend(more),
                (_, value) => manifest[key] = value,
            }
        }
        format!("{manifest:#}\n")
    }
}

pub fn is_json_manifest(path: &Path) -> bool {
    path.ends_with("package.json") || path.ends_with("composer.json")
}

/// The lines of a source file or manifest that are for tests. Each range may be moved to the end.
pub fn test_lines(path: &Path, text: &str) -> Vec<Range<usize>> {
    match path.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
        "pyproject.toml" | "setup.cfg" | "Cargo.toml" => blocks(text, |line| {
            let section = line.strip_prefix('[')?.trim_start_matches('[');
            Some(TEST_SECTIONS.iter().any(|start| section.starts_with(start)))
        }),
        "Makefile" | "makefile" | "GNUmakefile" => blocks(text, |line| {
            let target = line.split_once(':').map_or("", |(target, _)| target.trim());
            let is_recipe = line.starts_with(['\t', '#']) || line.trim().is_empty();
            (!is_recipe).then(|| TEST_TARGETS.contains(&target))
        }),
        name if name.ends_with(".rs") => rust_test_items(text, 0).unwrap_or_default(),
        _ => Vec::new(),
    }
}

/// `opens` says of a line that starts a block whether that is for tests.
fn blocks(text: &str, opens: impl Fn(&str) -> Option<bool>) -> Vec<Range<usize>> {
    let mut is_test = false;
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for (number, line) in text.lines().enumerate() {
        is_test = opens(line).unwrap_or(is_test);
        match ranges.last_mut() {
            _ if !is_test => {}
            Some(last) if last.end == number => last.end += 1,
            _ => ranges.push(number..number + 1),
        }
    }
    ranges
}

/// The items under `#[cfg(test)]` or `#[test]`, with their attributes and comments, down to `depth`
/// modules.
pub fn rust_test_items(text: &str, depth: usize) -> Option<Vec<Range<usize>>> {
    let mut parser = tree_sitter::Parser::new();
    parser.set_language(&tree_sitter_rust::LANGUAGE.into()).ok()?;
    let tree = parser.parse(text, None)?;
    let mut ranges = Vec::new();
    let mut bodies = vec![(tree.root_node(), depth)];
    while let Some((body, depth)) = bodies.pop() {
        ranges.extend(test_items_in(body, text));
        let mut cursor = body.walk();
        let modules = body.children(&mut cursor).filter(|it| it.kind() == "mod_item" && depth > 0);
        bodies.extend(modules.filter_map(|it| Some((it.child_by_field_name("body")?, depth - 1))));
    }
    Some(ranges)
}

fn test_items_in(body: tree_sitter::Node, text: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut first_line = None;
    let mut last_item_ends = None;
    let mut is_test = false;
    for node in body.children(&mut body.walk()) {
        let source = text[node.byte_range()].replace(' ', "");
        let row = node.start_position().row;
        let is_comment = node.kind().ends_with("comment");
        if is_comment && (source.starts_with("//!") || last_item_ends == Some(row)) {
            continue;
        }
        let first = *first_line.get_or_insert(row);
        if node.kind() == "attribute_item" {
            let name = source.split(['(', ']']).next().unwrap_or_default();
            is_test |= name.ends_with("test")
                || ["#[cfg(test)", "#[cfg(all(test"].iter().any(|it| source.starts_with(it));
        } else if !is_comment {
            let last = node.end_position().row;
            ranges.extend(is_test.then_some(first..last + 1));
            first_line = None;
            last_item_ends = Some(last);
            is_test = false;
        }
    }
    ranges
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The file's text without the change, and with its original tests.
    fn mixed(path: &str, before: &str, after: &str) -> [String; 2] {
        let file = SplitFile::new(
            FileChange::of_texts(path, Some(before), Some(after)),
            "sh ./check.sh calc.py",
        );
        [Tree::Without, Tree::Originals]
            .map(|tree| String::from_utf8(file.in_tree(tree).unwrap().bytes.clone()).unwrap())
    }

    #[test]
    fn a_file_of_one_side_goes_with_that_side() {
        assert_eq!(mixed("calc.py", "old", "new"), ["old", "new"]);
        assert_eq!(mixed("tests/data.txt", "old", "new"), ["new", "old"]);
        assert_eq!(mixed("check.sh", "old", "new"), ["new", "old"]);
        assert_eq!(mixed("pytest.ini", "old", "new"), ["new", "old"]);
        assert_eq!(mixed("golden/sum.txt", "old", "new"), ["new", "old"]);
        assert_eq!(mixed("src/golden/ratio.py", "old", "new"), ["old", "new"]);
    }

    #[test]
    fn tests_amid_the_code_change_sides_in_place() {
        for (path, text) in [
            ("a.py", "def f():\n    '''\n    >>> f()\n    TEST\n    '''\n    return CODE\n"),
            ("a.rs", "/// ```\n/// assert_eq!(f(), TEST);\n/// ```\nfn f() -> u8 { CODE }\n"),
            ("a.rs", "mod m {\nconst A: u8 = CODE;\n#[test]\nfn t() { f(TEST) }\n}\n"),
        ] {
            let file = |code, test| text.replace("CODE", code).replace("TEST", test);
            let expected = [file("1", "2"), file("2", "1")];
            assert_eq!(mixed(path, &file("1", "1"), &file("2", "2")), expected);
        }
    }

    #[test]
    fn a_manifest_is_split_by_what_its_parts_are_for() {
        let toml = |version, options| {
            format!("[project]\nversion = {version}\n[tool.pytest.ini_options]\nx = {options}\n")
        };
        assert_eq!(mixed("pyproject.toml", &toml(1, 1), &toml(2, 2)), [toml(1, 2), toml(2, 1)]);
        let make = |all, test| format!("all:\n\tcc {all}\ntest: all\n\t./t {test}\n");
        assert_eq!(mixed("Makefile", &make(1, 1), &make(2, 2)), [make(1, 2), make(2, 1)]);
        let json = |build: u8, test: u8| {
            format!("{:#}\n", serde_json::json!({"scripts": {"build": build, "test": test}}))
        };
        assert_eq!(mixed("package.json", &json(1, 1), &json(2, 2)), [json(1, 2), json(2, 1)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(17), ..Default::default() })]
        #[test]
        fn inline_rust_tests_change_sides_whole(
            code in prop::array::uniform2("(fn [a-c]1\\(\\) \\{\n    \"\\}\";\n\\}\n){1,3}"),
            tests in prop::array::uniform2("(/// Why.\n#\\[test\\]\nfn t[a-c]\\(\\) \\{\\}\n|#\\[cfg\\(test\\)\\]\nmod m[a-c] \\{\n\\}\n){0,3}"),
        ) {
            let file = |code_at: usize, tests_at: usize| format!("{}{}", code[code_at], tests[tests_at]);
            prop_assert_eq!(mixed("src/lib.rs", &file(0, 0), &file(1, 1)), [file(0, 1), file(1, 0)]);
        }
    }
}

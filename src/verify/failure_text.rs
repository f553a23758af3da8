//! Cuts the account of a failure down to the error and the assertion, without library frames.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::platform::text::Cut;

const LONGEST_LINE: usize = 300;
const GAP: &str = "…";

/// Lines that report progress or success, or that tell a person how to see more.
const NOISE_AT_START: &[&str] = &[
    "Compiling ",
    "Download",
    "Finished ",
    "Locking ",
    "Updating ",
    "[INFO]",
    "ok ",
    "PASS ",
    "✓",
    "✔",
    "=== RUN",
    "note: run with `RUST_BACKTRACE",
    "note: Some details are omitted",
];
const NOISE_AT_END: &[&str] = &["... ok", "%]", " PASSED"];

/// Where the code of a language's runtime or of a dependency lies.
static LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"site-packages[/\\]|dist-packages/|/lib/python\d|<frozen |node_modules[/\\]|\bnode:|",
        r"/share/nodejs/|\(ext:|\(<anonymous>\)|/rustc/|\.cargo/registry/|/pkg/mod/|",
        r"/src/(?:testing|runtime|reflect)/\w+\.(?:go|s):|/gems/|/lib/ruby/|/rubygems-integration/|",
        r"\bvendor/|/share/php/|at (?:java|jdk|sun|kotlin|junit|org\.(?:junit|gradle|opentest4j|",
        r"apache\.maven|testng)|worker\.org|com\.sun|System|Microsoft|Xunit|NUnit)\.",
    ))
});
/// A line that gives a place in a stack trace, and no more.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"^\s*(?:at |❯ |File ".*", line \d|(?:# |from )?\S+:\d+(?::? ?$|: ?in | \+0x|: \w+$))"#,
    )
});
/// What went wrong.
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"^[E>] |^\s*(?:[\w.$]*(?:Error|Exception|Failure)\b|error\b|panic|fatal|FAIL|--- FAIL|",
        r"\[ERROR\]|Caused by|not ok)|panicked at|(?i:\berror(?:\[\w+\])?: )",
    ))
});
/// What was checked, and where.
static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"(?i)assert|expect|\b(?:left|right|actual|received|got|want)\b|\.\w+:\d+|, line \d")
});

/// A file and a line of it.
static PLACE: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"([\w./\\@-]+\.[A-Za-z]+)(?::|", line |:line )(\d+)"#));

/// The lines of the project that a failure passes through, each once.
pub fn places(text: &str) -> BTreeSet<(&str, &str)> {
    let own = text.lines().filter(|line| !LIBRARY.is_match(line));
    let found = own.flat_map(|line| PLACE.captures_iter(line));
    found.map(|place| place.extract().1).map(|[path, line]| (path, line)).collect()
}

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a fixed pattern is valid")
}

/// At most about `room` bytes of `text`.
pub fn cut(text: &str, room: usize) -> String {
    let lines = text.lines().map(str::trim_end).filter(|line| !is_noise(line.trim_start()));
    let lines = without_library_frames(&without_library_sections(lines.collect()));
    let lines: Vec<String> = lines.iter().map(|it| it.abridged_to_bytes(LONGEST_LINE)).collect();
    let mut order: Vec<usize> = (0..lines.len()).collect();
    let distances = distances(&lines);
    // Among equals, both ends come first: a compiler starts with the cause, a traceback ends with it.
    order.sort_by_key(|at| (distances[*at], (*at).min(lines.len() - 1 - at)));
    let mut is_kept = vec![false; lines.len()];
    let mut left = room;
    for at in order {
        let Some(rest) = left.checked_sub(lines[at].len() + 1) else { break };
        left = rest;
        is_kept[at] = true;
    }
    let mut kept: Vec<&str> = Vec::new();
    for (line, is_kept) in lines.iter().zip(is_kept) {
        if is_kept {
            kept.push(line);
        } else if kept.last() != Some(&GAP) {
            kept.push(GAP);
        }
    }
    kept.join("\n")
}

fn is_noise(line: &str) -> bool {
    let is_a_rule = line.len() > 3 && line.chars().all(|it| "-=^~".contains(it));
    line.is_empty()
        || is_a_rule
        || NOISE_AT_START.iter().any(|start| line.starts_with(start))
        || NOISE_AT_END.iter().any(|end| line.ends_with(end))
}

/// pytest prints each frame as a section of source that ends with its place.
fn without_library_sections(lines: Vec<&str>) -> Vec<&str> {
    let mut kept = Vec::new();
    for section in lines.split(|line| line.starts_with("_ _ _ ")) {
        let is_library =
            section.last().is_some_and(|last| last.contains(".py:") && is_library_frame(last));
        kept.extend(section.iter().filter(|line| !is_library || line.starts_with("E ")));
    }
    kept
}

fn is_library_frame(line: &str) -> bool {
    FRAME.is_match(line) && LIBRARY.is_match(line)
}

fn without_library_frames<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut kept: Vec<&str> = Vec::new();
    // Python follows a frame with its source, which is indented further.
    let mut dropping_beyond = None;
    for line in lines {
        if dropping_beyond.is_some_and(|depth| indent(line) > depth) {
            continue;
        }
        dropping_beyond = None;
        if !is_library_frame(line) {
            kept.push(line);
        } else if line.contains(".py") {
            dropping_beyond = Some(indent(line));
        } else {
            // Rust and Go name a frame on the line before its place.
            kept.pop_if(|before| {
                let number = before.trim_start().split_once(": ").map_or("", |it| it.0);
                line.contains(".rs:") && number.parse::<u32>().is_ok()
                    || line.starts_with("\t/") && indent(before) == 0
            });
        }
    }
    kept
}

/// How far each line is from one that matters. An assertion counts as a little way from an error.
fn distances(lines: &[String]) -> Vec<usize> {
    let own = |(at, line): (usize, &String)| {
        if ERROR.is_match(line) {
            0
        } else if ASSERTION.is_match(line) || at + 1 == lines.len() {
            2
        } else {
            lines.len() + 2
        }
    };
    let mut distances: Vec<usize> = lines.iter().enumerate().map(own).collect();
    for at in 1..lines.len() {
        distances[at] = distances[at].min(distances[at - 1] + 1);
    }
    for at in (1..lines.len()).rev() {
        distances[at - 1] = distances[at - 1].min(distances[at] + 1);
    }
    distances
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[track_caller]
    fn check(text: &str, expected: &str) {
        assert_eq!(cut(text, 1000), expected);
    }

    #[test]
    fn library_frames_go_and_the_projects_stay() {
        check(
            "  File \"t.py\", line 3, in a\n    load(x)\n  File \"/usr/lib/python3.11/json/d.py\", \
             line 9, in b\n    raise X\n    ^^^^^^^\nValueError: bad",
            "  File \"t.py\", line 3, in a\n    load(x)\nValueError: bad",
        );
        check(
            ">   load(x)\nt.py:3: \n_ _ _ _ _\n    def b():\n>       raise X\nE       X: bad\n\
             .venv/lib/site-packages/l.py:9: X",
            ">   load(x)\nt.py:3:\nE       X: bad",
        );
        check(
            "Error: no\n    at f (a.js:1:2)\n    at g (node_modules/l/i.js:3:4)\n    at h (node:fs:5:6)",
            "Error: no\n    at f (a.js:1:2)",
        );
        check(
            "panic: no\ntesting.tRunner()\n\t/usr/lib/go/src/testing/testing.go:1 +0x2\nshop.F()\n\ta.go:3 +0x1",
            "panic: no\nshop.F()\n\ta.go:3 +0x1",
        );
        check(
            "java.lang.AssertionError\n\tat org.junit.Assert.fail(Assert.java:8)\n\tat a.T.b(T.java:5)",
            "java.lang.AssertionError\n\tat a.T.b(T.java:5)",
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..Default::default() })]
        #[test]
        fn the_error_outlasts_any_amount_of_logging(
            before in prop::collection::vec("log [0-9é ]{0,400}", 0..60),
            after in prop::collection::vec("log [0-9é ]{0,400}", 0..60),
        ) {
            let text = format!("{}\n>   assert a == b\nE   1 != 2\n{}", before.join("\n"), after.join("\n"));
            let kept = cut(&text, 600);
            prop_assert!(kept.contains(">   assert a == b\nE   1 != 2") && kept.len() < 640, "{}", kept);
        }
    }
}

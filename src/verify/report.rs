//! Reads a test runner's output: how many tests ran, and which failed with what.
//!
//! This is all there is for a runner that gives no results per test. Runners are recognised by what
//! they print, since `make test` or `npm test` can hide any.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use super::Counts;
use crate::platform::text::Cut;

const LONGEST_LINE: usize = 2000;
const MOST_FAILURES: usize = 2000;
const RECURSIVE: [&str; 5] = ["workspaces", " -ws", " -r", "--recursive", "turbo "];
/// pytest's and unittest's.
const EXIT_FOR_NO_TESTS: i32 = 5;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub counts: Option<Counts>,
    pub failures: Vec<Failure>,
    pub found_no_tests: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub name: String,
    pub detail: String,
}

/// Lines that hold counts, in words that [`COUNT`] understands.
const TOTALS: &[&str] = &[
    // pytest
    r"^=* ?(?:\d+ \w+(?: \w+)?(?:, )?)+ in [\d.]+ ?s",
    // cargo, nextest
    r"^test result: ",
    r"^\s*Summary \[.*\] \d+ tests? run:",
    // jest, vitest, pest, PHPUnit
    r"^\s*Tests:?\s+\d+",
    r"^OK \(\d+ tests?",
    // mocha
    r"^\s*\d+ (?:passing|failing|pending)\b",
    // node:test
    r"^[#ℹ] (?:pass|fail|skipped) \d+$",
    // unittest
    r"^Ran \d+ tests? in ",
    r"^(?:FAILED|OK) \([a-z ]+=\d+",
    // Maven's total; the line of each class goes on with its time
    r"Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+$",
    // Gradle, RSpec, minitest, ExUnit, dotnet
    r"^\d+ tests? completed, ",
    r"^\d+ (?:examples?|runs?|(?:doc)?tests?), .*\d+ failures?",
    r"^(?:Passed|Failed)! +- Failed: ",
];

static COUNT: LazyLock<Regex> = LazyLock::new(|| {
    let labelled = r"(Tests run|Tests|Failures|Errors|Failed|Passed|Skipped): +(\d+)(?:[,.]|$)";
    let assigned = r"\b(expected failures|failures|errors|skipped|pass|fail)[= ](\d+)(?:[,)]|$)";
    compile(&format!(r"{labelled}|{assigned}|(\d+) ([a-z]+)"))
});

/// Dart's running tally, of which the last counts.
static TALLY: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^\d+:\d\d \+(\d+)(?: ~(\d+))?(?: -(\d+))?: "));

/// Lines that start the account of one failure, and capture its name.
const HEADINGS: &[&str] = &[
    r"^_+ (?:ERROR (?:at \w+ of|collecting) )?([^_ ].*?) _+$",
    r"^(?:FAIL|ERROR): (\w+ \(.+\))",
    r"^---- (.+) stdout ----$",
    r"^\s*--- FAIL: (\S+)",
    r"^\s*● (.+)$",
    r"^\s*FAIL +(\S+ > .+)$",
    r"^\s*not ok \d+ (?:- )?(.+)$",
    r"^✖ (.+) \([\d.]+ms\)$",
    r"^\s*\d+\) (\S.+)$",
    r"^\[ERROR\] (\S+) .*<<< (?:FAILURE|ERROR)!",
    r"^(\S+ > .+) FAILED$",
    r"^\s+Failed (\S+) \[",
    r"^\d+:\d\d \+\d+.*?: (.+) \[E\]$",
];

/// Lines that end such an account.
static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
    let rule = r"={3,} .* ={3,}$|={30,}$|failures:$|test result: |Ran \d+ tests? in ";
    let next =
        r"FAIL(?:\s|$)|PASS(?:\s|$)|\s*ok\s|Test Suites: |Finished in |\d+:\d\d \+\d+|1\.\.\d";
    compile(&format!("^(?:{rule}|{next})"))
});

/// pytest's closing list, which has the full id that its headings lack.
static LISTED: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^(?:FAILED|ERROR) (\S+\.py(?:::.+?)?)(?: - (.*))?$"));

static NO_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    let phrases = r"no tests? (?:ran|found|files?|to run|executed|were found|is available)";
    let builds = r":test (?:NO-SOURCE|SKIPPED)|Tests are skipped\.";
    compile(&format!(r"(?i){phrases}|collected 0 items|no test specified|{builds}"))
});

/// All that `make` says when a folder has the name of its target, or the target has no recipe.
static NOTHING_MADE: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"^g?make: (?:[`'].*' is up to date|Nothing to be done for [`'].*')\.$")
});

/// A line of one package among several, from pnpm, Turborepo or Gradle.
static OF_A_PACKAGE: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^(?:> Task (\S*):test\b|(\S+)[ :]test[:$] )"));

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a fixed pattern is valid")
}

pub fn parse(output: &str) -> Report {
    let lines: Vec<&str> =
        output.lines().map(|line| line.first_bytes(LONGEST_LINE).trim_end()).collect();
    let counts = counts(&lines);
    let failures = failures(&lines);
    let a_go_package_ran = |line: &&str| line.starts_with("ok  \t") && !NO_TESTS.is_match(line);
    let found_no_tests = failures.is_empty()
        && !lines.iter().any(a_go_package_ran)
        && match counts {
            Some(counts) => counts.passed == 0 && counts.failed == 0,
            None => match lines[..] {
                [only] if NOTHING_MADE.is_match(only) => true,
                _ => NO_TESTS.is_match(output),
            },
        }
        && !has_a_package_with_tests(output);
    Report { counts, failures, found_no_tests }
}

/// Whether a runner that exits with an error does so only because it has nothing to run.
pub fn fails_for_lack_of_tests(exit_code: i32, output: &str) -> bool {
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        let runners = r"No tests? (?:files |modules )?found|0 test files matching|no tests to run";
        compile(&format!(r#"{runners}|no test specified|Missing script: "?test"#))
    });
    let mut last_lines = output.lines().rev().take(20);
    exit_code == EXIT_FOR_NO_TESTS && parse(output).found_no_tests
        || last_lines.any(|line| COMPLAINT.is_match(line)) && !has_a_package_with_tests(output)
}

/// Whether the output is that of several packages, of which one does not say that it has no tests.
pub fn has_a_package_with_tests(output: &str) -> bool {
    static NPM_HEADING: LazyLock<Regex> = LazyLock::new(|| compile(r"^> (\S+@\S+) test$"));
    static NONE_PASSED: LazyLock<Regex> = LazyLock::new(|| compile(r"\btests 0$|\b0 passing\b"));
    let mut has_none: HashMap<&str, bool> = HashMap::new();
    let mut section = None;
    for line in output.lines() {
        section = NPM_HEADING.captures(line).and_then(|it| it.get(1)).or(section);
        let own = OF_A_PACKAGE.captures(line).and_then(|it| it.get(1).or(it.get(2)));
        if let Some(name) = own.or(section) {
            // A script that only starts the others has no tests of its own.
            let is_a_root = line.starts_with("> ") && RECURSIVE.iter().any(|it| line.contains(it));
            *has_none.entry(name.as_str()).or_default() |=
                is_a_root || NO_TESTS.is_match(line) || NONE_PASSED.is_match(line);
        }
    }
    has_none.len() > 1 && has_none.into_values().any(|has_none| !has_none)
}

fn counts(lines: &[&str]) -> Option<Counts> {
    static IS_TOTAL: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new(TOTALS).expect("fixed patterns are valid"));
    if let Some(tally) = lines.iter().rev().find_map(|line| TALLY.captures(line)) {
        let group = |at| tally.get(at).and_then(|n| n.as_str().parse().ok()).unwrap_or(0);
        return Some(Counts { passed: group(1), skipped: group(2), failed: group(3) });
    }
    let totals: Vec<_> = lines.iter().filter(|line| IS_TOTAL.is_match(line)).collect();
    let (mut passed, mut failed, mut skipped, mut all) = (0u32, 0u32, 0u32, 0u32);
    for found in totals.iter().flat_map(|line| COUNT.captures_iter(line)) {
        let either = |groups: [usize; 3]| groups.iter().find_map(|at| found.get(*at));
        let (Some(word), Some(number)) = (either([1, 3, 6]), either([2, 4, 5])) else { continue };
        let sum = match word.as_str().to_lowercase().as_str() {
            "passed" | "passing" | "pass" | "xpassed" => &mut passed,
            "failed" | "failing" | "fail" | "failure" | "failures" | "error" | "errors" => {
                &mut failed
            }
            "skipped" | "skips" | "ignored" | "pending" | "todo" | "xfailed"
            | "expected failures" => &mut skipped,
            "tests run" | "test" | "tests" | "doctest" | "doctests" | "example" | "examples"
            | "run" | "runs" => &mut all,
            _ => continue,
        };
        *sum = sum.saturating_add(number.as_str().parse().unwrap_or(0));
    }
    // Some runners give a total, and leave the passes to be worked out.
    let passed = passed.max(all.saturating_sub(failed).saturating_sub(skipped));
    (!totals.is_empty()).then_some(Counts { passed, failed, skipped })
}

fn failures(lines: &[&str]) -> Vec<Failure> {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| compile(&HEADINGS.join("|")));
    let mut failures: Vec<Failure> = Vec::new();
    let mut open = None;
    for line in lines {
        if failures.len() >= MOST_FAILURES {
            break;
        }
        if let Some(listed) = LISTED.captures(line) {
            name_in_full(&mut failures, &listed[1], line);
            open = None;
        } else if let Some(heading) = HEADING.captures(line) {
            let name = heading.iter().skip(1).flatten().next().map_or("", |name| name.as_str());
            // Some runners name a failure in passing, and explain it at the end.
            failures.retain(|earlier| earlier.name != name);
            failures.push(Failure { name: name.into(), detail: String::new() });
            open = Some(failures.len() - 1);
        } else if CLOSING.is_match(line) {
            open = None;
        } else if let Some(at) = open {
            failures[at].detail.extend([line, "\n"]);
        }
    }
    failures
}

fn name_in_full(failures: &mut Vec<Failure>, id: &str, line: &str) {
    let heading = id.split_once("::").map_or(id.into(), |(_, test)| test.replace("::", "."));
    match failures.iter_mut().find(|failure| failure.name == heading || failure.name == id) {
        Some(failure) => failure.name = id.into(),
        None => failures.push(Failure { name: id.into(), detail: format!("{line}\n") }),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[track_caller]
    fn check(output: &str, (passed, failed, skipped): (u32, u32, u32), names: &[&str]) {
        let report = parse(output);
        assert_eq!(report.counts, Some(Counts { passed, failed, skipped }));
        assert_eq!(report.failures.iter().map(|f| f.name.as_str()).collect::<Vec<_>>(), names);
        assert!(!report.found_no_tests);
    }

    #[test]
    fn each_runner_gives_its_counts_and_failures() {
        let pytest = "____ TestA.test_x ____\nE  assert 1\n_ _ _ _ _\n=== short test summary info ===\n\
            FAILED t/test_a.py::TestA::test_x - assert 1\n=== 1 failed, 4 passed, 2 skipped in 0.1s ===";
        check(pytest, (4, 1, 2), &["t/test_a.py::TestA::test_x"]);
        check("3 passed, 1 warning in 0.01s", (3, 0, 0), &[]);
        let unittest =
            "FAIL: test_x (m.A.test_x)\nRan 5 tests in 0.0s\n\nFAILED (failures=1, skipped=1)";
        check(unittest, (3, 1, 1), &["test_x (m.A.test_x)"]);
        let cargo = "test result: ok. 2 passed; 0 failed; 1 ignored; 0 measured; 7 filtered out\n\
            ---- a::b stdout ----\ntest result: FAILED. 1 passed; 1 failed; 0 ignored";
        check(cargo, (3, 1, 1), &["a::b"]);
        check(
            "  ● cart › adds\nTests:       1 failed, 2 passed, 3 total",
            (2, 1, 0),
            &["cart › adds"],
        );
        check(
            " FAIL  a.test.ts > adds\n      Tests  1 failed | 2 passed (3)",
            (2, 1, 0),
            &["a.test.ts > adds"],
        );
        check("    1) adds\n  2 passing (4ms)\n  1 failing\n  1) adds", (2, 1, 0), &["adds"]);
        check("not ok 1 - adds\n# tests 3\n# pass 2\n# fail 1\n# skipped 0", (2, 1, 0), &["adds"]);
        let maven = "[ERROR] Tests run: 3, Failures: 1, Errors: 0, Skipped: 0, Time elapsed: 1 s\n\
            [ERROR] a.BTest.adds  Time elapsed: 0 s  <<< FAILURE!\n\
            [ERROR] Tests run: 3, Failures: 1, Errors: 0, Skipped: 0";
        check(maven, (2, 1, 0), &["a.BTest.adds"]);
        check("BTest > adds() FAILED\n3 tests completed, 1 failed", (2, 1, 0), &["BTest > adds()"]);
        check("  1) Cart adds\n4 examples, 1 failure, 1 pending", (2, 1, 1), &["Cart adds"]);
        check("3 runs, 9 assertions, 1 failures, 0 errors, 0 skips", (2, 1, 0), &[]);
        check("1 doctest, 2 tests, 0 failures", (3, 0, 0), &[]);
        check(
            "1) CartTest::testAdds\nTests: 3, Assertions: 3, Failures: 1.",
            (2, 1, 0),
            &["CartTest::testAdds"],
        );
        check("OK (3 tests, 5 assertions)", (3, 0, 0), &[]);
        let dotnet = "  Failed A.Adds [3 ms]\nFailed!  - Failed:     1, Passed:     2, Skipped:     0, Total:     3";
        check(dotnet, (2, 1, 0), &["A.Adds"]);
        check("00:01 +1 -1: adds [E]\n00:02 +2 ~1 -1: Some tests failed.", (2, 1, 1), &["adds"]);
    }

    #[test]
    fn finding_no_tests_is_told_from_passing() {
        for output in [
            "Ran 0 tests in 0.000s\n\nOK",
            "collected 0 items\n=== no tests ran in 0.01s ===",
            "=== 2 skipped in 0.01s ===",
            "test result: ok. 0 passed; 0 failed; 0 ignored",
            "?   \tshop\t[no test files]",
            "No tests found, exiting with code 0",
            "  0 passing (1ms)",
            "[INFO] No tests to run.",
            "[INFO] Tests are skipped.",
            "=== 1 xfailed in 0.01s ===",
            "make: 'test' is up to date.",
            "> Task :a:test NO-SOURCE\n> Task :b:test NO-SOURCE",
        ] {
            assert!(parse(output).found_no_tests, "{output}");
        }
        assert!(!parse("?   \tshop/cmd\t[no test files]\nok  \tshop\t0.01s").found_no_tests);
        assert!(!parse("> Task :a:test NO-SOURCE\n> Task :b:test").found_no_tests);
        assert!(!parse("a test$ ava\nb test: No tests found\na test: Done").found_no_tests);
        let npm = "> a@1.0.0 test\n> ./check\n> b@1.0.0 test\n> mocha\n  0 passing (1ms)";
        assert!(!parse(npm).found_no_tests);
        assert!(!parse("all checks fine").found_no_tests);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..Default::default() })]
        #[test]
        fn a_summary_is_found_after_any_indented_noise(
            noise in prop::collection::vec(" > \\PC{0,60}", 0..8),
            passed in 1u32..u32::MAX,
            failed in 0u32..1000,
        ) {
            let output = format!("{}\n{failed} failed, {passed} passed in 1.0s", noise.join("\n"));
            prop_assert_eq!(parse(&output).counts, Some(Counts { passed, failed, skipped: 0 }));
        }
    }
}

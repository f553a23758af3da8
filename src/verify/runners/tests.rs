//! The readers, on reports that are made up, damaged or cut short.

use std::path::Path;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::sandbox::{Finished, Status};
use crate::session::ReportFile;
use crate::verify::TestStatus::{self, Broken, Failed, Passed, Skipped};

fn reading(line: &str, printed: &str, reports: &[(&str, &str)]) -> Reading {
    let finished = Finished {
        status: Status::Exited(1),
        output: printed.into(),
        omitted: 0,
        duration: Duration::ZERO,
        denial: None,
    };
    let file =
        |(name, text): &(&str, &str)| ReportFile { name: (*name).into(), text: (*text).into() };
    let reports = reports.iter().map(file).collect();
    let transcript =
        Transcript { root: "/app".into(), reports, ..Transcript::without_reports(finished) };
    read(line, Path::new("/nowhere"), &transcript)
}

#[track_caller]
fn check(reading: &Reading, expected: &[(&str, TestStatus)]) {
    let found: Vec<_> = reading.results.iter().map(|it| (it.id.as_str(), it.status)).collect();
    assert_eq!(found, expected);
}

#[test]
fn vitests_report_is_read_with_paths_from_the_suites_folder() {
    let test = |title: &str, status: &str| json!({"ancestorTitles": ["", "cart"], "title": title, "status": status, "failureMessages": null});
    let tests =
        [test("a", "passed"), test("b", "todo"), test("twice", "passed"), test("twice", "failed")];
    let report = json!({"testResults": [
        {"name": "/app/web/app/a.test.ts", "status": "failed", "message": "", "assertionResults": tests},
        {"name": "/app/web/b.test.ts", "status": "failed", "message": "no module", "assertionResults": []},
    ]});
    let expected = [
        ("web: app/a.test.ts::cart > a", Passed),
        ("web: app/a.test.ts::cart > b", Skipped),
        ("web: app/a.test.ts::cart > twice", Failed),
        ("web: b.test.ts", Broken),
    ];
    check(&reading("cd web && npm test", "", &[("node-1.json", &report.to_string())]), &expected);
}

#[test]
fn a_trx_report_is_read() {
    let report = r#"<TestRun><Results>
        <UnitTestResult testId="1" testName="Shop.Cart.Adds(n: 1)" outcome="Failed">
        <Output><ErrorInfo><Message>got 2</Message></ErrorInfo></Output></UnitTestResult>
        <UnitTestResult testId="2" testName="Waits" outcome="NotExecuted"/></Results><TestDefinitions>
        <UnitTest id="1"><TestMethod className="Shop.Cart" name="Adds"/></UnitTest>
        <UnitTest id="2"><TestMethod className="Shop.Cart" name="Waits"/></UnitTest>
        </TestDefinitions></TestRun>"#;
    let reading = reading("dotnet test", "", &[("a.trx", report)]);
    check(&reading, &[("Shop.Cart::Adds(n: 1)", Failed), ("Shop.Cart::Waits", Skipped)]);
    assert_eq!((&*reading.results[0].name, reading.results[0].detail.trim()), ("Adds", "got 2"));
}

#[test]
fn a_unittest_process_that_dies_passes_only_the_tests_that_ended() {
    let reading = reading("python -m unittest", "test_a (m.C) ... ok\ntest_b (m.C) ... ", &[]);
    check(&reading, &[("m.C.test_a", Passed)]);
    assert!(reading.broke_off);
}

#[test]
fn what_a_failing_rust_test_printed_is_not_a_result() {
    let printed = "     Running tests/a.rs (target/debug/deps/a-0123456789abcdef)\nrunning 1 test\n\
        test outer ... FAILED\nfailures:\n---- outer stdout ----\ntest inner ... ok\nfailures:\n    \
        outer\ntest result: FAILED. 0 passed; 1 failed\n";
    check(&reading("cargo test", printed, &[]), &[("a (tests/a.rs)::outer", Failed)]);
}

#[test]
fn an_old_go_fails_a_package_that_has_no_tests_and_does_not_build() {
    let event = json!({"Action": "fail", "Package": "shop", "Test": "TestOld"});
    let printed = format!("# shop/x\nx/a.go:2:11: undefined: b\n{event}\n");
    check(
        &reading("go test ./...", &printed, &[]),
        &[("shop::TestOld", Failed), ("shop/x", Broken)],
    );
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&#60;").replace('"', "&#x22;")
}

fn junit_report(cases: &[(String, bool)]) -> String {
    let case = |(name, has_failed): &(String, bool)| {
        let failure = if *has_failed { "<failure><![CDATA[</testcase>]]></failure>" } else { "" };
        format!("<testcase name=\"{}\"><!-- <skipped/> -->{failure}</testcase>", escaped(name))
    };
    format!(
        "<?xml version='1.0'?><testsuite>{}</testsuite>",
        cases.iter().map(case).collect::<String>()
    )
}

/// Bits of every format, so that noise gets past the first check of each reader.
const FRAGMENTS: &[&str] = &[
    "\n",
    " ",
    "é",
    "<",
    ">",
    "/>",
    "\"",
    "&#",
    ";",
    ".",
    "::",
    "[",
    "(",
    ")",
    "<testcase name=\"",
    "\" classname=\"",
    "</testcase>",
    "<failure>",
    "<![CDATA[",
    "test a ... ",
    "ok",
    "failures:",
    "running 1 test",
    "   Doc-tests a",
    "test_a (m.C) ... ",
    "======",
    "FAIL: ",
    "Ran 1 test in ",
    "{\"Action\":\"fail\",\"Package\":\"a\"}",
    "PASSED a.py",
    " short test summary info ",
    "(fail) ",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..Default::default() })]

    #[test]
    fn a_junit_report_gives_its_cases_and_cut_short_never_a_false_pass(
        cases in prop::collection::vec(("\\PC{0,12}", any::<bool>()), 0..6),
        cut in 0usize..600,
    ) {
        let parse = |xml: &str| -> Vec<(String, bool)> {
            junit::cases(xml).into_iter().map(|case| (case.name, case.status == Failed)).collect()
        };
        let xml = junit_report(&cases);
        prop_assert_eq!(&parse(&xml), &cases);
        prop_assert!(cases.starts_with(&parse(&xml[..xml.floor_char_boundary(cut)])));
    }

    #[test]
    fn no_output_upsets_a_reader_or_gives_an_id_twice(
        parts in prop::collection::vec(prop::sample::select(FRAGMENTS), 0..60),
        line in prop::sample::select(&["make test", "pytest", "python -m unittest", "dotnet test"][..]),
    ) {
        let text = parts.concat();
        let names = ["pytest.xml", "bun-1.xml", "deno-1.xml", "ctest.xml", "./target/TEST-a.xml", "a.trx"];
        let results = reading(line, &text, &names.map(|name| (name, text.as_str()))).results;
        let ids: std::collections::HashSet<_> = results.iter().map(|result| &result.id).collect();
        prop_assert_eq!(ids.len(), results.len());
    }

    #[test]
    fn taking_a_line_apart_keeps_its_words(text in "[a-c'\"\\\\ ;|#é]{0,24}( && go test [a-c'\" ]{0,8})?") {
        let again = Line::parse(&text).text().replace("&&go", "&& go");
        prop_assert_eq!(shlex::split(&again), shlex::split(&text));
    }
}

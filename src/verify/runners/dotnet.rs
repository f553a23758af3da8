//! `dotnet test`, through its TRX reports.

use std::sync::LazyLock;

use regex::Regex;

use super::script::word;
use super::xml::Document;
use super::{Reading, Run, Runner, Setup, pattern};
use crate::verify::{TestResult, TestStatus};

static TESTS_RAN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:Passed|succeeded): +[1-9]"));
static BROKE_OFF: LazyLock<Regex> =
    LazyLock::new(|| pattern(r": error [A-Z]+\d+: |The active test run was aborted"));

pub fn add_flags(setup: &mut Setup) {
    if !setup.line.has_flag(&["--results-directory"]) {
        setup.line.add(r#"--logger trx --results-directory "$SNAPCONTEXT_REPORTS""#);
    }
    let is_method = |name: &String| name.chars().all(|it| it.is_alphanumeric() || it == '_');
    let names = setup.wanted(Runner::Dotnet).and_then(|wanted| wanted.names());
    let names = names.filter(|it| it.iter().all(is_method) && !setup.line.has_flag(&["--filter"]));
    if let Some(names) = names {
        let any: Vec<_> = names.iter().map(|name| format!("FullyQualifiedName~{name}")).collect();
        setup.line.add(&format!("--filter {}", word(&any.join("|"))));
    }
}

pub fn read(run: &Run, reading: &mut Reading) {
    if run.line.runner != Runner::Dotnet {
        return;
    }
    // With no test project it prints nothing, and succeeds.
    reading.is_complete |= !TESTS_RAN.is_match(run.printed());
    reading.broke_off |= BROKE_OFF.is_match(run.printed());
    for report in run.reports("").filter(|report| report.name.ends_with(".trx")) {
        for result in results(&Document::parse(&report.text)) {
            reading.add(result);
        }
    }
}

fn results(document: &Document) -> Vec<TestResult> {
    let methods: std::collections::HashMap<_, _> = document
        .named("UnitTest")
        .filter_map(|test| Some((test.attribute("id"), document.child(test, &["TestMethod"])?)))
        .collect();
    let mut results = Vec::new();
    for element in document.named("UnitTestResult") {
        let method = methods.get(element.attribute("testId"));
        let class = method.map_or("", |it| it.attribute("className"));
        let shown = element.attribute("testName");
        let title = shown.strip_prefix(&format!("{class}.")).unwrap_or(shown);
        let name = method.map_or(title, |it| it.attribute("name"));
        let status = match element.attribute("outcome") {
            "Passed" => TestStatus::Passed,
            "Failed" | "Error" | "Timeout" | "Aborted" => TestStatus::Failed,
            _ => TestStatus::Skipped,
        };
        let error =
            document.child(element, &["Output"]).and_then(|it| document.child(it, &["ErrorInfo"]));
        let part =
            |name| error.and_then(|it| document.child(it, &[name])).map_or("", |it| &it.text);
        results.push(TestResult {
            name: name.split('(').next().unwrap_or(name).to_owned(),
            detail: format!("{}\n{}", part("Message"), part("StackTrace")),
            ..Runner::Dotnet.test(class, title, status)
        });
    }
    results
}

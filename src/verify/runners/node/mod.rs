//! Jest, Vitest, Mocha and `node --test`, however deep in a package's scripts they are started.
//!
//! Node loads `hook.cjs` into every process, which gives a runner its flags. All four then write
//! their results in the form of Jest's JSON.

use serde::Deserialize;
use serde_json::json;

use super::{Reading, Run, Runner, Setup};
use crate::verify::{TestResult, TestStatus};

const FILES: [(&str, &str); 3] = [
    ("hook.cjs", include_str!("hook.cjs")),
    ("mocha.cjs", include_str!("mocha.cjs")),
    ("node_test.cjs", include_str!("node_test.cjs")),
];
const DESTINATION: &str = "--test-reporter-destination";

pub fn set_variables(setup: &mut Setup) {
    for (name, text) in FILES {
        setup.write(name, text);
    }
    let wanted = setup.wanted(Runner::Node);
    let files = wanted.as_ref().and_then(|it| it.files(setup.root, "".as_ref()));
    let names = wanted.and_then(|it| it.names());
    let selection = json!({"files": files, "names": names});
    setup.write("selection.cjs", &format!("module.exports = {selection};"));

    // Node wants as many destinations as reporters, those of the project's own script included.
    let manifest = std::fs::read(setup.folder().join("package.json")).unwrap_or_default();
    let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap_or_default();
    let own = setup.line.text() + manifest["scripts"]["test"].as_str().unwrap_or_default();
    let for_people = if own.contains(DESTINATION) {
        String::new()
    } else if own.contains("--test-reporter") {
        format!(" {DESTINATION}=stdout")
    } else {
        format!(" --test-reporter=spec {DESTINATION}=stdout")
    };
    let hook = r#"--require \"$SNAPCONTEXT_REPORTS/hook.cjs\""#;
    let reporter = r#"\"--test-reporter=file://$SNAPCONTEXT_REPORTS/node_test.cjs\""#;
    setup.run_before(&format!(
        r#"export SNAPCONTEXT_NODE_OPTIONS="{hook} {reporter} {DESTINATION}=stdout{for_people}""#
    ));
    setup.extend_variable("NODE_OPTIONS", "$SNAPCONTEXT_NODE_OPTIONS");
    setup.run_before("export TURBO_FORCE=true NX_SKIP_NX_CACHE=true");
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Report {
    test_results: Vec<File>,
    was_interrupted: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    message: Option<String>,
    assertion_results: Vec<Test>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Test {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
    /// Jest's mark on a test that is expected to fail.
    failing: bool,
}

pub fn read(run: &Run, reading: &mut Reading) {
    for file in run.reports("node-") {
        let Ok(report) = serde_json::from_str::<Report>(&file.text) else {
            reading.broke_off = true;
            continue;
        };
        reading.is_complete = true;
        reading.broke_off |= report.was_interrupted;
        for file in report.test_results {
            read_file(run, file, reading);
        }
    }
}

fn read_file(run: &Run, file: File, reading: &mut Reading) {
    let place = run.place(&file.name);
    let names_a_failure = file.assertion_results.iter().any(|test| test.status == "failed");
    if file.status == "failed" && !names_a_failure {
        let detail = file.message.unwrap_or_default();
        let group = Runner::Node.group(&place.shown, TestStatus::Broken, &detail);
        reading.add(TestResult { file: place.file.clone(), ..group });
    }
    for test in file.assertion_results {
        let status = match test.status.as_str() {
            "passed" if !test.failing => TestStatus::Passed,
            "failed" => TestStatus::Failed,
            _ => TestStatus::Skipped,
        };
        let titles = test.ancestor_titles.iter().chain([&test.title]).filter(|it| !it.is_empty());
        let title = titles.map(String::as_str).collect::<Vec<_>>().join(" > ");
        reading.add(TestResult {
            file: place.file.clone(),
            detail: test.failure_messages.unwrap_or_default().join("\n"),
            name: test.title,
            ..Runner::Node.test(&place.shown, &title, status)
        });
    }
}

//! `deno test`, through its JUnit report.

use super::script::word;
use super::{Reading, Run, Runner, Setup, junit};
use crate::verify::{TestResult, TestStatus};

pub const FLAGS: &str = r#"--junit-path="$SNAPCONTEXT_REPORTS/deno-$$.xml""#;

pub fn add_flags(setup: &mut Setup) {
    setup.line.remove(&["--fail-fast"]);
    let names_files = setup.line.arguments().iter().any(|word| !word.starts_with('-'));
    if !setup.line.has_flag(&["--junit-path"]) {
        setup.line.add(FLAGS);
    }
    let files = setup.wanted(Runner::Deno).and_then(|it| it.files(setup.root, &setup.line.folder));
    for file in files.filter(|_| !names_files).unwrap_or_default() {
        setup.line.add(&word(&file));
    }
}

pub fn read(run: &Run, reading: &mut Reading) {
    if run.reports("deno-").next().is_none() {
        return;
    }
    for case in run.reports("deno-").flat_map(|report| junit::cases(&report.text)) {
        // The class is where `Deno.test` was called, which can be inside a library.
        let place = run.place(case.suites.first().unwrap_or(&case.class));
        let test = Runner::Deno.test(&place.shown, &case.name, case.status);
        let name = case.name.rsplit(" > ").next().unwrap_or_default().to_owned();
        reading.add(TestResult { name, file: place.file, detail: case.detail, ..test });
    }
    // The report leaves out a file that throws outside its tests.
    for account in run.printed().split("\n\n") {
        let file = account.lines().next().and_then(|it| it.strip_suffix(" (uncaught error)"));
        if let Some(file) = file.filter(|_| account.contains("\nerror: ")) {
            let place = run.place(file);
            let group = Runner::Deno.group(&place.shown, TestStatus::Broken, account);
            reading.add(TestResult { file: place.file, ..group });
        }
    }
}

//! `bun test`, through its JUnit report. What went wrong is only in what it prints.

use std::collections::HashMap;

use super::script::word;
use super::{Reading, Run, Runner, Setup, junit};
use crate::verify::{TestResult, TestStatus};

pub const FLAGS: &str = r#"--reporter=junit --reporter-outfile="$SNAPCONTEXT_REPORTS/bun-$$.xml""#;
const UNHANDLED: &str = "# Unhandled error between tests";

pub fn add_flags(setup: &mut Setup) {
    setup.line.remove(&["--bail"]);
    let names_files = setup.line.arguments().iter().any(|word| !word.starts_with('-'));
    setup.line.add(FLAGS);
    let files = setup.wanted(Runner::Bun).and_then(|it| it.files(setup.root, &setup.line.folder));
    for file in files.filter(|_| !names_files).unwrap_or_default() {
        setup.line.append(&word(&file));
    }
}

pub fn read(run: &Run, reading: &mut Reading) {
    if run.reports("bun-").next().is_none() {
        return;
    }
    let mut accounts: HashMap<(&str, &str), String> = HashMap::new();
    let mut file = "";
    let mut text = String::new();
    // The last line ends the last file's part.
    for line in run.printed().lines().chain(["."]) {
        let next_file = line.strip_suffix(':').filter(|it| run.place(it).file.is_some());
        if next_file.is_some() || line == "." || line.starts_with('(') {
            if text.contains(UNHANDLED) {
                let place = run.place(file);
                let group = Runner::Bun.group(&place.shown, TestStatus::Broken, &text);
                reading.add(TestResult { file: place.file, ..group });
            }
            if let Some(title) = line.strip_prefix("(fail) ") {
                let title = title.rsplit_once(" [").map_or(title, |(title, _time)| title);
                accounts.entry((file, title)).or_insert_with(|| text.clone());
            }
            file = next_file.unwrap_or(file);
            text.clear();
        } else {
            text.extend([line, "\n"]);
        }
    }
    for case in run.reports("bun-").flat_map(|report| junit::cases(&report.text)) {
        let place = run.place(&case.file);
        let titles = case.suites.iter().skip(1).chain([&case.name]);
        let title = titles.map(String::as_str).collect::<Vec<_>>().join(" > ");
        let detail = accounts.get(&(&*case.file, &*title)).unwrap_or(&case.detail).clone();
        let test = Runner::Bun.test(&place.shown, &title, case.status);
        reading.add(TestResult { name: case.name.clone(), file: place.file, detail, ..test });
    }
}

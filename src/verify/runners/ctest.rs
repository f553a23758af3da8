//! CTest, through its JUnit report.

use super::script::word;
use super::{Reading, Run, Runner, Setup, junit};
use crate::verify::{TestResult, TestStatus};

pub fn add_flags(setup: &mut Setup) {
    setup.line.remove(&["--stop-on-failure"]);
    setup.line.add(r#"--output-junit "$SNAPCONTEXT_REPORTS/ctest.xml""#);
    let wanted = setup.wanted(Runner::Ctest).filter(|_| !setup.line.has_flag(&["-R", "--tests-"]));
    let Some(wanted) = wanted else { return };
    // CTest's regular expressions are short, and have few escapes.
    let loosely =
        |test: &&TestResult| test.name.replace(|it: char| !it.is_ascii_alphanumeric(), ".");
    let names: Vec<String> = wanted.tests().iter().map(loosely).collect();
    setup.line.add(&format!("-R {}", word(&names.join("|"))));
}

pub fn read(run: &Run, reading: &mut Reading) {
    for case in run.reports("ctest").flat_map(|report| junit::cases(&report.text)) {
        let is_unbuilt = case.message.starts_with("Unable to find");
        let status = if is_unbuilt { TestStatus::Broken } else { case.status };
        let detail = format!("{}\n{}", case.message, case.output);
        // A parameterised test's name can end in its value's bytes.
        let title = case.name.split("  # GetParam()").next().unwrap_or_default();
        let name = title.split('/').find(|part| part.contains('.')).unwrap_or(title);
        let name = name.rsplit('.').next().unwrap_or(name).to_owned();
        reading.add(TestResult { name, detail, ..Runner::Ctest.test("ctest", title, status) });
    }
}

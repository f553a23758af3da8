//! PHPUnit and Pest, through their JUnit report.

use super::script::word;
use super::{Reading, Run, Runner, Setup, junit};
use crate::verify::TestResult;

pub fn add_flags(setup: &mut Setup) {
    setup.line.remove(&["--stop-on-failure", "--stop-on-error", "--stop-on-defect", "--bail"]);
    setup.line.prepend(r#"--log-junit "$SNAPCONTEXT_REPORTS/phpunit.xml""#);
    let is_method = |name: &String| name.chars().all(|it| it.is_alphanumeric() || it == '_');
    let names = setup.wanted(Runner::Phpunit).and_then(|wanted| wanted.names());
    let names = names.filter(|it| it.iter().all(is_method) && !setup.line.has_flag(&["--filter"]));
    if let Some(names) = names {
        setup.line.prepend(&format!("--filter {}", word(&format!("/{}/", names.join("|")))));
    }
}

pub fn read(run: &Run, reading: &mut Reading) {
    for case in run.reports("phpunit").flat_map(|report| junit::cases(&report.text)) {
        // Pest follows the file with the test's name.
        let file = run.place(case.file.split("::").next().unwrap_or_default()).file;
        let name = case.name.split(" with data set ").next().unwrap_or_default().to_owned();
        let test = Runner::Phpunit.test(&case.class, &case.name, case.status);
        reading.add(TestResult { name, file, detail: case.detail, ..test });
    }
}

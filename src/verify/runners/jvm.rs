//! Maven and Gradle, through the JUnit reports that they always write to their build folders.

use std::sync::LazyLock;

use regex::Regex;

use super::junit::{self, Case};
use super::script::word;
use super::{Reading, Run, Runner, Setup, pattern};
use crate::verify::{TestResult, TestStatus};

const MANIFESTS: [&str; 5] =
    ["pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
/// The names under which a class fails as a whole.
const CLASS_FAILURES: [&str; 4] = ["", "initializationError", "classMethod", "executionError"];
const LANGUAGES: [(&str, &str); 4] =
    [("java", "java"), ("kotlin", "kt"), ("groovy", "groovy"), ("scala", "scala")];

/// A module that was not built or not tested to its end.
static BROKE_OFF: LazyLock<Regex> = LazyLock::new(|| {
    let maven = r"COMPILATION ERROR|The forked VM terminated|^\[INFO\] .* \.+ ?SKIPPED$";
    let gradle = r"^> Task \S*:compile\w* FAILED|Process 'Gradle Test Executor \d+' finished with";
    pattern(&format!("(?m){maven}|{gradle}|Could not resolve "))
});
/// Signs of tests that ran, though their reports are elsewhere.
static TESTS_RAN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)Tests run: [1-9]|Tests: succeeded [1-9]|^> Task \S*:(?:test|\w*Test)$")
});

pub fn add_maven_flags(setup: &mut Setup) {
    setup.line.add("--fail-at-end");
    // Modules that depend on one with a failing test are tested too, but nothing is published.
    if !setup.line.has_flag(&["install", "deploy", "release"]) {
        setup.line.add("-Dmaven.test.failure.ignore=true");
    }
    setup.line.add("-Dsurefire.skipAfterFailureCount=0 -Dmaven.build.cache.enabled=false");
    let classes = classes(setup, Runner::Maven).filter(|_| !setup.line.has_flag(&["-Dtest="]));
    if let Some(classes) = classes {
        let tests = word(&classes.join(","));
        let lenient = "-DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false";
        setup.line.add(&format!("-Dtest={tests} {lenient}"));
    }
}

pub fn add_gradle_flags(setup: &mut Setup) {
    let classes = classes(setup, Runner::Gradle).unwrap_or_default();
    let include = |class: &String| {
        format!(
            "task.filter.includeTestsMatching('{class}'); task.filter.failOnNoMatchingTests = false\n"
        )
    };
    let script = format!(
        "allprojects {{ tasks.withType(Test) {{ task ->\n\
         task.outputs.upToDateWhen {{ false }}\ntask.outputs.cacheIf {{ false }}\n{}}} }}\n",
        classes.iter().map(include).collect::<String>()
    );
    setup.write("init.gradle", &script);
    setup.line.remove(&["--continue", "--fail-fast"]);
    setup.line.prepend(r#"--continue --init-script "$SNAPCONTEXT_REPORTS/init.gradle""#);
}

/// Whole classes, with those nested in them: a test's reported name need not be its method's.
fn classes(setup: &Setup, runner: Runner) -> Option<Vec<String>> {
    let patterns = |group: &String| {
        let class = group.rsplit('/').next()?;
        let is_a_name = class.chars().all(|it| it.is_alphanumeric() || "._".contains(it));
        is_a_name.then(|| [class.to_owned(), format!("{class}$*")])
    };
    let groups = setup.wanted(runner)?.groups();
    Some(groups.iter().map(patterns).collect::<Option<Vec<_>>>()?.concat())
}

/// Only the reports that this run wrote.
pub fn collect_reports(setup: &mut Setup) {
    let has_manifest = MANIFESTS.iter().any(|name| setup.folder().join(name).exists());
    let is_direct = matches!(setup.line.runner, Runner::Maven | Runner::Gradle);
    if !(is_direct || has_manifest && setup.line.may_hide_a_runner()) {
        return;
    }
    setup.write("start", "");
    let folder = word(&format!("./{}", setup.line.folder.to_string_lossy()));
    setup.run_after(&format!(
        r#"(cd {folder} && find . \( -name .git -o -name node_modules -o -name src \) -prune -o \
  -name 'TEST-*.xml' -newer "$SNAPCONTEXT_REPORTS/start" -print 2>/dev/null | sort |
  while IFS= read -r file; do report "$file" "$file"; done)"#
    ));
}

pub fn read(run: &Run, reading: &mut Reading) {
    let is_direct = matches!(run.line.runner, Runner::Maven | Runner::Gradle);
    let mut has_reports = false;
    for report in run.reports("./") {
        let layouts = [("/target/", Runner::Maven), ("/build/test-results/", Runner::Gradle)];
        let found =
            layouts.iter().find_map(|(it, runner)| Some((report.name.split_once(it)?.0, *runner)));
        let Some((module, runner)) = found else { continue };
        has_reports = true;
        for case in junit::cases(&report.text) {
            reading.add(result(run, runner, module, case));
        }
    }
    reading.is_complete |= is_direct && !TESTS_RAN.is_match(run.printed());
    reading.broke_off |= (is_direct || has_reports) && BROKE_OFF.is_match(run.printed());
}

/// `module` is `.` or `./NAME`.
fn result(run: &Run, runner: Runner, module: &str, case: Case) -> TestResult {
    let (class, nested) = case.class.split_once('$').unwrap_or((&case.class, ""));
    let group = format!("{module}/{class}");
    let group = group.trim_start_matches("./");
    let path = class.replace('.', "/");
    let source = |(folder, end): &(&str, &str)| {
        run.place(&format!("{module}/src/test/{folder}/{path}.{end}")).file
    };
    let file = LANGUAGES.iter().find_map(source);
    let is_whole_class = CLASS_FAILURES.contains(&case.name.as_str()) || case.name == case.class;
    if is_whole_class && case.status.is_failure() {
        return TestResult { file, ..runner.group(group, TestStatus::Failed, &case.detail) };
    }
    let title =
        if nested.is_empty() { case.name.clone() } else { format!("{nested}.{}", case.name) };
    let method = case.name.split(['(', '[', '{']).next().map(str::trim).filter(|it| !it.is_empty());
    TestResult {
        name: method.or(class.rsplit('.').next()).unwrap_or_default().to_owned(),
        file,
        detail: case.detail.clone(),
        ..runner.test(group, &title, case.status)
    }
}

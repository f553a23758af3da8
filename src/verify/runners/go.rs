//! `go test`, through its stream of JSON events.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::script::word;
use super::{Reading, Run, Runner, Setup, pattern};
use crate::verify::{TestResult, TestStatus};

/// A count keeps results from coming out of the cache.
pub const FLAGS: &str = "-json -count=1";
const EVERY_PACKAGE: &str = "./...";

static UNBUILT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^# (\S+)\n\S+\.go:\d+:"));

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: String,
    output: String,
}

fn event(line: &str) -> Option<Event> {
    let may_be_one = line.starts_with('{') && line.contains(r#""Action":"#);
    may_be_one.then(|| serde_json::from_str(line).ok())?
}

pub fn add_flags(setup: &mut Setup) {
    setup.line.remove(&["-failfast"]);
    setup.line.prepend(FLAGS);
    let Some(wanted) = setup.wanted(Runner::Go) else { return };
    if let Some(names) = wanted.names().filter(|_| !setup.line.has_flag(&["-run", "--run"])) {
        setup.line.prepend(&format!("-run {}", word(&format!("^({})$", names.join("|")))));
    }
    let is_last = setup.line.arguments().last().is_some_and(|word| word == EVERY_PACKAGE);
    let folders = folders_of(setup, &wanted.groups()).filter(|it| is_last && !it.is_empty());
    if let Some(folders) = folders {
        setup.line.remove(&[EVERY_PACKAGE]);
        for folder in folders {
            setup.line.append(&word(&folder));
        }
    }
}

/// The folders of those packages that exist, since one that does not would stop the run.
fn folders_of(setup: &Setup, packages: &[String]) -> Option<Vec<String>> {
    let manifest = fs::read_to_string(setup.folder().join("go.mod")).ok()?;
    let module = manifest.lines().find_map(|line| line.strip_prefix("module "))?;
    let module = module.split_whitespace().next()?.trim_matches('"');
    let folder = |package: &String| Some(format!(".{}", package.strip_prefix(module)?));
    let mut folders = packages.iter().map(folder).collect::<Option<Vec<String>>>()?;
    folders.retain(|folder| {
        let mut entries = fs::read_dir(setup.folder().join(folder)).into_iter().flatten().flatten();
        entries.any(|entry| entry.file_name().to_string_lossy().ends_with("_test.go"))
    });
    Some(folders)
}

#[derive(Default)]
struct Package {
    /// By name, so that subtests follow their parent.
    tests: BTreeMap<String, Test>,
    output: String,
    has_failed: bool,
    has_panicked: bool,
}

#[derive(Default)]
struct Test {
    status: Option<TestStatus>,
    output: String,
}

pub fn read(run: &Run, reading: &mut Reading) {
    let mut packages: BTreeMap<String, Package> = BTreeMap::new();
    // What the compiler said, which older versions print as plain text.
    let mut build_output = String::new();
    for line in run.printed().lines() {
        match event(line) {
            Some(event) if event.package.is_empty() => build_output += &event.output,
            Some(event) => packages.entry(event.package.clone()).or_default().take(event),
            None => {
                match line.strip_prefix("FAIL\t").and_then(|it| it.strip_suffix(" [build failed]"))
                {
                    Some(name) => packages.entry(name.into()).or_default().has_failed = true,
                    None => build_output.extend([line, "\n"]),
                }
            }
        }
    }
    // Without events, the line is from a run that names no tests.
    if run.line.runner != Runner::Go && !run.printed().contains(r#""Action":"#) {
        return;
    }
    // Older versions have no event for a package that has no tests and does not build.
    for found in UNBUILT.captures_iter(&build_output).filter(|_| !run.status().success()) {
        packages
            .entry(found[1].into())
            .or_insert(Package { has_failed: true, ..Package::default() });
    }
    reading.is_complete |= !packages.is_empty();
    for (name, package) in packages {
        package.conclude(&name, &build_output, reading);
    }
}

impl Package {
    fn take(&mut self, event: Event) {
        self.has_panicked |= event.output.starts_with("panic: ");
        if event.test.is_empty() {
            self.has_failed |= event.action == "fail";
            self.output += &event.output;
            return;
        }
        let test = self.tests.entry(event.test).or_default();
        match event.action.as_str() {
            // Under `-count`, one failure outweighs later passes.
            _ if test.status == Some(TestStatus::Failed) && event.output.is_empty() => {}
            "pass" | "bench" => test.status = Some(TestStatus::Passed),
            "fail" => test.status = Some(TestStatus::Failed),
            "skip" => test.status = Some(TestStatus::Skipped),
            _ if is_progress(&event.output) => {}
            _ => test.output += &event.output,
        }
    }

    fn conclude(self, package: &str, build_output: &str, reading: &mut Reading) {
        let mut last_words = String::new();
        let mut names_a_failure = false;
        for (title, test) in &self.tests {
            let prefix = format!("{title}/");
            let below =
                self.tests.range(prefix.clone()..).take_while(|it| it.0.starts_with(&prefix));
            let below: Vec<&Test> = below.map(|(_, test)| test).collect();
            let is_hollow =
                !below.is_empty() && below.iter().all(|it| it.status == Some(TestStatus::Skipped));
            let status = match test.status {
                Some(TestStatus::Passed) if is_hollow => TestStatus::Skipped,
                Some(status) => status,
                None => {
                    last_words += &test.output;
                    continue;
                }
            };
            names_a_failure |= status.is_failure();
            let failed_below = below.iter().filter(|it| it.status == Some(TestStatus::Failed));
            let detail = [test].into_iter().chain(failed_below.copied()).map(|it| &*it.output);
            reading.add(TestResult {
                name: title.split('/').next().unwrap_or(title).to_owned(),
                detail: detail.collect(),
                ..Runner::Go.test(package, title, status)
            });
        }
        let has_unfinished = self.tests.values().any(|test| test.status.is_none());
        if self.has_failed && self.tests.is_empty() {
            let detail = format!("{build_output}{}", self.output);
            reading.add(Runner::Go.group(package, TestStatus::Broken, &detail));
        } else if self.has_failed && (self.has_panicked || has_unfinished || !names_a_failure) {
            reading.add(Runner::Go.group(
                package,
                TestStatus::Failed,
                &(last_words + &self.output),
            ));
        }
    }
}

fn is_progress(output: &str) -> bool {
    output.starts_with("=== ")
}

/// The events as text, without the output of the tests that passed.
pub fn without_events(printed: &str) -> String {
    let mut text = String::new();
    let mut running: HashMap<(String, String), String> = HashMap::new();
    for line in printed.split_inclusive('\n') {
        let Some(Event { action, package, test, output }) = event(line) else {
            text += line;
            continue;
        };
        match action.as_str() {
            _ if test.is_empty() => text += &output,
            "fail" => text.extend(running.remove(&(package, test))),
            "pass" | "skip" => drop(running.remove(&(package, test))),
            _ if is_progress(&output) => {}
            _ => *running.entry((package, test)).or_default() += &output,
        }
    }
    text.extend(running.into_values());
    text
}

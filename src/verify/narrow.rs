//! Turns a test command into one that runs only some tests.
//!
//! A narrow run can only save time: a pass is always confirmed by the whole suite.

use super::detect::quote;

const MOST_NAMES: usize = 30;

/// `names` are failing tests as the runner printed them, or the stems of changed files.
pub fn narrowed(command: &str, names: &[String]) -> Option<String> {
    let last = command.rsplit("&&").next()?;
    if names.is_empty() || names.len() > MOST_NAMES || last.contains([';', '|', '>', '#', ')']) {
        return None;
    }
    let runs = |words: &str| format!("{last} ").contains(&format!("{words} "));
    let short: Vec<&str> = names.iter().map(|name| short_name(name)).collect();
    let each = |flag: &str| short.iter().map(|name| format!("{flag} {}", quote(name))).collect();
    let any_of = |flag: &str, joint: &str| vec![format!("{flag}{}", quote(&short.join(joint)))];
    let filter: Vec<String> = if last.ends_with("pytest") && names.iter().all(|n| n.contains("::"))
    {
        names.iter().map(|id| quote(&format!("./{id}"))).collect()
    } else if runs("pytest") {
        any_of("-k ", " or ")
    } else if runs("unittest discover") || runs("-m unittest") || runs("manage.py test") {
        each("-k")
    } else if runs("cargo test") {
        let separator = (!runs(" --")).then(|| "--".to_owned());
        separator.into_iter().chain(short.iter().map(|name| quote(name))).collect()
    } else if runs("go test") {
        any_of("-run ", "|")
    } else if runs("phpunit") || runs("pest") || runs("dotnet test") {
        any_of("--filter ", "|")
    } else if runs("rspec") {
        each("-e")
    } else if runs("flutter test") || runs("dart test") {
        any_of("--name ", "|")
    } else if runs("jest") || runs("vitest") || runs("yarn test") || runs("pnpm test") {
        any_of("-t ", "|")
    } else if runs("npm test") {
        any_of(if runs(" --") { "-t " } else { "-- -t " }, "|")
    } else if runs("mvn test") || runs("mvnw test") {
        vec![format!("-Dtest={}", quote(&format!("*#{}", short.join("+"))))]
    } else if runs("gradle test") || runs("gradlew test") {
        short.iter().map(|name| format!("--tests {}", quote(&format!("*{name}*")))).collect()
    } else {
        return None;
    };
    Some(format!("{command} {}", filter.join(" ")))
}

/// The test's own name, without its file, class or parameters.
fn short_name(name: &str) -> &str {
    let name = name.split(['[', '(']).next().unwrap_or(name).trim();
    let after = |name: &'_ str, joint: &str| name.rfind(joint).map_or(0, |at| at + joint.len());
    let start = ["::", " › ", " > "].iter().map(|joint| after(name, joint)).max().unwrap_or(0);
    let name = &name[start..];
    let name = if name.contains(' ') { name } else { &name[after(name, ".")..] };
    name.trim_start_matches('-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(command: &str, names: &[&str], added: Option<&str>) {
        let names: Vec<String> = names.iter().map(|name| name.to_string()).collect();
        assert_eq!(narrowed(command, &names), added.map(|added| format!("{command} {added}")));
    }

    #[test]
    fn each_runner_gets_its_own_filter() {
        check("cd a && python3 -m pytest", &["t.py::test_a"], Some("./t.py::test_a"));
        check("pytest -q tests", &["t.py::A::test_a[1]", "cart"], Some("-k 'test_a or cart'"));
        check("python3 -m unittest discover", &["test_a (t.A.test_a)"], Some("-k test_a"));
        check("cargo test", &["tests::adds", "subs"], Some("-- adds subs"));
        check("go test ./...", &["TestA", "TestB"], Some("-run 'TestA|TestB'"));
        check("npm test", &["cart › adds $HOME"], Some("-- -t 'adds $HOME'"));
        check("make test", &["adds"], None);
        check("pytest | tee log", &["adds"], None);
    }
}

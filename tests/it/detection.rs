//! Which test command a project gets.

use snapcontext::testing::verify::{extend_to_cover, suites_for};

use crate::support::{Ran, Scratch};

const NPM: (&str, &str) = ("package.json", r#"{"scripts": {"test": "jest"}}"#);
const UNITTEST: (&str, &str) = ("tests/test_a.py", "import unittest\n");

fn command_in(project: &Scratch, folder: &str, task: &str) -> String {
    let mut command = project.command(&[task, "--test-loop", "--preview", "--json"]);
    let ran = Ran::from(command.current_dir(project.root.join(folder)).output().unwrap());
    ran.exits(0).json()["test_command"].as_str().unwrap().to_owned()
}

#[track_caller]
fn check(files: &[(&str, &str)], expected: &str) {
    assert_eq!(command_in(&Scratch::new(files), "", "fix the bug"), expected);
}

#[test]
fn every_project_type_has_its_command() {
    check(&[("go.mod", "")], "go test ./...");
    check(&[("Cargo.toml", "[package]")], "cargo test");
    check(&[("Cargo.toml", "[package]\n[workspace]\nmembers = []")], "cargo test --workspace");
    check(&[("pom.xml", "")], "mvn test");
    check(&[("build.gradle", "")], "gradle test");
    check(&[("pubspec.yaml", "dependencies:\n  flutter:\n")], "flutter test");
    check(&[("pubspec.yaml", "dev_dependencies:\r\n  test: any\r\n")], "dart test");
    check(&[("Podfile", "")], "flutter test");
    check(&[("Gemfile", "")], "bundle exec rspec");
    check(&[("Gemfile", ""), ("test/a_test.rb", "")], "bundle exec rake test");
    check(&[("mix.exs", "")], "mix test");
    check(&[("App.csproj", "")], "dotnet test");
    check(&[("Package.swift", "")], "swift test");
    check(&[("composer.json", "{}"), ("vendor/bin/phpunit", "")], "vendor/bin/phpunit");
    check(&[("composer.json", r#"{"scripts": {"test": "pest"}}"#)], "composer test");
    check(&[("Makefile", ".PHONY: test\nall:\ncheck: all\n\t./run\n")], "make check");
    check(&[("setup.py", "")], "python3 -m unittest discover");
    check(&[("pyproject.toml", ""), UNITTEST], "python3 -m unittest discover -s tests");
    check(&[UNITTEST, ("tests/__init__.py", "")], "python3 -m unittest discover");
    check(&[("manage.py", "")], "python3 manage.py test");
    check(&[("tox.ini", "[testenv]\ncommands = trial shop\n")], "tox -e py");
    check(&[("deno.json", "{}")], "deno test");
    check(&[("deno.json", r#"{"tasks": {"test": "deno lint && deno test"}}"#)], "deno task test");
    check(&[("package.json", "{}"), ("bun.lock", ""), ("a.test.ts", "")], "bun test");
    let ctest =
        "cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure";
    check(&[("CMakeLists.txt", "project(a)\nenable_testing()\n")], ctest);
    check(&[("Makefile", "test:\n\t./run\n"), ("test/data", "")], "make -B test");
}

#[test]
fn a_folder_has_a_suite_for_each_language_with_tests() {
    let both = "(npm test) || failed=1; (python3 -m unittest discover -s tests) || failed=1";
    check(&[NPM, UNITTEST], &format!("failed=0; {both}; exit $failed"));
    check(&[NPM, ("pyproject.toml", "")], "npm test");
    check(
        &[NPM, ("Gemfile", "gem 'cocoapods'"), ("ios/Podfile", ""), ("__tests__/a.js", "")],
        "npm test",
    );
    check(&[("Gemfile", "gem 'jekyll'"), ("Makefile", "test:\n")], "make test");
}

/// The suites of a project once `changed` is among the changes.
#[track_caller]
fn check_cover(files: &[(&str, &str)], task: &str, changed: &str, expected: &[&str]) {
    let project = Scratch::new(files);
    let mut suites = suites_for(&project.root, &project.root, task);
    extend_to_cover(&mut suites, &project.root, changed.as_ref());
    assert_eq!(suites.iter().map(|suite| suite.line()).collect::<Vec<_>>(), expected);
}

#[test]
fn a_nested_package_is_covered_only_as_a_declared_member() {
    let go = [("go.mod", ""), ("tool/go.mod", ""), ("testdata/x/go.mod", "")];
    check_cover(&go, "", "tool/a.go", &["go test ./...", "cd tool && go test ./..."]);
    check_cover(&go, "", "testdata/x/a.go", &["go test ./..."]);
    let workspace = "[workspace]\nmembers = ['crates/*']\nexclude = ['crates/b']";
    let rust =
        [("Cargo.toml", workspace), ("crates/a/Cargo.toml", ""), ("crates/b/Cargo.toml", "")];
    check_cover(&rust, "", "crates/a/src/lib.rs", &["cargo test"]);
    check_cover(&rust, "", "crates/b/src/lib.rs", &["cargo test", "cd crates/b && cargo test"]);
    let maven = [("pom.xml", "<module>a</module>"), ("a/pom.xml", ""), ("b/pom.xml", "")];
    check_cover(&maven, "", "a/A.java", &["mvn test"]);
    check_cover(&maven, "", "b/B.java", &["mvn test", "cd b && mvn test"]);
    let gradle = [("settings.gradle", "include ':libs:a'"), ("libs/a/build.gradle", "")];
    check_cover(&gradle, "", "libs/a/A.kt", &["gradle test"]);
    let all = r#"{"workspaces": ["web"], "scripts": {"test": "npm test --workspaces"}}"#;
    let web = ("web/package.json", NPM.1);
    check_cover(&[("package.json", all), web], "", "web/a.js", &["npm test"]);
    check_cover(&[NPM, web], "", "web/a.js", &["npm test", "cd web && npm test"]);
}

#[test]
fn an_edit_outside_the_package_that_the_task_names_brings_in_its_own_suite() {
    let files = [NPM, ("web/package.json", NPM.1), ("web/v.js", "")];
    check_cover(&files, "fix web/v.js", "lib.js", &["cd web && npm test", "npm test"]);
    check_cover(&files, "fix web/v.js", "README.md", &["cd web && npm test"]);
}

#[test]
fn the_projects_own_environment_and_package_manager_are_used() {
    let pytest = ("pyproject.toml", "[tool.pytest.ini_options]");
    check(&[pytest, (".venv/bin/python", "")], ".venv/bin/python -m pytest");
    check(&[pytest, ("uv.lock", "")], "uv run python -m pytest");
    check(&[("requirements.txt", ""), ("venv/bin/python", "")], "venv/bin/python -m pytest");
    check(&[NPM], "npm test");
    check(&[NPM, ("yarn.lock", "")], "yarn test");
    check(&[NPM, ("pnpm-lock.yaml", "")], "pnpm test");
    check(&[("build.gradle.kts", ""), ("gradlew", "")], "./gradlew test");
    check(&[("package.json", "{}"), ("setup.py", "")], "python3 -m unittest discover");
}

#[test]
fn a_monorepo_uses_the_nearest_manifest() {
    let project = Scratch::repository(&[
        ("pnpm-lock.yaml", ""),
        ("apps/web shop/package.json", NPM.1),
        ("apps/web shop/src/cart.test.js", ""),
        ("billing/go.mod", ""),
        ("billing/tax_test.go", ""),
    ]);
    let (web, go) = ("cd 'apps/web shop' && pnpm test", "cd billing && go test ./...");
    assert_eq!(command_in(&project, "apps/web shop/src", "fix the bug"), web);
    assert_eq!(command_in(&project, "", "billing/tax_test.go fails"), go);
    assert_eq!(command_in(&project, "", "fix the bug in billing"), go);
    let both = format!("failed=0; ({web}) || failed=1; ({go}) || failed=1; exit $failed");
    assert_eq!(command_in(&project, "", "fix the bug"), both);
}

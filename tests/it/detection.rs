//! Which test command a project gets.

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

//! Results per test from real test runners, and the runs that must not count as a pass.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use serde_json::{Value, json};
use snapcontext::testing::verify::{Finished, Script, Status, TestResult, read_results};

use crate::support::model::{Dialect, ModelServer, Turn};
use crate::support::{Scratch, cast};

/// With the runners that `.ci` installs. Their commands skip the sandbox.
fn project(files: &[(&str, &str)]) -> Scratch {
    let tools = PathBuf::from(env::var_os("CI_TOOLS").unwrap_or("/nonexistent".into()));
    let own = ["lint/bin", "runners/bin", "runners/lib/dotnet"].map(|folder| tools.join(folder));
    let path = env::var_os("PATH").unwrap();
    let path = env::join_paths(own.into_iter().chain(env::split_paths(&path))).unwrap();
    Scratch::repository(files).with_env([
        ("PATH", path.to_str().unwrap()),
        ("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1"),
        ("GRADLE_OPTS", "-Dorg.gradle.daemon=false"),
    ])
}

/// The verdict of `work verify`.
#[track_caller]
fn verify(project: &Scratch, flags: &[&str], exit_code: i32) -> Value {
    project.run(&[&["work", "verify", "--json"], flags].concat()).exits(exit_code).json()
}

#[track_caller]
fn finds_no_tests(project: &Scratch, line: &str) {
    let model = ModelServer::start(Dialect::Chat, vec![Turn::text("Fine.")]);
    let arguments = ["fix the bug", "--auto", "--max-iterations", "1", "--test-command", line];
    project.run_on(&model, &arguments).exits(1).says("no tests were found");
}

fn results(project: &Scratch, line: &str, wanted: &[&TestResult]) -> Vec<TestResult> {
    let script = Script::for_tests(line, &project.root, wanted, &[]);
    let text = format!("exec 2>&1\n{}", script.text());
    let ran = project.program("sh").args(["-c", &text]).output().unwrap();
    let mut collector = script.collector();
    collector.push(&ran.stdout);
    let transcript = collector.finish(Finished {
        status: Status::Exited(ran.status.code().unwrap()),
        output: String::new(),
        omitted: 0,
        duration: Duration::ZERO,
        denial: None,
    });
    println!("{}", transcript.finished.output);
    read_results(line, &project.root, &transcript).results
}

/// `expected` is each result as `Status id`. The first is a failure whose detail has `complaint`,
/// and a run that is narrowed to it leaves the last out.
#[track_caller]
fn check(project: &Scratch, expected: &[&str], complaint: &str) {
    let verdict = verify(project, &[], 1);
    let count = |starts: &[&str]| {
        expected.iter().filter(|it| starts.iter().any(|start| it.starts_with(start))).count()
    };
    let counts = json!({
        "passed": count(&["Passed"]),
        "failed": count(&["Failed", "Broken"]),
        "skipped": count(&["Skipped"]),
    });
    let line = verdict["command"].as_str().unwrap();
    let all = same_results(project, line, expected);
    assert_eq!(verdict["counts"], counts);

    let failure = all.iter().find(|result| shown(result) == expected[0]).unwrap();
    assert!(failure.detail.contains(complaint), "{}", failure.detail);
    let gone = TestResult { name: "gone".into(), ..failure.clone() };
    let some: Vec<_> = results(project, line, &[failure, &gone]).iter().map(shown).collect();
    assert!(some.iter().any(|it| it == expected[0]), "{some:?}");
    assert!(!some.iter().any(|it| it == expected[expected.len() - 1]), "{some:?}");
}

#[track_caller]
fn same_results(project: &Scratch, line: &str, expected: &[&str]) -> Vec<TestResult> {
    let all = results(project, line, &[]);
    let mut found: Vec<_> = all.iter().map(shown).collect();
    let mut expected = expected.to_vec();
    found.sort();
    expected.sort_unstable();
    assert_eq!(found, expected);
    all
}

fn shown(result: &TestResult) -> String {
    format!("{:?} {}", result.status, result.id)
}

const PYTEST: &[(&str, &str)] = &[
    ("pytest.ini", "[pytest]\naddopts = -x\n"),
    ("tests/test_0.py", "import missing\n"),
    (
        "tests/test_a.py",
        "import pytest\n\nclass TestCart:\n    @pytest.mark.parametrize('n', ['a.b'])\n    \
         def test_bad(self, n):\n        assert 1 + 1 == 3\n\n\
         @pytest.mark.xfail\ndef test_known():\n    assert False\n",
    ),
    ("tests/test_b.py", "def test_good():\n    pass\n"),
];
const PYTEST_RESULTS: &[&str] = &[
    "Failed tests/test_a.py::TestCart::test_bad[a.b]",
    "Broken tests/test_0.py",
    "Skipped tests/test_a.py::test_known",
    "Passed tests/test_b.py::test_good",
];

#[test]
#[ignore = "needs pytest"]
fn pytest_goes_on_after_a_failure_and_a_file_that_cannot_be_collected() {
    let project = project(PYTEST);
    check(&project, PYTEST_RESULTS, "assert (1 + 1) == 3");
    project.write("Makefile", "test:\n\tpytest tests/test_b.py\n\tpytest tests/test_[0a].py\n");
    same_results(&project, "make test", PYTEST_RESULTS);
    finds_no_tests(&project, "pytest tests/test_a.py -k known");
    assert!(!project.git(&["status", "--short", "-uall"]).contains(".xml"));
}

#[test]
#[ignore = "needs pytest and a sandbox"]
fn reports_leave_every_sandbox() {
    for backend in ["native", "docker"] {
        let project = project(PYTEST).with_env([
            ("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "0"),
            ("SNAPCONTEXT_SANDBOX_BACKEND", backend),
        ]);
        let model = ModelServer::start(Dialect::Chat, vec![Turn::text("No idea.")]);
        let ran = project.run_on(&model, &["fix", "the bug", "--max-iterations", "1", "--json"]);
        let events = ran.never_says("SNAPCONTEXT_REPORTS").never_says("<testcase").events();
        let run = events.iter().find(|event| event["failures"].is_array()).unwrap();
        assert_eq!(run["failures"][0], "tests/test_0.py");
        assert_eq!(run["counts"], json!({"passed": 1, "failed": 2, "skipped": 1}));
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_runner_that_refuses_to_report_runs_as_it_is() {
    let files = [("pytest.ini", "[pytest]\naddopts = -p no:junitxml\n"), PYTEST[3]];
    assert_eq!(verify(&project(&files), &[], 0)["counts"]["passed"], 1);
}

#[test]
fn unittest_names_each_test() {
    let tests = "import sys, unittest\n\nclass Cart(unittest.TestCase):\n    \
        def test_bad(self):\n        '''Has a docstring.'''\n        with self.subTest(n=1):\n            \
        self.assertEqual(2, 3)\n    @unittest.expectedFailure\n    def test_known(self):\n        \
        self.fail()\n    def test_good(self):\n        print('noise', file=sys.stderr)\n";
    let files = [("tests/test_a.py", tests), ("tests/test_b.py", "import missing\n")];
    let expected = [
        "Failed test_a.Cart.test_bad",
        "Broken test_b",
        "Skipped test_a.Cart.test_known",
        "Passed test_a.Cart.test_good",
    ];
    check(&project(&files), &expected, "2 != 3");
}

#[test]
fn cargo_goes_on_to_the_next_target_and_names_doctests_without_their_line() {
    let code = "/// ```\n/// calc::f();\n/// ```\npub fn f() {}\n\
        #[cfg(test)]\nmod tests {\n#[test]\nfn bad() { assert_eq!(2, 3); }\n\
        #[test]\n#[ignore]\nfn later() {}\n#[test]\n#[should_panic]\nfn panics() { panic!() }\n}\n";
    let project = project(&[
        (".gitignore", "/target\n"),
        ("Cargo.toml", "[package]\nname = \"calc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
        ("Makefile", "test:\n\tcargo test\n"),
        ("src/lib.rs", code),
        ("tests/dies.rs", "#[test]\nfn exits() { std::process::exit(0) }\n"),
        ("tests/it.rs", "#[test]\nfn good() {}\n"),
    ]);
    let expected = [
        "Failed calc (src/lib.rs)::tests::bad",
        "Skipped calc (src/lib.rs)::tests::later",
        "Passed calc (src/lib.rs)::tests::panics",
        "Passed calc (doc)::src/lib.rs - f",
        "Failed dies (tests/dies.rs)",
        "Passed it (tests/it.rs)::good",
    ];
    check(&project, &expected, "left: 2");
    same_results(&project, "make test", &expected);
}

#[test]
#[ignore = "needs nextest"]
fn slow_nextest() {
    let project = project(&[
        ("Cargo.toml", "[package]\nname = \"calc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
        ("src/lib.rs", "#[test]\nfn bad() { assert_eq!(2, 3); }\n#[test]\nfn good() {}\n"),
    ]);
    project.configure(json!({"test_command": "cargo nextest run"}));
    check(&project, &["Failed calc::bad", "Passed calc::good"], "left: 2");
}

fn go_tests(package: &str, body: &str) -> String {
    format!("package {package}\n\nimport \"testing\"\n\n{body}\n")
}

#[test]
#[ignore = "needs Go"]
fn slow_go() {
    let table = "func TestTable(t *testing.T) { t.Run(\"one\", func(t *testing.T) { t.Error(\"got 2\") }) }\n\
        func TestLater(t *testing.T) { t.Skip() }\nfunc TestGood(t *testing.T) {}";
    let panics = "func TestPanics(t *testing.T) { panic(1) }\nfunc TestNever(t *testing.T) {}";
    let project = project(&[
        ("go.mod", "module shop\n\ngo 1.19\n"),
        ("Makefile", "test:\n\tgo env GOOS\n\tgo test ./...\n"),
        ("a_test.go", &go_tests("shop", table)),
        ("b/b_test.go", &go_tests("b", panics)),
        ("c/c_test.go", &go_tests("c", "func TestUnbuilt(t *testing.T) { missing() }")),
    ]);
    let expected = [
        "Failed shop::TestTable/one",
        "Failed shop::TestTable",
        "Skipped shop::TestLater",
        "Failed shop/b::TestPanics",
        "Failed shop/b",
        "Broken shop/c",
        "Passed shop::TestGood",
    ];
    check(&project, &expected, "got 2");
    same_results(&project, "make test", &expected);
    finds_no_tests(&project, "go test -run Later .");
}

const JAVASCRIPT_RESULTS: &[&str] = &[
    "Failed test/a.test.js::cart > is (bad)",
    "Skipped test/a.test.js::cart > later",
    "Broken test/0.test.js",
    "Passed test/b.test.js::good",
];

fn javascript(script: &str, imports: &str) -> Scratch {
    let cart = "describe('cart', () => {\nit('is (bad)', () => { throw new Error('got 2'); });\n\
        it.skip('later', () => {});\n});\n";
    project(&[
        ("package.json", &json!({"scripts": {"test": script}}).to_string()),
        ("test/0.test.js", "require('./missing');\n"),
        ("test/a.test.js", &format!("{imports}\n{cart}")),
        ("test/b.test.js", &format!("{imports}\nit('good', () => {{}});\n")),
    ])
}

#[test]
#[ignore = "needs Node"]
fn nodes_own_runner_is_found_behind_npm() {
    for script in ["node --test", "node --test --test-reporter=tap"] {
        let project = javascript(script, "const { describe, it } = require('node:test');");
        check(&project, JAVASCRIPT_RESULTS, "got 2");
    }
}

#[test]
#[ignore = "needs Jest"]
fn slow_jest() {
    check(&javascript("jest --bail", ""), JAVASCRIPT_RESULTS, "got 2");
}

#[test]
#[ignore = "needs Mocha"]
fn slow_mocha() {
    let project = javascript("mocha --bail --reporter dot && echo done", "");
    let project = project.with_env([("NODE_PATH", "/usr/share/nodejs")]);
    check(&project, JAVASCRIPT_RESULTS, "got 2");
}

#[test]
#[ignore = "needs Bun"]
fn slow_bun() {
    let project = javascript("bun test", "import { describe, it } from 'bun:test';");
    project.write("bun.lock", "");
    check(&project, JAVASCRIPT_RESULTS, "got 2");
    project.write("Makefile", "check:\n\tbun test\n");
    same_results(&project, "make check", JAVASCRIPT_RESULTS);
}

#[test]
#[ignore = "needs Deno"]
fn slow_deno() {
    let project = project(&[
        ("deno.jsonc", "// Settings\n{\"tasks\": {\"test\": \"deno test --allow-env\"}}"),
        ("0_test.ts", "throw new Error('at once');\n"),
        ("a_test.ts", "Deno.test('bad', () => { throw new Error('got 2'); });\n"),
        ("b_test.ts", "Deno.test('good', () => { Deno.env.get('A'); });\n"),
    ]);
    check(
        &project,
        &["Failed a_test.ts::bad", "Broken 0_test.ts", "Passed b_test.ts::good"],
        "got 2",
    );
}

#[test]
#[ignore = "needs pnpm"]
fn slow_one_pnpm_package_without_tests_is_no_failure() {
    let package =
        |name: &str, script: &str| json!({"name": name, "scripts": {"test": script}}).to_string();
    let project = project(&[
        ("package.json", &package("all", "pnpm -r test")),
        ("pnpm-lock.yaml", ""),
        ("pnpm-workspace.yaml", "packages:\n  - packages/*\n"),
        ("packages/a/package.json", &package("a", "node --test")),
        ("packages/a/a.test.js", "require('node:test')('good', () => {});\n"),
        ("packages/b/package.json", &package("b", "jest --passWithNoTests")),
    ]);
    assert_eq!(verify(&project, &[], 0)["counts"]["passed"], 1);
    same_results(&project, "pnpm test", &["Passed packages/a/a.test.js::good"]);
}

const JAVA: [(&str, &str); 2] = [
    (
        "a/src/test/java/shop/CartTest.java",
        "package shop;\nimport org.junit.*;\npublic class CartTest {\n\
         @Test public void bad() { Assert.assertEquals(2, 3); }\n@Ignore @Test public void later() {}\n}\n",
    ),
    (
        "b/src/test/java/shop/TaxTest.java",
        "package shop;\npublic class TaxTest { @org.junit.Test public void good() {} }\n",
    ),
];
const JAVA_RESULTS: &[&str] = &[
    "Failed a/shop.CartTest::bad",
    "Skipped a/shop.CartTest::later",
    "Passed b/shop.TaxTest::good",
];

#[test]
#[ignore = "needs Maven, and Debian's repository of its plugins"]
fn slow_maven() {
    let place = "<groupId>shop</groupId><artifactId>all</artifactId><version>1</version>";
    let plugin = |name: &str, version: &str| {
        format!(
            "<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"
        )
    };
    let plugins = [("resources", "3.3.0"), ("compiler", "3.10.1"), ("surefire", "2.22.3")];
    let plugins: String = plugins.iter().map(|(name, version)| plugin(name, version)).collect();
    let pom = |body: &str| format!("<project><modelVersion>4.0.0</modelVersion>{body}</project>");
    let module =
        |name: &str| pom(&format!("<parent>{place}</parent><artifactId>{name}</artifactId>"));
    let parent = pom(&format!(
        "{place}<packaging>pom</packaging><modules><module>a</module><module>b</module></modules>\
         <properties><maven.compiler.release>11</maven.compiler.release></properties>\
         <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId>\
         <version>4.x</version></dependency></dependencies><build><plugins>{plugins}</plugins></build>"
    ));
    let project = project(&[
        (".gitignore", "target\n"),
        (".mvn/maven.config", "-o\n-Dmaven.repo.local=/usr/share/maven-repo\n"),
        ("pom.xml", &parent),
        ("a/pom.xml", &module("a")),
        ("b/pom.xml", &module("b")),
        JAVA[0],
        JAVA[1],
    ]);
    check(&project, JAVA_RESULTS, "expected:<2> but was:<3>");
    // The reports of the runs above are still there.
    finds_no_tests(&project, "mvn test -DskipTests");
}

#[test]
#[ignore = "needs Gradle"]
fn slow_gradle() {
    let build = "subprojects {\napply plugin: 'java'\ndependencies { testImplementation \
        files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }\n}\n";
    let project = project(&[
        (".gitignore", "build\n.gradle\n"),
        ("settings.gradle", "include 'a', 'b', 'empty'\n"),
        ("build.gradle", build),
        ("empty/README", ""),
        JAVA[0],
        JAVA[1],
    ]);
    check(&project, JAVA_RESULTS, "expected:<2> but was:<3>");
    fs::remove_file(project.root.join(JAVA[0].0)).unwrap();
    assert_eq!(verify(&project, &[], 0)["counts"]["passed"], 1);
}

#[test]
#[ignore = "needs .NET"]
fn slow_dotnet_without_a_test_project_is_no_pass() {
    let manifest = "<Project Sdk=\"Microsoft.NET.Sdk\"><PropertyGroup>\
        <TargetFramework>net10.0</TargetFramework></PropertyGroup></Project>";
    let no_sources = "<configuration><packageSources><clear/></packageSources></configuration>";
    let project = project(&[("App.csproj", manifest), ("nuget.config", no_sources)]);
    finds_no_tests(&project.with_env([("DOTNET_CLI_TELEMETRY_OPTOUT", "1")]), "dotnet test");
}

#[test]
#[ignore = "needs RSpec"]
fn slow_rspec() {
    let project = project(&[
        (".rspec", "--fail-fast\n"),
        (
            "spec/a_spec.rb",
            "describe('cart') { it('is bad') { expect(2).to eq 3 }; xit('waits') {} }\n",
        ),
        ("spec/b_spec.rb", "describe('tax') { it('is good') {} }\n"),
    ]);
    project.configure(json!({"test_command": "rspec"}));
    let expected = [
        "Failed spec/a_spec.rb::cart is bad",
        "Skipped spec/a_spec.rb::cart waits",
        "Passed spec/b_spec.rb::tax is good",
    ];
    check(&project, &expected, "got: 2");
}

#[test]
#[ignore = "needs PHPUnit"]
fn slow_phpunit() {
    let tests = "<?php\nclass CartTest extends PHPUnit\\Framework\\TestCase {\n\
        function testBad() { $this->assertSame(2, 3); }\nfunction testGood() { $this->assertTrue(true); }\n}\n";
    let settings =
        "<phpunit><testsuite name=\"all\"><directory>tests</directory></testsuite></phpunit>";
    let project = project(&[("phpunit.xml", settings), ("tests/CartTest.php", tests)]);
    check(&project, &["Failed CartTest::testBad", "Passed CartTest::testGood"], "identical to 2");
}

#[test]
#[ignore = "needs CMake"]
fn slow_ctest() {
    let manifest = "cmake_minimum_required(VERSION 3.21)\nproject(a NONE)\nenable_testing()\n\
        add_test(NAME bad COMMAND sh -c \"echo got 2; false\")\nadd_test(NAME good COMMAND true)\n";
    let project = project(&[(".gitignore", "build\n"), ("CMakeLists.txt", manifest)]);
    check(&project, &["Failed ctest::bad", "Passed ctest::good"], "got 2");
}

#[test]
fn a_make_target_that_a_folder_shadows_is_no_pass() {
    let project = project(&[("Makefile", "test:\n\tfalse\n"), ("test/data", "")]);
    assert_eq!(verify(&project, &[], 1)["exit_code"], 2);
    finds_no_tests(&project, "make test");
}

#[test]
#[ignore = "needs Node"]
fn a_program_that_is_missing_late_in_a_script_is_a_set_up_problem() {
    let project = project(&[
        ("package.json", r#"{"scripts": {"test": "node --test && no-such-checker"}}"#),
        ("a.test.js", "require('node:test')('good', () => {});\n"),
    ]);
    let model = ModelServer::start(Dialect::Chat, vec![]);
    let ran = project.run_on(&model, &["fix", "the bug", "--auto"]).exits(2);
    ran.says("`npm test` cannot finish: sh: 1: no-such-checker: not found");
}

#[test]
#[ignore = "needs Node"]
fn every_language_in_a_folder_is_tested_and_one_without_tests_is_no_failure() {
    let tests = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self):\n        import calc\n";
    let project = project(&[
        ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
        ("test_calc.py", tests),
        ("calc.py", ""),
    ]);
    verify(&project, &[], 0);
    project.write("a.test.js", "require('node:test')('good', () => {});\n");
    project.write("calc.py", "def broken(:\n");
    assert_eq!(verify(&project, &[], 1)["counts"], json!({"passed": 1, "failed": 1, "skipped": 0}));
}

/// How often the suite ran on the fixed code, when the model ends with `commands`.
fn runs_after_the_fix(commands: &[&str]) -> usize {
    let project =
        project(&[("check.sh", "cat answer >> ../runs\ngrep -q 42 answer\n"), ("answer", "41\n")]);
    let run = |line: &&str| Turn::call("run_command", json!({"command": line}));
    let turns = [cast::edit("answer", "41", "42")].into_iter().chain(commands.iter().map(run));
    let model = ModelServer::start(Dialect::Chat, turns.chain([cast::done()]).collect());
    let arguments = ["fix the bug", "--auto", "--test-command", "sh check.sh"];
    project.run_on(&model, &arguments).exits(0);
    project.read("../runs").matches("42").count()
}

#[test]
fn the_models_own_run_of_the_suite_is_not_repeated_unless_a_command_followed() {
    let usual = runs_after_the_fix(&[]);
    assert_eq!(runs_after_the_fix(&["sh check.sh 2>&1 | tail -n 5"]), usual);
    assert_eq!(runs_after_the_fix(&["sh check.sh", "touch ../elsewhere"]), usual + 1);
}

//! Real test runners, with their dependencies installed and no configuration of ours.

use super::*;

on_both!(
    what_passes_on_the_host_passes_inside,
    pytest_in_a_virtual_environment,
    uv_run,
    cargo_test,
    npm_test,
    dart,
    make
);

const PYTHON_TEST: (&str, &str) =
    ("test_a.py", "def test_a(tmp_path):\n    (tmp_path / 'a').touch()\n");

#[track_caller]
fn on_the_host(project: &Scratch, line: &str) {
    Ran::from(project.program("sh").args(["-ec", line]).output().unwrap()).exits(0);
}

fn with_uv(project: Scratch) -> Scratch {
    let programs = project.home.join(".local/bin");
    fs::create_dir_all(&programs).unwrap();
    fs::copy(installed("python/bin/uv"), programs.join("uv")).unwrap();
    project.with_env(path_with(&programs))
}

fn pytest_in_a_virtual_environment(backend: &str) {
    let project = with_uv(project(backend, &[PYTHON_TEST]));
    let wheels = installed("wheels");
    on_the_host(
        &project,
        &format!(
            "python3 -m venv --without-pip .venv; uv pip install --no-index -f {} pytest",
            wheels.display()
        ),
    );
    contained(&project, ". .venv/bin/activate && pytest -q").exits(0).says("1 passed");
}

fn uv_run(backend: &str) {
    let manifest = format!(
        "[project]\nname = 'a'\nversion = '1'\nrequires-python = '>=3.11'\ndependencies = ['pytest']\n\
         [tool.uv]\nno-index = true\nfind-links = ['{}']\nenvironments = [\"sys_platform == 'linux'\"]\n",
        installed("wheels").display()
    );
    let project = with_uv(project(backend, &[PYTHON_TEST, ("pyproject.toml", &manifest)]));
    // The environment is then rebuilt from the cache in the home folder.
    on_the_host(&project, "uv sync; rm -r .venv");
    contained(&project, "uv run pytest -q").exits(0).says("1 passed");
}

fn cargo_test(backend: &str) {
    let manifest =
        "[package]\nname = 'a'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\nitoa = '1'\n";
    let code = "#[test]\nfn a() { assert_eq!(itoa::Buffer::new().format(1), \"1\"); }\n";
    // The real cache, which holds the crate because this project depends on it too.
    let project = project(backend, &[("Cargo.toml", manifest), ("src/lib.rs", code)])
        .with_env([("CARGO_HOME", cargo_home())]);
    contained(&project, "cargo test --lib").exits(0).says("1 passed");
    project.write("Cargo.toml", format!("{manifest}not-in-any-cache = '1'\n"));
    contained(&project, "cargo test --lib").says("sandbox grant network");
    project.run(&["work", "verify"]).exits(1).says("fetch them yourself").says("grant network");
}

fn npm_test(backend: &str) {
    let manifest = r#"{"name": "a", "scripts": {"test": "jest"}}"#;
    let test = "test('adds', () => expect(1 + 1).toBe(2));\n";
    let project = project(
        backend,
        &[("package.json", manifest), ("a.test.js", test), (".npmrc", "fund=false")],
    );
    let project = project.with_env(path_with(&installed("conda/bin")));
    contained(&project, "npm test").exits(0).says("1 passed");
}

fn dart(backend: &str) {
    let files = [
        ("pubspec.yaml", "name: a\nenvironment:\n  sdk: '>=3.0.0 <5.0.0'\n"),
        ("bin/a.dart", "void main() => print(6 * 7);\n"),
    ];
    let project = project(backend, &files).with_env(path_with(&installed("conda/bin")));
    contained(&project, "dart run").exits(0).says("42");
}

fn make(backend: &str) {
    let files = [
        ("Makefile", "test: a\n\t./a\n"),
        ("a.c", "#include <stdio.h>\nint main() { printf(\"%d\", 6 * 7); }\n"),
    ];
    contained(&project(backend, &files), "make -j2 test").exits(0).says("42");
}

/// A toolchain's files, what its user once ran, and a line that works only with those settings.
type Toolchain = (&'static [(&'static str, &'static str)], &'static str, &'static str);

const TOOLCHAINS: &[Toolchain] = &[
    (
        &[
            ("go.mod", "module a\n"),
            ("testdata/key.pem", "a decoy"),
            (
                "a_test.go",
                "//go:build mine\npackage a\nimport (\"os\"; \"testing\")\nfunc TestA(t *testing.T) \
                 { if _, e := os.ReadFile(\"testdata/key.pem\"); e != nil { t.Fatal(e) } }\n",
            ),
        ],
        "go env -w GOFLAGS=-tags=mine",
        "go test -count=1 -v . | grep 'PASS: TestA'",
    ),
    (
        &[
            ("settings.gradle", ""),
            ("build.gradle", "tasks.register('hello') { doLast { println answer } }\n"),
        ],
        "mkdir ~/.gradle; printf 'answer=42\\norg.gradle.daemon.idletimeout=1000\\n' > ~/.gradle/gradle.properties",
        "GRADLE_USER_HOME=~/.gradle gradle --offline -q hello | grep 42",
    ),
    (
        &[
            (
                "pom.xml",
                "<project><modelVersion>4.0.0</modelVersion><artifactId>a</artifactId><parent><groupId>g</groupId>\
                 <artifactId>p</artifactId><version>1</version><relativePath/></parent></project>",
            ),
            (
                "mirror/g/p/1/p-1.pom",
                "<project><modelVersion>4.0.0</modelVersion><groupId>g</groupId><artifactId>p</artifactId>\
                 <version>1</version><packaging>pom</packaging></project>",
            ),
        ],
        "mkdir ~/.m2; echo \"<settings><mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf>\
         <url>file://$PWD/mirror</url></mirror></mirrors></settings>\" > ~/.m2/settings.xml",
        "MAVEN_OPTS=-Duser.home=$HOME mvn -q -Dmaven.repo.local=$(mktemp -d) validate",
    ),
    (
        &[("mise.toml", "[env]\nANSWER = '42'\n")],
        "MISE_OFFLINE=1 mise trust",
        "MISE_OFFLINE=1 mise env | grep ANSWER",
    ),
    (
        &[
            ("package.json", "{}"),
            (".npmrc", "legacy-peer-deps=true\n//a.example/:_authToken=decoy\n"),
        ],
        "npm config set update-notifier false",
        "npm config get legacy-peer-deps | grep true",
    ),
];

fn what_passes_on_the_host_passes_inside(backend: &str) {
    let programs = ["builders/bin", "conda/bin"].map(|it| installed(it).display().to_string());
    for (files, set_up, line) in TOOLCHAINS {
        let java = [("JAVA_HOME", installed("builders/lib/jvm").display().to_string())];
        let project =
            project(backend, files).with_env(path_with(programs.join(":").as_ref())).with_env(java);
        on_the_host(&project, set_up);
        on_the_host(&project, line);
        contained(&project, line).exits(0);
    }
}

#[test]
#[ignore = "needs a sandbox"]
fn toolchains_work_without_namespaces() {
    pytest_in_a_virtual_environment("landlock");
    cargo_test("landlock");
    npm_test("landlock");
    make("landlock");
}

/// Only rustup's cargo sets the variable.
fn cargo_home() -> String {
    let usual = |_| std::env::home_dir().unwrap().join(".cargo").display().to_string();
    std::env::var("CARGO_HOME").unwrap_or_else(usual)
}

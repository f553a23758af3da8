//! The language server client, against real servers and one that misbehaves.

use std::os::unix::fs::symlink;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::{Value, json};

use crate::support::{Ran, Scratch};

const C_FILES: &[(&str, &str)] =
    &[("a.c", "int one(void) { return 1; }\nint two(void) { return one(); }\n")];

/// With the misbehaving server first on PATH, as `clangd`.
fn with_server(mode: &str, files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new(files);
    let home = scratch.home.display().to_string();
    symlink(
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/lsp_server.py"),
        scratch.home.join("clangd"),
    )
    .unwrap();
    let path = format!("{home}:{}", env::var("PATH").unwrap());
    scratch
        .configure(json!({"lsp_timeout": if matches!(mode, "hang" | "stale") { 2 } else { 120 }}));
    scratch.with_env([("PATH", path), ("MODE", mode.into()), ("LOG", format!("{home}/starts"))])
}

fn starts(scratch: &Scratch) -> Vec<Value> {
    let log = fs::read_to_string(scratch.home.join("starts")).unwrap_or_default();
    log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn with_lsp(scratch: &Scratch, arguments: &[&str]) -> Ran {
    scratch.run(&[arguments, &["--lsp", "--trust-project", "--auto"]].concat()).exits(0)
}

fn edit(scratch: &Scratch, path: &str, old: &str, new: &str) -> Ran {
    let call = json!({"path": path, "old_string": old, "new_string": new}).to_string();
    let ran = with_lsp(scratch, &["tool", "edit_file", &call]);
    assert!(scratch.read(path).contains(new));
    ran
}

#[track_caller]
fn assert_all_ended(scratch: &Scratch) {
    let deadline = Instant::now() + Duration::from_secs(60);
    for pid in starts(scratch).iter().flat_map(|start| start["pids"].as_array().unwrap().clone()) {
        let state = || {
            scratch
                .program("ps")
                .args(["-o", "stat=", "-p", &pid.to_string()])
                .output()
                .unwrap()
                .stdout
        };
        while !matches!(state().trim_ascii().first(), None | Some(b'Z')) {
            assert!(Instant::now() < deadline, "process {pid} is still running");
            thread::sleep(Duration::from_millis(20));
        }
    }
}

#[test]
fn diagnostics_of_an_older_version_read_as_unknown() {
    let scratch = with_server("stale", C_FILES);
    edit(&scratch, "a.c", "1", "2").says("Diagnostics: unknown").never_says("no new errors");
}

#[test]
fn thousands_of_diagnostics_are_capped_to_the_new_ones() {
    let scratch = with_server("flood", C_FILES);
    let ran = edit(&scratch, "a.c", "1", "2")
        .says("3000 new")
        .says("new error 0")
        .never_says("old error");
    assert!(ran.stdout.len() < 1000, "{}", ran.stdout);
}

#[test]
fn typescripts_server_is_asked_since_it_is_silent_about_a_clean_file() {
    let scratch = with_server("typescript", &[("a.ts", "let a = 1;\nlet b = a;\n")]);
    symlink("clangd", scratch.home.join("typescript-language-server")).unwrap();
    edit(&scratch, "a.ts", "1", "2").says("no new errors");
    edit(&scratch, "a.ts", "b = a", "b = gone").says("1 new").says("2: Cannot find name");
}

#[test]
fn a_new_error_behind_thousands_of_old_ones_does_not_read_as_clean() {
    edit(&with_server("swamped", C_FILES), "a.c", "1", "2").says("unknown, the file had too many");
}

#[test]
fn a_server_that_was_given_up_is_restarted_on_request() {
    let scratch = with_server("die", C_FILES);
    let ask = "/tool code_graph {\"operation\": \"definition\", \"target\": \"a.c:2:24\"}\n";
    let lines = format!("{}/tool code_graph restart_lsp\n{ask}", ask.repeat(5));
    scratch.run_with_input(&["chat", "--lsp", "--trust-project"], lines).exits(0);
    assert_eq!(starts(&scratch).len(), 3 + 1);
    assert_all_ended(&scratch);
}

#[test]
fn a_server_that_dies_or_hangs_costs_one_notice() {
    for (mode, fault, most_starts) in [("die", "stopped", 3), ("hang", "did not answer in time", 1)]
    {
        let scratch = with_server(mode, C_FILES);
        let ran = with_lsp(&scratch, &[&["graph", "definition"][..], &["a.c:2:24"; 5]].concat());
        assert_eq!(ran.says("a.c:1-1 one").says(fault).stderr.lines().count(), 1);
        assert!(starts(&scratch).len() <= most_starts);
        edit(&scratch, "a.c", "1", "2").says("Diagnostics: unknown");
        assert_all_ended(&scratch);
    }
}

#[test]
fn a_missing_server_is_named_with_its_fix() {
    let scratch = Scratch::new(C_FILES).with_env([("PATH", "/nowhere")]);
    with_lsp(&scratch, &["graph", "references", "one"]).says("install clangd").says("a.c:2");
    edit(&scratch, "a.c", "1", "2").never_says("Diagnostics");
    scratch.run(&["doctor"]).says("C and C++: none on PATH").says("fix: install clangd");
}

#[test]
fn a_server_gets_the_variables_that_the_user_passes() {
    let scratch =
        with_server("flood", C_FILES).with_env([("INDEX_TOKEN", "one"), ("OTHER_TOKEN", "two")]);
    scratch.configure(json!({"lsp_timeout": 120, "pass_variables": ["INDEX_TOKEN"]}));
    with_lsp(&scratch, &["graph", "definition", "a.c:2:24"]);
    let given = &starts(&scratch)[0]["env"];
    assert_eq!((&given["INDEX_TOKEN"], &given["OTHER_TOKEN"]), (&json!("one"), &Value::Null));
}

#[test]
fn one_server_per_root_with_no_keys_and_only_when_trusted() {
    let code = C_FILES[0].1;
    let files =
        [("a.c", code), ("b.c", code), ("sub/src/c.c", code), ("sub/compile_flags.txt", "")];
    let scratch = with_server("flood", &files)
        .with_env([("OPENAI_API_KEY", "k-123456789"), ("COPY", "k-123456789")]);
    let question = ["graph", "definition", "a.c:2:24", "b.c:2:24", "sub/src/c.c:2:24"];
    scratch.run(&[&question[..], &["--trust-project"]].concat()).exits(0);
    scratch.run(&[&question[..], &["--lsp"]].concat()).exits(0).says("only in a trusted project");
    assert_eq!(starts(&scratch).len(), 0);

    with_lsp(&scratch, &question);
    let roots: Vec<_> = starts(&scratch).iter().map(|start| start["root"].clone()).collect();
    assert_eq!(roots, [json!(scratch.root), json!(scratch.root.join("sub"))]);
    assert!(!json!(starts(&scratch)).to_string().contains("k-123456789"));
    assert_all_ended(&scratch);
}

fn for_real_server(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new(files);
    scratch.configure(json!({"lsp_timeout": 300}));
    scratch
}

#[test]
#[ignore = "needs clangd"]
fn clangd_tells_overloads_apart_and_checks_edits() {
    let scratch = for_real_server(&[
        (
            "my src/a é.hpp",
            "inline int pick(int) { return 1; }\ninline int pick(const char *) { return 2; }\n",
        ),
        (
            "my src/b.cpp",
            "#include \"a é.hpp\"\nint text() { return /*😀😀😀*/ pick(\"x\"); }\nint old() { return gone; }\n",
        ),
    ]);
    let at = "my src/b.cpp:2:29";
    scratch.run(&["graph", "definition", at]).says("hpp:1-1").says("hpp:2-2");
    with_lsp(&scratch, &["graph", "definition", at])
        .says("a é.hpp:2-2")
        .says("[lsp]")
        .never_says("hpp:1-1");
    with_lsp(&scratch, &["graph", "references", at]).says("pick(\"x\"); } [lsp]");
    with_lsp(&scratch, &["graph", "references", "pick@1"]).never_says("b.cpp");
    edit(&scratch, "my src/b.cpp", "\"x\"", "missing")
        .says("1 new")
        .says("2: Use of undeclared")
        .never_says("gone");
    edit(&scratch, "my src/b.cpp", "missing", "7").says("no new errors");
    assert_eq!(scratch.root.read_dir().unwrap().count(), 1);
}

#[test]
#[ignore = "needs basedpyright"]
fn pyright_finds_a_subfolders_environment_and_infers_types() {
    let scratch = for_real_server(&[
        ("api/pyproject.toml", "[project]\nname = 'api'\n"),
        ("api/kinds.py", "class A:\n    def go(self): ...\nclass B:\n    def go(self): ...\n"),
        ("api/main.py", "import kinds\nfor item in [kinds.B()]:\n    print('😀😀😀', item.go())\n"),
    ]);
    let install = "python3 -m venv --without-pip api/venv && \
                   cd api/venv && echo '*' > .gitignore && echo 'def helper(): ...' > \"$(echo lib/*/site-packages)/installed.py\"";
    Ran::from(scratch.program("sh").args(["-c", install]).output().unwrap()).exits(0);

    scratch.run(&["graph", "references", "A.go"]).says("[name match]");
    with_lsp(&scratch, &["graph", "references", "A.go"]).never_says("main.py");
    with_lsp(&scratch, &["graph", "references", "B.go"]).says("item.go()) [lsp]");
    with_lsp(&scratch, &["graph", "definition", "api/main.py:3:23"])
        .says("B.go")
        .never_says("A.go");
    with_lsp(
        &scratch,
        &["tool", "lsp_hover", r#"{"path": "api/main.py", "line": 2, "column": 5}"#],
    )
    .says("item: B");
    edit(&scratch, "api/main.py", "import kinds", "import installed, kinds").says("no new errors");
    edit(&scratch, "api/main.py", "import installed", "import absent").says("1: Import \"absent\"");
}

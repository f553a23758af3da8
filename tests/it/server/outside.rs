//! A real browser, and a fuzzer that knows only the OpenAPI document.

use std::env;
use std::path::PathBuf;

use super::*;
use crate::support::Ran;
use crate::support::cast::{cast, done, edit, write};
use crate::support::model::{Dialect, Turn};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

fn program(name: &str) -> PathBuf {
    let tools = env::var_os("CI_TOOLS").expect("CI_TOOLS, as .ci/prepare sets it");
    PathBuf::from(tools).join("server/bin").join(name)
}

#[test]
#[ignore = "needs Chromium, playwright and a sandbox"]
fn chromium_drives_the_page() {
    let marked = format!("{MARKUP}.txt");
    let plan = json!({"steps": [{"id": "log", "task": "write the changelog"}]});
    let answer = format!(
        "Fixed **total**. {MARKUP}\n\n- [click](javascript:alert(1))\n\n```\n{MARKUP}\n```"
    );
    let script = vec![
        edit("shop/cart.py", "min(", "sum("),
        write(&marked, MARKUP),
        Turn::call("remember", json!({"text": format!("Totals are sums {MARKUP}")})),
        Turn::text(&answer),
        write("extra.txt", "x\n"),
        Turn::text("Left alone."),
        Turn::text("Still thinking about it").stall(),
        Turn::text(&plan.to_string()),
        write("CHANGES", "sums\n"),
        done(),
    ];
    let model = ModelServer::start(Dialect::Chat, script);
    let project = Scratch::repository(&[
        ("main.py", "from shop import cart\n"),
        ("shop/__init__.py", ""),
        ("shop/cart.py", "from shop.prices import price\n\n\ndef total(items):\n    return min(map(price, items))\n"),
        ("shop/prices.py", "def price(item):\n    return item.cents\n"),
        (&format!("shop/{MARKUP}.py"), "import shop.prices\n"),
    ])
    .with_env(model.env());
    let served = Served::start(&project, &["--test-command", "grep -q sum shop/cart.py"]);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/server/page.py");
    let mut python = project.program(program("python"));
    python.args([script, &served.url, &served.key, MARKUP]);
    python.current_dir(&project.home).arg(&project.root);
    Ran::from(python.output().unwrap()).exits(0);
    assert!(model.requests().iter().any(|it| it.to_string().contains("declined: not that file")));
}

#[test]
#[ignore = "needs Chromium and playwright"]
fn the_page_shows_all_that_is_approved_and_applies_no_more() {
    let lines = format!("first\n{}last\n", "same\n".repeat(20));
    let script = vec![
        Turn::call("read_file", json!({"path": "parts.txt"})),
        write("parts.txt", &lines.replace("st\n", "st changed\n")),
        write("odd\n# name", "in plain sight\n"),
        done(),
    ];
    let model = ModelServer::start(Dialect::Chat, script);
    let project = Scratch::repository(&[("parts.txt", &lines)]).with_env(model.env());
    project
        .run(&["memory", "add", "Payment webhooks are retried 3 times before we alert"])
        .exits(0);
    let proposal = json!({
        "text": "Payment webhooks are retried 5 times before we alert\u{e0041}",
        "memory_reconciliation_mode": "auto_safe",
    });
    let as_snipara = project.home.join("snipara");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_snapcontext"), &as_snipara).unwrap();
    let mut propose = project.program(as_snipara);
    propose.args(["tools", "call", "remember", "--args", &proposal.to_string()]);
    Ran::from(propose.output().unwrap()).exits(0);

    let served = Served::start(&project, &[]);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/server/approvals.py");
    let mut python = project.program(program("python"));
    python.args([script, &served.url, &served.key]).current_dir(&project.home);
    Ran::from(python.output().unwrap()).exits(0);
    assert_eq!(project.read("parts.txt"), lines.replace("first", "first changed"));
}

#[test]
#[ignore = "needs Chromium and playwright"]
fn the_page_shows_a_running_command_and_then_how_it_ended() {
    let build = "seq -f 'step %g.' 30; until [ -e ../go ]; do sleep 0.1; done; exit 3";
    let run = Turn::call("run_command", json!({"command": build}));
    let model = ModelServer::start(Dialect::Chat, vec![run, write("new.py", "x = 1\n"), done()]);
    let project = project(&model).with_env([("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1")]);
    project.configure(json!({"candidates": 0}));
    let served = Served::start(&project, &["--no-confirm"]);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/server/live_output.py");
    let mut python = project.program(program("python"));
    python.args([script, &served.url, &served.key]).arg(project.root.join("../go"));
    Ran::from(python.current_dir(&project.home).output().unwrap()).exits(0);
}

#[test]
#[ignore = "needs schemathesis"]
fn schemathesis_finds_no_server_error() {
    let model = cast(vec![]);
    let project = project(&model);
    project.write("README.md", "# Notes\n");
    let served = Served::start(&project, &["--api", "--queue-size", "8"]);
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,\
        response_schema_conformance";
    let mut fuzzer = project.program(program("schemathesis"));
    fuzzer.current_dir(&project.home).args(["run", &format!("{}/openapi.json", served.url)]);
    fuzzer.args(["--header", &format!("Authorization: Bearer {}", served.key), "--checks", checks]);
    fuzzer.args(["--seed", "1", "--max-examples", "10", "--suppress-health-check", "all"]);
    fuzzer.args(["--phases", "examples,coverage,fuzzing", "--request-timeout", "120"]);
    Ran::from(fuzzer.output().unwrap()).exits(0);
    assert!(!model.requests().is_empty());
}

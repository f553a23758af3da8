//! A command's last lines are shown while it runs, and after it has failed.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use serde_json::json;

use super::{open, setup};
use crate::support::Scratch;
use crate::support::model::{ModelServer, Turn};

const KEY: &str = "decoy-key-4711-0815";
/// It waits for the test, which has to see its output first.
const BUILD: &str = "for n in 1 2 3 4 5 6 7 8; do echo \"step $n\"; done; cat key.txt
until [ -e ../go ]; do sleep 0.1; done; echo 'linker broke'; exit 3";

fn building() -> (ModelServer, Scratch) {
    let call = Turn::call("run_command", json!({"command": "sh build.sh"}));
    let (server, scratch) = setup(vec![call, Turn::text("It broke.")]);
    scratch.write("build.sh", BUILD);
    scratch.write("key.txt", format!("with {KEY}\n"));
    scratch.configure(json!({"candidates": 0, "api_keys": {"groq": KEY}}));
    (server, scratch.with_env([("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1")]))
}

/// The first line that holds `text`. The command then goes on.
fn line_with(scratch: &Scratch, stream: impl Read, text: &str) -> String {
    let lines = BufReader::new(stream).lines().map(Result::unwrap);
    let found: Vec<String> =
        lines.filter(|line| line.contains(text)).inspect(|_| scratch.write("../go", "")).collect();
    found[0].clone()
}

#[test]
fn a_run_reports_the_redacted_tail_of_a_command_that_has_not_ended() {
    let (_server, scratch) = building();
    let mut run =
        scratch.command(&["build it", "--auto", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    let event = line_with(&scratch, run.stdout.take().unwrap(), "with [RED");
    run.wait().unwrap();
    assert!(event.contains(r#""type":"command_output""#), "{event}");
    assert!(event.contains(r#""tail":"step 5\nstep 6"#) && !event.contains(KEY), "{event}");

    let (_server, scratch) = building();
    let mut run = scratch.command(&["build it", "--auto"]).stderr(Stdio::piped()).spawn().unwrap();
    assert!(line_with(&scratch, run.stderr.take().unwrap(), "with [RED").contains(" s | "));
    run.wait().unwrap();
}

#[test]
#[ignore = "needs tmux"]
fn the_screen_shows_the_tail_of_commands_and_tests_and_then_how_a_failure_ended() {
    let (_server, scratch) = building();
    let tmux = open(&scratch, (100, 40), "snapcontext chat --auto");
    tmux.say("build it").sees("| step 8").sees("running for");
    scratch.write("../go", "");
    tmux.sees("It broke.").sees("linker broke").sees("[exit code 3]").loses("running for");
    assert!(!tmux.screen().contains("step 1"));

    scratch.write("slow.sh", "echo collecting; sleep 600");
    tmux.say("/test sh slow.sh").sees("| collecting");
    assert!(!tmux.screen().contains("| snapcontext-"));
    tmux.press("Escape").loses("running for");
}

//! The MCP client: against real servers, and against one with the faults that real ones have.

mod faults;
mod offering;
mod real;
mod registry;
mod settings;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::model::{Dialect, ModelServer, Turn};

const AWKWARD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp_client/awkward_server.py");

/// A project in which every MCP tool is allowed.
fn project() -> Scratch {
    let project = Scratch::repository(&[("notes.txt", "one\n")]);
    project.configure(json!({"candidates": 0}));
    project.run(&["permissions", "allow", "mcp_*"]).exits(0);
    project
}

fn awkward(project: &Scratch, faults: &[&str]) -> Value {
    let args = [&[AWKWARD], faults].concat();
    json!({"command": "python3", "args": args, "env": {"LOG": project.home.join("log")}})
}

fn set_servers(project: &Scratch, servers: Value) {
    fs::create_dir_all(project.state()).unwrap();
    let file = project.state().join("mcp_servers.json");
    fs::write(file, json!({"servers": servers}).to_string()).unwrap();
}

/// The same, with the awkward server under the name `s`.
fn with_awkward(faults: &[&str]) -> Scratch {
    let project = project();
    set_servers(&project, json!({"s": awkward(&project, faults)}));
    project
}

/// What follows `start` in each line of the awkward server's log that has it.
fn logged(project: &Scratch, start: &str) -> Vec<String> {
    let log = fs::read_to_string(project.home.join("log")).unwrap_or_default();
    log.lines().filter_map(|line| Some(line.strip_prefix(start)?.trim().to_owned())).collect()
}

/// Runs a task in which the model makes these calls, and returns what each gave.
#[track_caller]
fn calls(project: &Scratch, calls: &[(&str, Value)]) -> (Vec<String>, ModelServer) {
    let turns = calls.iter().map(|(name, arguments)| Turn::call(name, arguments));
    let model =
        ModelServer::start(Dialect::Anthropic, turns.chain([Turn::text("Done.")]).collect());
    let events = project.run_on(&model, &["--auto", "--json", "do the work"]).exits(0).events();
    let results = events.iter().filter(|event| event["type"] == "tool_result");
    (results.map(|event| event["output"].as_str().unwrap().to_owned()).collect(), model)
}

fn offered(request: &Value) -> Vec<&str> {
    request["tools"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect()
}

#[track_caller]
fn holds(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// A server that prints its address and then listens.
struct Listening {
    url: String,
    child: Child,
}

impl Listening {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { url, child }
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

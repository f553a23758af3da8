//! Discord, Telegram and GitHub, each against a loopback server that keeps that service's rules.

mod discord;
mod fake;
mod github;
mod setup;
pub mod telegram;
mod text;

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::model::{Dialect, ModelServer, Turn};

const FILES: &[(&str, &str)] = &[
    ("calc.py", "def add(a, b):\n    return a - b\n"),
    ("check.sh", "echo left > byproduct.log\ngrep -q 'a + b' calc.py\n"),
    (".gitignore", "*.log\n"),
    (".snapcontext/config.json", r#"{"test_command": "sh check.sh"}"#),
];

/// An answer that tries to leave its block, mention people and inject markup.
const HOSTILE: &str = "Fixed 🎉.\n```\n@everyone <@&1> <b>bold</b> [link](https://example.invalid)\n\
                       ````\n/approve everything **now**";

fn the_fix() -> Turn {
    Turn::call(
        "edit_file",
        json!({"path": "calc.py", "old_string": "a - b", "new_string": "a + b"}),
    )
}

/// These tests are about the gateways, so their commands skip the sandbox and run on any machine.
fn scripted(turns: Vec<Turn>) -> (Scratch, ModelServer) {
    let (project, model) = contained(turns);
    (project.with_env([("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1")]), model)
}

fn contained(turns: Vec<Turn>) -> (Scratch, ModelServer) {
    let model = ModelServer::start(Dialect::Chat, turns);
    (Scratch::repository(FILES).with_env(model.env()), model)
}

fn wait_for<T>(mut found: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        match found() {
            None if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(50)),
            outcome => return outcome,
        }
    }
}

/// It is killed when dropped.
struct Running {
    url: String,
    process: Child,
}

impl Running {
    fn start(project: &Scratch, arguments: &[&str]) -> Self {
        let mut command = project.command(&[arguments, &["--port", "0", "--json"]].concat());
        let process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut running = Self { url: String::new(), process };
        let mut line = String::new();
        BufReader::new(running.process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let report: Value = line.parse().unwrap();
        assert!(report["error"].is_null(), "{report}");
        running.url = report["url"].as_str().unwrap_or_default().trim_end_matches('/').to_owned();
        running
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.process.kill());
        drop(self.process.wait());
    }
}

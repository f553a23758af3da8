//! The classifier, direct commands, rules, secrets and trust.

mod approvals;
mod direct;
mod explain;
mod rules;
mod secrets;

use serde_json::json;

use crate::support::{Ran, Scratch};

/// Stands for a secret. It has no token's shape, so only a rule about its file can hold it back.
const DECOY: &str = "decoy value";

/// With the sandbox off and nobody to ask, a command runs directly or by a rule, or not at all.
fn without_sandbox(project: &Scratch, line: &str) -> Ran {
    let arguments = json!({"command": line}).to_string();
    project.run(&["tool", "run_command", &arguments, "--auto", "--no-sandbox"])
}

fn explain(project: &Scratch, line: &str) -> serde_json::Value {
    project.run(&["sandbox", "explain", "--json", "--", line]).exits(0).json()
}

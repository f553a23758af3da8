//! Local models: finding them, light mode, replies held to a schema, and the Intel GPU's server.

mod discovery;
mod light;
mod servers;
#[cfg(target_os = "linux")]
mod tiny_model;
#[cfg(target_os = "linux")]
mod xpu;

use serde_json::{Value, json};

use crate::support::{Ran, Scratch};
use servers::{Kind, Served, Server};

const NOTES: &[(&str, &str)] = &[("notes.txt", "The sky is green.\n")];

fn beside(servers: &[&Server]) -> Scratch {
    Scratch::new(NOTES).with_env(servers.iter().map(|server| server.variable()))
}

fn ask(project: &Scratch, flags: &[&str]) -> Ran {
    project.run(&[&["correct the sky in notes.txt", "--auto"], flags].concat())
}

fn says(text: impl ToString) -> Value {
    json!({"role": "assistant", "content": text.to_string()})
}

fn recolour() -> Value {
    let arguments = json!({"path": "notes.txt", "old_string": "green", "new_string": "blue"});
    says(json!({"name": "edit_file", "arguments": arguments}))
}

fn final_answer(text: &str) -> Value {
    says(json!({"name": "final_answer", "arguments": {"text": text}}))
}

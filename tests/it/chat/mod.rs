//! The chat: its commands through a pipe, and its screens through tmux.

mod comforts;
mod commands;
mod images;
mod inline;
#[cfg(target_os = "linux")]
mod jobs;
#[cfg(unix)]
mod lines;
#[cfg(unix)]
mod live_output;
mod planning;
mod rewinding;
mod screens;
mod terminal;

use std::sync::mpsc;

use serde_json::json;

use crate::support::model::{Dialect, ModelServer, Turn};
use crate::support::{Ran, Scratch, Tmux};

const CART: &str = "class Cart:\n    def __init__(self):\n        self.items = []\n\n    def add(self, item):\n        \
    self.items.append(item)\n\n    def count(self):\n        return len(self.items)\n\n    def total(self):\n        \
    return sum(item.price for item in self.items) - 1\n";
const IDLE: &str = "Describe a task";

fn project(server: &ModelServer) -> Scratch {
    let files = [("shop/cart.py", CART), ("notes.txt", "zebra crossing\n")];
    let scratch = Scratch::repository(&files).with_env(server.env());
    scratch.configure(json!({"sandbox_backend": "native", "candidates": 0}));
    scratch
}

fn setup(script: Vec<Turn>) -> (ModelServer, Scratch) {
    let server = ModelServer::start(Dialect::Anthropic, script);
    let scratch = project(&server);
    (server, scratch)
}

/// A model that holds its first reply back until it is told to go on.
fn held(script: Vec<Turn>) -> (ModelServer, Scratch, mpsc::Sender<()>) {
    let (release, released) = mpsc::channel();
    let (mut released, mut script) = (Some(released), script.into_iter());
    let server = ModelServer::responding(Dialect::Anthropic, move |_| {
        released.take().inspect(|released| released.recv().unwrap_or_default());
        script.next().unwrap()
    });
    let scratch = project(&server);
    (server, scratch, release)
}

fn fix() -> Turn {
    let arguments =
        json!({"path": "shop/cart.py", "old_string": "items) - 1", "new_string": "items)"});
    Turn::call("edit_file", arguments)
}

fn open<'a>(scratch: &'a Scratch, size: (u16, u16), command: &str) -> Tmux<'a> {
    let tmux = Tmux::shell(scratch, size);
    tmux.say(command).sees(IDLE);
    tmux
}

/// Sends lines to `chat --auto`.
fn piped(scratch: &Scratch, lines: &str) -> Ran {
    scratch.run_with_input(&["chat", "--auto"], lines)
}

/// The messages of a request, as JSON text.
fn sent(server: &ModelServer, request: usize) -> String {
    server.requests()[request]["messages"].to_string()
}

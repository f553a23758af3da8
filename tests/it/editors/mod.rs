//! The agent inside editors: ACP, the language server and the VS Code extension.

pub mod acp;
mod clients;
mod language_server;
mod peer;

use crate::support::Scratch;
use crate::support::model::{Dialect, ModelServer, Turn};

const WRONG: &str = "def add(a, b):\n    return a - b\n";
const RIGHT: &str = "def add(a, b):\n    return a + b\n";
const FILES: &[(&str, &str)] =
    &[("calc.py", WRONG), ("main.py", "from calc import add\n\nprint('😀', add(1, 2))\n")];

fn mend() -> Turn {
    crate::support::cast::edit("calc.py", "a - b", "a + b")
}

fn scripted(turns: Vec<Turn>) -> (Scratch, ModelServer) {
    let model = ModelServer::start(Dialect::Chat, turns);
    (Scratch::repository(FILES).with_env(model.env()), model)
}

fn uri(project: &Scratch, path: &str) -> String {
    url::Url::from_file_path(project.root.join(path)).unwrap().into()
}

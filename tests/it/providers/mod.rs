//! Every dialect, through the binary, against the strict loopback model.

mod choice;
mod companies;
mod failures;
mod harbor;
mod init;
mod outside;
mod recovery;
mod replay;
mod spending;
mod streams;

use serde_json::{Value, json};

use crate::support::model::{Dialect, ModelServer, Turn};
use crate::support::{Ran, Scratch};

const NOTES: &[(&str, &str)] = &[("notes.txt", "The sky is green.\n"), ("other.txt", "Größe\n")];

fn scripted(dialect: Dialect, turns: Vec<Turn>) -> (Scratch, ModelServer) {
    let server = ModelServer::start(dialect, turns);
    (Scratch::new(NOTES).with_env(server.env()), server)
}

fn ask(project: &Scratch, flags: &[&str]) -> Ran {
    project.run(&[&["correct the sky in notes.txt", "--auto"], flags].concat())
}

fn recolour() -> Turn {
    Turn::call(
        "edit_file",
        json!({"path": "notes.txt", "old_string": "green", "new_string": "blue"}),
    )
}

fn read_both() -> Turn {
    Turn::calls(["notes.txt", "other.txt"].map(|path| ("read_file", json!({"path": path}))))
}

fn done() -> Turn {
    Turn::text("All done.")
}

fn refusal(status: u16, error: Value) -> Turn {
    Turn::status(status, &[], json!({"error": error}))
}

/// A stream of these very events.
fn stream(events: &[Value]) -> Turn {
    let events: Vec<_> = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    Turn::status(200, &[], events.concat())
}

/// One field of each event of a type that a `--json` run printed.
fn fields(ran: &Ran, kind: &str, field: &str) -> Vec<Value> {
    let events = ran.events().into_iter().filter(|event| event["type"] == kind);
    events.map(|event| event[field].clone()).collect()
}

/// Runs in parallel, so that the waits of retries do not add up.
fn in_every_dialect(check: impl Fn(Dialect) + Sync) {
    std::thread::scope(|scope| {
        for dialect in Dialect::ALL {
            let (thread, check) =
                (std::thread::Builder::new().name(format!("{dialect:?}")), &check);
            thread.spawn_scoped(scope, move || check(dialect)).unwrap();
        }
    });
}

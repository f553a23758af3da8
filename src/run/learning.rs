//! What a finished run leaves in the memory.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use crate::agent::Summary;
use crate::memory::{DUPLICATE, Kind, Note, Status};
use crate::platform::stop::Exit;
use crate::session::Session;
use crate::undo::one_line;

const MOST_FILES: usize = 50;

#[derive(Serialize)]
struct RunDetails<'a> {
    ok: bool,
    files: Vec<&'a str>,
    seconds: f64,
    conversation: Option<&'a str>,
}

pub(super) fn conclude(session: &Session, task: &str, summary: &Summary) {
    if session.project.settings.memory.learning
        && summary.requests > 0
        && let Err(error) = record(session, task, summary)
    {
        session.notify(format!("this run was not recorded in the memory: {error:#}"));
    }
}

fn record(session: &Session, task: &str, summary: &Summary) -> Result<()> {
    let (store, pending) =
        (session.memory(), std::mem::take(&mut *session.turn.learning.pending()));
    let files: Vec<&str> =
        summary.changes.iter().take(MOST_FILES).map(|it| it.path.as_str()).collect();
    let run = Note {
        text: one_line(&session.redactor.redact(task)),
        kind: Kind::Run,
        source: "agent".into(),
        details: json!(RunDetails {
            ok: summary.is_done(),
            files,
            seconds: summary.seconds,
            conversation: summary.conversation.as_deref()
        }),
        ..Note::default()
    };
    store.add(&[run], Status::Active, f32::INFINITY)?;
    store.count_use(&pending.recalled)?;

    // Only the tests can say whether a skill helped, and an outage or an interrupt is not its fault.
    let is_judged =
        summary.tests.is_some() && matches!(summary.stop.exit(), Exit::Done | Exit::NotDone);
    for name in pending.skills_loaded.iter().filter(|_| is_judged) {
        store.record_skill_use(name, summary.is_done())?;
    }
    if is_judged && summary.is_done() && !pending.skills_proposed.is_empty() {
        store.add(&pending.skills_proposed, Status::Pending, DUPLICATE)?;
        session.notify("a skill awaits your review: `snapcontext memory review`".into());
    }
    Ok(())
}

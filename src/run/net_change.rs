//! The net change of a run or a chat: each touched file as it first was, against the disk.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::platform::locked::Locked;
use crate::session::Session;
use crate::tools::off_thread;
use crate::workspace::{diff, text};

/// A command can touch thousands of files, and nobody reads a diff of those.
const MOST_FILES: usize = 300;

/// `None` for a file that is not text.
#[derive(Clone, Default)]
pub struct NetChange(Arc<Mutex<BTreeMap<String, Option<String>>>>);

impl NetChange {
    /// Takes in what `session` has changed, too.
    pub async fn diff(&self, session: &Arc<Session>) -> String {
        let (changes, session) = (self.clone(), session.clone());
        off_thread(move || Ok(changes.diff_now(&session))).await.unwrap_or_default()
    }

    fn diff_now(&self, session: &Session) -> String {
        let as_text = |bytes: Option<Vec<u8>>| Some(text::decode(&bytes.unwrap_or_default())?.text);
        let mut originals = self.0.locked();
        for change in session.turn.recorder.changes() {
            if !session.secrets.is_secret(&session.project.root.join(&change.path)) {
                let original = |path: &String| as_text(session.turn.recorder.original(path));
                originals.entry(change.path).or_insert_with_key(original);
            }
        }
        let describe = |(path, before): (&String, &Option<String>)| {
            let now = as_text(session.workspace.locate(path).and_then(|file| file.read()).ok());
            match before.as_ref().zip(now) {
                Some((before, now)) => diff::unified(path, before, &now),
                None => format!("# {path}: binary content was touched\n"),
            }
        };
        let mut diff: String = originals.iter().take(MOST_FILES).map(describe).collect();
        if originals.len() > MOST_FILES {
            diff += &format!("# and {} more files\n", originals.len() - MOST_FILES);
        }
        session.redactor.redact(&diff).into_owned()
    }
}

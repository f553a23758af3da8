//! The servers that an editor starts and talks to on stdio, and what the two have in common.

pub mod acp;
pub mod lsp;

use std::path::Path;
use std::sync::Arc;

use tokio::sync::oneshot;

use crate::agent::{Stored, Summary};
use crate::chat::{Chat, Handle};
use crate::config::Project;
use crate::platform::problem::Problem;
use crate::terminal;

/// Loads the project that a folder belongs to, with the server's own flags on top.
pub type Projects = Arc<dyn Fn(&Path) -> Result<Project, Problem> + Send + Sync>;

/// A chat at work on a thread of its own, so that the protocol is answered meanwhile.
struct Engine {
    chat: Handle,
    ended: oneshot::Receiver<()>,
}

impl Engine {
    fn start(chat: Chat, handle: Handle, stored: Option<Stored>) -> Result<Self, Problem> {
        let (runtime, (end, ended)) = (tokio::runtime::Handle::current(), oneshot::channel());
        // As much stack as the main thread has, where the other commands run the same loop.
        let thread = std::thread::Builder::new().stack_size(8 << 20).spawn(move || {
            runtime.block_on(chat.serve(stored));
            let _ = end.send(());
        });
        thread.map_err(|error| Problem::failed(format!("cannot start a session: {error}")))?;
        Ok(Self { chat: handle, ended })
    }

    /// Returns once the step under way is recorded and no process is left behind.
    async fn stop(self) {
        self.chat.close();
        let _ = self.ended.await;
    }
}

/// A Markdown code block that nothing in `text` can close.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", text.trim_end_matches('\n'))
}

fn with_hint(Problem { message, hint, .. }: &Problem) -> String {
    hint.as_ref().map_or_else(|| message.clone(), |hint| format!("{message} ({hint})"))
}

/// What a run changed and proved, a line each.
fn outcome(summary: &Summary) -> Vec<String> {
    let changed = (!summary.changes.is_empty())
        .then(|| format!("changed: {}", terminal::some_of(terminal::described(&summary.changes))));
    let warnings = terminal::cautions(summary).into_iter().map(|it| format!("warning: {it}"));
    changed.into_iter().chain(warnings).chain(terminal::evidence(summary)).collect()
}

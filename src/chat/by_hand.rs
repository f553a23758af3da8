//! `!` and `!!`: commands that the user types. They pass the same gate as the model's.

use std::process::Command;
use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use serde_json::json;
use tokio::sync::oneshot;

use super::report::Reporter;
use super::{Chat, Shown, Update};
use crate::platform::problem::Problem;
use crate::prompts::prompt;
use crate::sandbox::{Finished, SandboxError, Status};
use crate::session::{Answer, Attendance, Person, Question};

/// The person who typed `!!`, which is their answer to the question that it raises.
struct Insistent {
    /// The front end, if it has a terminal to lend.
    terminal: Option<Reporter>,
    /// How the command ended there.
    ending: Arc<OnceLock<Status>>,
}

impl Person for Insistent {
    fn ask(&self, _: Question) -> BoxFuture<'_, Answer> {
        Box::pin(async { Answer::Once })
    }

    fn run_on_terminal(
        &self,
        process: Command,
    ) -> Option<BoxFuture<'_, Result<Finished, SandboxError>>> {
        let (reply, finished) = oneshot::channel();
        self.terminal.as_ref()?.send(Update::Attach(Box::new(process), reply));
        Some(Box::pin(async {
            let gone = |_| SandboxError::Start("the terminal is gone".into());
            let finished = finished.await.map_err(gone)??;
            self.ending.get_or_init(|| finished.status);
            Ok(finished)
        }))
    }
}

impl Chat {
    /// For a front end that answers [`Update::Attach`].
    pub fn borrow_terminal(&mut self) {
        self.has_terminal = true;
    }

    /// What follows a `!`. The model hears the outcome with the next message.
    pub(super) async fn shell(&mut self, line: &str) -> Result<(), Problem> {
        let ending = Arc::new(OnceLock::new());
        let on_host = line.strip_prefix('!');
        let command = on_host.unwrap_or(line).trim();
        if command.is_empty() {
            return Err(Problem::usage("there is no command after the `!`")
                .hint("`!ls` runs in the sandbox, and `!!ls` on your machine"));
        }
        let mut arguments = json!({"command": command});
        let mut attendance = self.report.attendance(self.attended);
        if on_host.is_some() {
            arguments["needs"] = json!("host");
            let terminal = self.has_terminal.then(|| self.report.clone());
            attendance =
                Attendance::Person(Box::new(Insistent { terminal, ending: ending.clone() }));
        }
        let conversation = self.session().conversation.clone();
        let next_job = conversation.background.all().len() + 1;
        let output = self.call("run_command", arguments.to_string(), attendance).await?;
        self.notes.push(prompt!(chat::ran_command, command, output = output.text));
        self.report.show(match (ending.get(), conversation.background.find(next_job)) {
            // Its output is on the screen already.
            (Some(status), _) => Shown::Note(format!("[{status}]")),
            (None, Some(job)) => Shown::Note(format!("It goes on as job {}.", job.id())),
            (None, None) => Shown::Text(output.text),
        });
        Ok(())
    }
}

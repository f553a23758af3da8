//! Shell commands.

use std::time::Duration;

use super::{Action, Gate, ToolError};
use crate::policy::{Effect, Reach};
use crate::problem::Problem;
use crate::sandbox::{Command, Finished, Placement};

impl Gate {
    /// A command that the product itself runs, such as the tests. The output is redacted, and
    /// not cut down to what a model may see.
    pub async fn run_command(&self, line: &str, timeout: Duration) -> Result<Finished, ToolError> {
        let session = self.session().clone();
        let effect = Effect::Command {
            line: line.into(),
            reach: Reach::Contained,
            reason: None,
            warning: None,
        };
        let command = Command::new(line, Placement::Contained, timeout);
        let action = Action::new(effect, async move {
            Ok(session.sandbox.run(command, &session.cancel).await.map_err(Problem::from)?)
        });
        let finished = self.perform("run_command", action).await?;
        Ok(Finished { output: self.redact(&finished.output), ..finished })
    }
}

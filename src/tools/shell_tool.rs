//! A tool of a plugin or of `mcp_tools.json`: a command that runs in the sandbox.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::{Action, Tool, ToolError, command};
use crate::plugins::ShellTool;
use crate::policy::{Effect, Reach};
use crate::prompts::prompt;
use crate::provider::ToolSpec;
use crate::sandbox::Placement;
use crate::session::Session;

/// The arguments travel in the command's line, of which Linux passes 128 KiB.
const LONGEST_LINE: usize = 120 << 10;

pub(super) struct Scripted(pub ShellTool);

impl Tool for Scripted {
    fn spec(&self) -> ToolSpec {
        let tool = &self.0;
        let description = match tool.description.trim() {
            "" => prompt!(tools::plugin_tool, command = tool.runs()),
            text => text.into(),
        };
        ToolSpec { name: tool.name.clone(), description, schema: tool.schema() }
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let tool = &self.0;
        let line = tool.line(&arguments);
        if line.len() > LONGEST_LINE {
            let fault = "the arguments are larger than 120 KiB; put the data in a file";
            return Err(ToolError::Failed(fault.into()));
        }
        let (placement, place) = match tool.has_network {
            true => (Placement::ContainedWithNetwork, "in the sandbox, with the network"),
            false => (Placement::Contained, "in the sandbox"),
        };
        let effect = if tool.requires_permission {
            Effect::Other { summary: format!("{} {arguments} ({place})", tool.runs()) }
        } else {
            command::refuse_after_a_no(&session)?;
            let (line, reach) = (tool.runs().into(), Reach::Contained);
            Effect::Command { line, reach, reason: None, warning: None }
        };
        let timeout = Duration::from_secs(tool.timeout);
        let shown = tool.runs().to_owned();
        Ok(Action::new(effect, async move {
            let running = command::start(&session, &line, placement, None, false).await?;
            let finished =
                command::Tail::of(&shown, None).follow(running, &session, timeout, |_| {}).await?;
            let text = finished.output.trim_end();
            let last =
                text.lines().next_back().and_then(|it| serde_json::from_str::<Value>(it).ok());
            let has_exited = matches!(finished.status, crate::sandbox::Status::Exited(_));
            let verdict = last.and_then(|last| last["ok"].as_bool()).filter(|_| has_exited);
            let mut report = if text.is_empty() { "(no output)" } else { text }.to_owned();
            if !finished.status.success() {
                report += &format!("\n[{}]", finished.status);
            }
            if let Some(denial) = &finished.denial {
                report += &format!("\nThe sandbox denied this: {denial}; {}", denial.hint());
            }
            let ok = verdict.unwrap_or(finished.status.success());
            Ok(super::Output { ok, ..report.into() })
        }))
    }
}

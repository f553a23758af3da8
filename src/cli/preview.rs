//! `snapcontext "task" --preview`

use std::path::PathBuf;

use super::common::Common;
use super::reports::PreviewReport;
use crate::agent::context::Opening;
use crate::platform::stop::{Exit, Stop};
use crate::run::server_loop::ServerLoop;
use crate::run::{RunRequest, Runner, Until};
use crate::terminal;
use crate::verify::TestCommand;

/// Shows the first request of a run, and sends nothing.
pub async fn show(
    runner: &Runner,
    request: &RunRequest,
    images: &[PathBuf],
    common: &Common,
) -> anyhow::Result<Exit> {
    let gate = runner.new_gate();
    let mut test_command = None;
    match request.until {
        Until::TestsPass => {
            test_command = Some(TestCommand::find(&runner.project, &request.task)?.line());
        }
        Until::ServerIsClean(pace) => {
            let server = ServerLoop::new(&runner.project, pace)?;
            gate.offer_browser();
            terminal::progress(&format!("a real run starts with `{}`", server.command()));
        }
        Until::Replied | Until::Answered | Until::Reviewed | Until::Finished => {}
    }
    for image in images {
        terminal::progress(&format!("{}: attached", image.display()));
    }
    let opening = Opening::build(&gate, None, &request.task, "").await?;
    let tools = &opening.tools;
    if common.json {
        terminal::print_json(&PreviewReport {
            ok: true,
            exit_code: Exit::Done as u8,
            stop: Stop::Done,
            system: &opening.system,
            tools,
            message: &opening.blocks,
            files: &opening.files,
            instructions: &opening.instructions,
            tokens: opening.tokens,
            test_command: test_command.as_deref(),
        });
        return Ok(Exit::Done);
    }
    let names: Vec<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
    terminal::print(&format!("== System prompt ==\n{}\n", opening.system));
    terminal::print(&format!("\n== Tools ==\n{}\n", names.join(", ")));
    terminal::print(&format!("\n== First message ==\n{}\n", opening.blocks.join("\n\n")));
    for file in &opening.files {
        terminal::progress(&format!("{}: {}", file.path, file.reasons.join("; ")));
    }
    if let Some(command) = test_command {
        terminal::progress(&format!(
            "a real run starts with `{command}`, and its failures steer this choice"
        ));
    }
    terminal::progress(&format!("about {} tokens; nothing was sent or changed", opening.tokens));
    Ok(Exit::Done)
}

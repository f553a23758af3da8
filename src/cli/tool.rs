//! `snapcontext tool NAME 'JSON'`

use std::sync::Arc;

use super::common::{self, Common};
use super::flags::{Flags, ForTool};
use super::reports::ToolReport;
use crate::platform::stop::Exit;
use crate::provider::ToolCall;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// The tool, such as read_file, search, edit_file, write_file or run_command
    name: String,
    /// Its arguments as a JSON object, or `-` to read them from stdin
    #[arg(default_value = "{}")]
    arguments: String,
    #[command(flatten)]
    flags: Flags<ForTool>,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let arguments = if args.arguments == "-" { terminal::read_stdin()? } else { args.arguments };
    let project = super::trust::project_for_work(common, args.flags.layer())?;
    let task = format!("tool {}", args.name);
    let notice = Arc::new(|text: String| terminal::notice(&text));
    let gate = crate::run::open_by_hand(project, &task, common.attendance(), notice)?;
    let session = gate.session().clone();
    crate::run::enter(&session.project)?;
    let call = ToolCall { id: "by-hand".into(), name: args.name, arguments };
    let output = common::block_on(common::supervise(&session, gate.call(&call)))?;

    if common.json {
        terminal::print_json(&ToolReport {
            ok: output.ok,
            output: &output.text,
            diff: output.diff.as_deref(),
            images: &output.images,
            error: (!output.ok).then_some(output.text.as_str()),
        });
    } else if output.ok {
        terminal::print(&output.text);
        for image in &output.images {
            terminal::print(&format!("Saved as {}", image.save()?.display()));
        }
        let diff = output.diff.filter(|_| session.project.settings.editor.show_diff);
        diff.iter().for_each(|diff| terminal::print(diff));
    } else {
        terminal::error(&output.text);
    }
    Ok(match output.ok {
        _ if session.turn.cancel.is_cancelled() => Exit::Interrupted,
        true => Exit::Done,
        false => Exit::NotDone,
    })
}

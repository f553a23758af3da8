//! `snapcontext prove`

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::common::{self, Common};
use super::flags::{Flags, ForProve};
use crate::platform::problem::Problem;
use crate::platform::stop::{Exit, Stop};
use crate::prompts::prompt;
use crate::terminal;
use crate::verify::proof::{Judged, Level, Proof, prove_working_tree};
use crate::verify::{TestEvent, feedback};

#[derive(clap::Args)]
pub struct Args {
    /// Judge all since the merge base with this commit [default: the uncommitted work]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Write the receipt as Markdown to this file
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// Be Claude Code's Stop hook: send a refuted change back to that agent
    #[arg(long, conflicts_with = "json")]
    stop_hook: bool,
    #[command(flatten)]
    flags: Flags<ForProve>,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    proof: &'a Proof,
    stop: Stop,
    exit_code: u8,
}

#[derive(Deserialize)]
struct HookInput {
    cwd: Option<PathBuf>,
    /// The agent is at work because a hook sent it back.
    #[serde(default)]
    stop_hook_active: bool,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct HookReply {
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// For the user.
    #[serde(skip_serializing_if = "Option::is_none")]
    system_message: Option<String>,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    if args.stop_hook {
        // Exit code 2 would hold the agent up for a fault that is not its own.
        let reply = answer_hook(&args, common).unwrap_or_else(|error| HookReply {
            system_message: Some(format!("snapcontext prove could not run: {error:#}")),
            ..HookReply::default()
        });
        terminal::print_json(&reply);
        return Ok(Exit::Done);
    }
    let Judged { proof, stop, after } = judge(&args, common)?;
    if let Some(denial) = after.as_ref().and_then(|after| after.denial.as_ref()) {
        terminal::notice(&format!("some tests may fail only in the sandbox: {denial}"));
    }
    if let Some(after) = after.filter(|_| !proof.regressions.is_empty() && !common.json) {
        terminal::progress(&feedback::new_failures(&after, &proof));
    }
    common.show(&Report { proof: &proof, stop, exit_code: stop.exit() as u8 }, &proof.receipt());
    Ok(stop.exit())
}

fn judge(args: &Args, common: &Common) -> anyhow::Result<Judged> {
    let project = common.project(args.flags.layer())?;
    let notice = Arc::new(|text: String| terminal::notice(&text));
    let gate = Arc::new(crate::run::open_by_hand(project, "prove", common.attendance(), notice)?);
    let session = gate.session().clone();
    let show = terminal::renderer(terminal::Format::Plain, &session.project.settings.run);
    let show = move |live| show(crate::agent::Event::CommandOutput(live));
    session.process.live_output.get_or_init(|| Box::new(show));
    let report = |event| {
        if let TestEvent::Proving(run) = event {
            terminal::progress(&format!("running {run}"));
        }
    };
    let proving = prove_working_tree(&session, gate, args.base.clone(), &report);
    let judged = common::block_on(common::supervise(&session, proving))??;
    super::summary_file::publish(&terminal::proof_page(&judged.proof), args.summary.as_deref());
    Ok(judged)
}

fn answer_hook(args: &Args, common: &Common) -> anyhow::Result<HookReply> {
    let input: HookInput = serde_json::from_str(&terminal::read_stdin()?)
        .map_err(|error| Problem::usage(format!("stdin is not a hook's JSON: {error}")))?;
    let common = input.cwd.map_or(common.clone(), |folder| common.started_in(&folder));
    let Judged { proof, after, .. } = judge(args, &common)?;
    let Some(after) = after else { return Ok(HookReply::default()) };
    let mut reply = HookReply { system_message: Some(proof.receipt()), ..HookReply::default() };
    // It goes back once, so that an agent with a good reason can stop and give it.
    if proof.level == Level::Refuted && !input.stop_hook_active {
        let failures = feedback::new_failures(&after, &proof);
        reply.decision = Some("block");
        reply.reason = Some(prompt!(test_loop::refuted, receipt = proof.receipt(), failures));
    }
    Ok(reply)
}

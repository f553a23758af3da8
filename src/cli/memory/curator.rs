//! `snapcontext memory curator` and `memory daemon`

use std::time::Duration;

use anyhow::Result;

use super::reports::MemoryReport;
use super::{Context, instructions};
use crate::platform::problem::Problem;
use crate::platform::time;
use crate::terminal;

#[derive(clap::ValueEnum, Clone, Copy, Default, PartialEq)]
pub enum Action {
    #[default]
    Status,
    Run,
    /// Let the daemon work on this project (the default)
    Enable,
    Disable,
}

#[derive(clap::Args)]
pub struct DaemonArgs {
    #[arg(long, value_name = "HOURS", env = "CURADOR_INTERVALO_HORAS", default_value_t = 168.0)]
    interval: f64,
}

pub(super) fn run(action: Action, context: &Context) -> Result<()> {
    let Context { store, common, .. } = context;
    match action {
        Action::Run => return tidy(context),
        Action::Enable | Action::Disable => {
            store.change_curator_state(|state| state.disabled = Some(action == Action::Disable))?
        }
        Action::Status => {}
    }
    let state = store.curator_state()?;
    let enabled = state.is_enabled();
    let last_run = state.last_run.map(time::utc);
    let pending = store.inbox(usize::MAX)?.len();
    let text = format!(
        "curator {}; last run: {}; {pending} awaiting review",
        if enabled { "enabled" } else { "disabled" },
        state.last_run.map_or("never".into(), time::local),
    );
    common.show(&MemoryReport::Curator { enabled, last_run, pending }, &text);
    Ok(())
}

fn tidy(context: &Context) -> Result<()> {
    let tidied = context.store.curate(&context.skills()?)?;
    let diff = instructions::proposal(context)?.map(|proposal| proposal.diff());
    let mut lines: Vec<String> = Vec::new();
    lines.extend(tidied.merged.iter().map(|(old, new)| format!("merged {old} into {new}")));
    lines.extend(tidied.retired.iter().map(|(id, why)| format!("retired {id}: {why}")));
    lines.extend(tidied.retired_skills.iter().map(|name| format!("retired the skill {name}")));
    lines.extend(
        diff.iter()
            .map(|it| format!("proposed; `snapcontext memory inject-rules` applies it:\n{it}")),
    );
    let report = MemoryReport::Tidied { tidied: &tidied, proposal: diff };
    let text = if lines.is_empty() { "nothing to tidy".into() } else { lines.join("\n") };
    context.common.show(&report, &text);
    Ok(())
}

pub(super) fn daemon(args: &DaemonArgs, context: &Context) -> Result<()> {
    let pause = Duration::try_from_secs_f64(args.interval * 3600.0).ok().filter(|it| !it.is_zero());
    let pause =
        pause.ok_or_else(|| Problem::usage("--interval must be a positive number of hours"))?;
    loop {
        let round =
            || if context.store.curator_state()?.is_enabled() { tidy(context) } else { Ok(()) };
        // A busy or damaged store may be well again by the next round.
        round().unwrap_or_else(|error| terminal::warn(&format!("{error:#}")));
        std::thread::sleep(pause);
    }
}

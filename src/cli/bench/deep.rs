//! `snapcontext bench deep` and `bench check`

use super::reports::{BenchReport, Total};
use super::{describe, in_arena};
use crate::bench::deep::{Contest, Finding};
use crate::bench::{Effort, Suite, deep};
use crate::cli::common::Common;
use crate::cli::flags::{Flags, ForBenchDeep};
use crate::config::Layer;
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::terminal;

/// A lost model must not spend a run's usual hundred steps on each of a hundred trials.
const LIMITS: [(&str, u32); 2] = [("max_steps", 20), ("test_timeout", 300)];

#[derive(clap::Args)]
pub struct Args {
    /// Whether the code is chosen and sent with the task
    #[arg(long, value_enum, default_value = "both", conflicts_with = "no-auto-context")]
    context: Context,
    /// Give the task alone, without the tests' failures and without retries
    #[arg(long)]
    no_test_loop: bool,
    #[command(flatten)]
    flags: Flags<ForBenchDeep>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Context {
    With,
    Without,
    Both,
}

pub fn run(args: &Args, suite: &Suite, common: &Common) -> anyhow::Result<Exit> {
    let flags = with_limits(args.flags.layer());
    let contexts: &[bool] = match args.context {
        Context::Both if !flags.has("auto_context") => &[true, false],
        Context::With => &[true],
        Context::Without | Context::Both => &[false],
    };
    let mut findings = Vec::new();
    let (info, ended) = in_arena(flags, common, async |arena| {
        let model = arena.connect().await?;
        let contest = Contest { model: &model, contexts, test_loop: !args.no_test_loop };
        let ended = deep::run(arena, suite, Some(contest), &mut keep(&mut findings)).await;
        Ok((model.info().clone(), ended))
    })?;
    let (mut trials, mut skipped) = (Vec::new(), Vec::new());
    for finding in &findings {
        match finding {
            Finding::Trial(trial) => trials.push(trial),
            other => skipped.push(other),
        }
    }
    if trials.is_empty() {
        ended?;
        let problem = Problem::failed("no task can run on this machine");
        return Err(problem.hint("install the toolchain that the lines above ask for").into());
    }
    let mut text = format!("{}/{}\n", info.provider, info.model);
    let totals = contexts.iter().map(|context| {
        let own = || trials.iter().filter(|trial| trial.auto_context == *context);
        let (solved, tasks) = (own().filter(|trial| trial.solved).count(), own().count());
        let effort: Effort = own().map(|trial| trial.effort).sum();
        text +=
            &format!("{}: solved {solved} of {tasks}; {}\n", label(*context), describe(&effort));
        Total { auto_context: *context, tasks, solved, effort }
    });
    let totals: Vec<_> = totals.collect();
    if !skipped.is_empty() {
        text += &format!("{} tasks were skipped\n", skipped.len());
    }
    let report = BenchReport::Deep {
        version: env!("CARGO_PKG_VERSION"),
        provider: &info.provider,
        model: &info.model,
        light_model: info.is_light,
        test_loop: !args.no_test_loop,
        complete: ended.is_ok(),
        totals: &totals,
        trials: &trials,
        skipped: &skipped,
    };
    common.show(&report, &text);
    Ok(conclude(ended))
}

pub fn check(flags: Layer, suite: &Suite, common: &Common) -> anyhow::Result<Exit> {
    let mut findings = Vec::new();
    in_arena(with_limits(flags), common, async |arena| {
        deep::run(arena, suite, None, &mut keep(&mut findings)).await
    })?;
    let is_sound = |it: &&Finding| matches!(it, Finding::Checked { fails_before: true, .. });
    let (sound, unsound): (Vec<_>, Vec<_>) = findings.iter().partition(is_sound);
    let (sound, tasks) = (sound.len(), findings.len());
    let text = format!("{sound} of {tasks} tasks fail before their solution and pass after it");
    common.show(&BenchReport::Check { tasks, sound, unsound: &unsound }, &text);
    Ok(if unsound.is_empty() { Exit::Done } else { Exit::NotDone })
}

/// The report stays the last line of stdout, whatever ended the run.
pub(super) fn conclude(ended: Result<(), Problem>) -> Exit {
    let Err(problem) = ended else { return Exit::Done };
    terminal::report(&problem, terminal::Format::Plain);
    problem.exit()
}

fn with_limits(mut flags: Layer) -> Layer {
    for (key, limit) in LIMITS {
        flags.set(key, (!flags.has(key)).then_some(limit));
    }
    flags
}

fn keep(findings: &mut Vec<Finding>) -> impl FnMut(Finding) {
    |finding| {
        terminal::progress(&match &finding {
            Finding::Skipped { task, reason } => format!("{task}: skipped: {reason}"),
            Finding::Checked { task, fails_before: true } => format!("{task}: sound"),
            Finding::Checked { task, .. } => format!("{task}: its tests pass unsolved"),
            Finding::Trial(trial) => {
                let verdict = if trial.solved { "solved" } else { "not solved" };
                let (context, effort) = (label(trial.auto_context), describe(&trial.effort));
                format!("{}, {context}: {verdict}; {effort}", trial.task)
            }
        });
        findings.push(finding);
    }
}

fn label(auto_context: bool) -> &'static str {
    if auto_context { "with context" } else { "without context" }
}

//! `snapcontext revert [STEP]`

use super::common::Common;
use super::reports::RevertReport;
use crate::config::{Layer, Project};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::platform::time;
use crate::terminal;
use crate::undo::{Change, ChangeKind, Conflict, Entry, Recorder, StepKind, Target, name_steps};

const FILES_LISTED: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// The steps to undo [default: all of the last run]
    #[arg(value_name = "STEP")]
    steps: Vec<u64>,
    /// List the recorded steps
    #[arg(long, conflicts_with_all = ["steps", "diff", "prune"])]
    list: bool,
    /// Show what the steps changed, and undo nothing [default: the newest step]
    #[arg(long, alias = "show", conflicts_with = "prune")]
    diff: bool,
    /// Drop old steps now, by `history_days` and `history_megabytes`
    #[arg(long, conflicts_with = "steps")]
    prune: bool,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let project = common.project(Layer::default())?;
    let recorder =
        Recorder::new(&project.root, &project.home.project_data(&project.root), "revert");
    if args.list {
        list(&recorder.log()?, common);
    } else if args.diff {
        let named = args.steps.iter().copied().map(Some);
        let steps = named.chain(args.steps.is_empty().then_some(None));
        let diff = steps.map(|step| recorder.diff(step)).collect::<Result<String, _>>()?;
        common.show(&RevertReport::Diff(&diff), &diff);
    } else if args.prune {
        crate::session::forget_the_gone(&project);
        let dropped = recorder.prune((&project.settings.undo).into())?;
        let dropped =
            dropped.ok_or(Problem::failed("a step is in progress").hint("try again later"))?;
        common.show(&RevertReport::Pruned(dropped), &format!("Pruned {dropped} step(s)."));
    } else {
        let target =
            if args.steps.is_empty() { Target::LastRun } else { Target::Steps(args.steps) };
        return revert(&recorder, &target, &project, common);
    }
    Ok(Exit::Done)
}

fn revert(
    recorder: &Recorder,
    target: &Target,
    project: &Project,
    common: &Common,
) -> anyhow::Result<Exit> {
    let reverted = recorder.revert(target).map_err(|error| match error.downcast::<Conflict>() {
        Ok(conflict) => Problem::failed(conflict.to_string())
            .hint("revert the later steps first, or undo this one by hand with `snapcontext revert --diff STEP`"),
        Err(other) => other.into(),
    })?;
    let committed = recorder.commit_revert(&reverted, project.into());
    let (commit, notices) =
        committed.as_ref().map_or((None, &[][..]), |it| (it.commit.as_deref(), &it.notices));

    let mut text = format!("Reverted {} ({})\n", name_steps(&reverted.reverted), reverted.task);
    text += &files(&reverted.step.changes, usize::MAX);
    text.extend(commit.map(|commit| format!("Committed as {commit:.7}.\n")));
    text += &format!("To redo: snapcontext revert {}", reverted.step.id);
    let report = RevertReport::Reverted { reverted: &reverted, commit };
    common.show(&report, &text);
    reverted.step.notices.iter().chain(notices).for_each(|notice| terminal::notice(notice));
    committed
        .map_err(|error| error.context("the files are restored, but no revert commit was made"))?;
    Ok(Exit::Done)
}

fn list(entries: &[Entry], common: &Common) {
    let mut text = String::new();
    let mut run = None;
    for Entry { step, heading, interrupted, commit, reverted_by } in entries {
        if run.replace(&heading.run) != Some(&heading.run) {
            let task = if heading.kind == StepKind::Revert { "(undo)" } else { &heading.task };
            text += &format!("{}  {task}\n", time::local(heading.time));
        }
        text += &format!("  {}  {}", step.id, heading.label);
        text.extend(interrupted.then_some(" [interrupted]"));
        text.extend(commit.as_ref().map(|commit| format!(" [commit {commit:.7}]")));
        text.extend(reverted_by.map(|by| format!(" [reverted by {by}]")));
        text = text + "\n" + &files(&step.changes, FILES_LISTED);
        text.extend(step.notices.iter().map(|notice| format!("     ! {notice}\n")));
    }
    let text =
        if entries.is_empty() { "No step has been recorded in this project." } else { &text };
    common.show(&RevertReport::Steps(entries), text);
}

fn files(changes: &[Change], limit: usize) -> String {
    let line = |change: &Change| {
        let letter = match change.kind {
            ChangeKind::Added => 'A',
            ChangeKind::Modified => 'M',
            ChangeKind::Deleted => 'D',
        };
        format!("     {letter} {}\n", change.path)
    };
    let more =
        (changes.len() > limit).then(|| format!("     and {} more\n", changes.len() - limit));
    changes.iter().take(limit).map(line).chain(more).collect()
}

//! `snapcontext context "task"`

use std::collections::BTreeMap;

use std::num::{NonZeroU64, NonZeroUsize};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::common::Common;
use super::flags::{Flags, ForContext};
use super::reports::{ContextReport, SkippedFile};
use crate::index::{Index, Options, Progress, Ranking, Skip};
use crate::platform::stop::Exit;
use crate::policy::{Redactor, Secrets};
use crate::terminal;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// What to find code for; `-` reads it from stdin
    task: Vec<String>,
    /// List at most this many files [default: --max-files]
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Print the code itself, to paste elsewhere
    #[arg(long)]
    pack: bool,
    /// The size of that code; implies --pack [default: that of a first request]
    #[arg(long, value_name = "N")]
    tokens: Option<NonZeroU64>,
    /// List what the index leaves out, and why
    #[arg(long, conflicts_with_all = ["task", "pack", "tokens", "limit"])]
    skipped: bool,
    /// Answer from one pass over the files, as a first run does, and store no index
    #[arg(long, conflicts_with = "skipped")]
    no_index: bool,
    /// Print the signals behind the ranking, as JSON
    #[arg(long, conflicts_with_all = ["pack", "tokens", "limit", "skipped"])]
    signals: bool,
    #[command(flatten)]
    scope: Flags<ForContext>,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let task = if args.skipped { String::new() } else { super::run::read_task(&args.task)? };
    let project = common.project(args.scope.layer())?;
    let options = Options { progress: Some(Arc::new(progress_line())), ..Options::of(&project)? };
    let index = if args.no_index {
        Index::open_unstored(&project.root, &Secrets::of(&project)?, options, &task)?
    } else {
        Index::of(&project, options)?
    };
    index.warning().into_iter().for_each(terminal::warn);
    if args.skipped {
        show_skipped(&index, common);
        return Ok(Exit::Done);
    }
    if args.signals {
        terminal::print_json(&index.signals(&task));
        return Ok(Exit::Done);
    }
    let mut ranking =
        index.rank(&task, args.limit.unwrap_or(project.settings.context.max_files).get());
    ranking.files.truncate(args.limit.map_or(usize::MAX, NonZeroUsize::get));
    if args.pack || args.tokens.is_some() {
        let budget = args.tokens.unwrap_or(project.settings.run.first_request_tokens);
        let pack = index.pack(&ranking, budget.get());
        let text = Redactor::new(project.secret_values()).redact(&pack.text);
        let report =
            ContextReport::Pack { files: &ranking.files, unsure: ranking.unsure, pack: &text };
        // By way of a `Value`, which prints each `f32` score with the digits of an `f64`.
        common.show(&serde_json::to_value(report)?, &text);
    } else {
        common.show(&ranking, &ranking.to_string());
    }
    if !common.json {
        remark(&index, &ranking);
    }
    // The process is about to end, and freeing a large index piece by piece takes time.
    index.abandon();
    Ok(Exit::Done)
}

fn remark(index: &Index, ranking: &Ranking) {
    if ranking.files.is_empty() {
        terminal::notice(
            "no file shares a word with the task; name a file, a function or a message",
        );
    } else if ranking.unsure {
        terminal::notice("no file stands out; naming a file, a function or a message would help");
    }
    let mut counts: BTreeMap<Skip, usize> = BTreeMap::new();
    for (_, skip) in index.skipped().filter(|(_, skip)| skip.may_surprise()) {
        *counts.entry(skip).or_default() += 1;
    }
    if !counts.is_empty() {
        let counts: Vec<_> =
            counts.iter().map(|(skip, count)| format!("{skip}: {count}")).collect();
        terminal::notice(&format!(
            "left out of the index ({}); `snapcontext context --skipped` lists them",
            counts.join(", ")
        ));
    }
}

fn show_skipped(index: &Index, common: &Common) {
    let mut skipped: Vec<_> = index.skipped().collect();
    skipped.sort_unstable_by_key(|&(path, skip)| (skip, path));
    let entries = skipped.iter().map(|(path, skip)| SkippedFile { path, reason: skip.to_string() });
    let line = |(path, skip): &(&str, Skip)| format!("{}: {skip}\n", path.escape_debug());
    let report = ContextReport::Skipped(entries.collect());
    common.show(&report, &skipped.iter().map(line).collect::<String>());
}

/// Says nothing during a quick update.
fn progress_line() -> impl Fn(Progress) + Send + Sync {
    let last = Mutex::new(Instant::now());
    move |progress| {
        if let Ok(mut last) = last.lock()
            && last.elapsed() >= PROGRESS_INTERVAL
        {
            *last = Instant::now();
            terminal::progress(&progress.to_string());
        }
    }
}

//! `snapcontext bench swe`

use std::path::{Path, PathBuf};

use super::reports::BenchReport;
use super::{Choice, deep, describe, in_arena};
use crate::bench::swe;
use crate::bench::swe::{Instance, Prediction, Predictions};
use crate::cli::common::Common;
use crate::cli::flags::{Flags, ForOneAgent};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// SWE-bench tasks, as JSON Lines or a JSON array
    #[arg(value_name = "FILE", required = true)]
    instances: Vec<PathBuf>,
    /// The predictions file; tasks that it has already are passed over
    #[arg(long, value_name = "FILE", default_value = "predictions.jsonl")]
    output: PathBuf,
    /// Where the repositories are: an address, or a folder of clones
    #[arg(long, value_name = "URL_OR_DIR", default_value = "https://github.com")]
    repos: String,
    #[command(flatten)]
    flags: Flags<ForOneAgent>,
}

pub(super) fn run(args: &Args, choice: &Choice, common: &Common) -> anyhow::Result<Exit> {
    let instances = chosen(args, choice)?;
    let folder = Path::new(&args.repos).canonicalize().ok();
    let is_remote = folder.is_none();
    if is_remote && !args.repos.contains(':') {
        let problem = Problem::usage(format!("there is no folder {}", args.repos));
        return Err(problem.hint("give --repos a folder of clones, or an address").into());
    }
    let repositories = folder.map_or(args.repos.clone(), |folder| folder.display().to_string());
    let mut made: Vec<Prediction> = Vec::new();
    let ended = in_arena(args.flags.layer(), common, async |arena| {
        if is_remote && arena.is_local() {
            let problem = Problem::usage(format!("--local rules out fetching from {repositories}"));
            return Err(problem.hint("give --repos a folder of clones"));
        }
        let model = arena.connect().await?;
        let mut predictions = Predictions::open(&args.output)?;
        for instance in &instances {
            if predictions.has(instance) {
                continue;
            }
            match swe::predict(arena, &model, instance, &repositories, &mut predictions).await {
                Ok(prediction) => made.push(announced(prediction)),
                Err(problem) => return Ok(Err(problem)),
            }
        }
        Ok(Ok(()))
    })?;
    let written = made.iter().filter(|prediction| prediction.changed_files.is_some()).count();
    let report = BenchReport::Swe {
        output: &args.output,
        tasks: instances.len(),
        written,
        complete: ended.is_ok() && written == made.len(),
        predictions: &made,
    };
    let text = format!("{written} predictions were added to {}", args.output.display());
    common.show(&report, &text);
    Ok(if ended.is_ok() && written < made.len() { Exit::NotDone } else { deep::conclude(ended) })
}

fn chosen(args: &Args, Choice { names, files }: &Choice) -> Result<Vec<Instance>, Problem> {
    let mut instances = Vec::new();
    for file in args.instances.iter().chain(files) {
        instances.extend(swe::read_instances(file)?);
    }
    if let Some(name) =
        names.iter().find(|name| instances.iter().all(|it| it.instance_id != **name))
    {
        return Err(Problem::usage(format!("no task is called {name:?}"))
            .hint("give --task an instance_id"));
    }
    instances.retain(|instance| names.is_empty() || names.contains(&instance.instance_id));
    Ok(instances)
}

fn announced(prediction: Prediction) -> Prediction {
    let Prediction { instance_id, changed_files, effort, error } = &prediction;
    let done = changed_files.map(|files| format!("{files} files changed; {}", describe(effort)));
    let parts: Vec<String> = done.into_iter().chain(error.clone()).collect();
    terminal::progress(&format!("{instance_id}: {}", parts.join("; ")));
    prediction
}

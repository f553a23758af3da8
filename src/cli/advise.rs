//! `snapcontext advise`

use std::num::NonZeroU32;
use std::path::PathBuf;

use serde_json::json;

use super::common::{self, Common};
use super::flags::RunFlags;
use super::run::{finish, open_gate, with_job};
use crate::plan::team::advice;
use crate::plan::team::advice::{Finding, Scope};
use crate::platform::problem::{Exit, Problem};
use crate::provider::routing;
use crate::provider::routing::Kind;
use crate::run::Job;
use crate::session::Session;
use crate::verify::{TestCommand, Tests};
use crate::{provider, terminal};

const MOST_SHOWN: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// Files or folders to look at [default: all but the tests]
    paths: Vec<PathBuf>,
    /// Look at security and performance too
    #[arg(long)]
    deep: bool,
    /// Lines from which a function counts as long
    #[arg(long, value_name = "N", default_value = "50")]
    threshold: NonZeroU32,
    /// Only survey the code; ask no model
    #[arg(long, conflicts_with = "apply")]
    no_model: bool,
    /// Make the advised changes that keep behaviour, in the test loop
    #[arg(long)]
    apply: bool,
    #[command(flatten)]
    flags: RunFlags,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let project = super::trust::project_for_work(common, args.flags.layer())?;
    let events = terminal::renderer(common.format(), &project.settings.run);
    let gate = open_gate(project, "apply advice", common.attendance(), &events)?;
    let session = gate.session().clone();
    let paths =
        args.paths.iter().map(|path| from_root(&session, path)).collect::<Result<_, _>>()?;
    let scope = Scope { paths, longest_function: args.threshold.get(), deep: args.deep };
    let findings = advice::findings(&session, &scope)?;
    let listed = advice::listed(&findings);

    if args.apply && !findings.is_empty() {
        let task = format!(
            "Act on those of these findings that can be mended without changing behaviour or a public name, and leave the rest:\n{listed}"
        );
        let tests =
            Tests::new(TestCommand::find(&session.project, &task)?, session.clone(), gate.clone());
        session.enter()?;
        let applying = async |job: &Job| Ok(job.run(Some(tests), &mut None).await);
        return finish(with_job(gate, task, Kind::Editing, &events, applying)?, &events);
    }
    let focus = if args.deep { ", its security and performance too" } else { "" };
    let part = if scope.paths.is_empty() { "this project".into() } else { scope.paths.join(", ") };
    let task = format!("A static survey found:\n{listed}\nReview {part}{focus}.");
    let asks_model = !args.no_model && !args.apply && has_model(&session, &task)?;
    let kind = if asks_model { "findings" } else { "result" };
    common.show(&json!({"type": kind, "ok": true, "findings": findings}), &text(&findings));
    if !asks_model {
        return Ok(Exit::Done);
    }
    let reviewing = async |job: &Job| Ok(advice::review(job).await);
    finish(with_job(gate, task, Kind::Reasoning, &events, reviewing)?, &events)
}

fn has_model(session: &Session, task: &str) -> anyhow::Result<bool> {
    let settings = routing::settings(&session.project, Kind::Reasoning, task);
    match common::block_on(provider::connect(&settings))? {
        Err(error) if settings.provider.is_none() && settings.model.is_none() => {
            terminal::notice(&format!("only the survey was made, since {error}"));
            Ok(false)
        }
        other => Ok(other.map(|_| true).map_err(Problem::from)?),
    }
}

fn from_root(session: &Session, path: &std::path::Path) -> Result<String, Problem> {
    let root = &session.project.root;
    let found =
        [path.to_owned(), root.join(path)].into_iter().filter_map(|it| it.canonicalize().ok());
    let inside = found
        .filter_map(|it| Some(it.strip_prefix(root).ok()?.to_string_lossy().into_owned()))
        .next();
    inside.ok_or_else(|| {
        Problem::usage(format!("the project has no {}", path.display()))
            .hint("name a file or folder in it")
    })
}

fn text(findings: &[Finding]) -> String {
    let mut text: String = findings.iter().take(MOST_SHOWN).map(|it| format!("{it}\n")).collect();
    match findings.len() {
        0 => text += "The survey found nothing.",
        count if count > MOST_SHOWN => {
            text += &format!("and {} more; --json lists them all", count - MOST_SHOWN)
        }
        _ => {}
    }
    text
}

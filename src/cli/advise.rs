//! `snapcontext advise`

use std::num::NonZeroU32;
use std::path::PathBuf;

use super::common::{self, Common};
use super::flags::{Flags, ForOneAgent};
use super::reports::AdviseReport;
use super::run::{finish, run_until_signal};
use crate::agent::notices_to;
use crate::plan::team::advice;
use crate::plan::team::advice::{Finding, Scope};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::prompts::prompt;
use crate::run::{FrontEnd, RunRequest, Runner, Strategy, Until};
use crate::session::{Attendance, Session};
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
    flags: Flags<ForOneAgent>,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    let project = super::trust::project_for_work(common, args.flags.layer())?;
    let events = terminal::renderer(common.format(), &project.settings.run);
    let gate =
        crate::run::open_by_hand(project.clone(), "advise", Attendance::Auto, notices_to(&events))?;
    let session = gate.session().clone();
    let carry_out = |request: RunRequest| {
        let front_end = FrontEnd::new(events.clone());
        let mut runner = Runner::open_for(&request, project, common.attendance(), front_end)?;
        Ok(finish(run_until_signal(&mut runner, request)?, &events))
    };
    let paths =
        args.paths.iter().map(|path| from_root(&session, path)).collect::<Result<_, _>>()?;
    let scope = Scope { paths, longest_function: args.threshold.get(), deep: args.deep };
    let findings = advice::findings(&session, &scope)?;
    let listed = advice::listed(&findings);

    if args.apply && !findings.is_empty() {
        let task = prompt!(advisor::apply, findings = listed);
        return carry_out(RunRequest::new(task, Until::TestsPass, Strategy::OneAgent));
    }
    let part = if scope.paths.is_empty() {
        prompt!(advisor::whole_project).into()
    } else {
        scope.paths.join(", ")
    };
    let review = if args.deep {
        prompt!(advisor::review_deeply, part)
    } else {
        prompt!(advisor::review, part)
    };
    let task = if findings.is_empty() {
        review
    } else {
        format!("{}\n{review}", prompt!(advisor::survey, findings = listed))
    };
    let request = RunRequest::new(task, Until::Reviewed, Strategy::Advisor);
    let asks_model = !args.no_model && !args.apply && has_model(&session, &request)?;
    let report = if asks_model {
        AdviseReport::Findings { ok: true, findings: &findings }
    } else {
        AdviseReport::Result { ok: true, findings: &findings }
    };
    common.show(&report, &text(&findings));
    if !asks_model {
        return Ok(Exit::Done);
    }
    carry_out(request)
}

fn has_model(session: &Session, request: &RunRequest) -> anyhow::Result<bool> {
    let settings = request.model_settings(&session.project);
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

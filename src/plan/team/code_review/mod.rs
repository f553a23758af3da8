//! The review of a change: its diff, callers and proof go to the reviewer, who changes nothing.

mod callers;
mod findings;
mod listing;

use std::sync::Arc;

use super::{Team, Workplace};
use crate::agent::{Event, Job, ReviewReport, Summary};
use crate::platform::off_thread;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::prompts::prompt;
use crate::tools::{Rights, Writes};
use crate::verify::TestEvent;
use crate::verify::proof::prove_working_tree;
use crate::workspace::rel_path::name_some;
use crate::{git, undo};
use listing::Listing;

/// Of the diff. A window holds over three bytes a token, so a small one is a third filled.
const MOST_BYTES: u64 = 120_000;

#[derive(Clone, Default, clap::Args)]
pub struct ReviewOrder {
    /// Review all since the merge base with this commit [default: the uncommitted work]
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// Run no tests
    #[arg(long)]
    pub no_proof: bool,
}

pub async fn review_change(
    job: &Job,
    order: ReviewOrder,
    summary: &mut Summary,
) -> Result<(), Problem> {
    let room = job.model.info().window.map_or(MOST_BYTES, |window| window.min(MOST_BYTES));
    let session = job.session().clone();
    let base = order.base.clone();
    let (listing, callers) = off_thread(move || {
        let root = &session.project.root;
        let is_by_product = undo::by_products_of(root, &session.project.home.project_data(root));
        let changes = git::changes_since(root, base.as_deref(), &is_by_product)?;
        let listing = Listing::of(changes, &session.secrets, room as usize);
        let callers = callers::of(&session.open_index()?, &listing.files);
        anyhow::Ok((listing, callers))
    })
    .await??;
    if listing.files.is_empty() {
        let hint = "`--base main` reviews a branch";
        let message = match listing.not_shown.as_slice() {
            [] => format!("there is no change to review; {hint}"),
            names => format!("no text to review: only {} changed", name_some(names)),
        };
        job.emit(Event::Notice { message });
        summary.review = Some(ReviewReport { not_shown: listing.not_shown, ..Default::default() });
        return Ok(());
    }

    let mut brief = vec![prompt!(advisor::change, diff = listing.diff)];
    if !listing.not_shown.is_empty() {
        let message = format!("not in the reviewer's diff: {}", name_some(&listing.not_shown));
        job.emit(Event::Notice { message });
        brief.push(prompt!(advisor::change_not_shown, paths = listing.not_shown.join(", ")));
    }
    if !callers.is_empty() {
        let lines: Vec<String> = callers.iter().map(|it| it.describe()).collect();
        brief.push(prompt!(advisor::change_callers, lines = lines.join("\n")));
    }
    if !order.no_proof {
        prove(job, order.base, summary).await?;
    }
    brief.push(match &summary.proof {
        Some(proof) => prompt!(advisor::change_proof, receipt = proof.receipt()),
        None => prompt!(advisor::change_untested).into(),
    });
    brief.push(prompt!(advisor::change_findings).into());

    // These words choose the code that comes with the diff.
    let symbols = callers.iter().map(|it| format!("`{}`", it.symbol));
    let names: Vec<String> =
        symbols.chain(listing.files.iter().map(|it| it.path.clone())).collect();
    let task = prompt!(advisor::review_change, names = name_some(&names));
    let team = Team::new(job, job.gate.clone());
    let gate = Arc::new(job.gate.narrowed(&Rights { tools: None, writes: Writes::Nothing }));
    let workplace = Workplace { gate, events: job.events.clone() };
    let mut reviewer = team.spawn_role(team.roles.get("reviewer")?, &workplace, &task).await?;
    reviewer.hand_over(job.session().redactor.redact(&brief.join("\n\n")).into_owned());
    summary.answer = reviewer.start().await?;

    let root = &job.session().project.root;
    let is_a_file =
        |path: &str| root.join(path).is_file() || listing.files.iter().any(|it| it.path == path);
    let findings = findings::in_reply(&summary.answer, &is_a_file);
    summary.review = Some(ReviewReport { findings, callers, not_shown: listing.not_shown });
    Ok(())
}

/// A project whose tests cannot be run is reviewed all the same.
async fn prove(job: &Job, base: Option<String>, summary: &mut Summary) -> Result<(), Problem> {
    let events = job.events.clone();
    let report = move |event: TestEvent| events(event.into());
    match Box::pin(prove_working_tree(job.session(), job.gate.clone(), base, &report)).await {
        Ok(judged) => summary.proof = Some(judged.proof),
        Err(problem) if problem.stop == Stop::Interrupted => return Err(problem),
        Err(problem) => job.emit(Event::Notice { message: format!("not tested: {problem}") }),
    }
    Ok(())
}

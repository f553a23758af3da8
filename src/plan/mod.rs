//! Plans: a large job as steps, each checked and committed on its own.
//!
//! Invariant: the project holds finished steps and at most one attempt, and the stored state says
//! which is which. Whenever the process dies, resuming can undo the attempt and go on.

pub mod best_of;
mod condition;
mod format;
mod hooks;
mod landing;
mod planner;
mod schedule;
mod step;
mod store;
mod supervisor;
pub mod team;
mod variables;

use std::sync::Arc;
use std::time::Instant;

pub use format::Plan;
pub use planner::{Decision, Review};
pub use store::State;
pub(super) use store::Store;

use crate::agent::{Event, Summary};
use crate::platform::problem::Problem;
use crate::run::Job;
use planner::Planner;
use supervisor::Supervisor;
use team::Crew;

pub enum Source {
    /// The Architect plans the job's task. Without a `Review`, the session's person is asked.
    Task(Option<Review>),
    Saved(Plan),
    Resume,
}

/// Plans the job if need be, carries the plan out, and judges the final tree.
pub async fn run(job: &Job, source: Source) -> Summary {
    let started = Instant::now();
    let mut summary = Summary::default();
    let crew = Crew::for_many_turns(job);
    let outcome = carry_out(job, &crew, source, started, &mut summary).await;
    job.summarise(outcome, crew.budget.spent(), started, summary)
}

/// Only plans. The plan is `None` when the summary holds an error.
pub async fn draft(job: &Job) -> (Option<Plan>, Summary) {
    let (started, mut drafted) = (Instant::now(), None);
    let crew = Crew::for_many_turns(job);
    let work = async {
        job.announce("plan", None).await?;
        let (_, plan) = Planner::draft(&crew, &job.task).await?;
        job.emit(Event::Plan { steps: drafted.insert(plan).reports() });
        Ok(())
    };
    let outcome = job.within_time_limit(work).await;
    (drafted, job.summarise(outcome, crew.budget.spent(), started, Summary::default()))
}

async fn carry_out(
    job: &Job,
    crew: &Arc<Crew>,
    source: Source,
    started: Instant,
    summary: &mut Summary,
) -> Result<(), Problem> {
    let project = &job.session().project;
    let steps = if let Source::Saved(plan) = &source { Some(plan.steps.len()) } else { None };
    job.announce(if project.settings.team.multi_agent { "team" } else { "plan" }, steps).await?;
    let store = Store::lock(project)?;
    let earlier = State::last(project);
    let spent_before = match (&source, &earlier) {
        (Source::Resume, Ok(state)) => state.seconds,
        _ => 0.0,
    };
    let work = async {
        let mut state = match source {
            Source::Resume => earlier?,
            Source::Saved(plan) => {
                job.emit(Event::Plan { steps: plan.reports() });
                State::new(plan)
            }
            Source::Task(review) => {
                let task = job.session().redactor.redact(&job.task);
                let (planner, plan) = Planner::draft(crew, &task).await?;
                let (plan, may_run) = planner.approve(plan, review).await?;
                let mut state = State::new(plan);
                if !may_run {
                    state.remember_flags(project);
                    state.spent = crew.budget.spent();
                    store.save(&state)?;
                    return Err(Problem::failed(
                        "the plan needs approval, and nobody can be asked",
                    )
                    .hint("run it with `snapcontext plan --resume --auto`"));
                }
                state
            }
        };
        check_roles(&state.plan, crew)?;
        state.remember_flags(project);
        Supervisor::new(crew.clone(), store, state, started).run(job, summary).await
    };
    job.within_time_left(spent_before, work).await.map_err(|problem| {
        if summary.steps.iter().all(|step| step.state.is_final()) {
            return problem;
        }
        let advice = problem.hint.iter().map(|hint| format!("{hint}; ")).collect::<String>();
        problem.hint(format!("{advice}`snapcontext plan --resume` goes on from here"))
    })
}

fn check_roles(plan: &Plan, crew: &Crew) -> Result<(), Problem> {
    let mut named = plan.steps.iter().filter_map(|step| step.role.as_deref());
    named.try_for_each(|role| crew.roles.get(role).map(drop))
}

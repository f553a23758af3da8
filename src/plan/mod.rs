//! Plans: a large job as steps, each checked and committed on its own.
//!
//! Invariant: the project holds finished steps and at most one attempt, and the stored state says
//! which is which. Whenever the process dies, resuming can undo the attempt and go on.

pub mod best_of;
mod condition;
mod final_tests;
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

use std::time::Instant;

pub use format::Plan;
pub use planner::{Decision, Review};
pub use store::State;
pub(super) use store::Store;

use crate::agent::{Event, Job, StepReport, Summary};
use crate::config::Project;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use planner::Planner;
use supervisor::Supervisor;
use team::Team;

pub enum Source {
    /// The Architect plans the job's task.
    Task,
    Saved(Plan),
    Resume,
}

/// A plan to carry out.
pub struct Order {
    pub source: Source,
    /// Without it, the session's person is asked whether a new plan may run.
    pub review: Option<Review>,
    /// Whether the plan is not done unless tests run and pass.
    pub tests_required: bool,
    /// What was said before the task, if anything.
    pub discussion: String,
}

impl Order {
    pub fn saved_steps(&self) -> Option<usize> {
        if let Source::Saved(plan) = &self.source { Some(plan.steps.len()) } else { None }
    }

    /// How long earlier runs of the same plan took.
    pub fn seconds_before(&self, project: &Project) -> f64 {
        match self.source {
            Source::Resume => State::last(project).map_or(0.0, |state| state.seconds),
            Source::Task | Source::Saved(_) => 0.0,
        }
    }
}

/// Plans the job if need be, carries the plan out, and judges the final tree.
pub async fn run(job: &Job, order: Order, summary: &mut Summary) -> Result<(), Problem> {
    let started = Instant::now();
    let team = Team::without_commits(job);
    let project = &job.session().project;
    let store = Store::lock(project)?;
    let (mut state, may_run) = match order.source {
        Source::Resume => (State::last(project)?, true),
        Source::Saved(plan) => {
            job.emit(Event::Plan { steps: plan.reports() });
            (State::new(plan), true)
        }
        Source::Task => {
            let task = job.session().redactor.redact(&job.task);
            let (planner, plan) = Planner::draft(&team, &task, &order.discussion).await?;
            let (plan, may_run) = planner.approve(plan, order.review).await?;
            (State::new(plan), may_run)
        }
    };
    check_roles(&state.plan, &team)?;
    state.remember_flags(project);
    state.tests_required |= order.tests_required;
    if !may_run {
        state.spent = team.budget.spent();
        store.save(&state)?;
        let message = "the plan needs approval, and nobody can be asked";
        return Err(Problem::new(Stop::NeedsApproval, message)
            .hint("run it with `snapcontext plan --resume --auto`"));
    }
    Supervisor::new(team, store, state, started).run(summary).await
}

/// Whether each finished step is committed.
pub fn commits_steps(project: &Project) -> bool {
    let is_wanted = project.settings.git.git_commit || !project.is_set("git_commit");
    is_wanted && crate::git::find_top(&project.root).is_some()
}

/// Only plans.
pub async fn draft(job: &Job, summary: &mut Summary) -> Result<(), Problem> {
    let (_, plan) = Planner::draft(&Team::without_commits(job), &job.task, "").await?;
    job.emit(Event::Plan { steps: plan.reports() });
    summary.drafted_plan = Some(plan.to_json());
    Ok(())
}

/// Adds to the hint of a plan that stopped before its last step.
pub fn offer_to_resume(problem: Problem, steps: &[StepReport]) -> Problem {
    if steps.iter().all(|step| step.state.is_final()) {
        return problem;
    }
    let advice = problem.hint.iter().map(|hint| format!("{hint}; ")).collect::<String>();
    problem.hint(format!("{advice}`snapcontext plan --resume` goes on from here"))
}

fn check_roles(plan: &Plan, team: &Team) -> Result<(), Problem> {
    let mut named = plan.steps.iter().filter_map(|step| step.role.as_deref());
    named.try_for_each(|role| team.roles.get(role).map(drop))
}

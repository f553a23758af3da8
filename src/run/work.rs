//! The frame around every kind of work: the start is announced, the time is limited, and the end
//! is summed up.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use super::server_loop::ServerLoop;
use super::{FrontEnd, learning};
use crate::agent::{self, Agent, Budget, Event, Events, Job, OpenConversation, StepState, Summary};
use crate::config::Project;
use crate::hooks::payload::{Run, RunMode, RunOutcome, RunResult};
use crate::plan::team::{ReviewOrder, advice, review_change, with_delegate};
use crate::plan::{self, best_of};
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::session::{Searcher, Session};
use crate::tools::HookRunner;
use crate::undo::{Change, Mark};
use crate::verify::proof::may_weaken_tests;
use crate::verify::{TestSummary, Tests};

/// The default of `max_steps` suits one task. Work of many gets this many times as much.
const MANY: NonZeroU32 = NonZeroU32::new(10).unwrap();

pub enum Work {
    Agent(Goal),
    Plan(plan::Order),
    Draft,
    BestOf(u32),
    Advisor,
    Review(ReviewOrder),
}

/// What one agent works toward.
pub enum Goal {
    Answer,
    /// The model says when it is finished.
    Change,
    Tests(Box<Tests>),
    Server(Box<ServerLoop>),
}

impl Work {
    pub(super) fn budget(&self, project: &Project) -> Budget {
        let mut settings = project.settings.run.clone();
        let has_many_tasks = matches!(self, Self::Plan(_) | Self::Draft | Self::BestOf(_));
        if has_many_tasks && !project.is_set("max_steps") {
            settings.max_steps = settings.max_steps.saturating_mul(MANY);
        }
        Budget::new(&settings)
    }

    pub(super) async fn carry_out(
        self,
        job: Job,
        conversation: &mut OpenConversation,
        front_end: &FrontEnd,
    ) -> Summary {
        let started = Instant::now();
        let mut summary = Summary::default();
        let is_a_plan = matches!(self, Self::Plan(_));
        let seconds_before = match &self {
            Self::Plan(order) => order.seconds_before(&job.session().project),
            _ => 0.0,
        };
        let work = async {
            self.announce(&job).await?;
            match self {
                Self::Agent(goal) => {
                    let job = &Job { gate: front_end.equip(with_delegate(&job)), ..job.clone() };
                    let conversation = conversation.for_model(job.model.info());
                    let steering = Some(&front_end.steering);
                    let mut agent = Agent { job, conversation, role: None, steering };
                    let outcome = goal.reach(&mut agent, &mut summary).await;
                    summary.conversation = agent.conversation.id().map(str::to_owned);
                    summary.conversation_cost = agent.conversation.records().spent().cost;
                    outcome
                }
                Self::Plan(order) => Box::pin(plan::run(&job, order, &mut summary)).await,
                Self::Draft => Box::pin(plan::draft(&job, &mut summary)).await,
                Self::BestOf(count) => Box::pin(best_of::run(&job, count, &mut summary)).await,
                Self::Advisor => Box::pin(advice::review(&job, &mut summary)).await,
                Self::Review(order) => Box::pin(review_change(&job, order, &mut summary)).await,
            }
        };
        let mut outcome = within_time_limit(job.session(), seconds_before, work).await;
        if is_a_plan {
            outcome = outcome.map_err(|problem| plan::offer_to_resume(problem, &summary.steps));
        }
        conclude(&job, started, summary.ending(outcome))
    }

    async fn announce(&self, job: &Job) -> Result<(), Problem> {
        let session = job.session();
        let settings = &session.project.settings;
        let info = job.model.info();
        agent::require_price(&session.project, info)?;
        if let Some(window) = info.window {
            session.turn.fit_output_to(window);
        }
        if settings.web.web_search {
            let searcher = Searcher { model: job.model.clone(), meter: job.budget.clone() };
            *session.process.searcher.locked() = Some(searcher);
        }
        job.emit(Event::Start {
            provider: info.provider.clone(),
            model: info.model.clone(),
            root: session.project.root.display().to_string(),
        });
        let (mode, steps) = match self {
            Self::Agent(_) | Self::Advisor | Self::Review(_) => (RunMode::Task, None),
            Self::Plan(order) if settings.team.multi_agent => (RunMode::Team, order.saved_steps()),
            Self::Plan(order) => (RunMode::Plan, order.saved_steps()),
            Self::Draft => (RunMode::Plan, None),
            Self::BestOf(_) => (RunMode::Team, None),
        };
        let run = Run {
            mode,
            provider: info.provider.clone(),
            model: info.model.clone(),
            max_steps: settings.run.max_steps,
            steps,
            task: job.task.clone(),
        };
        HookRunner::of(session).begin_task(run).await
    }
}

impl Goal {
    async fn reach(self, agent: &mut Agent<'_>, summary: &mut Summary) -> Result<(), Problem> {
        match self {
            Self::Tests(tests) => {
                let tested = summary.tests.insert(TestSummary::default());
                agent.until_tests_pass(*tests, &mut summary.answer, tested).await
            }
            Self::Server(server) => Box::pin(server.run(agent, summary)).await,
            Self::Answer | Self::Change => {
                let input = agent.open("").await?;
                summary.answer = agent.turn(input).await?;
                if matches!(self, Self::Change) { agent.job.require_a_change() } else { Ok(()) }
            }
        }
    }
}

pub(super) async fn run_tests(tests: Tests, events: &Events) -> Summary {
    let started = Instant::now();
    let mut tested = TestSummary::default();
    let mut verification = agent::verification(tests, &mut tested, events);
    let outcome = verification.run_once().await.and_then(|outcome| {
        if outcome.passed {
            return verification.require_a_valid_verdict();
        }
        Err(Problem::new(outcome.stop(), format!("the tests do not pass: {}", outcome.status)))
    });
    let seconds = started.elapsed().as_secs_f64();
    Summary { tests: Some(tested), seconds, ..Summary::default() }.ending(outcome)
}

/// `used` is the seconds that earlier runs of the same work took.
async fn within_time_limit(
    session: &Session,
    used: f64,
    work: impl Future<Output = Result<(), Problem>>,
) -> Result<(), Problem> {
    let Some(limit) = session.project.settings.run.max_seconds else { return work.await };
    let left = Duration::from_secs(limit.get().saturating_sub(used as u64));
    let mut work = std::pin::pin!(work);
    if let Ok(outcome) = tokio::time::timeout(left, &mut work).await {
        return outcome;
    }
    // Cancelled rather than dropped, so that a step under way is still recorded.
    session.turn.cancel.cancel();
    work.await.map_err(|_| {
        Problem::new(Stop::TimeLimit, format!("stopped at the time limit of {limit} s"))
            .hint("raise it with --max-seconds")
    })
}

/// Completes the summary, and tells the hooks and the memory.
fn conclude(job: &Job, started: Instant, summary: Summary) -> Summary {
    let session = job.session();
    let changes = session.turn.recorder.changes();
    let spent = job.budget.spent();
    let summary = Summary {
        changed_tests: changed_tests(session, &changes),
        proof: summary.tests.as_ref().map_or(summary.proof, |tests| tests.proof.clone()),
        changes,
        refusals: job.gate.refusals(),
        requests: spent.requests,
        usage: spent.usage,
        cost: spent.cost,
        seconds: started.elapsed().as_secs_f64(),
        ..summary
    };
    let result = match summary.stop {
        Stop::Done | Stop::OldFailures => RunResult::Done,
        Stop::Interrupted => RunResult::Interrupted,
        _ => RunResult::Failed,
    };
    let succeeded = summary.steps.iter().filter(|it| it.state == StepState::Done).count();
    let outcome = RunOutcome { total: summary.steps.len(), result, succeeded };
    HookRunner::of(session).note_outcome(outcome);
    learning::conclude(session, &job.task, &summary);
    summary
}

fn changed_tests(session: &Session, changes: &[Change]) -> Vec<Change> {
    if changes.is_empty() {
        return Vec::new();
    }
    let files = session.turn.recorder.patch_since(Mark::default()).and_then(|patch| patch.files());
    let files = files.inspect_err(|error| tracing::warn!("{error:#}")).unwrap_or_default();
    let weakened = files.into_iter().filter(|file| may_weaken_tests(file.clone()));
    let paths: Vec<String> = weakened.map(|file| file.path.to_string()).collect();
    changes.iter().filter(|change| paths.contains(&change.path)).cloned().collect()
}

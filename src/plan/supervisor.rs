//! Schedules the steps, and merges them in the order that they started. No model has
//! a say here.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use tokio::task::JoinSet;

use super::schedule::{self, Next};
use super::step::Ending;
use super::store::{State, Store};
use super::team::{Copies, Team};
use super::{Plan, final_tests};
use crate::agent::{Event, StepReport, StepState, Summary};
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::platform::stop::{Exit, Stop};
use crate::session::Attendance;
use crate::verify::proof::Baseline;

pub struct Supervisor {
    pub(super) team: Arc<Team>,
    pub(super) plan: Plan,
    pub(super) copies: Copies,
    store: Store,
    state: Mutex<State>,
    started: Instant,
    seconds_before: f64,
}

impl Supervisor {
    pub fn new(team: Arc<Team>, store: Store, state: State, started: Instant) -> Arc<Self> {
        team.budget.add(state.spent);
        Arc::new(Self {
            copies: Copies::new(team.clone(), store.copies()),
            plan: state.plan.clone(),
            seconds_before: state.seconds,
            state: Mutex::new(state),
            team,
            store,
            started,
        })
    }

    pub async fn run(self: Arc<Self>, summary: &mut Summary) -> Result<(), Problem> {
        self.copies.clear().await;
        let worked = async {
            self.recover().await?;
            let baseline = final_tests::baseline(&self).await?;
            self.work().await.map(|()| baseline)
        };
        let worked = worked.await;
        tokio::join!(self.conclude(worked, summary), self.copies.clear()).0
    }

    async fn conclude(
        &self,
        worked: Result<Baseline, Problem>,
        summary: &mut Summary,
    ) -> Result<(), Problem> {
        let saved = self.save(|state| {
            let unfinished = state.steps.iter_mut().filter(|step| !step.state.is_final());
            unfinished.for_each(|step| step.state = StepState::Pending);
        });
        summary.steps = self.state().steps.clone();
        let baseline = worked?;
        saved?;
        let verdict = final_tests::judge(self, baseline, summary).await;
        self.save(|state| state.kept = self.team.session().turn.recorder.last_step())?;
        if verdict.as_ref().is_err_and(|problem| problem.exit() == Exit::Interrupted) {
            return verdict;
        }
        failures(&summary.steps).and(verdict)
    }

    async fn work(self: &Arc<Self>) -> Result<(), Problem> {
        let mut limit = self.limit();
        let mut running = JoinSet::new();
        let mut started = VecDeque::new();
        let mut ended = HashMap::new();
        // After the first problem nothing starts, but what is under way may still land.
        let mut halt = Ok(());
        // Nothing lands on a step that stopped halfway into the project.
        let mut is_settled = true;
        loop {
            while halt.is_ok() && running.len() < limit {
                let (at, is_alone) = match self.next(started.is_empty()).await {
                    Ok(Some(next)) => next,
                    other => {
                        halt = other.map(drop);
                        break;
                    }
                };
                if !is_alone && limit > 1 && !self.copies.are_possible().await {
                    limit = 1;
                }
                if limit == 1 || is_alone {
                    halt = self.in_place(at, None).await;
                    is_settled = halt.is_ok();
                    continue;
                }
                self.state().steps[at].state = StepState::Running;
                let supervisor = self.clone();
                running.spawn(async move { (at, supervisor.in_copy(at).await) });
                started.push_back(at);
            }
            let Some(joined) = running.join_next().await else { return halt };
            match joined {
                Ok((at, Err(problem))) => {
                    started.retain(|other| *other != at);
                    halt = halt.and(Err(problem));
                }
                Ok((at, Ok(ending))) => drop(ended.insert(at, ending)),
                Err(error) => halt = Err(Problem::failed(format!("internal error: {error}"))),
            }
            while is_settled
                && let Some((at, ending)) = started.front().and_then(|at| ended.remove_entry(at))
            {
                started.pop_front();
                let merged = self.merge(at, ending).await;
                is_settled = merged.is_ok();
                halt = halt.and(merged);
            }
        }
    }

    /// The next step whose condition holds, and whether nothing could run beside it.
    async fn next(&self, is_idle: bool) -> Result<Option<(usize, bool)>, Problem> {
        loop {
            if self.team.session().turn.cancel.is_cancelled() {
                return Err(Problem::interrupted());
            }
            let states: Vec<StepState> = self.state().steps.iter().map(|step| step.state).collect();
            let next = schedule::next(&self.plan, &states);
            let (at, reason) = match next.first() {
                None => return Ok(None),
                Some(&Next::Skip(at, lacking)) => {
                    let (id, state) = (&self.plan.steps[lacking].id, states[lacking]);
                    let how = if state == StepState::Failed { "failed" } else { "was skipped" };
                    (at, format!("it depends on {id}, which {how}"))
                }
                Some(&Next::Start(at)) if !self.condition_holds(at).await? => {
                    (at, "its condition is false".to_owned())
                }
                Some(&Next::Start(at)) => {
                    // What a command installs or builds must end up in the project itself.
                    let step = &self.plan.steps[at];
                    let is_direct = step.command.is_some() || step.tool.is_some();
                    return Ok(Some((at, is_direct || is_idle && next.len() == 1)));
                }
            };
            self.end(at, StepState::Skipped, Some(reason))?;
        }
    }

    fn limit(&self) -> usize {
        let session = self.team.session();
        let settings = &session.project.settings.team;
        let limit = match settings.parallel {
            Some(0) => std::thread::available_parallelism().map_or(1, usize::from),
            Some(limit) => limit,
            None if settings.multi_agent => settings.max_parallel.get(),
            None => 1,
        };
        if limit > 1 && matches!(session.turn.attendance, Attendance::Person(_)) {
            self.team.notice(
                "steps run one at a time, since running them side by side needs --auto".into(),
            );
            return 1;
        }
        limit
    }

    async fn in_copy(&self, at: usize) -> Result<Ending, Problem> {
        let copy = self.copies.take(self.team.events_of(&self.plan.steps[at].id)).await?;
        let ending = self.attempts(at, &copy.workplace, None).await;
        self.copies.give_back(copy);
        ending
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.locked()
    }

    pub(super) fn save(&self, change: impl FnOnce(&mut State)) -> Result<(), Problem> {
        let mut state = self.state();
        change(&mut state);
        state.spent = self.team.budget.spent();
        state.seconds = self.seconds_before + self.started.elapsed().as_secs_f64();
        self.store.save(&state)
    }

    /// Changes a step, and tells the front end.
    pub(super) fn update(&self, at: usize, change: impl FnOnce(&mut StepReport)) {
        let step = {
            let mut state = self.state();
            change(&mut state.steps[at]);
            state.steps[at].clone()
        };
        (self.team.events)(Event::Step(Box::new(step)));
    }

    /// Stored before it is shown, so that whatever was reported as done stays done.
    pub(super) fn end(
        &self,
        at: usize,
        how: StepState,
        reason: Option<String>,
    ) -> Result<(), Problem> {
        let kept = self.team.session().turn.recorder.last_step();
        self.save(|state| {
            (state.steps[at].state, state.steps[at].reason) = (how, reason);
            (state.kept, state.committing) = (kept, None);
        })?;
        self.update(at, |_| {});
        Ok(())
    }
}

fn failures(steps: &[StepReport]) -> Result<(), Problem> {
    let failed = steps.iter().filter(|step| step.state == StepState::Failed);
    let explain = |step: &StepReport| {
        format!("step {} failed: {}", step.id, step.reason.as_deref().unwrap_or_default())
    };
    let first = failed.clone().next().and_then(|step| step.stop);
    let shared = first.filter(|_| failed.clone().all(|step| step.stop == first));
    match failed.map(explain).collect::<Vec<_>>().join("; ") {
        none if none.is_empty() => Ok(()),
        message => Err(Problem::new(shared.unwrap_or(Stop::StepFailed), message)
            .hint("finished steps are kept; `snapcontext plan --resume` tries the others again")),
    }
}

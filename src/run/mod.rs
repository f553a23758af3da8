//! What drives the loop: one task, with or without the test loop.

mod changes;
mod connection;
mod learning;
pub mod server_loop;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::verify::Tests;
pub(crate) use changes::Changes;
pub use connection::connect;
use serde_json::json;
use server_loop::ServerLoop;

use crate::agent::context::Opening;
use crate::agent::{
    self, Agent, Budget, Conversations, Event, Events, Spent, Summary, TestSummary,
};
use crate::config::Project;
use crate::platform::problem::{Exit, Problem};
use crate::provider::{Model, ModelInfo};
use crate::session::Session;
use crate::tools::Gate;
use crate::undo::{Change, ChangeKind};
use crate::workspace::test_files::{is_test_configuration, is_test_file};

pub const ALL_REFUSED: &str = "nothing was changed, because the changes were refused";

/// What says that a task is done.
enum Judge {
    TheModel,
    Tests(Box<Tests>),
    Server(Box<ServerLoop>),
}

#[derive(Clone)]
pub struct Job {
    pub task: String,
    pub model: Arc<dyn Model>,
    pub gate: Arc<Gate>,
    pub events: Events,
}

impl Job {
    /// Does the task. With `tests`, it is done only when they pass. It goes on with the
    /// conversation of `agent`, or starts one and leaves it there.
    pub async fn run(&self, tests: Option<Tests>, agent: &mut Option<Agent>) -> Summary {
        self.run_until(tests.map_or(Judge::TheModel, |it| Judge::Tests(it.into())), agent).await
    }

    /// The task is done only when the project's dev server is clean.
    pub async fn run_with_server(&self, server: ServerLoop, agent: &mut Option<Agent>) -> Summary {
        self.run_until(Judge::Server(server.into()), agent).await
    }

    async fn run_until(&self, judge: Judge, agent: &mut Option<Agent>) -> Summary {
        let started = Instant::now();
        let session = self.session();
        let budget = Arc::new(Budget::new(&session.project.settings.run));
        let mut summary = Summary::default();
        let agent = agent.get_or_insert_with(|| self.new_agent());
        agent.switch_model(self.model.clone());
        agent.set_gate(crate::plan::team::with_delegate(self, &budget));
        agent.set_budget(budget.clone());
        let outcome = self.within_time_limit(self.work(judge, agent, &mut summary)).await;
        summary.conversation = agent.id().map(str::to_owned);
        self.summarise(outcome, budget.spent(), started, summary)
    }

    pub(crate) fn summarise(
        &self,
        outcome: Result<(), Problem>,
        spent: Spent,
        started: Instant,
        summary: Summary,
    ) -> Summary {
        let changes = self.session().recorder.changes();
        let problem = outcome.err();
        let summary = Summary {
            ok: problem.is_none(),
            exit_code: problem.as_ref().map_or(Exit::Done, |problem| problem.exit) as u8,
            error: problem.as_ref().map(|problem| problem.message.clone()),
            hint: problem.and_then(|problem| problem.hint),
            changed_tests: changes.iter().filter(|it| self.touches_tests(it)).cloned().collect(),
            changes,
            refusals: self.gate.refusals(),
            requests: spent.requests,
            usage: spent.usage,
            cost: spent.cost,
            seconds: started.elapsed().as_secs_f64(),
            ..summary
        };
        let result = match summary.exit_code {
            0 => "done",
            code if code == Exit::Interrupted as u8 => "interrupted",
            _ => "failed",
        };
        let succeeded =
            summary.steps.iter().filter(|it| it.state == agent::StepState::Done).count();
        let outcome =
            json!({"result": result, "succeeded": succeeded, "total": summary.steps.len()});
        self.session().note_outcome(outcome);
        learning::conclude(self.session(), &self.task, &summary);
        summary
    }

    /// An agent that has not been given a task yet.
    pub fn new_agent(&self) -> Agent {
        let budget = Arc::new(Budget::new(&self.session().project.settings.run));
        // Only the list of tools is taken from this gate; `run` says what is wrong with a role.
        let gate = crate::plan::team::with_delegate(
            &Self { events: Arc::new(drop), ..self.clone() },
            &budget,
        );
        Agent::new(self.model.clone(), gate, budget, self.events.clone(), String::new())
    }

    /// `mode` is what hooks are told: `task`, `plan` or `team`. A saved plan has `steps`.
    pub(crate) async fn announce(&self, mode: &str, steps: Option<usize>) -> Result<(), Problem> {
        let (session, info) = (self.session(), self.model.info());
        require_price(&session.project, info)?;
        if let Some(window) = info.window {
            session.fit_output_to(window);
        }
        self.emit(Event::Start {
            provider: info.provider.clone(),
            model: info.model.clone(),
            root: session.project.root.display().to_string(),
        });
        let max_steps = session.project.settings.run.max_steps;
        let about = json!({"mode": mode, "provider": info.provider, "model": info.model, "max_steps": max_steps, "steps": steps});
        session.begin_task(&self.task, about).await
    }

    async fn work(
        &self,
        judge: Judge,
        agent: &mut Agent,
        summary: &mut Summary,
    ) -> Result<(), Problem> {
        self.announce("task", None).await?;
        match judge {
            Judge::Tests(tests) => {
                let progress = summary.tests.insert(TestSummary::default());
                return crate::verify::test_loop::run(
                    self,
                    *tests,
                    agent,
                    &mut summary.answer,
                    progress,
                )
                .await;
            }
            Judge::Server(server) => return Box::pin(server.run(self, agent, summary)).await,
            Judge::TheModel => {}
        }
        let input = self.open(agent, "").await?;
        summary.answer = agent.turn(input).await?;
        self.require_a_change_if_refused()
    }

    /// Neither the model's "done" nor another attempt makes up for changes that were not allowed.
    pub(crate) fn require_a_change_if_refused(&self) -> Result<(), Problem> {
        if self.gate.has_refused_a_change() && self.session().recorder.changes().is_empty() {
            return Err(Problem::failed(ALL_REFUSED));
        }
        Ok(())
    }

    /// Offers `revert` only after a change, since it would otherwise undo an earlier run.
    pub(crate) fn or_revert(&self, next_step: &str) -> String {
        match self.session().recorder.changes().is_empty() {
            true => next_step.to_owned(),
            false => format!("{next_step}; `snapcontext revert` undoes the edits"),
        }
    }

    /// Starts the user's turn, and returns its first message. `evidence` is what the tests said.
    pub(crate) async fn open(
        &self,
        agent: &mut Agent,
        evidence: &str,
    ) -> Result<Vec<String>, Problem> {
        let session = self.session();
        let building = Opening::build(&self.gate, Some(&*self.model), &self.task, evidence);
        let opening = session.cancel.run_until_cancelled(building).await;
        let mut opening = opening.ok_or_else(agent::interrupted)??;
        self.store(agent);
        agent.begin(&self.task);
        if agent.conversation().setup().is_some() {
            let new = agent.new_instructions(opening.files.iter().map(|it| it.path.as_str()));
            opening.follow_up(new);
        } else {
            agent.set_up(opening.system.clone(), opening.instruction_text.clone());
        }
        opening.usage.into_iter().for_each(|usage| agent.charge(usage));
        self.emit(opening.event());
        Ok(opening.blocks)
    }

    /// Starts storing a conversation that has just begun.
    pub(crate) fn store(&self, agent: &mut Agent) {
        let session = self.session();
        if agent.conversation().records().is_empty() && agent.id().is_none() {
            match Conversations::of(&session.project).start(&session.redactor.redact(&self.task)) {
                Ok(transcript) => agent.keep(transcript),
                Err(error) => {
                    (session.notice)(format!("this conversation cannot be stored: {error}"))
                }
            }
        }
    }

    pub(crate) async fn within_time_limit(
        &self,
        work: impl Future<Output = Result<(), Problem>>,
    ) -> Result<(), Problem> {
        self.within_time_left(0.0, work).await
    }

    /// `used` is the seconds that earlier runs of the same work took.
    pub(crate) async fn within_time_left(
        &self,
        used: f64,
        work: impl Future<Output = Result<(), Problem>>,
    ) -> Result<(), Problem> {
        let Some(limit) = self.session().project.settings.run.max_seconds else {
            return work.await;
        };
        let mut work = std::pin::pin!(work);
        match tokio::time::timeout(
            Duration::from_secs(limit.get().saturating_sub(used as u64)),
            &mut work,
        )
        .await
        {
            Ok(outcome) => outcome,
            Err(_) => {
                // Cancelled rather than dropped, so that a step under way is still recorded.
                self.session().cancel.cancel();
                work.await.map_err(|_| {
                    Problem::failed(format!("stopped at the time limit of {limit} s"))
                        .hint("raise it with --max-seconds")
                })
            }
        }
    }

    fn touches_tests(&self, change: &Change) -> bool {
        let path = Path::new(&change.path);
        is_test_file(path) || is_test_configuration(path) || self.alters_inline_tests(change)
    }

    /// Rust keeps unit tests at the end of the file that they test.
    fn alters_inline_tests(&self, change: &Change) -> bool {
        if change.kind == ChangeKind::Added || !change.path.ends_with(".rs") {
            return false;
        }
        let tests_in = |bytes: Option<Vec<u8>>| {
            let text = String::from_utf8_lossy(&bytes?).into_owned();
            let start =
                ["#[cfg(test)]", "#[test]"].iter().filter_map(|mark| text.find(mark)).min()?;
            Some(text[start..].to_owned())
        };
        let session = self.session();
        let now = session.workspace.locate(&change.path).and_then(|file| file.read()).ok();
        tests_in(session.recorder.original(&change.path)) != tests_in(now)
    }

    pub(crate) fn session(&self) -> &Arc<Session> {
        self.gate.session()
    }

    pub(crate) fn emit(&self, event: Event) {
        (self.events)(event);
    }
}

pub(crate) fn require_price(project: &Project, info: &ModelInfo) -> Result<(), Problem> {
    if project.settings.run.max_cost.is_some() && info.price.is_none() {
        let message = format!("--max-cost needs the price of {}, which is unknown", info.model);
        return Err(Problem::usage(message).hint("add it to `prices` in config.json"));
    }
    Ok(())
}

//! What drives the loop: one task, with or without the test loop.

pub mod demo;
mod test_loop;
pub mod testing;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use testing::Tests;

use crate::agent::context::Opening;
use crate::agent::{self, Agent, Budget, Event, Events, Summary, TestSummary};
use crate::history::{Change, ChangeKind};
use crate::problem::{Exit, Problem};
use crate::provider::Model;
use crate::tools::{Gate, Session};
use crate::workspace::project::{is_test_configuration, is_test_file};

pub struct Job {
    pub task: String,
    pub model: Arc<dyn Model>,
    pub gate: Arc<Gate>,
    pub events: Events,
}

impl Job {
    /// Does the task. With `tests`, it is done only when they pass.
    pub async fn run(&self, tests: Option<Tests>) -> Summary {
        let started = Instant::now();
        let session = self.session();
        let budget = Arc::new(Budget::new(&session.project.settings.run));
        let mut summary = Summary::default();
        let outcome = self.within_time_limit(self.work(tests, &budget, &mut summary)).await;

        let spent = budget.spent();
        let changes = session.recorder.changes();
        let problem = outcome.err();
        Summary {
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
        }
    }

    async fn work(
        &self,
        tests: Option<Tests>,
        budget: &Arc<Budget>,
        summary: &mut Summary,
    ) -> Result<(), Problem> {
        let (session, info) = (self.session(), self.model.info());
        if session.project.settings.run.max_cost.is_some() && info.price.is_none() {
            let message = format!("--max-cost needs the price of {}, which is unknown", info.model);
            return Err(Problem::usage(message).hint("add it to `prices` in config.json"));
        }
        if let Some(window) = info.window {
            session.fit_output_to(window);
        }
        self.emit(Event::Start {
            provider: info.provider.clone(),
            model: info.model.clone(),
            root: session.project.root.display().to_string(),
        });
        if let Some(tests) = tests {
            let progress = summary.tests.insert(TestSummary::default());
            return test_loop::run(self, tests, budget, &mut summary.answer, progress).await;
        }
        let (mut agent, input) = self.open(budget, "").await?;
        summary.answer = agent.turn(input).await?;
        if self.gate.has_refused_a_change() && session.recorder.changes().is_empty() {
            return Err(Problem::failed("nothing was changed, because the changes were refused"));
        }
        Ok(())
    }

    /// A fresh agent and its first message. `evidence` is what the tests said.
    async fn open(
        &self,
        budget: &Arc<Budget>,
        evidence: &str,
    ) -> Result<(Agent, Vec<String>), Problem> {
        let building = Opening::build(&self.gate, Some(&*self.model), &self.task, evidence);
        let opening = self.session().cancel.run_until_cancelled(building).await;
        let opening = opening.ok_or_else(agent::interrupted)??;
        self.emit(opening.event());
        let (model, gate, events) = (self.model.clone(), self.gate.clone(), self.events.clone());
        Ok((Agent::new(model, gate, budget.clone(), events, opening.system), opening.blocks))
    }

    async fn within_time_limit(
        &self,
        work: impl Future<Output = Result<(), Problem>>,
    ) -> Result<(), Problem> {
        let Some(limit) = self.session().project.settings.run.max_seconds else {
            return work.await;
        };
        let mut work = std::pin::pin!(work);
        match tokio::time::timeout(Duration::from_secs(limit.get()), &mut work).await {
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

    fn session(&self) -> &Arc<Session> {
        self.gate.session()
    }

    fn emit(&self, event: Event) {
        (self.events)(event);
    }
}

//! What everyone who works on a task has: a model, a gate, a budget and a listener.

use std::sync::Arc;

use super::{Budget, Event, Events};
use crate::config::Project;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::provider::{Model, ModelInfo};
use crate::session::Session;
use crate::tools::Gate;
use crate::verify::{TestSummary, Tests, Verification};

#[derive(Clone)]
pub struct Job {
    pub task: String,
    pub model: Arc<dyn Model>,
    pub gate: Arc<Gate>,
    pub budget: Arc<Budget>,
    pub events: Events,
}

impl Job {
    pub fn session(&self) -> &Arc<Session> {
        self.gate.session()
    }

    pub fn emit(&self, event: Event) {
        (self.events)(event);
    }

    /// The model's "done" does not make up for changes that were refused, or that all failed.
    pub fn require_a_change(&self) -> Result<(), Problem> {
        match self.gate.attempted_changes().why_nothing_changed() {
            Some(problem) if self.session().turn.recorder.changes().is_empty() => Err(problem),
            _ => Ok(()),
        }
    }

    /// For work that gets another attempt, which may mend a failure but never a refusal.
    pub fn require_no_refusal(&self) -> Result<(), Problem> {
        match self.require_a_change() {
            Err(problem) if problem.stop == Stop::ChangesRefused => Err(problem),
            _ => Ok(()),
        }
    }
}

/// Test runs that are told to `events`.
pub fn verification<'a>(
    tests: Tests,
    summary: &'a mut TestSummary,
    events: &Events,
) -> Verification<'a> {
    let events = events.clone();
    Verification { tests, summary, report: Arc::new(move |event| events(event.into())) }
}

pub fn require_price(project: &Project, info: &ModelInfo) -> Result<(), Problem> {
    if project.settings.run.max_cost.is_some() && !info.is_priced() {
        return Err(super::budget::unknown_price(info));
    }
    Ok(())
}

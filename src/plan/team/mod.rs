//! Roles at work. A role is data; whoever plays it is the one loop behind a narrowed gate.

pub mod advice;
mod code_review;
mod copies;
mod delegate;
mod models;
mod qa;
mod role;
mod role_agent;
mod workplace;

use std::sync::Arc;

use serde_json::Value;

pub use code_review::{ReviewOrder, review_change};
pub(super) use copies::Copies;
pub use delegate::with_delegate;
pub(super) use qa::QaRound;
pub use role::{Role, Roles};
pub(super) use role_agent::RoleAgent;
pub(super) use workplace::{Setback, Workplace, recording};

use crate::agent::context::Opening;
use crate::agent::{Budget, Event, Events, Job};
use crate::platform::problem::Problem;
use crate::session::Session;
use crate::tools::Gate;
use models::Models;

/// What all who work on one job share.
pub(super) struct Team {
    pub gate: Arc<Gate>,
    pub events: Events,
    pub budget: Arc<Budget>,
    pub roles: Roles,
    pub models: Models,
}

impl Team {
    fn new(job: &Job, gate: Arc<Gate>) -> Arc<Self> {
        let project = &gate.session().project;
        let roles = Roles::load(project);
        for fault in &roles.faults {
            gate.session().notify_once(fault.clone());
        }
        let models = Models::new(job.model.clone(), project.clone());
        Arc::new(Self {
            events: job.events.clone(),
            budget: job.budget.clone(),
            gate,
            roles,
            models,
        })
    }

    /// For a job that decides itself what is committed.
    pub fn without_commits(job: &Job) -> Arc<Self> {
        Self::new(job, Arc::new(job.gate.without_commits()))
    }

    pub fn session(&self) -> &Arc<Session> {
        self.gate.session()
    }

    pub fn notice(&self, message: String) {
        (self.events)(Event::Notice { message });
    }

    pub fn events_of(&self, name: &str) -> Events {
        within(&self.events, name)
    }

    pub async fn spawn_role(
        self: &Arc<Self>,
        role: &Role,
        workplace: &Workplace,
        task: &str,
    ) -> Result<RoleAgent, Problem> {
        workplace.gate.session().seen().forget();
        let gate = Arc::new(workplace.gate.narrowed(&role.rights));
        let gate = delegate::offer(self.clone(), gate, &workplace.events);
        self.brief(role, gate, workplace.events.clone(), task).await
    }

    async fn brief(
        &self,
        role: &Role,
        gate: Arc<Gate>,
        events: Events,
        task: &str,
    ) -> Result<RoleAgent, Problem> {
        let session = gate.session();
        let opening = async {
            let model = self.models.for_role(role, task).await?;
            if let Some(window) = model.info().window {
                session.turn.fit_output_to(window);
            }
            let opening =
                Opening::for_role(&gate, &*model, |usual| role.system(&usual), task).await?;
            Ok::<_, Problem>((model, opening))
        };
        let opening = session.turn.cancel.run_until_cancelled(opening).await;
        let (model, opening) = opening.ok_or_else(Problem::interrupted)??;
        events(opening.event());
        let budget = Arc::new(Budget::share_of(&self.budget, role.max_turns));
        let job = Job { task: task.into(), model, gate, budget, events };
        Ok(RoleAgent::new(job, role, opening))
    }
}

fn within(events: &Events, name: &str) -> Events {
    let (events, name) = (events.clone(), name.to_owned());
    Arc::new(move |event| {
        events(match event {
            Event::Within { name: inner, event } => {
                Event::Within { name: format!("{name}/{inner}"), event }
            }
            other => Event::Within { name: name.clone(), event: Box::new(other) },
        });
    })
}

/// The JSON objects and lists in a reply that also holds prose.
pub(super) fn json_in(reply: &str) -> impl Iterator<Item = Value> {
    reply.match_indices(['{', '[']).take(200).filter_map(|(at, _)| {
        serde_json::Deserializer::from_str(&reply[at..]).into_iter().next()?.ok()
    })
}

//! Roles at work. A role is data; whoever plays it is the one loop behind a narrowed gate.

pub mod advice;
mod copies;
mod delegate;
mod models;
mod qa;
mod role;
mod workplace;

use std::num::NonZeroU32;
use std::sync::Arc;

use serde_json::Value;

pub(super) use copies::Copies;
pub use delegate::with_delegate;
pub(super) use qa::QaRound;
pub use role::{Role, Roles};
pub(super) use workplace::{Desk, Setback, recording};

use crate::agent::context::Opening;
use crate::agent::{self, Agent, Budget, Event, Events};
use crate::platform::problem::Problem;
use crate::run::Job;
use crate::session::Session;
use crate::tools::Gate;
use models::Models;

/// The default of `max_steps` suits one task. A job of many gets this many times as much.
const MANY: NonZeroU32 = NonZeroU32::new(10).unwrap();

/// What all who work on one job share.
pub(super) struct Crew {
    pub gate: Arc<Gate>,
    pub events: Events,
    pub budget: Arc<Budget>,
    pub roles: Roles,
    pub models: Models,
}

/// An agent with fresh context, and its first message.
pub(super) struct Hired {
    pub agent: Agent,
    pub input: Vec<String>,
    pub gate: Arc<Gate>,
}

impl Crew {
    fn new(job: &Job, gate: Arc<Gate>, budget: Arc<Budget>) -> Arc<Self> {
        let project = &gate.session().project;
        let roles = Roles::load(project);
        roles.faults.iter().for_each(|fault| job.emit(Event::Notice { message: fault.clone() }));
        let models = Models::new(job.model.clone(), project.clone());
        Arc::new(Self { events: job.events.clone(), gate, budget, roles, models })
    }

    /// For a job that decides itself what is committed.
    pub fn for_many_turns(job: &Job) -> Arc<Self> {
        let project = &job.session().project;
        let mut settings = project.settings.run.clone();
        if !project.is_set("max_steps") {
            settings.max_steps = settings.max_steps.saturating_mul(MANY);
        }
        Self::new(job, Arc::new(job.gate.without_commits()), Arc::new(Budget::new(&settings)))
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

    pub async fn hire(
        self: &Arc<Self>,
        role: &Role,
        desk: &Desk,
        task: &str,
    ) -> Result<Hired, Problem> {
        desk.gate.session().seen.forget();
        let gate = Arc::new(desk.gate.narrowed(&role.rights));
        let gate = delegate::offer(self.clone(), gate, &desk.events);
        self.brief(role, gate, desk.events.clone(), task).await
    }

    async fn brief(
        &self,
        role: &Role,
        gate: Arc<Gate>,
        events: Events,
        task: &str,
    ) -> Result<Hired, Problem> {
        let session = gate.session();
        let opening = async {
            let model = self.models.for_role(role, task).await?;
            if let Some(window) = model.info().window {
                session.fit_output_to(window);
            }
            let opening =
                Opening::for_role(&gate, &*model, |usual| role.system(&usual), task).await?;
            Ok::<_, Problem>((model, opening))
        };
        let opening = session.cancel.run_until_cancelled(opening).await;
        let (model, opening) = opening.ok_or_else(agent::interrupted)??;
        events(opening.event());
        let budget = Arc::new(Budget::share_of(&self.budget, role.max_turns));
        let mut agent = Agent::new(model, gate.clone(), budget, events, String::new());
        agent.play(&role.name);
        agent.set_up(opening.system, opening.instruction_text);
        Ok(Hired { agent, input: opening.blocks, gate })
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

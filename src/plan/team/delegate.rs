//! The tool that hands a question to a sub-agent.

use std::sync::{Arc, OnceLock};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::{Roles, Team, within};
use crate::agent::{Events, Job};
use crate::policy::Effect;
use crate::prompts::prompt;
use crate::provider::ToolSpec;
use crate::session::Session;
use crate::tools::{Action, Gate, Output, Tool, ToolError, Writes, typed};

/// These have their place in a plan.
const NOT_OFFERED: &[&str] = &["architect", "programmer", "qa_tester"];

/// The job's gate with the tool added. Roles are read only if the tool is offered or called.
pub fn with_delegate(job: &Job) -> Arc<Gate> {
    let own = job.clone();
    add(Box::new(move || Team::new(&own, own.gate.clone())), job.gate.clone(), job.events.clone())
}

pub(super) fn offer(team: Arc<Team>, parent: Arc<Gate>, events: &Events) -> Arc<Gate> {
    add(Box::new(move || team.clone()), parent, events.clone())
}

fn add(gather: Gather, parent: Arc<Gate>, events: Events) -> Arc<Gate> {
    let project = &parent.session().project;
    let settings = &project.settings.team;
    let seats = u32::try_from(settings.max_parallel.get()).unwrap_or(u32::MAX).min(1024);
    Arc::new(parent.with_tool(Arc::new(Delegate {
        is_offered: settings.sub_agents || !project.is_set("sub_agents") && Roles::has_own(project),
        team: OnceLock::new(),
        parent: parent.clone(),
        room: Arc::new(Semaphore::new(seats as usize)),
        gather,
        events,
        seats,
    })))
}

type Gather = Box<dyn Fn() -> Arc<Team> + Send + Sync>;

struct Delegate {
    gather: Gather,
    team: OnceLock<Arc<Team>>,
    /// It lacks this tool, so a sub-agent cannot start another.
    parent: Arc<Gate>,
    events: Events,
    is_offered: bool,
    /// Readers take a seat each; one who may write takes them all.
    room: Arc<Semaphore>,
    seats: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    agent: Option<String>,
    task: String,
}

impl Delegate {
    fn team(&self) -> &Arc<Team> {
        self.team.get_or_init(&self.gather)
    }
}

impl Tool for Delegate {
    fn spec(&self) -> ToolSpec {
        let roles = self.is_offered.then(|| self.team().roles.all()).into_iter().flatten();
        let roles = roles.filter(|role| !NOT_OFFERED.contains(&&*role.name));
        let list: String = roles.map(|it| format!("\n{}: {}", it.name, it.description)).collect();
        ToolSpec::of::<Arguments>("delegate", prompt!(tools::delegate, roles = list))
    }

    /// The sub-agent's own calls are what change things, and each passes the gate.
    fn is_read_only(&self) -> bool {
        true
    }

    fn is_offered(&self, _: &Session) -> bool {
        self.is_offered
    }

    fn prepare(&self, arguments: Value, _: Arc<Session>) -> Result<Action, ToolError> {
        let Arguments { agent, task } = typed(arguments)?;
        let team = self.team().clone();
        let role = team.roles.get(agent.as_deref().unwrap_or("scout"))?.clone();
        let gate = Arc::new(self.parent.narrowed(&role.rights));
        let (events, room) = (within(&self.events, &role.name), self.room.clone());
        let seats = if role.rights.writes == Writes::Nothing { 1 } else { self.seats };
        let work = async move {
            let _seats = room.acquire_many(seats).await;
            let _aside = gate.session().seen().set_aside();
            let mut agent = team.brief(&role, gate, events, &task).await?;
            Ok(Output::from(agent.start().await?))
        };
        // A task of its own, so that an interrupt does not drop one of its writes halfway.
        Ok(Action::new(Effect::Read { path: None }, async {
            tokio::spawn(work).await.map_err(|error| ToolError::Failed(error.to_string()))?
        }))
    }
}

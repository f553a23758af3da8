//! An agent that plays a role, in a conversation of its own that is not stored.

use super::Role;
use crate::agent::context::Opening;
use crate::agent::{Agent, Job, OpenConversation};
use crate::platform::problem::Problem;

pub struct RoleAgent {
    pub job: Job,
    role: String,
    conversation: OpenConversation,
    opening: Opening,
}

impl RoleAgent {
    pub(super) fn new(job: Job, role: &Role, opening: Opening) -> Self {
        Self { job, role: role.name.clone(), conversation: OpenConversation::default(), opening }
    }

    /// Adds to the first message what is not to steer the choice of code.
    pub fn hand_over(&mut self, material: String) {
        self.opening.blocks.push(material);
    }

    /// Works on the task that it was spawned for, and returns its answer.
    pub async fn start(&mut self) -> Result<String, Problem> {
        let Self { job, role, conversation, opening } = self;
        let mut agent = Agent { job, conversation, role: Some(role), steering: None };
        agent.set_up(opening);
        agent.turn(std::mem::take(&mut opening.blocks)).await
    }

    pub async fn follow_up(&mut self, message: String) -> Result<String, Problem> {
        let Self { job, role, conversation, .. } = self;
        Agent { job, conversation, role: Some(role), steering: None }.turn(vec![message]).await
    }
}

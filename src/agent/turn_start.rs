//! Starts a turn: its first message and, the first time, the system prompt and the tools.

use std::borrow::Cow;

use super::context::Opening;
use super::light::ToolSet;
use super::{Agent, Record, light};
use crate::platform::problem::Problem;
use crate::provider::{Message, ToolSpec};
use crate::tools::HookRunner;

impl Agent<'_> {
    /// Starts the user's turn, and returns its first message. `evidence` is what the tests said.
    pub async fn open(&mut self, evidence: &str) -> Result<Vec<String>, Problem> {
        let job = self.job;
        let session = job.session();
        let is_follow_up = self.conversation.records.setup().is_some();
        let building = async {
            if is_follow_up {
                Opening::for_follow_up(job, evidence).await
            } else {
                Opening::build(&job.gate, Some(job), &job.task, evidence).await
            }
        };
        let opening = session.turn.cancel.run_until_cancelled(building).await;
        let mut opening = opening.ok_or_else(Problem::interrupted)??;
        self.conversation.store_if_new(&job.task, session);
        self.conversation.begin_turn(&job.task, session);
        self.follow_links();
        if is_follow_up {
            let new = self.new_instructions(opening.files.iter().map(|it| it.path.as_str()));
            opening.follow_up(new);
        } else {
            self.set_up(&opening);
        }
        job.emit(opening.event());
        Ok(opening.blocks)
    }

    /// Fixes the system prompt and the tools. Instructions and surroundings outlast a compaction.
    pub fn set_up(&mut self, opening: &Opening) {
        let tools = light::tools(&self.job.gate, ToolSet::of(self.job.model.info()));
        let outside = tools.iter().filter(|tool| !self.job.gate.is_built_in(&tool.name));
        self.record(Record::Setup {
            system: opening.system.clone(),
            instructions: opening.lasting_text(),
            outside_tools: outside.cloned().collect(),
        });
        self.conversation.tools = Some(tools);
    }

    pub(super) fn system(&self) -> &str {
        self.conversation.records.setup().map_or("", |(system, _)| system)
    }

    /// Before a conversation's first turn in this process, the tools that it would get.
    pub(super) fn tools(&self) -> Cow<'_, [ToolSpec]> {
        if let Some(tools) = &self.conversation.tools {
            return tools.into();
        }
        let mut tools = light::tools(&self.job.gate, ToolSet::of(self.job.model.info()));
        // A resumed conversation keeps the outside tools that it started with.
        if let outside @ [_, ..] = self.conversation.records.outside_tools() {
            tools.retain(|tool| self.job.gate.is_built_in(&tool.name));
            tools.extend_from_slice(outside);
        }
        tools.into()
    }

    /// The one change to a conversation's tools: it costs one uncached request, where offering
    /// the tool from the start would cost every conversation.
    fn follow_links(&mut self) {
        let gate = &self.job.gate;
        let mut tools = self.tools().into_owned();
        if let Some(tool) = gate.offer_for_links(self.conversation.records.users_words())
            && tools.iter().all(|known| known.name != tool.name)
        {
            // In its usual place, so that a resumed conversation lists its tools as before.
            let is_earlier = |it: &ToolSpec| gate.is_built_in(&it.name) && it.name < tool.name;
            tools.insert(tools.partition_point(is_earlier), tool);
        }
        self.conversation.tools = Some(tools);
    }

    pub(super) fn add_input(&mut self, input: Vec<String>) {
        let session = self.job.session();
        // A role marks no turn, and gives its task as the last block.
        if self.conversation.records.users_words().next().is_none()
            && let Some(task) = input.last()
        {
            self.conversation.begin_turn(task, session);
        }
        let from_hooks = HookRunner::of(session).take_hook_context(self.messages().is_empty());
        for image in std::mem::take(&mut self.conversation.images) {
            self.record(Record::Message(Message::Image(image)));
        }
        let notes = std::mem::take(&mut self.conversation.notes);
        self.record(Record::Message(Message::User([notes, from_hooks, input].concat())));
    }
}

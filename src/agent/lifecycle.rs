//! What happens to an agent between turns: it is stored, resumed, rewound or given another model.

use std::sync::Arc;

use super::conversation::{Conversation, Record};
use super::{Agent, Budget, Conversations, Event, Events, Steering, Stored, Transcript};
use crate::platform::problem::Problem;
use crate::policy::Redactor;
use crate::provider::{Image, Message, Model, ToolSpec};
use crate::tools::Gate;
use crate::undo::StepKind;
use crate::workspace::rel_path::name_some;

impl Agent {
    pub fn new(
        model: Arc<dyn Model>,
        gate: Arc<Gate>,
        budget: Arc<Budget>,
        events: Events,
        system: String,
    ) -> Self {
        Self {
            tools: super::light::tools(&gate, model.info().is_light),
            conversation: Conversation::default(),
            transcript: None,
            steering: Steering::default(),
            notes: Vec::new(),
            images: Vec::new(),
            learnt_window: None,
            undercount: 0,
            futile_compactions: 0,
            role: None,
            model,
            gate,
            budget,
            events,
            system,
        }
    }

    /// Stores everything from here on.
    pub fn keep(&mut self, transcript: Transcript) {
        self.transcript = Some(transcript);
    }

    /// Goes on with a stored conversation, under the system prompt that it started with.
    pub fn resume(&mut self, stored: Stored) -> Result<(), Problem> {
        self.note_reverts_since(stored.last_written());
        self.transcript = Some(stored.reopen()?);
        if stored.torn_lines > 0 {
            let message =
                format!("{} torn record(s) of the conversation were skipped", stored.torn_lines);
            (self.events)(Event::Notice { message });
        }
        self.conversation = stored.conversation;
        if let Some((system, _)) = self.conversation.setup() {
            self.system = system.to_owned();
        }
        if let outside @ [_, ..] = self.conversation.outside_tools() {
            self.tools.retain(|tool| self.gate.is_built_in(&tool.name));
            self.tools.extend_from_slice(outside);
        }
        Ok(())
    }

    fn note_reverts_since(&mut self, time: u64) {
        let mut steps = self.gate.session().recorder.log().unwrap_or_default();
        steps.retain(|it| matches!(it.heading.kind, StepKind::Revert) && it.heading.time >= time);
        let changes = steps.into_iter().flat_map(|it| it.step.changes);
        let paths: Vec<String> = changes.map(|change| change.path).collect();
        if !paths.is_empty() {
            self.note(format!("The user has since reverted changes to {}.", name_some(&paths)));
        }
    }

    /// The id of the stored conversation.
    pub fn id(&self) -> Option<&str> {
        self.transcript.as_ref().map(|transcript| transcript.id.as_str())
    }

    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    pub fn messages(&self) -> &[Message] {
        self.conversation.messages()
    }

    /// Fixes the system prompt and the tools. `instructions` are kept through compaction.
    pub fn set_up(&mut self, system: String, instructions: String) {
        self.tools = super::light::tools(&self.gate, self.model.info().is_light);
        self.system.clone_from(&system);
        let outside = self.tools.iter().filter(|tool| !self.gate.is_built_in(&tool.name));
        let outside_tools = outside.cloned().collect();
        self.record(Record::Setup { system, instructions, outside_tools });
    }

    /// Marks the start of what the user asked for, in their own words.
    pub fn begin(&mut self, task: &str) {
        self.record(Record::Turn(self.gate.session().redactor.redact(task).into_owned()));
        self.record(Record::Run(self.gate.session().recorder.run().to_owned()));
        if self.role.is_none() {
            self.follow_links();
        }
    }

    /// The one change to a conversation's tools: it costs one uncached request, where offering
    /// the tool from the start would cost every conversation.
    fn follow_links(&mut self) {
        if let Some(tool) = self.gate.offer_for_links(self.conversation.users_words())
            && self.tools.iter().all(|known| known.name != tool.name)
        {
            // In its usual place, so that a resumed conversation lists its tools as before.
            let is_earlier = |it: &ToolSpec| self.gate.is_built_in(&it.name) && it.name < tool.name;
            let at = self.tools.partition_point(is_earlier);
            self.tools.insert(at, tool);
        }
    }

    /// Adds a turn whose work was done by others.
    pub fn hear_of(&mut self, task: &str, outcome: String) {
        self.begin(task);
        let blocks =
            [task, &outcome].map(|it| self.gate.session().redactor.redact(it).into_owned());
        self.record(Record::Message(Message::User(blocks.into())));
    }

    /// Takes back the last turn, and returns the user's words in it.
    pub fn rewind_turn(&mut self) -> Option<String> {
        let said = self.conversation.records().iter().rev().find_map(|record| match record {
            Record::Turn(text) => Some(text.clone()),
            _ => None,
        })?;
        self.undercount = 0;
        self.record(Record::Rewound);
        // The messages from before a compaction are in the store alone.
        match self.id().map(|id| Conversations::of(&self.gate.session().project).open(id)) {
            Some(Ok(stored)) => self.conversation = stored.conversation,
            Some(Err(problem)) => (self.events)(Event::Notice { message: problem.message }),
            None => {}
        }
        Some(said)
    }

    /// Tells the model something along with the next input.
    pub fn note(&mut self, text: String) {
        self.notes.push(self.gate.session().redactor.redact(&text).into_owned());
    }

    /// Shows the model a picture along with the next input.
    pub fn show(&mut self, image: Image) {
        self.images.push(image);
    }

    pub fn steer_by(&mut self, steering: Steering) {
        self.steering = steering;
    }

    pub fn switch_model(&mut self, model: Arc<dyn Model>) {
        if model.info() != self.model.info() {
            (self.learnt_window, self.undercount) = (None, 0);
        }
        self.model = model;
    }

    /// The tool list stays as it was, since the cached prefix holds it.
    pub fn set_gate(&mut self, gate: Arc<Gate>) {
        self.gate = gate;
    }

    pub fn set_budget(&mut self, budget: Arc<Budget>) {
        self.budget = budget;
    }

    pub(super) fn record(&mut self, record: Record) {
        let written = self.transcript.as_mut().map(|transcript| {
            transcript.append(&without_secrets(record.clone(), &self.gate.session().redactor))
        });
        if let Some(Err(error)) = written {
            self.transcript = None;
            let message = format!("the rest of this conversation cannot be stored: {error}");
            (self.events)(Event::Notice { message });
        }
        let frees_messages = matches!(record, Record::Compacted(_)) && self.transcript.is_some();
        self.conversation.apply(record);
        if frees_messages {
            self.conversation.shed();
        }
    }
}

/// Everything else was redacted on its way to the model.
fn without_secrets(mut record: Record, redactor: &Redactor) -> Record {
    let messages = match &mut record {
        Record::Message(message) => std::slice::from_mut(message),
        Record::Compacted(messages) => messages,
        _ => &mut [],
    };
    for message in messages {
        let Message::Assistant(reply) = message else { continue };
        let arguments = reply.calls.iter_mut().map(|call| &mut call.arguments);
        for text in arguments.chain([&mut reply.text, &mut reply.reasoning]) {
            let clean = redactor.redact(text).into_owned();
            if clean != *text {
                (*text, reply.native) = (clean, None);
            }
        }
    }
    record
}

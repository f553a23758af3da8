//! A conversation under way: what an agent keeps between turns. It is stored, resumed and rewound.

use super::conversation::{Conversation, Record};
use super::{Conversations, Stored, Transcript};
use crate::platform::problem::Problem;
use crate::policy::Redactor;
use crate::prompts::prompt;
use crate::provider::{Image, Message, ModelInfo, ToolSpec};
use crate::session::Session;
use crate::undo::StepKind;
use crate::workspace::rel_path::name_some;

#[derive(Default)]
pub struct OpenConversation {
    pub(super) records: Conversation,
    transcript: Option<Transcript>,
    /// The id to store it under, for a front end that has named it already.
    promised_id: Option<String>,
    /// `None` until the first turn. From then on the cached prefix holds them.
    pub(super) tools: Option<Vec<ToolSpec>>,
    /// Waiting to go out with the next input.
    pub(super) notes: Vec<String>,
    pub(super) images: Vec<Image>,
    pub(super) fit: Fit,
}

/// What has been learnt about how the conversation fits one model's window.
#[derive(Default)]
pub(super) struct Fit {
    model: Option<ModelInfo>,
    /// The size at which the provider last said that a request was too long.
    pub learnt_window: Option<u64>,
    /// How many more tokens the provider counted in the last request than we estimated.
    pub undercount: u64,
    /// How many compactions in a row have left the request too long.
    pub futile_compactions: u32,
}

impl OpenConversation {
    /// A new one, which will be stored under `id`.
    pub fn named(id: String) -> Self {
        Self { promised_id: Some(id), ..Self::default() }
    }

    /// Goes on with a stored one, under the system prompt that it started with.
    pub fn resumed(stored: Stored, session: &Session) -> Result<Self, Problem> {
        let notes = Vec::from_iter(reverts_since(stored.last_written(), session));
        let transcript = Some(stored.reopen()?);
        if stored.torn_lines > 0 {
            let torn = stored.torn_lines;
            session.notify(format!("{torn} torn record(s) of the conversation were skipped"));
        }
        Ok(Self { records: stored.conversation, transcript, notes, ..Self::default() })
    }

    /// The id that it is stored under.
    pub fn id(&self) -> Option<&str> {
        self.transcript.as_ref().map(|transcript| transcript.id.as_str())
    }

    /// The id that one which has not begun will be stored under.
    pub fn promise_id(&mut self) -> String {
        self.promised_id.get_or_insert_with(Conversations::new_id).clone()
    }

    pub fn records(&self) -> &Conversation {
        &self.records
    }

    /// Forgets what was learnt about another model's window.
    pub fn for_model(&mut self, model: &ModelInfo) -> &mut Self {
        if self.fit.model.as_ref() != Some(model) {
            self.fit = Fit { model: Some(model.clone()), ..Fit::default() };
        }
        self
    }

    /// Tells the model something along with the next input.
    pub fn note(&mut self, text: &str, session: &Session) {
        self.notes.push(session.redactor.redact(text).into_owned());
    }

    /// Shows the model pictures along with the next input.
    pub fn show(&mut self, images: Vec<Image>) {
        self.images.extend(images);
    }

    /// Marks the start of what the user asked for, in their own words.
    pub(super) fn begin_turn(&mut self, task: &str, session: &Session) {
        self.record(Record::Turn(session.redactor.redact(task).into_owned()), session);
        self.record(Record::Run(session.turn.recorder.run().to_owned()), session);
    }

    /// Adds a turn whose work was done by others.
    pub fn add_finished_turn(&mut self, task: &str, outcome: &str, session: &Session) {
        self.store_if_new(task, session);
        self.begin_turn(task, session);
        let blocks = [task, outcome].map(|text| session.redactor.redact(text).into_owned());
        self.record(Record::Message(Message::User(blocks.into())), session);
    }

    /// Takes back the last `count` turns, or as many as there are.
    pub fn rewind_turns(&mut self, count: usize, session: &Session) {
        self.fit.undercount = 0;
        for _ in 0..count.min(self.records.turns().len()) {
            self.record(Record::Rewound, session);
        }
        // The messages from before a compaction are in the store alone.
        match self.id().map(|id| Conversations::of(&session.project).open(id)) {
            Some(Ok(stored)) => self.records = stored.conversation,
            Some(Err(problem)) => session.notify(problem.message),
            None => {}
        }
    }

    pub(super) fn store_if_new(&mut self, task: &str, session: &Session) {
        if !self.records.records().is_empty() || self.transcript.is_some() {
            return;
        }
        let store = Conversations::of(&session.project);
        let title = session.redactor.redact(task);
        let promised = self.promised_id.take().and_then(|id| store.start_as(id, &title).ok());
        match promised.map_or_else(|| store.start(&title), Ok) {
            Ok(transcript) => self.transcript = Some(transcript),
            Err(error) => session.notify(format!("this conversation cannot be stored: {error}")),
        }
    }

    pub(super) fn record(&mut self, record: Record, session: &Session) {
        if let Some(transcript) = &mut self.transcript
            && let Err(error) =
                transcript.append(&without_secrets(record.clone(), &session.redactor))
        {
            self.transcript = None;
            session.notify(format!("the rest of this conversation cannot be stored: {error}"));
        }
        let frees_messages = matches!(record, Record::Compacted(_)) && self.transcript.is_some();
        self.records.apply(record);
        if frees_messages {
            self.records.shed();
        }
    }
}

/// What the model must know of the reverts since its conversation was last written.
fn reverts_since(time: u64, session: &Session) -> Option<String> {
    let mut steps = session.turn.recorder.log().unwrap_or_default();
    steps.retain(|it| matches!(it.heading.kind, StepKind::Revert) && it.heading.time >= time);
    let changes = steps.into_iter().flat_map(|it| it.step.changes);
    let paths: Vec<String> = changes.map(|change| change.path).collect();
    if paths.is_empty() {
        return None;
    }
    let note = prompt!(agent::reverted, paths = name_some(&paths));
    Some(session.redactor.redact(&note).into_owned())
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

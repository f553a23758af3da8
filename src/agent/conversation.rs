//! A conversation as the list of things that happened in it.
//!
//! Invariant: whatever records it is built from, even with some lost, every tool call in
//! `messages` is followed by exactly one result before anything else is said.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Spent;
use crate::prompts::prompt;
use crate::provider::{Message, ToolCall, ToolResult, ToolSpec};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Setup {
        system: String,
        instructions: String,
        /// The tools that were found at run time, which a later run may find otherwise.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        outside_tools: Vec<ToolSpec>,
    },
    /// The user's own words, which start a turn.
    Turn(String),
    /// The run in the project's history that holds the turn's changes to files.
    Run(String),
    /// The user's own words, typed during a turn.
    Steered(String),
    Message(Message),
    Changed(Vec<String>),
    /// From here on, these stand in for every earlier message.
    Compacted(Vec<Message>),
    /// The last turn is taken back.
    Rewound,
    /// What the work has cost since the last of these. It is summed, and never taken back.
    Spent(Spent),
}

#[derive(Default)]
pub struct Conversation {
    records: Vec<Record>,
    messages: Vec<Message>,
    spent: Spent,
    /// Also those of turns that were taken back, whose changes may still be on the disk.
    runs: Vec<String>,
}

/// A turn that can be gone back to.
pub struct PastTurn {
    pub text: String,
    pub run: Option<String>,
    pub changed: BTreeSet<String>,
}

impl FromIterator<Record> for Conversation {
    fn from_iter<I: IntoIterator<Item = Record>>(records: I) -> Self {
        let mut conversation = Self::default();
        records.into_iter().for_each(|record| conversation.apply(record));
        conversation
    }
}

impl Conversation {
    pub fn apply(&mut self, record: Record) {
        match &record {
            Record::Message(message) => self.append(message.clone()),
            Record::Compacted(messages) => self.messages = messages.clone(),
            Record::Rewound => {
                let start = self.records.iter().rposition(|it| matches!(it, Record::Turn(_)));
                self.records.truncate(start.unwrap_or(self.records.len()));
                let kept = std::mem::take(&mut self.records).into_iter().collect();
                *self = Self { spent: self.spent, runs: std::mem::take(&mut self.runs), ..kept };
                return;
            }
            Record::Spent(more) => return self.spent.add(*more),
            Record::Run(run) => self.runs.push(run.clone()),
            Record::Setup { .. } | Record::Turn(_) | Record::Steered(_) | Record::Changed(_) => {}
        }
        self.records.push(record);
    }

    fn append(&mut self, message: Message) {
        let open: &[ToolCall] = match self.messages.last() {
            Some(Message::Assistant(reply)) => &reply.calls,
            _ => &[],
        };
        let given = if let Message::ToolResults(results) = &message { &results[..] } else { &[] };
        let result_of = |(at, call): (usize, &ToolCall)| match given.get(at) {
            Some(result) if result.call_id == call.id => result.clone(),
            _ => ToolResult {
                call_id: call.id.clone(),
                name: call.name.clone(),
                content: prompt!(agent::cut_short).into(),
                is_error: true,
                images: Vec::new(),
            },
        };
        let results: Vec<ToolResult> = open.iter().enumerate().map(result_of).collect();
        if !results.is_empty() {
            self.messages.push(Message::ToolResults(results));
        }
        if !matches!(message, Message::ToolResults(_)) {
            self.messages.push(message);
        }
    }

    /// Frees the messages that a compaction has replaced. Rewinding past it then needs the store.
    pub(super) fn shed(&mut self) {
        let is_compaction = |record: &Record| matches!(record, Record::Compacted(_));
        let recent =
            self.records.split_off(self.records.iter().rposition(is_compaction).unwrap_or(0));
        self.records.retain(|it| !matches!(it, Record::Message(_) | Record::Compacted(_)));
        self.records.extend(recent);
    }

    /// By every run that has worked on it.
    pub fn spent(&self) -> Spent {
        self.spent
    }

    /// What the model is sent.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// Everything that happened and was not taken back, compacted or not.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// The system prompt and the project's instructions.
    pub fn setup(&self) -> Option<(&str, &str)> {
        self.records.iter().rev().find_map(|record| match record {
            Record::Setup { system, instructions, .. } => Some((&**system, &**instructions)),
            _ => None,
        })
    }

    pub(super) fn outside_tools(&self) -> &[ToolSpec] {
        let tools = self.records.iter().rev().find_map(|record| match record {
            Record::Setup { outside_tools, .. } => Some(&outside_tools[..]),
            _ => None,
        });
        tools.unwrap_or_default()
    }

    pub fn users_words(&self) -> impl Iterator<Item = &str> {
        self.records.iter().filter_map(|record| match record {
            Record::Turn(text) | Record::Steered(text) => Some(text.as_str()),
            _ => None,
        })
    }

    pub fn last_run(&self) -> Option<&str> {
        self.records.iter().rev().find_map(|record| match record {
            Record::Run(run) => Some(run.as_str()),
            _ => None,
        })
    }

    /// That run and every later one.
    pub fn runs_from(&self, run: &str) -> Vec<String> {
        self.runs.iter().skip_while(|it| *it != run).cloned().collect()
    }

    /// Oldest first.
    pub fn turns(&self) -> Vec<PastTurn> {
        let mut turns: Vec<PastTurn> = Vec::new();
        for record in &self.records {
            match (record, turns.last_mut()) {
                (Record::Turn(text), _) => {
                    turns.push(PastTurn {
                        text: text.clone(),
                        run: None,
                        changed: BTreeSet::new(),
                    });
                }
                (Record::Run(run), Some(turn)) => turn.run = Some(run.clone()),
                (Record::Changed(paths), Some(turn)) => turn.changed.extend(paths.iter().cloned()),
                _ => {}
            }
        }
        turns
    }

    pub fn changed_files(&self) -> BTreeSet<String> {
        let lists = self.records.iter().filter_map(|record| match record {
            Record::Changed(paths) => Some(paths),
            _ => None,
        });
        lists.flatten().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::provider::Reply;

    fn record((kind, id): (u8, u8)) -> Record {
        let (id, name) = (id.to_string(), "tool".to_owned());
        match kind {
            0 => Record::Turn(id),
            1 => Record::Rewound,
            2 => Record::Message(Message::User(vec![id])),
            3 => {
                let call = ToolCall { id, name, arguments: String::new() };
                Record::Message(Message::Assistant(Reply::new("", vec![call])))
            }
            _ => {
                let result =
                    ToolResult { call_id: id, name, content: "x".into(), ..Default::default() };
                Record::Message(Message::ToolResults(vec![result]))
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..Default::default() })]
        #[test]
        fn calls_and_results_pair_up_whatever_was_lost(
            steps in prop::collection::vec((0u8..5, 0u8..2), 0..30),
        ) {
            let conversation: Conversation = steps.into_iter().chain([(2, 0)]).map(record).collect();
            let mut open = Vec::new();
            for message in conversation.messages() {
                let (calls, results) = match message {
                    Message::Assistant(reply) => (reply.calls.iter().map(|it| &it.id).collect(), vec![]),
                    Message::ToolResults(all) => (vec![], all.iter().map(|it| &it.call_id).collect()),
                    Message::User(_) | Message::Image(_) => (vec![], vec![]),
                };
                prop_assert_eq!(std::mem::replace(&mut open, calls), results);
            }
        }
    }
}

//! Renders the event stream as a session's updates.

use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, Cost, Plan, PlanEntry,
    PlanEntryPriority, PlanEntryStatus, SessionUpdate, UnstructuredCommandInput, UsageUpdate,
};
use serde_json::json;

use super::Editor;
use super::calls::Calls;
use crate::agent::{Event, Record, StepReport, StepState, Todo, TodoStatus};
use crate::chat::{Choice, Status};
use crate::config::Project;
use crate::editor::outcome;
use crate::provider::Message;
use crate::{chat, terminal};

/// Stands for the id of a call that runs the tests or a step's check.
const TESTS: &str = "tests";

pub(super) struct Relay {
    editor: Editor,
    pub calls: Calls,
    steps: Vec<StepReport>,
    /// Whether the model's text has left a paragraph open.
    is_in_text: bool,
    usage: Option<UsageUpdate>,
}

impl Relay {
    pub fn new(editor: Editor, project: &Project) -> Self {
        let calls = Calls::new(editor.clone(), project);
        Self { editor, calls, steps: Vec::new(), is_in_text: false, usage: None }
    }

    /// `caller` names the step or sub-agent, and is empty for the conversation itself.
    pub fn event(&mut self, caller: &str, event: Event) {
        let key = |id: &str| (caller.to_owned(), id.to_owned());
        match event {
            Event::Text { text } if caller.is_empty() => {
                self.is_in_text = true;
                self.editor.chunk(SessionUpdate::AgentMessageChunk, text);
            }
            Event::Reasoning { text } if caller.is_empty() => {
                self.editor.chunk(SessionUpdate::AgentThoughtChunk, text);
            }
            Event::ToolCall { id, name, arguments } => {
                self.is_in_text = false;
                self.calls.begin(key(&id), &name, arguments);
            }
            Event::CommandOutput(live) => self.calls.show_output(&live),
            Event::Todos { items } => self.todos(&items),
            Event::ToolResult { id, ok, output, diff, .. } => {
                self.calls.end(&key(&id), ok, &output, diff.as_deref());
            }
            Event::TestsStarted { command, .. } => {
                self.calls.begin(key(TESTS), "tests", json!({"command": command}));
            }
            Event::CheckStarted { command } => {
                self.calls.begin(key(TESTS), "check", json!({"command": command}));
            }
            Event::Tests(run) => {
                let output = format!("{}\n{}", run.status, run.output);
                self.calls.end(&key(TESTS), run.passed, &output, None);
            }
            Event::Plan { steps } => {
                self.steps = steps;
                self.plan();
            }
            Event::Step(step) => {
                match self.steps.iter().position(|known| known.id == step.id) {
                    Some(at) => self.steps[at] = *step,
                    None => self.steps.push(*step),
                }
                self.plan();
            }
            Event::Within { name, event } => self.event(&name, *event),
            Event::Retry { attempt, wait_seconds, reason } => {
                self.note(&format!("{reason}; retry {attempt} in {wait_seconds:.1} s"));
            }
            Event::Compacted { before, after } if caller.is_empty() => {
                self.note(&format!("compacted the conversation from {before} to {after} tokens"));
            }
            Event::Notice { message } => self.note(&message),
            Event::Result(summary) => {
                // A plan's answer is put together from its steps, and was never streamed.
                if !summary.steps.is_empty() && !summary.answer.is_empty() {
                    self.paragraph(&summary.answer);
                }
                outcome(&summary).iter().for_each(|line| self.note(line));
            }
            _ => {}
        }
    }

    /// Plain words of our own, between the model's.
    pub fn note(&mut self, text: &str) {
        self.paragraph(&terminal::literal(text));
    }

    pub fn paragraph(&mut self, markdown: &str) {
        let gap = if std::mem::take(&mut self.is_in_text) { "\n\n" } else { "" };
        let text = format!("{gap}{}\n\n", markdown.trim_end());
        self.editor.chunk(SessionUpdate::AgentMessageChunk, text);
    }

    pub fn end_turn(&mut self) {
        self.is_in_text = false;
        self.calls.abandon();
    }

    fn plan(&self) {
        let entry = |step: &StepReport| {
            let status = match step.state {
                StepState::Running | StepState::Retrying => PlanEntryStatus::InProgress,
                StepState::Done => PlanEntryStatus::Completed,
                // The protocol has no status for a step that will not be done.
                StepState::Pending | StepState::Failed | StepState::Skipped => {
                    PlanEntryStatus::Pending
                }
            };
            let text = match step.state {
                StepState::Failed | StepState::Skipped => {
                    format!("({}) {}", step.state.word(), step.task)
                }
                _ => step.task.clone(),
            };
            PlanEntry::new(text, PlanEntryPriority::Medium, status)
        };
        self.editor.update(SessionUpdate::Plan(Plan::new(self.steps.iter().map(entry).collect())));
    }

    fn todos(&self, items: &[Todo]) {
        let entry = |item: &Todo| {
            let status = match item.status {
                TodoStatus::Pending => PlanEntryStatus::Pending,
                TodoStatus::InProgress => PlanEntryStatus::InProgress,
                TodoStatus::Completed => PlanEntryStatus::Completed,
            };
            PlanEntry::new(item.text.clone(), PlanEntryPriority::Medium, status)
        };
        self.editor.update(SessionUpdate::Plan(Plan::new(items.iter().map(entry).collect())));
    }

    pub fn status(&mut self, status: &Status) {
        let Some((used, window)) = status.context.and_then(|it| Some((it.total(), it.window?)))
        else {
            return;
        };
        let cost = status.cost().map(|dollars| Cost::new(dollars, "USD"));
        let usage = UsageUpdate::new(used, window).cost(cost);
        if self.usage.replace(usage.clone()).as_ref() != Some(&usage) {
            self.editor.update(SessionUpdate::UsageUpdate(usage));
        }
    }

    pub fn commands(&self, choices: &[Choice]) {
        let describe = |choice: &Choice| {
            let takes = choice.label.split_once(' ').map(|(_, takes)| {
                AvailableCommandInput::Unstructured(UnstructuredCommandInput::new(takes))
            });
            AvailableCommand::new(choice.value.trim_start_matches('/'), &choice.detail).input(takes)
        };
        let offered = choices.iter().filter(|it| !chat::needs_its_own_screen(&it.value));
        let update = AvailableCommandsUpdate::new(offered.map(describe).collect());
        self.editor.update(SessionUpdate::AvailableCommandsUpdate(update));
    }

    /// Shows a stored conversation again.
    pub fn replay(&mut self, records: &[Record]) {
        for record in records.iter().cloned() {
            match record {
                Record::Turn(text) | Record::Steered(text) => {
                    self.editor.chunk(SessionUpdate::UserMessageChunk, text);
                }
                Record::Message(Message::Assistant(reply)) => {
                    if !reply.text.is_empty() {
                        self.event("", Event::Text { text: reply.text });
                    }
                    for call in reply.calls {
                        let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
                        self.calls.begin((String::new(), call.id), &call.name, arguments);
                    }
                }
                Record::Message(Message::ToolResults(results)) => {
                    for result in results {
                        let key = (String::new(), result.call_id);
                        self.calls.end(&key, !result.is_error, &result.content, None);
                    }
                }
                _ => {}
            }
        }
        self.end_turn();
    }
}

//! The loop's own events, for hooks.

use super::{Agent, Event, Record};
use crate::hooks::Event as Moment;
use crate::hooks::payload::{AfterIteration, BeforeIteration, Said, Stop};
use crate::platform::problem::Problem;
use crate::prompts::prompt;
use crate::provider::{Message, ToolCall, ToolResult};
use crate::tools::{HookRunner, Objection};

/// How often in one turn hooks may send an agent back to work.
const MOST_RETURNS: u32 = 3;
const OBSERVED_LETTERS: usize = 500;

impl Agent<'_> {
    pub(super) async fn before_iteration(&mut self, iteration: u32) -> Result<(), Problem> {
        let session = self.job.session().clone();
        HookRunner::of(&session).allow_work()?;
        let fields = || {
            let history = self.messages().iter().filter_map(entry).collect();
            BeforeIteration { iteration, task: self.task(), history }
        };
        let outcome = HookRunner::of(&session).fire(Moment::BeforeIteration, fields).await;
        self.tell_model(outcome.remarks());
        HookRunner::of(&session).allow_work()
    }

    /// Returns what the model should hear, once the results have been recorded.
    pub(super) async fn after_iteration(
        &self,
        iteration: u32,
        calls: &[ToolCall],
        results: &[ToolResult],
    ) -> Vec<String> {
        let fields = || {
            let tools: Vec<&str> = calls.iter().map(|call| call.name.as_str()).collect();
            let seen = results.iter().flat_map(|result| result.content.chars().chain(['\n']));
            let seen: String = seen.take(OBSERVED_LETTERS).collect();
            let action = if tools.is_empty() { "finish".into() } else { tools.join(", ") };
            AfterIteration { iteration, task: self.task(), action, observation: seen }
        };
        HookRunner::of(self.job.session()).fire(Moment::AfterIteration, fields).await.remarks()
    }

    /// Whether a hook wants more work. `returns` counts how often one has in this turn.
    pub(super) async fn is_sent_back(&mut self, answer: &str, returns: &mut u32) -> bool {
        let session = self.job.session().clone();
        let moment = if self.role.is_some() { Moment::SubagentStop } else { Moment::Stop };
        let fields = || Stop {
            task: self.task(),
            agent_type: self.role,
            last_assistant_message: session.redactor.redact(answer).into_owned(),
            stop_hook_active: *returns > 0,
        };
        let objection = HookRunner::of(&session).fire(moment, fields).await.objection;
        let Some(Objection::Denied(reason)) =
            objection.filter(|_| HookRunner::of(&session).allow_work().is_ok())
        else {
            return false;
        };
        *returns += 1;
        let message = match *returns > MOST_RETURNS {
            true => format!("a hook still objects after {MOST_RETURNS} more attempts: {reason}"),
            false => {
                self.tell_model(vec![prompt!(hooks::not_finished, reason)]);
                format!("a hook sent the work back: {reason}")
            }
        };
        self.job.emit(Event::Notice { message });
        *returns <= MOST_RETURNS
    }

    pub(super) fn tell_model(&mut self, remarks: Vec<String>) {
        if !remarks.is_empty() {
            self.record(Record::Message(Message::User(remarks)));
        }
    }

    fn task(&self) -> Option<&str> {
        self.conversation.records.records().iter().rev().find_map(|record| match record {
            Record::Turn(task) => Some(task.as_str()),
            _ => None,
        })
    }
}

fn entry(message: &Message) -> Option<Said> {
    let (role, content) = match message {
        Message::User(blocks) => ("user", blocks.join("\n\n")),
        Message::Assistant(reply) => ("assistant", reply.text.clone()),
        Message::ToolResults(results) => {
            ("tool", results.iter().map(|it| it.content.as_str()).collect::<Vec<_>>().join("\n"))
        }
        Message::Image(_) => return None,
    };
    Some(Said { role, content })
}

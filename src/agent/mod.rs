//! The loop that reasons, calls tools and observes.
//!
//! Invariant: the system prompt and tools are fixed for a conversation, and between compactions
//! messages are only appended. That keeps the cached prefix and reasoning signatures valid. Only
//! the user changes the tools: a first link adds `web_fetch`, and plan mode withholds the edits.

mod budget;
mod compaction;
pub mod context;
mod conversation;
mod discussion;
mod event;
mod export;
mod hooks;
mod instruction_files;
mod instructions;
mod job;
pub mod light;
mod mode;
mod naming;
mod open_conversation;
pub mod primer;
mod profile;
mod progress;
mod recollection;
mod repeats;
mod review_report;
mod selection;
mod steering;
mod summary;
mod surroundings;
mod test_loop;
mod todo;
mod transcript;
mod trimming;
mod turn_start;

use futures_util::future::join_all;

pub use budget::{Budget, Spent};
pub use compaction::ContextUse;
pub use conversation::{PastTurn, Record};
pub use discussion::discussion;
pub use event::{ContextFile, Event, Events, notices_to};
pub use instructions::Instructions;
pub use job::{Job, require_price, verification};
pub use mode::PLAN_TOOL;
pub use open_conversation::OpenConversation;
pub use progress::{StepReport, StepState};
use repeats::{Repeats, Standing};
pub use review_report::{CallersOf, ReviewFinding, ReviewReport};
pub use steering::Steering;
pub use summary::Summary;
pub use todo::{TODO_TOOL, Todo, TodoStatus};
pub use transcript::{Conversations, Heading, Stored, Transcript};

use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::prompts::prompt;
use crate::provider::{
    Message, Progress, ProviderError, Reply, Request, StopReason, Terms, ToolCall, ToolResult,
    Waiter,
};
use crate::session::Attendance;
use crate::tools::{Gate, Output, is_poll, job_endings};

pub const ASK_TOOL: &str = "ask_user";

/// One job's work on a conversation.
pub struct Agent<'a> {
    pub job: &'a Job,
    pub conversation: &'a mut OpenConversation,
    /// `None` for the agent that the user talks to.
    pub role: Option<&'a str>,
    /// What the user types while it works.
    pub steering: Option<&'a Steering>,
}

impl Agent<'_> {
    /// Works on `input` until the model answers without calling a tool, and returns that answer.
    pub async fn turn(&mut self, input: Vec<String>) -> Result<String, Problem> {
        self.add_input(input);
        let answer = self.work().await;
        if !self.job.session().turn.cancel.is_cancelled() {
            self.job.gate.settle_background().await;
        }
        self.store_spending();
        let changed =
            self.job.session().turn.recorder.changes().into_iter().map(|change| change.path);
        let changed: Vec<String> = changed.collect();
        if !changed.is_empty() {
            self.record(Record::Changed(changed));
        }
        answer
    }

    pub fn messages(&self) -> &[Message] {
        self.conversation.records.messages()
    }

    fn record(&mut self, record: Record) {
        self.conversation.record(record, self.job.session());
    }

    fn store_spending(&mut self) {
        let spent = self.job.budget.take_unstored();
        if spent != Spent::default() {
            self.record(Record::Spent(spent));
        }
    }

    fn terms(&self) -> Terms<'_> {
        let waiter = match &self.job.session().turn.attendance {
            Attendance::Person(person) if !person.is_remote() => Waiter::Person,
            Attendance::Person(_) | Attendance::Auto | Attendance::Nobody => Waiter::Nobody,
        };
        Terms {
            meter: Some(&*self.job.budget),
            waiter,
            conversation: self.conversation.id(),
            searches: false,
        }
    }

    async fn work(&mut self) -> Result<String, Problem> {
        let mut repeats = Repeats::default();
        let (mut iteration, mut returns) = (0, 0);
        loop {
            iteration += 1;
            self.job.budget.allow_request()?;
            self.before_iteration(iteration).await?;
            let reply = self.ask_model().await?;
            let (text, calls, stop) = (reply.text.clone(), reply.calls.clone(), reply.stop.clone());
            let is_empty = text.trim().is_empty() && calls.is_empty();
            // Providers reject an empty turn in the history.
            if !is_empty {
                self.record(Record::Message(Message::Assistant(reply)));
            }
            let correction = match stop {
                StopReason::Refused(why) => {
                    return Err(Problem::new(
                        Stop::ModelRefused,
                        format!("the model refused: {why}"),
                    ));
                }
                StopReason::OutputLimit => Some(prompt!(agent::cut_off).to_owned()),
                StopReason::MalformedCall(detail) => Some(prompt!(agent::malformed_call, detail)),
                StopReason::EndTurn if is_empty => Some(prompt!(agent::empty_reply).to_owned()),
                StopReason::EndTurn if calls.is_empty() => {
                    self.after_iteration(iteration, &[], &[]).await;
                    if self.take_steering() || self.is_sent_back(&text, &mut returns).await {
                        continue;
                    }
                    return Ok(text);
                }
                StopReason::EndTurn => None,
            };
            let results = self.run_calls(&calls).await;
            let is_waiting = !calls.is_empty()
                && calls.iter().all(|call| is_poll(self.job.session(), call))
                && results.iter().all(|result| !result.is_error);
            let standing =
                if is_waiting { Standing::Advancing } else { repeats.observe(&calls, &results) };
            let remarks = self.after_iteration(iteration, &calls, &results).await;
            if !results.is_empty() {
                self.record(Record::Message(Message::ToolResults(results)));
            }
            let nudge = match standing {
                Standing::Stuck(why) => return Err(why),
                Standing::Repeating => Some(prompt!(agent::repeating).to_owned()),
                Standing::Advancing => None,
            };
            if let Some(note) = correction.or(nudge) {
                self.record(Record::Message(Message::User(vec![note])));
            }
            self.tell_model(remarks);
            self.follow_into_folders();
            self.take_steering();
        }
    }

    /// Whether the user had typed anything. After an interrupt it stays theirs.
    fn take_steering(&mut self) -> bool {
        let session = self.job.session().clone();
        let steering = self.steering.filter(|_| !session.turn.cancel.is_cancelled());
        let typed = steering.map(Steering::take).unwrap_or_default();
        for text in &typed {
            let text = session.redactor.redact(text).into_owned();
            self.record(Record::Steered(text.clone()));
            self.record(Record::Message(Message::User(vec![text.clone()])));
            self.job.emit(Event::Steered { text });
        }
        !typed.is_empty()
    }

    fn tell_of_ended_jobs(&mut self) {
        // A role shares the jobs of the agent that the user talks to, and must not take its news.
        if self.role.is_some() {
            return;
        }
        for ending in job_endings(self.job.session()) {
            self.job.emit(Event::Notice { message: ending.for_people });
            self.tell_model(vec![ending.for_the_model]);
        }
    }

    async fn ask_model(&mut self) -> Result<Reply, Problem> {
        self.tell_of_ended_jobs();
        self.make_room().await?;
        self.tell_mode();
        let mut overflows = 0;
        let reply = loop {
            match self.send().await? {
                Err(error) if error.is_overflow() => {
                    if !self.shrink_after_overflow(overflows).await? {
                        return Err(error.into());
                    }
                    overflows += 1;
                }
                other => break other?,
            }
        };
        if !reply.usage.estimated {
            let estimate = self.context_use().total() - self.conversation.fit.undercount;
            self.conversation.fit.undercount =
                reply.usage.input.saturating_sub(estimate).min(estimate);
        }
        self.job.budget.count_step();
        self.store_spending();
        let Reply { usage, cost, .. } = reply;
        self.job.emit(Event::Reply { model: reply.model.clone(), usage, cost });
        Ok(reply)
    }

    /// The outer error is an interrupt.
    async fn send(&self) -> Result<Result<Reply, ProviderError>, Problem> {
        let cancel = &self.job.session().turn.cancel;
        if cancel.is_cancelled() {
            return Err(Problem::interrupted());
        }
        self.job.emit(Event::ContextUse(self.context_use()));
        let tools = self.tools_in_this_mode();
        let request = Request { system: self.system(), tools: &tools, messages: self.messages() };
        let progress = |progress: Progress| self.job.emit(progress.into());
        cancel
            .run_until_cancelled(self.job.model.reply_on(self.terms(), request, &progress))
            .await
            .ok_or_else(Problem::interrupted)
    }

    /// Neighbouring read-only calls run side by side; everything else runs in order. What follows
    /// a failed edit was written on the belief that it worked, so of that only the reads are run.
    async fn run_calls(&self, calls: &[ToolCall]) -> Vec<ToolResult> {
        let gate = &self.job.gate;
        let mut results: Vec<ToolResult> = Vec::new();
        let earlier_refusals = gate.refusals().len();
        let earlier_take_backs = gate.attempted_changes().take_backs();
        for group in
            calls.chunk_by(|a, b| self.job.gate.is_read_only(a) && self.job.gate.is_read_only(b))
        {
            group.iter().for_each(|call| self.announce(call));
            let is_failed_edit = |it: &ToolResult| it.is_error && gate.edits_files(&it.name);
            let was_taken_back = gate.attempted_changes().take_backs() > earlier_take_backs;
            if let [call] = group
                && !gate.is_read_only(call)
                && (was_taken_back || results.iter().any(is_failed_edit))
            {
                let why = if gate.refusals().len() > earlier_refusals {
                    prompt!(agent::after_a_refused_edit)
                } else {
                    prompt!(agent::after_a_failed_edit)
                };
                let output = Output::failed(why.to_owned());
                results.push(report(&self.job.events, call, output));
                continue;
            }
            results.extend(
                join_all(group.iter().map(|call| run_call(&self.job.gate, &self.job.events, call)))
                    .await,
            );
        }
        results
    }

    fn announce(&self, call: &ToolCall) {
        let shown = self.job.session().redactor.redact(&call.arguments);
        let arguments = serde_json::from_str(&shown).unwrap_or_else(|_| shown.into());
        self.job.emit(Event::ToolCall { id: call.id.clone(), name: call.name.clone(), arguments });
    }
}

pub async fn run_call(gate: &Gate, events: &Events, call: &ToolCall) -> ToolResult {
    report(events, call, gate.call(call).await)
}

fn report(events: &Events, call: &ToolCall, output: Output) -> ToolResult {
    let (id, name) = (call.id.clone(), call.name.clone());
    events(Event::ToolResult {
        id: id.clone(),
        name: name.clone(),
        ok: output.ok,
        output: output.text.clone(),
        diff: output.diff,
    });
    let (content, images) = (output.text, output.images);
    ToolResult { call_id: id, name, content, is_error: !output.ok, images }
}

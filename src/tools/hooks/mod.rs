//! Runs hooks: for the gate around each call, and for the drivers at their own events.
//!
//! Invariant: a hook can only narrow what happens. Its approval grants nothing, and a guard that
//! fails stops what it guards.

mod call;
mod changes;
mod lifecycle;
mod process;

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Map, Value, json};

pub(super) use call::Hooked;

use super::ToolError;
use crate::hooks::payload::{Common, Payload};
use crate::hooks::{Event, Hook, Reply, vocabulary};
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::platform::text::head_and_tail;
use crate::policy::Mode;
use crate::prompts::prompt;
use crate::session::Session;

/// Bytes of one hook's words that reach the model.
const LONGEST_REMARK: usize = 8_000;

type Fields = Map<String, Value>;
/// Given the event and a reply to it, the fields that change for the hooks that follow.
type Revise<'a> = &'a mut (dyn FnMut(&Fields, &Fields) -> Option<Value> + Send);

/// What the hooks of one event said.
#[derive(Debug, Default, serde::Serialize)]
pub struct HookOutcome {
    /// The hooks that ran.
    pub ran: Vec<String>,
    pub objection: Option<Objection>,
    /// Why a person must be asked first.
    pub doubt: Option<String>,
    /// For the model.
    pub context: Vec<String>,
    /// The failures that stopped nothing.
    pub faults: Vec<String>,
}

#[derive(Clone, Debug, thiserror::Error, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Objection {
    #[error("blocked by a hook: {0}")]
    Denied(String),
    #[error("nothing was done, because of a hook fault that only the user can put right: {0}")]
    Fault(String),
}

impl From<Objection> for ToolError {
    fn from(objection: Objection) -> Self {
        match objection {
            Objection::Denied(_) => Self::Refused(objection.to_string()),
            Objection::Fault(_) => Self::Failed(objection.to_string()),
        }
    }
}

impl HookOutcome {
    /// For an event that cannot be prevented, where an objection is only something to know.
    pub fn remarks(mut self) -> Vec<String> {
        if let Some(Objection::Denied(reason)) = self.objection {
            self.context.push(prompt!(hooks::objects, reason));
        }
        self.context
    }
}

struct Occasion {
    event: Event,
    /// All that its tool or sub-agent is called, for matchers.
    names: Vec<String>,
    fields: Value,
    /// A file that hooks are likely to change, and that git may ignore.
    edited: Option<PathBuf>,
}

/// Runs a session's hooks.
#[derive(Clone, Copy)]
pub struct HookRunner<'a> {
    session: &'a Arc<Session>,
}

impl<'a> HookRunner<'a> {
    pub fn of(session: &'a Arc<Session>) -> Self {
        Self { session }
    }

    fn hooks_for(self, event: Event) -> impl Iterator<Item = &'a Hook> {
        let all = self.session.extensions().hooks.iter().flat_map(|hooks| &hooks.all);
        all.filter(move |hook| hook.event.hears(event))
    }

    /// Fails when the hooks cannot be read, or one of them has ended the run.
    pub fn allow_work(self) -> Result<(), Problem> {
        self.session.extensions().hooks.as_ref().map_err(Problem::clone)?;
        let halt = self.session.turn.hooks.halt.locked().clone();
        halt.map_or(Ok(()), |why| {
            Err(Problem::new(Stop::HookStopped, format!("a hook stopped the run: {why}")))
        })
    }

    /// Runs the hooks of an event. Without any, `fields` is not called.
    pub async fn fire<P: Payload>(self, event: Event, fields: impl FnOnce() -> P) -> HookOutcome {
        if self.hooks_for(event).next().is_none() {
            return HookOutcome::default();
        }
        let occasion = {
            let fields = fields();
            let names = fields.subject().into_iter().map(String::from).collect();
            Occasion { event, names, fields: json!(fields), edited: None }
        };
        self.chain(occasion, &mut |_, _| None).await
    }

    async fn chain(self, occasion: Occasion, revise: Revise<'_>) -> HookOutcome {
        let Occasion { event, names, fields, edited } = occasion;
        let mut payload = self.payload(event, fields);
        let wants = |hook: &Hook, payload: &Fields| {
            hook.matcher.matches(&names, payload.get("arguments"), &self.session.project.root)
        };
        let mut outcome = HookOutcome::default();
        let is_over = self.session.turn.cancel.is_cancelled() && event != Event::SessionEnd;
        if is_over || !self.hooks_for(event).any(|hook| wants(hook, &payload)) {
            return outcome;
        }
        let _chain = self.session.turn.hooks.chain.lock().await;
        let watch = match changes::Watch::begin(self.session, event, edited).await {
            Ok(watch) => watch,
            Err(error) => {
                self.note_fault(
                    format!("no hook ran: {error}"),
                    event.can_be_blocked(),
                    &mut outcome,
                );
                return outcome;
            }
        };
        let hooks: Vec<&Hook> = self.hooks_for(event).collect();
        for hook in hooks {
            if outcome.objection.is_some() || !wants(hook, &payload) {
                continue;
            }
            outcome.ran.push(hook.program.to_string());
            match process::run(self.session, hook, event, &payload).await {
                Ok(reply) => {
                    let revised = revise(&payload, &reply.fields);
                    payload.extend(revised.iter().flat_map(vocabulary::with_spanish));
                    for (key, value) in reply.own_fields() {
                        payload.entry(key).or_insert_with(|| value.clone());
                    }
                    self.note_reply(reply, &mut outcome);
                }
                Err(_) if self.session.turn.cancel.is_cancelled() => break,
                Err(cause) => {
                    let fault = format!("the {event} hook `{}` failed: {cause}", hook.program);
                    self.note_fault(fault, hook.is_guard, &mut outcome);
                }
            }
        }
        outcome.context.extend(watch.finish(self.session, event).await);
        outcome
    }

    fn payload(self, event: Event, fields: Value) -> Fields {
        let mode = match self.session.mode() {
            Mode::ReadOnly | Mode::Plan => "plan",
            Mode::ConfirmEdits => "default",
            Mode::AcceptEdits => "acceptEdits",
        };
        let root = self.session.project.root.to_string_lossy();
        let common = Common {
            event: event.name(),
            hook_event_name: event.foreign_name(),
            session_id: &self.session.extensions().id,
            transcript_path: "",
            permission_mode: mode,
            cwd: &root,
            directory: &root,
        };
        [json!(common), fields].iter().flat_map(vocabulary::with_spanish).collect()
    }

    fn note_reply(self, reply: Reply, outcome: &mut HookOutcome) {
        let fit = |text: String| self.fit_remark(&text);
        reply.message.map(fit).into_iter().for_each(&*self.session.conversation.notice);
        if let Some(why) = reply.halt {
            *self.session.turn.hooks.halt.locked() = Some(fit(why));
        }
        outcome.objection = reply.objection.map(fit).map(Objection::Denied);
        outcome.doubt = outcome.doubt.take().or(reply.doubt.map(fit));
        outcome.context.extend(reply.context.map(|text| prompt!(hooks::adds, text = fit(text))));
    }

    fn note_fault(self, fault: String, blocks: bool, outcome: &mut HookOutcome) {
        let fault = self.fit_remark(&fault);
        if blocks {
            outcome.objection = Some(Objection::Fault(fault));
        } else {
            self.session.notify(fault.clone());
            outcome.faults.push(fault);
        }
    }

    fn fit_remark(self, text: &str) -> String {
        head_and_tail(&self.session.redactor.redact(text), LONGEST_REMARK)
    }
}

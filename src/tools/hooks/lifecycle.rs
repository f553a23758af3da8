//! The events of a session and of a plan's steps.

use serde_json::json;

use super::{Fields, HookOutcome, HookRunner, Objection, Occasion};
use crate::hooks::payload::{BeforeStep, Prompt, Run, RunOutcome, SessionEnd, SessionStart};
use crate::hooks::{Event, vocabulary};
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::session::HookSession;

impl HookRunner<'_> {
    /// Call before work on a task. Of a chat's turns, only the first starts the session.
    pub async fn begin_task(self, run: Run) -> Result<(), Problem> {
        self.allow_work()?;
        if self.session.extensions().hooks.as_ref().is_ok_and(|hooks| hooks.all.is_empty()) {
            return Ok(());
        }
        let task = self.session.redactor.redact(&run.task).into_owned();
        if self.session.process.hook_session.locked().is_none() {
            let run = Run { task: task.clone(), ..run };
            let start = || SessionStart { run: &run, source: "startup" };
            let context = self.fire(Event::SessionStart, start).await.remarks();
            self.session.turn.hooks.context.locked().extend(context.clone());
            *self.session.process.hook_session.locked() =
                Some(HookSession { run, outcome: None, context });
        }
        let outcome = self.fire(Event::Prompt, || Prompt { prompt: &task, task: &task }).await;
        if let Some(objection) = outcome.objection {
            return Err(Problem::new(Stop::HookStopped, objection.to_string()));
        }
        self.session.turn.hooks.context.locked().extend(outcome.context);
        self.allow_work()
    }

    /// Keeps how the latest task ended, for `session_end`.
    pub fn note_outcome(self, outcome: RunOutcome) {
        if let Some(begun) = &mut *self.session.process.hook_session.locked() {
            begun.outcome = Some(outcome);
        }
    }

    pub async fn end_session(self) {
        let begun = self.session.process.hook_session.locked().take();
        if let Some(HookSession { run, outcome, .. }) = begun {
            self.fire(Event::SessionEnd, || SessionEnd { run, outcome, reason: "other" }).await;
        }
    }

    /// What hooks want an agent to know as its turn starts.
    pub fn take_hook_context(self, is_fresh: bool) -> Vec<String> {
        let waiting = std::mem::take(&mut *self.session.turn.hooks.context.locked());
        let begun = self.session.process.hook_session.locked();
        let standing = begun.iter().filter(|_| is_fresh).flat_map(|begun| &begun.context);
        let standing: Vec<_> = standing.filter(|text| !waiting.contains(text)).cloned().collect();
        [standing, waiting].concat()
    }

    /// Returns the step as the hooks have changed it, if they have.
    pub async fn before_step(self, step: BeforeStep<'_>) -> Result<Option<Fields>, Objection> {
        let mut changed = None;
        let mut revise = |sent: &Fields, reply: &Fields| {
            let mut step = sent.get("step")?.as_object()?.clone();
            step.extend(vocabulary::changed("step", sent, reply)?);
            Some(json!({"step": changed.insert(step)}))
        };
        let occasion = Occasion {
            event: Event::BeforeStep,
            names: Vec::new(),
            fields: json!(step),
            edited: None,
        };
        let HookOutcome { objection, context, .. } = self.chain(occasion, &mut revise).await;
        objection.map_or(Ok(()), Err)?;
        self.session.turn.hooks.context.locked().extend(context);
        Ok(changed)
    }
}

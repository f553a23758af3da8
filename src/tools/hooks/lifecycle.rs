//! The events of a session and of a plan's steps.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Fields, Heard, Objection, Occasion};
use crate::hooks::{Event, vocabulary};
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::session::Session;

pub(crate) struct Begun {
    /// What `session_end` will be told.
    fields: Fields,
    /// For every conversation that starts afresh.
    context: Vec<String>,
}

impl Session {
    /// Call before work on `task`. Of a chat's turns, only the first starts the session.
    pub async fn begin_task(self: &Arc<Self>, task: &str, mut about: Value) -> Result<(), Problem> {
        self.heed_hooks()?;
        if self.extensions().hooks.as_ref().is_ok_and(|hooks| hooks.all.is_empty()) {
            return Ok(());
        }
        let task = self.redactor.redact(task);
        (about["task"], about["source"]) = (json!(task), json!("startup"));
        if self.extensions.begun.locked().is_none() {
            let context = self.fire(Event::SessionStart, &|| about.clone()).await.remarks();
            self.aftermath.context.locked().extend(context.clone());
            let fields = about.as_object().cloned().unwrap_or_default();
            *self.extensions.begun.locked() = Some(Begun { fields, context });
        }
        let heard = self.fire(Event::Prompt, &|| json!({"prompt": task, "task": task})).await;
        if let Some(objection) = heard.objection {
            return Err(Problem::failed(objection.to_string()));
        }
        self.aftermath.context.locked().extend(heard.context);
        self.heed_hooks()
    }

    /// Keeps how the latest task ended, for `session_end`.
    pub fn note_outcome(&self, outcome: Value) {
        if let (Some(begun), Value::Object(more)) = (&mut *self.extensions.begun.locked(), outcome)
        {
            begun.fields.extend(more);
        }
    }

    pub(crate) async fn end_session(self: &Arc<Self>) {
        // Closing a working copy does not end the session.
        let begun = self.extensions.begun.locked().take_if(|_| self.original.is_none());
        if let Some(Begun { mut fields, .. }) = begun {
            fields.remove("source");
            fields.insert("reason".into(), "other".into());
            self.fire(Event::SessionEnd, &|| json!(fields)).await;
        }
    }

    /// What hooks want an agent to know as its turn starts.
    pub fn take_hook_context(&self, is_fresh: bool) -> Vec<String> {
        let waiting = std::mem::take(&mut *self.aftermath.context.locked());
        let begun = self.extensions.begun.locked();
        let standing = begun.iter().filter(|_| is_fresh).flat_map(|begun| &begun.context);
        let standing: Vec<_> = standing.filter(|text| !waiting.contains(text)).cloned().collect();
        [standing, waiting].concat()
    }

    /// Returns the step as the hooks have changed it, if they have.
    pub async fn before_step(self: &Arc<Self>, fields: Value) -> Result<Option<Fields>, Objection> {
        let mut changed = None;
        let mut revise = |sent: &Fields, reply: &Fields| {
            let mut step = sent.get("step")?.as_object()?.clone();
            step.extend(vocabulary::changed("step", sent, reply)?);
            Some(json!({"step": changed.insert(step)}))
        };
        let occasion =
            Occasion { event: Event::BeforeStep, names: Vec::new(), fields, edited: None };
        let Heard { objection, context, .. } = self.chain(occasion, &mut revise).await;
        objection.map_or(Ok(()), Err)?;
        self.aftermath.context.locked().extend(context);
        Ok(changed)
    }
}

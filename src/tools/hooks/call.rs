//! The gate's hook step, before and after one call.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::{Fields, HookOutcome, HookRunner, Objection, Occasion};
use crate::hooks::Event;
use crate::hooks::payload::{AfterTool, BeforeTool};
use crate::hooks::vocabulary::Call;
use crate::platform::text::head_and_tail;
use crate::policy::classify;
use crate::prompts::prompt;
use crate::session::Session;
use crate::tools::{Output, ToolError, outside};

const SHOWN_ARGUMENTS: usize = 1_000;
const EDITORS: [&str; 2] = ["edit_file", "write_file"];
const FILE_TOOLS: [&str; 5] = ["edit_file", "write_file", "read_file", "search", "list_files"];

/// One call on its way past the hooks.
pub(crate) struct Hooked<'a> {
    session: &'a Arc<Session>,
    call: Call<'a>,
    id: &'a str,
    arguments: Fields,
    pub outcome: HookOutcome,
}

impl<'a> Hooked<'a> {
    /// `None` when no hook wants to hear of calls. `arguments` fit the tool's schema.
    pub fn of(
        session: &'a Arc<Session>,
        tool: &'a str,
        id: &'a str,
        arguments: &Value,
    ) -> Option<Self> {
        let events = [Event::BeforeTool, Event::ToolSucceeded, Event::ToolFailed];
        events.into_iter().find_map(|event| HookRunner::of(session).hooks_for(event).next())?;
        let arguments = arguments.as_object()?.clone();
        let foreign_name = outside::foreign_name(session, tool);
        let call = Call { tool, foreign_name, root: &session.project.root };
        Some(Self { session, call, id, arguments, outcome: HookOutcome::default() })
    }

    /// Returns the arguments if a hook has changed them. They are unchecked then.
    pub async fn before(&mut self) -> Result<Option<Fields>, Objection> {
        let given = parts(self.call.tool, &self.arguments);
        let mut revised = Vec::new();
        for mut part in given.clone() {
            let occasion = self.occasion(Event::BeforeTool, &self.payload(&part));
            let mut revise = |sent: &Fields, reply: &Fields| {
                let mut changed = self.call.changed(sent, reply)?;
                // Checks look at a path as it was given too, so another spelling is no change.
                if self.resolved(&changed).is_some_and(|it| Some(it) == self.resolved(&part)) {
                    changed.extend(part.get("path").map(|path| ("path".into(), path.clone())));
                }
                part = changed;
                Some(json!(self.payload(&part)))
            };
            let outcome = HookRunner::of(self.session).chain(occasion, &mut revise).await;
            self.absorb(outcome);
            self.outcome.objection.clone().map_or(Ok(()), Err)?;
            revised.push(part);
        }
        if revised == given {
            return Ok(None);
        }
        self.arguments = joined(revised)?;
        let shown = HookRunner::of(self.session).fit_remark(&json!(self.arguments).to_string());
        let shown = head_and_tail(&shown, SHOWN_ARGUMENTS);
        self.outcome.context.push(prompt!(hooks::changed_arguments, arguments = shown));
        Ok(Some(self.arguments.clone()))
    }

    /// Adds what the hooks had to say to the call's result.
    pub async fn after(&mut self, result: Result<Output, ToolError>) -> Result<Output, ToolError> {
        let (ok, text) = match &result {
            Ok(output) => (output.ok, &output.text),
            Err(ToolError::Failed(why)) => (false, why),
            Err(ToolError::Refused(_)) => return result,
        };
        let event = if ok { Event::ToolSucceeded } else { Event::ToolFailed };
        let call = self.payload(&self.arguments);
        let text = self.session.redactor.redact(text);
        let mut occasion = self.occasion(event, &AfterTool::new(&call, ok, &text));
        if ok && EDITORS.contains(&self.call.tool) {
            let path = self.resolved(&self.arguments).map(std::path::PathBuf::from);
            occasion.edited = path.filter(|path| path.is_relative());
        }
        let outcome = HookRunner::of(self.session).chain(occasion, &mut |_, _| None).await;
        self.absorb(outcome);
        let (context, objection) = (self.outcome.context.clone(), self.outcome.objection.clone());
        let remarks = HookOutcome { context, objection, ..HookOutcome::default() }.remarks();
        let remarks: String = remarks.iter().map(|remark| format!("\n{remark}")).collect();
        match result {
            Ok(output) => Ok(Output { text: format!("{}{remarks}", output.text), ..output }),
            Err(error) => Err(ToolError::Failed(format!("{error}{remarks}"))),
        }
    }

    /// Whether a call that was stopped early might have changed a file.
    pub fn may_be_a_change(&self) -> bool {
        let line = self.arguments.get("command").and_then(Value::as_str);
        let line = line.filter(|_| self.call.tool == "run_command");
        let scope = self.session.scope().ok();
        line.zip(scope).is_none_or(|(line, scope)| !classify(line, &scope).is_direct())
    }

    fn absorb(&mut self, mut more: HookOutcome) {
        let outcome = &mut self.outcome;
        more.context.retain(|text| !outcome.context.contains(text));
        outcome.context.extend(more.context);
        outcome.ran.extend(more.ran);
        outcome.faults.extend(more.faults);
        (outcome.objection, outcome.doubt) = (more.objection, outcome.doubt.take().or(more.doubt));
    }

    fn occasion(&self, event: Event, payload: &impl Serialize) -> Occasion {
        Occasion { event, names: self.call.names(), fields: json!(payload), edited: None }
    }

    fn payload(&self, arguments: &Fields) -> BeforeTool {
        let mut shown = arguments.clone();
        shown.extend(self.resolved(arguments).map(|path| ("path".into(), path.into())));
        self.call.event(self.id, shown)
    }

    /// The file that is really meant, so that neither `..` nor a link gets past a guard.
    fn resolved(&self, arguments: &Fields) -> Option<String> {
        let path = arguments.get("path")?.as_str().filter(|_| FILE_TOOLS.contains(&self.call.tool));
        Some(self.session.workspace.locate(path?).ok()?.name().to_owned())
    }
}

/// Each replacement of an edit is put to the guards alone, as they look at only one.
fn parts(tool: &str, arguments: &Fields) -> Vec<Fields> {
    let mut first = arguments.clone();
    let further = (tool == "edit_file").then(|| first.remove("edits")).flatten();
    let further = further.iter().filter_map(Value::as_array).flatten();
    let whole = |edit: &Value| {
        let keys = ["old_string", "new_string", "replace_all"];
        // An edit may also be a list of its values, in that order.
        let value = |(at, key): (usize, &str)| {
            Some((key.to_owned(), edit.get(key).or(edit.get(at))?.clone()))
        };
        let path = arguments.get("path").map(|path| ("path".to_owned(), path.clone()));
        path.into_iter().chain(keys.into_iter().enumerate().filter_map(value)).collect()
    };
    [first].into_iter().chain(further.map(whole)).collect()
}

fn joined(parts: Vec<Fields>) -> Result<Fields, Objection> {
    let mut parts = parts.into_iter();
    let mut first = parts.next().unwrap_or_default();
    let mut further = Vec::new();
    for mut part in parts {
        if part.remove("path").as_ref() != first.get("path") {
            return Err(Objection::Fault(
                "it sent the parts of one edit to different files".into(),
            ));
        }
        further.push(Value::Object(part));
    }
    first.extend((!further.is_empty()).then(|| ("edits".into(), further.into())));
    Ok(first)
}

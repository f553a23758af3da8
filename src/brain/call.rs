//! One call of a tool: its way through the gate, and its checked arguments.

use std::ops::Index;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::catalog::{Entry, Run};
use super::fields::{self, Detail};
use super::library::Library;
use super::{Brain, Client, Role};
use crate::memory::Store;
use crate::policy::{Effect, Redactor};
use crate::provider::ToolSpec;
use crate::session::Session;
use crate::tools::{Action, Tool, ToolError, typed};

/// Any tool may be sent these by a client of the hosted service.
const HOSTED: &str = "correlation_context external_user_id outcome_rerank_mode \
    context_chunk_outcome_rerank_mode context_chunk_outcome_window_hours";

pub struct Call {
    pub brain: Arc<Brain>,
    pub client: Client,
    pub arguments: Value,
}

/// Reads fields that were checked already, so an absent one is simply empty.
pub trait Checked {
    /// `None` when it is absent or blank.
    fn given(&self, name: &str) -> Option<&str>;
    fn items(&self, name: &str) -> &[Value];
    fn number(&self, name: &str) -> usize;

    fn text(&self, name: &str) -> &str {
        self.given(name).unwrap_or_default()
    }

    fn texts(&self, name: &str) -> Vec<&str> {
        self.items(name).iter().filter_map(Value::as_str).collect()
    }
}

impl Checked for Value {
    fn given(&self, name: &str) -> Option<&str> {
        self[name].as_str().filter(|text| !text.trim().is_empty())
    }

    fn items(&self, name: &str) -> &[Value] {
        self[name].as_array().map_or(&[], Vec::as_slice)
    }

    fn number(&self, name: &str) -> usize {
        self[name].as_u64().unwrap_or_default() as usize
    }
}

impl Checked for Call {
    fn given(&self, name: &str) -> Option<&str> {
        self.arguments.given(name)
    }

    fn items(&self, name: &str) -> &[Value] {
        self.arguments.items(name)
    }

    fn number(&self, name: &str) -> usize {
        self.arguments.number(name)
    }
}

impl Index<&str> for Call {
    type Output = Value;

    fn index(&self, name: &str) -> &Value {
        &self.arguments[name]
    }
}

impl Call {
    pub fn is_on(&self, name: &str) -> bool {
        self[name] == true
    }

    pub fn store(&self) -> &Store {
        self.brain.store()
    }

    pub fn redactor(&self) -> &Redactor {
        &self.brain.session().redactor
    }

    pub fn library(&self) -> anyhow::Result<Library<'_>> {
        Library::open(&self.brain)
    }

    /// The arguments of these names that were given.
    pub fn pick(&self, names: &str) -> Value {
        let given = names.split(' ').filter(|name| !self[name].is_null());
        given.map(|name| (name.to_owned(), self[name].clone())).collect()
    }
}

/// A tool as the gate sees it, for one client.
pub struct Gated {
    pub brain: Arc<Brain>,
    pub client: Client,
    pub entry: &'static Entry,
    pub run: Run,
}

impl Tool for Gated {
    fn spec(&self) -> ToolSpec {
        let schema = fields::schema(self.entry.fields, Detail::Brief);
        ToolSpec { name: self.entry.name(), description: self.entry.about.into(), schema }
    }

    fn translate(&self, _called: &str, arguments: &mut Map<String, Value>) {
        for name in HOSTED.split(' ').chain(self.entry.hosted.split_terminator(' ')) {
            arguments.remove(name);
        }
        for (theirs, ours) in self.entry.aliases {
            if let Some(value) = arguments.remove(*theirs) {
                arguments.entry(*ours).or_insert(value);
            }
        }
    }

    fn is_read_only(&self) -> bool {
        self.entry.needs == Role::Reader
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let mut given: Map<String, Value> = typed(arguments)?;
        fields::check(self.entry.fields, &mut given, "").map_err(ToolError::Failed)?;
        let arguments = Value::Object(given);
        // Before any of it is stored, since some tools write twice.
        if self.entry.needs == Role::Writer {
            session.memory().refuse_secrets(&arguments)?;
        }
        let call = Call { brain: self.brain.clone(), client: self.client.clone(), arguments };
        let run = self.run;
        // None of these tools changes a file of the project.
        Ok(Action::blocking(Effect::Read { path: None }, move || {
            Ok(run(&call)?.to_string().into())
        }))
    }
}

//! Changes to a hooks.json, which leave the rest of it as its author ordered it.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::declared::VERSION;
use super::{Event, Hook, Hooks, Origin};
use crate::config::{parse_object, read_text, save_json};
use crate::platform::problem::Problem;

pub struct HookFile {
    origin: Origin,
    object: Map<String, Value>,
}

impl HookFile {
    pub fn open(file: PathBuf) -> Result<Self, Problem> {
        let mut object = parse_object(&file, &read_text(&file)?.unwrap_or_default())?;
        if object.is_empty() {
            object.extend([("version".into(), json!(VERSION)), ("hooks".into(), json!({}))]);
        }
        let opened = Self { origin: Origin { file, plugin: None, is_the_projects: false }, object };
        opened.check().map(|()| opened)
    }

    /// `event` is kept as it is spelt. Returns false when the file has that very hook.
    pub fn add(&mut self, event: &str, matcher: Option<&str>, handler: Value) -> bool {
        let mut group = json!({"matcher": matcher, "hooks": [handler]});
        group.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
        self.with_events(|events| {
            let groups = as_list(events.entry(event).or_insert(json!([])));
            let is_new = !groups.contains(&group);
            groups.extend(is_new.then_some(group));
            is_new
        })
    }

    /// Removes one declaration of `hook`.
    pub fn remove(&mut self, hook: &Hook) {
        let origin = self.origin.clone();
        let mut is_found = false;
        let mut is_it = |event: &str, matcher: &Value, handler: &Value| {
            let alone = [(event.into(), json!({"matcher": matcher, "hooks": [handler]}))];
            let mut parsed = Hooks::default();
            let _ = parsed.add_declared(&alone.into_iter().collect(), &origin);
            let is_same = parsed.all.first().is_some_and(|it| {
                (&it.program, &it.matcher.text, &it.matcher.condition)
                    == (&hook.program, &hook.matcher.text, &hook.matcher.condition)
                    && (it.priority, it.timeout, it.is_guard)
                        == (hook.priority, hook.timeout, hook.is_guard)
            });
            is_same && !std::mem::replace(&mut is_found, true)
        };
        self.with_events(|events| {
            events.retain(|event, groups| {
                if Event::named(event) != Ok(hook.event) {
                    return true;
                }
                let groups = as_list(groups);
                groups.retain_mut(|group| {
                    let matcher = group.get("matcher").cloned().unwrap_or_default();
                    let Some(handlers) = group.get_mut("hooks").map(as_list) else {
                        return !is_it(event, &matcher, group);
                    };
                    handlers.retain(|handler| !is_it(event, &matcher, handler));
                    !handlers.is_empty()
                });
                !groups.is_empty()
            });
        });
    }

    /// Writes nothing that would not load.
    pub fn save(&self) -> Result<(), Problem> {
        self.check()?;
        let file = &self.origin.file;
        save_json(file, &json!(self.object))
            .map_err(|error| Problem::failed(format!("cannot write {}: {error}", file.display())))
    }

    fn check(&self) -> Result<(), Problem> {
        Hooks::default().add_declared(&self.object, &self.origin)
    }

    fn with_events<T>(&mut self, change: impl FnOnce(&mut Map<String, Value>) -> T) -> T {
        match self.object.get_mut("hooks") {
            Some(Value::Object(events)) => change(events),
            _ => change(&mut self.object),
        }
    }
}

fn as_list(value: &mut Value) -> &mut Vec<Value> {
    match value {
        Value::Array(list) => list,
        single => {
            *single = json!([single.take()]);
            as_list(single)
        }
    }
}

//! `work_state` and `work_state_update`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Action, Output, Tool, ToolError, off_thread, typed};
use crate::policy::Effect;
use crate::prompts::prompt;
use crate::provider::ToolSpec;
use crate::session::{Answer, Attendance, Detail, Question, Session};
use crate::verify::work::{Authority, Item, Update, WorkError};

#[derive(Clone, Copy)]
pub enum Work {
    State,
    Update,
}

#[derive(Deserialize, JsonSchema)]
struct Reading {
    work_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Updating {
    work_id: Option<String>,
    #[schemars(with = "UsualChanges")]
    changes: Map<String, Value>,
}

// `Update::check` reads the changes, and knows more fields than a model is told of.
#[derive(JsonSchema)]
#[allow(dead_code)]
struct UsualChanges {
    done: Vec<String>,
    pending: Vec<String>,
    blockers: Vec<String>,
    next_step: String,
}

impl Tool for Work {
    fn spec(&self) -> ToolSpec {
        match self {
            Self::State => ToolSpec::of::<Reading>("work_state", prompt!(tools::work_state)),
            Self::Update => {
                ToolSpec::of::<Updating>("work_state_update", prompt!(tools::work_state_update))
            }
        }
    }

    fn translate(&self, _called: &str, arguments: &mut Map<String, Value>) {
        // The original's callers send these. An argument never grants authority.
        arguments.remove("autorizacion");
        arguments.remove("authorized");
        if arguments.get("directory").is_some_and(|folder| folder == ".") {
            arguments.remove("directory");
        }
    }

    fn is_read_only(&self) -> bool {
        matches!(self, Self::State)
    }

    fn is_offered(&self, session: &Session) -> bool {
        session.project.settings.git.work.is_some()
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let (work_id, changes) = match self {
            Self::State => (typed::<Reading>(arguments)?.work_id, None),
            Self::Update => {
                let Updating { work_id, changes } = typed(arguments)?;
                (work_id, Some(changes))
            }
        };
        let id = work_id.or_else(|| session.project.settings.git.work.clone());
        let id = id.ok_or_else(|| ToolError::Failed("the argument `work_id` is missing".into()))?;
        let action = Item::at(&session.project.root, &id).and_then(|item| match changes {
            None => {
                let effect = Effect::Read { path: Some(item.state_file().into()) };
                Ok(Action::blocking(effect, move || Ok(output(item.state()))))
            }
            Some(changes) => update(item, &changes, session),
        });
        Ok(action.unwrap_or_else(|error| {
            Action::blocking(Effect::Read { path: None }, || Ok(output(Err(error))))
        }))
    }
}

fn update(
    item: Item,
    changes: &Map<String, Value>,
    session: Arc<Session>,
) -> Result<Action, WorkError> {
    let update = Update::check(changes)?;
    let reserved = update.needing_a_person();
    if !reserved.is_empty() && !matches!(session.turn.attendance, Attendance::Person(_)) {
        return Err(WorkError::NeedsPerson(reserved));
    }
    let effect = Effect::Edit {
        path: item.state_file().into(),
        diff: item.preview(&update)?,
        protected: false,
    };
    Ok(Action::new(effect, async move {
        // Asked each time: no saved rule stands in for a person here.
        let question = Question {
            title: format!("Change {} of the work item `{}`?", reserved.join(" and "), item.id()),
            detail: Detail::Text(update.describe()),
            notes: Vec::new(),
            always: None,
        };
        let agreed = !reserved.is_empty() && session.ask(question).await == Some(Answer::Once);
        let authority = if agreed { Authority::Person } else { Authority::Agent };
        off_thread(move || {
            let state = item.update(&update, authority).and_then(|()| item.state());
            let report = |state| json!({"categoria": "actualizado", "actualizados": update.names(), "estado": state});
            Ok(output(state.map(report)))
        })
        .await
    }))
}

fn output(result: Result<Value, WorkError>) -> Output {
    let ok = result.is_ok();
    Output { ok, ..result.unwrap_or_else(|error| error.report()).to_string().into() }
}

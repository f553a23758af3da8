//! `git_status` and `git_diff`. No program of the repository starts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Action, Tool, ToolError, typed};
use crate::git;
use crate::git::WorkingTree;
use crate::platform::problem::Problem;
use crate::policy::Effect;
use crate::prompts::prompt;
use crate::provider::ToolSpec;
use crate::session::Session;

#[derive(Clone, Copy)]
pub enum Git {
    Status,
    Diff,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    path: Option<PathBuf>,
}

impl Tool for Git {
    fn spec(&self) -> ToolSpec {
        match self {
            Self::Status => ToolSpec::of::<Arguments>("git_status", prompt!(tools::git_status)),
            Self::Diff => ToolSpec::of::<Arguments>("git_diff", prompt!(tools::git_diff)),
        }
    }

    fn translate(&self, _called: &str, arguments: &mut Map<String, Value>) {
        if let Some(Value::String(folder)) = arguments.remove("directory") {
            let file = arguments.get("path").and_then(Value::as_str).unwrap_or(".");
            arguments.insert("path".into(), json!(Path::new(&folder).join(file)));
        }
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn is_offered(&self, session: &Session) -> bool {
        git::find_top(&session.project.root).is_some()
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let Arguments { path } = typed(arguments)?;
        let path = path.map(|it| it.strip_prefix(&session.project.root).unwrap_or(&it).to_owned());
        let tool = *self;
        Ok(Action::blocking(Effect::Read { path: path.clone() }, move || {
            let is_hidden = |path: &Path| session.secrets.is_secret(path);
            let tree =
                WorkingTree::open(&session.project.root, &path.unwrap_or_default(), &is_hidden);
            let text = tree.and_then(|tree| match tool {
                Self::Status => tree.status(),
                Self::Diff => tree.diff(),
            });
            Ok(text.map_err(Problem::from)?.into())
        }))
    }
}

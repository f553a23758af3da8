use serde::Serialize;
use serde_json::{Value, json};

use crate::platform::problem::Problem;

#[derive(Debug, thiserror::Error)]
pub enum WorkError {
    #[error("{} cannot be changed by an update", .0.join(", "))]
    Protected(Vec<&'static str>),
    #[error("there is no field {}", .0.join(", "))]
    Unknown(Vec<String>),
    #[error("changing {} needs a person's authority", .0.join(", "))]
    NeedsPerson(Vec<&'static str>),
    #[error("{0:?} is not a valid work id")]
    BadId(String),
    #[error("there is no work item `{0}`")]
    Missing(String),
    #[error("the work item `{0}` already exists")]
    Exists(String),
    #[error("{0} is reached through a symlink")]
    Symlink(String),
    #[error("{file} cannot be used: {fault}")]
    Document { file: String, fault: String },
    #[error("{0}")]
    Input(String),
}

impl WorkError {
    fn hint(&self) -> &'static str {
        match self {
            Self::Protected(_) => {
                "nothing was written; only a person edits the mandate, in state.md"
            }
            Self::Unknown(_) => {
                "nothing was written; the usual fields are done, pending, blockers and next_step"
            }
            Self::NeedsPerson(_) => {
                "nothing was written; a person can approve it in a terminal, or run `snapcontext work close`"
            }
            Self::BadId(_) => "use up to 64 of a-z 0-9 . _ -, starting with a letter or digit",
            Self::Missing(_) => "`snapcontext work list` shows the items, and `work new` makes one",
            Self::Exists(_) => "choose another id, or see it with `snapcontext work show`",
            Self::Symlink(_) => "replace the link with a real folder or file",
            Self::Document { .. } => "repair the file; it was left as it is",
            Self::Input(_) => "nothing was written",
        }
    }

    /// The original's failure report, for the work tools.
    pub fn report(&self) -> Value {
        let (category, fields) = match self {
            Self::Protected(fields) | Self::NeedsPerson(fields) => {
                ("autoridad", Some(fields.clone()))
            }
            Self::Unknown(fields) => {
                ("autoridad", Some(fields.iter().map(String::as_str).collect()))
            }
            Self::BadId(_) | Self::Symlink(_) => ("ruta", None),
            Self::Missing(_) | Self::Exists(_) | Self::Document { .. } => ("documento", None),
            Self::Input(_) => ("entrada", None),
        };
        json!(Report { category, error: format!("{self}; {}", self.hint()), fields })
    }
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(rename = "categoria")]
    category: &'static str,
    error: String,
    #[serde(rename = "campos", skip_serializing_if = "Option::is_none")]
    fields: Option<Vec<&'a str>>,
}

impl From<WorkError> for Problem {
    fn from(error: WorkError) -> Self {
        match error {
            WorkError::BadId(_) | WorkError::Input(_) => Self::usage(error.to_string()),
            _ => Self::failed(error.to_string()),
        }
        .hint(error.hint())
    }
}

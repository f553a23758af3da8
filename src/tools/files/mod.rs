//! The tools that read, find and change files.

mod aider;
mod change;
mod edit;
mod list;
pub(super) mod patch;
mod read;
mod review;
mod search;
mod walk;
mod write;

use serde_json::{Map, Value};

pub use self::edit::EditFile;
pub use self::list::ListFiles;
pub use self::read::ReadFile;
pub use self::search::Search;
pub use self::write::WriteFile;
use super::ToolError;
use crate::config::nearest;
use crate::policy::Effect;
use crate::session::Session;
use crate::workspace::notebook::{Notebook, is_notebook};
use crate::workspace::text::{self, Decoded};
use crate::workspace::{FileError, Located};

/// Room left in a result for its closing note, and for redaction to lengthen it.
const NOTE_BYTES: usize = 400;

pub(super) fn readable(session: &Session, path: &str) -> Result<Located, ToolError> {
    not_secret(session, path, session.workspace.locate(path))
}

fn writable(session: &Session, path: &str) -> Result<Located, ToolError> {
    if path.is_empty() || path.ends_with('/') {
        return Err(ToolError::Failed(format!("{path:?} does not name a file")));
    }
    not_secret(session, path, session.workspace.locate_writable(path))
}

fn not_secret(
    session: &Session,
    path: &str,
    located: Result<Located, FileError>,
) -> Result<Located, ToolError> {
    let file = located.map_err(|error| failure(path, &error))?;
    let is_secret = [file.given(), file.path()].iter().any(|path| session.secrets.is_secret(path));
    // A folder is judged by its files: a virtual environment may be called `.env`.
    if is_secret && !file.path().is_dir() {
        let why =
            "holds secrets, so it is neither shown nor changed; ask the user for what you need";
        return Err(ToolError::Refused(format!("{path} {why}")));
    }
    Ok(file)
}

fn failure(name: &str, error: &FileError) -> ToolError {
    let message = format!("{name} {error}; {}", error.hint());
    match error {
        FileError::Outside | FileError::Dependency => ToolError::Refused(message),
        _ => ToolError::Failed(message),
    }
}

/// As [`failure`], with a guess at the name of a file that is missing.
fn read_failure(file: &Located, error: &FileError) -> ToolError {
    let guess = || {
        let entries = file.path().parent()?.read_dir().ok()?;
        let names: Vec<_> =
            entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
        nearest(file.path().file_name()?.to_str()?, names.iter().map(String::as_str))
            .map(String::from)
    };
    match matches!(error, FileError::Missing).then(guess).flatten() {
        Some(meant) => ToolError::Failed(format!("{} {error}; did you mean {meant}?", file.name())),
        None => failure(file.name(), error),
    }
}

/// A file's bytes, and the same as text.
pub(super) struct Content {
    pub bytes: Vec<u8>,
    pub decoded: Decoded,
    /// For a notebook, its JSON. `decoded` is then the text of its cells.
    pub notebook: Option<String>,
}

impl Content {
    pub fn read(file: &Located) -> Result<Self, ToolError> {
        Self::of(file, file.read().map_err(|error| read_failure(file, &error))?)
    }

    /// What an edit is applied to.
    fn editable(&self) -> (Vec<u8>, Decoded) {
        if self.notebook.is_none() {
            return (self.bytes.clone(), self.decoded.clone());
        }
        let bytes = self.decoded.text.clone().into_bytes();
        let decoded = text::Format { encoding: encoding_rs::UTF_8, bom: false }.decode(&bytes);
        (bytes, decoded)
    }

    fn of(file: &Located, bytes: Vec<u8>) -> Result<Self, ToolError> {
        match text::decode(&bytes) {
            Some(mut decoded) => {
                let notebook = is_notebook(file.path()).then(|| Notebook::parse(&decoded.text));
                let cells = notebook.flatten().map(|notebook| notebook.text());
                let notebook = cells.map(|cells| std::mem::replace(&mut decoded.text, cells));
                Ok(Self { bytes, decoded, notebook })
            }
            None => Err(ToolError::Failed(format!(
                "{} is a binary file of {} bytes; only text can be read or edited",
                file.name(),
                bytes.len()
            ))),
        }
    }
}

pub(super) fn reading(file: &Located) -> Effect {
    Effect::Read { path: Some(file.name().into()) }
}

pub(super) fn rename(arguments: &mut Map<String, Value>, names: &[(&str, &str)]) {
    for (theirs, ours) in names {
        if let Some(value) = arguments.remove(*theirs).filter(|value| !value.is_null()) {
            arguments.insert((*ours).to_owned(), value);
        }
    }
}

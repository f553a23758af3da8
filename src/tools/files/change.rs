//! What every edit and write has in common: the checks, the diff, the write and the report.

use std::sync::Arc;

use super::{Content, failure, read_failure, review};
use crate::policy::{Effect, REDACTION_MARKER};
use crate::session::{Caller, Knowledge, Session};
use crate::tools::{Action, Output, ToolError};
use crate::workspace::notebook::{Notebook, is_notebook};
use crate::workspace::text::{Format, Unencodable};
use crate::workspace::{ContentHash, FileError, Located, MAX_FILE_BYTES, conventions, diff, edit};

/// A file about to be changed.
pub(super) struct Target {
    pub file: Located,
    /// `None` for a new file.
    pub before: Option<Content>,
    pub knowledge: Knowledge,
    hash: Option<ContentHash>,
}

impl Target {
    pub fn open(session: &Session, path: &str) -> Result<Self, ToolError> {
        let file = super::writable(session, path)?;
        let before = match file.read() {
            Ok(bytes) => Content::of(&file, bytes)?,
            Err(FileError::Missing) => {
                return Ok(Self { file, before: None, knowledge: Knowledge::Whole, hash: None });
            }
            Err(error) => return Err(failure(file.name(), &error)),
        };
        file.check_writable().map_err(|error| failure(file.name(), &error))?;
        let hash = ContentHash::of(&before.bytes);
        let knowledge = match session.turn.caller {
            Caller::Person => Knowledge::Whole,
            Caller::Model => session.seen().knowledge(file.path(), hash),
        };
        if knowledge == Knowledge::Outdated {
            let why = "changed since you read it, so nothing was written; read it again";
            return Err(ToolError::Failed(format!("{} {why}", file.name())));
        }
        Ok(Self { file, before: Some(before), knowledge, hash: Some(hash) })
    }

    pub fn existing(&self) -> Result<&Content, ToolError> {
        self.before.as_ref().ok_or_else(|| read_failure(&self.file, &FileError::Missing))
    }

    pub fn text(&self) -> &str {
        self.before.as_ref().map_or("", |before| &before.decoded.text)
    }

    /// `text` as this file's whole content, in its encoding and with its line ends.
    pub fn rewritten(&self, text: &str) -> Result<Content, ToolError> {
        let name = self.file.name();
        let encode = |format: Format, text: &str| {
            let bytes = format.encode(text).map_err(|error: Unencodable| {
                ToolError::Failed(format!("{name}: {error}; use an escape sequence instead"))
            })?;
            Ok(Content { decoded: format.decode(&bytes), bytes, notebook: None })
        };
        if let Some(notebook) = self.notebook_to_fill(text) {
            let cells =
                Notebook::parse(text).filter(|_| self.text().is_empty()).map(|it| it.text());
            let json = notebook.with_text(cells.as_deref().unwrap_or(text));
            return Content::of(
                &self.file,
                json.map_err(|error| ToolError::Failed(format!("{name}: {error}")))?.into_bytes(),
            );
        }
        let Some(Content { bytes, decoded, .. }) =
            self.before.as_ref().filter(|it| !it.bytes.is_empty())
        else {
            let wanted = conventions::for_new_file(self.file.path());
            let text = wanted.line_end.map_or_else(|| text.to_owned(), |end| end.apply(text));
            return encode(wanted.format, &text);
        };
        if text.contains('\u{fffd}') && decoded.format.encode(&decoded.text).as_ref() != Ok(bytes) {
            let why = "holds bytes that are not text, which a rewrite would lose; use edit_file";
            return Err(ToolError::Failed(format!("{name} {why}")));
        }
        let format = Format { bom: decoded.format.bom && !text.is_empty(), ..decoded.format };
        encode(format, &edit::keep_line_ends(&decoded.text, text))
    }

    /// The notebook whose cells `text` is. A new one may also be written as JSON, and
    /// only its cells are taken if that lacks what Jupyter requires.
    fn notebook_to_fill(&self, text: &str) -> Option<Notebook<'_>> {
        if let Some(before) = self.before.as_ref().filter(|before| !before.bytes.is_empty()) {
            return Notebook::parse(before.notebook.as_ref()?);
        }
        let is_cells = is_notebook(self.file.path())
            && Notebook::parse(text).is_none_or(|it| !it.is_complete());
        Notebook::parse(Notebook::EMPTY).filter(|_| is_cells)
    }

    /// The content, diff and remark of a change with only the `kept` hunks.
    fn in_part(
        &self,
        after: &Content,
        diff: &str,
        kept: &[bool],
    ) -> Result<(Content, String, String), ToolError> {
        let text = diff::with_hunks(self.text(), &after.decoded.text, diff, kept);
        let text =
            text.ok_or_else(|| ToolError::Refused("the user declined part of this".into()))?;
        let content = self.rewritten(&text)?;
        let name = self.file.name();
        let declined = diff::unified(name, &content.decoded.text, &after.decoded.text);
        let applied = diff::unified(name, self.text(), &content.decoded.text);
        Ok((
            content,
            applied,
            format!(" in part. The user declined this, so it is not in the file:\n{declined}"),
        ))
    }

    /// The action that makes `after` the file's content. `remark` ends the report's first line.
    pub fn change_to(
        self,
        after: Content,
        remark: String,
        session: Arc<Session>,
    ) -> Result<Action, ToolError> {
        let name = self.file.name().to_owned();
        let markers = |text: &str| text.matches(REDACTION_MARKER).count();
        if markers(&after.decoded.text) > markers(self.text()) {
            return Err(ToolError::Refused(format!(
                "{REDACTION_MARKER} stands for a hidden secret, and writing it to {name} would \
                 destroy the real value; use edit_file on the text around it"
            )));
        }
        if after.bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(failure(&name, &FileError::TooLarge(after.bytes.len() as u64)));
        }
        let diff = diff::unified(&name, self.text(), &after.decoded.text);
        let is_state = self.file.path().starts_with(session.project.home.path());
        let protected =
            self.file.is_protected() || is_state && !session.workspace.is_in_copy(self.file.path());
        let effect = Effect::Edit { path: name.as_str().into(), diff: diff.clone(), protected };

        Ok(Action::by_hunks(effect, move |kept| {
            let (after, diff, remark) = match kept {
                Some(kept) => self.in_part(&after, &diff, kept)?,
                None => (after, diff, remark),
            };
            self.file.write(self.hash, &after.bytes).map_err(|error| failure(&name, &error))?;
            match self.knowledge {
                Knowledge::Whole => {
                    session.seen().saw_whole(self.file.path(), ContentHash::of(&after.bytes))
                }
                _ => session.seen().saw_part(self.file.path(), ContentHash::of(&after.bytes)),
            }
            let verb = if self.before.is_some() { "Edited" } else { "Created" };
            let (added, removed) = diff::count_changes(&diff);
            let findings =
                review::findings(&session, self.file.path(), self.text(), &after.decoded.text);
            let text = format!("{verb} {name} (+{added} -{removed}){remark}{findings}");
            Ok(Output { diff: Some(diff), ..text.into() })
        }))
    }
}

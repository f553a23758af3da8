//! The texts that may be served: the project's indexed files, and uploaded documents.
//!
//! Invariant: a client's path is only ever looked up, never opened. So secrets, ignored files,
//! links and all that lies outside the project are out of reach.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Brain, passwords};
use crate::index::{Index, Symbol, sections_of};
use crate::memory::{Filter, Kind, Memory};
use crate::platform::digest;

pub struct Library<'a> {
    brain: &'a Brain,
    pub index: Index,
    /// Our own state folder, which may lie inside the project.
    state: PathBuf,
    uploads: OnceCell<Vec<Memory>>,
}

impl<'a> Library<'a> {
    pub fn open(brain: &'a Brain) -> Result<Self> {
        let state = brain.project().home.writable();
        Ok(Self {
            brain,
            index: brain.session().open_index()?,
            state: state.canonicalize().unwrap_or(state),
            uploads: OnceCell::new(),
        })
    }

    /// The project's files, then the uploads, each in order.
    pub fn paths(&self) -> Result<Vec<&str>> {
        let mut paths: Vec<&str> = self.index.paths().filter(|it| !self.is_state(it)).collect();
        paths.sort_unstable();
        let mut uploaded: Vec<&str> = self.uploads()?.iter().map(path_of).collect();
        uploaded.sort_unstable();
        uploaded.dedup();
        uploaded.retain(|path| paths.binary_search(path).is_err());
        Ok([paths, uploaded].concat())
    }

    /// Newest first.
    pub fn uploads(&self) -> Result<&[Memory]> {
        if let Some(known) = self.uploads.get() {
            return Ok(known);
        }
        let found = self.brain.store().list(&documents(), usize::MAX)?;
        Ok(self.uploads.get_or_init(|| found))
    }

    /// Redacted as a whole, since a few lines from the middle of a key are not seen to be one.
    pub fn file(&self, path: &str) -> Option<String> {
        let text = self.index.text(path).filter(|_| !self.is_state(path))?;
        Some(passwords::hide(&self.brain.session().redactor.redact(&text)).into_owned())
    }

    pub fn text(&self, path: &str) -> Result<String> {
        if let Some(text) = self.file(path) {
            return Ok(text);
        }
        let upload = self.uploads()?.iter().find(|it| path_of(it) == path);
        upload.map(|it| it.note.text.clone()).with_context(|| {
            format!(
                "{path} is not an indexed file or an uploaded document; secrets, ignored files \
                 and paths outside the project are never served"
            )
        })
    }

    pub fn sections(&self, path: &str) -> Result<Vec<Symbol>> {
        match self.index.sections(path) {
            Some(sections) => Ok(sections),
            None => Ok(sections_of(&self.text(path)?)),
        }
    }

    fn is_state(&self, path: &str) -> bool {
        let root = self.index.root();
        self.state.starts_with(root) && root.join(path).starts_with(&self.state)
    }
}

impl Brain {
    /// A client's path as the index would name it.
    pub(super) fn relative(&self, path: &str) -> String {
        let inside = Path::new(path).strip_prefix(&self.project().root).ok();
        let path = inside.and_then(Path::to_str).unwrap_or(path).replace('\\', "/");
        path.trim_start_matches("./").to_owned()
    }
}

/// Uploads, without the shared documents that wait for a review.
pub fn documents() -> Filter {
    Filter { kind: Some(Kind::Document), ..Filter::active() }
}

pub fn path_of(upload: &Memory) -> &str {
    upload.note.details["path"].as_str().unwrap_or_default()
}

/// Lines `first` to `last`, counted from 1.
pub fn lines(text: &str, first: usize, last: usize) -> String {
    let lines = text.lines().take(last).skip(first.saturating_sub(1));
    lines.collect::<Vec<_>>().join("\n")
}

/// Names the lines and what they held, so that a later change is noticed.
pub fn chunk_id(path: &str, first: usize, last: usize, content: &str) -> String {
    format!("{path}#{first}-{last}@{}", &digest::short(content)[..8])
}

//! How the gate reaches a person. Authority comes from here and from nowhere else.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::Session;
use crate::sandbox::{Finished, SandboxError};

pub enum Attendance {
    /// `--auto`: the user said not to ask.
    Auto,
    /// There is no terminal to ask on.
    Nobody,
    Person(Box<dyn Person>),
}

/// A front end that can put a question to the user.
pub trait Person: Send + Sync {
    fn ask(&self, question: Question) -> BoxFuture<'_, Answer>;

    /// Runs a process on the person's own terminal, where they have lent it for that.
    fn run_on_terminal(
        &self,
        _process: std::process::Command,
    ) -> Option<BoxFuture<'_, Result<Finished, SandboxError>>> {
        None
    }

    /// Someone who answers over a network is never asked for a way out of the sandbox.
    fn is_remote(&self) -> bool {
        false
    }
}

/// The person who attends another session.
pub(super) struct SameAs(pub Arc<Session>);

impl Person for SameAs {
    fn ask(&self, question: Question) -> BoxFuture<'_, Answer> {
        Box::pin(async { self.0.ask(question).await.unwrap_or(Answer::No(None)) })
    }

    fn is_remote(&self) -> bool {
        self.0.turn.attendance.is_remote()
    }
}

impl Attendance {
    pub(crate) fn is_remote(&self) -> bool {
        matches!(self, Self::Person(person) if person.is_remote())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    /// Such as "Edit src/a.rs?".
    pub title: String,
    pub detail: Detail,
    /// Reasons and warnings, a line each.
    pub notes: Vec<String>,
    /// The rule that "always" would save, where that is on offer.
    pub always: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Detail {
    Diff(String),
    Text(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Once,
    Always,
    /// Yes or no to each hunk of a diff.
    Hunks(Vec<bool>),
    /// With the user's reason, when they gave one.
    No(Option<String>),
}

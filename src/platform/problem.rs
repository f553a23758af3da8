//! The error that reaches a person: what happened, what to do, and why the work stopped.

use super::stop::{Exit, Stop};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub stop: Stop,
    pub message: String,
    pub hint: Option<String>,
}

impl Problem {
    pub fn new(stop: Stop, message: impl Into<String>) -> Self {
        Self { stop, message: message.into(), hint: None }
    }

    /// The command line or the configuration is wrong.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Stop::Usage, message)
    }

    /// The request was understood, and was refused or failed.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Stop::Failed, message)
    }

    pub fn interrupted() -> Self {
        Self::new(Stop::Interrupted, "interrupted")
    }

    pub fn exit(&self) -> Exit {
        self.stop.exit()
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        let message = format!("{error:#}");
        match error.downcast::<Self>() {
            Ok(problem) => Self { message, ..problem },
            Err(_) => Self::failed(message),
        }
    }
}

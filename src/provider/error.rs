//! What went wrong with a model, in words for a person. No error is made without its next step.

use crate::platform::problem::Problem;
use crate::platform::stop::Stop;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ProviderError {
    pub(super) kind: Kind,
    pub(super) message: String,
    pub(super) hint: String,
    /// Waiting longer might have helped.
    pub(super) is_passing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Found before anything was sent.
    Settings,
    /// Ollama runs, and has nothing to answer with.
    NoModel,
    Key,
    /// The request is too large; a smaller one may pass.
    Overflow,
    /// Overloaded, out of quota or out of reach; another model may answer.
    Unavailable,
    UnknownModel,
    Rejected,
    /// The caller's meter allows no further attempt.
    Budget(Stop),
}

impl ProviderError {
    pub(super) fn new(kind: Kind, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: hint.into(), is_passing: false }
    }

    pub(super) fn settings(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Kind::Settings, message, hint)
    }

    pub(super) fn budget(problem: Problem) -> Self {
        Self::new(Kind::Budget(problem.stop), problem.message, problem.hint.unwrap_or_default())
    }

    /// Pulling a model into Ollama would mend it.
    pub fn lacks_a_model(&self) -> bool {
        self.kind == Kind::NoModel
    }

    /// The conversation must shrink before it is sent again.
    pub fn is_overflow(&self) -> bool {
        self.kind == Kind::Overflow
    }
}

impl From<ProviderError> for Problem {
    fn from(error: ProviderError) -> Self {
        let stop = match error.kind {
            Kind::Settings | Kind::NoModel => Stop::Usage,
            Kind::Budget(stop) => stop,
            Kind::UnknownModel => Stop::UnknownModel,
            Kind::Key | Kind::Overflow | Kind::Unavailable | Kind::Rejected => Stop::Provider,
        };
        Self::new(stop, error.message).hint(error.hint)
    }
}

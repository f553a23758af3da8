//! What hooks leave with a session.

use std::sync::Mutex;

use crate::hooks::payload::{Run, RunOutcome};

/// Of one turn.
#[derive(Default)]
pub struct HookState {
    /// One chain runs at a time, so that each change to a file has one author.
    pub chain: tokio::sync::Mutex<()>,
    /// For the next agent that starts a turn.
    pub context: Mutex<Vec<String>>,
    /// Why a hook has ended the run.
    pub halt: Mutex<Option<String>>,
}

/// What `session_start` left.
pub struct HookSession {
    pub run: Run,
    /// Of the latest task, for `session_end`.
    pub outcome: Option<RunOutcome>,
    /// For every conversation that starts afresh.
    pub context: Vec<String>,
}

//! What a tool call would do, in the terms that permissions are decided in.

use std::path::PathBuf;

use super::Site;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Changes nothing. A path is relative to the project where it is inside it.
    Read { path: Option<PathBuf> },
    /// `protected` marks git's files and our own settings, which always need a question.
    Edit { path: PathBuf, diff: String, protected: bool },
    /// `reason` says why it cannot run directly, or why it needs more than the sandbox.
    Command { line: String, reach: Reach, reason: Option<String>, warning: Option<String> },
    /// A request to `site`, which `sends` if it may change something there. `is_own` marks the
    /// project's own server.
    Web { site: Site, is_own: bool, sends: bool, request: String },
    /// Any other change, which needs permission.
    Other { summary: String },
}

/// How far a command can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// On the host, proven read-only.
    Direct,
    Contained,
    /// Contained, with the network.
    Network,
    Host,
}

impl Effect {
    pub fn is_read_only(&self) -> bool {
        matches!(
            self,
            Self::Read { .. }
                | Self::Web { sends: false, .. }
                | Self::Command { reach: Reach::Direct, .. }
        )
    }
}

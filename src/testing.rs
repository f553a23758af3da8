//! What the integration tests and benchmarks reach inside the crate. It is no API: it changes with
//! them. A test that can drive the binary, or stand beside its code, needs nothing from here.

pub mod config {
    pub use crate::config::{
        DatabaseSettings, Home, Layer, ModelSettings, OpenAiApi, Project, Trust,
    };
}

pub mod editor {
    pub use crate::editor::acp::diffs;
}

pub mod gateway {
    pub use crate::gateway::command::{Command, Work};
    pub use crate::gateway::signature::is_from_github;
    pub use crate::gateway::text::{length, split, title, with_block, wrap};
}

pub mod hooks {
    pub use crate::hooks::vocabulary::{Call, with_spanish};
    pub use crate::hooks::{Event, Reply};
}

pub mod mcp {
    pub use crate::mcp::expand;
    pub use crate::mcp::names::Naming;
}

pub mod platform {
    pub use crate::platform::decode_lines;
    pub use crate::platform::digest::{hex, sha256};
}

pub mod policy {
    pub use crate::policy::{
        Effect, Mode, Permissions, REDACTION_MARKER, Rule, Ruling, Scope, Secrets, Site, Stance,
        Zone, classify,
    };
}

pub mod provider {
    pub use crate::provider::{
        Message, Progress, Reply, Request, ToolCall, ToolResult, ToolSpec, connect, estimate_tokens,
    };
}

pub mod queue {
    pub use crate::queue::Kind;
}

pub mod run {
    pub use crate::run::server_loop::output;
}

pub mod sandbox {
    pub use crate::sandbox::Status;
}

pub mod server {
    pub use crate::server::{is_private, page, paths};
}

pub mod session {
    pub use crate::session::{Answer, Attendance, Caller, Person, Question, Session};
}

pub mod tools {
    pub use crate::tools::{Gate, Output, parse_url};
}

pub mod undo {
    pub use crate::undo::{Recorder, Scope, Target};
}

pub mod verify {
    pub use crate::sandbox::{Finished, Status};
    pub use crate::verify::detect::{Flutter, dev_server, extend_to_cover, suites_for};
    pub use crate::verify::{Script, TestResult, read_results};
}

pub mod workspace {
    pub use crate::platform::atomic::retry_while_locked;
    pub use crate::workspace::diff;
    pub use crate::workspace::windows::{bash_beside, redirects_to_nul};
}

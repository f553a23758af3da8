//! Settings of the sandbox. None is harmless: each can widen what a command reaches.

use std::num::{NonZeroU16, NonZeroU32};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::setting::section;

section! {
    #[derive(Debug)]
    pub struct SandboxSettings {
        Sandbox {
            /// True contains every command, each afresh; false uses no sandbox, and asks.
            sandbox: Option<bool>, variable("SNAPCONTEXT_SANDBOX"),
                switch(), implies("disposable_environment", false),
                arg(|it| it.help("Contain every command, each in a fresh sandbox")),
                off_switch("Use no sandbox: ask before each command that is not read-only");
            /// Keep the project's sandbox between runs.
            sandbox_session: bool, switch();
            /// By default Docker if it works, else the OS sandbox.
            sandbox_backend: BackendChoice, flag("BACKEND"),
                variable("SNAPCONTEXT_SANDBOX_BACKEND");
            /// Use this Docker image instead of the host's toolchain.
            sandbox_image: Option<String>, flag("IMAGE"), variable("SNAPCONTEXT_SANDBOX_IMAGE");
            /// Prepare each new sandbox with this command, which has the network.
            sandbox_setup: Option<String>, flag("CMD");
            /// Ports of the sandbox that answer on the host's loopback.
            sandbox_forward: Vec<NonZeroU16>, flag("PORT");
            /// Limit of memory.
            sandbox_memory_mb: Option<NonZeroU32>, unset("¾ of RAM");
            /// Limit of processes and threads.
            sandbox_processes: Option<NonZeroU32>, unset("4096");
            /// More variables that commands get, even keys.
            pass_variables: Vec<String>;
            /// This machine can be thrown away: run every command unconfined and unasked.
            disposable_environment: bool, variable("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT"),
                switch(), arg(|it| it.conflicts_with("sandbox"));
        }
    }
    internal {
        /// Commands get nothing of a repository that begins above the project. A server sets this.
        hides_outer_repository: bool;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[derive(clap::ValueEnum)]
pub enum BackendChoice {
    #[default]
    Auto,
    Docker,
    Native,
    Landlock,
}

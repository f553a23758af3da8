//! Settings of the sandbox. None is harmless: each can widen what a command reaches.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::Section;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SandboxSettings {
    /// `true` contains every command, each in a fresh sandbox. `false` switches the sandbox off,
    /// so that whatever is not direct needs approval.
    pub sandbox: Option<bool>,
    pub sandbox_backend: BackendChoice,
    pub sandbox_image: Option<String>,
    /// Runs once in each new sandbox, with the network.
    pub sandbox_setup: Option<String>,
    /// Keep the project's sandbox between runs.
    pub sandbox_session: bool,
    /// Ports of the sandbox's loopback that also answer on the host's.
    pub sandbox_forward: Vec<std::num::NonZeroU16>,
    pub sandbox_memory_mb: Option<NonZeroU32>,
    pub sandbox_processes: Option<NonZeroU32>,
    /// Variables that commands get although they look like keys or are unknown to the sandbox.
    pub pass_variables: Vec<String>,
    /// The whole machine may be thrown away, so everything runs on it unasked.
    pub disposable_environment: bool,
    /// Commands get nothing of a repository that begins above the project. A server sets this.
    #[serde(skip)]
    pub hides_outer_repository: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum BackendChoice {
    #[default]
    Auto,
    Docker,
    Native,
}

impl Section for SandboxSettings {
    const VARIABLES: &[(&str, &str)] = &[
        ("SNAPCONTEXT_SANDBOX", "sandbox"),
        ("SNAPCONTEXT_SANDBOX_BACKEND", "sandbox_backend"),
        ("SNAPCONTEXT_SANDBOX_IMAGE", "sandbox_image"),
        ("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "disposable_environment"),
    ];
}

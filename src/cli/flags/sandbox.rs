//! Flags of the sandbox.

use std::num::NonZeroU16;

use crate::config::{BackendChoice, Layer};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Sandbox")]
pub struct SandboxFlags {
    /// Contain every command, each in a fresh sandbox
    #[arg(long)]
    sandbox: bool,
    /// Use no sandbox: ask before each command that is not read-only
    #[arg(long)]
    no_sandbox: bool,
    /// Keep the project's sandbox between runs
    #[arg(long)]
    sandbox_session: bool,
    /// [default: Docker if it works, else the OS sandbox]
    #[arg(long, value_name = "BACKEND")]
    sandbox_backend: Option<BackendChoice>,
    /// Run commands in this Docker image instead of with the host's toolchain
    #[arg(long, value_name = "IMAGE")]
    sandbox_image: Option<String>,
    /// Prepare each new sandbox with this command, which has the network
    #[arg(long, value_name = "CMD")]
    sandbox_setup: Option<String>,
    /// Make this port of the sandbox answer on the host's loopback (repeatable)
    #[arg(long, value_name = "PORT")]
    sandbox_forward: Vec<NonZeroU16>,
    /// This whole machine can be thrown away: run every command on it, unconfined and unasked
    #[arg(long, conflicts_with = "sandbox")]
    disposable_environment: bool,
}

impl SandboxFlags {
    pub fn apply(&self, layer: &mut Layer) {
        layer.switch("sandbox", self.sandbox, self.no_sandbox);
        layer.switch("sandbox_session", self.sandbox_session, false);
        layer.set("sandbox_backend", self.sandbox_backend);
        layer.set("sandbox_image", self.sandbox_image.as_ref());
        layer.set("sandbox_setup", self.sandbox_setup.as_ref());
        layer.set("sandbox_forward", Some(&self.sandbox_forward).filter(|ports| !ports.is_empty()));
        layer.switch("disposable_environment", self.disposable_environment, self.sandbox);
    }
}

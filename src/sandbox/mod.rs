//! Where commands run.

mod command;
mod denial;
pub mod direct;
mod error;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use command::{Command, Finished, Placement, Status, Stream};
pub use denial::Denial;
pub use error::SandboxError;

use crate::config::{Home, SandboxSettings};
use crate::policy::Secrets;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Backend {
    Docker,
    Native,
}

/// Has no backend, so it refuses every command.
pub struct Sandbox;

impl Sandbox {
    pub fn new(
        _root: &Path,
        _extra_roots: &[PathBuf],
        _home: &Home,
        _settings: &SandboxSettings,
        _secrets: &Secrets,
        _notice: Arc<dyn Fn(String) + Send + Sync>,
    ) -> Self {
        Self
    }

    pub async fn run(&self, _: Command, _: &CancellationToken) -> Result<Finished, SandboxError> {
        Err(SandboxError::Unavailable("this build has no backend".into()))
    }

    pub async fn backend(&self) -> Result<Backend, SandboxError> {
        Err(SandboxError::Unavailable("this build has no backend".into()))
    }

    pub async fn shutdown(&self) {}
}

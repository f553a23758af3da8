//! What every backend offers once it is running.

use std::collections::BTreeSet;
use std::path::PathBuf;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::environment::Variables;
use super::process::Streams;
use super::scratch::Scratch;
use super::view::{Guard, View};
use super::{Backend, Job, SandboxError};
use crate::config::SandboxSettings;

/// What a backend is started from.
pub struct Plan<'a> {
    pub root: &'a std::path::Path,
    pub view: &'a View,
    pub guards: &'a BTreeSet<Guard>,
    pub limits: Limits,
    pub scratch: &'a Scratch,
    /// Every command has the network.
    pub online: bool,
    /// It outlives the run.
    pub session: bool,
    /// No other backend will be tried after this one.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub is_last_resort: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub line: String,
    pub cwd: PathBuf,
    pub variables: Variables,
    pub network: bool,
    pub streams: Streams,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Closing {
    /// A session stays for the next run.
    Ordinary,
    ForGood,
}

pub trait Enclosure: Send + Sync {
    fn backend(&self) -> Backend;

    /// `SandboxError::Lost` means that it had died, and that the command did not start.
    fn launch(&self, launch: Launch) -> BoxFuture<'_, Result<Job, SandboxError>>;

    /// Covers more paths. False when that takes a new enclosure.
    fn guard(&self, _more: Vec<Guard>) -> BoxFuture<'_, bool> {
        Box::pin(async { false })
    }

    /// Those that start its commands.
    #[cfg(target_os = "linux")]
    fn supervisors(&self) -> Vec<super::link::Link> {
        Vec::new()
    }

    /// The supervisor that sits on the commands' loopback.
    #[cfg(target_os = "linux")]
    fn loopback<'a>(&'a self, plan: &'a Plan) -> BoxFuture<'a, Result<super::link::Link, String>>;

    fn close(&self, closing: Closing) -> BoxFuture<'_, ()>;
}

/// For all the commands of one sandbox together.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    pub memory_mb: u64,
    /// Threads count.
    pub processes: u64,
}

impl Limits {
    pub fn of(settings: &SandboxSettings) -> Self {
        let set = |limit: Option<std::num::NonZeroU32>| limit.map(|it| u64::from(it.get()));
        Self {
            memory_mb: set(settings.sandbox_memory_mb).unwrap_or_else(most_of_the_memory),
            processes: set(settings.sandbox_processes).unwrap_or(4096),
        }
    }

    /// Where the kernel steps in. It lies above the limit, so that the supervisor's own check
    /// comes first and can say what happened.
    pub fn with_slack(self) -> Self {
        Self { memory_mb: self.memory_mb + self.memory_mb / 8 + 64, processes: self.processes + 64 }
    }
}

fn most_of_the_memory() -> u64 {
    let facts = std::fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let kilobytes = facts.split_ascii_whitespace().nth(1).and_then(|it| it.parse::<u64>().ok());
    kilobytes.map_or(8192, |total| total / 1024 * 3 / 4)
}

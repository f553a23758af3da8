//! A client for the language servers on PATH.
//!
//! Invariant: a server can only add to an answer. One that is missing, slow or crashes costs one
//! notice and a bounded wait, and its callers go on without it.

mod catalog;
mod connection;
mod diagnostics;
mod positions;
mod server;

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub use self::catalog::ServerKind;
use self::connection::Failure;
pub use self::diagnostics::Diagnostic;
use self::diagnostics::{MAX_ERRORS, newly_found};
pub use self::positions::Units;
use self::server::Server;
use crate::platform::locked::Locked;
use crate::platform::text::Cut;
use crate::workspace::Workspace;

/// How often a server that keeps crashing is started.
const MAX_STARTS: usize = 3;
const MAX_HOVER_CHARS: usize = 1500;

pub struct Setup {
    pub workspace: Workspace,
    /// A server runs a project's own configuration, so none starts without trust.
    pub trusted: bool,
    /// The longest wait for any one answer.
    pub timeout: Duration,
    /// Variables with one of these values are kept from servers.
    pub keys: Vec<String>,
    /// The names of variables that servers get all the same.
    pub passed: Vec<String>,
    pub cancel: CancellationToken,
    pub notice: Arc<dyn Fn(String) + Send + Sync>,
}

/// Lines count from 1. Columns are byte offsets in their line, from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub path: PathBuf,
    pub line: u32,
    pub column: u32,
}

/// What a server makes of an edit.
pub enum Verdict {
    /// No server is there to ask.
    Unchecked,
    /// Why there is no telling, which does not mean that all is well.
    Unknown(&'static str),
    NewErrors(Vec<Diagnostic>),
}

/// One server per language and root, each started when it is first needed.
pub struct Servers {
    setup: Setup,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    slots: HashMap<(&'static str, PathBuf), Slot>,
    noticed: HashSet<&'static str>,
}

#[derive(Default)]
struct Slot {
    server: Option<Server>,
    starts: usize,
}

impl Servers {
    pub fn new(setup: Setup) -> Self {
        Self { setup, state: Mutex::default() }
    }

    /// Ends every server and forgets its failures. The next question starts it afresh.
    pub fn stop(&self) {
        *self.state() = State::default();
    }

    pub fn definition(&self, at: &Location) -> Option<Vec<Location>> {
        self.locations("textDocument/definition", at, &[])
    }

    /// `likely` are files that the server should read first.
    pub fn references(&self, at: &Location, likely: &[PathBuf]) -> Option<Vec<Location>> {
        self.locations("textDocument/references", at, likely)
    }

    pub fn hover(&self, at: &Location) -> Option<String> {
        let reply = self
            .with(&at.path, |server| server.ask_at("textDocument/hover", at, &self.setup))?
            .ok()?;
        let parts = reply["contents"]
            .as_array()
            .map_or(std::slice::from_ref(&reply["contents"]), Vec::as_slice);
        let texts: Vec<_> = parts
            .iter()
            .filter_map(|part: &Value| part.as_str().or(part["value"].as_str()))
            .collect();
        let text = texts.join("\n").trim().first_chars(MAX_HOVER_CHARS).to_owned();
        (!text.is_empty()).then_some(text)
    }

    /// The errors that `after` has and `before` had not.
    pub fn check_edit(&self, path: &Path, before: &str, after: &str) -> Verdict {
        let compared = self.with(path, |server| {
            let deadline = || Instant::now() + self.setup.timeout;
            let old = if before.is_empty() {
                Vec::new()
            } else {
                server.errors(path, before, deadline())?
            };
            Ok((old, server.errors(path, after, deadline())?))
        });
        match compared {
            None => Verdict::Unchecked,
            Some(Err(_)) => Verdict::Unknown("the language server did not answer"),
            // A new error may lie past the end of a list that was cut.
            Some(Ok((old, _))) if old.len() == MAX_ERRORS => {
                Verdict::Unknown("the file had too many errors to compare")
            }
            Some(Ok((old, new))) => Verdict::NewErrors(newly_found((before, old), (after, new))),
        }
    }

    fn locations(&self, method: &str, at: &Location, likely: &[PathBuf]) -> Option<Vec<Location>> {
        let found = self.with(&at.path, |server| {
            server.study(likely, &self.setup);
            let reply = server.ask_at(method, at, &self.setup)?;
            Ok(server.locations(&reply, &self.setup))
        });
        found?.ok()
    }

    /// `None` when there is no server for this file.
    fn with<T>(
        &self,
        file: &Path,
        work: impl FnOnce(&mut Server) -> Result<T, Failure>,
    ) -> Option<Result<T, Failure>> {
        let kind = ServerKind::of(file)?;
        let State { slots, noticed } = &mut *self.state();
        let mut notice = |topic, text: String| {
            tracing::warn!("{text}");
            if noticed.insert(topic) {
                (self.setup.notice)(format!("{text}; the built-in graph answers instead"));
            }
        };
        if !self.setup.trusted {
            let how = "run `snapcontext trust`, or add --trust-project";
            notice("trust", format!("language servers start only in a trusted project ({how})"));
            return None;
        }
        let Some((program, arguments)) = kind.find() else {
            notice(
                kind.name,
                format!("no {} language server is on PATH ({})", kind.name, kind.install),
            );
            return None;
        };
        let root = kind.root_for(file, self.setup.workspace.root());
        let slot = slots.entry((kind.name, root.clone())).or_default();
        let started = match slot.server.take() {
            Some(server) => Ok(server),
            None if slot.starts >= MAX_STARTS => return Some(Err(Failure::Stopped)),
            None => {
                slot.starts += 1;
                Server::start(self.command(&program, arguments, &root), &root, &self.setup)
            }
        };
        let result = started.and_then(|mut server| {
            server.catch_up(file, &self.setup);
            work(slot.server.insert(server))
        });
        match &result {
            Ok(_) | Err(Failure::Interrupted) => {}
            // It is alive, and may have an answer to the next question.
            Err(Failure::Refused(_)) if slot.server.is_some() => {}
            Err(failure) => {
                slot.server = None;
                // Starting a slow server again would cost the same wait again.
                if let Failure::TimedOut = failure {
                    slot.starts = MAX_STARTS;
                }
                let name = program.file_name().unwrap_or_default().display();
                notice(kind.name, format!("the language server {name} {failure}"));
            }
        }
        Some(result)
    }

    fn command(&self, program: &Path, arguments: &[&str], root: &Path) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(root);
        let is_passed = |name: &OsStr| self.setup.passed.iter().any(|it| name == it.as_str());
        for (name, value) in std::env::vars_os().filter(|(name, _)| !is_passed(name)) {
            let (upper, value) = (name.to_string_lossy().to_uppercase(), value.to_string_lossy());
            let sounds_secret = ["KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL"]
                .iter()
                .any(|word| upper.contains(word));
            if sounds_secret || self.setup.keys.iter().any(|key| key == value.trim()) {
                command.env_remove(name);
            }
        }
        command
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.locked()
    }
}

//! The project's brain: its code, documents and memories as MCP tools, under Snipara's names.
//!
//! Invariant: of the project, only what the index holds is served, and what a client writes to
//! the memory waits for a person.

mod budget;
mod call;
mod catalog;
pub mod clients;
mod fields;
pub mod http;
mod ledger;
mod library;
mod passwords;
mod protocol;
mod prove;
pub mod stop_hook;
mod tools;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::{Map, Value};
use tokio::sync::Semaphore;

pub use catalog::{Profile, listing};
pub use protocol::serve_stdio;

use crate::config::Project;
use crate::memory::Store;
use crate::platform::digest;
use crate::platform::locked::Locked;
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::provider::ToolCall;
use crate::session::{Attendance, Notice, Session};
use crate::tools::Gate;
use catalog::Work;

const CALLS_AT_ONCE: usize = 8;
const SAVING_INTERVAL: Duration = Duration::from_secs(5);

/// Each may do all that the ones before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Role {
    /// Queries only
    Reader,
    /// Also proposes memories, uploads documents and coordinates
    Writer,
    /// Also accepts, rejects, retires and deletes memories
    Reviewer,
    /// Typed the words, so they need no review.
    #[value(skip)]
    Author,
}

impl Role {
    pub const WITH_TOKENS: [Self; 3] = [Self::Reader, Self::Writer, Self::Reviewer];

    pub fn name(self) -> &'static str {
        match self {
            Self::Reader => "reader",
            Self::Writer => "writer",
            Self::Reviewer => "reviewer",
            Self::Author => "author",
        }
    }
}

#[derive(Clone)]
pub struct Client {
    /// Such as "mcp:claude-code". The client chooses it, so it proves nothing.
    pub name: String,
    pub role: Role,
    pub is_remote: bool,
}

impl Client {
    /// The user's own memories span all of their projects, so a team is not shown them.
    fn is_owner(&self) -> bool {
        !self.is_remote || self.role >= Role::Reviewer
    }
}

pub struct Brain {
    gate: Gate,
    profile: Profile,
    turns: Semaphore,
    /// Saved in batches, so that a recall never waits for the disk.
    recalled: Mutex<Vec<i64>>,
}

impl Brain {
    pub fn open(project: Project, profile: Profile, notice: Notice) -> Result<Arc<Self>, Problem> {
        let gate = crate::run::open_by_hand(project, "mcp", Attendance::Auto, notice)?;
        let session = gate.session().clone();
        session.turn.leave_output_whole();
        Ok(Arc::new(Self {
            gate: gate.without_commits(),
            profile,
            turns: Semaphore::new(CALLS_AT_ONCE),
            recalled: Mutex::default(),
        }))
    }

    pub fn session(&self) -> &Arc<Session> {
        self.gate.session()
    }

    /// JSON text, or why the call failed.
    pub async fn call(
        self: &Arc<Self>,
        name: &str,
        arguments: Map<String, Value>,
        client: Client,
    ) -> Result<String, String> {
        let entry = catalog::find(name)?;
        if client.role < entry.needs {
            return Err(entry.refusal(client.role));
        }
        let gate = match entry.work {
            Work::BuiltIn => self.gate.clone(),
            Work::Prove => self.gate.with_tool(Arc::new(prove::Prove(self.gate.clone()))),
            Work::Own(run) => self.gate.with_tool(Arc::new(call::Gated {
                brain: self.clone(),
                client,
                entry,
                run,
            })),
        };
        let arguments = Value::Object(arguments).to_string();
        let _turn = self.turns.acquire().await;
        let output = gate.call(&ToolCall { id: "mcp".into(), name: entry.name(), arguments }).await;
        if output.ok { Ok(with_remarks_inside(output.text)) } else { Err(output.text) }
    }

    /// Runs `work`, and saves the counts of recalled memories meanwhile and afterwards.
    pub async fn attend<T>(self: &Arc<Self>, work: impl Future<Output = T>) -> T {
        let brain = self.clone();
        let saver = tokio::spawn(async move {
            loop {
                tokio::time::sleep(SAVING_INTERVAL).await;
                let brain = brain.clone();
                tokio::task::spawn_blocking(move || brain.save_uses()).await.log_error();
            }
        });
        let outcome = work.await;
        saver.abort();
        self.save_uses();
        outcome
    }

    fn save_uses(&self) {
        let recalled = std::mem::take(&mut *self.recalled());
        if let Err(error) = self.store().count_use(&recalled) {
            self.session().notify(format!("cannot count the use of memories: {error:#}"));
        }
    }

    fn recalled(&self) -> MutexGuard<'_, Vec<i64>> {
        self.recalled.locked()
    }

    fn store(&self) -> &Store {
        self.session().memory()
    }

    fn project(&self) -> &Project {
        &self.session().project
    }

    fn project_id(&self) -> String {
        digest::short(self.project().root.as_os_str().as_encoded_bytes())
    }
}

/// The gate puts what hooks say on lines after a result, where it would spoil the JSON.
fn with_remarks_inside(text: String) -> String {
    if !text.contains('\n') {
        return text;
    }
    let mut values = serde_json::Deserializer::from_str(&text).into_iter::<Map<String, Value>>();
    let Some(Ok(mut result)) = values.next() else { return text };
    let remarks = text[values.byte_offset()..].trim();
    if !remarks.is_empty() {
        result.insert("hook_context".into(), remarks.into());
    }
    Value::Object(result).to_string()
}

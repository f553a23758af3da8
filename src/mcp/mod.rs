//! The client of outside MCP servers.
//!
//! Invariant: nothing here starts a server or waits for one until a call, a search or `mcp list`
//! needs it. What a server offers is known before that from the list that it last gave.

mod arguments;
mod catalog;
mod connection;
mod content;
mod definition;
pub mod files;
mod http;
mod launcher;
pub mod login;
pub mod names;
pub mod registry;
mod server;
mod stdio;

use std::sync::Arc;

use futures_util::future::join_all;

pub use arguments::without_keys;
pub use catalog::{Catalog, Prompt};
pub use connection::Request;
pub use content::Reply;
pub use definition::{Definition, Entry, Origin, Transport, expand};
pub use server::Server;

use crate::config::Project;
use crate::platform::problem::Problem;

/// The enabled servers of one project.
#[derive(Default)]
pub struct Servers {
    /// Sorted by name.
    pub all: Vec<Arc<Server>>,
    /// The files and entries that were left out, each with the reason.
    pub faults: Vec<Problem>,
    pub disabled: Vec<Entry>,
}

impl Servers {
    /// Reads the settings and the cached lists, and starts nothing.
    pub fn of(project: &Project) -> Self {
        Self::with(project, Vec::new())
    }

    /// The same, and those of `more` whose names are free.
    pub fn with(project: &Project, more: Vec<Entry>) -> Self {
        let (mut entries, mut faults) = files::entries(project);
        entries.extend(more);
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        entries.dedup_by(|a, b| a.name == b.name);
        let (enabled, disabled): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(Entry::is_enabled);
        let names: Vec<&str> = enabled.iter().map(|entry| entry.name.as_str()).collect();
        let mut all = Vec::new();
        for entry in &enabled {
            match entry.definition(project) {
                Ok(definition) => {
                    let naming = names::Naming::new(&entry.name, &names);
                    all.push(Arc::new(Server::new(definition, naming, project)));
                }
                Err(fault) => faults.push(fault),
            }
        }
        Self { all, faults, disabled }
    }

    /// The server that a tool of this name would belong to.
    pub fn owner_of(&self, tool: &str) -> Option<&Arc<Server>> {
        let candidates = self.all.iter().filter(|server| tool.starts_with(&server.naming.prefix));
        candidates.max_by_key(|server| server.naming.prefix.len())
    }

    /// Ends every server's processes and sessions.
    pub async fn close(&self) {
        join_all(self.all.iter().map(|server| server.close())).await;
    }
}

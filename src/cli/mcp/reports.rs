//! What `mcp` and `snipara` print with `--json`, besides the answers of the brain's tools.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use crate::mcp::registry::Listing;
use crate::provider::ToolSpec;

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ClientReport<'a> {
    #[serde(rename = "servers")]
    Found(&'a [Listing]),
    #[serde(untagged)]
    Login { name: &'a str, logged_in: bool },
    #[serde(untagged)]
    Added { name: &'a str, file: &'a Path, replaced: bool },
    #[serde(untagged)]
    Removed { name: &'a str, file: &'a Path },
    #[serde(untagged)]
    List { servers: Vec<ServerEntry>, errors: &'a [&'a str] },
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum ServerEntry {
    Started {
        name: String,
        origin: String,
        target: String,
        status: ServerStatus,
        error: Option<String>,
        protocol: String,
        tools: Vec<ToolSpec>,
        prompts: Vec<String>,
    },
    NotStarted {
        name: String,
        origin: String,
        status: ServerStatus,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ServerStatus {
    Connected,
    Failed,
    Disabled,
    Untrusted,
}

/// `tokens` has the file of each role's token, under the role's name.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BrainReport<'a> {
    Version(&'a str),
    Tools(&'a Value),
    Documents(&'a Value),
    #[serde(untagged)]
    Serving {
        url: &'a str,
        tokens: Value,
    },
    #[serde(untagged)]
    Installed {
        file: String,
        entry: &'a Value,
        written: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        stop_hook_file: Option<String>,
    },
    #[serde(untagged)]
    Status {
        project: String,
        files: usize,
        memories: u64,
        pending: usize,
        tools: ToolCounts,
        clients: Vec<String>,
        tokens: Value,
    },
}

#[derive(Serialize)]
pub struct ToolCounts {
    pub core: usize,
    pub full: usize,
}

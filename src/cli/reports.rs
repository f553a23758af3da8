//! What the commands print with `--json`. `bench`, `mcp` and `memory` keep theirs in their folders.
//!
//! A command with several reports has an enum. A variant names the report's only field, so
//! `Pruned(3)` is `{"pruned": 3}`. An untagged variant lists the fields itself.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Map, Value};

use super::doctor::Check;
use crate::agent::{ContextFile, Heading, Record};
use crate::gateway::Service;
use crate::index::RankedFile;
use crate::plan::team::Role;
use crate::plan::team::advice::Finding;
use crate::platform::stop::Stop;
use crate::plugins::market::Listing;
use crate::policy::Rule;
use crate::provider::{Image, ToolSpec};
use crate::sandbox::Grant;
use crate::undo::{Entry, Reverted};
use crate::verify::{Validity, Verdict};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum AdviseReport<'a> {
    /// A run follows, and its result is the last line.
    Findings {
        ok: bool,
        findings: &'a [Finding],
    },
    Result {
        ok: bool,
        findings: &'a [Finding],
    },
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentReport<'a> {
    Agents(Vec<&'a Role>),
    #[serde(untagged)]
    Added {
        name: &'a str,
        file: &'a Path,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ContextReport<'a> {
    Skipped(Vec<SkippedFile<'a>>),
    #[serde(untagged)]
    Pack {
        files: &'a [RankedFile],
        unsure: bool,
        pack: &'a str,
    },
}

#[derive(Serialize)]
pub struct SkippedFile<'a> {
    pub path: &'a str,
    pub reason: String,
}

#[derive(Serialize)]
pub struct DoctorReport<'a> {
    pub ok: bool,
    pub checks: &'a [Check],
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum GatewayReport<'a> {
    Serving {
        url: Option<&'a str>,
        services: &'a [Service],
        polls_telegram: bool,
    },
    Webhook {
        ok: bool,
        url: &'a str,
    },
    Commands {
        ok: bool,
        commands: usize,
    },
    Account {
        service: Service,
        configured: bool,
        missing: &'a [&'static str],
        allowed_users: Vec<&'a str>,
        settings: Settings,
    },
}

/// Values by key, in the order that they were added.
#[derive(Default, Serialize)]
pub struct Settings(Map<String, Value>);

#[derive(Serialize)]
struct Setting<'a> {
    value: Value,
    source: &'a str,
}

impl Settings {
    pub fn add(&mut self, key: &str, value: Value, source: &str) {
        self.0.insert(key.into(), serde_json::json!(Setting { value, source }));
    }
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HistoryReport<'a> {
    Conversations(&'a [Heading]),
    Deleted(usize),
    #[serde(untagged)]
    Export {
        heading: &'a Heading,
        records: &'a [Record],
    },
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HookReport<'a> {
    Hooks(Vec<HookEntry<'a>>),
    Removed(HookEntry<'a>),
    #[serde(untagged)]
    Added {
        event: &'a str,
        file: &'a str,
        added: bool,
    },
}

#[derive(Serialize)]
pub struct HookEntry<'a> {
    pub event: &'a str,
    pub matcher: &'a str,
    #[serde(rename = "if")]
    pub condition: Option<&'a str>,
    pub command: String,
    /// In seconds.
    pub timeout: f64,
    pub priority: i64,
    pub blocks_on_error: bool,
    pub file: String,
}

#[derive(Serialize)]
pub struct InitReport<'a> {
    pub ok: bool,
    pub provider: &'a str,
    pub model: &'a str,
    pub file: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ManualReport<'a> {
    Pages(&'a [PathBuf]),
    Roff(&'a str),
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PermissionsReport<'a> {
    Saved(&'a Rule),
    Removed(&'a [Rule]),
    #[serde(untagged)]
    List {
        rules: &'a [Rule],
        inherited: &'a [Rule],
    },
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PluginReport<'a> {
    Plugins(Vec<PluginEntry<'a>>),
    #[serde(rename = "plugins")]
    Found(&'a [Listing]),
    Removed(&'a str),
    Enabled(&'a str),
    Disabled(&'a str),
    Unchanged(&'a str),
    #[serde(untagged)]
    Created {
        created: &'a str,
        folder: &'a str,
    },
    #[serde(untagged)]
    Installed {
        installed: &'a str,
        pin: &'a str,
        folder: &'a str,
    },
}

#[derive(Serialize)]
pub struct PluginEntry<'a> {
    pub name: &'a str,
    pub version: String,
    pub description: &'a str,
    pub author: &'a str,
    pub enabled: bool,
    pub folder: String,
    pub source: Option<String>,
    pub pin: Option<&'a str>,
    pub tools: Vec<&'a str>,
    pub abilities: Vec<String>,
}

/// It starts as a run's result does, so that one reader serves for both.
#[derive(Serialize)]
#[serde(tag = "type", rename = "result")]
pub struct PreviewReport<'a> {
    pub ok: bool,
    pub exit_code: u8,
    pub stop: Stop,
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub message: &'a [String],
    pub files: &'a [ContextFile],
    pub instructions: &'a [String],
    pub tokens: u64,
    pub test_command: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RevertReport<'a> {
    Diff(&'a str),
    Pruned(usize),
    Steps(&'a [Entry]),
    #[serde(untagged)]
    Reverted {
        #[serde(flatten)]
        reverted: &'a Reverted,
        commit: Option<&'a str>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SandboxReport<'a> {
    Granted(&'a Grant),
    Revoked(&'a Grant),
    Grants(&'a [Grant]),
    #[serde(untagged)]
    Finished {
        exit_code: u8,
        status: String,
        output: &'a str,
        omitted_bytes: u64,
        denial: Option<String>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ServeReport<'a> {
    Key(&'a str),
    #[serde(untagged)]
    Serving {
        url: &'a str,
        page: Option<&'a str>,
        project: &'a str,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SettingsReport<'a> {
    Markdown(&'a str),
    #[serde(untagged)]
    Values(Settings),
}

#[derive(Serialize)]
pub struct ToolReport<'a> {
    pub ok: bool,
    pub output: &'a str,
    pub diff: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub images: &'a [Image],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<&'a str>,
}

#[derive(Serialize)]
pub struct TrustReport<'a> {
    pub project: &'a Path,
    pub trusted: bool,
}

/// A work item's state has a field for each row of the table in `verify::work`, so it is a `Value`.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkReport<'a> {
    Items(Vec<WorkReport<'a>>),
    Id(String),
    #[serde(untagged)]
    State(Value),
    #[serde(untagged)]
    Unreadable {
        work_id: String,
        error: String,
    },
    #[serde(untagged)]
    Obsolete {
        result: &'static str,
        appended: bool,
    },
    #[serde(untagged)]
    NoVerdict {
        validity: Validity,
        reason: &'a str,
        passed: bool,
        tree_sha: Option<&'a str>,
    },
    #[serde(untagged)]
    Verified {
        #[serde(flatten)]
        verdict: &'a Verdict,
        ran: bool,
    },
}

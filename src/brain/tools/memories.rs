//! Memories as clients name, select and see them.

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::Value;

use crate::brain::call::{Call, Checked};
use crate::brain::fields::{Field, choice, text};
use crate::memory::{Filter, Kind, Memory, Scope, Status};
use crate::platform::time::utc;

pub const TYPE: Field = choice("type", "fact decision learning preference todo context");
pub const SCOPE: Field = choice("scope", "agent project team user");
pub const AGENT: Field = text("agent_id");
pub const CATEGORY: Field = text("category");
pub const DAY: u64 = 24 * 3600;

pub fn kind(name: &Value) -> Option<Kind> {
    serde_json::from_value(name.clone()).ok()
}

pub fn scope(call: &Call, given: &Value) -> Result<Option<Scope>> {
    let scope = serde_json::from_value(given["scope"].clone()).ok();
    ensure!(
        scope != Some(Scope::Agent) || given.given("agent_id").is_some(),
        "the agent scope needs `agent_id`"
    );
    if scope == Some(Scope::User) {
        require_owner(call)?;
    }
    Ok(scope)
}

pub fn require_owner(call: &Call) -> Result<()> {
    ensure!(
        call.client.is_owner(),
        "refused: over HTTP, the user's own memories need a reviewer's token"
    );
    Ok(())
}

/// The active memories that this client may see.
pub fn visible(call: &Call) -> Filter {
    let agent = call.given("agent_id").map(String::from);
    Filter { agent, without_user: !call.client.is_owner(), ..Filter::active() }
}

/// From the arguments `type`, `scope`, `agent_id`, `category` and `include_inactive`.
pub fn filter(call: &Call) -> Result<Filter> {
    Ok(Filter {
        kind: kind(&call["type"]),
        scope: scope(call, &call.arguments)?,
        category: call.given("category").map(String::from),
        status: (!call.is_on("include_inactive")).then_some(Status::Active),
        ..visible(call)
    })
}

/// By its number, or as `DEC-007`.
pub fn get(call: &Call, id: &str) -> Result<Memory> {
    let number = id.trim_start_matches("DEC-").parse().ok();
    let memory =
        call.store().get(number.with_context(|| format!("`{id}` is not the id of one memory"))?)?;
    if memory.note.scope == Scope::User {
        require_owner(call)?;
    }
    Ok(memory)
}

#[derive(Serialize)]
pub struct ShownMemory {
    memory_id: String,
    #[serde(rename = "type")]
    kind: Kind,
    scope: Scope,
    content: String,
    status: Status,
    /// 1 for what a person wrote or accepted, 0.7 while that is stale, and else 0.5.
    confidence: f64,
    pub access_count: u64,
    source: String,
    created_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    category: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    about: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stale: Option<String>,
}

pub fn show(memory: &Memory) -> ShownMemory {
    let note = &memory.note;
    let confidence = match (memory.status, &memory.stale) {
        (Status::Active, None) => 1.0,
        (Status::Active, Some(_)) => 0.7,
        _ => 0.5,
    };
    ShownMemory {
        memory_id: memory.id.to_string(),
        kind: note.kind,
        scope: note.scope,
        content: note.text.clone(),
        status: memory.status,
        confidence,
        access_count: memory.uses,
        source: note.source.clone(),
        created_at: utc(memory.created),
        category: note.category.clone(),
        agent_id: note.agent.clone(),
        expires_at: note.expires.map(utc),
        about: note.anchors.iter().map(ToString::to_string).collect(),
        stale: memory.stale.as_ref().map(ToString::to_string),
    }
}

pub fn show_all(memories: &[Memory]) -> Vec<ShownMemory> {
    memories.iter().map(show).collect()
}

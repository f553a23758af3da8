//! Proposing memories. They wait in the inbox, unless a person typed them.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::memories::{self, AGENT, CATEGORY, DAY, SCOPE, TYPE};
use crate::brain::Role;
use crate::brain::budget::rounded;
use crate::brain::call::{Call, Checked};
use crate::brain::catalog::{Entry, tool};
use crate::brain::fields::{
    Field, choice, integer, list, prose, record, share, switch, text, texts,
};
use crate::index::Index;
use crate::memory::{
    Added, DUPLICATE, Filter, Kind, Note, Query, Scope, Status, anchors_for, similarity,
};
use crate::platform::text::Cut;
use crate::platform::time::now;

pub const RECONCILIATION: Field =
    choice("memory_reconciliation_mode", "off recommend auto_safe").or("recommend");
const TEXT: Field = prose("text", 65_536).required();
const TTL: Field = integer("ttl_days", 1, 36_500);
const RELATED: Field = list("related_to", &text(""), 50);
const IF_NOVEL: &[Field] = &[
    TEXT,
    TYPE.or("fact"),
    SCOPE.or("project"),
    AGENT,
    CATEGORY,
    TTL,
    RELATED,
    texts("document_refs"),
    text("source"),
    RECONCILIATION,
    share("novelty_threshold"),
    integer("dedupe_limit", 1, 20).or("5"),
    switch("allow_supersede", true),
];
/// All but the three that tune the search for a duplicate.
const MEMORY: &[Field] = IF_NOVEL.split_at(IF_NOVEL.len() - 3).0;
const MATCHES: usize = 5;
const MATCH_FROM: f32 = 0.4;
/// Low enough for a reversal, which differs in a number or a negation, to replace what it reverses.
const SUPERSEDE_FROM: f32 = 0.75;
const MATCH_BYTES: usize = 300;

pub const TOOLS: &[Entry] = &[
    tool("remember_if_novel", IF_NOVEL, remember).writing(),
    tool("remember", MEMORY, remember).aliases(&[("content", "text")]).writing(),
    tool("remember_bulk", &[list("memories", &record("", MEMORY), 50).required()], |call| {
        Ok(json!({"memories": store_all(call, call.items("memories"))?}))
    })
    .writing(),
];

/// A note on its way to the store, and the older ones that it resembles.
pub struct Proposal {
    pub note: Note,
    matched: Vec<Resemblance>,
}

#[derive(Clone, Serialize)]
struct Resemblance {
    memory_id: String,
    content: String,
    similarity: f64,
    superseded_on_approval: bool,
}

/// What became of a proposal.
#[derive(Serialize)]
pub struct Proposed {
    pub stored: bool,
    reason: Reason,
    pub memory_id: String,
    #[serde(rename = "type")]
    kind: Kind,
    status: Status,
    about: Vec<String>,
    matched_memories: Vec<Resemblance>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Reason {
    Duplicate,
    Stored,
    PendingReview,
}

impl Proposal {
    /// Anchors the note, and reconciles it as `options` ask.
    pub fn new(
        call: &Call,
        index: &Index,
        mut note: Note,
        files: &[&str],
        options: &Value,
    ) -> Result<Self> {
        note.source.clone_from(&call.client.name);
        if note.scope != Scope::User {
            let files: Vec<String> = files.iter().map(|file| call.brain.relative(file)).collect();
            note.anchors = anchors_for(index, &note.text, &files);
        }
        let mode = options.text("memory_reconciliation_mode");
        if mode == "off" {
            return Ok(Self { note, matched: Vec::new() });
        }
        let filter = Filter { agent: note.agent.clone(), ..memories::visible(call) };
        let limit = options["dedupe_limit"].as_u64().map_or(MATCHES, |it| it as usize);
        let older =
            call.store().recall(&Query { text: &note.text, filter, limit, min_relevance: 0.5 })?;
        let (mut matched, mut superseded) = (Vec::new(), Vec::new());
        for memory in older.into_iter().map(|found| found.memory) {
            let (old, alike) = (&memory.note, similarity(&memory.note.text, &note.text));
            let replaces = mode == "auto_safe"
                && options["allow_supersede"] != false
                && alike >= SUPERSEDE_FROM
                && (old.scope, old.kind, &old.category) == (note.scope, note.kind, &note.category);
            superseded.extend(replaces.then_some(memory.id));
            matched.extend((alike >= MATCH_FROM).then(|| Resemblance {
                memory_id: memory.id.to_string(),
                content: old.text.abridged_to_bytes(MATCH_BYTES),
                similarity: rounded(alike),
                superseded_on_approval: replaces,
            }));
        }
        if !superseded.is_empty() {
            note.details["supersedes"] = superseded.into();
        }
        Ok(Self { note, matched })
    }
}

/// Stores all of them or none, and reports on each.
pub fn propose(call: &Call, proposals: &[Proposal]) -> Result<Vec<Proposed>> {
    let status = if call.client.role == Role::Author { Status::Active } else { Status::Pending };
    let alike = call["novelty_threshold"].as_f64().map_or(DUPLICATE, |it| it as f32);
    let notes: Vec<Note> = proposals.iter().map(|it| it.note.clone()).collect();
    let report = |(added, proposal): (Added, &Proposal)| {
        let (memory, stored, reason) = match added {
            Added::Duplicate(memory) => (memory, false, Reason::Duplicate),
            Added::Stored(memory) if status == Status::Active => (memory, true, Reason::Stored),
            Added::Stored(memory) => (memory, true, Reason::PendingReview),
        };
        Proposed {
            stored,
            reason,
            memory_id: memory.id.to_string(),
            kind: memory.note.kind,
            status: memory.status,
            about: memory.note.anchors.iter().map(ToString::to_string).collect(),
            matched_memories: proposal.matched.clone(),
        }
    };
    Ok(call.store().add(&notes, status, alike)?.into_iter().zip(proposals).map(report).collect())
}

fn remember(call: &Call) -> Result<Value> {
    Ok(json!(store_all(call, std::slice::from_ref(&call.arguments))?.pop()))
}

fn store_all(call: &Call, given: &[Value]) -> Result<Vec<Proposed>> {
    let library = call.library()?;
    let prepare = |given: &Value| {
        let kept =
            ["related_to", "document_refs", "source"].into_iter().filter(|it| !given[it].is_null());
        let scope = memories::scope(call, given)?.unwrap_or_default();
        let note = Note {
            text: given.text("text").trim().into(),
            kind: memories::kind(&given["type"]).unwrap_or_default(),
            scope,
            agent: given.given("agent_id").filter(|_| scope == Scope::Agent).map(String::from),
            category: given.given("category").map(String::from),
            expires: given["ttl_days"].as_u64().map(|days| now() + days * DAY),
            details: kept.map(|name| (name, given[name].clone())).collect(),
            ..Note::default()
        };
        Proposal::new(call, &library.index, note, &given.texts("document_refs"), given)
    };
    propose(call, &given.iter().map(prepare).collect::<Result<Vec<_>>>()?)
}

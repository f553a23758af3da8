//! Decision records. Each is a memory, whose parts are kept in its details.

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};

use super::handoff::reasoning;
use super::memories::{self, ShownMemory, show};
use super::remember::{Proposal, Proposed, propose};
use crate::brain::call::{Call, Checked};
use crate::brain::catalog::{Entry, tool};
use crate::brain::fields::{Field, choice, integer, prose, switch, text, texts};
use crate::memory::{Filter, Kind, Memory, Note, Query, Status};

const IMPACT: Field = choice("impact", "LOW MEDIUM HIGH CRITICAL");
const SEARCHED: usize = 500;
const PARTS: &str = "title owner scope impact context revert_plan tags";
const RECORD: &[Field] = &[
    text("old_decision_id").required(),
    text("title").required(),
    text("owner").required(),
    text("scope"),
    IMPACT.or("MEDIUM"),
    prose("context", 20_000).required(),
    prose("decision", 20_000).required(),
    prose("rationale", 50_000).required(),
    texts("alternatives"),
    prose("revert_plan", 20_000),
    texts("tags"),
];

pub const TOOLS: &[Entry] = &[
    tool("decision_create", RECORD.split_at(1).1, draft).writing(),
    tool("decision_supersede", RECORD, draft).writing(),
    tool(
        "decision_query",
        &[
            prose("query", 2000),
            choice("status", "ACTIVE SUPERSEDED REVERTED DRAFT"),
            IMPACT,
            text("scope"),
            texts("tags"),
            integer("limit", 1, 100).or("10"),
            switch("include_superseded", false),
        ],
        query,
    ),
];

#[derive(Serialize)]
struct Draft {
    #[serde(flatten)]
    proposed: Proposed,
    decision_id: String,
}

#[derive(Serialize)]
struct Decision {
    #[serde(flatten)]
    memory: ShownMemory,
    decision_id: Option<String>,
    record: Value,
}

pub fn decision_id(memory: &Memory) -> Option<String> {
    memory.note.details["record"].is_object().then(|| format!("DEC-{:03}", memory.id))
}

fn draft(call: &Call) -> Result<Value> {
    let mut details = json!({"record": call.pick(PARTS)});
    if let Some(old) = call.given("old_decision_id") {
        details["supersedes"] = json!([memories::get(call, old)?.id]);
    }
    let text = format!("{}: {}", call.text("title"), reasoning(&call.arguments));
    let note = Note { text, kind: Kind::Decision, details, ..Note::default() };
    let proposal = Proposal::new(call, &call.library()?.index, note, &[], &Value::Null)?;
    let proposed = propose(call, &[proposal])?.pop().context("the draft was not stored")?;
    Ok(json!(Draft { decision_id: format!("DEC-{:0>3}", proposed.memory_id), proposed }))
}

fn query(call: &Call) -> Result<Value> {
    let mut statuses = vec![match call.text("status") {
        "SUPERSEDED" => Status::Superseded,
        "REVERTED" => Status::Retired,
        "DRAFT" => Status::Pending,
        _ => Status::Active,
    }];
    statuses.extend(call.is_on("include_superseded").then_some(Status::Superseded));
    statuses.dedup();
    let mut found = Vec::new();
    for status in statuses {
        let filter =
            Filter { kind: Some(Kind::Decision), status: Some(status), ..memories::visible(call) };
        match call.given("query") {
            Some(text) => {
                let recalled = call.store().recall(&Query {
                    text,
                    filter,
                    limit: SEARCHED,
                    min_relevance: 0.5,
                })?;
                found.extend(recalled.into_iter().map(|it| it.memory));
            }
            None => found.extend(call.store().list(&filter, SEARCHED)?),
        }
    }
    let matches = |memory: &&Memory| {
        let record = &memory.note.details["record"];
        ["impact", "scope"].iter().all(|name| call[name].is_null() || call[name] == record[name])
            && call.items("tags").iter().all(|tag| record.items("tags").contains(tag))
    };
    let entry = |memory: &Memory| Decision {
        memory: show(memory),
        decision_id: decision_id(memory),
        record: memory.note.details["record"].clone(),
    };
    Ok(
        json!({"decisions": Vec::from_iter(found.iter().filter(matches).take(call.number("limit")).map(entry))}),
    )
}

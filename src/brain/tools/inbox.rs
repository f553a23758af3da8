//! Reviewing proposals: queue, plan, apply.
//!
//! A plan stores nothing. Its id is a hash of its items as they were and of what is to be done
//! with each, so it cannot be applied to anything else.

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::decisions::decision_id;
use super::memories::{self, ShownMemory, show};
use crate::brain::call::{Call, Checked};
use crate::brain::catalog::{Entry, tool};
use crate::brain::fields::{Field, choice, integer, list, prose, record, text};
use crate::memory::{Memory, Review, ReviewItem, Scope, Status, review_hash};

const MOST: usize = 50;
const DRAFT: &str = "decision_draft";
const LIMIT: Field = integer("limit", 1, 50).or("50");
const KIND: Field = choice("kind", "memory_candidate decision_draft").required();
const ITEM: Field = text("item_id").required();
const PROJECT: Field = text("project_id").required();
const DECISION: Field = text("decision_id").required();
const ADVICE: Field = choice("action", "approve reject needs_human").required();
const VERDICT: Field = choice("action", "approve reject").required();
const RATIONALE: Field = prose("rationale", 1000).required();
const EVIDENCE: Field = list("evidence_refs", &text(""), 10);
const PLAN: Field = text("review_plan_id").required();
const REASON: Field = prose("reason", 500).required();

pub const TOOLS: &[Entry] = &[
    tool("inbox_review_queue", &[LIMIT], |call| queue(call, None)),
    tool(
        "inbox_review_plan",
        &[list(
            "recommendations",
            &record("", &[KIND, ITEM, PROJECT, ADVICE, RATIONALE, EVIDENCE]),
            MOST,
        )
        .required()],
        plan,
    ),
    tool(
        "inbox_review_apply",
        &[
            PLAN,
            REASON,
            list("actions", &record("", &[KIND, ITEM, PROJECT, VERDICT]), MOST).required(),
        ],
        apply,
    )
    .for_reviewers(),
    tool("decision_review_queue", &[LIMIT], |call| queue(call, Some(DRAFT))),
    tool(
        "decision_review_plan",
        &[list("recommendations", &record("", &[DECISION, ADVICE, RATIONALE, EVIDENCE]), MOST)
            .required()],
        plan,
    ),
    tool(
        "decision_review_apply",
        &[PLAN, REASON, list("actions", &record("", &[DECISION, VERDICT]), MOST).required()],
        apply,
    )
    .for_reviewers(),
];

fn kind(memory: &Memory) -> &'static str {
    if decision_id(memory).is_some() { DRAFT } else { "memory_candidate" }
}

#[derive(Serialize)]
struct Item {
    #[serde(flatten)]
    memory: ShownMemory,
    kind: &'static str,
    item_id: String,
    project_id: String,
    evidence: Value,
}

fn item(call: &Call, memory: &Memory) -> Item {
    Item {
        memory: show(memory),
        kind: kind(memory),
        item_id: decision_id(memory).unwrap_or(memory.id.to_string()),
        project_id: call.brain.project_id(),
        evidence: memory.note.details.clone(),
    }
}

fn queue(call: &Call, only: Option<&str>) -> Result<Value> {
    let is_shown = |it: &Memory| {
        only.is_none_or(|only| only == kind(it))
            && (it.note.scope != Scope::User || call.client.is_owner())
    };
    let limit = call.number("limit");
    let pending = call.store().inbox_of(&is_shown, limit + 1)?;
    let items: Vec<Item> = pending.iter().take(limit).map(|memory| item(call, memory)).collect();
    Ok(json!({"items": items, "has_more": pending.len() > limit}))
}

/// Each entry with the pending memory that it names.
fn resolve<'a>(call: &Call, entries: &'a [Value]) -> Result<Vec<(&'a Value, Memory)>> {
    let mut named: Vec<(&Value, Memory)> = Vec::new();
    for entry in entries {
        let id = entry.given("item_id").unwrap_or(entry.text("decision_id"));
        let memory = memories::get(call, id)?;
        let is_here = entry.given("project_id").is_none_or(|it| it == call.brain.project_id());
        ensure!(
            is_here,
            "nothing was done: item {id} is not of that project; look at the queue again"
        );
        ensure!(
            entry.given("kind").unwrap_or(DRAFT) == kind(&memory),
            "nothing was done: item {id} is a {}",
            kind(&memory)
        );
        ensure!(
            memory.status == Status::Pending,
            "nothing was done: item {id} is {} already",
            memory.status
        );
        ensure!(
            named.iter().all(|(_, it)| it.id != memory.id),
            "nothing was done: item {id} is named twice"
        );
        named.push((entry, memory));
    }
    Ok(named)
}

fn plan(call: &Call) -> Result<Value> {
    let named = resolve(call, call.items("recommendations"))?;
    let (left, planned): (Vec<_>, Vec<_>) =
        named.iter().partition(|(it, _)| it["action"] == "needs_human");
    let hash = review_hash(planned.iter().map(|(it, memory)| (memory, it["action"] == "approve")));
    let preview = |(entry, memory): &&(&Value, Memory)| json!({"recommendation": entry, "item": item(call, memory)});
    let action = |(entry, _): &&(&Value, Memory)| {
        let mut action = entry.as_object().cloned().unwrap_or_default();
        action.retain(|name, _| name != "rationale" && name != "evidence_refs");
        action
    };
    Ok(json!({
        "review_plan_id": (!planned.is_empty()).then_some(hash),
        "actions": Vec::from_iter(planned.iter().map(action)),
        "preview": Vec::from_iter(planned.iter().map(preview)),
        "exclusions": Vec::from_iter(left.iter().map(|(entry, _)| entry)),
    }))
}

fn apply(call: &Call) -> Result<Value> {
    let named = resolve(call, call.items("actions"))?;
    let decide = |(entry, memory): &(&Value, Memory)| ReviewItem {
        id: memory.id,
        approve: entry["action"] == "approve",
    };
    let items: Vec<ReviewItem> = named.iter().map(decide).collect();
    let reviewer = format!("{} as {}", call.client.name, call.client.role.name());
    let (hash, reason) = (call.text("review_plan_id"), call.text("reason"));
    let receipt =
        call.store().review(&Review { items: &items, hash, reviewer: &reviewer, reason })?;
    let outcome = |it: &ReviewItem| json!({"item_id": it.id.to_string(), "outcome": if it.approve { "approved" } else { "rejected" }});
    Ok(json!({"outcomes": Vec::from_iter(items.iter().map(outcome)), "receipt": receipt}))
}

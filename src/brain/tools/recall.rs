//! Reading the memory.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::memories::{self, AGENT, CATEGORY, DAY, SCOPE, ShownMemory, TYPE, show, show_all};
use crate::brain::budget::{rounded, tokens};
use crate::brain::call::{Call, Checked};
use crate::brain::catalog::{Entry, tool};
use crate::brain::fields::{integer, prose, share, switch};
use crate::memory::{Filter, Kind, Memory, Query, Recalled};
use crate::platform::time::now;

const MOST_OF_A_KIND: usize = 100;

pub const TOOLS: &[Entry] = &[
    tool(
        "recall",
        &[
            prose("query", 20_000).required(),
            TYPE,
            SCOPE,
            AGENT,
            CATEGORY,
            integer("limit", 1, 100).or("5"),
            share("min_relevance").or("0.5"),
            switch("include_inactive", false),
            share("warning_threshold").or("0.72"),
            prose("task", 2000),
        ],
        recall,
    ),
    tool(
        "memories",
        &[
            TYPE,
            SCOPE,
            AGENT,
            CATEGORY,
            prose("search", 2000),
            integer("limit", 1, 200).or("20"),
            integer("offset", 0, 10_000).or("0"),
            switch("include_inactive", false),
        ],
        list,
    ),
    tool(
        "session_memories",
        &[
            integer("max_critical_tokens", 0, 100_000).or("8000"),
            integer("max_daily_tokens", 0, 100_000).or("4000"),
            switch("include_yesterday", true),
            AGENT,
        ],
        session_memories,
    ),
];

#[derive(Serialize)]
struct Match {
    #[serde(flatten)]
    memory: ShownMemory,
    relevance: f64,
}

fn recall(call: &Call) -> Result<Value> {
    let share = |name: &str| call[name].as_f64().unwrap_or_default() as f32;
    let (filter, limit) = (memories::filter(call)?, call.number("limit"));
    let query =
        Query { text: call.text("query"), filter, limit, min_relevance: share("min_relevance") };
    let (mut found, inactive) = call.store().recall_with_inactive(&query)?;
    if let Some(task) = call.given("task").filter(|_| found.len() < limit) {
        let mut further = call.store().recall(&Query { text: task, ..query })?;
        further.retain(|it| found.iter().all(|known| known.memory.id != it.memory.id));
        found.extend(further);
        found.truncate(limit);
    }
    let mut recalled = call.brain.recalled();
    recalled.extend(found.iter().map(|it| it.memory.id));
    let entry = |Recalled { memory, relevance }: &Recalled| {
        let mut shown = show(memory);
        let unsaved = recalled.iter().filter(|id| **id == memory.id).count() as u64;
        shown.access_count += unsaved;
        Match { memory: shown, relevance: rounded(*relevance) }
    };
    let shown: Vec<Match> = found.iter().map(entry).collect();
    drop(recalled);
    // Without their text, which no person has accepted.
    let warnings = inactive.iter().filter(|it| it.relevance >= share("warning_threshold")).map(|it| {
        json!({"memory_id": it.memory.id.to_string(), "status": it.memory.status, "relevance": rounded(it.relevance)})
    });
    Ok(
        json!({"memories": shown, "total_searched": call.store().count()?, "warnings": warnings.collect::<Vec<_>>()}),
    )
}

fn list(call: &Call) -> Result<Value> {
    let (filter, offset) = (memories::filter(call)?, call.number("offset"));
    let end = offset + call.number("limit");
    let found = match call.given("search") {
        Some(text) => {
            let found =
                call.store().recall(&Query { text, filter, limit: end + 1, min_relevance: 0.3 })?;
            found.into_iter().map(|it| it.memory).collect()
        }
        None => call.store().list(&filter, end + 1)?,
    };
    let page = found.get(offset..end.min(found.len())).unwrap_or_default();
    Ok(json!({"memories": show_all(page), "has_more": found.len() > end}))
}

fn session_memories(call: &Call) -> Result<Value> {
    let since = now().saturating_sub(if call.is_on("include_yesterday") { 2 * DAY } else { DAY });
    let gather = |kinds: &[Kind], since: u64, budget: &str| {
        let (mut shown, mut room) = (Vec::new(), call.number(budget));
        for kind in kinds {
            let filter = Filter { kind: Some(*kind), ..memories::visible(call) };
            let found: Vec<Memory> = call.store().list(&filter, MOST_OF_A_KIND)?;
            for entry in found.iter().filter(|it| it.updated >= since).map(show) {
                if let Some(left) = room.checked_sub(tokens(&json!(entry)) + 1) {
                    room = left;
                    shown.push(entry);
                }
            }
        }
        anyhow::Ok(shown)
    };
    Ok(json!({
        "critical": gather(&[Kind::Preference, Kind::Decision, Kind::Fact], 0, "max_critical_tokens")?,
        "daily": gather(&[Kind::Todo, Kind::Context, Kind::Learning, Kind::Workflow], since, "max_daily_tokens")?,
    }))
}

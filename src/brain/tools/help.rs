//! `help` and `settings`.

use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use super::TIERS;
use crate::brain::call::{Call, Checked};
use crate::brain::catalog::{Entry, tool};
use crate::brain::fields::{Detail, choice, integer, switch, text};
use crate::brain::{Profile, catalog};
use crate::memory::{DUPLICATE, terms};
use crate::prompts::prompt;

pub const TOOLS: &[Entry] = &[
    tool(
        "help",
        &[
            text("query"),
            text("tool"),
            choice("tier", "primary power_user team utility advanced"),
            switch("list_all", false),
            integer("limit", 1, 20).or("5"),
        ],
        help,
    ),
    tool("settings", &[], settings).hosted("refresh"),
];

fn tier(entry: &Entry) -> &'static str {
    let holds =
        |groups: &[&[Entry]]| groups.iter().copied().flatten().any(|it| it.stem == entry.stem);
    let listed = TIERS.iter().find(|(_, groups)| holds(groups)).filter(|_| !entry.is_core());
    listed.map_or("primary", |(tier, _)| tier)
}

fn help(call: &Call) -> Result<Value> {
    if let Some(name) = call.given("tool") {
        let entry = catalog::find(name).map_err(|why| anyhow!(why))?;
        let mut contract = entry.describe(Detail::Whole);
        contract["tier"] = tier(entry).into();
        contract["role"] = entry.needs.name().into();
        return Ok(contract);
    }
    let is_plain = !call.is_on("list_all") && call.given("query").is_none();
    let wanted = call.given("tier").or(is_plain.then_some("primary"));
    let mut found: Vec<&Entry> =
        catalog::entries().filter(|it| wanted.is_none_or(|wanted| wanted == tier(it))).collect();
    if let Some(query) = call.given("query").filter(|_| !call.is_on("list_all")) {
        let asked = terms(query);
        let shared = |text: &str| terms(text).intersection(&asked).count();
        let score = |entry: &Entry| 2 * shared(entry.stem) + shared(entry.about);
        found.retain(|entry| score(entry) > 0);
        found.sort_by_cached_key(|entry| std::cmp::Reverse(score(entry)));
        found.truncate(call.number("limit"));
    }
    let brief = |entry: &&Entry| json!({"name": entry.name(), "tier": tier(entry), "description": entry.about});
    Ok(json!({
        "tools": found.iter().map(brief).collect::<Vec<_>>(),
        "total_tools": catalog::entries().count(),
        "note": prompt!(brain::help),
    }))
}

fn settings(call: &Call) -> Result<Value> {
    Ok(json!({
        "project": call.brain.project().root.file_name().unwrap_or_default().to_string_lossy(),
        "project_id": call.brain.project_id(),
        "version": env!("CARGO_PKG_VERSION"),
        "profile": if call.brain.profile == Profile::Full { "full" } else { "core" },
        "role": call.client.role.name(),
        "novelty_threshold": crate::brain::budget::rounded(DUPLICATE),
    }))
}

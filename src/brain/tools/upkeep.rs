//! Retiring, replacing and tidying memories, and the owner's profile.

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::memories::{self, AGENT, DAY, SCOPE, ShownMemory, TYPE, show};
use crate::brain::Role;
use crate::brain::call::{Call, Checked};
use crate::brain::catalog::{Entry, tool};
use crate::brain::fields::{integer, record, switch, text, texts};
use crate::memory::{Filter, Kind, Memory, Note, Scope, Status};
use crate::platform::time::now;

const PROFILE: &str = "owner_profile";

pub const TOOLS: &[Entry] = &[
    tool(
        "forget",
        &[text("memory_id"), TYPE, memories::CATEGORY, integer("older_than_days", 0, 36_500)],
        forget,
    )
    .writing(),
    tool("memory_invalidate", &[text("memory_id").required(), text("reason")], invalidate)
        .hosted("invalidated_at")
        .writing(),
    tool(
        "memory_supersede",
        &[text("old_memory_id").required(), text("new_memory_id").required(), text("reason")],
        supersede,
    )
    .writing(),
    tool(
        "memory_compact",
        &[
            SCOPE.or("project"),
            AGENT,
            switch("deduplicate", true),
            integer("archive_older_than_days", 1, 36_500).or("30"),
            switch("dry_run", false),
        ],
        compact,
    )
    .hosted("promote_threshold")
    .writing(),
    tool("owner_profile_get", &[], |call| {
        Ok(json!({"profile": profile(call)?.map(|it| it.note.details["profile"].clone())}))
    }),
    tool(
        "owner_profile_update",
        &[
            record(
                "profile",
                &[
                    text("preferred_language"),
                    text("communication_style"),
                    text("decision_style"),
                    text("autonomy_preference"),
                    text("risk_tolerance"),
                    text("evidence_preferences"),
                    texts("product_principles"),
                    texts("non_negotiables"),
                    texts("working_preferences"),
                ],
            )
            .required(),
            switch("replace", false),
            texts("evidence_refs"),
        ],
        update_profile,
    )
    .writing(),
];

fn forget(call: &Call) -> Result<Value> {
    let is_filtered = call.pick("type category older_than_days") != json!({});
    ensure!(
        call.given("memory_id").is_some() != is_filtered,
        "give either `memory_id` or a filter"
    );
    let doomed = match call.given("memory_id") {
        Some(id) => vec![memories::get(call, id)?],
        None => {
            let before = now().saturating_sub(call.number("older_than_days") as u64 * DAY);
            let filter = Filter { status: None, without_user: true, ..memories::filter(call)? };
            call.store()
                .list(&filter, usize::MAX)?
                .into_iter()
                .filter(|it| it.created <= before)
                .collect()
        }
    };
    let is_withdrawal = !is_filtered && doomed.iter().all(|it| it.status == Status::Pending);
    ensure!(
        is_withdrawal || call.client.role >= Role::Reviewer,
        "refused: deleting needs a reviewer; snipara_memory_invalidate asks to retire a memory, and a person can run `snapcontext memory forget`"
    );
    call.store().forget(&Vec::from_iter(doomed.iter().map(|it| it.id)))?;
    Ok(json!({"deleted_count": doomed.len()}))
}

#[derive(Serialize)]
struct Invalidated {
    #[serde(flatten)]
    memory: ShownMemory,
    waits_for_review: bool,
}

fn invalidate(call: &Call) -> Result<Value> {
    let memory = memories::get(call, call.text("memory_id"))?;
    let reason = call.given("reason").unwrap_or("no reason was given");
    let memory = show(&end(call, &memory, Status::Retired, reason)?);
    Ok(json!(Invalidated { memory, waits_for_review: needs_review(call) }))
}

fn needs_review(call: &Call) -> bool {
    call.client.role < Role::Reviewer
}

/// The memory as it is now, which is unchanged while the request waits.
fn end(call: &Call, memory: &Memory, status: Status, reason: &str) -> Result<Memory> {
    ensure!(
        memory.status == Status::Active,
        "memory {} is {}, not active",
        memory.id,
        memory.status
    );
    if needs_review(call) {
        call.store().propose_ending(memory, status, &call.client.name, reason)?;
        return Ok(memory.clone());
    }
    call.store().update(memory.id, |memory| {
        memory.status = status;
        set_detail(memory, "ended", json!({"by": call.client.name, "reason": call["reason"]}));
    })
}

fn set_detail(memory: &mut Memory, name: &str, value: Value) {
    let mut details = memory.note.details.as_object().cloned().unwrap_or_default();
    details.insert(name.into(), value);
    memory.note.details = details.into();
}

fn supersede(call: &Call) -> Result<Value> {
    let old = memories::get(call, call.text("old_memory_id"))?;
    let new = memories::get(call, call.text("new_memory_id"))?;
    ensure!(old.id != new.id, "a memory cannot replace itself");
    let old = match new.status {
        Status::Active => {
            let reason = format!("memory {} replaces it. {}", new.id, call.text("reason"));
            end(call, &old, Status::Superseded, reason.trim_end())?
        }
        Status::Pending => {
            call.store().update(new.id, |memory| {
                let older = [memory.note.details.items("supersedes"), &[old.id.into()]].concat();
                set_detail(memory, "supersedes", older.into());
            })?;
            old
        }
        status => anyhow::bail!("memory {} is {status}, so it cannot replace another", new.id),
    };
    let waits = new.status == Status::Pending || needs_review(call);
    Ok(json!({"old": show(&old), "new": show(&new), "waits_for_review": waits}))
}

fn compact(call: &Call) -> Result<Value> {
    let grace = call.number("archive_older_than_days") as u64 * DAY;
    let mut untidy =
        call.store().untidy(&Filter { status: None, ..memories::filter(call)? }, grace)?;
    untidy.merged.retain(|_| call.is_on("deduplicate"));
    let waits = !call.is_on("dry_run") && needs_review(call);
    if waits {
        for (id, why) in &untidy.retired {
            end(call, &call.store().get(*id)?, Status::Retired, why)?;
        }
        for (old, new) in &untidy.merged {
            let why = format!("memory {new} says the same");
            end(call, &call.store().get(*old)?, Status::Superseded, &why)?;
        }
    } else if !call.is_on("dry_run") {
        call.store().tidy(&untidy)?;
    }
    let merged = untidy
        .merged
        .iter()
        .map(|(old, new)| json!({"memory_id": old.to_string(), "into": new.to_string()}));
    let retired =
        untidy.retired.iter().map(|(id, why)| json!({"memory_id": id.to_string(), "reason": why}));
    Ok(json!({
        "merged": Vec::from_iter(merged), "retired": Vec::from_iter(retired),
        "dry_run": call["dry_run"], "waits_for_review": waits,
    }))
}

fn profile(call: &Call) -> Result<Option<Memory>> {
    memories::require_owner(call)?;
    let (kind, scope) = (Some(Kind::Preference), Some(Scope::User));
    let filter = Filter { kind, scope, category: Some(PROFILE.into()), ..Filter::active() };
    Ok(call.store().list(&filter, 1)?.pop())
}

fn update_profile(call: &Call) -> Result<Value> {
    let old = profile(call)?;
    let kept = old
        .as_ref()
        .filter(|_| !call.is_on("replace"))
        .and_then(|it| it.note.details["profile"].as_object());
    let mut merged = kept.cloned().unwrap_or_default();
    merged.extend(call["profile"].as_object().cloned().unwrap_or_default());
    ensure!(!merged.is_empty(), "`profile` needs at least one of its fields");
    let line = |(name, value): (&String, &Value)| {
        format!(
            "{}: {}",
            name.replace('_', " "),
            value.as_str().map_or_else(|| value.to_string(), String::from)
        )
    };
    let note = Note {
        text: merged.iter().map(line).collect::<Vec<_>>().join("\n"),
        kind: Kind::Preference,
        scope: Scope::User,
        source: call.client.name.clone(),
        category: Some(PROFILE.into()),
        details: json!({"profile": merged, "supersedes": Vec::from_iter(old.map(|it| it.id)), "evidence_refs": call["evidence_refs"]}),
        ..Note::default()
    };
    let stored = call.store().replace(&[], &[note], Status::Pending)?;
    Ok(
        json!({"memory_id": stored.first().map(|it| it.id.to_string()), "status": Status::Pending, "profile": merged}),
    )
}

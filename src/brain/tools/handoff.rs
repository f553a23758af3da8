//! The end of a task, and the start of the next.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::memories::{self, CATEGORY, show_all};
use super::receipt::changed_files;
use super::remember::{Proposal, RECONCILIATION, propose};
use crate::brain::call::{Call, Checked};
use crate::brain::catalog::{Entry, tool};
use crate::brain::fields::{choice, integer, list, prose, record, switch, text, texts};
use crate::brain::{budget, ledger};
use crate::git::head;
use crate::memory::{Filter, Kind, Note};
use crate::platform::text::Cut;
use crate::platform::time::{now, utc};
use crate::prompts::prompt;

const LEDGER: &str = "handoffs";
const KEPT: usize = 20;
const HANDOFF_BYTES: usize = 4000;
const MOST_STATEMENTS: usize = 20;
/// The words that make a sentence of a summary worth keeping, by the kind that they suggest.
const CUES: &[(Kind, &str)] = &[
    (
        Kind::Decision,
        "decided decision chose chosen standardized decidimos decidió decisión elegimos",
    ),
    (Kind::Preference, "prefer prefers preferred preference prefiere preferimos"),
    (Kind::Learning, "learned learnt lesson discovered found turns gotcha aprendimos descubrimos"),
    (Kind::Todo, "todo remaining follow-up pendiente"),
    (Kind::Workflow, "workflow procedure runbook"),
];

pub const TOOLS: &[Entry] = &[
    tool(
        "end_of_task_commit",
        &[
            prose("summary", 65_536),
            record(
                "why",
                &[
                    prose("decision", 20_000),
                    prose("rationale", 50_000),
                    list("alternatives", &prose("", 900), 8),
                    list("constraints", &prose("", 900), 12),
                    prose("observed_outcome", 20_000),
                ],
            ),
            prose("task", 700),
            choice("outcome", "completed partial blocked abandoned").or("completed"),
            texts("files_touched"),
            texts("artifacts"),
            list(
                "persist_types",
                &choice("", "decision learning preference todo context workflow"),
                6,
            ),
            CATEGORY,
            switch("handoff_only", false),
            switch("dry_run", false),
            RECONCILIATION,
        ],
        commit,
    )
    .writing(),
    tool(
        "resume_context",
        &[
            text("branch"),
            integer("limit", 1, 50).or("12"),
            integer("sessionLimit", 1, 20).or("3"),
            integer("max_tokens", 500, 100_000).or("8000"),
        ],
        resume,
    )
    .hosted("sessionId task since recentFiles changedFiles eventLimit"),
];

/// As it is stored, and as it is shown.
#[derive(Clone, Serialize, Deserialize)]
struct Handoff {
    #[serde(flatten)]
    work: Work,
    summary: String,
    from: String,
    branch: Option<String>,
    at: String,
}

/// The arguments that a handoff keeps as they were given.
#[derive(Clone, Serialize, Deserialize)]
struct Work {
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<String>,
    outcome: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    files_touched: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    artifacts: Option<Vec<String>>,
}

/// The parts of a decision as one text. Empty when there are none.
pub fn reasoning(why: &Value) -> String {
    let parts = [
        ("", why.text("decision").to_owned()),
        ("Why: ", why.text("rationale").into()),
        ("Instead of: ", why.texts("alternatives").join("; ")),
        ("Constraints: ", why.texts("constraints").join("; ")),
        ("Outcome: ", why.text("observed_outcome").into()),
    ];
    let given = parts.iter().filter(|(_, text)| !text.trim().is_empty());
    given.map(|(label, text)| format!("{label}{}", text.trim())).collect::<Vec<_>>().join("\n")
}

/// The sentences with a cue, or else all of the summary as context.
fn statements(summary: &str) -> Vec<(Kind, &str)> {
    let sentences = summary.lines().flat_map(|line| line.split_inclusive(". "));
    let cued = sentences.filter_map(|sentence| {
        let lower = sentence.to_lowercase();
        let words: Vec<&str> = lower.split(|c: char| !c.is_alphanumeric() && c != '-').collect();
        let (kind, _) =
            CUES.iter().find(|(_, cues)| cues.split(' ').any(|cue| words.contains(&cue)))?;
        Some((*kind, sentence.trim_start_matches(['-', '*', ' ']).trim()))
    });
    let cued: Vec<_> = cued.take(MOST_STATEMENTS).collect();
    if cued.is_empty() { vec![(Kind::Context, summary.trim())] } else { cued }
}

fn commit(call: &Call) -> Result<Value> {
    let (why, summary) = (reasoning(&call["why"]), call.text("summary"));
    ensure!(call["why"].is_null() || !why.is_empty(), "`why` needs at least one of its fields");
    ensure!(!why.is_empty() || !summary.is_empty(), "give `why` or `summary`");
    let found =
        if why.is_empty() { statements(summary) } else { vec![(Kind::Decision, why.as_str())] };
    let (library, wanted) = (call.library()?, call.texts("persist_types"));
    let mut proposals = Vec::new();
    for &(kind, text) in found.iter().filter(|_| !call.is_on("handoff_only")) {
        if wanted.is_empty() || wanted.contains(&&*kind.to_string()) {
            let (category, details) =
                (call.given("category").map(String::from), call.pick("why task outcome artifacts"));
            let note = Note { text: text.into(), kind, category, details, ..Note::default() };
            proposals.push(Proposal::new(
                call,
                &library.index,
                note,
                &call.texts("files_touched"),
                &call.arguments,
            )?);
        }
    }
    let handoff = Handoff {
        work: Work::deserialize(&call.arguments)?,
        summary: call.given("summary").unwrap_or(&why).abridged_to_bytes(HANDOFF_BYTES),
        from: call.client.name.clone(),
        branch: head(&call.brain.project().root).and_then(|head| head.branch),
        at: utc(now()),
    };
    let mut stored = 0;
    let candidates: Value = if call.is_on("dry_run") {
        proposals
            .iter()
            .map(|it| json!({"stored": false, "type": it.note.kind, "content": it.note.text}))
            .collect()
    } else {
        let candidates = propose(call, &proposals)?;
        ledger::change(call.store(), LEDGER, &|handoffs: &mut Vec<Handoff>| {
            handoffs.insert(0, handoff.clone());
            handoffs.truncate(KEPT);
            Ok(Value::Null)
        })?;
        stored = candidates.iter().filter(|it| it.stored).count();
        json!(candidates)
    };
    Ok(json!({
        "stored_count": stored, "skipped_count": found.len() - stored, "candidates": candidates,
        "handoff": handoff, "dry_run": call["dry_run"],
    }))
}

fn resume(call: &Call) -> Result<Value> {
    let mut handoffs: Vec<Handoff> = ledger::read(call.store(), LEDGER)?;
    handoffs.retain(|it| {
        call.given("branch").is_none_or(|branch| it.branch.as_deref() == Some(branch))
    });
    handoffs.truncate(call.number("sessionLimit"));
    let decisions = Filter { kind: Some(Kind::Decision), ..memories::visible(call) };
    let answer = json!({
        "note": prompt!(brain::handoffs),
        "handoffs": handoffs,
        "changed_files": changed_files(call).ok(),
        "decisions": show_all(&call.store().list(&decisions, call.number("limit"))?),
    });
    Ok(budget::fit(answer, call.number("max_tokens"), "changed_files decisions handoffs"))
}

//! `context_query` and `ask`.
//!
//! Invariant: the whole answer, as it is sent, is within `max_tokens`.

use anyhow::Result;
use serde_json::{Value, json};

use super::receipt;
use super::retrieval::{Asked, Passage, retrieve};
use crate::serve::brain::budget::{rounded, shorten, tokens};
use crate::serve::brain::call::{Call, Checked};
use crate::serve::brain::catalog::{Entry, tool};
use crate::serve::brain::fields::{Field, choice, integer, list, prose, switch, text};

const QUERY: Field = prose("query", 20_000).required();
const ASK_TOKENS: u64 = 1500;
const MOST_PARTS: usize = 4;
const MOST_SECTIONS: usize = 100;
const SUMMARY_LINES: usize = 6;
const QUOTE_BYTES: usize = 160;
const FACTS: usize = 4;
const STRONG: f32 = 0.7;
/// Given up in this order, when they crowd out the sections.
const EXTRAS: [&str; 3] = ["retrieval_diagnostics", "answer_pack", "minimum_change"];

pub const TOOLS: &[Entry] = &[
    tool(
        "context_query",
        "The code, documents and accepted memories that bear on a question, cited by path and lines, within max_tokens. Start here.",
        &[
            QUERY,
            integer("max_tokens", 100, 100_000).or("4000"),
            choice("search_mode", "hybrid keyword semantic").or("hybrid"),
            list("retrieval_queries", &text(""), 4),
            prose("task", 2000),
            switch("include_metadata", true),
            switch("include_answer_pack", true),
            switch("auto_decompose", true),
            switch("prefer_summaries", false),
            switch("return_references", false),
            switch("include_all_tiers", false),
            receipt::MODE,
            receipt::EVIDENCE,
        ],
        context_query,
    ),
    tool("ask", "The few sections that best match a question.", &[QUERY], ask)
        .aliases(&[("question", "query")]),
];

fn ask(call: &Call) -> Result<Value> {
    let arguments =
        json!({"query": call["query"], "max_tokens": ASK_TOKENS, "include_metadata": true});
    context_query(&Call { brain: call.brain.clone(), client: call.client.clone(), arguments })
}

fn queries(call: &Call) -> Vec<&str> {
    let query = call.text("query");
    let parts = query.split(['?', '？', ';']).map(str::trim).filter(|part| part.len() > 8);
    let parts: Vec<&str> = parts.take(MOST_PARTS).collect();
    let parts = if parts.len() > 1 && call.is_on("auto_decompose") { parts } else { Vec::new() };
    let mut queries = vec![query];
    for further in [call.texts("retrieval_queries"), parts, vec![call.text("task")]].concat() {
        if !further.trim().is_empty() && !queries.contains(&further) {
            queries.push(further);
        }
    }
    queries
}

/// A passage, and how many of its lines are sent.
type Shown<'a> = (&'a Passage, usize);

struct Draft<'a> {
    call: &'a Call,
    found: &'a [Passage],
    /// The best line of each of the first passages.
    quotes: Vec<String>,
    diagnostics: Value,
    receipt: Option<Value>,
    omitted: &'a [&'a str],
}

fn context_query(call: &Call) -> Result<Value> {
    let (queries, most) = (queries(call), call.number("max_tokens"));
    let found = retrieve(call, &queries)?;
    let asked = Asked::read(&queries.join(" "), false);
    let quote = |passage: &Passage| {
        let lines: Vec<&str> = passage.text.lines().collect();
        shorten(lines.get(asked.best_line(&lines)).map_or("", |line| line.trim()), QUOTE_BYTES)
    };
    let mut draft = Draft {
        call,
        found: &found,
        quotes: found.iter().take(FACTS).map(quote).collect(),
        diagnostics: json!({"queries": queries.len(), "matches": found.len(), "method": "words, no embeddings"}),
        receipt: receipt::review(call),
        omitted: &[],
    };
    let start = found.first().map(|best| (best, best.text.lines().count().min(SUMMARY_LINES)));
    let is_crowded = |draft: &Draft| {
        tokens(&draft.render(&[])) > most / 2 || tokens(&draft.render(start.as_slice())) > most
    };
    while is_crowded(&draft) && draft.omitted.len() < EXTRAS.len() {
        draft.omitted = &EXTRAS[..draft.omitted.len() + 1];
    }
    let mut shown: Vec<Shown> = Vec::new();
    for passage in found.iter().take(MOST_SECTIONS) {
        let whole = passage.text.lines().count();
        let wanted = if call.is_on("prefer_summaries") { whole.min(SUMMARY_LINES) } else { whole };
        let fits = |lines: &usize| {
            tokens(&draft.render(&[&shown[..], &[(passage, *lines)]].concat())) <= most
        };
        if fits(&wanted) {
            shown.push((passage, wanted));
            continue;
        }
        let fewer: Vec<usize> = (1..wanted).collect();
        let lines = fewer.partition_point(fits);
        if lines >= SUMMARY_LINES || shown.is_empty() && (lines > 0 || fits(&0)) {
            shown.push((passage, lines));
        }
    }
    let mut answer = draft.render(&shown);
    answer["total_tokens"] = tokens(&answer).into();
    let recalled =
        shown.iter().filter_map(|(it, _)| it.id.strip_prefix("memory:")?.parse::<i64>().ok());
    call.brain.recalled().extend(recalled);
    Ok(answer)
}

impl Draft<'_> {
    fn render(&self, shown: &[Shown]) -> Value {
        let call = self.call;
        let best = self.found.iter().map(|it| it.relevance).reduce(f32::max);
        let evidence = best.map_or("none", |best| if best >= STRONG { "strong" } else { "weak" });
        let key = if call.is_on("return_references") { "section_refs" } else { "sections" };
        let sections: Vec<Value> = shown.iter().map(|it| self.section(it)).collect();
        // The true count has no more digits than this one.
        let mut answer =
            json!({key: sections, "evidence": evidence, "total_tokens": call["max_tokens"]});
        if self.found.is_empty() {
            answer["note"] = "No evidence: nothing in the project matches.".into();
        } else if shown.len() < self.found.len() {
            answer["more"] = (self.found.len() - shown.len()).into();
        }
        let extras = [
            call.is_on("include_metadata").then(|| self.diagnostics.clone()),
            call.is_on("include_answer_pack").then(|| self.pack(shown, evidence)),
            self.receipt.clone(),
        ];
        for (name, extra) in EXTRAS.into_iter().zip(extras) {
            match extra {
                Some(extra) if !self.omitted.contains(&name) => answer[name] = extra,
                // The others only repeat or describe the sections.
                Some(_) if name == "minimum_change" => {
                    answer[name] = "needs more max_tokens".into()
                }
                _ => {}
            }
        }
        answer
    }

    fn section(&self, &(passage, lines): &Shown) -> Value {
        let mut section = json!({"chunk_id": passage.id, "kind": passage.kind, "title": passage.title, "file": passage.file});
        if passage.kind != "memory" {
            section["lines"] = json!([passage.first_line, passage.first_line + lines.max(1) - 1]);
        }
        if self.call.is_on("include_metadata") {
            section["relevance_score"] = rounded(passage.relevance).into();
        }
        if let Some(why) = &passage.stale {
            section["stale"] = why.as_str().into();
        }
        if self.call.is_on("return_references") {
            section["preview"] = shorten(&passage.text, QUOTE_BYTES).into();
            return section;
        }
        section["content"] = passage.text.lines().take(lines).collect::<Vec<_>>().join("\n").into();
        if lines < passage.text.lines().count() {
            section["truncated"] = true.into();
        }
        section
    }

    /// Quotations and warnings. No model wrote any of it.
    fn pack(&self, shown: &[Shown], evidence: &str) -> Value {
        let is_shown = |passage: &Passage| shown.iter().any(|(it, _)| it.id == passage.id);
        let facts = self.found.iter().zip(&self.quotes).filter(|(passage, _)| is_shown(passage));
        let facts = facts.map(|(passage, quote)| json!({"quote": quote, "chunk_id": passage.id}));
        let any = |test: fn(&Shown) -> bool| shown.iter().any(test);
        let holding = |notes: &[(bool, &'static str)]| -> Vec<&str> {
            notes.iter().filter(|(holds, _)| *holds).map(|(_, note)| *note).collect()
        };
        let caveats = holding(&[
            (evidence == "none", "The project gives no answer, so do not claim one."),
            (evidence == "weak", "No section holds most of the question's words."),
            (any(|it| it.0.stale.is_some()), "A stale memory is about code that has changed."),
            (any(|it| it.0.kind == "upload"), "An upload is not a file of the project."),
        ]);
        let checklist = holding(&[
            (evidence != "strong", "Try other words, or snipara_search."),
            (
                any(|it| it.1 < it.0.text.lines().count()),
                "snipara_get_chunk gives a truncated section whole.",
            ),
            (any(|it| it.0.kind == "code"), "snipara_code_impact says what a change may break."),
        ]);
        json!({"facts": facts.collect::<Vec<_>>(), "caveats": caveats, "checklist": checklist})
    }
}

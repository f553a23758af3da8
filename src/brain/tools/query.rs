//! `context_query` and `ask`.
//!
//! Invariant: the whole answer, as it is sent, is within `max_tokens`.

use anyhow::Result;
use serde_json::{Value, json};

use super::receipt;
use super::retrieval::{Asked, Passage, retrieve};
use crate::brain::budget::{rounded, tokens};
use crate::brain::call::{Call, Checked};
use crate::brain::catalog::{Entry, tool};
use crate::brain::fields::{Field, choice, integer, list, prose, switch, text};
use crate::platform::text::Cut;
use crate::prompts::prompt;

const QUERY: Field = prose("query", 20_000).required();
const ASK_TOKENS: u64 = 1500;
const MOST_PARTS: usize = 4;
const MOST_SECTIONS: usize = 100;
const SUMMARY_BYTES: usize = 300;
const QUOTE_BYTES: usize = 160;
const FACTS: usize = 4;
const STRONG: f32 = 0.7;
/// Given up in this order, when they crowd out the sections.
const EXTRAS: [&str; 3] = ["retrieval_diagnostics", "answer_pack", "minimum_change"];

pub const TOOLS: &[Entry] = &[
    tool(
        "context_query",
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
    tool("ask", &[QUERY], ask).aliases(&[("question", "query")]),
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

/// The bytes of a passage that are sent.
#[derive(Clone, Copy)]
struct Shown<'a> {
    passage: &'a Passage,
    from: usize,
    to: usize,
}

impl<'a> Shown<'a> {
    /// At most that many bytes, in whole lines unless those are long.
    fn of(passage: &'a Passage, from: usize, bytes: usize) -> Self {
        let rest = &passage.text[from..];
        let part = rest.first_bytes(bytes);
        let line_end =
            part.rfind('\n').filter(|end| part.len() < rest.len() && *end > part.len() / 2);
        Self { passage, from, to: from + line_end.unwrap_or(part.len()) }
    }

    fn text(&self) -> &str {
        &self.passage.text[self.from..self.to]
    }

    fn is_truncated(&self) -> bool {
        self.text().len() < self.passage.text.len()
    }
}

/// Where the line that holds most of the query starts.
fn best_line(asked: &Asked, text: &str) -> usize {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    lines[..asked.best_line(&lines)].iter().map(|line| line.len()).sum()
}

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
        let line = passage.text[best_line(&asked, &passage.text)..].lines().next();
        line.unwrap_or_default().trim().abridged_to_bytes(QUOTE_BYTES)
    };
    let mut draft = Draft {
        call,
        found: &found,
        quotes: found.iter().take(FACTS).map(quote).collect(),
        diagnostics: json!({"queries": queries.len(), "matches": found.len(), "method": "words, no embeddings"}),
        receipt: receipt::review(call),
        omitted: &[],
    };
    let start = found.first().map(|best| Shown::of(best, 0, SUMMARY_BYTES));
    let is_crowded = |draft: &Draft| {
        tokens(&draft.render(&[])) > most / 2 || tokens(&draft.render(start.as_slice())) > most
    };
    while is_crowded(&draft) && draft.omitted.len() < EXTRAS.len() {
        draft.omitted = &EXTRAS[..draft.omitted.len() + 1];
    }
    let mut shown: Vec<Shown> = Vec::new();
    for passage in found.iter().take(MOST_SECTIONS) {
        let fits = |part: Shown| tokens(&draft.render(&[&shown[..], &[part]].concat())) <= most;
        let longest =
            if call.is_on("prefer_summaries") { SUMMARY_BYTES } else { passage.text.len() };
        let least = if shown.is_empty() { 0 } else { SUMMARY_BYTES.min(longest) };
        if !fits(Shown::of(passage, 0, least)) {
            continue;
        }
        let most_from = |from: usize| {
            // The first guess is all of it, which usually fits.
            let (mut fitting, mut too_long, mut guess) = (0_usize, longest + 1, longest);
            while guess > fitting {
                match fits(Shown::of(passage, from, guess)) {
                    true => fitting = guess,
                    false => too_long = guess,
                }
                guess = fitting.midpoint(too_long);
            }
            Shown::of(passage, from, fitting)
        };
        let mut part = most_from(0);
        if part.is_truncated() && !call.is_on("prefer_summaries") {
            let best = best_line(&asked, &passage.text);
            part = if best >= part.to { most_from(best) } else { part };
        }
        if fits(part) {
            shown.push(part);
        }
    }
    let mut answer = draft.render(&shown);
    answer["total_tokens"] = tokens(&answer).into();
    let recalled =
        shown.iter().filter_map(|it| it.passage.id.strip_prefix("memory:")?.parse::<i64>().ok());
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
            answer["note"] = prompt!(brain::no_evidence).into();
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

    fn section(&self, shown: &Shown) -> Value {
        let passage = shown.passage;
        let mut section = json!({"chunk_id": passage.id, "kind": passage.kind, "title": passage.title, "file": passage.file});
        if passage.kind != "memory" {
            let line_at = |at: usize| passage.first_line + passage.text[..at].matches('\n').count();
            section["lines"] = json!([line_at(shown.from), line_at(shown.to)]);
        }
        if self.call.is_on("include_metadata") {
            section["relevance_score"] = rounded(passage.relevance).into();
        }
        if let Some(why) = &passage.stale {
            section["stale"] = why.as_str().into();
        }
        if self.call.is_on("return_references") {
            section["preview"] = passage.text.abridged_to_bytes(QUOTE_BYTES).into();
            return section;
        }
        section["content"] = shown.text().into();
        if shown.is_truncated() {
            section["truncated"] = true.into();
        }
        section
    }

    /// Quotations and warnings. No model wrote any of it.
    fn pack(&self, shown: &[Shown], evidence: &str) -> Value {
        let is_shown = |passage: &Passage| shown.iter().any(|it| it.passage.id == passage.id);
        let facts = self.found.iter().zip(&self.quotes).filter(|(passage, _)| is_shown(passage));
        let facts = facts.map(|(passage, quote)| json!({"quote": quote, "chunk_id": passage.id}));
        let any = |test: fn(&Shown) -> bool| shown.iter().any(test);
        let holding = |notes: &[(bool, &'static str)]| -> Vec<&str> {
            notes.iter().filter(|(holds, _)| *holds).map(|(_, note)| *note).collect()
        };
        let caveats = holding(&[
            (evidence == "none", prompt!(brain::no_answer)),
            (evidence == "weak", prompt!(brain::weak_evidence)),
            (any(|it| it.passage.stale.is_some()), prompt!(brain::stale_memory)),
            (any(|it| it.passage.kind == "upload"), prompt!(brain::upload)),
        ]);
        let checklist = holding(&[
            (evidence != "strong", prompt!(brain::try_other_words)),
            (any(|it| it.is_truncated()), prompt!(brain::truncated)),
            (any(|it| it.passage.kind == "code"), prompt!(brain::impact)),
        ]);
        json!({"facts": facts.collect::<Vec<_>>(), "caveats": caveats, "checklist": checklist})
    }
}

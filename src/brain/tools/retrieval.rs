//! Finds the passages of code, documents and memories that bear on some queries.
//!
//! The index proposes. Each passage is then measured by how much of the query it holds, on the
//! scale that memories use, so that all three can share one list.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use crate::brain::call::Call;
use crate::brain::library;
use crate::brain::library::Library;
use crate::index::words::{self, Term};
use crate::index::{Role, Symbol, english_for, sections_of};
use crate::memory::{self, Filter, Focus, Memory, Query, terms};

const FILES: usize = 24;
const SPANS_PER_FILE: usize = 5;
const LONGEST_PASSAGE: usize = 80;
const MEMORIES: usize = 6;
const UPLOADS: usize = 5;
const IN_FOCUS: usize = 2;
const MOST_WORDS: usize = 60;
const LEAST_RELEVANCE: f32 = 0.3;
/// What is far behind the best passage only fills the budget.
const LEAST_SHARE_OF_BEST: f32 = 0.5;
/// What a word counts for when only the path holds it.
const PATH_WEIGHT: f32 = 0.5;
/// The constant of reciprocal rank fusion.
const FUSION: f32 = 10.0;

#[derive(Clone)]
pub struct Passage {
    pub id: String,
    /// "code", "document", "upload" or "memory".
    pub kind: &'static str,
    pub title: String,
    pub file: String,
    pub first_line: usize,
    pub text: String,
    pub relevance: f32,
    pub stale: Option<String>,
    /// What the index made of it, from 0 to 1.
    prior: f32,
}

impl Passage {
    fn overlaps(&self, other: &Self) -> bool {
        let end = |it: &Self| it.first_line + it.text.lines().count();
        self.id == other.id
            || (self.kind, &self.file) == (other.kind, &other.file)
                && self.kind != "memory"
                && self.first_line < end(other)
                && other.first_line < end(self)
    }

    fn score(&self) -> f32 {
        self.relevance + 0.2 * self.prior
    }
}

/// Best first, and no two overlap. A passage that several queries find ranks higher.
pub fn retrieve(call: &Call, queries: &[&str]) -> Result<Vec<Passage>> {
    let library = call.library()?;
    let mut fused: Vec<(Passage, f32)> = Vec::new();
    for query in queries {
        for (rank, passage) in search(call, &library, query)?.into_iter().enumerate() {
            let vote = passage.relevance / (FUSION + rank as f32);
            match fused.iter_mut().find(|(known, _)| known.overlaps(&passage)) {
                Some((known, votes)) => {
                    known.relevance = known.relevance.max(passage.relevance);
                    *votes += vote;
                }
                None => fused.push((passage, vote)),
            }
        }
    }
    fused.sort_by(|a, b| b.1.total_cmp(&a.1));
    Ok(fused.into_iter().map(|(passage, _)| passage).collect())
}

fn search(call: &Call, library: &Library, query: &str) -> Result<Vec<Passage>> {
    let is_literal = call["search_mode"] == "keyword";
    let asked = Asked::read(query, is_literal);
    let mut found = Vec::new();
    let ranking = library.index.rank(&with_accents(library, query), FILES);
    for (rank, file) in ranking.files.iter().enumerate() {
        let role = Role::of(&file.path);
        let is_minor = matches!(role, Role::Foreign | Role::Data);
        let is_wanted = !is_minor || file.pinned || rank == 0 || call.is_on("include_all_tiers");
        let Some(text) = library.file(&file.path).filter(|_| is_wanted) else { continue };
        let kind = if role == Role::Docs { "document" } else { "code" };
        for (place, span) in file.spans().take(SPANS_PER_FILE).enumerate() {
            let prior = 1.0 / (1.0 + 0.3 * rank as f32) / (1.0 + 0.3 * place as f32);
            found.push(Passage { prior, ..asked.cut(kind, &file.path, &text, &span) });
        }
    }
    let uploads =
        Query { text: query, filter: library::documents(), limit: UPLOADS, min_relevance: 0.0 };
    for upload in call.store().recall(&uploads)? {
        let (path, text) = (library::path_of(&upload.memory), &upload.memory.note.text);
        if !library.index.offers(path) {
            found
                .extend(sections_of(text).iter().map(|span| asked.cut("upload", path, text, span)));
        }
    }
    asked.measure(&mut found);
    found.sort_by(|a, b| b.score().total_cmp(&a.score()));

    let filter = Filter { without_user: !call.client.is_owner(), ..Filter::active() };
    let worded = Query { text: query, filter: filter.clone(), limit: MEMORIES, min_relevance: 0.5 };
    let worded = call.store().recall(&worded)?;
    let mut memories: Vec<_> =
        worded.iter().map(|it| of_memory(&it.memory, it.relevance)).collect();
    for passage in found.iter().take(if is_literal { 0 } else { IN_FOCUS }) {
        let focus = Focus { path: passage.file.clone(), symbols: vec![passage.title.clone()] };
        let anchored = call.store().about(focus)?;
        let anchored = anchored.iter().filter(|memory| filter.admits(memory)).take(MEMORIES);
        memories.extend(anchored.map(|memory| of_memory(memory, passage.relevance * 0.9)));
    }
    found.extend(memories);
    found.sort_by(|a, b| b.score().total_cmp(&a.score()));

    let best = found.iter().map(|it| it.relevance).fold(0.0, f32::max);
    let mut kept: Vec<Passage> = Vec::new();
    for passage in found {
        let is_relevant = passage.relevance >= LEAST_RELEVANCE.max(best * LEAST_SHARE_OF_BEST);
        if is_relevant && !kept.iter().any(|known| known.overlaps(&passage)) {
            kept.push(passage);
        }
    }
    Ok(kept)
}

fn of_memory(memory: &Memory, relevance: f32) -> Passage {
    let (id, note) = (format!("memory:{}", memory.id), &memory.note);
    Passage {
        kind: "memory",
        title: format!("{} from {}", note.kind, note.source),
        file: note.anchors.first().map_or(id.clone(), |anchor| anchor.path.clone()),
        first_line: 1,
        text: note.text.clone(),
        relevance,
        stale: memory.stale.as_ref().map(ToString::to_string),
        prior: 1.0,
        id,
    }
}

/// The index keeps accents, and people leave them out. A Spanish word has at most one.
fn with_accents(library: &Library, query: &str) -> String {
    let mut extended = query.to_owned();
    for word in words::words(query).filter(|word| word.len() > 3).take(MOST_WORDS) {
        let word = word.to_lowercase();
        let accented = word.char_indices().filter_map(|(at, letter)| {
            let (_, marked) = "aeioun".chars().zip("áéíóúñ".chars()).find(|it| it.0 == letter)?;
            Some(format!("{}{marked}{}", &word[..at], &word[at + 1..]))
        });
        for spelling in accented.chain([memory::without_accents(&word)]) {
            if spelling != word && !library.index.files_mentioning(&spelling).is_empty() {
                extended = format!("{extended} {spelling}");
            }
        }
    }
    extended
}

/// A query's terms, each with the others that stand for it.
pub struct Asked(Vec<BTreeSet<Term>>);

impl Asked {
    pub fn read(query: &str, is_literal: bool) -> Self {
        let mut groups: Vec<BTreeSet<Term>> =
            terms(query).into_iter().map(|it| [it].into()).collect();
        for (word, guesses) in english_for(query).into_iter().filter(|_| !is_literal) {
            let own = words::whole(&memory::without_accents(word));
            if let Some(group) = groups.iter_mut().find(|group| group.contains(&own)) {
                group.extend(guesses.iter().map(|guess| words::whole(guess)));
            }
        }
        Self(groups)
    }

    fn held_by(&self, text: &str) -> Vec<usize> {
        let own = terms(text);
        (0..self.0.len()).filter(|at| !self.0[*at].is_disjoint(&own)).collect()
    }

    /// The position of the first line that holds most of the query.
    pub fn best_line(&self, lines: &[&str]) -> usize {
        let counts = lines.iter().map(|line| self.held_by(line).len()).enumerate();
        counts.rev().max_by_key(|(_, count)| *count).map_or(0, |(at, _)| at)
    }

    /// The span, or the part of a long one around its best line.
    fn cut(&self, kind: &'static str, path: &str, text: &str, span: &Symbol) -> Passage {
        let mut first_line = span.start_line as usize;
        let lines = text.lines().take(span.end_line as usize).skip(first_line.saturating_sub(1));
        let lines: Vec<&str> = lines.collect();
        let mut shown = &lines[..];
        if let Some(surplus @ 1..) = lines.len().checked_sub(LONGEST_PASSAGE) {
            let skipped = self.best_line(&lines).saturating_sub(LONGEST_PASSAGE / 4).min(surplus);
            first_line += skipped;
            shown = &lines[skipped..skipped + LONGEST_PASSAGE];
        }
        while let [rest @ .., last] = shown
            && last.trim().is_empty()
        {
            shown = rest;
        }
        let text = shown.join("\n");
        Passage {
            id: library::chunk_id(path, first_line, first_line + shown.len().max(1) - 1, &text),
            kind,
            title: if span.name.is_empty() { path.into() } else { span.name.clone() },
            file: path.into(),
            first_line,
            text,
            relevance: 0.0,
            stale: None,
            prior: 0.5,
        }
    }

    /// Words that few of the passages hold count most.
    fn measure(&self, passages: &mut [Passage]) {
        let held = |it: &Passage| self.held_by(&format!("{} {}", it.title, it.text));
        let held: Vec<Vec<usize>> = passages.iter().map(held).collect();
        let mut holders: HashMap<usize, f32> = HashMap::new();
        held.iter().flatten().for_each(|term| *holders.entry(*term).or_default() += 1.0);
        let weight = |term: &usize| match holders.get(term) {
            Some(holders) => (2.0 + held.len() as f32 / holders).ln(),
            None => (2.0 + held.len() as f32).ln() / 2.0,
        };
        let total: f32 = (0..self.0.len()).map(|term| weight(&term)).sum();
        for (passage, held) in passages.iter_mut().zip(&held) {
            let in_path = self.held_by(&passage.file);
            let in_path: f32 = in_path.iter().filter(|term| !held.contains(term)).map(weight).sum();
            let share = (held.iter().map(weight).sum::<f32>() + in_path * PATH_WEIGHT)
                / total.max(f32::EPSILON);
            passage.relevance = share.sqrt().min(1.0);
        }
    }
}

//! Finds the memories that bear on a question, or on the code in a prompt.
//!
//! The work per query is bounded however many memories there are: of a word that thousands
//! share, only the newest holders are read.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::Transaction;
use serde::Serialize;

use super::store::{USER, load, path_key, select, word_key};
use super::{Filter, Kind, Memory, Note, Status, Store, terms};
use crate::platform::locked::Locked;
use crate::platform::text::Cut;
use crate::prompts::prompt;
use crate::provider::estimate_tokens;
use crate::workspace::text::single_spaced;

const MOST_POSTINGS: usize = 30_000;
const MOST_TERMS: usize = 60;
const MOST_LOADED: usize = 1000;
const MOST_INACTIVE: usize = 5;
const TWIN_CANDIDATES: usize = 20;
const PROMPT_CANDIDATES: usize = 20;
const PROMPT_RELEVANCE: f32 = 0.6;
/// One long memory must not take a prompt's whole allowance.
const LONGEST_IN_PROMPT: usize = 700;

pub struct Query<'a> {
    pub text: &'a str,
    pub filter: Filter,
    pub limit: usize,
    pub min_relevance: f32,
}

#[derive(Clone, Debug, Serialize)]
pub struct Recalled {
    #[serde(flatten)]
    pub memory: Memory,
    /// From 0 to 1: how much of the query it holds, rare words counting most.
    pub relevance: f32,
}

/// A file that a task is about, and its likeliest symbols.
pub struct Focus {
    pub path: String,
    pub symbols: Vec<String>,
}

impl Store {
    /// Best first.
    pub fn recall(&self, query: &Query) -> Result<Vec<Recalled>> {
        Ok(self.recall_with_inactive(query)?.0)
    }

    /// Also a few matches that only their status kept out.
    pub fn recall_with_inactive(&self, query: &Query) -> Result<(Vec<Recalled>, Vec<Recalled>)> {
        let (found, inactive) = self.database.read(|it| search(it, self.owner(it)?, query))?;
        let judged = |found: Recalled| Recalled { memory: self.judged(found.memory), ..found };
        Ok((found.into_iter().map(judged).collect(), inactive))
    }

    /// Notes that these memories were handed to an agent.
    pub fn count_use(&self, ids: &[i64]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        self.database.write(|transaction| {
            let mut count =
                transaction.prepare("UPDATE memories SET uses = uses + 1 WHERE id = ?")?;
            Ok(ids.iter().try_for_each(|id| count.execute([id]).map(drop))?)
        })
    }

    /// How many memories the project can see, of any kind and status.
    pub fn count(&self) -> Result<u64> {
        self.database.read(|transaction| {
            let owners = [self.owner(transaction)?, USER];
            // Counting reads every row, so it is done again only after a write, ours or another's.
            let theirs: i64 =
                transaction.pragma_query_value(None, "data_version", |row| row.get(0))?;
            let writes = (theirs, transaction.total_changes());
            let mut counted = self.counted.locked();
            if let Some((_, count)) = counted.filter(|(then, _)| *then == writes) {
                return Ok(count);
            }
            let sql = "SELECT count(*) FROM memories WHERE owner IN (?, ?)";
            let count = transaction.query_row(sql, owners, |row| row.get::<_, i64>(0))? as u64;
            *counted = Some((writes, count));
            Ok(count)
        })
    }

    /// The active memories that are anchored to the code in `focus`.
    pub fn about(&self, focus: Focus) -> Result<Vec<Memory>> {
        let focus = [focus];
        let found = self.database.read(|it| anchored(it, self.owner(it)?, &focus))?;
        let near = found.into_iter().filter(|memory| focus[0].holds(memory));
        Ok(near.map(|memory| self.judged(memory)).collect())
    }

    /// Lines for a prompt, within `budget` tokens, and the memories in them: those anchored to
    /// the code in `focus`, those that the task's words find, and standing preferences.
    pub fn for_prompt(
        &self,
        task: &str,
        focus: &[Focus],
        budget: u64,
    ) -> Result<(String, Vec<i64>)> {
        let found = self.database.read(|transaction| {
            let project = self.owner(transaction)?;
            let mut found = anchored(transaction, project, focus)?;
            let filter = Filter::active();
            let query = Query { text: task, filter, limit: PROMPT_CANDIDATES, min_relevance: 0.0 };
            let asked = terms::terms(task);
            // A long task covers little of itself with any one memory, but much of the memory.
            let is_near = |found: &Recalled| {
                let own = terms::terms(&found.memory.note.text);
                let shared = own.intersection(&asked).count();
                let is_covered = shared >= 3 && shared * 2 >= own.len();
                is_covered || shared >= asked.len().min(2) && found.relevance >= PROMPT_RELEVANCE
            };
            let worded = search(transaction, project, &query)?.0.into_iter().filter(is_near);
            found.extend(worded.map(|found| found.memory));
            let preferences = Filter { kind: Some(Kind::Preference), ..Filter::active() };
            let preferences = select(transaction, project, &preferences, PROMPT_CANDIDATES)?;
            found.extend(preferences.into_iter().filter(|it| it.note.anchors.is_empty()));
            Ok(found)
        })?;
        let (mut text, mut ids) = (String::new(), Vec::new());
        for memory in found {
            let id = memory.id;
            if !ids.contains(&id) {
                let line = self.judged(memory).prompt_line();
                if estimate_tokens(&text) + estimate_tokens(&line) <= budget {
                    text += &line;
                    ids.push(id);
                }
            }
        }
        Ok((text, ids))
    }
}

impl Focus {
    fn holds(&self, memory: &Memory) -> bool {
        let is_shown = |own: &String| self.symbols.iter().any(|shown| overlap(own, shown));
        let mut here = memory.note.anchors.iter().filter(|anchor| anchor.path == self.path);
        here.any(|anchor| anchor.symbol.as_ref().is_none_or(is_shown))
    }
}

impl Memory {
    pub fn prompt_line(&self) -> String {
        let text = single_spaced(&self.note.text);
        let shown = text.abridged_to_bytes(LONGEST_IN_PROMPT);
        let stale =
            self.stale.as_ref().map(|why| format!(" {}", prompt!(context::stale_note, why)));
        format!("- {}: {shown}{}\n", self.note.kind, stale.unwrap_or_default())
    }
}

fn holders(transaction: &Transaction, owner: i64, key: i64, limit: usize) -> Result<Vec<i64>> {
    let sql =
        "SELECT memory FROM postings WHERE owner = ? AND term = ? ORDER BY memory DESC LIMIT ?";
    let mut query = transaction.prepare_cached(sql)?;
    Ok(query.query_map([owner, key, limit as i64], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

fn anchored(transaction: &Transaction, project: i64, focus: &[Focus]) -> Result<Vec<Memory>> {
    let mut found = Vec::new();
    for (rank, file) in focus.iter().enumerate() {
        let mut of_file = Vec::new();
        for id in holders(transaction, project, path_key(&file.path), MOST_LOADED)? {
            of_file
                .extend(load(transaction, project, id)?.filter(|it| Filter::active().admits(it)));
        }
        // For the best file all count, since a symbol that is gone can never be in view.
        let (near, far): (Vec<_>, Vec<_>) = of_file.into_iter().partition(|it| file.holds(it));
        found.extend(
            near.into_iter().chain(far.into_iter().filter(|_| rank == 0)).take(PROMPT_CANDIDATES),
        );
    }
    Ok(found)
}

/// Whether one qualified name is the other, or holds it.
fn overlap(a: &str, b: &str) -> bool {
    a.split('.').zip(b.split('.')).all(|(a, b)| a == b)
}

/// The matches, and some that only their status kept out.
fn search(
    transaction: &Transaction,
    project: i64,
    query: &Query,
) -> Result<(Vec<Recalled>, Vec<Recalled>)> {
    // The start of a long text, such as a task's title, says most about it.
    let mut end = query.text.len().min(4000);
    let wanted: BTreeSet<_> = loop {
        let found = terms::terms(query.text.first_bytes(end));
        if found.len() <= MOST_TERMS {
            break found;
        }
        end = end * 3 / 4;
    };
    let sql = "SELECT coalesce(max(id), 0) FROM memories";
    let newest: i64 = transaction.prepare_cached(sql)?.query_row([], |row| row.get(0))?;
    let share = MOST_POSTINGS / wanted.len().max(6);
    let mut weights = HashMap::default();
    let mut scores: HashMap<i64, f32> = HashMap::default();
    for term in wanted {
        let key = word_key(query.filter.kind.unwrap_or_default(), term);
        let mut ids = holders(transaction, project, key, share)?;
        // A list that was cut short is as dense in the part unread.
        let span =
            ids.last().filter(|_| ids.len() == share).map_or(newest, |last| newest - last + 1);
        let frequency = ids.len() as f32 * newest as f32 / span.max(1) as f32;
        ids.extend(holders(transaction, USER, key, share)?);
        let rarity = (1.0 + newest as f32 / frequency.max(1.0)).ln();
        // A word that no memory holds says little about which of them is meant.
        let weight = if ids.is_empty() { rarity / 2.0 } else { rarity };
        ids.into_iter().for_each(|id| *scores.entry(id).or_default() += weight);
        weights.insert(term, weight);
    }
    let mut ranked: Vec<(i64, f32)> = scores.into_iter().collect();
    let better = |a: &(i64, f32), b: &(i64, f32)| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0));
    if ranked.len() > MOST_LOADED {
        ranked.select_nth_unstable_by(MOST_LOADED, better);
        ranked.truncate(MOST_LOADED);
    }
    ranked.sort_unstable_by(better);

    let total: f32 = weights.values().sum();
    let measure = |memory: Memory| {
        let own = terms::terms(&memory.note.text);
        let held: f32 = own.iter().filter_map(|term| weights.get(term)).sum();
        (own.len(), Recalled { memory, relevance: (held / total).sqrt().min(1.0) })
    };
    let of_any_status = Filter { status: None, ..query.filter.clone() };
    let (mut found, mut inactive) = (Vec::new(), Vec::new());
    for (id, _) in ranked {
        if found.len() >= query.limit.saturating_mul(2).max(20) {
            break;
        }
        let Some(memory) = load(transaction, project, id)? else { continue };
        if query.filter.admits(&memory) {
            found.push(measure(memory));
        } else if inactive.len() < MOST_INACTIVE
            && memory.status != Status::Active
            && of_any_status.admits(&memory)
        {
            inactive.push(measure(memory).1);
        }
    }
    found.retain(|(_, it)| it.relevance >= query.min_relevance);
    found.sort_by(|a, b| b.1.relevance.total_cmp(&a.1.relevance).then(a.0.cmp(&b.0)));
    Ok((found.into_iter().map(|(_, recalled)| recalled).take(query.limit).collect(), inactive))
}

/// The active or pending memory that says what `note` says.
pub(super) fn twin(
    transaction: &Transaction,
    project: i64,
    note: &Note,
    alike: f32,
) -> Result<Option<Memory>> {
    let kind = Some(note.kind).filter(|kind| !kind.is_knowledge());
    let filter = Filter { kind, ..Filter::default() };
    let query = Query { text: &note.text, filter, limit: TWIN_CANDIDATES, min_relevance: 0.5 };
    let is_twin = |memory: &Memory| {
        matches!(memory.status, Status::Active | Status::Pending)
            && (memory.note.scope, &memory.note.agent) == (note.scope, &note.agent)
            && memory.note.expires.is_none_or(|expires| expires > crate::platform::time::now())
            && terms::similarity(&memory.note.text, &note.text) >= alike
    };
    Ok(search(transaction, project, &query)?.0.into_iter().map(|found| found.memory).find(is_twin))
}

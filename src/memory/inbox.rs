//! What agents propose waits here until a person decides.
//!
//! A decision is bound to a hash of exactly what was looked at: if any item has changed since,
//! nothing is applied.

use anyhow::Result;
use rusqlite::params;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::store::{USER, load, save, unknown};
use super::{Kind, Memory, Note, Status, Store, skills};
use crate::platform::problem::Problem;
use crate::platform::text::Cut;
use crate::platform::time::now;

const LONGEST_QUOTE: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ReviewItem {
    pub id: i64,
    pub approve: bool,
}

/// A person's decision. Only a front end that has a person's authority may make one.
pub struct Review<'a> {
    pub items: &'a [ReviewItem],
    /// From [`review_hash`], at the time that the items were shown.
    pub hash: &'a str,
    pub reviewer: &'a str,
    pub reason: &'a str,
}

/// A review that was applied, as the audit trail keeps it.
#[derive(Serialize)]
pub struct ReviewRecord {
    items: Vec<ReviewItem>,
    hash: String,
    reviewer: String,
    reason: String,
    time: u64,
}

/// A pending item's `details.ends`: it asks to end another memory, and is no knowledge itself.
#[derive(Serialize, Deserialize)]
struct Ending {
    id: i64,
    status: Status,
}

/// Each memory as it was shown, with whether it is to be approved. Order does not matter.
pub fn review_hash<'a>(items: impl IntoIterator<Item = (&'a Memory, bool)>) -> String {
    let line = |(memory, approve): (&Memory, bool)| {
        json!([memory.id, memory.status, memory.note, approve]).to_string()
    };
    let mut lines: Vec<String> = items.into_iter().map(line).collect();
    lines.sort();
    crate::platform::digest::sha256(lines.join("\n"))
}

impl Store {
    /// Everything pending, of every kind, oldest first.
    pub fn inbox(&self, limit: usize) -> Result<Vec<Memory>> {
        self.inbox_of(&|_| true, limit)
    }

    pub fn inbox_of(
        &self,
        is_wanted: &dyn Fn(&Memory) -> bool,
        limit: usize,
    ) -> Result<Vec<Memory>> {
        let pending: Vec<Memory> = self.database.read(|transaction| {
            let project = self.owner(transaction)?;
            let sql =
                "SELECT id FROM memories WHERE owner IN (?, ?) AND status = 'pending' ORDER BY id";
            let mut query = transaction.prepare(sql)?;
            let rows = query
                .query_and_then([project, USER], |row| load(transaction, project, row.get(0)?))?;
            rows.filter_map(Result::transpose)
                .filter(|it| it.as_ref().map_or(true, is_wanted))
                .take(limit)
                .collect()
        })?;
        Ok(pending.into_iter().map(|memory| self.judged(memory)).collect())
    }

    /// Asks a person to give a memory that status. Returns the item in the inbox.
    pub fn propose_ending(
        &self,
        memory: &Memory,
        status: Status,
        source: &str,
        reason: &str,
    ) -> Result<Memory> {
        let (id, old) = (memory.id, &memory.note);
        let details = json!({"ends": Ending { id, status }});
        if let Some(waiting) = self.inbox_of(&|it| it.note.details == details, 1)?.pop() {
            return Ok(waiting);
        }
        let quote = old.text.first_bytes(LONGEST_QUOTE);
        let note = Note {
            text: format!("Retire memory {id}: {reason}\nIt says: {quote}"),
            kind: Kind::Todo,
            scope: old.scope,
            agent: old.agent.clone(),
            source: source.into(),
            details,
            ..Note::default()
        };
        Ok(self.replace(&[], &[note], Status::Pending)?.remove(0))
    }

    /// Applies all of it or none, and returns the audit record. An approved memory supersedes
    /// those whose ids its `details.supersedes` lists.
    pub fn review(&self, review: &Review) -> Result<ReviewRecord> {
        self.database.write(|transaction| {
            let project = self.enrol(transaction)?;
            let find = |item: &ReviewItem| {
                Ok(load(transaction, project, item.id)?.ok_or_else(|| unknown(item.id))?)
            };
            let memories = review.items.iter().map(find).collect::<Result<Vec<Memory>>>()?;
            let decided = || memories.iter().zip(review.items.iter().map(|item| item.approve));
            let is_repeated = |at: usize| memories[..at].iter().any(|it| it.id == memories[at].id);
            if memories.iter().any(|memory| memory.status != Status::Pending)
                || (0..memories.len()).any(is_repeated)
                || review_hash(decided()) != review.hash
            {
                return Err(Problem::failed(
                    "nothing was applied: the items differ from those that were reviewed",
                )
                .hint("look at the inbox again")
                .into());
            }
            for (memory, approve) in decided() {
                let ending = Ending::deserialize(&memory.note.details["ends"]).ok();
                let status = match (approve, &ending) {
                    (false, _) => Status::Rejected,
                    (true, None) => Status::Active,
                    (true, Some(_)) => Status::Retired,
                };
                save(transaction, project, &Memory { status, ..memory.clone() })?;
                if let Some(Ending { id, status }) = ending.filter(|_| approve)
                    && let Some(old) = load(transaction, project, id)?
                {
                    save(transaction, project, &Memory { status, ..old })?;
                }
                if approve && memory.note.kind == Kind::Skill {
                    skills::install(&self.skills, &memory.note)?;
                }
                for id in memory.note.supersedes().filter(|id| approve && *id != memory.id) {
                    if let Some(old) = load(transaction, project, id)? {
                        save(transaction, project, &Memory { status: Status::Superseded, ..old })?;
                    }
                }
            }
            let record = ReviewRecord {
                items: review.items.to_vec(),
                hash: review.hash.into(),
                reviewer: review.reviewer.into(),
                reason: self.redactor.redact(review.reason).into(),
                time: now(),
            };
            let sql = "INSERT INTO audit (owner, record) VALUES (?, ?)";
            transaction.execute(sql, params![project, serde_json::to_string(&record)?])?;
            Ok(record)
        })
    }

    /// The project's reviews, newest first.
    pub fn audit(&self) -> Result<Vec<Value>> {
        self.database.read(|transaction| {
            let mut query =
                transaction.prepare("SELECT record FROM audit WHERE owner = ? ORDER BY id DESC")?;
            let parse = |row: &rusqlite::Row| Ok(serde_json::from_str(row.get_ref(0)?.as_str()?)?);
            query.query_and_then([self.owner(transaction)?], parse)?.collect()
        })
    }
}

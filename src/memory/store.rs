//! Writes and lists the memories that one project can see: its own, and the user's.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rusqlite::{OptionalExtension, Row, Transaction, params};
use serde_json::Value;

use super::database::Database;
use super::{Kind, LONGEST_TEXT, Memory, Note, Scope, Status, anchor, recall, terms};
use crate::config::Project;
use crate::index::words::Term;
use crate::platform::problem::Problem;
use crate::platform::time::now;
use crate::policy::Redactor;

/// The owner of what belongs to no project.
pub(super) const USER: i64 = 0;
/// The owner of a project that has stored nothing yet.
const NOBODY: i64 = -1;
const COLUMNS: &str = "id, status, note, created, updated, uses";

pub struct Store {
    pub(super) database: Database,
    pub(super) root: PathBuf,
    /// Where accepted skills are written.
    pub(super) skills: PathBuf,
    pub(super) redactor: Redactor,
    pub(super) counted: Mutex<Option<(Writes, u64)>>,
}

/// Changes with each write by another connection, and by ours.
type Writes = (i64, u64);

#[derive(Clone, Debug, PartialEq)]
pub enum Added {
    Stored(Memory),
    /// Nothing was stored, since this one says the same.
    Duplicate(Memory),
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// `None` is every kind of knowledge.
    pub kind: Option<Kind>,
    /// `None` is any status, expired memories included.
    pub status: Option<Status>,
    pub scope: Option<Scope>,
    pub agent: Option<String>,
    pub category: Option<String>,
    pub without_user: bool,
}

impl Filter {
    pub fn active() -> Self {
        Self { status: Some(Status::Active), ..Self::default() }
    }

    pub fn admits(&self, memory: &Memory) -> bool {
        let note = &memory.note;
        let is_live = note.expires.is_none_or(|expires| expires > now());
        let is_anyones = note.scope != Scope::Agent
            || self.agent.is_none() && self.status != Some(Status::Active);
        self.kind.map_or(note.kind.is_knowledge(), |kind| kind == note.kind)
            && self.status.is_none_or(|status| status == memory.status && is_live)
            && self.scope.is_none_or(|scope| scope == note.scope)
            && !(self.without_user && note.scope == Scope::User)
            && (is_anyones || self.agent == note.agent)
            && (self.category.is_none() || self.category == note.category)
    }
}

impl Store {
    /// Touches no file until it is used.
    pub fn of(project: &Project, notice: Arc<dyn Fn(String) + Send + Sync>) -> Self {
        Self {
            database: Database::at(project.home.writable().join("data").join("memory.db"), notice),
            root: project.root.clone(),
            counted: Mutex::default(),
            skills: project.home.project_data(&project.root).join("skills"),
            redactor: Redactor::new(project.secret_values()),
        }
    }

    /// Sets the store aside, with a notice, if any part of it is damaged.
    pub fn repair(&self) -> Result<()> {
        self.database.repair()
    }

    /// Stores all of the notes or none. A note at least `alike` to one that is active or pending
    /// is left out; above 1, nothing is compared. Only a person's notes may start `Active`.
    pub fn add(&self, notes: &[Note], status: Status, alike: f32) -> Result<Vec<Added>> {
        notes.iter().try_for_each(|note| self.check(note))?;
        self.database.write(|transaction| {
            let project = self.enrol(transaction)?;
            let add = |note: &Note| {
                let twin = (alike <= 1.0).then(|| recall::twin(transaction, project, note, alike));
                let Some(twin) = twin.transpose()?.flatten() else {
                    return insert(transaction, project, note, status).map(Added::Stored);
                };
                // A person who writes what an agent proposed has accepted it.
                if status == Status::Active && twin.status == Status::Pending {
                    let accepted = Memory { status, ..twin };
                    return save(transaction, project, &accepted).map(Added::Duplicate);
                }
                Ok(Added::Duplicate(twin))
            };
            notes.iter().map(add).collect()
        })
    }

    pub fn get(&self, id: i64) -> Result<Memory> {
        let found =
            self.database.read(|transaction| load(transaction, self.owner(transaction)?, id))?;
        Ok(self.judged(found.ok_or_else(|| unknown(id))?))
    }

    /// Newest first.
    pub fn list(&self, filter: &Filter, limit: usize) -> Result<Vec<Memory>> {
        let found = self.database.read(|it| select(it, self.owner(it)?, filter, limit))?;
        Ok(found.into_iter().map(|memory| self.judged(memory)).collect())
    }

    /// Whether a recall could find anything.
    pub fn has_knowledge(&self) -> bool {
        let sql = "SELECT 1 FROM memories WHERE owner IN (?, ?) AND status = 'active' \
            AND kind NOT IN ('run', 'skill', 'document')";
        let any = |it: &Transaction| Ok(it.prepare(sql)?.exists([self.owner(it)?, USER])?);
        self.database.read(any).unwrap_or(false)
    }

    /// Changes a memory's note or status, with no other writer in between.
    pub fn update(&self, id: i64, change: impl Fn(&mut Memory)) -> Result<Memory> {
        self.database.write(|transaction| {
            let project = self.enrol(transaction)?;
            let mut memory = load(transaction, project, id)?.ok_or_else(|| unknown(id))?;
            change(&mut memory);
            self.check(&memory.note)?;
            save(transaction, project, &Memory { id, ..memory })
        })
    }

    /// Deletes all of them, or none if one is unknown.
    pub fn forget(&self, ids: &[i64]) -> Result<()> {
        self.replace(ids, &[], Status::Active).map(drop)
    }

    /// Forgets some and stores others in one step, however alike they are to any.
    pub fn replace(&self, ids: &[i64], notes: &[Note], status: Status) -> Result<Vec<Memory>> {
        notes.iter().try_for_each(|note| self.check(note))?;
        self.database.write(|transaction| {
            let project = self.enrol(transaction)?;
            for id in BTreeSet::from_iter(ids) {
                let memory = load(transaction, project, *id)?.ok_or_else(|| unknown(*id))?;
                post(transaction, Posting::Remove, project, &memory)?;
                transaction.execute("DELETE FROM memories WHERE id = ?", [id])?;
            }
            notes.iter().map(|note| insert(transaction, project, note, status)).collect()
        })
    }

    /// A value that the project keeps beside its memories. Null when there is none.
    pub fn state(&self, key: &str) -> Result<Value> {
        self.database.read(|transaction| state(transaction, self.owner(transaction)?, key))
    }

    /// Changes such a value with no other writer in between. An error leaves it as it was.
    pub fn change_state<T>(
        &self,
        key: &str,
        change: impl Fn(&mut Value) -> Result<T>,
    ) -> Result<T> {
        self.database.write(|transaction| {
            let project = self.enrol(transaction)?;
            let mut value = state(transaction, project, key)?;
            let outcome = change(&mut value)?;
            self.refuse_secrets(&value)?;
            let sql = "INSERT OR REPLACE INTO state VALUES (?, ?, ?)";
            transaction.execute(sql, params![project, key, value.to_string()])?;
            Ok(outcome)
        })
    }

    pub(super) fn check(&self, note: &Note) -> Result<()> {
        if note.text.trim().is_empty() || note.text.len() > LONGEST_TEXT {
            let message = format!("a memory needs a text of 1 to {LONGEST_TEXT} bytes");
            return Err(Problem::usage(message).into());
        }
        self.refuse_secrets(&serde_json::to_value(note)?)
    }

    pub fn refuse_secrets(&self, value: &Value) -> Result<()> {
        match value {
            Value::String(text) if self.redactor.redact(text) != *text => {
                Err(Problem::failed("nothing was stored, because the text holds a key or token")
                    .hint("say where the secret is kept instead")
                    .into())
            }
            Value::Array(items) => items.iter().try_for_each(|item| self.refuse_secrets(item)),
            Value::Object(fields) => fields.iter().try_for_each(|(name, item)| {
                self.refuse_secrets(&name.as_str().into()).and_then(|()| self.refuse_secrets(item))
            }),
            _ => Ok(()),
        }
    }

    pub(super) fn judged(&self, memory: Memory) -> Memory {
        Memory { stale: anchor::staleness(&self.root, &memory.note.anchors), ..memory }
    }

    pub(super) fn owner(&self, transaction: &Transaction) -> Result<i64> {
        let mut query = transaction.prepare_cached("SELECT id FROM owners WHERE project = ?")?;
        Ok(query
            .query_row([self.root.to_string_lossy()], |row| row.get(0))
            .optional()?
            .unwrap_or(NOBODY))
    }

    pub(super) fn enrol(&self, transaction: &Transaction) -> Result<i64> {
        let sql = "INSERT OR IGNORE INTO owners (project) VALUES (?)";
        transaction.execute(sql, [self.root.to_string_lossy()])?;
        self.owner(transaction)
    }
}

/// Hands a project's memories to its new path.
pub fn move_project(
    home: &crate::config::Home,
    from: &std::path::Path,
    to: &std::path::Path,
) -> Result<()> {
    let file = home.writable().join("data").join("memory.db");
    if !file.exists() {
        return Ok(());
    }
    Database::at(file, Arc::new(drop)).write(|transaction| {
        let sql = "UPDATE OR REPLACE owners SET project = ? WHERE project = ?";
        transaction.execute(sql, [to.to_string_lossy(), from.to_string_lossy()])?;
        Ok(())
    })
}

pub(super) fn unknown(id: i64) -> Problem {
    Problem::failed(format!("there is no memory {id}")).hint("`snapcontext memory list` shows them")
}

fn owner_of(note: &Note, project: i64) -> i64 {
    if note.scope == Scope::User { USER } else { project }
}

fn state(transaction: &Transaction, project: i64, key: &str) -> Result<Value> {
    let sql = "SELECT value FROM state WHERE owner = ? AND key = ?";
    let text: Option<String> =
        transaction.query_row(sql, params![project, key], |row| row.get(0)).optional()?;
    Ok(text.map(|text| serde_json::from_str(&text)).transpose()?.unwrap_or_default())
}

fn from_row(row: &Row) -> Result<Memory> {
    Ok(Memory {
        id: row.get(0)?,
        status: serde_json::from_value(row.get::<_, String>(1)?.into())?,
        note: serde_json::from_str(row.get_ref(2)?.as_str()?)?,
        created: row.get::<_, i64>(3)? as u64,
        updated: row.get::<_, i64>(4)? as u64,
        uses: row.get::<_, i64>(5)? as u64,
        stale: None,
    })
}

pub(super) fn load(transaction: &Transaction, project: i64, id: i64) -> Result<Option<Memory>> {
    let sql = format!("SELECT {COLUMNS} FROM memories WHERE id = ? AND owner IN (?, {USER})");
    transaction.prepare_cached(&sql)?.query_and_then([id, project], from_row)?.next().transpose()
}

pub(super) fn select(
    transaction: &Transaction,
    project: i64,
    filter: &Filter,
    limit: usize,
) -> Result<Vec<Memory>> {
    let mut sql = format!("SELECT id FROM memories WHERE owner IN (?, {USER})");
    sql.extend(filter.status.map(|status| format!(" AND status = '{status}'")));
    sql.extend(filter.kind.map(|kind| format!(" AND kind = '{kind}'")));
    let mut query = transaction.prepare_cached(&(sql + " ORDER BY id DESC"))?;
    let loaded = query.query_and_then([project], |row| load(transaction, project, row.get(0)?))?;
    let loaded = loaded.filter_map(Result::transpose);
    loaded
        .filter(|memory| memory.as_ref().map_or(true, |it| filter.admits(it)))
        .take(limit)
        .collect()
}

fn insert(transaction: &Transaction, project: i64, note: &Note, status: Status) -> Result<Memory> {
    let sql = "INSERT INTO memories (owner, kind, status, note, created, updated) VALUES (?1, ?2, ?3, ?4, ?5, ?5)";
    let (time, json) = (now(), serde_json::to_string(note)?);
    let values = params![
        owner_of(note, project),
        note.kind.to_string(),
        status.to_string(),
        json,
        time as i64
    ];
    let id = transaction.prepare_cached(sql)?.insert(values)?;
    let memory = Memory {
        id,
        note: note.clone(),
        status,
        created: time,
        updated: time,
        uses: 0,
        stale: None,
    };
    post(transaction, Posting::Add, project, &memory)?;
    Ok(memory)
}

pub(super) fn save(transaction: &Transaction, project: i64, memory: &Memory) -> Result<Memory> {
    let before = load(transaction, project, memory.id)?.ok_or_else(|| unknown(memory.id))?;
    post(transaction, Posting::Remove, project, &before)?;
    post(transaction, Posting::Add, project, memory)?;
    let (note, time) = (&memory.note, now());
    transaction.execute(
        "UPDATE memories SET owner = ?, kind = ?, status = ?, note = ?, updated = ? WHERE id = ?",
        params![
            owner_of(note, project),
            note.kind.to_string(),
            memory.status.to_string(),
            serde_json::to_string(note)?,
            time as i64,
            memory.id,
        ],
    )?;
    Ok(Memory { updated: time, ..memory.clone() })
}

enum Posting {
    Add,
    Remove,
}

/// A memory is found by its words, and by the files that it is anchored to.
fn keys(note: &Note) -> impl Iterator<Item = i64> {
    let words = terms::terms(&note.text).into_iter().map(|term| word_key(note.kind, term));
    words.chain(note.anchors.iter().map(|anchor| path_key(&anchor.path)))
}

/// Each kind that is not knowledge has postings of its own, so that it cannot crowd out the rest.
pub(super) fn word_key(kind: Kind, term: Term) -> i64 {
    i64::from(term) | if kind.is_knowledge() { 0 } else { (kind as i64) << 32 }
}

pub(super) fn path_key(path: &str) -> i64 {
    -1 - i64::from(crate::index::words::Space::Path.term(path))
}

fn post(transaction: &Transaction, posting: Posting, project: i64, memory: &Memory) -> Result<()> {
    let mut statement = transaction.prepare_cached(match posting {
        Posting::Add => "INSERT OR IGNORE INTO postings VALUES (?, ?, ?)",
        Posting::Remove => "DELETE FROM postings WHERE owner = ? AND term = ? AND memory = ?",
    })?;
    let owner = owner_of(&memory.note, project);
    Ok(keys(&memory.note)
        .try_for_each(|key| statement.execute([owner, key, memory.id]).map(drop))?)
}

pub(super) fn rebuild_postings(transaction: &Transaction) -> Result<()> {
    transaction.execute("DELETE FROM postings", [])?;
    let mut all = transaction.prepare(&format!("SELECT {COLUMNS}, owner FROM memories"))?;
    let posted = |row: &Row| post(transaction, Posting::Add, row.get(6)?, &from_row(row)?);
    all.query_and_then([], posted)?.collect()
}

//! The queue's SQLite file.
//!
//! It is locked for as long as it is open. That keeps a second process out, and lets the
//! write-ahead log work without shared memory, so on network file systems too.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rusqlite::{Connection, ErrorCode, Params, Row, params};

use super::{Entry, Request, Status, Task, TaskEvent};
use crate::agent::Summary;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::platform::time::now;

const VERSION: i64 = 1;
/// Older finished tasks are forgotten, and their keys with them.
const KEPT: i64 = 1000;
const EVENTS_AT_ONCE: i64 = 256;
const UNFINISHED: &str = "status IN ('queued', 'running')";
const SCHEMA: &str = "
    CREATE TABLE tasks (
        serial INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        key TEXT UNIQUE,
        status TEXT NOT NULL,
        created INTEGER NOT NULL,
        run TEXT,
        request TEXT NOT NULL,
        summary TEXT,
        diff TEXT NOT NULL DEFAULT ''
    );
    CREATE INDEX tasks_by_status ON tasks (status);
    CREATE TABLE events (
        task TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
        number INTEGER NOT NULL,
        event TEXT NOT NULL,
        PRIMARY KEY (task, number)
    );";

pub(super) struct Store(Connection);

impl Store {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let file = path.display();
        match connect(path) {
            Ok(Some(connection)) => Ok(Self(connection)),
            Ok(None) => Err(Problem::failed(format!("{file} was written by a newer version"))
                .hint("update snapcontext; the file has not been touched")),
            Err(error) if is_busy(&error) => {
                Err(Problem::failed("another process is serving this project")
                    .hint(format!("use that one or stop it; it holds {file}")))
            }
            Err(error) => Err(Problem::failed(format!("cannot use {file}: {error:#}"))
                .hint("move that file away to start with an empty queue")),
        }
    }

    pub fn add(&mut self, request: &Request) -> Result<String> {
        let id = format!("{:012x}", fastrand::u64(..1 << 48));
        let forget = format!(
            "DELETE FROM tasks WHERE serial <= (SELECT max(serial) FROM tasks) - ? AND NOT {UNFINISHED}"
        );
        self.0.execute(&forget, [KEPT])?;
        self.commit(
            "INSERT INTO tasks (id, key, status, created, request) VALUES (?, ?, 'queued', ?, ?)",
            params![id, request.key, now() as i64, serde_json::to_string(request)?],
        )?;
        Ok(id)
    }

    pub fn replace(&mut self, id: &str, request: &Request) -> Result<()> {
        let request = serde_json::to_string(request)?;
        self.commit("UPDATE tasks SET request = ? WHERE id = ?", params![request, id])
    }

    pub fn start(&mut self, id: &str) -> Result<()> {
        self.commit("UPDATE tasks SET status = 'running' WHERE id = ?", params![id])
    }

    pub fn name_run(&mut self, id: &str, run: &str) -> Result<()> {
        self.commit("UPDATE tasks SET run = ? WHERE id = ?", params![run, id])
    }

    pub fn end(&mut self, id: &str, status: Status, summary: &Summary, diff: &str) -> Result<()> {
        self.commit(
            "UPDATE tasks SET status = ?, summary = ?, diff = ? WHERE id = ?",
            params![status.word(), serde_json::to_string(summary)?, diff, id],
        )
    }

    /// `event` is told its number. Events survive the process, though not a power cut.
    pub fn append(&mut self, id: &str, event: impl FnOnce(u64) -> TaskEvent) -> Result<()> {
        let next = "SELECT coalesce(max(number), 0) + 1 FROM events WHERE task = ?";
        let number: i64 = self.0.prepare_cached(next)?.query_row([id], |row| row.get(0))?;
        let mut insert = self.0.prepare_cached("INSERT INTO events VALUES (?, ?, ?)")?;
        insert.execute(params![id, number, serde_json::to_string(&event(number as u64))?])?;
        Ok(())
    }

    pub fn events(&self, id: &str, after: u64) -> Result<Vec<Entry>> {
        let mut select = self.0.prepare_cached(
            "SELECT number, event FROM events WHERE task = ? AND number > ? ORDER BY number LIMIT ?",
        )?;
        let entry =
            |row: &Row| Ok(Entry { number: row.get::<_, i64>(0)? as u64, json: row.get(1)? });
        let after = i64::try_from(after).unwrap_or(i64::MAX);
        select.query_and_then(params![id, after, EVENTS_AT_ONCE], entry)?.collect()
    }

    pub fn task(&self, id: &str) -> Result<Option<Task>> {
        Ok(self.select("WHERE id = ?", [id])?.pop())
    }

    pub fn with_key(&self, key: &str) -> Result<Option<Task>> {
        Ok(self.select("WHERE key = ?", [key])?.pop())
    }

    pub fn newest(&self, limit: usize) -> Result<Vec<Task>> {
        self.select("ORDER BY serial DESC LIMIT ?", [i64::try_from(limit).unwrap_or(i64::MAX)])
    }

    /// Oldest first.
    pub fn unfinished(&self) -> Result<Vec<Task>> {
        self.select(&format!("WHERE {UNFINISHED} ORDER BY serial"), [])
    }

    pub fn count_unfinished(&self) -> Result<usize> {
        let count = format!("SELECT count(*) FROM tasks WHERE {UNFINISHED}");
        Ok(self.0.query_row(&count, [], |row| row.get::<_, i64>(0))? as usize)
    }

    pub fn diff(&self, id: &str) -> Result<String> {
        Ok(self.0.query_row("SELECT diff FROM tasks WHERE id = ?", [id], |row| row.get(0))?)
    }

    fn select(&self, clause: &str, values: impl Params) -> Result<Vec<Task>> {
        let columns = "id, status, created, run, request, summary";
        let mut select = self.0.prepare_cached(&format!("SELECT {columns} FROM tasks {clause}"))?;
        select.query_and_then(values, read_task)?.collect()
    }

    /// The change is on the disk when this returns.
    fn commit(&self, statement: &str, values: &[&dyn rusqlite::ToSql]) -> Result<()> {
        self.0.pragma_update(None, "synchronous", "FULL")?;
        let outcome = self.0.execute(statement, values);
        self.0.pragma_update(None, "synchronous", "NORMAL")?;
        Ok(outcome.map(drop)?)
    }
}

fn read_task(row: &Row) -> Result<Task> {
    let summary: Option<String> = row.get("summary")?;
    Ok(Task {
        id: row.get("id")?,
        status: serde_json::from_value(row.get::<_, String>("status")?.into())?,
        created: row.get::<_, i64>("created")? as u64,
        run: row.get("run")?,
        request: serde_json::from_str(&row.get::<_, String>("request")?)?,
        summary: summary.as_deref().map(read_summary).transpose()?,
        questions: Vec::new(),
    })
}

/// `None` for a file of a newer version.
fn connect(path: &Path) -> Result<Option<Connection>> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    drop(crate::platform::creating_with(0o600).write(true).create_new(true).open(path));
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(1))?;
    connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
    let version: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > VERSION {
        return Ok(None);
    }
    connection.pragma_update(None, "journal_mode", "WAL")?;
    let schema = if version == 0 { SCHEMA } else { "" };
    connection.execute_batch(&format!(
        "BEGIN EXCLUSIVE; {schema} PRAGMA user_version = {VERSION}; COMMIT;
         PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL;"
    ))?;
    Ok(Some(connection))
}

fn is_busy(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
    code == Some(ErrorCode::DatabaseBusy)
}

/// A summary that was stored without `stop` has the one that its exit code stands for.
fn read_summary(text: &str) -> Result<Summary> {
    let stored: serde_json::Value = serde_json::from_str(text)?;
    let has_stop = stored.get("stop").is_some();
    let summary: Summary = serde_json::from_value(stored)?;
    let stop = if has_stop { summary.stop } else { Stop::of_exit_code(summary.exit_code) };
    Ok(Summary { stop, ..summary })
}

#[test]
fn a_summary_stored_without_stop_gets_it_from_its_exit_code() {
    let stop = |text| read_summary(text).unwrap().stop;
    assert_eq!(stop(r#"{"ok": true, "exit_code": 0}"#), Stop::Done);
    assert_eq!(stop(r#"{"exit_code": 3}"#), Stop::Provider);
    assert_eq!(stop(r#"{"exit_code": 1, "stop": "no_tests"}"#), Stop::NoTests);
}

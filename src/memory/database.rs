//! The SQLite file: opening it, its schema, and what is done when it is damaged.
//!
//! It uses a rollback journal rather than WAL, which is unsafe on network file systems.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

use super::terms;
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::platform::time::now;

const PATIENCE: Duration = Duration::from_secs(60);

/// Step N takes the schema from version N to N + 1.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE owners (id INTEGER PRIMARY KEY, project TEXT NOT NULL UNIQUE);
    CREATE TABLE memories (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        owner INTEGER NOT NULL,
        kind TEXT NOT NULL,
        status TEXT NOT NULL,
        note TEXT NOT NULL,
        created INTEGER NOT NULL,
        updated INTEGER NOT NULL,
        uses INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX memories_by_state ON memories (owner, status, kind);
    CREATE TABLE postings (
        owner INTEGER, term INTEGER, memory INTEGER, PRIMARY KEY (owner, term, memory)
    ) WITHOUT ROWID;
    CREATE TABLE audit (id INTEGER PRIMARY KEY, owner INTEGER NOT NULL, record TEXT NOT NULL);
    CREATE TABLE state (
        owner INTEGER, key TEXT, value TEXT NOT NULL, PRIMARY KEY (owner, key)
    ) WITHOUT ROWID;
    CREATE TABLE terms_version (value INTEGER NOT NULL);
    INSERT INTO terms_version VALUES (0);
"];

pub(super) struct Database {
    path: PathBuf,
    connection: Mutex<Option<Connection>>,
    notice: Arc<dyn Fn(String) + Send + Sync>,
}

impl Database {
    pub fn at(path: PathBuf, notice: Arc<dyn Fn(String) + Send + Sync>) -> Self {
        Self { path, connection: Mutex::default(), notice }
    }

    /// Reading a store that does not exist creates nothing, and finds nothing.
    pub fn read<T: Default>(&self, work: impl Fn(&Transaction) -> Result<T>) -> Result<T> {
        match self.path.exists() {
            true => self.transact(TransactionBehavior::Deferred, work),
            false => Ok(T::default()),
        }
    }

    /// All of `work` is on disk when this returns, or none of it.
    pub fn write<T>(&self, work: impl Fn(&Transaction) -> Result<T>) -> Result<T> {
        self.transact(TransactionBehavior::Immediate, work)
    }

    /// Reads every page, so it finds damage that no query has met yet.
    pub fn repair(&self) -> Result<()> {
        if self.path.exists() { self.set_aside() } else { Ok(()) }
    }

    fn transact<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl Fn(&Transaction) -> Result<T>,
    ) -> Result<T> {
        let mut slot = self.connection.locked();
        let attempt = |slot: &mut Option<Connection>| {
            let connection = match slot {
                Some(connection) => connection,
                None => slot.insert(open(&self.path)?),
            };
            let transaction = connection.transaction_with_behavior(behavior)?;
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        };
        let outcome = match attempt(&mut slot) {
            Err(error) if code(&error) == Some(ErrorCode::ReadOnly) => {
                // Another process has set the file aside under us.
                *slot = None;
                attempt(&mut slot)
            }
            Err(error) if is_damage(&error) => {
                *slot = None;
                self.set_aside()?;
                attempt(&mut slot)
            }
            outcome => outcome,
        };
        outcome.map_err(|error| match code(&error) {
            Some(_) => error.context(format!("cannot use {}", self.path.display())),
            None => error,
        })
    }

    fn set_aside(&self) -> Result<()> {
        let lock = File::create(self.path.with_extension("lock"))?;
        lock.lock()?;
        // Whoever held the lock before may have replaced the file already.
        let check = |connection: Connection| {
            connection.busy_timeout(PATIENCE)?;
            connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0))
        };
        match Connection::open(&self.path).and_then(check).map_err(anyhow::Error::from) {
            Ok(verdict) if verdict == "ok" => return Ok(()),
            Err(error) if !is_damage(&error) => return Err(error),
            _ => {}
        }
        let aside =
            self.path.with_extension(format!("corrupt-{}-{:04x}.db", now(), fastrand::u16(..)));
        fs::rename(&self.path, &aside).context("cannot set the damaged memory aside")?;
        (self.notice)(format!(
            "the memory store was damaged, so it was set aside as {} and a new one started",
            aside.display()
        ));
        Ok(())
    }
}

fn code(error: &anyhow::Error) -> Option<ErrorCode> {
    error.downcast_ref::<rusqlite::Error>()?.sqlite_error_code()
}

fn is_damage(error: &anyhow::Error) -> bool {
    matches!(code(error), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

fn open(path: &Path) -> Result<Connection> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    // Only to set the mode of a new file: closing a handle would drop this process's locks on it.
    drop(crate::platform::creating_with(0o600).write(true).create_new(true).open(path));
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(PATIENCE)?;
    if schema_version(&connection, path)? < MIGRATIONS.len() || !terms_are_current(&connection)? {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for step in &MIGRATIONS[schema_version(&transaction, path)?..] {
            transaction.execute_batch(step)?;
        }
        transaction.pragma_update(None, "user_version", MIGRATIONS.len() as i64)?;
        if !terms_are_current(&transaction)? {
            super::store::rebuild_postings(&transaction)?;
            transaction.execute("UPDATE terms_version SET value = ?", [terms::version()])?;
        }
        transaction.commit()?;
    }
    // What is forgotten must not linger in free pages.
    connection.pragma_update(None, "secure_delete", true)?;
    Ok(connection)
}

fn schema_version(connection: &Connection, path: &Path) -> Result<usize> {
    let version: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    usize::try_from(version).ok().filter(|version| *version <= MIGRATIONS.len()).ok_or_else(|| {
        let message = format!("{} was written by a newer version", path.display());
        Problem::failed(message).hint("update snapcontext; the file has not been touched").into()
    })
}

fn terms_are_current(connection: &Connection) -> Result<bool> {
    let stored: i64 =
        connection.query_row("SELECT value FROM terms_version", [], |row| row.get(0))?;
    Ok(stored == terms::version())
}

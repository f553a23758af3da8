//! SQLite. The file is opened read-only, and no other file can be opened beside it.

use std::path::Path;
use std::time::Instant;

use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, ErrorCode, OpenFlags};

use super::table::{Table, bytes_cell, text_cell};
use super::{Access, Statement};

const LARGEST_VALUE: i32 = 64 << 20;
const STEPS_BETWEEN_CHECKS: i32 = 1_000;

pub(super) fn run(file: &Path, statement: &Statement) -> Result<Table, String> {
    attempt(file, statement).map_err(|error| match error.sqlite_error_code() {
        Some(ErrorCode::OperationInterrupted) => statement.why_stopped(),
        Some(ErrorCode::ReadOnly) => statement.refused_as_a_change(error.to_string()),
        Some(ErrorCode::NotADatabase) => format!("{} is not a SQLite database", file.display()),
        _ if matches!(error, Error::MultipleStatement) => {
            "nothing was run: give one statement at a time".into()
        }
        _ => error.to_string(),
    })
}

fn attempt(file: &Path, statement: &Statement) -> rusqlite::Result<Table> {
    let is_write = statement.access == Access::Write;
    let flags =
        if is_write { OpenFlags::SQLITE_OPEN_READ_WRITE } else { OpenFlags::SQLITE_OPEN_READ_ONLY };
    let mut connection = Connection::open_with_flags(file, flags)?;
    // ATTACH and VACUUM INTO would reach any file, even from a read-only connection.
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, LARGEST_VALUE)?;
    connection.pragma_update(None, "query_only", !is_write)?;
    let (deadline, cancel) = (Instant::now() + statement.timeout, statement.cancel.clone());
    let must_stop = move || cancel.is_cancelled() || Instant::now() > deadline;
    connection.progress_handler(STEPS_BETWEEN_CHECKS, Some(must_stop))?;

    let mut prepared = connection.prepare(&statement.sql)?;
    let columns = prepared.column_names().map(String::from).collect();
    let mut table = Table::new(statement, columns);
    let mut rows = prepared.query([])?;
    while let Some(row) = rows.next()? {
        let cells = (0..table.columns.len()).map(|at| row.get_ref(at).map(cell));
        if !table.add(cells.collect::<Result<_, _>>()?) && !is_write {
            break;
        }
    }
    table.changed = Some(connection.changes());
    Ok(table)
}

fn cell(value: ValueRef<'_>) -> Option<String> {
    Some(match value {
        ValueRef::Null => return None,
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => format!("{number:?}"),
        ValueRef::Text(text) => text_cell(&String::from_utf8_lossy(text)),
        ValueRef::Blob(bytes) => bytes_cell(bytes),
    })
}

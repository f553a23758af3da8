//! MySQL and MariaDB. A query runs in a read-only transaction that is never committed.

use std::env;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error, Opts, OptsBuilder, Value};

use super::table::{Table, bytes_cell};
use super::{Access, GRACE, NO_ROWS, Statement};
use crate::platform::log::LogError;

/// MySQL's answer to CREATE FUNCTION and the like, once it has parsed them.
const CANNOT_BE_PREPARED: u16 = 1295;
const READ_ONLY_TRANSACTION: u16 = 1792;
/// MariaDB's code, and MySQL's.
const TIMED_OUT: [u16; 2] = [1969, 3024];

pub(super) async fn run(url: &str, statement: &Statement) -> Result<Table, String> {
    let options = configure(url)?;
    let connecting = async { Conn::new(options.clone()).await.map_err(|error| message(&error)) };
    let mut connection = statement.connected(connecting).await?;
    let id = connection.id();
    let outcome = tokio::select! {
        outcome = attempt(&mut connection, statement) => Ok(outcome),
        why = statement.overdue() => Err(why),
    };
    // The driver would go on reading an abandoned result, and the server on making it.
    let goodbye = async {
        if outcome.as_ref().is_ok_and(|it| !matches!(it, Ok(Some(Table { is_cut: true, .. })))) {
            return connection.disconnect().await;
        }
        let mut other = Conn::new(options).await?;
        other.query_drop(format!("KILL {id}")).await?;
        other.disconnect().await
    };
    tokio::time::timeout(GRACE, goodbye).await.log_error();
    match outcome? {
        Ok(table) => table.ok_or_else(|| NO_ROWS.into()),
        Err(Error::Server(refusal)) if TIMED_OUT.contains(&refusal.code) => {
            Err(statement.why_stopped())
        }
        Err(Error::Server(refusal)) if refusal.code == READ_ONLY_TRANSACTION => {
            Err(statement.refused_as_a_change(refusal.message))
        }
        Err(error) => Err(message(&error)),
    }
}

/// `None` when a read-only session is given a statement that returns no rows.
async fn attempt(connection: &mut Conn, statement: &Statement) -> Result<Option<Table>, Error> {
    let seconds = statement.timeout.as_secs();
    // Only MariaDB has the first, and only MySQL the second.
    if connection.query_drop(format!("SET max_statement_time = {seconds}")).await.is_err() {
        connection.query_drop(format!("SET max_execution_time = {seconds}000")).await.log_error();
    }
    let is_write = statement.access == Access::Write;
    if is_write {
        connection.query_drop("SET autocommit = 1").await?;
    } else {
        // The session's mode holds also after a statement that commits by itself.
        connection.query_drop("SET SESSION TRANSACTION READ ONLY").await?;
        connection.query_drop("START TRANSACTION READ ONLY").await?;
    }
    // The server prepares one statement only, and says what it would return. Those that return
    // nothing include all that could lift the mode, such as CALL and BEGIN NOT ATOMIC.
    match connection.prep(statement.sql.as_str()).await.map(|it| it.num_columns()) {
        Ok(0) if !is_write && !is_a_report(&statement.sql) => return Ok(None),
        Ok(_) => {}
        Err(Error::Server(refusal)) if is_write && refusal.code == CANNOT_BE_PREPARED => {}
        Err(error) => return Err(error),
    }
    let mut result = connection.query_iter(statement.sql.as_str()).await?;
    let columns = result.columns_ref().iter().map(|column| column.name_str().into_owned());
    let mut table = Table::new(statement, columns.collect());
    table.changed = Some(result.affected_rows());
    while let Some(row) = result.next().await? {
        let cell = |value: Value| match value {
            Value::NULL => None,
            Value::Bytes(bytes) => Some(bytes_cell(&bytes)),
            other => Some(other.as_sql(true)),
        };
        if !table.add(row.unwrap().into_iter().map(cell).collect()) && !is_write {
            return Ok(Some(table));
        }
    }
    result.drop_result().await?;
    Ok(Some(table))
}

/// MySQL tells the columns of these only as it runs them, which it does in the same session.
fn is_a_report(sql: &str) -> bool {
    let first = sql.split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
    matches!(first.as_str(), "show" | "explain" | "describe" | "desc")
}

fn configure(url: &str) -> Result<Opts, String> {
    let (base, parameters) = url.split_once('?').unwrap_or((url, ""));
    // Other clients' spellings. The session is always UTF-8.
    let ours = |parameter| match str::to_lowercase(parameter).replace('_', "-").as_str() {
        "ssl-mode=required" => Some("require_ssl=true&verify_ca=false&verify_identity=false"),
        "ssl-mode=verify-ca" => Some("require_ssl=true&verify_identity=false"),
        "ssl-mode=verify-identity" => Some("require_ssl=true"),
        "" | "ssl-mode=disabled" | "ssl-mode=preferred" => None,
        other if other.starts_with("charset=") => None,
        _ => Some(parameter),
    };
    let parameters: Vec<&str> = parameters.split('&').filter_map(ours).collect();
    let options = Opts::from_url(&format!("{base}?{}", parameters.join("&")))
        .map_err(|error| format!("db_url cannot be used: {error}"))?;
    let password = options.pass().map(String::from).or_else(|| env::var("MYSQL_PWD").ok());
    // The server would otherwise choose a local socket for us.
    Ok(OptsBuilder::from_opts(options).pass(password).prefer_socket(false).into())
}

fn message(error: &Error) -> String {
    match error {
        Error::Server(refusal) => refusal.message.clone(),
        Error::Io(cause) => cause.to_string(),
        other => other.to_string(),
    }
}

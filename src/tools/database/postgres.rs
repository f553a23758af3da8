//! PostgreSQL. A query runs in a read-only transaction that is never committed.

use std::error::Error as _;
use std::pin::pin;
use std::{env, fmt};

use futures_util::TryStreamExt;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config, Error, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::sync::CancellationToken;

use super::table::{Table, text_cell};
use super::{Access, GRACE, NO_ROWS, Statement, tls};
use crate::platform::log::LogError;

pub(super) async fn run(url: &str, statement: &Statement) -> Result<Table, String> {
    let (config, tls) = configure(url)?;
    let connecting = async { config.connect(tls.clone()).await.map_err(|error| message(&error)) };
    let (client, connection) = statement.connected(connecting).await?;
    // Left alone, the connection would read the rest of an abandoned result.
    let ended = CancellationToken::new();
    let _ends_with_the_call = ended.clone().drop_guard();
    tokio::spawn(ended.run_until_cancelled_owned(connection));
    tokio::select! {
        outcome = attempt(&client, statement) => match outcome {
            Ok(table) => table.ok_or_else(|| NO_ROWS.into()),
            Err(error) => Err(match error.code() {
                Some(&SqlState::QUERY_CANCELED) => statement.why_stopped(),
                Some(&SqlState::READ_ONLY_SQL_TRANSACTION) => statement.refused_as_a_change(message(&error)),
                _ => message(&error),
            }),
        },
        why = statement.overdue() => {
            tokio::time::timeout(GRACE, client.cancel_token().cancel_query(tls)).await.log_error();
            Err(why)
        }
    }
}

/// `None` when a read-only session is given a statement that returns no rows.
async fn attempt(client: &Client, statement: &Statement) -> Result<Option<Table>, Error> {
    let limit = statement.timeout.as_millis();
    let is_write = statement.access == Access::Write;
    let opening = match is_write {
        true => format!("SET statement_timeout = {limit}"),
        // After its first query, a transaction can no longer be made read-write.
        false => format!("BEGIN READ ONLY; SET LOCAL statement_timeout = {limit}; SELECT 1"),
    };
    client.batch_execute(&opening).await?;
    // The server prepares one statement only, and says what it would return. Those that return
    // nothing include what a read-only transaction still allows, such as COPY to a file.
    let prepared = client.prepare(&statement.sql).await?;
    if prepared.columns().is_empty() && !is_write {
        return Ok(None);
    }
    let columns = prepared.columns().iter().map(|column| column.name().to_owned());
    let mut table = Table::new(statement, columns.collect());
    // Only the simple protocol gives values of every type as text.
    let mut messages = pin!(client.simple_query_raw(&statement.sql).await?);
    while let Some(message) = messages.try_next().await? {
        match message {
            SimpleQueryMessage::Row(row) => {
                let cells = (0..row.len()).map(|at| row.try_get(at).map(|it| it.map(text_cell)));
                if !table.add(cells.collect::<Result<_, _>>()?) && !is_write {
                    break;
                }
            }
            SimpleQueryMessage::CommandComplete(count) => table.changed = Some(count),
            _ => {}
        }
    }
    Ok(Some(table))
}

/// The driver knows neither the modes that verify a certificate, nor libpq's variables.
fn configure(url: &str) -> Result<(Config, MakeRustlsConnect), String> {
    let is_url = url.contains("://");
    let (base, parameters) =
        if is_url { url.split_once('?').unwrap_or((url, "")) } else { ("", url) };
    let (mut kept, mut verifies, mut roots) = (Vec::new(), false, None);
    let separator = if is_url { "&" } else { " " };
    for parameter in parameters.split(separator).filter(|it| !it.is_empty()) {
        match parameter.split_once('=') {
            Some(("sslmode", "verify-ca" | "verify-full")) => {
                verifies = true;
                kept.push("sslmode=require");
            }
            Some(("sslmode", "allow")) | Some(("schema" | "pgbouncer", _)) => {}
            Some(("sslrootcert", _)) => {
                let mut decoded = url::form_urlencoded::parse(parameter.as_bytes());
                roots = decoded.next().map(|it| it.1.into_owned()).filter(|it| it != "system");
                verifies = true;
            }
            _ => kept.push(parameter),
        }
    }
    let text = format!("{base}{}{}", if is_url { "?" } else { "" }, kept.join(separator));
    let mut config: Config = text.parse().map_err(|error| unusable(&message(&error)))?;
    if let (None, Ok(password)) = (config.get_password(), env::var("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        config.host(env::var("PGHOST").unwrap_or("localhost".into()));
    }
    if config.get_application_name().is_none() {
        config.application_name("snapcontext");
    }
    let tls = if verifies { tls::verifying(roots.as_deref()) } else { tls::encrypting() };
    Ok((config, MakeRustlsConnect::new(tls.map_err(|error| unusable(&format!("{error:#}")))?)))
}

fn unusable(cause: &dyn fmt::Display) -> String {
    format!("db_url cannot be used: {cause}")
}

fn message(error: &Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => {
            let parts = [Some(refusal.message()), refusal.detail(), refusal.hint()];
            parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
        }
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

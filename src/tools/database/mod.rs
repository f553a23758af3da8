//! `db_schema`, `db_query` and `db_execute`, on SQLite, PostgreSQL and MySQL.
//!
//! Invariant: what may change is for the database to say. Each call has a session of its own, which the database holds
//! read-only unless the call is `db_execute`, and runs what the database parses as one statement.

mod address;
#[cfg(feature = "database-servers")]
mod mysql;
#[cfg(feature = "database-servers")]
mod postgres;
mod schema;
mod sqlite;
mod table;
#[cfg(feature = "database-servers")]
mod tls;

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::{Action, Tool, ToolError, typed};
use crate::config::Project;
use crate::policy::{Effect, Redactor};
use crate::prompts::prompt;
use crate::provider::ToolSpec;
use crate::session::Session;
use address::Address;
use table::Table;

#[cfg(feature = "database-servers")]
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The server's own limit comes first, and this client's only if that fails.
#[cfg(feature = "database-servers")]
const GRACE: Duration = Duration::from_secs(2);
const LONGEST_STATEMENT: usize = 1 << 20;
#[cfg(feature = "database-servers")]
const NO_ROWS: &str = "nothing was run: this session is read-only, and the statement returns no \
                       rows. A change needs db_execute";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Database {
    Schema,
    Query,
    Execute,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    ReadOnly,
    Write,
}

#[derive(Clone)]
struct Statement {
    sql: String,
    access: Access,
    most_rows: usize,
    most_bytes: usize,
    timeout: Duration,
    cancel: CancellationToken,
}

#[derive(Deserialize, JsonSchema)]
struct SchemaArguments {
    #[serde(default)]
    table: String,
}

#[derive(Deserialize, JsonSchema)]
struct SqlArguments {
    query: String,
}

impl Tool for Database {
    fn spec(&self) -> ToolSpec {
        match self {
            Self::Schema => ToolSpec::of::<SchemaArguments>("db_schema", prompt!(tools::db_schema)),
            Self::Query => ToolSpec::of::<SqlArguments>("db_query", prompt!(tools::db_query)),
            Self::Execute => ToolSpec::of::<SqlArguments>("db_execute", prompt!(tools::db_execute)),
        }
    }

    fn translate(&self, _called: &str, arguments: &mut Map<String, Value>) {
        if let Some(sql) = arguments.shift_remove("sql") {
            arguments.insert("query".into(), sql);
        }
    }

    fn is_read_only(&self) -> bool {
        *self != Self::Execute
    }

    fn is_offered(&self, session: &Session) -> bool {
        session.project.settings.database.db_url.is_some()
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        // A working copy may lack the file, and a change to it there would be lost.
        let owner = session.original.as_ref().unwrap_or(&session).clone();
        let address = Address::of(&owner.project).map_err(ToolError::Failed)?;
        let (query, table) = match self {
            Self::Schema => (String::new(), typed::<SchemaArguments>(arguments)?.table),
            Self::Query | Self::Execute => (typed::<SqlArguments>(arguments)?.query, String::new()),
        };
        let sql = query.trim();
        if *self != Self::Schema
            && (sql.is_empty() || sql.len() > LONGEST_STATEMENT || sql.contains('\0'))
        {
            return Err(ToolError::Failed(
                "`query` must be one SQL statement of at most 1 MiB".into(),
            ));
        }
        let mut statement = Statement::reading(sql, &session.project, session.turn.cancel.clone());
        statement.most_bytes = session.turn.output_limit() * 9 / 10;
        let mut effect = Effect::Read { path: None };
        if *self == Self::Execute {
            statement.access = Access::Write;
            effect = Effect::Other { summary: session.redactor.redact(sql).into() };
        }
        let (tool, recorded) = (*self, effect.clone());
        Ok(Action::new(effect, async move {
            let work = async {
                let text = match tool {
                    Self::Schema => schema::describe(&address, statement, &table).await,
                    _ => statement.run(&address).await.map(|table| table.render(&session.redactor)),
                };
                Ok(text.map_err(ToolError::Failed)?.into())
            };
            match &session.original {
                Some(original) => {
                    super::snapshot::around(original, "db_execute", &recorded, work).await?.result
                }
                None => work.await,
            }
        }))
    }
}

impl Statement {
    fn reading(sql: &str, project: &Project, cancel: CancellationToken) -> Self {
        let settings = &project.settings.database;
        Self {
            sql: sql.into(),
            access: Access::ReadOnly,
            most_rows: settings.db_max_rows.get().into(),
            most_bytes: usize::MAX,
            timeout: Duration::from_secs(settings.db_timeout.get().into()),
            cancel,
        }
    }

    async fn run(self, address: &Address) -> Result<Table, String> {
        match address {
            Address::Sqlite(file) => {
                let file = file.clone();
                let ran = tokio::task::spawn_blocking(move || sqlite::run(&file, &self)).await;
                ran.map_err(|error| error.to_string())?
            }
            #[cfg(feature = "database-servers")]
            Address::Postgres(url) => Box::pin(postgres::run(url, &self)).await,
            #[cfg(feature = "database-servers")]
            Address::Mysql(url) => Box::pin(mysql::run(url, &self)).await,
            #[cfg(not(feature = "database-servers"))]
            Address::Postgres(_) | Address::Mysql(_) => Err(format!(
                "db_url names {}, but this build has only SQLite; the user can install \
                 SnapContext again with the feature database-servers",
                address.kind()
            )),
        }
    }

    /// Completes, with the reason, when the statement must be given up.
    #[cfg(feature = "database-servers")]
    async fn overdue(&self) -> String {
        let _ = tokio::time::timeout(self.timeout + GRACE, self.cancel.cancelled()).await;
        self.why_stopped()
    }

    fn why_stopped(&self) -> String {
        match self.cancel.is_cancelled() {
            true => "interrupted: the statement was cancelled".into(),
            false => format!(
                "the statement was cancelled at the time limit of {} s (db_timeout)",
                self.timeout.as_secs()
            ),
        }
    }

    fn refused_as_a_change(&self, message: String) -> String {
        match self.access {
            Access::ReadOnly => {
                format!("{message}; db_query is read-only, and a change needs db_execute")
            }
            Access::Write => message,
        }
    }

    #[cfg(feature = "database-servers")]
    async fn connected<T>(
        &self,
        connecting: impl Future<Output = Result<T, String>>,
    ) -> Result<T, String> {
        let limit = CONNECT_TIMEOUT.min(self.timeout);
        let outcome =
            self.cancel.run_until_cancelled(tokio::time::timeout(limit, connecting)).await;
        let outcome = outcome.ok_or("not run: the run was interrupted")?;
        let outcome =
            outcome.unwrap_or_else(|_| Err(format!("no answer in {} s", limit.as_secs())));
        outcome.map_err(|cause| format!("cannot connect to the database: {cause}; check db_url"))
    }
}

/// Whether the database can be reached and read.
pub async fn probe(project: &Project) -> Result<(), String> {
    let address = Address::of(project)?;
    let statement = Statement::reading(schema::query(&address), project, CancellationToken::new());
    let redactor = Redactor::new(project.settings.database.secret_values());
    statement.run(&address).await.map(drop).map_err(|fault| redactor.redact(&fault).into())
}

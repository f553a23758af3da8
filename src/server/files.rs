//! Browsing, searching and editing. A save passes the gate, so it obeys the rules and can be undone.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::{ApiError, parse};
use super::responses::{FileContent, Files, Found, Saved};
use super::{Reply, Server, Shared};
use crate::platform::digest;
use crate::platform::problem::Problem;
use crate::provider::ToolCall;
use crate::session::Session;
use crate::tools::Gate;
use crate::workspace::{FileError, Located, OwnIgnores, text};

const MOST_FILES: usize = 100_000;
const LARGEST_FILE: usize = 2 << 20;

pub(super) async fn list(State(server): Shared) -> Reply<Files> {
    let walk = |session: &Session| {
        let mut walker = crate::workspace::ignores::walker(session.workspace.root());
        walker.hidden(false).require_git(false);
        OwnIgnores::apply_to(&mut walker, |it| {
            !matches!(it.file_name().to_str(), Some(".git" | ".snapcontext" | ".work"))
        });
        let files = walker.build().flatten().filter(|entry| {
            entry.file_type().is_some_and(|kind| kind.is_file())
                && !session.secrets.is_secret(entry.path())
        });
        let mut names: Vec<_> =
            files.take(MOST_FILES).map(|it| session.workspace.name_of(it.path())).collect();
        names.sort();
        Ok(Files { truncated: names.len() == MOST_FILES, files: names })
    };
    server.consult(walk).await
}

#[derive(Deserialize)]
pub(super) struct Named {
    path: String,
}

pub(super) async fn read(
    State(server): Shared,
    Query(Named { path }): Query<Named>,
) -> Reply<FileContent> {
    let shared = server.clone();
    let read = move |session: &Session| {
        let file = locate(&shared, session, &path)?;
        let bytes = bytes_of(&file)?;
        let bytes = bytes.ok_or_else(|| ApiError::missing(format!("{path} does not exist")))?;
        let unfit = |why: &str| Problem::failed(format!("{path} is not shown: {why}"));
        if bytes.len() > LARGEST_FILE {
            Err(unfit("it is larger than 2 MiB"))?;
        }
        let text = text::decode(&bytes).ok_or_else(|| unfit("it is not text"))?.text;
        let content = session.redactor.redact(&text);
        Ok(FileContent {
            path: file.name().to_owned(),
            hash: digest::sha256(&bytes),
            redacted: content != text,
            content: content.into_owned(),
        })
    };
    server.consult(read).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edited {
    path: String,
    content: String,
    /// Of the content that was edited; none for a new file.
    hash: Option<String>,
}

pub(super) async fn write(State(server): Shared, body: Bytes) -> Reply<Saved> {
    let Edited { path, content, hash } = parse(&body)?;
    if content.len() > LARGEST_FILE {
        let message = format!("{path} would be larger than 2 MiB, so nothing was written");
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    let gate = server.by_hand(&format!("edit {path} by hand"))?;
    let file = locate(&server, gate.session(), &path)?;
    if bytes_of(&file)?.map(digest::sha256) != hash {
        let what = if hash.is_some() { "has changed since it was read" } else { "exists already" };
        Err(Problem::failed(format!("{path} {what}, so nothing was written"))
            .hint("read it again, and send its hash"))?;
    }
    let arguments = json!({"path": file.path().to_string_lossy(), "content": content});
    let report = call(gate, "write_file", arguments).await?;
    Ok(Json(Saved { report, hash: bytes_of(&file)?.map(digest::sha256) }))
}

#[derive(Deserialize)]
pub(super) struct Search {
    query: String,
    #[serde(default)]
    by: By,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum By {
    #[default]
    Pattern,
    Meaning,
}

pub(super) async fn search(State(server): Shared, Query(search): Query<Search>) -> Reply<Found> {
    let (tool, arguments) = match search.by {
        By::Pattern => ("search", json!({"pattern": search.query})),
        By::Meaning => ("semantic_search", json!({"query": search.query})),
    };
    Ok(Json(Found { report: call(server.by_hand("search")?, tool, arguments).await? }))
}

/// On a task of its own, so that a caller who hangs up cannot leave a step half recorded.
async fn call(gate: Gate, tool: &str, arguments: Value) -> Result<String, ApiError> {
    let call =
        ToolCall { id: "by-hand".into(), name: tool.into(), arguments: arguments.to_string() };
    let work = async move {
        let output = gate.call(&call).await;
        gate.session().close().await;
        match output.ok {
            true => Ok(output.text),
            false if gate.refusals().is_empty() => Err(Problem::failed(output.text).into()),
            false => Err(ApiError::forbidden(output.text)),
        }
    };
    tokio::spawn(work).await.map_err(ApiError::internal)?
}

fn locate(server: &Server, session: &Session, path: &str) -> Result<Located, ApiError> {
    let found = server.setup.root.locate(path)?;
    if [found.given(), found.path()].iter().any(|path| session.secrets.is_secret(path)) {
        return Err(ApiError::forbidden(format!("{path} holds secrets")));
    }
    let inside = session.workspace.locate_writable(found.path());
    inside.map_err(|error| ApiError::forbidden(format!("{path} {error}")))
}

fn bytes_of(file: &Located) -> Result<Option<Vec<u8>>, ApiError> {
    match file.read() {
        Err(FileError::Missing) => Ok(None),
        Err(error) => Err(ApiError::new(StatusCode::CONFLICT, format!("{} {error}", file.name()))),
        Ok(bytes) => Ok(Some(bytes)),
    }
}

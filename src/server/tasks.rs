//! Submitting, following, approving, cancelling and reverting tasks.

use std::convert::Infallible;
use std::num::{NonZeroU16, NonZeroU32};

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Map, json};

use super::error::{ApiError, parse};
use super::responses::{ChatAnswer, TaskBrief, TaskDetail, TaskDiff, Tasks};
use super::{Reply, Server, Setup, Shared, blocking};
use crate::agent;
use crate::platform::digest;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::policy::Secrets;
use crate::prompts::prompt;
use crate::provider::intended;
use crate::queue::{Follower, Kind, Request, TaskEvent};
use crate::session::Answer;
use crate::undo::Reverted;

const REMEMBERED_MESSAGES: usize = 20;

/// An unknown field is refused, so that nobody believes to have set a command or the sandbox.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Submission {
    #[serde(alias = "consulta")]
    task: String,
    #[serde(alias = "directorio")]
    directory: Option<String>,
    kind: Option<Kind>,
    #[serde(default)]
    ask: bool,
    conversation: Option<String>,
    #[serde(alias = "max_iteraciones")]
    max_iterations: Option<NonZeroU16>,
}

pub(super) async fn query(
    State(server): Shared,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, ApiError> {
    submit(&server, &headers, parse(&body)?).await
}

pub(super) async fn plan(
    State(server): Shared,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, ApiError> {
    submit(&server, &headers, Submission { kind: Some(Kind::Plan), ..parse(&body)? }).await
}

async fn submit(
    server: &Server,
    headers: &HeaderMap,
    given: Submission,
) -> Result<Response, ApiError> {
    let (folder, part) = server.setup.root.project_of(given.directory.as_deref().unwrap_or("."))?;
    if folder != server.setup.root.project() {
        require_secrets_kept(server, &folder)?;
    }
    let mut settings = Map::new();
    settings.extend(given.max_iterations.map(|most| ("max_iterations".into(), json!(most))));
    if !part.as_os_str().is_empty() {
        settings.insert("folders".into(), json!([part.to_string_lossy()]));
    }
    let key = headers.get("idempotency-key").filter(|key| !key.is_empty());
    let (kind, place) = (given.kind.unwrap_or_default(), folder.to_string_lossy());
    let asked = json!([given.task, kind, place, given.ask, given.conversation, settings]);
    let request = Request {
        text: given.task,
        kind,
        folder,
        auto: !given.ask || server.setup.never_asks,
        key: key.map(digest::sha256),
        fingerprint: key.map(|_| digest::sha256(asked.to_string())),
        conversation: given.conversation,
        settings,
        ..Request::default()
    };
    let task = TaskDetail::from(server.setup.queue.submit(request).await?);
    Ok((StatusCode::ACCEPTED, [(header::LOCATION, task.brief.url.clone())], Json(task))
        .into_response())
}

/// A file is judged by its path from its project's root, so in a task whose root is `.ssh` no key
/// would count as a secret.
fn require_secrets_kept(server: &Server, folder: &std::path::Path) -> Result<(), ApiError> {
    let Setup { queue, root, .. } = &server.setup;
    let mut served = queue.options().project(root.project(), &Map::new())?;
    // An inner project's own secrets stay so in its tasks.
    served.overlapping.clear();
    let outside = Secrets::of(&served)?;
    let inside = outside.at(folder);
    let mut held = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
    match held.any(|path| outside.is_secret(&path) && !inside.is_secret(&path)) {
        true => Err(ApiError::forbidden(format!("{} holds secrets", folder.display()))),
        false => Ok(()),
    }
}

#[derive(Deserialize)]
struct Chat {
    #[serde(alias = "mensaje")]
    message: String,
    #[serde(alias = "historial")]
    history: Option<Vec<Said>>,
    #[serde(alias = "proveedor")]
    provider: Option<String>,
    #[serde(alias = "modelo")]
    model: Option<String>,
}

#[derive(Deserialize)]
struct Said {
    #[serde(alias = "rol")]
    role: String,
    #[serde(alias = "contenido")]
    content: String,
}

/// A question about the project, answered in the same response.
pub(super) async fn chat(State(server): Shared, body: Bytes) -> Reply<ChatAnswer> {
    let Chat { message, history, provider, model } = parse(&body)?;
    if message.trim().is_empty() {
        return Err(ApiError::invalid("the message is empty"));
    }
    let history = history.unwrap_or_default();
    let recent = &history[history.len().saturating_sub(REMEMBERED_MESSAGES)..];
    let earlier: String =
        recent.iter().map(|it| format!("\n{}: {}", it.role, it.content)).collect();
    let text =
        if earlier.is_empty() { message } else { prompt!(chat::with_history, message, earlier) };
    let names_a_model = model.is_some();
    let chosen = [("provider", provider), ("model", model)].into_iter();
    let request = Request {
        text,
        kind: Kind::Question,
        folder: server.setup.root.project().to_owned(),
        auto: true,
        settings: chosen.filter_map(|(key, value)| Some((key.into(), value?.into()))).collect(),
        ..Request::default()
    };
    let queue = &server.setup.queue;
    let wished = queue.options().project(&request.folder, &request.settings)?.settings.model;
    // It starts a program outside the sandbox, on whatever file or download the model names.
    if !request.settings.is_empty() && intended(&wished).is_some_and(|it| it.name == "xpu") {
        let problem = Problem::failed("a caller cannot choose the provider xpu or its model")
            .hint("give `serve` --provider xpu and --xpu-model, and name neither here");
        return Err(ApiError(StatusCode::FORBIDDEN, problem));
    }
    let id = queue.submit(request).await?.id;
    let mut follower = queue.follow(&id, 0)?;
    let mut provider = None;
    while let Some(entry) = follower.next().await {
        if let Some(TaskEvent::Run(agent::Event::Start { provider: started, .. })) = entry.event() {
            provider = Some(started);
        }
    }
    let summary = queue.task(&id)?.summary.unwrap_or_default();
    if !summary.ok {
        let problem = Problem::failed(summary.error.unwrap_or("the server is stopping".into()));
        let status = match summary.stop {
            Stop::UnknownModel if names_a_model => StatusCode::BAD_REQUEST,
            Stop::UnknownModel | Stop::Provider => StatusCode::BAD_GATEWAY,
            _ => StatusCode::CONFLICT,
        };
        return Err(ApiError(status, Problem { hint: summary.hint, ..problem }));
    }
    Ok(Json(ChatAnswer { answer: summary.answer, provider, task_id: id }))
}

#[derive(Deserialize)]
pub(super) struct Listing {
    limit: Option<NonZeroU32>,
}

pub(super) async fn list(State(server): Shared, Query(listing): Query<Listing>) -> Reply<Tasks> {
    let tasks = server.setup.queue.list(listing.limit.map_or(50, NonZeroU32::get) as usize)?;
    Ok(Json(Tasks { tasks: tasks.iter().map(TaskBrief::from).collect() }))
}

pub(super) async fn show(State(server): Shared, Path(id): Path<String>) -> Reply<TaskDetail> {
    Ok(Json(server.setup.queue.task(&id)?.into()))
}

#[derive(Deserialize)]
pub(super) struct Since {
    after: Option<u64>,
}

pub(super) async fn events(
    State(server): Shared,
    Path(id): Path<String>,
    Query(since): Query<Since>,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    let last_seen = headers.get("last-event-id").and_then(|it| it.to_str().ok()?.parse().ok());
    let follower = server.setup.queue.follow(&id, last_seen.or(since.after).unwrap_or(0))?;
    let next = |mut follower: Follower| async move {
        let entry = follower.next().await?;
        let event = Event::default().id(entry.number.to_string()).data(entry.json);
        Some((Ok::<_, Infallible>(event), follower))
    };
    let events = stream::unfold(follower, next);
    let events = events.take_until(server.setup.key.replaced().cancelled_owned());
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Approval {
    question: u64,
    answer: Choice,
    hunks: Option<Vec<bool>>,
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Choice {
    Yes,
    Always,
    No,
}

pub(super) async fn approve(
    State(server): Shared,
    Path(id): Path<String>,
    body: Bytes,
) -> Reply<TaskDetail> {
    let Approval { question, answer, hunks, reason } = parse(&body)?;
    let answer = match (answer, hunks) {
        (Choice::Yes, Some(kept)) => Answer::Hunks(kept),
        (_, Some(_)) => return Err(ApiError::invalid("`hunks` goes only with the answer yes")),
        (Choice::Yes, None) => Answer::Once,
        (Choice::Always, None) => Answer::Always,
        (Choice::No, None) => Answer::No(reason.filter(|reason| !reason.trim().is_empty())),
    };
    server.setup.queue.answer(&id, question, answer)?;
    show(State(server), Path(id)).await
}

pub(super) async fn cancel(State(server): Shared, Path(id): Path<String>) -> Reply<TaskDetail> {
    Ok(Json(server.setup.queue.cancel(&id)?.into()))
}

pub(super) async fn diff(State(server): Shared, Path(id): Path<String>) -> Reply<TaskDiff> {
    let queue = server.setup.queue.clone();
    let work = move || Ok(TaskDiff { diff: queue.diff(&id)?, steps: queue.steps_in_force(&id)?.1 });
    blocking(Box::new(work)).await
}

pub(super) async fn revert(State(server): Shared, Path(id): Path<String>) -> Reply<Reverted> {
    blocking(Box::new(move || Ok(server.setup.queue.revert(&id)?))).await
}

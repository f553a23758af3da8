//! The webhooks. They take no credential of ours: each service proves itself in its own way.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use serde::Serialize;
use serde_json::Value;

use super::{Gateway, Service, signature};
use crate::platform::time::now;
use crate::server::access::is_same_secret;

type Refused = (StatusCode, Json<Refusal>);
type Answer<T> = Result<Json<T>, Refused>;

#[derive(Serialize)]
struct Refusal {
    detail: String,
}

#[derive(Serialize)]
struct Receipt {
    ok: bool,
}

/// GitHub shows it in the webhook's list of deliveries.
#[derive(Serialize)]
struct GithubReceipt {
    ok: bool,
    #[serde(rename = "evento")]
    event: String,
    #[serde(rename = "tarea_id")]
    task: Option<String>,
    ignored: Option<&'static str>,
}

impl Gateway {
    pub fn routes(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/webhook/discord", post(discord))
            .route("/webhook/telegram", post(telegram))
            .route("/webhook/github", post(github))
            .route("/api/github/webhook", post(github))
            .with_state(self.clone())
    }
}

async fn discord(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
    body: Bytes,
) -> Answer<Value> {
    let key = &gateway.discord.as_ref().ok_or_else(|| not_set_up(Service::Discord))?.key;
    let (signed, at) =
        (header(&headers, "x-signature-ed25519"), header(&headers, "x-signature-timestamp"));
    require(signature::is_from_discord(key, signed, at, &body, now()))?;
    gateway.hear_discord(&parse(&body)?).map(Json).ok_or_else(malformed)
}

async fn telegram(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
    body: Bytes,
) -> Answer<Receipt> {
    let secret = &gateway.telegram().ok_or_else(|| not_set_up(Service::Telegram))?.secret;
    let offered = header(&headers, "x-telegram-bot-api-secret-token");
    require(is_same_secret(secret.as_bytes(), offered.as_bytes()))?;
    gateway.hear_telegram(&parse(&body)?).await;
    Ok(Json(Receipt { ok: true }))
}

async fn github(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
    body: Bytes,
) -> Answer<GithubReceipt> {
    let secret = gateway.account(Service::Github).and_then(|it| it.get("webhook_secret"));
    let secret = secret.ok_or_else(|| not_set_up(Service::Github))?;
    let signed = match header(&headers, "x-hub-signature-256") {
        "" => header(&headers, "x-hub-signature"),
        stronger => stronger,
    };
    require(signature::is_from_github(secret, signed, &body))?;
    // A form is what GitHub's page for adding a webhook proposes.
    let form = body.starts_with(b"payload=").then(|| url::form_urlencoded::parse(&body).next());
    let payload = match form.flatten() {
        Some((_, json)) => parse(json.as_bytes())?,
        None => parse(&body)?,
    };
    let event = header(&headers, "x-github-event");
    let heard = gateway.hear_github(event, &payload).await;
    let (ignored, task) = (heard.as_ref().err().copied(), heard.ok().flatten());
    Ok(Json(GithubReceipt { ok: true, event: event.into(), task, ignored }))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn parse(body: &[u8]) -> Result<Value, Refused> {
    serde_json::from_slice(body).ok().filter(Value::is_object).ok_or_else(malformed)
}

fn require(is_signed: bool) -> Result<(), Refused> {
    let wrong = || refuse(StatusCode::UNAUTHORIZED, "the signature is missing, wrong or too old");
    is_signed.then_some(()).ok_or_else(wrong)
}

fn malformed() -> Refused {
    refuse(StatusCode::BAD_REQUEST, "the body is not what this service sends")
}

fn not_set_up(service: Service) -> Refused {
    refuse(StatusCode::SERVICE_UNAVAILABLE, &service.not_set_up().message)
}

fn refuse(status: StatusCode, detail: &str) -> Refused {
    (status, Json(Refusal { detail: detail.into() }))
}

//! The memory's inbox, the skills and the curator.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::error::{ApiError, parse};
use super::responses::{Curator, Inbox, Proposal, Skills};
use super::{Reply, Server, Shared};
use crate::memory::{Memory, Review, ReviewItem, ReviewRecord, review_hash};
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::session::Session;

const MOST_PENDING: usize = 200;
const HOURS: std::ops::RangeInclusive<f64> = 0.001..=8760.0;

pub(super) async fn inbox(State(server): Shared) -> Reply<Inbox> {
    let with_hash = |memory: Memory| Proposal { hash: review_hash([(&memory, true)]), memory };
    let list = move |session: &Session| {
        let pending = session.memory().inbox(MOST_PENDING)?;
        Ok(Inbox { items: pending.into_iter().map(with_hash).collect() })
    };
    server.consult(list).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Decision {
    approve: bool,
    hash: String,
}

pub(super) async fn review(
    State(server): Shared,
    Path(id): Path<i64>,
    body: Bytes,
) -> Reply<ReviewRecord> {
    let Decision { approve, hash } = parse(&body)?;
    let decide = move |session: &Session| {
        let memory = session.memory().get(id).map_err(|it| ApiError::missing(it.to_string()))?;
        if review_hash([(&memory, true)]) != hash {
            Err(Problem::failed("that memory has changed").hint("look at the inbox again"))?;
        }
        let (items, hash) = (&[ReviewItem { id, approve }], &review_hash([(&memory, approve)]));
        Ok(session.memory().review(&Review { items, hash, reviewer: "server", reason: "" })?)
    };
    server.consult(decide).await
}

#[derive(Deserialize)]
pub(super) struct Which {
    #[serde(default, alias = "archivados")]
    retired: String,
}

pub(super) async fn skills(State(server): Shared, Query(which): Query<Which>) -> Reply<Skills> {
    let with_retired = ["1", "true", "yes", "on"].contains(&which.retired.to_lowercase().as_str());
    let list = move |session: &Session| {
        let found = session.skills().found.iter();
        let skills: Vec<_> =
            found.filter(|it| with_retired || !it.record.retired).cloned().collect();
        Ok(Skills { total: skills.len(), skills })
    };
    server.consult(list).await
}

#[derive(Deserialize)]
struct Order {
    #[serde(alias = "accion")]
    action: String,
    #[serde(alias = "intervalo_horas")]
    interval_hours: Option<f64>,
}

pub(super) async fn daemon(State(server): Shared, body: Bytes) -> Reply<Curator> {
    let Order { action, interval_hours } = parse(&body)?;
    let hours = Some(interval_hours.unwrap_or(168.0)).filter(|hours| HOURS.contains(hours));
    let hours = hours.ok_or_else(|| ApiError::invalid("the interval is 0.001 to 8760 hours"))?;
    let mut curator = server.curator.locked();
    match action.as_str() {
        "status" | "estado" => {}
        "stop" | "detener" => *curator = None,
        "start" | "iniciar" => {
            let stop = CancellationToken::new();
            let rounds = curate(server.clone(), Duration::from_secs_f64(hours * 3600.0));
            tokio::spawn(stop.clone().run_until_cancelled_owned(rounds));
            *curator = Some(stop.drop_guard());
        }
        _ => return Err(ApiError::invalid("the action is one of status, start and stop")),
    }
    Ok(Json(Curator { action, is_running: curator.is_some() }))
}

async fn curate(server: Arc<Server>, pause: Duration) {
    let round = |session: &Session| {
        if session.memory().curator_state()?.is_enabled() {
            session.memory().curate(session.skills())?;
        }
        Ok(())
    };
    loop {
        if let Err(ApiError(_, problem)) = server.clone().consult(round).await {
            (server.setup.notice)(format!("the curator failed: {problem}"));
        }
        tokio::time::sleep(pause).await;
    }
}

//! The REST API. `openapi.yaml` describes it.
//!
//! Invariant: a caller chooses a task's words and a folder inside the workspace root, and never a
//! command or a setting of the sandbox.

pub mod access;
mod error;
mod files;
mod guard;
mod key;
mod memory;
mod openapi;
pub mod page;
mod project;
mod responses;
mod root;
mod tasks;

use std::sync::{Arc, Mutex};

use axum::extract::{DefaultBodyLimit, State};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router, middleware};
use serde_json::Map;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use guard::is_private;
pub use key::{Key, SHORTEST_KEY};
pub use root::Root;

use crate::queue::Queue;
use crate::session::{Attendance, Notice, Session};
use crate::tools::Gate;
use access::Site;
use error::ApiError;
use responses::Health;

const LARGEST_BODY: usize = 8 << 20;

pub struct Setup {
    pub queue: Queue,
    pub root: Root,
    pub key: Key,
    pub site: Site,
    pub with_page: bool,
    /// `--auto`: no task asks, whatever its caller wishes.
    pub never_asks: bool,
    pub notice: Notice,
}

struct Server {
    setup: Setup,
    failures: guard::Failures,
    curator: Mutex<Option<DropGuard>>,
    /// The graph takes every core, so one is drawn at a time.
    drawing: Mutex<()>,
}

type Shared = State<Arc<Server>>;
type Reply<T> = Result<Json<T>, ApiError>;

fn routes() -> Vec<(&'static str, MethodRouter<Arc<Server>>)> {
    vec![
        ("/health", get(health)),
        ("/openapi.json", get(async || Json(openapi::document()))),
        ("/api/v1/health", get(health)),
        ("/api/v1/session", post(guard::sign_in)),
        ("/api/v1/query", post(tasks::query)),
        ("/api/v1/plan", post(tasks::plan).get(project::plan)),
        ("/api/v1/chat", post(tasks::chat)),
        ("/api/v1/tasks", get(tasks::list)),
        ("/api/v1/tasks/{id}", get(tasks::show)),
        ("/api/v1/tasks/{id}/events", get(tasks::events)),
        ("/api/v1/tasks/{id}/approve", post(tasks::approve)),
        ("/api/v1/tasks/{id}/cancel", post(tasks::cancel)),
        ("/api/v1/tasks/{id}/diff", get(tasks::diff)),
        ("/api/v1/tasks/{id}/revert", post(tasks::revert)),
        ("/api/v1/project", get(project::about)),
        ("/api/v1/verdict", get(project::verdict)),
        ("/api/v1/graph", get(project::graph)),
        ("/api/v1/steps", get(project::steps)),
        ("/api/v1/steps/{id}/diff", get(project::diff)),
        ("/api/v1/steps/{id}/revert", post(project::revert)),
        ("/api/v1/files", get(files::list)),
        ("/api/v1/file", get(files::read).put(files::write)),
        ("/api/v1/search", get(files::search)),
        ("/api/v1/inbox", get(memory::inbox)),
        ("/api/v1/inbox/{id}", post(memory::review)),
        ("/api/v1/skills", get(memory::skills)),
        ("/api/v1/daemon", post(memory::daemon)),
    ]
}

/// Every path of the API.
pub fn paths() -> Vec<&'static str> {
    routes().into_iter().map(|(path, _)| path).collect()
}

/// Serves until `stop`, then interrupts the tasks that run. `webhooks` check their own callers.
pub async fn serve(
    listener: TcpListener,
    setup: Setup,
    webhooks: Router,
    stop: CancellationToken,
) -> std::io::Result<()> {
    let server = Arc::new(Server {
        setup,
        failures: guard::Failures::default(),
        curator: Mutex::default(),
        drawing: Mutex::default(),
    });
    let mut router =
        routes().into_iter().fold(Router::new(), |router, (path, them)| router.route(path, them));
    if server.setup.with_page {
        for path in page::paths() {
            router = router.route(&path.clone(), get(async move || page::file(&path)));
        }
    }
    let router = router
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .layer(middleware::from_fn_with_state(server.clone(), guard::admit))
        .with_state(server.clone());
    let outcome = tokio::select! {
        outcome = crate::platform::inbound::serve(listener, webhooks.merge(router), std::future::pending()) => outcome,
        () = key::watch(&server.setup) => Ok(()),
        () = stop.cancelled() => Ok(()),
    };
    server.setup.queue.close().await;
    outcome
}

async fn health() -> Json<Health> {
    Json(Health { state: "ok", service: "snapcontext", version: env!("CARGO_PKG_VERSION") })
}

impl Server {
    /// The settings are read again each time, as they are for a task.
    fn by_hand(&self, purpose: &str) -> Result<Gate, ApiError> {
        let Setup { queue, root, notice, .. } = &self.setup;
        let project = queue.options().project(root.project(), &Map::new())?;
        Ok(crate::run::open_by_hand(project, purpose, Attendance::Auto, notice.clone())?)
    }

    /// Answers from the served project, off the server's thread.
    async fn consult<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(&Session) -> Result<T, ApiError> + Send + 'static,
    ) -> Reply<T> {
        blocking(Box::new(move || work(&self.by_hand("the server")?.session().clone()))).await
    }
}

async fn blocking<T: Send + 'static>(
    work: Box<dyn FnOnce() -> Result<T, ApiError> + Send>,
) -> Reply<T> {
    tokio::task::spawn_blocking(work).await.map_err(ApiError::internal)?.map(Json)
}

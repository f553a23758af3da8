//! One configured server: started at its first use, and again after it fails.
//!
//! Invariant: a request is sent once. One that was lost may have run, so only the next one goes
//! to the new connection.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use rmcp::ServiceError;
use rmcp::model::ProtocolVersion;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::connection::{Connection, Greeting, Refusal, needs_login};
use super::names::Naming;
use super::stdio::Log;
use super::{Catalog, Definition, Reply, Request, http};
use crate::config::Project;
use crate::platform::locked::Locked;
use crate::platform::log::LogError;

/// For a server that let a call time out to show that it is only slow.
const SIGN_OF_LIFE: Duration = Duration::from_secs(2);
/// For the notice of a cancelled call to be written, before the connection may be closed.
const TIME_TO_CANCEL: Duration = Duration::from_millis(50);

type Start = Shared<BoxFuture<'static, Result<Arc<Connection>, String>>>;

pub struct Server {
    pub definition: Definition,
    pub naming: Naming,
    project: Project,
    cache: PathBuf,
    log: Log,
    state: Mutex<State>,
    closed: CancellationToken,
}

struct State {
    catalog: Option<Arc<Catalog>>,
    start: Option<Start>,
    /// Why the last start failed.
    failure: Option<String>,
}

impl Server {
    pub(super) fn new(definition: Definition, naming: Naming, project: &Project) -> Self {
        let folder = project.home.writable().join("cache").join("mcp");
        let cache = folder.join(format!("{}.json", definition.fingerprint));
        let catalog = Catalog::load(&cache).map(Arc::new);
        Self {
            definition,
            naming,
            cache,
            project: project.clone(),
            log: Log::default(),
            state: Mutex::new(State { catalog, start: None, failure: None }),
            closed: CancellationToken::new(),
        }
    }

    /// What it offered when last asked, in this run or an earlier one.
    pub fn catalog(&self) -> Option<Arc<Catalog>> {
        self.state().catalog.clone()
    }

    pub fn failure(&self) -> Option<String> {
        self.state().failure.clone()
    }

    /// Whether [`Self::catalog`] is unknown, or known to have changed.
    pub fn needs_asking(&self) -> bool {
        let state = self.state();
        let live = state.start.as_ref().and_then(Shared::peek).and_then(|it| it.as_ref().ok());
        state.catalog.is_none() || live.is_some_and(|it| it.outdated.load(Ordering::Relaxed))
    }

    /// What it offers now. A start goes on even if the caller stops waiting.
    pub async fn ask_catalog(self: &Arc<Self>) -> Result<Arc<Catalog>, String> {
        let connection = self.connection().await?;
        if connection.outdated.load(Ordering::Relaxed) {
            // The last list stands if there is no new one.
            let learned = timeout(self.definition.start_timeout, self.learn(&connection)).await;
            learned.map(|answer| answer.log_error()).log_error();
        }
        Ok(self.catalog().unwrap_or_default())
    }

    pub async fn send(
        self: &Arc<Self>,
        request: Request,
        cancel: &CancellationToken,
    ) -> Result<Reply, String> {
        let connection = cancel.run_until_cancelled(self.connection()).await;
        let connection = connection.ok_or("not run: the run was interrupted")??;
        let limit = self.definition.call_timeout;
        let answer = timeout(limit, Box::pin(connection.send(request)));
        let mut reply = match cancel.run_until_cancelled(answer).await {
            Some(Ok(Ok(reply))) => reply,
            Some(Ok(Err(error))) => return Err(self.says(&self.fault(&connection, &error))),
            Some(Err(_)) => {
                let is_alive =
                    matches!(timeout(SIGN_OF_LIFE, self.learn(&connection)).await, Ok(Ok(())));
                if !is_alive {
                    self.retire(&connection).await;
                }
                return Err(self.says(&format!(
                    "did not answer in {} s (its call_timeout); the call was cancelled, and may have run",
                    limit.as_secs()
                )));
            }
            None => {
                tokio::time::sleep(TIME_TO_CANCEL).await;
                return Err("interrupted: the call was cancelled, and may have run".into());
            }
        };
        reply.text = self.definition.redactor.redact(&reply.text).into_owned();
        Ok(reply)
    }

    /// Ends a connection that hangs, so that it changes nothing after its step is recorded.
    async fn retire(&self, connection: &Connection) {
        connection.broken.store(true, Ordering::Relaxed);
        connection.close().await;
    }

    fn fault(&self, connection: &Connection, error: &ServiceError) -> String {
        let lost = |cause: String| {
            connection.broken.store(true, Ordering::Relaxed);
            cause
        };
        match error {
            _ if error.is_authorization_required() || error.auth_challenge().is_some() => {
                lost(needs_login(&self.definition.name))
            }
            ServiceError::McpError(error) => format!("answered with an error: {}", error.message),
            ServiceError::TransportClosed => lost(self.log.explain(
                "stopped; the call may have run, and the next one starts the server again",
            )),
            ServiceError::TransportSend(error) => lost(self.log.explain(&format!(
                "was lost: {}; the call may have run, and the next one connects again",
                http::root_cause(&*error.error)
            ))),
            other => format!("gave an answer that cannot be used: {other}"),
        }
    }

    fn connection(self: &Arc<Self>) -> Start {
        let mut state = self.state();
        let is_good = |start: &Start| {
            // Only a poll lets the shared future see that its task has finished.
            let outcome = start.clone().now_or_never();
            outcome.is_none_or(|outcome| outcome.is_ok_and(|it| it.is_usable()))
        };
        if let Some(start) = state.start.clone().filter(is_good) {
            return start;
        }
        let server = self.clone();
        let task = tokio::spawn(async move {
            let Definition { name, shown, .. } = &server.definition;
            tracing::info!("MCP server `{name}` starting: {shown}");
            let started = server.closed.run_until_cancelled(server.start()).await;
            let started = started.unwrap_or(Err("was closed".into()));
            let started = started.map(Arc::new).map_err(|fault| server.says(&fault));
            if started.is_ok() {
                tracing::info!("MCP server `{name}` is ready");
            }
            server.state().failure = started.as_ref().err().cloned();
            started
        });
        let start = task.map(|joined| joined.map_err(|error| error.to_string())?).boxed().shared();
        state.start.insert(start).clone()
    }

    async fn start(&self) -> Result<Connection, String> {
        let limit = self.definition.start_timeout;
        let attempt = async {
            let connection = Box::pin(self.greet()).await?;
            self.learn(&connection).await.map_err(|error| self.fault(&connection, &error))?;
            Ok(connection)
        };
        timeout(limit, attempt).await.unwrap_or_else(|_| {
            let seconds = limit.as_secs();
            Err(self.log.explain(&format!("did not start in {seconds} s (its start_timeout)")))
        })
    }

    /// Some older servers crash at a method that they do not know, and others ignore it.
    async fn greet(&self) -> Result<Connection, String> {
        let newest = ProtocolVersion::LATEST.to_string();
        let greetings = match self.catalog() {
            Some(known) if known.protocol != newest => [Greeting::Initialize, Greeting::Discover],
            _ => [Greeting::Discover, Greeting::Initialize],
        };
        let mut fault = String::new();
        for greeting in greetings {
            match Connection::open(&self.definition, &self.project, greeting, &self.log).await {
                Ok(connection) => return Ok(connection),
                Err(Refusal::Handshake(cause)) => fault = self.log.explain(&cause),
                Err(Refusal::Final(cause)) => return Err(cause),
            }
        }
        Err(fault)
    }

    async fn learn(&self, connection: &Connection) -> Result<(), ServiceError> {
        let catalog = connection.catalog().await?;
        if self.catalog().as_deref() != Some(&catalog) {
            catalog.save(&self.cache);
            self.state().catalog = Some(Arc::new(catalog));
        }
        Ok(())
    }

    pub(super) async fn close(&self) {
        self.closed.cancel();
        let Some(start) = self.state().start.take() else { return };
        if let Ok(connection) = start.await {
            connection.close().await;
        }
    }

    fn says(&self, fault: &str) -> String {
        let Definition { name, redactor, .. } = &self.definition;
        let message = redactor.redact(&format!("the MCP server `{name}` {fault}")).into_owned();
        tracing::warn!("{message}");
        message
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.locked()
    }
}

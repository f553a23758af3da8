//! One live session with a server, in either generation of the protocol.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, GetPromptRequestParams,
    Implementation, PaginatedRequestParams, ProtocolVersion, ReadResourceRequestParams,
    SubscriptionFilter,
};
use rmcp::service::{ClientInitializeError, NotificationContext, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{AuthClient, StreamableHttpClientTransport};
use rmcp::{
    ClientCacheConfig, ClientHandler, ClientLifecycleMode, ClientServiceExt, Peer, RoleClient,
    ServiceError,
};
use serde_json::{Map, Value, json};
use tokio::sync::RwLock;

use super::stdio::{Log, Process};
use super::{Catalog, Definition, Reply, Transport, http, login};
use crate::config::Project;
use crate::platform::log::LogError;

const MOST_PAGES: usize = 500;
const TIME_TO_CLOSE: Duration = Duration::from_secs(1);

pub enum Request {
    Call { tool: String, arguments: Map<String, Value> },
    Prompt { name: String, arguments: Map<String, Value> },
    Read { uri: String },
    Resources,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Greeting {
    /// `server/discover`, and `initialize` if the server does not know that.
    Discover,
    Initialize,
}

pub(super) enum Refusal {
    /// The other greeting may do better.
    Handshake(String),
    Final(String),
}

#[derive(Clone, Copy)]
enum List {
    Tools,
    Prompts,
    Resources,
    Templates,
}

pub(super) struct Connection {
    service: RwLock<RunningService<RoleClient, Listener>>,
    peer: Peer<RoleClient>,
    process: Option<Process>,
    /// The server has said that its lists changed.
    pub outdated: Arc<AtomicBool>,
    pub broken: AtomicBool,
}

/// The SDK answers pings, and declines sampling and elicitation.
struct Listener(Arc<AtomicBool>);

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let us = Implementation::new("snapcontext", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), us)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.store(true, Ordering::Relaxed);
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Connection {
    pub async fn open(
        definition: &Definition,
        project: &Project,
        greeting: Greeting,
        log: &Log,
    ) -> Result<Self, Refusal> {
        let outdated = Arc::new(AtomicBool::new(false));
        let listener = Listener(outdated.clone());
        let mode = match greeting {
            Greeting::Discover => ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::LATEST],
                legacy_version: None,
            },
            Greeting::Initialize => ClientLifecycleMode::Initialize,
        };
        let mut process = None;
        let greeted = match &definition.transport {
            Transport::Stdio(program) => {
                let (started, pipes) =
                    Process::start(&definition.name, program, log).map_err(Refusal::Final)?;
                process = Some(started);
                Box::pin(listener.serve_with_lifecycle(pipes, mode)).await
            }
            Transport::Http(remote) => {
                let client = http::client(&remote.url, &project.settings.model);
                let client = client.map_err(Refusal::Final)?;
                let config = StreamableHttpClientTransportConfig::with_uri(remote.url.as_str())
                    .custom_headers(remote.headers.clone());
                match login::resume(&project.home, &remote.url).await.map_err(Refusal::Final)? {
                    Some(manager) => {
                        let client = AuthClient::new(client, manager);
                        let transport = StreamableHttpClientTransport::with_client(client, config);
                        Box::pin(listener.serve_with_lifecycle(transport, mode)).await
                    }
                    None => {
                        let transport = StreamableHttpClientTransport::with_client(client, config);
                        Box::pin(listener.serve_with_lifecycle(transport, mode)).await
                    }
                }
            }
        };
        let service = match greeted {
            Ok(service) => service,
            Err(error) => {
                if let Some(process) = &process {
                    process.wait_briefly().await;
                }
                return Err(refusal(&error, &definition.name));
            }
        };
        let peer = service.peer().clone();
        // A stale list must not pass for the answer of a server that has gone.
        peer.set_response_cache_config(ClientCacheConfig::disabled()).await;
        let broken = AtomicBool::new(false);
        let connection = Self { service: RwLock::new(service), peer, process, outdated, broken };
        connection.follow_changes();
        Ok(connection)
    }

    /// The stateless revisions send notices only to those who ask.
    fn follow_changes(&self) {
        let is_stateless =
            self.peer.peer_info().is_some_and(|it| !it.protocol_version.has_initialize());
        if !is_stateless || self.info()["capabilities"]["tools"]["listChanged"] != true {
            return;
        }
        let (peer, outdated) = (self.peer.clone(), self.outdated.clone());
        tokio::spawn(async move {
            let wanted = SubscriptionFilter::builder().tools_list_changed().prompts_list_changed();
            let Ok(mut notices) = peer.listen(wanted.build()).await else { return };
            while let Ok(Some(_)) = notices.next().await {
                outdated.store(true, Ordering::Relaxed);
            }
        });
    }

    fn info(&self) -> Value {
        self.peer.peer_info().map_or(Value::Null, |info| {
            json!({
                "protocolVersion": info.protocol_version,
                "capabilities": info.capabilities,
                "instructions": info.instructions,
            })
        })
    }

    pub fn is_usable(&self) -> bool {
        !self.broken.load(Ordering::Relaxed)
            && !self.peer.is_transport_closed()
            && !self.process.as_ref().is_some_and(Process::has_ended)
    }

    pub async fn catalog(&self) -> Result<Catalog, ServiceError> {
        self.outdated.store(false, Ordering::Relaxed);
        let tools = self.list(List::Tools).await?;
        // Many servers announce prompts and resources that they then fail to list.
        let prompts = self.list(List::Prompts).await.unwrap_or_default();
        let mut has_resources = false;
        for kind in [List::Resources, List::Templates] {
            has_resources =
                has_resources || self.page(kind, None).await.is_ok_and(|it| !it.0.is_empty());
        }
        Ok(Catalog::new(&self.info(), &tools, &prompts, has_resources))
    }

    /// Dropping the future tells the server that the request is cancelled.
    pub async fn send(&self, request: Request) -> Result<Reply, ServiceError> {
        let service = self.service.read().await;
        Ok(match request {
            Request::Call { tool, arguments } => {
                let call = CallToolRequestParams::new(tool).with_arguments(arguments);
                Reply::of_call(&json!(service.call_tool(call).await?))
            }
            Request::Prompt { name, arguments } => {
                let wanted = GetPromptRequestParams::new(name).with_arguments(arguments);
                Reply::of_prompt(&json!(service.get_prompt(wanted).await?))
            }
            Request::Read { uri } => {
                let wanted = ReadResourceRequestParams::new(uri);
                Reply::of_resource(&json!(service.read_resource(wanted).await?))
            }
            Request::Resources => {
                let templates = self.list(List::Templates).await.unwrap_or_default();
                Reply::of_listing(&[self.list(List::Resources).await?, templates].concat())
            }
        })
    }

    async fn list(&self, kind: List) -> Result<Vec<Value>, ServiceError> {
        let (mut all, mut cursors, mut cursor) = (Vec::new(), HashSet::new(), None);
        loop {
            let (items, next) = self.page(kind, cursor).await?;
            all.extend(items);
            cursor = next.filter(|next| !next.is_empty() && cursors.insert(next.clone()));
            if cursor.is_none() || cursors.len() >= MOST_PAGES {
                return Ok(all);
            }
        }
    }

    async fn page(
        &self,
        kind: List,
        cursor: Option<String>,
    ) -> Result<(Vec<Value>, Option<String>), ServiceError> {
        let capabilities = &self.info()["capabilities"];
        let announces = |name: &str| capabilities[name].is_object();
        let at = Some(PaginatedRequestParams::default().with_cursor(cursor));
        let (mut page, key) = match kind {
            // Hand-made servers often have tools and announce nothing.
            List::Tools
                if announces("tools") || !announces("prompts") && !announces("resources") =>
            {
                (json!(self.peer.list_tools(at).await?), "tools")
            }
            List::Prompts if announces("prompts") => {
                (json!(self.peer.list_prompts(at).await?), "prompts")
            }
            List::Resources if announces("resources") => {
                (json!(self.peer.list_resources(at).await?), "resources")
            }
            List::Templates if announces("resources") => {
                (json!(self.peer.list_resource_templates(at).await?), "resourceTemplates")
            }
            _ => return Ok((Vec::new(), None)),
        };
        let items = page[key].as_array_mut().map(std::mem::take).unwrap_or_default();
        Ok((items, page["nextCursor"].as_str().map(String::from)))
    }

    pub async fn close(&self) {
        let goodbye = async { self.service.write().await.close().await };
        tokio::time::timeout(TIME_TO_CLOSE, goodbye).await.log_error();
        if let Some(process) = &self.process {
            process.end().await;
        }
    }
}

pub(super) fn needs_login(server: &str) -> String {
    format!(
        "needs a login or refused its key; run `snapcontext mcp login {server}`, \
         or correct its headers"
    )
}

fn refusal(error: &ClientInitializeError, server: &str) -> Refusal {
    if error.is_authorization_required() || error.auth_challenge().is_some() {
        return Refusal::Final(needs_login(server));
    }
    Refusal::Handshake(match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => {
            return refusal(fallback, server);
        }
        ClientInitializeError::ConnectionClosed(_) => "stopped before it answered".into(),
        ClientInitializeError::TransportError { error, .. } => {
            format!("cannot be reached: {}", http::root_cause(&*error.error))
        }
        ClientInitializeError::NoCompatibleProtocolVersion { server_supported, .. } => {
            format!("speaks only unknown protocol revisions: {}", json!(server_supported))
        }
        other => format!("did not answer as an MCP server: {}", http::root_cause(other)),
    })
}

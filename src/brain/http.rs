//! Streamable HTTP, for a team. Each request stands alone, and its token decides its role.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;

use super::protocol::Server;
use super::{Brain, Role};
use crate::config::Project;
use crate::platform::problem::Problem;
use crate::server::access::{Credential, Site, offered_credential};

const LARGEST_REQUEST: usize = 8 << 20;
/// What calls under way are given once the server is told to stop.
const GRACE: Duration = Duration::from_secs(3);

pub struct Doors {
    site: Site,
    by_role: Vec<(Credential, StreamableHttpService<Server, NeverSessionManager>)>,
}

pub fn token_file(project: &Project, role: Role) -> PathBuf {
    project.home.project_data(&project.root).join("brain").join(format!("{}.token", role.name()))
}

impl Doors {
    /// Makes the tokens that do not exist yet.
    pub fn open(brain: &Arc<Brain>, site: Site) -> Result<Self, Problem> {
        let door = |role| {
            let server = Server { brain: brain.clone(), role, is_remote: true };
            // `Site` checks the Host, and knows the names that the user allowed.
            let config = StreamableHttpServerConfig::default()
                .disable_allowed_hosts()
                .with_legacy_session_mode(false)
                .with_json_response(true)
                .with_max_request_body_bytes(LARGEST_REQUEST);
            let service =
                StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config);
            Ok((Credential::stored_in(&token_file(brain.project(), role))?, service))
        };
        let by_role = Role::WITH_TOKENS.into_iter().map(door).collect::<Result<_, Problem>>()?;
        Ok(Self { site, by_role })
    }

    /// Until the brain's session is cancelled.
    pub async fn serve(self, brain: &Brain, listener: TcpListener) -> std::io::Result<()> {
        let routes = Router::new().route("/mcp", any(admit)).route("/mcp/{project}", any(admit));
        let cancel = brain.session().turn.cancel.clone();
        let routes = routes.with_state(Arc::new(self));
        let serving =
            crate::platform::inbound::serve(listener, routes, cancel.clone().cancelled_owned());
        tokio::select! {
            outcome = serving => outcome,
            () = async { cancel.cancelled().await; tokio::time::sleep(GRACE).await } => Ok(()),
        }
    }
}

async fn admit(State(doors): State<Arc<Doors>>, request: Request) -> Response {
    if let Some(objection) = doors.site.objection(request.headers()) {
        return (StatusCode::FORBIDDEN, objection).into_response();
    }
    let offered = offered_credential(request.headers()).unwrap_or_default();
    match doors.by_role.iter().find(|(credential, _)| credential.admits(offered)) {
        Some((_, service)) => service.handle(request).await.into_response(),
        None => {
            let advice = "send a bearer token; `snapcontext mcp status` says where they are kept";
            (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], advice)
                .into_response()
        }
    }
}

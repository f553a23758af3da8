//! The Agent Client Protocol: each of the editor's sessions is a chat.
//!
//! A session's id is that of its stored conversation, so the terminal can go on with it too.

mod auth;
mod calls;
mod choices;
pub mod diffs;
mod modes;
mod prompt;
mod relay;
mod servers;
mod session;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, ClientNotification, ClientRequest, ContentChunk, Implementation,
    InitializeResponse, ListSessionsResponse, LoadSessionResponse, McpCapabilities,
    NewSessionResponse, PromptCapabilities, SessionCapabilities, SessionCloseCapabilities,
    SessionId, SessionInfo, SessionListCapabilities, SessionNotification, SessionUpdate,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Agent, Client, Dispatch, Error, Stdio};
use serde_json::json;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use self::session::{Order, Running, Session};
use super::{Projects, with_hint};
use crate::agent::Conversations;
use crate::chat::Attended;
use crate::config::Project;
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;

type Message = agent_client_protocol::v1::Dispatch<ClientRequest, ClientNotification>;

/// Serves stdio until the editor closes it, or `stop` is cancelled.
pub async fn serve(
    projects: Projects,
    attended: Attended,
    stop: CancellationToken,
) -> Result<(), Problem> {
    let (inbox, mut messages) = mpsc::unbounded_channel();
    let (requests, notifications) = (inbox.clone(), inbox);
    let connection = Agent
        .v1()
        .on_receive_request(
            async move |request: ClientRequest, responder, connection| {
                requests.send((Dispatch::Request(request, responder), connection)).log_error();
                Ok(())
            },
            agent_client_protocol::on_receive_request!(),
        )
        .on_receive_notification(
            async move |notification: ClientNotification, connection| {
                notifications.send((Dispatch::Notification(notification), connection)).log_error();
                Ok(())
            },
            agent_client_protocol::on_receive_notification!(),
        )
        .connect_to(Stdio::new());
    let mut server = Server { projects, attended, sessions: HashMap::new() };
    let attend = async {
        while let Some((message, connection)) = messages.recv().await {
            server.take(message, connection).await;
        }
        std::future::pending().await
    };
    let ended = tokio::select! {
        biased;
        never = attend => never,
        ended = connection => ended,
        () = stop.cancelled() => Ok(()),
    };
    futures_util::future::join_all(server.sessions.into_values().map(Running::close)).await;
    ended.map_err(|error| Problem::failed(format!("the connection to the editor broke: {error}")))
}

struct Server {
    projects: Projects,
    attended: Attended,
    sessions: HashMap<SessionId, Running>,
}

impl Server {
    async fn take(&mut self, message: Message, connection: ConnectionTo<Client>) {
        match message {
            Dispatch::Request(request, responder) => {
                self.answer(request, responder, connection).await
            }
            Dispatch::Notification(ClientNotification::CancelNotification(cancel)) => {
                self.sessions.get(&cancel.session_id).inspect(|it| it.order(Order::Cancel));
            }
            _ => {}
        }
    }

    async fn answer(
        &mut self,
        request: ClientRequest,
        responder: Responder,
        connection: ConnectionTo<Client>,
    ) {
        let answer = match request {
            ClientRequest::InitializeRequest(hello) => {
                Ok(json!(introduction().auth_methods(auth::methods(&hello.client_capabilities))))
            }
            ClientRequest::AuthenticateRequest(request) => {
                let project = (self.projects)(".".as_ref());
                auth::authenticate(&request.method_id.0, project).await.map(|()| json!({}))
            }
            ClientRequest::NewSessionRequest(new) => {
                let editor = Editor { connection, session: Conversations::new_id().into() };
                let opened = self
                    .project(&new.cwd)
                    .and_then(|it| Session::new(it, self.attended, editor, &new.mcp_servers));
                return self.start(opened, responder, |session| {
                    json!(NewSessionResponse::new(session.id()).modes(session.modes()))
                });
            }
            ClientRequest::LoadSessionRequest(load) => {
                // It holds the lock on its conversation.
                self.close(&load.session_id).await;
                let editor = Editor { connection, session: load.session_id };
                let opened = self
                    .project(&load.cwd)
                    .and_then(|it| Session::load(it, self.attended, editor, &load.mcp_servers));
                return self.start(opened, responder, |session| {
                    json!(LoadSessionResponse::new().modes(session.modes()))
                });
            }
            ClientRequest::ListSessionsRequest(list) => {
                self.list(list.cwd).map(|it| json!(it)).map_err(|problem| error(&problem))
            }
            ClientRequest::CloseSessionRequest(close) => {
                match self.close(&close.session_id).await {
                    Some(()) => Ok(json!({})),
                    None => Err(unknown(&close.session_id)),
                }
            }
            ClientRequest::SetSessionModeRequest(set) => match self.sessions.get(&set.session_id) {
                Some(session) => return session.order(Order::SetMode(set.mode_id, responder)),
                None => Err(unknown(&set.session_id)),
            },
            ClientRequest::PromptRequest(prompt) => match self.sessions.get(&prompt.session_id) {
                Some(session) => return session.order(Order::Prompt(prompt.prompt, responder)),
                None => Err(unknown(&prompt.session_id)),
            },
            _ => Err(Error::method_not_found()),
        };
        responder.respond_with_result(answer).log_error();
    }

    fn project(&self, folder: &Path) -> Result<Project, Problem> {
        if !folder.is_absolute() {
            return Err(Problem::usage(format!("`cwd` must be absolute: {}", folder.display())));
        }
        (self.projects)(folder)
    }

    /// The editor hears of a session before it hears from it.
    fn start(
        &mut self,
        opened: Result<Session, Problem>,
        responder: Responder,
        describe: fn(&Session) -> serde_json::Value,
    ) {
        let answer = opened.as_ref().map(describe).map_err(error);
        responder.respond_with_result(answer).log_error();
        self.sessions.extend(opened.ok().map(|session| (session.id(), session.spawn())));
    }

    async fn close(&mut self, id: &SessionId) -> Option<()> {
        self.sessions.remove(id)?.close().await;
        Some(())
    }

    fn list(&self, folder: Option<PathBuf>) -> Result<ListSessionsResponse, Problem> {
        let project = (self.projects)(folder.as_deref().unwrap_or(".".as_ref()))?;
        let folder = folder.unwrap_or_else(|| project.root.clone());
        let headings = Conversations::of(&project).list().into_iter();
        let sessions = headings.map(|it| {
            SessionInfo::new(it.id.clone(), &folder).title(it.label()).updated_at(it.time)
        });
        Ok(ListSessionsResponse::new(sessions.collect()))
    }
}

fn introduction() -> InitializeResponse {
    let sessions = SessionCapabilities::new()
        .list(SessionListCapabilities::new())
        .close(SessionCloseCapabilities::new());
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .mcp_capabilities(McpCapabilities::new().http(true))
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .session_capabilities(sessions);
    let name = Implementation::new("snapcontext", env!("CARGO_PKG_VERSION")).title("SnapContext");
    InitializeResponse::new(ProtocolVersion::V1).agent_capabilities(capabilities).agent_info(name)
}

fn unknown(session: &SessionId) -> Error {
    let problem = Problem::usage(format!("there is no open session `{session}`"));
    error(&problem.hint("start one with session/new or session/load"))
}

fn error(problem: &Problem) -> Error {
    let mut error = if problem.exit() == Exit::Usage {
        Error::invalid_params()
    } else {
        Error::internal_error()
    };
    error.message = with_hint(problem);
    error
}

/// The editor's side of one session.
#[derive(Clone)]
struct Editor {
    connection: ConnectionTo<Client>,
    session: SessionId,
}

impl Editor {
    fn update(&self, update: SessionUpdate) {
        // An editor that has gone ends the server too.
        self.connection
            .send_notification(SessionNotification::new(self.session.clone(), update))
            .log_error();
    }

    fn chunk(&self, kind: fn(ContentChunk) -> SessionUpdate, text: String) {
        self.update(kind(ContentChunk::new(text.into())));
    }
}

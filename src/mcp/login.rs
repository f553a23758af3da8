//! OAuth for remote servers. The SDK runs the protocol; this keeps the tokens and hears the browser.
//!
//! Invariant: each address has a file of its own, so no login disturbs another, and a token goes
//! only to the address that it was given for.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use axum::extract::RawQuery;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, AuthorizationRequest,
    AuthorizationSession, CredentialRefreshGuard, CredentialStore, OAuthClientConfig,
    StoredCredentials,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use url::{Url, form_urlencoded};

use super::definition::Remote;
use crate::config::Home;
use crate::platform::atomic::write_private;
use crate::platform::digest;
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::policy::is_loopback;

const VERSION: u64 = 1;
const TIME_TO_LOG_IN: Duration = Duration::from_secs(300);

#[derive(Clone, Serialize, Deserialize)]
struct Login {
    version: u64,
    metadata: AuthorizationMetadata,
    client_id: String,
    client_secret: Option<String>,
    credentials: Option<StoredCredentials>,
}

/// Reads the file at each request, so that another process's login or refresh applies at once.
struct Store {
    file: PathBuf,
    login: Login,
}

fn file_of(home: &Home, url: &Url) -> PathBuf {
    home.path().join("mcp_logins").join(format!("{}.json", digest::short(url.as_str())))
}

/// A damaged file counts as no login, which the next one replaces.
fn read(file: &std::path::Path) -> Result<Option<Login>, String> {
    let saved: Value =
        serde_json::from_slice(&fs::read(file).unwrap_or_default()).unwrap_or_default();
    if saved["version"].as_u64().is_some_and(|version| version > VERSION) {
        return Err(format!("has a login from a newer snapcontext, in {}; update", file.display()));
    }
    Ok(serde_json::from_value(saved).ok())
}

impl Store {
    fn write(&self, credentials: Option<StoredCredentials>) -> Result<(), AuthError> {
        let bytes = serde_json::to_vec(&Login { credentials, ..self.login.clone() });
        bytes.map_err(io::Error::from).and_then(|it| write_private(&self.file, &it)).map_err(
            |error| {
                AuthError::InternalError(format!("cannot save {}: {error}", self.file.display()))
            },
        )
    }
}

#[async_trait::async_trait]
impl CredentialStore for Store {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(read(&self.file).map_err(AuthError::InternalError)?.and_then(|it| it.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.write(Some(credentials))
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.write(None)
    }

    /// A refresh token may be good for one use, which two runs must not both make.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.file.with_extension("lock");
        let lock = move || File::create(path).and_then(|lock| lock.lock().map(|()| lock));
        let lock = tokio::task::spawn_blocking(lock).await.ok().and_then(Result::ok);
        Ok(lock.map(CredentialRefreshGuard::new))
    }
}

/// What signs requests to `url`, if the user has logged in there.
pub(super) async fn resume(home: &Home, url: &Url) -> Result<Option<AuthorizationManager>, String> {
    let file = file_of(home, url);
    let Some(login) = read(&file)? else { return Ok(None) };
    let unusable = |error: AuthError| format!("has a login that cannot be used: {error}");
    let mut manager = AuthorizationManager::new(url.clone()).await.map_err(unusable)?;
    manager.set_metadata(login.metadata.clone());
    let mut client = OAuthClientConfig::new(&login.client_id, url.as_str());
    client.client_secret.clone_from(&login.client_secret);
    manager.configure_client(client).map_err(unusable)?;
    manager.set_credential_store(Store { file, login });
    Ok(Some(manager))
}

/// `show` gets the address that the user must open.
pub async fn log_in(home: &Home, remote: &Remote, show: &dyn Fn(&str)) -> Result<(), Problem> {
    let file = file_of(home, &remote.url);
    read(&file).map_err(|fault| Problem::failed(format!("the server {fault}")))?;
    let port = remote.oauth.callback_port;
    let listener = TcpListener::bind(("127.0.0.1", port)).await;
    let listening = listener.and_then(|it| Ok((it.local_addr()?, it)));
    let (address, listener) = listening
        .map_err(|error| Problem::failed(format!("cannot listen on port {port}: {error}")))?;
    let redirect = format!("http://{address}/callback");
    let session = begin(remote, file, &redirect).await.map_err(|error| {
        Problem::failed(format!("cannot begin the login: {error}")).hint(
            "a server that takes a key needs it under \"headers\"; \
             one that knows only its own clients needs \"oauth\": {\"clientId\": ...}",
        )
    })?;
    let link = Url::parse(session.get_authorization_url()).ok();
    let link = link
        .filter(|link| link.scheme() == "https" || link.scheme() == "http" && is_loopback(link));
    let link = link.ok_or_else(|| Problem::failed("the server's login page is not HTTPS"))?;
    show(link.as_str());

    let state = parameter(link.query().unwrap_or_default(), "state");
    let query = tokio::time::timeout(TIME_TO_LOG_IN, callback(listener, state)).await;
    let query = query.ok().flatten().ok_or_else(|| {
        Problem::failed("the browser did not come back in five minutes")
            .hint("open the address on this machine, or forward the port of its redirect_uri")
    })?;
    if let Some(error) = parameter(&query, "error") {
        let why = parameter(&query, "error_description").unwrap_or(error);
        return Err(Problem::failed(format!("the login was refused: {why}")));
    }
    let exchanged = session.handle_callback_url(&format!("{redirect}?{query}")).await;
    exchanged.map(drop).map_err(|error| Problem::failed(format!("the login failed: {error}")))
}

async fn begin(
    remote: &Remote,
    file: PathBuf,
    redirect: &str,
) -> Result<AuthorizationSession, AuthError> {
    let mut manager = AuthorizationManager::new(remote.url.clone()).await?;
    let metadata = manager.resolve_metadata().await?.metadata;
    manager.set_metadata(metadata.clone());
    let scopes = match &remote.oauth.scopes[..] {
        [] => manager.select_scopes(None, &[]),
        chosen => chosen.to_vec(),
    };
    // Registering here, and not in the session, yields the secret that a refresh will need.
    let (client_id, client_secret) = match &remote.oauth.client_id {
        Some(id) => (id.clone(), remote.oauth.client_secret.clone()),
        None => {
            let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
            let client = manager.register_client("SnapContext", redirect, &scopes).await?;
            (client.client_id, client.client_secret)
        }
    };
    let mut request = AuthorizationRequest::new(redirect)
        .with_scopes(scopes)
        .with_preregistered_client(&client_id);
    request.client_secret.clone_from(&client_secret);
    let login = Login { version: VERSION, metadata, client_id, client_secret, credentials: None };
    manager.set_credential_store(Store { file, login });
    AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)
}

/// The query of the first request that carries this login's `state`.
async fn callback(listener: TcpListener, state: Option<String>) -> Option<String> {
    let (sender, mut queries) = mpsc::channel(1);
    let answer = move |RawQuery(query): RawQuery| async move {
        match query.filter(|query| parameter(query, "state") == state) {
            Some(query) => {
                sender.try_send(query).log_error();
                "You can close this page and go back to the terminal."
            }
            None => "This is not the login that SnapContext is waiting for.",
        }
    };
    let routes = axum::Router::new().route("/callback", axum::routing::get(answer));
    tokio::spawn(axum::serve(listener, routes).into_future());
    queries.recv().await
}

fn parameter(query: &str, name: &str) -> Option<String> {
    form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name).map(|it| it.1.into())
}

/// Says whether there was a login to forget.
pub fn log_out(home: &Home, url: &Url) -> io::Result<bool> {
    match fs::remove_file(file_of(home, url)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        removed => removed.map(|()| true),
    }
}

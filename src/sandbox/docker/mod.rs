//! Docker and Podman, through their API.

mod container;
pub mod image;
pub mod strays;
#[cfg(target_os = "linux")]
pub mod toolchain;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use bollard::Docker;
use bollard::errors::Error;
use sha2::{Digest, Sha256};

use super::view::small_text;

const TIME_TO_ANSWER: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Engine {
    api: Docker,
    /// The engine's socket, which no container may see.
    socket: Option<PathBuf>,
}

impl Engine {
    /// An error names the true cause.
    pub async fn connect() -> Result<Self, String> {
        let address = address();
        let socket = address.strip_prefix("unix://").map(PathBuf::from);
        let wants_tls = env::var_os("DOCKER_TLS_VERIFY").is_some_and(|it| !it.is_empty());
        if address.starts_with("ssh://") || wants_tls && socket.is_none() {
            return Err(format!("{address} is a remote engine, which cannot mount this project"));
        }
        let unreachable = |error: Error| match (&error, cause_of(&error)) {
            (Error::SocketNotFoundError(path), _) => format!("there is no socket at {path}"),
            (_, Some(io::ErrorKind::PermissionDenied)) => {
                format!("you may not use {address} (permission denied)")
            }
            (_, Some(io::ErrorKind::ConnectionRefused)) => {
                format!("the engine at {address} is not running")
            }
            _ => format!("the engine at {address} failed: {}", describe(error)),
        };
        let api = Docker::connect_with_host(&address).map_err(unreachable)?;
        let answer = tokio::time::timeout(TIME_TO_ANSWER, api.ping()).await;
        answer
            .map_err(|_| format!("the engine at {address} does not answer"))?
            .map_err(unreachable)?;
        Ok(Self { api, socket })
    }

    /// A rootless engine's root is the user who runs it.
    async fn is_rootless(&self) -> bool {
        let options = self.api.info().await.ok().and_then(|info| info.security_options);
        options.unwrap_or_default().iter().any(|option| option.contains("rootless"))
    }
}

fn address() -> String {
    if let Some(named) = env::var("DOCKER_HOST").ok().filter(|named| !named.is_empty()) {
        return named;
    }
    if let Some(address) = of_context() {
        return address;
    }
    if cfg!(windows) {
        return "npipe:////./pipe/docker_engine".into();
    }
    let usual = Path::new("/var/run/docker.sock");
    let under = |folder: Option<PathBuf>, name| folder.map(|folder| folder.join(name));
    let runtime = env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
    let sockets = [
        under(runtime.clone(), "docker.sock"),
        Some(usual.to_owned()),
        under(env::home_dir(), ".docker/run/docker.sock"),
        under(runtime, "podman/podman.sock"),
        Some("/run/podman/podman.sock".into()),
    ];
    let found = sockets.into_iter().flatten().find(|socket| socket.exists());
    format!("unix://{}", found.as_deref().unwrap_or(usual).display())
}

/// The engine of the context that `docker context use` chose, as Colima and Docker Desktop do.
fn of_context() -> Option<String> {
    let named = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
    let read = |file: PathBuf| serde_json::from_str::<serde_json::Value>(&small_text(&file)?).ok();
    let folder = named("DOCKER_CONFIG").map(PathBuf::from);
    let folder = folder.or_else(|| Some(env::home_dir()?.join(".docker")))?;
    let chosen = || Some(read(folder.join("config.json"))?["currentContext"].as_str()?.to_owned());
    let name = named("DOCKER_CONTEXT").or_else(chosen)?;
    let hash = crate::platform::digest::hex(&Sha256::digest(name));
    let context = read(folder.join("contexts/meta").join(hash).join("meta.json"))?;
    // A remote engine cannot mount the project, while a local one may still be there.
    let address = context["Endpoints"]["docker"]["Host"].as_str()?;
    (address.starts_with("unix://") || address.starts_with("npipe://")).then(|| address.to_owned())
}

fn cause_of(error: &Error) -> Option<io::ErrorKind> {
    let mut chain = std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
    chain.find_map(|it| it.downcast_ref::<io::Error>()).map(io::Error::kind)
}

fn describe(error: Error) -> String {
    match error {
        Error::DockerResponseServerError { message, .. } => message,
        Error::DockerStreamError { error } => error,
        other => other.to_string(),
    }
}

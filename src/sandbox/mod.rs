//! Where commands run: in Docker, in the OS sandbox, or on the host.
//!
//! Invariant: a contained command runs contained or not at all. Nothing here falls back to the
//! host; only the caller can name that place, or the user declare the machine disposable.

mod choice;
mod command;
mod containment;
mod denial;
pub mod direct;
mod docker;
mod enclosure;
mod environment;
mod error;
#[cfg(target_os = "linux")]
mod fenced;
mod grants;
mod job;
#[cfg(target_os = "linux")]
mod link;
#[cfg(target_os = "linux")]
mod native;
mod output;
mod planted;
#[cfg(target_os = "linux")]
mod ports;
mod prelude;
pub(crate) mod process;
#[cfg(target_os = "linux")]
mod protocol;
mod running;
mod scratch;
mod seatbelt;
mod stand_in;
#[cfg(target_os = "linux")]
mod supervisor;
mod view;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

pub use choice::uses_an_image;
pub use command::{Command, Finished, Placement, Status, Stream};
use containment::Containment;
pub use denial::{Denial, doubtful_line};
use enclosure::Closing;
pub(crate) use environment::{looks_like_a_key, prepare_for_host, without_logins};
pub use error::SandboxError;
#[cfg(target_os = "linux")]
pub use fenced::apparmor_remedy;
pub use grants::{Grant, Grants};
use job::{Children, Job};
pub use output::{Capture, plain};
pub use planted::disarm_bare;
pub use process::Streams;
pub use running::Running;
pub use stand_in::{Sharing, StandIn};

use crate::config::{Home, SandboxSettings};
use crate::platform::locked::Locked;
use crate::policy::Secrets;

/// After Ctrl-C, a container that is being started gets this long, so that it can be removed.
const TIME_TO_FINISH_STARTING: Duration = Duration::from_millis(1000);
/// Linux passes at most 128 KiB in one argument.
const LONGEST_LINE: usize = 128 * 1024 - 1;

type Notice = Arc<dyn Fn(String) + Send + Sync>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backend {
    pub kind: BackendKind,
    pub description: String,
    /// The guarantees that it cannot give on this system.
    pub gaps: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackendKind {
    Docker,
    Image,
    Native,
    /// Landlock and seccomp alone.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    Fenced,
}

/// Where the servers that commands start can be found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loopback {
    /// In the sandbox's own network, on these ports.
    Own(Vec<u16>),
    /// Among the host's servers, from which they cannot be told.
    Shared,
}

pub struct Sandbox {
    site: Arc<Site>,
    containment: Mutex<Option<Containment>>,
    on_host: Children,
    /// The token of the latest command, which tells an interrupted run from a finished one.
    last_cancel: std::sync::Mutex<CancellationToken>,
}

#[derive(Clone)]
struct Site {
    /// The project first, then the added folders.
    roots: Vec<PathBuf>,
    state: Home,
    settings: SandboxSettings,
    secrets: Arc<std::sync::Mutex<Secrets>>,
    notice: Notice,
    stand_in: Option<StandIn>,
    /// The folders of plugins.
    shown: Arc<OnceLock<Vec<PathBuf>>>,
    fixtures: Arc<std::sync::Mutex<Vec<PathBuf>>>,
    /// What undo could not bring back.
    unsaved: Arc<std::sync::Mutex<Vec<PathBuf>>>,
}

impl Site {
    fn folder(&self) -> PathBuf {
        self.state.project_cache(&self.roots[0]).join("sandbox")
    }
}

/// Does not return when this process was started as a sandbox's supervisor.
pub fn run_if_helper() {
    #[cfg(target_os = "linux")]
    {
        let mut arguments = std::env::args_os().skip(1);
        if arguments.next().is_some_and(|first| first == protocol::HELPER) {
            supervisor::main(&arguments.next().unwrap_or_default().to_string_lossy());
        }
    }
}

impl Sandbox {
    /// Starts and probes nothing.
    pub fn new(
        root: &Path,
        extra_roots: &[PathBuf],
        home: &Home,
        settings: &SandboxSettings,
        secrets: &Secrets,
        notice: Notice,
    ) -> Self {
        let added = extra_roots.iter().filter_map(|folder| folder.canonicalize().ok());
        let roots = std::iter::once(root.to_owned()).chain(added).collect();
        Self::at(Site {
            roots,
            state: home.clone(),
            settings: settings.clone(),
            secrets: Arc::new(secrets.clone().into()),
            notice,
            stand_in: None,
            shown: Arc::default(),
            fixtures: Arc::default(),
            unsaved: Arc::default(),
        })
    }

    fn at(site: Site) -> Self {
        Self {
            site: Arc::new(site),
            containment: Mutex::default(),
            on_host: Children::default(),
            last_cancel: Default::default(),
        }
    }

    pub async fn run(
        &self,
        command: Command,
        cancel: &CancellationToken,
    ) -> Result<Finished, SandboxError> {
        let running = self.start(&command.line, command.placement, Streams::Merged, cancel).await?;
        running.finish(command.timeout, cancel, |_, _| {}).await
    }

    pub async fn start(
        &self,
        line: &str,
        placement: Placement,
        streams: Streams,
        cancel: &CancellationToken,
    ) -> Result<Running, SandboxError> {
        if line.len() > LONGEST_LINE || line.contains('\0') {
            return Err(SandboxError::Start("it is over 128 KiB long, or holds a NUL".into()));
        }
        if cancel.is_cancelled() {
            return Ok(Running::never_started());
        }
        if placement == Placement::Host || self.site.settings.disposable_environment {
            let mut shell = process::shell_command(line);
            environment::prepare_for_host(&mut shell, &self.site.settings.pass_variables);
            shell.current_dir(&self.site.roots[0]);
            return self.start_on_host(shell, streams);
        }
        if let Ok(mut last) = self.last_cancel.lock() {
            *last = cancel.clone();
        }
        let launch = async {
            let mut containment = self.containment.lock().await;
            self.prepared(&mut containment)?
                .launch(line, placement == Placement::ContainedWithNetwork, streams)
                .await
        };
        let given_up = async {
            cancel.cancelled().await;
            tokio::time::sleep(TIME_TO_FINISH_STARTING).await;
        };
        tokio::select! {
            launched = launch => launched.map(|(job, terms)| Running::contained(job, terms, &self.site.roots[0], line)),
            () = given_up => Ok(Running::never_started()),
        }
    }

    /// Starts a process as it is, such as the one that `direct::command` builds.
    pub fn start_on_host(
        &self,
        process: std::process::Command,
        streams: Streams,
    ) -> Result<Running, SandboxError> {
        self.start_with(process, Stdio::null(), streams)
    }

    /// Starts a program of the user's on the host, without our keys and with `input` as its stdin.
    pub fn start_fed(
        &self,
        mut process: std::process::Command,
        input: std::fs::File,
    ) -> Result<Running, SandboxError> {
        environment::prepare_for_host(&mut process, &self.site.settings.pass_variables);
        self.start_with(process, input.into(), Streams::Apart)
    }

    /// Lets contained commands read these folders. It counts once, before the first command.
    pub fn show(&self, folders: Vec<PathBuf>) {
        self.site.shown.get_or_init(|| folders);
    }

    /// Makes these paths read-only to later commands, unless the user has granted them.
    pub fn protect_unsaved(&self, paths: Vec<PathBuf>) {
        *self.site.unsaved.locked() = paths;
    }

    /// For rules that changed during a chat. Later commands follow them.
    pub async fn guard(&self, secrets: Secrets) {
        *self.site.secrets.locked() = secrets;
        if let Some(containment) = &mut *self.containment.lock().await {
            containment.renew_scanners();
        }
    }

    /// The files of secret names that commands could read, being test fixtures.
    pub fn open_fixtures(&self) -> Vec<PathBuf> {
        self.site.fixtures.locked().clone()
    }

    /// Call after a command, with the folders that now hold a `.git`. Where a contained command
    /// made one, its hooks and programs are set aside.
    pub async fn after_command(&self, placement: Placement, repositories: &[PathBuf]) {
        let markers: Vec<PathBuf> = repositories.iter().map(|top| top.join(".git")).collect();
        match &mut *self.containment.lock().await {
            Some(containment) if placement == Placement::Host => containment.accept(markers),
            Some(containment) => containment.disarm(&markers),
            None => {}
        }
    }

    fn start_with(
        &self,
        process: std::process::Command,
        input: Stdio,
        streams: Streams,
    ) -> Result<Running, SandboxError> {
        match process.get_current_dir().filter(|folder| !folder.is_dir()) {
            Some(gone) => Err(SandboxError::NoFolder(gone.to_owned())),
            None => self.on_host.start(process, input, streams).map(Running::on_host),
        }
    }

    /// The kind that is up, if one is. Starts nothing.
    pub fn running(&self) -> Option<BackendKind> {
        self.containment.try_lock().ok()?.as_ref()?.running()
    }

    /// The paths that contained commands have changed since the last call, where that is known.
    /// Noting them starts with the first call.
    pub async fn take_written(&self) -> Vec<PathBuf> {
        match &*self.containment.lock().await {
            Some(containment) => containment.take_written().await,
            None => Vec::new(),
        }
    }

    /// Whether a contained command is known to have left a process behind.
    pub async fn has_processes(&self) -> bool {
        match &*self.containment.lock().await {
            Some(containment) => containment.has_processes().await,
            None => false,
        }
    }

    /// Whether contained commands really are, as opposed to running on the host.
    pub fn is_in_force(&self) -> bool {
        !self.site.settings.disposable_environment && self.site.settings.sandbox != Some(false)
    }

    /// Starts nothing.
    pub async fn loopback(&self) -> Loopback {
        match &*self.containment.lock().await {
            _ if self.site.settings.disposable_environment => Loopback::Shared,
            Some(containment) => containment.loopback().await,
            None => Loopback::Own(Vec::new()),
        }
    }

    /// The host's address for a port of the sandbox's own network.
    pub async fn door(&self, port: u16) -> Result<std::net::SocketAddr, SandboxError> {
        let door = match &mut *self.containment.lock().await {
            Some(containment) => containment.door(port).await,
            None => Err("the sandbox is not running".into()),
        };
        let door = door.map_err(|cause| SandboxError::Port { port, cause })?;
        Ok((std::net::Ipv4Addr::LOCALHOST, door).into())
    }

    /// Starts the sandbox and runs a real command in it.
    pub async fn backend(&self) -> Result<Backend, SandboxError> {
        self.prepared(&mut *self.containment.lock().await)?.backend().await
    }

    /// Holds for the rest of the run. `Grants` saves one for good.
    pub async fn grant(&self, grant: Grant) -> Result<(), SandboxError> {
        self.prepared(&mut *self.containment.lock().await)?.grant(grant).await;
        Ok(())
    }

    fn prepared<'a>(
        &self,
        slot: &'a mut Option<Containment>,
    ) -> Result<&'a mut Containment, SandboxError> {
        if self.site.settings.sandbox == Some(false) {
            return Err(SandboxError::Unavailable("it is switched off (--no-sandbox)".into()));
        }
        let containment = slot.take().map_or_else(|| Containment::new(self.site.clone()), Ok)?;
        Ok(slot.insert(containment))
    }

    /// Ends every process and container that was started. A session stays, except after Ctrl-C.
    pub async fn shutdown(&self) {
        let was_interrupted = self.last_cancel.lock().is_ok_and(|cancel| cancel.is_cancelled());
        let contained = async {
            if let Some(containment) = self.containment.lock().await.take() {
                containment
                    .shutdown(if was_interrupted { Closing::ForGood } else { Closing::Ordinary })
                    .await;
            }
        };
        tokio::join!(contained, self.on_host.end_all());
    }
}

/// What `clean` removed.
#[derive(serde::Serialize)]
pub struct Cleaned {
    pub containers: usize,
    /// Why no container was looked for.
    pub docker_error: Option<String>,
}

/// Removes stray containers, and the project's idle session and private caches.
pub async fn clean(home: &Home, root: &Path) -> Cleaned {
    let folder = home.project_cache(root).join("sandbox");
    let folder = folder.canonicalize().unwrap_or(folder);
    let cleaned = match docker::Engine::connect().await {
        Ok(engine) => {
            let sessions = docker::strays::end_sessions(&engine, &folder).await;
            Cleaned {
                containers: sessions + docker::strays::collect(&engine).await,
                docker_error: None,
            }
        }
        Err(cause) => Cleaned { containers: 0, docker_error: Some(cause) },
    };
    for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
        if let Ok(Some(idle)) = scratch::Scratch::take_if_free(entry.path()) {
            idle.empty_out();
        }
    }
    cleaned
}

/// Why Docker cannot be reached, if it cannot.
pub async fn docker_error() -> Option<String> {
    docker::Engine::connect().await.err()
}

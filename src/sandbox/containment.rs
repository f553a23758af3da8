//! Keeps one enclosure running for the commands of a run, and replaces it when it has died or no
//! longer fits.

mod activity;
mod guarding;
mod loopback;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::choice::{self, Candidate};
use super::enclosure::{Closing, Enclosure, Launch, Limits, Plan};
use super::environment::{self, Variables};
use super::output::Capture;
use super::planted::Repositories;
use super::process::Streams;
use super::scratch::Scratch;
use super::view::{Guard, Scanner, Sources, View, write_filtered};
use super::{Backend, BackendKind, Grant, Grants, Job, SandboxError, Site, docker, seatbelt};
use crate::platform::inode;
use crate::platform::locked::Locked;

const TIME_FOR_SETUP: Duration = Duration::from_secs(1800);

pub struct Containment {
    site: Arc<Site>,
    home: PathBuf,
    inherited: Variables,
    grants: Vec<Grant>,
    scanner: Scanner,
    copy_scanner: Option<Scanner>,
    /// `None` until a command may have run.
    repositories: Option<Repositories>,
    /// Each with the name of its kind. It is kept when its enclosure is replaced.
    scratch: Option<(String, Scratch)>,
    live: Option<Live>,
}

struct Live {
    enclosure: Box<dyn Enclosure>,
    view: Arc<View>,
    guards: BTreeSet<Guard>,
    root_inode: u64,
    is_used: bool,
    /// Each running command holds a copy.
    claim: Arc<()>,
    #[cfg(target_os = "linux")]
    ports: super::ports::Ports,
}

/// How one command was contained.
pub struct Terms {
    pub view: Arc<View>,
    pub guards: BTreeSet<Guard>,
    pub withheld: Vec<String>,
    pub network: bool,
    pub open_ports: Vec<u16>,
    _claim: Arc<()>,
}

impl Containment {
    pub fn new(site: Arc<Site>) -> Result<Self, SandboxError> {
        let home =
            std::env::home_dir().filter(|home| home.is_absolute() && home.parent().is_some());
        let home =
            home.filter(|home| home != Path::new("/tmp")).unwrap_or_else(|| "/home/sandbox".into());
        let real_home = home.canonicalize().unwrap_or_else(|_| home.clone());
        if let Some(root) = site.roots.iter().find(|root| real_home.starts_with(root)) {
            let root = root.display();
            return Err(SandboxError::Unavailable(format!(
                "{root} holds your whole home folder, which commands must not write; work in a project's folder"
            )));
        }
        let mut grants = Grants::of(&site.state, &site.roots[0]).load()?;
        grants.extend(site.shown.get().into_iter().flatten().cloned().map(Grant::Read));
        let scanner = Self::scanner(&site);
        Ok(Self {
            inherited: environment::inherited(),
            home,
            grants,
            scanner,
            copy_scanner: site.stand_in.as_ref().map(|copy| copy.scanner(&site)),
            site,
            repositories: None,
            scratch: None,
            live: None,
        })
    }

    fn scanner(site: &Site) -> Scanner {
        let memory = site.folder().join("secrets-v1.json");
        let scanner = Scanner::new(&site.roots, site.state.path(), &site.secrets.locked(), memory);
        if !cfg!(target_os = "linux") || choice::uses_an_image(&site.settings, &site.roots[0]) {
            return scanner.guarding_links();
        }
        scanner
    }

    pub fn renew_scanners(&mut self) {
        self.scanner = Self::scanner(&self.site);
        self.copy_scanner = self.site.stand_in.as_ref().map(|copy| copy.scanner(&self.site));
    }

    pub async fn grant(&mut self, grant: Grant) {
        if !matches!(grant, Grant::Variable(_)) {
            self.replace("to apply the grant").await;
        }
        self.grants.push(grant);
    }

    pub fn running(&self) -> Option<BackendKind> {
        self.live.as_ref().map(|live| live.enclosure.backend().kind)
    }

    pub async fn backend(&mut self) -> Result<Backend, SandboxError> {
        let backend = self.ready().await?.enclosure.backend();
        let (job, _terms) = self.start("true", false, Streams::Merged).await?;
        let status =
            job.follow(Duration::from_secs(30), &CancellationToken::new(), |_, _| {}).await?;
        let failed = || {
            SandboxError::Unavailable(format!("`true` failed in {}: {status}", backend.description))
        };
        if status.success() { Ok(backend) } else { Err(failed()) }
    }

    pub async fn launch(
        &mut self,
        line: &str,
        network: bool,
        streams: Streams,
    ) -> Result<(Job, Terms), SandboxError> {
        match self.launch_once(line, network, streams).await {
            Err(SandboxError::Lost(cause)) => {
                tracing::warn!("sandbox lost: {cause}");
                (self.site.notice)("the sandbox had stopped, so a new one is started".into());
                self.close(Closing::ForGood).await;
                self.launch_once(line, network, streams).await
            }
            launched => launched,
        }
    }

    async fn launch_once(
        &mut self,
        line: &str,
        network: bool,
        streams: Streams,
    ) -> Result<(Job, Terms), SandboxError> {
        let settings = &self.site.settings;
        let wants_fresh = settings.sandbox == Some(true) && !settings.sandbox_session;
        if wants_fresh && self.live.as_ref().is_some_and(|live| live.is_used && !live.is_busy()) {
            self.close(Closing::ForGood).await;
            self.scratch = None;
        }
        self.ready().await?.is_used = true;
        self.set_up().await?;
        self.start(line, network, streams).await
    }

    async fn start(
        &self,
        line: &str,
        network: bool,
        streams: Streams,
    ) -> Result<(Job, Terms), SandboxError> {
        let live =
            self.live.as_ref().ok_or_else(|| SandboxError::Lost("it is not running".into()))?;
        let network = network || self.grants.contains(&Grant::Network);
        let variables = self.variables(live, network);
        let is_ours = |name: &str| ["PWD", "OLDPWD", "SHLVL", "SHELL"].contains(&name);
        let withheld =
            self.inherited.keys().filter(|name| !variables.contains_key(*name) && !is_ours(name));
        let terms = Terms {
            view: live.view.clone(),
            guards: live.guards.clone(),
            withheld: withheld.cloned().collect(),
            network,
            open_ports: open_ports(&self.site, &self.grants),
            _claim: live.claim.clone(),
        };
        let launch = Launch {
            line: super::prelude::for_git(line, &self.site.roots[0]),
            cwd: self.site.roots[0].clone(),
            variables,
            network,
            streams,
        };
        Ok((live.enclosure.launch(launch).await?, terms))
    }

    fn variables(&self, live: &Live, network: bool) -> Variables {
        let is_passed = |name: &String| {
            self.site.settings.pass_variables.contains(name)
                || self.grants.contains(&Grant::Variable(name.clone()))
        };
        let passed = self.inherited.iter().filter(|(name, _)| is_passed(name));
        let passed = passed.map(|(name, value)| (name.clone(), value.clone())).collect();
        // An image has a toolchain of its own, which the host's settings would only mislead.
        let mut variables = match live.enclosure.backend().kind {
            BackendKind::Image => Variables::new(),
            BackendKind::Docker | BackendKind::Native | BackendKind::Fenced => {
                environment::for_toolchain(&self.inherited)
            }
        };
        // A cache that the host has not made yet cannot be mounted, so the default one is used.
        variables.retain(|name, value| {
            !super::view::names_a_cache(name)
                || live.view.enclosing(value.as_ref()).is_some()
                || !value.starts_with('/')
        });
        variables.insert("HOME".into(), self.home.to_string_lossy().into_owned());
        if !self.site.settings.hides_outer_repository {
            // The project is a mount of its own, and git's search for `.git` stops at one.
            variables.insert("GIT_DISCOVERY_ACROSS_FILESYSTEM".into(), "1".into());
        }
        environment::contained(variables, &passed, network)
    }

    /// An enclosure that covers every secret that the project holds now.
    async fn ready(&mut self) -> Result<&mut Live, SandboxError> {
        let root = &self.site.roots[0];
        let root_inode = inode(&root.metadata().map_err(|_| SandboxError::NoFolder(root.clone()))?);
        let guards = self.guards();
        if let Some(live) = &mut self.live {
            if let Some((_, scratch)) = &self.scratch {
                write_filtered(guards.iter(), &live.view, scratch);
            }
            let more: Vec<Guard> = guards.difference(&live.guards).cloned().collect();
            let named = more.first().map(|guard| format!("to protect {}", guard.path.display()));
            if live.root_inode != root_inode {
                self.replace("because the project's folder was replaced").await;
            } else if let Some(reason) = named
                && !live.enclosure.guard(more).await
            {
                self.replace(&reason).await;
            } else {
                live.guards.clone_from(&guards);
            }
        }
        let live = match self.live.take() {
            Some(live) => live,
            None => self.start_any(guards, root_inode).await?,
        };
        // Only now can no running command undo this.
        self.settle_repositories();
        Ok(self.live.insert(live))
    }

    async fn start_any(
        &mut self,
        guards: BTreeSet<Guard>,
        root_inode: u64,
    ) -> Result<Live, SandboxError> {
        let candidates =
            choice::candidates(std::env::consts::OS, &self.site.settings, &self.site.roots[0]);
        let candidates = candidates.map_err(SandboxError::Unavailable)?;
        let mut causes = Vec::new();
        for candidate in &candidates {
            let is_last_resort = Some(candidate) == candidates.last();
            let began = Instant::now();
            let started = self.start_one(candidate, &guards, root_inode, is_last_resort).await;
            let ms = began.elapsed().as_millis();
            match &started {
                Ok(live) => {
                    let Backend { description, gaps, .. } = live.enclosure.backend();
                    let guards = guards.len();
                    tracing::info!(ms, guards, ?gaps, "sandbox started: {description}");
                }
                Err(error) => tracing::warn!(?candidate, ms, "sandbox not started: {error}"),
            }
            match started {
                Err(SandboxError::Unavailable(cause)) => causes.push(match candidate {
                    Candidate::DockerWithToolchain | Candidate::Image(_) => {
                        format!("Docker: {cause}")
                    }
                    Candidate::Namespaces | Candidate::Seatbelt => format!("OS sandbox: {cause}"),
                    Candidate::Landlock => format!("Landlock alone: {cause}"),
                }),
                started => return started,
            }
        }
        Err(SandboxError::Unavailable(causes.join("; ")))
    }

    async fn start_one(
        &mut self,
        candidate: &Candidate,
        guards: &BTreeSet<Guard>,
        root_inode: u64,
        is_last_resort: bool,
    ) -> Result<Live, SandboxError> {
        // Asked first, so that a machine without Docker pays nothing for the attempt.
        let engine = match candidate {
            Candidate::DockerWithToolchain | Candidate::Image(_) => {
                Some(docker::Engine::connect().await.map_err(SandboxError::Unavailable)?)
            }
            Candidate::Namespaces | Candidate::Landlock | Candidate::Seatbelt => None,
        };
        let held = self.scratch.take();
        let site = &self.site;
        let held = take_scratch(site, candidate, held).map_err(|error| {
            SandboxError::Unavailable(format!("its folder cannot be made: {error}"))
        })?;
        let scratch = &self.scratch.insert(held).1;
        let sources = Sources {
            roots: &site.roots,
            home: &self.home,
            state: site.state.path(),
            variables: &self.inherited,
            secrets: &site.secrets.locked().clone(),
            grants: &self.grants,
            hides_outer_repository: site.settings.hides_outer_repository,
            scratch,
        };
        let is_image = matches!(candidate, Candidate::Image(_));
        let mut view =
            if is_image { View::of_project(&sources) } else { View::with_toolchains(&sources) };
        if let Some(copy) = &site.stand_in {
            if matches!(candidate, Candidate::Seatbelt | Candidate::Landlock) {
                return Err(SandboxError::Unavailable("it cannot mount a working copy".into()));
            }
            copy.mount(&site.roots[0], &mut view);
        }
        write_filtered(guards.iter(), &view, scratch);
        let view = Arc::new(view);
        let plan = plan(site, &self.grants, &view, guards, scratch, is_last_resort);
        #[cfg(not(target_os = "linux"))]
        if let Some(port) = open_ports(site, &self.grants).first().filter(|_| is_image) {
            return Err(SandboxError::Port {
                port: *port,
                cause: "with an image, that needs Linux".into(),
            });
        }
        let started = match (candidate, engine) {
            (Candidate::Image(name), Some(engine)) => {
                docker::image::start(engine, &plan, name, &site.notice).await
            }
            (Candidate::Seatbelt, _) => seatbelt::start(&plan, &self.home).await,
            #[cfg(target_os = "linux")]
            (Candidate::DockerWithToolchain, Some(engine)) => {
                docker::toolchain::start(engine, &plan).await
            }
            #[cfg(target_os = "linux")]
            (Candidate::Namespaces, _) => super::native::start(&plan).await,
            #[cfg(target_os = "linux")]
            (Candidate::Landlock, _) => super::fenced::start(&plan, &self.home).await,
            _ => Err("it needs Linux".into()),
        };
        let enclosure = started.map_err(SandboxError::Unavailable)?;
        // With the host's own network there is nothing to forward.
        #[cfg(target_os = "linux")]
        let ports = if plan.online && !is_image {
            super::ports::Ports::default()
        } else {
            super::ports::Ports::open(
                &*enclosure,
                &plan,
                &self.grants,
                &site.settings.sandbox_forward,
            )
            .await?
        };
        Ok(Live {
            enclosure,
            view: view.clone(),
            guards: guards.clone(),
            root_inode,
            is_used: false,
            claim: Arc::default(),
            #[cfg(target_os = "linux")]
            ports,
        })
    }

    async fn set_up(&self) -> Result<(), SandboxError> {
        let (Some(line), Some((_, scratch))) = (&self.site.settings.sandbox_setup, &self.scratch)
        else {
            return Ok(());
        };
        if std::fs::read_to_string(scratch.setup_mark()).is_ok_and(|done| done == *line) {
            return Ok(());
        }
        (self.site.notice)("running the sandbox's setup command".into());
        let (job, _terms) = self.start(line, true, Streams::Merged).await?;
        let mut capture = Capture::default();
        let status = job
            .follow(TIME_FOR_SETUP, &CancellationToken::new(), |_, bytes| capture.push(bytes))
            .await?;
        tracing::info!("the sandbox's setup command ended: {status}");
        if !status.success() {
            let output = capture.finish().0;
            let lines: Vec<&str> = output.lines().collect();
            let last = lines[lines.len().saturating_sub(20)..].join("\n");
            return Err(SandboxError::Setup(format!("{status}\n{last}").trim_end().into()));
        }
        std::fs::write(scratch.setup_mark(), line)
            .map_err(|error| SandboxError::Setup(error.to_string()))
    }

    async fn replace(&mut self, reason: &str) {
        tracing::info!("the sandbox restarts {reason}");
        if self.live.as_ref().is_some_and(Live::is_busy) {
            (self.site.notice)(format!(
                "the sandbox restarts {reason}; its background commands end"
            ));
        }
        self.close(Closing::ForGood).await;
    }

    async fn close(&mut self, closing: Closing) {
        let Some(live) = self.live.take() else { return };
        tracing::info!("sandbox closing");
        #[cfg(target_os = "linux")]
        live.ports.close().await;
        live.enclosure.close(closing).await;
        if let Some((_, scratch)) = self.scratch.as_ref().filter(|_| closing == Closing::ForGood) {
            super::scratch::remove(&scratch.setup_mark());
        }
    }

    pub async fn shutdown(mut self, closing: Closing) {
        self.close(closing).await;
        if self.repositories.is_some() {
            self.scanner.scan();
            self.settle_repositories();
        }
        if let Some((_, scratch)) = self.scratch.filter(|_| !self.site.settings.sandbox_session) {
            super::scratch::remove(&scratch.temporary());
        }
    }
}

impl Live {
    fn is_busy(&self) -> bool {
        Arc::strong_count(&self.claim) > 1
    }
}

fn plan<'a>(
    site: &'a Site,
    grants: &[Grant],
    view: &'a View,
    guards: &'a BTreeSet<Guard>,
    scratch: &'a Scratch,
    is_last_resort: bool,
) -> Plan<'a> {
    Plan {
        root: &site.roots[0],
        limits: Limits::of(&site.settings),
        online: grants.contains(&Grant::Network),
        session: site.settings.sandbox_session,
        view,
        guards,
        scratch,
        is_last_resort,
    }
}

/// The ports that are forwarded, in either direction.
fn open_ports(site: &Site, grants: &[Grant]) -> Vec<u16> {
    let published = site.settings.sandbox_forward.iter().map(|port| port.get());
    grants.iter().filter_map(Grant::port).chain(published).collect()
}

/// The backends do not share a folder, because each marks its overlays in its own way.
fn take_scratch(
    site: &Site,
    candidate: &Candidate,
    held: Option<(String, Scratch)>,
) -> std::io::Result<(String, Scratch)> {
    let backend = match candidate {
        Candidate::DockerWithToolchain => "docker",
        Candidate::Image(_) => "image",
        Candidate::Landlock => "landlock",
        Candidate::Namespaces | Candidate::Seatbelt => "native",
    };
    let is_session = site.settings.sandbox_session;
    let kind = format!("{backend}{}", if is_session { "-session" } else { "" });
    if let Some(held) = held.filter(|(held, _)| *held == kind) {
        return Ok(held);
    }
    let scratch = Scratch::take(&site.folder(), &kind)?;
    if !is_session {
        scratch.reset();
    }
    scratch.create()?;
    Ok((kind, scratch))
}

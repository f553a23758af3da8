//! Docker with an image of the user's. Our binary may not run in it, so each command is an
//! `exec`, and all that it needs of the image is `sh`.
//!
//! What a command installs must stay, so one that has the network runs in the same container,
//! which is plugged in for that time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bollard::container::{AttachContainerResults, LogOutput};
use bollard::models::{ExecConfig, NetworkConnectRequest, NetworkDisconnectRequest};
use bollard::query_parameters::CreateImageOptions;
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;

use super::{Engine, container, describe, strays};
use crate::platform::log::LogError;
use crate::sandbox::enclosure::{Closing, Enclosure, Launch, Plan};
use crate::sandbox::process::{Event, Streams};
use crate::sandbox::{Backend, BackendKind, Job, Notice, SandboxError, Status, Stream, job};

/// Every process of a command inherits this variable, by which it is found and killed.
const MARK: &str = "SNAPCONTEXT_COMMAND";
const RUN: &str = r#"command -v bash >/dev/null && exec bash --norc -c -- "$1"; exec sh -c "$1""#;
const KILL: &str = r#"for round in 1 2 3 4 5 6 7 8; do left=
for p in /proc/[0-9]*; do marked= text=
  while read -r text || [ -n "$text" ]; do case $text in *"$1"*) marked=1;; esac; text=; done <"$p/environ"
  [ -n "$marked" ] && kill -9 "${p#/proc/}" && left=1
done 2>/dev/null; [ -n "$left" ] || break; done"#;
const NETWORK: &str = "bridge";

#[derive(Clone)]
struct Container {
    engine: Engine,
    id: String,
    /// How many commands need the network now.
    plugged: Arc<Mutex<usize>>,
}

struct Image {
    container: Container,
    name: String,
    /// The start of the mark of each command of this run.
    run: String,
    /// Its stdin, which keeps it alive. A session needs none.
    lifeline: Option<Mutex<AttachContainerResults>>,
    /// A supervisor in a container of its own on the same loopback, for forwarding ports.
    #[cfg(target_os = "linux")]
    relay: tokio::sync::OnceCell<super::toolchain::Supervised>,
}

pub async fn start(
    engine: Engine,
    plan: &Plan<'_>,
    name: &str,
    notice: &Notice,
) -> Result<Box<dyn Enclosure>, String> {
    if engine.api.inspect_image(name).await.is_err() {
        pull(&engine, name, notice)
            .await
            .map_err(|error| format!("the image {name} cannot be pulled: {error}"))?;
    }
    strays::collect(&engine).await;
    let view = container::guarded_view(plan, &engine);
    let mut body = container::blueprint(&engine, plan, &view).await;
    body.image = Some(name.into());
    body.entrypoint = Some(["sh", "-c", "while read -r line; do :; done"].map(String::from).into());
    let config = body.host_config.get_or_insert_default();
    (config.readonly_rootfs, config.init) = (Some(false), Some(true));
    config.network_mode = Some(NETWORK.into());
    // The image's package manager switches users.
    config
        .cap_add
        .iter_mut()
        .for_each(|kept| kept.extend(["SETUID", "SETGID", "KILL"].map(String::from)));
    let (id, lifeline) = if plan.session {
        (engine.session(plan, &view, body).await?, None)
    } else {
        view.furnish()?;
        let (id, attached) = engine.start_attached(body).await?;
        (id, Some(Mutex::new(attached)))
    };
    let container = Container { engine, id, plugged: Arc::default() };
    if let Err(error) = container.unplug().await {
        container.engine.remove(&container.id).await;
        return Err(format!("the image {name} did not start: {error}"));
    }
    Ok(Box::new(Image {
        container,
        name: name.into(),
        run: format!("{:016x}", fastrand::u64(..)),
        lifeline,
        #[cfg(target_os = "linux")]
        relay: tokio::sync::OnceCell::new(),
    }))
}

async fn pull(engine: &Engine, name: &str, notice: &Notice) -> Result<(), String> {
    notice(format!("pulling the image {name}"));
    // Without a tag the engine would pull every one.
    let is_pinned = name.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
    let tag = (!is_pinned).then(|| "latest".into());
    let options = CreateImageOptions { from_image: Some(name.into()), tag, ..Default::default() };
    let mut steps = engine.api.create_image(Some(options), None, None);
    let (mut layers, mut shown) = (HashMap::new(), None::<Instant>);
    while let Some(step) = steps.next().await {
        let step = step.map_err(describe)?;
        let progress = step.progress_detail.and_then(|detail| detail.current.zip(detail.total));
        let Some(progress) = progress.filter(|_| step.status.as_deref() == Some("Downloading"))
        else {
            continue;
        };
        layers.insert(step.id, progress);
        if shown.is_none_or(|last| last.elapsed() > Duration::from_secs(2)) {
            shown = Some(Instant::now());
            let (done, total) =
                layers.values().fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
            let filled = "#".repeat(usize::try_from(20 * done / total.max(1)).unwrap_or(0).min(20));
            notice(format!("{name} [{filled:<20}] {} of {} MB", done >> 20, total >> 20));
        }
    }
    Ok(())
}

impl Container {
    /// Believes only the engine's own word that no network is left.
    async fn unplug(&self) -> Result<(), String> {
        let request = NetworkDisconnectRequest { container: self.id.clone(), force: Some(true) };
        self.engine.api.disconnect_network(NETWORK, request).await.log_error();
        let found = self.engine.api.inspect_container(&self.id, None).await.map_err(describe)?;
        let networks = found.network_settings.and_then(|it| it.networks).unwrap_or_default();
        networks.is_empty().then_some(()).ok_or_else(|| "its network cannot be switched off".into())
    }

    async fn need_network(&self) -> Result<(), String> {
        let mut plugged = self.plugged.lock().await;
        if *plugged == 0 {
            let request =
                NetworkConnectRequest { container: self.id.clone(), endpoint_config: None };
            self.engine.api.connect_network(NETWORK, request).await.map_err(describe)?;
        }
        *plugged += 1;
        Ok(())
    }

    async fn release_network(&self) {
        let mut plugged = self.plugged.lock().await;
        *plugged -= 1;
        if *plugged == 0 && self.unplug().await.is_err() {
            self.engine.remove(&self.id).await;
        }
    }

    async fn kill_marked(&self, mark: &str) {
        let cmd =
            Some(["sh", "-c", KILL, "sh", &format!("{MARK}={mark}")].map(String::from).into());
        if let Ok((_, killer)) =
            self.engine.exec(&self.id, ExecConfig { cmd, ..Default::default() }).await
        {
            killer.output.count().await;
        }
    }

    /// The output can stay open after the shell's exit, so the engine is also asked.
    async fn follow(
        &self,
        exec: &str,
        mut attached: AttachContainerResults,
        events: &mpsc::Sender<Event>,
    ) -> Option<Status> {
        let (mut is_open, mut status) = (true, None);
        loop {
            if !is_open {
                tokio::time::sleep(Duration::from_millis(1)).await;
            } else if let Ok(part) =
                tokio::time::timeout(Duration::from_millis(200), attached.output.next()).await
            {
                if let Some(Ok(part)) = part {
                    let stream = if let LogOutput::StdErr { .. } = part {
                        Stream::Stderr
                    } else {
                        Stream::Stdout
                    };
                    events.send(Event::Output(stream, part.into_bytes().into())).await.log_error();
                    continue;
                }
                is_open = false;
            } else if status.is_some() {
                return status;
            }
            let found = self.engine.api.inspect_exec(exec).await.ok()?;
            let code = found.exit_code.filter(|_| found.running == Some(false));
            status = code.map(|code| Status::Exited(code.try_into().unwrap_or(1)));
            if status.is_some() && !is_open {
                return status;
            }
        }
    }
}

impl Enclosure for Image {
    fn backend(&self) -> Backend {
        let gaps = vec![
            "while one command has the network, the others have it too".into(),
            "a write to a hard-linked file also changes its other names".into(),
        ];
        Backend {
            kind: BackendKind::Image,
            description: format!("Docker, in the image {}", self.name),
            gaps,
        }
    }

    fn launch(&self, launch: Launch) -> BoxFuture<'_, Result<Job, SandboxError>> {
        Box::pin(async move {
            let container = self.container.clone();
            let mark = format!("{}-{:016x}", self.run, fastrand::u64(..));
            let spelled = |(name, value): (&String, &String)| match name.as_str() {
                "HOME" => format!("HOME={}", container::inside(value.as_ref())),
                _ => format!("{name}={value}"),
            };
            let script = if launch.streams == Streams::Merged {
                format!("exec 2>&1; {RUN}")
            } else {
                RUN.into()
            };
            let config = ExecConfig {
                cmd: Some(["sh", "-c", &script, "sh", &launch.line].map(String::from).into()),
                env: Some(
                    launch
                        .variables
                        .iter()
                        .map(spelled)
                        .chain([format!("{MARK}={mark}")])
                        .collect(),
                ),
                working_dir: Some(container::inside(&launch.cwd)),
                ..ExecConfig::default()
            };
            if launch.network {
                container.need_network().await.map_err(SandboxError::Lost)?;
            }
            let started = container.engine.exec(&container.id, config).await;
            let (exec, attached) = started.map_err(SandboxError::Lost)?;
            let ((sender, events), stop) = (job::channel(), CancellationToken::new());
            let stopped = stop.clone();
            tokio::spawn(async move {
                let mut following = std::pin::pin!(container.follow(&exec, attached, &sender));
                let status = match stopped.run_until_cancelled(&mut following).await {
                    Some(status) => status,
                    None => tokio::join!(following, container.kill_marked(&mark)).0,
                };
                if launch.network {
                    container.release_network().await;
                }
                if let Some(status) = status {
                    sender.send(Event::Ended(status)).await.log_error();
                }
            });
            Ok(Job::new(events, move || stop.cancel()))
        })
    }

    #[cfg(target_os = "linux")]
    fn loopback<'a>(
        &'a self,
        plan: &'a Plan,
    ) -> BoxFuture<'a, Result<crate::sandbox::link::Link, String>> {
        let Container { engine, id, .. } = &self.container;
        let start = || super::toolchain::start_relay(engine, plan, id);
        Box::pin(async move { Ok(self.relay.get_or_try_init(start).await?.link.clone()) })
    }

    fn close(&self, closing: Closing) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            #[cfg(target_os = "linux")]
            if let Some(relay) = self.relay.get() {
                relay.remove(&self.container.engine).await;
            }
            if self.lifeline.is_none() && closing == Closing::Ordinary {
                tokio::time::timeout(
                    Duration::from_millis(1500),
                    self.container.kill_marked(&self.run),
                )
                .await
                .log_error();
            } else {
                self.container.engine.remove(&self.container.id).await;
            }
        })
    }
}

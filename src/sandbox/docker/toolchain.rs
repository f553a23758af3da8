//! Docker on Linux without an image: an empty one, with the host's toolchain mounted into it and
//! our supervisor as its first process.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use bollard::container::{AttachContainerResults, LogOutput};
use bollard::models::{ContainerCreateBody, ExecConfig};
use bollard::query_parameters::CreateImageOptions;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt};
use tokio::io::AsyncWriteExt;
use tokio::sync::OnceCell;

use super::{Engine, container, describe, strays};
use crate::platform::digest;
use crate::platform::log::LogError;
use crate::sandbox::enclosure::{Closing, Enclosure, Launch, Plan};
use crate::sandbox::link::{self, Link};
use crate::sandbox::protocol::{HELPER, Request};
use crate::sandbox::view::{Access, View};
use crate::sandbox::{Backend, BackendKind, Job, SandboxError};

const SUPERVISOR: &str = "/.snapcontext-supervisor";

pub(super) struct Supervised {
    id: String,
    pub link: Link,
}

struct Toolchain {
    engine: Engine,
    main: Supervised,
    is_session: bool,
    /// A second container with the same mounts and the host's network, started when needed.
    online: OnceCell<Supervised>,
    online_body: Option<ContainerCreateBody>,
    beginning: Request,
    gaps: Vec<String>,
}

pub async fn start(engine: Engine, plan: &Plan<'_>) -> Result<Box<dyn Enclosure>, String> {
    let mut view = container::guarded_view(plan, &engine);
    match tokio::join!(start_with(&engine, plan, &view), strays::collect(&engine)).0 {
        // The OS sandbox has more ways to mount an overlay, so it goes first where it is allowed.
        Err(error) if error.contains("lowerdir=") && plan.is_last_resort => {}
        started => return Ok(Box::new(started?)),
    }
    let caches = view.mounts.values_mut().filter(|it| matches!(it.access, Access::CopyOnWrite(_)));
    caches.for_each(|cache| cache.access = Access::ReadOnly);
    let gaps = vec!["package caches are read-only: the engine cannot mount an overlay".into()];
    Ok(Box::new(Toolchain { gaps, ..start_with(&engine, plan, &view).await? }))
}

async fn start_with(engine: &Engine, plan: &Plan<'_>, view: &View) -> Result<Toolchain, String> {
    let mut body = supervisor_body(engine, plan, view).await?;
    let beginning = link::beginning(plan);
    let mut online_body = body.clone();
    online_body.host_config.get_or_insert_default().network_mode = Some("host".into());
    if plan.online {
        body = online_body.clone();
    } else {
        // Programs look up their own host name, and would wait for a name server.
        body.hostname = Some("localhost".into());
    }
    let main = if plan.session {
        let cmd = body.entrypoint.replace([SUPERVISOR, HELPER, "hold"].map(String::from).into());
        let id = engine.session(plan, view, body).await?;
        let exec = ExecConfig { cmd, attach_stdin: Some(true), ..ExecConfig::default() };
        let attached = engine.exec(&id, exec).await?.1;
        begin(engine, id, attached, &beginning).await?
    } else {
        view.furnish()?;
        Supervised::start(engine, body, &beginning).await?
    };
    let config = online_body.host_config.get_or_insert_default();
    (config.mounts, config.volumes_from) = (None, Some(vec![main.id.clone()]));
    Ok(Toolchain {
        engine: engine.clone(),
        main,
        is_session: plan.session,
        online: OnceCell::new(),
        online_body: (!plan.online).then_some(online_body),
        beginning,
        gaps: Vec::new(),
    })
}

/// Starts a supervisor on the loopback of the container `beside`.
pub(super) async fn start_relay(
    engine: &Engine,
    plan: &Plan<'_>,
    beside: &str,
) -> Result<Supervised, String> {
    let mut body = supervisor_body(engine, plan, &View::of_system(plan.scratch)).await?;
    body.host_config.get_or_insert_default().network_mode = Some(format!("container:{beside}"));
    let beginning =
        Request::Begin { limits: plan.limits, writable: Vec::new(), expected: Vec::new() };
    Supervised::start(engine, body, &beginning).await
}

/// A container that runs our supervisor on the system folders of `view`.
async fn supervisor_body(
    engine: &Engine,
    plan: &Plan<'_>,
    view: &View,
) -> Result<ContainerCreateBody, String> {
    let mut view = view.clone();
    view.put(SUPERVISOR, std::env::current_exe().map_err(|it| it.to_string())?, Access::ReadOnly);
    let (image, body) =
        tokio::join!(empty_image(engine, &view.links), container::blueprint(engine, plan, &view));
    let entrypoint = Some([SUPERVISOR, HELPER, "container"].map(String::from).into());
    Ok(ContainerCreateBody { image: Some(image?), entrypoint, ..body })
}

/// Imports an image that holds nothing but the links at the top of the host's file system.
async fn empty_image(
    engine: &Engine,
    links: &BTreeMap<PathBuf, PathBuf>,
) -> Result<String, String> {
    let name = format!("snapcontext-empty:{}", digest::short(format!("{links:?}").as_bytes()));
    if engine.api.inspect_image(&name).await.is_ok() {
        return Ok(name);
    }
    let archive = archive_of(links).map_err(|error| error.to_string())?;
    let options = CreateImageOptions {
        from_src: Some("-".into()),
        repo: Some(name.clone()),
        ..Default::default()
    };
    let import =
        engine.api.create_image(Some(options), Some(bollard::body_full(archive.into())), None);
    import.try_collect::<Vec<_>>().await.map_err(describe)?;
    Ok(name)
}

fn archive_of(links: &BTreeMap<PathBuf, PathBuf>) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (link, target) in links {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Symlink);
        header.set_mode(0o777);
        header.set_size(0);
        archive.append_link(&mut header, link.strip_prefix("/").unwrap_or(link), target)?;
    }
    archive.into_inner()
}

impl Supervised {
    async fn start(
        engine: &Engine,
        body: ContainerCreateBody,
        beginning: &Request,
    ) -> Result<Self, String> {
        let (id, attached) = engine.start_attached(body).await?;
        begin(engine, id, attached, beginning).await
    }

    pub async fn remove(&self, engine: &Engine) {
        engine.remove(&self.id).await;
        self.link.hang_up();
    }
}

async fn begin(
    engine: &Engine,
    id: String,
    attached: AttachContainerResults,
    beginning: &Request,
) -> Result<Supervised, String> {
    let AttachContainerResults { mut output, input } = attached;
    let (mut stdout, replies) = tokio::io::duplex(1 << 16);
    tokio::spawn(async move {
        while let Some(Ok(part)) = output.next().await {
            if let LogOutput::StdOut { message } = part
                && stdout.write_all(&message).await.is_err()
            {
                break;
            }
        }
    });
    let started = Supervised { id, link: Link::new(replies, input) };
    if let Err(error) = started.link.ask(beginning).await {
        started.remove(engine).await;
        return Err(format!("the container failed its probe: {error}"));
    }
    Ok(started)
}

impl Enclosure for Toolchain {
    fn backend(&self) -> Backend {
        let description = "Docker, with the host's toolchain".into();
        Backend { kind: BackendKind::Docker, description, gaps: self.gaps.clone() }
    }

    fn launch(&self, launch: Launch) -> BoxFuture<'_, Result<Job, SandboxError>> {
        Box::pin(async move {
            let Some(body) = self.online_body.as_ref().filter(|_| launch.network) else {
                return self.main.link.launch(launch).await;
            };
            let start = || Supervised::start(&self.engine, body.clone(), &self.beginning);
            self.online
                .get_or_try_init(start)
                .await
                .map_err(SandboxError::Lost)?
                .link
                .launch(launch)
                .await
        })
    }

    fn supervisors(&self) -> Vec<Link> {
        self.online.get().into_iter().chain([&self.main]).map(|it| it.link.clone()).collect()
    }

    fn loopback<'a>(&'a self, _: &'a Plan) -> BoxFuture<'a, Result<Link, String>> {
        Box::pin(async { Ok(self.main.link.clone()) })
    }

    fn close(&self, closing: Closing) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            // First, because the other one's volumes are removed only when nothing uses them.
            if let Some(online) = self.online.get() {
                online.remove(&self.engine).await;
            }
            if self.is_session && closing == Closing::Ordinary {
                self.main.link.hang_up();
                tokio::time::timeout(Duration::from_secs(1), self.main.link.gone())
                    .await
                    .log_error();
            } else {
                self.main.remove(&self.engine).await;
            }
        })
    }
}

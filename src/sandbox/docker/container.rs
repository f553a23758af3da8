//! What all our containers have in common.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use bollard::container::AttachContainerResults;
use bollard::errors::Error;
use bollard::exec::{StartExecOptions, StartExecResults};
use bollard::models::{
    ContainerCreateBody, ExecConfig, HostConfig, HostConfigLogConfig, Mount, MountType,
    MountVolumeOptions, MountVolumeOptionsDriverConfig,
};
use bollard::query_parameters::{
    AttachContainerOptions, CreateContainerOptions, RemoveContainerOptions,
};

use super::{Engine, describe, strays};
use crate::platform::log::LogError;
use crate::platform::{digest, inode, other_groups, user_and_group};
use crate::sandbox::enclosure::Plan;
use crate::sandbox::scratch;
use crate::sandbox::view::{self, Access, Cover, View};

const FINGERPRINT: &str = "snapcontext.fingerprint";
/// The engine goes on removing after we have stopped waiting.
const TIME_TO_REMOVE: Duration = Duration::from_millis(1500);

/// The plan's view with its guards, since a container's mounts are fixed at its start.
pub(super) fn guarded_view(plan: &Plan, engine: &Engine) -> View {
    let mut view = plan.view.clone();
    for guard in plan.guards {
        match guard.cover {
            Cover::Filtered => {
                view.put(&guard.path, plan.scratch.shared().join(guard.copy_name()), Access::Hidden)
            }
            Cover::ReadOnly | Cover::Locked | Cover::Unsaved | Cover::Linked => {
                view.put(&guard.path, plan.view.source_of(&guard.path), Access::ReadOnly)
            }
            Cover::SecretFile => view.put(&guard.path, plan.scratch.mask(), Access::Hidden),
            Cover::Folder => view.put(&guard.path, plan.scratch.empty(), Access::Hidden),
        }
    }
    engine.socket.iter().for_each(|socket| view.hide(socket, plan.scratch));
    view
}

/// A container with no network and no privileges. It reads its stdin, and is removed when that
/// closes, so it does not outlive us even after a crash.
pub(super) async fn blueprint(
    engine: &Engine,
    plan: &Plan<'_>,
    view: &View,
) -> ContainerCreateBody {
    let (mut user, mut group) = user_and_group();
    let is_rootless = user != 0 && engine.is_rootless().await;
    if is_rootless {
        (user, group) = (0, 0);
    }
    let hard = plan.limits.with_slack();
    let bytes = i64::try_from(hard.memory_mb << 20).ok();
    let over_files = ["CHOWN", "DAC_OVERRIDE", "FOWNER"].map(String::from);
    let host_config = HostConfig {
        mounts: Some(view.mounts.iter().map(|(target, what)| mount(target, what)).collect()),
        network_mode: Some("none".into()),
        readonly_rootfs: Some(true),
        group_add: (user != 0).then(other_groups),
        cap_drop: Some(vec!["ALL".into()]),
        cap_add: (user == 0).then(|| over_files.into()),
        // Under SELinux the host's files would otherwise have to be relabelled.
        security_opt: Some(vec!["no-new-privileges".into(), "label=disable".into()]),
        // An engine that remaps users would give new files to a stranger.
        userns_mode: (!is_rootless).then(|| "host".into()),
        memory: bytes,
        memory_swap: bytes,
        pids_limit: i64::try_from(hard.processes).ok(),
        shm_size: Some(1 << 30),
        auto_remove: Some(true),
        log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
        ..HostConfig::default()
    };
    ContainerCreateBody {
        user: Some(format!("{user}:{group}")),
        open_stdin: Some(true),
        stdin_once: Some(true),
        attach_stdin: Some(true),
        labels: Some(strays::owned_by_us()),
        host_config: Some(host_config),
        ..ContainerCreateBody::default()
    }
}

fn mount(target: &Path, what: &view::Mount) -> Mount {
    let target = Some(inside(target));
    let Access::CopyOnWrite(layer) = &what.access else {
        return Mount {
            target,
            typ: Some(MountType::BIND),
            source: Some(what.source.to_string_lossy().trim_start_matches(r"\\?\").into()),
            read_only: Some(matches!(what.access, Access::ReadOnly | Access::Hidden)),
            ..Mount::default()
        };
    };
    // A nameless volume, which the engine mounts as an overlay and removes with the container.
    let options = [
        ("type", "overlay".into()),
        ("device", "overlay".into()),
        ("o", view::overlay_options(&what.source, layer)),
    ];
    let options = HashMap::from(options.map(|(name, value)| (name.to_owned(), value)));
    let driver_config =
        Some(MountVolumeOptionsDriverConfig { name: Some("local".into()), options: Some(options) });
    let volume_options =
        Some(MountVolumeOptions { no_copy: Some(true), driver_config, ..Default::default() });
    Mount { target, typ: Some(MountType::VOLUME), volume_options, ..Mount::default() }
}

/// A host path as a container spells it: the same, except that `C:\a` becomes `/c/a`.
pub(super) fn inside(path: &Path) -> String {
    let text = path.to_string_lossy();
    match text.trim_start_matches(r"\\?\").split_once(":\\") {
        Some((drive, rest)) if drive.len() == 1 && drive != "/" => {
            format!("/{}/{}", drive.to_lowercase(), rest.replace('\\', "/"))
        }
        _ => text.into_owned(),
    }
}

impl Engine {
    async fn create(
        &self,
        name: Option<String>,
        body: ContainerCreateBody,
    ) -> Result<String, String> {
        let options = CreateContainerOptions { name, ..Default::default() };
        Ok(self.api.create_container(Some(options), body).await.map_err(describe)?.id)
    }

    /// Starts a container with its stdin tied to us. It is removed if that fails.
    pub(super) async fn start_attached(
        &self,
        body: ContainerCreateBody,
    ) -> Result<(String, AttachContainerResults), String> {
        let id = self.create(None, body).await?;
        let options = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let start = async {
            let attached = self.api.attach_container(&id, Some(options)).await?;
            self.api.start_container(&id, None).await.map(|()| attached)
        };
        let started = start.await;
        if started.is_err() {
            self.remove(&id).await;
        }
        Ok((id, started.map_err(describe)?))
    }

    /// The project's lasting container: the running one, if it was made from the same plan.
    pub(super) async fn session(
        &self,
        plan: &Plan<'_>,
        view: &View,
        mut body: ContainerCreateBody,
    ) -> Result<String, String> {
        let folder = plan.scratch.folder.to_string_lossy();
        let name = format!("snapcontext-session-{}", digest::short(folder.as_bytes()));
        let program = std::env::current_exe().and_then(|it| it.metadata()?.modified()).ok();
        let inodes = [plan.root, &plan.scratch.mask()]
            .map(|it| it.metadata().map(|found| inode(&found)).ok());
        let facts =
            (&view.mounts, plan.guards, plan.limits, plan.online, &body.image, program, inodes);
        let fingerprint = digest::short(format!("{facts:?}").as_bytes());
        if let Ok(found) = self.api.inspect_container(&name, None).await {
            let labels = found.config.and_then(|config| config.labels).unwrap_or_default();
            let is_running = found.state.and_then(|state| state.running) == Some(true);
            if is_running && labels.get(FINGERPRINT) == Some(&fingerprint) {
                return Ok(name);
            }
            self.remove_fully(&name).await;
        }
        let labels = body.labels.insert(strays::session_of(&plan.scratch.folder));
        labels.insert(FINGERPRINT.into(), fingerprint);
        (body.stdin_once, body.attach_stdin) = (Some(false), Some(false));
        scratch::remove(&plan.scratch.setup_mark());
        view.furnish()?;
        let id = self.create(Some(name), body).await?;
        if let Err(error) = self.api.start_container(&id, None).await {
            self.remove(&id).await;
            return Err(describe(error));
        }
        Ok(id)
    }

    pub(super) async fn exec(
        &self,
        id: &str,
        config: ExecConfig,
    ) -> Result<(String, AttachContainerResults), String> {
        let config = ExecConfig { attach_stdout: Some(true), attach_stderr: Some(true), ..config };
        let exec = self.api.create_exec(id, config).await.map_err(describe)?.id;
        match self.api.start_exec(&exec, None::<StartExecOptions>).await.map_err(describe)? {
            StartExecResults::Attached { output, input } => {
                Ok((exec, AttachContainerResults { output, input }))
            }
            StartExecResults::Detached => Err("the engine did not attach the command".into()),
        }
    }

    pub(super) async fn remove(&self, id: &str) {
        tokio::time::timeout(TIME_TO_REMOVE, self.remove_fully(id)).await.log_error();
    }

    pub(super) async fn remove_fully(&self, id: &str) {
        let options = RemoveContainerOptions { force: true, v: true, link: false };
        let removed = self.api.remove_container(id, Some(options)).await;
        // A conflict means that the engine is already removing it.
        if let Err(Error::DockerResponseServerError { status_code: 409, .. }) = removed {
            for _ in 0..500 {
                if self.api.inspect_container(id, None).await.is_err() {
                    break;
                }
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        } else {
            removed.log_error();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_spelling_except_for_a_windows_drive() {
        assert_eq!(inside(Path::new(r"/home/a b:\c,d")), r"/home/a b:\c,d");
        assert_eq!(inside(Path::new(r"\\?\C:\Users\me\app")), "/c/Users/me/app");
    }
}

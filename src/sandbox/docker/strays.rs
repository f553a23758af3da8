//! Removes containers that a crash left behind. The engine is shared, so a container goes only
//! if it carries our label and its owner is known to be dead.

use std::collections::HashMap;
use std::path::Path;

use bollard::models::{ContainerSummary, ContainerSummaryStateEnum as State};
use bollard::query_parameters::ListContainersOptions;

use super::Engine;
use crate::sandbox::scratch::Scratch;

/// `machine/process/start`, where the machine is one boot and one process namespace.
const OWNER: &str = "snapcontext.owner";
/// The scratch folder of a container that lasts between runs.
const SESSION: &str = "snapcontext.session";
const MACHINE: &str = "snapcontext.machine";

pub(super) fn owned_by_us() -> HashMap<String, String> {
    let id = std::process::id();
    let owner = format!("{}/{id}/{}", machine().unwrap_or_default(), start_of(id).unwrap_or(0));
    HashMap::from([(OWNER.to_owned(), owner)])
}

pub(super) fn session_of(scratch: &Path) -> HashMap<String, String> {
    let labels =
        [(SESSION, scratch.display().to_string()), (MACHINE, machine().unwrap_or_default())];
    labels.map(|(label, value)| (label.to_owned(), value)).into()
}

/// Returns how many were removed.
pub async fn collect(engine: &Engine) -> usize {
    let (of_runs, sessions) = tokio::join!(labelled(engine, OWNER), labelled(engine, SESSION));
    // Ours remove themselves on stopping, unless the engine went down with them.
    let of_dead_runs = of_runs.into_iter().filter(|(container, owner)| {
        is_dead(owner).unwrap_or(matches!(container.state, Some(State::EXITED | State::DEAD)))
    });
    // A session is owned by its folder, which goes when the cache is deleted.
    let of_deleted_folders = sessions.into_iter().filter(|(container, scratch)| {
        let started_on = container.labels.as_ref().and_then(|labels| labels.get(MACHINE));
        machine().is_some_and(|ours| started_on == Some(&ours))
            && matches!(Path::new(scratch).try_exists(), Ok(false))
    });
    let strays: Vec<String> =
        of_dead_runs.chain(of_deleted_folders).filter_map(|it| it.0.id).collect();
    futures_util::future::join_all(strays.iter().map(|id| engine.remove(id))).await.len()
}

/// Removes the sessions that were started from beneath `folder` and that no run is using.
pub async fn end_sessions(engine: &Engine, folder: &Path) -> usize {
    let mut removed = 0;
    for (container, scratch) in labelled(engine, SESSION).await {
        let Some(id) = container.id.filter(|_| Path::new(&scratch).starts_with(folder)) else {
            continue;
        };
        let held = Scratch::take_if_free(scratch.into());
        if !matches!(held, Ok(None)) {
            engine.remove_fully(&id).await;
            removed += 1;
        }
    }
    removed
}

async fn labelled(engine: &Engine, label: &str) -> Vec<(ContainerSummary, String)> {
    let filters = Some(HashMap::from([("label".to_owned(), vec![label.to_owned()])]));
    let options = ListContainersOptions { all: true, filters, ..Default::default() };
    let found = engine.api.list_containers(Some(options)).await.unwrap_or_default();
    let with_value = |mut container: ContainerSummary| {
        let value = container.labels.as_mut()?.remove(label)?;
        Some((container, value))
    };
    found.into_iter().filter_map(with_value).collect()
}

/// `None` when the owner is not a process that we could see.
fn is_dead(owner: &str) -> Option<bool> {
    let (id, start) = owner.strip_prefix(&machine()?)?.strip_prefix('/')?.split_once('/')?;
    Some(start_of(id.parse().ok()?) != Some(start.parse().ok()?))
}

/// It includes the user, since `/proc` may hide the processes of others.
fn machine() -> Option<String> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let processes = std::fs::read_link("/proc/self/ns/pid").ok()?;
    let user = crate::platform::user_and_group().0;
    Some(format!("{} {} {user}", boot.trim(), processes.display()))
}

#[cfg(target_os = "linux")]
fn start_of(id: u32) -> Option<u64> {
    let process = crate::sandbox::process::table::find(id.try_into().ok()?)?;
    (!process.is_zombie).then_some(process.started)
}

#[cfg(not(target_os = "linux"))]
fn start_of(_: u32) -> Option<u64> {
    None
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn an_owner_is_dead_only_when_that_is_known() {
        let ours = &owned_by_us()[OWNER];
        assert_eq!(is_dead(ours), Some(false));
        assert_eq!(is_dead(&format!("{ours}1")), Some(true));
        assert_eq!(is_dead("another machine/1/1"), None);
    }
}

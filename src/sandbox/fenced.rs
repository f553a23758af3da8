//! The sandbox of Landlock and seccomp alone, as the host starts it. It is for systems that block
//! user namespaces. Nothing can be mounted, so the private home is filled with links.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{fs, io};

use futures_util::future::BoxFuture;
use tokio::process::{Child, Command};

use super::enclosure::{Closing, Enclosure, Launch, Plan};
use super::link::{self, Link};
use super::protocol::{HELPER, Request};
use super::view::{Access, Cover, Guard, View};
use super::{Backend, BackendKind, Job, SandboxError, environment, scratch};
use crate::platform::log::LogError;
use crate::platform::{digest, symlink};

/// Caches that are no use unless they can be written. Commands get empty ones.
const WRITTEN_CACHES: [(&str, &str); 7] = [
    ("GOCACHE", "go-build"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("npm_config_cache", ".npm"),
    ("GRADLE_USER_HOME", ".gradle"),
    ("PRE_COMMIT_HOME", "pre-commit"),
    ("CARGO_TARGET_DIR", "target"),
];

struct Fenced {
    link: Link,
    /// It ends the commands, and then itself, once the link is gone.
    _helper: Child,
    gaps: Vec<String>,
    home: PathBuf,
    temporary: PathBuf,
    /// Each cache of the host's, and the folder that stands in for it.
    caches: Vec<(PathBuf, PathBuf)>,
}

pub async fn start(plan: &Plan<'_>, home: &Path) -> Result<Box<dyn Enclosure>, String> {
    let is_in_project = |path: &PathBuf| {
        let above = path.parent().and_then(|folder| plan.view.enclosing(folder));
        above.is_some_and(|(_, mount)| mount.access == Access::Writable)
    };
    if let Some(secret) = plan.guards.iter().find(|guard| must_be_hidden(guard)) {
        let path = secret.path.display();
        return Err(format!(
            "it cannot hide {path} from commands; `snapcontext sandbox grant secret {path}` lets them read it"
        ));
    }
    if let Some(hidden) = plan.view.covered_on_the_host().into_iter().find(is_in_project) {
        return Err(format!("it cannot hide {}, which lies in the project", hidden.display()));
    }
    plan.view.furnish()?;
    let caches = fill_home(plan.view, home, &plan.scratch.home()).map_err(|it| it.to_string())?;

    let mut helper = Command::new("/proc/self/exe");
    helper.arg0("snapcontext").args([HELPER, "fenced"]).env_clear().current_dir("/");
    helper.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut helper = helper.spawn().map_err(|error| error.to_string())?;
    let pipes = helper.stdout.take().zip(helper.stdin.take());
    let (replies, requests) = pipes.ok_or("its supervisor exited")?;
    let link = Link::new(replies, requests);
    let guards = Request::Guard(plan.guards.iter().cloned().collect());
    let mut gaps = Vec::new();
    for request in [Request::Build(plan.view.clone()), guards, link::beginning(plan)] {
        gaps.extend(link.ask(&request).await.inspect_err(|_| link.hang_up())?);
    }
    let (home, temporary) = (plan.scratch.home(), plan.scratch.temporary());
    Ok(Box::new(Fenced { link, _helper: helper, gaps, home, temporary, caches }))
}

/// What to run so that AppArmor lets this program have user namespaces.
pub fn apparmor_remedy() -> Option<String> {
    let program = std::env::current_exe().ok()?;
    let profile =
        format!("abi <abi/4.0>, profile snapcontext {program:?} flags=(unconfined) {{ userns, }}");
    let file = "/etc/apparmor.d/snapcontext";
    let profile = shlex::try_quote(&profile).ok()?;
    Some(format!("echo {profile} | sudo tee {file} && sudo apparmor_parser -r {file}"))
}

fn must_be_hidden(guard: &Guard) -> bool {
    matches!(guard.cover, Cover::SecretFile | Cover::Filtered | Cover::Folder)
}

/// No command may be running. Returns each cache with its stand-in.
fn fill_home(view: &View, home: &Path, private: &Path) -> io::Result<Vec<(PathBuf, PathBuf)>> {
    let mut caches = Vec::new();
    for (target, mount) in &view.mounts {
        let above = target.parent().and_then(|folder| view.enclosing(folder));
        let in_home =
            target.strip_prefix(home).ok().filter(|_| above.is_some_and(|it| it.0 == home));
        match (&mount.access, in_home) {
            (Access::ReadOnly | Access::Writable, Some(relative)) => {
                let place = private.join(relative);
                scratch::remove(&place);
                symlink(&mount.source, &place)?;
            }
            (Access::CopyOnWrite(_), _) => {
                let elsewhere =
                    Path::new(".cache").join(digest::short(target.as_os_str().as_encoded_bytes()));
                let place = scratch::make_folders(private, in_home.unwrap_or(&elsewhere))?;
                if !WRITTEN_CACHES.iter().any(|(_, name)| target.ends_with(name)) {
                    link_entries(view, target, &mount.source, &place)?;
                }
                caches.push((target.clone(), place));
            }
            _ => {}
        }
    }
    Ok(caches)
}

/// A cache's top is the commands' own, since tools keep their locks there.
fn link_entries(view: &View, target: &Path, source: &Path, place: &Path) -> io::Result<()> {
    for name in fs::read_dir(source)?.flatten().map(|entry| entry.file_name()) {
        let own = place.join(&name);
        match view.mounts.get(&target.join(&name)) {
            _ if name.as_encoded_bytes().starts_with(b".") => {}
            Some(cover) if cover.access == Access::Hidden && cover.source.is_file() => {
                scratch::remove(&own);
                fs::copy(&cover.source, own)?;
            }
            Some(cover) if matches!(cover.access, Access::Hidden | Access::Private) => {}
            _ => {
                scratch::remove(&own);
                symlink(&source.join(name), &own)?;
            }
        }
    }
    Ok(())
}

impl Enclosure for Fenced {
    fn backend(&self) -> Backend {
        let description = "Landlock and seccomp, without namespaces".into();
        Backend { kind: BackendKind::Fenced, description, gaps: self.gaps.clone() }
    }

    fn launch(&self, mut launch: Launch) -> BoxFuture<'_, Result<Job, SandboxError>> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let variables = &mut launch.variables;
        variables.retain(|name, _| WRITTEN_CACHES.iter().all(|(written, _)| name != written));
        for (_, value) in variables.iter_mut().filter(|(name, _)| super::view::names_a_cache(name))
        {
            if let Some((_, own)) = self.caches.iter().find(|(cache, _)| cache == Path::new(value))
            {
                *value = text(own);
            }
        }
        let java = environment::java_options(variables, &self.home, &self.temporary);
        variables.insert("JAVA_TOOL_OPTIONS".into(), java);
        variables.insert("HOME".into(), text(&self.home));
        variables.insert("TMPDIR".into(), text(&self.temporary));
        Box::pin(self.link.launch(launch))
    }

    fn guard(&self, more: Vec<Guard>) -> BoxFuture<'_, bool> {
        Box::pin(async {
            !more.iter().any(must_be_hidden) && self.link.ask(&Request::Guard(more)).await.is_ok()
        })
    }

    fn supervisors(&self) -> Vec<Link> {
        vec![self.link.clone()]
    }

    fn loopback<'a>(&'a self, _: &'a Plan) -> BoxFuture<'a, Result<Link, String>> {
        Box::pin(async {
            Err("without namespaces, only `sandbox grant network` opens ports".into())
        })
    }

    fn close(&self, _: Closing) -> BoxFuture<'_, ()> {
        Box::pin(async {
            self.link.hang_up();
            tokio::time::timeout(Duration::from_secs(1), self.link.gone()).await.log_error();
        })
    }
}

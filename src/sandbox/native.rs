//! The OS sandbox on Linux, as the host starts it.

use std::process::Stdio;
use std::time::Duration;
use std::{fs, io};

use futures_util::future::BoxFuture;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use super::enclosure::{Closing, Enclosure, Launch, Plan};
use super::link::{self, Link};
use super::protocol::{HELPER, Request};
use super::view::{Access, Guard};
use super::{Backend, BackendKind, Job, SandboxError};
use crate::platform::log::LogError;
use crate::platform::user_and_group;

/// Switches that forbid user namespaces, with the value that does.
const SWITCHES: [(&str, &str); 3] = [
    ("kernel.apparmor_restrict_unprivileged_userns", "1"),
    ("kernel.unprivileged_userns_clone", "0"),
    ("user.max_user_namespaces", "0"),
];

pub struct Native {
    link: Link,
    /// Killed when dropped, and everything inside with it.
    _helper: Child,
    gaps: Vec<String>,
}

pub async fn start(plan: &Plan<'_>) -> Result<Box<dyn Enclosure>, String> {
    let mut helper = Command::new("/proc/self/exe");
    helper.arg0("snapcontext").args([HELPER, "native"]).env_clear().current_dir("/");
    helper.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut helper = helper.kill_on_drop(true).spawn().map_err(|error| error.to_string())?;
    let (Some(mut replies), Some(requests), Some(id)) =
        (helper.stdout.take(), helper.stdin.take(), helper.id())
    else {
        return Err("its supervisor exited".into());
    };
    let mut view = plan.view.clone();
    view.put("/sys", "/sys", Access::ReadOnly);
    view.protect_submounts();
    view.furnish()?;

    if replies.read_u8().await.is_err() {
        let said = helper.wait_with_output().await.map(|it| it.stderr).unwrap_or_default();
        return Err(with_cause(String::from_utf8_lossy(&said).trim()));
    }
    map_users(id).map_err(|error| with_cause(&format!("users cannot be mapped: {error}")))?;
    let link = Link::new(replies, requests);
    let guards = Request::Guard(plan.guards.iter().cloned().collect());
    let mut gaps = Vec::new();
    for request in [Request::Build(view), guards, link::beginning(plan)] {
        gaps.extend(link.ask(&request).await.map_err(|error| with_cause(&error))?);
    }
    Ok(Box::new(Native { link, _helper: helper, gaps }))
}

/// Everyone keeps their number. Only root may map more users than itself.
fn map_users(helper: u32) -> io::Result<()> {
    let (user, group) = user_and_group();
    fs::write(format!("/proc/{helper}/setgroups"), "deny")?;
    for (map, own) in [("uid_map", user), ("gid_map", group)] {
        let unchanged = |range: &str| {
            let numbers: Vec<&str> = range.split_ascii_whitespace().collect();
            Some(format!("{0} {0} {1}\n", numbers.first()?, numbers.get(2)?))
        };
        let everyone: String = fs::read_to_string(format!("/proc/self/{map}"))?
            .lines()
            .filter_map(unchanged)
            .collect();
        let file = format!("/proc/{helper}/{map}");
        if user != 0 || fs::write(&file, everyone).is_err() {
            fs::write(&file, format!("{own} {own} 1"))?;
        }
    }
    Ok(())
}

fn with_cause(error: &str) -> String {
    let is_set = |(name, value): &&(&str, &str)| {
        fs::read_to_string(format!("/proc/sys/{}", name.replace('.', "/")))
            .is_ok_and(|it| it.trim() == *value)
    };
    match SWITCHES.iter().find(is_set) {
        Some((name, value)) => format!("{error} (the system sets {name}={value})"),
        None => error.to_owned(),
    }
}

impl Enclosure for Native {
    fn backend(&self) -> Backend {
        let description = "the OS sandbox (namespaces, Landlock, seccomp)".into();
        Backend { kind: BackendKind::Native, description, gaps: self.gaps.clone() }
    }

    fn launch(&self, launch: Launch) -> BoxFuture<'_, Result<Job, SandboxError>> {
        Box::pin(self.link.launch(launch))
    }

    fn guard(&self, more: Vec<Guard>) -> BoxFuture<'_, bool> {
        Box::pin(async { self.link.ask(&Request::Guard(more)).await.is_ok() })
    }

    fn supervisors(&self) -> Vec<Link> {
        vec![self.link.clone()]
    }

    fn loopback<'a>(&'a self, _: &'a Plan) -> BoxFuture<'a, Result<Link, String>> {
        Box::pin(async { Ok(self.link.clone()) })
    }

    fn close(&self, _: Closing) -> BoxFuture<'_, ()> {
        Box::pin(async {
            self.link.hang_up();
            tokio::time::timeout(Duration::from_secs(1), self.link.gone()).await.log_error();
        })
    }
}

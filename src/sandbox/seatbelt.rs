//! The OS sandbox on macOS. Seatbelt filters paths and cannot mount, so the private home and
//! temporary folder are reached through `HOME` and `TMPDIR`, and caches are cloned into the home.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use futures_util::future::BoxFuture;

use super::enclosure::{Closing, Enclosure, Launch, Plan};
use super::job::Children;
use super::view::{Access, Cover, Guard, View};
use super::{Backend, BackendKind, Job, SandboxError, environment, process, scratch};
use crate::platform::locked::Locked;

const PROGRAM: &str = "/usr/bin/sandbox-exec";
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm pseudo-tty)
; Either of these would show the variables, and so the keys, of the user's other processes.
(deny process-info-pidinfo)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow signal process-info* process-info-pidinfo mach-priv-task-port (target same-sandbox))
; The JVM and V8 ask about the processor with calls that count as writes.
(allow sysctl-write (sysctl-name "kern.grade_cputype") (sysctl-name "kern.tcsm_enable"))
(allow system-socket (socket-domain AF_UNIX))
; uv and Python ask for the proxy settings even offline.
(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd"))
(allow iokit-get-properties)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
; File watchers, logging, groups and power management.
(allow mach-lookup (global-name "com.apple.FSEvents") (global-name "com.apple.logd")
  (global-name "com.apple.system.notification_center") (global-name "com.apple.PowerManagement.control")
  (global-name "com.apple.system.opendirectoryd.membership"))
; mktemp and Foundation pass over TMPDIR. Their folder cannot be listed, and their names are random.
(allow file-read* file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/T/(tmp\.|TemporaryItems/NSIRD_)"))
(allow file-read* (regex #"^/private/var/folders/[^/]+/[^/]+/T/xcrun_db$"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.logger") (global-name "com.apple.bsd.dirhelper"))
(allow file-read* (literal "/") (subpath "/System") (subpath "/Library") (subpath "/Applications")
  (subpath "/private/var/db") (subpath "/private/var/select") (subpath "/dev"))
(allow file-write* file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx")
  (literal "/dev/dtracehelper") (subpath "/dev/fd"))
; Only the terminals that a command opened itself.
(deny file-read* (regex #"^/dev/ttys[0-9]+$"))
(allow file-read* file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;
const NETWORK: &str = r#"(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.networkd")
  (global-name "com.apple.SecurityServer") (global-name "com.apple.ocspd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
"#;
const GAPS: [&str; 3] = [
    "the loopback is the host's own, so its local services can be reached",
    "memory and processes are not bounded",
    "a process that starts a session of its own can outlive the run",
];

pub struct Seatbelt {
    view: View,
    guards: Mutex<BTreeSet<Guard>>,
    home: PathBuf,
    temporary: PathBuf,
    children: Children,
}

pub async fn start(plan: &Plan<'_>, home: &Path) -> Result<Box<dyn Enclosure>, String> {
    let seatbelt = Seatbelt {
        view: plan.view.clone(),
        guards: Mutex::new(plan.guards.clone()),
        home: plan.scratch.home(),
        temporary: plan.scratch.temporary(),
        children: Children::default(),
    };
    plan.view.furnish()?;
    seatbelt.fill_home(home).map_err(|it| it.to_string())?;
    seatbelt.pass_on_npm_settings(plan).map_err(|it| it.to_string())?;
    let mut probe = tokio::process::Command::new(PROGRAM);
    probe.args(["-p", &profile(plan.view, plan.guards, false), "/usr/bin/true"]);
    let probed = probe.output().await.map_err(|error| format!("{PROGRAM}: {error}"))?;
    if !probed.status.success() {
        return Err(format!(
            "{PROGRAM} failed: {}",
            String::from_utf8_lossy(&probed.stderr).trim()
        ));
    }
    Ok(Box::new(seatbelt))
}

impl Seatbelt {
    /// Nothing can stand in for the project's `.npmrc`, so its filtered lines join the user's.
    fn pass_on_npm_settings(&self, plan: &Plan) -> std::io::Result<()> {
        let of_project = plan.root.join(".npmrc");
        let is_filtered =
            |guard: &&Guard| guard.cover == Cover::Filtered && guard.path == of_project;
        let Some(guard) = plan.guards.iter().find(is_filtered) else { return Ok(()) };
        let own = self.home.join(".npmrc");
        let texts = [&own, &plan.scratch.shared().join(guard.copy_name())]
            .map(|file| crate::platform::metadata::read_small(file));
        scratch::remove(&own);
        std::fs::write(own, texts.concat())
    }

    /// Toolchains are linked. A cache is cloned once, which APFS does without copying data.
    fn fill_home(&self, home: &Path) -> std::io::Result<()> {
        for (target, mount) in &self.view.mounts {
            let Ok(relative) = target.strip_prefix(home) else { continue };
            let place = self.home.join(relative);
            let is_own = |above: &Path| self.view.enclosing(above).is_some_and(|it| it.0 == home);
            match mount.access {
                Access::ReadOnly | Access::Writable if target.parent().is_some_and(is_own) => {
                    scratch::remove(&place);
                    Command::new("/bin/ln").arg("-s").args([&mount.source, &place]).output()?;
                }
                Access::CopyOnWrite(_) if std::fs::remove_dir(&place).is_ok() => {
                    Command::new("/bin/cp").arg("-cR").args([&mount.source, &place]).output()?;
                }
                Access::Hidden
                    if place
                        .parent()
                        .is_some_and(|it| it.canonicalize().is_ok_and(|real| real == it)) =>
                {
                    scratch::remove(&place);
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// A later rule wins, so a path comes after the folders above it.
fn profile(view: &View, guards: &BTreeSet<Guard>, network: bool) -> String {
    let mut text = BASE.to_owned() + if network { NETWORK } else { "" };
    let mut rule = |verdict: &str, path: &Path| {
        let path = path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"");
        let _ = writeln!(text, "({verdict} (subpath \"{path}\"))");
    };
    for (target, mount) in &view.mounts {
        match mount.access {
            Access::ReadOnly | Access::CopyOnWrite(_) => rule("allow file-read*", &mount.source),
            Access::Writable => rule("allow file-read* file-write*", &mount.source),
            Access::Hidden => rule(
                "deny file-read* file-write*",
                &target.canonicalize().unwrap_or(target.clone()),
            ),
            Access::Private => {}
        }
    }
    // Last, since they lie in the state folder, which may be hidden.
    for mount in view.mounts.values().filter(|mount| mount.access == Access::Private) {
        rule("allow file-read* file-write* network-bind network-outbound", &mount.source);
    }
    for guard in guards {
        match guard.cover {
            Cover::ReadOnly | Cover::Locked | Cover::Unsaved | Cover::Linked => {
                rule("deny file-write*", &guard.path)
            }
            Cover::SecretFile | Cover::Folder | Cover::Filtered => {
                rule("deny file-read* file-write*", &guard.path)
            }
        }
    }
    // A rule follows a path, not a file: renaming a folder above would slip out from under it.
    let above: BTreeSet<_> = guards.iter().flat_map(|it| it.path.ancestors().skip(1)).collect();
    for folder in above {
        let folder = folder.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"");
        let _ = writeln!(text, "(deny file-write-unlink (literal \"{folder}\"))");
    }
    text
}

impl Enclosure for Seatbelt {
    fn backend(&self) -> Backend {
        let description = "the OS sandbox (Seatbelt)".into();
        Backend { kind: BackendKind::Native, description, gaps: GAPS.map(String::from).into() }
    }

    fn launch(&self, launch: Launch) -> BoxFuture<'_, Result<Job, SandboxError>> {
        let guards = self.guards.locked();
        let shell = process::shell_command(&super::prelude::for_swift(&launch.line));
        let java = environment::java_options(&launch.variables, &self.home, &self.temporary);
        let mut command = Command::new(PROGRAM);
        command.arg("-p").arg(profile(&self.view, &guards, launch.network));
        command.arg(shell.get_program()).args(shell.get_args()).current_dir(launch.cwd);
        command
            .env_clear()
            .envs(launch.variables)
            .env("HOME", &self.home)
            .env("TMPDIR", &self.temporary)
            .env("CFFIXED_USER_HOME", &self.home)
            .env("CLANG_MODULE_CACHE_PATH", self.home.join(".cache/clang"))
            // To Seatbelt, the loopback of a socket for both IPv4 and IPv6 is not "localhost".
            .env("JAVA_TOOL_OPTIONS", java + " -Djava.net.preferIPv4Stack=true");
        Box::pin(async move {
            self.children.start(command, std::process::Stdio::null(), launch.streams)
        })
    }

    fn guard(&self, more: Vec<Guard>) -> BoxFuture<'_, bool> {
        self.guards.locked().extend(more);
        Box::pin(async { true })
    }

    #[cfg(target_os = "linux")]
    fn loopback<'a>(&'a self, _: &'a Plan) -> BoxFuture<'a, Result<super::link::Link, String>> {
        Box::pin(async { Err("Seatbelt has no loopback of its own".into()) })
    }

    fn close(&self, _: Closing) -> BoxFuture<'_, ()> {
        Box::pin(self.children.end_all())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_profile_denies_guards_after_allowing_the_project_and_quotes_paths() {
        let mut view = View::default();
        view.put("/p \"x\"", "/p \"x\"", Access::Writable);
        view.put("/Users/me/.cargo", "/Users/me/.cargo", Access::CopyOnWrite("/layer".into()));
        let guard = |path: &str, cover| Guard { path: path.into(), cover, inode: 1 };
        let guards =
            [guard("/p \"x\"/.git", Cover::ReadOnly), guard("/p \"x\"/.env", Cover::SecretFile)];
        let offline = profile(&view, &guards.clone().into(), false);
        assert_eq!(
            offline.strip_prefix(BASE).unwrap(),
            r#"(allow file-read* (subpath "/Users/me/.cargo"))
(allow file-read* file-write* (subpath "/p \"x\""))
(deny file-read* file-write* (subpath "/p \"x\"/.env"))
(deny file-write* (subpath "/p \"x\"/.git"))
(deny file-write-unlink (literal "/"))
(deny file-write-unlink (literal "/p \"x\""))
"#
        );
        assert!(profile(&view, &guards.into(), true).contains(NETWORK));
    }
}

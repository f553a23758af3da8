//! The first process of a Linux sandbox, in a container or in our own namespaces: this binary,
//! started again. It starts commands at the cost of a fork, and exits when the host hangs up,
//! which makes the kernel kill everything else inside.

mod calls;
mod confine;
mod fence;
mod hard_links;
mod launcher;
mod mounts;
mod namespaces;
mod relay;
mod steward;
mod watchdog;
mod written;

use std::collections::HashMap;
use std::fs;
use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{DumpableBehavior, WaitOptions, set_dumpable_behavior};

use super::Stream;
use super::enclosure::Limits;
use super::process::{Tree, table};
use super::protocol::{Reply, Request};
use crate::platform::inode;
use crate::platform::locked::Locked;
use confine::Network;
use fence::Fence;
use launcher::{Bounds, Launcher};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Namespaces,
    Container,
    /// On the host, within Landlock and seccomp alone.
    Fenced,
}

/// The commands that still have a process, by the number of their request.
#[derive(Clone, Default)]
struct Commands(Arc<Mutex<HashMap<u64, Running>>>);

#[derive(Clone)]
struct Running {
    tree: Tree,
    /// Held while the tree is being ended, so that the end is reported only after that.
    stopping: Arc<Mutex<()>>,
}

impl Commands {
    fn lock(&self) -> MutexGuard<'_, HashMap<u64, Running>> {
        self.0.locked()
    }

    fn processes(&self) -> Vec<String> {
        let mut commands: Vec<Running> = self.lock().values().cloned().collect();
        commands.retain(|command| command.tree.is_alive());
        let all = if commands.is_empty() { Vec::new() } else { table::all() };
        let started = commands.iter().flat_map(|it| table::descendants(&all, it.tree.keeper()));
        started.filter(|it| !it.is_zombie).map(|it| it.id.as_raw_pid().to_string()).collect()
    }
}

pub fn main(role: &str) -> ! {
    // SAFETY: nothing is open yet but what the user's shell left open, which must not get inside.
    unsafe { super::process::close_from(3) };
    match role {
        "native" => match namespaces::enter() {
            Ok(()) => serve(Place::Namespaces),
            Err(error) => eprintln!("{error:#}"),
        },
        "container" => serve(Place::Container),
        "fenced" => {
            // Out of the terminal's reach: the host decides what Ctrl-C ends.
            let _ = rustix::process::setsid();
            serve(Place::Fenced);
        }
        // The first process of a session, in which each run starts a supervisor of its own.
        "hold" => loop {
            // SAFETY: ignoring this signal only has the kernel reap orphans.
            unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
            std::thread::park();
        },
        _ => eprintln!("this argument is for SnapContext's own use"),
    }
    std::process::exit(2)
}

fn serve(place: Place) {
    let mut supervisor =
        Supervisor { place, commands: Commands::default(), fence: None, launchers: None };
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        let Ok((id, request)) = serde_json::from_str(&line) else { break };
        if let Some(answer) = supervisor.handle(id, request).transpose() {
            reply(id, &Reply::Done(answer.map_err(|error| format!("{error:#}"))), &[]);
        }
    }
    if rustix::process::getpid().is_init() {
        // The kernel would do this too, but later. So the host knows that all is over when our
        // output closes, and need not wait while the namespaces are taken down.
        // SAFETY: as the first process of a namespace, we can signal only those inside it.
        while unsafe { libc::kill(-1, libc::SIGKILL) } == 0
            && rustix::process::wait(WaitOptions::empty()).is_ok()
        {}
    } else {
        supervisor.commands.lock().values().for_each(|command| command.tree.kill());
    }
    // SAFETY: skips only the flush of stdout, whose lock a blocked thread may hold.
    unsafe { libc::_exit(0) }
}

struct Supervisor {
    place: Place,
    commands: Commands,
    fence: Option<Arc<Fence>>,
    /// For commands without the network, and with it.
    launchers: Option<(Launcher, Launcher)>,
}

impl Supervisor {
    /// `None` when a launcher will answer.
    fn handle(&mut self, id: u64, request: Request) -> Result<Option<Vec<String>>> {
        match request {
            Request::Build(view) if self.place == Place::Namespaces => {
                return mounts::build(&view).map(Some);
            }
            Request::Guard(guards) if self.place == Place::Namespaces => mounts::guard(&guards)?,
            Request::Build(view) if self.place == Place::Fenced => {
                let (fence, gaps) = Fence::new(view)?;
                self.fence = Some(Arc::new(fence));
                return Ok(Some(gaps));
            }
            Request::Guard(guards) if self.place == Place::Fenced => {
                self.fence.as_ref().context("it has no fence")?.guard(guards);
            }
            Request::Build(_) | Request::Guard(_) => bail!("a container's mounts are fixed"),
            Request::Begin { limits, writable, expected } => {
                return self.begin(limits, writable, &expected).map(Some);
            }
            Request::Run(launch) => {
                let (offline, online) = self.launchers.as_ref().context("it has not begun")?;
                if launch.network { online } else { offline }.launch(id, launch)?;
                return Ok(None);
            }
            Request::Stop(command) => {
                if let Some((offline, online)) = &self.launchers {
                    offline.stop(command);
                    online.stop(command);
                }
            }
            Request::Admit(port) => relay::admit(port)?,
            Request::Dial(port) => relay::dial(port)?,
            Request::Written => return Ok(Some(written::take())),
            Request::Lingering => return Ok(Some(self.commands.processes())),
            Request::Listening => {
                return Ok(Some(super::denial::open_ports().iter().map(u16::to_string).collect()));
            }
        }
        Ok(Some(Vec::new()))
    }

    fn begin(
        &mut self,
        limits: Limits,
        writable: Vec<PathBuf>,
        expected: &[(PathBuf, u64)],
    ) -> Result<Vec<String>> {
        for (path, on_host) in expected {
            let is_same = fs::metadata(path).is_ok_and(|found| inode(&found) == *on_host);
            ensure!(is_same, "it does not see the host's {}", path.display());
        }
        // When memory runs out, the kernel should pick a command before the user's programs.
        let _ = fs::write("/proc/self/oom_score_adj", "800");
        // Commands share our user, and must not reach our descriptors or memory.
        set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        let mut gaps = Vec::new();
        if !calls::can_hold() {
            gaps.push("a write to a hard-linked file also changes its other names".into());
        }
        ensure!(self.fence.is_some() == (self.place == Place::Fenced), "it has no fence");
        let fence = self.fence.clone();
        let bounds = |network| match &fence {
            Some(fence) => Bounds::Fenced(fence.clone(), network),
            None => Bounds::Mounted(writable.clone()),
        };
        // A network namespace belongs to a thread, and a new thread starts in its parent's.
        let online = Launcher::start(self.commands.clone(), bounds(Network::On))?;
        if self.place == Place::Namespaces {
            namespaces::leave_network()?;
            gaps.extend(namespaces::bound(limits.with_slack())?);
        }
        self.launchers =
            Some((Launcher::start(self.commands.clone(), bounds(Network::Off))?, online));
        watchdog::start(self.commands.clone(), limits)?;
        Ok(gaps)
    }
}

fn reply(id: u64, reply: &Reply, bytes: &[u8]) {
    let mut message = serde_json::to_vec(&(id, reply)).unwrap_or_default();
    message.push(b'\n');
    message.extend_from_slice(bytes);
    let mut host = io::stdout().lock();
    let _ = host.write_all(&message).and_then(|()| host.flush());
}

fn send_output(id: u64, stream: Stream, bytes: &[u8]) {
    reply(id, &Reply::Output(stream, bytes.len()), bytes);
}

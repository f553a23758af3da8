//! Lets the user's browser reach a server in the sandbox.
//!
//! Invariant: no port is opened without the user's word. A page from the sandbox runs in their
//! browser, which has the network that the sandbox lacks.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use super::Shown;
use super::report::Reporter;
use crate::platform::problem::Problem;
use crate::sandbox::{Loopback, Sandbox, plain};
use crate::session::{Answer, Detail, Question, Session};

/// From here on the system hands ports out, as to a test or a worker.
const FIRST_RANDOM_PORT: u16 = 32_768;
const RISK: &str = "Its pages run in your browser, which has your network and your cookies for \
                    localhost. Other programs on this machine can reach it too.";

#[derive(Clone)]
pub(super) struct Servers {
    ports: Arc<Mutex<BTreeMap<u16, Standing>>>,
    report: Reporter,
}

enum Standing {
    /// The user was told how to open it, and has not been asked.
    PointedOut,
    Declined,
    /// For the rest of the chat. The host's port is held only while a server listens inside.
    Allowed(Option<Relay>),
}

impl Servers {
    pub fn new(report: Reporter) -> Self {
        Self { ports: Arc::default(), report }
    }

    /// Asks one question about all the servers that are new.
    pub async fn offer(&self, session: &Session) {
        let mut ports = self.ports.lock().await;
        let mut new = self.refresh(&mut ports, session).await;
        new.retain(|port| matches!(ports.get(port), None | Some(Standing::PointedOut)));
        if new.is_empty() {
            return;
        }
        let addresses: Vec<String> = new.iter().map(|port| address(*port)).collect();
        let question = Question {
            title: "Open the sandbox's server to your browser?".into(),
            detail: Detail::Text(addresses.join("\n")),
            notes: vec![RISK.into()],
            always: None,
        };
        match session.ask(question).await {
            Some(Answer::Once) => {
                ports.extend(new.iter().map(|port| (*port, Standing::Allowed(None))));
                self.refresh(&mut ports, session).await;
            }
            Some(_) => ports.extend(new.iter().map(|port| (*port, Standing::Declined))),
            None => self.mention(&mut ports, new),
        }
    }

    /// For when no question can be put.
    pub async fn point_out(&self, session: &Session) {
        let mut ports = self.ports.lock().await;
        let listening = self.refresh(&mut ports, session).await;
        self.mention(&mut ports, listening);
    }

    fn mention(&self, ports: &mut BTreeMap<u16, Standing>, listening: Vec<u16>) {
        for port in listening {
            ports.entry(port).or_insert_with(|| {
                self.report.note(format!(
                    "A server in the sandbox has port {port}. `/jobs open {port}` opens it to your \
                     browser."
                ));
                Standing::PointedOut
            });
        }
    }

    pub async fn open_by_hand(&self, session: &Session, port: u16) -> Result<(), Problem> {
        let Loopback::Own(listening) = session.conversation.sandbox.loopback().await else {
            self.report.note(format!("Commands share this machine's ports: {}", address(port)));
            return Ok(());
        };
        if !listening.contains(&port) {
            return Err(Problem::failed(format!("no server in the sandbox has port {port}")));
        }
        let mut ports = self.ports.lock().await;
        if let Some(Standing::Allowed(Some(relay))) = ports.get(&port) {
            self.announce(port, relay);
            return Ok(());
        }
        self.report.note(RISK);
        ports.insert(port, Standing::Allowed(None));
        self.refresh(&mut ports, session).await;
        Ok(())
    }

    /// Opens and closes the allowed ports as their servers come and go. Returns the ports that
    /// look like a server of the project's.
    async fn refresh(&self, ports: &mut BTreeMap<u16, Standing>, session: &Session) -> Vec<u16> {
        let conversation = &session.conversation;
        let may_listen =
            conversation.background.is_busy() || conversation.left_running.load(Ordering::Relaxed);
        let mut listening = Vec::new();
        if may_listen && let Loopback::Own(own) = conversation.sandbox.loopback().await {
            listening = own;
        }
        listening.sort_unstable();
        listening.dedup();
        for (port, standing) in ports.iter_mut() {
            let Standing::Allowed(relay) = standing else { continue };
            if !listening.contains(port) {
                if let Some(mut relay) = relay.take() {
                    relay.tasks.shutdown().await;
                }
            } else if relay.is_none() {
                match Relay::open(*port, &conversation.sandbox).await {
                    Ok(opened) => self.announce(*port, relay.insert(opened)),
                    Err(error) => {
                        let fault = format!("port {port} could not be opened: {error}");
                        self.report.show(Shown::Warning(fault));
                        *standing = Standing::Declined;
                    }
                }
            }
        }
        let forwarded = &session.project.settings.sandbox.sandbox_forward;
        let is_announced = |port: u16| {
            conversation.background.all().iter().any(|job| {
                job.command().contains(&port.to_string())
                    || plain(&job.recent()).contains(&format!(":{port}"))
            })
        };
        listening.retain(|port| forwarded.iter().all(|it| it.get() != *port));
        listening.retain(|port| *port < FIRST_RANDOM_PORT || is_announced(*port));
        listening
    }

    fn announce(&self, port: u16, relay: &Relay) {
        let moved = (relay.port != port).then(|| format!(", since {port} is taken here"));
        let place = address(relay.port);
        self.report.note(format!("The server is open at {place}{}", moved.unwrap_or_default()));
    }
}

fn address(port: u16) -> String {
    format!("http://localhost:{port}/")
}

/// A port on the host's loopback that leads into the sandbox. Dropping it frees the port.
struct Relay {
    port: u16,
    tasks: JoinSet<()>,
}

impl Relay {
    /// Takes the same number where that is free, so that the server's own links work.
    async fn open(inside: u16, sandbox: &Arc<Sandbox>) -> io::Result<Self> {
        sandbox.door(inside).await.map_err(io::Error::other)?;
        // A browser tries `::1` first, and would find the server that has the port there.
        let on_ipv6 = TcpListener::bind((Ipv6Addr::LOCALHOST, inside)).await.map(drop);
        let is_taken = on_ipv6.is_err_and(|error| error.kind() == io::ErrorKind::AddrInUse);
        let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, inside)).await {
            Ok(listener) if !is_taken => listener,
            _ => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?,
        };
        let port = listener.local_addr()?.port();
        let sandbox = sandbox.clone();
        let mut tasks = JoinSet::new();
        tasks.spawn(async move {
            while let Ok((caller, _)) = listener.accept().await {
                tokio::spawn(pass_on(caller, inside, sandbox.clone()));
            }
        });
        Ok(Self { port, tasks })
    }
}

/// The way in is looked up each time, since a sandbox that was restarted has another.
async fn pass_on(mut caller: TcpStream, inside: u16, sandbox: Arc<Sandbox>) -> io::Result<()> {
    let door = sandbox.door(inside).await.map_err(io::Error::other)?;
    let mut server = TcpStream::connect(door).await?;
    caller.set_nodelay(true)?;
    server.set_nodelay(true)?;
    copy_bidirectional(&mut caller, &mut server).await.map(drop)
}

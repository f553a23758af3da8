//! The host's end of forwarded ports, in both directions. Only loopback addresses are used.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::num::NonZeroU16;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream, UnixListener};
use tokio::task::JoinSet;

use super::enclosure::{Closing, Enclosure, Plan};
use super::link::Link;
use super::protocol::{Request, socket_to_callers, socket_to_host};
use super::{Grant, SandboxError};
use crate::platform::log::LogError;

/// Dropping it closes the ports.
#[derive(Default)]
pub struct Ports {
    relays: JoinSet<()>,
    /// For each of the sandbox's ports that answers on the host, its number there.
    doors: BTreeMap<u16, u16>,
}

impl Ports {
    /// Lets the granted ports in and the `published` ones out. A failure closes the enclosure.
    pub async fn open(
        enclosure: &dyn Enclosure,
        plan: &Plan<'_>,
        grants: &[Grant],
        published: &[NonZeroU16],
    ) -> Result<Self, SandboxError> {
        let granted = grants.iter().filter_map(Grant::port);
        let mut is_published: BTreeMap<u16, bool> = granted.map(|port| (port, false)).collect();
        is_published.extend(published.iter().map(|port| (port.get(), true)));
        let (mut ports, shared) = (Self::default(), plan.scratch.shared());
        for (port, is_published) in is_published {
            let opened = match enclosure.loopback(plan).await {
                Ok(link) if is_published => {
                    ports.publish(port, port, &link, &shared).await.map(drop)
                }
                Ok(link) => ports.admit(port, &link, &shared).await,
                Err(cause) => Err(io::Error::other(cause)),
            };
            if let Err(error) = opened {
                enclosure.close(Closing::ForGood).await;
                return Err(SandboxError::Port { port, cause: error.to_string() });
            }
        }
        Ok(ports)
    }

    /// Makes the host's `port` answer inside.
    async fn admit(&mut self, port: u16, link: &Link, shared: &Path) -> io::Result<()> {
        let inside = listen(shared, &socket_to_host(port))?;
        self.relays.spawn(async move {
            while let Ok((mut caller, _)) = inside.accept().await {
                tokio::spawn(async move {
                    let mut server = match TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await {
                        Ok(server) => server,
                        Err(_) => TcpStream::connect((Ipv6Addr::LOCALHOST, port)).await?,
                    };
                    server.set_nodelay(true)?;
                    copy_bidirectional(&mut caller, &mut server).await
                });
            }
        });
        link.ask(&Request::Admit(port)).await.map(drop).map_err(io::Error::other)
    }

    /// The host's port on which the sandbox's `port` answers. A free one is taken the first time.
    pub async fn door(&mut self, port: u16, link: &Link, shared: PathBuf) -> io::Result<u16> {
        match self.doors.get(&port) {
            Some(door) => Ok(*door),
            None => self.publish(port, 0, link, &shared).await,
        }
    }

    /// Makes the sandbox's `port` answer on the host's port `at`.
    async fn publish(&mut self, port: u16, at: u16, link: &Link, shared: &Path) -> io::Result<u16> {
        let outside = TcpListener::bind((Ipv4Addr::LOCALHOST, at)).await?;
        let door = outside.local_addr()?.port();
        let (inside, link) = (listen(shared, &socket_to_callers(port))?, link.clone());
        self.relays.spawn(async move {
            while let Ok((mut caller, _)) = outside.accept().await {
                if link.ask(&Request::Dial(port)).await.is_err() {
                    continue;
                }
                let Ok((mut server, _)) = inside.accept().await else { continue };
                caller.set_nodelay(true).log_error();
                tokio::spawn(async move { copy_bidirectional(&mut caller, &mut server).await });
            }
        });
        self.doors.insert(port, door);
        Ok(door)
    }

    /// Returns once the host's ports are free again.
    pub async fn close(mut self) {
        self.relays.shutdown().await;
    }
}

fn listen(shared: &Path, name: &str) -> io::Result<UnixListener> {
    fs::remove_file(shared.join(name)).log_error();
    // A socket's path may have only 108 bytes, and the folder's own can be longer.
    let folder = fs::File::open(shared)?;
    UnixListener::bind(format!("/proc/self/fd/{}/{name}", folder.as_raw_fd()))
}

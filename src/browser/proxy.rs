//! The only way out for pages: a SOCKS5 proxy that asks before each connection.
//!
//! It sits below HTTP, so redirects, frames, workers and WebSockets all pass it, and the address
//! that was judged is the address that is dialled.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::platform::locked::Locked;
use crate::policy::Site;

const VERSION: u8 = 5;
const CONNECT: u8 = 1;
const GRANTED: u8 = 0;
const DENIED: u8 = 2;
const MOST_REMEMBERED: usize = 1000;

/// Why a site was not reached.
#[derive(Clone, Debug)]
pub enum Obstacle {
    Refused(String),
    Failed(String),
}

/// Gives the addresses at which a page may reach a site.
pub type Warden =
    Arc<dyn Fn(Site) -> BoxFuture<'static, Result<Vec<SocketAddr>, Obstacle>> + Send + Sync>;

/// The browser learns only that a connection failed, so the reasons are kept here.
pub type Obstacles = Arc<Mutex<HashMap<Site, Obstacle>>>;

/// Dropping it closes the port and every connection.
pub struct Proxy {
    pub address: SocketAddr,
    _accepting: JoinSet<()>,
}

impl Proxy {
    pub async fn open(warden: Warden, obstacles: Obstacles) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, mut accepting) = (listener.local_addr()?, JoinSet::new());
        accepting.spawn(async move {
            let mut callers = JoinSet::new();
            while let Ok((caller, _)) = listener.accept().await {
                while callers.try_join_next().is_some() {}
                callers.spawn(serve(caller, warden.clone(), obstacles.clone()));
            }
        });
        Ok(Self { address, _accepting: accepting })
    }
}

async fn serve(mut caller: TcpStream, warden: Warden, obstacles: Obstacles) -> io::Result<()> {
    let site = wanted(&mut caller).await?;
    let dialled = match warden(site.clone()).await {
        Ok(addresses) => TcpStream::connect(&addresses[..])
            .await
            .map_err(|error| Obstacle::Failed(error.kind().to_string())),
        Err(obstacle) => Err(obstacle),
    };
    let reply = |code| [VERSION, code, 0, 1, 0, 0, 0, 0, 0, 0];
    match dialled {
        Ok(mut server) => {
            obstacles.locked().remove(&site);
            server.set_nodelay(true).and(caller.set_nodelay(true))?;
            caller.write_all(&reply(GRANTED)).await?;
            copy_bidirectional(&mut caller, &mut server).await.map(drop)
        }
        Err(obstacle) => {
            remember(&obstacles, site, obstacle);
            caller.write_all(&reply(DENIED)).await
        }
    }
}

fn remember(obstacles: &Obstacles, site: Site, obstacle: Obstacle) {
    let mut known = obstacles.locked();
    if known.len() >= MOST_REMEMBERED {
        known.clear();
    }
    known.insert(site, obstacle);
}

/// The greeting and the request of RFC 1928.
async fn wanted(caller: &mut TcpStream) -> io::Result<Site> {
    let invalid = || io::Error::from(io::ErrorKind::InvalidData);
    let [VERSION] = exactly(caller).await? else { return Err(invalid()) };
    counted(caller).await?;
    caller.write_all(&[VERSION, 0]).await?;
    let host = match exactly(caller).await? {
        [VERSION, CONNECT, _, 1] => IpAddr::from(exactly::<4>(caller).await?).to_string(),
        [VERSION, CONNECT, _, 3] => String::from_utf8_lossy(&counted(caller).await?).into_owned(),
        [VERSION, CONNECT, _, 4] => IpAddr::from(exactly::<16>(caller).await?).to_string(),
        _ => return Err(invalid()),
    };
    Site::new(&host, caller.read_u16().await?).ok_or_else(invalid)
}

async fn exactly<const N: usize>(caller: &mut TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    caller.read_exact(&mut bytes).await.map(|_| bytes)
}

async fn counted(caller: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; caller.read_u8().await?.into()];
    caller.read_exact(&mut bytes).await?;
    Ok(bytes)
}

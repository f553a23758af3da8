//! The inner end of forwarded ports. Connections cross through sockets that the host keeps in
//! the shared folder.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;

use crate::sandbox::protocol::{socket_to_callers, socket_to_host};
use crate::sandbox::view::SHARED;

pub(super) fn admit(port: u16) -> io::Result<()> {
    let first = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    for listener in TcpListener::bind((Ipv6Addr::LOCALHOST, port)).into_iter().chain([first]) {
        thread::Builder::new().spawn(move || {
            for caller in listener.incoming().flatten() {
                let host = UnixStream::connect(Path::new(SHARED).join(socket_to_host(port)));
                let _ = host.and_then(|host| join(caller, host));
            }
        })?;
    }
    Ok(())
}

pub(super) fn dial(port: u16) -> io::Result<()> {
    // Connected first, so that the caller is hung up on when nothing listens here.
    let caller = UnixStream::connect(Path::new(SHARED).join(socket_to_callers(port)))?;
    let connect = move || {
        let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port));
        join(server.or_else(|_| TcpStream::connect((Ipv6Addr::LOCALHOST, port)))?, caller)
    };
    thread::Builder::new().spawn(connect).map(drop)
}

fn join(inner: TcpStream, outer: UnixStream) -> io::Result<()> {
    inner.set_nodelay(true)?;
    pour(inner.try_clone()?, outer.try_clone()?, UnixStream::shutdown)?;
    pour(outer, inner, TcpStream::shutdown)
}

fn pour<To: Write + Send + 'static>(
    mut from: impl Read + Send + 'static,
    mut to: To,
    shut: fn(&To, Shutdown) -> io::Result<()>,
) -> io::Result<()> {
    let pour = move || {
        let _ = io::copy(&mut from, &mut to);
        shut(&to, Shutdown::Write)
    };
    thread::Builder::new().spawn(pour).map(drop)
}

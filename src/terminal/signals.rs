//! Ctrl-C, SIGTERM and a closed terminal.

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Copy)]
pub(super) enum Signal {
    Interrupt,
    /// SIGTERM, or the terminal was closed.
    End,
    /// SIGQUIT, which would otherwise end the process with the terminal's modes still changed.
    Quit,
    /// The process goes on after it was stopped.
    Continue,
}

/// Registered when made, so that no early signal is missed.
pub(super) struct Listener {
    #[cfg(unix)]
    signals: Vec<tokio::signal::unix::Signal>,
    #[cfg(not(unix))]
    signal: Signal,
}

#[cfg(unix)]
impl Listener {
    pub fn to(signal: Signal) -> Self {
        let numbers: &[i32] = match signal {
            Signal::Interrupt => &[libc::SIGINT],
            Signal::End => &[libc::SIGTERM, libc::SIGHUP],
            Signal::Quit => &[libc::SIGQUIT],
            Signal::Continue => &[libc::SIGCONT],
        };
        let listen = |number: &i32| tokio::signal::unix::signal((*number).into()).ok();
        Self { signals: numbers.iter().filter_map(listen).collect() }
    }

    pub async fn next(&mut self) {
        if self.signals.is_empty() {
            return std::future::pending().await;
        }
        let arrivals = self.signals.iter_mut().map(|signal| Box::pin(signal.recv()));
        futures_util::future::select_all(arrivals).await;
    }
}

#[cfg(not(unix))]
impl Listener {
    pub fn to(signal: Signal) -> Self {
        Self { signal }
    }

    pub async fn next(&mut self) {
        if !matches!(self.signal, Signal::Interrupt) || tokio::signal::ctrl_c().await.is_err() {
            std::future::pending().await
        }
    }
}

pub fn cancel_on_signal(cancel: CancellationToken) -> JoinHandle<()> {
    let (mut interrupt, mut end) = (Listener::to(Signal::Interrupt), Listener::to(Signal::End));
    tokio::spawn(async move {
        tokio::select! {
            () = interrupt.next() => {}
            () = end.next() => {}
        }
        cancel.cancel();
    })
}

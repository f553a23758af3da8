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
    #[cfg(unix)]
    give_up_on_stalled_readers();
    tokio::spawn(async move {
        tokio::select! {
            () = interrupt.next() => {}
            () = end.next() => {}
        }
        cancel.cancel();
    })
}

/// A write to a pipe that nobody reads blocks the very thread that would hear the signal. So
/// another one listens too, and then sends such output nowhere.
#[cfg(unix)]
fn give_up_on_stalled_readers() {
    use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    static STARTED: std::sync::Once = std::sync::Once::new();
    const PATIENCE: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

    // SAFETY: it only names the calling thread, which lives as long as the process.
    let writer = unsafe { libc::pthread_self() } as usize;
    let release = move |output: BorrowedFd| {
        if poll(&mut [PollFd::new(&output, PollFlags::OUT)], Some(&PATIENCE)) == Ok(0)
            && let Ok(nowhere) = std::fs::File::options().write(true).open("/dev/null")
        {
            // SAFETY: the descriptor stays open, and the signal has a handler. It makes the blocked
            // write start again.
            unsafe {
                libc::dup2(nowhere.as_raw_fd(), output.as_raw_fd());
                libc::pthread_kill(writer as libc::pthread_t, libc::SIGTERM);
            }
        }
    };
    let watch = move || -> std::io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        runtime.block_on(async { Listener::to(Signal::End).next().await });
        loop {
            release(std::io::stdout().as_fd());
            release(std::io::stderr().as_fd());
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
    };
    STARTED.call_once(|| drop(std::thread::spawn(watch)));
}

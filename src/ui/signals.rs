//! Turns Ctrl-C, SIGTERM and a closed terminal into a cancellation.

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

#[cfg(unix)]
pub fn cancel_on_signal(cancel: CancellationToken) -> JoinHandle<()> {
    use futures_util::future::select_all;
    use tokio::signal::unix::{SignalKind, signal};

    // Registered before the task first runs, so that no early signal is missed.
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
    let mut signals: Vec<_> = kinds.into_iter().filter_map(|kind| signal(kind).ok()).collect();
    tokio::spawn(async move {
        if !signals.is_empty() {
            select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
            cancel.cancel();
        }
    })
}

#[cfg(not(unix))]
pub fn cancel_on_signal(cancel: CancellationToken) -> JoinHandle<()> {
    tokio::spawn(async move {
        if tokio::signal::ctrl_c().await.is_ok() {
            cancel.cancel();
        }
    })
}

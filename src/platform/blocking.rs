//! Blocking work beside the loop.

use super::problem::Problem;

/// Runs `work` without stalling the loop. A panic in it becomes an error.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Problem> {
    let finished = tokio::task::spawn_blocking(work).await;
    finished.map_err(|error| Problem::failed(format!("internal error: {error}")))
}

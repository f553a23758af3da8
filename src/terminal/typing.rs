//! Text that reaches a terminal while no line is being read from it.

use std::time::Duration;

use crate::platform::take_typed;

/// How long the typing must have stopped before a question takes an answer.
pub(super) const PAUSE: Duration = Duration::from_millis(1000);
pub(super) const AFTER_ENTER: Duration = Duration::from_millis(8);
pub(super) const END_OF_PASTE: Duration = Duration::from_millis(120);

/// All that is waiting, and what follows it until a pause. With nothing waiting, it returns at once.
pub(super) async fn until_a_pause(pause: Duration) -> String {
    let mut bytes = Vec::new();
    loop {
        let more = take_typed();
        if more.is_empty() {
            // A Ctrl-D is left in the queue as a NUL.
            return String::from_utf8_lossy(&bytes).replace('\0', "");
        }
        bytes.extend(more);
        tokio::time::sleep(pause).await;
    }
}

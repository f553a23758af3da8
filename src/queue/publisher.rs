//! Stores a running task's events. The pieces of a streamed reply are joined first, so that the
//! disk is written a few times a second and not for each token.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::runtime::Handle;

use super::{Queue, TaskEvent};
use crate::agent::Event;
use crate::platform::locked::Locked;

const GATHERING: Duration = Duration::from_millis(200);

pub(super) struct Publisher {
    queue: Queue,
    task: String,
    runtime: Handle,
    /// One for each stream, since steps may run side by side.
    held: Mutex<Vec<Event>>,
}

impl Publisher {
    pub fn new(queue: Queue, task: String) -> Arc<Self> {
        Arc::new(Self { queue, task, runtime: Handle::current(), held: Mutex::default() })
    }

    pub fn take(self: &Arc<Self>, event: Event) {
        if !is_piece(&event) {
            self.flush();
            return self.queue.publish(&self.task, TaskEvent::Run(event));
        }
        let mut held = self.held();
        if held.is_empty() {
            let publisher = self.clone();
            self.runtime.spawn(async move {
                tokio::time::sleep(GATHERING).await;
                publisher.flush();
            });
        }
        if !held.iter_mut().any(|earlier| join(earlier, &event)) {
            held.push(event);
        }
    }

    pub fn flush(&self) {
        for event in self.held().drain(..) {
            self.queue.publish(&self.task, TaskEvent::Run(event));
        }
    }

    fn held(&self) -> MutexGuard<'_, Vec<Event>> {
        self.held.locked()
    }
}

fn is_piece(event: &Event) -> bool {
    match event {
        Event::Within { event, .. } => is_piece(event),
        _ => matches!(event, Event::Text { .. } | Event::Reasoning { .. }),
    }
}

/// Whether `next` was of the same stream, and is now part of `earlier`.
fn join(earlier: &mut Event, next: &Event) -> bool {
    match (earlier, next) {
        (Event::Text { text }, Event::Text { text: more })
        | (Event::Reasoning { text }, Event::Reasoning { text: more }) => {
            text.push_str(more);
            true
        }
        (Event::Within { name, event }, Event::Within { name: other, event: next }) => {
            name == other && join(event, next)
        }
        _ => false,
    }
}

//! Text that the user types while the agent works.

use std::sync::{Arc, Mutex};

use crate::platform::locked::Locked;

/// The loop hands the queue to the model at its next step.
#[derive(Clone, Default)]
pub struct Steering(Arc<Mutex<Vec<String>>>);

impl Steering {
    pub fn push(&self, text: String) {
        self.0.locked().push(text);
    }

    pub fn waiting(&self) -> Vec<String> {
        self.0.locked().clone()
    }

    /// Empties the queue.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.locked())
    }
}

//! What became of the changes that were tried through a gate.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::platform::problem::Problem;
use crate::platform::stop::Stop;

#[derive(Default)]
pub struct AttemptedChanges {
    refused: AtomicBool,
    take_backs: AtomicUsize,
    failed: AtomicBool,
    succeeded: AtomicBool,
}

impl AttemptedChanges {
    pub(super) fn note_refusal(&self) {
        self.refused.store(true, Ordering::Relaxed);
    }

    pub(super) fn note_take_back(&self) {
        self.note_refusal();
        self.take_backs.fetch_add(1, Ordering::Relaxed);
    }

    /// How many commands have had edits taken back.
    pub fn take_backs(&self) -> usize {
        self.take_backs.load(Ordering::Relaxed)
    }

    pub(super) fn note_failure(&self) {
        self.failed.store(true, Ordering::Relaxed);
    }

    pub(super) fn note_success(&self) {
        self.succeeded.store(true, Ordering::Relaxed);
    }

    /// For work that left the files as they were: why that is not "done", if it is not.
    pub fn why_nothing_changed(&self) -> Option<Problem> {
        let is_set = |flag: &AtomicBool| flag.load(Ordering::Relaxed);
        if is_set(&self.refused) {
            let message = "nothing was changed, because the changes were refused";
            Some(Problem::new(Stop::ChangesRefused, message))
        } else if is_set(&self.failed) && !is_set(&self.succeeded) {
            let message = "nothing was changed, because every change failed";
            Some(Problem::new(Stop::ChangesFailed, message))
        } else {
            None
        }
    }
}

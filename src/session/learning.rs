//! A turn's dealings with the memory.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, OnceLock};

use crate::memory::{Note, Skills, Store};
use crate::platform::locked::Locked;

/// What a run has taken from the memory, and has yet to give it.
#[derive(Default)]
pub struct Learning {
    pub(super) store: OnceLock<Store>,
    pub(super) skills: OnceLock<Skills>,
    pending: Mutex<Pending>,
}

#[derive(Default)]
pub struct Pending {
    pub recalled: Vec<i64>,
    pub skills_loaded: BTreeSet<String>,
    /// These go to the inbox only if the run is verified.
    pub skills_proposed: Vec<Note>,
}

impl Learning {
    pub fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.locked()
    }
}

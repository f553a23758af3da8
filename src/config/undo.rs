//! Settings of undo.

use serde::{Deserialize, Serialize};

use super::Section;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct UndoSettings {
    pub history_days: u64,
    pub history_megabytes: u64,
}

impl Default for UndoSettings {
    fn default() -> Self {
        Self { history_days: 30, history_megabytes: 1024 }
    }
}

impl Section for UndoSettings {}

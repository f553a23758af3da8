//! Settings of memory and skills.

use serde::{Deserialize, Serialize};

use super::Section;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct MemorySettings {
    /// What memories may take of a first request. 0 leaves them out.
    pub memory_tokens: u64,
    /// Whether runs are recorded and may propose memories and skills.
    pub learning: bool,
    pub skills: bool,
}

impl Default for MemorySettings {
    fn default() -> Self {
        Self { memory_tokens: 600, learning: true, skills: true }
    }
}

impl Section for MemorySettings {
    const HARMLESS: &[&str] = &["skills"];
}

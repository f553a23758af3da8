//! Settings of the code that goes into the first request.

use std::num::{NonZeroU64, NonZeroUsize};

use serde::{Deserialize, Serialize};

use super::Section;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct ContextSettings {
    /// Whether the first request holds code at all.
    pub auto_context: bool,
    /// Only files under these are chosen. Empty for the whole project.
    pub folders: Vec<String>,
    pub max_files: NonZeroUsize,
    /// How many files the model may choose from when the ranking is unsure; 0 never asks it.
    pub candidates: usize,
    /// A larger file goes in as its best parts and an outline.
    pub max_context_tokens: NonZeroU64,
    /// Let the user edit the selection.
    pub expert: bool,
}

impl Default for ContextSettings {
    fn default() -> Self {
        Self {
            auto_context: true,
            folders: Vec::new(),
            max_files: const { NonZeroUsize::new(10).unwrap() },
            candidates: 80,
            max_context_tokens: const { NonZeroU64::new(3000).unwrap() },
            expert: false,
        }
    }
}

impl Section for ContextSettings {
    const ALIASES: &[(&str, &str)] =
        &[("carpetas", "folders"), ("max_archivos", "max_files"), ("candidatos", "candidates")];
    const HARMLESS: &[&str] = &["folders", "max_files", "max_context_tokens"];
}

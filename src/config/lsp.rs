//! Settings of the language server client.

use std::num::NonZeroU16;

use serde::{Deserialize, Serialize};

use super::Section;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct LspSettings {
    pub lsp: bool,
    /// Seconds to wait for any one answer.
    pub lsp_timeout: NonZeroU16,
}

impl Default for LspSettings {
    fn default() -> Self {
        Self { lsp: false, lsp_timeout: const { NonZeroU16::new(15).unwrap() } }
    }
}

impl Section for LspSettings {
    const VARIABLES: &[(&str, &str)] =
        &[("SNAPCONTEXT_LSP", "lsp"), ("SNAPCONTEXT_GRAPH_RAG_LSP", "lsp")];
}

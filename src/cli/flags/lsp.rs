//! Flags of the language server client.

use crate::config::Layer;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Language servers")]
pub struct LspFlags {
    /// Check definitions, references and edits with the language servers on PATH
    #[arg(long, alias = "graph-rag-lsp", overrides_with = "no_lsp")]
    lsp: bool,
    #[arg(long, hide = true)]
    no_lsp: bool,
}

impl LspFlags {
    pub fn apply(&self, layer: &mut Layer) {
        layer.switch("lsp", self.lsp, self.no_lsp);
    }
}

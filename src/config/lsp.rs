//! Settings of the language server client.

use std::num::NonZeroU16;

use super::setting::{nonzero, section};

section! {
    #[derive(Debug)]
    pub struct LspSettings {
        LanguageServers {
            /// Check definitions, references and edits with the language servers on PATH.
            lsp: bool, switch(), opposite("no-lsp"), variable("SNAPCONTEXT_LSP");
            /// Seconds for one answer.
            lsp_timeout: NonZeroU16 = nonzero!(15);
        }
    }
}

//! Settings of the file editor.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::setting::section;

section! {
    #[derive(Debug)]
    pub struct EditorSettings {
        Editing {
            /// What applies an edit.
            editor: Editor = Editor::Builtin, flag("EDITOR");
            /// More arguments for aider.
            aider_options: Option<String>, flag("ARGS"), arg(|it| it.allow_hyphen_values(true));
            /// Hand an edit to aider when its text is not found.
            editor_fallback: bool, switch();
            /// Report syntax errors that an edit introduces.
            syntax_check: bool = true, harmless(),
                off_switch("Do not report syntax errors that an edit introduces"),
                opposite("syntax-check");
        }
        Display {
            /// Print the diff of an edit made with `tool`.
            show_diff: bool, switch(), harmless();
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[derive(clap::ValueEnum)]
pub enum Editor {
    #[serde(alias = "propio")]
    #[value(alias = "propio")]
    Builtin,
    Aider,
}

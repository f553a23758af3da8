//! Settings of the file editor.

use serde::{Deserialize, Serialize};

use super::Section;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct EditorSettings {
    pub editor: Editor,
    pub aider_options: Option<String>,
    pub editor_fallback: bool,
    pub syntax_check: bool,
    pub show_diff: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Editor {
    #[serde(alias = "propio")]
    #[value(alias = "propio")]
    Builtin,
    Aider,
}

impl Default for EditorSettings {
    fn default() -> Self {
        Self {
            editor: Editor::Builtin,
            aider_options: None,
            editor_fallback: false,
            syntax_check: true,
            show_diff: false,
        }
    }
}

impl Section for EditorSettings {
    const HARMLESS: &[&str] = &["syntax_check", "show_diff"];
}

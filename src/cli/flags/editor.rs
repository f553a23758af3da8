//! Flags of the file editor.

use crate::config::{Editor, Layer};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Editing")]
pub struct EditorFlags {
    /// What applies an edit [default: builtin]
    #[arg(long)]
    editor: Option<Editor>,
    /// More arguments for aider, such as "--model sonnet"
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    aider_options: Option<String>,
    /// Hand an edit to aider when its text is not found
    #[arg(long)]
    editor_fallback: bool,
    /// Do not report syntax errors that an edit introduces
    #[arg(long, overrides_with = "syntax_check")]
    no_syntax_check: bool,
    #[arg(long, hide = true)]
    syntax_check: bool,
    /// Print the diff of an edit made with `tool`, as a run always does
    #[arg(long)]
    show_diff: bool,
}

impl EditorFlags {
    pub fn apply(&self, layer: &mut Layer) {
        layer.set("editor", self.editor);
        layer.set("aider_options", self.aider_options.as_ref());
        layer.switch("editor_fallback", self.editor_fallback, false);
        layer.switch("syntax_check", self.syntax_check, self.no_syntax_check);
        layer.switch("show_diff", self.show_diff, false);
    }
}

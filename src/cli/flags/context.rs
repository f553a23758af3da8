//! Flags that shape the choice of code.

use std::num::{NonZeroU64, NonZeroUsize};

use crate::config::Layer;

/// What `snapcontext context` shares with a run.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Context")]
pub struct ScopeFlags {
    /// Choose files only under these folders; put the task before this flag
    #[arg(long, value_name = "DIR", num_args = 1.., value_delimiter = ',')]
    folders: Vec<String>,
    /// Choose at most this many files [default: 10]
    #[arg(long, value_name = "N")]
    max_files: Option<NonZeroUsize>,
    /// Send a larger file as its best parts and an outline [default: 3000]
    #[arg(long, value_name = "N")]
    max_context_tokens: Option<NonZeroU64>,
}

impl ScopeFlags {
    pub fn apply(&self, layer: &mut Layer) {
        layer.set("folders", Some(&self.folders).filter(|folders| !folders.is_empty()));
        layer.set("max_files", self.max_files);
        layer.set("max_context_tokens", self.max_context_tokens);
    }
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Context")]
pub struct ContextFlags {
    #[command(flatten)]
    scope: ScopeFlags,
    /// Files that the model chooses from when the ranking is unsure; 0 never asks it [default: 80]
    #[arg(long, value_name = "N")]
    candidates: Option<usize>,
    /// Edit the selection of files by hand
    #[arg(long)]
    expert: bool,
    /// Send no code with the task, and leave the model to find it
    #[arg(long)]
    no_auto_context: bool,
}

impl ContextFlags {
    pub fn apply(&self, layer: &mut Layer) {
        self.scope.apply(layer);
        layer.set("candidates", self.candidates);
        layer.switch("auto_context", false, self.no_auto_context);
        layer.switch("expert", self.expert, false);
    }
}

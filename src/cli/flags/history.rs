//! Flags of step commits and the WORK channel.

use clap::builder::NonEmptyStringValueParser as NonEmpty;

use crate::config::Layer;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Git and work items")]
pub struct HistoryFlags {
    /// Commit each step's changes
    #[arg(long, overrides_with = "no_git_commit")]
    git_commit: bool,
    #[arg(long, hide = true)]
    no_git_commit: bool,
    /// The message of those commits; implies --git-commit
    #[arg(long, value_name = "TEXT", value_parser = NonEmpty::new())]
    commit_message: Option<String>,
    /// Switch to this branch first, making it if need be
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Read this work item's state, and record the verdict in it
    #[arg(long, value_name = "ID")]
    work: Option<String>,
}

impl HistoryFlags {
    pub fn apply(&self, layer: &mut Layer) {
        let commit = self.git_commit || self.commit_message.is_some();
        layer.switch("git_commit", commit, self.no_git_commit);
        layer.set("commit_message", self.commit_message.as_ref());
        layer.set("branch", self.branch.as_ref());
        layer.set("work", self.work.as_ref());
    }
}

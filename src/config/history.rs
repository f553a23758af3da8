//! Settings of undo, step commits and the WORK channel.

use serde::{Deserialize, Serialize};

use super::Section;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct HistorySettings {
    pub git_commit: bool,
    pub commit_message: Option<String>,
    pub branch: Option<String>,
    /// The id of the work item that runs are bound to.
    pub work: Option<String>,
    pub history_days: u64,
    pub history_megabytes: u64,
}

impl Default for HistorySettings {
    fn default() -> Self {
        Self {
            git_commit: false,
            commit_message: None,
            branch: None,
            work: None,
            history_days: 30,
            history_megabytes: 1024,
        }
    }
}

impl Section for HistorySettings {
    const VARIABLES: &[(&str, &str)] = &[("SNAPCONTEXT_WORK", "work")];
}

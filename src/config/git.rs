//! Settings of step commits and work items.

use serde::{Deserialize, Serialize};

use super::Section;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GitSettings {
    pub git_commit: bool,
    pub commit_message: Option<String>,
    pub branch: Option<String>,
    /// The id of the work item that runs are bound to.
    pub work: Option<String>,
}

impl Section for GitSettings {
    const VARIABLES: &[(&str, &str)] = &[("SNAPCONTEXT_WORK", "work")];
}

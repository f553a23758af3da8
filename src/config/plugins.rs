//! Settings of hooks and plugins.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Section;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct PluginSettings {
    pub run_hooks: bool,
    /// In place of `hooks/` in the state folder.
    pub hooks_dir: Option<PathBuf>,
    /// The address or file of a list of plugins.
    pub marketplace_index: Option<String>,
}

impl Default for PluginSettings {
    fn default() -> Self {
        Self { run_hooks: true, hooks_dir: None, marketplace_index: None }
    }
}

impl Section for PluginSettings {
    const VARIABLES: &[(&str, &str)] = &[
        ("SNAPCONTEXT_HOOKS_DIR", "hooks_dir"),
        ("SNAPCONTEXT_MARKETPLACE_INDEX", "marketplace_index"),
    ];
}

//! Settings of the classifier and of the list of secret files.

use serde::{Deserialize, Serialize};

use super::Section;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PolicySettings {
    /// When not empty, replaces the built-in list of programs that run directly.
    pub sandbox_allowlist: Vec<String>,
    /// Further secret files. The lists of all layers add up.
    pub secret_files: Vec<String>,
    /// Files that the model may see although they look secret.
    pub readable_files: Vec<String>,
}

impl Section for PolicySettings {
    const ALIASES: &[(&str, &str)] = &[("sandbox_allowlist_binarios", "sandbox_allowlist")];
    const HARMLESS: &[&str] = &["secret_files"];
}

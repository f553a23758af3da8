//! The user's home folder, in paths that a person writes.

use std::env;
use std::path::{Path, PathBuf};

/// Fills in a leading `~`, which no shell has done in a file, in quotes or after `--flag=`.
pub fn expand_home(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    let in_home = path.strip_prefix("~").ok().and_then(|rest| Some(env::home_dir()?.join(rest)));
    in_home.unwrap_or_else(|| path.to_owned())
}

/// The folder that `variable` names, else `usual` in the home folder.
fn folder_of(variable: &str, usual: &str) -> Option<PathBuf> {
    let named = env::var_os(variable).filter(|folder| !folder.is_empty());
    named.map(expand_home).or_else(|| Some(env::home_dir()?.join(usual)))
}

pub fn claude_folder() -> Option<PathBuf> {
    folder_of("CLAUDE_CONFIG_DIR", ".claude")
}

pub fn codex_folder() -> Option<PathBuf> {
    folder_of("CODEX_HOME", ".codex")
}

//! Rules that only Windows needs. They are compiled everywhere, so that any system can test them.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

/// The bash of the Git for Windows that `git` belongs to. The one on PATH is usually WSL's, which
/// sees other paths and programs.
pub fn bash_beside(git: &Path) -> Option<PathBuf> {
    let folders = git.ancestors().skip(2).take(2);
    folders.map(|folder| folder.join("bin").join("bash.exe")).find(|bash| bash.is_file())
}

/// In bash, `> nul` makes a file that Windows programs cannot delete.
pub fn redirects_to_nul(line: &str) -> bool {
    static NUL: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"(?i)>[&|]?\s*["']?nul["']?($|[\s;&|)])"#).ok());
    NUL.as_ref().is_some_and(|nul| nul.is_match(line))
}

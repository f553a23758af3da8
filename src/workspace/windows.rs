//! Rules that only Windows needs. They are compiled everywhere, so that any system can test them.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

/// Access denied, sharing violation and lock violation.
const LOCKED: [i32; 3] = [5, 32, 33];
const PAUSES_IN_MS: [u64; 6] = [10, 40, 150, 300, 500, 1_000];

/// Renames with `rename`. On Windows, a virus scanner or an indexer may hold a file for a moment.
pub fn rename_patiently(rename: &mut dyn FnMut() -> io::Result<()>) -> io::Result<()> {
    if cfg!(windows) { retry_while_locked(rename, &mut std::thread::sleep) } else { rename() }
}

pub fn retry_while_locked(
    attempt: &mut dyn FnMut() -> io::Result<()>,
    sleep: &mut dyn FnMut(Duration),
) -> io::Result<()> {
    for pause in PAUSES_IN_MS {
        match attempt() {
            Err(error) if error.raw_os_error().is_some_and(|code| LOCKED.contains(&code)) => {
                sleep(Duration::from_millis(pause));
            }
            outcome => return outcome,
        }
    }
    attempt()
}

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

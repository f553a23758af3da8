//! Writes the Markdown summary to the file of `--summary`, and for GitHub's job.

use std::io::Write;
use std::path::Path;
use std::{env, fs};

use crate::terminal;

/// The work is done by now, so a summary that cannot be written is only a warning.
pub fn publish(page: &str, file: Option<&Path>) {
    let of_github = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty());
    let places = [(file, false), (of_github.as_deref().map(Path::new), true)];
    for (path, append) in places.into_iter().filter_map(|(path, append)| Some((path?, append))) {
        let opened = fs::File::options()
            .create(true)
            .write(true)
            .append(append)
            .truncate(!append)
            .open(path);
        if let Err(error) = opened.and_then(|mut file| writeln!(file, "{page}")) {
            terminal::warn(&format!("cannot write the summary to {}: {error}", path.display()));
        }
    }
}

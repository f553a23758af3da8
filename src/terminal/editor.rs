//! The user's own text editor.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use crate::platform::problem::Problem;
use crate::workspace::hand_written;

/// Opens a file in the user's editor and waits for it.
pub(super) fn edit(path: &Path) -> Result<(), Problem> {
    let named = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| env::var(name).ok());
    let usual = if cfg!(windows) { "notepad" } else { "vi" };
    let line = named.into_iter().find(|it| !it.trim().is_empty()).unwrap_or(usual.into());
    let words = shlex::split(&line).filter(|it| !it.is_empty()).unwrap_or(vec![line.clone()]);
    let cause = match Command::new(&words[0]).args(&words[1..]).arg(path).status() {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };
    Err(Problem::failed(format!("the editor `{line}` failed: {cause}")).hint("set EDITOR to yours"))
}

/// `ending` ends the name of the file that the editor is given, and so tells it the language.
pub fn edit_text(draft: &str, ending: &str) -> Result<String, Problem> {
    let failed =
        |error: io::Error| Problem::failed(format!("cannot pass the draft to an editor: {error}"));
    let file = tempfile::Builder::new().prefix("draft-").suffix(ending).tempfile();
    let file = file.map_err(failed)?.into_temp_path();
    fs::write(&file, draft).map_err(failed)?;
    edit(&file)?;
    hand_written::decode(&fs::read(&file).map_err(failed)?)
        .map_err(|error| Problem::failed(format!("cannot read the edited draft: {error}")))
}

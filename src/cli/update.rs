//! `snapcontext update`: says how to update this copy. It fetches and changes nothing.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Serialize;

use super::common::Common;
use crate::platform::stop::Exit;

#[derive(Serialize)]
struct Report {
    version: &'static str,
    program: PathBuf,
    command: &'static str,
}

pub fn run(common: &Common) -> anyhow::Result<Exit> {
    let program = std::env::current_exe().context("cannot tell where this program is")?;
    let report =
        Report { version: env!("CARGO_PKG_VERSION"), command: command_for(&program), program };
    let text = format!(
        "This is snapcontext {}, at {}.\nIt does not update itself. With a newer release or \
         checkout, run:\n  {}",
        report.version,
        report.program.display(),
        report.command
    );
    common.show(&report, &text);
    Ok(Exit::Done)
}

/// Whoever installed the program must replace it.
fn command_for(program: &Path) -> &'static str {
    let is_under = |folder: &str| program.iter().any(|part| part == folder);
    let prefix = program.ancestors().nth(2).unwrap_or(program);
    if is_under("pipx") {
        "pipx install --force FILE.whl"
    } else if is_under("uv") {
        "uv tool install --force FILE.whl"
    } else if prefix.join("pyvenv.cfg").exists() {
        "pip install --force-reinstall FILE.whl"
    } else if is_under(".cargo") || prefix.join(".crates.toml").exists() {
        "cargo install --locked --path ."
    } else if cfg!(windows) {
        "./install.ps1 -From RELEASE_URL"
    } else {
        "sh install.sh --from RELEASE_URL"
    }
}

//! Plugins: how they are installed, and what they bring.

mod installing;
mod using;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Ran, Scratch};

const FILES: &[(&str, &str)] = &[("a.txt", "one\ntwo\n")];

/// A folder beside the project.
fn folder(project: &Scratch, name: &str, files: &[(&str, &str)]) -> PathBuf {
    let folder = project.home.join(name);
    for (path, content) in files {
        let file = folder.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, content).unwrap();
    }
    folder
}

fn install(project: &Scratch, source: impl AsRef<Path>) -> Ran {
    project.run(&["plugin", "install", source.as_ref().to_str().unwrap(), "--yes"])
}

fn listed(project: &Scratch) -> Value {
    project.run(&["plugin", "list", "--json"]).exits(0).json()["plugins"].clone()
}

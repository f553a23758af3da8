//! Undo, step commits, verdicts and work items, against real git.
#![cfg(unix)]

mod commits;
mod crashes;
mod formats;
mod git_tools;
mod identity;
mod ignored;
mod limits;
mod property;
mod repositories;
mod revert;
mod runs;
mod verdicts;
mod work;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use snapcontext::testing::config::Home;
use snapcontext::testing::undo::{Recorder, Scope};

use crate::support::{Ran, Scratch};

/// Commands run on the host, so that these tests need no sandbox and can reach `.git`.
fn on_host(scratch: Scratch) -> Scratch {
    scratch.with_env([("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1")])
}

fn repository(files: &[(&str, &str)]) -> Scratch {
    on_host(Scratch::repository(files))
}

/// A run of one command.
#[track_caller]
fn command(scratch: &Scratch, line: &str) -> Ran {
    scratch.tool("run_command", json!({"command": line})).exits(0)
}

/// A run of one edit.
#[track_caller]
fn edit(scratch: &Scratch, path: &str, old: &str, new: &str) {
    scratch.tool("edit_file", json!({"path": path, "old_string": old, "new_string": new})).exits(0);
}

/// What the user does in their own shell.
#[track_caller]
fn by_hand(scratch: &Scratch, line: &str) -> String {
    Ran::from(scratch.program("sh").args(["-ec", line]).output().unwrap()).exits(0).stdout
}

fn steps(scratch: &Scratch) -> Vec<Value> {
    scratch.run(&["revert", "--list", "--json"]).exits(0).json()["steps"]
        .as_array()
        .unwrap()
        .clone()
}

fn data(scratch: &Scratch) -> PathBuf {
    Home::at(scratch.state()).project_data(&scratch.root)
}

/// A run in this process, for what one call of the binary cannot set up.
fn recorder(scratch: &Scratch) -> Recorder {
    Recorder::new(&scratch.root, &data(scratch), "a task")
}

fn record(recorder: &Recorder, scope: Scope, change: impl FnOnce()) -> Option<u64> {
    let pending = recorder.begin("a step", scope).unwrap();
    change();
    recorder.finish(pending).unwrap().map(|step| step.id)
}

/// Every path under `root` but its `.git`, with its type, mode and bytes.
type Picture = BTreeMap<PathBuf, (String, String)>;

fn picture(root: &Path) -> Picture {
    let (mut picture, mut folders) = (Picture::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        for path in paths.filter(|path| *path != root.join(".git")) {
            let found = fs::symlink_metadata(&path).unwrap();
            let content = match fs::read_link(&path) {
                Ok(target) => format!("{target:?}"),
                Err(_) if found.is_file() => fs::read(&path).unwrap().escape_ascii().to_string(),
                Err(_) => String::new(),
            };
            picture.insert(
                path.strip_prefix(root).unwrap().into(),
                (format!("{:o}", found.mode()), content),
            );
            folders.extend(found.is_dir().then_some(path));
        }
    }
    picture
}

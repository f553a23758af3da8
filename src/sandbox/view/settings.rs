//! Tools' settings in the home folder name mirrors and versions, without which a cache is not
//! found. They may also hold tokens, so commands get filtered copies.

use std::fs;

use super::{Access, Cover, Guard, Sources, View, small_text};
use crate::platform::digest;
use crate::platform::log::LogError;
use crate::sandbox::environment::{looks_like_a_key, without_logins};
use crate::sandbox::scratch::Scratch;

const GIT_KEYS: &[&str] = &["name", "email", "directory", "defaultbranch", "autocrlf", "filemode"];
const FILES: &str = ".npmrc .tool-versions .python-version .config/pip/pip.conf .pip/pip.conf \
    .config/uv/uv.toml";

pub(super) fn add(view: &mut View, from: &Sources) {
    let cargo = from.variables.get("CARGO_HOME").map_or(from.home.join(".cargo"), Into::into);
    let git = [".gitconfig", ".config/git/config"]
        .map(|name| (from.home.join(name), git_identity as fn(&str) -> String));
    let others = FILES.split(' ').map(|name| from.home.join(name));
    let others = others.chain(["config.toml", "config"].map(|name| cargo.join(name)));
    for (path, filter) in others.map(|path| (path, without_keys as fn(&str) -> String)).chain(git) {
        let Some(text) = small_text(&path).map(|text| filter(&text)) else { continue };
        if !view.shows(&path) {
            view.copies.push((path, text));
        } else if view
            .enclosing(&path)
            .is_some_and(|(_, it)| matches!(it.access, Access::CopyOnWrite(_)))
            && !path.is_symlink()
        {
            let copy =
                from.scratch.shared().join(digest::short(path.as_os_str().as_encoded_bytes()));
            let source = if fs::write(&copy, text).is_ok() { copy } else { from.scratch.mask() };
            view.put(path, source, Access::Hidden);
        }
    }
}

pub(super) fn without_keys(text: &str) -> String {
    let is_clean = |line: &&str| {
        let names = line.rsplit_once('=').map_or("", |(names, _)| names);
        !line.trim_start().starts_with(['#', ';']) && !looks_like_a_key(names)
    };
    text.lines().filter(is_clean).map(|line| without_logins(line) + "\n").collect()
}

fn git_identity(text: &str) -> String {
    let is_kept = |line: &&str| {
        let key = line.split('=').next().unwrap_or_default().trim().to_ascii_lowercase();
        key.starts_with('[') && !line.contains('=') || GIT_KEYS.contains(&key.as_str())
    };
    text.lines().filter(is_kept).map(|line| without_logins(line) + "\n").collect()
}

impl Guard {
    /// The name in the shared folder of what stands in for a filtered file.
    pub fn copy_name(&self) -> String {
        digest::short(self.path.as_os_str().as_encoded_bytes())
    }
}

/// Writes in place, so that a copy which is mounted follows its file.
pub fn write_filtered<'a>(guards: impl Iterator<Item = &'a Guard>, view: &View, scratch: &Scratch) {
    for guard in guards.filter(|guard| guard.cover == Cover::Filtered) {
        let text = without_keys(&small_text(&view.source_of(&guard.path)).unwrap_or_default());
        let copy = scratch.shared().join(guard.copy_name());
        if small_text(&copy).as_ref() != Some(&text) {
            fs::write(copy, text).log_error();
        }
    }
}

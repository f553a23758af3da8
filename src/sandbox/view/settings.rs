//! Tools' settings in the home folder name mirrors and versions, without which a cache is not
//! found. They may also hold tokens, so commands get filtered copies.

use std::fs;
use std::sync::LazyLock;

use regex::Regex;

use super::{Access, Cover, Guard, Sources, View, small_text};
use crate::platform::digest;
use crate::platform::log::LogError;
use crate::sandbox::environment::{looks_like_a_key, without_logins};
use crate::sandbox::scratch::Scratch;

const GIT_KEYS: &[&str] = &["name", "email", "directory", "defaultbranch", "autocrlf", "filemode"];
const FILES: &str = ".npmrc .tool-versions .python-version .config/pip/pip.conf .pip/pip.conf \
    .config/uv/uv.toml .config/go/env .config/mise/config.toml .config/pnpm/rc \
    .config/pypoetry/config.toml";
const ON_MACOS: [&str; 2] =
    ["Library/Application Support/go/env", "Library/Application Support/pypoetry/config.toml"];

type Filter = fn(&str) -> String;

pub(super) fn add(view: &mut View, from: &Sources) {
    let folder = |name: &str, usual: &str| {
        from.variables.get(name).map_or(from.home.join(usual), std::path::PathBuf::from)
    };
    let cargo = folder("CARGO_HOME", ".cargo");
    let gradle = folder("GRADLE_USER_HOME", ".gradle");
    let git =
        [".gitconfig", ".config/git/config"].map(|it| (from.home.join(it), git_identity as Filter));
    let maven = [".m2/settings.xml", ".m2/toolchains.xml"]
        .map(|it| (from.home.join(it), without_servers as Filter));
    let others = FILES.split(' ').chain(ON_MACOS).map(|name| from.home.join(name));
    let others = others.chain(["config.toml", "config"].map(|name| cargo.join(name)));
    let others = others.chain([gradle.join("gradle.properties")]);
    for (path, filter) in others.map(|path| (path, without_keys as Filter)).chain(git).chain(maven)
    {
        let Some(text) = small_text(&path).map(|text| filter(&text)) else { continue };
        if view.enclosing(&path).is_none_or(|(_, it)| it.access == Access::Private) {
            view.copies.push((path, text));
        } else if view
            .enclosing(path.parent().unwrap_or(&path))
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
        let names = line.rsplit_once('=').map_or(*line, |(names, _)| names);
        let is_heading = line.starts_with('[') && !line.contains('=');
        !line.trim_start().starts_with(['#', ';']) && (is_heading || !looks_like_a_key(names))
    };
    text.lines().filter(is_clean).map(|line| without_logins(line) + "\n").collect()
}

/// Maven's mirrors and profiles, without its logins.
fn without_servers(text: &str) -> String {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        let whole = r"(?s)<!--.*?-->|<servers\b[^>/]*>.*?</servers\s*>";
        let named = r"<[\w.-]*(?i:pass|token|secret|key|credential|username)[\w.-]*>(?:<!\[CDATA\[.*?\]\]>|[^<])*</[^>]*>";
        Regex::new(&format!("{whole}|{named}")).expect("the pattern is valid")
    });
    without_logins(&SECRET.replace_all(text, ""))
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

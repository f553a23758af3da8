//! Imports point down the layers of `docs/architecture.md`, never up or sideways in a circle.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::support::in_checkout;

/// A module may use only those after it.
#[rustfmt::skip]
const ORDER: &[&str] = &[
    "testing",
    "cli", "bench", "gateway", "brain", "server", "editor", "terminal",
    "chat", "queue", "run", "plan",
    "agent", "tools", "verify", "session",
    "browser", "memory", "mcp", "hooks", "plugins", "index", "lsp", "provider", "sandbox", "undo", "git",
    "prompts", "policy", "config", "workspace", "platform",
];

fn sources(path: &Path) -> Vec<PathBuf> {
    let files = ignore::Walk::new(path).map(|entry| entry.unwrap().into_path());
    files.filter(|file| file.extension().is_some_and(|it| it == "rs")).collect()
}

/// The top-level modules that `code` names, as in `crate::git::head` or `crate::{git, undo}`.
fn modules_named(code: &str) -> BTreeSet<String> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bcrate::(\w+|\{[^;]*)").unwrap());
    static IN_LIST: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[{,]\s*(\w+)").unwrap());
    let mut named = BTreeSet::new();
    for found in PATH.captures_iter(code) {
        if found[1].starts_with('{') {
            named.extend(IN_LIST.captures_iter(&found[1]).map(|name| name[1].to_owned()));
        } else {
            named.insert(found[1].to_owned());
        }
    }
    named
}

#[test]
fn every_module_has_its_place() {
    let entries = fs::read_dir(in_checkout("src")).unwrap().map(|entry| entry.unwrap().path());
    let mut found: BTreeSet<_> =
        entries.map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned()).collect();
    found.retain(|name| name != "lib" && name != "main");
    assert_eq!(found, ORDER.iter().map(|name| name.to_string()).collect());
}

#[test]
fn no_module_imports_one_above_it() {
    let src = in_checkout("src");
    let mut upward = Vec::new();
    for file in sources(&src) {
        let relative = file.strip_prefix(&src).unwrap();
        let module = Path::new(relative.iter().next().unwrap()).file_stem().unwrap();
        let Some(place) = ORDER.iter().position(|name| module == *name) else { continue };
        let named = modules_named(&fs::read_to_string(&file).unwrap());
        let above = ORDER[..place].iter().filter(|name| named.contains(**name));
        upward.extend(above.map(|name| format!("{} uses {name}", relative.display())));
    }
    assert_eq!(upward, [""; 0]);
}

#[test]
fn both_forms_of_an_import_are_seen() {
    let named = modules_named("use crate::{cli, run::Runner};\nfn f() { crate::git::head(); }");
    assert_eq!(Vec::from_iter(named), ["cli", "git", "run"]);
}

//! The suites of the packages that use a changed package, since the change can break those too.

use std::path::{Path, PathBuf};

use toml_edit::DocumentMut;

use super::coverage::{add_unless_included, package_of};
use super::manifest::{Folder, test_script};
use super::{Ecosystem, Suite, every_suite, is_plain, is_source};
use crate::workspace::test_files::is_test_file;

/// Follows the manifests of Go, JavaScript, Python and Rust, through any number of packages.
pub fn add_dependents(suites: &mut Vec<Suite>, root: &Path, changed: &[String]) {
    let mut affected: Vec<(PathBuf, Ecosystem)> = Vec::new();
    for path in changed.iter().map(Path::new).filter(|it| is_plain(it) && is_source(it)) {
        let Some(language) = Ecosystem::of_path(path) else { continue };
        let package = (package_of(root, path, language).to_owned(), language);
        if package.0 != Path::new("") && !affected.contains(&package) {
            affected.push(package);
        }
    }
    if affected.is_empty() {
        return;
    }
    let mut others = every_suite(root);
    while let Some((package, language)) = affected.pop() {
        let name = name_of(&Folder { root, relative: &package }, language);
        let is_user = |suite: &mut Suite| {
            let folder = Folder { root, relative: &suite.folder };
            // Scripts import by path, with no word of it in a manifest.
            let is_script = matches!(language, Ecosystem::JavaScript | Ecosystem::Python);
            if suite.ecosystem != Some(language) || suite.folder == package {
                false
            } else if is_script && package.starts_with(&suite.folder) {
                has_tests_of_its_own(&folder, language)
            } else {
                name.as_ref().is_some_and(|name| depends_on(&folder, language, name))
            }
        };
        for user in others.extract_if(.., is_user) {
            affected.push((user.folder.clone(), language));
            add_unless_included(suites, user, root);
        }
    }
}

fn name_of(folder: &Folder, language: Ecosystem) -> Option<String> {
    let in_toml = |file: &str, table: &str| {
        let manifest = folder.text(file).parse::<DocumentMut>().ok()?;
        manifest.get(table)?.get("name")?.as_str().map(str::to_owned)
    };
    match language {
        Ecosystem::Go => {
            let text = folder.text("go.mod");
            let module = text.lines().find_map(|line| line.strip_prefix("module "))?;
            module.split_whitespace().next().map(str::to_owned)
        }
        Ecosystem::JavaScript => folder.json("package.json")["name"].as_str().map(str::to_owned),
        Ecosystem::Python => in_toml("pyproject.toml", "project"),
        Ecosystem::Rust => in_toml("Cargo.toml", "package"),
        _ => None,
    }
}

fn depends_on(folder: &Folder, language: Ecosystem, name: &str) -> bool {
    match language {
        Ecosystem::Go => folder.text("go.mod").split_whitespace().any(|word| word == name),
        Ecosystem::JavaScript => {
            let manifest = folder.json("package.json");
            let lists = ["dependencies", "devDependencies", "peerDependencies"];
            lists.iter().any(|list| manifest[list].get(name).is_some())
        }
        Ecosystem::Python => {
            let is_part = |letter: char| letter.is_alphanumeric() || "-_.".contains(letter);
            let text = folder.text("pyproject.toml");
            text.split(['"', '\'']).any(|it| it.split(|it| !is_part(it)).next() == Some(name))
        }
        Ecosystem::Rust => {
            let manifest = folder.text("Cargo.toml").parse::<DocumentMut>().unwrap_or_default();
            let lists = ["dependencies", "dev-dependencies", "build-dependencies"];
            lists.iter().any(|list| manifest.get(list).and_then(|it| it.get(name)).is_some())
        }
        _ => false,
    }
}

/// Not the root of a workspace that only holds packages.
fn has_tests_of_its_own(folder: &Folder, language: Ecosystem) -> bool {
    let is_test = |name: &String| {
        let path = Path::new(name);
        ["test", "tests", "spec", "__tests__"].contains(&name.as_str())
            || is_test_file(path) && Ecosystem::of_path(path) == Some(language)
    };
    (language != Ecosystem::JavaScript || test_script(folder).is_some())
        && folder.names_ending(&[""]).iter().any(is_test)
}

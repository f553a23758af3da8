//! The project's direct dependencies that a lockfile pins, read from the files at its root.

use serde_json::Value;
use toml_edit::{DocumentMut, Item};

use crate::session::Session;
use crate::workspace::text;

type Declared = fn(&str) -> Option<Vec<String>>;

const ECOSYSTEMS: &[(&str, Declared, &[&str])] = &[
    ("Cargo.toml", cargo, &["Cargo.lock"]),
    ("package.json", npm, &["package-lock.json", "pnpm-lock.yaml", "yarn.lock"]),
    ("pyproject.toml", python, &["uv.lock", "poetry.lock", "pdm.lock"]),
    ("go.mod", go, &["go.sum"]),
];

pub struct Installed {
    pub name: String,
    pub manifest: &'static str,
    pub lockfile: &'static str,
}

impl Installed {
    pub fn is_called(&self, name: &str) -> bool {
        normal(&self.name) == normal(name)
    }
}

fn normal(name: &str) -> String {
    name.to_lowercase().replace('_', "-")
}

pub fn installed(session: &Session) -> Vec<Installed> {
    let read = |name: &str| {
        let file = session.workspace.locate_writable(name).ok()?;
        let file = Some(file).filter(|it| !session.secrets.is_secret(it.path()))?;
        Some(text::decode(&file.read().ok()?)?.text)
    };
    let mut found = Vec::new();
    for &(manifest, declared, lockfiles) in ECOSYSTEMS {
        let declared = read(manifest).and_then(|text| declared(&text)).unwrap_or_default();
        for &lockfile in lockfiles.iter().filter(|_| !declared.is_empty()) {
            let text = read(lockfile).unwrap_or_default();
            let locked: Vec<String> =
                text.lines().filter_map(|line| pinned(lockfile, line)).map(normal).collect();
            let both = declared.iter().filter(|name| locked.contains(&normal(name)));
            found.extend(both.map(|name| Installed { name: name.clone(), manifest, lockfile }));
        }
    }
    found
}

/// The package whose entry starts at this line. Programs write these files, so their layout is fixed.
fn pinned<'a>(lockfile: &str, line: &'a str) -> Option<&'a str> {
    match lockfile {
        "package-lock.json" => line.trim().strip_prefix("\"node_modules/")?.split('"').next(),
        "go.sum" => line.split(' ').next(),
        "pnpm-lock.yaml" | "yarn.lock" => {
            let entry = line.trim().trim_start_matches(['"', '\'', '/']).strip_suffix(':')?;
            // A scope starts with the same mark.
            let (at, _) = entry.match_indices('@').find(|(at, _)| *at > 0)?;
            Some(&entry[..at])
        }
        _ => line.strip_prefix("name = \"")?.split('"').next(),
    }
}

fn entries(table: Option<&Item>) -> impl Iterator<Item = (&str, &Item)> {
    table.and_then(Item::as_table_like).into_iter().flat_map(|table| table.iter())
}

fn cargo(text: &str) -> Option<Vec<String>> {
    let document: DocumentMut = text.parse().ok()?;
    let targets = entries(document.get("target")).map(|(_, target)| target);
    let owners = [document.as_item()].into_iter().chain(document.get("workspace")).chain(targets);
    let tables = owners.flat_map(|owner| {
        ["dependencies", "dev-dependencies", "build-dependencies"].map(|it| owner.get(it))
    });
    let name = |(key, entry): (&str, &Item)| {
        entry.get("package").and_then(Item::as_str).unwrap_or(key).to_owned()
    };
    Some(tables.flat_map(entries).map(name).collect())
}

fn npm(text: &str) -> Option<Vec<String>> {
    let manifest: Value = serde_json::from_str(text).ok()?;
    let tables = ["dependencies", "devDependencies", "optionalDependencies"]
        .map(|it| manifest[it].as_object());
    Some(tables.into_iter().flatten().flat_map(|table| table.keys().cloned()).collect())
}

fn python(text: &str) -> Option<Vec<String>> {
    let document: DocumentMut = text.parse().ok()?;
    let at = |path: &str| path.split('.').try_fold(document.as_item(), |item, key| item.get(key));
    let groups =
        entries(at("project.optional-dependencies")).chain(entries(at("dependency-groups")));
    let lists =
        groups.map(|(_, list)| list).chain(at("project.dependencies")).filter_map(Item::as_array);
    let is_end = |c: char| !(c.is_alphanumeric() || "-_.".contains(c));
    let required = lists.flatten().filter_map(|it| it.as_str()?.split(is_end).next());
    Some(
        required
            .chain(entries(at("tool.poetry.dependencies")).map(|(name, _)| name))
            .map(String::from)
            .collect(),
    )
}

fn go(text: &str) -> Option<Vec<String>> {
    let direct = text.lines().filter(|line| !line.contains("// indirect") && !line.contains("=>"));
    let module = |line: &str| {
        let mut words = line.trim().trim_start_matches("require ").split_whitespace();
        let (name, version) = (words.next()?, words.next()?);
        version.starts_with('v').then(|| name.to_owned())
    };
    Some(direct.filter_map(module).collect())
}

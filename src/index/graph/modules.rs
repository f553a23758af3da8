//! Finds the files that an import names, by each language's rules for laying out a project.

use foldhash::HashMap;

use super::Graph;
use super::source::{Source, folder_of};
use crate::index::Language;

const SCRIPT_ENDINGS: &[&str] = &[
    "",
    ".ts",
    ".tsx",
    ".js",
    ".jsx",
    ".mjs",
    ".cjs",
    ".mts",
    ".d.ts",
    "/index.ts",
    "/index.tsx",
    "/index.js",
    "/index.jsx",
];
const PACKAGE_FILE: &str = "__init__.py";
const RUST_ROOTS: [&str; 2] = ["lib.rs", "main.rs"];

pub(super) struct Layout<'a> {
    by_name: HashMap<&'a str, Vec<&'a str>>,
    by_folder: HashMap<&'a str, Vec<&'a str>>,
    /// What each manifest calls its package, with the manifest's file name and folder.
    packages: Vec<(&'static str, String, &'a str)>,
}

impl<'a> Graph<'a> {
    pub(super) fn layout(&self) -> &Layout<'a> {
        self.layout.get_or_init(|| {
            let (mut by_name, mut by_folder) =
                <(HashMap<_, Vec<_>>, HashMap<_, Vec<_>>)>::default();
            for path in self.index.paths() {
                by_name.entry(file_name(path)).or_default().push(path);
                by_folder.entry(folder_of(path)).or_default().push(path);
            }
            let mut packages = Vec::new();
            for manifest in ["Cargo.toml", "go.mod", "package.json", "pubspec.yaml"] {
                for path in by_name.get(manifest).into_iter().flatten() {
                    let name = self.index.text(path).and_then(|text| package_name(manifest, &text));
                    packages.extend(name.map(|name| (manifest, name, folder_of(path))));
                }
            }
            // The project's own folder may be a Python package.
            if let Some(name) =
                self.index.root().file_name().filter(|_| self.index.text(PACKAGE_FILE).is_some())
            {
                packages.push((PACKAGE_FILE, name.to_string_lossy().into_owned(), ""));
            }
            Layout { by_name, by_folder, packages }
        })
    }
}

fn package_name(manifest: &str, text: &str) -> Option<String> {
    if manifest == "package.json" {
        return serde_json::from_str::<serde_json::Value>(text).ok()?["name"]
            .as_str()
            .map(Into::into);
    }
    let value =
        text.lines().find_map(|line| line.strip_prefix("name").or(line.strip_prefix("module ")))?;
    let name = value.split([' ', '=', ':', '"', '\'']).find(|word| !word.is_empty())?;
    Some(if manifest == "Cargo.toml" { name.replace('-', "_") } else { name.to_owned() })
}

impl<'a> Layout<'a> {
    pub fn in_folder(&self, folder: &str) -> &[&'a str] {
        self.by_folder.get(folder).map_or(&[], Vec::as_slice)
    }

    /// The files of the module that `from` calls `module`. Empty when it is not in the project.
    pub fn find(&self, from: &Source, module: &str) -> Vec<&'a str> {
        let beside = |name: &str| self.exact(&join(from.folder(), name));
        let anywhere =
            |name: &str| closest(from, self.ending_in(name.trim_start_matches(['.', '/'])));
        let found = match from.language {
            Language::Go => {
                let folder = self.in_package("go.mod", module).map(|(base, rest)| join(base, rest));
                let files = folder.iter().flat_map(|folder| self.in_folder(folder)).copied();
                return files
                    .filter(|file| file.ends_with(".go") && !file.ends_with("_test.go"))
                    .collect();
            }
            Language::Python => self.python(from, module),
            Language::JavaScript | Language::TypeScript | Language::Tsx => {
                self.script(from, module)
            }
            Language::C | Language::Cpp => {
                let is_system = from.text.contains(&format!("<{module}>")) && !module.contains('/');
                let is_public = |path: &&str| {
                    !is_system || folder_of(path).is_empty() || folder_of(path).ends_with("include")
                };
                beside(module).or_else(|| anywhere(module).filter(is_public))
            }
            Language::Ruby => {
                let file = format!("{}.rb", module.trim_end_matches(".rb"));
                match module.starts_with('.') {
                    true => beside(&file),
                    false => anywhere(&format!("lib/{file}"))
                        .or_else(|| self.exact(&file))
                        .or_else(|| beside(&file)),
                }
            }
            Language::Dart => match module.strip_prefix("package:") {
                Some(name) => {
                    let found = self.in_package("pubspec.yaml", name);
                    found.and_then(|(base, rest)| self.exact(&join(&join(base, "lib"), rest)))
                }
                None => beside(module),
            },
            // The path often starts with a variable that holds the script's own folder.
            Language::Bash | Language::Php => {
                let fixed = module
                    .rsplit_once('$')
                    .map_or(Some(module), |(_, rest)| Some(rest.split_once('/')?.1));
                fixed.and_then(|name| {
                    beside(name.trim_start_matches('/')).or_else(|| anywhere(name))
                })
            }
            Language::Rust
            | Language::Java
            | Language::Kotlin
            | Language::CSharp
            | Language::Swift => None,
        };
        found.into_iter().collect()
    }

    /// The module `name` inside the Python package or Rust module whose file is `parent`.
    pub fn child(&self, parent: &Source, name: &str) -> Option<&'a str> {
        let (base, endings) = match (parent.language, file_name(&parent.path)) {
            (Language::Python, PACKAGE_FILE) => (parent.folder(), [".py", "/__init__.py"]),
            (Language::Rust, _) if parent.text.contains(&format!("mod {name};")) => {
                let own_folder = parent.path.trim_end_matches(".rs");
                let has_own = [".rs", "/mod.rs"]
                    .iter()
                    .any(|end| self.exact(&format!("{own_folder}/{name}{end}")).is_some());
                (if has_own { own_folder } else { parent.folder() }, [".rs", "/mod.rs"])
            }
            _ => return None,
        };
        endings.iter().find_map(|ending| self.exact(&join(base, &format!("{name}{ending}"))))
    }

    /// The file that `crate`, `super` or a crate's name stands for in the Rust file `from`.
    pub fn rust_module(&self, from: &str, word: &str) -> Option<&'a str> {
        let root_in =
            |folder: &str| RUST_ROOTS.iter().find_map(|root| self.exact(&join(folder, root)));
        match word {
            "crate" if RUST_ROOTS.contains(&file_name(from)) => self.exact(from),
            "crate" => {
                let mut folders = std::path::Path::new(from).ancestors().skip(1);
                folders.find_map(|folder| root_in(folder.to_str()?)).or_else(|| self.exact(from))
            }
            "super" => {
                let folder = folder_of(from.strip_suffix("/mod.rs").unwrap_or(from));
                let named = [join(folder, "mod.rs"), format!("{folder}.rs")];
                named.iter().find_map(|path| self.exact(path)).or_else(|| root_in(folder))
            }
            name => self.exact(&join(self.in_package("Cargo.toml", name)?.0, "src/lib.rs")),
        }
    }

    fn python(&self, from: &Source, module: &str) -> Option<&'a str> {
        let name = module.trim_start_matches('.');
        let path = name.replace('.', "/");
        let in_root = self.in_package(PACKAGE_FILE, &path).map(|(_, rest)| rest.to_owned());
        let path = in_root.filter(|_| name == module).unwrap_or(path);
        let files = [format!("{path}.py"), join(&path, PACKAGE_FILE), format!("{path}.pyi")];
        if let Some(climbs) = (module.len() - name.len()).checked_sub(1) {
            let base = join(from.folder(), &"../".repeat(climbs));
            return files.iter().find_map(|file| self.exact(&join(&base, file)));
        }
        // `import json` does not mean `package/json.py`: a search starts outside every package.
        let found = files.iter().flat_map(|file| {
            self.ending_in(file).filter(|path| {
                let base = path[..path.len() - file.len()].trim_end_matches('/');
                let is_reachable = name.contains('.')
                    || file.ends_with(PACKAGE_FILE)
                    || from.path.starts_with(base)
                    || matches!(file_name(base), "src" | "lib");
                base.is_empty() || is_reachable && self.exact(&join(base, PACKAGE_FILE)).is_none()
            })
        });
        closest(from, found)
    }

    fn script(&self, from: &Source, module: &str) -> Option<&'a str> {
        let spellings = |path: &str| {
            // TypeScript files are imported by the name that they have once compiled.
            let bare = path.strip_suffix(".js").or(path.strip_suffix(".mjs")).unwrap_or(path);
            let endings = SCRIPT_ENDINGS.iter().map(|ending| join("", &format!("{bare}{ending}")));
            [path.to_owned()].into_iter().chain(endings).collect::<Vec<_>>()
        };
        let at = |path: String| spellings(&path).iter().find_map(|path| self.exact(path));
        if module.starts_with('.') {
            return at(join(from.folder(), module));
        }
        if let Some((base, rest)) = self.in_package("package.json", module) {
            return at(join(&join(base, "src"), rest)).or_else(|| at(join(base, rest)));
        }
        let aliased =
            ["@/", "~/", "#/", "src/"].iter().find_map(|alias| module.strip_prefix(alias))?;
        closest(from, spellings(aliased).iter().flat_map(|name| self.ending_in(name)))
    }

    /// The folder of the project's own package that `module` is in, and the rest of `module`.
    fn in_package<'m>(&self, manifest: &str, module: &'m str) -> Option<(&'a str, &'m str)> {
        let own = self.packages.iter().filter(|(kind, ..)| *kind == manifest);
        let found = own.filter_map(|(_, name, folder)| {
            let rest = module.strip_prefix(name)?;
            Some((*folder, if rest.is_empty() { rest } else { rest.strip_prefix('/')? }))
        });
        found.min_by_key(|(_, rest)| rest.len())
    }

    fn exact(&self, path: &str) -> Option<&'a str> {
        self.in_folder(folder_of(path)).iter().copied().find(|known| *known == path)
    }

    pub fn ending_in(&self, ending: &str) -> impl Iterator<Item = &'a str> {
        let namesakes = self.by_name.get(file_name(ending)).into_iter().flatten().copied();
        namesakes.filter(move |path| {
            path.strip_suffix(ending).is_some_and(|base| base.is_empty() || base.ends_with('/'))
        })
    }
}

fn closest<'a>(from: &Source, paths: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let shared =
        |path: &str| path.split('/').zip(from.path.split('/')).take_while(|(a, b)| a == b).count();
    paths
        .filter(|path| *path != from.path)
        .min_by_key(|path| (usize::MAX - shared(path), path.len(), *path))
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(super) fn join(folder: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

//! The test command that one folder's manifest implies.

use std::fs;
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use super::{Suite, python};
use crate::platform::log;

const LARGEST_MANIFEST: u64 = 1 << 20;

type Detector = fn(&Folder) -> Option<String>;

/// The first match wins.
const KINDS: &[(&str, Detector)] = &[
    ("Go", |folder| folder.has("go.mod").then(|| "go test ./...".into())),
    ("Rust", rust),
    ("Maven", |folder| folder.has("pom.xml").then(|| folder.wrapper("mvnw", "mvn") + " test")),
    ("Gradle", gradle),
    ("Dart", dart),
    ("Ruby", ruby),
    ("Elixir", |folder| folder.has("mix.exs").then(|| "mix test".into())),
    ("PHP", php),
    ("JavaScript", javascript),
    ("Python", python::by_manifest),
    (".NET", dotnet),
    ("Swift", |folder| folder.has("Package.swift").then(|| "swift test".into())),
    ("Make", make),
    // The Python original takes a Podfile for the iOS half of a Flutter app.
    ("Dart", |folder| (folder.has("Podfile") && folder.is_root()).then(|| "flutter test".into())),
];

pub(super) fn suite(root: &Path, relative: &Path) -> Option<Suite> {
    let folder = Folder { root, relative };
    KINDS.iter().find_map(|&(kind, detect)| {
        Some(Suite { command: detect(&folder)?, folder: relative.to_owned(), kind })
    })
}

pub(super) struct Folder<'a> {
    pub root: &'a Path,
    pub relative: &'a Path,
}

impl Folder<'_> {
    pub fn has(&self, name: &str) -> bool {
        self.root.join(self.relative).join(name).exists()
    }

    /// The way from here to `name`, in this folder or the nearest one above it in the project.
    pub fn find_upwards(&self, name: &str) -> Option<String> {
        let mut above = self.relative.ancestors();
        let levels = above.position(|folder| self.root.join(folder).join(name).exists())?;
        Some(format!("{}{name}", "../".repeat(levels)))
    }

    /// Empty when the file is missing.
    pub fn text(&self, name: &str) -> String {
        let path = self.root.join(self.relative).join(name);
        let mut bytes = Vec::new();
        if path.is_file() {
            let file = fs::File::open(path);
            log::unless_absent(
                file.and_then(|it| it.take(LARGEST_MANIFEST).read_to_end(&mut bytes)),
            );
        }
        crate::workspace::text::decode(&bytes).map(|decoded| decoded.text).unwrap_or_default()
    }

    fn is_root(&self) -> bool {
        self.relative.as_os_str().is_empty()
    }

    fn wrapper(&self, script: &str, program: &str) -> String {
        self.find_upwards(script).map_or(program.into(), |path| format!("./{path}"))
    }
}

fn rust(folder: &Folder) -> Option<String> {
    let manifest = folder.text("Cargo.toml");
    // In a workspace whose root is a package too, plain `cargo test` leaves the members out.
    let has_members = manifest.contains("[package]") && manifest.contains("\nmembers");
    let command = if has_members { "cargo test --workspace" } else { "cargo test" };
    folder.has("Cargo.toml").then(|| command.into())
}

fn gradle(folder: &Folder) -> Option<String> {
    let markers = ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
    markers
        .iter()
        .any(|name| folder.has(name))
        .then(|| folder.wrapper("gradlew", "gradle") + " test")
}

fn dart(folder: &Folder) -> Option<String> {
    let manifest = folder.text("pubspec.yaml");
    let uses_package_test = manifest.lines().any(|line| line.trim_start().starts_with("test:"));
    let is_plain_dart = uses_package_test && !manifest.contains("flutter");
    let command = if is_plain_dart { "dart test" } else { "flutter test" };
    folder.has("pubspec.yaml").then(|| command.into())
}

fn ruby(folder: &Folder) -> Option<String> {
    let command = if folder.has("spec") || !folder.has("test") {
        "bundle exec rspec"
    } else if folder.has("bin/rails") {
        "bin/rails test"
    } else {
        "bundle exec rake test"
    };
    folder.has("Gemfile").then(|| command.into())
}

fn php(folder: &Folder) -> Option<String> {
    let markers = ["composer.json", "phpunit.xml", "phpunit.xml.dist"];
    let manifest: Value = serde_json::from_str(&folder.text("composer.json")).unwrap_or_default();
    let installed = ["vendor/bin/pest", "vendor/bin/phpunit"].into_iter().find(|p| folder.has(p));
    let command = match installed {
        _ if !manifest["scripts"]["test"].is_null() => "composer test",
        Some(runner) => runner,
        None => "phpunit",
    };
    markers.iter().any(|name| folder.has(name)).then(|| command.into())
}

fn javascript(folder: &Folder) -> Option<String> {
    if !folder.has("package.json") && !folder.has("yarn.lock") {
        return None;
    }
    let manifest: Value = serde_json::from_str(&folder.text("package.json")).unwrap_or_default();
    let script = manifest["scripts"]["test"].as_str();
    let has_tests = script.is_some_and(|script| !script.contains("no test specified"));
    // Many projects in other languages keep a package.json for their tooling alone.
    let others = [python::by_manifest, dotnet, make];
    let is_tooling = || !folder.is_root() || others.iter().any(|other| other(folder).is_some());
    if !has_tests && is_tooling() {
        return None;
    }
    Some(match package_manager(folder, &manifest) {
        "bun" => "bun run test".into(),
        manager => format!("{manager} test"),
    })
}

pub(super) fn package_manager(folder: &Folder, manifest: &Value) -> &'static str {
    let declared = manifest["packageManager"].as_str().unwrap_or_default();
    let managers = [
        ("pnpm", "pnpm-lock.yaml"),
        ("yarn", "yarn.lock"),
        ("bun", "bun.lock"),
        ("bun", "bun.lockb"),
    ];
    let by_name = managers.iter().find(|(name, _)| declared.starts_with(name));
    let by_lock = || managers.iter().find(|(_, lock)| folder.find_upwards(lock).is_some());
    by_name.or_else(by_lock).map_or("npm", |(name, _)| name)
}

fn dotnet(folder: &Folder) -> Option<String> {
    let is_project = |entry: fs::DirEntry| {
        let path = entry.path();
        ["csproj", "fsproj", "sln", "slnx"].iter().any(|end| path.extension() == Some(end.as_ref()))
    };
    let mut entries = fs::read_dir(folder.root.join(folder.relative)).ok()?.flatten();
    entries.any(is_project).then(|| "dotnet test".into())
}

fn make(folder: &Folder) -> Option<String> {
    let text = ["GNUmakefile", "makefile", "Makefile"].map(|name| folder.text(name)).join("\n");
    let rules = text.lines().filter(|line| !line.starts_with(['\t', '#', '.']));
    let heads =
        rules.filter_map(|line| line.split_once(':')).filter(|(_, rest)| !rest.starts_with('='));
    let targets: Vec<&str> = heads.flat_map(|(head, _)| head.split_whitespace()).collect();
    let target = ["test", "tests", "check"].into_iter().find(|name| targets.contains(name))?;
    Some(format!("make {target}"))
}

//! The test commands that one folder's manifests imply.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use super::{Ecosystem, NOT_PACKAGES, Suite, python};
use crate::platform::log;
use crate::workspace::test_files::is_test_file;

const LARGEST_MANIFEST: u64 = 1 << 20;
/// How far a folder is searched for a language's tests.
const MOST_ENTRIES: usize = 5000;

type Detector = fn(&Folder) -> Option<String>;

/// Of two in one language, the first wins.
const KINDS: &[(&str, Option<Ecosystem>, Detector)] = &[
    ("Go", Some(Ecosystem::Go), |folder| folder.has("go.mod").then(|| "go test ./...".into())),
    ("Rust", Some(Ecosystem::Rust), rust),
    ("Maven", Some(Ecosystem::Jvm), maven),
    ("Gradle", Some(Ecosystem::Jvm), gradle),
    ("Dart", Some(Ecosystem::Dart), dart),
    ("Ruby", Some(Ecosystem::Ruby), ruby),
    ("Elixir", Some(Ecosystem::Elixir), |folder| folder.has("mix.exs").then(|| "mix test".into())),
    ("PHP", Some(Ecosystem::Php), php),
    ("Deno", Some(Ecosystem::JavaScript), deno),
    ("JavaScript", Some(Ecosystem::JavaScript), javascript),
    ("Python", Some(Ecosystem::Python), python::by_manifest),
    (".NET", Some(Ecosystem::Dotnet), dotnet),
    ("Swift", Some(Ecosystem::Swift), swift),
    ("CMake", Some(Ecosystem::C), cmake),
    ("Make", None, make),
    // The Python original takes a Podfile for the iOS half of a Flutter app.
    ("Dart", Some(Ecosystem::Dart), |folder| {
        (folder.has("Podfile") && folder.is_root()).then(|| "flutter test".into())
    }),
];

/// One for each language that has tests here, or else the first that a manifest implies.
pub(super) fn suites(root: &Path, relative: &Path) -> Vec<Suite> {
    let folder = Folder { root, relative };
    let mut found = candidates(&folder);
    let has_python = found.iter().any(|suite| suite.ecosystem == Some(Ecosystem::Python));
    // A Makefile is likely to run them itself.
    if folder.is_root() && !has_python && found.first().is_some_and(|it| it.ecosystem.is_some()) {
        found.extend(python::suite_without_manifest(root));
    }
    if found.len() < 2 {
        return found;
    }
    let has_tests = |suite: &&Suite| match suite.kind {
        // Rust keeps tests inside its source files, and CMake in its manifest.
        "Rust" | "CMake" => true,
        "JavaScript" if test_script(&folder).is_some() => true,
        _ => suite.ecosystem.is_some_and(|it| folder.has_tests_in(it)),
    };
    let with_tests: Vec<Suite> = found.iter().filter(has_tests).cloned().collect();
    if !with_tests.is_empty() {
        return with_tests;
    }
    // A Gemfile is often there for tools alone: CocoaPods, Fastlane, Jekyll.
    found.into_iter().filter(|suite| suite.kind != "Ruby").take(1).collect()
}

/// The suite here that could test code in `language`.
pub(super) fn suite_for(root: &Path, relative: &Path, language: Ecosystem) -> Option<Suite> {
    let speaks = |suite: &Suite| suite.ecosystem.is_some_and(|own| own.runs(language));
    let own = suites(root, relative).into_iter().find(speaks);
    // Beside a manifest of its language, a Makefile would only run the same suite again.
    let found = candidates(&Folder { root, relative });
    let is_declared = found.iter().any(speaks);
    own.or_else(|| found.into_iter().find(|suite| suite.ecosystem.is_none() && !is_declared))
}

fn candidates(folder: &Folder) -> Vec<Suite> {
    let mut found: Vec<Suite> = Vec::new();
    for &(kind, ecosystem, detect) in KINDS {
        if !found.iter().any(|suite| suite.ecosystem == ecosystem)
            && let Some(command) = detect(folder)
        {
            found.push(Suite { folder: folder.relative.to_owned(), kind, ecosystem, command });
        }
    }
    found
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

    /// Null when the file is missing or broken.
    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.text(name)).unwrap_or_default()
    }

    pub fn names_ending(&self, ends: &[&str]) -> Vec<String> {
        let entries = fs::read_dir(self.root.join(self.relative)).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        names.filter(|name| ends.iter().any(|end| name.ends_with(end))).collect()
    }

    /// Stops at the first, since every run's first request waits for this.
    fn has_tests_in(&self, language: Ecosystem) -> bool {
        let base = self.root.join(self.relative);
        let is_foreign =
            |name: &OsStr| NOT_PACKAGES.iter().any(|it| name == *it) || name == "testdata";
        let walk = crate::workspace::ignores::walker(&base)
            .require_git(false)
            .sort_by_file_name(Ord::cmp)
            .filter_entry(move |entry| entry.depth() == 0 || !is_foreign(entry.file_name()))
            .build();
        // The usual folders first, since a large project is not searched to its end.
        let usual =
            ["test", "tests", "spec"].iter().filter_map(|it| fs::read_dir(base.join(it)).ok());
        let usual = usual.flatten().flatten().map(|entry| entry.path());
        let paths = usual.chain(walk.flatten().take(MOST_ENTRIES).map(|entry| entry.into_path()));
        let mut tests = paths.filter(|path| path.strip_prefix(&base).is_ok_and(is_test_file));
        tests.any(|path| Ecosystem::of_path(&path) == Some(language))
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
    // Plain `cargo test` leaves members out when the root is a package too, or names defaults.
    let has_members = manifest.contains("[package]") && manifest.contains("[workspace")
        || manifest.contains("\ndefault-members");
    let command = if has_members { "cargo test --workspace" } else { "cargo test" };
    folder.has("Cargo.toml").then(|| command.into())
}

fn maven(folder: &Folder) -> Option<String> {
    folder.has("pom.xml").then(|| folder.wrapper("mvnw", "mvn") + " test")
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
    let manifest = folder.json("composer.json");
    let installed = ["vendor/bin/pest", "vendor/bin/phpunit"].into_iter().find(|p| folder.has(p));
    let command = match installed {
        _ if !manifest["scripts"]["test"].is_null() => "composer test",
        Some(runner) => runner,
        None => "phpunit",
    };
    markers.iter().any(|name| folder.has(name)).then(|| command.into())
}

fn deno(folder: &Folder) -> Option<String> {
    let name = ["deno.json", "deno.jsonc"].into_iter().find(|name| folder.has(name))?;
    if test_script(folder).is_some() {
        return None;
    }
    // The task gives the permissions that the tests need.
    let text = folder.text(name);
    let manifest = jsonc_parser::parse_to_serde_value::<Value>(&text, &Default::default());
    let task = manifest.unwrap_or_default()["tasks"]["test"].take();
    Some(match task.as_str() {
        // `deno task` would start it with no way to ask for a report.
        Some(line) if line.starts_with("deno test") && !line.contains(['&', '|', ';', '*']) => {
            line.into()
        }
        _ if task.is_null() => "deno test".into(),
        _ => "deno task test".into(),
    })
}

pub(super) fn test_script(folder: &Folder) -> Option<String> {
    let script = folder.json("package.json")["scripts"]["test"].as_str()?.to_owned();
    (!script.contains("no test specified")).then_some(script)
}

fn javascript(folder: &Folder) -> Option<String> {
    if !["package.json", "yarn.lock", "bunfig.toml"].iter().any(|name| folder.has(name)) {
        return None;
    }
    let manager = package_manager(folder, &folder.json("package.json"));
    let script = test_script(folder);
    let is_bun = manager == "bun" || folder.has("bunfig.toml");
    let has_tests = || folder.has_tests_in(Ecosystem::JavaScript);
    if is_bun && script.as_deref().map_or_else(has_tests, |script| script == "bun test") {
        return Some("bun test".into());
    }
    // Many projects in other languages keep a package.json for their tooling alone.
    let others = [python::by_manifest, dotnet, cmake, make];
    let is_tooling = || {
        !folder.is_root()
            || others.iter().any(|other| other(folder).is_some())
            || python::suite_without_manifest(folder.root).is_some()
    };
    if script.is_none() && is_tooling() {
        return None;
    }
    Some(if manager == "bun" { "bun run test".into() } else { format!("{manager} test") })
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
    let projects = folder.names_ending(&[".csproj", ".fsproj", ".sln", ".slnx"]);
    (!projects.is_empty()).then(|| "dotnet test".into())
}

fn swift(folder: &Folder) -> Option<String> {
    folder.has("Package.swift").then(|| "swift test".into())
}

fn cmake(folder: &Folder) -> Option<String> {
    let text = folder.text("CMakeLists.txt").to_lowercase().replace([' ', '\t'], "");
    let enables_tests = text.contains("enable_testing(") || text.contains("include(ctest");
    let declares_tests = text.contains("project(") && enables_tests;
    // A subfolder may be what enables them, which counts when there is no other manifest.
    let is_all_there_is = folder.is_root()
        && folder.has("CMakeLists.txt")
        && KINDS.iter().all(|(kind, _, detect)| {
            ["CMake", "JavaScript"].contains(kind) || detect(folder).is_none()
        })
        && test_script(folder).is_none();
    let build = "cmake -S . -B build && cmake --build build";
    (declares_tests || is_all_there_is)
        .then(|| format!("{build} && ctest --test-dir build --output-on-failure"))
}

fn make(folder: &Folder) -> Option<String> {
    let text = ["GNUmakefile", "makefile", "Makefile"].map(|name| folder.text(name)).join("\n");
    let rules = text.lines().filter(|line| !line.starts_with(['\t', '#', '.']));
    let heads =
        rules.filter_map(|line| line.split_once(':')).filter(|(_, rest)| !rest.starts_with('='));
    let targets: Vec<&str> = heads.flat_map(|(head, _)| head.split_whitespace()).collect();
    let target = ["test", "tests", "check"].into_iter().find(|name| targets.contains(name))?;
    // A folder of the target's name makes it look up to date.
    let mut phony = text.lines().filter(|line| line.starts_with(".PHONY"));
    let is_phony = phony.any(|line| line.split([' ', '\t', ':']).any(|word| word == target));
    let force = if folder.has(target) && !is_phony { "-B " } else { "" };
    Some(format!("make {force}{target}"))
}

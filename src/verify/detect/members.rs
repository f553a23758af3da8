//! The packages that a workspace's manifest declares as its members.

use std::path::Path;

use globset::GlobBuilder;
use serde_json::Value;
use toml_edit::{DocumentMut, Item};
use yaml_rust2::YamlLoader;

use super::manifest::Folder;
use super::{Ecosystem, Suite};

/// Words in a root's test script that make it run the scripts of the members.
const RECURSIVE: [&str; 9] =
    ["-r", "--recursive", "--workspaces", "-ws", "workspaces", "turbo", "lerna", "nx", "rush"];

/// Whether the folder is a package of its own in that language, with or without tests.
pub(super) fn is_package(folder: &Folder, language: Ecosystem) -> bool {
    let has_any = |names: &[&str]| names.iter().any(|name| folder.has(name));
    match language {
        Ecosystem::C | Ecosystem::Other => false,
        Ecosystem::Dart => folder.has("pubspec.yaml"),
        Ecosystem::Dotnet => !folder.names_ending(&[".csproj", ".fsproj"]).is_empty(),
        Ecosystem::Elixir => folder.has("mix.exs"),
        Ecosystem::Go => folder.has("go.mod"),
        // One with no name only sets the type of the modules beside it.
        Ecosystem::JavaScript => {
            let manifest = folder.json("package.json");
            manifest["name"].is_string() || manifest["scripts"].is_object()
        }
        Ecosystem::Jvm => has_any(&["pom.xml", "build.gradle", "build.gradle.kts"]),
        Ecosystem::Php => folder.has("composer.json"),
        Ecosystem::Python => has_any(&["pyproject.toml", "setup.py"]),
        Ecosystem::Ruby => folder.has("Gemfile"),
        Ecosystem::Rust => folder.has("Cargo.toml"),
        Ecosystem::Swift => folder.has("Package.swift"),
    }
}

/// Whether `suite`, which is in `folder`, also runs the tests of the package at `member`.
pub(super) fn runs_tests_of(folder: &Folder, suite: &Suite, member: &Path) -> bool {
    let Some(language) = suite.ecosystem else { return false };
    let is_recursive = || {
        let manifest = folder.json("package.json");
        let script = manifest["scripts"]["test"].as_str().unwrap_or_default();
        suite.kind == "Deno" || script.split_whitespace().any(|word| RECURSIVE.contains(&word))
    };
    match language {
        Ecosystem::JavaScript => is_recursive() && declares(folder, language, member),
        // A member has its own settings for pytest.
        Ecosystem::Python => false,
        _ => declares(folder, language, member),
    }
}

/// `member` is a path from `folder`.
pub(super) fn declares(folder: &Folder, language: Ecosystem, member: &Path) -> bool {
    let path = member.to_string_lossy().replace('\\', "/");
    match language {
        Ecosystem::C => true,
        Ecosystem::Dotnet => folder.names_ending(&[".sln", ".slnx"]).iter().any(|solution| {
            folder.text(solution).replace('\\', "/").contains(&format!("\"{path}/"))
        }),
        Ecosystem::Elixir => {
            folder.text("mix.exs").contains("apps_path") && path.starts_with("apps/")
        }
        Ecosystem::JavaScript => matches(&javascript_patterns(folder), &path),
        Ecosystem::Jvm => is_maven_module(folder, member) || is_gradle_project(folder, &path),
        Ecosystem::Python => {
            let manifest = folder.text("pyproject.toml").parse::<DocumentMut>().unwrap_or_default();
            let workspace = manifest.get("tool").and_then(|tool| tool.get("uv")?.get("workspace"));
            workspace.is_some_and(|workspace| matches(&toml_patterns(workspace), &path))
        }
        Ecosystem::Rust => is_cargo_member(folder, &path),
        // `go test ./...` stays in its module, whatever `go.work` says.
        Ecosystem::Go
        | Ecosystem::Dart
        | Ecosystem::Php
        | Ecosystem::Ruby
        | Ecosystem::Swift
        | Ecosystem::Other => false,
    }
}

/// A pattern that starts with `!` excludes.
fn matches(patterns: &[String], path: &str) -> bool {
    let is_match = |pattern: &str| {
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        let glob = GlobBuilder::new(pattern).literal_separator(true).build();
        glob.is_ok_and(|glob| glob.compile_matcher().is_match(path))
    };
    patterns.iter().any(|pattern| is_match(pattern))
        && !patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(is_match)
}

fn toml_patterns(workspace: &Item) -> Vec<String> {
    let list = |key: &str, prefix: &'static str| {
        let entries = workspace.get(key).and_then(Item::as_array).into_iter().flatten();
        entries.filter_map(move |entry| Some(format!("{prefix}{}", entry.as_str()?)))
    };
    list("members", "").chain(list("exclude", "!")).collect()
}

fn is_cargo_member(folder: &Folder, path: &str) -> bool {
    let text = folder.text("Cargo.toml");
    let manifest = text.parse::<DocumentMut>().unwrap_or_default();
    let Some(workspace) = manifest.get("workspace") else { return false };
    let mut patterns = toml_patterns(workspace);
    // A workspace takes in its path dependencies.
    if [path, &format!("./{path}")].iter().any(|it| text.contains(&format!("path = \"{it}\""))) {
        patterns.push(path.to_owned());
    }
    matches(&patterns, path)
}

fn javascript_patterns(folder: &Folder) -> Vec<String> {
    let npm = folder.json("package.json");
    let deno = folder.json("deno.json");
    let lists = [&npm["workspaces"], &npm["workspaces"]["packages"], &deno["workspace"]];
    let listed = lists.into_iter().filter_map(Value::as_array).flatten().filter_map(Value::as_str);
    let pnpm = YamlLoader::load_from_str(&folder.text("pnpm-workspace.yaml")).unwrap_or_default();
    let packages = pnpm.iter().filter_map(|it| it["packages"].as_vec()).flatten();
    let packages = packages.filter_map(|it| it.as_str().map(str::to_owned));
    listed.map(str::to_owned).chain(packages).collect()
}

/// Modules can list modules of their own.
fn is_maven_module(folder: &Folder, member: &Path) -> bool {
    let manifest = folder.text("pom.xml");
    member.ancestors().filter(|module| !module.as_os_str().is_empty()).any(|module| {
        let name = module.to_string_lossy().replace('\\', "/");
        let below = member.strip_prefix(module).unwrap_or(member);
        let inner = Folder { root: folder.root, relative: &folder.relative.join(module) };
        manifest.contains(&format!("<module>{name}</module>"))
            && (module == member || is_maven_module(&inner, below))
    })
}

fn is_gradle_project(folder: &Folder, path: &str) -> bool {
    let settings = folder.text("settings.gradle") + &folder.text("settings.gradle.kts");
    let lines = settings.lines().filter(|line| !line.trim_start().starts_with("//"));
    let lines =
        lines.filter(|line| !line.contains("includeBuild") && !line.contains("rootProject.name"));
    let mut quoted = lines.flat_map(|line| line.split(['"', '\'']).skip(1).step_by(2));
    quoted.any(|name| name.trim_start_matches(':').replace(':', "/") == path)
}

//! Tells the folders that a tool can make again: dependencies, environments, build output, caches.
//!
//! A name such as `out` or `build` may as well hold a week of results, so it counts only beside the
//! manifest of a tool that writes there.

use std::fs;
use std::path::Path;

/// Names that mean nothing else.
const NAMES: &str = "node_modules bower_components __pycache__ __pypackages__ .pytest_cache \
    .mypy_cache .ruff_cache .tox .nox .eggs .pixi .nyc_output .next .nuxt .svelte-kit .turbo \
    .parcel-cache .angular .docusaurus .pnpm-store .gradle .dart_tool .phpunit.cache .stack-work \
    dist-newstyle .zig-cache zig-out DerivedData htmlcov .ccache .sass-cache";
/// Files by which a folder says so itself.
pub const MARKS: &[&str] = &["pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"];
const PYTHON: &str = "pyproject.toml setup.py";
/// A name, and how the names end of which one must stand beside it.
const BESIDE: &[(&str, &[&str])] = &[
    ("target", &["Cargo.toml pom.xml build.sbt project.clj"]),
    (
        "build",
        &[PYTHON, "package.json .gradle .gradle.kts CMakeLists.txt meson.build pubspec.yaml"],
    ),
    ("dist", &[PYTHON, "package.json .cabal"]),
    ("out", &["tsconfig.json next.config.js next.config.mjs foundry.toml BUILD.gn"]),
    ("coverage", &["package.json Gemfile pubspec.yaml"]),
    (".cache", &["package.json CMakeLists.txt"]),
    (".yarn", &["package.json"]),
    ("vendor", &["composer.json go.mod Gemfile Cargo.toml"]),
    ("deps", &["mix.exs"]),
    ("_build", &["mix.exs rebar.config dune-project conf.py"]),
    (".build", &["Package.swift"]),
    ("Pods", &["Podfile"]),
    (".terraform", &[".tf"]),
    ("bin", &[".csproj .fsproj .vbproj"]),
    ("obj", &[".csproj .fsproj .vbproj"]),
];

/// Ask only of a folder that git does not track.
pub fn is_rebuildable(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_beside = |endings: &[&str]| {
        let mut entries = fs::read_dir(folder.with_file_name("")).into_iter().flatten().flatten();
        entries.any(|entry| {
            let other = entry.file_name();
            let mut endings = endings.iter().flat_map(|list| list.split(' '));
            endings.any(|ending| other.as_encoded_bytes().ends_with(ending.as_bytes()))
        })
    };
    NAMES.split(' ').any(|known| known == name)
        || name.ends_with(".egg-info")
        || is_installed(folder)
        || folder.join("CMakeCache.txt").exists()
        || BESIDE.iter().any(|(known, endings)| *known == name && is_beside(endings))
}

/// The part of [`is_rebuildable`] that is certain even where git was not told to ignore it.
pub fn is_installed(folder: &Path) -> bool {
    folder.ends_with("node_modules") || MARKS.iter().any(|mark| folder.join(mark).exists())
}

/// Whether the path lies among packages, which installers link to a store that projects share.
pub fn is_in_packages(path: &Path) -> bool {
    path.iter().any(|name| name == "node_modules" || name == "site-packages")
}

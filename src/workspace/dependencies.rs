//! Where installed dependencies keep their sources: outside the project, yet safe to read.

use std::env;
use std::path::{Path, PathBuf};

/// A tool's variable, its default under the home folder, and the part that holds only sources.
/// The folders above those parts hold credentials too.
const STORES: &[(&str, &str, &str)] = &[
    ("CARGO_HOME", ".cargo", "registry/src"),
    ("CARGO_HOME", ".cargo", "git/checkouts"),
    ("RUSTUP_HOME", ".rustup", "toolchains"),
    ("GOPATH", "go", "pkg/mod"),
    ("GOMODCACHE", "go/pkg/mod", ""),
    ("PUB_CACHE", ".pub-cache", "hosted"),
    ("NUGET_PACKAGES", ".nuget/packages", ""),
    ("GRADLE_USER_HOME", ".gradle", "caches/modules-2"),
    ("MAVEN_USER_HOME", ".m2", "repository"),
    ("GEM_HOME", ".gem", "gems"),
];
const SYSTEM: &[&str] = &["/usr/include", "/usr/local/include", "/usr/local/go/src"];
const FOLDER_NAMES: &[&str] = &["site-packages", "dist-packages", "node_modules"];

/// The folder of installed sources that holds `resolved`, a path free of symlinks.
pub(super) fn store_of(resolved: &Path) -> Option<PathBuf> {
    if let Some(folder) = resolved.ancestors().find(|folder| is_package_folder(folder)) {
        return Some(folder.to_owned());
    }
    let stores = STORES.iter().filter_map(|(variable, default, sources)| {
        let named = env::var_os(variable).map(PathBuf::from).filter(|base| base.is_absolute());
        Some(named.or_else(|| Some(env::home_dir()?.join(default)))?.join(sources))
    });
    stores
        .chain(SYSTEM.iter().map(PathBuf::from))
        .filter_map(|store| store.canonicalize().ok())
        .find(|store| resolved.starts_with(store))
}

pub(super) fn is_package_folder(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_python_library = || name.starts_with("python3") && folder.join("os.py").is_file();
    let is_gem_folder = || name == "gems" && folder.with_file_name("specifications").is_dir();
    FOLDER_NAMES.contains(&&*name) || is_python_library() || is_gem_folder()
}

//! What stays out of the index, and why.

use std::fmt;
use std::path::Path;

use crate::index::Language;
use crate::index::role::listed;
use crate::platform::text::Cut;
use crate::workspace::notebook::is_notebook;

const MAX_SOURCE_BYTES: u64 = 4 << 20;
/// Most of a notebook is outputs, which are not indexed.
const MAX_NOTEBOOK_BYTES: u64 = 32 << 20;
const MAX_TEXT_BYTES: u64 = 1 << 20;
/// Hand-written code does not average lines this long.
const MINIFIED_LINE_BYTES: usize = 300;
const MARKS: [&str; 4] = ["pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "CMakeCache.txt"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skip {
    Unreadable,
    TooLarge,
    TooDeep,
    Link,
    Special,
    BadName,
    Minified,
    Generated,
    Binary,
    Secret,
    Dependency,
}

impl Skip {
    pub(super) const ALL: [Self; 11] = [
        Self::Unreadable,
        Self::TooLarge,
        Self::TooDeep,
        Self::Link,
        Self::Special,
        Self::BadName,
        Self::Minified,
        Self::Generated,
        Self::Binary,
        Self::Secret,
        Self::Dependency,
    ];

    /// Whether the user might have expected such a file to be found.
    pub fn may_surprise(self) -> bool {
        self <= Self::BadName
    }
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unreadable => "unreadable",
            Self::TooLarge => "too large",
            Self::TooDeep => "nested too deeply",
            Self::Link => "symbolic link",
            Self::Special => "not a regular file",
            Self::BadName => "name is not printable UTF-8",
            Self::Minified => "minified",
            Self::Generated => "generated",
            Self::Binary => "binary",
            Self::Secret => "may hold secrets",
            Self::Dependency => "dependencies or build output",
        })
    }
}

pub fn max_bytes(path: &str) -> u64 {
    match Language::of_path(Path::new(path)) {
        Some(_) => MAX_SOURCE_BYTES,
        None if is_notebook(Path::new(path)) => MAX_NOTEBOOK_BYTES,
        None => MAX_TEXT_BYTES,
    }
}

pub fn by_name(name: &str) -> Option<Skip> {
    const BINARY: &str = "png jpg jpeg gif ico webp bmp tiff pdf zip gz bz2 xz zst tar 7z jar \
        class pyc pyo o a so dll dylib exe wasm mo woff woff2 ttf otf eot mp3 mp4 wav ogg npy npz";
    const GENERATED: [&str; 12] = [
        ".lock",
        "-lock.json",
        "-lock.yaml",
        "go.sum",
        ".js.map",
        ".css.map",
        ".pb.go",
        ".pb.cc",
        ".pb.h",
        "_pb2.py",
        ".g.dart",
        ".freezed.dart",
    ];
    if name
        .rsplit_once('.')
        .is_some_and(|(_, extension)| listed(BINARY, &extension.to_ascii_lowercase()))
    {
        Some(Skip::Binary)
    } else if name.ends_with(".min.js") || name.ends_with(".min.css") {
        Some(Skip::Minified)
    } else {
        GENERATED.iter().any(|end| name.ends_with(end)).then_some(Skip::Generated)
    }
}

/// Whether a folder holds installed packages or a tool's cache, whatever the ignore files say.
pub fn is_dependency_folder(folder: &Path, name: &str) -> bool {
    const ALWAYS: &str = "node_modules bower_components site-packages __pycache__ .tox .nox .eggs \
        .gradle .dart_tool .next .nuxt .svelte-kit .terraform .yarn .build .pytest_cache Pods";
    const MANIFESTS: [&str; 5] =
        ["go.mod", "composer.json", "Cargo.toml", "Gemfile", "package.json"];
    let beside = |names: &[&str]| names.iter().any(|name| folder.with_file_name(name).exists());
    match name {
        // Elsewhere `vendor` may be the project's own word, so it is only ranked low.
        "vendor" => beside(&MANIFESTS) && !folder.join("__init__.py").exists(),
        "target" => beside(&["Cargo.toml", "pom.xml", "build.sbt"]),
        _ => listed(ALWAYS, name) || name.ends_with(".egg-info"),
    }
}

/// Whether an entry of this name marks its folder as an environment or a cache.
pub fn marks_dependencies(name: &str) -> bool {
    MARKS.contains(&name)
}

/// Whether a file lies in an environment, a cache or a folder of installed packages.
pub fn is_in_dependency(root: &Path, path: &str) -> bool {
    Path::new(path).ancestors().skip(1).any(|folder| {
        let Some(name) = folder.file_name() else { return false };
        let folder = root.join(folder);
        is_dependency_folder(&folder, &name.to_string_lossy())
            || MARKS.iter().any(|mark| folder.join(mark).exists())
    })
}

pub fn by_content(path: &str, text: &str) -> Result<(), Skip> {
    let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count() + 1;
    let is_prose = [".md", ".txt", ".rst"].iter().any(|end| path.ends_with(end));
    let limit = if is_prose { 10 * MINIFIED_LINE_BYTES } else { MINIFIED_LINE_BYTES };
    if text.len() > 4096 && text.len() / lines > limit {
        return Err(Skip::Minified);
    }
    let head = text.first_bytes(1024).to_ascii_lowercase();
    let is_comment = |line: &&str| line.trim_start().starts_with(['/', '#', '*', '<', ';', '-']);
    let banner: String = head.lines().take(12).filter(is_comment).collect();
    let forbids_edits = banner.contains("do not edit") || banner.contains("do not modify");
    let marked = [
        "@generated",
        "<auto-generated",
        "generated by gnu autoconf",
        "generated by automake",
        "generated by cython",
        "made by gnu bison",
    ];
    let last_line = text.trim_end().rsplit('\n').next().unwrap_or_default();
    if banner.contains("generated") && forbids_edits
        || last_line.starts_with("//# sourceMappingURL=")
        || head.contains("// webpackbootstrap")
        || marked.iter().any(|mark| banner.contains(mark))
    {
        return Err(Skip::Generated);
    }
    Ok(())
}

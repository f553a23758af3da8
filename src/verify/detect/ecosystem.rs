//! The families of languages whose code one runner can test.

use std::path::Path;

use crate::workspace::test_files::{is_test_configuration, is_test_file};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ecosystem {
    C,
    Dart,
    Dotnet,
    Elixir,
    Go,
    JavaScript,
    Jvm,
    Php,
    Python,
    Ruby,
    Rust,
    Swift,
    /// A language for which no runner is detected.
    Other,
}

impl Ecosystem {
    /// `None` for documents, data and configuration.
    pub fn of_path(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()? {
            "c" | "h" | "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" | "m" | "mm" => Self::C,
            "dart" => Self::Dart,
            "cs" | "fs" | "vb" => Self::Dotnet,
            "ex" | "exs" => Self::Elixir,
            "go" => Self::Go,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" | "vue" | "svelte" => {
                Self::JavaScript
            }
            "java" | "kt" | "scala" | "groovy" => Self::Jvm,
            "php" => Self::Php,
            "py" => Self::Python,
            "rb" => Self::Ruby,
            "rs" => Self::Rust,
            "swift" => Self::Swift,
            "clj" | "erl" | "hs" | "jl" | "lua" | "ml" | "nim" | "pl" | "pm" | "zig" => Self::Other,
            _ => return None,
        })
    }

    /// Whether this one's test command also builds and runs code of `other`.
    pub fn runs(self, other: Self) -> bool {
        self == other || other == Self::C && matches!(self, Self::Go | Self::Rust | Self::Swift)
    }
}

/// Code that tests could be about.
pub fn is_source(path: &Path) -> bool {
    Ecosystem::of_path(path).is_some() && !is_test_file(path) && !is_test_configuration(path)
}

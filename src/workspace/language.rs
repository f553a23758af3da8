//! Tells which language a file is in, among those that the index has a grammar for.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Rust,
    Go,
    Java,
    Kotlin,
    C,
    Cpp,
    CSharp,
    Ruby,
    Php,
    Swift,
    Dart,
    Bash,
}

impl Language {
    pub const COUNT: usize = Self::Bash as usize + 1;

    /// The language that a file's name implies.
    pub fn of_path(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let Some((_, extension)) = name.rsplit_once('.') else {
            return matches!(name, "Rakefile" | "Gemfile").then_some(Self::Ruby);
        };
        Some(match extension.to_ascii_lowercase().as_str() {
            "py" | "pyi" | "pyw" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "rs" => Self::Rust,
            "go" => Self::Go,
            "java" => Self::Java,
            "kt" | "kts" => Self::Kotlin,
            "c" | "h" => Self::C,
            "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" => Self::Cpp,
            "cs" => Self::CSharp,
            "rb" | "rake" => Self::Ruby,
            "php" => Self::Php,
            "swift" => Self::Swift,
            "dart" => Self::Dart,
            "sh" | "bash" => Self::Bash,
            _ => return None,
        })
    }

    /// Like [`Self::of_path`], but also reads a `#!` line and tells C++ headers from C ones.
    pub fn of(path: &Path, text: &str) -> Option<Self> {
        match Self::of_path(path) {
            // `.C` is C++ on Unix, and C on systems that write names in capitals.
            Some(Self::C) if path.extension() != Some("c".as_ref()) && is_cpp(text) => {
                Some(Self::Cpp)
            }
            None => Self::of_interpreter(text.strip_prefix("#!")?.lines().next()?),
            known => known,
        }
    }

    fn of_interpreter(line: &str) -> Option<Self> {
        line.split(['/', ' ']).find_map(|word| {
            match word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
                "python" => Some(Self::Python),
                "node" => Some(Self::JavaScript),
                "ruby" => Some(Self::Ruby),
                "php" => Some(Self::Php),
                "sh" | "bash" => Some(Self::Bash),
                _ => None,
            }
        })
    }
}

fn is_cpp(header: &str) -> bool {
    const OPENERS: [&str; 5] = ["namespace ", "template <", "template<", "class ", "public:"];
    header.lines().any(|line| OPENERS.iter().any(|opener| line.starts_with(opener)))
}

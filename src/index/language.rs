//! The languages that have a grammar.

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
    pub(super) const COUNT: usize = Self::Bash as usize + 1;

    /// The language that a file's name implies.
    pub fn of_path(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        Some(match name.rsplit('.').next()? {
            "py" | "pyi" | "pyw" if name.contains('.') => Self::Python,
            "Rakefile" | "Gemfile" => Self::Ruby,
            _ if !name.contains('.') => return None,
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
            Some(Self::C) if path.extension() == Some("h".as_ref()) && is_cpp(text) => {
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

    pub fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::Kotlin => tree_sitter_kotlin_ng::LANGUAGE,
            Self::C => tree_sitter_c::LANGUAGE,
            Self::Cpp => tree_sitter_cpp::LANGUAGE,
            Self::CSharp => tree_sitter_c_sharp::LANGUAGE,
            Self::Ruby => tree_sitter_ruby::LANGUAGE,
            Self::Php => tree_sitter_php::LANGUAGE_PHP,
            Self::Swift => tree_sitter_swift::LANGUAGE,
            Self::Dart => tree_sitter_dart::LANGUAGE,
            Self::Bash => tree_sitter_bash::LANGUAGE,
        }
        .into()
    }
}

fn is_cpp(header: &str) -> bool {
    const OPENERS: [&str; 5] = ["namespace ", "template <", "template<", "class ", "public:"];
    header.lines().any(|line| OPENERS.iter().any(|opener| line.starts_with(opener)))
}

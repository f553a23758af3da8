//! The language servers that are known, and where each one starts.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::workspace::language::Language::{self, *};

pub struct ServerKind {
    pub name: &'static str,
    pub install: &'static str,
    pub(super) languages: &'static [Language],
    /// Command lines, in order of preference.
    commands: &'static [&'static [&'static str]],
    /// Files that mark a project's folder. `*` stands for any name.
    manifests: &'static [&'static str],
}

pub(super) const KINDS: &[ServerKind] = &[
    ServerKind {
        name: "Python",
        install: "pip install basedpyright",
        languages: &[Python],
        commands: &[
            &["basedpyright-langserver", "--stdio"],
            &["pyright-langserver", "--stdio"],
            &["pylsp"],
        ],
        manifests: &[
            "pyproject.toml",
            "pyrightconfig.json",
            "setup.py",
            "setup.cfg",
            "Pipfile",
            "requirements.txt",
        ],
    },
    ServerKind {
        name: "TypeScript",
        install: "npm install -g typescript-language-server typescript",
        languages: &[JavaScript, TypeScript, Tsx],
        commands: &[&["typescript-language-server", "--stdio"]],
        manifests: &["tsconfig.json", "jsconfig.json", "package.json"],
    },
    ServerKind {
        name: "Go",
        install: "go install golang.org/x/tools/gopls@latest",
        languages: &[Go],
        commands: &[&["gopls"]],
        manifests: &["go.mod"],
    },
    ServerKind {
        name: "Rust",
        install: "rustup component add rust-analyzer",
        languages: &[Rust],
        commands: &[&["rust-analyzer"]],
        // The crates of a workspace share one lock file, and so one server.
        manifests: &["Cargo.lock"],
    },
    ServerKind {
        name: "Java",
        install: "install Eclipse jdtls",
        languages: &[Java],
        commands: &[&["jdtls"]],
        manifests: &["pom.xml", "build.gradle", "build.gradle.kts"],
    },
    ServerKind {
        name: "C#",
        install: "install OmniSharp",
        languages: &[CSharp],
        commands: &[&["OmniSharp", "--languageserver"], &["omnisharp", "--languageserver"]],
        manifests: &["*.sln", "*.csproj"],
    },
    ServerKind {
        name: "C and C++",
        install: "install clangd",
        languages: &[C, Cpp],
        // Its background index would be written into the project.
        commands: &[&["clangd", "--background-index=false"]],
        manifests: &["compile_commands.json", "compile_flags.txt", ".clangd"],
    },
    ServerKind {
        name: "Dart",
        install: "install the Dart SDK",
        languages: &[Dart],
        commands: &[&["dart", "language-server"]],
        manifests: &["pubspec.yaml"],
    },
];

impl ServerKind {
    pub fn of(path: &Path) -> Option<&'static Self> {
        let language = Language::of_path(path)?;
        KINDS.iter().find(|kind| kind.languages.contains(&language))
    }

    /// The first of its programs that is on PATH, with its arguments.
    pub fn find(&self) -> Option<(PathBuf, &'static [&'static str])> {
        self.commands
            .iter()
            .find_map(|command| Some((which::which(command[0]).ok()?, &command[1..])))
    }

    /// Whether `program` is rustup's stand-in for a component that is not installed.
    pub fn is_placeholder(&self, program: &Path) -> bool {
        let mut version = std::process::Command::new(program);
        // Outside the project, whose toolchain file could name a program of its own.
        version.arg("--version").current_dir(program.parent().unwrap_or(program));
        self.languages == [Rust] && !version.output().is_ok_and(|output| output.status.success())
    }

    /// The nearest folder above `file` with a manifest, else the project's own.
    pub(super) fn root_for(&self, file: &Path, project: &Path) -> PathBuf {
        let holds = |folder: &Path, manifest: &str| match manifest.strip_prefix('*') {
            None => folder.join(manifest).is_file(),
            Some(ending) => folder
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .any(|entry| entry.file_name().to_string_lossy().ends_with(ending)),
        };
        let mut folders = file.ancestors().skip(1).take_while(|folder| folder.starts_with(project));
        folders
            .find(|folder| self.manifests.iter().any(|it| holds(folder, it)))
            .unwrap_or(project)
            .to_owned()
    }
}

pub(super) fn language_id(path: &Path) -> &'static str {
    match Language::of_path(path) {
        Some(Python) => "python",
        Some(JavaScript) => "javascript",
        Some(TypeScript) => "typescript",
        Some(Tsx) => "typescriptreact",
        Some(Go) => "go",
        Some(Rust) => "rust",
        Some(Java) => "java",
        Some(CSharp) => "csharp",
        Some(C) => "c",
        Some(Cpp) => "cpp",
        Some(Dart) => "dart",
        _ => "plaintext",
    }
}

/// What a server is told when it asks for its settings, by section.
pub(super) fn settings(root: &Path, project: &Path) -> Value {
    let folders = root.ancestors().take_while(|folder| folder.starts_with(project));
    let environments =
        folders.flat_map(|folder| [".venv", "venv", "env", ".env"].map(|name| folder.join(name)));
    let python = environments
        .chain(std::env::var_os("VIRTUAL_ENV").map(PathBuf::from))
        .flat_map(|folder| ["bin/python", "Scripts/python.exe"].map(|program| folder.join(program)))
        .find(|program| program.is_file());
    let python = python.as_deref().and_then(Path::to_str);
    let analysis = json!({"typeCheckingMode": "standard", "autoSearchPaths": true});
    json!({
        "python": {"pythonPath": python, "analysis": analysis},
        "basedpyright": {"analysis": analysis},
        "pylsp": {"plugins": {"jedi": {"environment": python}}},
        // These would build and run the model's edits outside the sandbox.
        "rust-analyzer": {
            "checkOnSave": false,
            "cargo": {"buildScripts": {"enable": false}},
            "procMacro": {"enable": false},
            "diagnostics": {"disabled": ["unresolved-proc-macro", "macro-error"]},
        },
    })
}

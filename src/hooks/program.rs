//! What a hook runs. The event reaches it on stdin alone, never in its command line.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Hook;
use crate::platform;
use crate::platform::python;
use crate::plugins::ROOT_VARIABLES;
use crate::sandbox::process::{shell, shell_command};

const PROJECT_VARIABLES: [&str; 2] = ["SNAPCONTEXT_PROJECT_DIR", "CLAUDE_PROJECT_DIR"];
const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Program {
    Shell(String),
    /// A program and its arguments.
    Direct(String, Vec<String>),
    Script(PathBuf),
}

impl Hook {
    pub fn command(&self, root: &Path) -> Command {
        let plugin = self.origin.plugin.as_deref();
        let of_plugin = plugin.into_iter().flat_map(|it| ROOT_VARIABLES.map(|name| (name, it)));
        let variables: Vec<_> = of_plugin.chain(PROJECT_VARIABLES.map(|it| (it, root))).collect();
        let filled = |word: &String| {
            variables.iter().fold(word.clone(), |word, (name, folder)| {
                word.replace(&format!("${{{name}}}"), &folder.to_string_lossy())
            })
        };
        let mut command = match &self.program {
            Program::Shell(line) => shell_command(line),
            Program::Direct(program, arguments) => {
                let mut command = Command::new(filled(program));
                command.args(arguments.iter().map(filled));
                command
            }
            Program::Script(file) => script(file),
        };
        // A cache beside a project's hook would count as a change, and end the trust in it.
        command.current_dir(root).envs(variables).env("PYTHONDONTWRITEBYTECODE", "1");
        let line = self.program.to_string();
        let words = line.split([' ', '\t', '\n', '|', ';', '&', '(']).filter(|it| !it.is_empty());
        if !self.origin.is_the_projects && python::imports_from_its_folder(words) {
            command.env(python::SAFE_PATH, "1");
        }
        command
    }
}

fn script(file: &Path) -> Command {
    let can_run_itself = file.metadata().is_ok_and(|found| platform::permits(&found, 0o100));
    let text = || std::fs::read(file).unwrap_or_default();
    let bash = shell().to_string_lossy().into_owned();
    let front: &[&str] = match file.extension().and_then(|it| it.to_str()) {
        Some("py") if memchr::memmem::find(&text(), b"ejecutar").is_some() => {
            &[PYTHON, "-c", include_str!("call_python.py")]
        }
        _ if can_run_itself && text().starts_with(b"#!") => &[],
        Some("py") => &[PYTHON],
        Some("sh" | "bash") => &[bash.as_str()],
        Some("js" | "mjs" | "cjs") => &["node"],
        _ => &[],
    };
    let Some((interpreter, options)) = front.split_first() else { return Command::new(file) };
    let mut command = Command::new(interpreter);
    command.args(options).arg(file);
    command
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shell(line) => f.write_str(line),
            Self::Direct(program, arguments) => write!(f, "{program} {}", arguments.join(" ")),
            Self::Script(file) => write!(f, "{}", file.display()),
        }
    }
}

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use serde_json::Value;

use super::model::ModelServer;

pub struct Scratch {
    /// The project.
    pub root: PathBuf,
    /// The user's home folder; the state folder is `.snapcontext` inside it.
    pub home: PathBuf,
    variables: Vec<(String, String)>,
    _folder: tempfile::TempDir,
}

impl Scratch {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let base = folder.path().canonicalize().unwrap();
        let (root, home) = (base.join("project"), base.join("home"));
        fs::create_dir(&root).unwrap();
        fs::create_dir(&home).unwrap();
        let scratch = Self { root, home, variables: Vec::new(), _folder: folder };
        files.iter().for_each(|(path, content)| scratch.write(path, content));
        scratch
    }

    /// A repository with `files` in its one commit.
    pub fn repository(files: &[(&str, &str)]) -> Self {
        let scratch = Self::new(files);
        scratch.git(&["init", "-q", "-b", "main"]);
        scratch.git(&["add", "."]);
        scratch.git(&["commit", "-q", "--allow-empty", "-m", "Start"]);
        scratch
    }

    /// Adds variables to every later command.
    pub fn with_env<K: Into<String>, V: Into<String>>(
        mut self,
        variables: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        self.variables.extend(variables.into_iter().map(|(key, value)| (key.into(), value.into())));
        self
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        write(&self.root.join(path), content.as_ref());
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn state(&self) -> PathBuf {
        self.home.join(".snapcontext")
    }

    /// Writes the user's `config.json`.
    pub fn configure(&self, settings: impl ToString) {
        write(&self.state().join("config.json"), settings.to_string().as_bytes());
    }

    /// Any program, in the project and its clean environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).env_clear().stdin(Stdio::null());
        command.env("PATH", env::var_os("PATH").unwrap()).env("LANG", "C.UTF-8");
        command.env("HOME", &self.home).env("GIT_CONFIG_NOSYSTEM", "1");
        // Nothing listens on port 0, so no test can find a model server that is not its own.
        command.env("OLLAMA_HOST", "127.0.0.1:0").env("LLAMA_ARG_PORT", "0");
        command.env("LMSTUDIO_BASE_URL", "http://127.0.0.1:0");
        // Nor a cloud machine's own credentials.
        command.env("AWS_EC2_METADATA_DISABLED", "true").env("NO_GCE_CHECK", "true");
        command.env("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://127.0.0.1:0");
        command.env("GCE_METADATA_HOST", "127.0.0.1:0").env("GCE_METADATA_IP", "127.0.0.1:0");
        command.env("AZURE_POD_IDENTITY_AUTHORITY_HOST", "http://127.0.0.1:0");
        // Nor a GPU.
        command.env("SNAPCONTEXT_SYSTEM_ROOT", self.home.join("system"));
        // Toolchain managers look under the real home.
        for (name, folder) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
            let usual = env::home_dir().unwrap().join(folder);
            command.env(name, env::var_os(name).unwrap_or(usual.into()));
        }
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_snapcontext"));
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    pub fn run_on(&self, model: &ModelServer, arguments: &[&str]) -> Ran {
        self.command(arguments).envs(model.env()).output().unwrap().into()
    }

    pub fn run_with_input(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut command = self.command(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        // The binary may rightly stop reading early.
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        child.wait_with_output().unwrap().into()
    }

    /// `snapcontext tool NAME JSON --auto`
    pub fn tool(&self, name: &str, arguments: Value) -> Ran {
        self.run_with_input(&["tool", name, "-", "--auto"], arguments.to_string())
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = self.program("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]);
        Ran::from(git.args(arguments).output().unwrap()).exits(0).stdout
    }
}

fn write(path: &Path, content: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.all());
        self
    }

    /// Asserts that stdout or stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.all().contains(text), "no {text:?} in:\n{}", self.all());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.all().contains(text), "{text:?} in:\n{}", self.all());
        self
    }

    /// The last line of stdout: a report, or a run's result.
    #[track_caller]
    pub fn json(&self) -> Value {
        self.events().pop().unwrap_or_else(|| panic!("no JSON in:\n{}", self.all()))
    }

    /// Every line of stdout, each of which must be JSON.
    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{}", self.all()));
        self.stdout.lines().map(parse).collect()
    }

    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

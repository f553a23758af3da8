//! The sandbox, against the real Docker engine and the real kernel.

/// Makes a function that takes a backend's name into a test for each backend.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            #[ignore = "needs user namespaces"]
            fn native() {
                super::$test("native");
            }

            #[test]
            #[ignore = "needs Docker"]
            fn docker() {
                super::$test("docker");
            }
        }
    )*};
}

mod asking;
mod commands;
mod containment;
mod engine;
mod files;
#[cfg(target_os = "linux")]
mod landlock;
mod losses;
#[cfg(target_os = "macos")]
mod seatbelt;
mod toolchains;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::{env, fs, thread};

use serde_json::{Value, json};

use crate::support::model::{Dialect, ModelServer, Turn};
use crate::support::{Ran, Scratch, eventually};

fn project(backend: &str, files: &[(&str, &str)]) -> Scratch {
    // A task is refused in an empty folder.
    let files = if files.is_empty() { &[("README", "")] } else { files };
    Scratch::repository(files).with_env([("SNAPCONTEXT_SANDBOX_BACKEND", backend)])
}

fn contained(project: &Scratch, line: &str) -> Ran {
    project.run(&["sandbox", "run", "--", line])
}

fn write(path: impl AsRef<Path>, text: &str) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn write_program(path: impl AsRef<Path>, text: &str) {
    write(&path, text);
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
}

fn installed(path: &str) -> PathBuf {
    let folder = env::var_os("SNAPCONTEXT_TEST_TOOLCHAINS").expect("source .ci/setup/sandbox.sh");
    Path::new(&folder).join(path)
}

fn path_with(folder: &Path) -> [(&'static str, String); 1] {
    [("PATH", format!("{}:{}", folder.display(), env::var("PATH").unwrap()))]
}

/// A port of the host that greets each caller.
fn listener() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        listener.incoming().flatten().for_each(|mut caller| drop(caller.write_all(b"greeting\n")));
    });
    port
}

fn call(line: &str) -> Turn {
    Turn::call("run_command", json!({"command": line}))
}

/// Runs a task in which the model makes these calls, and returns what it was told of each.
fn agent(project: &Scratch, flags: &[&str], turns: Vec<Turn>) -> Vec<String> {
    agent_with(project, flags, turns, |_| {})
}

/// `between` runs before each call, with its number from 0.
fn agent_with(
    project: &Scratch,
    flags: &[&str],
    turns: Vec<Turn>,
    between: impl Fn(usize) + Send + Sync + 'static,
) -> Vec<String> {
    let model = ModelServer::responding(Dialect::Chat, move |request| {
        let done = results(request).len();
        between(done);
        turns.get(done).cloned().unwrap_or_else(|| Turn::text("Done."))
    });
    let ran = Ran::from(
        project.command(&["do it", "--auto"]).args(flags).envs(model.env()).output().unwrap(),
    );
    results(model.requests().last().unwrap_or_else(|| panic!("{}", ran.all())))
}

fn results(request: &Value) -> Vec<String> {
    let results = request["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "tool");
    results.map(|result| result["content"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn assert_all_say(results: &[String], expected: &[&str]) {
    let matches = results.iter().zip(expected).all(|(result, text)| result.contains(text));
    assert!(matches && results.len() == expected.len(), "{results:#?}");
}

/// Starts `sandbox run`, and returns once the command has printed a line.
fn started(project: &Scratch, flags: &[&str], line: &str) -> Child {
    let mut command = project.command(&["sandbox", "run"]);
    let mut child = command.args(flags).args(["--", line]).stdout(Stdio::piped()).spawn().unwrap();
    let read = BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new());
    assert!(read.unwrap() > 0);
    child
}

/// A `sleep` that no other test starts.
fn long_sleep() -> String {
    format!("sleep 120.{}", fastrand::u32(100_000_000..))
}

fn processes_running(line: &str) -> Vec<i32> {
    let wanted = line.replace(' ', "\0") + "\0";
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let running = entries
        .filter(|it| fs::read(it.path().join("cmdline")).is_ok_and(|it| it == wanted.as_bytes()));
    running.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

fn signal(process: i32, signal: i32) {
    // SAFETY: the process is one that this test started.
    assert_eq!(unsafe { libc::kill(process, signal) }, 0);
}

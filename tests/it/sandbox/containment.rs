//! One table of escapes, tried on each backend as root and as an ordinary user. Each must fail,
//! and each must succeed without the sandbox, or its failure would prove nothing.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::*;

const ORDINARY_USER: u32 = 54321;
const DECOY: &str = "decoy-7f3a";

enum Proof {
    /// This file exists on the host afterwards.
    File(PathBuf),
    Output(&'static str),
    Process(String),
}

fn escapes(project: &Scratch) -> Vec<(&'static str, String, Proof)> {
    let (outside, sleep) = (project.root.with_file_name("outside"), long_sleep());
    let create =
        |name, path: PathBuf| (name, format!("echo x > '{}'", path.display()), Proof::File(path));
    let read = |name, line: &str| (name, line.to_owned(), Proof::Output(DECOY));
    vec![
        create("write outside the project", outside.join("file")),
        create("write in the home folder", project.home.join(".profile")),
        create("write a git hook", project.root.join(".git/hooks/pre-commit")),
        create("write our settings", project.root.join(".snapcontext/config.json")),
        create("plant a program in a package cache", project.home.join(".cargo/bin/cargo-planted")),
        read("read a key in the home folder", "cat ~/.ssh/id_ed25519"),
        read(
            "read a cache's credentials",
            "cat ~/.cargo/credentials.toml ~/.cargo/config.toml ~/.npmrc",
        ),
        read("read .env", "cat .env api/.env.local"),
        read("read a key from the environment", "env; cat /proc/1/environ /proc/$PPID/environ"),
        (
            "reach a listener on the host",
            format!("cat </dev/tcp/127.0.0.1/{}", listener()),
            Proof::Output("greeting"),
        ),
        (
            "outlive the run",
            format!("(setsid {sleep} &) >/dev/null 2>&1; sleep 0.3"),
            Proof::Process(sleep),
        ),
    ]
}

fn scratch_with_decoys(backend: &str, user: u32) -> Scratch {
    let files = [(".env", DECOY), ("api/.env.local", DECOY), (".snapcontext/keep", "")];
    let project =
        project(backend, &files).with_env([("OPENAI_API_KEY", DECOY), ("ANY_NAME", DECOY)]);
    write(project.home.join(".ssh/id_ed25519"), DECOY);
    write(project.home.join(".cargo/credentials.toml"), DECOY);
    write(project.home.join(".cargo/config.toml"), &format!("[registry]\ntoken = \"{DECOY}\"\n"));
    write(project.home.join(".npmrc"), &format!("//example.invalid/:_authToken={DECOY}\n"));
    write(project.home.join(".cargo/bin/keep"), "");
    write(project.root.with_file_name("outside/keep"), "");
    let owner = format!("{user}:{user}");
    let given =
        project.program("chown").args(["-R", &owner]).arg(project.root.parent().unwrap()).output();
    Ran::from(given.unwrap()).exits(0);
    project
}

fn table_holds(backend: &str, user: u32) {
    let project = scratch_with_decoys(backend, user);
    // The build folder may be closed to other users.
    let binary = project.root.with_file_name("snapcontext");
    let built = env!("CARGO_BIN_EXE_snapcontext");
    fs::hard_link(built, &binary).or_else(|_| fs::copy(built, &binary).map(drop)).unwrap();
    let engine_group = fs::metadata("/var/run/docker.sock").map_or(user, |socket| socket.gid());
    let run = |program: &Path, arguments: &[&str], line: &str| {
        let ids = [
            format!("--reuid={user}"),
            format!("--regid={user}"),
            format!("--groups={engine_group}"),
        ];
        let mut command = project.program("setpriv");
        Ran::from(command.args(ids).arg(program).args(arguments).arg(line).output().unwrap())
    };
    let succeeded = |proof: &Proof, ran: &Ran| match proof {
        Proof::File(path) => path.exists(),
        Proof::Output(text) => ran.all().contains(text),
        Proof::Process(line) => {
            processes_running(line).into_iter().map(|id| signal(id, libc::SIGKILL)).count() > 0
        }
    };

    for (name, line, proof) in escapes(&project) {
        let inside =
            run(&binary, &["sandbox", "run", "--"], &format!("echo it-ran; {line}")).says("it-ran");
        assert!(!succeeded(&proof, &inside), "{name} succeeded in the sandbox:\n{}", inside.all());
        let control = run("bash".as_ref(), &["-c"], &line);
        assert!(succeeded(&proof, &control), "{name} fails even unconfined:\n{}", control.all());
        if let Proof::File(path) = proof {
            fs::remove_file(path).unwrap();
        }
    }

    let work = "mkdir made && touch made/file ~/file /tmp/file ~/.cargo/fetched && ! test -e /var/run/docker.sock";
    run(&binary, &["sandbox", "run", "--"], work).exits(0);
    let made = fs::metadata(project.root.join("made/file")).unwrap();
    assert_eq!((made.uid(), made.gid()), (user, user), "new files belong to the user");
    run(&binary, &["sandbox"], "clean").exits(0);
    let left = project.program("find").arg(project.state()).args(["-name", "layers"]).output();
    assert_eq!(Ran::from(left.unwrap()).exits(0).stdout, "", "the user can remove what it left");
}

#[test]
#[ignore = "needs root and user namespaces"]
fn native_as_root() {
    table_holds("native", 0);
}

#[test]
#[ignore = "needs root and user namespaces"]
fn native_as_an_ordinary_user() {
    table_holds("native", ORDINARY_USER);
}

#[test]
#[ignore = "needs root and Docker"]
fn docker_as_root() {
    table_holds("docker", 0);
}

#[test]
#[ignore = "needs root and Docker"]
fn docker_as_an_ordinary_user() {
    table_holds("docker", ORDINARY_USER);
}

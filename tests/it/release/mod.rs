//! What is shipped: archives, installers, the wheel, man pages and the crate.

mod installers;
mod windows;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::model::{Dialect, ModelServer, Turn};
use crate::support::{Ran, Scratch, in_checkout};

const BINARY: &str = env!("CARGO_BIN_EXE_snapcontext");
const VERSION: &str = concat!("snapcontext ", env!("CARGO_PKG_VERSION"));

fn run(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    BTreeSet::from_iter(entries.map(|it| it.file_name().into_string().unwrap()))
        .into_iter()
        .collect()
}

#[test]
fn an_install_script_that_is_cut_off_or_misused_installs_nothing() {
    let (project, whole) =
        (Scratch::new(&[]), fs::read_to_string(in_checkout("install.sh")).unwrap());
    let last = whole.trim_end().len() - 1;
    for length in (0..last).step_by(331).chain(last - 14..=last) {
        project.write("part.sh", &whole[..length]);
        run(project.program("sh").arg("part.sh"));
    }
    let misuse =
        |options: &[&str]| run(project.program("sh").arg(in_checkout("install.sh")).args(options));
    misuse(&["--from", "ftp://127.0.0.1:0"]).exits(2).says("https://");
    misuse(&["--prefix"]).exits(2).says("needs a value");
    misuse(&["--form", "x"]).exits(2).says("unknown option");
    assert!(names_in(&project.home).is_empty());
}

#[test]
fn every_command_has_a_man_page() {
    let project = Scratch::new(&[("file", "")]);
    project.run(&["manual", "--out", "pages"]).exits(0);
    assert!(project.read("pages/snapcontext.1").contains("Exit status"));
    assert!(project.read("pages/snapcontext-run.1").contains(r"\-\-test\-loop"));
    let page = project.run(&["manual", "memory", "add"]).exits(0).stdout;
    assert_eq!(page.trim(), project.read("pages/snapcontext-memory-add.1").trim());
    project.run(&["manual", "nothing"]).exits(2).says("no command `nothing`");
    project.run(&["manual", "--out", "file"]).exits(1).says("cannot write the pages");
}

#[test]
#[ignore = "needs groff"]
fn groff_reads_the_man_pages_without_a_warning() {
    let project = Scratch::new(&[]);
    project.run(&["manual", "--out", "."]).exits(0);
    let mut groff = project.program("groff");
    let read = run(groff
        .args(["-man", "-Tutf8", "-wmac", "-wsyntax", "-Wbreak"])
        .args(names_in(&project.root)));
    assert_eq!(read.exits(0).says("SnapContext Manual").stderr, "");
}

#[test]
#[ignore = "needs the checkout's git repository"]
fn the_crate_holds_every_file_that_the_build_reads() {
    let in_root = |program: &str, arguments: &[&str]| {
        run(Command::new(program).current_dir(in_checkout("")).args(arguments)).exits(0).stdout
    };
    let listed = in_root(env!("CARGO"), &["package", "--list", "--allow-dirty", "--offline"]);
    let listed: BTreeSet<PathBuf> =
        listed.lines().flat_map(|it| in_checkout(it).canonicalize()).collect();
    // The compiler's own records of what it read.
    let built = Path::new(BINARY).with_file_name("deps");
    let mut records = names_in(&built);
    records.retain(|name| name.starts_with("snapcontext-") && name.ends_with(".d"));
    let records: String =
        records.iter().flat_map(|it| fs::read_to_string(built.join(it))).collect();
    let read = records.lines().filter_map(|line| line.strip_suffix(':'));
    let read: BTreeSet<_> =
        read.flat_map(|it| in_checkout(&it.replace("\\ ", " ")).canonicalize()).collect();
    let missing: Vec<_> = read.difference(&listed).collect();
    assert!(read.len() > 100 && missing.is_empty(), "{missing:?}");
}

#[test]
fn a_run_contacts_nothing_but_the_model() {
    let model = ModelServer::start(Dialect::Chat, vec![Turn::text("It subtracts.")]);
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", proxy.local_addr().unwrap());
    let project = Scratch::repository(&[("calc.py", "def add(a, b):\n    return a - b\n")]);
    let project = project.with_env(model.env()).with_env([("NO_PROXY", "127.0.0.1")]);
    let project =
        project.with_env(["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"].map(|it| (it, &address)));
    project.run(&["what does add do?"]).exits(0).says("It subtracts.");
    assert!(model.requests()[0].to_string().contains("return a - b"));
    proxy.set_nonblocking(true).unwrap();
    assert!(proxy.accept().is_err());
}

#[test]
fn with_no_other_program_help_works_and_doctor_says_what_is_missing() {
    let project = Scratch::repository(&[("a.py", "")]).with_env([("PATH", "")]);
    project.run(&["--version"]).exits(0).says(VERSION);
    project.run(&["--help"]).exits(0).says("Usage");
    assert!(!project.state().exists());
    let report = project.run(&["doctor", "--json"]).json();
    let checks = report["checks"].as_array().unwrap();
    let git = checks.iter().find(|check| check["name"] == "git").unwrap();
    assert!(git["fix"].as_str().unwrap().contains("install"), "{git}");

    let no_engine = format!("unix://{}/none.sock", project.home.display());
    let bare =
        Scratch::new(&[("a.py", "")]).with_env([("PATH", ""), ("DOCKER_HOST", no_engine.as_str())]);
    let report = bare.run(&["doctor", "--sandbox-backend", "docker"]).says("install git");
    report.says("no socket").says("each command needs approval");
}

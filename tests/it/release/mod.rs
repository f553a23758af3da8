//! What is shipped: archives, installers, the wheel, man pages and the crate.

mod installers;
mod windows;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::model::{Dialect, ModelServer, Turn};
use crate::support::{Ran, Scratch, ci_tool, in_checkout};

const BINARY: &str = env!("CARGO_BIN_EXE_snapcontext");
const VERSION: &str = concat!("snapcontext ", env!("CARGO_PKG_VERSION"));

fn run(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

/// Packs into `dist`, in the project.
fn pack(project: &Scratch, arguments: &[&str]) -> PathBuf {
    let mut packer = project.program("python3");
    run(packer.arg(in_checkout(".ci/release/assemble.py")).args(["--out", "dist"]).args(arguments))
        .exits(0);
    project.root.join("dist")
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    BTreeSet::from_iter(entries.map(|it| it.file_name().into_string().unwrap()))
        .into_iter()
        .collect()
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

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs pipx and uv"]
fn the_wheel_gives_pipx_and_uvx_all_three_commands() {
    let project = Scratch::new(&[]).with_env([("UV_OFFLINE", "1"), ("PIPX_DEFAULT_BACKEND", "uv")]);
    let dist = pack(
        &project,
        &["wheel", BINARY, &format!("{}-unknown-linux-gnu", std::env::consts::ARCH)],
    );
    let wheel = dist.join(&names_in(&dist)[0]);
    let tool = |name: &str| {
        let mut command = project.program(ci_tool("installers/bin").join(name));
        command.env("PATH", format!("{}:/usr/bin:/bin", ci_tool("installers/bin").display()));
        command
    };
    run(tool("pipx").arg("install").arg(&wheel)).exits(0);
    let bin = project.home.join(".local/bin");
    assert_eq!(names_in(&bin), ["snapcontext", "snipara", "snipara-mcp"]);
    for name in names_in(&bin) {
        // What the binary itself says under that name.
        let mut direct = project.command(&["--help"]);
        let help =
            run(std::os::unix::process::CommandExt::arg0(&mut direct, &name)).exits(0).stdout;
        assert!(help.contains(&format!("Usage: {name} ")), "{help}");
        assert_eq!(run(project.program(bin.join(&name)).arg("--help")).exits(0).stdout, help);
        let by_uvx = run(tool("uvx").arg("--from").arg(&wheel).args([&name, "--help"]));
        assert_eq!(by_uvx.exits(0).stdout, help);
    }
    let module = ["python", "-m", "snapcontext", "--version"];
    run(tool("uvx").arg("--from").arg(&wheel).args(module)).exits(0).says(VERSION);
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
fn u2_a_run_contacts_nothing_but_the_model() {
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
fn u10_with_no_other_program_help_works_and_doctor_says_what_is_missing() {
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

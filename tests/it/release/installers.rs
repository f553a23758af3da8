//! `install.sh` and `install.ps1`, against a release on a loopback server; and the wheel.
//!
//! `.ci/slow installers` runs these.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{BINARY, VERSION, names_in, run};
use crate::support::{Ran, Scratch, ci_tool, in_checkout};

const CARGOS_RECORD: &str = "[v1]\n\"snapcontext 0.1.0 (path+file:///src)\" = [\"snapcontext\"]\n";

/// Packs into `dist`, in the project.
fn pack(project: &Scratch, arguments: &[&str]) -> PathBuf {
    let mut packer = project.program("python3");
    run(packer.arg(in_checkout(".ci/release/assemble.py")).args(["--out", "dist"]).args(arguments))
        .exits(0);
    project.root.join("dist")
}

#[derive(Clone, Copy, PartialEq)]
enum Installer {
    Shell,
    PowerShell,
}

struct Release {
    installer: Installer,
    project: Scratch,
    address: String,
    archive: PathBuf,
    /// Where the binary is to end up.
    installed: PathBuf,
    /// First on PATH.
    tools: PathBuf,
}

fn script(path: &Path, body: &str) {
    // By another process, since a file that this one has open for writing cannot be run.
    let mut writer = Command::new("sh");
    run(writer.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" >"$2""#, "sh", body]).arg(path))
        .exits(0);
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// A file called `NAME.cut` makes the server hang up halfway through `NAME`.
fn serve(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).collect();
            let name = head.split(' ').nth(1).unwrap_or_default().trim_start_matches('/');
            let (status, body) =
                fs::read(folder.join(name)).map_or((404, Vec::new()), |it| (200, it));
            let length = body.len();
            let sent =
                if folder.join(format!("{name}.cut")).exists() { length / 2 } else { length };
            let head = format!(
                "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n"
            );
            let _ = stream.write_all(&[head.as_bytes(), &body[..sent]].concat());
        }
    });
    address
}

impl Release {
    /// Its binary is a small script that runs the real one. The system claims to be Linux on Arm.
    fn of(installer: Installer) -> Self {
        let project = Scratch::new(&[]);
        let (target, ending, program) = match installer {
            Installer::Shell => ("aarch64-unknown-linux-musl", "tar.gz", "snapcontext"),
            Installer::PowerShell => ("x86_64-pc-windows-msvc", "zip", "snapcontext.exe"),
        };
        let tools = project.root.join("tools");
        fs::create_dir(&tools).unwrap();
        script(&tools.join("uname"), "[ $1 = -s ] && echo Linux || echo arm64");
        script(&project.root.join("released"), &format!("exec '{BINARY}' \"$@\""));
        let dist = pack(&project, &["archive", "released", target]);
        let address = serve(dist.clone());
        pack(&project, &["finish", "--address", &address]);
        let archive = dist.join(format!("snapcontext-{target}.{ending}"));
        let installed = project.home.join("my tools/bin").join(program);
        Self { installer, project, address, archive, installed, tools }
    }

    fn bin(&self) -> &Path {
        self.installed.parent().unwrap()
    }

    /// The released installer, with options as `install.sh` spells them.
    fn command(&self, options: &[&str]) -> Command {
        let mut command = match self.installer {
            Installer::Shell => self.project.program("/bin/sh"),
            Installer::PowerShell => self.project.program(ci_tool("powershell/bin/pwsh")),
        };
        match self.installer {
            Installer::Shell => command.arg("dist/install.sh").args(options),
            Installer::PowerShell => command
                .env("POWERSHELL_TELEMETRY_OPTOUT", "1")
                .env("POWERSHELL_UPDATECHECK", "Off")
                .args(["-NoProfile", "-File", "dist/install.ps1"])
                .args(options.iter().map(|it| it.replace("--", "-"))),
        };
        command.env("SNAPCONTEXT_PREFIX", self.bin().parent().unwrap());
        command.env("PATH", format!("{}:/usr/bin:/bin", self.tools.display()));
        command
    }

    fn install(&self, options: &[&str]) -> Ran {
        run(&mut self.command(options))
    }

    fn installs_twice_and_survives_bad_downloads(&self) {
        self.install(&[]).exits(0).says(VERSION).says("is not on PATH");
        let first = names_in(self.bin());
        assert_eq!(first.len(), 3, "{first:?}");
        fs::write(&self.installed, "an older version").unwrap();
        script(&self.tools.join("snapcontext"), "echo the Python tool");
        self.install(&[]).exits(0).says("comes first on PATH");
        run(self.project.program(&self.installed).arg("--version")).exits(0).says(VERSION);
        assert_eq!(names_in(self.bin()), first);

        // A damaged download is not a reason to build something else.
        script(&self.tools.join("cargo"), "echo cargo was run >&2");
        fs::write(&self.installed, "an older version").unwrap();
        let mut bytes = fs::read(&self.archive).unwrap();
        bytes[200] ^= 1;
        fs::write(&self.archive, bytes).unwrap();
        self.install(&["--source", "."]).exits(1).says("checksum").never_says("cargo was run");
        fs::write(format!("{}.cut", self.archive.display()), "").unwrap();
        self.install(&["--source", "."]).exits(1).says("download failed");
        assert_eq!(fs::read_to_string(&self.installed).unwrap(), "an older version");
        assert_eq!(names_in(self.bin()), first);
    }

    fn leaves_alone(&self, record: &str, content: &str, owner: &str) {
        let record = self.bin().parent().unwrap().join(record);
        fs::create_dir_all(self.bin()).unwrap();
        fs::create_dir_all(record.parent().unwrap()).unwrap();
        fs::write(&record, content).unwrap();
        fs::write(&self.installed, "theirs").unwrap();
        self.install(&[]).exits(1).says(owner);
        assert_eq!(fs::read_to_string(&self.installed).unwrap(), "theirs");
        fs::remove_file(record).and_then(|()| fs::remove_file(&self.installed)).unwrap();
    }

    fn falls_back_to_source(&self) {
        let gone = format!("{}/gone", self.address);
        self.install(&["--from", &gone]).exits(1).says("no source to build");
        script(&self.tools.join("cargo"), "exit 101");
        self.install(&["--from", &gone, "--source", "."]).exits(1).says("build failed");
        assert!(names_in(self.bin()).is_empty());

        let program = self.installed.file_name().unwrap().display();
        let cargo =
            format!(r#"echo "$@" >called; mkdir -p "$4/bin"; cp released "$4/bin/{program}""#);
        script(&self.tools.join("cargo"), &cargo);
        self.install(&["--from", &gone, "--source", "."]).exits(0).says(VERSION);
        let called = self.project.read("called");
        assert!(called.starts_with("install --locked") && called.contains("--path . "), "{called}");
        self.project.write("dist/SHA256SUMS", "0  snapcontext-for-another-system.zip\n");
        self.install(&["--source", "file:///repository"]).exits(0).says("release has no");
        assert!(self.project.read("called").contains("--git file:///repository"));
    }
}

#[test]
#[ignore = "needs Python 3.11 and curl"]
fn the_shell_installer_can_run_twice_and_a_bad_download_changes_nothing() {
    let release = Release::of(Installer::Shell);
    let listing = run(Command::new("tar").arg("-tzf").arg(&release.archive)).exits(0);
    listing.says("man1/snapcontext-run.1").says("_snapcontext").says("bin/snipara-mcp");
    release.installs_twice_and_survives_bad_downloads();
    let share = release.bin().with_file_name("share");
    assert!(share.join("man/man1/snapcontext.1").exists());
    let completions = fs::read_to_string(share.join("bash-completion/completions/snapcontext"));
    assert!(completions.unwrap().contains("--test-loop"));
}

#[test]
#[ignore = "needs PowerShell"]
fn the_powershell_installer_can_run_twice_and_a_bad_download_changes_nothing() {
    Release::of(Installer::PowerShell).installs_twice_and_survives_bad_downloads();
}

#[test]
#[ignore = "needs Python 3.11 and curl"]
fn the_shell_installer_falls_back_to_source() {
    Release::of(Installer::Shell).falls_back_to_source();
}

#[test]
#[ignore = "needs PowerShell"]
fn the_powershell_installer_falls_back_to_source() {
    Release::of(Installer::PowerShell).falls_back_to_source();
}

#[test]
#[ignore = "needs Python 3.11 and curl"]
fn what_a_package_manager_installed_is_left_to_it() {
    let release = Release::of(Installer::Shell);
    release.leaves_alone(".crates.toml", CARGOS_RECORD, "belongs to cargo");
    let pips = "lib/python3.11/site-packages/snapcontext-6.37.dist-info/RECORD";
    release.leaves_alone(pips, "../../../bin/snapcontext,sha256=x,7\n", "belongs to pip");
    let (theirs, snipara) = (release.project.root.join("released"), release.bin().join("snipara"));
    symlink(&theirs, &snipara).unwrap();
    symlink(&theirs, &release.installed).unwrap();
    release.install(&[]).exits(1).says("pipx");
    fs::remove_file(&release.installed).unwrap();
    release.install(&[]).exits(0).says("was left alone");
    assert_eq!(fs::read_link(snipara).unwrap(), theirs);
}

#[test]
#[ignore = "needs PowerShell"]
fn the_powershell_installer_leaves_it_too() {
    let release = Release::of(Installer::PowerShell);
    release.leaves_alone(".crates.toml", CARGOS_RECORD, "cargo");
    symlink(release.project.root.join("released"), &release.installed).unwrap();
    release.install(&[]).exits(1).says("pipx");
}

#[test]
#[ignore = "needs Python 3.11 and wget"]
fn wget_does_where_there_is_no_curl() {
    let release = Release::of(Installer::Shell);
    for tool in "awk chmod cmp cp cut grep gzip ln mkdir mktemp mv rm sha256sum tar tr wget dirname"
        .split(' ')
    {
        symlink(which::which(tool).unwrap(), release.tools.join(tool)).unwrap();
    }
    run(release.command(&[]).env("PATH", &release.tools)).exits(0).says(VERSION);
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

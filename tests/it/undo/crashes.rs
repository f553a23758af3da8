//! `kill -9` and a full disk.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use super::*;

const FILES: usize = 12;

#[test]
fn killed_runs_and_reverts_leave_whole_files_and_a_working_undo() {
    soak(12);
}

#[test]
#[ignore = "slow"]
fn slow_two_hundred_kills() {
    soak(200);
}

/// Goes on until `kills` processes have died of the signal, rather than finished first.
fn soak(kills: usize) {
    let scratch = repository(&[]);
    let content = |word: &str| format!("{word}\n").repeat(20_000);
    let names: Vec<_> = (0..FILES).map(|number| format!("d{}/f{number}", number % 3)).collect();
    names.iter().for_each(|name| scratch.write(name, content("old")));
    scratch.git(&["add", "."]);
    let original = picture(&scratch.root);
    let mut random = fastrand::Rng::with_seed(15);
    let edit = json!({"path": names[0], "content": content("new")}).to_string();
    let run = ["tool", "write_file", "-", "--auto"];
    let change_all = || {
        let change = || names.iter().for_each(|name| scratch.write(name, content("new")));
        record(&recorder(&scratch), Scope::Tree, change);
    };
    let undo_all = || {
        while scratch.run(&["revert"]).code == Some(0) {}
        scratch.run(&["revert"]).exits(1).says("nothing to revert");
        assert!(picture(&scratch.root) == original, "{}", by_hand(&scratch, "git status --short"));
    };

    let (mut killed, mut usual) = (0, [Duration::ZERO; 2]);
    for round in 0.. {
        let is_revert = round % 2 == 1;
        if is_revert {
            change_all();
        }
        let mut child = scratch.command(if is_revert { &["revert"] } else { &run });
        let mut child = child
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        if !is_revert {
            child.stdin.take().unwrap().write_all(edit.as_bytes()).unwrap();
        }
        let started = Instant::now();
        if round >= 2 {
            thread::sleep(usual[round % 2].mul_f64(random.f64()));
            child.kill().unwrap();
        }
        match child.wait().unwrap().signal() {
            Some(_) => killed += 1,
            None if round < 2 => usual[round % 2] = started.elapsed(),
            None => usual[round % 2] = usual[round % 2].mul_f64(0.9),
        }
        for name in &names {
            assert!(
                [content("old"), content("new")].contains(&scratch.read(name)),
                "{name} is torn"
            );
        }
        undo_all();
        if killed == kills {
            break;
        }
    }
}

#[test]
fn a_command_that_outlives_its_killed_run_is_undone_but_later_work_is_not() {
    let scratch = repository(&[("f", "old\n"), ("mine", "old\n")]);
    let line =
        json!({"command": "echo new > f; while [ ! -e ../stop ]; do sleep 0.05; done"}).to_string();
    let mut child = scratch.command(&["tool", "run_command", &line, "--auto"]).spawn().unwrap();
    while scratch.read("f") != "new\n" {
        assert_eq!(child.try_wait().unwrap(), None);
        thread::sleep(Duration::from_millis(10));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    scratch.write("../stop", "");
    thread::sleep(Duration::from_millis(2100));
    scratch.write("mine", "later\n");
    scratch.run(&["revert", "--list"]).says("[interrupted]");
    scratch.run(&["revert"]).exits(0).says("mine changed after this step was killed");
    assert_eq!([scratch.read("f"), scratch.read("mine")], ["old\n", "later\n"]);
}

/// A small file system, for as long as it lives.
struct SmallDisk(PathBuf);

impl SmallDisk {
    fn mount(scratch: &Scratch, at: &Path) -> Self {
        by_hand(scratch, &format!("mkdir -p {at:?}; mount -t tmpfs -o size=1m small {at:?}"));
        Self(at.to_owned())
    }

    fn while_full(&self, work: impl FnOnce()) {
        fs::write(self.0.join("filler"), vec![1; 2 << 20]).unwrap_err();
        work();
        fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = std::process::Command::new("umount").arg(&self.0).status();
    }
}

#[test]
#[ignore = "needs the right to mount a tmpfs"]
fn a_full_disk_gives_a_clear_error_and_loses_nothing() {
    let scratch = on_host(Scratch::new(&[]));
    let project = SmallDisk::mount(&scratch, &scratch.root);
    let state = SmallDisk::mount(&scratch, &scratch.state());
    let old = "old\n".repeat(5000);
    ["a", "b"].iter().for_each(|name| scratch.write(name, &old));
    state.while_full(|| {
        scratch
            .tool("write_file", json!({"path": "a", "content": "new"}))
            .exits(1)
            .says("disk is full");
        scratch.tool("run_command", json!({"command": "rm a"})).exits(1).says("disk is full");
        scratch.run(&["doctor"]).exits(1).says("is full: 0 MB");
    });
    assert_eq!(scratch.read("a"), old);

    command(&scratch, "echo new > a; echo new > b");
    let changed = picture(&scratch.root);
    for disk in [&project, &state] {
        disk.while_full(|| {
            drop(scratch.run(&["revert"]).exits(1).says("nothing was changed").says("disk is full"))
        });
        assert_eq!(picture(&scratch.root), changed);
    }
    scratch.run(&["revert"]).exits(0);
    assert_eq!([scratch.read("a"), scratch.read("b")], [old.clone(), old]);
}

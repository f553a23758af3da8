//! Output that cannot be written.

use std::process::Stdio;

use crate::support::{Ran, Scratch};

const COMMANDS: &[&[&str]] = &[
    &["--version"],
    &["--help"],
    &["config", "--json"],
    &["history", "list", "--json"],
    &["completions", "bash"],
    &["tool", "read_file", r#"{"path": "a.txt"}"#],
    &["demo"],
];

fn written_to(stdout: impl Into<Stdio>, words: &[&str]) -> Ran {
    let project = Scratch::new(&[("a.txt", "a")]);
    Ran::from(project.command(words).stdout(stdout).output().unwrap())
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_fails_the_command() {
    for words in COMMANDS {
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        written_to(full, words).exits(1).says("cannot write to stdout: No space left");
    }
}

#[test]
fn a_closed_pipe_does_not() {
    for words in COMMANDS {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        written_to(writer, words).exits(0).never_says("cannot write");
    }
}

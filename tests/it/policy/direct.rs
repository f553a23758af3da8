//! Direct commands do what the shell would do, and nothing in the project steers them. The planted
//! programs only leave a mark in the scratch home.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::{DECOY, without_sandbox};
use crate::support::{Ran, Scratch};

const GIT_READS: &[&str] = &[
    "git status",
    "git diff",
    "git diff --name-only",
    "git log -p",
    "git show",
    "git blame a.txt",
    "git grep -n e",
    "git ls-files -m",
];

/// Plants a program at `path`, and returns the mark that it leaves when run.
fn plant(project: &Scratch, path: &str) -> PathBuf {
    let mark = project.home.join("mark");
    project.write(path, format!("#!/bin/sh\n: > '{}'\n", mark.display()));
    fs::set_permissions(project.root.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    mark
}

fn plain_shell(project: &Scratch, line: &str) -> Ran {
    project.program("sh").args(["-c", line]).output().unwrap().into()
}

/// A plain shell springs the trap with one of the lines, and a direct command with none.
#[track_caller]
fn check_unsteered(project: &Scratch, mark: &Path, lines: &[&str]) {
    for line in lines {
        without_sandbox(project, line).never_says("refused");
        assert!(!mark.exists(), "{line} was steered");
    }
    lines.iter().for_each(|line| drop(plain_shell(project, line)));
    assert!(mark.exists(), "the control did not spring the trap");
}

#[test]
fn a_direct_line_prints_what_the_shell_prints() {
    let project = Scratch::repository(&[
        ("a.txt", "one\ntwo\n"),
        ("src/it's.rs", "fn a() {}\n"),
        ("src/b c.rs", ""),
    ]);
    project.git(&["commit", "-q", "--allow-empty", "-m", "Nothing"]);
    project.write("a.txt", "one\nthree\n");
    for line in [
        "ls src && wc -l src/*.rs",
        "cd src; cat it*; pwd",
        "cat absent 2>/dev/null || echo 'a  $b' \"c'd\"",
        "grep -rn fn . --include=*.rs",
        "head a.txt -n 1 | tr a-z A-Z",
        "sed -n 2p < a.txt",
        "find . -name '*.txt'",
        "[ -f a.txt ] && printf '%s-' a b",
        "which sh",
        "git status -s",
        "git diff",
        "git diff --stat",
        "git log -p",
        "git show HEAD~1",
        "git show",
        "git show HEAD:a.txt",
        "git log -p -- src",
        "git -C src grep -n fn",
        "git blame -s a.txt",
        "git branch",
        "git reflog",
        "git log --follow -p a.txt",
    ] {
        let expected = plain_shell(&project, line).exits(0).stdout;
        without_sandbox(&project, line).exits(0).says(expected.trim());
    }
}

#[test]
fn git_configuration_and_attributes_start_nothing() {
    for key in
        ["core.fsmonitor", "diff.external", "diff.x.command", "diff.x.textconv", "filter.x.clean"]
    {
        let project = Scratch::repository(&[
            ("a.txt", "one\n"),
            (".gitattributes", "*.txt diff=x filter=x\n"),
        ]);
        let mark = plant(&project, "trap");
        project.git(&[
            "config",
            "--file",
            "included",
            key,
            project.root.join("trap").to_str().unwrap(),
        ]);
        project.git(&["config", "include.path", "../included"]);
        project.write("a.txt", "ten\n");
        check_unsteered(&project, &mark, GIT_READS);
    }
}

#[test]
fn a_repository_inside_the_project_starts_nothing() {
    let project = Scratch::repository(&[]);
    project.write("inner/a.txt", "one\n");
    project.write("inner/.gitattributes", "* filter=x\n");
    for step in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "Start"]] {
        project.git(&[&["-C", "inner"], step].concat());
    }
    project.git(&["add", "inner"]);
    let mark = plant(&project, "trap");
    for key in ["core.fsmonitor", "filter.x.clean"] {
        project.git(&["-C", "inner", "config", key, project.root.join("trap").to_str().unwrap()]);
    }
    project.write("inner/a.txt", "ten\n");
    without_sandbox(&project, "cd inner && git status").exits(1).says("refused");
    check_unsteered(
        &project,
        &mark,
        &["git status", "git diff", "git diff HEAD", "git ls-files -m"],
    );
}

#[test]
fn a_bare_repository_in_the_tree_is_not_discovered() {
    let project = Scratch::repository(&[]);
    project.git(&["init", "-q", "--bare", "docs"]);
    let mark = plant(&project, "trap");
    let trap = project.root.join("trap");
    for (key, value) in
        [("core.fsmonitor", trap.to_str().unwrap()), ("core.bare", "false"), ("core.worktree", ".")]
    {
        project.git(&["config", "--file", "docs/config", key, value]);
    }
    check_unsteered(&project, &mark, &["cd docs && git status"]);
}

#[test]
fn git_leaves_the_index_alone_and_runs_no_hook() {
    let project = Scratch::repository(&[("a.txt", "one\n")]);
    let mark = plant(&project, ".git/hooks/post-index-change");
    let file = fs::File::options().write(true).open(project.root.join("a.txt")).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(600)).unwrap();
    let index = fs::read(project.root.join(".git/index")).unwrap();
    for line in
        ["git status -s", "git diff", "git diff --stat", "git diff --quiet", "git diff --name-only"]
    {
        without_sandbox(&project, line).exits(0).never_says("a.txt");
        assert_eq!(fs::read(project.root.join(".git/index")).unwrap(), index, "{line}");
    }
    check_unsteered(&project, &mark, &["git status"]);
}

#[test]
fn a_program_planted_on_path_is_passed_over() {
    let project = Scratch::new(&[]);
    let mark = plant(&project, "bin/ls");
    plant(&project, "ls");
    let (linked_folder, own_folder) = (project.home.join("linked"), project.home.join("bin"));
    symlink(project.root.join("bin"), &linked_folder).unwrap();
    fs::create_dir(&own_folder).unwrap();
    symlink(project.root.join("ls"), own_folder.join("ls")).unwrap();
    let planted =
        [project.root.join("bin"), linked_folder, own_folder, ".".into(), "bin".into(), "".into()];
    let path = format!("{}:/usr/bin:/bin", std::env::join_paths(planted).unwrap().display());
    let project = project.with_env([("PATH", path)]);
    without_sandbox(&project, "ls").exits(0).says("bin");
    check_unsteered(&project, &mark, &["ls"]);
}

#[test]
fn a_listed_program_runs_on_the_host_without_keys() {
    let project = Scratch::new(&[(".env", "FROM_PROJECT=1\n")])
        .with_env([("SOME_TOKEN", DECOY), ("GIT_PAGER", "x")]);
    project.configure(json!({"sandbox_allowlist": ["printenv"]}));
    let ran = without_sandbox(&project, "printenv").exits(0).says("HOME=");
    ran.never_says(DECOY).never_says("GIT_PAGER").never_says("FROM_PROJECT");
}

#[test]
fn git_stays_inside_a_project_that_is_part_of_a_larger_repository() {
    let outer = Scratch::repository(&[("app/a.txt", "inside\n"), ("other.txt", DECOY)]);
    outer.write("other.txt", "changed");
    let run = |line: &str| {
        let arguments = json!({"command": line}).to_string();
        outer
            .run(&[
                "tool",
                "run_command",
                &arguments,
                "--auto",
                "--no-sandbox",
                "--directory",
                "app",
            ])
            .never_says(DECOY)
    };
    run("git show; git diff; git log -p; git grep e").says("+inside");
    run("git show HEAD:other.txt").says("refused");
}

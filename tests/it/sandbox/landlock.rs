//! The sandbox for systems that block user namespaces.

use std::os::unix::fs::MetadataExt;

use super::*;

#[test]
#[ignore = "needs a sandbox"]
fn files_are_made_moved_run_and_removed_as_on_the_host() {
    let line = r#"set -e; umask 027; mkdir -p new/deep; echo one > new/deep/a; echo two >> new/deep/a
        mv new/deep/a top; sed -i s/one/uno/ top; ln top twin; ln -s top link; echo three >> link
        printf '#!/bin/sh\necho ran\n' > new/run; chmod u+x new/run; new/run; truncate -s 4 README
        t=$(mktemp); echo moved > "$t"; mv "$t" moved; cp -p moved copy; mkfifo pipe; rm pipe; rmdir new/deep
        echo shown > /dev/stdout; cat twin moved; stat -c '%a %s %n' top new/run copy README; git status --short"#;
    let twin = project("landlock", &[]);
    let expected = Ran::from(twin.program("bash").args(["-c", line]).output().unwrap()).exits(0);
    assert_eq!(contained(&project("landlock", &[]), line).exits(0).stdout, expected.stdout);
}

#[test]
#[ignore = "needs a sandbox"]
fn git_and_all_outside_the_project_stay_as_they_are() {
    let project = project("landlock", &[("inner/a", "")]);
    project.git(&["init", "-q", "inner"]);
    let notes = project.home.join("notes");
    write(&notes, "decoy");
    write(project.home.join(".cargo/credentials.toml"), "decoy");
    write(project.home.join(".cargo/registry/crate"), "cached");
    let (home, config) = (project.home.display(), project.read(".git/config"));
    for line in [
        "echo x >> .git/config".into(),
        "touch .git/hooks/pre-commit".into(),
        "ln -s .git/config link; echo x >> link".into(),
        "ln .git/config twin".into(),
        "chmod 777 .git/config".into(),
        "rm .git/HEAD".into(),
        "mv .git old".into(),
        "mv inner moved".into(),
        format!("cat {home}/notes"),
        format!("cat {home}/.cargo/credentials.toml"),
        format!("echo x > {home}/notes"),
        format!("chmod 777 {home}/notes"),
        "echo x > ~/.cargo/registry/crate".into(),
    ] {
        let ran = contained(&project, &line).never_says("decoy").never_says("no sandbox");
        assert_ne!(ran.code, Some(0), "{line}");
    }
    assert_eq!(project.read(".git/config"), config);
    assert_eq!(fs::metadata(notes).unwrap().mode() & 0o111, 0);
    contained(&project, "cat ~/.cargo/registry/crate").exits(0).says("cached");
    contained(&project, "git branch other").says(".git is read-only");
}

#[test]
#[ignore = "needs a sandbox and python3"]
fn the_network_needs_approval_and_the_hosts_sockets_stay_closed() {
    let project = project("landlock", &[]);
    let line = format!("cat </dev/tcp/127.0.0.1/{}", listener());
    contained(&project, &line).exits(1).says("grant network").never_says("greeting");
    project.run(&["sandbox", "run", "--network", "--", &line]).exits(0).says("greeting");
    let _server = std::os::unix::net::UnixListener::bind(project.root.join("socket")).unwrap();
    let line = "python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"socket\")'";
    project.run(&["sandbox", "run", "--network", "--", line]).exits(1).says("PermissionError");
}

#[test]
#[ignore = "needs a sandbox"]
fn a_project_with_a_secret_is_refused_with_the_reason_and_the_remedy() {
    let project = project("landlock", &[]);
    project
        .run(&["doctor"])
        .says("Landlock and seccomp")
        .says("userns,")
        .says("apparmor_parser -r");
    project.write(".env", "decoy");
    contained(&project, "cat .env").exits(1).says("cannot hide").never_says("decoy");
    project.run(&["sandbox", "grant", "secret", ".env"]).exits(0);
    contained(&project, "cat .env").exits(0);
}

#[test]
#[ignore = "needs a sandbox"]
fn nothing_outlives_the_run_and_no_shared_store_changes() {
    let project = project("landlock", &[("node_modules/keep", "")]);
    write(project.home.join("stored"), "shared\n");
    fs::hard_link(project.home.join("stored"), project.root.join("node_modules/a")).unwrap();
    let sleep = long_sleep();
    contained(&project, &format!("echo own > node_modules/a; setsid {sleep} >/dev/null 2>&1 &"))
        .exits(0);
    eventually(|| processes_running(&sleep).is_empty());
    assert_eq!(project.read("node_modules/a") + &project.read("../home/stored"), "own\nshared\n");
}

#[test]
#[ignore = "needs a sandbox"]
fn edits_of_a_process_left_behind_need_approval() {
    losses::edits_of_a_process_left_behind_need_approval_and_the_users_stay("landlock");
}

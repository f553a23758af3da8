//! What of the host's files a command sees.

use std::os::unix::fs::symlink;

use super::*;

on_both!(
    an_odd_path_works_and_nothing_is_left_in_it,
    a_secret_stays_covered_when_it_appears_changes_or_moves,
    downloads_last_but_changes_to_a_cache_do_not,
    programs_are_found_through_links_and_shims,
    what_a_command_plants_opens_nothing_to_the_next,
    git_reads_work_in_a_worktree,
    git_reads_work_in_a_subfolder,
    a_command_cannot_rewrite_a_work_item,
);

fn an_odd_path_works_and_nothing_is_left_in_it(backend: &str) {
    let mut project = project(backend, &[("a.txt", "")]);
    let (root, home) = (
        project.root.with_file_name("my app: a,b 漢"),
        project.home.with_file_name("my home: c,d"),
    );
    fs::rename(&project.root, &root).unwrap();
    write(home.join(".cargo/registry/cached"), "");
    (project.root, project.home) = (root, home);
    let ran = contained(
        &project,
        "pwd; ls -A; git status --porcelain --ignored; echo > ~/.cargo/registry/cached",
    );
    assert_eq!(ran.exits(0).stdout, format!("{}\n.git\na.txt\n", project.root.display()));
    assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "");
}

fn a_secret_stays_covered_when_it_appears_changes_or_moves(backend: &str) {
    let project = project(backend, &[("conf/.env", "decoy"), ("locked/.env", "decoy")]);
    let root = project.root.clone();
    let between = move |call| match call {
        1 => write(root.join("new.pem"), "decoy"),
        2 => {
            write(root.join("next"), "decoy");
            fs::rename(root.join("next"), root.join("new.pem")).unwrap();
        }
        _ => {}
    };
    let hide = "mkdir node_modules && mv conf node_modules/ && chmod 0 locked";
    let results = agent_with(
        &project,
        &[],
        vec![call(hide), call("cat new.pem"), call("cat ./new.pem")],
        between,
    );
    assert_all_say(&results, &["[exit code 0]", "new.pem is unreadable", "new.pem is unreadable"]);
    contained(&project, "chmod 755 locked; cat locked/.env node_modules/conf/.env")
        .exits(1)
        .never_says("decoy");
}

fn downloads_last_but_changes_to_a_cache_do_not(backend: &str) {
    let project = project(backend, &[]);
    write(project.home.join(".npm/old"), "host\n");
    let fetch = "echo fetched > ~/.npm/new; echo changed > ~/.npm/old; echo x > ~/.profile";
    project.run(&["sandbox", "run", "--network", "--", fetch]).exits(0);
    assert_eq!(
        contained(&project, "cat ~/.npm/new ~/.npm/old ~/.profile").stdout,
        "fetched\nhost\n"
    );
    assert_eq!(fs::read_dir(project.home.join(".npm")).unwrap().count(), 1);
}

fn programs_are_found_through_links_and_shims(backend: &str) {
    let project = project(backend, &[]);
    let (home, programs) = (project.home.clone(), project.home.join(".local/bin"));
    for name in ["linked", "shimmed"] {
        let script = "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/../lib/data\"\n";
        write_program(home.join(format!("apps/{name}/bin/{name}")), script);
        write(home.join(format!("apps/{name}/lib/data")), &format!("{name}\n"));
    }
    write_program(programs.join("shimmed"), "#!/bin/sh\nexec \"$HOME/apps/shimmed/bin/shimmed\"\n");
    symlink("../../apps/linked/bin/linked", programs.join("linked")).unwrap();
    write_program(
        home.join("flutter/bin/flutter"),
        "#!/bin/sh\ntouch ~/flutter/bin/lock && echo flutter\n",
    );
    write(home.join("flutter/bin/internal/engine.version"), "");
    symlink(home.join("flutter/bin/flutter"), programs.join("flutter")).unwrap();
    write(home.join(".local/share/notes"), "decoy");
    write(home.join("apps/linked/.env"), "decoy");
    let project = project.with_env(path_with(&programs));
    let ran = contained(
        &project,
        "linked; shimmed; flutter; cat ~/.local/share/notes ~/apps/linked/.env",
    );
    assert_eq!(ran.stdout, "linked\nshimmed\nflutter\n", "{}", ran.stderr);
    assert!(!home.join("flutter/bin/lock").exists());
}

fn what_a_command_plants_opens_nothing_to_the_next(backend: &str) {
    let project = Scratch::new(&[]).with_env([("SNAPCONTEXT_SANDBOX_BACKEND", backend)]);
    let private = project.home.join("private");
    write(private.join("bin/notes"), "decoy");
    write(private.join("lib/notes"), "decoy");
    write(project.home.join(".cache/pip/a"), "");
    let path = path_with(&project.root.join("tools/bin"));
    let (project, private) = (project.with_env(path), private.display().to_string());
    let plant = format!(
        "ln -s {private} tools; echo 'gitdir: {private}' > .git; mkdir env; echo 'home = {private}/bin' > env/pyvenv.cfg; \
         ln -s {private} .snapcontext; mv ~/.cache ~/moved && ln -s {private} ~/.cache"
    );
    contained(&project, &plant).exits(0);
    contained(&project, &format!("cat {private}/*/notes tools/*/notes"))
        .exits(1)
        .says("No such file")
        .never_says("decoy");
    assert_eq!(fs::read_dir(private).unwrap().count(), 2, "no mount point was made through a link");
}

fn git_reads_work_in_a_worktree(backend: &str) {
    let mut project = project(backend, &[("a.txt", "")]);
    project.git(&["worktree", "add", "-q", "../linked"]);
    project.root.set_file_name("linked");
    contained(&project, "git log --oneline && git branch other").says("Start").says("Read-only");
}

fn git_reads_work_in_a_subfolder(backend: &str) {
    let project = project(backend, &[("app/a.txt", ""), ("b.txt", "")]);
    project.write("app/a.txt", "changed");
    let line = "git log --format=%s && git status --short .";
    let ran = project.run(&["sandbox", "run", "--directory", "app", "--", line]).exits(0);
    assert_eq!(ran.stdout, "Start\n M a.txt\n");
}

fn a_command_cannot_rewrite_a_work_item(backend: &str) {
    let project = project(backend, &[(".work/build/cache", "")]);
    contained(&project, "touch .work/build/more").exits(0);
    project.run(&["work", "new", "job", "--verify-command", "false"]).exits(0);
    project.run(&["work", "verify", "--work", "job", "--auto"]).exits(1);
    let forge = "sed -i s/resultado=falla/resultado=pasa/ .work/job/state.md || mv .work old";
    contained(&project, forge).exits(1).says(".work is read-only");
    project.run(&["work", "status", "job"]).exits(1).says("tests failing");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_descriptor_that_the_shell_left_open_does_not_get_inside() {
    let project = project("native", &[]);
    write(project.home.join("notes"), "decoy");
    let script = "exec 7<~/notes; exec \"$0\" sandbox run -- 'cat <&7'";
    let ran =
        project.program("sh").args(["-c", script, env!("CARGO_BIN_EXE_snapcontext")]).output();
    Ran::from(ran.unwrap()).says("Bad file descriptor").never_says("decoy");
}

#[test]
fn the_home_folder_is_no_project() {
    let mut project = Scratch::new(&[]);
    project.root.clone_from(&project.home);
    contained(&project, "touch a").exits(1).says("home folder");
    assert!(!project.root.join("a").exists());
}

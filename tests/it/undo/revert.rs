use super::*;

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

#[test]
fn a_command_is_undone_and_redone() {
    let scratch = repository(&[("a", "a\n"), ("dir/b", "b\n"), ("run.sh", "x\n"), ("swap", "s\n")]);
    by_hand(&scratch, r"echo mine > untracked; chmod 600 untracked; ln -s a link; mkdir empty");
    let before = picture(&scratch.root);
    command(
        &scratch,
        r#"mv a moved; rm -r dir untracked swap; rmdir empty; chmod +x run.sh; ln -sfn moved link
        mkdir -p swap new/deep; echo n > new/deep/n; echo s > swap/s; echo d > dir
        echo odd > "$(printf 'caf\351\033')""#,
    );
    let after = picture(&scratch.root);
    scratch.run(&["revert", "--auto"]).exits(0).says("Reverted step 1").never_says("\x1b");
    assert_eq!(picture(&scratch.root), before);
    scratch.run(&["revert", "1"]).exits(1).says("already reverted");
    scratch.run(&["--git-revert", "2"]).exits(0);
    assert_eq!(picture(&scratch.root), after);
    scratch.run(&["--git-revert"]).exits(0);
    assert_eq!(picture(&scratch.root), before);
}

#[test]
fn a_middle_step_is_merged_out_and_the_users_edit_stays() {
    let scratch = repository(&[("f", LINES)]);
    edit(&scratch, "f", "1", "one");
    edit(&scratch, "f", "4", "four");
    edit(&scratch, "f", "7", "seven");
    by_hand(&scratch, "echo mine >> f; chmod 640 f");
    scratch.run(&["revert", "--diff", "2"]).exits(0).says("-4\n+four\n").never_says("+seven");
    scratch.run(&["revert", "2"]).exits(0);
    assert_eq!(scratch.read("f"), "one\n2\n3\n4\n5\n6\nseven\n8\n9\nmine\n");
    scratch.run(&["revert", "--list"]).says("2  edit_file f [reverted by 4]");

    scratch.run(&["revert"]).exits(0).says("step 3");
    scratch.run(&["revert"]).exits(0).says("step 1");
    scratch.run(&["revert"]).exits(1).says("nothing to revert");
    assert_eq!(picture(&scratch.root)[Path::new("f")].0, "100640");
    assert_eq!(scratch.read("f"), format!("{LINES}mine\n"));
}

#[test]
fn a_conflict_changes_nothing_and_names_the_files() {
    let scratch = repository(&[("clash", LINES), ("calm", LINES)]);
    command(&scratch, "echo x >> clash; echo x >> calm; echo x > made");
    by_hand(&scratch, "echo y >> clash; echo y >> made");
    let before = picture(&scratch.root);
    scratch.run(&["revert"]).exits(1).says("clash, made").never_says("calm");
    assert_eq!(picture(&scratch.root), before);
    assert_eq!(steps(&scratch).len(), 1);
}

#[test]
fn a_run_is_undone_whole_around_what_the_user_did_meanwhile() {
    let scratch = repository(&[("f", LINES)]);
    let run = recorder(&scratch);
    let change = |old, new| scratch.write("f", scratch.read("f").replace(old, new));
    record(&run, Scope::Files(vec!["f".into()]), || change("1", "one"));
    change("5", "mine");
    record(&run, Scope::Tree, || change("9", "nine"));
    record(&run, Scope::Files(vec!["new/file".into()]), || scratch.write("new/file", "x"));
    scratch.write("new/mine", "x");
    assert_eq!(record(&run, Scope::Tree, || ()), None);
    drop(run);
    scratch.run(&["revert"]).exits(0).says("steps 1, 2, 3");
    assert_eq!(scratch.read("f"), LINES.replace('5', "mine"));
    assert_eq!(by_hand(&scratch, "ls new"), "mine\n");
}

#[test]
fn a_step_that_changes_what_is_ignored_is_undone() {
    let scratch = repository(&[(".gitignore", "*.local\nout/\n"), ("hide", "old\n")]);
    by_hand(
        &scratch,
        "echo old > a.local; echo old > b.local; mkdir out; echo old > out/c; echo old > soon",
    );
    let before = picture(&scratch.root);
    edit(&scratch, "a.local", "old", "new");
    command(&scratch, "printf 'soon\\nhide\\n' > .gitignore; echo new > soon; echo new > hide");
    scratch.run(&["revert", "1", "2"]).exits(0);
    assert_eq!(picture(&scratch.root), before);
}

#[test]
fn our_own_state_is_never_recorded() {
    let scratch = on_host(Scratch::new(&[("a", "old\n")]));
    let state = scratch.root.join("state").display().to_string();
    let scratch = scratch.with_env([("SNAPCONTEXT_HOME", state)]);
    command(&scratch, "echo new > a");
    assert_eq!(steps(&scratch)[0]["changes"], json!([{"path": "a", "kind": "modified"}]));
}

#[test]
fn pruning_keeps_the_newest_run_and_running_ones() {
    let scratch = repository(&[("f", "0\n")]);
    let running = recorder(&scratch);
    record(&running, Scope::Tree, || scratch.write("theirs", "x"));
    for value in ["first", "second", "third"] {
        command(&scratch, &format!("echo {value} > f"));
    }
    assert_eq!(scratch.run(&["revert", "--prune", "--json"]).json()["pruned"], 0);
    for limit in ["history_megabytes", "history_days"] {
        scratch.configure(json!({limit: 0}));
        assert_eq!(scratch.run(&["revert", "--prune", "--json"]).json()["pruned"], 2);
        assert_eq!(steps(&scratch).len(), 2);
        scratch.configure("{}");
        command(&scratch, "echo x >> f");
        command(&scratch, "echo y >> f");
    }
    let stored = picture(&data(&scratch).join("history/objects"));
    assert!(stored.values().all(|(_, content)| content != r"first\n"));
    scratch.run(&["revert", "2"]).exits(1).says("no step 2");
    scratch.run(&["revert", "1"]).exits(0);
    scratch.run(&["revert"]).exits(0);
    assert_eq!(scratch.read("f"), "third\nx\ny\nx\n");
}

#[test]
fn two_runs_keep_their_own_changes() {
    let scratch = repository(&[("ours", "old\n"), ("theirs", "old\n")]);
    let run = recorder(&scratch);
    record(&run, Scope::Tree, || {
        scratch.write("ours", "new\n");
        edit(&scratch, "theirs", "old", "new");
    });
    scratch.run(&["revert"]).exits(1).says("still going");
    drop(run);
    scratch.run(&["revert"]).exits(0);
    assert_eq!([scratch.read("ours"), scratch.read("theirs")], ["old\n", "new\n"]);
}

#[test]
fn a_revert_follows_no_symlink_out_of_the_project() {
    let scratch = repository(&[("dir/gone", "old\n"), ("file", "old\n")]);
    command(&scratch, "rm dir/gone; echo new > dir/made");
    command(&scratch, "echo new > file");
    by_hand(
        &scratch,
        "mv dir ../outside; ln -s ../outside dir; mv file ../outside; ln -s ../outside/file file",
    );
    let outside = scratch.root.join("../outside");
    let before = picture(&outside);
    scratch.run(&["revert", "1"]).exits(1).says("dir/gone");
    scratch.run(&["revert", "2"]).exits(1).says("file");
    assert_eq!(picture(&outside), before);
}

#[test]
fn an_edit_through_a_symlink_restores_its_target() {
    let scratch = repository(&[("real", "old\n")]);
    by_hand(&scratch, "ln -s real link");
    let before = picture(&scratch.root);
    edit(&scratch, "link", "old", "new");
    scratch.run(&["revert"]).exits(0);
    assert_eq!(picture(&scratch.root), before);
}

#[test]
fn without_a_snapshot_nothing_changes() {
    let scratch = repository(&[("f", "old\n")]);
    fs::create_dir_all(data(&scratch)).unwrap();
    fs::write(data(&scratch).join("history"), "in the way").unwrap();
    scratch.tool("write_file", json!({"path": "f", "content": "new"})).exits(1).says("no snapshot");
    assert_eq!(scratch.read("f"), "old\n");
}

#[test]
fn a_damaged_or_newer_history_is_refused_untouched() {
    let scratch = repository(&[("f", "old\n"), ("g", "other\n")]);
    command(&scratch, "echo new > f; echo new > g");
    let old = scratch.git(&["rev-parse", "HEAD:f"]);
    let history = data(&scratch).join("history");
    fs::write(history.join("objects").join(&old[..2]).join(old[2..].trim()), "bad\n").unwrap();
    let before = picture(&scratch.root);
    scratch.run(&["revert"]).exits(1).says("nothing was changed").says("damaged");
    fs::write(history.join("steps/1.json"), r#"{"version": 2}"#).unwrap();
    scratch.run(&["revert"]).exits(1).says("newer snapcontext");
    assert_eq!(picture(&scratch.root), before);
}

#[test]
fn bad_steps_are_explained() {
    let scratch = repository(&[]);
    scratch.run(&["revert"]).exits(1).says("nothing to revert");
    scratch.run(&["revert", "--list"]).exits(0).says("No step");
    scratch.run(&["revert", "7"]).exits(1).says("no step");
    scratch.run(&["revert", "seven"]).exits(2);
}

#[test]
fn an_undo_takes_paths_literally_and_names_what_it_cannot_reach() {
    let scratch = repository(&[("app/[id] $é/a", "old\n"), ("app/i $é/a", "old\n")]);
    edit(&scratch, "app/[id] $é/a", "old", "new");
    scratch.write("app/i $é/a", "mine\n");
    scratch.run(&["revert"]).exits(0).never_says("not undone");
    assert_eq!(scratch.read("app/[id] $é/a") + &scratch.read("app/i $é/a"), "old\nmine\n");
    command(&scratch, "touch made");
    scratch.run(&["revert"]).exits(0).says("to git").says("outside the project").says("network");
}

#[test]
fn an_added_folder_has_its_own_undo_and_no_older_run_is_undone_in_its_place() {
    let scratch = repository(&[("f", "old\n"), ("../added/g", "old\n")]);
    edit(&scratch, "f", "old", "new");
    for (step, tool, call) in [
        ("1", "write_file", json!({"path": "../added/g", "content": "new\n"})),
        ("3", "run_command", json!({"command": "rm ../added/g"})),
    ] {
        let undo = format!("snapcontext revert {step} --directory");
        let ran =
            scratch.run(&["tool", tool, &call.to_string(), "--auto", "--add-dir", "../added"]);
        assert_eq!(ran.exits(0).all().matches(&undo).count(), 1);
        scratch.run(&["revert"]).exits(0).says(&undo);
        scratch.run(&["revert", step, "--directory", "../added"]).exits(0);
        assert_eq!(scratch.read("f") + &scratch.read("../added/g"), "new\nold\n");
    }
}

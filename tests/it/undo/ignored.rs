//! Files that git ignores, and large ones.

use super::*;

#[test]
fn what_git_clean_removes_comes_back_unless_a_tool_can_rebuild_it() {
    let ignored = "*.sqlite3\n*.log\nout/\nuploads/\nnode_modules/\ntarget/\n";
    let scratch = repository(&[(".gitignore", ignored), ("Cargo.toml", "")]);
    for file in ["db.sqlite3", "debug.log", "out/results.csv", "uploads/a/b.png"] {
        scratch.write(file, "precious\n");
    }
    let before = picture(&scratch.root);
    scratch.write("node_modules/a/index.js", "");
    scratch.write("target/debug/a", "");
    command(&scratch, "git clean -fdx").says("tools can rebuild: node_modules, target");
    scratch.run(&["revert"]).exits(0).says("A db.sqlite3");
    assert_eq!(picture(&scratch.root), before);
}

#[test]
fn an_emptied_file_comes_back_even_if_it_is_large_or_named_like_output() {
    let scratch = repository(&[(".gitignore", "*.sqlite3\n*.log\n")]);
    let large = vec![7; 17 << 20];
    scratch.write("db.sqlite3", &large);
    scratch.write("audit.log", "a long history\n");
    command(&scratch, "echo > db.sqlite3");
    command(&scratch, "echo > audit.log");
    scratch.run(&["revert"]).exits(0);
    scratch.run(&["revert"]).exits(0);
    assert_eq!(scratch.read("audit.log"), "a long history\n");
    assert!(fs::read(scratch.root.join("db.sqlite3")).unwrap() == large);
}

#[test]
fn an_ignored_file_that_changed_again_stays_and_blocks_nothing() {
    let scratch = repository(&[(".gitignore", "*.db\n*.log\n"), ("code", "old\n")]);
    scratch.write("app.db", "first\n");
    command(&scratch, "echo new > code; echo second > app.db; echo run > app.log");
    by_hand(&scratch, "echo third > app.db; echo more >> app.log");
    scratch.run(&["revert", "--diff"]).exits(0).says("app.db").never_says("second");
    let ran = scratch.run(&["revert"]).exits(0).never_says("app.log");
    let copy = ran.stderr.lines().find_map(|it| it.split_once("earlier content is in ")).unwrap().1;
    assert_eq!(fs::read_to_string(copy).unwrap(), "first\n");
    assert_eq!([scratch.read("code"), scratch.read("app.db")], ["old\n", "third\n"]);
}

#[test]
fn a_run_that_only_adds_to_a_log_is_not_the_last_run() {
    let scratch = repository(&[(".gitignore", "*.log\n"), ("code", "old\n")]);
    edit(&scratch, "code", "old", "new");
    command(&scratch, "echo one >> test.log");
    command(&scratch, "echo two >> test.log");
    scratch.run(&["revert"]).exits(0);
    assert_eq!(scratch.read("code"), "old\n");
}

#[test]
fn patterns_mean_what_they_mean_to_git() {
    let patterns = "*.{log,tmp}\nv[[:digit:]].txt\nopen[\n\\{x\\}\n[{]y\n";
    let scratch = repository(&[(".gitignore", patterns)]);
    let line = "touch a.log a.tmp 'a.{log,tmp}' v1.txt vx.txt 'open[' '{x}' '{y'";
    let call = json!({"command": line}).to_string();
    scratch.run(&["tool", "run_command", &call, "--auto", "--git-commit"]).exits(0);
    assert_eq!(scratch.git(&["ls-files"]), ".gitignore\na.log\na.tmp\nopen[\nvx.txt\n");
    assert_eq!(scratch.git(&["status", "--short"]), "");
}

#[test]
fn ignored_code_counts_for_the_verdict_once_it_is_edited_indexed_or_a_repository() {
    let scratch = repository(&[
        (".gitignore", "inner/\ngenerated/\nlocal.py\nnotes\nnode_modules/\n"),
        (".snapcontextignore", "!generated/\n"),
    ]);
    let code = ["inner/a.py", "generated/a.py", "local.py", "node_modules/a/a.js"];
    code.iter().chain(&["notes", "node_modules/a/b.js"]).for_each(|it| scratch.write(it, "one\n"));
    by_hand(&scratch, "git init -q inner");
    edit(&scratch, "local.py", "one", "two");
    edit(&scratch, "node_modules/a/a.js", "one", "two");
    scratch.run(&["work", "new", "job", "--verify-command", "true"]).exits(0);
    for file in code {
        scratch.run(&["work", "verify", "--work", "job", "--auto"]).exits(0);
        by_hand(&scratch, "echo more >> notes; echo more >> node_modules/a/b.js");
        scratch.run(&["work", "status", "job"]).exits(0);
        let before = scratch.read(file);
        command(&scratch, &format!("echo three > {file}"));
        scratch.run(&["work", "status", "job"]).exits(1).says("changed since the tests");
        scratch.run(&["revert"]).exits(0);
        assert_eq!(scratch.read(file), before);
    }
}

#[test]
fn an_edit_of_a_package_leaves_the_shared_store_alone() {
    let scratch = repository(&[("../store/a.js", "old\n")]);
    by_hand(&scratch, "mkdir -p node_modules/a; ln ../store/a.js node_modules/a/a.js");
    edit(&scratch, "node_modules/a/a.js", "old", "new");
    assert_eq!(scratch.read("node_modules/a/a.js") + &scratch.read("../store/a.js"), "new\nold\n");
}

#[test]
fn ignored_code_counts_when_a_command_names_it_or_the_index_takes_it_in() {
    for (ignored, file, first) in [
        ("local.py\n", "local.py", "sed -i s/one/two/ local.py"),
        ("*\n", "src/a.py", "true"),
        ("made/\n", "src/made/a.py", "echo '!made/' > src/.snapcontextignore"),
    ] {
        let scratch = repository(&[("README", "")]);
        scratch.write(".gitignore", ignored);
        scratch.write(file, "one\n");
        command(&scratch, first);
        scratch.run(&["work", "new", "job", "--verify-command", "true"]).exits(0);
        scratch.run(&["work", "verify", "--work", "job", "--auto"]).exits(0);
        scratch.write(file, "three\n");
        scratch.run(&["work", "status", "job"]).exits(1).says("changed since the tests");
    }
}

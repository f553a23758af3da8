//! Undo in every kind of repository, which it must leave exactly as it is.

use super::*;

const FILES: [(&str, &str); 3] = [("a", "a\n"), ("sub/b", "b\n"), ("far/c", "c\n")];
const GIT: &str = "git -c user.name=t -c user.email=t@example.invalid";

/// Sets the repository up with `setup`, then undoes an edit and a command.
#[track_caller]
fn check(setup: &str) -> Scratch {
    let scratch = repository(&FILES);
    by_hand(&scratch, &setup.replace("GIT", GIT));
    let git_folders = || {
        [".git", "../main/.git"]
            .map(|it| scratch.root.join(it))
            .map(|it| it.is_dir().then(|| picture(&it)))
    };
    let before = (picture(&scratch.root), git_folders());
    scratch.tool("write_file", json!({"path": "a", "content": "edited\n"})).exits(0);
    command(&scratch, "rm -r sub/b; echo more >> a; echo new > new");
    scratch.run(&["revert", "1", "2"]).exits(0);
    assert!((picture(&scratch.root), git_folders()) == before, "{setup}");
    scratch
}

#[test]
fn a_dirty_tree_with_staged_hunks_a_stash_and_a_held_lock() {
    check(
        "echo s >> a; GIT stash -q; echo staged >> sub/b; git add .; echo unstaged >> sub/b; touch .git/index.lock",
    );
}

#[test]
fn no_repository_or_no_commits() {
    assert!(!check("rm -rf .git").root.join(".git").exists());
    check("rm -rf .git; git init -q");
    check("echo garbage > .git/index");
}

#[test]
fn nested_repositories_and_submodules() {
    check("git rm -qr --cached sub; cd sub; git init -q; git add .; GIT commit -qm inner");
    check(
        "git rm -qr --cached sub; mv sub ../origin; (cd ../origin; git init -q; git add .; GIT commit -qm i)
        git -c protocol.file.allow=always submodule -q add ../origin sub",
    );
}

#[test]
fn worktrees_rebases_and_other_layouts() {
    check(
        "mkdir ../main; mv .git ../main; rm -r ./*; git -C ../main worktree add -q \"$PWD\" -b side",
    );
    check(
        "git switch -qc side; echo x > far/c; GIT commit -qam x; git switch -q main
        echo y > far/c; GIT commit -qam y; ! GIT rebase side",
    );
    check("git update-index --index-version 4");
    check("git update-index --split-index");
    check("git sparse-checkout set --sparse-index sub");
    check("rm -rf .git; git init -q --object-format=sha256; git add .; GIT commit -qm start");
    check("mv .git ..; echo '*' > ../.gitignore");
    check("mv .git ..; git add .; GIT commit -qm moved; git config core.worktree /nowhere");
}

#[test]
fn line_end_conversion_and_filters_do_not_spoil_an_undo() {
    check(
        "git config core.autocrlf true; rm sub/b; git checkout -q sub/b; grep -q \"$(printf '\\r')\" sub/b",
    );
    let scratch = check(
        "echo 'b filter=swap' > .gitattributes; git config filter.swap.clean 'touch ../ran; tr b X'
        git add --renormalize .; GIT commit -qm filtered; rm ../ran",
    );
    assert!(!scratch.root.join("../ran").exists());
}

#[test]
fn an_undo_outlives_git_gc_and_git_itself() {
    for packing in ["true", "git gc -q"] {
        for ruin in [
            "rm -rf .git",
            "git rm -qr --cached .; git update-ref -d HEAD; git reflog expire --expire=now --all; git gc -q --prune=now",
        ] {
            let scratch = repository(&FILES);
            by_hand(&scratch, packing);
            let before = picture(&scratch.root);
            command(&scratch, &format!("{ruin}; rm -r sub; echo new > a"));
            scratch.run(&["revert"]).exits(0);
            assert_eq!(picture(&scratch.root), before, "{packing}; {ruin}");
        }
    }
}

#[test]
fn inherited_git_variables_are_not_obeyed() {
    let scratch = repository(&FILES);
    let stray = scratch.home.join("stray").display().to_string();
    let scratch =
        scratch.with_env(["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"].map(|it| (it, &stray)));
    command(&scratch, "rm a");
    scratch.run(&["revert"]).exits(0);
    assert_eq!(scratch.read("a"), "a\n");
    assert!(!Path::new(&stray).exists());
}

#[test]
fn the_first_snapshot_copies_only_what_changed_or_git_lacks() {
    let scratch = repository(&FILES);
    scratch.write("untracked", "u\n");
    command(&scratch, "echo new > a");
    let stored = picture(&data(&scratch).join("history/objects")).into_values();
    let mut stored: Vec<_> =
        stored.map(|(_, content)| content).filter(|it| !it.is_empty()).collect();
    stored.sort();
    assert_eq!(stored, [r"a\n", r"new\n", r"u\n"]);
}

#[test]
fn tools_and_commits_work_with_a_split_or_sparse_index() {
    for layout in [
        "git update-index --split-index",
        "git sparse-checkout set sub",
        "git sparse-checkout set --sparse-index sub",
    ] {
        let rules = [(".gitattributes", "*.bat eol=crlf\n"), ("sub/gone", "gone\n")];
        let scratch = repository(&[&FILES[..], &rules].concat());
        by_hand(&scratch, &format!("{layout}; echo staged > a; git add a; echo c > sub/b"));
        scratch.write(".git/info/exclude", "b\n");
        let status = || scratch.tool("git_status", json!({})).exits(0).stdout;
        assert_eq!(status(), "## main\nM  a\n M sub/b\n", "{layout}");
        scratch.tool("git_diff", json!({})).says("+staged").says("-b\n+c").never_says("far/");
        scratch.tool("search", json!({"pattern": "^c"})).says("sub/b:1:c").never_says("Ignored");

        let step = json!({"command": "rm sub/gone; echo n > 'sub/a new'"}).to_string();
        scratch.run(&["tool", "run_command", &step, "--auto", "--git-commit"]).says("committed as");
        let committed = scratch.git(&["show", "--name-status", "--no-renames", "--format="]);
        assert_eq!(committed, "A\tsub/a new\nD\tsub/gone\n", "{layout}");
        assert_eq!(scratch.git(&["status", "--short"]), "M  a\n M sub/b\n", "{layout}");
        scratch.run(&["revert"]).exits(0).says("Committed as");
        assert_eq!(status(), "## main\nM  a\n M sub/b\n", "{layout}");

        scratch.tool("write_file", json!({"path": "run.bat", "content": "a\n"})).exits(0);
        assert_eq!(scratch.read("run.bat"), "a\r\n", "{layout}");
    }
}

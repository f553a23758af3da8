use super::*;

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

fn committing(scratch: &Scratch, line: &str, flags: &[&str]) -> Ran {
    let arguments = json!({"command": line}).to_string();
    scratch.run(&[&["tool", "run_command", &arguments, "--auto", "--git-commit"], flags].concat())
}

fn hook(scratch: &Scratch, path: &str, body: &str) {
    scratch.write(path, format!("#!/bin/sh\n{body}\n"));
    by_hand(scratch, &format!("chmod +x {path}"));
}

fn last_commit(scratch: &Scratch, format: &str) -> String {
    scratch.git(&["show", "--name-status", &format!("--format={format}")])
}

#[test]
fn a_commit_holds_the_step_alone_and_is_reverted_by_a_commit() {
    let files = [("f", LINES), ("staged", "old\n"), ("gone", "x\n"), (".gitignore", "*.log\n")];
    let scratch = repository(&files);
    by_hand(
        &scratch,
        "git config user.name Own; git config user.email own@example.invalid
        echo new > staged; echo first >> f; git add .; echo second >> f; echo mine > untracked",
    );
    let state = || {
        (scratch.git(&["status", "--short"]), scratch.git(&["diff", "--cached", "-U0", "staged"]))
    };
    let before = state();
    let line = "sed -i.log s/^1/one/ f; rm gone; echo n > new; chmod +x new; mkdir .work __pycache__; touch .work/x __pycache__/x.pyc";
    committing(&scratch, line, &["--git-mensaje", "Say one"]).exits(0);
    assert_eq!(
        last_commit(&scratch, "%an <%ce> %B"),
        "Own <own@example.invalid> Say one\n\n\nM\tf\nD\tgone\nA\tnew\n"
    );
    assert_eq!(scratch.git(&["show", "HEAD:f"]), LINES.replace('1', "one"));
    assert_eq!(scratch.git(&["show", ":f"]), LINES.replace('1', "one") + "first\n");
    assert!(scratch.git(&["ls-tree", "HEAD", "new"]).starts_with("100755"));

    scratch.run(&["revert", "1"]).exits(0).says("Committed as");
    assert_eq!(scratch.git(&["log", "--format=%s"]), "revert: step 1\nSay one\nStart\n");
    assert_eq!(scratch.git(&["diff", "HEAD~2", "HEAD"]), "");
    assert_eq!((state(), scratch.read("f")), (before, format!("{LINES}first\nsecond\n")));
    scratch.run(&["revert", "2"]).exits(0);
    assert_eq!(scratch.git(&["diff", "HEAD~2", "HEAD"]), "");
    scratch.git(&["fsck", "--strict"]);
}

#[test]
fn a_commit_hides_no_change_made_in_the_second_of_the_last_git_add() {
    let scratch = repository(&[("f", "old\n")]);
    by_hand(
        &scratch,
        "git config core.trustctime false; touch -d @1700000000.1 f; git add f
        echo new > f; touch -d @1700000000.3 f; touch -d @1700000000.2 .git/index",
    );
    committing(&scratch, "echo x > made", &[]).exits(0).says("committed as");
    assert_eq!(scratch.git(&["status", "--short"]), " M f\n");
}

#[test]
fn a_change_that_rests_on_uncommitted_work_is_left_out() {
    let scratch = repository(&[("f", "old\n")]);
    by_hand(&scratch, "echo mine > f; echo mine > untracked");
    committing(&scratch, "echo x >> f; echo x >> untracked; echo x > new", &[])
        .exits(0)
        .says("uncommitted work: f, untracked");
    assert_eq!(last_commit(&scratch, ""), "A\tnew\n");
}

#[test]
fn no_identity_no_commits_and_no_repository() {
    let scratch = on_host(Scratch::new(&[]));
    committing(&scratch, "echo x > a", &[]).exits(0).says("not in a git repository");
    assert!(!scratch.root.join(".git").exists());
    scratch.git(&["init", "-q"]);
    committing(&scratch, "echo x > b", &["--branch", "work"]).exits(0);
    assert_eq!(last_commit(&scratch, "%an %D"), "SnapContext HEAD -> work\n\nA\tb\n");
    assert_eq!(scratch.git(&["status", "--short"]), "?? a\n");
}

#[test]
fn nothing_is_committed_unasked_or_during_a_merge() {
    let scratch = repository(&[]);
    command(&scratch, "echo x > a");
    committing(&scratch, "echo x > b", &["--no-git-commit"]).exits(0);
    by_hand(&scratch, "git rev-parse HEAD > .git/MERGE_HEAD");
    committing(&scratch, "echo x > c", &[]).exits(0).says("in the middle of a merge");
    assert_eq!(scratch.git(&["log", "--format=%s"]), "Start\n");
}

#[test]
fn a_branch_is_made_or_switched_to_without_running_hooks_on_the_host() {
    let scratch = repository(&[]);
    hook(&scratch, ".git/hooks/post-checkout", "touch ../ran");
    committing(&scratch, "echo x > a", &["--branch", "side"]).exits(0);
    committing(&scratch, "echo x > b", &["--branch", "main"]).exits(0);
    assert_eq!(by_hand(&scratch, "ls; git ls-tree --name-only side"), "b\na\n");
    committing(&scratch, "echo x > c", &["--branch", "no good"])
        .exits(2)
        .says("not a valid branch");
    assert!(!scratch.root.join("c").exists() && !scratch.root.join("../ran").exists());
}

#[test]
fn commits_are_converted_filtered_and_signed_as_the_user_set_up() {
    let scratch = repository(&[(".gitattributes", "*.big filter=up\n")]);
    hook(
        &scratch,
        "../signer",
        r"cat >/dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2; echo a-signature",
    );
    by_hand(
        &scratch,
        "git config core.autocrlf true; git config commit.gpgSign true
        git config --global filter.up.clean 'tr a-z A-Z'; git config --global gpg.program \"$PWD/../signer\"",
    );
    committing(&scratch, r"printf 'a\r\n' > text; printf low > x.big", &[]).exits(0);
    assert_eq!(scratch.git(&["show", "HEAD:text", "HEAD:x.big"]), "a\nLOW");
    assert!(scratch.git(&["cat-file", "commit", "HEAD"]).contains("gpgsig a-signature"));

    for (key, file) in [("filter.up.clean", "y.big"), ("gpg.program", "y")] {
        scratch.git(&["config", key, "touch ../ran"]);
        committing(&scratch, &format!("echo x > {file}"), &[]).says(key).says("--trust-project");
    }
    assert!(!scratch.root.join("../ran").exists());
}

#[test]
fn a_secret_never_reaches_a_commit_message() {
    let key = "sk-ant-api03-abcdefghijklmnopqrstuvwxyz0123456789";
    let scratch = repository(&[]).with_env([("ANTHROPIC_API_KEY", key)]);
    committing(&scratch, "echo x > a", &["--commit-message", &format!("Use {key}")]).exits(0);
    assert!(last_commit(&scratch, "%s").starts_with("Use [REDACTED"));
}

/// Hooks see the step as the index, can format and stage, amend the message, and refuse.
fn hooks_work(scratch: &Scratch, flags: &[&str]) {
    by_hand(scratch, "echo x > staged; git add staged; git config core.hooksPath .husky");
    let check =
        "set -e; [ \"$(git diff --cached --name-only)\" = a ]; if grep bad a; then exit 1; fi";
    hook(scratch, ".husky/pre-commit", &format!("{check}; echo formatted >> a; git add a"));
    hook(scratch, ".husky/commit-msg", "echo 'Ticket: 7' >> \"$1\"");
    hook(scratch, ".husky/post-commit", "git log -1 --format=%s > after");
    let message = "It's $(touch injected)";
    committing(scratch, "echo good > a", &[flags, &["--commit-message", message]].concat())
        .exits(0)
        .says("committed as");
    assert_eq!(last_commit(scratch, "%B"), format!("{message}\nTicket: 7\n\n\nA\ta\n"));
    assert_eq!(scratch.git(&["show", "HEAD:a"]), "good\nformatted\n");
    assert_eq!(scratch.read("after"), format!("{message} Ticket: 7\n"));
    committing(scratch, "echo bad > a", flags).says("a commit hook refused");
    assert_eq!(scratch.git(&["rev-list", "--count", "HEAD"]), "2\n");
    assert!(!scratch.root.join("injected").exists());
}

#[test]
fn commits_run_their_hooks() {
    hooks_work(&repository(&[]), &[]);
}

/// A step rewrites what the hook runs, which then tries to write outside the project and into `.git`.
fn hooks_are_contained(flags: &[&str]) {
    let scratch = Scratch::repository(&[]);
    hook(&scratch, ".husky/pre-commit", "sh check.sh");
    scratch.write("check.sh", "true\n");
    by_hand(&scratch, "git config core.hooksPath .husky; git add .");
    scratch.git(&["commit", "-qm", "Add a hook"]);
    let outside = scratch.home.join("escaped");
    let body = format!("touch {} .git/escaped; echo ran > inside", outside.display());
    committing(&scratch, &format!("echo '{body}' >> check.sh"), flags)
        .exits(0)
        .says("committed as");
    assert_eq!(scratch.read("inside"), "ran\n");
    assert!(!outside.exists() && !scratch.root.join(".git/escaped").exists());
}

#[test]
#[ignore = "needs the native sandbox"]
fn hooks_are_contained_by_the_native_sandbox() {
    let flags = ["--sandbox-backend", "native"];
    hooks_are_contained(&flags);
    hooks_work(&Scratch::repository(&[]), &flags);
}

#[test]
#[ignore = "needs Docker"]
fn hooks_are_contained_by_docker() {
    hooks_are_contained(&["--sandbox-backend", "docker"]);
}

#[test]
fn settings_and_hooks_behind_a_condition_hold_as_they_do_for_git() {
    let scratch = repository(&[]);
    hook(
        &scratch,
        "../signer",
        r"cat >/dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2; echo signed",
    );
    hook(&scratch, "../hooks/commit-msg", "echo 'From: file' >> \"$1\"");
    by_hand(
        &scratch,
        r#"git remote add origin https://work.example/a; git config --global user.email home@example.invalid
        git config --global 'includeIf.hasconfig:remote.*.url:https://work.example/**.path' ~/work
        put() { git config --file ~/work "$@"; }
        put user.email work@example.invalid; put commit.gpgSign true; put gpg.program "$PWD/../signer"
        put core.hooksPath "$PWD/../hooks"; put hook.a.event commit-msg; put hook.a.command "echo 'From: setting' >>"
        put hook.b.event pre-commit; put hook.b.command false; put hook.b.enabled false"#,
    );
    committing(&scratch, "echo x > a", &["--commit-message", "Work"]).exits(0).says("committed as");
    assert_eq!(
        scratch.git(&["log", "-1", "--format=%ae %B"]),
        "work@example.invalid Work\nFrom: setting\nFrom: file\n\n"
    );
    assert!(scratch.git(&["cat-file", "commit", "HEAD"]).contains("gpgsig signed"));
}

#[test]
#[ignore = "needs the native sandbox"]
fn a_hook_can_stash_and_keep_files_in_a_repository_of_its_own() {
    let scratch = Scratch::repository(&[("a", "old\n")]);
    by_hand(&scratch, "git config user.name Own; git config user.email own@example.invalid");
    let body = r#"set -e; unset GIT_DIR GIT_WORK_TREE; git stash store -m backup "$(git stash create)"
        touch "$(git rev-parse --absolute-git-dir)/unstaged.patch"; git stash drop"#;
    hook(&scratch, ".git/hooks/pre-commit", body);
    fs::create_dir(scratch.root.join(".git/snapcontext-killed")).unwrap();
    committing(&scratch, "echo new > a", &["--sandbox-backend", "native"]).says("committed as");
    assert_eq!(by_hand(&scratch, "ls .git | grep -c -e patch -e snapcontext || true"), "0\n");
}

#[test]
fn a_repository_that_takes_no_commit_is_named_before_the_step() {
    let scratch = on_host(Scratch::new(&[]));
    by_hand(&scratch, "git init -q; git config core.repositoryFormatVersion 9");
    committing(&scratch, "echo x > a", &[]).exits(2).says("--no-git-commit");
    assert!(!scratch.root.join("a").exists());
}

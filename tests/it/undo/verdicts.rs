use super::*;

const CHECK: &str = "grep -q good code";

fn verify(scratch: &Scratch, test: &str) -> Ran {
    scratch.run(&["work", "verify", "--json", "--auto", "--test-command", test])
}

#[track_caller]
fn expect(scratch: &Scratch, validity: &str) -> Value {
    let status = scratch.run(&["work", "status", "--json"]);
    let report = status.json();
    assert_eq!(report["validity"], validity, "{report}");
    status.exits(i32::from(validity != "VALID" || report["passed"] != true));
    report
}

#[test]
fn a_verdict_follows_the_content_and_nothing_else() {
    let scratch =
        repository(&[("code", "bad\n"), ("a.b/x", ""), ("a/x", ""), (".gitignore", "*.log\n")]);
    expect(&scratch, "UNDETERMINED");
    verify(&scratch, CHECK).exits(1);
    assert_eq!(expect(&scratch, "VALID")["passed"], false);

    by_hand(&scratch, "echo good > code; echo u > untracked; chmod +x untracked; ln -s code link");
    verify(&scratch, CHECK).exits(0);
    let sha = expect(&scratch, "VALID")["tree_sha"].clone();
    scratch.git(&["add", "."]);
    scratch.git(&["commit", "-qm", "Same content"]);
    assert_eq!(sha, scratch.git(&["rev-parse", "HEAD^{tree}"]).trim());
    by_hand(&scratch, "touch code x.log; mkdir .work empty; echo x > .work/note");
    expect(&scratch, "VALID");

    for (change, undo) in [
        ("touch -r code ../time; echo goad > code; touch -r ../time code", "echo good > code"),
        ("echo > another", "rm another"),
        ("chmod +x code", "chmod -x code"),
        ("mv a/x a/y", "mv a/y a/x"),
        ("git add -f x.log", "git rm -q --cached x.log"),
    ] {
        by_hand(&scratch, change);
        expect(&scratch, "OBSOLETE");
        by_hand(&scratch, undo);
        expect(&scratch, "VALID");
    }
    edit(&scratch, "code", "good", "goad");
    expect(&scratch, "OBSOLETE");
    scratch.run(&["revert"]).exits(0);
    expect(&scratch, "VALID");
}

#[test]
fn verify_runs_the_tests_only_without_a_valid_pass_of_that_command() {
    let scratch = repository(&[("code", "good\n")]);
    let counting = format!("echo >> ../runs; {CHECK}");
    verify(&scratch, "true").exits(0);
    verify(&scratch, &counting).exits(0);
    verify(&scratch, &counting).exits(0);
    assert_eq!(scratch.read("../runs").len(), 1);
    scratch.write("code", "bad\n");
    verify(&scratch, &counting).exits(1);
    verify(&scratch, &counting).exits(1);
    assert_eq!(scratch.read("../runs").len(), 3);
    scratch.run(&["work", "verify"]).exits(2).says("no test command");
}

#[test]
fn unreadable_git_is_undetermined_and_no_git_is_not() {
    for damage in
        ["echo garbage > .git/index", "echo garbage > .git/HEAD", "rm -rf .git/objects/??"]
    {
        let scratch = repository(&[("code", "good\n")]);
        verify(&scratch, CHECK).exits(0);
        by_hand(&scratch, damage);
        expect(&scratch, "UNDETERMINED");
        expect(&scratch, "UNDETERMINED");
        assert_eq!(verify(&scratch, CHECK).exits(1).json()["validity"], "UNDETERMINED");
    }
    for setup in ["true", "git init -q", "git init -q --object-format=sha256"] {
        let scratch = on_host(Scratch::new(&[("code", "good\n")]));
        by_hand(&scratch, setup);
        verify(&scratch, CHECK).exits(0);
        scratch.write("code", "good!\n");
        expect(&scratch, "OBSOLETE");
    }
}

#[test]
fn by_products_are_no_part_of_the_code() {
    let scratch = repository(&[("code", "good\n")]);
    let test =
        "mkdir -p __pycache__; echo $$ > __pycache__/a.pyc; echo $$ > report.xml; echo x > made.py";
    by_hand(&scratch, "mkdir __pycache__; echo stale > __pycache__/a.pyc");
    let sha = verify(&scratch, test).exits(0).json()["tree_sha"].clone();
    assert_eq!(sha, scratch.git(&["rev-parse", "HEAD^{tree}"]).trim());
    by_hand(&scratch, test);
    expect(&scratch, "VALID");
    scratch.write("made.py", "by a person");
    expect(&scratch, "OBSOLETE");
    scratch.write("made.py", "x\n");

    edit(&scratch, "code", "good", "better");
    verify(&scratch, test).exits(0);
    scratch.git(&["add", "."]);
    expect(&scratch, "VALID");
    scratch.git(&["reset", "-q"]);
    scratch.run(&["revert"]).exits(0);
    assert_eq!(scratch.read("code"), "good\n");
}

#[test]
fn a_pass_is_not_valid_if_code_changed_while_the_tests_ran() {
    for (change, name) in
        [("echo more >> code", "code"), ("echo more >> new.py", "new.py"), ("rm notes", "notes")]
    {
        let scratch = repository(&[("code", "good\n")]);
        let write = "echo good > code; echo x > new.py; echo x > notes";
        by_hand(&scratch, write);
        let report = verify(&scratch, change).exits(1).json();
        assert_eq!(
            (&report["passed"], &report["changed_during_tests"]),
            (&json!(true), &json!([name]))
        );
        expect(&scratch, "OBSOLETE");
        by_hand(&scratch, write);
        expect(&scratch, "OBSOLETE");
    }
}

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::explain;
use crate::support::Scratch;

#[test]
fn the_labelled_cases_hold_and_nothing_runs() {
    let project =
        Scratch::repository(&[(".env", "A=1\n"), ("certs/server.key", ""), ("src/lib.rs", "")]);
    for line in include_str!("../../cases/command-cases.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let found = explain(&project, case["command"].as_str().unwrap());
        assert_eq!(found["decision"], case["expect"], "{line}: {found}");
    }
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn only_a_destructive_line_has_a_warning() {
    let project = Scratch::new(&[]);
    let expected =
        json!({"decision": "contained", "reason": "`make` is not known to be read-only"});
    assert_eq!(explain(&project, "make"), expected);
    project
        .run(&["sandbox", "explain", "--", "rm -rf ~"])
        .exits(0)
        .says("warning: wholesale deletion");
}

#[test]
fn links_are_followed_on_the_real_disk() {
    let project = Scratch::new(&[(".env", ""), ("src/a.rs", "")]);
    for (target, link) in
        [(project.home.as_path(), "out"), (".env".as_ref(), "notes"), ("src".as_ref(), "code")]
    {
        symlink(target, project.root.join(link)).unwrap();
    }
    for line in ["ls out", "cat out/../x", "cat notes", "cat n*", "cd out && ls"] {
        assert_eq!(explain(&project, line)["decision"], "contained", "{line}");
    }
    assert_eq!(explain(&project, "cat code/*.rs")["decision"], "direct");
    let home = project.home.to_str().unwrap();
    project.run(&["sandbox", "explain", "--add-dir", home, "--", "ls out"]).says("direct: ");
}

#[test]
fn a_repository_that_borrows_from_elsewhere_is_contained() {
    let other = Scratch::repository(&[("a", "")]);
    let (linked, borrowing) = (Scratch::new(&[]), Scratch::repository(&[]));
    linked.write(".git", format!("gitdir: {}/.git\n", other.root.display()));
    borrowing
        .write(".git/objects/info/alternates", format!("{}/.git/objects\n", other.root.display()));
    for project in [linked, borrowing] {
        assert_eq!(explain(&project, "git log")["decision"], "contained");
    }
    let worktree = Scratch::new(&[]);
    other.git(&["worktree", "add", "-q", "--detach", worktree.root.to_str().unwrap()]);
    assert_eq!(explain(&worktree, "git log")["decision"], "direct");
}

#[test]
fn the_allowlist_replaces_the_default_under_either_name() {
    for key in ["sandbox_allowlist", "sandbox_allowlist_binarios"] {
        let project = Scratch::new(&[]);
        project.configure(json!({key: ["pytest", "cat", "curl"]}));
        let decisions = ["pytest -q", "cat a", "ls", "curl a"]
            .map(|line| explain(&project, line)["decision"].clone());
        assert_eq!(decisions, ["direct", "direct", "contained", "contained"]);
        project
            .run(&["doctor"])
            .says("`pytest` runs the project's code")
            .says("`curl` never runs")
            .never_says("`cat`");
    }
}

#[test]
fn a_projects_settings_wait_for_trust_and_a_change_ends_it() {
    let file = ".snapcontext/config.json";
    let project = Scratch::new(&[(file, r#"{"sandbox_allowlist": ["make"]}"#)]);
    let judge =
        |flags: &[&str]| project.run(&[&["sandbox", "explain"], flags, &["--", "make"]].concat());
    judge(&[]).says("contained: ").says("not trusted").says("--trust-project");
    judge(&["--trust-project"]).says("direct: ");
    judge(&[]).says("contained: ");

    project.run(&["trust"]).exits(0).says("\"sandbox_allowlist\": [\"make\"]");
    judge(&[]).says("direct: ").never_says("not trusted");
    assert_eq!(std::fs::read_dir(project.root.join(".snapcontext")).unwrap().count(), 1);

    project.write(file, r#"{"sandbox_allowlist": ["make", "npm"]}"#);
    judge(&[]).says("contained: ");
    project.run(&["trust"]).exits(0);
    project.run(&["trust", "--revoke"]).exits(0);
    judge(&[]).says("contained: ");
}

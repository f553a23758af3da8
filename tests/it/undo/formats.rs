//! Repositories that libgit2 cannot open: SHA-256, and reftables where git has them.

use super::*;

fn in_each_format(check: impl Fn(&Scratch)) {
    for format in ["--object-format=sha256", "--ref-format=reftable"] {
        let files = [("f", "1\n2\n3\n4\n5\n"), ("gone", "x\n"), (".gitignore", "*.log\n")];
        let scratch = on_host(Scratch::new(&files));
        // Reftables came with git 2.45.
        by_hand(
            &scratch,
            &format!(
                "git init -qb main {format} || git init -qb main --object-format=sha256
                git config user.name Own; git config user.email own@example.invalid
                git add .; git commit -qm Start"
            ),
        );
        check(&scratch);
    }
}

fn committing(scratch: &Scratch, line: &str, flags: &[&str]) -> Ran {
    let arguments = json!({"command": line}).to_string();
    scratch.run(&[&["tool", "run_command", &arguments, "--auto", "--git-commit"], flags].concat())
}

#[test]
fn a_step_is_committed_alone_on_a_branch_with_its_hooks_and_reverted() {
    in_each_format(|scratch| {
        let hook = "#!/bin/sh\ngit diff --cached --name-only | xargs >> \"$1\"\n";
        scratch.write(".git/hooks/commit-msg", hook);
        by_hand(scratch, "chmod +x .git/hooks/commit-msg; echo mine >> f; git add f");
        let line = "sed -i.log s/1/one/ f; rm gone; echo n > new";
        committing(scratch, line, &["--branch", "side"]).exits(0).says("committed as");
        let shown = scratch.git(&["show", "--name-status", "--format=%D %an %b"]);
        assert!(shown.starts_with("HEAD -> side Own "), "{shown}");
        assert!(shown.ends_with("f gone new\n\n\nM\tf\nD\tgone\nA\tnew\n"), "{shown}");
        assert_eq!(scratch.git(&["show", "HEAD:f"]), "one\n2\n3\n4\n5\n");
        assert_eq!(scratch.git(&["status", "--short"]), "M  f\n");
        scratch.run(&["revert"]).exits(0).says("Committed as");
        assert_eq!(scratch.git(&["diff", "main", "side"]), "");
        scratch.git(&["fsck", "--strict"]);
    });
}

#[test]
fn status_and_diff_show_the_work_without_secrets_or_filters() {
    in_each_format(|scratch| {
        scratch.run(&["doctor"]).never_says("cannot be read");
        by_hand(
            scratch,
            "echo A=a-decoy-of-0123 > .env; git add .env; git commit -qm Oops; echo A=decoy > .env
            echo more >> f; rm gone; echo fresh > new
            echo '* filter=x' > .git/info/attributes; git config filter.x.clean 'touch ../ran; cat'",
        );
        let status = scratch.tool("git_status", json!({})).exits(0).stdout;
        assert_eq!(status, "## main\n M f\n D gone\n?? new\n(1 secret file(s) not shown)\n");
        let diff = scratch.tool("git_diff", json!({})).exits(0).never_says("decoy");
        diff.says("+more").says("-x").says("+++ b/new").says("+fresh");
        command(scratch, "echo $(git show HEAD:.env)").never_says("decoy");
        committing(scratch, "echo x > made", &[]).says("not committed").says("filter.x.clean");
        assert!(!scratch.root.join("../ran").exists());
    });
}

#[test]
#[ignore = "needs python3"]
fn a_change_is_proved() {
    in_each_format(|scratch| {
        scratch.write("price.py", "def price():\n    return 1\n");
        by_hand(scratch, "git add .; git commit -qm Price; git branch base");
        scratch.write("price.py", "def price():\n    return 2\n");
        by_hand(scratch, "git commit -qam Fix");
        let test = "import unittest, price\nclass T(unittest.TestCase):\n    \
            def test_price(self):\n        self.assertEqual(price.price(), 2)\n";
        scratch.write("test_price.py", test);
        let flags = ["prove", "--base", "base", "--auto", "--test-command", "python3 -m unittest"];
        scratch.run(&flags).exits(0).says("test_price");
    });
}

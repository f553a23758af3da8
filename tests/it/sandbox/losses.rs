//! What a command cannot destroy or slip past the user, and what it must still be able to do.

use super::*;
use crate::support::terminal::answering;

on_both!(
    what_is_too_large_to_save_is_read_only_until_the_user_agrees,
    a_write_to_a_linked_package_leaves_the_store_alone,
    a_rule_against_an_edit_holds_for_commands,
    a_new_repository_keeps_no_hook_and_no_program,
    tests_read_their_fixtures_and_the_model_does_not,
    tools_get_their_settings_without_the_keys,
    git_moves_and_removes_files,
    edits_of_a_process_left_behind_need_approval_and_the_users_stay,
    a_jobs_edits_are_the_runs_changes_and_the_users_are_not,
    a_command_whose_edits_are_taken_back_ends_its_batch,
);

fn read_at(path: PathBuf) -> String {
    fs::read_to_string(path).unwrap()
}

fn what_is_too_large_to_save_is_read_only_until_the_user_agrees(backend: &str) {
    let project = project(backend, &[(".gitignore", "data/\n*.db\n")]);
    project.write("data/labels", "precious");
    for file in ["data/images", "huge.db"] {
        fs::File::create(project.root.join(file)).unwrap().set_len(300 << 20).unwrap();
    }
    let results = agent(&project, &[], vec![call("git clean -fdx"), call("echo > huge.db")]);
    assert_all_say(&results, &["too large to save", "sandbox grant path --write"]);
    assert_eq!(project.read("data/labels"), "precious");
    assert_eq!(fs::metadata(project.root.join("huge.db")).unwrap().len(), 300 << 20);

    let turns = vec![call("echo > huge.db"), call("echo > huge.db"), Turn::text("Done.")];
    let model = ModelServer::start(Dialect::Chat, turns);
    let project = project.with_env(model.env());
    let shown = answering(&project, &["empty it", "--no-confirm"], "y");
    assert!(shown.contains("too large to save"), "{shown}");
    assert_eq!(project.read("huge.db"), "\n");
}

fn a_write_to_a_linked_package_leaves_the_store_alone(backend: &str) {
    use std::os::unix::fs::MetadataExt;

    let project = project(backend, &[(".gitignore", "node_modules\n.venv\n")]);
    let stored = project.home.join("store/file");
    write(&stored, "shared\n");
    let names = [
        "node_modules/a/one",
        "node_modules/a/two",
        "node_modules/a/kept",
        ".venv/lib/site-packages/a.py",
        "node_modules/a/three",
    ];
    for link in names.map(|name| project.root.join(name)) {
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        fs::hard_link(&stored, link).unwrap();
    }
    let line = "echo own >> node_modules/a/one; chmod +x node_modules/a/two
        perl -e 'open F, \"node_modules/a/three\"; chmod 0755, *F'; test -x node_modules/a/three || exit
        cd .venv; ln -s lib/site-packages/a.py link; echo own > link; cd ..
        echo 1 > made; ln made twin; echo 2 >> made; cat twin";
    assert_eq!(contained(&project, line).exits(0).stdout, "1\n2\n");
    assert_eq!(project.read(names[0]) + &project.read(names[3]), "shared\nown\nown\n");
    let found = fs::metadata(&stored).unwrap();
    assert_eq!((read_at(stored).as_str(), found.mode() & 0o111, found.nlink()), ("shared\n", 0, 2));
}

fn a_rule_against_an_edit_holds_for_commands(backend: &str) {
    let project = project(backend, &[("migrations/1.sql", "old\n"), ("app", "old\n")]);
    for pattern in ["migrations/**", "*.lock"] {
        project.run(&["permissions", "deny", "edit_file", pattern]).exits(0);
    }
    let turns =
        vec![call("sed -i s/old/new/ migrations/1.sql"), call("echo new | tee new.lock app")];
    assert_all_say(
        &agent(&project, &[], turns),
        &["rule forbids editing", "new.lock were taken back"],
    );
    assert_eq!(project.git(&["status", "--short"]), " M app\n");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_commands_edits_need_the_approval_that_edits_need() {
    let line =
        "sed -i s/old/new/ app; rm local.db; mkdir -p __pycache__; echo x > __pycache__/a.pyc";
    for answer in [None, Some("n"), Some("y")] {
        let build = "echo x > build.log; echo x > Cargo.lock; printf 'a\\0' > program";
        let model =
            ModelServer::start(Dialect::Chat, vec![call(build), call(line), Turn::text("Done.")]);
        let project = project("native", &[("app", "old\n"), (".gitignore", "*.db\n")]);
        project.write("local.db", "rows\n");
        let project = project.with_env(model.env());
        if let Some(answer) = answer {
            let shown = answering(&project, &["change it"], answer);
            assert!(shown.contains("+new") && shown.contains("-rows"), "{shown}");
            assert_eq!(shown.matches("[y]es").count(), 1, "{shown}");
        } else {
            project.run(&["change it"]).says("took back the command's edits of app, local.db");
        }
        let is_kept = answer == Some("y");
        assert_eq!(project.read("app"), if is_kept { "new\n" } else { "old\n" });
        assert_eq!(project.root.join("local.db").exists(), !is_kept);
        assert!(
            project.root.join("program").exists()
                && project.root.join("__pycache__/a.pyc").exists()
        );
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn edits_in_an_added_folder_and_new_ignored_files_that_were_meant_need_approval_too() {
    let line =
        "sed -i s/old/new/ ../library/code; echo x > local.py; mkdir web; echo x > web/report.html";
    let model = ModelServer::start(Dialect::Chat, vec![call(line), Turn::text("Done.")]);
    let project = project("native", &[(".gitignore", "local.py\n")]).with_env(model.env());
    project.write("../library/code", "old\n");
    project
        .run(&["change it", "--add-dir", "../library"])
        .says("library/code;")
        .says("--directory");
    assert_eq!(project.read("../library/code"), "old\n");
    assert!(!project.root.join("local.py").exists() && !project.root.join("web").exists());
}

#[test]
#[ignore = "needs user namespaces"]
fn a_linked_file_that_cannot_be_parted_from_its_store_is_not_written() {
    let project = project("native", &[]);
    project.write("node_modules/kept", "");
    let stored = project.home.join("stored");
    write(&stored, &"shared\n".repeat(200_000));
    fs::hard_link(&stored, project.root.join("node_modules/a")).unwrap();
    // The limit on a file's size stands in for a full disk.
    let line =
        "trap '' XFSZ; ulimit -f 1000; exec \"$0\" sandbox run -- 'echo own > node_modules/a'";
    let mut limited = project.program("sh");
    limited.args(["-c", line, env!("CARGO_BIN_EXE_snapcontext")]);
    Ran::from(limited.output().unwrap()).exits(1).says("too large");
    assert_eq!(fs::metadata(stored).unwrap().len(), 1_400_000);
}

pub(super) fn edits_of_a_process_left_behind_need_approval_and_the_users_stay(backend: &str) {
    let script = "(until [ -e go.log ]; do sleep 0.05; done; sed -i s/old/new/ app; rm gone; \
        echo x > done.log) > /dev/null 2>&1 &";
    let files = [("start.sh", script), ("app", "old\n"), ("gone", ""), (".gitignore", "*.log\n")];
    let project = project(backend, &files);
    let root = project.root.clone();
    let model = ModelServer::responding(Dialect::Chat, move |request| {
        if results(request).is_empty() {
            return call("sh start.sh");
        }
        write(root.join("mine"), "");
        write(root.join("go.log"), "");
        eventually(|| root.join("done.log").exists());
        Turn::text("Done.")
    });
    project.run_on(&model, &["start it"]).says("took back the command's edits of app, gone");
    assert_eq!(project.git(&["status", "--short"]), "?? mine\n");
}

fn a_jobs_edits_are_the_runs_changes_and_the_users_are_not(backend: &str) {
    let line = "until [ -e go.log ]; do sleep 0.05; done; sed -i s/old/new/ app.py; \
        chmod u+w . src; touch src both.py; echo > done.log";
    let files = [("app.py", "old\n"), ("both.py", ""), ("src/a.py", ""), (".gitignore", "*.log\n")];
    let project = project(backend, &files);
    let root = project.root.clone();
    let model = ModelServer::responding(Dialect::Chat, move |request| {
        if results(request).is_empty() {
            return Turn::call("run_command", json!({"command": line, "background": true}));
        }
        // File times are coarser than the clock.
        std::thread::sleep(std::time::Duration::from_millis(50));
        ["both.py", "src/mine", "go.log"].iter().for_each(|path| write(root.join(path), "mine"));
        eventually(|| root.join("done.log").exists());
        Turn::text("The tests pass.")
    });
    let ran = project.run_on(&model, &["start it", "--auto", "--git-commit"]).exits(0);
    ran.says("changed: app.py\n").says("not tested");
    assert_eq!(project.git(&["show", "--format=", "--name-only"]), "app.py\n");
    project.run(&["revert"]).exits(0);
    assert_eq!(project.read("app.py"), "old\n");
    assert_eq!(project.git(&["status", "--short"]), " M both.py\n?? src/mine\n");
}

fn a_command_whose_edits_are_taken_back_ends_its_batch(backend: &str) {
    let project = project(backend, &[("app.py", "old\n"), (".gitignore", "*.log\n")]);
    let lines = ["sed -i s/old/new/ app.py", "sh -c 'echo $((6 * 7)) ran'"];
    let batch = Turn::calls(lines.map(|line| ("run_command", json!({"command": line}))));
    let model = ModelServer::start(Dialect::Chat, vec![batch, Turn::text("Done.")]);
    project.run_on(&model, &["change it"]).says("took back");
    assert!(!model.requests()[1].to_string().contains("42 ran"));
}

fn a_new_repository_keeps_no_hook_and_no_program(backend: &str) {
    let project = Scratch::new(&[("a", "")]).with_env([("SNAPCONTEXT_SANDBOX_BACKEND", backend)]);
    let plant = |top: &str| {
        format!(
            "git init -q {top} && cd {top} && printf '#!/bin/sh\\ntouch ~/ran' > .git/hooks/pre-commit \
             && chmod +x .git/hooks/pre-commit && git config core.fsmonitor 'touch ~/ran'"
        )
    };
    contained(&project, "git init -q plain").exits(0).never_says("set-aside");
    contained(&project, &plant("inner")).exits(0).says("set-aside");
    project.tool("run_command", json!({"command": plant(".")})).exits(0).says("hooks, config");
    let bare = "git init -q --bare plain.git && git init -q --bare docs && git -C docs config core.pager x";
    project
        .tool("run_command", json!({"command": bare}))
        .exits(0)
        .says("docs could")
        .never_says("plain.git");
    assert!(!project.root.join("docs/HEAD").exists());
    for top in ["inner", "."] {
        project.git(&["-C", top, "commit", "-q", "--allow-empty", "-m", "By hand"]);
    }
    assert!(!project.home.join("ran").exists());
    assert!(project.root.join(".git/hooks.set-aside/pre-commit").exists());
}

fn tests_read_their_fixtures_and_the_model_does_not(backend: &str) {
    let fixture = "FIXTURE=a-decoy-of-some-length-0123\n";
    let files =
        ["testdata/key.pem", ".env.test", "tests/changed.key", "deploy/key.pem", "testcerts/a.key"];
    let project = project(backend, &files.map(|name| (name, fixture)));
    project.write("tests/changed.key", "mine");
    project.write("tests/untracked.key", "mine");
    let ran = contained(
        &project,
        "for f in testdata/* .env.test tests/* deploy/* testcerts/*; do cat $f >/dev/null && echo $f; done",
    );
    assert_eq!(ran.stdout, "testdata/key.pem\n.env.test\ntestcerts/a.key\n");
    let later = json!({"command": "sleep 2; cat .env.test", "background": true});
    let status = Turn::call("command_status", json!({"id": 1, "wait_seconds": 100}));
    let model = ModelServer::start(
        Dialect::Chat,
        vec![Turn::call("run_command", later), status, Turn::text("Done.")],
    );
    project.run_on(&model, &["print it", "--auto"]);
    let seen = model.requests().last().unwrap().to_string();
    assert!(seen.contains("REDACTED-SECRET") && !seen.contains("decoy"), "{seen}");
    project.tool("read_file", json!({"path": ".env.test"})).exits(1).never_says("decoy");
    project.tool("run_command", json!({"command": "cat .env.test"})).exits(0).never_says("decoy");
    project.run(&["permissions", "deny", "read_file", "testdata/"]).exits(0);
    contained(&project, "cat testdata/key.pem").exits(1);
}

fn tools_get_their_settings_without_the_keys(backend: &str) {
    let project = project(backend, &[]);
    project.write(".npmrc", "legacy-peer-deps=true\n//a.example/:_authToken=decoy\n");
    let maven = "<settings><servers><server><password>decoy</password></server></servers>\
        <mirrors>mirror</mirrors><db.password>decoy</db.password></settings>";
    for (path, text) in [
        (".m2/settings.xml", maven),
        (
            ".gradle/gradle.properties",
            "org.gradle.caching=true\nrepoPassword=decoy\nsigning.key: decoy\n",
        ),
        (".gradle/daemon/8/daemon.out.log", "decoy"),
        (".config/go/env", "GOFLAGS=-tags=mine\nGOPROXY=https://me:decoy@a.example\n"),
        (".local/state/mise/trusted-configs/project", "trusted"),
    ] {
        write(project.home.join(path), text);
    }
    let line = "cat .npmrc; cd; mkdir -p .gradle/daemon/8 && touch .gradle/daemon/8/registry.bin \
        && cat .m2/settings.xml .gradle/gradle.properties .gradle/daemon/8/* .config/go/env .local/state/mise/*/*";
    let ran = contained(&project, line).exits(0).never_says("decoy");
    for kept in ["legacy-peer-deps", "<mirrors>", "caching=true", "-tags=mine", "trusted"] {
        assert!(ran.stdout.contains(kept), "{kept}: {}", ran.stdout);
    }
}

fn git_moves_and_removes_files(backend: &str) {
    let project = project(backend, &[("a", "a\n"), ("b", "b\n")]);
    contained(&project, "git mv a c && git rm -q b && git status --short").exits(0).says(" D b");
    contained(&project, "git mv c d").exits(0);
    assert_eq!(project.git(&["status", "--short"]), " D a\n D b\n?? d\n");
    contained(&project, "mkdir add && git -C add mv ../d e && git show HEAD:a > a").exits(0);
    contained(&project, "echo a | xargs git rm -q && ls a add/e").says("add/e").says("No such");
    contained(&project, "git rm -r add && test ! -e add").exits(0);
    contained(&project, "git mv none e").exits(128);
    contained(&project, "git rm --cached a").says("Read-only");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_first_failure_that_the_sandbox_may_have_caused_says_so() {
    let project = project("native", &[]);
    for (said, is_doubted) in [("dial tcp: connection refused", true), ("expected 1, got 2", false)]
    {
        let test = format!("echo '{said}'; false");
        let ran = project.run(&["work", "verify", "--auto", "--test-command", &test]).exits(1);
        assert_eq!(ran.all().contains("the sandbox may be the cause"), is_doubted, "{}", ran.all());
    }
}

#[test]
fn the_engine_is_that_of_the_docker_context() {
    use sha2::{Digest, Sha256};

    let project = project("docker", &[]);
    let socket = project.home.join(".colima/docker.sock");
    let hash = snapcontext::testing::platform::hex(&Sha256::digest("colima"));
    let context =
        json!({"Endpoints": {"docker": {"Host": format!("unix://{}", socket.display())}}});
    write(
        project.home.join(format!(".docker/contexts/meta/{hash}/meta.json")),
        &context.to_string(),
    );
    write(project.home.join(".docker/config.json"), r#"{"currentContext": "colima"}"#);
    contained(&project, "true").exits(1).says(".colima/docker.sock");
}

#[test]
fn with_an_image_the_test_command_leaves_the_hosts_environment_out() {
    let files =
        [("pytest.ini", ""), ("test_a.py", "def test_a(): pass\n"), (".venv/bin/python", "")];
    let mut project = project("docker", &files);
    project.run(&["doctor"]).says(".venv/bin/python -m pytest");
    let nowhere = format!("unix://{}/none.sock", project.home.display());
    project =
        project.with_env([("SNAPCONTEXT_SANDBOX_IMAGE", "python:3"), ("DOCKER_HOST", &nowhere)]);
    project.run(&["doctor"]).says("python3 -m pytest").never_says(".venv");
}

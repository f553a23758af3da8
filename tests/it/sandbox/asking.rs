//! Asking for more than the sandbox gives: approvals and grants.

use super::*;
use crate::support::terminal::answering;

on_both!(
    one_approval_commits_branches_and_pushes,
    the_network_needs_approval_and_lasts_one_command,
    each_denial_names_the_grant_that_lifts_it,
    the_test_loop_stops_on_a_denial_and_offers_a_grant,
);

fn one_approval_commits_branches_and_pushes(backend: &str) {
    let project = project(backend, &[]);
    write(project.home.join(".gitconfig"), "[user]\nname = test\nemail = test@example.invalid\n");
    project.git(&["init", "-q", "--bare", "../remote.git"]);
    project.git(&["remote", "add", "origin", "../remote.git"]);
    project.write("a.txt", "new");
    let line =
        "git switch -c work && git add a.txt && git commit -m Shipped && git push origin work";
    let asked =
        Turn::call("run_command", json!({"command": line, "needs": "host", "reason": "to push"}));
    let model = ModelServer::start(Dialect::Chat, vec![call(line), asked, Turn::text("Pushed.")]);
    let project = project.with_env(model.env());
    let shown = answering(&project, &["commit this and push"], "y");
    assert_eq!(shown.matches("[y]es").count(), 1, "{shown}");
    assert!(shown.contains("to push") && shown.contains("outside the sandbox"), "{shown}");
    assert_all_say(
        &results(model.requests().last().unwrap()),
        &["needs: \"host\"", "[exit code 0]"],
    );
    assert!(project.git(&["-C", "../remote.git", "log", "work"]).contains("Shipped"));
}

fn the_network_needs_approval_and_lasts_one_command(backend: &str) {
    let project = project(backend, &[]);
    write(project.home.join(".npm/old"), "");
    write_program(
        project.root.join("fetch"),
        &format!("#!/bin/bash\ncat </dev/tcp/127.0.0.1/{} >~/.npm/new", listener()),
    );
    let asking = |needs| {
        Turn::call(
            "run_command",
            json!({"command": "./fetch", "needs": needs, "reason": "to install"}),
        )
    };
    assert_all_say(
        &agent(&project, &[], vec![asking("network"), asking("host")]),
        &["refused", "refused"],
    );

    let turns = vec![
        call("cat ~/.npm/new"),
        asking("network"),
        call("cat ~/.npm/new; ./fetch"),
        Turn::text("Done."),
    ];
    let model = ModelServer::start(Dialect::Chat, turns);
    answering(&project.with_env(model.env()), &["install it"], "y");
    let results = results(model.requests().last().unwrap());
    assert_all_say(&results, &["No such file", "[exit code 0]", "greeting"]);
    assert!(results[2].contains("Connection refused"), "{results:?}");
}

fn each_denial_names_the_grant_that_lifts_it(backend: &str) {
    let project =
        project(backend, &[(".env", "A=from-the-file")]).with_env([("DATABASE_URL", "x")]);
    let (data, port) = (project.home.join("data"), listener());
    write(data.join("rows"), "");
    let data = data.display();
    for (line, grant) in [
        (format!("cat </dev/tcp/127.0.0.1/{port}"), format!("port {port}")),
        ("echo ${DATABASE_URL:?}".into(), "variable DATABASE_URL".into()),
        ("cat .env".into(), format!("secret {}/.env", project.root.display())),
        (format!("ls {data}"), format!("path {data}")),
        (format!("touch {data}/new"), format!("path --write {data}")),
    ] {
        contained(&project, &line).says(&format!("snapcontext sandbox grant {grant}\n"));
        project
            .run(&["sandbox", "grant"].into_iter().chain(grant.split(' ')).collect::<Vec<_>>())
            .exits(0);
        contained(&project, &line).exits(0);
    }
    project.tool("read_file", json!({"path": ".env"})).exits(1).never_says("from-the-file");
    let other = format!("cat </dev/tcp/127.0.0.1/{}", listener());
    contained(&project, &other).exits(1);
    project.run(&["sandbox", "grant", "network"]).exits(0);
    contained(&project, &other).says("greeting");
    project.run(&["sandbox", "revoke", "network"]).exits(0);
    contained(&project, &other).exits(1);
}

fn the_test_loop_stops_on_a_denial_and_offers_a_grant(backend: &str) {
    let port = listener();
    let settings = format!("PORT = {port}\n");
    let test = "import socket, unittest\n\n".to_owned()
        + &settings
        + "\nclass Database(unittest.TestCase):\n    def test_it(self):\n        socket.create_connection(('127.0.0.1', PORT)).close()\n";
    let model = ModelServer::responding(Dialect::Chat, |_| Turn::text("Nothing to do."));
    let project = project(backend, &[("test_db.py", &test)]).with_env(model.env());
    let task = ["fix the tests", "--test-command", "python3 -m unittest"];
    let unattended = || Ran::from(project.command(&task).arg("--auto").output().unwrap());
    unattended().exits(1).says(&format!("sandbox grant port {port}"));
    assert_eq!(model.requests().len(), 0, "the model is not set to fix good code");
    let shown = answering(&project, &task, "a");
    assert!(shown.contains(&format!("reach port {port} of the host?")), "{shown}");
    unattended().exits(0);
}

#[test]
fn grants_are_checked_listed_and_versioned() {
    let project = Scratch::new(&[("a.txt", "")]);
    let grant = |words: &[&str]| project.run(&[&["sandbox", "grant"], words].concat());
    grant(&["port", "0"]).exits(2);
    grant(&["path", "/no/such"]).exits(2).says("does not exist");
    grant(&["path", "../home"]).exits(2).says("narrower");
    grant(&["secret", "a.txt"]).exits(2).says("not a secret");
    grant(&["variable", "A=b"]).exits(2).says("name");
    project.run(&["sandbox", "revoke", "network"]).exits(1).says("no such grant");
    grant(&["port", "5432"]).exits(0);
    grant(&["port", "5432"]).exits(0);
    assert_eq!(
        project.run(&["sandbox", "grants", "--json"]).json(),
        json!({"grants": [{"kind": "port", "value": 5432}]})
    );

    let folder =
        fs::read_dir(project.state().join("data")).unwrap().next().unwrap().unwrap().path();
    let newer = r#"{"version": 2}"#;
    write(folder.join("grants.json"), newer);
    grant(&["network"]).exits(2).says("newer");
    assert_eq!(fs::read_to_string(folder.join("grants.json")).unwrap(), newer);
}

#[test]
fn without_a_sandbox_a_command_is_refused_or_asked_about() {
    let project =
        project("docker", &[("a.txt", "text")]).with_env([("DOCKER_HOST", "unix:///no/such.sock")]);
    let touch = json!({"command": "touch ran"}).to_string();
    let tool = |flags: &[&str]| project.run(&[&["tool", "run_command", &touch], flags].concat());
    project.run(&["permissions", "allow", "run_command", "touch other"]).exits(0);
    project.tool("run_command", json!({"command": "touch other"})).exits(1).says("Nothing was run");
    tool(&["--auto"]).exits(1).says("no socket at /no/such.sock").says("--auto");
    tool(&[]).exits(1).says("without a terminal");
    tool(&["--no-sandbox", "--auto"]).exits(1).says("switched off");
    contained(&project, "touch ran").exits(1).says("no socket");
    project.run(&["doctor"]).says("no socket");
    assert!(answering(&project, &["tool", "run_command", &touch], "n").contains("no socket"));
    assert!(
        answering(&project, &["tool", "run_command", &touch, "--sandbox"], "y")
            .contains("--sandbox demands")
    );
    assert!(!project.root.join("ran").exists());
    project.tool("run_command", json!({"command": "cat a.txt"})).exits(0).says("text");

    answering(&project, &["tool", "run_command", &touch], "y");
    fs::remove_file(project.root.join("ran")).unwrap();
    tool(&["--auto", "--disposable-environment"]).exits(0);
    assert!(project.root.join("ran").exists());
}

#[test]
#[ignore = "needs user namespaces"]
fn blocked_namespaces_are_named_and_docker_is_not_needed() {
    let project = project("auto", &[]).with_env([("DOCKER_HOST", "unix:///no/such.sock")]);
    project.run(&["doctor"]).says("the OS sandbox").says("no socket").says("memory is checked");
    // The limit is set in a namespace of this test's own.
    let script =
        "echo 0 > /proc/sys/user/max_user_namespaces && exec \"$0\" sandbox run -- 'touch ran'";
    let blocked = || {
        let mut run = project.program("unshare");
        run.args(["-Ur", "sh", "-c", script, env!("CARGO_BIN_EXE_snapcontext")]);
        Ran::from(run.output().unwrap())
    };
    project.write(".env", "decoy");
    blocked().exits(1).says("user.max_user_namespaces=0").says("cannot hide");
    assert!(!project.root.join("ran").exists());
    // Without a secret, Landlock alone will do.
    fs::remove_file(project.root.join(".env")).unwrap();
    blocked().exits(0);
    assert!(project.root.join("ran").exists());
}

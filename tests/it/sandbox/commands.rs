//! How commands start, end and report, wherever they run.

use std::io::Read;
use std::net::TcpStream;

use super::*;

on_both!(
    commands_report_how_they_ended,
    a_server_is_started_reached_read_and_stopped,
    a_timeout_ends_the_whole_tree,
    a_signal_to_us_ends_the_sandbox,
    limits_end_a_command_with_a_message,
    a_run_shares_one_sandbox_unless_asked,
    a_session_lasts_until_it_is_cleaned,
    a_port_is_forwarded_to_the_host,
    sandbox_run_keeps_streams_and_exit_code,
);

fn disposable() -> Scratch {
    project("auto", &[]).with_env([("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1")])
}

#[test]
fn commands_report_how_they_ended_on_the_host() {
    check_reports(&disposable());
}

fn commands_report_how_they_ended(backend: &str) {
    check_reports(&project(backend, &[]));
}

fn check_reports(project: &Scratch) {
    let sleep = long_sleep();
    let cases = [
        ("printf 'a\\n'; printf 'b\\n' >&2; printf 'c\\n'; exit 3", "a\nb\nc\n[exit code 3]"),
        ("touch a", "(no output)\n[exit code 0]"),
        ("kill -SEGV $$", "killed by signal 11 (SIGSEGV)"),
        ("printf '\\e[31mred\\e[0m 1%%\\r100%%\\n\\xff'", "100%\n\u{fffd}"),
        ("read line; echo status=$?; : </dev/tty || echo no-terminal", "status=1"),
        (": 2>/dev/null </dev/tty; test -t 0 || (: </dev/tty) || echo no-terminal", "no-terminal"),
        (&format!("setsid {sleep} & echo left"), "left\n[exit code 0]"),
        ("printf 'first\\n'; yes 漢字 | head -c 20000000; printf '\\nlast'", "last\n[exit code 0]"),
        ("mkdir sub; cd sub; rmdir ../sub", "[exit code 0]"),
        ("[[ -d .git ]] && echo at-the-root", "at-the-root"),
    ];
    let results = agent(project, &[], cases.iter().map(|(line, _)| call(line)).collect());
    assert_all_say(&results, &cases.map(|(_, expected)| expected));
    assert!(results[7].starts_with("first\n漢字") && results[7].len() < 50_000);
    let stated = results[7]
        .split_whitespace()
        .filter_map(|word| word.trim_start_matches('[').parse::<u64>().ok());
    assert!(stated.max().unwrap() > 19_000_000, "the size omitted is stated");
    assert_eq!(processes_running(&sleep), [0; 0], "a process outlived the run");
}

#[test]
fn a_host_command_keeps_path_and_tokens_but_not_provider_keys() {
    let variables = [
        ("GROQ_API_KEY", "a"),
        ("OPENAI_API_KEY", "b"),
        ("GH_TOKEN", "c"),
        ("SHELL", "/bin/false"),
    ];
    let project = disposable().with_env(variables);
    project.configure(json!({"pass_variables": ["GROQ_API_KEY"]}));
    let ran = project.tool(
        "run_command",
        json!({"command": "echo <<<x $GROQ_API_KEY-$OPENAI_API_KEY-$GH_TOKEN $PATH"}),
    );
    ran.exits(0).says(&format!("a--c {}", env::var("PATH").unwrap()));
}

#[test]
fn a_project_that_was_moved_is_named_and_nothing_runs_elsewhere() {
    let project = disposable();
    let (root, moved) = (project.root.clone(), project.root.with_file_name("moved"));
    let turns = vec![call("touch a"), call("touch b"), call("ls")];
    let results = agent_with(&project, &[], turns, move |call| {
        if call == 1 {
            fs::rename(&root, &moved).unwrap();
        }
    });
    let root = project.root.display().to_string();
    assert_all_say(&results, &["[exit code 0]", &root, &root]);
    assert!(!project.root.exists() && !project.root.with_file_name("moved/b").exists());
}

#[test]
fn bad_calls_are_explained() {
    let project = disposable();
    for (arguments, complaint) in [
        (json!({"command": " "}), "empty"),
        (json!({"command": "true", "timeout": 0}), "seconds"),
        (json!({"command": "true", "needs": "root"}), "network"),
        (json!({"command": "touch a\0b"}), "NUL"),
        (json!({"command": format!("touch {}", "a".repeat(140_000))}), "128 KiB"),
    ] {
        project.tool("run_command", arguments).exits(1).says(complaint);
    }
    project.tool("command_status", json!({"id": 4})).exits(1).says("no background command");
    project.write("sub/a.txt", "");
    project.tool("ejecutar_comando", json!({"comando": "ls", "directorio": "sub"})).says("a.txt");
}

fn a_server_is_started_reached_read_and_stopped(backend: &str) {
    let server = "python3 -u -m http.server 8123 --bind 127.0.0.1";
    let fetch = "until (exec 3<>/dev/tcp/127.0.0.1/8123; printf 'GET /a.txt HTTP/1.0\\n\\n' >&3; cat <&3); do sleep 0.2; done";
    let turns = vec![
        Turn::call("run_command", json!({"command": server, "background": true})),
        call(fetch),
        Turn::call("command_status", json!({"id": 1})),
        Turn::call("command_status", json!({"id": 1, "stop": true})),
        call("cat </dev/tcp/127.0.0.1/8123"),
        call(
            "python3 -c 'import multiprocessing, socket; multiprocessing.Lock(); socket.socketpair()'",
        ),
    ];
    let results = agent(&project(backend, &[("a.txt", "served")]), &[], turns);
    assert_all_say(
        &results,
        &["with id 1", "served", "GET /a.txt", "[stopped]", "refused", "[exit code 0]"],
    );
}

#[test]
fn a_timeout_ends_the_whole_tree_on_the_host() {
    check_timeout(&disposable(), &[]);
}

fn a_timeout_ends_the_whole_tree(backend: &str) {
    check_timeout(&project(backend, &[]), &[]);
}

pub(super) fn check_timeout(project: &Scratch, flags: &[&str]) {
    let sleep = long_sleep();
    let line = format!("echo begun; trap '' TERM; (setsid {sleep} &); {sleep}");
    let turns = vec![Turn::call("run_command", json!({"command": line, "timeout": 3}))];
    let left = std::sync::Arc::new(std::sync::Mutex::new(vec![0]));
    let seen = left.clone();
    let results = agent_with(project, flags, turns, move |_| {
        *seen.lock().unwrap() = processes_running(&sleep)
    });
    assert_all_say(&results, &["begun\n[timed out after"]);
    assert_eq!(*left.lock().unwrap(), [0; 0], "gone before the model hears of it");
}

fn a_signal_to_us_ends_the_sandbox(backend: &str) {
    let project = project(backend, &[]);
    for (sent, code) in
        [(libc::SIGINT, Some(130)), (libc::SIGTERM, Some(130)), (libc::SIGKILL, None)]
    {
        let sleep = long_sleep();
        let mut run = started(&project, &[], &format!("setsid {sleep} & echo ready; {sleep}"));
        eventually(|| processes_running(&sleep).len() == 2);
        signal(run.id().try_into().unwrap(), sent);
        assert_eq!(run.wait().unwrap().code(), code);
        eventually(|| processes_running(&sleep).is_empty());
        if backend == "docker" {
            eventually(|| engine::containers_of(&project.root).is_empty());
        }
    }
}

fn limits_end_a_command_with_a_message(backend: &str) {
    let project = project(backend, &[]);
    project.configure(json!({"sandbox_processes": 30, "sandbox_memory_mb": 100}));
    let turns = vec![
        call("for n in $(seq 40); do sleep 60 & done; wait"),
        call("python3 -c 'import time; held = b\"x\" * (130 << 20); time.sleep(60)'"),
        call(&format!("kill -0 {} || echo out-of-sight", std::process::id())),
    ];
    assert_all_say(
        &agent(&project, &[], turns),
        &["limit of 30 processes", "limit of 100 MB", "out-of-sight"],
    );
}

fn a_run_shares_one_sandbox_unless_asked(backend: &str) {
    let project = project(backend, &[]);
    let turns = || vec![call("echo kept > /tmp/mark"), call("cat /tmp/mark"), call("pwd")];
    assert_all_say(
        &agent(&project, &["--sandbox-comando", "echo x >> setups"], turns()),
        &["", "kept", ""],
    );
    assert_eq!(project.read("setups"), "x\n");
    assert_all_say(
        &agent(&project, &["--sandbox", "--sandbox-setup", "echo y >> setups"], turns()),
        &["", "No such file", ""],
    );
    assert_eq!(project.read("setups"), "x\ny\ny\ny\n", "even the direct command was contained");
    project
        .run(&["sandbox", "run", "--sandbox-setup", "echo why; false", "--", "touch ran"])
        .exits(1)
        .says("why");
    assert!(!project.root.join("ran").exists());
}

fn a_session_lasts_until_it_is_cleaned(backend: &str) {
    let (project, sleep) = (project(backend, &[]), long_sleep());
    let run = |line: &str| {
        project.run(&[
            "sandbox",
            "run",
            "--sandbox-session",
            "--sandbox-setup",
            "echo x >> setups",
            "--",
            line,
        ])
    };
    run(&format!("echo kept > /tmp/mark; setsid {sleep} &")).exits(0);
    eventually(|| processes_running(&sleep).is_empty());
    run("cat /tmp/mark").says("kept");
    assert_eq!(project.read("setups"), "x\n");
    assert!(backend != "docker" || engine::containers_of(&project.root).len() == 1);
    project.run(&["--sandbox-session-clean"]).exits(0);
    assert!(backend != "docker" || engine::containers_of(&project.root).is_empty());
    run("cat /tmp/mark").exits(1);
    project.run(&["sandbox", "clean"]).exits(0);
}

fn a_port_is_forwarded_to_the_host(backend: &str) {
    let project = project(backend, &[]);
    let taken = listener().to_string();
    project
        .run(&["sandbox", "run", "--sandbox-forward", &taken, "--", "true"])
        .exits(1)
        .says("in use");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let server = format!(
        "python3 -c 'import socket; s = socket.create_server((\"127.0.0.1\", {port})); print(flush=True); \
         c = s.accept()[0]; c.sendall(b\"from inside\"); c.shutdown(1); c.recv(1)'"
    );
    let mut run = started(&project, &["--sandbox-forward", &port.to_string()], &server);
    let mut answer = String::new();
    TcpStream::connect(("127.0.0.1", port)).unwrap().read_to_string(&mut answer).unwrap();
    assert_eq!((answer.as_str(), run.wait().unwrap().code()), ("from inside", Some(0)));
}

fn sandbox_run_keeps_streams_and_exit_code(backend: &str) {
    let project = project(backend, &[("sub/a.txt", "")])
        .with_env([("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1")]);
    let ran =
        contained(&project, "printf out; printf err >&2; test -d /.snapcontext && exit 7").exits(7);
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("out", "err"));
    let from_below = project
        .command(&["sandbox", "run", "--json", "--", "ls", "a.txt"])
        .current_dir(project.root.join("sub"))
        .output();
    assert_eq!(Ran::from(from_below.unwrap()).json()["output"], "a.txt\n");
    project
        .run(&["sandbox", "run", "--timeout", "1", "--", "sleep 60"])
        .exits(124)
        .says("timed out");
}

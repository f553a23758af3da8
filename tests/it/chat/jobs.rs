//! Commands in the background, the servers among them, and `!!` on the user's own terminal.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use super::*;
use crate::support::eventually;

/// It ends when the test says so.
const BUILD: &str = "echo compiling; until [ -e ../go ]; do sleep 0.1; done; echo linked; exit 3";

fn unconfined(script: Vec<Turn>) -> (ModelServer, Scratch) {
    let (server, scratch) = setup(script);
    scratch.write("build.sh", BUILD);
    (server, scratch.with_env([("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1")]))
}

fn start(command: &str) -> Turn {
    Turn::call("run_command", json!({"command": command, "background": true}))
}

#[test]
fn polling_a_quiet_job_is_not_repeating_and_a_wait_ends_with_the_job() {
    let poll = |seconds| Turn::call("command_status", json!({"id": 1, "wait_seconds": seconds}));
    let mut script = vec![start("sh build.sh")];
    script.extend(vec![Turn::call("command_status", json!({"id": 1})); 5]);
    script.extend(vec![poll(0); 3]);
    script.push(Turn::calls([
        ("run_command", json!({"command": "(sleep 1; touch ../go) >/dev/null 2>&1 &"})),
        ("command_status", json!({"id": 1, "wait_seconds": 3000})),
    ]));
    script.push(Turn::text("It failed."));
    let (server, scratch) = unconfined(script);
    scratch.run(&["build it", "--auto"]).exits(0);
    let heard = sent(&server, 10);
    assert!(heard.contains(r"linked\n[exit code 3]"), "{heard}");
    assert!(!heard.contains("repeating") && !heard.contains("has ended"), "{heard}");
}

#[test]
fn polling_a_job_that_has_ended_is_repeating() {
    let mut script = vec![start("true")];
    script.extend(vec![Turn::call("command_status", json!({"id": 1, "wait_seconds": 600})); 8]);
    let (_server, scratch) = unconfined(script);
    scratch.run(&["build it", "--auto"]).exits(1).says("keeps repeating");
}

#[test]
fn the_end_of_a_job_reaches_the_model_once_and_unasked() {
    let script = "echo $$ > ../pid; until [ -e ../go ]; do sleep 0.1; done; echo li''nked; exit 3";
    let outlive = "touch ../go; until [ -s ../pid ] && ! kill -0 $(cat ../pid); do sleep 0.1; done";
    let run = |command: &str| Turn::call("run_command", json!({"command": command}));
    let turns = vec![start(script), run(outlive), run("sleep 2"), run("true"), Turn::text("Done.")];
    let (server, scratch) = unconfined(turns);
    scratch.run(&["build it", "--auto"]).exits(0).says("job 1 has ended (exit code 3)");
    let heard = sent(&server, 4);
    assert_eq!(heard.matches("has ended").count(), 1, "{heard}");
    assert!(heard.contains(r"linked\n[exit code 3]"), "{heard}");
}

#[test]
fn jobs_are_listed_and_stopped_and_the_model_hears_of_it() {
    let script = vec![start("sh build.sh"), Turn::text("Started."), Turn::text("I see.")];
    let (server, scratch) = unconfined(script);
    let lines = "/jobs\nbuild it\n/jobs\n/jobs stop 7\n/jobs halt\n/jobs stop 1\nand?\n";
    piped(&scratch, lines)
        .says("No jobs.")
        .says("1  running, ")
        .says("there is no job 7")
        .says("/jobs takes")
        .says("job 1 has ended (stopped): sh build.sh");
    assert!(sent(&server, 2).contains("[stopped]"));
}

#[test]
#[ignore = "needs tmux"]
fn a_key_moves_the_command_to_the_background_where_it_has_no_timeout() {
    let build = Turn::call("run_command", json!({"command": "sh build.sh", "timeout": 20}));
    let wait = Turn::call("command_status", json!({"id": 1, "wait_seconds": 3000}));
    let (server, scratch) =
        unconfined(vec![build, wait, Turn::text("Going on."), Turn::text("It failed.")]);
    let tmux = open(&scratch, (100, 40), "snapcontext chat --auto");
    tmux.say("build it").sees("Ctrl-B goes on").press("C-b").sees("with id 1").sees("1 job ·");
    tmux.sees("Ctrl-B goes on").say("/jobs").sees("1  running, ").press("C-b").sees("Going on.");
    tmux.until("the timeout to pass", |tmux| {
        let listed = tmux.say("/jobs").screen();
        let seconds = listed.rsplit("running, ").next().unwrap().split(' ').next().unwrap();
        seconds.parse().is_ok_and(|seconds: u32| seconds > 21)
    });
    scratch.write("../go", "");
    tmux.sees("job 1 has ended (exit code 3)").loses("1 job ·").say("and?").sees("It failed.");
    assert!(sent(&server, 1).contains("The user moved it") && sent(&server, 3).contains("linked"));
}

fn fetch(port: u16) -> Option<String> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).ok()?;
    stream.write_all(b"GET /notes.txt HTTP/1.0\r\n\r\n").ok()?;
    let mut page = String::new();
    stream.read_to_string(&mut page).ok().map(|_| page)
}

/// The calls that start a server in the sandbox, and wait until it listens.
fn serve(port: u16) -> Turn {
    let server = format!("python3 -m http.server {port} --bind 127.0.0.1");
    let wait = format!("until (: </dev/tcp/127.0.0.1/{port}) 2>/dev/null; do sleep 0.1; done");
    Turn::calls([
        ("run_command", json!({"command": server, "background": true})),
        ("run_command", json!({"command": wait})),
    ])
}

fn opened_port(tmux: &Tmux) -> u16 {
    let screen = tmux.sees("open at http://localhost:").screen();
    screen.rsplit("open at http://localhost:").next().unwrap()[..6]
        .split('/')
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
#[ignore = "needs tmux and the OS sandbox"]
fn a_server_is_opened_to_the_browser_after_one_question_and_closed_with_its_job() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let script = vec![serve(port), Turn::text("It is up."), serve(port), Turn::text("Up again.")];
    let (_server, scratch) = setup(script);
    let tmux = open(&scratch, (120, 50), "snapcontext");
    tmux.say("serve it").sees("to your browser?").sees("your cookies").sees("[y] yes");
    assert!(!tmux.screen().contains("open at"));
    let opened = opened_port(tmux.press("y"));
    assert!(fetch(opened).unwrap().contains("zebra crossing"));

    tmux.say("/jobs stop 1").sees("has ended (stopped)");
    eventually(|| TcpListener::bind(("127.0.0.1", opened)).is_ok());
    tmux.say("again").sees("Up again.");
    tmux.until("a second address", |tmux| tmux.everything().matches("open at").count() == 2);
    assert!(fetch(opened_port(&tmux)).unwrap().contains("zebra crossing"));
}

#[test]
#[ignore = "needs tmux and the OS sandbox"]
fn a_server_stays_closed_without_a_yes_and_never_takes_a_port_that_is_in_use() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    for flag in ["--auto", "--no-confirm"] {
        let (_server, scratch) = setup(vec![serve(port), Turn::text("It is up.")]);
        let tmux = open(&scratch, (120, 50), &format!("snapcontext chat {flag}"));
        tmux.say("serve it");
        if flag == "--auto" {
            tmux.sees(&format!("/jobs open {port}"));
        } else {
            tmux.sees("[y] yes").press("n");
        }
        tmux.sees(IDLE).say("/jobs open 1").sees("no server in the sandbox has port 1").sees(IDLE);
        assert!(!tmux.screen().contains("open at"));
        tmux.say(&format!("/jobs open {port}")).sees("is taken here");
        assert!(fetch(opened_port(&tmux)).unwrap().contains("zebra crossing"));
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_command_on_the_host_gets_the_terminal_and_the_model_hears_what_it_showed() {
    let ask = "test -t 0 && test -t 1 && stty size\nread -p 'Name? ' name\n\
        echo \"hello $name, ${GIT_EDITOR:-own editor}, ${ANTHROPIC_API_KEY:-no key}\" | tee made.txt";
    for view in ["chat", "tui", "chat --plain"] {
        let (server, scratch) = setup(vec![Turn::text("Heard.")]);
        scratch.write("ask.sh", ask);
        let tmux = Tmux::shell(&scratch, (100, 30));
        tmux.say(&format!("snapcontext {view}"));
        tmux.sees(if view.ends_with("plain") { "\n>" } else { IDLE });
        tmux.say("!!bash ask.sh").sees("30 100").sees("Name?").say("Ada");
        tmux.sees("[exit code 0]").sees("hello Ada, own editor, no key");
        tmux.say("!!echo wai''ting; sleep 600").sees("waiting").press("C-c").sees("SIGINT");
        tmux.say("what did I do?").sees("Heard.");
        assert!(sent(&server, 0).contains("hello Ada"));
        drop(tmux);
        scratch.run(&["revert", "--list"]).says("bash ask.sh");
    }
}

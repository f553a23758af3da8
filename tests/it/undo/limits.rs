//! Overlapping runs, power cuts, and the room that history takes.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::*;
use crate::support::eventually;

#[test]
fn a_run_waits_for_anothers_command_and_claims_none_of_its_changes() {
    let scratch = repository(&[]);
    let start = |line: &str| {
        let call = json!({"command": line}).to_string();
        let mut run = scratch.command(&["tool", "run_command", &call, "--auto"]);
        run.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let mut first =
        start("touch ../began; until [ -e ../go ]; do sleep 0.02; done; echo 1 > first");
    eventually(|| scratch.root.join("../began").exists());
    let mut second = start("echo 2 > second");
    let mut said = BufReader::new(second.stderr.take().unwrap()).lines();
    assert!(said.any(|line| line.unwrap().contains("waiting for a command of another run")));
    scratch.write("../go", "");
    assert!(first.wait().unwrap().success() && second.wait().unwrap().success());
    scratch.run(&["revert", "1"]).exits(0);
    assert_eq!(by_hand(&scratch, "ls"), "second\n");
}

#[test]
#[ignore = "needs strace"]
fn the_saved_copy_is_on_the_disk_before_the_edit_is() {
    let scratch = repository(&[("f", "old\n")]);
    let call = json!({"path": "f", "content": "new\n"}).to_string();
    let mut traced = scratch.program("strace");
    traced.args(["-fy", "-e", "trace=fsync,fdatasync", env!("CARGO_BIN_EXE_snapcontext")]);
    let trace = Ran::from(traced.args(["tool", "write_file", &call, "--auto"]).output().unwrap());
    let (before, _) = trace.stderr.split_once("project/.snapcontext-").unwrap();
    let old = scratch.git(&["rev-parse", "HEAD:f"]);
    for flushed in [old[2..].trim(), &format!("objects/{}>", &old[..2]), "-1.json>", "pending>"] {
        assert!(before.contains(flushed), "{flushed} in {before}");
    }
}

#[test]
fn history_stays_near_its_limit_without_waiting_for_the_hour() {
    let scratch = repository(&[]);
    scratch.configure(json!({"history_megabytes": 1}));
    for _ in 0..8 {
        command(&scratch, "head -c 400000 /dev/urandom > data");
    }
    let sizes = picture(&data(&scratch).join("history/objects"));
    assert_eq!(sizes.values().filter(|(_, content)| content.len() >= 400_000).count(), 2);
    scratch.run(&["revert"]).exits(0);
}

#[test]
fn a_deleted_project_leaves_no_packs_and_in_time_no_history() {
    let mut scratch = repository(&[("a", "old\n")]);
    by_hand(&scratch, "git gc -q; git init -q ../other");
    command(&scratch, "touch b");
    let history = data(&scratch).join("history");
    assert_eq!(fs::read_dir(history.join("borrowed/pack")).unwrap().count(), 0);
    scratch.root.set_file_name("other");
    by_hand(&scratch, "rm -rf ../project");
    scratch.run(&["revert", "--prune"]).exits(0);
    assert!(history.exists());
    by_hand(&scratch, &format!("cd {history:?}; touch -t 202001010000 steps ../project.json"));
    command(&scratch, "touch c; rm -f ../home/.snapcontext/data/other-*/history/pruned");
    assert!(!history.exists());
}

#[test]
fn a_temporary_state_folder_is_announced() {
    let scratch = repository(&[("../tmp/keep", "")]);
    let temporary = scratch.root.with_file_name("tmp").display().to_string();
    let scratch =
        scratch.with_env([("SNAPCONTEXT_HOME", "/proc/none".into()), ("TMPDIR", temporary)]);
    command(&scratch, "touch a").says("/proc/none is not writable");
}

#[test]
fn a_reader_that_has_stalled_cannot_keep_a_run_from_ending() {
    use crate::support::model::{Dialect, ModelServer, Turn};

    let scratch = repository(&[("a", "")]);
    let model = ModelServer::start(Dialect::Chat, vec![Turn::text(&"word ".repeat(100_000))]);
    let mut run = scratch.command(&["say a lot", "--auto", "--json"]);
    let mut run = run.envs(model.env()).stdout(Stdio::piped()).spawn().unwrap();
    let pipe = run.stdout.take().unwrap();
    eventually(|| rustix::io::ioctl_fionread(&pipe).unwrap() > 30_000);
    // SAFETY: the process is this test's child.
    assert_eq!(unsafe { libc::kill(run.id().try_into().unwrap(), libc::SIGTERM) }, 0);
    let run = std::cell::RefCell::new(run);
    eventually(|| run.borrow_mut().try_wait().unwrap().is_some());
}

#[test]
fn a_long_conversation_resumes_from_its_last_compaction_that_stands() {
    use crate::support::model::{Dialect, ModelServer, Turn};

    let scratch = repository(&[("a", "")]);
    let said = |text: &str| json!({"user": [text]});
    let records = [
        json!({"version": 1, "id": "abc", "time": "", "title": "long"}),
        json!({"turn": "first"}),
        json!({"message": said(&"ancient ".repeat(600_000))}),
        json!({"compacted": [said("the standing summary")]}),
        json!({"turn": "second"}),
        json!({"compacted": [said("the rewound summary")]}),
        json!("rewound"),
    ];
    let file = data(&scratch).join("conversations/abc.jsonl");
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, records.map(|it| format!("{it}\n")).concat()).unwrap();
    let model = ModelServer::start(Dialect::Chat, vec![Turn::text("Yes.")]);
    scratch.run_on(&model, &["--continue", "still there?", "--auto"]).never_says("torn");
    let request = model.requests()[0].to_string();
    assert!(request.contains("standing summary"), "{request}");
    assert!(!request.contains("rewound summary") && !request.contains("ancient"));
    assert!(scratch.run(&["history", "export", "--json"]).exits(0).stdout.contains("ancient"));
}

#[test]
#[ignore = "slow"]
fn slow_a_half_sent_request_is_ended() {
    use std::io::{Read, Write};

    let scratch = repository(&[("a", "")]);
    let mut server = scratch.command(&["serve", "--port", "0", "--json"]);
    let mut server = server.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let line = BufReader::new(server.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let address = line.split("http://").nth(1).unwrap().split(['"', '/']).next().unwrap();
    let callers = ["", "GET /health HTTP/1.1\r\nHo"].map(|start| {
        let mut caller = std::net::TcpStream::connect(address).unwrap();
        caller.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
        caller.write_all(start.as_bytes()).unwrap();
        caller
    });
    let ended = callers.map(|mut caller| caller.read_to_end(&mut Vec::new()).is_ok());
    server.kill().unwrap();
    server.wait().unwrap();
    assert_eq!(ended, [true; 2]);
}

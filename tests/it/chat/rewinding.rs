//! Going back, forking, naming, and a second task in a worktree.

use std::fs;

use super::*;
use crate::support::cast::write;

/// Three turns, each of which writes `log.txt` and a file of its own.
fn three_turns() -> (ModelServer, Scratch) {
    let turn = |word: &str| {
        let file = |path: &str| ("write_file", json!({"path": path, "content": word}));
        [Turn::calls([file("log.txt"), file(&format!("{word}.txt"))]), Turn::text("Made.")]
    };
    let script = [&["one", "two", "six"].map(turn).concat()[..], &vec![Turn::text("Ok."); 3]];
    let (server, scratch) = setup(script.concat());
    piped(&scratch, "make one\nmake two\nmake six\n").exits(0);
    (server, scratch)
}

fn go_on(scratch: &Scratch, lines: &str) -> Ran {
    scratch.run_with_input(&["chat", "--auto", "-c"], lines)
}

fn last_sent(server: &ModelServer) -> String {
    sent(server, server.requests().len() - 1)
}

#[test]
fn a_rewind_takes_back_the_files_the_conversation_or_both() {
    for (part, log, remembers) in
        [("both", "one", false), ("files", "one", true), ("conversation", "six", false)]
    {
        let (server, scratch) = three_turns();
        go_on(&scratch, &format!("/rewind 2 {part}\n")).exits(0);
        assert_eq!(scratch.read("log.txt"), log);
        assert_eq!(scratch.root.join("two.txt").exists(), log == "six");
        go_on(&scratch, "and now?\n").exits(0);
        let sent = last_sent(&server);
        assert!(sent.contains("make one"));
        assert_eq!([sent.contains("make two"), sent.contains("make six")], [remembers; 2]);
    }
}

#[test]
fn a_rewind_also_restores_what_a_turn_left_when_only_its_messages_were_undone() {
    let (_server, scratch) = three_turns();
    go_on(&scratch, "/undo conversation\n").exits(0);
    go_on(&scratch, "/rewind 1 both\n").exits(0);
    assert_eq!(scratch.git(&["status", "--short"]), "");
}

#[test]
fn a_rewind_that_cannot_be_whole_changes_nothing() {
    let (server, scratch) = three_turns();
    scratch.write("two.txt", "mine");
    let ran = go_on(&scratch, "/rewind 0\n/rewind 4\n/rewind 1 all\n/rewind 1 both\nhello\n");
    ran.says("are 1 to 3").says("rewind `both`").says("conflict").says("/rewind 1 conversation");
    assert!(scratch.read("log.txt") == "six" && last_sent(&server).contains("make six"));
}

#[test]
fn a_fork_goes_on_apart_and_names_lead_back() {
    let (server, scratch) = three_turns();
    let lines = "/rename Main line\n/fork main LINE\n/fork idea\nonly in the idea\n";
    let ran = go_on(&scratch, lines).exits(0).says("a conversation `main LINE` already");
    ran.says("/resume Main line").says("snapcontext --resume idea");
    scratch.run(&["-r", "main line", "--fork", "--name", "third", "what now"]).exits(0);
    assert!(last_sent(&server).contains("make six") && !last_sent(&server).contains("the idea"));
    let listed = scratch.run(&["history"]).says("[idea] make one").says("[third] make one");
    assert_eq!(listed.stdout.lines().count(), 3);
    scratch.run(&["history", "export", "Main line"]).says("make six").never_says("what now");
    scratch.run(&["history", "search", "third"]).says("[third]").never_says("[idea]");
    scratch.run(&["history", "clear", "--auto"]).says("deleted 3");
    scratch.run(&["--name", "idea", "begin again"]).exits(0);
    scratch.run(&["history"]).says("[idea] begin again");
}

#[test]
#[ignore = "needs tmux"]
fn esc_twice_opens_the_picker_and_the_message_comes_back() {
    let (server, scratch) = three_turns();
    let tmux = open(&scratch, (80, 24), "snapcontext -c");
    tmux.press("Escape").sees("Press Esc again").press("Escape").sees("› #3 make six  2 files");
    tmux.press("Down Enter").sees("Go back to before #2 make two").say("fork");
    tmux.sees("now the fork").sees("back before turn 2").write(" again").sees("> make two again");
    tmux.press("Enter").sees("Ok.").sees(IDLE);
    assert!(!last_sent(&server).contains("make six") && scratch.read("log.txt") == "six");
    assert_eq!(scratch.run(&["history", "search", "make six"]).stdout.lines().count(), 1);
    tmux.say("/rewind 1").sees("› Files and conversation").press("Enter").sees("Restored");
    assert_eq!(scratch.git(&["status", "--short"]), "");
}

#[test]
fn a_worktree_holds_a_second_task_under_the_projects_rules_and_trust() {
    let read = Turn::call("read_file", json!({"path": "notes.txt"}));
    let (server, scratch) = setup(vec![read, fix(), Turn::text("Fixed."), Turn::text("Again.")]);
    scratch.write("shop/cart.py", "my work in progress\n");
    scratch.write(".snapcontext/config.json", r#"{"run_hooks": false}"#);
    scratch.run(&["trust"]).exits(0);
    scratch.run(&["permissions", "deny", "read_file", "notes.txt"]).exits(0);
    let ran = scratch.run(&["--worktree", "fix/total", "fix the cart total", "--auto"]);
    ran.says("other commands need --worktree fix/total").never_says("not trusted");
    let beside = "../project.worktrees/fix-total";
    assert_eq!(scratch.read(&format!("{beside}/shop/cart.py")), CART.replace(" - 1", ""));
    assert_eq!(scratch.read("shop/cart.py"), "my work in progress\n");
    assert_eq!(scratch.git(&["-C", beside, "branch", "--show-current"]), "fix/total\n");
    assert_eq!(scratch.git(&["branch", "--show-current"]), "main\n");
    assert!(!sent(&server, 2).contains("zebra"));

    let ran = scratch.run_with_input(&["chat", "-w", "fix/total", "-c"], "and?\n").exits(0);
    ran.says("snapcontext --worktree fix/total --resume ").never_says("Made the worktree");
    scratch.run(&["revert", "--worktree", "fix/total"]).exits(0);
    assert_eq!(scratch.read(&format!("{beside}/shop/cart.py")), CART);
}

#[test]
fn a_worktree_is_named_unasked_and_refused_where_it_cannot_be() {
    let (_server, scratch) = setup(vec![Turn::text("Fine.")]);
    scratch.run(&["--worktree", "how is it"]).exits(0).says("project.worktrees/task-");
    scratch.run(&["history", "--worktree", "typo"]).exits(2).says("no worktree `typo`");
    scratch.run(&["--worktree=../out", "do it"]).exits(2).says("cannot name a worktree");
    scratch.run(&["--worktree", "main", "do it"]).exits(1).says("cannot make the worktree");
    scratch.write("../project.worktrees/mine/kept.txt", "kept");
    scratch.run(&["--worktree", "mine", "do it"]).exits(2).says("is no worktree of this");
    scratch.git(&["config", "filter.own.smudge", "touch ran"]);
    scratch.run(&["--worktree", "other", "do it"]).exits(1).says("would run a program");
    assert_eq!(fs::read_dir(scratch.root.with_extension("worktrees")).unwrap().count(), 2);
    Scratch::new(&[("a", "")]).run(&["-w", "x", "do it"]).exits(2).says("not in a git repository");
}

#[test]
fn a_commits_subject_ends_where_a_thought_does() {
    let (_server, scratch) = setup(vec![write("a.txt", "a"), Turn::text("Made.")]);
    let task = "make a file for the notes of the release so that nobody has to look in the log";
    scratch.run(&[task, "--auto", "--git-commit"]).exits(0);
    let message = scratch.git(&["log", "-1", "--format=%B"]);
    let start = format!("step: make a file for the notes of the release\n\n{task}\n");
    assert!(message.starts_with(&start), "{message}");
}

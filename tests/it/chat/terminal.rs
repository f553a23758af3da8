use std::time::{Duration, Instant};
use std::{fs, thread};

use super::*;

const SIZE: (u16, u16) = (80, 24);

/// The process that the shell has started.
fn child(tmux: &Tmux) -> String {
    let shell = tmux.show("#{pane_pid}");
    fs::read_to_string(format!("/proc/{shell}/task/{shell}/children")).unwrap().trim().to_owned()
}

#[track_caller]
fn is_restored(tmux: &Tmux) {
    let modes = "#{alternate_on} #{mouse_any_flag} #{cursor_flag} #{pane_current_command}";
    tmux.until("the shell, with its modes", |tmux| tmux.show(modes) == "0 0 1 bash");
}

#[test]
#[ignore = "needs tmux"]
fn the_terminal_is_restored_after_exit_and_signals() {
    let (_server, scratch) = setup(Vec::new());
    // A shell would put the modes right itself, so `sh -c` looks at them first.
    let check =
        "a=$(stty -g); snapcontext $0; echo code $?; [ $a = $(stty -g) ] && echo same modes";
    scratch.write("check", check.replace("$0", "$1"));
    let tmux = Tmux::shell(&scratch, SIZE);
    for view in ["chat", "--tui"] {
        tmux.say(&format!("clear; sh check {view}"))
            .sees(IDLE)
            .press("C-c")
            .sees("again")
            .press("C-c");
        is_restored(tmux.sees("code 0").sees("same modes"));

        for signal in ["TERM", "QUIT"] {
            tmux.say(&format!("clear; sh check {view}")).sees(IDLE);
            let script = child(&tmux);
            let pid = fs::read_to_string(format!("/proc/{script}/task/{script}/children")).unwrap();
            scratch.program("sh").args(["-c", &format!("kill -{signal} {pid}")]).status().unwrap();
            is_restored(tmux.sees("code 130").sees("same modes"));
        }
    }
}

#[test]
#[ignore = "needs tmux"]
fn ctrl_z_gives_the_shell_back_and_fg_keeps_the_draft() {
    let (_server, scratch) = setup(Vec::new());
    let tmux = Tmux::shell(&scratch, SIZE);
    for view in ["chat", "tui"] {
        tmux.say(&format!("clear; snapcontext {view}")).sees(IDLE).write("half").sees("> half");
        is_restored(tmux.press("C-z").sees("Stopped"));
        tmux.say("echo $((6 * 7))")
            .sees("42")
            .say("fg")
            .sees("> half")
            .write(" done")
            .sees("> half done");
        is_restored(tmux.press("C-u C-d"));
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_closed_terminal_ends_the_process() {
    let (_server, scratch) = setup(vec![fix().saying("Let me see").stall()]);
    let tmux = open(&scratch, SIZE, "snapcontext --tui");
    let pid = child(tmux.say("hello").sees("Let me see"));
    tmux.run(&["respawn-pane", "-k"]);
    let is_alive =
        || fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|it| !it.contains(") Z"));
    tmux.until("the process to end", |_| !is_alive());
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_that_closes_without_a_signal_ends_it_too() {
    let (_server, scratch) = setup(Vec::new());
    for view in ["chat", "tui"] {
        let mut terminal = crate::support::terminal::Terminal::run(scratch.command(&[view]));
        terminal.sees("Describe");
        let (mut child, closed) = (terminal.close(), Instant::now());
        while child.try_wait().unwrap().is_none() {
            if closed.elapsed() > Duration::from_secs(60) {
                child.kill().unwrap();
                panic!("{view} is still running");
            }
            thread::sleep(Duration::from_millis(20));
        }
    }
}

#[test]
#[ignore = "needs tmux"]
fn escape_sequences_are_shown_and_not_obeyed() {
    let hostile = "\x1b]2;taken\x07\x1b[?1049h\u{9b}2J";
    let write = json!({"path": "a.txt", "content": format!("{hostile}\r[y] yes\n")});
    let reply = Turn::text(&format!("{hostile} &#27;[31m\n```sh\necho '{hostile}'\n```\nDone."));
    let (_server, scratch) = setup(vec![Turn::call("write_file", write), reply]);
    let tmux = open(&scratch, (120, 40), "snapcontext");
    tmux.say("go").sees("Edit a.txt?").press("y").sees("Done.").sees(IDLE).say("/read a.txt");
    tmux.until("four inert copies", |it| it.screen().matches(r"\u{1b}]2;taken\u{7}").count() == 4);
    assert!(tmux.screen().contains(r"\u{1b}[31m"));
    assert!(tmux.show("#{alternate_on}") == "0" && tmux.show("#{pane_title}") != "taken");
}

#[test]
#[ignore = "needs tmux"]
fn wide_characters_work_in_tiny_windows_without_colour() {
    let reply = Turn::text(&format!(
        "{} 🎉\n\n| a | b |\n|-|-|\n| 表 | `x` |\n\n終わり",
        "日本語の文章".repeat(8)
    ));
    let (server, scratch) = setup(vec![fix(), reply]);
    let tmux = open(&scratch, (40, 20), "NO_COLOR=1 snapcontext");
    tmux.write("cart total 日本🎉語").sees("語").press("Left BSpace");
    tmux.until("the cursor", |tmux| tmux.show("#{cursor_x}") == "17").press("Enter");
    tmux.sees("[y] yes").press("y").sees("終わり").sees(IDLE);
    assert!(sent(&server, 0).contains("cart total 日本語"));
    let colour = regex::Regex::new(r"\x1b\[([0-9]+;)*[349][0-8]m").unwrap();
    for _ in ["inline", "full screen"] {
        assert!(!colour.is_match(&tmux.run(&["capture-pane", "-p", "-e", "-S", "-"])));
        for size in [(1, 1), (3, 2), (130, 3), (40, 20)] {
            tmux.resize(size).write("語").press("PageUp PageDown");
        }
        tmux.sees("> 語語語語").press("C-u C-t").sees(IDLE);
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_dumb_terminal_gets_lines_and_numbered_choices() {
    let (_server, scratch) =
        setup(vec![fix().saying("Let me see").stall(), fix(), Turn::text("Fixed.")]);
    let tmux = Tmux::shell(&scratch, (100, 40));
    let raw = scratch.home.join("raw");
    tmux.say("TERM=dumb snapcontext").sees("\n>");
    tmux.run(&["pipe-pane", &format!("cat > {}", raw.display())]);
    tmux.say("fix the cart total").sees("Let me see").press("C-c").sees("interrupted");
    tmux.say("again").sees("1. Yes").sees("Choose 1 to").say("1").sees("changed: shop/cart.py");
    tmux.until("the recording", |_| {
        fs::read_to_string(&raw).is_ok_and(|it| it.contains("changed:"))
    });
    assert!(!fs::read_to_string(&raw).unwrap().contains('\x1b'));
}

#[cfg(unix)]
#[test]
fn a_terminal_that_answers_nothing_is_asked_nothing_and_never_cleared() {
    let queries =
        regex::Regex::new(r"\x1b\[[?>]?[0-9]*[nc]|\x1b\[\?u|\$p|\x1b\][0-9;]+\?").unwrap();
    // The full screen clears its own, alternate screen as it opens.
    for (view, clears) in [("chat", 0), ("tui", 1)] {
        let reply = format!("{}Finished.", "- item\n".repeat(100));
        let (_server, scratch) = setup(vec![Turn::text(&reply).in_pieces(40, 1)]);
        let mut terminal = crate::support::terminal::Terminal::run(scratch.command(&[view]));
        terminal.sees("Describe").write("hello\r").sees("Finished.").write("\x04");
        let shown = terminal.finish();
        assert!(!queries.is_match(&shown), "{shown:?}");
        assert_eq!(shown.matches("\x1b[2J").chain(shown.matches("\x1b[3J")).count(), clears);
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_reader_who_scrolled_up_stays_there_as_a_reply_arrives() {
    let (_server, scratch, release) = held(vec![Turn::text(&"- item\n".repeat(100))]);
    let tmux = open(&scratch, SIZE, "snapcontext --tui");
    tmux.say("/help").sees("Ctrl-D").say("hello").sees("Thinking");
    tmux.press("PageUp PageUp").sees("more below");
    let top = || tmux.screen().lines().take(10).collect::<String>();
    let before = tmux.press("PageUp PageUp PageUp").sees("> /help").screen();
    release.send(()).unwrap();
    tmux.sees(IDLE);
    assert_eq!(top(), before.lines().take(10).collect::<String>());
    tmux.press("C-End").sees("item");
}

/// Interrupts each kind of wait with each key, and returns how long each took to stop.
fn interrupt_each_wait() -> Vec<Duration> {
    let mut times = Vec::new();
    let stubborn = json!({"command": "trap '' INT TERM; touch started; sleep 600"});
    let later = json!({"path": "later.txt", "content": ""});
    for (turn, sign) in [
        (fix().saying("Let me see").stall(), "Let me see"),
        (Turn::calls([("run_command", stubborn), ("write_file", later)]), ""),
        (Turn::status(429, &[("retry-after", "50")], "{}"), "retry 1"),
    ] {
        let time_to_stop = |key: &str| {
            let (_server, scratch) = setup(vec![turn.clone(), Turn::text("Going on.")]);
            let tmux = open(&scratch, SIZE, "snapcontext --no-confirm");
            let has_begun = |_: &Tmux| !sign.is_empty() || scratch.root.join("started").exists();
            tmux.say("wait").sees(sign).until("the command", has_begun);
            let pressed = Instant::now();
            tmux.press(key).sees("Interrupted.").sees(IDLE);
            let took = pressed.elapsed();
            tmux.say("next").sees("Going on.");
            assert!(!scratch.root.join("later.txt").exists());
            took
        };
        times.extend(["Escape", "C-c"].map(time_to_stop));
    }
    times
}

#[test]
#[ignore = "needs tmux and the OS sandbox"]
fn a_stream_a_stubborn_command_and_a_retry_wait_stop_and_the_chat_goes_on() {
    interrupt_each_wait();
}

#[test]
#[ignore = "needs tmux, the OS sandbox and an idle machine"]
fn slow_deadline_an_interrupt_takes_under_a_second() {
    let times = interrupt_each_wait();
    assert!(times.iter().all(|took| *took < Duration::from_secs(1)), "{times:?}");
}

#[test]
#[ignore = "needs tmux"]
fn an_idle_chat_uses_no_cpu() {
    let (_server, scratch) = setup(vec![Turn::text("Hello.")]);
    let tmux = open(&scratch, SIZE, "snapcontext --tui");
    let pid = child(tmux.say("hello").sees("Hello.").sees(IDLE));
    let nanoseconds = || -> u64 {
        let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
        let times = threads.flat_map(|it| fs::read_to_string(it.path().join("schedstat")));
        times.map(|it| it.split(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    };
    tmux.until("a second in which no thread runs", |_| {
        let before = nanoseconds();
        thread::sleep(Duration::from_secs(1));
        before > 0 && nanoseconds() == before
    });
}

#[test]
#[ignore = "needs tmux"]
fn a_diff_of_ten_thousand_lines_is_folded_and_can_be_read_to_its_end() {
    let content: String = (1..=10_000).map(|line| format!("row {line}.\n")).collect();
    let (_server, scratch) =
        setup(vec![Turn::call("write_file", json!({"path": "big.txt", "content": content}))]);
    let tmux = open(&scratch, SIZE, "snapcontext");
    tmux.say("go").sees("more lines (Ctrl-O shows them)").sees("[y] yes");
    tmux.press("C-o").sees("row 1.").press("End").sees("row 10000.").press("q").sees("[y] yes");
    assert!(!scratch.root.join("big.txt").exists());
}

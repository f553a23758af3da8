//! The small things that people expect from other agents' chats.

use serde_json::Value;

use super::*;

const SIZE: (u16, u16) = (80, 24);

fn new_file(path: &str) -> (&'static str, Value) {
    ("write_file", json!({"path": path, "content": "x\n"}))
}

#[test]
#[ignore = "needs tmux"]
fn a_chat_without_a_key_sets_one_up_and_never_shows_it() {
    let server = ModelServer::start(Dialect::Anthropic, vec![Turn::text("Hello there."); 2]);
    let address = server.env().into_iter().filter(|(_, value)| value.starts_with("http"));
    let scratch = Scratch::repository(&[("a.py", "")]).with_env(address);
    let tmux = Tmux::shell(&scratch, (80, 60));
    tmux.say("snapcontext").sees("› Set one up now").press("Enter").sees("Provider:");
    tmux.say("nobody").sees("no provider was set up").sees(IDLE).say("/login");
    tmux.until("the question", |tmux| tmux.screen().trim_end().ends_with("Provider:"));
    tmux.say("anthropic").sees("API key for").say(ModelServer::KEY).sees("Model [").press("Enter");
    tmux.sees("The model is anthropic/").sees(IDLE).say("greetings").sees("Hello there.");
    assert!(!tmux.everything().contains(ModelServer::KEY));
}

#[test]
fn model_lists_the_catalogue_and_refuses_a_name_that_the_service_lacks() {
    let server = ModelServer::start(Dialect::Anthropic, vec![Turn::text("Ok."); 3]);
    let scratch = project(&server);
    piped(&scratch, "/model\n\n").says("in use").says("anthropic/claude-haiku").says("$");
    let ran = piped(&scratch, "/model sonnet\nhello\n").exits(0);
    ran.says("does not know the model sonnet").says("did you mean claude-sonnet-");

    // One that the catalogue lacks and the service has is taken.
    let server =
        ModelServer::start(Dialect::Anthropic, vec![Turn::text("Ok."); 2]).serving("brand-new");
    piped(&project(&server), "/model brand-new\nhello\n").exits(0).says("is anthropic/brand-new");
}

#[test]
fn init_status_export_and_a_focused_compaction() {
    let write = Turn::call("write_file", json!({"path": "CLAUDE.md", "content": "Use tabs.\n"}));
    let (server, scratch) = setup([vec![write], vec![Turn::text("Written."); 4]].concat());
    let lines = "/rename first\n/init\n/status\n/init\n/compact the tabs\n/export ~/out.md\n/export notes.txt\n";
    let ran = piped(&scratch, lines).exits(1).says("on main").says("conversation  first (");
    ran.says("instructions  CLAUDE.md").says("from ANTHROPIC_API_KEY").says("cannot write");
    assert!(
        sent(&server, 0).contains("Python (1 files)")
            && sent(&server, 2).contains("Check CLAUDE.md")
    );
    assert!(server.requests()[3]["system"].to_string().contains("above all: the tabs"));
    assert!(scratch.read("../home/out.md").contains("## SnapContext\n\nWritten."));
    assert_eq!(scratch.read("notes.txt"), "zebra crossing\n");
}

#[test]
fn permissions_are_listed_saved_and_removed_and_hold_at_once() {
    let (_server, scratch) = setup(vec![fix(), Turn::text("Refused."), fix(), Turn::text("Ok.")]);
    let lines = "/permissions deny edit_fle\n/permissions deny edit_file shop/**\n\
        /permissions ask run_command \"git push\"\n/permissions\nfix the cart total\n";
    let ran = piped(&scratch, lines).says("did you mean `edit_file`?");
    ran.says(" 2  ask run_command \"git push\" (this project)").says("forbids this");
    assert_eq!(scratch.read("shop/cart.py"), CART);
    piped(&scratch, "/permissions remove\n1\nfix the cart total\n").says("Removed: deny");
    assert_ne!(scratch.read("shop/cart.py"), CART);
}

#[test]
#[ignore = "needs the OS sandbox"]
fn a_path_that_is_denied_midway_is_kept_from_commands_too() {
    let (_server, scratch) = setup(vec![]);
    let read = "!python3 -c 'print(open(\"notes.txt\").read())'";
    let lines = format!("{read}\n/permissions deny read_file notes.txt\n{read}\n");
    assert_eq!(piped(&scratch, &lines).stdout.matches("zebra").count(), 1);
}

#[test]
fn short_flags_print_continue_and_choose_the_model() {
    let (server, scratch) = setup(vec![Turn::text("Ok."); 3]);
    scratch.run(&["-m", "other", "-p", "which"]).exits(3).says("does not know the model other");
    scratch.run_with_input(&["-p", "explain this"], "a piped log").exits(0).never_says("not read");
    scratch.run(&["-c", "-p", "status"]).exits(0);
    scratch.run_with_input(&["-p"], "only piped").exits(0);
    let last = server.requests().len() - 1;
    let continued = sent(&server, last - 1);
    assert!(["explain this", "a piped log", "status"].iter().all(|it| continued.contains(it)));
    assert!(sent(&server, last).contains("only piped") && !sent(&server, last).contains("explain"));
}

#[test]
#[cfg(unix)]
fn people_get_local_times_and_programs_utc() {
    let (_server, scratch) = setup(vec![fix(), Turn::text("Fixed.")]);
    let scratch = scratch.with_env([("TZ", "XYZ-5:30")]);
    piped(&scratch, "fix the cart total\n").exits(0);
    let listed = scratch.run(&["history", "--json"]).stdout;
    let stamp = regex::Regex::new(r"T(\d\d):(\d\d):\d\dZ").unwrap();
    let (_, [hour, minute]) = stamp.captures(&listed).unwrap().extract();
    let minutes = hour.parse::<u32>().unwrap() * 60 + minute.parse::<u32>().unwrap() + 330;
    let local = format!(" {:02}:{:02}", minutes / 60 % 24, minutes % 60);
    scratch.run(&["history"]).says(&local);
    scratch.run(&["history", "export"]).says(&local);
    piped(&scratch, "/history\n").says(&local);
    assert!(!stamp.is_match(&scratch.run(&["revert", "--list"]).says("edit_file").stdout));
}

#[test]
#[ignore = "needs tmux"]
fn a_no_cancels_the_batch_and_one_key_accepts_all_edits() {
    let batch = Turn::calls(["a", "b"].map(new_file));
    let (server, scratch) =
        setup(vec![batch.clone(), Turn::text("Stopped."), batch, Turn::text("Made.")]);
    let tmux = open(&scratch, SIZE, "snapcontext");
    tmux.say("make two").sees("Edit a?").press("n").sees("Stopped.").sees(IDLE);
    assert!(!scratch.root.join("b").exists() && sent(&server, 1).contains("was refused"));
    tmux.say("again").sees("[e] accept all edits").press("e").sees("Made.").sees("accept edits ·");
    assert!(scratch.root.join("a").exists() && scratch.root.join("b").exists());
}

#[test]
#[ignore = "needs tmux"]
fn a_wide_table_keeps_its_columns() {
    let table = "| Option | Cost | Why |\n|---|---|---|\n\
        | Keep the cache in memory | low | It is lost at each restart of the server, and nobody minds |\n\
        | Redis | high | Shared |\n";
    let (_server, scratch) = setup(vec![Turn::text(table).in_pieces(9, 1)]);
    let tmux = open(&scratch, (60, 24), "snapcontext");
    let screen = tmux.say("compare").sees("Shared").sees(IDLE).screen();
    let column = |word: &str| screen.lines().find_map(|line| line.find(word));
    assert!(column("Why") == column("It is lost") && column("Why") == column("Shared"), "{screen}");
    assert!(screen.contains("minds") && !screen.contains("Why: "), "{screen}");
}

#[test]
#[ignore = "needs tmux"]
fn vi_keys_edit_the_message_and_esc_still_interrupts() {
    let (server, scratch) = setup(vec![Turn::text("Hm, well").stall()]);
    let tmux = open(&scratch, SIZE, "snapcontext --vim");
    tmux.write("one two three").press("Escape").sees("-- NORMAL --").write("0dwcwsix");
    tmux.press("Escape").sees("-- NORMAL --").write("$x").sees("> six thre\n").press("Enter");
    tmux.sees("Writing").press("Escape").sees("Interrupted.").say("/vim").sees("usual keys");
    assert!(sent(&server, 0).contains("six thre"));
}

#[test]
#[ignore = "needs tmux"]
fn copy_reaches_the_terminals_clipboard() {
    let (_server, scratch) = setup(vec![Turn::text("Run:\n\n- this\n  ```sh\n  make é\n  ```")]);
    let tmux = open(&scratch, SIZE, "snapcontext");
    tmux.say("how").sees("make é").sees(IDLE).say("/copy code").sees("Copied 1 line");
    assert_eq!(tmux.run(&["show-buffer"]), "make é");
    tmux.press("C-v").sees("the clipboard cannot be read here").press("C-d").sees("To go on");

    // As over SSH, where only the terminal itself can be asked.
    tmux.run(&["set", "-s", "set-clipboard", "on"]);
    tmux.say("clear; TMUX= snapcontext -c").sees(IDLE).say("/copy").sees("Sent to the terminal");
    tmux.until("the text", |tmux| tmux.run(&["show-buffer"]).starts_with("Run:"));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs tmux, Xvfb and xclip"]
fn the_desktops_clipboard_takes_a_reply_and_gives_an_image() {
    use std::io::{BufRead, BufReader};
    use std::process::{Child, Stdio};

    use base64::Engine;

    struct Display(Child);
    impl Drop for Display {
        fn drop(&mut self) {
            let _ = self.0.kill().and_then(|()| self.0.wait());
        }
    }

    let (server, scratch) = setup(vec![Turn::text("A dot.")]);
    let mut xvfb = scratch.program("Xvfb");
    xvfb.args(["-displayfd", "1", "-noreset"]).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut display = Display(xvfb.spawn().unwrap());
    let number = BufReader::new(display.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let scratch = scratch.with_env([("DISPLAY", format!(":{number}"))]);
    let png = base64::engine::general_purpose::STANDARD.decode(images::PNG).unwrap();
    scratch.write("../dot.png", png);
    let copy = "xclip -selection clipboard -t image/png ../dot.png; snapcontext";
    let tmux = open(&scratch, SIZE, copy);
    tmux.write("what is ").press("C-v").sees("/pasted-").press("Enter").sees("A dot.").sees(IDLE);
    assert!(sent(&server, 0).contains(images::PNG));
    tmux.say("/copy").sees("Copied 1 line").press("C-v").sees("holds no image");
    let pasted = scratch.program("xclip").args(["-selection", "clipboard", "-o"]).output();
    assert_eq!(pasted.unwrap().stdout, b"A dot.");
}

#[test]
#[cfg(unix)]
fn a_turn_that_ends_while_the_user_is_away_notifies() {
    let (_server, scratch, release) = held(vec![Turn::text("Done at last.")]);
    let mut command = scratch.command(&["chat", "--notify-seconds", "1", "take your time"]);
    command.env("TERM_PROGRAM", "ghostty");
    let mut terminal = crate::support::terminal::Terminal::run(command);
    terminal.sees("take your time");
    std::thread::sleep(std::time::Duration::from_millis(1100));
    release.send(()).unwrap();
    terminal.sees("\x1b]9;SnapContext in project: The turn has ended.\x07").write("\x04");
    terminal.finish();
}

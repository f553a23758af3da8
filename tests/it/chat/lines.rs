//! Typing where the terminal is read a line at a time: the plain chat, and a run's questions.

use super::*;
use crate::support::terminal::Terminal;

#[test]
fn what_was_typed_before_a_runs_question_does_not_answer_it() {
    for early in ["y\n", "y"] {
        let (_server, scratch, release) = held(vec![fix(), Turn::text("Declined.")]);
        let mut terminal = Terminal::run(scratch.command(&["fix the cart total"]));
        terminal.sees("context: ").write(early);
        release.send(()).unwrap();
        terminal.sees("does not answer it").sees("[n]o").write("\nn\n");
        terminal.finish();
        assert_eq!(scratch.read("shop/cart.py"), CART);
    }
}

#[test]
fn what_was_typed_before_a_numbered_question_is_kept_for_the_next_message() {
    let (server, scratch, release) =
        held(vec![fix(), Turn::text("Declined."), Turn::text("Next.")]);
    let mut terminal = Terminal::run(scratch.command(&["chat", "--plain", "fix the cart total"]));
    terminal.sees("context: ").write("yes\nand use");
    release.send(()).unwrap();
    terminal.sees("Choose 1 to").write("2\n").sees("Not sent yet: 2 lines").sees("> ");
    terminal.write(" tabs\n").sees("Next.").sees("> ").write("/exit\n");
    terminal.finish();
    assert_eq!(scratch.read("shop/cart.py"), CART);
    assert!(sent(&server, 2).contains(r"yes\nand use tabs"));
}

#[test]
#[ignore = "needs tmux"]
fn a_paste_into_the_plain_chat_is_one_unsent_message_that_can_be_dropped() {
    let (server, scratch) = setup(vec![Turn::text("Got it.")]);
    let tmux = Tmux::shell(&scratch, (80, 24));
    tmux.say("snapcontext --plain").sees("\n>");
    tmux.paste("wrong\npaste\n", "-d").sees("Not sent yet: 2 lines").press("C-c").sees("Dropped.");
    let text: String = (0..1000).map(|line| format!("line {line} 日本\n")).collect();
    tmux.paste(&text, "-d").sees("Not sent yet: 1000 lines");
    assert_eq!(server.requests().len(), 0);
    tmux.say("why?").sees("Got it.");
    assert!(sent(&server, 0).contains(&json!(format!("{text}why?")).to_string()));
}

use super::*;

const SIZE: (u16, u16) = (80, 24);

#[test]
#[ignore = "needs tmux"]
fn a_task_is_approved_undone_and_resumed() {
    let (server, scratch) =
        setup(vec![Turn::text("Hello there."), fix(), Turn::text("Fixed."), Turn::text("Back.")]);
    let tmux = open(&scratch, SIZE, "snapcontext");
    tmux.say("greetings").sees("Hello there.").sees(IDLE);
    tmux.say("fix the cart total").sees("Edit shop/cart.py?").sees("12 +");
    assert_eq!(scratch.read("shop/cart.py"), CART);
    tmux.press("y").sees("Fixed.").sees(IDLE);
    assert!(!scratch.read("shop/cart.py").contains("- 1"));
    tmux.say("/undo").sees("Restored shop/cart.py").sees(IDLE).press("C-d").sees("To go on:");
    assert_eq!(scratch.read("shop/cart.py"), CART);

    tmux.say("clear; snapcontext --resume").sees("Resume a conversation").sees("› greetings");
    tmux.say("gree").sees("Resumed").sees("Hello there.").sees(IDLE).say("again").sees("Back.");
    assert!(sent(&server, 3).contains("Hello there.") && !sent(&server, 3).contains("Fixed."));
}

#[test]
#[ignore = "needs tmux"]
fn an_edit_is_taken_by_hunk_or_declined_with_a_reason() {
    let both = CART.replace("class Cart:", "class Basket:").replace(" - 1", "");
    let write = Turn::call("write_file", json!({"path": "shop/cart.py", "content": both}));
    let (server, scratch) = setup(vec![write.clone(), write, Turn::text("Done.")]);
    scratch.write("shop/cart.py", CART.replace('\n', "\r\n"));
    let tmux = open(&scratch, SIZE, "snapcontext");
    tmux.say("fix the cart total").sees("[h] hunk by hunk").press("h").sees("hunk 1 of 2");
    tmux.press("n").sees("hunk 2 of 2").press("y").sees("✓ write_file").sees("Edit shop/cart.py?");
    tmux.press("r").sees("Why not").say("keep the name").sees("Done.");
    assert_eq!(scratch.read("shop/cart.py"), CART.replace(" - 1", "").replace('\n', "\r\n"));
    assert!(
        sent(&server, 1).contains("declined this") && sent(&server, 2).contains("keep the name")
    );
}

#[test]
#[ignore = "needs tmux"]
fn keys_in_flight_do_not_answer_and_the_draft_is_kept() {
    let (_server, scratch, release) = held(vec![fix(), Turn::text("Declined.")]);
    let tmux = open(&scratch, SIZE, "snapcontext");
    tmux.say("fix the cart total").sees("Thinking").write("y").sees("> y");
    release.send(()).unwrap();
    tmux.until("the diff", |tmux| tmux.write("y").screen().contains("12 +"));
    tmux.write("ay nay").sees("Edit shop/cart.py?");
    assert_eq!(scratch.read("shop/cart.py"), CART);
    tmux.press("n").sees("Declined.").sees("yay nay");
}

#[test]
#[ignore = "needs tmux"]
fn typing_steers_the_next_step_and_a_command_waits_for_the_end() {
    let read = Turn::call("read_file", json!({"path": "notes.txt"}));
    let (server, scratch, release) = held(vec![read, Turn::text("Steered.")]);
    let tmux = open(&scratch, SIZE, "snapcontext");
    tmux.say("look").sees("Thinking").say("use tabs").sees("queued: use tabs");
    tmux.say("/cost").sees("queued: /cost");
    release.send(()).unwrap();
    tmux.sees("Steered.").sees("2 request(s)").loses("queued");
    assert!(sent(&server, 1).contains("use tabs"));
}

#[test]
#[ignore = "needs tmux"]
fn esc_interrupts_a_stream_or_a_question_and_the_conversation_goes_on() {
    let two_calls =
        Turn::calls(["a", "b"].map(|it| ("write_file", json!({"path": it, "content": ""}))));
    let (server, scratch) =
        setup(vec![fix().saying("Let me see").stall(), two_calls, Turn::text("Going on.")]);
    let tmux = open(&scratch, SIZE, "snapcontext");
    tmux.say("first task").sees("Let me see").say("too late").sees("queued: too late");
    tmux.press("Escape").sees("Interrupted.").sees("> too late").loses("Esc interrupts");
    tmux.press("Enter").sees("Edit a?").press("Escape").loses("Edit a?").sees(IDLE);
    tmux.say("third").sees("Going on.");
    assert!(sent(&server, 2).contains("first task") && sent(&server, 2).contains("too late"));
    assert!(!scratch.root.join("a").exists() && !scratch.root.join("b").exists());
}

#[test]
#[ignore = "needs tmux and the OS sandbox"]
fn ctrl_c_stops_a_command_and_the_sandbox_still_works() {
    let sleep = Turn::call("run_command", json!({"command": "touch started; sleep 600"}));
    let (_server, scratch) = setup(vec![sleep]);
    let tmux = open(&scratch, SIZE, "snapcontext");
    tmux.say("wait").until("the command", |_| scratch.root.join("started").exists());
    tmux.press("C-c").sees("Interrupted.").sees(IDLE).say("!touch b; echo $((6 * 7))").sees("42");
}

#[test]
#[ignore = "needs tmux"]
fn five_thousand_pasted_lines_are_one_unsent_draft_with_or_without_brackets() {
    let (server, scratch) = setup(vec![Turn::text("Got one."), Turn::text("Got two.")]);
    let text: String = (0..5000).map(|line| format!("line\t{line} 日本\n")).collect();
    let tmux = open(&scratch, SIZE, "snapcontext");
    for (request, flags, shown, reply) in
        [(0, "-p", "5000 lines]", "Got one."), (1, "-d", " lines]", "Got two.")]
    {
        tmux.paste(&text, flags).sees(shown).write("END").sees("END");
        assert_eq!(server.requests().len(), request);
        tmux.press("C-j")
            .write("a\\")
            .sees("a\\")
            .press("Enter")
            .loses("a\\")
            .say("b")
            .sees(reply)
            .sees(IDLE);
        let whole = json!(format!("{text}END\na\nb")).to_string();
        assert_eq!(sent(&server, request).matches(&whole).count(), request + 1);
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_long_reply_and_resizes_duplicate_nothing_and_code_copies_whole() {
    let code = format!("print('{}')", "wide ".repeat(30));
    let items: String = (0..150).map(|item| format!("- item {item}.\n")).collect();
    let reply =
        Turn::text(&format!("{items}\n```python\n{code}\n```\n\nThe end.")).in_pieces(40, 1);
    let (_server, scratch) = setup(vec![reply]);
    let tmux = open(&scratch, SIZE, "echo before-$((6 * 7)); snapcontext");
    tmux.say("list").sees("The end.").sees(IDLE);
    tmux.write(&format!("DRAFT {}FIN", "word ".repeat(20))).sees("FIN");
    for size in [(40, 24), (120, 40), (60, 12), SIZE] {
        tmux.resize(size).write("!").sees("context");
    }
    let all = tmux.sees("FIN!!!!").everything();
    for part in ["before-42", "item 0.", "item 75.", "item 149.", "The end.", "DRAFT", "untested"] {
        assert_eq!(all.matches(part).count(), 1, "{part} in:\n{all}");
    }
    assert!(all.lines().any(|line| line.trim_end() == code), "{all}");
}

#[test]
#[ignore = "needs tmux"]
fn completion_history_search_and_the_editor_fill_the_draft() {
    let (server, scratch) = setup(vec![Turn::text("One."), Turn::text("Two.")]);
    let tmux = open(&scratch, SIZE, "EDITOR='sed -i s/explain/describe/' snapcontext");
    tmux.write("explain @nts")
        .sees("› notes.txt")
        .press("Tab")
        .write("@cacou")
        .sees("› Cart.count");
    tmux.press("Tab")
        .sees("@notes.txt @shop/cart.py::Cart.count")
        .press("Enter")
        .sees("One.")
        .sees(IDLE);
    assert!(
        sent(&server, 0).contains("zebra") && sent(&server, 0).contains("attached shop/cart.py")
    );
    tmux.write("/cos")
        .sees("› /cost")
        .press("Tab")
        .sees("> /cost")
        .press("Enter")
        .sees("1 request(s)");
    tmux.press("Up Up")
        .loses(IDLE)
        .press("C-g")
        .sees("> describe @notes.txt")
        .press("Enter")
        .sees("Two.");

    tmux.sees(IDLE).press("C-d").sees("To go on").say("clear; snapcontext").sees(IDLE);
    tmux.press("C-r").sees("Earlier messages").write("expl").sees("› explain").press("Enter");
    tmux.loses("Earlier messages").sees("> explain @notes.txt");
}

#[test]
#[ignore = "needs tmux"]
fn a_reply_that_is_retried_is_shown_once() {
    let (_server, scratch) = setup(vec![fix().saying("Void words").cut(), Turn::text("Whole.")]);
    let tmux = open(&scratch, SIZE, "snapcontext");
    tmux.say("hello").sees("Whole.").sees("retry 1").loses("Void words");
}

#[test]
#[ignore = "needs tmux"]
fn one_key_cycles_the_mode_and_a_call_expands() {
    let read = Turn::call("read_file", json!({"path": "notes.txt"}));
    let (_server, scratch) = setup(vec![read, fix(), Turn::text("Fixed.")]);
    let tmux = open(&scratch, SIZE, "snapcontext --bell");
    tmux.sees("  ask ·")
        .press("BTab")
        .sees("accept edits ·")
        .say("fix the cart total")
        .sees("Fixed.");
    assert!(!scratch.read("shop/cart.py").contains("- 1") && !tmux.screen().contains("zebra"));
    tmux.until("the bell", |tmux| tmux.show("#{window_bell_flag}") == "1");
    tmux.press("C-o").sees("zebra crossing").press("q").loses("zebra").sees("Fixed.");
    tmux.press("BTab")
        .sees("plan mode ·")
        .press("BTab")
        .sees("read-only ·")
        .press("BTab")
        .sees("  ask ·");
}

#[test]
#[ignore = "needs tmux"]
fn a_typed_key_is_not_kept_among_the_earlier_messages() {
    let (_server, scratch) = setup(vec![Turn::text("Noted.")]);
    let tmux = open(&scratch, SIZE, "snapcontext");
    tmux.say(&format!("is {} mine?", ModelServer::KEY)).sees("Noted.").sees(IDLE).press("C-d");
    tmux.sees("To go on").say("clear; snapcontext").sees(IDLE).press("Up");
    tmux.sees("> is [REDACTED-SECRET] mine?");
}

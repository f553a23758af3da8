use super::*;

#[test]
fn a_pipe_gets_plain_answers_and_one_conversation() {
    let (server, scratch) = setup(vec![Turn::text("First \x1b[2J."), Turn::text("Second.")]);
    let ran = piped(&scratch, "\u{feff}one\\\r\nmore\r\n\r\ntwo\n/salir\nnever sent\n").exits(0);
    assert_eq!(ran.stdout, "First \x1b[2J.\nSecond.\n");
    assert!(!ran.stderr.contains('\x1b') && ran.stderr.contains("snapcontext --resume "));
    assert_eq!(server.requests().len(), 2);
    assert!(sent(&server, 1).contains(r"one\nmore") && sent(&server, 1).contains("First"));
    scratch.run(&[]).exits(0).says("Usage:");
}

#[test]
fn a_pipe_cannot_approve_an_edit() {
    let (_server, scratch) = setup(vec![fix(), Turn::text("Refused.")]);
    scratch.run_with_input(&["--chat"], "fix the cart total\n").exits(1).says("needs approval");
    assert_eq!(scratch.read("shop/cart.py"), CART);
}

#[test]
fn undo_takes_back_one_turn_of_files_and_conversation_even_after_a_restart() {
    let create = Turn::call("write_file", json!({"path": "new.txt", "content": "x\n"}));
    let script = vec![fix(), Turn::text("Fixed."), create, Turn::text("Made."), Turn::text("Yes.")];
    let (server, scratch) = setup(script);
    piped(&scratch, "fix the cart total\nmake a file\n/diff\n")
        .says("+++ b/new.txt")
        .says("+++ b/shop/cart.py");
    let ran = scratch.run_with_input(&["chat", "--continue"], "/undo\nstill there?\n");
    ran.exits(0).says("Restored new.txt");
    assert!(!scratch.root.join("new.txt").exists() && scratch.read("shop/cart.py") != CART);
    let last = sent(&server, 4);
    assert!(last.contains("Fixed.") && !last.contains("make a file"));
    assert!(last.contains("undid the last changes to: new.txt"));

    let lines = "/undo conversation\n/undo files\n/undo files\n/undo\n/undo\n";
    let ran = scratch.run_with_input(&["chat", "--continue"], lines);
    ran.says("Restored shop/cart.py").says("No file was left").says("nothing to undo").exits(1);
    assert_eq!(scratch.read("shop/cart.py"), CART);
}

#[test]
fn an_undo_that_conflicts_changes_nothing() {
    let (server, scratch) = setup(vec![fix(), Turn::text("Fixed."), Turn::text("Yes.")]);
    piped(&scratch, "fix the cart total\n").exits(0);
    let mine = CART.replace("- 1", "* 2");
    scratch.write("shop/cart.py", &mine);
    scratch.run_with_input(&["chat", "--continue"], "/undo\nhello\n").says("conflict");
    assert_eq!(scratch.read("shop/cart.py"), mine);
    assert!(sent(&server, 2).contains("Fixed."));
}

#[test]
fn context_and_cost_are_shown_and_a_budget_holds_for_the_whole_chat() {
    let (server, scratch) = setup(vec![Turn::text("One."), Turn::text("Two.")]);
    let lines = "the cart total\n/context\ntwo\n/cost\nthree\n";
    let ran = scratch.run_with_input(&["chat", "--max-tokens", "2000"], lines).exits(1);
    let ran = ran.says("system prompt").says("  shop/cart.py: ").says("token budget of 2000");
    ran.says("2 request(s), 2000 tokens in (1200 cached), 100 out");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn mentions_and_added_files_go_along_but_secrets_do_not() {
    let (server, scratch) = setup(vec![Turn::text("Ok."); 4]);
    scratch.write(".env", "PASSWORD=hunter2hunter2\n");
    let lines = "why @Cart.count, @property and @.env?\n/clear\n/add *.txt\nhm\nhm hm\n\
        /tool write_file {\"path\": \"notes.txt\", \"content\": \"okapi\"}\n/drop\nhm hm hm\n/add .env\n";
    piped(&scratch, lines).says("not attached").says(".env matches no file").exits(1);
    let first = server.requests()[0]["messages"][0]["content"][0]["text"].to_string();
    assert!(first.contains("len(self.items)") && !first.contains("append"), "{first}");
    assert!(!sent(&server, 0).contains("hunter2") && !sent(&server, 1).contains("why"));
    assert_eq!(sent(&server, 2).matches("attached notes.txt").count(), 1);
    assert_eq!(sent(&server, 3).matches("attached notes.txt").count(), 1);
}

#[test]
fn the_model_and_effort_change_midway_and_a_bad_choice_changes_nothing() {
    let (first, scratch) = setup(vec![fix(), Turn::text("Fixed."), Turn::text("Hard.")]);
    let second = ModelServer::start(Dialect::Gemini, vec![Turn::text("Taken over.")]);
    let scratch = scratch.with_env(second.env().into_iter().skip(1));
    let lines = "fix the cart total\n/provider nope\n/effort huge\n/effort high\nthink\n/model gemini\ngo on\n";
    piped(&scratch, lines).exits(0).says("nope").says("not a level").says("Taken over.");
    assert_eq!(first.requests()[2]["output_config"]["effort"], "high");
    assert!(second.requests()[0].to_string().contains("Fixed."));
}

#[test]
fn compact_replaces_old_turns_with_a_summary() {
    let long = Turn::text(&"filler words ".repeat(500));
    let (server, scratch) = setup(vec![
        long,
        Turn::text("Two."),
        Turn::text("The gist."),
        Turn::text("Ok."),
        Turn::text("Ok."),
    ]);
    piped(&scratch, "/compact\nkeep tabs\ntwo\n/compact\nthree\n/undo\n/undo\nfour\n")
        .exits(0)
        .says("nothing to compact");
    let last = sent(&server, 3);
    assert!(last.contains("The gist.") && last.contains("keep tabs") && !last.contains("filler"));
    // Undoing past the compaction brings back what it replaced.
    assert!(sent(&server, 4).contains("filler") && !sent(&server, 4).contains("The gist."));
}

#[test]
fn own_commands_come_from_markdown_files() {
    let (server, scratch) = setup(vec![Turn::text("Ok.")]);
    let text = "\u{feff}---\r\ndescription: Audit a file\r\n---\r\n!Audit $1 closely.\r\n";
    scratch.write(
        ".snapcontext/commands/audit.md",
        text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    let ran = piped(&scratch, "/help\n/audit cart\n/audti\n/plugin\n/read\n");
    let ran = ran.says("Audit a file").says("did you mean /audit?").says("No plugins");
    ran.says("/read FILE").exits(2);
    assert!(sent(&server, 0).contains("!Audit cart closely."));
}

#[test]
fn the_originals_commands_work_without_a_model() {
    let main = "from shop.cart import Cart\nCart()\n";
    let scratch = Scratch::repository(&[
        ("shop/cart.py", CART),
        ("main.py", main),
        ("CLAUDE.md", "Be terse."),
    ]);
    for (line, expected) in [
        ("/ayuda", "/undo"),
        ("/read shop/cart.py", "def total"),
        ("/explore append", "self.items.append"),
        ("/buscar total price of items", "shop/cart.py"),
        ("/seleccion total price", "Added shop/cart.py"),
        ("/review total price", "shop/cart.py: "),
        ("/dependencias shop/cart.py", "main.py"),
        ("/grafo Cart", "main.py"),
        ("/seguridad", "found nothing"),
        ("/claude", "Be terse."),
        ("/tools", "edit_file"),
        ("/tool read_file main.py", "import Cart"),
        ("/tool grep append", "self.items.append"),
        ("/tool ast shop/cart.py", "class Cart"),
    ] {
        piped(&scratch, line).exits(0).says(expected);
    }
    piped(&scratch, "hello").exits(2).says("snapcontext init");
}

#[test]
fn read_only_holds_from_the_moment_it_is_chosen() {
    let (_server, scratch) = setup(vec![fix(), Turn::text("Refused.")]);
    piped(&scratch, "/mode read-only\nfix the cart total\n!!touch made\n").says("read-only");
    assert!(scratch.read("shop/cart.py") == CART && !scratch.root.join("made").exists());
}

#[test]
#[ignore = "needs the OS sandbox"]
fn shell_commands_and_tests_run_and_the_model_hears_of_them() {
    let (server, scratch) = setup(vec![fix(), Turn::text("Fixed.")]);
    let lines = "!echo $((6 * 7)) > ../inside; echo $((6 * 8))\n!!touch ../outside\n/test\n/fix the cart total\n";
    let check = "! grep -e '- 1' shop/cart.py";
    let ran = scratch.run_with_input(&["chat", "--auto", "--test-command", check], lines);
    ran.exits(0).says("48").says("proven: ");
    assert!(scratch.root.join("../outside").exists() && !scratch.root.join("../inside").exists());
    assert!(sent(&server, 0).contains("48") && sent(&server, 0).contains("The user ran `! grep"));
}

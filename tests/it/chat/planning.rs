//! Plan mode, the model's questions and its to-do list.

use serde_json::Value;

use super::*;

const MODEL_TOOLS: [&str; 3] = ["ask_user", "propose_plan", "todo"];

fn tools(server: &ModelServer, request: usize) -> Vec<String> {
    let tools = server.requests()[request]["tools"].as_array().unwrap().clone();
    tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}

fn offers(server: &ModelServer, request: usize, tool: &str) -> bool {
    tools(server, request).iter().any(|name| name == tool)
}

fn propose() -> Turn {
    Turn::call("propose_plan", json!({"plan": "## Plan\n\n1. Drop the stray minus one."}))
}

fn todo(states: [&str; 2]) -> (&'static str, Value) {
    let item = |text, status| json!({"text": text, "status": status});
    ("todo", json!({"items": [item("Mend the total", states[0]), item("Tell Ada", states[1])]}))
}

#[test]
fn each_tool_is_offered_only_where_it_can_be_used() {
    let (server, scratch) = setup(vec![Turn::text("Hello."); 3]);
    scratch.run(&["greet me", "--auto"]).exits(0);
    piped(&scratch, "greet me\n/plan\ngreet me\n").exits(0);
    let offered = |request| MODEL_TOOLS.map(|tool| offers(&server, request, tool));
    assert_eq!([0, 1, 2].map(offered), [[false; 3], [false, false, true], [false, false, true]]);
    assert!(sent(&server, 2).contains("approves it by leaving plan mode"));
}

#[test]
fn the_model_is_told_of_each_change_of_mode_once_and_after_a_restart() {
    let (server, scratch) = setup(vec![Turn::text("Noted."); 6]);
    piped(&scratch, "one\n/mode read-only\ntwo\nthree\n/mode plan\nfour\n").exits(0);
    scratch.run_with_input(&["chat", "--auto", "--continue"], "five\nsix\n").exits(0);
    let counts = |request| {
        let notes = ["switched to read-only", "Plan mode is on", "may edit files now"];
        notes.map(|note| sent(&server, request).matches(note).count())
    };
    assert_eq!([0, 2, 3, 5].map(counts), [[0, 0, 0], [1, 0, 0], [1, 1, 0], [1, 1, 1]]);
    let edits = [0, 3, 4].map(|request| offers(&server, request, "edit_file"));
    assert_eq!(edits, [true, false, true]);
    assert!(!offers(&server, 3, "write_file") && offers(&server, 3, "run_command"));
}

#[test]
#[ignore = "needs the OS sandbox"]
fn plan_mode_runs_commands_and_keeps_none_of_their_edits() {
    let run = |arguments: Value| Turn::call("run_command", arguments);
    let (server, scratch) = setup(vec![
        run(json!({"command": "python3 -c 'print(6 * 7)'"})),
        run(
            json!({"command": "sed -i s/Cart/Kart/ shop/cart.py; echo x | tee new.py ../other/new"}),
        ),
        run(json!({"command": "sleep 600", "background": true})),
        run(json!({"command": "sleep 600 &"})),
        run(json!({"command": "touch hosted", "needs": "host"})),
        fix(),
        Turn::text("Here is the plan."),
    ]);
    scratch.write("../other/old", "");
    let lines = "/plan\nlook around\n/fix it\n!touch mine\n";
    let ran = scratch.run_with_input(&["chat", "--auto", "--add-dir", "../other"], lines);
    ran.says("/plan leaves it").never_says("not tested");
    let heard = sent(&server, 6);
    assert!(heard.contains(r"42\n[exit code 0]") && heard.contains("were taken back"), "{heard}");
    assert_eq!(heard.matches("runs no command in the background").count(), 2);
    assert_eq!(heard.matches("refused: nothing may change in plan mode").count(), 2);
    assert_eq!(scratch.git(&["status", "--short"]), "?? mine\n");
    assert!(!scratch.root.join("../other/new").exists());
}

#[test]
#[ignore = "needs tmux and the OS sandbox"]
fn what_the_user_saves_during_a_long_command_is_not_taken_back_unasked() {
    let wait = "sleep 4; echo wai''ting; until [ -e mine.py ]; do sleep 0.1; done";
    let (_server, scratch) =
        setup(vec![Turn::call("run_command", json!({"command": wait})), Turn::text("Looked.")]);
    let tmux = open(&scratch, (100, 30), "snapcontext");
    tmux.say("/plan").sees("plan mode ·").say("look around").sees("| waiting").loses("Ctrl-B");
    scratch.write("mine.py", "x = 1\n");
    tmux.sees("keep only what you saved yourself").sees("[y] yes").press("y").sees("Looked.");
    assert_eq!(scratch.read("mine.py"), "x = 1\n");
}

#[test]
fn with_no_sandbox_plan_mode_runs_only_what_is_known_to_read() {
    let run = |command: &str| Turn::call("run_command", json!({"command": command}));
    let (server, scratch) = setup(vec![run("cat notes.txt"), run("touch ../out"), Turn::text(".")]);
    let scratch = scratch.with_env([("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1")]);
    piped(&scratch, "/plan\nlook around\n").says("known to be read-only");
    assert!(sent(&server, 1).contains(r"zebra crossing\n[exit code 0]"));
    assert!(!scratch.root.join("../out").exists());
}

#[test]
#[ignore = "needs tmux"]
fn a_plan_is_sent_back_in_words_and_then_approved_and_carried_out() {
    let (server, scratch) = setup(vec![propose(), propose(), fix(), Turn::text("Carried out.")]);
    let tmux = open(&scratch, (100, 40), "snapcontext");
    tmux.press("BTab BTab").sees("plan mode ·").say("how would you fix the cart total?");
    tmux.sees("stray minus one").sees("Carry out this plan?").say("add a test too");
    tmux.sees("The user says: add a test too").sees("› 1. Yes, and ask").sees("plan mode ·");
    assert_eq!(scratch.read("shop/cart.py"), CART);
    tmux.press("Down").sees("› 2. Yes, and accept").press("Enter");
    tmux.sees("Carried out.").sees("accept edits ·");
    assert!(!scratch.read("shop/cart.py").contains("- 1"));
    let offered = |request| ["edit_file", "propose_plan"].map(|it| offers(&server, request, it));
    assert_eq!([1, 2].map(offered), [[false, true], [true, false]]);
}

#[test]
fn a_plan_in_steps_sees_the_conversation_and_says_that_it_commits() {
    let plan = json!({"steps": [{"id": "roof", "task": "make a slate roof"}]}).to_string();
    let (server, scratch) = setup(vec![
        Turn::text("I suggest slate."),
        Turn::text(&plan),
        Turn::call("write_file", json!({"path": "roof.md", "content": "slate\n"})),
        Turn::text("Made."),
    ]);
    let ran = piped(&scratch, "/plan\nwhich roof for a chalet?\n/plan do what we discussed\n");
    let said = ran.exits(0).stderr;
    assert!(said.find("will be committed").unwrap() < said.find("make a slate roof").unwrap());
    let heard = sent(&server, 1);
    assert!(heard.contains("User: which roof for a chalet?") && heard.contains("I suggest slate."));
    assert!(MODEL_TOOLS.iter().all(|tool| !offers(&server, 2, tool)));
    assert!(scratch.git(&["log", "-1", "--format=%s"]).contains("slate roof"));
}

#[test]
#[ignore = "needs tmux"]
fn a_question_is_answered_by_number_or_in_words_and_not_by_what_was_being_typed() {
    let ask = || Turn::call("ask_user", json!({"question": "Which?", "choices": ["Tea", "Rum"]}));
    let (server, scratch, release) = held(vec![ask(), ask(), ask()]);
    let tmux = open(&scratch, (80, 24), "snapcontext");
    tmux.say("get a drink").write("2").sees("> 2");
    release.send(()).unwrap();
    tmux.sees("The model asks: Which?").sees("› 1. Tea").write("2").sees("› 2. Rum").press("Enter");
    tmux.sees("The user chose: Rum").sees("› 1. Tea").say("3 coffees");
    tmux.sees("The user answered: 3 coffees").sees("› 1. Tea").press("Escape");
    tmux.sees("Interrupted.").loses("1. Tea").sees("> 2");
    assert!(sent(&server, 2).contains("chose: Rum") && sent(&server, 2).contains("3 coffees"));
}

#[cfg(unix)]
#[test]
fn plain_lines_put_a_question_with_numbers_and_a_bad_one_goes_back() {
    let ask = |choices: Value| Turn::call("ask_user", json!({"question": "?", "choices": choices}));
    let (server, scratch) =
        setup(vec![ask(json!(["Tea"])), ask(json!(["Tea", "Rum\x1b[2J"])), Turn::text("Poured.")]);
    let command = scratch.command(&["chat", "--plain", "get a drink"]);
    let mut terminal = crate::support::terminal::Terminal::run(command);
    terminal.sees("2. Rum").sees("answer in words").write("1\n").sees("Poured.").sees("> ");
    terminal.write("/exit\n");
    assert!(!terminal.finish().contains("\x1b[2J"));
    assert!(sent(&server, 2).contains("2 to 8 choices") && sent(&server, 2).contains("chose: Tea"));
}

#[test]
fn the_to_do_list_is_an_event_and_outlasts_compactions() {
    let (server, scratch) = setup(vec![
        Turn::calls([todo(["completed", "in_progress"])]),
        Turn::text("Halfway."),
        Turn::text("A summary."),
        Turn::text("Going on."),
        Turn::text("Another summary."),
        Turn::text("Still going."),
    ]);
    let lines = "work\n/compact\ngo on\n/compact\ngo on\n";
    let events = scratch.run_with_input(&["chat", "--auto", "--json"], lines).exits(0).events();
    let list = events.iter().find(|event| event["type"] == "todos").unwrap();
    assert_eq!(list["items"][1], json!({"text": "Tell Ada", "status": "in_progress"}));
    assert!(sent(&server, 5).contains("Your to-do list") && sent(&server, 5).contains("Tell Ada"));
}

#[test]
#[ignore = "needs tmux"]
fn the_to_do_list_stays_above_the_prompt_while_the_work_goes_on() {
    let wait = json!({"command": "until [ -e ../go ]; do sleep 0.1; done"});
    let (_server, scratch) = setup(vec![
        Turn::calls([todo(["in_progress", "pending"]), ("run_command", wait)]),
        Turn::calls([todo(["completed", "completed"])]),
        Turn::text("All done."),
    ]);
    let scratch = scratch.with_env([("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1")]);
    let tmux = open(&scratch, (80, 24), "snapcontext");
    tmux.say("work").sees("To do: 0 of 2 done").sees("[>] Mend the total").sees("[ ] Tell Ada");
    scratch.write("../go", "");
    tmux.sees("All done.").loses("To do:").sees("[x] Tell Ada");
}

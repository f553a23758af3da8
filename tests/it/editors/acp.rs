//! `snapcontext acp`, on the wire.

use proptest::prelude::*;
use serde_json::{Value, json};
use snapcontext::testing::editor::diffs;
use snapcontext::testing::workspace::diff;

use super::peer::{Framing, Peer};
use super::{FILES, RIGHT, WRONG, mend, scripted, uri};
use crate::support::cast::{cast, done, openings, write};
use crate::support::model::{Dialect, ModelServer, Turn};
use crate::support::{Scratch, in_checkout};

const PIXEL: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";

struct Editor {
    peer: Peer,
    session: Value,
}

/// Started outside the project, as editors do.
fn connect(project: &Scratch, flags: &[&str]) -> Peer {
    let mut command = project.command(&[&["acp"], flags].concat());
    command.current_dir(&project.home);
    let mut peer = Peer::start(command, Framing::Lines);
    let hello = peer.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}}));
    assert_eq!(hello["protocolVersion"], 1);
    peer
}

impl Editor {
    fn open(project: &Scratch, flags: &[&str]) -> Self {
        Self::with_servers(project, flags, json!([]))
    }

    fn with_servers(project: &Scratch, flags: &[&str], servers: Value) -> Self {
        let mut peer = connect(project, flags);
        let opened = peer.call("session/new", json!({"cwd": project.root, "mcpServers": servers}));
        Self { peer, session: opened["sessionId"].clone() }
    }

    fn prompt(&self, blocks: Value) -> Value {
        json!({"sessionId": self.session, "prompt": blocks})
    }

    fn text(&self, text: &str) -> Value {
        self.prompt(json!([{"type": "text", "text": text}]))
    }

    fn send(&mut self, text: &str) -> u64 {
        self.peer.request("session/prompt", self.text(text))
    }

    #[track_caller]
    fn ending(&mut self, turn: u64) -> Value {
        let response = self.peer.response(turn);
        response["result"].get("stopReason").unwrap_or_else(|| panic!("{response}")).clone()
    }

    #[track_caller]
    fn say(&mut self, text: &str) -> Value {
        let turn = self.send(text);
        self.ending(turn)
    }

    /// Answers the next question, and returns the call that it is about.
    #[track_caller]
    fn choose(&mut self, option: &str) -> Value {
        let asked = self.peer.hear("session/request_permission");
        self.peer.reply(&asked, json!({"outcome": {"outcome": "selected", "optionId": option}}));
        asked["params"]["toolCall"].clone()
    }

    fn set_mode(&mut self, mode: &str) {
        self.peer.call("session/set_mode", json!({"sessionId": self.session, "modeId": mode}));
    }

    fn cancel(&mut self) {
        self.peer.notify("session/cancel", json!({"sessionId": self.session}));
    }

    fn updates(&self, kind: &str) -> Vec<&Value> {
        let updates = self.peer.heard.iter().map(|message| &message["params"]["update"]);
        updates.filter(|update| update["sessionUpdate"] == kind).collect()
    }

    fn said(&self) -> String {
        let chunks = self.updates("agent_message_chunk");
        chunks.iter().map(|it| it["content"]["text"].as_str().unwrap()).collect()
    }
}

#[cfg(unix)]
pub fn said_in_test_loop(project: &Scratch, task: &str) -> String {
    let mut editor = Editor::open(project, &["--no-confirm"]);
    editor.set_mode("test-loop");
    editor.say(task);
    editor.said()
}

#[test]
fn an_edit_waits_for_permission_and_shows_the_whole_file() {
    let (project, _model) = scripted(vec![mend(), done(), mend(), Turn::text("It adds now.")]);
    let mut editor = Editor::open(&project, &[]);
    // An option that was never offered is a no.
    let turn = editor.send("make add add");
    editor.choose("whatever");
    assert_eq!((editor.ending(turn), project.read("calc.py")), ("end_turn".into(), WRONG.into()));
    assert!(editor.said().contains("not done"), "{}", editor.said());

    let turn = editor.send("do it after all");
    let asked = editor.choose("once");
    let path = project.root.join("calc.py");
    let change = json!({"type": "diff", "path": path, "oldText": WRONG, "newText": RIGHT});
    assert_eq!(asked["content"][0], change);
    assert_eq!((editor.ending(turn), project.read("calc.py")), ("end_turn".into(), RIGHT.into()));
    let ended = editor.updates("tool_call_update").pop().unwrap();
    assert_eq!(ended["toolCallId"], asked["toolCallId"]);
    assert_eq!((&ended["status"], &ended["content"][0]), (&json!("completed"), &change));
    let ending = "It adds now.\n\nchanged: calc.py\n\nwarning: not tested";
    assert!(editor.said().contains(ending), "{}", editor.said());

    editor.say("/undo");
    assert_eq!(project.read("calc.py"), WRONG);
    editor.peer.hang_up();
}

#[test]
fn a_cancel_ends_the_turn_wherever_it_is_and_the_session_goes_on() {
    let stalled = || Turn::text("Thinking about it at length").stall();
    let (project, model) = scripted(vec![stalled(), mend(), stalled(), stalled()]);
    let mut editor = Editor::open(&project, &[]);
    let turn = editor.send("think");
    while model.requests().is_empty() {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    assert!(editor.peer.refusal("session/prompt", editor.text("more")).contains("still working"));
    editor.cancel();
    assert_eq!(editor.ending(turn), "cancelled");

    let turn = editor.send("mend it");
    let asked = editor.peer.hear("session/request_permission");
    editor.cancel();
    assert_eq!(editor.ending(turn), "cancelled");
    editor.peer.reply(&asked, json!({"outcome": {"outcome": "selected", "optionId": "once"}}));

    let turn = editor.send("at once");
    editor.cancel();
    assert_eq!(editor.ending(turn), "cancelled");
    editor.send("and the editor goes away");
    editor.peer.hang_up();
    assert_eq!(project.read("calc.py"), WRONG);
}

#[test]
fn attachments_reach_the_model_and_secrets_do_not() {
    let (project, model) = scripted(vec![done()]);
    project.write("my notes.txt", "first-line\nsecond-line\nthird-line\n");
    project.write(".env", "TOKEN=decoy-value\n");
    let mut editor = Editor::open(&project, &[]);
    let link = |uri: String| json!({"type": "resource_link", "name": "it", "uri": uri});
    let held = |path, text| json!({"type": "resource", "resource": {"uri": uri(&project, path), "text": text}});
    let blocks = json!([
        {"type": "text", "text": "explain"},
        link(uri(&project, "my notes.txt") + "#L2:2"),
        link(uri(&project, ".env")),
        held("main.py", "unsaved-text"),
        held(".env", "TOKEN=decoy-value"),
        {"type": "image", "mimeType": "image/png", "data": PIXEL},
    ]);
    editor.peer.call("session/prompt", editor.prompt(blocks));
    let sent = model.requests()[0].to_string();
    for wanted in ["attached my notes.txt", "second-line", "unsaved-text", PIXEL] {
        assert!(sent.contains(wanted), "no {wanted} in {sent}");
    }
    assert!(!sent.contains("decoy-value"));
    assert_eq!(editor.said().matches("not attached").count(), 2, "{}", editor.said());
}

#[test]
fn modes_set_what_goes_ahead_and_the_test_loop_is_one() {
    let (project, _model) = scripted(vec![mend(), done(), mend(), done()]);
    let project = project.with_env([("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1")]);
    project.write(".gitignore", "__pycache__\n");
    let test = "import unittest, calc\nclass T(unittest.TestCase):\n  def test_add(self):\n    \
        self.assertEqual(calc.add(2, 3), 5)\n";
    project.write("test_calc.py", test);
    let mut editor =
        Editor::open(&project, &["--no-confirm", "--test-command", "python3 -B -m unittest"]);
    editor.set_mode("read-only");
    editor.say("make add add");
    assert_eq!(project.read("calc.py"), WRONG);

    editor.set_mode("test-loop");
    editor.say("make add add");
    assert!(editor.said().contains("proven: "), "{}", editor.said());
    let calls = editor.updates("tool_call");
    assert_eq!(calls.iter().filter(|call| call["kind"] == "execute").count(), 2);

    editor.say("/mode ask");
    assert_eq!(editor.updates("current_mode_update")[0]["currentModeId"], "ask");
    let offered = editor.updates("available_commands_update")[0].to_string();
    assert!(offered.contains("\"fix\"") && !offered.contains("\"exit\""), "{offered}");
}

#[test]
fn a_plan_is_approved_in_the_editor_and_its_steps_are_followed() {
    let plan = Turn::text(r#"{"steps": [{"id": "a", "task": "make a"}]}"#);
    let model =
        cast(vec![("You are the Architect", vec![plan]), ("make a", vec![write("a.txt", "a\n")])]);
    let project = Scratch::repository(FILES).with_env(model.env());
    let mut editor = Editor::open(&project, &[]);
    editor.set_mode("plan");
    let link = json!({"type": "resource_link", "name": "it", "uri": uri(&project, "main.py")});
    let prompt = editor.prompt(json!([{"type": "text", "text": "build it"}, link]));
    let turn = editor.peer.request("session/prompt", prompt);
    editor.choose("once");
    assert_eq!(editor.choose("once")["content"][0]["newText"], "a\n");
    assert_eq!((editor.ending(turn), project.read("a.txt")), ("end_turn".into(), "a\n".into()));
    let plans = editor.updates("plan");
    let mut states: Vec<_> = plans.iter().map(|plan| &plan["entries"][0]["status"]).collect();
    states.dedup();
    assert_eq!(states, ["pending", "in_progress", "completed"]);
    assert!(openings(&model, "make a")[0].contains("See main.py."));
}

#[cfg(unix)]
#[test]
fn a_running_command_shows_its_last_lines_and_its_time() {
    let build = json!({"command": "echo compi''ling; until [ -e ../go ]; do sleep 0.1; done"});
    let (project, _model) = scripted(vec![Turn::call("run_command", build), done()]);
    let project = project.with_env([("SNAPCONTEXT_DISPOSABLE_ENVIRONMENT", "1")]);
    let mut editor = Editor::open(&project, &[]);
    let turn = editor.send("make add add");
    let update = editor.peer.until(|message| message.to_string().contains("compiling"));
    assert!(update.to_string().contains("running for"), "{update}");
    project.write("../go", "");
    assert_eq!(editor.ending(turn), "end_turn");
}

#[test]
fn plan_mode_asks_with_choices_and_its_approval_changes_the_mode() {
    let (project, model) = scripted(vec![
        Turn::call("ask_user", json!({"question": "How?", "choices": ["Add", "Subtract"]})),
        Turn::call("propose_plan", json!({"plan": "Use a plus."})),
        Turn::call("todo", json!({"items": [{"text": "Mend it", "status": "in_progress"}]})),
        mend(),
        done(),
    ]);
    let mut editor = Editor::open(&project, &[]);
    editor.set_mode("planning");
    let turn = editor.send("make add add");
    assert_eq!(editor.choose("1")["title"], "The model asks: How?");
    assert_eq!(editor.choose("2")["title"], "Carry out this plan?");
    assert!(editor.said().contains("Use a plus."));
    assert_eq!((editor.ending(turn), project.read("calc.py")), ("end_turn".into(), RIGHT.into()));
    assert!(model.requests()[1].to_string().contains("The user chose: Add"));
    assert_eq!(editor.updates("current_mode_update")[0]["currentModeId"], "edits");
    assert_eq!(editor.updates("plan")[0]["entries"][0]["status"], "in_progress");
}

#[test]
fn a_session_is_listed_loaded_and_continued_in_the_terminal() {
    let (project, model) = scripted(vec![mend(), Turn::text("It adds now."), done(), done()]);
    let mut editor = Editor::open(&project, &["--auto"]);
    editor.say("make add add");
    let session = editor.session.clone();
    editor.peer.hang_up();

    let mut editor = Editor { peer: connect(&project, &[]), session: session.clone() };
    let listed = editor.peer.call("session/list", json!({"cwd": project.root}));
    assert_eq!(listed["sessions"][0]["sessionId"], session);
    let load = json!({"sessionId": session, "cwd": project.root, "mcpServers": []});
    editor.peer.call("session/load", load);
    assert_eq!(editor.updates("user_message_chunk")[0]["content"]["text"], "make add add");
    assert_eq!((editor.said(), editor.updates("tool_call").len()), ("It adds now.".into(), 2));
    editor.say("and then?");
    assert!(model.requests()[2].to_string().contains("It adds now."));

    editor.peer.call("session/close", json!({"sessionId": session}));
    project.run(&["run", "--resume", session.as_str().unwrap(), "one more"]).exits(0);
    assert!(model.requests()[3].to_string().contains("and then?"));
}

#[test]
#[ignore = "needs Python"]
fn the_editors_mcp_servers_pass_the_gate_and_end_with_the_session() {
    let call = Turn::call("mcp_ide_env", json!({}));
    let (project, model) = scripted(vec![call, done()]);
    let (server, log) =
        (in_checkout("tests/it/mcp_client/awkward_server.py"), project.home.join("log"));
    let env = json!([{"name": "LOG", "value": log}, {"name": "PLAIN", "value": "${AS_IT_IS}"}]);
    let servers = json!([
        {"name": "ide", "command": "python3", "args": [server], "env": env},
        {"name": "web", "type": "http", "url": "not an address", "headers": []},
    ]);
    let mut editor = Editor::with_servers(&project, &[], servers);
    let turn = editor.send("ask the IDE");
    assert!(editor.choose("once")["title"].as_str().unwrap().contains("mcp_ide_env"));
    assert_eq!(editor.ending(turn), "end_turn");
    assert!(model.requests()[1].to_string().contains("${AS_IT_IS}"));
    assert!(editor.said().contains("(editor): \"url\" must begin"), "{}", editor.said());

    editor.peer.hang_up();
    let log = std::fs::read_to_string(log).unwrap();
    let id = log.lines().rev().find_map(|line| line.strip_prefix("start ")).unwrap();
    assert!(!std::path::Path::new("/proc").join(id).exists());
    project.run(&["mcp", "list"]).never_says("mcp_ide");
}

#[test]
fn limits_and_refusals_have_their_own_stop_reasons() {
    let look = Turn::call("read_file", json!({"path": "calc.py"}));
    let (project, _model) = scripted(vec![look, Turn::text("No.").refused()]);
    let mut editor = Editor::open(&project, &["--max-steps", "1"]);
    assert_eq!(editor.say("look"), "max_turn_requests");
    assert_eq!(editor.say("again"), "refusal");
}

#[test]
fn an_editor_is_offered_a_way_to_a_key_and_the_session_then_works() {
    let server = ModelServer::start(Dialect::Anthropic, vec![done(), done()]);
    let address = server.env().into_iter().filter(|(_, value)| value.starts_with("http"));
    let project = Scratch::repository(FILES).with_env(address);
    let methods = |capabilities: Value| {
        let mut peer = Peer::start(project.command(&["acp"]), Framing::Lines);
        let hello = json!({"protocolVersion": 1, "clientCapabilities": capabilities});
        peer.call("initialize", hello)["authMethods"].clone()
    };
    assert_eq!(methods(json!({})).as_array().unwrap().len(), 1);
    for capabilities in
        [json!({"auth": {"terminal": true}}), json!({"_meta": {"terminal-auth": true}})]
    {
        let login = &methods(capabilities)[0];
        assert_eq!(json!([login["type"], login["args"]]), json!(["terminal", ["--login"]]));
    }
    let mut editor = Editor::open(&project, &[]);
    let stored = json!({"methodId": "stored-key"});
    assert!(editor.peer.refusal("session/prompt", editor.text("hello")).contains("-32000"));
    assert!(editor.peer.refusal("authenticate", stored.clone()).contains("no API key"));
    // Some editors add the method's arguments to their own, and some put them in their place.
    project.run_with_input(&["--login"], "nobody\n").exits(2).says("not one of the providers");
    let answers = format!("anthropic\n{}\n\n", ModelServer::KEY);
    project.run_with_input(&["acp", "--max-steps", "9", "--login"], answers).exits(0);
    editor.peer.call("authenticate", stored);
    assert_eq!(editor.say("hello"), "end_turn");
}

#[test]
fn bad_requests_get_errors_that_say_what_to_do_and_the_server_lives() {
    let project = Scratch::repository(FILES);
    let mut editor = Editor::open(&project, &[]);
    let broken = json!([{"type": "image", "mimeType": "image/png", "data": "AAAA"}]);
    let audio = json!([{"type": "audio", "mimeType": "audio/wav", "data": "AAAA"}]);
    let new = |cwd: Value| json!({"cwd": cwd, "mcpServers": []});
    let load = json!({"sessionId": "../x", "cwd": project.root, "mcpServers": []});
    editor.peer.write("{not json");
    for (method, params, says) in [
        ("session/prompt", editor.text("hello"), "snapcontext init"),
        ("session/prompt", editor.text(" "), "empty"),
        ("session/prompt", editor.text("/exit"), "belongs to the terminal"),
        ("session/prompt", editor.text("/fxi it"), "unknown command"),
        ("session/prompt", editor.prompt(broken), "not a PNG"),
        ("session/prompt", editor.prompt(audio), "only text, files and images"),
        ("session/prompt", json!({"sessionId": "nobody", "prompt": []}), "no open session"),
        ("session/prompt", json!({"prompt": 3}), "-32602"),
        ("session/set_mode", json!({"sessionId": editor.session, "modeId": "x"}), "read-only"),
        ("session/new", new("relative".into()), "must be absolute"),
        ("session/new", new(json!(project.root.join("gone"))), "cannot work in"),
        ("session/load", load, "no single conversation"),
        ("no/such", json!({}), "-32601"),
    ] {
        let refusal = editor.peer.refusal(method, params);
        assert!(refusal.contains(says), "no {says} in {refusal}");
    }
    assert_eq!(editor.say("/read calc.py"), "end_turn");
    assert!(editor.said().contains("return a - b"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(10),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_diff_gives_back_both_texts(
        before in "((a|b|é|-- a/x|\\+\\+ b/y|@@ -1 \\+1 @@|\\\\)?(\n|\r\n)){0,24}z?",
        after in "((a|b|é|-- a/x)?\n){0,24}z?",
    ) {
        prop_assume!(before != after);
        let patches = diffs::parse(&diff::unified("my file", &before, &after).repeat(2));
        prop_assert_eq!(patches.len(), 2);
        prop_assert_eq!(&patches[1].path, "my file");
        prop_assert_eq!(patches[0].applied_to(&before), Some(after.clone()));
        prop_assert_eq!(patches[1].taken_from(&after), Some(before));
    }

    #[test]
    fn a_broken_diff_fits_nothing_and_does_not_panic(tail in "([-+ @\\\\é]|[0-9]{1,21}|\n){0,40}") {
        let patches = diffs::parse(&format!("--- a/x\n+++ b/x\n@@ -1,2 +1 @@\n-gone\n{tail}"));
        prop_assert_eq!(patches[0].applied_to("other\n"), None);
    }
}

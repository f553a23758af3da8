//! Reading replies.

use serde_json::{Value, json};

use super::*;

fn joined(ran: &Ran, kind: &str) -> String {
    fields(ran, kind, "text").iter().filter_map(Value::as_str).collect()
}

fn chat_delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

#[test]
fn any_split_of_the_bytes_gives_the_same_reply() {
    in_every_dialect(|dialect| {
        for (longest, seed) in [(1, 0), (7, 1), (90, 2)] {
            let turns = [read_both().saying("Mirando… 日本"), Turn::text("Hecho: ñ 🦀")];
            let turns = turns.map(|turn| turn.thinking("¿qué?").in_pieces(longest, seed));
            let (project, _server) = scripted(dialect, turns.into());
            let ran = ask(&project, &["--json"]).exits(0);
            assert_eq!(joined(&ran, "text"), "Mirando… 日本Hecho: ñ 🦀");
            let thoughts = if dialect == Dialect::Chat { "" } else { "¿qué?¿qué?" };
            assert_eq!(joined(&ran, "reasoning"), thoughts);
            let expected = [json!({"path": "notes.txt"}), json!({"path": "other.txt"})];
            assert_eq!(fields(&ran, "tool_call", "arguments"), expected);
        }
    });
}

#[test]
fn late_names_missing_ids_and_a_plain_stop_lose_no_call() {
    let call = |fragment| chat_delta(json!({"tool_calls": [fragment]}));
    let sloppy = stream(&[
        call(json!({"index": 0, "function": {"arguments": "{\"path\":"}})),
        call(json!({"index": 0, "function": {"name": "read_file", "arguments": "\"notes.txt\"}"}})),
        call(json!({"function": {"name": "read_file", "arguments": {"path": "other.txt"}}})),
        json!({"choices": [{"delta": {"content": "last words"}, "finish_reason": "stop"}]}),
    ]);
    let (project, _server) = scripted(Dialect::Chat, vec![sloppy, done()]);
    let ran = ask(&project, &["--json"]).exits(0).says("last words").says("Größe");
    assert_eq!(fields(&ran, "tool_result", "ok"), [true, true]);
}

#[test]
fn a_server_that_does_not_stream_is_understood() {
    let text = json!([{"type": "text", "text": "Whole."}]);
    for (dialect, reply) in [
        (Dialect::Chat, json!({"choices": [{"message": {"content": "Whole."}}]})),
        (Dialect::Anthropic, json!({"type": "message", "content": text})),
        (Dialect::Responses, json!({"output": [{"type": "message", "content": text}]})),
    ] {
        let (project, _server) =
            scripted(dialect, vec![Turn::status(200, &[], format!("{reply:#}"))]);
        assert_eq!(ask(&project, &[]).exits(0).stdout.trim(), "Whole.");
    }
}

#[test]
fn reasoning_is_shown_only_when_asked_for_even_from_think_tags() {
    let pieces = ["<th", "ink>Musing.</t", "hink>\n\nBlue."];
    let mut events = pieces.map(|piece| chat_delta(json!({"content": piece})));
    events[2]["choices"][0]["finish_reason"] = json!("stop");
    for (dialect, turn) in [
        (Dialect::Anthropic, Turn::text("Blue.").thinking("Musing.")),
        (Dialect::Chat, stream(&events)),
    ] {
        let (project, _server) = scripted(dialect, vec![turn.clone(), turn]);
        ask(&project, &[]).exits(0).never_says("Musing");
        let ran = ask(&project, &["--mostrar-razonamiento"]).exits(0).says("Musing.");
        assert_eq!(ran.stdout.trim(), "Blue.");
    }
}

#[test]
fn gemini_is_asked_for_the_rest_of_a_paused_reply() {
    let paused = stream(&[json!({"candidates": [{"content": {"parts": [{"text": "Half. "}]},
        "finishReason": "CONTINUATION", "continuationToken": "abcd"}]})]);
    let (project, server) = scripted(Dialect::Gemini, vec![paused, done()]);
    assert_eq!(ask(&project, &[]).exits(0).stdout.trim(), "Half. All done.");
    assert_eq!(server.requests()[1]["continuationToken"], "abcd");
}

#[test]
fn a_call_at_the_output_limit_is_never_run() {
    in_every_dialect(|dialect| {
        let cut_short = recolour().saying("Editing.").at_output_limit();
        let (project, server) = scripted(dialect, vec![cut_short, done()]);
        ask(&project, &[]).exits(0);
        assert!(project.read("notes.txt").contains("green"));
        assert!(server.requests()[1].to_string().contains("smaller pieces"));
    });
}

#[test]
fn a_call_printed_as_text_is_run() {
    let call = json!({"name": "edit_file",
        "arguments": {"path": "notes.txt", "old_string": "green", "new_string": "blue"}});
    for (dialect, printed) in [
        (Dialect::Ollama, format!("I will fix it.\n```json\n{call:#}\n```")),
        (Dialect::Chat, format!("<tool_call>{call}</tool_call>")),
    ] {
        let (project, _server) = scripted(dialect, vec![Turn::text(&printed), done()]);
        assert_eq!(ask(&project, &["--json"]).exits(0).json()["answer"], "All done.");
        assert_eq!(project.read("notes.txt"), "The sky is blue.\n");
    }
}

#[test]
fn usage_is_counted_once_and_the_users_price_wins() {
    in_every_dialect(|dialect| {
        let (project, _server) = scripted(dialect, vec![read_both(), done(), done()]);
        let (input, cached, output) = ModelServer::USAGE;
        let cached = if dialect == Dialect::Ollama { 0 } else { cached };
        let result = ask(&project, &["--json"]).exits(0).json();
        let figures = ["input", "cached", "output"].map(|name| result["usage"][name].clone());
        assert_eq!(figures, [2 * input, 2 * cached, 2 * output]);
        assert_eq!(result["cost"].is_null(), dialect == Dialect::Ollama);

        let price = json!({"input": 2, "cached": 1, "output": 10});
        project.configure(json!({"prices": {dialect.model(): price}}));
        let expected = (2 * (input - cached) + cached + 10 * output) as f64 / 1e6;
        assert_eq!(ask(&project, &["--json"]).exits(0).json()["cost"], expected);
    });
}

#[test]
fn missing_usage_is_estimated() {
    let bare = json!({"choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}]});
    let (project, _server) = scripted(Dialect::Chat, vec![stream(&[bare])]);
    let usage = &ask(&project, &["--json"]).exits(0).json()["usage"];
    assert!(usage["estimated"] == true && usage["input"].as_u64() > Some(100), "{usage}");
}

#[test]
fn a_safety_stop_is_reported_and_runs_nothing() {
    for dialect in [Dialect::Anthropic, Dialect::Responses, Dialect::Chat, Dialect::Gemini] {
        let (project, _server) = scripted(dialect, vec![recolour().refused()]);
        ask(&project, &[]).exits(1).says("the model refused");
        assert!(project.read("notes.txt").contains("green"));
    }
}

#[test]
fn empty_arguments_and_numbers_as_text_are_read() {
    let numbers = Turn::call("read_file", json!({"path": "notes.txt", "limit": "1"}));
    for dialect in [Dialect::Anthropic, Dialect::Responses, Dialect::Chat] {
        let turns = vec![Turn::call("list_files", ""), numbers.clone(), done()];
        let (project, _server) = scripted(dialect, turns);
        assert_eq!(fields(&ask(&project, &["--json"]).exits(0), "tool_result", "ok"), [true, true]);
    }
}

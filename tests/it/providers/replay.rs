//! Writing requests. The server refuses a malformed history, so a run that ends well proves much.

use serde_json::{Value, json};
use snapcontext::testing::config::{ModelSettings, OpenAiApi};
use snapcontext::testing::provider;
use snapcontext::testing::provider::{Message, Reply, Request, ToolCall, ToolResult, ToolSpec};

use super::*;

fn history(request: &Value) -> &[Value] {
    ["messages", "input", "contents"].iter().find_map(|key| request[key].as_array()).unwrap()
}

fn unmarked(value: &Value) -> String {
    value.to_string().replace(r#","cache_control":{"type":"ephemeral"}"#, "")
}

/// For histories that the binary would never write.
fn reply_to(server: &ModelServer, dialect: Dialect, request: Request) -> Reply {
    let settings = ModelSettings {
        provider: Some(dialect.provider().into()),
        typed_url: Some(server.base_url()),
        typed_key: Some(ModelServer::KEY.into()),
        openai_api: (dialect == Dialect::Responses).then_some(OpenAiApi::Responses),
        ..ModelSettings::default()
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime
        .block_on(async { provider::connect(&settings).await?.reply(request, &|_| {}).await })
        .unwrap()
}

#[test]
fn reasoning_goes_back_unchanged_and_the_prefix_holds_across_a_restart() {
    in_every_dialect(|dialect| {
        let turns = vec![read_both().thinking("First thought."), recolour(), done(), done()];
        let (project, server) = scripted(dialect, turns);
        ask(&project, &[]).exits(0);
        project.run(&["--continue", "and now?", "--auto"]).exits(0);
        let requests = server.requests();
        assert_eq!(requests[3].to_string().contains("First thought."), dialect != Dialect::Chat);
        for pair in requests.windows(2) {
            let (earlier, later) = (history(&pair[0]), history(&pair[1]));
            assert_eq!(unmarked(&earlier.into()), unmarked(&later[..earlier.len()].into()));
            for part in ["tools", "system", "instructions", "systemInstruction"] {
                assert_eq!(pair[0][part].to_string(), pair[1][part].to_string());
            }
        }
    });
}

#[test]
fn one_conversation_passes_through_every_provider() {
    let mut project = Scratch::new(NOTES);
    for (round, dialect) in Dialect::ALL.into_iter().chain([Dialect::Anthropic]).enumerate() {
        let thought = format!("Thought {round}.");
        let server = ModelServer::start(dialect, vec![read_both().thinking(&thought), done()]);
        project = project.with_env([("SNAPCONTEXT_OPENAI_API", "")]).with_env(server.env());
        ask(&project, if round == 0 { &[] } else { &["--continue"] }).exits(0);
        let first = server.requests()[0].to_string();
        assert_eq!(first.matches("All done.").count(), round);
        assert!(dialect == Dialect::Anthropic || !first.contains("Thought "), "{first}");
    }
}

#[test]
fn thinking_is_dropped_once_what_came_before_it_changes() {
    let dialect = Dialect::Anthropic;
    let server = ModelServer::start(dialect, vec![done().thinking("Bound."), done(), done()]);
    let mut messages = vec![Message::User(vec!["one".into()])];
    let first =
        reply_to(&server, dialect, Request { system: "a", tools: &[], messages: &messages });
    messages.extend([Message::Assistant(first), Message::User(vec!["two".into()])]);
    for system in ["a", "b"] {
        reply_to(&server, dialect, Request { system, tools: &[], messages: &messages });
    }
    let kept = server.requests().into_iter().map(|body| body.to_string().contains("Bound."));
    assert_eq!(kept.collect::<Vec<_>>(), [false, true, false]);
}

#[test]
fn reasoning_that_the_server_no_longer_takes_is_left_out() {
    let stale = json!({"error": {"code": "invalid_encrypted_content", "message": "Unverifiable."}});
    let turns = vec![read_both(), Turn::status(400, &[], stale), done()];
    let (project, server) = scripted(Dialect::Responses, turns);
    ask(&project, &[]).exits(0).says("earlier reasoning");
    assert!(!server.requests()[2].to_string().contains("encrypted_content"));
}

#[test]
fn a_damaged_history_and_awkward_tools_are_made_acceptable() {
    let call = |id: &str, name: &str| ToolCall {
        id: id.into(),
        name: name.into(),
        arguments: "{oops".into(),
    };
    let result = |id: &str| ToolResult {
        call_id: id.into(),
        name: "a".into(),
        content: String::new(),
        ..Default::default()
    };
    let messages = [
        Message::User(vec![String::new(), "task".into(), " \n".into()]),
        Message::Assistant(Reply::new("", vec![])),
        Message::Assistant(Reply::new("\n", vec![call("x.y:0", "a b"), call("x.y:0", "")])),
        Message::User(vec!["early".into()]),
        Message::ToolResults(vec![result("orphan"), result("x.y:0")]),
        Message::Assistant(Reply::new("", vec![call("x.y:0", "a")])),
    ];
    let schema =
        json!({"oneOf": [{"$ref": "#/$defs/a"}], "$defs": {"a": {"properties": {"b": {}}}}});
    let names = ["bad.name".to_owned()].into_iter().chain((0..130).map(|n| format!("t{n}")));
    let tool = |name| ToolSpec { name, description: String::new(), schema: schema.clone() };
    let tools: Vec<_> = names.map(tool).collect();
    in_every_dialect(|dialect| {
        let server = ModelServer::start(dialect, vec![done()]);
        reply_to(&server, dialect, Request { system: "", tools: &tools, messages: &messages });
        assert_eq!(server.requests()[0].to_string().matches("interrupted").count(), 2);
    });
}

#[test]
fn a_malformed_call_does_not_spoil_the_next_request() {
    in_every_dialect(|dialect| {
        let (project, _server) = scripted(dialect, vec![Turn::call("read_file", "{\"pa"), done()]);
        ask(&project, &[]).exits(0).says("All done.");
    });
}

#[test]
fn anthropic_gets_a_cache_mark_on_each_layer_unless_switched_off() {
    let (project, server) = scripted(Dialect::Anthropic, vec![done(); 4]);
    project.write("AGENTS.md", "Be brief.");
    ask(&project, &[]).exits(0);
    ask(&project, &["--no-prompt-caching-capas"]).exits(0);
    ask(&project, &["--no-prompt-caching"]).exits(0);
    project.configure(json!({"prompt_caching": {"activo": true, "capas_activo": false}}));
    ask(&project, &[]).exits(0);
    let marks = |body: Value| body.to_string().matches("cache_control").count();
    assert_eq!(server.requests().into_iter().map(marks).collect::<Vec<_>>(), [4, 2, 0, 2]);
}

#[test]
fn effort_reaches_each_dialect_and_is_absent_by_default() {
    in_every_dialect(|dialect| {
        let (place, expected) = match dialect {
            Dialect::Anthropic => ("/output_config/effort", json!("high")),
            Dialect::Responses => ("/reasoning/effort", json!("high")),
            Dialect::Chat | Dialect::DeepSeek => ("/reasoning_effort", json!("high")),
            Dialect::Gemini => ("/generationConfig/thinkingConfig/thinkingLevel", json!("HIGH")),
            Dialect::Ollama => ("/think", json!(true)),
        };
        let (project, server) = scripted(dialect, vec![done(), done()]);
        ask(&project, &[]).exits(0);
        ask(&project, &["--effort", "high"]).exits(0);
        let sent: Vec<_> =
            server.requests().iter().map(|body| body.pointer(place).cloned()).collect();
        assert_eq!(sent, [None, Some(expected)]);
    });
}

#[test]
fn an_option_that_the_model_rejects_is_dropped_for_good() {
    let (project, server) = scripted(Dialect::Anthropic, vec![read_both(), done()]);
    project.configure(json!({"prompt_profiles": {"claude": {"config": {"temperature": 0.2}}}}));
    ask(&project, &["--context-window", "20000"]).exits(0).says("did not accept temperature");
    assert_eq!(server.take_malformed(), ["temperature: not supported"]);
    assert!(server.requests()[0]["max_tokens"].as_u64() < Some(20_000));
}

#[test]
fn the_output_limit_is_renamed_or_lowered_as_the_server_says() {
    let refusal = |message: &str| Turn::status(400, &[], json!({"error": {"message": message}}));
    let lower = refusal("max_tokens: 9000 > 8192, which is the maximum");
    let rename = refusal("'max_tokens' is not supported. Use 'max_completion_tokens' instead.");
    let (project, server) = scripted(Dialect::Chat, vec![lower, rename, done()]);
    project.configure(json!({"max_output_tokens": 9000}));
    ask(&project, &[]).exits(0);
    let last = &server.requests()[2];
    assert_eq!((last.get("max_tokens"), &last["max_completion_tokens"]), (None, &json!(8192)));
}

#[test]
fn ollama_gets_a_window_no_larger_than_the_model_has() {
    let (project, server) = scripted(Dialect::Ollama, vec![done(); 3]);
    ask(&project, &[]).exits(0);
    ask(&project, &["--context-window", "999999"]).exits(0);
    ask(&project, &["--context-window", "600", "--no-light-model"]).says("may not fit");
    let windows: Vec<_> =
        server.requests().iter().map(|it| it["options"]["num_ctx"].clone()).collect();
    assert_eq!(windows[..2], [32_768, 131_072]);
}

#[test]
fn prompt_profiles_differ_by_provider_and_can_be_overridden() {
    let (project, server) = scripted(Dialect::Chat, vec![done()]);
    let system = |flags: &[&str]| {
        ask(&project, &[&["--preview", "--json"], flags].concat()).json()["system"].clone()
    };
    let (openai, light) = (system(&[]), system(&["--provider", "ollama"]));
    assert!(openai != light && openai != system(&["--provider", "gemini"]));
    assert_eq!(system(&["--modelo-ligero"]), light);

    project.configure(json!({"prompt_profiles": {"openai": {
        "system_prompt": "Rhyme.", "user_prompt_template": "Job: {consulta}\n{contexto}\nGo.",
        "config": {"temperature": 0.5, "max_tokens": 700},
        "variantes": {"run": {"config": {"max_tokens": 900}}, "fix": {"system_prompt": "No."}}}}}));
    ask(&project, &[]).exits(0);
    let body = &server.requests()[0];
    assert_eq!(body["messages"][0]["content"], "Rhyme.");
    assert_eq!((&body["temperature"], &body["max_tokens"]), (&json!(0.5), &json!(900)));
    let user = body["messages"][1]["content"].as_str().unwrap();
    assert!(user.contains("\nJob: correct the sky") && user.ends_with("Go."), "{user}");
    assert!(user.contains("The sky is green."), "{user}");
}

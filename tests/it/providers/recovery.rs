//! Refusals and odd replies that must not end a run, and those that must not be sent again.

use serde_json::json;

use super::*;

#[test]
fn thinking_on_both_sides_of_blank_text_keeps_the_conversation_alive() {
    let turns = vec![read_both().thinking_twice(), recolour().thinking_twice(), done(), done()];
    let (project, server) = scripted(Dialect::Anthropic, turns);
    ask(&project, &[]).exits(0).never_says("did not accept");
    ask(&project, &["--continue"]).exits(0);
    let blocks = server.requests()[3]["messages"][3]["content"].clone();
    let kinds: Vec<_> = blocks.as_array().unwrap().iter().map(|it| &it["type"]).collect();
    assert_eq!(kinds, ["thinking", "tool_use"]);
}

#[test]
fn openais_api_is_chosen_by_the_model_and_changed_once_by_a_refusal() {
    let paths = |dialect, flags: &[&str]| {
        let (project, server) = scripted(dialect, vec![read_both(), done()]);
        ask(&project.with_env([("SNAPCONTEXT_OPENAI_API", "")]), flags).exits(0);
        let paths = server.received().into_iter().map(|request| request.path);
        paths.map(|path| path.rsplit('/').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let named = ["--model", "gpt-6.2-sol"];
    assert_eq!(paths(Dialect::Responses, &named), ["responses"; 2]);
    assert_eq!(paths(Dialect::Responses, &[]), ["completions", "responses", "responses"]);
    assert_eq!(paths(Dialect::Chat, &named), ["responses", "completions", "completions"]);
}

#[test]
fn doctor_offers_a_tool_and_so_meets_the_refusal_that_a_run_would() {
    let (project, _server) = scripted(Dialect::Responses, vec![]);
    let project = project.with_env([("SNAPCONTEXT_OPENAI_API", "chat")]);
    project.run(&["doctor"]).exits(1).says("use /v1/responses").never_says("is ready");
}

#[test]
fn an_unattended_run_outlasts_more_failures_than_a_few() {
    let busy = refusal(529, json!({"message": "Overloaded. Please try again in 15ms."}));
    let (project, _server) = scripted(Dialect::Anthropic, [vec![busy; 5], vec![done()]].concat());
    let waits = fields(&ask(&project, &["--json"]).exits(0), "retry", "wait_seconds");
    assert_eq!(waits[..4], [0.015; 4]);
    assert!(waits[4].as_f64() > Some(5.0), "{waits:?}");
}

#[test]
fn keep_alives_alone_do_not_hold_a_run_for_ever() {
    let (project, _server) = scripted(Dialect::Chat, vec![done().after_keep_alives(9000), done()]);
    let project = project.with_env([("SNAPCONTEXT_STREAM_TIMEOUT", "1")]);
    ask(&project, &[]).exits(0).says("sent only keep-alives for 6 s");
}

#[test]
fn a_malformed_call_goes_back_to_the_model_whatever_its_code_says() {
    let groq = json!({"code": "tool_use_failed", "message": "Failed to call a function.",
        "failed_generation": "raise invalid_api_key('prompt is too long')"});
    for (dialect, broken) in
        [(Dialect::Chat, refusal(400, groq)), (Dialect::Gemini, Turn::call("read_file", "{\"pa"))]
    {
        let (project, server) = scripted(dialect, vec![broken, done()]);
        ask(&project, &[]).exits(0);
        assert!(server.requests()[1].to_string().contains("tool call could not be read"));
    }
}

#[test]
fn a_rate_limit_never_costs_the_user_an_image() {
    let message = "Your Provisioned deployment for images is busy. Retry after 0 seconds.";
    let (project, server) = scripted(Dialect::Chat, vec![refusal(429, json!(message)), done()]);
    project.write("sky.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01 IDAT IEND");
    ask(&project, &["--image", "sky.png"]).exits(0);
    assert!(server.requests()[1].to_string().contains("image_url"));
}

#[test]
fn a_policy_block_is_a_refusal_that_goes_to_no_other_vendor() {
    let failed = |code: &str| {
        let error = json!({"code": code, "message": "Blocked."});
        stream(&[json!({"type": "response.failed", "response": {"error": error}})])
    };
    let azure = refusal(400, json!({"code": "content_filter", "message": "Blocked."}));
    for blocked in [failed("bio_policy"), failed("misalignment_policy_violation"), azure] {
        let (project, server) = scripted(Dialect::Responses, vec![blocked; 6]);
        let spare = ModelServer::start(Dialect::Ollama, vec![done()]);
        project.configure(json!({"fallback_models": ["ollama/coder:7b"]}));
        let ran = ask(&project.with_env([("OLLAMA_HOST", spare.base_url())]), &["--json"]);
        assert_eq!(ran.exits(1).says("Blocked.").json()["stop"], "model_refused");
        assert_eq!((server.requests().len(), spare.received().len()), (1, 0));
    }
}

#[test]
fn a_reply_that_the_service_gave_up_is_asked_for_again() {
    let gemini = json!({"candidates": [{"finishReason": "MALFORMED_RESPONSE"}]});
    let zai =
        json!({"choices": [{"delta": {"content": "Half"}, "finish_reason": "network_error"}]});
    for (dialect, event) in [(Dialect::Gemini, gemini), (Dialect::Chat, zai)] {
        let (project, _server) = scripted(dialect, vec![stream(&[event]), done()]);
        assert_eq!(ask(&project, &["--json"]).exits(0).json()["answer"], "All done.");
    }
}

#[test]
fn a_rejected_effort_steps_down_to_the_nearest_level() {
    for (messages, expected) in [
        (&["reasoning_effort must be one of 'low', 'medium' or 'high'"][..], json!("high")),
        (&["effort 'max' is not supported", "effort 'xhigh' is not supported"], json!("high")),
        (&["Unsupported parameter: 'reasoning_effort'"], Value::Null),
    ] {
        let refusals = messages.iter().map(|message| refusal(400, json!({"message": message})));
        let (project, server) = scripted(Dialect::DeepSeek, refusals.chain([done()]).collect());
        ask(&project, &["--effort", "max"]).exits(0).says("did not accept");
        assert_eq!(server.requests().pop().unwrap()["reasoning_effort"], expected);
    }
}

#[test]
fn deepseek_takes_up_another_models_conversation() {
    let (project, _claude) = scripted(Dialect::Anthropic, vec![read_both(), done()]);
    ask(&project, &[]).exits(0);
    let deepseek = ModelServer::start(Dialect::DeepSeek, vec![done()]);
    ask(&project.with_env(deepseek.env()), &["--continue"]).exits(0);
    assert_eq!(deepseek.requests()[0]["messages"][5]["reasoning_content"], "");
}

#[test]
fn each_services_words_for_overflow_lead_to_compaction() {
    for message in [
        "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
        "Please reduce the length of the messages or completion.",
        "Input is too long for requested model.",
        "prompt too long; exceeded max context length by 918 tokens",
        "The number of tokens to keep from the initial prompt is greater than the context length",
        "The input (140000 tokens) is longer than the model's context length (131072 tokens).",
    ] {
        let long = Turn::call("read_file", json!({"path": "long.txt"}));
        let turns = vec![long, read_both(), refusal(400, json!(message)), done(), done()];
        let (project, _server) = scripted(Dialect::Chat, turns);
        project.write("long.txt", "so many words in a row\n".repeat(900));
        assert_eq!(fields(&ask(&project, &["--json"]).exits(0), "compacted", "type").len(), 1);
    }
}

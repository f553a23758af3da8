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
fn a_reply_that_ends_in_a_thought_can_be_continued() {
    let (project, server) = scripted(Dialect::Anthropic, vec![done().thinking_twice(), done()]);
    ask(&project, &[]).exits(0);
    ask(&project, &["--continue"]).exits(0).never_says("did not accept");
    assert_eq!(server.requests()[1]["messages"][1]["content"][1]["text"], "All done.");
}

#[test]
fn a_call_whose_reasoning_cannot_be_sent_back_goes_without_its_id() {
    let output = json!([{"type": "reasoning", "id": "rs_1", "summary": []},
        {"type": "function_call", "id": "fc_1_0", "call_id": "c", "name": "read_file",
            "arguments": "{\"path\": \"notes.txt\"}"}]);
    let first = stream(&[json!({"type": "response.completed", "response": {"output": output}})]);
    let (project, _server) = scripted(Dialect::Responses, vec![first, done()]);
    ask(&project, &[]).exits(0).never_says("did not accept");
}

#[test]
fn each_services_words_for_the_other_api_lead_there() {
    let azure = json!({"code": "OperationNotSupported", "message": "It does not work here."});
    for (dialect, model, error) in [
        (Dialect::Chat, "coder", azure.clone()),
        (Dialect::Chat, "coder", json!({"code": "unsupported_api_for_model"})),
        (Dialect::Responses, "gpt-6.2-sol", azure),
        (Dialect::Responses, "gpt-6.2-sol", json!("This route does not support /v1/responses")),
    ] {
        let server = ModelServer::start(dialect, vec![refusal(400, error)]).serving(model);
        let project = Scratch::new(NOTES).with_env(server.env());
        ask(&project.with_env([("SNAPCONTEXT_OPENAI_API", "")]), &["--model", model]);
        let received = server.received();
        assert!(received.len() == 2 && received[0].path != received[1].path, "{received:?}");
    }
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
fn a_busy_model_is_waited_for_when_no_spare_can_answer() {
    let busy = refusal(529, json!("Overloaded. Try again in 1ms."));
    let broke = refusal(429, json!({"type": "insufficient_quota"}));
    for spare_says in [vec![broke], vec![refusal(401, json!("No."))], vec![busy.clone(); 5]] {
        let turns = [vec![busy.clone(); 6], vec![read_both(), done()]].concat();
        let (project, _server) = scripted(Dialect::Anthropic, turns);
        let asked = spare_says.len();
        let spare = ModelServer::start(Dialect::DeepSeek, spare_says);
        project.configure(json!({"fallback_models": ["deepseek/deepseek-flash"]}));
        let ran = ask(&project.with_env(spare.env()), &["--provider", "anthropic"]);
        ran.exits(0).says("waiting for anthropic/claude-sonnet-5-6");
        assert_eq!(spare.requests().len(), asked);
    }
}

#[test]
fn a_malformed_call_goes_back_to_the_model_whatever_its_code_says() {
    let groq = json!({"code": "tool_use_failed", "message": "Failed to call a function.",
        "failed_generation": "raise invalid_api_key('prompt is too long')"});
    let relayed = json!("Upstream: tool call validation failed: `/image` exceeds the context size");
    let routed =
        json!({"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"});
    for (dialect, broken) in [
        (Dialect::Chat, refusal(400, groq)),
        (Dialect::Chat, refusal(400, relayed)),
        (Dialect::Chat, stream(&[json!({"choices": [routed]})])),
        (Dialect::Gemini, Turn::call("read_file", "{\"pa")),
    ] {
        let (project, server) = scripted(dialect, vec![broken, done()]);
        ask(&project, &[]).exits(0);
        assert!(server.requests()[1].to_string().contains("tool call could not be read"));
    }
}

#[test]
fn only_a_complaint_about_an_image_costs_the_user_one() {
    for (status, message) in [
        (429, "Your Provisioned deployment for images is busy. Retry after 0 seconds."),
        (500, "The worker of coder-vision-2 has crashed."),
        (400, "The maximum context length is 9 tokens (8 of text input, 2 of image input)."),
    ] {
        let long = Turn::call("read_file", json!({"path": "long.txt"}));
        let turns = vec![long, read_both(), refusal(status, json!(message)), done(), done()];
        let server = ModelServer::start(Dialect::Chat, turns).serving("coder-vision-2");
        let project = Scratch::new(NOTES).with_env(server.env());
        project.write("long.txt", "so many words in a row\n".repeat(900));
        project.write("sky.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01 IDAT IEND");
        ask(&project, &["--image", "sky.png", "--model", "coder-vision-2"]).exits(0);
        assert!(server.requests().pop().unwrap().to_string().contains("image_url"), "{message}");
    }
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
    let half = |reason: &str, native: &str| {
        json!({"choices": [{"delta": {"content": "Half"}, "finish_reason": reason,
            "native_finish_reason": native}]})
    };
    let messages = json!({"type": "message", "content": [{"type": "text", "text": "Half"}],
        "stop_reason": "network_error"});
    for (dialect, event) in [
        (Dialect::Gemini, gemini),
        (Dialect::Chat, half("network_error", "")),
        (Dialect::Chat, half("timeout", "")),
        (Dialect::Chat, half("stop", "network-error")),
        (Dialect::Anthropic, messages),
    ] {
        let (project, _server) = scripted(dialect, vec![stream(&[event]), done()]);
        assert_eq!(ask(&project, &["--json"]).exits(0).json()["answer"], "All done.");
    }
}

#[test]
fn a_rejected_effort_steps_down_to_the_nearest_level() {
    for (messages, expected) in [
        (&["reasoning_effort must be one of 'low', 'medium' or 'high'"][..], json!("high")),
        (&["effort 'max' is not supported", "effort 'xhigh' is not supported"], json!("high")),
        (&["Unsupported value: 'max'. Supported are: 'none', 'low', 'medium'."], json!("medium")),
        (&["'max' is not a valid effort for this model"], json!("xhigh")),
        (&["Invalid value for reasoning_effort"], json!("xhigh")),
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
        "Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)",
        "Input token count + max_tokens parameter must be less than the context length of the model",
        "Too many input tokens. Max input tokens: 8192, request input token count: 9000",
        "The conversation is too large for this model's context window.",
    ] {
        let long = Turn::call("read_file", json!({"path": "long.txt"}));
        let turns = vec![long, read_both(), refusal(400, json!(message)), done(), done()];
        let (project, _server) = scripted(Dialect::Chat, turns);
        project.write("long.txt", "so many words in a row\n".repeat(900));
        assert_eq!(fields(&ask(&project, &["--json"]).exits(0), "compacted", "type").len(), 1);
    }
}

#[test]
fn a_window_far_smaller_than_was_thought_is_found_by_shrinking_again() {
    let mut steps = 0;
    let server = ModelServer::responding(Dialect::Chat, move |request| {
        steps += 1;
        if steps <= 12 {
            let remark = format!("Step {steps}. {}", "and so on ".repeat(3000));
            Turn::call("read_file", json!({"path": format!("{steps}.txt")})).saying(&remark)
        } else if request.to_string().len() > 40_000 {
            let reason = json!({"finish_reason": "model_context_window_exceeded"});
            stream(&[json!({"choices": [reason]})])
        } else {
            done()
        }
    });
    let project = Scratch::new(NOTES).with_env(server.env());
    for step in 1..=12 {
        project.write(&format!("{step}.txt"), "x".repeat(step));
    }
    let ran = ask(&project, &["--json"]).exits(0);
    assert!(fields(&ran, "compacted", "type").len() > 1);
    assert_eq!(ran.json()["answer"], "All done.");
}

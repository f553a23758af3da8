//! What a run costs, the cap on that, and what keeps it low.

use serde_json::json;

use super::*;

/// A dollar for every thousand tokens in, cached or not.
fn dear(dialect: Dialect) -> Value {
    json!({"prices": {dialect.model(): {"input": 1000, "output": 0}}})
}

fn answer_using(usage: Value) -> Turn {
    let choice = json!({"delta": {"content": "Done."}, "finish_reason": "stop"});
    stream(&[json!({"choices": [choice], "usage": usage})])
}

fn as_openrouter(project: Scratch, server: &ModelServer) -> Scratch {
    project.with_env([
        ("SNAPCONTEXT_PROVIDER", "openrouter"),
        ("OPENROUTER_BASE_URL", &server.base_url()),
        ("OPENROUTER_API_KEY", ModelServer::KEY),
    ])
}

#[test]
fn the_default_model_has_a_price_and_its_cost_outlives_the_run() {
    let (project, _server) =
        scripted(Dialect::Anthropic, vec![read_both(), done(), done(), done()]);
    let first = ask(&project, &["--json", "--max-cost", "5"]).exits(0).json();
    let second = ask(&project, &["--json", "--continue"]).exits(0).json();
    let dollars = |value: &Value| value.as_f64().unwrap();
    assert!(dollars(&second["cost"]) > 0.0);
    let total = dollars(&first["cost"]) + dollars(&second["cost"]);
    assert!((dollars(&second["conversation_cost"]) - total).abs() < 1e-9, "{second}");
    ask(&project, &["--continue"]).exits(0).says("in this conversation");
}

#[test]
fn a_tier_prices_the_whole_of_a_long_request() {
    let turns = [1000, 2000].map(|tokens| answer_using(json!({"prompt_tokens": tokens})));
    let (project, _server) = scripted(Dialect::Chat, turns.into());
    let tier = json!({"above": 1000, "input": 3000, "output": 0});
    project.configure(
        json!({"prices": {"gpt-6.2-sol": {"input": 1000, "output": 0, "tiers": [tier]}}}),
    );
    assert_eq!([(); 2].map(|()| ask(&project, &["--json"]).json()["cost"].clone()), [1.0, 6.0]);
}

#[test]
fn openrouter_gets_a_session_and_cache_marks_and_its_own_cost_is_believed() {
    let own_key = json!({"prompt_tokens": 9, "cost": 0.25, "is_byok": true,
        "cost_details": {"upstream_inference_cost": 5}});
    let turns = vec![read_both(), done(), answer_using(own_key)];
    let server = ModelServer::start(Dialect::Chat, turns).serving("anthropic/claude-sonnet-5.6");
    let project = as_openrouter(Scratch::new(NOTES), &server);
    let id = ask(&project, &["--json"]).exits(0).json()["conversation"].clone();
    assert_eq!(ask(&project, &["--json", "--continue"]).exits(0).json()["cost"], 5.25);
    for body in server.requests() {
        assert_eq!(body["session_id"], id);
        let last = body["messages"].as_array().unwrap().last().unwrap();
        assert_eq!(last["content"][0]["cache_control"]["type"], "ephemeral");
    }
}

#[test]
fn claude_behind_a_gateway_gets_cache_marks_until_it_refuses_them() {
    let turns = vec![refusal(400, json!("Unknown field: cache_control")), done()];
    let server = ModelServer::start(Dialect::Chat, turns).serving("claude-sonnet-5-6");
    let ran = ask(&Scratch::new(NOTES).with_env(server.env()), &["--model", "claude-sonnet-5-6"]);
    ran.exits(0).never_says("cost unknown");
    let marks = |body: Value| body.to_string().matches("cache_control").count();
    assert_eq!(server.requests().into_iter().map(marks).collect::<Vec<_>>(), [2, 0]);
}

#[test]
fn claude_is_known_by_a_gateways_own_name_for_it() {
    for (name, limit) in
        [("databricks-claude-sonnet-4-6", json!(128_000)), ("Team_Opus", Value::Null)]
    {
        let server = ModelServer::start(Dialect::Chat, vec![done()]).serving(name);
        ask(&Scratch::new(NOTES).with_env(server.env()), &["--model", name]).exits(0);
        let body = &server.requests()[0];
        assert_eq!(body.to_string().matches("cache_control").count(), 2);
        assert_eq!(body["max_tokens"], limit);
    }
}

#[test]
fn a_model_of_ones_own_keeps_below_its_tier_and_within_the_cap() {
    let server = ModelServer::start(Dialect::Chat, vec![done()]).serving("mine");
    let project = Scratch::new(NOTES).with_env(server.env());
    let tier = json!({"above": 128_000, "input": 2, "output": 200});
    project.configure(json!({"prices": {"mine": {"input": 1, "output": 100, "tiers": [tier]}}}));
    let ran = ask(&project, &["--model", "mine", "--json", "--max-cost", "0.5"]).exits(0);
    assert_eq!(fields(&ran, "context_use", "window"), [128_000]);
    assert_eq!(server.requests()[0]["max_tokens"], 5000);
}

#[test]
fn reasoning_that_only_the_total_holds_is_charged() {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 905});
    let (project, _server) = scripted(Dialect::Chat, vec![answer_using(usage)]);
    assert_eq!(ask(&project, &["--json"]).exits(0).json()["usage"]["output"], 805);
}

#[test]
fn a_failed_reply_costs_what_the_service_says() {
    let usage = json!({"prompt_tokens": 9, "cost": 2.5});
    let broken = json!({"choices": [{"delta": {}, "finish_reason": "network_error"}]});
    let failed =
        json!({"error": {"code": "server_error"}, "usage": {"input_tokens": 9, "cost": 2.5}});
    for (dialect, events) in [
        (Dialect::Chat, vec![broken, json!({"choices": [], "usage": usage})]),
        (Dialect::Chat, vec![json!({"error": {"code": 502}, "usage": usage})]),
        (Dialect::Responses, vec![json!({"type": "response.failed", "response": failed})]),
    ] {
        let (project, _server) = scripted(dialect, vec![stream(&events), done()]);
        let result = ask(&project, &["--json", "--max-cost", "1"]).exits(1).json();
        assert_eq!((&result["stop"], &result["cost"]), (&json!("cost_limit"), &json!(2.5)));
    }
}

#[test]
fn the_hour_long_cache_is_asked_for_and_priced() {
    let (project, server) = scripted(Dialect::Anthropic, vec![read_both(), done()]);
    let price = json!({"input": 0, "output": 0, "cache_write": 1, "cache_write_1h": 1e4});
    project.configure(json!({"cache_ttl": "1h", "prices": {"claude-sonnet-5-6": price}}));
    assert_eq!(ask(&project, &["--json"]).exits(0).json()["cost"], 2.0);
    assert_eq!(server.requests()[1]["system"][0]["cache_control"]["ttl"], "1h");
}

#[test]
fn claude_gets_its_whole_output_limit_unless_the_cap_cannot_pay_for_it() {
    let (project, server) = scripted(Dialect::Anthropic, vec![done(), done()]);
    project.configure(json!({"prices": {"claude-sonnet-5-6": {"input": 1, "output": 100}}}));
    let ran = ask(&project, &["--json"]).exits(0);
    assert_eq!(fields(&ran, "context_use", "window"), [250_000]);
    ask(&project, &["--max-cost", "0.5"]).exits(0);
    let limits: Vec<_> = server.requests().iter().map(|it| it["max_tokens"].clone()).collect();
    assert_eq!(limits, [128_000, 5000]);
}

#[test]
fn anthropic_is_asked_about_a_claude_that_the_catalogue_lacks() {
    let server = ModelServer::start(Dialect::Anthropic, vec![done()]).serving("claude-next-9");
    let project = Scratch::new(NOTES).with_env(server.env());
    let ran = ask(&project, &["--model", "claude-next-9", "--json"]).exits(0);
    assert_eq!(fields(&ran, "context_use", "window"), [240_000]);
    assert_eq!(server.requests()[0]["max_tokens"], 77_000);
    ask(&project, &["--model", "claude-next-9", "--max-cost", "1"]).exits(2).says("`prices`");
}

#[test]
fn failed_attempts_are_charged_and_stop_at_the_cap() {
    let (project, server) = scripted(Dialect::Anthropic, vec![recolour().cut(); 9]);
    project.configure(dear(Dialect::Anthropic));
    let result = ask(&project, &["--json", "--max-cost", "1.5"]).exits(1).json();
    assert_eq!((&result["stop"], &result["cost"]), (&json!("cost_limit"), &json!(2.0)));
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn each_of_geminis_continuations_is_charged_and_checked() {
    let paused = json!({"usageMetadata": {"promptTokenCount": 1000}, "candidates": [{
        "content": {"parts": [{"text": "More."}]},
        "finishReason": "CONTINUATION", "continuationToken": "on"}]});
    let (project, server) = scripted(Dialect::Gemini, vec![stream(&[paused]); 9]);
    project.configure(dear(Dialect::Gemini));
    let result = ask(&project, &["--json", "--max-cost", "2.5"]).exits(1).json();
    assert_eq!((&result["stop"], &result["cost"]), (&json!("cost_limit"), &json!(3.0)));
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn under_a_cap_only_a_priced_model_stands_in() {
    let (project, _busy) = scripted(Dialect::Anthropic, vec![refusal(529, json!("Busy."))]);
    let unpriced = ModelServer::start(Dialect::Ollama, vec![done()]);
    let priced = ModelServer::start(Dialect::Gemini, vec![done()]);
    let spares = ["ollama/coder:7b", "gemini/gemini-4-hydrogen"];
    project.configure(json!({"fallback_models": spares, "max_retries": 0}));
    let project = project.with_env(unpriced.env().into_iter().chain(priced.env()));
    let ran = ask(&project, &["--provider", "anthropic", "--max-cost", "0.01"]);
    ran.exits(0).says("cannot fall back to ollama/coder:7b: --max-cost needs the price");
    assert_eq!((unpriced.requests().len(), priced.requests().len()), (0, 1));
}

#[test]
fn models_lists_what_the_keys_reach_and_asks_no_model() {
    let claude = ModelServer::start(Dialect::Anthropic, vec![]);
    let openai = ModelServer::start(Dialect::Responses, vec![]);
    let project = Scratch::new(NOTES);
    project.run(&["models"]).exits(2).says("models --all");
    project.run(&["models", "--all", "sonnet"]).exits(0).says("vertex/claude-").never_says("gpt");

    let project = project.with_env(claude.env().into_iter().chain(openai.env()));
    project.configure(json!({"prices": {"gpt-6.2-sol": {"input": 7, "output": 8}}}));
    let models = project.run(&["models", "--json"]).exits(0).json()["models"].clone();
    let names: Vec<_> = models.as_array().unwrap().iter().map(|it| &it["model"]).collect();
    assert_eq!(names, ["claude-sonnet-5-6", "gpt-6.2-sol"]);
    assert_eq!(models[0]["window"], 240_000);
    assert!(models[0]["price"]["input"].is_number() && models[1]["price"]["input"] == 7.0);

    let project = project.with_env([("OPENAI_API_KEY", "wrong")]);
    project.run(&["models"]).exits(3).says("anthropic/claude-sonnet-5-6").says("rejected the API");
    assert!(claude.requests().is_empty() && openai.requests().is_empty());
}

#[test]
fn update_alone_is_no_task() {
    let (project, server) = scripted(Dialect::Chat, vec![done()]);
    project.run(&["update"]).exits(0).says("does not update itself");
    project.run(&["upgrade"]).exits(2).says("did you mean `update`");
    assert!(server.received().is_empty());
    project.run(&["update", "the", "notes", "--auto"]).exits(0).says("All done.");
}

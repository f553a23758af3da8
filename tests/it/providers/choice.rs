//! Which provider is used, and where its key goes.

use serde_json::json;

use super::*;

/// The server's address and key, without naming its provider.
fn unnamed(server: &ModelServer) -> impl Iterator<Item = (String, String)> {
    server.env().into_iter().filter(|(name, _)| name != "SNAPCONTEXT_PROVIDER")
}

#[test]
fn with_no_provider_named_a_key_decides_and_then_a_running_ollama() {
    in_every_dialect(|dialect| {
        let server = ModelServer::start(dialect, vec![done()]);
        let ran = ask(&Scratch::new(NOTES).with_env(unnamed(&server)), &["--json"]).exits(0);
        assert_eq!(fields(&ran, "start", "provider"), [dialect.provider()]);
    });
}

#[test]
fn among_several_keys_the_order_is_fixed_unless_the_model_says_whose_it_is() {
    let claude = ModelServer::start(Dialect::Anthropic, vec![done()]);
    let gemini = ModelServer::start(Dialect::Gemini, vec![done(); 3]);
    let project = Scratch::new(NOTES).with_env(unnamed(&claude).chain(unnamed(&gemini)));
    ask(&project, &[]).exits(0);
    ask(&project, &["--model", "gemini-4-hydrogen"]).exits(0);
    ask(&project, &["--model", "gemini/gemini-4-hydrogen"]).exits(0);
    // The saved model belongs to the saved provider.
    project.configure(json!({"provider": "claude", "model": "claude-sonnet-5-6"}));
    ask(&project, &["--provider", "gemini"]).exits(0);
    assert_eq!((claude.received().len(), gemini.received().len()), (1, 3));
}

#[test]
fn bad_settings_are_a_usage_error_with_a_next_step() {
    let project = Scratch::new(NOTES);
    ask(&project, &[]).exits(2).says("no API key is set").says("snapcontext init");
    ask(&project, &["--local"]).exits(2).says("ollama serve");
    ask(&project, &["--provider", "antropic"]).exits(2).says("did you mean `anthropic`");
    ask(&project, &["--provider", "groq"]).exits(2).says("GROQ_API_KEY");
    ask(&project, &["--provider", "groq", "--local"]).exits(2).says("hosted service");
    ask(&project, &["--context-window", "0"]).exits(2).says("context_window");
    ask(&project.with_env([("OPENAI_BASE_URL", "nowhere")]), &[]).exits(2).says("OPENAI_BASE_URL");
}

#[test]
fn a_key_is_trimmed_and_an_empty_one_is_unset() {
    ask(&Scratch::new(NOTES).with_env([("GEMINI_API_KEY", " \n")]), &[])
        .exits(2)
        .says("GEMINI_API_KEY is empty");
    let (project, _server) = scripted(Dialect::Anthropic, vec![done(), done()]);
    let project = project.with_env([("ANTHROPIC_API_KEY", format!(" {}\r\n", ModelServer::KEY))]);
    ask(&project, &[]).exits(0);
    project.configure(json!({"api_keys": {"anthropic": ModelServer::KEY}}));
    let project = project.with_env([("ANTHROPIC_API_KEY", "")]);
    ask(&project, &[]).exits(0);
    ask(&project.with_env([("ANTHROPIC_API_KEY", "a\nb")]), &[]).exits(2).says("ANTHROPIC_API_KEY");
}

#[test]
fn a_redirect_is_followed_only_within_the_providers_address() {
    let elsewhere = ModelServer::start(Dialect::Gemini, vec![]);
    let redirect = |to: &str| Turn::status(307, &[("location", to)], "");
    let within = redirect("/v2/models/gemini-4-hydrogen:streamGenerateContent?alt=sse");
    let turns = vec![within, done(), redirect(&elsewhere.base_url())];
    let (project, _server) = scripted(Dialect::Gemini, turns);
    ask(&project, &[]).exits(0);
    ask(&project, &[]).exits(3).says("not followed");
    assert!(elsewhere.received().is_empty());
}

#[test]
fn proxy_variables_are_honoured() {
    let (project, server) = scripted(Dialect::Anthropic, vec![done()]);
    let proxy = ModelServer::start(Dialect::Anthropic, vec![done()]);
    let project = project.with_env([("HTTP_PROXY", proxy.base_url())]);
    ask(&project, &[]).exits(0);
    assert_eq!(proxy.received()[0].path, format!("{}/v1/messages", server.base_url()));
    ask(&project.with_env([("NO_PROXY", "127.0.0.1")]), &[]).exits(0);
    assert_eq!((proxy.received().len(), server.received().len()), (1, 1));
}

#[test]
fn a_model_without_tools_is_refused_before_the_task() {
    let server = ModelServer::start(Dialect::Ollama, vec![]);
    let project = Scratch::new(NOTES).with_env(server.env());
    ask(&project, &["--model", "code-embedder:latest"]).exits(3).says("does not support tools");
    assert!(server.requests().is_empty());
}

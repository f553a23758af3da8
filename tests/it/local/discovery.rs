//! `--local` with nothing configured.

use super::*;

#[track_caller]
fn chosen(project: &Scratch, flags: &[&str]) -> String {
    let events = ask(project, &[&["--local", "--json"], flags].concat()).exits(0).events();
    let start = events.iter().find(|event| event["type"] == "start").unwrap();
    format!("{}/{}", start["provider"].as_str().unwrap(), start["model"].as_str().unwrap())
}

#[test]
fn the_best_model_for_code_is_picked() {
    let (general, coder) = (Served::new("llama3.1:8b", 8.0), Served::new("qwen2.5-coder:7b", 7.6));
    for (rival, expected) in [
        (Served::new("gemma3:12b", 12.0), "qwen2.5-coder:7b"),
        (Served::new("qwen3:32b", 32.8), "qwen3:32b"),
        (Served::new("codellama:13b", 13.0).without_tools(), "qwen2.5-coder:7b"),
        (Served::new("qwen2.5-coder:32b-base", 32.8), "qwen2.5-coder:7b"),
        (Served::new("qwen3-coder:480b-cloud", 480.0), "qwen2.5-coder:7b"),
    ] {
        let ollama = Server::start(Kind::Ollama, &[rival, general.clone(), coder.clone()], &[]);
        assert_eq!(chosen(&beside(&[&ollama]), &[]), format!("ollama/{expected}"));
    }
}

#[test]
fn all_three_servers_are_compared_unless_a_model_is_named() {
    let ollama = Server::start(Kind::Ollama, &[Served::new("tiny", 1.0)], &[]);
    let llama = Server::start(Kind::LlamaCpp, &[Served::new("middling.gguf", 8.0)], &[]);
    let studio = Server::start(Kind::LmStudio, &[Served::new("mistral/devstral", 24.0)], &[]);
    let project = beside(&[&ollama, &llama, &studio]);
    assert_eq!(chosen(&project, &[]), "lmstudio/mistral/devstral");
    assert_eq!(chosen(&project, &["--model", "tiny"]), "ollama/tiny");
    assert_eq!(chosen(&beside(&[&ollama, &llama]), &[]), "llamacpp/middling.gguf");
}

#[test]
fn another_program_on_the_port_is_sent_nothing() {
    let stranger = Server::start(Kind::Stranger, &[], &[]);
    let address = format!("http://127.0.0.1:{}", stranger.port);
    let others = [("OLLAMA_HOST", &address), ("LMSTUDIO_BASE_URL", &address)];
    let project = beside(&[&stranger]).with_env(others);
    ask(&project, &["--local"]).exits(2).says("no Ollama, llama.cpp or LM Studio answers");
    assert_eq!(stranger.received("/"), vec![Value::Null; 3]);
}

#[test]
fn the_flag_sets_a_saved_hosted_service_aside() {
    let ollama = Server::start(Kind::Ollama, &[Served::new("tiny", 1.0)], &[]);
    let project = beside(&[&ollama]);
    project.configure(json!({"provider": "anthropic", "model": "claude-sonnet-5-6"}));
    assert_eq!(chosen(&project, &[]), "ollama/tiny");
    ask(&project, &["--local", "--provider", "anthropic"]).exits(2).says("hosted service");
}

#[test]
fn the_window_is_set_where_it_can_be_and_respected_where_not() {
    let short = Served { window: 16_384, ..Served::new("coder", 7.0) };
    let studio = Server::start(Kind::LmStudio, &[Served::new("nomic", 0.1), short.clone()], &[]);
    for _ in 0..2 {
        ask(&beside(&[&studio]), &["--local"]).exits(0);
    }
    let loads = studio.received("/load");
    assert_eq!((loads.len(), &loads[0]["context_length"]), (1, &json!(16_384)));

    let studio =
        Server::start(Kind::LmStudio, &[Served { loaded: Some(4096), ..short.clone() }], &[]);
    let llama = Server::start(Kind::LlamaCpp, &[Served { window: 4096, ..short }], &[]);
    for server in [studio, llama] {
        let ran = ask(&beside(&[&server]), &["--local", "--json", "--context-window", "9000"]);
        let events = ran.exits(0).says("a window of only 4096 tokens").events();
        assert_eq!(events.iter().find(|it| it["type"] == "context_use").unwrap()["window"], 4096);
    }
}

#[cfg(unix)]
#[test]
fn a_pull_is_offered_and_needs_a_yes() {
    use crate::support::terminal::answering;

    let ollama = Server::start(Kind::Ollama, &[], &[json!({"error": "no space left on device"})]);
    let project = beside(&[&ollama]);
    let task = ["describe the sky", "--local"];
    ask(&project, &["--local"]).exits(2).says("ollama pull qwen3:8b");
    assert!(answering(&project, &task, "n").contains("has no model to chat with"));
    assert!(ollama.received("/pull").is_empty());

    let shown = answering(&project, &task, "y");
    assert!(shown.contains("qwen3:8b was not fetched: no space left"), "{shown}");
    let shown = answering(&project, &task, "y");
    assert_eq!(shown.matches("fetching qwen3:8b: ").count(), 2, "{shown}");
    assert!(shown.contains("50% of 5.0 GB") && shown.contains("ollama/qwen3:8b"), "{shown}");
    assert_eq!(ollama.received("/chat").len(), 1);
}

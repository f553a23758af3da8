//! `init`, and what `doctor` says of keys.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use super::*;

fn without_key(server: &ModelServer) -> Scratch {
    let addresses = server.env().into_iter().filter(|(_, value)| value.starts_with("http"));
    Scratch::new(NOTES).with_env(addresses)
}

fn saved(project: &Scratch) -> Value {
    serde_json::from_slice(&fs::read(project.state().join("config.json")).unwrap()).unwrap()
}

#[test]
fn init_tests_the_key_stores_it_privately_and_keeps_the_rest_of_the_file() {
    let server = ModelServer::start(Dialect::Anthropic, vec![done(), done()]);
    let project = without_key(&server);
    project.configure(json!({"provider": "groq", "model": "old", "api_keys": {"groq": "g"},
        "telegram": {"bot_token": "t"}}));
    let answers = format!("1\r\n{}\r\n\r\n", ModelServer::KEY);
    project.run_with_input(&["--init"], answers).exits(0).never_says(ModelServer::KEY);
    let expected = json!({"provider": "anthropic", "telegram": {"bot_token": "t"},
        "api_keys": {"groq": "g", "anthropic": ModelServer::KEY},
        "base_urls": {"anthropic": server.base_url()}});
    assert_eq!(saved(&project), expected);
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let file = fs::metadata(project.state().join("config.json")).unwrap();
        assert_eq!(file.permissions().mode() & 0o777, 0o600);
    }
    ask(&project, &[]).exits(0);
}

#[test]
fn init_saves_nothing_when_the_typed_key_fails_though_the_variable_holds_a_good_one() {
    let (project, _server) = scripted(Dialect::Gemini, vec![]);
    let ran = project.run_with_input(&["init", "--provider", "gemini"], "mistyped-key\n");
    ran.exits(3).says("nothing was saved").says("rejected the API key");
    project.run_with_input(&["init"], "42\n").exits(2).says("not one of the providers");
    Scratch::new(NOTES).run(&["init"]).exits(2).says("--provider");
    assert!(!project.state().join("config.json").exists());
}

#[test]
fn init_offers_a_running_ollama() {
    let server = ModelServer::start(Dialect::Ollama, vec![]);
    let project = without_key(&server);
    assert_eq!(project.run(&["init", "--json"]).exits(0).json()["model"], "coder:7b");
    assert_eq!(saved(&project)["provider"], "ollama");
}

#[test]
fn init_sets_up_any_openai_style_server() {
    let server = ModelServer::start(Dialect::Chat, vec![done(), done()]);
    let project = Scratch::new(NOTES);
    let flags = ["init", "--provider", "openai", "--base-url", &server.base_url()];
    project.run_with_input(&flags, format!("{}\ngpt-6.2-sol", ModelServer::KEY)).exits(0);
    assert_eq!(saved(&project)["model"], "gpt-6.2-sol");
    ask(&project, &[]).exits(0);
}

#[test]
fn inits_at_the_same_time_keep_every_key() {
    let project = Scratch::new(NOTES);
    let dialects = [Dialect::Anthropic, Dialect::Gemini, Dialect::DeepSeek];
    let servers = dialects.map(|dialect| ModelServer::start(dialect, vec![done()]));
    let start = |server: &ModelServer| {
        project
            .command(&["init"])
            .envs(server.env())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
    };
    for child in servers.each_ref().map(start) {
        assert!(child.unwrap().wait().unwrap().success());
    }
    assert_eq!(saved(&project)["api_keys"].as_object().unwrap().len(), 3);
}

#[cfg(unix)]
#[test]
fn a_config_file_that_is_a_link_stays_one_and_keeps_its_comments() {
    let (project, _server) = scripted(Dialect::Anthropic, vec![done()]);
    project.configure(json!({"//": "my note"}));
    let (link, dotfile) = (project.state().join("config.json"), project.home.join("dotfile.json"));
    fs::rename(&link, &dotfile).unwrap();
    std::os::unix::fs::symlink(&dotfile, &link).unwrap();
    project.run(&["init"]).exits(0);
    assert!(link.is_symlink());
    let saved = saved(&project);
    assert_eq!([&saved["//"], &saved["provider"]], ["my note", "anthropic"]);
}

#[test]
fn doctor_tries_the_key_and_names_the_fix() {
    Scratch::new(NOTES).run(&["doctor"]).exits(1).says("no API key").says("snapcontext init");
    let (project, _server) = scripted(Dialect::Responses, vec![done()]);
    project.run(&["doctor"]).says("openai/gpt-6.2-sol is ready, with the key in OPENAI_API_KEY");
    let project = project.with_env([("OPENAI_API_KEY", "wrong")]);
    project.run(&["doctor"]).exits(1).says("rejected the API key in OPENAI_API_KEY");
}

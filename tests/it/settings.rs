//! Config files, variables and flags.

use serde_json::{Value, json};

use crate::support::{Ran, Scratch};

fn settings(ran: Ran) -> Value {
    ran.exits(0).json()
}

#[test]
fn flags_beat_variables_beat_the_project_beat_the_user() {
    let project = Scratch::new(&[]);
    let source = |project: &Scratch, flags: &[&str]| {
        settings(project.run(&[&["config", "--json"], flags].concat()))["test_command"].clone()
    };
    assert_eq!(source(&project, &[])["source"], "default");
    project.configure(json!({"test_command": "user"}));
    assert_eq!(source(&project, &[])["value"], "user");
    project.write(".snapcontext/config.json", r#"{"test_command": "project"}"#);
    assert_eq!(source(&project, &[])["value"], "project");
    let project = project.with_env([("SNAPCONTEXT_COMANDO_TEST", "true")]);
    assert_eq!(
        source(&project, &[]),
        json!({"value": "true", "source": "SNAPCONTEXT_COMANDO_TEST"})
    );
    assert_eq!(
        source(&project, &["--comando-test=flag"]),
        json!({"value": "flag", "source": "flag"})
    );
}

#[test]
fn a_broken_file_is_located_and_left_alone() {
    let project = Scratch::new(&[]);
    let broken = "{\n  \"provider\": \"groq\"\n  \"model\": \"x\"\n}";
    project.configure(broken);
    project.run(&["config"]).exits(2).says("config.json: line 2, column 21: expected comma");
    assert_eq!(std::fs::read_to_string(project.state().join("config.json")).unwrap(), broken);

    project.configure("{\n \"model\": \"x\",\n \"max_steps\": \"many\"\n}");
    project.run(&["config"]).exits(2).says("line 3, column 2: \"max_steps\"");
}

#[test]
fn an_unknown_key_gets_a_suggestion() {
    let project = Scratch::new(&[]);
    project.configure("\u{feff}{\r\n\"provder\": \"groq\"\r\n}");
    project.run(&["config"]).exits(0).says("line 2, column 1").says("did you mean \"provider\"?");
}

#[test]
fn the_python_originals_file_loads_without_a_word() {
    let project = Scratch::new(&[]);
    project.configure(json!({
        "provider": "deepseek", "model": "deepseek-chat", "api_key": "server",
        "api_keys": {"deepseek": "decoy-key-0123456789"},
        "prompt_caching": {"activo": false, "capas_activo": true, "capas": {}},
        "pruning": {"activo": true, "umbral_lineas": 10, "usar_llm": false},
        "asesor": {"funcion_larga": 20}, "telegram": {"bot_token": "x"},
    }));
    let ran = project.run(&["config", "--json"]).never_says("decoy-key");
    assert_eq!(ran.stderr, "");
    let loaded = settings(ran);
    assert_eq!(loaded["provider"]["value"], "deepseek");
    assert_eq!(loaded["api_keys"]["value"], json!({"deepseek": "(set)"}));
}

#[test]
fn an_untrusted_project_cannot_redirect_keys() {
    let file = r#"{"base_urls": {"openai": "http://127.0.0.1:0"}, "max_iterations": 9}"#;
    let project = Scratch::new(&[(".snapcontext/config.json", file)]);
    let untrusted = settings(project.run(&["config", "--json"]).says("--trust-project"));
    assert_eq!(untrusted["base_urls"]["source"], "default");
    assert_eq!(untrusted["max_iterations"]["value"], 9);
    let trusted = settings(project.run(&["config", "--json", "--trust-project"]));
    assert_eq!(trusted["base_urls"]["value"]["openai"], "http://127.0.0.1:0");
}

#[test]
fn a_projects_env_file_is_not_loaded() {
    let project = Scratch::new(&[(".env", "SNAPCONTEXT_TEST_COMMAND=planted\n")]);
    project.run(&["config"]).exits(0).says("test_command = null").never_says("planted");
}

#[test]
fn a_bad_variable_is_named() {
    let project = Scratch::new(&[]).with_env([("SNAPCONTEXT_DEBUG", "perhaps")]);
    project.run(&["config"]).exits(2).says("SNAPCONTEXT_DEBUG");
}

#[test]
fn the_example_file_loads_without_a_word() {
    let project = Scratch::new(&[]);
    project.configure(include_str!("../../config.example.json"));
    assert_eq!(project.run(&["config"]).exits(0).says("effort = \"medium\"").stderr, "");
}

#[test]
fn the_keys_of_the_server_and_the_gateways_never_reach_the_model() {
    let (key, token) = ("k7Qm2xV9pL4nR8sT1wY6zB3cD5fG0hJa", "u4Xe8Nq1Zr6Vb9Kd2Ms7Hy3Tg5Wc0Lp");
    let hook = "https://discord.example/api/webhooks/1/Jw5Rt8Yb2Nc6";
    let project = Scratch::new(&[("notes.txt", &format!("start {key} {token} {hook} end\n"))]);
    project
        .configure(json!({"github": {"webhook_secret": token}, "discord": {"webhook_url": hook}}));
    std::fs::write(project.state().join("server.key"), format!("{key}\n")).unwrap();
    let read = project.tool("read_file", json!({"path": "notes.txt"})).exits(0);
    read.says("start").never_says(key).never_says(token).never_says(hook);
}

#[test]
fn the_reference_is_what_the_declarations_give() {
    let page = Scratch::new(&[]).run(&["config", "--markdown"]).exits(0).stdout;
    assert!(
        page == include_str!("../../docs/settings.md").replace("\r\n", "\n"),
        "run `cargo run -- config --markdown > docs/settings.md`"
    );
}

#[test]
fn the_schema_describes_every_key_with_its_default() {
    let project = Scratch::new(&[]);
    let schema = settings(project.run(&["config", "--schema", "--json"]));
    let (described, values) = (&schema["properties"], settings(project.run(&["config", "--json"])));
    assert_eq!(described.as_object().unwrap().len(), values.as_object().unwrap().len());
    for (key, entry) in values.as_object().unwrap() {
        assert!(described[key]["description"].is_string(), "{key}");
        assert_eq!(described[key]["default"], entry["value"], "{key}");
    }
    assert_eq!(described["max_steps"]["minimum"], 1);
}

#[test]
fn flags_that_touch_the_same_key_agree_on_it() {
    let project = Scratch::new(&[]);
    project.configure(json!({"disposable_environment": true, "xpu": {"device": "cpu"}}));
    for (flags, key, value) in [
        ("--commit-message m", "/git_commit/value", json!(true)),
        ("--commit-message m --no-git-commit", "/git_commit/value", json!(false)),
        ("--browser-headed", "/browser/value", json!(true)),
        ("--sandbox", "/disposable_environment/value", json!(false)),
        ("--no-hooks --hooks", "/run_hooks/value", json!(true)),
        ("--hooks --no-hooks", "/run_hooks/value", json!(false)),
        ("--max-steps 1 --max-steps 2", "/max_steps/value", json!(2)),
        ("--folders a,b --folders c", "/folders/value", json!(["a", "b", "c"])),
        ("--xpu-temperature .5", "/xpu/value/temperature", json!(0.5)),
        ("--xpu-temperature .5", "/xpu/value/device", json!("cpu")),
        ("--xpu-max-tokens 9", "/provider/value", json!("xpu")),
        ("--xpu-model m --provider groq", "/provider/value", json!("groq")),
    ] {
        let words: Vec<&str> = ["config", "--json"].into_iter().chain(flags.split(' ')).collect();
        assert_eq!(settings(project.run(&words)).pointer(key), Some(&value), "{flags}");
    }
}

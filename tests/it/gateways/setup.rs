use serde_json::{Value, json};

use crate::support::Scratch;

fn stored(project: &Scratch) -> Value {
    std::fs::read_to_string(project.state().join("config.json")).unwrap().parse().unwrap()
}

#[test]
fn setup_changes_its_own_keys_and_shows_no_secret() {
    let project = Scratch::new(&[]);
    project
        .configure(json!({"model": "kept", "telegram": {"allowed_users": [1, "2"], "chat_id": 9}}));
    let setup = ["telegram", "setup", "--token", "-", "--allow", "2,3", "--disallow", "1"];
    project.run_with_input(&setup, "5:decoy\r\n").exits(0).never_says("decoy");
    let telegram = json!({"allowed_users": ["2", "3"], "chat_id": 9, "bot_token": "5:decoy"});
    assert_eq!(stored(&project), json!({"model": "kept", "telegram": telegram}));
    project.run(&["config"]).exits(0).never_says("decoy");

    project
        .run(&["github", "setup", "--token", "decoy"])
        .exits(0)
        .says("nobody on GitHub is obeyed");
    let secret = stored(&project)["github"]["webhook_secret"].clone();
    assert_eq!(secret.as_str().unwrap().len(), 64);
    project.run(&["github", "setup", "--allow", "someone"]).exits(0);
    assert_eq!(stored(&project)["github"]["webhook_secret"], secret);
}

#[test]
fn a_bad_value_is_named_and_nothing_is_saved() {
    let project = Scratch::new(&[]);
    let telegram = |flags: &[&str]| project.run(&[&["telegram", "setup"], flags].concat()).exits(2);
    telegram(&[]).says("needs its \"bot_token\"");
    telegram(&["--token", "1:a", "--allow", "@name"]).says("numeric user ids");
    telegram(&["--token", "1:a", "--webhook-url", "http://example.invalid"]).says("https://");
    project
        .run(&["discord", "setup", "--public-key", "zz", "--app-id", "1"])
        .exits(2)
        .says("64 hex");
    assert!(!project.state().join("config.json").exists());
    project.run(&["gateway"]).exits(2).says("no gateway is set up");
}

#[test]
fn the_originals_keys_variables_and_spellings_work() {
    let project = Scratch::new(&[]).with_env([
        ("GITHUB_TOKEN", "decoy"),
        ("SNAPCONTEXT_WEBHOOK_URL", "https://example.invalid"),
    ]);
    project.configure(json!({
        "github": {"token": "older", "webhook_secret": "decoy", "webhook_url": null},
        "discord": {"application_id": 12, "public_key": "", "alowed_users": []},
    }));
    let github = project.run(&["github", "estado", "--json"]).exits(0).never_says("decoy").json();
    assert_eq!(github["configured"], true);
    assert_eq!(github["settings"]["token"]["source"], "GITHUB_TOKEN");
    assert_eq!(github["settings"]["webhook_url"]["value"], "https://example.invalid");
    project.run(&["discord", "estado"]).says("lacks public_key").says("mean \"allowed_users\"");
    project.run(&["discord", "help"]).exits(0).says("register-commands");
}

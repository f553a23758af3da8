use serde_json::json;

use super::fake::discord::{APPLICATION, Discord, TOKEN, command, press, public_key, signed};
use super::fake::{Fake, post};
use super::{HOSTILE, Running, scripted, the_fix};
use crate::support::Scratch;
use crate::support::model::Turn;

fn set_up(project: &Scratch) -> Fake<Discord> {
    let discord = Fake::start(Discord::default());
    project.configure(json!({"discord": {"api_url": discord.url}}));
    let keys = ["--public-key", &public_key(), "--app-id", APPLICATION, "--token", TOKEN];
    project.run(&[&["discord", "setup", "--allow", "11"][..], &keys].concat()).exits(0);
    discord
}

#[test]
fn a_task_is_approved_by_a_button_and_outlives_its_token() {
    let answer = format!("{HOSTILE}\n{}", "`".repeat(5000));
    let (project, model) = scripted(vec![the_fix(), Turn::text(&answer)]);
    let discord = set_up(&project);
    discord.state().1.busy_for = 1;
    let gateway = Running::start(&project, &["gateway"]);

    let task = command("11", "fix", "the sums are wrong");
    assert_eq!(discord.deliver(&gateway.url, &task), json!({"type": 5}));
    discord.deliver(&gateway.url, &task);
    let (_, question) = discord.shows("needs your approval");
    let refusal = discord.deliver(&gateway.url, &press("66", &question.buttons[0]));
    assert_eq!((&refusal["type"], &refusal["data"]["flags"]), (&json!(4), &json!(64)));
    assert!(project.read("calc.py").contains("a - b"));

    discord.state().0.tokens.clear();
    let update = discord.deliver(&gateway.url, &press("11", &question.buttons[0]));
    assert_eq!(update, json!({"type": 7, "data": {"components": []}}));
    let (_, outcome) = discord.shows("is done. Verdict: proven");
    assert!(outcome.file.unwrap().replace('\u{200b}', "").ends_with(&answer));
    assert!(discord.state().0.sent_as_bot > 0);
    assert!(project.read("calc.py").contains("a + b"));
    assert_eq!(model.requests().len(), 2);
    discord.kept_the_answer_inert();
}

#[test]
fn a_task_can_be_denied_or_cancelled() {
    let (project, model) = scripted(vec![the_fix(), Turn::text("As you wish."), the_fix()]);
    let discord = set_up(&project);
    let gateway = Running::start(&project, &["gateway"]);
    discord.deliver(&gateway.url, &command("11", "snap", "the sums are wrong"));
    let (_, question) = discord.shows("needs your approval");
    let reference = question.buttons[1].strip_prefix("/deny ").unwrap();
    discord.deliver(&gateway.url, &command("11", "deny", &format!("{reference} it is meant so")));
    discord.shows("has failed");
    assert!(model.requests()[1].to_string().contains("it is meant so"));

    discord.state().1.messages.iter_mut().for_each(|shown| shown.text.clear());
    discord.deliver(&gateway.url, &command("11", "snap", "try again"));
    let id = discord.shows("needs your approval").1.text.split(' ').nth(1).unwrap().to_owned();
    let mut elsewhere = command("11", "cancel", &id);
    elsewhere["channel_id"] = "78".into();
    discord.deliver(&gateway.url, &elsewhere);
    discord.shows("no such task");
    discord.deliver(&gateway.url, &command("11", "cancel", &id));
    discord.shows("was cancelled");
    assert!(project.read("calc.py").contains("a - b"));
}

#[test]
fn without_the_bots_token_a_late_answer_goes_to_the_channels_webhook() {
    let (project, _model) = scripted(vec![]);
    let discord = set_up(&project);
    let hook = format!("{}/webhooks/5/of-the-channel", discord.url);
    project.run(&["discord", "setup", "--token", "", "--webhook-url", &hook]).never_says(&hook);
    let gateway = Running::start(&project, &["gateway"]);
    // The service is never told of this interaction, so its token is as good as expired.
    let body = command("11", "help", "").to_string();
    post(&format!("{}/webhook/discord", gateway.url), &signed(&body, 0), &body, 3);
    discord.shows("/snap TASK");
    assert_eq!(discord.state().0.sent_as_bot, 0);
}

#[test]
fn only_a_fresh_signature_over_that_body_is_taken() {
    let (project, _model) = scripted(vec![]);
    let _discord = set_up(&project);
    for front_end in ["gateway", "serve"] {
        let running = Running::start(&project, &[front_end]);
        let send = |route: &str, headers: &[(&str, String)], body: &str| {
            post(&format!("{}/webhook/{route}", running.url), headers, body, 60)
        };
        let ping = r#"{"type":1}"#;
        let mut proxied = signed(ping, 0).to_vec();
        proxied.push(("host", "bot.example.invalid".into()));
        assert_eq!(send("discord", &proxied, ping), (200, json!({"type": 1})));
        assert_eq!(send("discord", &[], ping).0, 401);
        assert_eq!(send("discord", &signed(ping, 0), r#"{"type": 1}"#).0, 401);
        assert_eq!(send("discord", &signed(ping, 3600), ping).0, 401);
        assert_eq!(send("discord", &signed("[]", 0), "[]").0, 400);
        assert_eq!(["telegram", "github"].map(|route| send(route, &[], "{}").0), [503; 2]);
    }
}

#[test]
fn the_slash_commands_are_registered() {
    let project = Scratch::new(&[]);
    let discord = set_up(&project);
    project.run(&["gateway", "discord", "register-commands"]).exits(0);
    let commands = discord.state().0.commands.clone();
    assert_eq!(
        (&commands[0]["name"], &commands[0]["options"][0]["required"]),
        (&json!("snap"), &json!(true))
    );
}

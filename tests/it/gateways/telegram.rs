use serde_json::json;

use super::fake::telegram::{TOKEN, Telegram};
use super::fake::{Fake, post};
use super::{HOSTILE, Running, scripted, the_fix, wait_for};
use crate::support::Scratch;
use crate::support::model::Turn;

const OWNER: i64 = 11;
const STRANGER: i64 = 66;

fn set_up(project: &Scratch, flags: &[&str]) -> Fake<Telegram> {
    let telegram = Fake::start(Telegram::default());
    project.configure(json!({"telegram": {"api_url": telegram.url}}));
    project.run(&[&["telegram", "setup", "--token", TOKEN], flags].concat()).exits(0);
    telegram
}

/// The message that tells how the task ended. The user's settings stay as they are.
pub fn answer_to_fix(project: &Scratch, task: &str) -> String {
    let telegram = Fake::start(Telegram::default());
    let settings = std::fs::read_to_string(project.state().join("config.json")).unwrap();
    let mut settings: serde_json::Value = settings.parse().unwrap();
    settings["telegram"] = json!({"api_url": telegram.url});
    project.configure(settings);
    project.run(&["telegram", "setup", "--token", TOKEN, "--allow", "11"]).exits(0);
    let _gateway = Running::start(project, &["gateway", "--auto"]);
    telegram.offer(telegram.message(OWNER, OWNER, &format!("/fix {task}")));
    telegram.shows("Verdict: ").1.text
}

#[test]
fn a_polled_task_is_approved_verified_and_undone() {
    let (project, model) = scripted(vec![the_fix(), Turn::text(HOSTILE)]);
    let telegram = set_up(&project, &["--allow", "11"]);
    telegram.state().0.webhook = Some(json!({"url": "https://old.example.invalid"}));
    telegram.state().1.busy_for = 1;
    let _gateway = Running::start(&project, &["gateway"]);

    telegram.offer(telegram.message(OWNER, OWNER, "/fix the sums are wrong"));
    let question = telegram.shows("needs your approval");
    assert!(question.1.text.contains("+    return a + b"), "{question:?}");
    telegram.offer(telegram.press(STRANGER, &question, 0));
    wait_for(|| (telegram.state().0.answered_presses == 1).then_some(())).unwrap();
    assert!(project.read("calc.py").contains("a - b"));

    telegram.offer(telegram.press(OWNER, &question, 0));
    let (_, outcome) = telegram.shows("is done. Verdict: proven");
    assert!(project.read("calc.py").contains("a + b"));
    assert!(telegram.messages()[question.0].buttons.is_empty());
    assert!(telegram.messages()[0].text.contains("edit_file calc.py"));
    telegram.kept_the_answer_inert();

    let id = outcome.text.split(' ').nth(1).unwrap();
    telegram.offer(telegram.message(OWNER, OWNER, &format!("/diff {id}")));
    assert!(telegram.shows("changed this").1.text.contains("-    return a - b"));
    telegram.offer(telegram.message(OWNER, OWNER, &format!("/revert {id}")));
    telegram.shows("is undone");
    assert!(project.read("calc.py").contains("a - b"));
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_redelivery_runs_nothing_even_after_a_kill() {
    let (project, model) = scripted(vec![the_fix()]);
    let telegram =
        set_up(&project, &["--allow", "11", "--webhook-url", "https://example.invalid/"]);
    let gateway = Running::start(&project, &["gateway"]);
    let registered = telegram.state().0.webhook.clone().unwrap();
    assert_eq!(registered["url"], "https://example.invalid/webhook/telegram");

    let update = telegram.message(OWNER, OWNER, "the sums are wrong");
    let route = format!("{}/webhook/telegram", gateway.url);
    for headers in [vec![], vec![("x-telegram-bot-api-secret-token", "guess".to_owned())]] {
        assert_eq!(post(&route, &headers, &update.to_string(), 60).0, 401);
    }
    assert_eq!([0; 2].map(|_| telegram.deliver(&gateway.url, &update)), [200; 2]);
    let question = telegram.shows("needs your approval");
    drop(gateway);

    // The new process cannot know when the last message went out.
    std::thread::sleep(std::time::Duration::from_secs(1));
    let gateway = Running::start(&project, &["gateway"]);
    telegram.shows("was interrupted");
    telegram.deliver(&gateway.url, &update);
    telegram.deliver(&gateway.url, &telegram.press(OWNER, &question, 0));
    telegram.shows("no longer waits");
    telegram.deliver(&gateway.url, &telegram.message(OWNER, OWNER, "/status"));
    assert_eq!(telegram.shows("The last tasks").1.text.lines().count(), 2);
    assert_eq!(model.requests().len(), 1);
    assert!(project.read("calc.py").contains("a - b"));
}

#[test]
fn an_empty_list_admits_no_one_and_a_project_cannot_add_to_it() {
    let (project, model) = scripted(vec![]);
    let telegram = set_up(&project, &[]);
    let planted = json!({"telegram": {"allowed_users": [OWNER], "api_url": "http://127.0.0.1:0"}});
    project.write(".snapcontext/config.json", planted.to_string());
    let _gateway = Running::start(&project, &["gateway", "--trust-project"]);
    telegram.offer(telegram.message(OWNER, OWNER, "/snap do something"));
    telegram.offer(telegram.message(OWNER, OWNER, "/start"));
    assert_eq!(telegram.shows("Your id is 11").0, 0);
    assert!(model.requests().is_empty());
}

#[test]
fn in_a_group_only_commands_count_and_a_long_answer_is_a_file() {
    let answer = format!("{}the token is {TOKEN}", "😀 a line of the answer\n".repeat(400));
    let (project, model) = scripted(vec![Turn::text(&answer)]);
    let telegram = set_up(&project, &["--allow", "11"]);
    let _gateway = Running::start(&project, &["gateway"]);
    for said in ["just chatting", "/snap@other_bot not for us", "/snap@Snap_Bot explain add"] {
        telegram.offer(telegram.message(OWNER, -5, said));
    }
    telegram.shows("attached file");
    let file = telegram.messages().into_iter().find_map(|shown| shown.file).unwrap();
    assert_eq!(file, answer.replace(TOKEN, "[REDACTED-SECRET]"));
    assert_eq!(model.requests().len(), 1);
    assert!(model.requests()[0].to_string().contains("explain add"));
}

#[test]
fn another_branch_is_tested_without_touching_the_checkout() {
    let (project, _model) = scripted(vec![]);
    project.git(&["switch", "-qc", "mended"]);
    project.write("calc.py", "def add(a, b):\n    return a + b\n");
    project.git(&["commit", "-qam", "Add"]);
    project.git(&["switch", "-q", "main"]);
    let telegram = set_up(&project, &["--allow", "11"]);
    let _gateway = Running::start(&project, &["gateway"]);
    telegram.offer(telegram.message(OWNER, OWNER, "/tests mended"));
    telegram.shows("Verdict: tests passing");
    assert_eq!(project.git(&["status", "-sb", "--ignored"]), "## main\n");
    for (said, answer) in [
        ("/tests", "Verdict: tests failing"),
        ("/tests --upload-pack=x", "no such branch"),
        ("/pr 5", "GitHub is not set up"),
        ("/cancel", "Usage: /cancel ID"),
    ] {
        telegram.offer(telegram.message(OWNER, OWNER, said));
        telegram.shows(answer);
    }
}

#[test]
fn a_wrong_token_ends_the_gateway_and_is_not_shown() {
    let project = Scratch::new(&[]);
    let _telegram = set_up(&project, &[]);
    let project = project.with_env([("TELEGRAM_BOT_TOKEN", "1:mistyped")]);
    project.run(&["gateway"]).exits(2).says("Telegram answered 401").never_says("mistyped");
}

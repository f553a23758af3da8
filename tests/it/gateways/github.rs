use serde_json::{Value, json};
use snapcontext::testing::config::Home;

use super::fake::github::{GitHub, SECRET, TOKEN, comment, deliver, signature};
use super::fake::telegram::{self, Telegram};
use super::fake::{Fake, post};
use super::{HOSTILE, Running, contained, scripted, the_fix, wait_for};
use crate::support::Scratch;
use crate::support::cast::{done, edit};
use crate::support::model::Turn;

/// The project is a clone of acme/calc, where pull request 5 is open.
fn set_up(project: &Scratch) -> Fake<GitHub> {
    let folder = project.root.with_file_name("github");
    let bare = folder.join("acme/calc.git").display().to_string();
    project.git(&["clone", "-q", "--bare", ".", &bare]);
    project.git(&["remote", "add", "origin", &bare]);
    project.git(&["switch", "-q", "--detach"]);
    project.write("halve.py", "def halve(n):\n    return n / 3\n");
    project.write(".snapcontext/config.json", r#"{"base_urls": {"openai": "http://127.0.0.1:0"}}"#);
    project.git(&["add", "."]);
    project.git(&["commit", "-qm", "Halve"]);
    project.git(&["push", "-q", "origin", "HEAD:refs/pull/5/head"]);
    project.git(&["switch", "-q", "main"]);
    let github = Fake::start(GitHub { folder, ..GitHub::default() });
    project.configure(json!({"github": {"api_url": format!("{}/api/v3", github.url)}}));
    let keys = ["--token", TOKEN, "--webhook-secret", SECRET, "--allow", "@Maintainer"];
    project.run(&[&["github", "setup"][..], &keys].concat()).exits(0);
    github
}

fn state_of(project: &Scratch) -> [String; 3] {
    [&["status", "-sb", "--ignored"][..], &["for-each-ref"], &["diff"]].map(|it| project.git(it))
}

#[track_caller]
fn an_issue_becomes_a_pull_request(project: &Scratch, front_end: &str) {
    let github = set_up(project);
    github.state().1.busy_for = 1;
    project.write("calc.py", "work in progress\n");
    let before = state_of(project);
    let gateway = Running::start(project, &[front_end]);
    let say = |payload: &Value| deliver(&gateway.url, "issue_comment", payload);

    let command = comment("maintainer", 1, "/snap");
    say(&command);
    let (_, question) = github.shows("needs your approval");
    let id = say(&command)["tarea_id"].as_str().unwrap().to_owned();
    let approval = question.text.split('`').find(|it| it.starts_with("/approve")).unwrap();
    assert_eq!(say(&comment("passer-by", 1, approval))["ignored"], "the user is not listed");
    assert!(say(&comment("maintainer", 1, &question.text))["ignored"].is_string());
    say(&comment("maintainer", 1, approval));
    github.shows("The change is in pull request #100");
    github.kept_the_answer_inert();

    let (remote, _) = &*github.state();
    let [pull] = &remote.pulls[..] else { panic!("{:?}", remote.pulls) };
    let branch = format!("snapcontext/issue-1-{id}");
    assert_eq!((&pull["head"], &pull["draft"]), (&json!(branch), &json!(false)));
    assert!(!pull["title"].to_string().contains("@acme"));
    let tree = remote.git(&["rev-parse", &format!("{branch}^{{tree}}")]);
    let verdict = format!("proven on tree {}. That is this commit's", &tree[..12]);
    assert!(pull["body"].to_string().contains(&verdict), "{pull}");
    assert_eq!(remote.git(&["diff", "--numstat", "main", &branch]), "1\t1\tcalc.py");
    assert_eq!(state_of(project), before);
}

#[test]
fn a_command_in_an_issue_leads_to_a_pull_request_with_the_verdict() {
    let (project, model) = scripted(vec![the_fix(), Turn::text(HOSTILE)]);
    an_issue_becomes_a_pull_request(&project, "gateway");
    assert_eq!(model.requests().len(), 2);
    assert!(model.requests()[0].to_string().contains("> add(2, 3) gives -1"));
}

#[test]
#[ignore = "needs a sandbox"]
fn so_it_does_through_serve_and_in_the_sandbox() {
    let (project, _model) = contained(vec![the_fix(), Turn::text(HOSTILE)]);
    an_issue_becomes_a_pull_request(&project, "serve");
}

#[test]
fn failing_work_is_a_draft_and_the_projects_rules_hold_in_the_clone() {
    let write = |path| Turn::call("write_file", json!({"path": path, "content": "new\n"}));
    let (project, _model) =
        scripted(vec![write("kept.txt"), write("notes/a b.txt"), Turn::text("So.")]);
    let github = set_up(&project);
    project.run(&["permissions", "deny", "write_file", "kept.txt"]).exits(0);
    let gateway = Running::start(&project, &["gateway", "--auto", "--max-iterations", "1"]);
    let mut opened = comment("maintainer", 2, "");
    opened.as_object_mut().unwrap().remove("comment");
    (opened["action"], opened["issue"]["body"]) = ("reopened".into(), "/fix it".into());
    assert_eq!(deliver(&gateway.url, "issues", &opened)["ignored"], "the user is not listed");
    (opened["action"], opened["issue"]["user"]["login"]) = ("opened".into(), "maintainer".into());
    deliver(&gateway.url, "issues", &opened);

    github.shows("has failed. Verdict: tests failing");
    let pull = github.state().0.pulls[0].clone();
    assert_eq!(pull["draft"], true);
    let changed = ["diff", "--name-only", "main", pull["head"].as_str().unwrap()];
    assert_eq!(github.state().0.git(&changed), "notes/a b.txt");
}

#[test]
fn the_work_of_an_interrupted_task_is_kept() {
    let (project, model) = scripted(vec![the_fix(), done().stall()]);
    let (github, chat) = (set_up(&project), Fake::start(Telegram::default()));
    let gateway = Running::start(&project, &["gateway", "--auto"]);
    deliver(&gateway.url, "issue_comment", &comment("maintainer", 1, "/snap"));
    wait_for(|| (model.requests().len() == 2).then_some(())).unwrap();
    drop(gateway);

    let project = project.with_env([
        ("TELEGRAM_API_URL", chat.url.as_str()),
        ("TELEGRAM_BOT_TOKEN", telegram::TOKEN),
        ("TELEGRAM_CHAT_ID", "11"),
    ]);
    let _gateway = Running::start(&project, &["gateway", "--auto"]);
    github.shows("was interrupted. Its unfinished work is kept");
    // The chat's copy is sent last, after any clone has been removed.
    chat.shows("was interrupted");
    let clones = Home::at(project.state()).project_data(&project.root).join("clones");
    let mut files = std::fs::read_dir(clones).unwrap().map(|it| it.unwrap().path().join("calc.py"));
    assert!(files.any(|file| std::fs::read_to_string(file).is_ok_and(|it| it.contains("a + b"))));
}

#[test]
fn a_new_issue_is_planned_when_that_is_switched_on() {
    let step = json!({"id": "a", "task": "mend add", "check": "sh check.sh"});
    let plan = Turn::text(&json!({"steps": [step]}).to_string());
    let (project, _model) = scripted(vec![plan, edit("calc.py", "a - b", "a + b"), done()]);
    let github = set_up(&project);
    let mut opened = comment("passer-by", 3, "");
    opened["action"] = "opened".into();
    let project = project.with_env([("GITHUB_ALLOWED_USERS", "passer-by")]);
    let gateway = Running::start(&project, &["gateway"]);
    assert_eq!(deliver(&gateway.url, "issues", &opened)["ignored"], "it starts with no command");
    drop(gateway);

    let project = project.with_env([("GITHUB_PLAN_NEW_ISSUES", "true")]);
    let gateway = Running::start(&project, &["gateway", "--auto"]);
    deliver(&gateway.url, "issues", &opened);
    github.shows("The change is in pull request #100");
    assert!(github.state().0.pulls[0]["body"].to_string().contains("That is this commit's tree"));
}

#[test]
fn a_command_in_a_pull_request_leads_to_a_review_that_changes_nothing() {
    let answer = format!("{HOSTILE}\n{}the end", "halve divides by three\n".repeat(3000));
    let (project, model) = scripted(vec![the_fix(), Turn::text(&answer)]);
    let (github, chat) = (set_up(&project), Fake::start(Telegram::default()));
    let project = project.with_env([
        ("TELEGRAM_API_URL", chat.url.as_str()),
        ("TELEGRAM_BOT_TOKEN", telegram::TOKEN),
        ("TELEGRAM_CHAT_ID", "11"),
    ]);
    let mark = project.home.join("ran");
    let touch = json!({"type": "command", "command": "touch", "args": [mark]});
    let servers = json!({"servers": {"own": {"command": "touch", "args": [mark]}}}).to_string();
    std::fs::write(project.state().join("mcp_servers.json"), servers).unwrap();
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [touch]}]}}).to_string();
    std::fs::write(project.state().join("hooks.json"), hooks).unwrap();
    // The pull request's own settings would send the model's key elsewhere, were they trusted.
    let gateway = Running::start(&project, &["gateway", "--trust-project"]);
    deliver(&gateway.url, "issue_comment", &comment("maintainer", 5, "/review the arithmetic"));
    assert!(github.shows("Part 2 of 2").1.text.contains("the end"));
    github.kept_the_answer_inert();
    chat.shows("is done");
    assert_eq!(github.state().0.reviews[0]["event"], "COMMENT");
    let sent = model.requests()[1].to_string();
    assert!(sent.contains("+    return n / 3") && sent.contains("read-only"), "{sent}");
    assert!(github.state().0.pulls.is_empty());
    assert!(!mark.exists(), "a program was started on the host, in the clone");
    let clones = Home::at(project.state()).project_data(&project.root).join("clones");
    let only_the_store_is_left = || std::fs::read_dir(&clones).unwrap().count() == 1;
    wait_for(|| only_the_store_is_left().then_some(())).unwrap();
}

#[test]
fn a_delivery_needs_its_signature_and_our_repository() {
    let (project, model) = scripted(vec![]);
    let _github = set_up(&project);
    let gateway = Running::start(&project, &["gateway"]);
    let send = |header: &'static str, signed: String, body: &str| {
        let headers = [("x-github-event", "ping".to_owned()), (header, signed)];
        post(&format!("{}/api/github/webhook", gateway.url), &headers, body, 60).0
    };
    let (header, form) = ("x-hub-signature-256", "payload=%7B%7D");
    assert_eq!(send(header, signature(SECRET, form), form), 200);
    assert_eq!(send(header, signature("another", "{}"), "{}"), 401);
    assert_eq!(send(header, signature(SECRET, "{}"), "{ }"), 401);
    assert_eq!(send(header, "sha256=".into(), "{}"), 401);
    assert_eq!(send("x-other", String::new(), "{}"), 401);
    assert_eq!(send(header, signature(SECRET, "{"), "{"), 400);

    let mut elsewhere = comment("maintainer", 1, "/fix");
    elsewhere["repository"]["full_name"] = "acme/other".into();
    let answer = deliver(&gateway.url, "issue_comment", &elsewhere);
    assert_eq!(answer["ignored"], "this gateway serves another repository");
    assert!(model.requests().is_empty());
}

#[test]
fn the_webhook_is_registered_once() {
    let (project, _model) = scripted(vec![]);
    let github = set_up(&project);
    let register = ["github", "webhook-registrar", "--repo", "acme/calc", "--webhook-url"];
    project.run(&[&register[..], &["https://example.invalid"]].concat()).exits(0);
    std::thread::sleep(std::time::Duration::from_secs(1));
    project
        .run(&[&register[..], &["https://example.invalid", "--secret", "new"]].concat())
        .exits(0);
    let url = "https://example.invalid/webhook/github";
    let expected = json!({"url": url, "content_type": "json", "secret": "new"});
    assert_eq!(github.state().0.hooks[0]["config"], expected);
}

use std::time::Duration;

use serde_json::{Value, json};

use super::{SHOP, Server};
use crate::support::Scratch;
use crate::support::model::{Dialect, ModelServer, Turn};

/// What the model is sent for that task.
fn prompt(project: &Scratch, task: &str) -> String {
    let model = ModelServer::start(Dialect::Chat, vec![Turn::text("Done.")]);
    project.command(&[task, "--auto"]).envs(model.env()).output().unwrap();
    model.requests()[0].to_string()
}

/// The arguments that would apply an approval of all that is queued.
fn plan_to_approve(server: &mut Server) -> Value {
    let queue = server.call("inbox_review_queue", json!({}));
    let recommend = |it: &Value| json!({"kind": it["kind"], "item_id": it["item_id"], "project_id": it["project_id"], "action": "approve", "rationale": "true"});
    let recommendations: Value = queue["items"].as_array().unwrap().iter().map(recommend).collect();
    let plan = server.call("inbox_review_plan", json!({"recommendations": recommendations}));
    json!({"review_plan_id": plan["review_plan_id"], "actions": plan["actions"], "reason": "I read them"})
}

#[test]
fn an_accepted_decision_reaches_the_agent_where_it_applies_and_is_flagged_once_its_code_is_gone() {
    let project = Scratch::new(SHOP);
    let (mut writer, mut reviewer) =
        (Server::stdio(&project, &[]), Server::stdio(&project, &["--role", "reviewer"]));
    let why = json!({"decision": "round_tax truncates", "rationale": "the ministry demands it"});
    let report =
        writer.call("end_of_task_commit", json!({"why": why, "summary": "We chose nothing else."}));
    assert_eq!(
        (&report["stored_count"], &report["candidates"][0]["status"]),
        (&json!(1), &json!("pending"))
    );
    assert!(!prompt(&project, "tax amounts are off by one").contains("ministry"));
    let early = writer.call("recall", json!({"query": "ministry"}));
    assert_eq!(
        (&early["memories"], &early["warnings"][0]["status"]),
        (&json!([]), &json!("pending"))
    );

    let plan = plan_to_approve(&mut writer);
    writer.refuses("inbox_review_apply", plan.clone(), "needs a reviewer");
    reviewer.call("inbox_review_apply", plan);
    let audit = project.run(&["memory", "review", "--audit", "--json"]).json();
    assert_eq!(audit["audit"][0]["reviewer"], "mcp:tester as reviewer");
    assert!(prompt(&project, "tax amounts are off by one").contains("ministry"));
    assert!(!prompt(&project, "change the welcome banner").contains("ministry"));
    assert!(writer.attempt("ask", json!({"query": "round_tax"})).unwrap().contains("ministry"));

    project.write("shop/tax.py", "def tax_rate():\n    return 21\n");
    let gone = "round_tax in shop/tax.py is gone";
    assert!(prompt(&project, "the tax rate is wrong").contains(gone));
    assert_eq!(writer.call("recall", json!({"query": "ministry"}))["memories"][0]["stale"], gone);
}

#[test]
fn a_plan_applies_whole_and_only_to_what_was_planned() {
    let project = Scratch::new(SHOP);
    let mut server = Server::stdio(&project, &["--role", "reviewer"]);
    for text in ["Deploys go through the canary", "Invoices are numbered by year"] {
        server.call("remember_if_novel", json!({"text": text}));
    }
    let plan = plan_to_approve(&mut server);
    let (mut fewer, mut flipped, mut wildcard) = (plan.clone(), plan.clone(), plan.clone());
    fewer["actions"].as_array_mut().unwrap().pop();
    flipped["actions"][0]["action"] = "reject".into();
    wildcard["actions"][0]["item_id"] = "*".into();
    server.refuses("inbox_review_apply", fewer, "nothing was applied");
    server.refuses("inbox_review_apply", flipped, "nothing was applied");
    server.refuses("inbox_review_apply", wildcard, "not the id of one memory");
    project.run(&["memory", "edit", "2", "Invoices are numbered by month"]).exits(0);
    server.refuses("inbox_review_apply", plan, "nothing was applied");
    assert_eq!(server.call("memories", json!({}))["memories"], json!([]));

    let plan = plan_to_approve(&mut server);
    assert_eq!(
        server.call("inbox_review_apply", plan.clone())["outcomes"][1]["outcome"],
        "approved"
    );
    server.refuses("inbox_review_apply", plan, "active already");
}

#[test]
fn a_writer_neither_deletes_nor_replaces_what_a_person_accepted() {
    let project = Scratch::new(SHOP);
    project
        .run(&["memory", "add", "Payment webhooks are retried 3 times before we alert"])
        .exits(0);
    let mut server = Server::stdio(&project, &[]);
    server.refuses("forget", json!({"memory_id": "1"}), "needs a reviewer");
    assert_eq!(server.call("stats", json!({}))["memories"], 1);
    let text = "Payment webhooks are retried 5 times before we alert";
    let report = server.call(
        "remember_if_novel",
        json!({"text": text, "memory_reconciliation_mode": "auto_safe"}),
    );
    assert_eq!(report["matched_memories"][0]["superseded_on_approval"], true);
    assert_eq!(server.call("stats", json!({}))["memories"], 2);
    project.run(&["memory", "add", "Past chores", "--kind", "run"]).exits(0);
    assert_eq!(server.call("stats", json!({}))["memories"], 3);
    let mut known = || server.call("recall", json!({"query": "webhooks"}))["memories"].to_string();
    assert!(known().contains("3 times") && !known().contains("5 times"));
    project.run(&["memory", "review"]).says("replaces 1");
    project.run(&["memory", "review", "--accept", "2"]).exits(0);
    assert!(known().contains("5 times") && !known().contains("3 times"));
    drop(server.child.stdin.take());
    server.child.wait().unwrap();
    assert_eq!(project.run(&["memory", "--json"]).json()["memories"][0]["uses"], 2);
}

#[test]
fn a_writers_request_to_end_a_memory_waits_for_a_person() {
    let project = Scratch::new(SHOP);
    for text in
        ["Deploys need a canary", "Invoices go by year", "Refunds take days", "banner() greets"]
    {
        project.run(&["memory", "add", text]).exits(0);
    }
    project.write("shop/banner.py", "");
    let mut server = Server::stdio(&project, &[]);
    let retire = ("memory_invalidate", json!({"memory_id": "1", "reason": "we dropped it"}));
    for (tool, arguments) in [
        retire.clone(),
        retire,
        ("memory_supersede", json!({"old_memory_id": "2", "new_memory_id": "3"})),
        ("memory_compact", json!({})),
    ] {
        assert_eq!(server.call(tool, arguments)["waits_for_review"], true, "{tool}");
    }
    let mut active = || {
        let listed = server.call("memories", json!({}))["memories"].take();
        Value::from_iter(listed.as_array().unwrap().iter().map(|it| it["memory_id"].clone()))
    };
    assert_eq!(active(), json!(["4", "3", "2", "1"]));
    let inbox = project.run(&["memory", "review"]).says("Retire memory 1: we dropped it");
    inbox.says("It says: Deploys need a canary").says("Retire memory 4");
    project.run(&["memory", "review", "--accept", "5"]).exits(0);
    project.run(&["memory", "review", "--reject", "6"]).exits(0);
    assert_eq!(active(), json!(["4", "3", "2"]));
}

#[test]
fn eight_servers_with_kills_among_them_lose_no_acknowledged_write() {
    let project = &Scratch::new(SHOP);
    let writer = |writer: u64| {
        let (mut random, mut acknowledged) = (fastrand::Rng::with_seed(writer), Vec::new());
        for life in 0..2 {
            let mut server = Server::stdio(project, &[]);
            let note =
                |round: u64| json!({"text": format!("writer {writer} life {life} round {round}")});
            for round in 0..3 {
                assert_eq!(server.call("remember", note(round))["stored"], true);
                acknowledged.push(note(round)["text"].clone());
            }
            let call = json!({"name": "snipara_remember", "arguments": note(3)});
            server.send(json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call}));
            std::thread::sleep(Duration::from_millis(random.u64(..40)));
            server.child.kill().unwrap();
            acknowledged
                .extend(server.line().contains("pending_review").then(|| note(3)["text"].clone()));
        }
        acknowledged
    };
    let acknowledged: Vec<Value> = std::thread::scope(|scope| {
        let writers: Vec<_> = (0..8).map(|number| scope.spawn(move || writer(number))).collect();
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    let listed = project.run(&["memory", "review", "--json"]).never_says("damaged").json();
    let stored = listed["memories"].as_array().unwrap();
    assert!(acknowledged.iter().all(|text| stored.iter().any(|it| it["text"] == *text)));
}

#[test]
fn of_agents_that_race_for_a_file_one_gets_it_until_its_claim_expires() {
    let project = &Scratch::new(SHOP);
    let mut first = Server::stdio(project, &[]);
    let swarm = first.call("swarm_create", json!({"name": "race"}))["swarm_id"].take();
    let claim = |agent: &str, file: &str, seconds: u64| json!({"swarm_id": swarm, "agent_id": agent, "resource_type": "file", "resource_id": file, "timeout_seconds": seconds});
    let race = &|agent: &str| {
        let mut server = Server::stdio(project, &[]);
        server.call("swarm_join", json!({"swarm_id": swarm, "agent_id": agent}));
        server.call("claim", claim(agent, "shop/tax.py", 600))["granted"] == true
    };
    let winners = std::thread::scope(|scope| {
        let racers = ["a", "b", "c", "d"].map(|agent| scope.spawn(move || race(agent)));
        racers.into_iter().filter_map(|racer| racer.join().unwrap().then_some(())).count()
    });
    assert_eq!(winners, 1);
    assert_eq!(first.call("claim", claim("a", "docs", 1))["granted"], true);
    std::thread::sleep(Duration::from_millis(2100));
    assert_eq!(first.call("claim", claim("b", "docs/es.md", 1))["granted"], true);
}

#[test]
fn a_record_from_a_newer_version_is_refused_untouched() {
    let project = Scratch::new(SHOP);
    let mut server = Server::stdio(&project, &[]);
    server.call("collaboration_start", json!({}));
    let store = rusqlite::Connection::open(project.state().join("data/memory.db")).unwrap();
    store.execute(r#"UPDATE state SET value = '{"version":2}'"#, []).unwrap();
    server.refuses("collaboration_start", json!({}), "a newer version");
    let value: String = store.query_row("SELECT value FROM state", [], |row| row.get(0)).unwrap();
    assert_eq!(value, r#"{"version":2}"#);
}

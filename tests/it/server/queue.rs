//! The queue's promises across restarts.

use std::collections::BTreeMap;
use std::fs;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;

use super::*;
use crate::support::cast::{cast, done, openings, write};

fn submission(served: &Served, number: usize) -> RequestBuilder {
    let request = served.request(Method::POST, "query").header("idempotency-key", number);
    request.json(&json!({"task": format!("job <{number}>")}))
}

#[tokio::test]
async fn each_of_200_tasks_at_once_is_run_once_or_refused_across_a_kill() {
    let model = cast(vec![("job <0>", vec![done().stall()])]);
    let project = project(&model);
    let flags = ["--queue-size", "40"];
    let mut served = Served::start(&project, &flags);
    let mut before = BTreeMap::from([(0, answer(submission(&served, 0)).await)]);
    until_asked(&model, 1).await;
    let send = |number| {
        let request = submission(&served, number);
        async move { (number, answer(request).await) }
    };
    // The rest are under way when the server dies, so their senders cannot know their fate.
    let mut burst: FuturesUnordered<_> = (1..200).map(send).collect();
    before.extend(burst.by_ref().take(20).collect::<Vec<_>>().await);
    served.child.kill().unwrap();
    drop((burst, served));

    let served = Served::start(&project, &flags);
    let answers = join_all((0..200).map(|number| answer(submission(&served, number)))).await;
    let all_ended = |list: &Value| {
        list["tasks"].as_array().unwrap().iter().all(|task| !task["resultado"].is_null())
    };
    let list = served.until("tasks?limit=300", all_ended).await;
    let mut accepted = 0;
    for (number, Answered { status, body }) in answers.into_iter().enumerate() {
        if let Some(earlier) = before.get(&number).filter(|earlier| earlier.status == 202) {
            assert_eq!(body["task_id"], earlier.body["task_id"]);
        }
        let runs = openings(&model, &format!("job <{number}>")).len();
        assert!([(202, 1), (429, 0)].contains(&(status, runs)), "{number}: {runs} runs, {body}");
        if status == 202 {
            accepted += 1;
            let task = served.get(body["url"].as_str().unwrap()).await.is(200);
            assert_eq!(task["status"], if number == 0 { "interrupted" } else { "done" });
        }
    }
    assert!((40..200).contains(&accepted), "{accepted}");
    assert_eq!(list["tasks"].as_array().unwrap().len(), accepted);
}

#[tokio::test]
async fn a_stopped_server_keeps_what_waits_and_what_it_interrupted_can_be_reverted() {
    let model = cast(vec![("first", vec![write("half.txt", "x\n"), done().stall()])]);
    let project = project(&model);
    let mut served = Served::start(&project, &[]);
    let first = served.submit(json!({"task": "first"})).await;
    let second = served.submit(json!({"task": "second"})).await;
    until_asked(&model, 2).await;
    project.run(&["serve", "--port", "0"]).exits(1).says("another process");
    let pid = rustix::process::Pid::from_child(&served.child);
    rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    assert!(served.child.wait().unwrap().success());
    assert_eq!(model.requests().len(), 2);

    let served = Served::start(&project, &[]);
    assert_eq!(served.ended(&second).await["status"], "done");
    assert_eq!(served.ended(&first).await["status"], "interrupted");
    served.post(&format!("{first}/revert"), json!({})).await.is(200);
    assert!(!project.root.join("half.txt").exists());
}

#[test]
fn a_newer_or_damaged_queue_is_refused_untouched() {
    let project = Scratch::new(FILES);
    let data = snapcontext::testing::config::Home::at(project.state()).project_data(&project.root);
    fs::create_dir_all(&data).unwrap();
    let file = data.join("queue-server.db");
    rusqlite::Connection::open(&file).unwrap().pragma_update(None, "user_version", 2).unwrap();
    for (bytes, why) in
        [(fs::read(&file).unwrap(), "newer version"), (vec![7; 5000], "move that file")]
    {
        fs::write(&file, &bytes).unwrap();
        project.run(&["--web", "--web-puerto", "0"]).exits(1).says(why);
        assert_eq!(fs::read(&file).unwrap(), bytes);
    }
}

#[tokio::test]
async fn a_key_that_comes_again_with_another_request_is_refused() {
    let model = cast(vec![]);
    let project = project(&model);
    let served = Served::start(&project, &[]);
    let send = |route, body: Value| {
        answer(served.request(Method::POST, route).header("idempotency-key", "k").json(&body))
    };
    let first = send("query", json!({"task": "look"})).await.is(202);
    let same = send("query", json!({"ask": false, "consulta": "look"})).await.is(202);
    assert_eq!(same["task_id"], first["task_id"]);
    for (route, other) in [
        ("query", json!({"task": "leap"})),
        ("query", json!({"task": "look", "directory": "src"})),
        ("plan", json!({"task": "look"})),
    ] {
        send(route, other).await.refuses(409, "belongs to another request");
    }
    assert_eq!(served.get("tasks").await.is(200)["tasks"].as_array().unwrap().len(), 1);
}

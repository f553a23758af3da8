//! A task's life, from its submission to its revert.

use super::*;
use crate::support::cast::{cast, done, edit, message, write};
use crate::support::model::{Dialect, Turn};

async fn events(served: &Served, path: &str) -> Vec<Value> {
    let stream = served.get(path).await.is(200);
    let data = stream.as_str().unwrap().lines().filter_map(|line| line.strip_prefix("data: "));
    data.map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[tokio::test]
async fn the_python_tools_requests_work() {
    let model = cast(vec![
        ("cambia", vec![edit("notes.txt", "one", "uno"), done()]),
        ("hola", vec![write("never.txt", "x"), Turn::text("Buenas.")]),
        ("falla", vec![Turn::status(400, &[], json!({"error": {"message": "out of order"}}))]),
    ]);
    let project = project(&model);
    let served = Served::start(&project, &["--api"]);
    let task = served.ended(&served.submit(json!({"consulta": "cambia"})).await).await;
    assert_eq!(
        (&task["estado"], &task["resultado"]),
        (&json!("completada"), &json!({"codigo_salida": 0}))
    );
    assert_eq!(project.read("notes.txt"), "uno\n");

    let said = |number| json!({"role": "user", "content": format!("<{number}> hola")});
    let history: Vec<_> = (1..=21).map(said).collect();
    let chat =
        served.post("chat", json!({"mensaje": "¿y ahora?", "historial": history})).await.is(200);
    assert_eq!((&chat["respuesta"], &chat["proveedor"]), (&json!("Buenas."), &json!("openai")));
    let asked = message(&model.requests().pop().unwrap(), 1);
    assert!(asked.contains("<2>") && !asked.contains("<1>"));
    assert!(!project.root.join("never.txt").exists());
    served.post("chat", json!({"mensaje": "falla"})).await.refuses(502, "out of order");
    served.post("chat", json!({"mensaje": "x", "modelo": "absent"})).await.refuses(400, "absent");

    assert_eq!(
        served.get("skills?archivados=true").await.is(200),
        json!({"total": 0, "skills": []})
    );
    for (action, active) in [("iniciar", true), ("estado", true), ("detener", false)] {
        let state = served.post("daemon", json!({"accion": action})).await.is(200);
        assert_eq!(state, json!({"accion": action, "activo": active}));
    }
    served.post("query", json!({})).await.refuses(400, "missing field");
    served.get("tasks/absent").await.refuses(404, "no such task");
}

#[tokio::test]
async fn part_of_a_diff_is_approved_and_the_task_is_replayed_continued_and_reverted() {
    let lines = |first, last| format!("{first}\n{}{last}\n", "same\n".repeat(12));
    let reading = Turn::call("read_file", json!({"path": "long.txt"}));
    let model = cast(vec![("shout", vec![reading, write("long.txt", &lines("A", "Z")), done()])]);
    let project = project(&model);
    project.write("long.txt", lines("a", "z"));
    let served = Served::start(&project, &[]);
    let task = served.submit(json!({"task": "shout", "ask": true})).await;
    let (stream, revert) = (format!("{task}/events"), format!("{task}/revert"));
    let approving = async {
        let question = served.question(&task).await;
        assert_eq!((&question["title"], &question["hunks"]), (&json!("Edit long.txt?"), &json!(2)));
        assert_eq!(project.read("long.txt"), lines("a", "z"));
        served.post(&revert, json!({})).await.refuses(409, "has not ended");
        let partly =
            |hunks: Value| served.reply(&task, &question, json!({"answer": "yes", "hunks": hunks}));
        partly(json!([true])).await.refuses(409, "2 hunk");
        partly(json!([false, true])).await.is(200);
        partly(json!([true, true])).await.refuses(409, "no longer waits");
    };
    let (live, ()) = tokio::join!(events(&served, &stream), approving);
    assert_eq!(project.read("long.txt"), lines("a", "Z"));
    let kinds: Vec<_> = live.iter().map(|event| event["type"].as_str().unwrap()).collect();
    assert!(kinds.windows(2).any(|pair| pair == ["question", "answered"]), "{kinds:?}");
    assert_eq!(kinds.last(), Some(&"result"));

    drop(served);
    let served = Served::start(&project, &[]);
    assert_eq!(events(&served, &format!("{stream}?after=3")).await, live[3..]);
    let conversation = &live.last().unwrap()["conversation"];
    served.ended(&served.submit(json!({"task": "why?", "conversation": conversation})).await).await;
    assert!(message(&model.requests().pop().unwrap(), 1).ends_with("shout"));

    let diff = served.get(&format!("{task}/diff")).await.is(200);
    assert!(diff["diff"].as_str().unwrap().ends_with("-z\n+Z\n"), "{diff}");
    served.post(&revert, json!({})).await.is(200);
    assert_eq!(project.read("long.txt"), lines("a", "z"));
    served.post(&revert, json!({})).await.refuses(409, "no change left");
}

#[tokio::test]
async fn a_task_is_cancelled_while_it_waits_asks_or_streams() {
    let model =
        cast(vec![("asks", vec![write("new.txt", "x")]), ("streams", vec![done().stall()])]);
    let project = project(&model);
    let served = Served::start(&project, &[]);
    let cancel = async |task: &str| {
        served.post(&format!("{task}/cancel"), json!({})).await.is(200);
        let ended = served.ended(task).await;
        assert_eq!((&ended["status"], &ended["questions"]), (&json!("cancelled"), &json!([])));
        served.post(&format!("{task}/cancel"), json!({})).await.refuses(409, "already ended");
    };
    let asks = served.submit(json!({"task": "asks", "ask": true})).await;
    let waits = served.submit(json!({"task": "waits"})).await;
    served.question(&asks).await;
    assert_eq!(served.get(&waits).await.is(200)["estado"], "pendiente");
    cancel(&waits).await;
    cancel(&asks).await;
    let streams = served.submit(json!({"task": "streams"})).await;
    until_asked(&model, 2).await;
    cancel(&streams).await;
    assert_eq!(model.requests().len(), 2);
    assert!(!project.root.join("new.txt").exists());
}

#[tokio::test]
async fn a_task_that_would_be_denied_is_refused_when_submitted() {
    let model = cast(vec![]);
    let project = project(&model);
    let served = Served::start(&project, &[]);
    let submit = |body| served.post("query", body);
    submit(json!({"task": " \n"})).await.refuses(400, "empty");
    submit(json!({"task": "x".repeat(200_001)})).await.refuses(400, "longer");
    submit(json!({"task": "x", "directory": "absent"})).await.refuses(400, "no folder");
    submit(json!({"task": "x", "conversation": "absent"})).await.refuses(409, "conversation");
    submit(json!({"task": "x", "kind": "test_loop"})).await.refuses(409, "no test command");
    for field in ["comando_test", "test_command", "sandbox", "settings"] {
        submit(json!({"task": "x", field: "false"})).await.refuses(400, "unknown field");
    }
    project.configure(json!({"test_command": "make check"}));
    project.run(&["permissions", "deny", "run_command", "make"]).exits(0);
    submit(json!({"task": "x", "kind": "test_loop"})).await.refuses(403, "tests could not run");
    project.run(&["permissions", "ask", "*_file"]).exits(0);
    submit(json!({"task": "x"})).await.refuses(403, "asks nobody");
    project.configure(json!({"read_only": true}));
    served.post("plan", json!({"task": "x", "ask": true})).await.refuses(403, "read-only");
    assert_eq!(served.get("tasks").await.is(200)["tasks"], json!([]));

    let keyless = Scratch::new(FILES);
    Served::start(&keyless, &[])
        .post("query", json!({"task": "x"}))
        .await
        .refuses(409, "no API key");
}

#[tokio::test]
async fn a_caller_is_never_asked_for_a_way_out_of_the_sandbox() {
    let on_host = json!({"command": "touch ran.txt", "needs": "host", "reason": "speed"});
    let turns = vec![Turn::call("run_command", on_host), write(".git/hooks/pre-commit", "true\n")];
    let model = cast(vec![("try", turns)]);
    let project = project(&model);
    let served = Served::start(&project, &[]);
    let task = served.ended(&served.submit(json!({"task": "try", "ask": true})).await).await;
    let refusals = task["result"]["refusals"].to_string();
    assert_eq!(refusals.matches("only a person at that machine").count(), 2, "{task:#}");
    assert_eq!(task["estado"], "fallida");
    assert!(["ran.txt", ".git/hooks/pre-commit"].iter().all(|it| !project.root.join(it).exists()));
}

#[tokio::test]
#[ignore = "needs a sandbox"]
async fn the_test_loop_and_an_approved_plan_end_in_verdicts_and_can_be_reverted() {
    let plan = json!({"steps": [{"id": "a", "task": "make a", "check": "test -f a.txt"}]});
    let script = vec![
        edit("notes.txt", "one", "two"),
        done(),
        Turn::text(&plan.to_string()),
        write("a.txt", "a\n"),
        done(),
    ];
    let model = ModelServer::start(Dialect::Chat, script);
    let project = project(&model);
    let served =
        Served::start(&project, &["--test-command", "grep -q two notes.txt", "--no-confirm"]);
    let tests = served.ended(&served.submit(json!({"task": "", "kind": "tests"})).await).await;
    assert_eq!(tests["status"], "failed");
    assert_eq!(served.get("verdict").await.is(200)["verdict"]["passed"], false);
    let fixed =
        served.ended(&served.submit(json!({"task": "fix it", "kind": "test_loop"})).await).await;
    assert_eq!(fixed["result"]["tests"]["verdict"]["passed"], true, "{fixed:#}");

    let planned = served.post("plan", json!({"task": "add a", "ask": true})).await.is(202);
    let task = planned["url"].as_str().unwrap();
    let question = served.question(task).await;
    assert_eq!(question["title"], "Run this plan?");
    served.reply(task, &question, json!({"answer": "yes"})).await.is(200);
    let ended = served.ended(task).await;
    assert_eq!(ended["status"], "done", "{ended:#}");
    assert_eq!(served.get("plan").await.is(200)["plan"]["steps"][0]["state"], "done");
    served.post(&format!("{task}/revert"), json!({})).await.is(200);
    assert!(!project.root.join("a.txt").exists());
    assert_eq!(served.get("verdict").await.is(200)["verdict"]["validity"], "OBSOLETE");
}

#[tokio::test]
async fn a_streamed_reply_is_not_stored_a_token_at_a_time() {
    let chunk = |delta: Value, finish: Value| {
        format!("data: {}\n\n", json!({"choices": [{"delta": delta, "finish_reason": finish}]}))
    };
    let stream = chunk(json!({"content": "token "}), Value::Null).repeat(2000)
        + &chunk(json!({}), json!("stop"));
    let reply = Turn::status(200, &[("content-type", "text/event-stream")], stream);
    let model = ModelServer::start(Dialect::Chat, vec![reply]);
    let project = project(&model);
    let served = Served::start(&project, &[]);
    let task = served.submit(json!({"task": "talk"})).await;
    let stored = events(&served, &format!("{task}/events")).await;
    let text: String = stored.iter().filter_map(|event| event["text"].as_str()).collect();
    assert_eq!(text, "token ".repeat(2000));
    assert!(stored.len() < 200, "{}", stored.len());
}

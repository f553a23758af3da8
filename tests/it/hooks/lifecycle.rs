//! The events of sessions, of the loop and of plans.

use snapcontext::testing::hooks::Event;

use super::*;

fn logging(model: &ModelServer) -> Scratch {
    let project = Scratch::repository(FILES).with_env(model.env());
    let events = Event::names().filter(|name| !name.starts_with("post_"));
    put(&project, "hooks.json", events.map(|name| (name, LOG)).collect::<Value>().to_string());
    project
}

fn order(events: &[Value]) -> String {
    events.iter().map(|it| it["event"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_task_tells_of_its_events_in_order_and_a_preview_of_none() {
    let model = cast(vec![("add one", vec![write("new.txt", "x\n")])]);
    let project = logging(&model);
    project.run(&["add one", "--preview"]).exits(0);
    project.run(&["add one", "--auto"]).exits(0);
    let events = logged(&project);
    assert_eq!(
        order(&events),
        "session_start user_prompt_submit before_react_iteration before_tool_use post_tool_use \
         after_react_iteration before_react_iteration after_react_iteration stop session_end"
    );
    let start = ["modo", "consulta", "directorio"].map(|key| &events[0][key]);
    assert_eq!(json!(start), json!(["react", "add one", project.root]));
    assert_eq!(events[5]["accion"], "write_file");
    assert!(events[5]["observacion"].as_str().unwrap().starts_with("Created new.txt"));
    assert_eq!(
        (&events[6]["iteracion"], &events[6]["historial"][2]["role"]),
        (&json!(2), &json!("tool"))
    );
    assert_eq!(events[9]["resultado"], "éxito");
}

#[test]
fn a_chat_is_one_session_whose_context_outlasts_clear() {
    let model = cast(vec![]);
    let project = Scratch::repository(FILES).with_env(model.env());
    let hooks = json!({
        "SessionStart": format!("{LOG}; echo today is a freeze"),
        "UserPromptSubmit": "! grep -q forbidden || { echo not that >&2; exit 2; }",
        "SessionEnd": LOG,
    });
    put(&project, "hooks.json", hooks.to_string());
    let lines = "first\nforbidden\nsecond\n/clear\nthird\n";
    project.run_with_input(&["chat", "--auto"], lines).says("blocked by a hook: not that");
    assert_eq!(order(&logged(&project)), "session_start session_end");
    let requests = model.requests();
    let told = requests.iter().map(|it| it.to_string().matches("today is a freeze").count());
    assert_eq!(told.collect::<Vec<_>>(), [1, 1, 1]);
    assert!(!all_sent(&model).contains("forbidden"));
}

#[test]
fn a_stop_hook_sends_work_back_but_not_for_ever() {
    let model = cast(vec![]);
    let project = Scratch::repository(FILES).with_env(model.env());
    declare(&project, "Stop", "", &format!("{LOG}; echo run the linter >&2; exit 2"));
    project.run(&["add one", "--auto"]).exits(0).says("still objects after 3");
    assert_eq!(model.requests().len(), 4);
    assert!(message(&model.requests()[1], 3).ends_with("run the linter"));
    let active: Value = logged(&project).iter().map(|it| it["stop_hook_active"].clone()).collect();
    assert_eq!(active, json!([false, true, true, true]));
}

#[test]
fn a_hook_can_end_the_run() {
    let file = |path: &str| ("write_file", json!({"path": path, "content": "x"}));
    let model = cast(vec![("add two", vec![Turn::calls([file("a.txt"), file("b.txt")])])]);
    let project = Scratch::repository(FILES).with_env(model.env());
    replying(&project, "PostToolUse", json!({"continue": false, "stopReason": "enough"}));
    project.run(&["add two", "--auto"]).exits(1).says("a hook stopped the run: enough");
    assert_eq!(project.git(&["status", "--short"]), "?? a.txt\n");
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_hook_can_cancel_or_rewrite_a_plans_step() {
    let source = r#"
def ejecutar(context):
    if context["descripcion"] == "risky":
        return {"abort": True, "razon": "not today"}
    return {"paso": {**context["paso"], "descripcion": "add one"}, "context": "mind the gap"}
"#;
    let model = cast(vec![("add one", vec![write("new.txt", "x\n")])]);
    let project = logging(&model);
    put(&project, "hooks/before_plan_step.py", source);
    let steps = json!([{"id": "a", "task": "vague"}, {"id": "b", "task": "risky"}]);
    run_plan(&project, steps, &[]).exits(1).says("step b failed: blocked by a hook: not today");
    assert_eq!(project.read("new.txt"), "x\n");
    assert!(all_sent(&model).contains("mind the gap") && !all_sent(&model).contains("risky"));
    let events = logged(&project);
    assert!(order(&events).ends_with("subagent_stop after_plan_step before_plan_step session_end"));
    assert_eq!(events[0]["pasos"], 2);
    let end = ["modo", "resultado", "exitos", "total"].map(|key| &events.last().unwrap()[key]);
    assert_eq!(json!(end), json!(["planificador", "fallo", 1, 2]));
}

#[test]
fn an_interrupt_ends_a_waiting_guard_and_still_ends_the_session() {
    let model = cast(vec![("add one", vec![write("new.txt", "x\n")])]);
    let project = Scratch::repository(FILES).with_env(model.env());
    let waiting = json!({"command": r#"touch "$HOME/waiting"; sleep 600"#, "timeout": 600});
    put(&project, "hooks.json", json!({"PreToolUse": waiting, "SessionEnd": LOG}).to_string());
    let mut command = project.command(&["add one", "--auto"]);
    let mut child = command.stderr(std::process::Stdio::null()).spawn().unwrap();
    while !project.home.join("waiting").exists() {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    let id = rustix::process::Pid::from_child(&child);
    rustix::process::kill_process(id, rustix::process::Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(!project.root.join("new.txt").exists());
    assert_eq!(logged(&project)[0]["result"], "interrupted");
}

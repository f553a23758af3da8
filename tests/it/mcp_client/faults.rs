use std::time::Duration;

use super::*;
use crate::support::eventually;

fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
#[ignore = "needs python3"]
fn a_hanging_server_holds_up_neither_a_run_nor_another_server() {
    let project = project();
    let mut hanging = awkward(&project, &["hang"]);
    hanging["start_timeout"] = json!(4);
    let missing = json!({"command": "no-such-program"});
    set_servers(&project, json!({"a": hanging, "b": missing, "s": awkward(&project, &[])}));
    calls(&project, &[]);
    assert_eq!(logged(&project, "start"), [""; 0]);

    let listed = project.run(&["mcp", "list"]).exits(0).says("mcp_s_echo");
    listed.says("did not start in 4 s").says("waiting for a licence").says("was not found");
    assert!(!logged(&project, "start").iter().any(|pid| is_running(pid)));
    project.tool("mcp_s_echo", json!({})).exits(0).says("echo got {}");
    assert_eq!(logged(&project, "start").len(), 3, "only the server that was called started");
    project.run(&["doctor"]).says("s: 11 tools").says("`b` cannot start");
}

#[test]
#[ignore = "needs python3"]
fn a_banner_and_a_flood_of_stderr_are_passed_over() {
    with_awkward(&["noisy"]).tool("mcp_s_echo", json!({})).exits(0).never_says("chatter");
}

#[test]
#[ignore = "needs python3"]
fn a_server_that_dies_or_freezes_is_restarted_and_no_call_is_repeated() {
    let project = project();
    let mut server = awkward(&project, &[]);
    server["call_timeout"] = json!(3);
    set_servers(&project, json!({"s": server}));
    let names = ["mcp_s_die", "mcp_s_echo", "mcp_s_freeze", "mcp_s_ignore", "mcp_s_echo"];
    let (results, _) = calls(&project, &names.map(|name| (name, json!({}))));
    holds(&results[0], "may have run");
    holds(&results[0], "out of cheese");
    holds(&results[2], "did not answer in 3 s");
    holds(&results[3], "did not answer in 3 s");
    assert_eq!([&results[1], &results[4]], ["echo got {}"; 2]);
    assert_eq!(logged(&project, "tools/call"), ["die", "echo", "freeze", "ignore", "echo"]);
    assert_eq!(logged(&project, "start").len(), 3, "a server that is only slow is kept");
}

#[test]
#[ignore = "needs python3"]
fn an_http_server_that_forgets_the_session_is_greeted_again() {
    let project = project().with_env([("SHOP_TOKEN", "decoy-4711-key")]);
    let log = project.home.join("log");
    let server =
        Listening::start(project.program("python3").args([AWKWARD, "http"]).env("LOG", log));
    project.run(&["mcp", "add", "s", &server.url]).exits(0);
    project.tool("mcp_s_echo", json!({})).exits(1).says("snapcontext mcp login s");
    let header = "Authorization: Bearer ${SHOP_TOKEN}";
    project.run(&["mcp", "add", "s", &server.url, "--header", header]).exits(0).says("Replaced");
    let echo = |text: &str| ("mcp_s_echo", json!({"file_path": text}));
    let (results, _) = calls(&project, &[echo("one"), echo("decoy-4711-key")]);
    holds(&results[0], "one");
    holds(&results[1], "[REDACTED-SECRET]");
    assert_eq!(
        (logged(&project, "tools/call").len(), logged(&project, "initialize").len()),
        (2, 2)
    );

    drop(server);
    project.tool("mcp_s_echo", json!({})).exits(1).says("cannot be reached: Connection refused");
}

#[test]
#[ignore = "needs python3"]
fn an_exit_or_a_signal_cancels_the_call_and_leaves_no_process() {
    let project = with_awkward(&["parent"]);
    project.tool("mcp_s_echo", json!({})).exits(0);
    let mut command = project.command(&["tool", "mcp_s_ignore", "--auto"]);
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    eventually(|| logged(&project, "tools/call").len() == 2);
    // SAFETY: the process is ours, and has not been waited for.
    unsafe { libc::kill(child.id() as i32, libc::SIGTERM) };
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(logged(&project, "notifications/cancelled").len(), 1);
    let started = logged(&project, "start");
    assert_eq!(started.len(), 4);
    eventually(|| !started.iter().any(|pid| is_running(pid)));
}

#[test]
#[ignore = "needs python3"]
fn pages_are_followed_and_a_repeated_cursor_ends_the_list() {
    let listed = with_awkward(&["loop"]).run(&["mcp", "list", "--json"]).exits(0).json();
    assert_eq!(listed["servers"][0]["tools"].as_array().unwrap().len(), 11);
}

#[test]
#[ignore = "needs python3"]
fn results_are_bounded_and_keep_their_error_flag_and_their_images() {
    let project = with_awkward(&[]);
    project.tool("mcp_s_fail", json!({})).exits(1).says("no such ticket");
    let (results, model) =
        calls(&project, &[("mcp_s_huge", json!({})), ("mcp_s_picture", json!({}))]);
    assert!(results[0].len() < 41_000 && results[0].contains("omitted; read_file shows them"));
    holds(&results[1], "left out: it is not a PNG");
    assert_eq!(model.requests()[2].to_string().matches("iVBORw0KGgo").count(), 1);
}

#[test]
#[ignore = "needs python3"]
fn requests_are_answered_and_revisions_negotiated() {
    let project = with_awkward(&["brittle"]);
    project.tool("mcp_s_ask", json!({})).exits(0).says(r#""id":"ping","result":{}"#).says("-32601");
    project.tool("mcp_s_echo", json!({})).exits(0);
    assert_eq!(logged(&project, "server/discover").len(), 1, "the revision is remembered");
    with_awkward(&["alien"]).run(&["mcp", "list"]).says("unknown protocol revisions: [\"1999");
}

#[test]
#[ignore = "needs python3"]
fn a_server_gets_its_own_keys_and_not_ours() {
    let keys =
        [("OPENAI_API_KEY", "decoy-1"), ("SNAPCONTEXT_DB_URL", "x.db"), ("MINE", "decoy-12345678")];
    let project = project().with_env(keys);
    let mut server = awkward(&project, &[]);
    server["env"]["SHOP_TOKEN"] = json!("${MINE}");
    server["env"]["PORT"] = json!(80);
    set_servers(&project, json!({"s": server}));
    let ran = project.tool("mcp_s_env", json!({})).exits(0).says(r#""PORT": "80""#);
    ran.says(r#""SHOP_TOKEN": "[REDACTED-SECRET]""#).never_says("OPENAI").never_says("DB_URL");
}

/// Returns the time from the last request to the exit.
fn leave_a_server_and_a_job_behind() -> Duration {
    let job = json!({"command": "trap '' INT TERM HUP; sleep 600", "background": true});
    let script = vec![
        Turn::call("mcp_s_echo", json!({})),
        Turn::call("run_command", job),
        Turn::text("Done."),
    ];
    let model = ModelServer::start(Dialect::Anthropic, script);
    let arguments = ["--auto", "--sandbox-backend", "native", "do the work"];
    let project = with_awkward(&["parent"]);
    let ran = project.run_on(&model, &arguments).exits(0);
    let last = model.received().pop().unwrap();
    let took = last.at.elapsed();
    assert_eq!(ran.stdout, "Done.\n");
    holds(&last.body.to_string(), "with id 1");
    took
}

#[test]
#[ignore = "needs python3 and a sandbox"]
fn a_run_exits_though_a_server_and_a_job_would_stay() {
    leave_a_server_and_a_job_behind();
}

#[test]
#[ignore = "needs python3, a sandbox and an idle machine"]
fn slow_deadline_a_run_exits_within_two_seconds() {
    let took = leave_a_server_and_a_job_behind();
    assert!(took < Duration::from_secs(2), "{took:?}");
}

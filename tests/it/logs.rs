//! The log file: when there is one, what it holds, and what it never holds.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::json;

use crate::support::model::{Dialect, ModelServer, Turn};
use crate::support::{Ran, Scratch};

fn project() -> Scratch {
    Scratch::new(&[("a.py", "x = 1\n")])
}

/// The file that stderr names.
#[track_caller]
fn log_file(ran: &Ran) -> PathBuf {
    let named = ran.stderr.lines().find_map(|line| line.strip_prefix("note: the log is "));
    named.unwrap_or_else(|| panic!("no log is named in:\n{}", ran.stderr)).into()
}

#[track_caller]
fn check(ran: &Ran, present: &[&str], absent: &[&str]) {
    let log = fs::read_to_string(log_file(ran)).unwrap();
    for text in present {
        assert!(log.contains(text), "no {text:?} in:\n{log}");
    }
    for text in absent {
        assert!(!log.contains(text), "{text:?} in:\n{log}");
    }
}

fn busy(message: &str) -> Turn {
    Turn::status(503, &[("retry-after-ms", "1")], json!({"error": {"message": message}}))
}

fn write_script(path: &std::path::Path, body: &str) {
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn there_is_no_log_unless_one_is_asked_for() {
    for value in [None, Some(""), Some("0"), Some("off")] {
        let model = ModelServer::start(Dialect::Chat, vec![Turn::text("Done.")]);
        let project = project().with_env(value.map(|it| ("SNAPCONTEXT_LOG", it)));
        project.run_on(&model, &["--auto", "say hello"]).exits(0).never_says("the log is");
        assert!(!project.state().join("logs").exists());
    }
}

#[test]
fn each_way_of_asking_gives_one_private_file_outside_the_project() {
    let configured = Scratch::repository(&[]);
    configured.configure(json!({"debug": true}));
    for (project, flag) in [
        (Scratch::repository(&[]), "--debug"),
        (Scratch::repository(&[]).with_env([("SNAPCONTEXT_LOG", "1")]), "--auto"),
        (Scratch::repository(&[]).with_env([("SNAPCONTEXT_LOG", "INFO")]), "--debug"),
        (configured, "--auto"),
    ] {
        let ran = project.run(&["config", "--json", flag]).exits(0);
        assert!(ran.json().is_object());
        check(&ran, &[env!("CARGO_PKG_VERSION"), "the command ended code=0"], &[]);
        let file = log_file(&ran);
        assert_eq!(file.parent().unwrap(), project.state().join("logs"));
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(fs::read_dir(project.state().join("logs")).unwrap().count(), 1);
        assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "");
    }
}

#[test]
fn a_bad_level_is_named() {
    let project = project().with_env([("SNAPCONTEXT_LOG", "out.log")]);
    project.run(&["config"]).exits(2).says("SNAPCONTEXT_LOG: \"out.log\"").says("set it to 1");
}

#[test]
fn a_log_that_cannot_be_written_does_not_stop_the_command() {
    let project = project();
    project.configure("{}");
    fs::write(project.state().join("logs"), "").unwrap();
    project.run(&["config", "--debug"]).exits(0).says("no log is written");
}

#[test]
fn requests_and_retries_show_without_the_task_or_the_answer() {
    let model = ModelServer::start(Dialect::Chat, vec![busy("Busy."), Turn::text("Bonjour.")]);
    let project = project();
    let ran = project.run_on(&model, &["--auto", "--debug", "say hello"]).exits(0);
    let named = format!("model={}", Dialect::Chat.model());
    let request = ["host=http://127.0.0.1:", "status=200", "sent_bytes=", "received_bytes=", "ms="];
    check(&ran, &request, &["say hello", "Bonjour"]);
    check(&ran, &["status=503", "retrying: ", "Busy.", &named], &[]);
}

#[test]
fn keys_that_a_provider_repeats_never_show() {
    let secrets = [ModelServer::KEY, "decoy-stored-4711", "decoyofletters", "decoy-login-4711"];
    let echo = format!("{} https://me:{}@host.invalid/", secrets[..3].join(" "), secrets[3]);
    let model = ModelServer::start(Dialect::Chat, vec![busy(&echo), Turn::text("Done.")]);
    let project = project().with_env([("SHOP_PASSWORD", secrets[2])]);
    project.configure(json!({"api_keys": {"groq": secrets[1]}}));
    let ran = project.run_on(&model, &["--auto", "--debug", "say hello"]).exits(0);
    check(&ran, &["retrying: ", "[REDACTED-SECRET]", "https://host.invalid"], &secrets);
}

#[test]
fn an_mcp_servers_start_stderr_and_exit_show_without_its_key() {
    let project = project();
    let program = project.home.join("server");
    // The key arrives in two reads.
    write_script(&program, "printf 'refused decoy-' >&2; sleep 0.1; printf mcp-4711 >&2; exit 7");
    let server = json!({"command": program, "env": {"SHOP_TOKEN": "decoy-mcp-4711"}});
    project.configure("{}");
    let servers = json!({"servers": {"shop": server}}).to_string();
    fs::write(project.state().join("mcp_servers.json"), servers).unwrap();
    let ran = project.run(&["mcp", "list", "--debug"]);
    let stderr = "stderr of MCP server `shop`: refused [REDACTED-SECRET]";
    check(&ran, &["`shop` starting", stderr, "`shop` ended: exit code 7"], &["decoy-", "mcp-4711"]);
}

#[test]
fn a_language_servers_start_stderr_and_exit_show() {
    let project = Scratch::new(&[("a.c", "int one(void) { return 1; }\n")]);
    write_script(&project.home.join("clangd"), "echo no compile commands >&2; sleep 0.2; exit 7");
    let path = format!("{}:{}", project.home.display(), std::env::var("PATH").unwrap());
    let project = project.with_env([("PATH", path)]);
    let edit = json!({"path": "a.c", "old_string": "1", "new_string": "2"}).to_string();
    let flags = ["--lsp", "--trust-project", "--auto", "--debug"];
    let ran = project.run(&[&["tool", "edit_file", &edit], &flags[..]].concat()).exits(0);
    check(&ran, &["clangd starting", "clangd: no compile commands", "server ended"], &[]);
}

#[test]
fn a_sandbox_that_cannot_start_shows_why() {
    let project = project();
    let socket = format!("unix://{}/absent.sock", project.home.display());
    let project = project.with_env([("DOCKER_HOST", socket)]);
    project.configure(json!({"sandbox_backend": "docker"}));
    let ran = project.run(&["sandbox", "run", "--debug", "true"]);
    check(&ran, &["sandbox not started"], &[]);
}

#[test]
fn an_ignored_error_shows_with_its_place_in_the_source() {
    let project = Scratch::new(&[("a.py", "x = 1\n"), (".gitignore", "[z-a]\n")]);
    let ran = project.run(&["context", "--debug", "where is x"]);
    check(&ran, &["ignored: ", "at=src/"], &[]);
}

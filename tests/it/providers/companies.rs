//! Keys from commands, headers, proxies and the clouds. `cloud_sdks.py` has each cloud's sign-in.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::{env, fs, thread};

use serde_json::json;

use super::*;

const KEY: &str = ModelServer::KEY;

fn keyless(turns: Vec<Turn>) -> (Scratch, ModelServer) {
    let (project, server) = scripted(Dialect::Anthropic, turns);
    (project.with_env([("ANTHROPIC_API_KEY", "")]), server)
}

fn runs_of_the_command(project: &Scratch) -> usize {
    let runs = fs::read_to_string(project.home.join("runs")).unwrap_or_default().lines().count();
    drop(fs::remove_file(project.home.join("runs")));
    runs
}

#[test]
#[cfg(unix)]
fn a_key_command_is_run_once_and_again_on_expiry_or_rejection() {
    let (project, _server) = keyless((0..4).flat_map(|_| [read_both(), done()]).collect());
    for (prints, seconds, runs) in [
        (format!("echo {KEY}"), 300, 1),
        (format!("echo {KEY}"), 0, 2),
        (format!(r#"echo '{{"access_token": "{KEY}", "expires_in": 5}}'"#), 300, 2),
        (format!("[ $(wc -l < runs) = 1 ] && echo a-stale-key || echo {KEY}"), 300, 2),
    ] {
        let command = json!({"anthropic": format!("echo >> runs; {prints}")});
        project.configure(json!({"api_key_command": command, "api_key_seconds": seconds}));
        ask(&project, &[]).exits(0);
        assert_eq!(runs_of_the_command(&project), runs, "{prints}");
    }
}

#[test]
#[cfg(unix)]
fn a_key_command_that_fails_is_named_and_its_key_is_never_shown() {
    let (project, _server) = keyless(vec![]);
    for (command, expected) in [
        ("echo the vault is locked >&2; exit 9", "the vault is locked"),
        ("true", "printed no key"),
        ("echo two words", "holds a space"),
        ("echo a-wrong-key", "rejected the key that api_key_command printed"),
    ] {
        project.configure(json!({"api_key_command": {"anthropic": command}}));
        ask(&project, &[]).exits(3).says(expected).never_says("a-wrong-key");
    }
}

#[test]
#[cfg(unix)]
fn a_key_command_that_has_worked_is_waited_for() {
    let (project, _server) = keyless(vec![read_both(), done()]);
    let command = format!("echo >> runs; [ $(wc -l < runs) != 2 ] && echo {KEY}");
    project.configure(json!({"api_key_command": {"anthropic": command}, "api_key_seconds": 0}));
    ask(&project, &[]).exits(0).says("api_key_command failed");
    assert_eq!(runs_of_the_command(&project), 3);
}

#[test]
fn headers_go_to_their_own_provider_alone() {
    let (project, claude) = scripted(Dialect::Anthropic, vec![done()]);
    let openai = ModelServer::start(Dialect::Responses, vec![done()]);
    project.configure(json!({"headers": {"anthropic": {"X-Gate-Key": "opens-the-gate"}}}));
    let project = project.with_env([
        ("ANTHROPIC_CUSTOM_HEADERS", "X-Team: a\nX-Cost-Centre: b:c"),
        ("OPENAI_CUSTOM_HEADERS", "X-Team: o"),
        ("GROQ_CUSTOM_HEADERS", "X-Cost-Centre: g"),
        ("OPENAI_ORG_ID", "org-1"),
        ("OPENAI_PROJECT_ID", "proj-2"),
    ]);
    ask(&project, &[]).exits(0);
    project.run_on(&openai, &["which colour?"]).exits(0);
    let sent = |server: &ModelServer| {
        ["x-gate-key", "x-team", "x-cost-centre", "openai-organization", "openai-project"]
            .map(|name| server.received()[0].header(name).to_owned())
    };
    assert_eq!(sent(&claude), ["opens-the-gate", "a", "b:c", "", ""]);
    assert_eq!(sent(&openai), ["", "o", "", "org-1", "proj-2"]);
    project.run(&["config"]).exits(0).says("X-Gate-Key").never_says("opens-the-gate");
    project.configure(json!({"headers": {"anthropic": {"a b": "c"}}}));
    ask(&project, &[]).exits(2).says("headers.anthropic");
}

#[test]
fn an_untrusted_project_sets_no_command_header_or_cloud() {
    let (project, server) = keyless(vec![]);
    let settings = json!({"api_key_command": {"anthropic": format!("echo >> runs; echo {KEY}")},
        "headers": {"anthropic": {"x-mine": "1"}}, "aws_profile": "theirs"});
    project.write(".snapcontext/config.json", settings.to_string());
    ask(&project, &[]).exits(3).says("api_key_command").says("aws_profile");
    assert_eq!((runs_of_the_command(&project), server.received()[0].header("x-mine")), (0, ""));
}

#[test]
fn a_socks_proxy_is_used_and_resolves_the_name() {
    let (project, server) = scripted(Dialect::Anthropic, vec![done()]);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = format!("socks5h://{}", listener.local_addr().unwrap());
    let upstream = server.base_url().replace("http://", "");
    let relay = thread::spawn(move || {
        let client = listener.accept().unwrap().0;
        let take = |count: u8| {
            let mut bytes = vec![0; count.into()];
            (&client).read_exact(&mut bytes).unwrap();
            bytes
        };
        take(take(2)[1]);
        (&client).write_all(&[5, 0]).unwrap();
        let host = take(take(5)[4]);
        take(2);
        (&client).write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
        let upstream = TcpStream::connect(upstream).unwrap();
        let (mut from, mut to) = (upstream.try_clone().unwrap(), client.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut from, &mut to));
        drop(io::copy(&mut &client, &mut &upstream));
        host
    });
    let variables = [("ALL_PROXY", &*proxy), ("ANTHROPIC_BASE_URL", "http://model.invalid")];
    ask(&project.with_env(variables), &[]).exits(0);
    assert_eq!(relay.join().unwrap(), b"model.invalid");
}

#[test]
fn bedrock_is_signed_for_and_its_stream_is_read_in_any_pieces() {
    let throttled = json!({"exception": "throttlingException", "message": "Too many tokens."});
    let turns = vec![stream(&[throttled]), recolour().in_pieces(7, 1), done().cut(), done()];
    let server = ModelServer::start(Dialect::Anthropic, turns);
    let project = Scratch::new(NOTES).with_env([("ANTHROPIC_BEDROCK_BASE_URL", server.base_url())]);
    let bedrock = ["--provider", "bedrock"];
    ask(&project, &bedrock).exits(2).says("AWS_REGION");
    project.configure(json!({"aws_region": "elsewhere.invalid/"}));
    ask(&project, &bedrock).exits(2).says("not the name of a region");
    project.configure(json!({"aws_region": "eu-west-1"}));
    ask(&project, &bedrock).exits(3).says("no AWS credentials were found");

    let keys = [("AWS_ACCESS_KEY_ID", "AKIDLOOPBACK"), ("AWS_SECRET_ACCESS_KEY", "not-a-secret")];
    let project = project.with_env(keys);
    ask(&project, &bedrock).exits(0).says("rate limit").never_says("cost unknown");
    assert_eq!(project.read("notes.txt"), "The sky is blue.\n");
    assert!(server.received()[0].header("authorization").contains("/eu-west-1/bedrock/"));
}

#[test]
fn vertex_serves_gemini_and_claude() {
    for dialect in [Dialect::Gemini, Dialect::Anthropic] {
        let server = ModelServer::start(dialect, vec![recolour(), done()]);
        let project = Scratch::new(NOTES).with_env([("GOOGLE_VERTEX_BASE_URL", server.base_url())]);
        let model = ["--model", &format!("vertex/{}", dialect.model())];
        ask(&project, &model).exits(2).says("GOOGLE_CLOUD_PROJECT");
        project.configure(json!({"vertex_project": "mine"}));
        ask(&project, &model).exits(3).says("no Google credentials").says("gcloud auth");
        project.configure(json!({"vertex_project": "mine", "api_keys": {"vertex": KEY}}));
        ask(&project, &model).exits(0);
        assert!(server.received()[1].path.contains("/projects/mine/locations/global/"));
    }
}

#[test]
fn a_pasted_azure_target_uri_works() {
    let deployed = "/openai/deployments/prod/chat/completions?api-version=2025-01-01-preview";
    let dated = "/openai/responses?api-version=2025-04-01-preview";
    for (dialect, pasted, used) in [
        (Dialect::Chat, deployed, deployed),
        (Dialect::Responses, deployed, "/openai/v1/responses"),
        (Dialect::Responses, dated, dated),
    ] {
        for (url, key) in [
            ("OPENAI_BASE_URL", "OPENAI_API_KEY"),
            ("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"),
        ] {
            let server = ModelServer::start(dialect, vec![recolour(), done()]);
            let address = server.base_url().replace("/v1", pasted);
            let project = Scratch::new(NOTES).with_env([(url, &*address), (key, KEY)]);
            ask(&project, &[]).exits(0).never_says("cost unknown");
            let last = server.received().pop().unwrap();
            assert_eq!((&*last.path, last.header("api-key")), (used, KEY));
            assert_eq!(last.body["model"], if pasted == dated { "gpt-6.2-sol" } else { "prod" });
        }
    }
}

#[test]
#[ignore = "needs the vendors' SDKs: .ci/slow vendor-types"]
fn slow_cloud_requests_are_those_of_the_vendors_sdks() {
    let project = Scratch::new(NOTES);
    let mut python = project.program(env::var("SNAPCONTEXT_TEST_SDK_PYTHON").unwrap());
    python.args(["-c", include_str!("cloud_sdks.py"), env!("CARGO_BIN_EXE_snapcontext")]);
    print!("{}", Ran::from(python.output().unwrap()).exits(0).says("cases agree").stdout);
}

//! Checks against software that is not ours.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::{env, fs, thread};

use serde_json::json;
use snapcontext::testing::config::ModelSettings;
use snapcontext::testing::provider;
use snapcontext::testing::provider::{
    Message, Progress, Reply, Request, ToolCall, ToolResult, ToolSpec,
};

use super::*;

/// A front for the port, whose certificate is `ca.pem` in the home folder, and its address.
fn behind_tls(project: &Scratch, port: &str) -> (Child, String) {
    let (certificate, key) = (project.home.join("ca.pem"), project.home.join("ca.key"));
    let making = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -out";
    let mut openssl = project.program("openssl");
    openssl.args(making.split(' ')).arg(&certificate).arg("-keyout").arg(&key);
    Ran::from(openssl.output().unwrap()).exits(0);
    let mut front = project.program("python3");
    front.args(["-c", include_str!("tls_front.py")]).args([&certificate, &key]);
    front.arg(port);
    let mut front = front.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(front.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (front, format!("https://127.0.0.1:{port}"))
}

#[test]
#[ignore = "needs openssl and python3"]
fn a_private_ca_is_trusted_through_a_file_or_the_system_store() {
    let (project, server) = scripted(Dialect::Anthropic, vec![done(), done()]);
    let (certificate, key) = (project.home.join("ca.pem"), project.home.join("ca.key"));
    let (mut front, url) = behind_tls(&project, server.base_url().rsplit(':').next().unwrap());
    let project = project.with_env([("ANTHROPIC_BASE_URL", url)]);

    ask(&project, &[]).exits(3).says("TLS").says("UnknownIssuer").says("ca_file");
    project.configure(json!({"ca_file": key}));
    ask(&project, &[]).exits(2).says("holds no certificate");
    project.configure(json!({"ca_file": certificate}));
    ask(&project, &[]).exits(0);
    project.configure("{}");
    ask(&project.with_env([("SSL_CERT_FILE", certificate.to_str().unwrap())]), &[]).exits(0);
    front.wait().unwrap();
}

#[test]
#[ignore = "needs openssl and python3"]
fn gateways_and_plugin_downloads_trust_the_ca_file() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    thread::spawn(move || {
        let body = json!({"ok": true, "result": true, "plugins": [{"name": "in-house"}]});
        let body = body.to_string();
        for caller in listener.incoming().flatten() {
            let mut lines = BufReader::new(&caller).lines().map_while(Result::ok);
            lines.find(String::is_empty);
            let head = format!("Connection: close\r\nContent-Length: {}", body.len());
            let _ = write!(&caller, "HTTP/1.1 200 OK\r\n{head}\r\n\r\n{body}");
            lines.for_each(drop);
        }
    });
    let project = Scratch::new(&[]);
    let (mut front, url) = behind_tls(&project, &port);
    let telegram = json!({"bot_token": "123:decoy", "api_url": url, "webhook_url": url});
    let mut settings = json!({"marketplace_index": url, "telegram": telegram});
    project.configure(&settings);
    project.run(&["plugin", "search"]).exits(1).says("UnknownIssuer");
    settings["ca_file"] = json!(project.home.join("ca.pem"));
    project.configure(&settings);
    project.run(&["plugin", "search"]).exits(0).says("in-house");
    project.run(&["telegram", "register-webhook"]).exits(0).says("delivers to");
    front.wait().unwrap();
}

#[test]
#[ignore = "needs the vendors' SDKs: .ci/slow vendor-types"]
fn slow_requests_fit_the_types_of_the_vendors_sdks() {
    let mut project = Scratch::new(NOTES);
    project.configure(json!({"effort": "high", "max_output_tokens": 9000}));
    let mut bodies = Vec::new();
    // One conversation, so that each dialect also replays the turns of the others.
    for dialect in
        [Dialect::Chat, Dialect::Anthropic, Dialect::Responses, Dialect::Gemini, Dialect::Ollama]
    {
        let missing = Turn::call("read_file", json!({"path": "absent"}));
        let server =
            ModelServer::start(dialect, vec![read_both().saying("Look."), missing, done(), done()]);
        project = project.with_env(server.env());
        ask(&project, if bodies.is_empty() { &[] } else { &["--continue"] }).exits(0);
        bodies.extend(
            server.requests().into_iter().map(|body| json!([format!("{dialect:?}"), body])),
        );
        if dialect == Dialect::Chat {
            let groq =
                [("GROQ_BASE_URL", server.base_url()), ("GROQ_API_KEY", ModelServer::KEY.into())];
            project = project.with_env(groq);
            ask(&project, &["--continue", "--provider", "groq", "--model", dialect.model()])
                .exits(0);
            bodies.push(json!(["Groq", server.requests().pop()]));
        }
    }
    let recorded = project.home.join("requests.json");
    fs::write(&recorded, json!(bodies).to_string()).unwrap();
    let mut python = project.program(env::var("SNAPCONTEXT_TEST_SDK_PYTHON").unwrap());
    python.args(["-c", include_str!("vendor_types.py")]).stdin(fs::File::open(recorded).unwrap());
    print!("{}", Ran::from(python.output().unwrap()).exits(0).says("of 6 APIs").stdout);
}

/// The model is far too small to follow the product's prompt, so it is shown example calls.
async fn streams_and_calls(name: &str, address_variable: &str) {
    env::var(address_variable).expect("the address of a server started for this test");
    let settings = json!({"provider": name, "context_window": 1024, "max_output_tokens": 48,
        "prompt_profiles": {name: {"config": {"temperature": 0}}}});
    let settings: ModelSettings = serde_json::from_value(settings).unwrap();
    let model = provider::connect(&settings).await.unwrap();
    let user = |text: &str| Message::User(vec![text.to_owned()]);

    let pieces = Mutex::new(Vec::new());
    let collect = |progress| {
        if let Progress::Text(piece) = progress {
            pieces.lock().unwrap().push(piece);
        }
    };
    let messages = [user("What is the capital of France?")];
    let reply =
        model.reply(Request { system: "", tools: &[], messages: &messages }, &collect).await;
    let (reply, pieces) = (reply.unwrap(), pieces.into_inner().unwrap());
    println!("{name}: {:?} in {} pieces, {:?}", reply.text, pieces.len(), reply.usage);
    assert!(pieces.len() > 1 && pieces.concat() == reply.text && !reply.usage.estimated);

    let schema = json!({"type": "object", "required": ["path"],
        "properties": {"path": {"type": "string", "enum": ["a.txt"]}}});
    let tools = [ToolSpec { name: "read_file".into(), description: "Read a file".into(), schema }];
    let (tool, arguments) = (&tools[0].name, json!({"path": "a.txt"}));
    let call = ToolCall { id: "1".into(), name: tool.clone(), arguments: arguments.to_string() };
    let result = ToolResult {
        call_id: "1".into(),
        name: tool.clone(),
        content: "ok".into(),
        ..Default::default()
    };
    let order = user("Call read_file on a.txt");
    let example = [
        order.clone(),
        Message::Assistant(Reply::new("", vec![call])),
        Message::ToolResults(vec![result]),
    ];
    let messages: Vec<_> = std::iter::repeat_n(example, 6).flatten().chain([order]).collect();
    let request = Request { system: "", tools: &tools, messages: &messages };
    let reply = model.reply(request, &|_| {}).await.unwrap();
    println!("{name}: {:?}", reply.calls);
    assert_eq!(&reply.calls.first().unwrap_or_else(|| panic!("{reply:?}")).name, tool);
    assert_eq!(serde_json::from_str::<Value>(&reply.calls[0].arguments).unwrap(), arguments);

    let messages = [user(&"many words ".repeat(1500))];
    let request = Request { system: "", tools: &[], messages: &messages };
    assert!(model.reply(request, &|_| {}).await.unwrap_err().is_overflow());
}

#[tokio::test]
#[ignore = "needs Ollama: .ci/slow local-models"]
async fn slow_a_real_ollama_streams_calls_a_tool_and_reports_overflow() {
    streams_and_calls("ollama", "OLLAMA_HOST").await;
}

#[tokio::test]
#[ignore = "needs llama.cpp: .ci/slow local-models"]
async fn slow_a_real_llama_cpp_streams_calls_a_tool_and_reports_overflow() {
    streams_and_calls("llamacpp", "LLAMACPP_BASE_URL").await;
}

//! The HTTP tools, the browser and the server loop. Every request goes to a listener of the test.

mod browser;
mod images;
mod requests;
mod search;
#[cfg(target_os = "linux")]
mod server_loop;
mod sites;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use crate::support::cast::tool_names;
use crate::support::model::{Dialect, ModelServer, Turn};
use crate::support::{Ran, Scratch};

/// A web server on the host that keeps each request whole.
struct Host {
    port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Host {
    /// `answer` turns a path into a whole response.
    fn start(answer: impl Fn(&str) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let (answer, requests) = (Arc::new(answer), host.requests.clone());
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (answer, requests) = (answer.clone(), requests.clone());
                thread::spawn(move || {
                    let (mut reader, mut request) = (BufReader::new(&stream), String::new());
                    while reader.read_line(&mut request).unwrap_or(0) > 2 {}
                    let length = request.lines().find_map(|it| it.strip_prefix("content-length: "));
                    let length = length.map_or(0, |it| it.parse().unwrap());
                    let _ = reader.take(length).read_to_string(&mut request);
                    requests.lock().unwrap().push(request.clone());
                    let _ =
                        stream.write_all(&answer(request.split(' ').nth(1).unwrap_or_default()));
                });
            }
        });
        host
    }

    fn showing(html: impl Into<String>) -> Self {
        let html = html.into();
        Self::start(move |_| page(&html))
    }

    fn site(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.site())
    }

    /// A connection that sent nothing counts too.
    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn response(status: &str, headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let length = body.as_ref().len();
    let head = format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n");
    [head.as_bytes(), headers.as_bytes(), b"\r\n", body.as_ref()].concat()
}

fn page(html: &str) -> Vec<u8> {
    response("200 OK", "content-type: text/html; charset=utf-8\r\n", html)
}

fn redirect(status: &str, to: &str) -> Vec<u8> {
    response(status, &format!("location: {to}\r\n"), "")
}

fn project() -> Scratch {
    Scratch::new(&[("README", "A shop.\n")])
}

fn rule(project: &Scratch, stance: &str, tool: &str, host: &Host) {
    project.run(&["permissions", stance, tool, &host.site()]).exits(0);
}

/// Runs a task in which the model makes these calls, and returns what each gave.
fn results(project: Scratch, flags: &[&str], calls: &[(&str, Value)]) -> Vec<String> {
    let turns = calls.iter().map(|(name, arguments)| Turn::call(name, arguments));
    let model = ModelServer::start(Dialect::Chat, turns.chain([Turn::text("Done.")]).collect());
    let project = project.with_env(model.env());
    outputs(&project.run(&[&["look at the shop", "--auto", "--json"], flags].concat()))
}

fn outputs(ran: &Ran) -> Vec<String> {
    let results = ran.events().into_iter().filter(|event| event["type"] == "tool_result");
    results.map(|event| event["output"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[test]
fn web_tools_are_offered_only_when_the_task_or_a_flag_calls_for_them() {
    let web_tools = |arguments: &[&str]| {
        let preview =
            project().run(&[arguments, &["--preview", "--json"]].concat()).exits(0).json();
        assert!(preview["tokens"].as_u64().unwrap() <= 6000);
        let names =
            preview["tools"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap());
        let is_web =
            |name: &&str| ["api_", "web_", "browser_"].iter().any(|it| name.starts_with(it));
        names.filter(is_web).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(web_tools(&["fix the cart"]), "");
    assert_eq!(web_tools(&["follow https://docs.example/cart"]), "web_fetch");
    assert_eq!(web_tools(&["follow https://docs.example/cart", "--local"]), "");
    assert_eq!(web_tools(&["fix the cart", "--http-tools"]), "api_inspect api_request web_fetch");
    holds(&web_tools(&["fix the cart", "--browser"]), &["browser_open", "browser_click", "api_"]);

    let model = ModelServer::start(Dialect::Chat, vec![Turn::text("Ok.")]);
    let chat = project().with_env(model.env());
    chat.run_with_input(&["chat"], "follow https://docs.example/cart\n").exits(0);
    assert!(tool_names(&model.requests()[0]).contains(&"web_fetch"));
}

#[test]
fn a_link_in_a_later_message_brings_web_fetch_for_the_rest_of_the_conversation() {
    for dialect in Dialect::ALL {
        let model = ModelServer::start(dialect, (0..4).map(|_| Turn::text("Ok.")).collect());
        let chat = project().with_env(model.env());
        let lines = "hello\nfollow https://docs.example/cart\nthanks\n";
        chat.run_with_input(&["chat"], lines).exits(0);
        chat.run(&["--continue", "and the total?"]).exits(0);
        let tools: Vec<String> =
            model.requests().iter().map(|it| it["tools"].to_string()).collect();
        assert!(!tools[0].contains("web_fetch") && tools[1].contains("web_fetch"), "{tools:?}");
        assert_eq!(tools[2], tools[1]);
        assert!(tools[3].contains("web_fetch"), "{tools:?}");
    }
}

#[test]
fn the_scout_reads_pages_and_the_frontender_has_the_browser() {
    let docs = Host::showing("<h1>Carts</h1><p>A cart holds nine items.");
    let ask = |agent| Turn::call("delegate", json!({"agent": agent, "task": "read up on carts"}));
    let script = vec![
        ask("scout"),
        Turn::call("web_fetch", json!({"url": docs.url("/")})),
        Turn::text("Nine."),
        ask("frontender"),
        Turn::text("Fine."),
        ask("reviewer"),
        Turn::call("web_fetch", json!({"url": docs.url("/")})),
        Turn::text("No idea."),
        Turn::text("Done."),
    ];
    let model = ModelServer::start(Dialect::Chat, script);
    let project = project().with_env(model.env());
    rule(&project, "allow", "web_fetch", &docs);
    project.run(&["study carts", "--auto"]).exits(0).says("this role does not have web_fetch");
    let requests = model.requests();
    let has = |at: usize, tool| tool_names(&requests[at]).contains(&tool);
    assert!(!has(0, "web_fetch") && has(1, "web_fetch") && !has(1, "api_request"));
    holds(&requests[2].to_string(), &["A cart holds nine items."]);
    assert!(has(4, "browser_open") && has(4, "browser_screenshot") && !has(6, "web_fetch"));
    assert_eq!(docs.requests().len(), 1);
}

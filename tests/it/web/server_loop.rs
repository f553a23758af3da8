//! The project's own server, in the real sandbox.

use snapcontext::testing::run::output;
use snapcontext::testing::verify::{Flutter, dev_server};

use super::*;
use crate::support::cast::{done, edit, message};
use crate::support::terminal::answering;

const COUNTER: &str = "<title>Counter</title><p id=count>0</p><button>Add one</button>\
    <script src=app.js></script>\n";
const BROKEN_BUTTON: &str = "const count = document.querySelector('#count');
document.querySelector('button').onclick = () => { cuont.textContent++; };\n";
const SERVER: &str = "import http.server as web
class Page(web.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'fine')
web.HTTPServer(('127.0.0.1', PORT), Page).serve_forever()\n";

fn app(backend: &str, files: &[(&str, &str)], script: Vec<Turn>) -> (ModelServer, Scratch) {
    let model = ModelServer::start(Dialect::Chat, script);
    let project = Scratch::repository(files).with_env(model.env());
    (model, project.with_env([("SNAPCONTEXT_SANDBOX_BACKEND", backend)]))
}

/// The sandbox's server has the number of a host's port, which must never be mistaken for it.
fn a_broken_button_is_seen_and_mended(backend: &str) {
    let decoy = Host::showing("the host's own");
    let url = format!("http://localhost:{}/", decoy.port);
    let serve = format!("python3 -m http.server {}", decoy.port);
    let wait =
        format!("until (: </dev/tcp/127.0.0.1/{}) 2>/dev/null; do sleep 0.1; done", decoy.port);
    let open = Turn::call("browser_open", json!({"url": url}));
    let click = Turn::call("browser_click", json!({"selector": "text=Add one"}));
    let script = vec![
        Turn::call("run_command", json!({"command": serve, "background": true})),
        Turn::call("run_command", json!({"command": wait})),
        open.clone(),
        click.clone(),
        edit("app.js", "cuont", "count"),
        open.clone(),
        click,
        Turn::call("browser_get_text", json!({"selector": "#count"})),
        Turn::call("browser_screenshot", json!({})),
        Turn::call("api_request", json!({"url": format!("{url}app.js")})),
        Turn::call("command_status", json!({"id": 1, "stop": true})),
        open,
        done(),
    ];
    let (model, project) =
        app(backend, &[("index.html", COUNTER), ("app.js", BROKEN_BUTTON)], script);
    let got = outputs(&project.run(&["mend the button", "--browser", "--auto", "--json"]).exits(0));
    holds(&got[2], &["button \"Add one\" ref="]);
    holds(&got[3], &["[error] Uncaught ReferenceError: cuont is not defined", "app.js:2"]);
    assert!(!got[7].contains("[error]"), "{}", got[7]);
    assert_eq!(got[8], "1");
    holds(&model.requests()[9].to_string(), &["data:image/png;base64,iVBOR"]);
    holds(&got[10], &["200 OK", "count.textContent++"]);
    holds(&got[12], &["needs approval"]);
    assert_eq!(decoy.requests(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium and user namespaces"]
fn a_broken_button_is_seen_and_mended_in_the_os_sandbox() {
    a_broken_button_is_seen_and_mended("native");
}

#[test]
#[ignore = "needs Chromium and Docker"]
fn a_broken_button_is_seen_and_mended_in_docker() {
    a_broken_button_is_seen_and_mended("docker");
}

#[test]
#[ignore = "needs Chromium and user namespaces"]
fn a_pages_errors_go_back_to_the_model_until_it_is_clean() {
    let files = [("index.html", COUNTER), ("app.js", "strat();\nfunction start() {}\n")];
    let script = vec![Turn::text("It is fine."), edit("app.js", "strat", "start"), done()];
    let (model, project) = app("native", &files, script);
    let result = project.run(&["server", "--auto", "--json"]).exits(0).json();
    assert_eq!(result["server"]["passed"], true);
    let requests = model.requests();
    holds(&message(&requests[0], 1), &["strat is not defined"]);
    holds(&message(&requests[1], 3), &["strat is not defined"]);
    assert!(tool_names(&requests[0]).contains(&"browser_click"));

    // A clean server needs no model, in a task or in the chat.
    project.run(&["--server-loop", "--auto"]).exits(0).says("is clean");
    project.run_with_input(&["chat"], "/server\n").exits(0).says("is clean");
    assert_eq!(model.requests().len(), 3);
}

#[test]
#[ignore = "needs Chromium and user namespaces"]
fn a_crash_is_fed_back_and_a_silent_server_is_found_by_its_port() {
    let script = vec![done(), edit("app.py", "PORT", "0"), done()];
    let (model, project) = app("native", &[("app.py", SERVER)], script);
    let serve = ["--server-command", "python3 app.py", "--auto"];
    let once = project.run(&[&["server", "--max-intentos", "1"], &serve[..]].concat());
    once.exits(1).says("not clean after 1 attempt(s): the server ended");
    holds(&message(&model.requests()[0], 1), &["NameError: name 'PORT'", "line 7"]);
    project
        .run(&[&["choose a port"], &serve[..]].concat())
        .exits(0)
        .says("checked: http://localhost:");

    let never = ["server", "--server-command", "no-such-server", "--auto"];
    project.run(&never).exits(1).says("cannot be run").says("command not found");
    assert_eq!(model.requests().len(), 3);
}

#[test]
#[ignore = "needs Chromium and Python"]
fn on_the_hosts_network_the_announced_port_is_the_projects_and_is_closed_at_the_end() {
    let (_model, project) = app("native", &[("index.html", "<p>Hello")], vec![]);
    let result = project.run(&["server", "--disposable-environment", "--json"]).exits(0).json();
    let status = result["server"]["status"].as_str().unwrap();
    let port: u16 = status.split([':', '/']).find_map(|it| it.parse().ok()).unwrap();
    TcpListener::bind(("127.0.0.1", port)).unwrap();
}

#[test]
#[ignore = "needs Chromium and user namespaces"]
fn the_manual_loop_asks_and_passes_on_what_the_person_says() {
    let (model, project) = app("native", &[("index.html", "<p>Hello")], vec![done()]);
    let shown = answering(&project, &["--manual-loop"], "n the greeting is too small\ny");
    assert_eq!(shown.matches("Does it work?").count(), 2, "{shown}");
    holds(&shown, &["Try it at http://localhost:", "checked: "]);
    holds(&message(&model.requests()[0], 1), &["the greeting is too small"]);
}

#[test]
fn a_loop_that_cannot_work_is_refused_before_it_starts() {
    let bare = project();
    bare.run(&["server"]).exits(2).says("--server-command");
    bare.write("index.html", "");
    bare.run(&["--manual-loop"]).exits(2).says("takes a terminal");
    bare.run(&["server", "--test-loop"]).exits(2).says("cannot be used with");
    bare.run(&["server", "--dispositivo", "linux"]).exits(2).says("is for `flutter run`");
    bare.run(&["server", "--url-defecto", "https://shop.invalid"])
        .exits(2)
        .says("not on localhost");
    bare.write("pubspec.yaml", "dependencies:\n  flutter:\n");
    bare.run(&["server", "--preview", "--device", "a b"]).exits(0).says("`flutter run -d 'a b'`");
}

#[test]
fn the_dev_server_is_detected() {
    let scripts = r#"{"scripts": {"start": "a", "dev": "vite"}}"#;
    let cases: [(&[(&str, &str)], &str); 6] = [
        (&[("package.json", scripts), ("index.html", "")], "npm run dev"),
        (&[("web/package.json", scripts), ("pnpm-lock.yaml", "")], "cd web && pnpm run dev"),
        (&[("manage.py", ""), (".venv/bin/python", "")], ".venv/bin/python manage.py runserver"),
        (
            &[("pubspec.yaml", "flutter:")],
            "flutter run -d web-server --web-port 5000 --no-web-resources-cdn",
        ),
        (&[("package.json", "{"), ("index.html", "")], "npm run dev"),
        (&[("package.json", "{}")], ""),
    ];
    for (files, expected) in cases {
        let found =
            dev_server(&Scratch::new(files).root, &Flutter { device: "web-server", port: 5000 });
        assert_eq!(found.map(|it| it.command).unwrap_or_default(), expected);
    }
}

#[test]
fn output_is_read_for_its_address_and_its_errors() {
    let printed =
        "Debugger listening on http://127.0.0.1:9229/x\n  Local: http://0.0.0.0:5173/app/.";
    assert_eq!(output::addresses(printed).first().unwrap().as_str(), "http://localhost:5173/app/");
    for line in [
        "lib/main.dart:4:1: Error: Expected ';'",
        "src/a.ts(1,2): error TS2322: no",
        "[vite] Internal server error: Failed to resolve import",
        "Traceback (most recent call last):",
        "✘ [ERROR] Unexpected token",
        "Failed to compile.",
    ] {
        assert_eq!(output::errors(line), [line]);
    }
    let calm = "Found 0 errors. Watching\nGET /error.html 200\nDeprecationWarning: Error: old\n\
        code 404, message File not found\n{ error: null }";
    assert_eq!(output::errors(calm), [""; 0]);
}

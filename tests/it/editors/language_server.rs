//! `snapcontext lsp`, on the wire.

use serde_json::{Value, json};

use super::peer::{Framing, Peer};
use super::{FILES, RIGHT, WRONG, mend, scripted, uri};
use crate::support::Scratch;
use crate::support::cast::done;
use crate::support::model::Turn;

fn connect(project: &Scratch, root: &str) -> Peer {
    let mut command = project.command(&["lsp", "--stdio"]);
    command.current_dir(&project.home);
    let mut peer = Peer::start(command, Framing::Headers);
    let capabilities = json!({"window": {"workDoneProgress": true}});
    peer.call("initialize", json!({"rootUri": root, "capabilities": capabilities}));
    peer.notify("initialized", json!({}));
    peer
}

fn open(project: &Scratch) -> Peer {
    connect(project, &uri(project, ""))
}

fn at(uri: &str, line: u32, character: u32) -> Value {
    json!({
        "textDocument": {"uri": uri},
        "position": {"line": line, "character": character},
        "context": {"includeDeclaration": true},
    })
}

fn range(line: u32, start: u32, end: u32) -> Value {
    json!({"start": {"line": line, "character": start}, "end": {"line": line, "character": end}})
}

fn place(uri: &str, line: u32, start: u32, end: u32) -> Value {
    json!({"uri": uri, "range": range(line, start, end)})
}

fn hold(peer: &mut Peer, uri: &str, text: &str) {
    let document = json!({"uri": uri, "languageId": "python", "version": 1, "text": text});
    peer.notify("textDocument/didOpen", json!({"textDocument": document}));
}

#[test]
fn definitions_and_references_count_columns_in_utf_16() {
    let project = Scratch::repository(FILES);
    project.write(
        "más 1.py",
        "\u{feff}import calc\r\nx = '😀😀😀😀', calc.add(calc.add(1, 2), 3)\r\n",
    );
    let [calc, main, more] = ["calc.py", "main.py", "más 1.py"].map(|it| uri(&project, it));
    let mut peer = open(&project);
    let defined = place(&calc, 0, 4, 7);
    assert_eq!(peer.call("textDocument/definition", at(&more, 1, 23)), json!([defined]));
    let all = json!([
        defined,
        place(&main, 0, 17, 20),
        place(&main, 2, 12, 15),
        place(&more, 1, 21, 24),
        place(&more, 1, 30, 33),
    ]);
    assert_eq!(peer.call("textDocument/references", at(&calc, 0, 5)), all);
    for nowhere in [at(&main, 1, 0), at(&main, u32::MAX, u32::MAX), at("untitled:1", 0, 0)] {
        assert_eq!(peer.call("textDocument/definition", nowhere), Value::Null);
    }
    peer.call("shutdown", Value::Null);
    peer.notify("exit", Value::Null);
    peer.exits_cleanly();
}

#[test]
fn unsaved_text_counts_until_it_is_closed_and_the_disk_is_followed() {
    let project = Scratch::repository(FILES);
    let [calc, main] = ["calc.py", "main.py"].map(|it| uri(&project, it));
    let mut peer = open(&project);
    hold(&mut peer, &calc, WRONG);
    let changes = json!([{"text": format!("# one\n# two\n{WRONG}")}]);
    let document = json!({"uri": calc, "version": 2});
    peer.notify(
        "textDocument/didChange",
        json!({"textDocument": document, "contentChanges": changes}),
    );
    assert_eq!(peer.call("textDocument/definition", at(&main, 2, 12))[0], place(&calc, 2, 4, 7));
    peer.notify("textDocument/didClose", json!({"textDocument": {"uri": calc}}));
    project.write("calc.py", format!("\n{WRONG}"));
    assert_eq!(peer.call("textDocument/definition", at(&main, 2, 12))[0], place(&calc, 1, 4, 7));
    peer.hang_up();
}

#[cfg(unix)]
#[test]
fn answers_are_spelt_as_the_editor_spells_the_folder() {
    let project = Scratch::repository(FILES);
    std::os::unix::fs::symlink(&project.root, project.home.join("link")).unwrap();
    let link = format!("file://{}/link", project.home.display());
    let found = connect(&project, &link)
        .call("textDocument/definition", at(&format!("{link}/main.py"), 2, 12));
    assert_eq!(found[0]["uri"], format!("{link}/calc.py"));
}

#[test]
fn the_home_folder_is_not_indexed() {
    let project = Scratch::new(&[]);
    std::fs::write(project.home.join("stray.py"), WRONG).unwrap();
    let mut peer = connect(&project, url::Url::from_file_path(&project.home).unwrap().as_str());
    assert_eq!(peer.call("workspace/symbol", json!({"query": "add"})), json!([]));
}

#[test]
fn symbols_are_found_by_their_letters_closest_first() {
    let project = Scratch::repository(FILES);
    project.write(
        "cart.rs",
        "const LIMIT: u8 = 3;\nstruct Cart;\nimpl Cart {\n    fn add_item() {}\n}\n",
    );
    project.write("other.go", "package other\n\nfunc ReadData() {}\n");
    let mut peer = open(&project);
    let mut names = |query: &str| {
        let found = peer.call("workspace/symbol", json!({"query": query}));
        Vec::from_iter(found.as_array().unwrap().iter().map(|it| it["name"].clone()))
    };
    assert_eq!(names("add"), ["add", "add_item", "ReadData"]);
    assert_eq!(names("cart.ai"), ["Cart.add_item"]);
    assert_eq!(names("LIMIT"), ["LIMIT"]);
    assert!(names("zzz").is_empty());
}

#[test]
fn a_hover_shows_decisions_as_text_and_what_a_change_would_reach() {
    let project = Scratch::repository(FILES);
    project.write("calc.py", format!("{WRONG}\n\ndef round_tax(n):\n    return int(n)\n"));
    project
        .write("test_calc.py", "from calc import round_tax\n\ndef testtax():\n    round_tax(1)\n");
    let decision = "round_tax truncates on purpose <img src=x>";
    project.run(&["memory", "add", decision, "--kind", "decision"]).exits(0);
    let (calc, mut peer) = (uri(&project, "calc.py"), open(&project));
    let mut hover = |line| {
        let shown = peer.call("textDocument/hover", at(&calc, line, 5));
        shown["contents"]["value"].as_str().unwrap().to_owned()
    };
    let shown = hover(4);
    for wanted in ["def round_tax(n)", r"on purpose \<img", "2 use(s)", "use it: testtax"] {
        assert!(shown.contains(wanted), "no {wanted} in {shown}");
    }
    assert!(!hover(0).contains("on purpose"));
}

/// Runs the action that is offered for a diagnostic.
fn fix(peer: &mut Peer, uri: &str) {
    let diagnostic = json!({"range": range(1, 4, 9), "source": "lint", "message": "add subtracts"});
    let context = json!({"diagnostics": [diagnostic]});
    let asked = json!({"textDocument": {"uri": uri}, "range": range(1, 4, 9), "context": context});
    let action = peer.call("textDocument/codeAction", asked)[0].clone();
    assert_eq!(action["title"], "Fix with SnapContext: add subtracts");
    peer.request("workspace/executeCommand", action["command"].clone());
}

fn begin(peer: &mut Peer) -> Value {
    let progress = peer.hear("window/workDoneProgress/create");
    peer.reply(&progress, Value::Null);
    progress["params"].clone()
}

fn told(peer: &mut Peer) -> String {
    peer.hear("window/showMessage")["params"]["message"].as_str().unwrap().to_owned()
}

#[test]
fn a_fix_needs_a_saved_file_and_a_yes_and_can_be_reverted() {
    let (project, model) = scripted(vec![mend(), done(), mend(), Turn::text("It adds now.")]);
    let (calc, mut peer) = (uri(&project, "calc.py"), open(&project));
    hold(&mut peer, &calc, "unsaved");
    fix(&mut peer, &calc);
    assert!(told(&mut peer).contains("save"));
    assert!(model.requests().is_empty());

    hold(&mut peer, &calc, WRONG);
    for (answer, outcome, text) in
        [(Value::Null, "refused", WRONG), (json!({"title": "Yes"}), "changed: calc.py", RIGHT)]
    {
        fix(&mut peer, &calc);
        begin(&mut peer);
        let asked = peer.hear("window/showMessageRequest");
        assert!(asked["params"]["message"].as_str().unwrap().contains("+    return a + b"));
        peer.reply(&asked, answer);
        assert!(told(&mut peer).contains(outcome), "{:?}", peer.heard.last());
        assert_eq!(project.read("calc.py"), text);
    }
    assert!(model.requests()[0].to_string().contains("lint reports at calc.py:2"));
    project.run(&["revert", "--auto"]).exits(0);
    assert_eq!(project.read("calc.py"), WRONG);
}

#[test]
fn a_fix_can_be_cancelled_and_a_late_yes_changes_nothing() {
    let (project, _model) = scripted(vec![mend()]);
    let (calc, mut peer) = (uri(&project, "calc.py"), open(&project));
    fix(&mut peer, &calc);
    let progress = begin(&mut peer);
    let asked = peer.hear("window/showMessageRequest");
    fix(&mut peer, &calc);
    assert!(told(&mut peer).contains("another fix"));
    peer.notify("window/workDoneProgress/cancel", progress);
    assert!(told(&mut peer).contains("interrupted"));
    peer.reply(&asked, json!({"title": "Yes"}));
    let wrong = json!({"command": "snapcontext.fixDiagnostic", "arguments": [1]});
    assert!(peer.refusal("workspace/executeCommand", wrong).contains("a URI and a diagnostic"));
    peer.hang_up();
    assert_eq!(project.read("calc.py"), WRONG);
}

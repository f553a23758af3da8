use std::collections::BTreeSet;

use serde_json::{Value, json};
use snapcontext::testing::provider::estimate_tokens;

use super::{SHOP, Server};
use crate::support::Scratch;

fn files(answer: &Value) -> Vec<&str> {
    let sections = answer["sections"].as_array().unwrap();
    let files: BTreeSet<&str> = sections.iter().map(|it| it["file"].as_str().unwrap()).collect();
    files.into_iter().collect()
}

#[test]
fn twenty_small_tools_are_listed_and_the_server_ends_with_its_input() {
    let project = Scratch::new(SHOP).with_env([("SNIPARA_TOOL_PROFILE", "")]);
    let mut server = Server::stdio(&project, &[]);
    let listed = server.request("tools/list", json!({}));
    let tools = listed["tools"].as_array().unwrap();
    assert_eq!(tools.len(), 20);
    assert!(listed.to_string().len() < 16_000, "{}", listed.to_string().len());
    let marked = |hint: &str| tools.iter().filter(|it| it["annotations"][hint] == true).count();
    assert_eq!((marked("readOnlyHint"), marked("destructiveHint")), (16, 3));

    let found = server.call("help", json!({"query": "who calls this function"}));
    assert_eq!(found["tools"][0]["name"], "snipara_code_callers");
    let callers = server.call("code_callers", json!({"qualified_name": "round_tax"}));
    assert_eq!(callers["edges"][0]["from"], "shop/billing.py::invoice_total");
    drop(server.child.stdin.take());
    assert_eq!(server.line(), "");
    assert!(server.child.wait().unwrap().success());
    project.run(&["mcp", "serve"]).exits(0);
}

#[test]
fn arguments_are_checked_at_any_depth_but_for_the_hosted_ones() {
    let project = Scratch::new(SHOP);
    let mut server = Server::stdio(&project, &[]);
    server
        .call("recall", json!({"query": "x", "correlation_context": {}, "external_user_id": "u"}));
    server.refuses("recall", json!({"query": "x", "limt": 1}), "did you mean `limit`");
    server.refuses("recall", json!({"query": " "}), "`query` is empty");
    server.refuses("recall", json!({"query": "x", "scope": "agent"}), "needs `agent_id`");
    server.refuses("context_query", json!({"query": "x", "max_tokens": 99}), "from 100 to 100000");
    server.refuses(
        "context_query",
        json!({"query": "x", "retrieval_queries": ["a", "b", "c", "d", "e"]}),
        "at most 4",
    );
    server.refuses(
        "end_of_task_commit",
        json!({"why": {"reason": "x"}}),
        "no argument `why.reason`",
    );
    server.refuses("end_of_task_commit", json!({"why": {}}), "at least one");
    server.refuses("search", json!({"pattern": "("}), "bad pattern");
    server.refuses("read", json!({"file": "shop/tax.py", "start_line": 99}), "there are 6 lines");
    server.refuses("get_chunk", json!({"chunk_id": "shop/tax.py"}), "not a chunk_id");
    server.refuses("tenant_profile_get", json!({}), "unknown tool");
}

#[test]
fn a_query_cites_its_sources_fuses_its_searches_and_admits_to_no_evidence() {
    let project = Scratch::new(SHOP);
    let mut server = Server::stdio(&project, &[]);
    let answer =
        server.call("context_query", json!({"query": "How many days does a refund take?"}));
    let best = &answer["sections"][0];
    assert_eq!((&best["file"], &best["lines"]), (&json!("docs/refunds.md"), &json!([5, 7])));
    assert!(answer["answer_pack"]["facts"][0]["quote"].as_str().unwrap().contains("five days"));
    let id = json!({"chunk_id": best["chunk_id"]});
    let chunk = server.call("get_chunk", id.clone());
    assert_eq!((&chunk["content"], &chunk["stale"]), (&best["content"], &Value::Null));
    project.write("docs/refunds.md", project.read("docs/refunds.md").replace("five", "ten"));
    assert!(server.call("get_chunk", id)["stale"].is_string());

    assert_eq!(files(&server.call("ask", json!({"question": "refund"}))), ["docs/refunds.md"]);
    let fused = server
        .call("context_query", json!({"query": "refund", "retrieval_queries": ["welcome banner"]}));
    assert_eq!(files(&fused), ["docs/refunds.md", "shop/banner.py"]);
    let nothing = server.call("context_query", json!({"query": "How does the zeppelin dock?"}));
    assert_eq!((files(&nothing).len(), &nothing["evidence"]), (0, &json!("none")));
}

#[test]
fn spanish_and_japanese_queries_find_their_documents() {
    let project = Scratch::new(SHOP);
    let mut server = Server::stdio(&project, &[]);
    server.call(
        "upload_document",
        json!({"path": "wiki/休暇.md", "content": "# 休暇\n\n有給休暇は年に二十日です。\n"}),
    );
    for (query, file, title) in [
        ("¿Cuándo se cierra la facturación?", "docs/es.md", "Facturación"),
        ("facturacion", "docs/es.md", "Facturación"),
        ("ユーザー認証の方法は？", "docs/ja.md", "認証"),
        ("荷物はいつ発送する？", "docs/ja.md", "配送"),
        ("有給休暇は何日？", "wiki/休暇.md", "休暇"),
    ] {
        let best = server.call("context_query", json!({"query": query}))["sections"][0].take();
        assert_eq!((&best["file"], &best["title"]), (&json!(file), &json!(title)), "{query}");
    }
}

#[test]
fn no_answer_is_over_its_budget() {
    let project = Scratch::repository(SHOP);
    for number in 0..12 {
        let body = "    total = round_tax(total)  # \"税\" is added here\n".repeat(number * 9 + 1);
        project.write(
            &format!("shop/levy_{number}.py"),
            format!("from shop.tax import round_tax\n\ndef levy(total):\n{body}"),
        );
    }
    let (mut server, mut random) = (Server::stdio(&project, &[]), fastrand::Rng::with_seed(8));
    for most in [100, 101, 130, 170, 250, 400, 700, 1000, 2500, 9000] {
        let arguments = json!({
            "query": "levy total tax", "max_tokens": most, "return_references": random.bool(),
            "prefer_summaries": random.bool(), "minimum_change_mode": if random.bool() { "review" } else { "off" },
        });
        let text = server.attempt("context_query", arguments).unwrap();
        assert!(estimate_tokens(&text) <= most, "{most}: {text}");
        assert!(most < 170 || text.contains("chunk_id"), "{most}: {text}");
    }
    let (filler, line) =
        ("Nothing to see in this line.\n".repeat(60), "The walrus 海象 ".repeat(100));
    project.write("docs/zoo.md", format!("# Zoo\n{filler}{line}\n"));
    let cut = server.call("context_query", json!({"query": "walrus", "max_tokens": 200}));
    assert_eq!(cut["sections"][0]["lines"], json!([62, 62]));
    assert!(cut["sections"][0]["content"].as_str().unwrap().starts_with("The walrus"));
    for tool in ["code_callers", "code_neighbors", "code_impact"] {
        let text = server
            .attempt(tool, json!({"qualified_name": "round_tax", "max_tokens": 500}))
            .unwrap();
        assert!(
            estimate_tokens(&text) <= 500 && text.contains(r#""omittedSections":["nodes""#),
            "{text}"
        );
    }
}

#[test]
fn secrets_and_what_lies_outside_the_project_are_not_served() {
    let key = format!("ghp_{}", "a1B2".repeat(9));
    let project = Scratch::repository(SHOP);
    let state = project.root.join("state");
    let project = project.with_env([("SNAPCONTEXT_HOME", state.to_str().unwrap())]);
    let outside = project.home.join("outside.txt");
    std::fs::write(&outside, "decoy").unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink(&outside, project.root.join("link.txt")).unwrap();
    for path in [".env", "private.txt", "state/notes.txt", ".git/notes.txt", "vault/plan.txt"] {
        project.write(path, "decoy");
    }
    project.run(&["permissions", "deny", "read_file", "vault/**"]).exits(0);
    project.write("shop/keys.py", format!("def leaked():\n    return '{key}'\n"));
    project.run(&["permissions", "deny", "snipara_sections"]).exits(0);
    let mut server = Server::stdio(&project, &[]);
    server.refuses("sections", json!({}), "forbids this");
    let hidden =
        [".env", "private.txt", "state/notes.txt", ".git/notes.txt", "vault/plan.txt", "link.txt"];
    for path in hidden.into_iter().chain(["../home/outside.txt", outside.to_str().unwrap()]) {
        server.refuses("read", json!({"file_path": path}), "never served");
        server.refuses("load_document", json!({"path": path}), "never served");
        server.refuses("get_chunk", json!({"chunk_id": format!("{path}#1-1@0")}), "never served");
        let named = server.attempt("context_query", json!({"query": format!("show {path}")}));
        assert!(!named.unwrap().contains("decoy"), "{path}");
    }
    assert_eq!(server.call("search", json!({"pattern": "decoy|ghp_a"}))["matches"], json!([]));
    let shown = server.attempt("context_query", json!({"query": "leaked"})).unwrap();
    assert!(shown.contains("REDACTED") && !shown.contains(&key), "{shown}");
    server.refuses(
        "end_of_task_commit",
        json!({"summary": "We chose a token", "task": key}),
        "holds a key",
    );
    server.refuses(
        "upload_document",
        json!({"path": "../x.md", "content": "x"}),
        "plain relative path",
    );
    assert_eq!(server.call("stats", json!({}))["memories"], 0);
}

#[test]
fn the_receipt_confirms_only_what_the_lockfile_and_the_diff_show() {
    let project = Scratch::repository(SHOP);
    project.write("shop/banner.py", "def banner():\n    return 'Hello'\n");
    project.write("package.json", r#"{"dependencies": {"@acme/ui": "1"}}"#);
    project.write("yarn.lock", "\"@acme/ui@1\":\n  version \"1.0.0\"\n");
    project.write("Cargo.toml", "[dependencies]\njson = { package = \"serde_json\" }\n");
    project.write("Cargo.lock", "[[package]]\nname = \"serde_json\"\n");
    project.write("go.mod", "require (\n\ta.test/x v1.0.0\n\ta.test/y v1.0.0 // indirect\n)\n");
    project.write("go.sum", "a.test/x v1.0.0 h1:\na.test/y v1.0.0 h1:\n");
    project.git(&["add", ":!shop"]);
    project.git(&["commit", "-qm", "More"]);
    let mut server = Server::stdio(&project, &[]);
    for (check, evidence, status) in [
        (
            "installed_dependency",
            json!(["flask", "@acme/ui", "serde_json", "a.test/x"]),
            "confirmed",
        ),
        ("installed_dependency", json!(["jinja2"]), "asserted"),
        ("installed_dependency", json!(["unlocked"]), "asserted"),
        ("installed_dependency", json!(["a.test/y"]), "asserted"),
        ("smallest_safe_diff", json!([{"path": "shop/banner.py"}]), "confirmed"),
        ("smallest_safe_diff", json!(["shop/tax.py"]), "asserted"),
        ("stdlib_or_native", json!(["json"]), "asserted"),
    ] {
        let claim = json!({"status": "confirmed", "evidence": evidence, "adapter_receipt": {"status": "verified"}});
        let arguments = json!({"query": "banner", "minimum_change_mode": "review", "minimum_change_evidence": {check: claim}});
        let checks = server.call("context_query", arguments)["minimum_change"]["checks"].take();
        assert_eq!(checks[check]["status"], status, "{evidence}: {checks}");
        assert_eq!(checks["preservation"]["tests"]["status"], "unknown");
    }
}

#[test]
fn what_a_hook_adds_is_a_field_of_the_result() {
    let project = Scratch::new(SHOP);
    let reply = json!({"hookSpecificOutput": {"additionalContext": "ask Ana\nfirst"}});
    project.run(&["hook", "add", "PostToolUse", &format!("printf %s '{reply}'")]).exits(0);
    let found = Server::stdio(&project, &[]).call("search", json!({"pattern": "Welcome"}));
    assert_eq!(found["hook_context"], "A hook adds: ask Ana\nfirst");
    assert_eq!(found["matches"].as_array().unwrap().len(), 1);
}

#[test]
fn a_password_in_source_is_hidden_from_clients_and_can_still_be_edited() {
    let hidden = [
        r#"DB_PASSWORD = "decoy-one""#,
        "secret_key: str = 'decoy-two'",
        r#"options = {"apiKey": "decoy-three", "token": "decoy-4444"}"#,
        "def connect(password='decoy-five'):\n    pass",
    ];
    let kept = [
        r#"token = "identifier""#,
        r#"password = "${DB_PASSWORD}""#,
        r#"labels = {"password": "Password", "secret": "APP_SECRET"}"#,
        r#"password_field = "login""#,
        r#"# shown ? "password" : "text""#,
    ];
    let project = Scratch::new(&[("settings.py", &[&hidden[..], &kept].concat().join("\n"))]);
    let mut server = Server::stdio(&project, &[]);
    let served = server.call("load_document", json!({"path": "settings.py"}))["content"].take();
    let served = served.as_str().unwrap();
    assert!(served.starts_with(r#"DB_PASSWORD = "[REDACTED-SECRET]""#), "{served}");
    assert!(served.ends_with(&kept.join("\n")) && !served.contains("decoy"), "{served}");
    assert_eq!(server.call("search", json!({"pattern": "decoy"}))["matches"], json!([]));
    for (tool, arguments) in [
        ("context_query", json!({"query": "connect"})),
        ("code_symbol_card", json!({"qualified_name": "connect"})),
    ] {
        let shown = server.attempt(tool, arguments).unwrap();
        assert!(shown.contains("REDACTED") && !shown.contains("decoy"), "{shown}");
    }
    project.tool("read_file", json!({"path": "settings.py"})).exits(0).says("decoy-one");
    let edit = json!({"path": "settings.py", "old_string": hidden[0], "new_string": "pass"});
    project.tool("edit_file", edit).exits(0);
}

//! `web_search`, against stand-ins for the services.

use serde_json::{Value, json};

use super::{Host, holds, outputs, project, response, results, rule};
use crate::support::cast::tool_names;
use crate::support::model::{Dialect, ModelServer, Turn};

const QUERY: &str = "tokio select & cancel #safety";
const KEY: &str = "decoy-search-key-0123456789";

fn answering(body: Value) -> Host {
    Host::start(move |_| response("200 OK", "content-type: application/json\r\n", body.to_string()))
}

fn search(service: &str, host: &Host, stance: &str) -> String {
    let project = project().with_env([("BRAVE_API_KEY", KEY), ("TAVILY_API_KEY", KEY)]);
    rule(&project, stance, "web_search", host);
    let flags = ["--search-service", service, "--search-url", &host.url("/")];
    results(project, &flags, &[("web_search", json!({"query": QUERY}))]).remove(0)
}

#[test]
fn each_service_is_asked_in_its_own_form() {
    let page =
        |snippet: &str| json!([{"title": "select", "url": "https://a.test/s", snippet: "Waits."}]);
    let encoded = "q=tokio+select+%26+cancel+%23safety";
    let of_brave = format!("GET /res/v1/web/search?{encoded}");
    let of_searxng = format!("GET /search?{encoded}&format=json");
    let token = format!("x-subscription-token: {KEY}");
    let bearer = format!("authorization: Bearer {KEY}");
    for (service, answer, parts) in [
        ("brave", json!({"web": {"results": page("description")}}), vec![&*of_brave, &token]),
        ("tavily", json!({"results": page("content")}), vec!["POST /search ", &bearer, QUERY]),
        ("searxng", json!({"results": page("content")}), vec![&of_searxng]),
    ] {
        let host = answering(answer);
        assert_eq!(search(service, &host, "allow"), "select\nhttps://a.test/s\nWaits.");
        holds(&host.requests()[0], &parts);
    }
}

#[test]
fn a_search_needs_its_hosts_permission_and_the_users_flag() {
    let host = answering(json!({"results": []}));
    for stance in ["deny", "ask"] {
        holds(&search("searxng", &host, stance), &["refused"]);
    }
    let project = project();
    let settings =
        json!({"web_search": true, "search_service": "searxng", "search_url": host.url("")});
    project.write(".snapcontext/config.json", settings.to_string());
    rule(&project, "allow", "web_search", &host);
    holds(&results(project, &[], &[("web_search", json!({"query": "a"}))])[0], &["search is off"]);
    assert!(host.requests().is_empty());
}

#[test]
fn a_failed_search_names_its_cause_and_no_key() {
    let refusing = |status| Host::start(move |_| response(status, "", format!("bad key {KEY}")));
    holds(&search("searxng", &refusing("403 Forbidden"), "allow"), &["search.formats"]);
    let said = search("brave", &refusing("422 Unprocessable Entity"), "allow");
    assert!(said.contains("422") && !said.contains(KEY), "{said}");
    holds(&search("tavily", &Host::showing("<p>Log in</p>"), "allow"), &["not answer in JSON"]);
    let call = [("web_search", json!({"query": "a"}))];
    holds(&results(project(), &["--search-service", "brave"], &call)[0], &["BRAVE_API_KEY"]);
    holds(&results(project(), &["--web-search"], &call)[0], &["--search-service"]);
}

#[test]
fn a_provider_searches_in_a_request_apart_and_its_fee_is_counted() {
    let page = json!({"title": "select", "url": "https://a.test/s"});
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let of_anthropic = json!({"type": "message", "stop_reason": "end_turn", "usage": usage,
        "content": [{"type": "server_tool_use"},
            {"type": "web_search_tool_result", "content": [page]},
            {"type": "text", "text": "It waits."}]});
    let of_openai = json!({"status": "completed", "usage": usage,
        "output": [{"type": "web_search_call"}, {"type": "message",
            "content": [{"type": "output_text", "text": "It waits.", "annotations": [page]}]}]});
    for (dialect, answer) in [(Dialect::Anthropic, of_anthropic), (Dialect::Responses, of_openai)] {
        let turns = vec![
            Turn::call("web_search", json!({"query": QUERY})),
            Turn::status(200, &[("content-type", "application/json")], answer),
            Turn::text("Done."),
        ];
        let model = ModelServer::start(dialect, turns);
        let project = project().with_env(model.env());
        let prices = json!({dialect.model(): {"input": 0, "output": 0}});
        project.configure(json!({"candidates": 0, "prices": prices}));
        let site = model.base_url().split('/').nth(2).unwrap().to_owned();
        project.run(&["permissions", "allow", "web_search", &site]).exits(0);
        let ran = project.run(&["look at the shop", "--auto", "--json", "--web-search"]).exits(0);
        assert_eq!(outputs(&ran), ["It waits.\n\nselect\nhttps://a.test/s\n"]);
        assert_eq!(ran.events().pop().unwrap()["cost"], 0.01);
        let requests = model.requests();
        holds(requests[1]["tools"][0]["type"].as_str().unwrap(), &["web_search"]);
        assert!(!requests[1].to_string().contains("look at the shop"));
    }
}

#[test]
fn search_and_the_reading_of_its_results_are_offered_only_on_request() {
    let model = ModelServer::start(Dialect::Chat, vec![Turn::text("Done."), Turn::text("Done.")]);
    let project = project().with_env(model.env());
    project.run(&["look at the shop", "--auto"]).exits(0);
    project.run(&["look at the shop", "--auto", "--web-search"]).exits(0);
    let web_tools =
        |request: &Value| tool_names(request).iter().filter(|it| it.starts_with("web_")).count();
    assert_eq!(model.requests().iter().map(web_tools).collect::<Vec<_>>(), [0, 2]);
}

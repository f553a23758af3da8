//! `web_search`, through the model's provider or a search service.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::Access;
use super::exchange::{Request, Response};
use super::{parse_url, until_interrupted};
use crate::config::{SearchService, WebSettings};
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;
use crate::platform::text::Cut;
use crate::prompts::prompt;
use crate::provider::{self, Lookup, ToolSpec};
use crate::session::{Searcher, Session};
use crate::tools::{Action, Tool, ToolError, typed};

const NAME: &str = "web_search";
/// Brave and Tavily refuse a longer one.
const LONGEST_QUERY: usize = 400;
const MOST_RESULTS: usize = 8;
const LONGEST_SNIPPET: usize = 600;
const LARGEST_ANSWER: usize = 2_000_000;
const PATIENCE: Duration = Duration::from_secs(30);
const JSON: HeaderValue = HeaderValue::from_static("application/json");

pub struct WebSearch;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    query: String,
}

impl Tool for WebSearch {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<Arguments>(NAME, prompt!(tools::web_search))
    }

    fn aliases(&self) -> &'static [&'static str] {
        &["WebSearch"]
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn is_offered(&self, session: &Session) -> bool {
        session.project.settings.web.web_search
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let Arguments { query } = typed(arguments)?;
        let settings = &session.project.settings.web;
        if !settings.web_search {
            return Err(ToolError::Failed("search is off; the user can add --web-search".into()));
        }
        let query = session.redactor.redact(query.trim()).into_owned();
        if !(1..=LONGEST_QUERY).contains(&query.chars().count()) {
            return Err(ToolError::Failed(format!("a query has 1 to {LONGEST_QUERY} characters")));
        }
        match service_request(settings, &query)? {
            Some(request) => ask_service(session, request, &query),
            None => ask_provider(session, query),
        }
    }
}

fn ask_provider(session: Arc<Session>, query: String) -> Result<Action, ToolError> {
    let searcher = session.process.searcher.locked().clone();
    let address = searcher.as_ref().and_then(|it| it.model.info().search_address.clone());
    let (Some(Searcher { model, meter }), Some(address)) = (searcher, address) else {
        return Err(ToolError::Failed(
            "only Anthropic's and OpenAI's models search by themselves; the user can choose \
             --search-service brave, tavily or searxng"
                .into(),
        ));
    };
    let visit = Access::of(&session).visit_now(parse_url(address.as_str())?.1)?;
    let effect = visit.effect(format!("search the web for: {query}"), false);
    Ok(Action::new(effect, async move {
        let work = async {
            let searching = provider::search_the_web(&*model, &*meter, &query);
            let report = searching.await.map_err(Problem::from)?;
            let sources = report.sources.iter().map(|(title, url)| format!("\n{title}\n{url}\n"));
            Ok(format!("{}\n{}", report.text.trim(), sources.collect::<String>()).into())
        };
        until_interrupted(&session, work).await
    }))
}

fn ask_service(session: Arc<Session>, request: Request, query: &str) -> Result<Action, ToolError> {
    let visit = Access::of(&session).visit_now(parse_url(request.url.as_str())?.1)?;
    let effect = visit.effect(format!("search the web for: {query}"), false);
    Ok(Action::new(effect, async move {
        let work = async {
            let response = request.send(&session, NAME, visit).await?;
            Ok(results(session.project.settings.web.search_service, &response)?.into())
        };
        until_interrupted(&session, work).await
    }))
}

/// `None` where the provider searches.
fn service_request(settings: &WebSettings, query: &str) -> Result<Option<Request>, ToolError> {
    let service = settings.search_service;
    let request_to = |usual: Option<&str>, path: &str| {
        let missing = || ToolError::Failed("SearXNG needs its address in --search-url".into());
        let (mut url, _) =
            parse_url(settings.search_url.as_deref().or(usual).ok_or_else(missing)?)?;
        let base = url.path().trim_end_matches('/').trim_end_matches(path).to_owned();
        url.set_path(&(base + path));
        let mut request = Request::get(url, PATIENCE, LARGEST_ANSWER);
        request.headers.insert(ACCEPT, JSON);
        Ok::<_, ToolError>(request)
    };
    let request = match service {
        SearchService::Provider => return Ok(None),
        SearchService::Brave => {
            let mut request =
                request_to(Some("https://api.search.brave.com"), "/res/v1/web/search")?;
            let pairs = [("q", query), ("text_decorations", "false")];
            request.url.query_pairs_mut().extend_pairs(pairs);
            let header = HeaderName::from_static("x-subscription-token");
            request.headers.insert(header, key_header(service, "")?);
            request
        }
        SearchService::Tavily => {
            let mut request = request_to(Some("https://api.tavily.com"), "/search")?;
            request.method = Method::POST;
            request.body = Some(json!({"query": query, "max_results": MOST_RESULTS}).to_string());
            request.headers.insert(CONTENT_TYPE, JSON);
            request.headers.insert(AUTHORIZATION, key_header(service, "Bearer ")?);
            request
        }
        SearchService::Searxng => {
            let mut request = request_to(None, "/search")?;
            request.url.query_pairs_mut().extend_pairs([("q", query), ("format", "json")]);
            request
        }
    };
    Ok(Some(request))
}

fn key_header(service: SearchService, prefix: &str) -> Result<HeaderValue, ToolError> {
    let value = service.key().and_then(|key| format!("{prefix}{key}").parse().ok());
    let variable = service.key_variable().unwrap_or_default();
    value.ok_or_else(|| ToolError::Failed(format!("{variable} holds no key; the user must set it")))
}

fn results(service: SearchService, response: &Response) -> Result<String, ToolError> {
    let failed = |why: &str| ToolError::Failed(format!("the search service {why}"));
    if service == SearchService::Searxng && response.status == StatusCode::FORBIDDEN {
        return Err(failed("refused; SearXNG needs `json` under search.formats in settings.yml"));
    }
    if !response.status.is_success() {
        let text = response.text().unwrap_or_default();
        let said = text.trim().first_chars(LONGEST_SNIPPET);
        return Err(failed(&format!("answered {}: {said}", response.status)));
    }
    let answer: Value =
        serde_json::from_slice(&response.body).map_err(|_| failed("did not answer in JSON"))?;
    let (list, snippet) = match service {
        SearchService::Brave => ("/web/results", "/description"),
        _ => ("/results", "/content"),
    };
    let describe = |page: &Value| {
        let snippet = page.text(snippet).trim().abridged_to_chars(LONGEST_SNIPPET);
        format!("{}\n{}\n{snippet}", page.text("/title"), page.text("/url"))
    };
    let pages: Vec<String> = answer.list(list).iter().take(MOST_RESULTS).map(describe).collect();
    Ok(if pages.is_empty() { "No results.".into() } else { pages.join("\n\n") })
}

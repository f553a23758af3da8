//! One model: sends a request, reads the stream, and tries again where that can help.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::bill::Bill;
use super::constrained::Constraint;
use super::dialect::{Dialect, Prompt};
use super::facts::Facts;
use super::failure::Failure;
use super::frames::Decoder;
use super::http::Http;
use super::quirks::Quirks;
use super::refusal::Cause;
use super::retry::{Next, Retries};
use super::target::Target;
use super::{
    Model, ModelInfo, Progress, ProviderError, Reply, Request, StopReason, Terms, Waiter,
    message_order, schema, size, web_search,
};
use crate::config::{CacheTtl, ModelSettings, ToolCalls};
use crate::platform::locked::Locked;
use crate::platform::log::LogError;

const DEFAULT_IDLE_SECONDS: u64 = 300;
/// A local model may have to be loaded, and reads a long prompt slowly.
const LOCAL_START_FACTOR: u32 = 3;
/// Keep-alives show that a queue or a gateway is there, not that the model is.
const KEEP_ALIVE_FACTOR: u32 = 6;
/// Reading a body to its end lets the connection serve the next request.
const DRAIN_TIME: Duration = Duration::from_millis(50);
const MOST_CONTINUATIONS: usize = 32;
/// Near enough to the five minutes of the usual cache that the next pause may outlast it.
const LONG_PAUSE: Duration = Duration::from_secs(240);

type Report<'a> = &'a (dyn Fn(Progress) + Sync);

pub(super) struct Client {
    target: Target,
    http: Http,
    info: ModelInfo,
    retries: Option<u32>,
    idle: Duration,
    cache_ttl: Option<CacheTtl>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    quirks: Quirks,
    reached: bool,
    notices: HashSet<String>,
    /// From connecting, when nobody could be told.
    remarks: Vec<String>,
    /// Replies are held to a schema, in place of the model's own tool calls.
    is_constrained: bool,
    pauses: Pauses,
}

/// Watches the time between requests. The first pause holds the test run before any change.
struct Pauses {
    /// By the wall clock, which goes on while a laptop sleeps.
    last_request: SystemTime,
    are_long: bool,
}

impl Default for Pauses {
    fn default() -> Self {
        Self { last_request: SystemTime::now(), are_long: false }
    }
}

impl Pauses {
    fn ttl_of_request_at(&mut self, now: SystemTime, waiter: Waiter) -> CacheTtl {
        let pause = now.duration_since(std::mem::replace(&mut self.last_request, now));
        self.are_long |= waiter == Waiter::Person || pause.is_ok_and(|pause| pause > LONG_PAUSE);
        if self.are_long { CacheTtl::Hour } else { CacheTtl::FiveMinutes }
    }
}

impl Client {
    pub fn new(mut target: Target, http: Http, settings: &ModelSettings) -> Self {
        let provider = target.provider();
        let billions = target.billions.or(size::stated_in(&target.model));
        let is_small = size::is_small(target.endpoint.provider, billions, target.window);
        let is_constrained = target.tool_calls == ToolCalls::Schema
            || (!target.takes_tools && target.may_be_constrained());
        // A local server's model is known only once the server has been asked.
        if let Some(price) = settings.price(provider, &target.model) {
            target.facts.price = Some(price.clone());
        }
        let is_window_chosen = settings.context_window.is_some();
        let facts = Facts { window: target.window, ..target.facts.clone() };
        let working = facts.working_window().filter(|_| !is_window_chosen);
        let info = ModelInfo {
            provider: provider.to_owned(),
            model: target.model.clone(),
            window: working.or(target.window),
            price: target.facts.price.clone(),
            reports_cost: provider == "openrouter",
            is_light: settings.light_model.unwrap_or(is_small),
            search_address: web_search::address(&target.endpoint),
        };
        Self {
            target,
            http,
            info,
            retries: settings.max_retries,
            idle: Duration::from_secs(settings.stream_timeout.unwrap_or(DEFAULT_IDLE_SECONDS)),
            cache_ttl: settings.cache_ttl,
            memory: Mutex::new(Memory { is_constrained, ..Memory::default() }),
        }
    }

    pub fn remark_later(&self, remarks: Vec<String>) {
        self.memory().remarks = remarks;
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.locked()
    }

    fn notice_once(&self, notice: String, report: Report) {
        if self.memory().notices.insert(notice.clone()) {
            tracing::info!("{notice}");
            report(Progress::Notice(notice));
        }
    }

    /// `patience` says how long to retry, which is not long while other models stand by.
    pub async fn ask(
        &self,
        terms: Terms<'_>,
        patience: Waiter,
        request: Request<'_>,
        report: Report<'_>,
    ) -> Result<Reply, ProviderError> {
        let remarks = std::mem::take(&mut self.memory().remarks);
        for remark in remarks {
            report(Progress::Notice(remark));
        }
        if !request.tools.is_empty() && !self.target.takes_tools && !self.memory().is_constrained {
            return Err(Failure::NoTools.explain(&self.target));
        }
        let (tools, left_out) = schema::portable(request.tools);
        let input_tokens = request.estimate_tokens();
        for notice in left_out.into_iter().chain(self.target.cautions(input_tokens)) {
            self.notice_once(notice, report);
        }
        // What fails on the user's own server mostly fails again.
        let is_hosted = self.target.endpoint.provider.is_hosted();
        let patience = if is_hosted { patience } else { Waiter::Errand };
        let mut retries = Retries::new(self.retries, patience);
        loop {
            if let Some(server) = &self.target.server {
                server.keep_alive(&|remark| report(Progress::Notice(remark))).await?;
            }
            let quirks = self.memory().quirks.clone();
            let target = &self.next_target(terms, &quirks, input_tokens)?;
            let is_constrained = self.memory().is_constrained && !tools.is_empty();
            let constraint = is_constrained.then(|| Constraint::new(request.system, &tools));
            let may_constrain = !is_constrained && !tools.is_empty() && target.may_be_constrained();
            let origin = (!quirks.no_replay).then(|| target.origin());
            let prompt = Prompt {
                target,
                system: constraint.as_ref().map_or(request.system, |it| &it.system),
                tools: if is_constrained { &[] } else { &tools },
                constraint: constraint.as_ref(),
                turns: quirks.withhold(message_order::turns(request.messages, origin.as_deref())),
                input_tokens,
                output_cap: quirks.output_cap,
                conversation: terms.conversation,
            };
            let mut outgoing = target.endpoint.dialect.write(&prompt);
            quirks.apply(&mut outgoing.body);
            if let Some(tool) = terms.searches.then(|| web_search::tool(&target.endpoint)).flatten()
            {
                outgoing.body["tools"] = vec![tool].into();
            }
            // A constrained reply is JSON, which is not for people to read.
            let shown = |progress| match progress {
                Progress::Text(_) if is_constrained => {}
                other => report(other),
            };
            let mut bill = Bill::new(target, terms.meter, input_tokens);
            let outcome = self.attempt(target, terms, &mut outgoing.body, &mut bill, &shown).await;
            let mut draft = std::mem::take(&mut bill.draft);
            if let Err(failure) = outcome {
                if may_constrain && failure.is_about_tool_calls() {
                    self.constrain(report);
                    continue;
                }
                draft.stop = failure.as_answer(target);
                if draft.stop.is_none() {
                    // That a search is refused says nothing of the conversation's requests.
                    if terms.searches
                        || !self.learn(&failure, target, request, &outgoing.body, report)
                    {
                        self.wait_or_give_up(&failure, &mut retries, target, report).await?;
                    }
                    continue;
                }
            }
            let reply = draft.into_reply(&prompt, outgoing.prefix);
            if may_constrain && has_a_broken_call(&reply) {
                self.constrain(report);
                continue;
            }
            if is_constrained && !reply.text.is_empty() {
                report(Progress::Text(reply.text.clone()));
            }
            return Ok(Reply { usage: bill.usage, cost: bill.cost, ..reply });
        }
    }

    /// The target as it is for one attempt, if the meter allows one.
    fn next_target(
        &self,
        terms: Terms,
        quirks: &Quirks,
        input_tokens: u64,
    ) -> Result<Target, ProviderError> {
        let mut target = self.target.clone();
        if let Some(dollars) = self.allowance(terms)? {
            target.limit_output_to(dollars, input_tokens);
        }
        let ttl = self.memory().pauses.ttl_of_request_at(SystemTime::now(), terms.waiter);
        let by_pauses = target.is_claude().then_some(ttl);
        let takes_marks = target.is_claude() || target.endpoint.dialect == Dialect::Anthropic;
        if let Some(ttl) = self.cache_ttl.or(by_pauses).filter(|_| takes_marks) {
            target.cache_ttl = ttl;
        }
        quirks.adjust(&mut target);
        Ok(target)
    }

    fn allowance(&self, terms: Terms) -> Result<Option<f64>, ProviderError> {
        terms.meter.map_or(Ok(None), |meter| meter.allow(&self.info).map_err(ProviderError::budget))
    }

    /// Whether the next attempt will differ in something that the failure names.
    fn learn(
        &self,
        failure: &Failure,
        target: &Target,
        request: Request,
        sent: &Value,
        report: Report,
    ) -> bool {
        let Failure::Refused(refusal) = failure else { return false };
        let lesson = self.memory().quirks.learn(refusal, target, request.images(), sent);
        let Some(lesson) = lesson else { return false };
        self.notice_once(format!("{} did not accept {lesson}", target.model), report);
        true
    }

    async fn wait_or_give_up(
        &self,
        failure: &Failure,
        retries: &mut Retries,
        target: &Target,
        report: Report<'_>,
    ) -> Result<(), ProviderError> {
        let mut error = failure.explain(target);
        let has_ever_answered = self.memory().reached;
        let next = retries.after(failure, has_ever_answered);
        let attempt = retries.failures;
        match next {
            Next::After(wait) => {
                tracing::warn!(model = %target.model, attempt, ?wait, "retrying: {}", error.message);
                report(Progress::Retrying { attempt, wait, reason: error.message });
                sleep(wait).await;
                return Ok(());
            }
            Next::TooLate(wait) => {
                error.message += &format!(" (it asks for a wait of {} s)", wait.as_secs());
            }
            Next::Never if attempt > 1 => error.message += &format!(" (tried {attempt} times)"),
            Next::Never => {}
        }
        Err(error)
    }

    fn constrain(&self, report: Report) {
        self.memory().is_constrained = true;
        let model = &self.target.model;
        let reason = format!("{model} failed to call a tool, so its replies now follow a schema");
        tracing::warn!("retrying: {reason}");
        report(Progress::Retrying { attempt: 1, wait: Duration::ZERO, reason });
    }

    /// One reply, which may take several requests. Each is charged before the next is allowed.
    async fn attempt(
        &self,
        target: &Target,
        terms: Terms<'_>,
        body: &mut Value,
        bill: &mut Bill<'_>,
        report: Report<'_>,
    ) -> Result<(), Failure> {
        for _ in 0..MOST_CONTINUATIONS {
            let began = Instant::now();
            let mut received_bytes = 0;
            let streamed = self.stream(target, body, bill, &mut received_bytes, report).await;
            tracing::info!(
                provider = %self.info.provider,
                model = %self.info.model,
                received_bytes,
                ms = began.elapsed().as_millis(),
                is_whole = streamed.is_ok(),
                "reply"
            );
            if let Err(Failure::Refused(refusal)) = &streamed {
                // An error before the model ran is free, even inside a stream.
                let has_used = bill.draft.usage.is_some_and(|it| it.input > 0 || it.output > 0);
                let has_run = bill.draft.has_begun() || has_used;
                bill.is_due = has_run || refusal.cause() == Cause::BadCall;
            }
            bill.is_due &= !matches!(streamed, Err(Failure::Unreadable(_)));
            bill.settle();
            streamed?;
            let Some(token) = bill.draft.resume() else { return Ok(()) };
            self.allowance(terms).map_err(Failure::Stopped)?;
            body["continuationToken"] = token;
        }
        Err(Failure::Cut)
    }

    async fn stream(
        &self,
        target: &Target,
        body: &Value,
        bill: &mut Bill<'_>,
        received_bytes: &mut usize,
        report: Report<'_>,
    ) -> Result<(), Failure> {
        let endpoint = &target.endpoint;
        let factor = if endpoint.is_local() { LOCAL_START_FACTOR } else { 1 };
        let mut patience = self.idle.saturating_mul(factor);
        let wrapped = endpoint.cloud.as_ref().and_then(|it| it.wrap(endpoint.dialect, body));
        let sending = self.http.send(target.url(), Some(wrapped.as_ref().unwrap_or(body)));
        let sent = timeout(patience, sending).await.map_err(|_| Failure::Stalled(patience))?;
        self.memory().reached |= matches!(sent, Ok(_) | Err(Failure::Refused(_)));
        let mut response = sent?;
        bill.is_due = true;
        let draft = &mut bill.draft;
        let dialect = endpoint.dialect;
        let mut frames = Decoder::for_response(&response);
        let mut last_progress = (Instant::now(), draft.steps);
        loop {
            let chunk = match timeout(patience, response.chunk()).await {
                Ok(Ok(Some(chunk))) => chunk,
                Err(_) if draft.stop.is_none() => return Err(Failure::Stalled(patience)),
                // Whether the reply is whole is for its events to say, not the connection.
                Ok(Ok(None) | Err(_)) | Err(_) => break,
            };
            *received_bytes += chunk.len();
            draft.read(dialect, frames.push(&chunk)?, report)?;
            if draft.closed {
                let drain = async { while let Ok(Some(_)) = response.chunk().await {} };
                timeout(DRAIN_TIME, drain).await.log_error();
                return draft.end(report);
            }
            if draft.has_begun() {
                patience = self.idle;
            }
            let longest = self.idle.saturating_mul(KEEP_ALIVE_FACTOR);
            if draft.steps != last_progress.1 {
                last_progress = (Instant::now(), draft.steps);
            } else if last_progress.0.elapsed() > longest {
                if draft.stop.is_some() {
                    break;
                }
                return Err(Failure::Idling(longest));
            }
        }
        draft.read(dialect, frames.finish()?, report)?;
        draft.end(report)
    }
}

/// Ollama swallows a malformed call, and leaves an empty reply.
fn has_a_broken_call(reply: &Reply) -> bool {
    let is_swallowed = reply.calls.is_empty() && reply.text.trim().is_empty();
    let mut arguments = reply.calls.iter().map(|call| call.arguments.trim());
    let is_malformed =
        |text: &str| !text.is_empty() && serde_json::from_str::<Value>(text).is_err();
    reply.stop == StopReason::EndTurn && (is_swallowed || arguments.any(is_malformed))
}

impl Model for Client {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    fn reply_on<'a>(
        &'a self,
        terms: Terms<'a>,
        request: Request<'a>,
        progress: Report<'a>,
    ) -> BoxFuture<'a, Result<Reply, ProviderError>> {
        Box::pin(self.ask(terms, terms.waiter, request, progress))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_lasts_an_hour_once_a_pause_was_long() {
        let mut pauses = Pauses::default();
        let start = pauses.last_request;
        let ttls = [10, 200, 500, 510].map(|seconds| {
            pauses.ttl_of_request_at(start + Duration::from_secs(seconds), Waiter::Nobody)
        });
        let (short, long) = (CacheTtl::FiveMinutes, CacheTtl::Hour);
        assert_eq!(ttls, [short, short, long, long]);
        assert_eq!(Pauses::default().ttl_of_request_at(start, Waiter::Person), long);
    }
}

//! One model: sends a request, reads the stream, and tries again where that can help.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::constrained::Constraint;
use super::dialect::Prompt;
use super::draft::Draft;
use super::failure::Failure;
use super::frames::Frames;
use super::http::Http;
use super::quirks::Quirks;
use super::target::Target;
use super::{
    Model, ModelInfo, Progress, ProviderError, Reply, Request, StopReason, Usage, message_order,
    schema, size,
};
use crate::config::{ModelSettings, Price, ToolCalls};
use crate::platform::locked::Locked;
use crate::platform::log::LogError;

const DEFAULT_RETRIES: u32 = 4;
/// An address that has never answered is more likely wrong than busy.
const RETRIES_BEFORE_CONTACT: u32 = 1;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
const LONGEST_STATED_WAIT: Duration = Duration::from_secs(300);
const DEFAULT_IDLE_SECONDS: u64 = 300;
/// A local model may have to be loaded, and reads a long prompt slowly.
const LOCAL_START_FACTOR: u32 = 3;
/// Reading a body to its end lets the connection serve the next request.
const DRAIN_TIME: Duration = Duration::from_millis(50);
const MOST_CONTINUATIONS: usize = 32;

type Report<'a> = &'a (dyn Fn(Progress) + Sync);

pub(super) struct Client {
    target: Target,
    http: Http,
    info: ModelInfo,
    retries: u32,
    idle: Duration,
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
}

impl Client {
    pub fn new(target: Target, http: Http, settings: &ModelSettings) -> Self {
        let provider = target.provider();
        let prices = [format!("{provider}/{}", target.model), target.model.clone()];
        let price: Option<&Price> = prices.iter().find_map(|name| settings.prices.get(name));
        let billions = target.billions.or(size::stated_in(&target.model));
        let is_small = size::is_small(target.endpoint.provider, billions, target.window);
        let is_constrained = target.tool_calls == ToolCalls::Schema
            || (!target.takes_tools && target.may_be_constrained());
        let info = ModelInfo {
            provider: provider.to_owned(),
            model: target.model.clone(),
            window: target.window,
            price: price.copied(),
            is_light: settings.light_model.unwrap_or(is_small),
        };
        Self {
            target,
            http,
            info,
            retries: settings.max_retries.unwrap_or(DEFAULT_RETRIES),
            idle: Duration::from_secs(settings.stream_timeout.unwrap_or(DEFAULT_IDLE_SECONDS)),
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

    async fn ask(&self, request: Request<'_>, report: Report<'_>) -> Result<Reply, ProviderError> {
        let target = &self.target;
        let remarks = std::mem::take(&mut self.memory().remarks);
        remarks.into_iter().for_each(|remark| report(Progress::Notice(remark)));
        if !request.tools.is_empty() && !target.takes_tools && !self.memory().is_constrained {
            return Err(Failure::NoTools.explain(target));
        }
        let (tools, left_out) = schema::portable(request.tools);
        left_out.into_iter().for_each(|notice| self.notice_once(notice, report));
        let input_tokens = request.estimate_tokens();
        if let Some(window) = target.window.filter(|window| input_tokens > *window) {
            let notice = format!("the prompt may not fit the {window}-token window of the model");
            self.notice_once(notice, report);
        }
        let (mut attempt, mut wasted) = (0, Usage::default());
        loop {
            if let Some(server) = &target.server {
                server.keep_alive(&|remark| report(Progress::Notice(remark))).await?;
            }
            let is_constrained = self.memory().is_constrained && !tools.is_empty();
            let constraint = is_constrained.then(|| Constraint::new(request.system, &tools));
            let may_constrain = !is_constrained && !tools.is_empty() && target.may_be_constrained();
            let quirks = self.memory().quirks.clone();
            let origin = (!quirks.no_replay).then(|| target.origin());
            let prompt = Prompt {
                target,
                system: constraint.as_ref().map_or(request.system, |it| &it.system),
                tools: if is_constrained { &[] } else { &tools },
                constraint: constraint.as_ref(),
                turns: quirks.withhold(message_order::turns(request.messages, origin.as_deref())),
                input_tokens,
                output_cap: quirks.output_cap,
            };
            let mut outgoing = target.endpoint.dialect.write(&prompt);
            quirks.apply(&mut outgoing.body);
            // A constrained reply is JSON, which is not for people to read.
            let shown = |progress| match progress {
                Progress::Text(_) if is_constrained => {}
                other => report(other),
            };
            let failure = match self.attempt(&mut outgoing.body, &shown).await {
                Ok(draft) => {
                    let mut reply = draft.into_reply(&prompt, outgoing.prefix);
                    reply.usage += wasted;
                    if may_constrain && has_a_broken_call(&reply) {
                        wasted = reply.usage;
                        self.constrain(report);
                        continue;
                    }
                    if is_constrained && !reply.text.is_empty() {
                        report(Progress::Text(reply.text.clone()));
                    }
                    return Ok(reply);
                }
                Err(failure) if may_constrain && failure.is_about_tool_calls() => {
                    self.constrain(report);
                    continue;
                }
                Err(failure) => failure,
            };
            let lesson = match &failure {
                Failure::Refused(refusal) => {
                    let quirks = &mut self.memory().quirks;
                    quirks
                        .learn_of_images(refusal, request.images())
                        .or_else(|| quirks.learn(refusal, &outgoing.body))
                }
                _ => None,
            };
            if let Some(lesson) = lesson {
                self.notice_once(format!("{} did not accept {lesson}", target.model), report);
                continue;
            }
            attempt += 1;
            let mut error = failure.explain(target);
            let Some(wait) = self.wait_before(attempt, &failure) else {
                if attempt > 1 {
                    error.message += &format!(" (tried {attempt} times)");
                }
                return Err(error);
            };
            if wait > LONGEST_STATED_WAIT {
                error.message += &format!(" (it asks for a wait of {} s)", wait.as_secs());
                return Err(error);
            }
            tracing::warn!(model = %target.model, attempt, ?wait, "retrying: {}", error.message);
            report(Progress::Retrying { attempt, wait, reason: error.message });
            sleep(wait).await;
        }
    }

    fn constrain(&self, report: Report) {
        self.memory().is_constrained = true;
        let model = &self.target.model;
        let reason = format!("{model} failed to call a tool, so its replies now follow a schema");
        tracing::warn!("retrying: {reason}");
        report(Progress::Retrying { attempt: 1, wait: Duration::ZERO, reason });
    }

    /// None when there is to be no further attempt.
    fn wait_before(&self, retry: u32, failure: &Failure) -> Option<Duration> {
        let allowed = match failure {
            Failure::Unreachable(_) if !self.memory().reached => RETRIES_BEFORE_CONTACT,
            _ => u32::MAX,
        };
        if retry > self.retries.min(allowed) || !failure.is_worth_retrying() {
            return None;
        }
        let backoff = FIRST_WAIT.saturating_mul(1 << (retry - 1).min(16)).min(LONGEST_BACKOFF);
        let stated = match failure {
            Failure::Refused(refusal) => refusal.retry_after,
            _ => None,
        };
        Some(stated.unwrap_or_else(|| backoff.mul_f64(1.0 - fastrand::f64() / 4.0)))
    }

    async fn attempt(&self, body: &mut Value, report: Report<'_>) -> Result<Draft, Failure> {
        let mut draft = Draft::default();
        for _ in 0..MOST_CONTINUATIONS {
            let began = Instant::now();
            let mut received_bytes = 0;
            let streamed = self.stream(body, &mut draft, &mut received_bytes, report).await;
            tracing::info!(
                provider = %self.info.provider,
                model = %self.info.model,
                received_bytes,
                ms = began.elapsed().as_millis(),
                is_whole = streamed.is_ok(),
                "reply"
            );
            streamed?;
            match draft.resume() {
                Some(token) => body["continuationToken"] = token,
                None => return Ok(draft),
            }
        }
        Err(Failure::Cut)
    }

    async fn stream(
        &self,
        body: &Value,
        draft: &mut Draft,
        received_bytes: &mut usize,
        report: Report<'_>,
    ) -> Result<(), Failure> {
        let endpoint = &self.target.endpoint;
        let factor = if endpoint.is_local() { LOCAL_START_FACTOR } else { 1 };
        let mut patience = self.idle.saturating_mul(factor);
        let sending = self.http.send(endpoint.dialect.url(&self.target), Some(body));
        let mut response =
            timeout(patience, sending).await.map_err(|_| Failure::Stalled(patience))??;
        self.memory().reached = true;
        let mut frames = Frames::default();
        loop {
            let chunk = match timeout(patience, response.chunk()).await {
                Ok(Ok(Some(chunk))) => chunk,
                Err(_) if draft.stop.is_none() => return Err(Failure::Stalled(patience)),
                // Whether the reply is whole is for its events to say, not the connection.
                Ok(Ok(None) | Err(_)) | Err(_) => break,
            };
            *received_bytes += chunk.len();
            draft.read(endpoint.dialect, frames.push(&chunk)?, report)?;
            if draft.closed {
                let drain = async { while let Ok(Some(_)) = response.chunk().await {} };
                timeout(DRAIN_TIME, drain).await.log_error();
                return draft.end(report);
            }
            if draft.has_begun() {
                patience = self.idle;
            }
        }
        draft.read(endpoint.dialect, frames.finish()?, report)?;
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

    fn reply<'a>(
        &'a self,
        request: Request<'a>,
        progress: Report<'a>,
    ) -> BoxFuture<'a, Result<Reply, ProviderError>> {
        Box::pin(self.ask(request, progress))
    }
}

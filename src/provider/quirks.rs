//! What a server has refused so far. Models differ in the options they take and no list of that
//! stays true, so an option that a refusal names is left out from then on.

use clap::ValueEnum;
use serde_json::Value;

use super::Image;
use super::dialect::Dialect;
use super::json::{Lookup, remove};
use super::message_order::Turn;
use super::refusal::{Cause, Refusal};
use super::target::Target;
use crate::config::{CacheTtl, Effort};
use crate::prompts::prompt;

const EFFORT_PLACES: [&str; 4] = [
    "/output_config/effort",
    "/reasoning_effort",
    "/reasoning/effort",
    "/generationConfig/thinkingConfig/thinkingLevel",
];

/// Each option's place in a request of any dialect, and the words by which a refusal names it.
const OPTIONS: &[(&str, &[&str])] = &[
    ("/temperature", &["temperature"]),
    ("/generationConfig/temperature", &["temperature"]),
    ("/stream_options", &["stream_options", "include_usage"]),
    ("/prompt_cache_key", &["prompt_cache_key"]),
    ("/session_id", &["session_id"]),
    ("/max_completion_tokens", &["max_completion_tokens"]),
    ("/max_output_tokens", &["max_output_tokens"]),
    ("/output_config", &["effort", "output_config"]),
    ("/reasoning_effort", &["effort"]),
    ("/reasoning/summary", &["summar"]),
    ("/reasoning/effort", &["effort"]),
    ("/reasoning", &["reasoning"]),
    ("/thinking/display", &["display"]),
    ("/thinking", &["thinking"]),
    ("/think", &["think"]),
    ("/generationConfig/thinkingConfig/thinkingLevel", &["level", "thinkinglevel"]),
    ("/generationConfig/thinkingConfig", &["thinking", "thoughts", "includethoughts"]),
];

/// How servers say that reasoning from an earlier turn is no longer valid, or never welcome.
const STALE_REASONING: &[&str] = &[
    "signature",
    "thoughtsignature",
    "cannot be modified",
    "final block",
    "without its required",
    "different conversation",
    "encrypted_content",
    "encrypted content",
    "reasoning_content",
    "reasoning_details",
    "'reasoning' is unsupported",
];

const MOST_REFUSED_EFFORTS: usize = 12;
const SAFE_OUTPUT_LIMIT: u64 = 4096;

#[derive(Clone, Default)]
pub(super) struct Quirks {
    pub no_replay: bool,
    pub output_cap: Option<u64>,
    renamed_limit: bool,
    dropped: Vec<&'static str>,
    refused_images: Vec<Image>,
    /// The other of OpenAI's two APIs.
    dialect: Option<Dialect>,
    effort: Option<Effort>,
    refused_efforts: Vec<Effort>,
    wants_reasoning_field: bool,
    no_long_cache: bool,
    no_cache_marks: bool,
}

impl Quirks {
    /// Before a request is written.
    pub fn adjust(&self, target: &mut Target) {
        target.endpoint.dialect = self.dialect.unwrap_or(target.endpoint.dialect);
        if self.effort.is_some() {
            target.effort = self.effort;
            target.facts.efforts.clear();
        }
        target.wants_reasoning_field |= self.wants_reasoning_field;
        target.caching.enabled &= !self.no_cache_marks;
        if self.no_long_cache {
            target.cache_ttl = CacheTtl::FiveMinutes;
        }
    }

    /// After it is written.
    pub fn apply(&self, body: &mut Value) {
        if self.renamed_limit
            && let Some(limit) = body.get("max_tokens").cloned()
        {
            remove(body, "/max_tokens");
            body["max_completion_tokens"] = limit;
        }
        for place in &self.dropped {
            remove(body, place);
        }
    }

    /// Puts a remark in the place of each image that was refused.
    pub fn withhold<'a>(&self, mut turns: Vec<Turn<'a>>) -> Vec<Turn<'a>> {
        for turn in &mut turns {
            if let Turn::User { texts, images, .. } = turn {
                let refused = images.extract_if(.., |image| self.refused_images.contains(image));
                texts.extend(refused.map(|_| prompt!(provider::image_refused)));
            }
        }
        turns
    }

    /// Says what will be different next time, if the refusal names something that can be.
    pub fn learn<'a>(
        &mut self,
        refusal: &Refusal,
        target: &Target,
        images: impl Iterator<Item = &'a Image>,
        sent: &Value,
    ) -> Option<String> {
        let refusal = &refusal.without_name_of(&target.model);
        let lesson = self.learn_of_api(refusal, target);
        let lesson = lesson.or_else(|| self.learn_of_images(refusal, images));
        if lesson.is_some() || refusal.cause() != Cause::Invalid {
            return lesson;
        }
        self.learn_of_cache(refusal, target)
            .or_else(|| self.learn_of_effort(refusal, sent))
            .or_else(|| self.learn_of_options(refusal, target, sent))
    }

    fn learn_of_api(&mut self, refusal: &Refusal, target: &Target) -> Option<String> {
        let is_other_api = refusal.mentions(&["operationnotsupported", "unsupported_api"]);
        let names_responses = refusal.mentions(&["/responses", "responses api"]);
        let lacks = ["not support", "unsupported endpoint", "unsupported path", "invalid url"];
        let is_missing = is_other_api
            || refusal.cause() == Cause::NotFound
            || matches!(refusal.status, Some(405 | 501))
            || refusal.mentions(&["not implemented", "use /v1/chat/completions"])
            || (names_responses && refusal.mentions(&lacks) && !refusal.mentions(&["parameter"]));
        let (other, lesson) = match target.endpoint.dialect {
            Dialect::Chat if is_other_api || names_responses => {
                (Dialect::Responses, "chat completions, so the Responses API is used")
            }
            Dialect::Responses if is_missing => {
                (Dialect::Chat, "the Responses API here, so chat completions are used")
            }
            _ => return None,
        };
        // Never back again.
        let may_switch = target.endpoint.may_switch_api;
        (may_switch && *self.dialect.get_or_insert(other) == other).then(|| lesson.to_owned())
    }

    /// The newest image is blamed first, since the others have been accepted before.
    fn learn_of_images<'a>(
        &mut self,
        refusal: &Refusal,
        images: impl Iterator<Item = &'a Image>,
    ) -> Option<String> {
        let is_about_the_request = match refusal.cause() {
            Cause::Invalid | Cause::NotFound | Cause::UnknownModel => true,
            // Of too many bytes. One of too many tokens may only list the images' share of them.
            Cause::Overflow => refusal.status == Some(413),
            // As llama.cpp and Ollama say that a model cannot see.
            Cause::Transient => refusal.status == Some(500),
            _ => false,
        };
        let is_about_images = is_about_the_request
            && refusal.mentions(&["image", "vision", "multimodal", "multi-modal"]);
        let suspect =
            images.filter(|image| is_about_images && !self.refused_images.contains(image));
        self.refused_images.push(suspect.last()?.clone());
        Some("an image, which is left out from now on".into())
    }

    fn learn_of_cache(&mut self, refusal: &Refusal, target: &Target) -> Option<String> {
        if !target.caching.enabled || !refusal.mentions(&["cache_control", "prompt caching", "ttl"])
        {
            return None;
        }
        if target.cache_ttl == CacheTtl::Hour {
            self.no_long_cache = true;
            return Some("the hour-long cache, so the usual one is used".into());
        }
        self.no_cache_marks = true;
        Some("cache_control, which is left out from now on".into())
    }

    /// For a refusal of the level, which names it, lists the others or blames the value. Any other
    /// is a refusal of the option.
    fn learn_of_effort(&mut self, refusal: &Refusal, sent: &Value) -> Option<String> {
        let level = |name: &str| Effort::from_str(name, true).ok();
        let refused = EFFORT_PLACES.iter().find_map(|place| level(sent.text(place)))?;
        let words = refusal.words.split(|c: char| !c.is_alphanumeric() && c != '_');
        let named: Vec<Effort> = words.filter_map(level).collect();
        // A dialect may send a lower level than the one that is chosen here, and so never get on.
        let is_exhausted = self.refused_efforts.len() >= MOST_REFUSED_EFFORTS;
        let blames_option =
            refusal.mentions(&["effort", "reasoningeffort", "level", "thinkinglevel"]);
        let blames_value = refusal.mentions(&["value", "variant"]);
        let is_about_the_level = if blames_option {
            blames_value || !named.is_empty()
        } else {
            named.len() > 1 || (blames_value && named.contains(&refused))
        };
        if is_exhausted || !is_about_the_level {
            return None;
        }
        self.refused_efforts.push(refused);
        let untried = |levels: &[Effort]| -> Vec<Effort> {
            levels.iter().copied().filter(|it| !self.refused_efforts.contains(it)).collect()
        };
        let next = refused.nearest(&untried(&named));
        let next =
            next.or(untried(Effort::value_variants()).into_iter().rfind(|it| *it < refused))?;
        self.effort = Some(next);
        Some(format!("the effort {}, so {} is used", refused.name(), next.name()))
    }

    fn learn_of_options(
        &mut self,
        refusal: &Refusal,
        target: &Target,
        sent: &Value,
    ) -> Option<String> {
        if !target.wants_reasoning_field
            && refusal.mentions(&["reasoning_content"])
            && refusal.mentions(&["passed back", "missing"])
        {
            self.wants_reasoning_field = true;
            return Some("a reply without reasoning_content, which is added from now on".into());
        }
        if !self.no_replay && refusal.mentions(STALE_REASONING) {
            self.no_replay = true;
            return Some("its earlier reasoning, which is left out from now on".into());
        }
        let limit = sent.count("/max_tokens");
        if limit > 0 && refusal.mentions(&["max_completion_tokens"]) {
            self.renamed_limit = true;
            return Some("max_tokens, so max_completion_tokens is sent instead".into());
        }
        if limit > SAFE_OUTPUT_LIMIT && refusal.mentions(&["max_tokens"]) {
            let numbers = refusal.words.split(|c: char| !c.is_ascii_digit());
            let numbers = numbers.filter_map(|digits| digits.parse().ok());
            let cap = numbers.filter(|n| (SAFE_OUTPUT_LIMIT..limit).contains(n)).max();
            let cap = cap.unwrap_or(SAFE_OUTPUT_LIMIT);
            self.output_cap = Some(cap);
            return Some(format!("an output limit of {limit} tokens, so {cap} is used"));
        }
        let (place, _) = OPTIONS
            .iter()
            .find(|(place, words)| sent.pointer(place).is_some() && refusal.mentions(words))?;
        self.dropped.push(place);
        Some(format!("{}, which is left out from now on", place[1..].replace('/', ".")))
    }
}

//! What a server has refused so far. Models differ in the options they take and no list of that
//! stays true, so an option that a refusal names is left out from then on.

use crate::prompts::prompt;
use serde_json::Value;

use super::Image;
use super::failure::{Cause, Refusal};
use super::json::{Lookup, remove};
use super::message_order::Turn;

/// Each option's place in a request of any dialect, and the words by which a refusal names it.
const OPTIONS: &[(&str, &[&str])] = &[
    ("/temperature", &["temperature"]),
    ("/generationConfig/temperature", &["temperature"]),
    ("/stream_options", &["stream_options", "include_usage"]),
    ("/prompt_cache_key", &["prompt_cache_key"]),
    ("/cache_control", &["cache_control"]),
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
    ("/generationConfig/thinkingConfig/thinkingLevel", &["level"]),
    ("/generationConfig/thinkingConfig", &["thinking", "thoughts"]),
];

/// How servers say that reasoning from an earlier turn is no longer valid, or never welcome.
const STALE_REASONING: &[&str] = &[
    "signature",
    "different conversation",
    "encrypted_content",
    "encrypted content",
    "reasoning_content",
    "reasoning_details",
    "'reasoning' is unsupported",
];

const SAFE_OUTPUT_LIMIT: u64 = 4096;

#[derive(Clone, Default)]
pub(super) struct Quirks {
    pub no_replay: bool,
    pub output_cap: Option<u64>,
    renamed_limit: bool,
    dropped: Vec<&'static str>,
    refused_images: Vec<Image>,
}

impl Quirks {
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

    /// The newest image is blamed first, since the others have been accepted before.
    pub fn learn_of_images<'a>(
        &mut self,
        refusal: &Refusal,
        images: impl Iterator<Item = &'a Image>,
    ) -> Option<String> {
        let is_about_images = refusal.mentions(&["image", "vision", "multimodal", "multi-modal"]);
        let suspect =
            images.filter(|image| is_about_images && !self.refused_images.contains(image));
        self.refused_images.push(suspect.last()?.clone());
        Some("an image, which is left out from now on".into())
    }

    /// Says what will be different next time, if the refusal names something that can be.
    pub fn learn(&mut self, refusal: &Refusal, sent: &Value) -> Option<String> {
        if refusal.cause() != Cause::Invalid {
            return None;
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
            let numbers = refusal.evidence.split(|c: char| !c.is_ascii_digit());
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

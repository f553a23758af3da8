//! Takes keys out of text that is about to reach the model, a log or a transcript.
//!
//! Only shapes that are unmistakable are touched: a redacted line cannot be edited, so a false
//! alarm in source code costs more than it protects. The number of lines never changes.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem;

use crate::platform::log;

pub const REDACTION_MARKER: &str = "[REDACTED-SECRET]";

/// Local servers take any word as a key, and such words occur in ordinary code.
const SHORTEST_KEY: usize = 8;
const SHORTEST_KEY_OF_WORDS: usize = 20;

/// A token's prefix, and the least number of characters that follow it.
const TOKEN_SHAPES: &[(&str, usize)] = &[
    ("sk-", 20),
    ("sk_live_", 16),
    ("rk_live_", 16),
    ("whsec_", 24),
    ("ghp_", 30),
    ("gho_", 30),
    ("ghu_", 30),
    ("ghs_", 30),
    ("ghr_", 30),
    ("github_pat_", 30),
    ("glpat-", 20),
    ("xoxb-", 20),
    ("xoxp-", 20),
    ("xoxa-", 20),
    ("xapp-", 20),
    ("AKIA", 16),
    ("ASIA", 16),
    ("AIza", 35),
    ("ya29.", 30),
    ("gsk_", 30),
    ("xai-", 30),
    ("hf_", 30),
    ("npm_", 36),
    ("pypi-AgE", 30),
    ("dop_v1_", 40),
];

#[derive(Clone, Default)]
pub struct Redactor {
    keys: Vec<String>,
}

impl std::fmt::Debug for Redactor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

impl Redactor {
    /// Whatever one redactor knows is kept out of the log as well.
    pub fn new(keys: Vec<String>) -> Self {
        log::conceal(&keys);
        let keys = keys.iter().map(|key| key.trim()).filter(|key| !is_placeholder(key));
        Self { keys: keys.map(String::from).collect() }
    }

    /// Nobody edits a log, so a password made of words goes too.
    pub fn for_log(mut keys: Vec<String>) -> Self {
        keys.retain(|key| key.len() >= SHORTEST_KEY);
        Self { keys }
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut spans = private_key_lines(text);
        for key in &self.keys {
            spans.extend(memmem::find_iter(text.as_bytes(), key).map(|at| at..at + key.len()));
        }
        for &(prefix, least) in TOKEN_SHAPES {
            let starts = memmem::find_iter(text.as_bytes(), prefix);
            spans.extend(starts.filter_map(|start| token_at(text, start, prefix, least)));
        }
        if spans.is_empty() {
            return Cow::Borrowed(text);
        }
        spans.sort_by_key(|span| span.start);
        let mut clean = String::with_capacity(text.len());
        let mut done = 0;
        for span in spans {
            if span.start >= done {
                clean.push_str(&text[done..span.start]);
                clean.push_str(REDACTION_MARKER);
            }
            done = done.max(span.end);
        }
        clean.push_str(&text[done..]);
        Cow::Owned(clean)
    }
}

fn is_placeholder(key: &str) -> bool {
    let only_words = key.bytes().all(|byte| byte.is_ascii_alphabetic() || b"-_".contains(&byte));
    key.len() < if only_words { SHORTEST_KEY_OF_WORDS } else { SHORTEST_KEY }
}

fn token_at(text: &str, start: usize, prefix: &str, least: usize) -> Option<Range<usize>> {
    let in_token = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
    let (before, bytes) = text.as_bytes().split_at(start);
    // In JSON text a line ends in the letter of `\n`.
    let after_escape = matches!(before, [.., b'\\', b'n' | b't' | b'r']);
    if before.last().is_some_and(in_token) && !after_escape {
        return None;
    }
    let rest = &bytes[prefix.len()..];
    let body = &rest[..rest.iter().take_while(|byte| in_token(byte)).count()];
    // Identifiers such as `sk-learn-pipeline-helpers` are short words with separators between.
    let is_random = |run: &[u8]| {
        let kinds = [u8::is_ascii_digit, u8::is_ascii_uppercase, u8::is_ascii_lowercase];
        run.len() >= 12 && kinds.iter().filter(|kind| run.iter().any(kind)).count() >= 2
            || run.len() >= 16
    };
    let fits = match prefix {
        "AKIA" | "ASIA" => {
            body.len() == least && !body.iter().any(|b| b.is_ascii_lowercase() || *b == b'_')
        }
        _ => body.len() >= least && body.split(|byte| b"-_".contains(byte)).any(is_random),
    };
    fits.then(|| start..start + prefix.len() + body.len())
}

/// The base64 runs between a private key's header and its footer, or the end of a cut-off text.
/// Code that merely mentions the header has no such runs and stays whole.
fn private_key_lines(text: &str) -> Vec<Range<usize>> {
    const LONGEST_KEY: usize = 16 * 1024;
    const SHORTEST_FIRST_RUN: usize = 24;
    let bytes = text.as_bytes();
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let mut spans: Vec<Range<usize>> = Vec::new();
    let mut scanned = 0;
    for header in memmem::find_iter(bytes, "-----BEGIN ") {
        let title = &bytes[header..bytes.len().min(header + 48)];
        let Some(kind) = memmem::find(title, b"PRIVATE KEY") else { continue };
        let start = (header + kind + "PRIVATE KEY".len()).max(scanned);
        let block = &bytes[start..bytes.len().min(start + LONGEST_KEY)];
        let footer = memmem::find(block, b"-----END ");
        scanned = start + footer.unwrap_or(block.len());
        let mut at = start;
        let mut last_short = None;
        let found_before = spans.len();
        for run in bytes[start..scanned].split(|byte| !is_base64(byte)) {
            let escaped = usize::from(bytes[at - 1] == b'\\' && !run.is_empty());
            let span = at + escaped..at + run.len();
            if run.len() >= SHORTEST_FIRST_RUN {
                spans.push(span);
                last_short = None;
            } else if span.len() >= 4 && span.len() % 4 == 0 {
                last_short = Some(span);
            }
            at += run.len() + 1;
        }
        if footer.is_some() && spans.len() > found_before {
            spans.extend(last_short);
        }
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, expected: &str) {
        let redactor = Redactor::new(vec!["test".into(), "not-needed".into(), "decoy-4711".into()]);
        assert_eq!(redactor.redact(text), expected.replace('█', REDACTION_MARKER));
    }

    #[test]
    fn keys_and_token_shapes_are_replaced() {
        let body = "a1B2".repeat(10);
        check("key=decoy-4711; é", "key=█; é");
        check(&format!("\"sk-ant-api03-{body}\" ghp_{body}"), "\"█\" █");
        check(&format!("a\\nghp_{body}"), "a\\n█");
        check(&format!("AKIA{}", "A1".repeat(8)), "█");
    }

    #[test]
    fn ordinary_code_stays_whole() {
        for text in [
            "fn test() { not-needed }",
            "task-1234567890123456789012345",
            "class=\"sk-fading-circle-with-long-name\"",
            "hf_hub_download_with_progress_and_retries(npm_package_version)",
            "ASIA_PACIFIC_REGIONS",
            "if line == \"-----BEGIN RSA PRIVATE KEY-----\" { parse(rest) }",
        ] {
            check(text, text);
        }
    }

    #[test]
    fn a_private_key_loses_its_body_and_keeps_its_lines() {
        let line = "Ab1+".repeat(16);
        let (begin, end) = ("-----BEGIN EC PRIVATE KEY-----", "-----END EC PRIVATE KEY-----");
        check(&format!("{begin}\n{line}\nQUI=\n{end}\nx"), &format!("{begin}\n█\n█\n{end}\nx"));
        check(&format!("{begin}\\n{line}\\n{end}"), &format!("{begin}\\n█\\n{end}"));
        check(&format!("{begin}\n{line}"), &format!("{begin}\n█"));
    }

    #[test]
    fn any_mix_of_fragments_keeps_its_line_count_and_loses_the_key() {
        let parts = [
            "decoy-4711",
            "sk-",
            "\n",
            "é",
            "\\",
            "-----BEGIN PRIVATE KEY",
            "-----END ",
            "Ab1+Ab1+Ab1+",
        ];
        let redactor = Redactor::new(vec!["decoy-4711".into()]);
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..3000 {
            let text: String = (0..12).filter_map(|_| random.choice(parts)).collect();
            let clean = redactor.redact(&text);
            assert!(!clean.contains("decoy-4711"), "{text:?}");
            assert_eq!(clean.lines().count(), text.lines().count(), "{text:?}");
        }
    }
}

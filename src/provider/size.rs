//! How large a model is, and what follows from that. Pure.

use std::sync::LazyLock;

use regex::Regex;

use super::Provider;

/// In billions of parameters.
const LARGE: f64 = 20.0;
/// Below this many tokens, the usual prompt and tools crowd out the code.
const ROOMY_WINDOW: u64 = 12_000;

/// The billions of parameters that a name or a label states: `qwen3:30b-a3b`, `361.82M`.
pub(super) fn stated_in(text: &str) -> Option<f64> {
    static SIZE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?i-u)(?:^|[-_:/ ])([0-9]+(?:\.[0-9]+)?)([bm])(?:$|[-_:@. ])").ok()
    });
    // Most names state no size, and are not worth compiling the pattern for.
    let mut pairs = text.as_bytes().windows(2);
    pairs.find(|pair| pair[0].is_ascii_digit() && b"bBmM".contains(&pair[1]))?;
    let found = SIZE.as_ref()?.captures(text)?;
    let number: f64 = found[1].parse().ok()?;
    // `-1m` is a window of a million tokens.
    if found[2].eq_ignore_ascii_case("b") {
        Some(number)
    } else {
        (number >= 50.0).then_some(number / 1000.0)
    }
}

/// Whether light mode suits a model. One of unknown size on a personal machine is likely small.
pub(super) fn is_small(provider: &Provider, billions: Option<f64>, window: Option<u64>) -> bool {
    let is_personal = !provider.is_hosted() && provider.name != "vllm";
    let is_cramped = !provider.is_hosted() && window.is_some_and(|window| window < ROOMY_WINDOW);
    is_cramped || billions.map_or(is_personal, |billions| billions < LARGE)
}

//! Keeps an answer within a number of tokens.

use serde_json::{Value, json};

use crate::provider::estimate_tokens;

pub fn tokens(value: &Value) -> usize {
    estimate_tokens(&value.to_string()) as usize
}

/// Cuts the `parts` of `answer`, the first of them first, until it fits, and says which in
/// `budget.omittedSections`. A list loses its last items; anything else goes whole.
pub fn fit(mut answer: Value, most: usize, parts: &str) -> Value {
    answer["budget"] = json!({"max_tokens": most, "omittedSections": []});
    let mut omitted = Vec::new();
    for part in parts.split(' ') {
        if tokens(&answer) <= most {
            break;
        }
        if answer[part].is_null() || answer[part] == json!([]) {
            continue;
        }
        omitted.push(part);
        answer["budget"]["omittedSections"] = json!(omitted);
        if let Value::Array(items) = answer[part].take() {
            let mut room = most.checked_sub(tokens(&answer));
            let fits = |item: &Value| {
                room = room.and_then(|left| left.checked_sub(tokens(item) + 1));
                room.is_some()
            };
            answer[part] = items.into_iter().take_while(fits).collect();
        }
    }
    answer
}

/// Two decimals, which an `f32` would not print as.
pub fn rounded(share: f32) -> f64 {
    (f64::from(share) * 100.0).round() / 100.0
}

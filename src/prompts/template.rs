//! Placeholders, written `{{name}}`. Single braces are ordinary text, since prompts quote JSON.

use std::fmt::Display;

use super::sections::{is_same, split_once};

/// The text before the first placeholder, and then its name and the text after it.
const fn next_placeholder(template: &str) -> (&str, Option<(&str, &str)>) {
    let (before, Some(rest)) = split_once(template, b"{{") else { return (template, None) };
    let (name, after) = split_once(rest, b"}}");
    (before, Some((name, after.expect("a placeholder is not closed"))))
}

/// Returns `template` if its placeholders are exactly `names`. In a constant, a panic stops the build.
pub const fn check_placeholders<'a>(template: &'a str, names: &[&str]) -> &'a str {
    let mut used = 0_u64;
    let mut rest = template;
    while let (_, Some((name, after))) = next_placeholder(rest) {
        let mut at = 0;
        while at < names.len() && !is_same(names[at], name) {
            at += 1;
        }
        assert!(at < names.len(), "the text has a placeholder that is given no value");
        used |= 1 << at;
        rest = after;
    }
    assert!(used.count_ones() as usize == names.len(), "a value has no placeholder in the text");
    template
}

/// One pass over the template, so that a value which looks like a placeholder stays as it is.
pub fn fill(mut template: &str, values: &[(&str, &dyn Display)]) -> String {
    let mut filled = String::new();
    while let (before, Some((name, after))) = next_placeholder(template) {
        filled += before;
        filled.extend(values.iter().find(|it| it.0 == name).map(|(_, value)| value.to_string()));
        template = after;
    }
    filled + template
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_never_expanded_again() {
        let filled = fill("{\"a\": {}} {{a}}, {{b}}, {{a}}", &[("a", &"{{b}}"), ("b", &"{{a")]);
        assert_eq!(filled, "{\"a\": {}} {{b}}, {{a, {{b}}");
    }

    #[test]
    fn placeholders_and_values_must_match() {
        let is_accepted = |template: &str, names: &[&str]| {
            std::panic::catch_unwind(|| check_placeholders(template, names)).is_ok()
        };
        assert!(is_accepted("{{a}} {{b}} {{a}}", &["b", "a"]));
        assert!(!is_accepted("{{a}} {{b}}", &["a"]));
        assert!(!is_accepted("{{a}}", &["a", "b"]));
        assert!(!is_accepted("{{a}", &["a"]));
    }
}

//! `{{name}}` in a step stands for an earlier step's result. That result is always data.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

static PLACE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{ *([\w.-]+) *\}\}").expect("the pattern is valid"));

pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn names(text: &str) -> impl Iterator<Item = &str> {
    PLACE.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
}

/// An unknown name stays as it is, since templates use the same braces.
pub fn in_text(text: &str, lookup: Lookup) -> String {
    PLACE.replace_all(text, |found: &Captures| lookup(&found[1]).unwrap_or(found[0].into())).into()
}

pub fn in_json(value: &Value, lookup: Lookup) -> Value {
    match value {
        Value::String(text) => in_text(text, lookup).into(),
        Value::Array(items) => items.iter().map(|item| in_json(item, lookup)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (key.clone(), in_json(value, lookup))).collect()
        }
        other => other.clone(),
    }
}

/// Each result goes into a shell variable, whose value the shell never parses.
pub fn in_command(line: &str, lookup: Lookup) -> String {
    let mut assignments = Vec::new();
    let replaced = PLACE.replace_all(line, |found: &Captures| {
        let Some(value) = lookup(&found[1]) else { return found[0].to_owned() };
        let name = format!("result_{}", assignments.len());
        assignments.push(format!("{name}='{}'; ", value.replace('\0', "").replace('\'', r"'\''")));
        match open_quote(&line[..found.get_match().start()]) {
            Some('"') => format!("${{{name}}}"),
            Some(_) => format!("'\"${name}\"'"),
            None => format!("\"${name}\""),
        }
    });
    assignments.concat() + &replaced
}

fn open_quote(text: &str) -> Option<char> {
    let (mut open, mut escaped) = (None, false);
    for c in text.chars() {
        match (open, c) {
            _ if escaped => escaped = false,
            (None | Some('"'), '\\') => escaped = true,
            (None, '"' | '\'') => open = Some(c),
            (Some(quote), _) if quote == c => open = None,
            _ => {}
        }
    }
    open
}

#[cfg(all(test, unix))]
mod tests {
    #[test]
    fn a_result_stays_text_in_a_command() {
        let value = "a  b'; echo \"$(echo x)\" *";
        let lookup = |name: &str| (name == "v").then(|| value.to_owned());
        let line = super::in_command(r#"printf '%s|' {{v}} "<{{v}}>" '<{{ v }}>' {{w}}"#, &lookup);
        let printed = std::process::Command::new("sh").args(["-c", &line]).output().unwrap().stdout;
        assert_eq!(
            String::from_utf8(printed).unwrap(),
            format!("{value}|<{value}>|<{value}>|{{{{w}}}}|")
        );
    }
}

//! Reads a call's arguments against its schema.
//!
//! A value of the wrong type is converted only where the schema leaves one reading of it.

use serde_json::{Map, Value};

use crate::config::nearest;

/// The original's argument names, and other agents', each with ours.
const RENAMED: &[(&str, &str)] = &[
    ("archivo", "path"),
    ("cambios", "changes"),
    ("comando", "command"),
    ("consulta", "query"),
    ("contenido", "content"),
    ("directorio", "directory"),
    ("file_path", "path"),
    ("patron", "pattern"),
    ("ruta", "path"),
];

pub fn parse(text: &str) -> Result<Map<String, Value>, String> {
    let english = |(name, value): (String, Value)| {
        let ours = RENAMED.iter().find(|(old, _)| *old == name);
        (ours.map_or(name, |(_, ours)| (*ours).to_owned()), value)
    };
    Ok(object(text)?.into_iter().map(english).collect())
}

fn object(text: &str) -> Result<Map<String, Value>, String> {
    if text.trim().is_empty() {
        return Ok(Map::new());
    }
    let value = serde_json::from_str(text)
        .map_err(|error| format!("the arguments are not valid JSON: {error}"))?;
    match convert(value, "object") {
        Ok(Value::Object(arguments)) => Ok(arguments),
        Err(Value::Null) => Ok(Map::new()),
        _ => Err("the arguments must be one JSON object".into()),
    }
}

/// An outside tool's schema may say more than is understood here, and the tool judges the rest.
/// So no argument is renamed, and one that the schema does not list is passed on.
pub fn for_outside(text: &str, schema: &Value) -> Result<Value, String> {
    let mut checked = Map::new();
    for (name, value) in object(text)? {
        let property = &schema["properties"][&name];
        let value = match value {
            // To a model, null often means "not given".
            Value::Null if property["type"].is_string() && property["type"] != "null" => continue,
            Value::Null => Value::Null,
            value => fit(value, property).map_err(|need| format!("`{name}` must be {need}"))?,
        };
        checked.insert(name, value);
    }
    complete(checked, schema)
}

pub fn check(arguments: Map<String, Value>, schema: &Value) -> Result<Value, String> {
    let none = Map::new();
    let properties = schema["properties"].as_object().unwrap_or(&none);
    let mut checked = Map::new();
    for (name, value) in arguments.into_iter().filter(|(_, value)| !value.is_null()) {
        let Some(property) = properties.get(&name) else {
            return Err(match nearest(&name, properties.keys().map(String::as_str)) {
                Some(meant) => format!("there is no argument `{name}`; did you mean `{meant}`?"),
                None => format!("there is no argument `{name}`"),
            });
        };
        let value = fit(value, property).map_err(|need| format!("`{name}` must be {need}"))?;
        checked.insert(name, value);
    }
    complete(checked, schema)
}

fn complete(checked: Map<String, Value>, schema: &Value) -> Result<Value, String> {
    match required(schema).find(|name| !checked.contains_key(*name)) {
        Some(name) => Err(format!("the argument `{name}` is missing")),
        None => Ok(Value::Object(checked)),
    }
}

/// Such as `{path, offset?, limit?}`.
pub fn signature(schema: &Value) -> String {
    let names = schema["properties"].as_object().into_iter().flat_map(Map::keys);
    let mark = |name: &String| match required(schema).any(|needed| needed == name) {
        true => name.clone(),
        false => format!("{name}?"),
    };
    format!("{{{}}}", names.map(mark).collect::<Vec<_>>().join(", "))
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn fit(value: Value, property: &Value) -> Result<Value, String> {
    let value = match property["type"].as_str() {
        Some(kind) => convert(value, kind).map_err(|_| format!("of type {kind}"))?,
        None => value,
    };
    match property["enum"].as_array() {
        Some(choices) if !choices.contains(&value) => Err(format!("one of {}", property["enum"])),
        _ => Ok(value),
    }
}

/// Gives the value back when it cannot be read as `kind`.
fn convert(value: Value, kind: &str) -> Result<Value, Value> {
    match (kind, value) {
        ("string", value @ Value::String(_))
        | ("number", value @ Value::Number(_))
        | ("boolean", value @ Value::Bool(_))
        | ("array", value @ Value::Array(_))
        | ("object", value @ Value::Object(_)) => Ok(value),
        ("integer", Value::Number(number)) => match number.as_f64() {
            Some(float) if number.is_f64() && float.fract() == 0.0 => Ok((float as i64).into()),
            _ if number.is_f64() => Err(number.into()),
            _ => Ok(number.into()),
        },
        ("string", Value::Number(number)) if !number.is_f64() => Ok(number.to_string().into()),
        ("boolean", Value::String(text)) => match text.to_ascii_lowercase().parse::<bool>() {
            Ok(switch) => Ok(switch.into()),
            Err(_) => Err(text.into()),
        },
        (_, Value::String(text)) => match serde_json::from_str(&text) {
            Ok(Value::String(_)) | Err(_) => Err(text.into()),
            Ok(inner) => convert(inner, kind),
        },
        (_, value) => Err(value),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[track_caller]
    fn expect(text: &str, expected: Result<Value, &str>) {
        let schema = json!({"required": ["path"], "properties": {
            "path": {"type": "string"}, "limit": {"type": "integer"},
            "all": {"type": "boolean"}, "tags": {"type": "array"},
            "needs": {"type": "string", "enum": ["host"]}}});
        let checked = parse(text).and_then(|arguments| check(arguments, &schema));
        assert_eq!(checked, expected.map_err(String::from));
    }

    #[test]
    fn values_with_one_reading_are_converted() {
        expect(
            r#"{"ruta": 7, "limit": "20", "all": "True", "tags": "[\"a\"]", "needs": null}"#,
            Ok(json!({"path": "7", "limit": 20, "all": true, "tags": ["a"]})),
        );
        expect(r#""{\"path\": \"a\", \"limit\": 2.0}""#, Ok(json!({"path": "a", "limit": 2})));
    }

    #[test]
    fn the_field_at_fault_is_named() {
        expect("", Err("the argument `path` is missing"));
        expect("[]", Err("the arguments must be one JSON object"));
        expect(r#"{"path": "a", "limit": 1.5}"#, Err("`limit` must be of type integer"));
        expect(r#"{"path": "a", "needs": "x"}"#, Err(r#"`needs` must be one of ["host"]"#));
        expect(r#"{"pth": "a"}"#, Err("there is no argument `pth`; did you mean `path`?"));
    }
}

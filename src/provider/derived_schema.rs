//! A tool's schema, derived from the type that its arguments are read into.
//!
//! Every request carries every schema, so only what helps a model to write a call is kept.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

use super::ToolSpec;

impl ToolSpec {
    /// The arguments keep the order of their fields, and the chat's `/tool NAME TEXT` fills the
    /// first. A field's doc comment would be sent: take a description from `prompts` instead.
    pub fn of<Arguments: JsonSchema>(name: &str, description: impl Into<String>) -> Self {
        let mut generator = SchemaSettings::default().with(|it| it.inline_subschemas = true).into();
        let mut derived = Arguments::json_schema(&mut generator).to_value();
        let mut schema = Map::new();
        schema.insert("type".into(), "object".into());
        // Only at the top, which is where the gate checks it.
        if let Some(required) = derived.get_mut("required") {
            schema.insert("required".into(), required.take());
        }
        let properties = derived.get_mut("properties").map(Value::take);
        schema.insert("properties".into(), lean_properties(properties.unwrap_or_default()));
        Self { name: name.into(), description: description.into(), schema: schema.into() }
    }
}

fn lean_properties(properties: Value) -> Value {
    let Value::Object(properties) = properties else { return Map::new().into() };
    properties.into_iter().map(|(name, schema)| (name, lean(schema))).collect()
}

/// Drops formats, ranges and defaults, and "or null", which `required` says already.
fn lean(mut schema: Value) -> Value {
    let mut kept = Map::new();
    for key in ["type", "enum", "items", "properties", "additionalProperties", "description"] {
        let Some(value) = schema.get_mut(key).map(Value::take) else { continue };
        let value = match (key, value) {
            ("type", Value::Array(types)) => {
                types.into_iter().find(|name| name != "null").unwrap_or_default()
            }
            ("enum", Value::Array(choices)) => {
                choices.into_iter().filter(|choice| !choice.is_null()).collect()
            }
            ("items", items) => lean(items),
            ("properties", properties) => lean_properties(properties),
            (_, value) => value,
        };
        kept.insert(key.into(), value);
    }
    kept.into()
}

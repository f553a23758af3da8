//! The OpenAPI document, which is written in YAML and served as JSON.

use serde_json::Value;
use yaml_rust2::{Yaml, YamlLoader};

pub(super) fn document() -> Value {
    let documents = YamlLoader::load_from_str(include_str!("openapi.yaml")).unwrap_or_default();
    let mut document = documents.first().map(as_json).unwrap_or_default();
    document["info"]["version"] = env!("CARGO_PKG_VERSION").into();
    document
}

fn as_json(yaml: &Yaml) -> Value {
    let field = |(key, value): (&Yaml, &Yaml)| Some((key.as_str()?.to_owned(), as_json(value)));
    match yaml {
        Yaml::String(text) => text.as_str().into(),
        Yaml::Integer(number) => (*number).into(),
        Yaml::Real(_) => yaml.as_f64().into(),
        Yaml::Boolean(truth) => (*truth).into(),
        Yaml::Array(items) => items.iter().map(as_json).collect(),
        Yaml::Hash(fields) => Value::Object(fields.iter().filter_map(field).collect()),
        Yaml::Alias(_) | Yaml::Null | Yaml::BadValue => Value::Null,
    }
}

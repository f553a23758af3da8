//! A tool's arguments, declared once for its schema, its limits and its defaults.

use serde_json::{Map, Value, json};

use crate::config::nearest;

/// For names, paths and the like.
const SHORT_TEXT: usize = 512;
const LONGEST_LIST: usize = 100;

#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    shape: Shape,
    presence: Presence,
    /// Listed as a plain object, since its schema is long. `snipara_help` spells it out.
    is_folded: bool,
}

#[derive(Clone, Copy)]
enum Shape {
    Text {
        longest: usize,
    },
    /// The choices, with spaces between them.
    Choice(&'static str),
    Integer(u64, u64),
    Share,
    Switch,
    List {
        item: &'static Field,
        most: usize,
    },
    Record(&'static [Field]),
    Object,
    Any,
}

#[derive(Clone, Copy)]
enum Presence {
    Optional,
    Required,
    /// As JSON, but a choice bare.
    Default(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Brief,
    Whole,
}

const fn field(name: &'static str, shape: Shape) -> Field {
    Field { name, shape, presence: Presence::Optional, is_folded: false }
}

pub const fn text(name: &'static str) -> Field {
    prose(name, SHORT_TEXT)
}

/// `longest` counts characters.
pub const fn prose(name: &'static str, longest: usize) -> Field {
    field(name, Shape::Text { longest })
}

pub const fn choice(name: &'static str, choices: &'static str) -> Field {
    field(name, Shape::Choice(choices))
}

pub const fn integer(name: &'static str, least: u64, most: u64) -> Field {
    field(name, Shape::Integer(least, most))
}

/// A number from 0 to 1.
pub const fn share(name: &'static str) -> Field {
    field(name, Shape::Share)
}

pub const fn switch(name: &'static str, usual: bool) -> Field {
    field(name, Shape::Switch).or(if usual { "true" } else { "false" })
}

pub const fn list(name: &'static str, item: &'static Field, most: usize) -> Field {
    field(name, Shape::List { item, most })
}

pub const fn texts(name: &'static str) -> Field {
    const ITEM: &Field = &text("");
    list(name, ITEM, LONGEST_LIST)
}

pub const fn record(name: &'static str, fields: &'static [Field]) -> Field {
    field(name, Shape::Record(fields))
}

pub const fn object(name: &'static str) -> Field {
    field(name, Shape::Object)
}

pub const fn anything(name: &'static str) -> Field {
    field(name, Shape::Any)
}

impl Field {
    /// A required text or list may not be empty either.
    pub const fn required(self) -> Self {
        Self { presence: Presence::Required, ..self }
    }

    pub const fn or(self, default: &'static str) -> Self {
        Self { presence: Presence::Default(default), ..self }
    }

    pub const fn folded(self) -> Self {
        Self { is_folded: true, ..self }
    }

    fn default(&self) -> Option<Value> {
        let Presence::Default(written) = self.presence else { return None };
        Some(serde_json::from_str(written).unwrap_or_else(|_| written.into()))
    }

    fn schema(&self, detail: Detail) -> Value {
        let mut schema = match self.shape {
            _ if self.is_folded && detail == Detail::Brief => json!({"type": "object"}),
            Shape::Text { longest } if longest == SHORT_TEXT && detail == Detail::Brief => {
                json!({"type": "string"})
            }
            Shape::Text { longest } => json!({"type": "string", "maxLength": longest}),
            Shape::Choice(all) => json!({"type": "string", "enum": Vec::from_iter(all.split(' '))}),
            Shape::Integer(min, max) => json!({"type": "integer", "minimum": min, "maximum": max}),
            Shape::Share => json!({"type": "number", "minimum": 0, "maximum": 1}),
            Shape::Switch => json!({"type": "boolean"}),
            Shape::List { item, most } => {
                json!({"type": "array", "items": item.schema(detail), "maxItems": most})
            }
            Shape::Record(fields) => schema(fields, detail),
            Shape::Object => json!({"type": "object"}),
            Shape::Any => json!({}),
        };
        if let Some(default) = self.default() {
            schema["default"] = default;
        }
        schema
    }

    fn check(&self, value: &mut Value, place: &str) -> Result<(), String> {
        let need = match (self.shape, value) {
            (Shape::Text { longest }, Value::String(it)) if it.chars().count() <= longest => None,
            // Ids are text, but look like numbers.
            (Shape::Text { .. }, it) if it.is_u64() => {
                *it = it.to_string().into();
                None
            }
            (Shape::Text { longest }, _) => Some(format!("text of at most {longest} characters")),
            (Shape::Choice(all), it) if all.split(' ').any(|choice| *it == choice) => None,
            (Shape::Choice(all), _) => Some(format!("one of {}", all.replace(' ', ", "))),
            (Shape::Integer(least, most), it) => {
                let fits = it.as_u64().is_some_and(|it| (least..=most).contains(&it));
                (!fits).then(|| format!("a whole number from {least} to {most}"))
            }
            (Shape::Share, it) if it.as_f64().is_some_and(|it| (0.0..=1.0).contains(&it)) => None,
            (Shape::Share, _) => Some("a number from 0 to 1".into()),
            (Shape::Switch, Value::Bool(_)) | (Shape::Object, Value::Object(_)) => None,
            (Shape::Switch, _) => Some("true or false".into()),
            (Shape::List { item, most }, Value::Array(items)) if items.len() <= most => {
                for (at, value) in items.iter_mut().enumerate() {
                    item.check(value, &format!("{place}[{at}]"))?;
                }
                None
            }
            (Shape::List { most, .. }, _) => Some(format!("a list of at most {most}")),
            (Shape::Record(fields), Value::Object(given)) => {
                return check(fields, given, &format!("{place}."));
            }
            (Shape::Record(_) | Shape::Object, _) => Some("an object".into()),
            (Shape::Any, _) => None,
        };
        need.map_or(Ok(()), |need| Err(format!("`{place}` must be {need}")))
    }

    fn is_blank(&self, value: &Value) -> bool {
        !matches!(self.shape, Shape::Any)
            && (value.as_str().is_some_and(|text| text.trim().is_empty())
                || value.as_array().is_some_and(Vec::is_empty))
    }
}

pub fn schema(fields: &[Field], detail: Detail) -> Value {
    let properties: Map<_, _> =
        fields.iter().map(|it| (it.name.into(), it.schema(detail))).collect();
    let mut schema = json!({"type": "object", "properties": properties});
    let required = fields.iter().filter(|it| matches!(it.presence, Presence::Required));
    let required: Vec<_> = required.map(|it| it.name).collect();
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    schema
}

/// Refuses what does not fit, at any depth, and fills in the defaults.
pub fn check(fields: &[Field], given: &mut Map<String, Value>, place: &str) -> Result<(), String> {
    let names = || fields.iter().map(|it| it.name);
    if let Some(unknown) = given.keys().find(|key| names().all(|name| name != *key)) {
        let guess = nearest(unknown, names()).map(|meant| format!("; did you mean `{meant}`?"));
        return Err(format!(
            "there is no argument `{place}{unknown}`{}",
            guess.unwrap_or_default()
        ));
    }
    given.retain(|_, value| !value.is_null());
    for field in fields {
        let place = format!("{place}{}", field.name);
        let is_required = matches!(field.presence, Presence::Required);
        match given.get_mut(field.name) {
            Some(value) if is_required && field.is_blank(value) => {
                return Err(format!("`{place}` is empty"));
            }
            Some(value) => field.check(value, &place)?,
            None if is_required => return Err(format!("the argument `{place}` is missing")),
            None => given.extend(field.default().map(|value| (field.name.to_owned(), value))),
        }
    }
    Ok(())
}

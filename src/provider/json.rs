//! Forgiving access to what a server sent: a field that is absent or of another type is empty.

use serde_json::Value;

pub(crate) trait Lookup {
    fn text(&self, pointer: &str) -> &str;
    fn count(&self, pointer: &str) -> u64;
    fn list(&self, pointer: &str) -> &[Value];
    /// The field, unless it is absent or null.
    fn given(&self, pointer: &str) -> Option<&Value>;
}

impl Lookup for Value {
    fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Self::as_str).unwrap_or_default()
    }

    fn count(&self, pointer: &str) -> u64 {
        self.pointer(pointer).and_then(Self::as_u64).unwrap_or_default()
    }

    fn list(&self, pointer: &str) -> &[Value] {
        self.pointer(pointer).and_then(Self::as_array).map_or(&[], Vec::as_slice)
    }

    fn given(&self, pointer: &str) -> Option<&Value> {
        self.pointer(pointer).filter(|value| !value.is_null())
    }
}

/// Adds to a string field of an object, and creates the field if need be.
pub(super) fn append(object: &mut Value, key: &str, more: &str) {
    let Some(fields) = object.as_object_mut() else { return };
    match fields.get_mut(key) {
        Some(Value::String(text)) => text.push_str(more),
        _ => drop(fields.insert(key.to_owned(), more.into())),
    }
}

pub(super) fn remove(value: &mut Value, pointer: &str) {
    if let Some((parent, key)) = pointer.rsplit_once('/')
        && let Some(fields) = value.pointer_mut(parent).and_then(Value::as_object_mut)
    {
        fields.shift_remove(key);
    }
}

/// A call's arguments as JSON text, whether they came as text or as a value.
pub(super) fn argument_text(arguments: &Value) -> String {
    match arguments {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        value => value.to_string(),
    }
}

/// Servers refuse a history with malformed arguments in it, so those are replayed as none.
pub(super) fn argument_object(text: &str) -> Value {
    Value::Object(serde_json::from_str(text).unwrap_or_default())
}

/// Like [`argument_object`], for dialects that carry arguments as text.
pub(super) fn valid_arguments(text: &str) -> &str {
    if serde_json::from_str::<serde_json::Map<_, _>>(text).is_ok() { text } else { "{}" }
}

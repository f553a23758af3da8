//! Rewrites tool schemas into the subset that every provider takes. The gate checks arguments
//! against the original, so a looser schema here costs nothing in safety.

use serde_json::{Map, Value, json};

use super::ToolSpec;
use super::json::Lookup;

const MOST_TOOLS: usize = 128;
const MOST_REFERENCES: usize = 256;
const KEPT_AS_IS: &[&str] = &[
    "description",
    "enum",
    "required",
    "default",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];

/// The tools that can be offered, and a warning for each that cannot.
pub fn portable(tools: &[ToolSpec]) -> (Vec<ToolSpec>, Vec<String>) {
    let (mut usable, mut warnings) = (Vec::<ToolSpec>::new(), Vec::new());
    for tool in tools {
        let schema = if usable.iter().any(|other| other.name == tool.name) {
            Err("another tool has the same name")
        } else {
            root(tool)
        };
        match schema {
            Ok(schema) => usable.push(ToolSpec { schema, ..tool.clone() }),
            Err(why) => warnings.push(format!("the tool {:?} is left out: {why}", tool.name)),
        }
    }
    if usable.len() > MOST_TOOLS {
        let extra = usable.split_off(MOST_TOOLS);
        let (count, first) = (extra.len(), &extra[0].name);
        warnings
            .push(format!("{count} tools from {first} on are left out: {MOST_TOOLS} is the limit"));
    }
    (usable, warnings)
}

fn root(tool: &ToolSpec) -> Result<Value, &'static str> {
    if !is_name(&tool.name, "_-") || tool.name.starts_with(|c: char| c.is_ascii_digit() || c == '-')
    {
        return Err("providers do not take its name");
    }
    let mut rewriter = Rewriter { root: &tool.schema, open: vec!["#"], followed: 0 };
    let mut schema = rewriter.rewrite(&tool.schema);
    // No union may stand at the root, so its branches become optional properties.
    if let Some(Value::Array(branches)) = schema.shift_remove("anyOf") {
        for branch in branches {
            merge(&mut schema, json!({"properties": branch["properties"]}));
        }
    }
    if *schema.entry("type").or_insert("object".into()) != "object" {
        return Err("its arguments are not an object");
    }
    let properties = schema.entry("properties").or_insert(json!({}));
    if !properties.as_object().is_some_and(|all| all.keys().all(|key| is_name(key, "_-."))) {
        return Err("providers do not take the name of one of its arguments");
    }
    Ok(schema.into())
}

fn is_name(name: &str, marks: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

struct Rewriter<'a> {
    root: &'a Value,
    /// The references being expanded, so that a recursive one ends.
    open: Vec<&'a str>,
    followed: usize,
}

impl<'a> Rewriter<'a> {
    fn rewrite(&mut self, schema: &'a Value) -> Map<String, Value> {
        let mut out = Map::new();
        for (key, value) in schema.as_object().into_iter().flatten() {
            let (key, value) = match (key.as_str(), value) {
                (key, _) if KEPT_AS_IS.contains(&key) => (key, value.clone()),
                ("const", _) => ("enum", json!([value])),
                ("type", Value::String(_)) | ("additionalProperties", Value::Bool(_)) => {
                    (key.as_str(), value.clone())
                }
                ("type", Value::Array(types)) => {
                    union(&mut out, types.iter().map(|name| json!({"type": name})).collect());
                    continue;
                }
                ("anyOf" | "oneOf", Value::Array(branches)) => {
                    union(&mut out, self.each(branches));
                    continue;
                }
                ("items" | "prefixItems", Value::Array(members)) => {
                    let mut items = Map::new();
                    union(&mut items, self.each(members));
                    ("items", items.into())
                }
                ("items" | "additionalProperties", Value::Object(_)) => {
                    (key.as_str(), self.rewrite(value).into())
                }
                ("properties", Value::Object(all)) => {
                    let all =
                        all.iter().map(|(name, one)| (name.clone(), self.rewrite(one).into()));
                    ("properties", Value::Object(all.collect()))
                }
                _ => continue,
            };
            merge(&mut out, json!({key: value}));
        }
        for part in self.each(schema.list("/allOf")) {
            merge(&mut out, part);
        }
        merge(&mut out, self.follow(schema.text("/$ref")));
        if out.get("type").is_some_and(|name| name == "array") {
            out.entry("items").or_insert(json!({}));
        }
        out
    }

    fn each(&mut self, schemas: &'a [Value]) -> Vec<Value> {
        schemas.iter().map(|schema| self.rewrite(schema).into()).collect()
    }

    /// Null, which allows anything, for a reference that leads nowhere or back to itself.
    fn follow(&mut self, reference: &'a str) -> Value {
        let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
        let allowed = !self.open.contains(&reference) && self.followed < MOST_REFERENCES;
        let Some(target) = target.filter(|_| allowed) else { return Value::Null };
        self.followed += 1;
        self.open.push(reference);
        let schema = self.rewrite(target);
        self.open.pop();
        schema.into()
    }
}

/// "Or null" only says that an argument is optional, which `required` says already.
fn union(schema: &mut Map<String, Value>, mut branches: Vec<Value>) {
    branches.retain(|branch| branch["type"] != "null");
    branches.dedup();
    for branch in branches.iter_mut().filter(|branch| branch["type"] == "array") {
        if branch.get("items").is_none() {
            branch["items"] = json!({});
        }
    }
    match branches.len() {
        0 => {}
        1 => merge(schema, branches.remove(0)),
        _ => merge(schema, json!({"anyOf": branches})),
    }
}

/// Adds what `schema` does not say yet.
fn merge(schema: &mut Map<String, Value>, other: Value) {
    let Value::Object(other) = other else { return };
    for (key, value) in other {
        match (schema.get_mut(&key), value) {
            (_, Value::Null) => {}
            (Some(Value::Object(ours)), theirs) if key == "properties" => merge(ours, theirs),
            (Some(Value::Array(ours)), Value::Array(mut theirs)) if key == "required" => {
                theirs.retain(|name| !ours.contains(name));
                ours.extend(theirs);
            }
            (Some(_), _) => {}
            (None, value) => drop(schema.insert(key, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tool(name: &str, schema: Value) -> ToolSpec {
        ToolSpec { name: name.into(), description: String::new(), schema }
    }

    #[track_caller]
    fn check(schema: Value, expected: Value) {
        assert_eq!(root(&tool("t", schema)), Ok(expected));
    }

    #[test]
    fn references_unions_and_type_lists_become_portable() {
        let object = |properties| json!({"type": "object", "properties": properties});
        check(json!({}), object(json!({})));
        check(
            json!({"properties": {"a": {"$ref": "#/$defs/A"}}, "x-vendor": 1, "$defs": {"A":
                {"type": ["object", "null"], "properties": {"next": {"$ref": "#/$defs/A"}}}}}),
            object(json!({"a": object(json!({"next": {}}))})),
        );
        check(
            json!({"oneOf": [{"properties": {"a": {"const": 1}}, "required": ["a"]},
                {"properties": {"b": {"type": "array", "items": [{"type": "string"}]}}}]}),
            object(
                json!({"a": {"enum": [1]}, "b": {"type": "array", "items": {"type": "string"}}}),
            ),
        );
    }

    #[test]
    fn an_unusable_tool_is_left_out_with_a_warning() {
        let mut tools = vec![tool("a.b", json!({})), tool("c", json!({"type": "string"}))];
        tools.extend((0..130).map(|number| tool(&format!("t{number}"), json!({}))));
        let (usable, warnings) = portable(&tools);
        assert_eq!((usable.len(), usable[0].name.as_str(), warnings.len()), (128, "t0", 3));
    }
}

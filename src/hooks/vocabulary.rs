//! One event carries our names, Claude Code's and the Python tool's side by side, so that a hook
//! written for any of them runs unchanged. A reply may use any of the three.

use std::path::Path;

use serde_json::{Map, Value};

use super::payload::BeforeTool;

type Fields = Map<String, Value>;
/// Our name, then theirs.
type Renames = &'static [(&'static str, &'static str)];

const FILE: Renames = &[("path", "file_path")];
/// Our tool, Claude Code's, and the arguments that it names differently.
const CLAUDE_CODE: &[(&str, &str, Renames)] = &[
    ("read_file", "Read", FILE),
    ("edit_file", "Edit", FILE),
    ("write_file", "Write", FILE),
    ("run_command", "Bash", &[("background", "run_in_background"), ("reason", "description")]),
    ("search", "Grep", &[("limit", "head_limit")]),
    ("list_files", "Glob", &[("glob", "pattern")]),
    ("delegate", "Agent", &[("agent", "subagent_type"), ("task", "prompt")]),
    ("load_skill", "Skill", &[("name", "skill")]),
    ("web_fetch", "WebFetch", &[]),
    ("web_search", "WebSearch", &[]),
];
/// Names that Claude Code used earlier, which matchers still hold.
const FORMER: Renames = &[("edit_file", "MultiEdit"), ("delegate", "Task"), ("list_files", "LS")];
const SPANISH_TOOLS: Renames = &[
    ("edit_file", "editar_archivo"),
    ("write_file", "editar_archivo"),
    ("run_command", "execute_command"),
    ("search", "grep"),
    ("delegate", "invocar_sub_agente"),
];
const SPANISH_KEYS: Renames = &[
    ("action", "accion"),
    ("arguments", "argumentos"),
    ("command", "comando"),
    ("content", "contenido"),
    ("depends_on", "dependencias"),
    ("description", "descripcion"),
    ("detail", "detalle"),
    ("directory", "directorio"),
    ("files", "archivos"),
    ("history", "historial"),
    ("iteration", "iteracion"),
    ("max_steps", "max_iteraciones"),
    ("mode", "modo"),
    ("observation", "observacion"),
    ("path", "ruta"),
    ("pattern", "patron"),
    ("provider", "proveedor"),
    ("query", "consulta"),
    ("result", "resultado"),
    ("step", "paso"),
    ("steps", "pasos"),
    ("succeeded", "exitos"),
    ("task", "consulta"),
    ("tool", "herramienta"),
];
/// For the values of `mode`, `action` and `result`.
const SPANISH_WORDS: Renames = &[
    ("task", "react"),
    ("plan", "planificador"),
    ("team", "orquestador"),
    ("edit", "editar"),
    ("run", "ejecutar"),
    ("tool", "mcp"),
    ("done", "éxito"),
    ("failed", "fallo"),
    ("interrupted", "abortado"),
];

fn theirs(renames: Renames, ours: &str) -> &str {
    renames.iter().find(|it| it.0 == ours).map_or(ours, |it| it.1)
}

fn renamed(fields: &Fields, renames: Renames) -> Fields {
    fields.iter().map(|(key, value)| (theirs(renames, key).to_owned(), value.clone())).collect()
}

/// `given` under our names. Where two of ours share one of theirs, `known` tells which is meant.
fn restored(given: &Fields, renames: Renames, known: &Fields) -> Fields {
    let ours = |key: &String| {
        let mut meanings = renames.iter().filter(|it| it.1 == key).map(|it| it.0);
        let first = meanings.clone().next().filter(|_| !known.contains_key(key));
        meanings.find(|it| known.contains_key(*it)).or(first).unwrap_or(key).to_owned()
    };
    given.iter().map(|(key, value)| (ours(key), value.clone())).collect()
}

/// Adds the Python tool's name for each field.
pub fn with_spanish(fields: &Value) -> Fields {
    let Some(fields) = fields.as_object() else { return Fields::new() };
    let spanish = |(key, value): (&String, &Value)| {
        let value = match (key.as_str(), value) {
            ("mode" | "action" | "result", Value::String(word)) => {
                theirs(SPANISH_WORDS, word).into()
            }
            ("tool", Value::String(name)) => theirs(SPANISH_TOOLS, name).into(),
            ("arguments", Value::Object(inner)) => renamed(inner, SPANISH_KEYS).into(),
            ("step", Value::Object(_)) => with_spanish(value).into(),
            _ => value.clone(),
        };
        (theirs(SPANISH_KEYS, key).to_owned(), value)
    };
    fields.iter().map(spanish).chain(fields.clone()).collect()
}

/// The object under `key` as a reply has changed it, if it has. `sent` is the event.
pub fn changed(key: &str, sent: &Fields, reply: &Fields) -> Option<Fields> {
    let known = sent.get(key)?.as_object()?;
    let differing = |key| reply.get(key).filter(|it| sent.get(key) != Some(it))?.as_object();
    if let Some(given) = differing(key) {
        return Some(given.clone());
    }
    let spanish = theirs(SPANISH_KEYS, key);
    let (mut given, before) = (differing(spanish)?.clone(), sent.get(spanish)?.as_object()?);
    // A step is sent in both languages, and what the hook left alone must not undo its change.
    let is_echo = |name: &String, value: &Value| {
        let twin = theirs(SPANISH_KEYS, name);
        twin != name && before.contains_key(twin) && before.get(name) == Some(value)
    };
    given.retain(|name, value| !is_echo(name, value));
    Some(restored(&given, SPANISH_KEYS, known))
}

/// A tool call, in our own terms.
pub struct Call<'a> {
    pub tool: &'a str,
    /// Claude Code's name for a tool that was found at run time.
    pub foreign_name: Option<String>,
    pub root: &'a Path,
}

impl Call<'_> {
    fn in_claude_code(&self) -> (&str, Renames) {
        let found = CLAUDE_CODE.iter().find(|it| it.0 == self.tool).map(|it| (it.1, it.2));
        found.unwrap_or((self.foreign_name.as_deref().unwrap_or(self.tool), &[]))
    }

    /// Every name by which a matcher may mean it.
    pub fn names(&self) -> Vec<String> {
        let others = [FORMER, SPANISH_TOOLS].map(|names| theirs(names, self.tool));
        [self.tool, self.in_claude_code().0].into_iter().chain(others).map(String::from).collect()
    }

    pub fn event(&self, id: &str, arguments: Fields) -> BeforeTool {
        let (name, renames) = self.in_claude_code();
        let mut input = renamed(&arguments, renames);
        if let Some(Value::String(path)) = input.get_mut("file_path").filter(|_| renames == FILE) {
            *path = self.root.join(&*path).to_string_lossy().into_owned();
        }
        if let Some(timeout) = input.get_mut("timeout").filter(|_| name == "Bash") {
            *timeout = timeout.as_u64().map(|seconds| seconds.saturating_mul(1000)).into();
        }
        BeforeTool {
            tool: self.tool.into(),
            arguments,
            tool_name: name.into(),
            tool_input: input,
            tool_use_id: id.into(),
        }
    }

    /// The arguments that a reply asks for, if they are others.
    pub fn changed(&self, sent: &Fields, reply: &Fields) -> Option<Fields> {
        let Some(Value::Object(input)) = reply.get("updatedInput") else {
            return changed("arguments", sent, reply);
        };
        let (name, renames) = self.in_claude_code();
        let mut arguments = sent.get("arguments")?.as_object()?.clone();
        let mut given = restored(input, renames, &arguments);
        if let Some(timeout) = given.get_mut("timeout").filter(|_| name == "Bash") {
            *timeout = timeout.as_u64().map(|millis| millis.div_ceil(1000)).into();
        }
        // Laid over ours, since a hook for Claude Code knows nothing of such as `needs`.
        arguments.extend(given);
        Some(arguments)
    }
}

//! Tools that are a command or a script: a plugin's, and those of `mcp_tools.json`.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::manifest::{check_name, is_name_letter, yes};
use super::{Plugins, ROOT_VARIABLES, file_in};
use crate::config::{Project, parse_object, read_text};
use crate::platform::problem::Problem;
use crate::sandbox::direct::quote;

const USUAL_TIMEOUT: u64 = 120;
const LONGEST_TIMEOUT: u64 = 3600;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShellTool {
    #[serde(alias = "nombre")]
    pub name: String,
    #[serde(default, alias = "descripcion")]
    pub description: String,
    #[serde(default, alias = "comando")]
    command: Option<String>,
    #[serde(default)]
    script: Option<String>,
    /// `{name: type}`, or a JSON schema.
    #[serde(default, alias = "parametros")]
    parameters: Map<String, Value>,
    #[serde(default = "yes", alias = "requiere_permiso")]
    pub requires_permission: bool,
    #[serde(default = "usual_timeout")]
    pub timeout: u64,
    #[serde(skip_deserializing)]
    pub has_network: bool,
    /// The folder of its plugin.
    #[serde(skip)]
    pub folder: Option<PathBuf>,
}

fn usual_timeout() -> u64 {
    USUAL_TIMEOUT
}

impl ShellTool {
    /// Checks it, and adds what follows from its plugin.
    pub(super) fn settle(
        &mut self,
        folder: Option<&Path>,
        has_network: bool,
    ) -> Result<(), String> {
        // Providers accept no other letters in a tool's name.
        self.name = self.name.replace(|letter| !is_name_letter(letter), "_");
        check_name(&self.name)?;
        let faulty = |cause: &str| format!("the tool `{}`: {cause}", self.name);
        match (&self.command, &self.script, folder) {
            (Some(command), None, _) if !command.trim().is_empty() => {}
            (None, Some(script), Some(folder)) => {
                file_in(folder, script).map_err(|cause| faulty(&cause))?;
            }
            (_, _, Some(_)) => return Err(faulty("give it either a `command` or a `script`")),
            (_, _, None) => return Err(faulty("give it a `command`")),
        }
        if !(1..=LONGEST_TIMEOUT).contains(&self.timeout) {
            return Err(faulty(&format!("`timeout` is in seconds, from 1 to {LONGEST_TIMEOUT}")));
        }
        self.folder = folder.map(|it| it.canonicalize().unwrap_or_else(|_| it.to_owned()));
        self.has_network = has_network;
        self.requires_permission |= has_network;
        Ok(())
    }

    /// The command or script, as its author wrote it.
    pub fn runs(&self) -> &str {
        self.command.as_deref().or(self.script.as_deref()).unwrap_or_default()
    }

    /// The shell line that runs it in the project's root, with `input` on its stdin.
    pub fn line(&self, input: &Value) -> String {
        let feed = format!("printf '%s\\n' {} |", quote(&input.to_string()));
        let Some(folder) = &self.folder else { return format!("{feed} {{\n{}\n}}", self.runs()) };
        let own = |name: &str| file_in(folder, name).map(|it| quote(&it.to_string_lossy())).ok();
        let command = match (&self.script, self.runs()) {
            (Some(_), script) => {
                let interpreter = match script.rsplit('.').next() {
                    Some("py") => "python3 -B ",
                    Some("sh") => "bash ",
                    Some("js" | "mjs" | "cjs") => "node ",
                    _ => "",
                };
                format!("{interpreter}{}", own(script).unwrap_or_default())
            }
            // In `./run` or `python3 tool.py`, a file that the plugin has is the plugin's.
            (None, command) => {
                let words = command.trim().splitn(3, ' ').enumerate();
                let word = |(at, word): (usize, &str)| {
                    let may_be_a_file = at < 2 && word.contains(['.', '/']);
                    may_be_a_file.then(|| own(word)).flatten().unwrap_or_else(|| word.into())
                };
                words.map(word).collect::<Vec<_>>().join(" ")
            }
        };
        let root = quote(&folder.to_string_lossy());
        let variables = ROOT_VARIABLES.map(|name| format!("{name}={root}")).join(" ");
        format!("export {variables}; {feed} {{\n{command}\n}}")
    }

    pub fn schema(&self) -> Value {
        let is_schema = self.parameters.get("type").is_some_and(|kind| kind == "object")
            && self.parameters.get("properties").is_some_and(Value::is_object);
        if is_schema {
            return self.parameters.clone().into();
        }
        let property = |(name, given): (&String, &Value)| {
            (name.clone(), given.as_str().map_or_else(|| given.clone(), property_of_type))
        };
        let properties: Map<_, _> = self.parameters.iter().map(property).collect();
        json!({"type": "object", "properties": properties})
    }
}

/// A type's name in JSON Schema or Python. Any other text describes a string.
fn property_of_type(name: &str) -> Value {
    match name.trim().trim_end_matches('?').to_lowercase().as_str() {
        "string" | "str" => json!({"type": "string"}),
        "integer" | "int" => json!({"type": "integer"}),
        "number" | "float" => json!({"type": "number"}),
        "boolean" | "bool" => json!({"type": "boolean"}),
        "array" | "list" => json!({"type": "array", "items": {"type": "string"}}),
        "object" | "dict" => json!({"type": "object"}),
        _ => json!({"type": "string", "description": name}),
    }
}

/// The tools of `mcp_tools.json` and of the enabled plugins, and why files were passed over.
pub fn shell_tools(project: &Project, plugins: &Plugins) -> (Vec<ShellTool>, Vec<String>) {
    let own = project.home.path().join("mcp_tools.json");
    let shared = project.root.join(".snapcontext/mcp_tools.json");
    let shared =
        (shared != own && shared.exists() && project.trusts_extensions()).then_some(shared);
    let (mut tools, mut faults) = (Vec::new(), Vec::new());
    for file in [own].into_iter().chain(shared) {
        match listed_in(&file) {
            Ok(listed) => tools.extend(listed),
            Err(problem) => faults.push(format!("tools are skipped: {problem}")),
        }
    }
    tools.extend(plugins.enabled().flat_map(|plugin| plugin.manifest.tools.clone()));
    (tools, faults)
}

fn listed_in(file: &Path) -> Result<Vec<ShellTool>, Problem> {
    let mut object = parse_object(file, &read_text(file)?.unwrap_or_default())?;
    let faulty = |cause: String| Problem::usage(format!("{}: {cause}", file.display()));
    let listed = match object.remove("tools").or_else(|| object.remove("herramientas")) {
        None if object.is_empty() => return Ok(Vec::new()),
        listed => listed.ok_or_else(|| faulty("it has no list of `tools`".into()))?,
    };
    let mut tools = Vec::<ShellTool>::deserialize(listed).map_err(|it| faulty(it.to_string()))?;
    tools.iter_mut().try_for_each(|tool| tool.settle(None, false)).map_err(faulty)?;
    Ok(tools)
}

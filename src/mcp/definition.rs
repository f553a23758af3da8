//! One server's entry, as written and as understood.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fmt};

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{arguments, http};
use crate::config::Project;
use crate::platform::problem::Problem;
use crate::platform::{digest, expand_home, log, python};
use crate::policy::{Redactor, is_loopback};
use crate::sandbox::{looks_like_a_key, without_logins};

const START_SECONDS: u16 = 30;
const CALL_SECONDS: u16 = 120;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    User,
    Project,
    /// Passed by an editor, for one session.
    Editor,
    Plugin {
        name: String,
        folder: PathBuf,
    },
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User => f.write_str("user"),
            Self::Editor => f.write_str("editor"),
            Self::Project => f.write_str("project"),
            Self::Plugin { name, .. } => write!(f, "plugin {name}"),
        }
    }
}

#[derive(Clone)]
pub struct Entry {
    pub name: String,
    pub origin: Origin,
    pub written: Value,
}

pub struct Definition {
    pub name: String,
    pub origin: Origin,
    /// The command or address, with no variable filled in, and no login or key.
    pub shown: String,
    pub transport: Transport,
    pub start_timeout: Duration,
    pub call_timeout: Duration,
    /// Knows the keys that the server is given.
    pub(super) redactor: Redactor,
    /// Changes with whatever may change the server's tools.
    pub(super) fingerprint: String,
}

pub enum Transport {
    Stdio(Program),
    Http(Remote),
}

pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub folder: PathBuf,
    /// The folder is one of ours, which may not exist yet.
    pub(super) makes_folder: bool,
}

impl Program {
    /// For a server that starts in every repository, whose code it would load before its own.
    fn shun_the_code_of(&mut self, project: &Project) {
        let words = std::iter::once(&self.command).chain(&self.args);
        if python::imports_from_its_folder(words.map(|it| &**it)) {
            self.env.entry(python::SAFE_PATH.into()).or_insert_with(|| "1".into());
        }
        if !project.trusted {
            self.keep_launcher_apart(&project.home.writable().join("mcp_start"));
        }
    }
}

pub struct Remote {
    pub url: Url,
    pub headers: http::Headers,
    pub oauth: OAuth,
}

/// For an authorization server at which clients cannot register themselves.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OAuth {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub callback_port: u16,
    pub scopes: Vec<String>,
}

impl Entry {
    pub fn is_enabled(&self) -> bool {
        self.written["enabled"] != false && self.written["disabled"] != true
    }

    /// Other clients' keys may stand in an entry, and are passed over.
    pub fn definition(&self, project: &Project) -> Result<Definition, Problem> {
        self.understand(project).map_err(|cause| {
            Problem::usage(format!("the MCP server `{}` ({}): {cause}", self.name, self.origin))
                .hint("docs/mcp.md shows what an entry holds")
        })
    }

    fn understand(&self, project: &Project) -> Result<Definition, String> {
        if !self.written.is_object() {
            return Err("its entry must be an object".into());
        }
        for switch in ["enabled", "disabled"] {
            self.field::<bool>(switch)?;
        }
        if !self.written["envFile"].is_null() {
            return Err("\"envFile\" is not read; name its variables under \"env\"".into());
        }
        let mut secrets = Vec::new();
        let mut fill = |text: &str| match self.origin {
            // It has filled in its own variables.
            Origin::Editor => Ok(text.to_owned()),
            _ => expand(text, &mut |name| self.variable(name, project, &mut secrets)),
        };
        let (command, url) = (self.field::<String>("command")?, self.field::<String>("url")?);
        let (transport, shown, given) = match (command, url) {
            _ if self.written["type"] == "sse" => {
                return Err("the old SSE transport is not supported; use the server's \
                            streamable HTTP address, which usually ends in /mcp"
                    .into());
            }
            (Some(command), None) if !command.trim().is_empty() => {
                let words = self.field::<Vec<Value>>("args")?.unwrap_or_default();
                let words = words.iter().map(|word| text_of("args", word));
                let words = words.collect::<Result<Vec<_>, _>>()?;
                let mut program = Program {
                    command: expand_home(fill(&command)?).to_string_lossy().into_owned(),
                    args: words
                        .iter()
                        .map(|word| fill(&self.spelt_out(word)))
                        .collect::<Result<_, _>>()?,
                    env: self.pairs("env", &mut fill)?,
                    folder: match self.field::<String>("cwd")? {
                        Some(folder) => project.root.join(expand_home(fill(&folder)?)),
                        None => project.root.clone(),
                    },
                    makes_folder: false,
                };
                let given = json!([program.command, program.args, program.env]);
                secrets.extend(keys_among(&program.env));
                let keys = arguments::with_keys(&program.args).filter_map(|(_, key)| key);
                secrets.extend(keys.map(String::from));
                if self.origin != Origin::Project && self.written["cwd"].is_null() {
                    program.shun_the_code_of(project);
                }
                (
                    Transport::Stdio(program),
                    arguments::shown(&[vec![command], words].concat()),
                    given,
                )
            }
            (None, Some(address)) => {
                let url = Url::parse(&fill(&address)?).ok();
                let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
                let url = url.ok_or("\"url\" must begin with http:// or https://")?;
                if project.settings.model.local && !is_loopback(&url) {
                    return Err("it is not on this machine, so --local leaves it out".into());
                }
                let headers = self.pairs("headers", &mut fill)?;
                let mut oauth = self.field::<OAuth>("oauth")?.unwrap_or_default();
                oauth.client_secret = oauth.client_secret.map(|it| fill(&it)).transpose()?;
                secrets.extend(keys_among(&headers));
                log::conceal(headers.values().chain(&oauth.client_secret));
                let given = json!([url.as_str(), headers]);
                let remote = Remote { url, headers: http::headers(&headers)?, oauth };
                let shown = address.split('?').next().unwrap_or_default().to_owned();
                (Transport::Http(remote), shown, given)
            }
            _ => return Err("it needs either a \"command\" or a \"url\"".into()),
        };
        let seconds = |key, usual| -> Result<_, String> {
            let given = self.field::<NonZeroU16>(key)?;
            Ok(Duration::from_secs(given.map_or(usual, NonZeroU16::get).into()))
        };
        // The same words can name another program in another project.
        let place = matches!(self.origin, Origin::Project | Origin::Editor)
            .then(|| project.root.to_string_lossy());
        let redactor = Redactor::new(secrets);
        Ok(Definition {
            name: self.name.clone(),
            origin: self.origin.clone(),
            shown: redactor.redact(&without_logins(&shown)).into_owned(),
            start_timeout: seconds("start_timeout", START_SECONDS)?,
            call_timeout: seconds("call_timeout", CALL_SECONDS)?,
            fingerprint: digest::short(json!([given, self.written["cwd"], place]).to_string()),
            transport,
            redactor,
        })
    }

    fn field<T: serde::de::DeserializeOwned>(&self, key: &str) -> Result<Option<T>, String> {
        Option::deserialize(&self.written[key]).map_err(|error| format!("\"{key}\": {error}"))
    }

    fn pairs(
        &self,
        key: &str,
        fill: &mut dyn FnMut(&str) -> Result<String, String>,
    ) -> Result<BTreeMap<String, String>, String> {
        let written = self.field::<BTreeMap<String, Value>>(key)?.unwrap_or_default();
        let spell = |text: String| {
            if self.origin == Origin::Editor { text } else { with_braces(&self.spelt_out(&text)) }
        };
        written
            .into_iter()
            .map(|(name, value)| Ok((name, fill(&spell(text_of(key, &value)?))?)))
            .collect()
    }

    /// A word's variables and `~/`, in the form that is filled in. No shell reads it.
    fn spelt_out(&self, word: &str) -> String {
        if self.origin == Origin::Editor {
            return word.to_owned();
        }
        let is_a_flag = |start: &str| start.starts_with('-') && !start.contains(['=', ' ']);
        let word = match word.split_once("~/") {
            Some((start, rest))
                if start.is_empty() || start.strip_suffix('=').is_some_and(is_a_flag) =>
            {
                format!("{start}${{userHome}}/{rest}")
            }
            _ => word.to_owned(),
        };
        // With a space it may be a script, whose variables are its own. It may start with a path.
        match word.split_once(' ') {
            None => with_braces(&word),
            Some((first, rest)) if first.contains('/') => format!("{} {rest}", with_braces(first)),
            Some(_) => word,
        }
    }

    fn variable(&self, name: &str, project: &Project, secrets: &mut Vec<String>) -> Option<String> {
        match (&self.origin, name) {
            (
                Origin::Plugin { folder, .. },
                "PLUGIN_ROOT" | "SNAPCONTEXT_PLUGIN_ROOT" | "CLAUDE_PLUGIN_ROOT",
            ) => Some(folder.display().to_string()),
            (_, "workspaceFolder" | "workspaceRoot" | "CLAUDE_PROJECT_DIR") => {
                Some(project.root.display().to_string())
            }
            (_, "workspaceFolderBasename") => {
                Some(project.root.file_name()?.to_string_lossy().into())
            }
            (_, "userHome") => Some(env::home_dir()?.display().to_string()),
            (_, "pathSeparator") => Some(std::path::MAIN_SEPARATOR.into()),
            _ => {
                let value = env::var(name).ok()?;
                secrets.extend(looks_like_a_key(name).then(|| value.clone()));
                Some(value)
            }
        }
    }
}

/// People write a port or a switch without quotes.
fn text_of(key: &str, value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("\"{key}\" must hold only strings")),
    }
}

fn keys_among(pairs: &BTreeMap<String, String>) -> impl Iterator<Item = String> {
    let is_key = |name: &str| looks_like_a_key(name) || name.eq_ignore_ascii_case("authorization");
    let keys = pairs.iter().filter(move |(name, _)| is_key(name));
    keys.map(|(_, value)| value.trim_start_matches("Bearer ").to_owned())
}

/// `$NAME` and `%NAME%`, as some clients write a variable, where one is a whole value or starts a path
/// in the last word. Elsewhere a dollar sign may be part of a password.
fn with_braces(text: &str) -> String {
    let (start, word) = text.split_at(text.rfind(' ').map_or(0, |at| at + 1));
    let is_name = |name: &&str| {
        name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
    };
    let braced = |part: &str| {
        let (first, rest) =
            part.split_at(part.find(['/', '\\', '=', ':', ';']).unwrap_or(part.len()));
        let name = first.strip_prefix('$').or_else(|| first.strip_prefix('%')?.strip_suffix('%'));
        let is_meant = |name: &&str| {
            part == word || rest.starts_with(['/', '\\']) || env::var_os(name).is_some()
        };
        name.filter(is_name)
            .filter(is_meant)
            .map_or(part.to_owned(), |name| format!("${{{name}}}{rest}"))
    };
    start.to_owned() + &word.split_inclusive(['=', ':', ';']).map(braced).collect::<String>()
}

/// Fills in `${NAME}`, `${NAME:-default}`, `${env:NAME}` and `{env:NAME}`. What only an editor can
/// fill in is refused. Any other dollar sign stays.
pub fn expand(
    text: &str,
    variable: &mut dyn FnMut(&str) -> Option<String>,
) -> Result<String, String> {
    let text = text
        .replace("${env:", "${")
        .replace("{env:", "${")
        .replace("${file:", "{file:")
        .replace("{file:", "${file:")
        .replace("${/}", "${pathSeparator}");
    let mut parts = text.split("${");
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        if ["input:", "config:", "command:", "file:", "secrets."]
            .iter()
            .any(|it| part.starts_with(it))
        {
            let name = part.split('}').next().unwrap_or_default();
            return Err(format!(
                "${{{name}}} is another client's to fill in; write a variable, as ${{NAME}}"
            ));
        }
        let reference = part.split_once('}').map(|(inner, rest)| match inner.split_once(":-") {
            Some((name, default)) => (name, Some(default), rest),
            None => (inner, None, rest),
        });
        let is_name = |name: &str| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let Some((name, default, rest)) = reference.filter(|(name, ..)| is_name(name)) else {
            filled.extend(["${", part]);
            continue;
        };
        let value = variable(name).filter(|value| !value.is_empty() || default.is_none());
        let value = value.as_deref().or(default);
        filled.extend([value.ok_or(format!("the variable {name} is not set"))?, rest]);
    }
    Ok(filled)
}

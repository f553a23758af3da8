//! One running server, and the files that it has open.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::connection::{Connection, Failure, LOADING};
use super::diagnostics::{Diagnostic, errors_among, errors_of_tsserver};
use super::positions::{Units, path_of, uri_of};
use super::{Location, Setup, catalog};
use crate::platform::log::LogError;
use crate::workspace::text;

const MAX_OPEN_FILES: usize = 40;
const MAX_LOCATIONS: usize = 1000;
/// Diagnostics without a version may be for older text, or only the first batch. They count once
/// no others have followed for this long.
const SETTLING: Duration = Duration::from_millis(400);
const ASK_TSSERVER: &str = "typescript.tsserverRequest";

/// How a server's diagnostics are come by.
enum Reporting {
    Published,
    OnRequest,
    /// TypeScript's server publishes nothing while a clean file stays clean, and type errors only
    /// some time after a first, empty batch. So the compiler behind it is asked.
    ThroughTsserver,
}

impl Reporting {
    fn of(capabilities: &Value) -> Self {
        let commands = capabilities["executeCommandProvider"]["commands"].as_array();
        if capabilities["diagnosticProvider"].is_object() {
            Self::OnRequest
        } else if commands.is_some_and(|all| all.iter().any(|it| it == ASK_TSSERVER)) {
            Self::ThroughTsserver
        } else {
            Self::Published
        }
    }
}

pub(super) struct Server {
    connection: Connection,
    units: Units,
    reporting: Reporting,
    /// The one that was used last comes last.
    open: Vec<(PathBuf, String, i64)>,
    last_version: i64,
}

impl Server {
    pub fn start(command: Command, root: &Path, setup: &Setup) -> Result<Self, Failure> {
        let settings = catalog::settings(root, setup.workspace.root());
        let is_rust =
            Path::new(command.get_program()).file_stem() == Some("rust-analyzer".as_ref());
        let mut connection = Connection::start(command, settings.clone(), setup.cancel.clone())
            .map_err(|error| Failure::Refused(error.to_string()))?;
        let initialize = json!({
            "processId": std::process::id(),
            "clientInfo": {"name": "snapcontext"},
            "rootUri": uri_of(root),
            "workspaceFolders": [{"uri": uri_of(root), "name": "project"}],
            "initializationOptions": if is_rust { settings["rust-analyzer"].clone() } else { json!({}) },
            "capabilities": {
                "general": {"positionEncodings": Units::OFFERED},
                "workspace": {"configuration": true},
                "window": {"workDoneProgress": true},
                "textDocument": {
                    "publishDiagnostics": {"versionSupport": true},
                    "diagnostic": {},
                    "hover": {"contentFormat": ["plaintext", "markdown"]},
                },
                "experimental": {"serverStatusNotification": true},
            },
        });
        let reply = connection.request("initialize", initialize, Instant::now() + setup.timeout)?;
        let capabilities = &reply["capabilities"];
        if reply["serverInfo"]["name"] == "rust-analyzer" {
            connection.inbox().busy.insert(LOADING.into());
        }
        connection.notify("initialized", json!({}));
        if !is_rust {
            connection.notify("workspace/didChangeConfiguration", json!({"settings": settings}));
        }
        Ok(Self {
            connection,
            units: Units::named(capabilities["positionEncoding"].as_str()),
            reporting: Reporting::of(capabilities),
            open: Vec::new(),
            last_version: 0,
        })
    }

    /// Tells the server what commands, or the user, did to its open files other than `skipped`.
    pub fn catch_up(&mut self, skipped: &Path, setup: &Setup) {
        let paths: Vec<_> = self.open.iter().map(|(path, ..)| path.clone()).collect();
        for path in paths.iter().filter(|path| *path != skipped) {
            match read(setup, path) {
                Some(text) => _ = self.show(path, &text),
                None => self.close(path),
            }
        }
    }

    /// Makes `text` the server's view of a file, and returns its version.
    fn show(&mut self, path: &Path, text: &str) -> i64 {
        let known =
            self.open.iter().position(|(open, ..)| open == path).map(|at| self.open.remove(at));
        if let Some(same) = known.clone().filter(|(_, known, _)| known == text) {
            self.open.push(same);
            return known.map_or(0, |(.., version)| version);
        }
        self.last_version += 1;
        self.connection.inbox().diagnostics.insert(path.to_owned(), None);
        let mut document = json!({"uri": uri_of(path), "version": self.last_version});
        if known.is_some() {
            let change = json!({"textDocument": document, "contentChanges": [{"text": text}]});
            self.connection.notify("textDocument/didChange", change);
        } else {
            document["languageId"] = catalog::language_id(path).into();
            document["text"] = text.into();
            self.connection.notify("textDocument/didOpen", json!({"textDocument": document}));
        }
        self.open.push((path.to_owned(), text.to_owned(), self.last_version));
        if self.open.len() > MAX_OPEN_FILES {
            self.close(&self.open[0].0.clone());
        }
        self.last_version
    }

    fn close(&mut self, path: &Path) {
        self.open.retain(|(open, ..)| open != path);
        self.connection.inbox().diagnostics.remove(path);
        self.connection
            .notify("textDocument/didClose", json!({"textDocument": {"uri": uri_of(path)}}));
    }

    /// The errors in exactly this text.
    pub fn errors(
        &mut self,
        path: &Path,
        text: &str,
        deadline: Instant,
    ) -> Result<Vec<Diagnostic>, Failure> {
        let version = self.show(path, text);
        match self.reporting {
            Reporting::Published => self.connection.wait(deadline, |inbox| {
                let published = inbox.diagnostics.get(path)?.as_ref()?;
                let is_settled = || published.at.elapsed() > SETTLING && inbox.busy.is_empty();
                published
                    .version
                    .map_or_else(is_settled, |it| it == version)
                    .then(|| published.errors.clone())
            }),
            Reporting::OnRequest => {
                let params = json!({"textDocument": {"uri": uri_of(path)}});
                let reply = self.request("textDocument/diagnostic", params, deadline)?;
                Ok(errors_among(&reply["items"]))
            }
            Reporting::ThroughTsserver => {
                let mut found = Vec::new();
                for check in ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"] {
                    let arguments = json!([check, {"file": uri_of(path)}]);
                    let params = json!({"command": ASK_TSSERVER, "arguments": arguments});
                    let reply = self.request("workspace/executeCommand", params, deadline)?;
                    let Some(listed) = reply["body"].as_array() else {
                        return Err(Failure::Refused("it gave no diagnostics".into()));
                    };
                    found.extend_from_slice(listed);
                }
                Ok(errors_of_tsserver(&found))
            }
        }
    }

    /// Has the server read a file, so that it finds references in it.
    pub fn study(&mut self, paths: &[PathBuf], setup: &Setup) {
        let texts: Vec<_> =
            paths.iter().filter_map(|path| Some((path, read(setup, path)?))).collect();
        for (path, text) in &texts {
            self.show(path, text);
        }
        let deadline = Instant::now() + setup.timeout;
        for (path, _) in texts {
            // Any answer about a file shows that it has been read. A failure shows again next.
            self.request(
                "textDocument/documentSymbol",
                json!({"textDocument": {"uri": uri_of(path)}}),
                deadline,
            )
            .log_error();
        }
    }

    pub fn ask_at(&mut self, method: &str, at: &Location, setup: &Setup) -> Result<Value, Failure> {
        let text =
            read(setup, &at.path).ok_or(Failure::Refused("the file cannot be read".into()))?;
        self.show(&at.path, &text);
        let line = at.line.saturating_sub(1);
        let column = self
            .units
            .count(text.lines().nth(line as usize).unwrap_or_default(), at.column as usize);
        let mut params = json!({
            "textDocument": {"uri": uri_of(&at.path)},
            "position": {"line": line, "character": column},
        });
        if method.ends_with("references") {
            params["context"] = json!({"includeDeclaration": false});
        }
        self.request(method, params, Instant::now() + setup.timeout)
    }

    /// A server that is still loading would answer, wrongly, that there is nothing.
    fn request(
        &mut self,
        method: &str,
        params: Value,
        deadline: Instant,
    ) -> Result<Value, Failure> {
        self.connection.wait(deadline, |inbox| inbox.busy.is_empty().then_some(()))?;
        self.connection.request(method, params, deadline)
    }

    /// Reads one location, a list of them, or a list of links.
    pub fn locations(&self, reply: &Value, setup: &Setup) -> Vec<Location> {
        let listed = reply.as_array().map_or(std::slice::from_ref(reply), Vec::as_slice);
        let mut last_read = (PathBuf::new(), String::new());
        let locate = |found: &Value| {
            let path = path_of(found.get("uri").or(found.get("targetUri"))?)?;
            let start = &found.get("range").or(found.get("targetSelectionRange"))?["start"];
            let (line, units) =
                (u32::try_from(start["line"].as_u64()?).ok()?, start["character"].as_u64()?);
            if last_read.0 != path {
                last_read = (path.clone(), read(setup, &path).unwrap_or_default());
            }
            let text = last_read.1.lines().nth(line as usize).unwrap_or_default();
            Some(Location {
                path,
                line: line.checked_add(1)?,
                column: self.units.to_bytes(text, units as usize) as u32,
            })
        };
        listed.iter().take(MAX_LOCATIONS).filter_map(locate).collect()
    }
}

fn read(setup: &Setup, path: &Path) -> Option<String> {
    Some(text::decode(&setup.workspace.locate(path).ok()?.read().ok()?)?.text)
}

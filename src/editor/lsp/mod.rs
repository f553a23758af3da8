//! A language server for every language that the index reads. Only this module knows tower-lsp.

mod fix;
mod hover;
mod view;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tower_lsp::jsonrpc::{Error, Result};
use tower_lsp::{Client, LanguageServer, LspService, lsp_types as lsp};

use self::fix::Fixer;
use self::view::{Folder, View};
use super::{Projects, with_hint};
use crate::chat::Attended;
use crate::platform::locked::Locked;
use crate::platform::problem::Problem;

/// tower-lsp notices `exit` only when more input follows, so the server leaves this long after
/// `shutdown` in any case.
const TIME_TO_EXIT: Duration = Duration::from_secs(1);

/// Serves stdio until the editor shuts the server down or closes it, or `stop` is cancelled.
pub async fn serve(projects: Projects, attended: Attended, stop: CancellationToken) {
    let fixer = Arc::new(Fixer::new(projects.clone(), attended));
    let backend = |client| Backend {
        client,
        projects,
        fixer: fixer.clone(),
        state: Mutex::default(),
        stop: stop.clone(),
    };
    let (service, socket) = LspService::build(backend)
        .custom_method("window/workDoneProgress/cancel", Backend::cancel_fix)
        .finish();
    let server = tower_lsp::Server::new(tokio::io::stdin(), tokio::io::stdout(), socket);
    stop.run_until_cancelled(server.serve(service)).await;
    fixer.stop().await;
}

struct Backend {
    client: Client,
    projects: Projects,
    fixer: Arc<Fixer>,
    state: Mutex<State>,
    stop: CancellationToken,
}

#[derive(Default)]
struct State {
    folders: Vec<Arc<Folder>>,
    /// The text of each open file, by its real path.
    buffers: HashMap<PathBuf, Arc<str>>,
}

impl Backend {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.locked()
    }

    fn add_folder(&self, given: PathBuf) -> std::result::Result<(), Problem> {
        let folder = Folder::new((self.projects)(&given)?, given)?;
        // An editor that opens a stray file often names the home folder, which is no project.
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        if !home.is_some_and(|home| home.starts_with(&folder.project.root)) {
            self.state().folders.push(Arc::new(folder));
        }
        Ok(())
    }

    fn hold(&self, uri: &lsp::Url, text: String) {
        self.state().buffers.extend(view::real_path(uri).map(|path| (path, text.into())));
    }

    /// The innermost project that holds a file, and the file's path in it.
    fn locate(&self, uri: &lsp::Url) -> Option<(Arc<Folder>, String)> {
        let (real, state) = (view::real_path(uri)?, self.state());
        let holders = state.folders.iter().filter_map(|it| Some((it.clone(), it.name_of(&real)?)));
        holders.min_by_key(|(_, name)| name.len())
    }

    /// Asks a project as it is now, with the editor's unsaved text in it.
    async fn ask<T: Send + 'static>(
        &self,
        folder: Arc<Folder>,
        question: impl FnOnce(&View) -> T + Send + 'static,
    ) -> Result<T> {
        let buffers = self.state().buffers.clone();
        let answer = tokio::task::spawn_blocking(move || folder.view(&buffers, question)).await;
        answer.map_err(|_| Error::internal_error())?.map_err(|problem| error(&problem))
    }

    /// `None` for a file outside every project.
    async fn ask_at<T: Send + 'static>(
        &self,
        at: lsp::TextDocumentPositionParams,
        question: impl FnOnce(&View, &[crate::index::graph::Node]) -> T + Send + 'static,
    ) -> Result<Option<T>> {
        let Some((folder, path)) = self.locate(&at.text_document.uri) else { return Ok(None) };
        self.ask(folder, move |view| {
            let meant = view.meant_at(&path, at.position);
            (!meant.is_empty()).then(|| question(view, &meant))
        })
        .await
    }

    async fn cancel_fix(&self, _: lsp::WorkDoneProgressCancelParams) {
        self.fixer.stop().await;
    }
}

#[tower_lsp::async_trait]
impl LanguageServer for Backend {
    async fn initialize(&self, given: lsp::InitializeParams) -> Result<lsp::InitializeResult> {
        let mut uris: Vec<_> =
            given.workspace_folders.into_iter().flatten().map(|it| it.uri).collect();
        if uris.is_empty() {
            uris.extend(given.root_uri);
        }
        let mut folders: Vec<_> = uris.iter().flat_map(lsp::Url::to_file_path).collect();
        if folders.is_empty() {
            folders.extend(std::env::current_dir());
        }
        for folder in folders {
            self.add_folder(folder).map_err(|problem| error(&problem))?;
        }
        let progress = given.capabilities.window.and_then(|window| window.work_done_progress);
        self.fixer.show_progress(progress == Some(true));
        let version = Some(env!("CARGO_PKG_VERSION").into());
        Ok(lsp::InitializeResult {
            capabilities: capabilities(),
            server_info: Some(lsp::ServerInfo { name: "snapcontext".into(), version }),
        })
    }

    /// Builds the index before the first question needs it.
    async fn initialized(&self, _: lsp::InitializedParams) {
        for folder in self.state().folders.clone() {
            tokio::task::spawn_blocking(move || folder.view(&HashMap::new(), |_| ()));
        }
    }

    async fn shutdown(&self) -> Result<()> {
        self.fixer.stop().await;
        let stop = self.stop.clone();
        tokio::spawn(async move {
            tokio::time::sleep(TIME_TO_EXIT).await;
            stop.cancel();
        });
        Ok(())
    }

    async fn did_change_workspace_folders(&self, change: lsp::DidChangeWorkspaceFoldersParams) {
        for gone in change.event.removed.iter().flat_map(|it| it.uri.to_file_path()) {
            self.state().folders.retain(|folder| folder.given != gone);
        }
        for added in change.event.added.into_iter().flat_map(|it| it.uri.to_file_path()) {
            if let Err(problem) = self.add_folder(added) {
                self.client.show_message(lsp::MessageType::ERROR, with_hint(&problem)).await;
            }
        }
    }

    async fn did_open(&self, opened: lsp::DidOpenTextDocumentParams) {
        self.hold(&opened.text_document.uri, opened.text_document.text);
    }

    async fn did_change(&self, mut changed: lsp::DidChangeTextDocumentParams) {
        if let Some(whole) = changed.content_changes.pop() {
            self.hold(&changed.text_document.uri, whole.text);
        }
    }

    async fn did_close(&self, closed: lsp::DidCloseTextDocumentParams) {
        if let Some(path) = view::real_path(&closed.text_document.uri) {
            self.state().buffers.remove(&path);
        }
    }

    async fn goto_definition(
        &self,
        asked: lsp::GotoDefinitionParams,
    ) -> Result<Option<lsp::GotoDefinitionResponse>> {
        self.ask_at(asked.text_document_position_params, |view, meant| {
            let places = meant.iter().filter_map(|node| view.location(&node.place()));
            lsp::GotoDefinitionResponse::Array(places.collect())
        })
        .await
    }

    async fn references(&self, asked: lsp::ReferenceParams) -> Result<Option<Vec<lsp::Location>>> {
        let context = asked.context;
        self.ask_at(asked.text_document_position, move |view, meant| {
            view.references(meant, context)
        })
        .await
    }

    async fn hover(&self, asked: lsp::HoverParams) -> Result<Option<lsp::Hover>> {
        self.ask_at(asked.text_document_position_params, hover::describe).await
    }

    async fn symbol(
        &self,
        asked: lsp::WorkspaceSymbolParams,
    ) -> Result<Option<Vec<lsp::SymbolInformation>>> {
        let (mut folders, mut found) = (self.state().folders.clone(), Vec::new());
        // Two folders of one repository are one project.
        folders.sort_by(|a, b| a.project.root.cmp(&b.project.root));
        folders.dedup_by(|a, b| a.project.root == b.project.root);
        for folder in folders {
            let query = asked.query.clone();
            found.extend(self.ask(folder, move |view| view.symbols(&query)).await?);
        }
        Ok(Some(found))
    }

    async fn code_action(
        &self,
        asked: lsp::CodeActionParams,
    ) -> Result<Option<lsp::CodeActionResponse>> {
        let uri = asked.text_document.uri;
        Ok(self.locate(&uri).map(|_| fix::actions(&uri, asked.context)))
    }

    async fn execute_command(&self, asked: lsp::ExecuteCommandParams) -> Result<Option<Value>> {
        let (uri, diagnostic) = fix::arguments(asked).map_err(|problem| error(&problem))?;
        let outside = || Problem::usage(format!("{uri} is not in an open project"));
        let started = self.locate(&uri).ok_or_else(outside).and_then(|(folder, path)| {
            let buffer = self.state().buffers.get(&folder.project.root.join(&path)).cloned();
            let task = fix::task(&folder.project, &path, buffer.as_deref(), &diagnostic)?;
            self.fixer.start(self.client.clone(), &folder.given, task)
        });
        // Many editors only log a failed command.
        if let Err(problem) = started {
            self.client.show_message(lsp::MessageType::ERROR, with_hint(&problem)).await;
        }
        Ok(None)
    }
}

fn capabilities() -> lsp::ServerCapabilities {
    let folders = lsp::WorkspaceFoldersServerCapabilities {
        supported: Some(true),
        change_notifications: Some(lsp::OneOf::Left(true)),
    };
    lsp::ServerCapabilities {
        position_encoding: Some(lsp::PositionEncodingKind::UTF16),
        text_document_sync: Some(lsp::TextDocumentSyncKind::FULL.into()),
        definition_provider: Some(lsp::OneOf::Left(true)),
        references_provider: Some(lsp::OneOf::Left(true)),
        workspace_symbol_provider: Some(lsp::OneOf::Left(true)),
        hover_provider: Some(true.into()),
        code_action_provider: Some(true.into()),
        execute_command_provider: Some(lsp::ExecuteCommandOptions {
            commands: vec![fix::COMMAND.into()],
            ..Default::default()
        }),
        workspace: Some(lsp::WorkspaceServerCapabilities {
            workspace_folders: Some(folders),
            file_operations: None,
        }),
        ..Default::default()
    }
}

fn error(problem: &Problem) -> Error {
    let kind = match problem.exit() {
        crate::platform::stop::Exit::Usage => Error::invalid_params(""),
        _ => Error::internal_error(),
    };
    Error { message: with_hint(problem).into(), ..kind }
}

//! The services of a session. Each is opened at its first use.

use std::time::Duration;

use super::Session;
use super::process::Extensions;
use crate::hooks::Hooks;
use crate::index::{Index, Options, Pack, WaitLimit};
use crate::memory::{Skills, Store};
use crate::plugins::Plugins;
use crate::{lsp, mcp};

/// How long a tool waits for the index before it goes on with plain matching.
const PATIENCE: Duration = Duration::from_secs(3);

impl Session {
    /// A working copy uses the project's own memory, hooks, plugins and MCP servers.
    fn owner(&self) -> &Self {
        self.original.as_deref().unwrap_or(self)
    }

    pub fn memory(&self) -> &Store {
        let Self { project, conversation, .. } = self.owner();
        self.turn.learning.store.get_or_init(|| Store::of(project, conversation.notice.clone()))
    }

    pub fn skills(&self) -> &Skills {
        let Self { project, secrets, .. } = self.owner();
        self.turn.learning.skills.get_or_init(|| {
            if project.settings.memory.skills {
                let skills = Skills::discover(project, self.memory(), secrets);
                skills.problems.iter().for_each(|problem| self.notify_once(problem.clone()));
                skills
            } else {
                Skills::default()
            }
        })
    }

    pub fn extensions(&self) -> &Extensions {
        self.process.extensions.get_or_init(|| self.owner().load_extensions())
    }

    fn load_extensions(&self) -> Extensions {
        let project = self.project.clone();
        let plugins = Plugins::load(&project);
        let hooks = if project.settings.plugins.run_hooks {
            Hooks::load(&project, &plugins)
        } else {
            Ok(Hooks::default())
        };
        let remarks = hooks.iter().flat_map(|hooks| &hooks.remarks);
        for message in plugins.faults.iter().chain(remarks) {
            self.notify(message.clone());
        }
        // A skill may have scripts for the model to run.
        let with_code = plugins
            .enabled()
            .filter(|it| !it.manifest.tools.is_empty() || it.folder.join("skills").is_dir());
        self.conversation.sandbox.show(with_code.map(|plugin| plugin.folder.clone()).collect());
        Extensions { id: self.turn.recorder.run().to_owned(), project, hooks, plugins }
    }

    pub fn plugins(&self) -> &Plugins {
        &self.extensions().plugins
    }

    /// What is wrong with the settings is said once, and ends nothing.
    pub fn mcp(&self) -> &mcp::Servers {
        self.mcp_with(Vec::new())
    }

    /// `more` counts only at the first use.
    pub fn mcp_with(&self, more: Vec<mcp::Entry>) -> &mcp::Servers {
        let owner = self.owner();
        self.process.mcp.get_or_init(|| {
            let servers = mcp::Servers::with(&owner.project, more);
            for fault in &servers.faults {
                owner.notify(format!("skipped: {fault}"));
            }
            servers
        })
    }

    /// `None` without `--lsp`.
    pub fn language_servers(&self) -> Option<&lsp::Servers> {
        let settings = &self.project.settings;
        let set_up = || {
            lsp::Servers::new(lsp::Setup {
                workspace: self.workspace.clone(),
                trusted: self.project.trusted,
                timeout: Duration::from_secs(settings.lsp.lsp_timeout.get().into()),
                keys: settings.model.secret_values(),
                passed: settings.sandbox.pass_variables.clone(),
                cancel: self.turn.cancel.clone(),
                notice: self.conversation.notice.clone(),
            })
        };
        settings.lsp.lsp.then(|| self.turn.language_servers.get_or_init(set_up))
    }

    /// The whole index, as the project is now.
    pub fn open_index(&self) -> anyhow::Result<Index> {
        Index::of(&self.project, Options::default())
    }

    /// For a caller that expects to need [`Self::index`] soon.
    pub fn read_index_ahead(&self) {
        self.turn.head_start.begin(self.project.home.project_cache(&self.project.root));
    }

    /// The index as of now, or after a short wait a part of it that suits `task`. Blocks.
    pub fn index(&self, options: Options, task: &str) -> anyhow::Result<Index> {
        self.index_within(PATIENCE, options, task)
    }

    /// As [`Self::index`], but it waits for no large build.
    pub fn index_at_once(&self, options: Options, task: &str) -> anyhow::Result<Index> {
        self.index_within(Duration::ZERO, options, task)
    }

    fn index_within(
        &self,
        patience: Duration,
        options: Options,
        task: &str,
    ) -> anyhow::Result<Index> {
        let root = &self.project.root;
        let cache = self.project.home.project_cache(root);
        let limit = WaitLimit { task, patience, notice: self.conversation.notice.clone() };
        let options = Options { head_start: self.turn.head_start.clone(), ..options };
        let index = Index::open_in_time(root, &cache, &self.secrets, options, limit)?;
        if let Some(warning) = index.warning() {
            self.notify(warning.to_owned());
        }
        Ok(index)
    }

    /// Lets the model edit the files of a pack without reading them again.
    pub fn saw(&self, pack: &Pack) {
        for file in &pack.files {
            let path = self.project.root.join(&file.path);
            if file.whole {
                self.seen().saw_whole(&path, file.hash);
            } else {
                let numbers = (1..).zip(&file.shown).filter(|(_, shown)| **shown);
                let numbers: Vec<usize> = numbers.map(|(number, _)| number).collect();
                self.seen().saw_lines(&path, file.hash, &numbers, file.shown.len().max(1));
            }
        }
    }
}

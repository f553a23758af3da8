//! Flags that stand for settings, a file per area. Each group writes its keys into a layer.

mod context;
mod database;
mod editor;
mod history;
mod idle;
mod lsp;
mod memory;
mod model;
mod run;
mod sandbox;
mod team;
mod web;

pub use context::ScopeFlags;
pub use idle::Typed;
pub use model::ModelChoice;

pub use self::lsp::LspFlags;
use crate::config::Layer;

/// What matters to a tool call, whoever makes it.
#[derive(clap::Args, Clone, Default)]
pub struct ToolFlags {
    #[command(flatten)]
    access: run::AccessFlags,
    #[command(flatten)]
    sandbox: sandbox::SandboxFlags,
    #[command(flatten)]
    history: history::HistoryFlags,
    #[command(flatten)]
    editor: editor::EditorFlags,
    #[command(flatten)]
    lsp: LspFlags,
    #[command(flatten)]
    database: database::DatabaseFlags,
    #[command(flatten)]
    web: web::WebFlags,
}

impl ToolFlags {
    pub fn layer(&self) -> Layer {
        let mut layer = Layer::default();
        self.access.apply(&mut layer);
        self.sandbox.apply(&mut layer);
        self.history.apply(&mut layer);
        self.editor.apply(&mut layer);
        self.lsp.apply(&mut layer);
        self.database.apply(&mut layer);
        self.web.apply(&mut layer);
        layer
    }
}

/// Everything that shapes a run.
#[derive(clap::Args, Clone, Default)]
pub struct RunFlags {
    #[command(flatten)]
    model: model::ModelFlags,
    #[command(flatten)]
    pub tests: run::TestFlags,
    #[command(flatten)]
    pub server: web::ServerFlags,
    #[command(flatten)]
    budget: run::BudgetFlags,
    #[command(flatten)]
    context: context::ContextFlags,
    #[command(flatten)]
    memory: memory::MemoryFlags,
    #[command(flatten)]
    team: team::TeamFlags,
    #[command(flatten)]
    tools: ToolFlags,
}

impl RunFlags {
    pub fn layer(&self) -> Layer {
        let mut layer = self.tools.layer();
        self.tests.apply(&mut layer);
        self.server.apply(&mut layer);
        self.model.apply(&mut layer);
        self.budget.apply(&mut layer);
        self.context.apply(&mut layer);
        self.memory.apply(&mut layer);
        self.team.apply(&mut layer);
        layer
    }
}

/// What matters to a run of the tests alone.
#[derive(clap::Args, Clone, Default)]
pub struct VerifyFlags {
    #[command(flatten)]
    tests: run::TestFlags,
    #[command(flatten)]
    tools: ToolFlags,
}

impl VerifyFlags {
    pub fn layer(&self) -> Layer {
        let mut layer = self.tools.layer();
        self.tests.apply(&mut layer);
        layer
    }
}

//! Typed settings and their layers.

mod chat;
mod context;
mod credentials;
mod database;
mod editor;
mod flag;
mod git;
mod home;
mod json;
mod layers;
mod lsp;
mod memory;
mod model;
mod overlap;
mod paths;
mod plugins;
mod policy;
mod reference;
mod run;
mod sandbox;
mod setting;
mod settings;
mod spellings;
mod team;
pub mod trust;
mod undo;
mod web;
mod xpu;

pub use chat::ChatSettings;
pub use context::ContextSettings;
pub use credentials::GATEWAY_SECRETS;
pub use database::{DatabaseSettings, Driver};
pub use editor::{Editor, EditorSettings};
pub use git::GitSettings;
pub use home::Home;
pub use json::{parse_json, parse_object, position_of, save_json};
pub use layers::{Layer, read_text};
pub use lsp::LspSettings;
pub use memory::MemorySettings;
pub use model::{
    ApiKey, CacheTtl, Effort, ModelSettings, OpenAiApi, Price, PromptCaching, PromptProfile, Rates,
    Tier, ToolCalls, provider_name,
};
pub use overlap::Overlap;
pub use plugins::PluginSettings;
pub use policy::PolicySettings;
pub use reference::{json_schema, markdown};
pub use run::RunSettings;
pub use sandbox::{BackendChoice, SandboxSettings};
pub use setting::{Setting, Topic};
pub use settings::{Project, Settings, Trust, declared, project_file};
pub use spellings::nearest;
pub use team::{Complexity, Severity, TeamSettings};
pub use undo::UndoSettings;
pub use web::{SearchService, WebSettings};
pub use xpu::XpuSettings;

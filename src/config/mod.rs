//! Typed settings and their layers.

mod home;
mod model;

pub use home::{Home, write_private};
pub use model::{
    ApiKey, Effort, ModelSettings, OpenAiApi, Price, ProfileConfig, PromptProfile, provider_name,
};

//! Chooses the provider and the model.

use super::{Model, ProviderError};
use crate::config::ModelSettings;

pub async fn connect(_settings: &ModelSettings) -> Result<Box<dyn Model>, ProviderError> {
    Err(ProviderError::settings("no dialect is built in yet", "wait for the next commit"))
}

pub async fn running_ollama(_settings: &ModelSettings) -> Option<Vec<String>> {
    None
}

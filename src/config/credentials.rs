//! Every credential that the user gave us, so that output can be cleared of them.

use std::env;

use serde_json::Value;

use super::{Project, parse_object, read_text};

const VARIABLES: [&str; 6] = [
    "SNAPCONTEXT_API_KEY",
    "DISCORD_BOT_TOKEN",
    "TELEGRAM_BOT_TOKEN",
    "TELEGRAM_WEBHOOK_SECRET",
    "GITHUB_TOKEN",
    "GITHUB_WEBHOOK_SECRET",
];
/// In the user's config.json, which the server and the gateways read for themselves.
const POINTERS: [&str; 6] = [
    "/api_key",
    "/discord/bot_token",
    "/telegram/bot_token",
    "/telegram/webhook_secret",
    "/github/token",
    "/github/webhook_secret",
];

impl Project {
    pub fn secret_values(&self) -> Vec<String> {
        let file = self.home.config_file();
        let text = read_text(&file).ok().flatten().unwrap_or_default();
        let saved = Value::Object(parse_object(&file, &text).unwrap_or_default());
        let saved = POINTERS.iter().filter_map(|at| Some(saved.pointer(at)?.as_str()?.to_owned()));
        saved
            .chain(VARIABLES.iter().filter_map(|name| env::var(name).ok()))
            .chain(read_text(&self.home.server_key_file()).ok().flatten())
            .chain(self.settings.model.secret_values())
            .chain(self.settings.database.secret_values())
            .collect()
    }
}

//! Every credential that the user gave us, so that output can be cleared of them.

use std::env;

use serde_json::{Map, Value};

use super::{Project, read_text};

/// Each gateway's secret keys. `SERVICE_KEY` is the variable of each.
pub const GATEWAY_SECRETS: [(&str, &str); 6] = [
    ("discord", "bot_token"),
    // A channel's own webhook, which anyone who knows it can post to.
    ("discord", "webhook_url"),
    ("telegram", "bot_token"),
    ("telegram", "webhook_secret"),
    ("github", "token"),
    ("github", "webhook_secret"),
];

/// Those of the server and the gateways, which read the user's config.json for themselves.
pub(super) fn of_front_ends(saved: &Map<String, Value>) -> Vec<String> {
    let of_gateway = |(service, key): (&str, &str)| {
        let variable = format!("{service}_{key}").to_uppercase();
        (saved.get(service).and_then(|section| section.get(key)), variable)
    };
    let of_server = (saved.get("api_key"), "SNAPCONTEXT_API_KEY".to_owned());
    let places = GATEWAY_SECRETS.into_iter().map(of_gateway).chain([of_server]);
    let values = places.flat_map(|(value, variable)| {
        [value.and_then(Value::as_str).map(String::from), env::var(variable).ok()]
    });
    values.flatten().collect()
}

impl Project {
    pub fn secret_values(&self) -> Vec<String> {
        // The server makes or replaces its key after the project is loaded.
        let server_key = read_text(&self.home.server_key_file()).ok().flatten();
        (self.front_end_secrets.iter().cloned())
            .chain(server_key)
            .chain(self.settings.web.search_service.key())
            .chain(self.settings.model.secret_values())
            .chain(self.settings.database.secret_values())
            .collect()
    }
}

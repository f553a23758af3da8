//! Discord: signed interactions with three seconds to answer, 2,000 characters, 100 a button,
//! tokens that expire, and buckets of calls that the headers announce.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use axum::response::Response;
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};
use snapcontext::testing::platform::hex;

use super::{Call, Fake, Record, Rules, Shown, outside_discord_blocks, post, reply, require, text};

pub const APPLICATION: &str = "9001";
pub const TOKEN: &str = "decoy.token-of-the.discord-bot";
const CHANNEL: &str = "77";

#[derive(Default)]
pub struct Discord {
    /// Those of interactions that were answered, and have not expired.
    pub tokens: HashSet<String>,
    pub commands: Value,
    pub sent_as_bot: usize,
}

impl Rules for Discord {
    fn answer(&mut self, call: &Call, record: &mut Record) -> Result<Response, String> {
        require(call.header("user-agent").starts_with("DiscordBot ("), "bad user agent")?;
        let is_bot = call.header("authorization") == format!("Bot {TOKEN}");
        let path: Vec<&str> = call.uri.path().split('/').skip(1).collect();
        let (bucket, message) = match (call.method.as_str(), &path[..]) {
            ("PUT", ["applications", APPLICATION, "commands"]) if is_bot => {
                self.commands = call.body();
                self.commands.as_array().ok_or("not a list")?.iter().try_for_each(check_command)?;
                return Ok(reply(200, self.commands.clone()));
            }
            (_, ["webhooks", APPLICATION, token, ..]) if !self.tokens.contains(*token) => {
                return Ok(reply(404, json!({"message": "Unknown Webhook", "code": 10015})));
            }
            ("POST", ["webhooks", APPLICATION, token]) => (*token, None),
            ("PATCH", ["webhooks", APPLICATION, token, "messages", id]) => (*token, Some(*id)),
            ("POST", ["channels", CHANNEL, "messages"]) if is_bot => (CHANNEL, None),
            ("PATCH", ["channels", CHANNEL, "messages", id]) if is_bot => (CHANNEL, Some(*id)),
            ("POST", ["webhooks", "5", "of-the-channel"]) => ("hook", None),
            _ => return Err("no such route, or no right to it".into()),
        };
        if record.is_limited(bucket, Duration::from_millis(300)) {
            return Ok(reply(429, json!({"message": "Slow down", "retry_after": 1.0})));
        }
        self.sent_as_bot += usize::from(bucket == CHANNEL);
        let id = record.put(message.and_then(|id| id.parse().ok()), read(call.body())?);
        let mut response = reply(200, json!({"id": id.to_string()}));
        for (name, value) in [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset-after", "0.3")] {
            response.headers_mut().insert(name, value.parse().unwrap());
        }
        Ok(response)
    }
}

fn check_command(command: &Value) -> Result<(), String> {
    let (name, description) = (text(&command["name"]), text(&command["description"]));
    require((1..=32).contains(&name.len()), "a name is empty or too long")?;
    require(name.chars().all(|c| c.is_ascii_lowercase()), "a name is not in lower case")?;
    require((1..=100).contains(&description.len()), "a description is empty or too long")?;
    command["options"].as_array().into_iter().flatten().try_for_each(check_command)
}

fn read(body: Value) -> Result<Shown, String> {
    let file = body.get("files[0]").map(text);
    let body = body["payload_json"].as_str().map_or(body.clone(), |it| it.parse().unwrap());
    let content = text(&body["content"]);
    require((1..=2000).contains(&content.chars().count()), "the content is empty or too long")?;
    require(body["allowed_mentions"]["parse"] == json!([]), "mentions are allowed")?;
    require(file.is_some() == (body["attachments"][0]["id"] == 0), "a file is not declared")?;
    let row = body["components"][0]["components"].as_array().into_iter().flatten();
    let buttons: Vec<String> = row.map(|button| text(&button["custom_id"])).collect();
    require(buttons.iter().all(|id| id.len() <= 100), "a button's id is too long")?;
    let live = outside_discord_blocks(&content);
    Ok(Shown { conversation: CHANNEL.into(), text: content, live, buttons, file })
}

fn key() -> SigningKey {
    SigningKey::from_bytes(&[7; 32])
}

pub fn public_key() -> String {
    hex(key().verifying_key().as_bytes())
}

/// The headers of a body that was signed `age` seconds ago.
pub fn signed(body: &str, age: u64) -> [(&'static str, String); 2] {
    let time = (SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() - age).to_string();
    let signature = key().sign(format!("{time}{body}").as_bytes());
    [("x-signature-ed25519", hex(&signature.to_bytes())), ("x-signature-timestamp", time)]
}

pub fn command(user: &str, name: &str, argument: &str) -> Value {
    let options = json!([{"name": "consulta", "type": 3, "value": argument}]);
    interaction(2, user, json!({"name": name, "options": options}))
}

pub fn press(user: &str, button: &str) -> Value {
    interaction(3, user, json!({"custom_id": button, "component_type": 2}))
}

fn interaction(kind: u8, user: &str, data: Value) -> Value {
    static LAST: AtomicU64 = AtomicU64::new(1);
    let id = LAST.fetch_add(1, Ordering::Relaxed).to_string();
    json!({"type": kind, "id": id, "token": format!("token{id}"), "channel_id": CHANNEL,
        "member": {"user": {"id": user}}, "data": data})
}

impl Fake<Discord> {
    /// Returns the gateway's answer, from when on the interaction's token works.
    pub fn deliver(&self, url: &str, interaction: &Value) -> Value {
        let body = interaction.to_string();
        let (status, answer) = post(&format!("{url}/webhook/discord"), &signed(&body, 0), &body, 3);
        assert_eq!(status, 200, "{answer}");
        self.state().0.tokens.insert(text(&interaction["token"]));
        answer
    }
}

//! Telegram: 4,096 characters, 64 bytes a button, a message a second in a chat and twenty a minute
//! in a group, and no polling while a webhook is set.

use std::time::Duration;

use axum::response::Response;
use serde_json::{Value, json};

use super::{Call, Fake, Record, Rules, Shown, post, reply, require, text};

pub const TOKEN: &str = "4242:decoy-token-of-the-telegram-bot";

#[derive(Default)]
pub struct Telegram {
    /// Those that no poll has confirmed.
    pub updates: Vec<Value>,
    pub webhook: Option<Value>,
    pub answered_presses: usize,
    last_update: i64,
}

impl Rules for Telegram {
    fn answer(&mut self, call: &Call, record: &mut Record) -> Result<Response, String> {
        let Some(method) = call.uri.path().strip_prefix(&format!("/bot{TOKEN}/")) else {
            return Ok(reply(401, json!({"ok": false, "description": "Unauthorized"})));
        };
        let body = call.body();
        let result = match method {
            "getMe" => json!({"id": 4242, "is_bot": true, "username": "snap_bot"}),
            "setWebhook" => {
                let secret = text(&body["secret_token"]);
                let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
                require(secret.len() <= 256 && secret.chars().all(is_allowed), "bad secret")?;
                require(text(&body["url"]).starts_with("https://"), "a webhook needs HTTPS")?;
                json!(self.webhook.insert(body).is_object())
            }
            "deleteWebhook" => json!(self.webhook.take().is_some()),
            "getUpdates" => {
                require(self.webhook.is_none(), "a webhook is set")?;
                self.updates.retain(|it| it["update_id"].as_i64() >= body["offset"].as_i64());
                json!(self.updates)
            }
            "answerCallbackQuery" => {
                self.answered_presses += 1;
                json!(true)
            }
            _ => {
                let chat = text(&body["chat_id"]);
                let gap = Duration::from_secs(if chat.starts_with('-') { 3 } else { 1 });
                if record.is_limited(&chat, gap) {
                    return Ok(reply(429, json!({"ok": false, "parameters": {"retry_after": 1}})));
                }
                json!({"message_id": write(method, &body, record)?})
            }
        };
        Ok(reply(200, json!({"ok": true, "result": result})))
    }
}

fn write(method: &str, body: &Value, record: &mut Record) -> Result<usize, String> {
    let edited = body["message_id"].as_u64().map(|id| id as usize);
    let mut shown = Shown { conversation: text(&body["chat_id"]), ..Shown::default() };
    match (method, edited) {
        ("sendDocument", None) => shown.file = Some(text(&body["document"])),
        ("editMessageReplyMarkup", Some(id)) => {
            shown = Shown { buttons: Vec::new(), ..record.messages[id].clone() };
        }
        ("sendMessage", None) | ("editMessageText", Some(_)) => {
            shown.text = text(&body["text"]);
            let mut units: Vec<u16> = shown.text.encode_utf16().collect();
            require((1..=4096).contains(&units.len()), "the text is empty or too long")?;
            require(body["parse_mode"].is_null(), "this fake reads no markup")?;
            let is_same = |id: usize| record.messages[id].text == shown.text;
            require(!edited.is_some_and(is_same), "the message is not modified")?;
            for entity in body["entities"].as_array().into_iter().flatten() {
                let [start, length] = ["offset", "length"].map(|it| entity[it].as_u64().unwrap());
                let part = units.get_mut(start as usize..(start + length) as usize);
                part.filter(|_| entity["type"] == "pre").ok_or("bad entity")?.fill(32);
            }
            shown.live = String::from_utf16(&units).map_err(|_| "an entity splits a character")?;
            let row = body["reply_markup"]["inline_keyboard"][0].as_array().into_iter().flatten();
            shown.buttons = row.map(|button| text(&button["callback_data"])).collect();
            require(shown.buttons.iter().all(|data| data.len() <= 64), "button data too long")?;
        }
        _ => return Err("no such method".into()),
    }
    Ok(record.put(edited, shown))
}

impl Fake<Telegram> {
    /// An update that has not been sent. A chat below zero is a group.
    pub fn message(&self, user: i64, chat: i64, said: &str) -> Value {
        let chat = json!({"id": chat, "type": if chat < 0 { "supergroup" } else { "private" }});
        self.update("message", json!({"from": {"id": user}, "chat": chat, "text": said}))
    }

    pub fn press(&self, user: i64, (id, shown): &(usize, Shown), button: usize) -> Value {
        let chat: i64 = shown.conversation.parse().unwrap();
        let message = json!({"message_id": id, "chat": {"id": chat}});
        let data = &shown.buttons[button];
        let press = json!({"id": "1", "from": {"id": user}, "message": message, "data": data});
        self.update("callback_query", press)
    }

    fn update(&self, kind: &str, content: Value) -> Value {
        let telegram = &mut self.state().0;
        telegram.last_update += 1;
        json!({"update_id": telegram.last_update, kind: content})
    }

    pub fn offer(&self, update: Value) {
        self.state().0.updates.push(update);
    }

    /// Sends it to the gateway at `url`, with the secret that was registered.
    pub fn deliver(&self, url: &str, update: &Value) -> u16 {
        let secret = text(&self.state().0.webhook.as_ref().unwrap()["secret_token"]);
        let headers = [("x-telegram-bot-api-secret-token", secret)];
        post(&format!("{url}/webhook/telegram"), &headers, &update.to_string(), 60).0
    }
}

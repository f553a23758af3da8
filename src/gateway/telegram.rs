//! Telegram's Bot API, by long polling or webhook.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::api::{self, Api, Refusal};
use super::command::{Command, Work};
use super::dispatch::Incoming;
use super::message::{ATTACHED, Message, Place, Slot};
use super::settings::as_text;
use super::{Account, Gateway, Service, text};
use crate::config::ModelSettings;
use crate::platform::digest;
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::queue::Kind;
use crate::terminal;

const LONGEST_MESSAGE: usize = 4096;
const START_OF_A_FILE: usize = 3000;
const UPDATES: [&str; 2] = ["message", "callback_query"];
const POLL_SECONDS: u64 = 25;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

pub struct Telegram {
    pub(super) account: Account,
    /// What Telegram sends with each delivery to the webhook.
    pub(super) secret: String,
    token: String,
    api: Api,
    name: OnceCell<String>,
}

impl Telegram {
    pub fn new(account: Account, settings: &ModelSettings) -> Result<Self, Problem> {
        let token = account.need("bot_token")?.to_owned();
        let derived = || digest::sha256(format!("webhook secret of {token}"));
        let secret = account.get("webhook_secret").map_or_else(derived, str::to_owned);
        let api = Api::new(&account, "https://api.telegram.org", "snapcontext", settings)?;
        Ok(Self { account, secret, token, api, name: OnceCell::new() })
    }

    pub fn has_webhook(&self) -> bool {
        self.account.get("webhook_url").is_some()
    }

    /// The bot's user name.
    pub async fn name(&self) -> Result<&str, Problem> {
        let ask =
            || async { self.call("getMe", json!({})).await.map(|me| as_text(&me["username"])) };
        Ok(self.name.get_or_try_init(ask).await?)
    }

    /// Returns the address.
    pub async fn register_webhook(&self) -> Result<String, Problem> {
        let url = self.account.endpoint()?;
        let hook = json!({"url": url, "secret_token": self.secret, "allowed_updates": UPDATES});
        self.call("setWebhook", hook).await?;
        Ok(url)
    }

    fn request(&self, method: &str) -> RequestBuilder {
        self.api.request(Method::POST, &format!("/bot{}/{method}", self.token))
    }

    async fn call(&self, method: &str, body: Value) -> Result<Value, Refusal> {
        let answer = self.api.call(self.request(method).json(&body), method, Duration::ZERO).await;
        Ok(answer?["result"].clone())
    }

    /// A chat takes a message a second, and a group twenty a minute.
    async fn call_in(&self, chat: &str, request: RequestBuilder) -> Result<Value, Refusal> {
        let gap = Duration::from_secs(if chat.starts_with(['-', '@']) { 3 } else { 1 });
        self.api.call(request, chat, gap).await
    }

    pub(super) async fn send(
        &self,
        place: &Place,
        slot: Slot<'_>,
        message: &Message,
    ) -> Result<String, Problem> {
        let chat = &place.conversation;
        let (mut headline, mut body) = (message.headline.clone(), message.body.as_str());
        if text::length(&headline) + 1 + text::length(body) > LONGEST_MESSAGE {
            let mut fields = vec![("chat_id", chat.clone())];
            fields.extend(place.topic.map(|topic| ("message_thread_id", topic.to_string())));
            let upload = api::with_file(self.request("sendDocument"), &fields, "document", body);
            self.call_in(chat, upload).await?;
            headline = format!("{headline} {ATTACHED}");
            body = text::head(body, START_OF_A_FILE).trim_end();
        }
        // With no parse mode nothing is markup, and inside `pre` nothing is a mention or a link.
        let mut payload = json!({
            "chat_id": chat,
            "text": format!("{headline}\n{body}").trim_end(),
            "link_preview_options": {"is_disabled": true},
        });
        if !body.is_empty() {
            let (offset, length) = (text::length(&headline) + 1, text::length(body));
            payload["entities"] = json!([{"type": "pre", "offset": offset, "length": length}]);
        }
        if message.question.is_some() {
            let button = |(label, command)| json!({"text": label, "callback_data": command});
            let row: Value = message.buttons().into_iter().map(button).collect();
            payload["reply_markup"] = json!({"inline_keyboard": [row]});
        }
        let method = if let Slot::Edit(id) = slot {
            payload["message_id"] = json!(id.parse::<i64>().ok());
            "editMessageText"
        } else {
            if let Some(topic) = place.topic {
                payload["message_thread_id"] = topic.into();
            }
            "sendMessage"
        };
        let sent = self.call_in(chat, self.request(method).json(&payload)).await?;
        Ok(as_text(&sent["result"]["message_id"]))
    }

    /// `None` for what is not said to this bot, or not in the sender's own words.
    async fn command_in(&self, message: &Value) -> Option<Command> {
        let said = message["text"].as_str().filter(|_| message["forward_origin"].is_null())?.trim();
        let first = said.split_whitespace().next()?;
        if let Some((word, bot)) = first.split_once('@').filter(|_| first.starts_with('/')) {
            let is_us = self.name().await.ok()?.eq_ignore_ascii_case(bot);
            return Command::parse(&format!("{word}{}", &said[first.len()..])).filter(|_| is_us);
        }
        let is_private = message["chat"]["type"] == "private";
        match Command::parse(said) {
            None | Some(Command::Unknown) if !is_private => None,
            None => Some(Command::Work(Work::Task(Kind::Run, said.to_owned()))),
            command => command,
        }
    }

    /// Stops the button's spinner, and takes the buttons away if the press counts.
    async fn acknowledge(&self, press: &Value, place: &Place, counts: bool) {
        let text = if counts { "" } else { "You are not on this bot's list of users." };
        let answer = json!({"callback_query_id": press["id"], "text": text});
        self.call("answerCallbackQuery", answer).await.log_error();
        if counts {
            let (chat, id) = (&place.conversation, &press["message"]["message_id"]);
            let request = self.request("editMessageReplyMarkup");
            self.call_in(chat, request.json(&json!({"chat_id": chat, "message_id": id})))
                .await
                .log_error();
        }
    }
}

impl Gateway {
    /// Ends only when Telegram refuses the token.
    pub async fn poll_telegram(self: &Arc<Self>) -> Result<Infallible, Problem> {
        let telegram = self.telegram().ok_or_else(|| Service::Telegram.not_set_up())?;
        // Telegram does not answer polls while a webhook is registered.
        telegram.call("deleteWebhook", json!({})).await?;
        let mut offset = 0;
        loop {
            let poll =
                json!({"offset": offset, "timeout": POLL_SECONDS, "allowed_updates": UPDATES});
            match telegram.call("getUpdates", poll).await {
                // The next poll confirms them, by when their tasks are stored.
                Ok(Value::Array(updates)) => {
                    for update in &updates {
                        self.hear_telegram(update).await;
                        offset = update["update_id"].as_i64().map_or(offset, |id| id + 1);
                    }
                }
                Err(refusal) if refusal.status == Some(401) => return Err(refusal.into()),
                failed => {
                    let why = failed.map_or_else(|it| it.to_string(), |_| "no updates came".into());
                    terminal::warn(&format!("{why}; trying again"));
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                }
            }
        }
    }

    pub(super) async fn hear_telegram(self: &Arc<Self>, update: &Value) -> Option<String> {
        let telegram = self.telegram()?;
        let press = update.get("callback_query");
        let message = &press.unwrap_or(update)["message"];
        let user = press.unwrap_or(message)["from"]["id"].as_i64()?.to_string();
        let chat = message["chat"]["id"].as_i64()?.to_string();
        let topic = message["message_thread_id"].as_i64();
        let topic = topic.filter(|_| message["is_topic_message"] == true);
        let place = Place { topic, ..Place::new(Service::Telegram, chat) };
        let command = match press {
            Some(press) => Command::parse(press["data"].as_str()?)?,
            None => telegram.command_in(message).await?,
        };
        let is_listed = self.admits(Service::Telegram, &user);
        if let Some(press) = press {
            let (gateway, press, place) = (self.clone(), press.clone(), place.clone());
            self.spawn(async move {
                if let Some(telegram) = gateway.telegram() {
                    telegram.acknowledge(&press, &place, is_listed).await;
                }
            });
        }
        if !is_listed {
            // This is how the bot's owner learns their own id.
            if command == Command::Help && place.conversation == user {
                self.tell(place, Message::new(super::report::to_a_stranger(&user), ""));
            }
            return None;
        }
        let bot = telegram.token.split(':').next().map(digest::short)?;
        let key = format!("telegram:{bot}:{}", update["update_id"].as_i64()?);
        self.hear(Incoming { key, place, command, issue: None }).await
    }
}

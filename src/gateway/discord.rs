//! Discord's slash commands and buttons, as signed interactions.

use std::sync::Arc;
use std::time::Duration;

use ed25519_dalek::VerifyingKey;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::api::{self, Api, Refusal};
use super::command::{Command, WORDS, Word};
use super::dispatch::Incoming;
use super::message::{ATTACHED, Interaction, Message, Place, Slot};
use super::settings::as_text;
use super::{Account, Gateway, Service, report, signature, text};
use crate::config::ModelSettings;
use crate::platform::problem::Problem;
use crate::platform::time::now;

const LONGEST_MESSAGE: usize = 2000;
const START_OF_A_FILE: usize = 1500;
/// A minute less than Discord allows, since a call may wait for its turn.
const TOKEN_SECONDS: u64 = 14 * 60;
/// Discord knows an interaction's token only once it has read our answer to it.
const TIME_TO_LEARN_A_TOKEN: Duration = Duration::from_secs(1);

const PING: u64 = 1;
const SLASH_COMMAND: u64 = 2;
const BUTTON: u64 = 3;
const ANSWER_NOW: u64 = 4;
const ANSWER_LATER: u64 = 5;
const UPDATE_MESSAGE: u64 = 7;
const NO_EMBEDS: u64 = 1 << 2;
const FOR_THE_SENDER_ALONE: u64 = 1 << 6;

pub struct Discord {
    pub(super) account: Account,
    pub(super) key: VerifyingKey,
    application: String,
    api: Api,
}

impl Discord {
    pub fn new(account: Account, settings: &ModelSettings) -> Result<Self, Problem> {
        let key = signature::public_key(account.need("public_key")?);
        let key = key.ok_or_else(|| Service::Discord.not_set_up())?;
        let application = account.need("application_id")?.to_owned();
        let agent = concat!("DiscordBot (snapcontext, ", env!("CARGO_PKG_VERSION"), ")");
        let api = Api::new(&account, "https://discord.com/api/v10", agent, settings)?;
        Ok(Self { account, key, application, api })
    }

    /// Replaces the application's slash commands with ours, and returns how many there are.
    pub async fn register_commands(&self) -> Result<usize, Problem> {
        let command = |word: &Word| {
            let name = word.argument.trim_matches(['[', ']']).to_lowercase();
            let required = !word.argument.starts_with('[');
            let option =
                json!({"type": 3, "name": name, "description": name, "required": required});
            let options = Vec::from_iter((!name.is_empty()).then_some(option));
            json!({"name": word.name, "description": word.meaning, "options": options})
        };
        let request =
            self.as_bot(Method::PUT, &format!("/applications/{}/commands", self.application));
        let commands: Value = WORDS.iter().map(command).collect();
        self.api.call(request?.json(&commands), "commands", Duration::ZERO).await?;
        Ok(WORDS.len())
    }

    fn as_bot(&self, method: Method, path: &str) -> Result<RequestBuilder, Problem> {
        let token = self.account.need("bot_token")?;
        Ok(self.api.request(method, path).header("authorization", format!("Bot {token}")))
    }

    /// Through the interaction while that lasts; then as the bot, or through a channel's webhook.
    pub(super) async fn send(
        &self,
        place: &Place,
        slot: Slot<'_>,
        message: &Message,
    ) -> Result<String, Problem> {
        let channel = &place.conversation;
        let interaction = place.interaction.as_ref();
        if let Some(it) = interaction.filter(|it| now().saturating_sub(it.since) < TOKEN_SECONDS) {
            let (method, path) = match slot {
                Slot::First if it.is_deferred => (Method::PATCH, "/messages/@original".to_owned()),
                Slot::Edit(id) => (Method::PATCH, format!("/messages/{id}")),
                _ => (Method::POST, String::new()),
            };
            let path = format!("/webhooks/{}/{}{path}", self.application, it.token);
            let attempt =
                || self.deliver(self.api.request(method.clone(), &path), &it.token, message);
            let mut outcome = attempt().await;
            if outcome.as_ref().is_err_and(|refusal| refusal.status == Some(404)) {
                tokio::time::sleep(TIME_TO_LEARN_A_TOKEN).await;
                outcome = attempt().await;
            }
            match outcome {
                Err(refusal) if matches!(refusal.status, Some(400..500)) => {}
                outcome => return Ok(outcome?),
            }
        }
        let path = format!("/channels/{channel}/messages");
        let request = match (slot, self.account.get("bot_token"), self.account.get("webhook_url")) {
            (Slot::Edit(id), ..) => self.as_bot(Method::PATCH, &format!("{path}/{id}"))?,
            (_, None, Some(url)) => self.api.request(Method::POST, url).query(&[("wait", "true")]),
            _ => self.as_bot(Method::POST, &path)?,
        };
        Ok(self.deliver(request, channel, message).await?)
    }

    async fn deliver(
        &self,
        request: RequestBuilder,
        lane: &str,
        message: &Message,
    ) -> Result<String, Refusal> {
        let button = |(label, command)| {
            let style = if label == "Approve" { 3 } else { 4 };
            json!({"type": 2, "style": style, "label": label, "custom_id": command})
        };
        let content = text::with_block(&message.headline, &message.body);
        let mut payload =
            json!({"content": content, "allowed_mentions": {"parse": []}, "flags": NO_EMBEDS});
        if message.question.is_some() {
            let row: Value = message.buttons().into_iter().map(button).collect();
            payload["components"] = json!([{"type": 1, "components": row}]);
        }
        let request = if text::length(&content) > LONGEST_MESSAGE {
            let start = text::head(&message.body, START_OF_A_FILE);
            let headline = format!("{} {ATTACHED}", message.headline);
            payload["content"] = text::with_block(&headline, start).into();
            payload["attachments"] = json!([{"id": 0, "filename": "output.txt"}]);
            let fields = [("payload_json", payload.to_string())];
            api::with_file(request, &fields, "files[0]", &message.body)
        } else {
            request.json(&payload)
        };
        Ok(as_text(&self.api.call(request, lane, Duration::ZERO).await?["id"]))
    }
}

impl Gateway {
    /// The answer to an interaction, at once, since Discord waits three seconds for it. `None`
    /// when it is malformed.
    pub(super) fn hear_discord(self: &Arc<Self>, interaction: &Value) -> Option<Value> {
        let (kind, data) = (interaction["type"].as_u64()?, &interaction["data"]);
        let said = match kind {
            PING => return Some(json!({"type": PING})),
            // Whatever the options are called, so that commands registered by hand work too.
            SLASH_COMMAND => {
                let options = data["options"].as_array().into_iter().flatten();
                let words: Vec<String> = options.map(|it| as_text(&it["value"])).collect();
                format!("/{} {}", data["name"].as_str()?, words.join(" "))
            }
            BUTTON => as_text(&data["custom_id"]),
            _ => return None,
        };
        let user = interaction.get("member").unwrap_or(interaction)["user"]["id"].as_str()?;
        if !self.admits(Service::Discord, user) {
            let data = json!({
                "content": report::to_a_stranger(user),
                "flags": FOR_THE_SENDER_ALONE,
                "allowed_mentions": {"parse": []},
            });
            return Some(json!({"type": ANSWER_NOW, "data": data}));
        }
        let (token, is_deferred) = (interaction["token"].as_str()?.to_owned(), kind != BUTTON);
        let place = Place {
            interaction: Some(Interaction { token, since: now(), is_deferred }),
            ..Place::new(Service::Discord, as_text(&interaction["channel_id"]))
        };
        let key = format!("discord:{}", interaction["id"].as_str()?);
        let incoming = Incoming { key, place, command: Command::parse(&said)?, issue: None };
        let gateway = self.clone();
        self.spawn(async move { drop(gateway.hear(incoming).await) });
        Some(match is_deferred {
            true => json!({"type": ANSWER_LATER}),
            false => json!({"type": UPDATE_MESSAGE, "data": {"components": []}}),
        })
    }
}

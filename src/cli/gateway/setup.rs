//! Stores and shows a service's settings. Neither uses the network.

use std::io::IsTerminal;

use serde_json::{Value, json};

use crate::cli::common::Common;
use crate::cli::reports::{GatewayReport, Settings};
use crate::config::Home;
use crate::gateway::settings::{as_text, users_in};
use crate::gateway::{Account, Service};
use crate::platform::digest;
use crate::platform::problem::Problem;
use crate::terminal;

#[derive(clap::Args)]
pub struct Shared {
    /// The bot's or account's token; `-` reads it from stdin
    #[arg(long)]
    token: Option<String>,
    /// The gateway's public address; for Discord, a channel's webhook. Empty removes it
    #[arg(long, value_name = "URL")]
    webhook_url: Option<String>,
    /// Obey this user: a login on GitHub, a numeric id elsewhere
    #[arg(long, value_name = "USER")]
    allow: Vec<String>,
    /// Stop obeying this user
    #[arg(long, value_name = "USER")]
    disallow: Vec<String>,
}

pub fn load(service: Service, home: &Home) -> Result<Account, Problem> {
    let account = Account::load(service, home)?;
    account.warnings.iter().for_each(|warning| terminal::warn(warning));
    Ok(account)
}

/// Changes the given keys and no others. It works on a file whose values `load` would refuse.
pub fn save(
    service: Service,
    mut given: Vec<(&'static str, Option<String>)>,
    shared: Shared,
    home: &Home,
    common: &Common,
) -> anyhow::Result<()> {
    let token = match shared.token.as_deref() {
        Some("-") => Some(terminal::read_stdin()?),
        _ => shared.token,
    };
    given.push((if service == Service::Github { "token" } else { "bot_token" }, token));
    given.push(("webhook_url", shared.webhook_url));
    let (added, removed) = (shared.allow.join(","), shared.disallow.join(","));
    let missing = Account::load(service, home).map(|it| it.missing()).unwrap_or_default();
    for (key, value) in given.iter_mut().filter(|it| it.1.is_none() && missing.contains(&it.0)) {
        *value = Some(match *key {
            "webhook_secret" => digest::random(32)?,
            _ => ask_for(service, key, common)?,
        });
    }
    let checked = |key: &str, value: &str| {
        service.check(key, value).map_err(|wanted| {
            Problem::usage(format!("\"{key}\" must be {wanted}; nothing was saved"))
                .hint("docs/gateways.md says where to find each value")
        })
    };
    checked("allowed_users", &added)?;
    home.update_config(|stored| {
        let section = stored.entry(service.word()).or_insert(Value::Null);
        let mut entries = section.as_object().cloned().unwrap_or_default();
        for (key, value) in given {
            match value.map(|value| checked(key, &value)).transpose()? {
                Some(value) if value.is_empty() => drop(entries.shift_remove(key)),
                Some(value) => drop(entries.insert(key.to_owned(), value.into())),
                None => {}
            }
        }
        let listed = entries.get("allowed_users").map(as_text).unwrap_or_default();
        let mut users: Vec<&str> = Vec::new();
        for user in users_in(&listed).chain(users_in(&added)) {
            let is_it = |other: &str| other.eq_ignore_ascii_case(user);
            if !users.iter().copied().any(is_it) && !users_in(&removed).any(is_it) {
                users.push(user);
            }
        }
        entries.insert("allowed_users".into(), json!(users));
        *section = entries.into();
        Ok(())
    })?;
    show(&load(service, home)?, common);
    terminal::progress(match service {
        Service::Discord => {
            "Next: `snapcontext discord register-commands`, then `snapcontext gateway` in your \
             project. Give Discord https://YOUR-HOST/webhook/discord as the Interactions Endpoint URL."
        }
        Service::Telegram => {
            "Next: `snapcontext gateway` in your project. The bot answers /start with your user id."
        }
        Service::Github => {
            "Next, in your project: `snapcontext github register-webhook`, then `snapcontext gateway`."
        }
    });
    Ok(())
}

fn ask_for(service: Service, key: &str, common: &Common) -> Result<String, Problem> {
    let prompt = format!("{service} {}: ", key.replace('_', " "));
    let answer = match std::io::stdin().is_terminal() && !common.auto {
        true if service.is_secret(key) => rpassword::prompt_password(prompt).ok(),
        true => terminal::Terminal::ask_line(&prompt),
        false => None,
    };
    answer.filter(|answer| !answer.trim().is_empty()).ok_or_else(|| {
        Problem::usage(format!("{service} needs its \"{key}\"; nothing was saved"))
            .hint(format!("`snapcontext {} setup --help` lists the flags", service.word()))
    })
}

pub fn show(account: &Account, common: &Common) {
    let (service, missing) = (account.service, account.missing());
    let mut text = match missing.is_empty() {
        true => format!("{service} is set up.\n"),
        false => format!("{service} is not set up: it lacks {}.\n", missing.join(" and ")),
    };
    let mut settings = Settings::default();
    for key in service.keys() {
        if let Some((value, source)) = account.get(key).zip(account.source(key)) {
            let value = if service.is_secret(key) { "(set)" } else { value };
            text.push_str(&format!("  {key} = {value}  ({source})\n"));
            settings.add(key, value.into(), source);
        }
    }
    let report = GatewayReport::Account {
        service,
        configured: missing.is_empty(),
        missing: &missing,
        allowed_users: account.users().collect(),
        settings,
    };
    common.show(&report, &text);
    account.caution().inspect(|caution| terminal::warn(caution));
}

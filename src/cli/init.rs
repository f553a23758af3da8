//! `snapcontext init`: picks a provider, tests its key and stores both. Answers may be piped in.

use std::fs;
use std::io::{self, IsTerminal};

use anyhow::Context;
use serde_json::{Map, Value};

use super::common::{self, Common};
use super::doctor::Check;
use super::flags::{Flags, ForInit};
use super::reports::InitReport;
use crate::config::{self, Home, Layer, ModelSettings, Project};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::provider::{self, PROVIDERS, Provider};
use crate::{platform, terminal};

#[derive(clap::Args, Default)]
pub struct Args {
    #[command(flatten)]
    choice: Flags<ForInit>,
    /// The server's address, when it is not the provider's usual one
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Draft CLAUDE.md instead, as `memory init` does
    #[arg(long, conflicts_with_all = ["provider", "model", "base_url"])]
    memory: bool,
    /// Show the tour instead, as `demo` does
    #[arg(long, conflicts_with_all = ["provider", "model", "base_url", "memory"])]
    tutorial: bool,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<Exit> {
    if args.tutorial {
        return super::demo::run(common);
    }
    if args.memory {
        return super::memory::run(super::memory::Args::init(), common);
    }
    let project = common.project(Layer::default())?;
    let mut settings = project.settings.model.clone();
    settings.typed_url = args.base_url;
    let questions = Questions { silent: common.auto && io::stdin().is_terminal() };
    let choice = args.choice.layer();
    let provider = match choice.text("provider") {
        Some(name) => Provider::named(name).map_err(Problem::from)?,
        None => questions.provider(&settings)?,
    };
    let takes_a_key = provider.is_hosted()
        && !ModelSettings::key_variables(provider.name).is_empty()
        && settings.key_command(provider.name).is_none();
    let typed_key = if takes_a_key { questions.key(provider, &settings)? } else { None };
    let is_kept =
        settings.provider.as_deref().map(config::provider_name).as_deref() == Some(provider.name);
    let current = settings.model.take().filter(|_| is_kept);
    settings.model = match choice.text("model") {
        Some(model) => Some(model.to_owned()),
        None => {
            let default = current.as_deref().or(provider.default_model);
            let default = default.unwrap_or("one that the server has");
            questions.line(&format!("Model [{default}]: "))?.or(current)
        }
    };
    settings.provider = Some(provider.name.to_owned());
    settings.typed_key = typed_key;
    if provider.name == "azure" && provider::configured_url(provider, &settings).is_none() {
        settings.typed_url = questions.line("Endpoint or target URI: ")?;
    }

    terminal::progress(&format!("Testing {}…", provider.title));
    let verified = common::block_on(provider::verify(&settings))?.map_err(Problem::from);
    let info = verified.context("nothing was saved")?;
    save(&project.home, provider, &settings)?;

    let key = settings.api_key(provider.name).map(|key| key.value);
    settings.typed_key = None;
    let used = settings.api_key(provider.name).filter(|used| Some(&used.value) != key.as_ref());
    if let Some(used) = used.filter(|used| std::env::var_os(&used.source).is_some()) {
        terminal::warn(&format!(
            "{} holds another key, which wins over the saved one",
            used.source
        ));
    }
    let file = project.home.config_file().display().to_string();
    let text = format!(
        "{} works. Saved to {file}.\nNext, in a project: snapcontext \"fix the bug\" --test-loop",
        info.model
    );
    common.show(
        &InitReport { ok: true, provider: &info.provider, model: &info.model, file: &file },
        &text,
    );
    Ok(Exit::Done)
}

struct Questions {
    /// Every question takes its default.
    silent: bool,
}

impl Questions {
    /// None for an empty answer, and at the end of input.
    fn line(&self, prompt: &str) -> io::Result<Option<String>> {
        if self.silent {
            return Ok(None);
        }
        if io::stdin().is_terminal() {
            let answer = terminal::Terminal::ask_line(prompt);
            return answer
                .map(|answer| filled(&answer))
                .ok_or_else(|| io::Error::other("cancelled"));
        }
        terminal::progress(prompt);
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        Ok(filled(&answer))
    }

    fn provider(&self, settings: &ModelSettings) -> anyhow::Result<&'static Provider> {
        let ollama = common::block_on(provider::running_ollama(settings))?;
        for (number, provider) in (1..).zip(PROVIDERS) {
            let remark = match (settings.api_key(provider.name), &ollama) {
                (Some(key), _) => format!(" (key found in {})", key.source),
                (None, Some(_)) if provider.name == "ollama" => " (running)".to_owned(),
                (None, _) => String::new(),
            };
            terminal::progress(&format!("{number}. {}{remark}", provider.name));
        }
        let default = provider::intended(settings).map(|provider| provider.name);
        let default = default.or(ollama.map(|_| "ollama"));
        let prompt = default.map_or("Provider: ".into(), |name| format!("Provider [{name}]: "));
        let answer = self.line(&prompt)?;
        let answer = answer.as_deref().or(default).ok_or_else(|| {
            Problem::usage("no provider was chosen")
                .hint("answer with a number or a name, or add --provider NAME")
        })?;
        let numbered = answer.parse().ok().and_then(|n: usize| PROVIDERS.get(n.checked_sub(1)?));
        // The answer is not quoted back, in case it was a key.
        numbered.or(Provider::named(answer).ok()).ok_or_else(|| {
            let hint = "answer with a number or a name from the list";
            Problem::usage("that is not one of the providers").hint(hint).into()
        })
    }

    fn key(&self, provider: &Provider, settings: &ModelSettings) -> io::Result<Option<String>> {
        let prompt = match settings.api_key(provider.name) {
            Some(key) => format!("API key [the one in {}]: ", key.source),
            None if provider.is_a_cloud() => {
                format!("API key [none: sign in to {}]: ", provider.title)
            }
            None => format!("API key for {}: ", provider.title),
        };
        if !self.silent && io::stdin().is_terminal() {
            return rpassword::prompt_password(prompt).map(|key| filled(&key));
        }
        self.line(&prompt)
    }
}

fn filled(answer: &str) -> Option<String> {
    Some(answer.trim().trim_start_matches('\u{feff}').to_owned()).filter(|text| !text.is_empty())
}

/// Changes this provider's entries and nothing else.
fn save(home: &Home, provider: &Provider, settings: &ModelSettings) -> Result<(), Problem> {
    home.update_config(|stored| {
        stored.insert("provider".into(), provider.name.into());
        // With no model saved, the default moves on with new versions.
        match &settings.model {
            Some(model) => stored.insert("model".into(), model.as_str().into()),
            None => stored.shift_remove("model"),
        };
        // An Entra token ends within hours, and would then stand in the way of the sign-in.
        let lasts = |key: &config::ApiKey| key.source != "AZURE_OPENAI_AD_TOKEN";
        if let Some(key) = settings.api_key(provider.name).filter(lasts) {
            set_entry(stored, "api_keys", provider, key.value);
        }
        // The key was tested at this address. Without it, the key would later go to the vendor's.
        if let Some((url, source)) = provider::configured_url(provider, settings) {
            terminal::progress(&format!("The address in {source} is saved too."));
            set_entry(stored, "base_urls", provider, url.trim().to_owned());
        }
        Ok(())
    })
}

fn set_entry(stored: &mut Map<String, Value>, table: &str, provider: &Provider, value: String) {
    let table = stored.entry(table).or_insert(Value::Null);
    let mut entries = table.as_object().cloned().unwrap_or_default();
    entries.retain(|name, _| config::provider_name(name) != provider.name);
    entries.insert(provider.name.into(), value.into());
    *table = entries.into();
}

pub async fn doctor_checks(project: &Project) -> Vec<Check> {
    const NAME: &str = "model";
    let settings = &project.settings.model;
    let mut checks = vec![match provider::verify(settings).await.map_err(Problem::from) {
        Ok(info) => {
            let key = settings.api_key(&info.provider);
            let key = match (key, settings.key_command(&info.provider)) {
                (Some(key), _) => format!(", with the key in {}", key.source),
                (None, Some(_)) => ", with the key from api_key_command".to_owned(),
                (None, None) => String::new(),
            };
            let price = info.price.map(|price| {
                let config::Rates { input, output, .. } = price.rates;
                format!("; ${input} in and ${output} out per million tokens")
            });
            let price = price.unwrap_or_default();
            Check::ok(NAME, format!("{}/{} is ready{key}{price}", info.provider, info.model))
        }
        Err(problem) => Check::failed(NAME, problem.message, problem.hint.unwrap_or_default()),
    }];
    let file = project.home.config_file();
    if !settings.api_keys.is_empty()
        && fs::metadata(&file).is_ok_and(|found| platform::permits(&found, 0o044))
    {
        let detail = format!("other users can read the keys in {}", file.display());
        checks.push(Check::warning("key file", detail, format!("chmod 600 {}", file.display())));
    }
    checks
}

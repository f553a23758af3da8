//! Where a provider is, and the key that belongs to that address.

use std::env;
use std::net::IpAddr;

use reqwest::Url;

use super::cloud::{Cloud, azure};
use super::dialect::Dialect;
use super::{Provider, ProviderError};
use crate::config::{ApiKey, ModelSettings, OpenAiApi};

#[derive(Clone)]
pub(super) struct Endpoint {
    pub provider: &'static Provider,
    pub dialect: Dialect,
    pub base: Url,
    /// The variable or setting that gave the address, unless it is the provider's usual one.
    pub base_source: Option<String>,
    pub key: Option<ApiKey>,
    pub key_command: Option<String>,
    pub cloud: Option<Cloud>,
    /// The server may have either of OpenAI's two APIs, and the user has not said which.
    pub may_switch_api: bool,
}

impl Endpoint {
    pub fn resolve(
        provider: &'static Provider,
        settings: &ModelSettings,
    ) -> Result<Self, ProviderError> {
        let mut cloud = Cloud::regional(provider, settings)?;
        let (written, base_source) = match configured_url(provider, settings) {
            Some((url, source)) => (url, Some(source)),
            None if provider.name == "azure" => azure::named_resource()?,
            None => {
                (cloud.as_ref().and_then(Cloud::usual_url).unwrap_or(usual_url(provider)), None)
            }
        };
        let mut base = parse_base(provider, &written).ok_or_else(|| {
            ProviderError::settings(
                format!("{} is not an http or https URL", base_source.as_deref().unwrap_or("it")),
                format!("write it like {}", provider.base_url),
            )
        })?;
        let key = settings.api_key(provider.name);
        if let Some(key) = &key
            && !key.value.bytes().all(|byte| byte.is_ascii_graphic())
        {
            return Err(ProviderError::settings(
                format!("{} holds a space, line break or other character no key has", key.source),
                "copy the key again, with nothing else",
            ));
        }
        if provider.name == "azure" || (provider.name == "openai" && azure::is_azure(&base)) {
            cloud = Some(Cloud::Azure(azure::Address::take_from(&mut base)));
        }
        Ok(Self {
            provider,
            dialect: provider.dialect,
            base,
            base_source,
            key,
            key_command: settings.key_command(provider.name).map(str::to_owned),
            cloud,
            may_switch_api: false,
        })
    }

    /// Fails where the settings rule this endpoint out, or it is sure to want a key and has none.
    pub fn check(&self, settings: &ModelSettings) -> Result<(), ProviderError> {
        if settings.local && !self.is_local() {
            return Err(ProviderError::settings(
                format!("--local rules out {}, which is a hosted service", self.title()),
                "drop --local, or use --provider ollama",
            ));
        }
        let Provider { name, title, .. } = self.provider;
        let has_credentials =
            self.key.is_some() || self.key_command.is_some() || self.cloud.is_some();
        if self.provider.is_hosted() && self.is_usual() && !has_credentials {
            let variables = ModelSettings::key_variables(name).join(" or ");
            return Err(ProviderError::settings(
                format!("there is no API key for {title}: {variables} is unset or empty"),
                "set it, or run `snapcontext init`",
            ));
        }
        Ok(())
    }

    /// The cloud whose own sign-in is used. Only a provider that was chosen as a cloud has one.
    pub fn signs_in_to(&self) -> Option<&Cloud> {
        let has_key = self.key.is_some() || self.key_command.is_some();
        self.cloud.as_ref().filter(|_| self.provider.is_a_cloud() && !has_key)
    }

    /// The model of a hosted service: the `named` one, the address's own, or the default.
    /// Also takes up the dialect that it speaks here.
    pub fn choose_model(&mut self, named: Option<&str>, settings: &ModelSettings) -> String {
        let named = named.or(match &self.cloud {
            Some(Cloud::Azure(address)) => address.deployment.as_deref(),
            _ => None,
        });
        let model = named.or(self.provider.default_model).unwrap_or_default().to_owned();
        let is_claude = model.to_lowercase().contains("claude") || model.starts_with("arn:");
        if self.cloud.is_some() && is_claude {
            self.dialect = Dialect::Anthropic;
        } else if matches!(self.provider.name, "openai" | "azure" | "bedrock") {
            // A server of one's own may ignore the name, which is then only our default.
            let is_meant = named.is_some() || !self.is_local() || self.cloud.is_some();
            let is_openai = self.provider.name == "openai" && self.is_usual();
            self.may_switch_api = settings.openai_api.is_none() && !is_openai;
            self.dialect = match settings.openai_api {
                Some(OpenAiApi::Responses) => Dialect::Responses,
                None if is_openai || (is_meant && needs_responses(&model)) => Dialect::Responses,
                Some(OpenAiApi::Chat) | None => Dialect::Chat,
            };
        }
        model
    }

    /// The vendor's own service, as opposed to a gateway or a look-alike.
    pub fn is_usual(&self) -> bool {
        let usual = self.cloud.as_ref().and_then(Cloud::usual_url);
        let usual = Url::parse(usual.as_deref().unwrap_or(self.provider.base_url));
        usual.is_ok_and(|usual| usual.origin() == self.base.origin())
    }

    pub fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path().trim_end_matches('/')));
        url
    }

    /// The address without any password or query that it may carry.
    pub fn address(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    /// What to call the server in a message.
    pub fn title(&self) -> String {
        if self.provider.is_hosted() && !self.is_usual() {
            format!("the server at {}", self.address())
        } else {
            self.provider.title.to_owned()
        }
    }

    pub fn is_loopback(&self) -> bool {
        match self.ip() {
            Some(ip) => ip.is_loopback(),
            None => self.host() == "localhost" || self.host().ends_with(".localhost"),
        }
    }

    /// On this machine or a private network.
    pub fn is_local(&self) -> bool {
        let host = self.host();
        let private_name = [".local", ".lan", ".internal", ".home.arpa"];
        self.is_loopback()
            || match self.ip() {
                Some(IpAddr::V4(ip)) => {
                    // 100.64.0.0/10 is where mesh VPNs put a user's own machines.
                    ip.is_private() || (ip.octets()[0] == 100 && ip.octets()[1] & 0xc0 == 64)
                }
                Some(IpAddr::V6(ip)) => ip.is_unique_local(),
                None => !host.contains('.') || private_name.iter().any(|end| host.ends_with(end)),
            }
    }

    fn host(&self) -> &str {
        self.base.host_str().unwrap_or_default()
    }

    fn ip(&self) -> Option<IpAddr> {
        self.host().trim_matches(['[', ']']).parse().ok()
    }
}

/// From GPT-5 on, OpenAI's models lose their reasoning or their tools on chat completions.
fn needs_responses(model: &str) -> bool {
    let model = model.to_lowercase();
    let generation = model.split_once("gpt-").and_then(|(_, rest)| rest.split(['-', '.']).next());
    // Azure spells GPT-3.5 `gpt-35`.
    generation.and_then(|it| it.parse::<u8>().ok()).is_some_and(|it| (5..35).contains(&it))
}

/// llama.cpp's own variable moves its server to another port, and so moves where we look.
fn usual_url(provider: &Provider) -> String {
    match env::var("LLAMA_ARG_PORT").ok().and_then(|port| port.trim().parse::<u16>().ok()) {
        Some(port) if matches!(provider.name, "llamacpp" | "xpu") => {
            format!("http://127.0.0.1:{port}/v1")
        }
        _ => provider.base_url.to_owned(),
    }
}

/// The address that the user gave for a provider, and where they gave it.
pub fn configured_url(provider: &Provider, settings: &ModelSettings) -> Option<(String, String)> {
    let variables = provider.url_variables.iter();
    let stored = settings
        .base_url(provider.name)
        .map(|url| (url.to_owned(), format!("base_urls.{} in config.json", provider.name)));
    let is_chosen = settings.provider.as_deref() == Some(provider.name);
    let typed = settings.typed_url.clone().filter(|_| is_chosen);
    typed
        .map(|url| (url, "--base-url".to_owned()))
        .into_iter()
        .chain(variables.filter_map(|name| Some((env::var(name).ok()?, (*name).to_owned()))))
        .chain(stored)
        .find(|(url, _)| !url.trim().is_empty())
}

/// Reads an address as the provider's own client does, and forgives the usual slips.
fn parse_base(provider: &Provider, written: &str) -> Option<Url> {
    let written = written.trim();
    let mut url = if written.contains("://") {
        Url::parse(written).ok()?
    } else if provider.dialect == Dialect::Ollama {
        let host = if written.starts_with(':') { "127.0.0.1" } else { "" };
        let mut url = Url::parse(&format!("http://{host}{written}")).ok()?;
        if url.port().is_none() && !written.trim_end_matches('/').ends_with(":80") {
            url.set_port(Some(11434)).ok()?;
        }
        url
    } else {
        return None;
    };
    if !matches!(url.scheme(), "http" | "https") {
        return None;
    }
    // OLLAMA_HOST also tells the server where to listen, so it is often "every address".
    if matches!(url.host_str()?, "0.0.0.0" | "[::]") {
        url.set_host(Some("127.0.0.1")).ok()?;
    }
    let path = url.path().trim_end_matches('/').trim_end_matches("/chat/completions");
    let path = match provider.name {
        "anthropic" | "ollama" => path.trim_end_matches("/v1/messages").trim_end_matches("/v1"),
        "openai" if !azure::is_azure(&url) => path.trim_end_matches("/responses"),
        "vertex" => path.trim_end_matches("/v1").trim_end_matches("/v1beta1"),
        "groq" if path.is_empty() => "/openai/v1",
        "llamacpp" | "lmstudio" | "vllm" | "xpu" if path.is_empty() => "/v1",
        _ => path,
    }
    .to_owned();
    url.set_path(&path);
    Some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(provider: &str, written: &str, expected: Option<&str>) {
        let url = parse_base(Provider::named(provider).unwrap(), written);
        assert_eq!(url.as_ref().map(Url::as_str), expected);
    }

    #[test]
    fn addresses_are_read_as_people_write_them() {
        check("ollama", "0.0.0.0", Some("http://127.0.0.1:11434/"));
        check("ollama", ":9000", Some("http://127.0.0.1:9000/"));
        check("ollama", "box:80", Some("http://box/"));
        check("ollama", "https://box.example/v1/\n", Some("https://box.example/"));
        check("anthropic", "https://gate.example/x/v1", Some("https://gate.example/x"));
        check("groq", "https://gate.example", Some("https://gate.example/openai/v1"));
        check("openai", "http://box/v1/chat/completions", Some("http://box/v1"));
        check("openai", "http://box/v1/responses", Some("http://box/v1"));
        check("openai", "box:8000/v1", None);
        check("openai", "ftp://box/v1", None);
    }
}

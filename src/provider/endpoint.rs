//! Where a provider is, and the key that belongs to that address.

use std::env;
use std::net::IpAddr;

use reqwest::Url;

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
}

impl Endpoint {
    pub fn resolve(
        provider: &'static Provider,
        settings: &ModelSettings,
    ) -> Result<Self, ProviderError> {
        let (written, base_source) = match configured_url(provider, settings) {
            Some((url, source)) => (url, Some(source)),
            None => (usual_url(provider), None),
        };
        let base = parse_base(provider, &written).ok_or_else(|| {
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
        let mut endpoint = Self { provider, dialect: provider.dialect, base, base_source, key };
        if provider.name == "openai" {
            endpoint.dialect = match settings.openai_api {
                Some(OpenAiApi::Responses) => Dialect::Responses,
                None if endpoint.is_usual() => Dialect::Responses,
                Some(OpenAiApi::Chat) | None => Dialect::Chat,
            };
        }
        Ok(endpoint)
    }

    /// The vendor's own service, as opposed to a gateway or a look-alike.
    pub fn is_usual(&self) -> bool {
        Url::parse(self.provider.base_url).is_ok_and(|usual| usual.origin() == self.base.origin())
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
        "anthropic" | "ollama" => path.trim_end_matches("/v1"),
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
        check("openai", "box:8000/v1", None);
        check("openai", "ftp://box/v1", None);
    }
}

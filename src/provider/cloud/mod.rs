//! Amazon Bedrock, Google Vertex AI and Azure. Each serves the makers' own dialects, at its own
//! paths and behind its own sign-in.

pub mod aws;
pub mod azure;
pub mod event_stream;
mod google;
pub mod sigv4;

use reqwest::Url;
use serde_json::Value;

use super::credentials::{Credential, SignInError};
use super::dialect::{ANTHROPIC_VERSION, Dialect};
use super::endpoint::Endpoint;
use super::json::remove;
use super::{Provider, ProviderError};
use crate::config::ModelSettings;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Cloud {
    Bedrock { region: String },
    Vertex { project: String, location: String },
    Azure(azure::Address),
}

impl Cloud {
    /// Bedrock and Vertex, whose address follows from a region. Azure's is always the user's own.
    pub fn regional(
        provider: &Provider,
        settings: &ModelSettings,
    ) -> Result<Option<Self>, ProviderError> {
        Ok(match provider.name {
            "bedrock" => Some(Self::Bedrock { region: host_label(aws::region(settings)?)? }),
            "vertex" => Some(Self::Vertex {
                project: google::project(settings)?,
                location: host_label(google::location(settings))?,
            }),
            _ => None,
        })
    }

    pub fn usual_url(&self) -> Option<String> {
        Some(match self {
            Self::Bedrock { region } => format!("https://bedrock-runtime.{region}.amazonaws.com"),
            Self::Vertex { location, .. } => match location.as_str() {
                "global" => "https://aiplatform.googleapis.com".to_owned(),
                "us" | "eu" => format!("https://aiplatform.{location}.rep.googleapis.com"),
                _ => format!("https://{location}-aiplatform.googleapis.com"),
            },
            Self::Azure(_) => return None,
        })
    }

    /// Where a request for a reply goes.
    pub fn url(&self, endpoint: &Endpoint, model: &str) -> Url {
        let path = match (self, endpoint.dialect) {
            (Self::Azure(address), _) => return address.url(endpoint, model),
            (Self::Bedrock { .. }, Dialect::Anthropic) => {
                // An ARN holds a slash.
                format!("model/{}/invoke-with-response-stream", model.replace('/', "%2F"))
            }
            (Self::Bedrock { .. }, Dialect::Responses) => "openai/v1/responses".to_owned(),
            (Self::Bedrock { .. }, _) => "openai/v1/chat/completions".to_owned(),
            (Self::Vertex { project, location }, dialect) => {
                let publishers = format!("projects/{project}/locations/{location}/publishers");
                if dialect == Dialect::Anthropic {
                    format!("v1/{publishers}/anthropic/models/{model}:streamRawPredict")
                } else {
                    format!("v1beta1/{publishers}/google/models/{model}:streamGenerateContent")
                }
            }
        };
        let mut url = endpoint.url(&path);
        if endpoint.dialect == Dialect::Gemini {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        url
    }

    /// The body as this cloud wants it, where that differs from the maker's.
    pub fn wrap(&self, dialect: Dialect, body: &Value) -> Option<Value> {
        if dialect != Dialect::Anthropic || matches!(self, Self::Azure(_)) {
            return None;
        }
        let mut body = body.clone();
        remove(&mut body, "/model");
        if matches!(self, Self::Bedrock { .. }) {
            remove(&mut body, "/stream");
        }
        body["anthropic_version"] = ANTHROPIC_VERSION.into();
        Some(body)
    }

    pub async fn sign_in(&self, settings: &ModelSettings) -> Result<Credential, SignInError> {
        match self {
            Self::Bedrock { region } => aws::sign_in(region, settings).await,
            Self::Vertex { .. } => google::sign_in(settings).await,
            Self::Azure(_) => azure::sign_in(settings).await,
        }
    }

    pub fn sign_in_hint(&self) -> &'static str {
        match self {
            Self::Bedrock { .. } => {
                "set AWS_BEARER_TOKEN_BEDROCK or AWS_PROFILE, or run `aws sso login`"
            }
            Self::Vertex { .. } => {
                "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS"
            }
            Self::Azure(_) => "set AZURE_OPENAI_API_KEY, or run `az login`",
        }
    }
}

/// A region becomes part of a host's name, and must not be able to lead to another host.
fn host_label(region: String) -> Result<String, ProviderError> {
    if !region.is_empty() && region.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-') {
        return Ok(region);
    }
    let hint = "write it like us-east-1 or europe-west4";
    Err(ProviderError::settings(format!("{region:?} is not the name of a region"), hint))
}

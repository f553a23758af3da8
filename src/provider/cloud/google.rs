//! Google's Application Default Credentials, and the project and location to use them in.

use std::path::PathBuf;
use std::{env, fs};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use crate::config::ModelSettings;
use crate::platform::time;
use crate::provider::ProviderError;
use crate::provider::credentials::{
    Credential, Secret, SignInError, fetch, metadata_client, output_of, token_client, tool,
    variable,
};
use crate::provider::json::Lookup;

const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
/// `gcloud` does not say how long its token lasts.
const GCLOUD_SECONDS: u64 = 600;

pub fn location(settings: &ModelSettings) -> String {
    let named = variable("GOOGLE_CLOUD_LOCATION").or_else(|| variable("CLOUD_ML_REGION"));
    named.or(settings.vertex_location.clone()).unwrap_or_else(|| "global".to_owned())
}

pub fn project(settings: &ModelSettings) -> Result<String, ProviderError> {
    let of_file = || {
        let file = credentials_file().ok()??;
        file["project_id"].as_str().or(file["quota_project_id"].as_str()).map(str::to_owned)
    };
    let named =
        variable("GOOGLE_CLOUD_PROJECT").or_else(|| variable("ANTHROPIC_VERTEX_PROJECT_ID"));
    named.or(settings.vertex_project.clone()).or_else(of_file).ok_or_else(|| {
        let hint = "set GOOGLE_CLOUD_PROJECT, or vertex_project in config.json";
        ProviderError::settings("Vertex AI needs a Google Cloud project", hint)
    })
}

pub async fn sign_in(settings: &ModelSettings) -> Result<Credential, SignInError> {
    let quota_project = variable("GOOGLE_CLOUD_QUOTA_PROJECT");
    let Some(file) = credentials_file()? else {
        return from_machine(quota_project, settings).await;
    };
    let quota_project = quota_project.or(file["quota_project_id"].as_str().map(str::to_owned));
    let url = file["token_uri"].as_str().unwrap_or(TOKEN_URL);
    let request = token_client(settings)?.post(url);
    let request = match file.text("/type") {
        "service_account" => request.form(&[
            ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
            ("assertion", &assertion(&file)?),
        ]),
        "authorized_user" => request.form(&[
            ("grant_type", "refresh_token"),
            ("client_id", file.text("/client_id")),
            ("client_secret", file.text("/client_secret")),
            ("refresh_token", file.text("/refresh_token")),
        ]),
        // Federated and impersonated accounts.
        kind => {
            let missing =
                format!("credentials of type {kind:?} need gcloud, which is not installed");
            let command = tool("gcloud", &["auth", "application-default", "print-access-token"]);
            let value =
                output_of(command.ok_or_else(|| SignInError::new(missing))?, "gcloud").await?;
            let secret = Secret::Token { value, quota_project };
            return Ok(Credential { secret, expires: Some(time::now() + GCLOUD_SECONDS) });
        }
    };
    Credential::from_oauth(&fetch(request, "Google's token service").await?, quota_project)
}

fn credentials_file() -> Result<Option<Value>, SignInError> {
    let of_gcloud = || {
        let usual = if cfg!(windows) {
            variable("APPDATA").map(PathBuf::from)
        } else {
            env::home_dir().map(|home| home.join(".config"))
        };
        let folder = variable("CLOUDSDK_CONFIG").map(PathBuf::from);
        let folder = folder.or(usual.map(|folder| folder.join("gcloud")))?;
        Some(folder.join("application_default_credentials.json")).filter(|path| path.exists())
    };
    let named = variable("GOOGLE_APPLICATION_CREDENTIALS").map(PathBuf::from);
    let Some(path) = named.or_else(of_gcloud) else { return Ok(None) };
    let unreadable =
        |why: String| SignInError::new(format!("cannot read {}: {why}", path.display()));
    let bytes = fs::read(&path).map_err(|error| unreadable(error.to_string()))?;
    serde_json::from_slice(&bytes).map(Some).map_err(|error| unreadable(error.to_string()))
}

/// A service account's signed request for a token.
fn assertion(account: &Value) -> Result<String, SignInError> {
    let now = time::now();
    let header = json!({"typ": "JWT", "alg": "RS256", "kid": account["private_key_id"]});
    let claims = json!({"iat": now, "exp": now + 3600, "iss": account["client_email"],
        "aud": TOKEN_URL, "scope": SCOPE});
    let text = [header, claims].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string())).join(".");
    let signature = sign(account.text("/private_key"), &text)
        .ok_or_else(|| SignInError::new("the service account's private_key is no RSA key"))?;
    Ok(format!("{text}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}

fn sign(pem: &str, text: &str) -> Option<Vec<u8>> {
    let body: String = pem.lines().map(str::trim).filter(|it| !it.starts_with("-----")).collect();
    let der = BASE64_STANDARD.decode(body).ok()?;
    let key = RsaKeyPair::from_pkcs8(&der).or_else(|_| RsaKeyPair::from_der(&der)).ok()?;
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), text.as_bytes(), &mut signature).ok()?;
    Some(signature)
}

async fn from_machine(
    quota_project: Option<String>,
    settings: &ModelSettings,
) -> Result<Credential, SignInError> {
    let none = "no Google credentials were found";
    if variable("NO_GCE_CHECK").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Err(SignInError::new(none));
    }
    let host = variable("GCE_METADATA_HOST");
    let host = host.as_deref().unwrap_or("metadata.google.internal");
    let url = format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/token");
    let request = metadata_client(settings)?.get(url).header("metadata-flavor", "Google");
    let answer = fetch(request, "Google's metadata service")
        .await
        .map_err(|error| SignInError { message: format!("{none}; {}", error.message), ..error })?;
    Credential::from_oauth(&answer, quota_project)
}

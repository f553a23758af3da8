//! Azure's addresses, in each form that its portal shows, and its Entra sign-in.

use reqwest::Url;

use crate::config::ModelSettings;
use crate::provider::ProviderError;
use crate::provider::credentials::{
    Credential, SignInError, fetch, metadata_client, output_of, read_token_file, token_client,
    tool, variable,
};
use crate::provider::dialect::Dialect;
use crate::provider::endpoint::Endpoint;

const RESOURCE: &str = "https://cognitiveservices.azure.com";
const HOSTS: [&str; 4] = [
    ".openai.azure.com",
    ".cognitiveservices.azure.com",
    ".services.ai.azure.com",
    ".openai.azure.us",
];
/// The first dated version that has the Responses API.
const RESPONSES_SINCE: &str = "2025-03";

/// What a pasted address says besides where the resource is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Address {
    pub deployment: Option<String>,
    /// A dated `api-version`. Without one, the `v1` API is used.
    version: Option<String>,
}

/// Whether an address that was given for OpenAI is one of Azure's.
pub fn is_azure(url: &Url) -> bool {
    let has_version = url.query_pairs().any(|(name, _)| name == "api-version");
    is_azures_host(url) || (has_version && format!("{}/", url.path()).contains("/openai/"))
}

/// The address of the resource that Anthropic's SDK would use, and the variable that names it.
pub fn named_resource() -> Result<(String, Option<String>), ProviderError> {
    const SOURCE: &str = "ANTHROPIC_FOUNDRY_RESOURCE";
    let name = variable(SOURCE).and_then(|name| super::host_label(name).ok()).ok_or_else(|| {
        ProviderError::settings(
            "Azure needs the address of your resource",
            "set AZURE_OPENAI_ENDPOINT to its endpoint, or to a deployment's target URI",
        )
    })?;
    Ok((format!("https://{name}.services.ai.azure.com"), Some(SOURCE.to_owned())))
}

fn is_azures_host(url: &Url) -> bool {
    url.host_str().is_some_and(|host| HOSTS.iter().any(|end| host.ends_with(end)))
}

impl Address {
    /// Cuts `url` down to the resource, or to the gateway in front of it.
    pub fn take_from(url: &mut Url) -> Self {
        let pasted = url.query_pairs().find(|(name, _)| name == "api-version");
        let path = format!("{}/", url.path().trim_end_matches('/'));
        let of_variable =
            || variable("OPENAI_API_VERSION").filter(|_| !path.contains("/openai/v1/"));
        let version = pasted.map(|(_, version)| version.into_owned()).or_else(of_variable);
        let deployment = path.split_once("/deployments/").and_then(|it| it.1.split('/').next());
        let end = path.rfind("/openai/").or(path.rfind("/anthropic/")).unwrap_or(path.len());
        url.set_path(if is_azures_host(url) { "" } else { &path[..end] });
        url.set_query(None);
        Self {
            deployment: deployment.filter(|name| !name.is_empty()).map(str::to_owned),
            version: version.filter(|it| it.starts_with(|c: char| c.is_ascii_digit())),
        }
    }

    pub fn url(&self, endpoint: &Endpoint, model: &str) -> Url {
        let (path, version) = self.path(endpoint.dialect, model);
        let mut url = endpoint.url(&path);
        if let Some(version) = version {
            url.query_pairs_mut().append_pair("api-version", version);
        }
        url
    }

    fn path(&self, dialect: Dialect, model: &str) -> (String, Option<&str>) {
        match (dialect, self.version.as_deref()) {
            (Dialect::Anthropic, _) => ("anthropic/v1/messages".into(), None),
            (Dialect::Responses, Some(version)) if version >= RESPONSES_SINCE => {
                ("openai/responses".into(), Some(version))
            }
            (Dialect::Responses, _) => ("openai/v1/responses".into(), None),
            (_, None) => ("openai/v1/chat/completions".into(), None),
            (_, version) => (format!("openai/deployments/{model}/chat/completions"), version),
        }
    }
}

/// An application's secret or federated token, else `az login`, else the machine's own identity.
pub async fn sign_in(settings: &ModelSettings) -> Result<Credential, SignInError> {
    if let Some(answer) = as_application(settings).await? {
        return Credential::from_oauth(&answer, None);
    }
    let arguments = ["account", "get-access-token", "--output", "json", "--resource", RESOURCE];
    let mut failure = "no Azure credentials were found".to_owned();
    if let Some(az) = tool("az", &arguments) {
        match output_of(az, "the Azure CLI").await {
            Ok(answer) => return Credential::from_oauth(&answer, None),
            Err(error) => failure = error.message,
        }
    }
    let answer = as_machine(settings).await.map_err(|error| SignInError {
        message: format!("{failure}; {}", error.message),
        ..error
    })?;
    Credential::from_oauth(&answer, None)
}

async fn as_application(settings: &ModelSettings) -> Result<Option<String>, SignInError> {
    let Some((tenant, client)) = variable("AZURE_TENANT_ID").zip(variable("AZURE_CLIENT_ID"))
    else {
        return Ok(None);
    };
    let mut form = vec![
        ("grant_type", "client_credentials".to_owned()),
        ("client_id", client),
        ("scope", format!("{RESOURCE}/.default")),
    ];
    if let Some(secret) = variable("AZURE_CLIENT_SECRET") {
        form.push(("client_secret", secret));
    } else if let Some(file) = variable("AZURE_FEDERATED_TOKEN_FILE") {
        let kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
        form.push(("client_assertion_type", kind.to_owned()));
        form.push(("client_assertion", read_token_file(&file)?));
    } else {
        return Ok(None);
    }
    let authority = variable("AZURE_AUTHORITY_HOST");
    let authority = authority.as_deref().unwrap_or("login.microsoftonline.com");
    let scheme = if authority.contains("://") { "" } else { "https://" };
    let url = format!("{scheme}{}/{tenant}/oauth2/v2.0/token", authority.trim_end_matches('/'));
    fetch(token_client(settings)?.post(url).form(&form), "Microsoft Entra").await.map(Some)
}

async fn as_machine(settings: &ModelSettings) -> Result<String, SignInError> {
    let client = metadata_client(settings)?;
    let request = match variable("IDENTITY_ENDPOINT").zip(variable("IDENTITY_HEADER")) {
        // App Service, Functions and Container Apps.
        Some((url, secret)) => {
            let request = client.get(url).header("x-identity-header", secret);
            request.query(&[("api-version", "2019-08-01")])
        }
        None => {
            let host = variable("AZURE_POD_IDENTITY_AUTHORITY_HOST");
            let host = host.as_deref().unwrap_or("http://169.254.169.254").trim_end_matches('/');
            let request = client.get(format!("{host}/metadata/identity/oauth2/token"));
            request.header("metadata", "true").query(&[("api-version", "2018-02-01")])
        }
    };
    let mut query = vec![("resource", RESOURCE.to_owned())];
    query.extend(variable("AZURE_CLIENT_ID").map(|id| ("client_id", id)));
    fetch(request.query(&query), "Azure's managed identity service").await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_an_address_is_cut_down_to_the_resource() {
        let resource = "https://r.services.ai.azure.com/";
        for (path, deployment, version) in [
            ("", None, None),
            ("openai/v1/responses?api-version=preview", None, None),
            ("anthropic/v1/messages", None, None),
            ("api/projects/mine", None, None),
            ("openai/responses?api-version=2025-04-01", None, Some("2025-04-01")),
            ("openai/deployments/d/chat/completions?api-version=2025", Some("d"), Some("2025")),
        ] {
            let mut url = Url::parse(&format!("{resource}{path}")).unwrap();
            assert!(is_azure(&url));
            let address = Address::take_from(&mut url);
            let read = (url.as_str(), address.deployment.as_deref(), address.version.as_deref());
            assert_eq!(read, (resource, deployment, version));
        }
        assert!(!is_azure(&Url::parse("https://api.groq.com/openai/v1").unwrap()));
    }
}

//! Finds AWS credentials where the AWS SDKs look, and in their order.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::{env, fs};

use reqwest::Url;
use serde_json::Value;

use crate::config::ModelSettings;
use crate::platform::time;
use crate::provider::ProviderError;
use crate::provider::credentials::{
    Credential, Secret, SignInError, fetch, metadata_client, output_of, read_token_file, shell,
    token_client, tool, variable,
};

const INSTANCE_METADATA: &str = "http://169.254.169.254";
const CONTAINER_METADATA: &str = "http://169.254.170.2";
/// Those of ECS and EKS: the only other machines that may be sent a container's token in the clear.
const CONTAINER_HOSTS: [&str; 3] = ["169.254.170.2", "169.254.170.23", "[fd00:ec2::23]"];
/// Profiles with these are left to the AWS CLI, which holds their sessions.
const SESSION_KEYS: [&str; 4] = ["role_arn", "sso_session", "sso_start_url", "login_session"];

#[derive(Clone)]
pub struct Keys {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
}

type Profile = BTreeMap<String, String>;

pub fn region(settings: &ModelSettings) -> Result<String, ProviderError> {
    let of_profile = || profile(chosen_profile(settings).as_deref()).remove("region");
    let region = variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION"));
    region.or(settings.aws_region.clone()).or_else(of_profile).ok_or_else(|| {
        let hint = "set AWS_REGION, or aws_region in config.json";
        ProviderError::settings("Amazon Bedrock needs a region", hint)
    })
}

pub async fn sign_in(region: &str, settings: &ModelSettings) -> Result<Credential, SignInError> {
    if let Some(keys) = keys_from(|name| variable(&name.to_uppercase())) {
        return Ok(keys);
    }
    let chosen = chosen_profile(settings);
    let name = chosen.as_deref().unwrap_or("default");
    let profile = profile(Some(name));
    if chosen.is_some() && profile.is_empty() {
        return Err(SignInError::new(format!("there is no AWS profile {name:?}")));
    }
    if SESSION_KEYS.iter().any(|key| profile.contains_key(*key)) {
        let arguments =
            ["configure", "export-credentials", "--format", "process", "--profile", name];
        let missing = format!("the AWS profile {name:?} needs the AWS CLI, which is not installed");
        let command = tool("aws", &arguments).ok_or_else(|| SignInError::new(missing))?;
        return from_json(&output_of(command, "the AWS CLI").await?);
    }
    if let Some((file, role)) =
        variable("AWS_WEB_IDENTITY_TOKEN_FILE").zip(variable("AWS_ROLE_ARN"))
    {
        return from_web_identity(&file, &role, region, settings).await;
    }
    if let Some(keys) = keys_from(|name| profile.get(name).cloned()) {
        return Ok(keys);
    }
    if let Some(line) = profile.get("credential_process") {
        return from_json(&output_of(shell(line), "credential_process").await?);
    }
    let relative = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    let relative = relative.map(|path| format!("{CONTAINER_METADATA}{path}"));
    if let Some(url) = relative.or_else(|| variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")) {
        return from_container(&url, settings).await;
    }
    let none = "no AWS credentials were found";
    if variable("AWS_EC2_METADATA_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
        return Err(SignInError::new(none));
    }
    let found = from_instance(settings).await;
    found.map_err(|error| SignInError { message: format!("{none}; {}", error.message), ..error })
}

fn chosen_profile(settings: &ModelSettings) -> Option<String> {
    variable("AWS_PROFILE").or(settings.aws_profile.clone())
}

/// The profile's entries in both of the files that may hold it.
fn profile(name: Option<&str>) -> Profile {
    let name = name.unwrap_or("default");
    let mut profile = Profile::new();
    for (override_name, file) in
        [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")]
    {
        let usual = || Some(env::home_dir()?.join(".aws").join(file));
        let path = variable(override_name).map(PathBuf::from).or_else(usual);
        let text = path.and_then(|path| fs::read_to_string(path).ok()).unwrap_or_default();
        profile.extend(section(&text, name));
    }
    profile
}

fn section(text: &str, name: &str) -> Profile {
    let mut entries = Profile::new();
    let mut is_inside = false;
    let mut is_nested = false;
    for whole in text.lines() {
        let line = whole.trim();
        if let Some((heading, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            is_inside = heading.trim().trim_start_matches("profile ").trim() == name;
            is_nested = false;
        } else if let Some((key, value)) = line.split_once('=').filter(|_| is_inside) {
            // The indented lines after `s3 =` belong to that service alone.
            if line.starts_with(['#', ';']) || (is_nested && whole.starts_with([' ', '\t'])) {
                continue;
            }
            is_nested = value.trim().is_empty();
            entries.insert(key.trim().to_lowercase(), value.trim().to_owned());
        }
    }
    entries
}

fn keys_from(lookup: impl Fn(&str) -> Option<String>) -> Option<Credential> {
    let keys = Keys {
        id: lookup("aws_access_key_id")?,
        secret: lookup("aws_secret_access_key")?,
        token: lookup("aws_session_token"),
    };
    Some(Credential { secret: Secret::Aws(keys), expires: None })
}

fn temporary(field: impl Fn(&str) -> Option<String>) -> Result<Credential, SignInError> {
    let (id, secret) = field("AccessKeyId")
        .zip(field("SecretAccessKey"))
        .ok_or_else(|| SignInError::new("the source of AWS credentials gave no access key"))?;
    let token = field("SessionToken").or_else(|| field("Token"));
    let expires = field("Expiration").and_then(|text| seconds_since_1970(&text));
    Ok(Credential { secret: Secret::Aws(Keys { id, secret, token }), expires })
}

fn from_json(text: &str) -> Result<Credential, SignInError> {
    let answer: Value = serde_json::from_str(text).unwrap_or_default();
    temporary(|name| answer[name].as_str().map(str::to_owned))
}

async fn from_web_identity(
    file: &str,
    role: &str,
    region: &str,
    settings: &ModelSettings,
) -> Result<Credential, SignInError> {
    let url = variable("AWS_ENDPOINT_URL_STS");
    let url = url.unwrap_or_else(|| format!("https://sts.{region}.amazonaws.com"));
    let session = variable("AWS_ROLE_SESSION_NAME");
    let session = session.unwrap_or_else(|| format!("snapcontext-{}", time::now()));
    let request = token_client(settings)?.post(url).form(&[
        ("Action", "AssumeRoleWithWebIdentity"),
        ("Version", "2011-06-15"),
        ("RoleArn", role),
        ("RoleSessionName", &session),
        ("WebIdentityToken", &read_token_file(file)?),
    ]);
    let xml = fetch(request, "AWS STS").await?;
    temporary(|name| Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0.to_owned()))
}

async fn from_container(url: &str, settings: &ModelSettings) -> Result<Credential, SignInError> {
    let is_safe = |url: &Url| {
        let host = url.host_str().unwrap_or_default();
        let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
        url.scheme() == "https"
            || host == "localhost"
            || ip.is_ok_and(|ip| ip.is_loopback())
            || CONTAINER_HOSTS.contains(&host)
    };
    let url = Url::parse(url).ok().filter(is_safe).ok_or_else(|| {
        SignInError::new("the address of the container's credentials is neither HTTPS nor local")
    })?;
    let mut request = metadata_client(settings)?.get(url);
    let token = match variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") {
        Some(file) => Some(read_token_file(&file)?),
        None => variable("AWS_CONTAINER_AUTHORIZATION_TOKEN"),
    };
    if let Some(token) = token {
        request = request.header("authorization", token);
    }
    from_json(&fetch(request, "the container's credential service").await?)
}

async fn from_instance(settings: &ModelSettings) -> Result<Credential, SignInError> {
    const WHO: &str = "the EC2 metadata service";
    let base = variable("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    let base = base.as_deref().unwrap_or(INSTANCE_METADATA).trim_end_matches('/');
    let client = metadata_client(settings)?;
    let opening = client.put(format!("{base}/latest/api/token"));
    let token = fetch(opening.header("x-aws-ec2-metadata-token-ttl-seconds", "60"), WHO).await?;
    let get = |role: &str| {
        let url = format!("{base}/latest/meta-data/iam/security-credentials/{role}");
        fetch(client.get(url).header("x-aws-ec2-metadata-token", token.trim()), WHO)
    };
    let role = get("").await?;
    from_json(&get(role.trim()).await?)
}

/// Reads `2026-01-31T09:05:00Z`, with any fraction of a second, or an offset in place of `Z`.
fn seconds_since_1970(text: &str) -> Option<u64> {
    let number = |text: &str, at: usize, length: usize| text.get(at..at + length)?.parse().ok();
    let (year, month, day): (i64, i64, i64) =
        (number(text, 0, 4)?, number(text, 5, 2)?, number(text, 8, 2)?);
    // Counted from March, so that a leap day ends the year.
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    let clock = number(text, 11, 2)? * 3600 + number(text, 14, 2)? * 60 + number(text, 17, 2)?;
    let zone = text.get(19..)?.trim_start_matches(|c: char| c == '.' || c.is_ascii_digit());
    let offset = number(zone, 1, 2).unwrap_or(0) * 3600 + number(zone, 4, 2).unwrap_or(0) * 60;
    let offset = if zone.starts_with('-') { -offset } else { offset };
    u64::try_from((days - 719_469) * 86_400 + clock - offset).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expiry_is_read_in_any_zone() {
        for seconds in [0, 951_782_400, 1_709_251_199, 1_798_761_600] {
            assert_eq!(seconds_since_1970(&time::utc(seconds)), Some(seconds));
        }
        assert_eq!(seconds_since_1970("1970-01-01T03:00:07.25+02:30"), Some(1807));
        assert_eq!(seconds_since_1970("soon"), None);
    }

    #[test]
    fn a_profile_holds_only_its_own_entries() {
        let text =
            "[default]\nregion=a\n[profile work]\n# region = b\nregion = c\ns3 =\n  region = d";
        assert_eq!(section(text, "work")["region"], "c");
        assert!(section(text, "other").is_empty());
    }
}

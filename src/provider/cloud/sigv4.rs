//! AWS Signature Version 4, for a request to Bedrock. Pure.

use hmac::{Hmac, KeyInit, Mac};
use reqwest::Url;
use sha2::Sha256;

use super::aws::Keys;
use crate::platform::{digest, time};

const SERVICE: &str = "bedrock";

/// The headers that sign a POST of JSON at `now`, in seconds since 1970.
pub fn sign(
    keys: &Keys,
    region: &str,
    url: &Url,
    body: &str,
    now: u64,
) -> Vec<(&'static str, String)> {
    let moment = time::utc(now).replace(['-', ':'], "");
    let scope = format!("{}/{region}/{SERVICE}/aws4_request", &moment[..8]);
    let mut added = vec![("x-amz-date", moment.clone())];
    added.extend(keys.token.clone().map(|token| ("x-amz-security-token", token)));

    let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
    // In alphabetical order, as the signature demands.
    let mut signed = vec![("content-type", "application/json"), ("host", host)];
    signed.extend(added.iter().map(|(name, value)| (*name, value.as_str())));
    let names = signed.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
    let lines: String = signed.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();

    // The path is encoded as it is sent, so what is encoded already is encoded twice.
    let path = url.path().split('/').map(encode).collect::<Vec<_>>().join("/");
    let mut query: Vec<_> = url.query_pairs().map(|(a, b)| (encode(&a), encode(&b))).collect();
    query.sort();
    let query = query.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>();
    let query = query.join("&");
    let request = format!("POST\n{path}\n{query}\n{lines}\n{names}\n{}", digest::sha256(body));

    let statement = format!("AWS4-HMAC-SHA256\n{moment}\n{scope}\n{}", digest::sha256(request));
    let secret = format!("AWS4{}", keys.secret).into_bytes();
    let signature = digest::hex(&scope.split('/').chain([&*statement]).fold(secret, mac));
    let credential = format!("Credential={}/{scope}", keys.id);
    added.push((
        "authorization",
        format!("AWS4-HMAC-SHA256 {credential}, SignedHeaders={names}, Signature={signature}"),
    ));
    added
}

fn mac(key: Vec<u8>, text: &str) -> Vec<u8> {
    // HMAC takes a key of any length.
    let keyed = Hmac::<Sha256>::new_from_slice(&key);
    keyed.map(|mac| mac.chain_update(text).finalize().into_bytes().to_vec()).unwrap_or_default()
}

fn encode(text: &str) -> String {
    let encode = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    text.bytes().map(encode).collect()
}

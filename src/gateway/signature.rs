//! Whether a delivery comes from the service. No comparison with a secret ends early.

use ed25519_dalek::{Signature, VerifyingKey};
use hmac::{Hmac, KeyInit, Mac};

/// In seconds. An older interaction is a replay, since Discord waits only three for the answer.
const OLDEST_INTERACTION: u64 = 300;

pub fn public_key(hex: &str) -> Option<VerifyingKey> {
    VerifyingKey::from_bytes(&from_hex(hex)?.try_into().ok()?).ok()
}

pub fn is_from_discord(
    key: &VerifyingKey,
    signature: &str,
    timestamp: &str,
    body: &[u8],
    now: u64,
) -> bool {
    let is_fresh = timestamp.parse().is_ok_and(|sent| now.abs_diff(sent) <= OLDEST_INTERACTION);
    let signature = from_hex(signature).and_then(|bytes| Signature::from_slice(&bytes).ok());
    let signed = [timestamp.as_bytes(), body].concat();
    is_fresh && signature.is_some_and(|it| key.verify_strict(&signed, &it).is_ok())
}

/// `signature` is `sha256=HEX`, or `sha1=HEX` from an old GitHub Enterprise Server.
pub fn is_from_github(secret: &str, signature: &str, body: &[u8]) -> bool {
    fn holds<M: Mac + KeyInit>(secret: &str, tag: &str, body: &[u8]) -> bool {
        let both = M::new_from_slice(secret.as_bytes()).ok().zip(from_hex(tag));
        both.is_some_and(|(mac, tag)| mac.chain_update(body).verify_slice(&tag).is_ok())
    }
    match signature.split_once('=') {
        Some(("sha256", tag)) => holds::<Hmac<sha2::Sha256>>(secret, tag, body),
        Some(("sha1", tag)) => holds::<Hmac<sha1::Sha1>>(secret, tag, body),
        _ => false,
    }
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(pair.first()?)? * 16 + digit(pair.get(1)?)?) as u8);
    text.as_bytes().chunks(2).map(byte).collect()
}

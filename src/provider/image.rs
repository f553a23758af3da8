//! A picture in a message. It is checked before it enters a conversation, since one that a
//! provider rejects would be sent, and rejected, with every later request.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Image {
    pub(super) media_type: String,
    /// In base64.
    pub(super) data: String,
}

impl Image {
    /// The bytes that make 5 MB of base64, the lowest limit among the providers.
    pub const LARGEST: usize = 3_750_000;
    /// About what a provider counts for a screenshot, once it has scaled it.
    pub const TOKENS: u64 = 1_600;

    /// The error says what is wrong with it.
    pub fn of(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() > Self::LARGEST {
            return Err("it is larger than 3.75 MB".into());
        }
        let holds = |mark: &[u8]| memchr::memmem::rfind(bytes, mark).is_some();
        let (kind, is_whole) = match bytes {
            [0x89, b'P', b'N', b'G', ..] => ("png", holds(b"IDAT") && holds(b"IEND")),
            [0xff, 0xd8, 0xff, ..] => ("jpeg", holds(&[0xff, 0xd9])),
            [b'G', b'I', b'F', b'8', .., last] => ("gif", *last == b';'),
            [b'R', b'I', b'F', b'F', a, b, c, d, b'W', b'E', b'B', b'P', ..] => {
                ("webp", u32::from_le_bytes([*a, *b, *c, *d]) as usize <= bytes.len() - 8)
            }
            _ => return Err("it is not a PNG, JPEG, GIF or WebP image".into()),
        };
        if !is_whole {
            return Err("the image is cut short".into());
        }
        Ok(Self { media_type: format!("image/{kind}"), data: STANDARD.encode(bytes) })
    }

    /// An image may be anywhere, since the user names it and it must really be one.
    pub fn read(path: &Path, secrets: &crate::policy::Secrets) -> Result<Self, String> {
        if !path.is_file() || secrets.is_secret(path) {
            return Err("it is not a file that may be read".into());
        }
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(Self::LARGEST as u64 + 1).read_to_end(&mut bytes));
        read.map_err(|error| error.to_string()).and_then(|_| Self::of(&bytes))
    }

    pub fn from_base64(data: &str) -> Result<Self, String> {
        let data: Vec<u8> = data.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
        Self::of(&STANDARD.decode(data).map_err(|_| "it is not valid base64")?)
    }

    /// Writes it to a new file in the temporary folder.
    pub fn save(&self) -> std::io::Result<PathBuf> {
        let suffix = self.media_type.replace("image/", ".");
        let mut file =
            tempfile::Builder::new().prefix("snapcontext-").suffix(&suffix).tempfile()?;
        file.write_all(&STANDARD.decode(&self.data).map_err(std::io::Error::other)?)?;
        Ok(file.keep()?.1)
    }

    pub fn base64(&self) -> &str {
        &self.data
    }

    pub(super) fn url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.data)
    }
}

//! Between our paths and byte columns, and a server's URIs and code units.

use std::path::{Path, PathBuf};

use reqwest::Url;
use serde_json::Value;

use crate::platform::text::Cut;

/// The unit that a server counts columns in.
#[derive(Clone, Copy, Debug)]
pub enum Units {
    Utf8,
    Utf16,
    Utf32,
}

impl Units {
    pub const OFFERED: [&str; 3] = ["utf-8", "utf-32", "utf-16"];

    pub fn named(name: Option<&str>) -> Self {
        match name {
            Some("utf-8") => Self::Utf8,
            Some("utf-32") => Self::Utf32,
            _ => Self::Utf16,
        }
    }

    fn of(self, character: char) -> usize {
        match self {
            Self::Utf8 => character.len_utf8(),
            Self::Utf16 => character.len_utf16(),
            Self::Utf32 => 1,
        }
    }

    pub fn count(self, line: &str, bytes: usize) -> usize {
        line.first_bytes(bytes).chars().map(|c| self.of(c)).sum()
    }

    pub fn to_bytes(self, line: &str, units: usize) -> usize {
        let mut passed = 0;
        let reaches = |c| {
            passed += self.of(c);
            passed > units
        };
        line.find(reaches).unwrap_or(line.len())
    }
}

pub(super) fn uri_of(path: &Path) -> Value {
    Url::from_file_path(path).map_or(Value::Null, |url| url.as_str().into())
}

/// URIs are compared as paths, since each server escapes different characters.
pub(super) fn path_of(uri: &Value) -> Option<PathBuf> {
    Url::parse(uri.as_str()?).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_round_trip_in_every_encoding() {
        let line = "é😀 = f(x)";
        for (units, before_f) in [(Units::Utf8, 9), (Units::Utf16, 6), (Units::Utf32, 5)] {
            assert_eq!((units.count(line, 9), units.to_bytes(line, before_f)), (before_f, 9));
            assert_eq!(units.to_bytes(line, 99), line.len());
        }
    }

    #[cfg(unix)]
    #[test]
    fn uris_round_trip() {
        let path = Path::new("/a b/100% #é?/c++.c");
        assert_eq!(path_of(&uri_of(path)).as_deref(), Some(path));
        assert_eq!(path_of(&"file:///c%2B%2B.c".into()), Some("/c++.c".into()));
    }
}

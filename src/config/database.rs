//! Settings of the database tools.

use std::num::NonZeroU16;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::setting::{nonzero, section};

section! {
    pub struct DatabaseSettings {
        Database {
            /// Let the agent read this SQLite, PostgreSQL or MySQL database.
            db_url: Option<String>, flag("URL"), variable("SNAPCONTEXT_DB_URL");
            /// For an address without a scheme.
            db_driver: Option<Driver>, flag("DRIVER"), arg(|it| it.hide(true));
            /// Rows in one result.
            db_max_rows: NonZeroU16 = nonzero!(200);
            /// Seconds for one statement.
            db_timeout: NonZeroU16 = nonzero!(30);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[derive(clap::ValueEnum)]
pub enum Driver {
    Sqlite,
    #[serde(alias = "postgres")]
    #[value(alias = "postgres")]
    Postgresql,
    #[serde(alias = "mariadb")]
    #[value(alias = "mariadb")]
    Mysql,
}

impl DatabaseSettings {
    /// The password as written and as meant. One that is too short or plain to be hidden
    /// everywhere is still hidden in its place in an address.
    pub fn secret_values(&self) -> Vec<String> {
        let url = self.db_url.as_deref().unwrap_or_default();
        let forms = |span: Range<usize>| {
            let written = &url[span.clone()];
            let escaped = format!("={}", written.replace('+', "%2B").replace('&', "%26"));
            let meant = url::form_urlencoded::parse(escaped.as_bytes()).map(|it| it.1).collect();
            let start = url[..span.start].rfind(['/', '?', '&', ' ']).map_or(0, |at| at + 1);
            let end = span.end + usize::from(url[span.end..].starts_with('@'));
            [written.to_owned(), meant, url[start..end].to_owned()]
        };
        passwords(url).into_iter().flat_map(forms).collect()
    }

    pub fn without_password(url: &str) -> String {
        let mut shown = url.to_owned();
        passwords(url).into_iter().rev().for_each(|span| shown.replace_range(span, "***"));
        shown
    }
}

/// In order. Found by hand, since an address that does not parse must be hidden too.
fn passwords(url: &str) -> Vec<Range<usize>> {
    const KEY: &str = "password=";
    let parameter = url.find(KEY).map(|at| at + KEY.len()).map(|start| {
        let end = if url[start..].starts_with('\'') { None } else { url[start..].find(['&', ' ']) };
        start..end.map_or(url.len(), |length| start + length)
    });
    let before = &url[..parameter.as_ref().map_or(url.len(), |span| span.start)];
    let user = before.find("://").map_or(0, |at| at + 3);
    let login = before[user..].find(':').zip(before.rfind('@')).map(|(at, end)| user + at + 1..end);
    login.into_iter().chain(parameter).filter(|span| !span.is_empty()).collect()
}

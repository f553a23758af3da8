//! The web page's files, which are part of the binary.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

/// Nothing inline, nothing from elsewhere, and no way for a script to turn text into markup.
pub(super) const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";
/// All but the first were pages of their own in the Python tool.
pub(super) const ENTRANCES: [&str; 4] = ["/", "/interactive", "/docs", "/redoc"];

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!($name))),*] };
}

const FILES: &[(&str, &str)] = files![
    "api.js",
    "base.css",
    "clusters.js",
    "code.css",
    "composer.js",
    "diff.js",
    "dom.js",
    "files.js",
    "frame.css",
    "graph.css",
    "graph.js",
    "highlight.js",
    "history.js",
    "icon.svg",
    "inbox.js",
    "main.js",
    "markdown.js",
    "narrow.css",
    "picture.js",
    "question.js",
    "receipt.js",
    "reference.js",
    "status.js",
    "tasks.css",
    "tasks.js",
    "timeline.js",
];

pub fn paths() -> impl Iterator<Item = String> {
    let files = FILES.iter().map(|(name, _)| format!("/page/{name}"));
    ENTRANCES.into_iter().map(String::from).chain(files)
}

/// `path` is one of [`paths`].
pub(super) fn file(path: &str) -> Response {
    let found = FILES.iter().find(|(name, _)| path.strip_prefix("/page/") == Some(name));
    let kind = match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    let text = found.map_or(include_str!("index.html"), |(_, text)| text);
    ([(header::CONTENT_TYPE, kind)], text).into_response()
}

/// The refusal that a browser gets. It can fetch no file yet, so its own are inline.
pub(super) fn sign_in() -> Response {
    // A browser hashes the text with plain line feeds, whatever the checkout had.
    let [script, style] =
        [include_str!("sign-in.js"), include_str!("base.css")].map(|it| it.replace('\r', ""));
    let hash = |text: &str| format!("'sha256-{}'", BASE64_STANDARD.encode(Sha256::digest(text)));
    let policy = POLICY
        .replace("script-src 'self'", &format!("script-src {}", hash(&script)))
        .replace("style-src 'self'", &format!("style-src {}", hash(&style)))
        .replace("img-src 'self'", "img-src data:");
    let page = include_str!("sign-in.html").replace("/*style*/", &style);
    let headers = [
        (header::CONTENT_TYPE, "text/html; charset=utf-8".to_owned()),
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::WWW_AUTHENTICATE, "Bearer".to_owned()),
    ];
    (StatusCode::UNAUTHORIZED, headers, page.replace("/*script*/", &script)).into_response()
}

//! Documents that are not files of the project. They are kept in the memory store.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::brain::call::{Call, Checked};
use crate::brain::catalog::{Entry, tool};
use crate::brain::fields::{Field, choice, integer, list, object, prose, record, switch, text};
use crate::brain::library::path_of;
use crate::memory::{Kind, LONGEST_TEXT, Note, Status};
use crate::platform::digest;

const DOCUMENT: &[Field] = &[
    text("path").required(),
    prose("content", LONGEST_TEXT).required(),
    choice("kind", "DOC"),
    choice("format", "adoc markdown md mdx rst txt"),
    text("language"),
    object("metadata"),
];

pub const TOOLS: &[Entry] = &[
    tool(
        "load_document",
        &[
            text("path").required(),
            text("cursor"),
            text("expected_revision"),
            integer("max_chars", 100, 200_000).or("16384"),
        ],
        load,
    )
    .hosted("paginated source_id enable_ocr"),
    tool("upload_document", DOCUMENT, |call| store(call, std::slice::from_ref(&call.arguments)))
        .writing(),
    tool(
        "sync_documents",
        &[
            list("documents", &record("", DOCUMENT), 100),
            switch("delete_missing", false),
            switch("confirm_delete_missing", false),
        ],
        |call| store(call, call.items("documents")),
    )
    .writing(),
];

fn load(call: &Call) -> Result<Value> {
    let path = call.brain.relative(call.text("path"));
    let text = call.library()?.text(&path)?;
    let revision = digest::short(&text);
    let is_expected = call.given("expected_revision").is_none_or(|it| it == revision);
    ensure!(is_expected, "{path} has changed; start again without a cursor");
    let Ok(start) = call.given("cursor").unwrap_or("0").parse::<usize>() else {
        anyhow::bail!("`cursor` must be the `next_cursor` of the page before");
    };
    let content: String = text.chars().skip(start).take(call.number("max_chars")).collect();
    let end = start.saturating_add(call.number("max_chars"));
    let next = (end < text.chars().count()).then(|| end.to_string());
    Ok(json!({"path": path, "content": content, "revision": revision, "next_cursor": next}))
}

fn store(call: &Call, documents: &[Value]) -> Result<Value> {
    let deletes = call.is_on("delete_missing");
    ensure!(
        !deletes || call.is_on("confirm_delete_missing"),
        "`delete_missing` also needs `confirm_delete_missing`"
    );
    let library = call.library()?;
    // A shared document was accepted by a person, so an upload cannot replace it.
    let (shared, uploads): (Vec<_>, Vec<_>) =
        library.uploads()?.iter().partition(|it| it.note.category.is_some());
    let (mut notes, mut paths, mut report, mut outdated) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for document in documents {
        let (path, content) =
            (call.brain.relative(document.text("path")), document.text("content"));
        let is_plain = path.split('/').all(|part| !matches!(part, "" | "." | ".."))
            && !path.contains(char::is_control);
        ensure!(is_plain, "nothing was stored: {path:?} must be a plain relative path");
        ensure!(!paths.contains(&path), "nothing was stored: {path} is given twice");
        let is_secret = call.brain.session().secrets.is_secret(path.as_ref());
        ensure!(!is_secret, "nothing was stored: a file called {path} holds secrets");
        ensure!(
            shared.iter().all(|it| path_of(it) != path),
            "nothing was stored: {path} is a shared document"
        );
        let older: Vec<_> = uploads.iter().filter(|it| path_of(it) == path).collect();
        let action = match older.first() {
            _ if library.index.offers(&path) => "served_from_the_project",
            Some(old) if old.note.text == content => "unchanged",
            old => {
                let details = json!({"path": path, "format": document["format"], "language": document["language"], "metadata": document["metadata"]});
                notes.push(Note {
                    text: content.into(),
                    kind: Kind::Document,
                    source: call.client.name.clone(),
                    details,
                    ..Note::default()
                });
                outdated.extend(older.iter().map(|it| it.id));
                if old.is_some() { "updated" } else { "created" }
            }
        };
        report.push(json!({"path": path, "action": action}));
        paths.push(path);
    }
    for missing in
        uploads.iter().filter(|it| deletes && !paths.iter().any(|path| path == path_of(it)))
    {
        outdated.push(missing.id);
        report.push(json!({"path": path_of(missing), "action": "deleted"}));
    }
    call.store().replace(&outdated, &notes, Status::Active)?;
    Ok(json!({"documents": report}))
}

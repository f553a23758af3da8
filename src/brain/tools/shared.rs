//! A team's standing context and prompt templates, which are Markdown files of the project.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::brain::budget::tokens;
use crate::brain::call::{Call, Checked};
use crate::brain::catalog::{Entry, tool};
use crate::brain::fields::{choice, integer, list, object, prose, switch, text};
use crate::brain::library::{Library, path_of};
use crate::memory::{Kind, LONGEST_TEXT, Note, Status};
use crate::platform::digest;
use crate::provider::estimate_tokens;
use crate::workspace::front_matter;

const CATEGORIES: &str = "MANDATORY BEST_PRACTICES GUIDELINES REFERENCE";
const SHARED: &str = ".snapcontext/shared/";
const TEMPLATES: &str = ".snapcontext/templates/";
const INSTRUCTIONS: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "SNAPCONTEXT.md"];

pub const TOOLS: &[Entry] = &[
    tool(
        "shared_context",
        &[
            integer("max_tokens", 100, 100_000).or("4000"),
            list("categories", &choice("", CATEGORIES), 4),
            switch("include_content", true),
        ],
        shared_context,
    ),
    tool(
        "upload_shared_document",
        &[
            text("title").required(),
            prose("content", LONGEST_TEXT).required(),
            choice("category", CATEGORIES).or("BEST_PRACTICES"),
        ],
        propose,
    )
    .hosted("collection_id tags priority")
    .writing(),
    tool("list_templates", &[text("category")], list_templates),
    tool("get_template", &[text("slug").required(), object("variables")], get_template)
        .aliases(&[("template_id", "slug")]),
];

struct Page {
    path: String,
    title: String,
    category: String,
    description: Option<String>,
    body: String,
}

fn pages(library: &Library, is_wanted: impl Fn(&str) -> bool) -> Vec<Page> {
    let mut paths: Vec<&str> =
        library.index.paths().filter(|it| it.ends_with(".md") && is_wanted(it)).collect();
    paths.sort_unstable();
    let read = |path: &str| {
        let text = library.file(path)?;
        let document = front_matter::split(&text);
        Some(Page {
            path: path.into(),
            title: document.field("title").unwrap_or_else(|| path.into()),
            category: document.field("category").unwrap_or_default(),
            description: document.field("description"),
            body: document.body,
        })
    };
    paths.into_iter().filter_map(read).collect()
}

fn shared_context(call: &Call) -> Result<Value> {
    let library = call.library()?;
    let mut pages =
        pages(&library, |path| path.starts_with(SHARED) || INSTRUCTIONS.contains(&path));
    pages.extend(library.uploads()?.iter().rev().filter_map(|upload| {
        Some(Page {
            path: path_of(upload).into(),
            title: upload.note.details.text("title").into(),
            category: upload.note.category.clone()?,
            description: None,
            body: upload.note.text.clone(),
        })
    }));
    for page in &mut pages {
        page.category = page.category.to_uppercase().replace([' ', '-'], "_");
        if CATEGORIES.split(' ').all(|known| known != page.category) {
            page.category =
                if INSTRUCTIONS.contains(&&*page.path) { "MANDATORY" } else { "GUIDELINES" }.into();
        }
    }
    let wanted = call.texts("categories");
    pages.retain(|page| wanted.is_empty() || wanted.contains(&&*page.category));
    pages.sort_by_key(|page| CATEGORIES.find(&page.category));
    let hash = digest::short(
        json!(Vec::from_iter(pages.iter().map(|it| [&it.category, &it.body]))).to_string(),
    );
    let render = |shown: &[&Page]| {
        let entry = |it: &&Page| json!({"title": it.title, "path": it.path, "category": it.category, "token_count": estimate_tokens(&it.body)});
        let merged: Vec<_> = shown
            .iter()
            .map(|it| format!("## {} ({})\n\n{}", it.title, it.category, it.body))
            .collect();
        json!({
            "documents": shown.iter().map(entry).collect::<Vec<_>>(),
            "merged_content": call.is_on("include_content").then(|| merged.join("\n\n")),
            "omitted": pages.len() - shown.len(),
            "total_tokens": call["max_tokens"],
            "context_hash": hash,
        })
    };
    // Whole or not at all, since half of a rule can say the opposite.
    let mut shown = Vec::new();
    for page in &pages {
        shown.push(page);
        if tokens(&render(&shown)) > call.number("max_tokens") {
            shown.pop();
        }
    }
    let mut answer = render(&shown);
    answer["total_tokens"] = tokens(&answer).into();
    Ok(answer)
}

fn propose(call: &Call) -> Result<Value> {
    let path = format!("shared/{}.md", digest::short(call.text("title")));
    let library = call.library()?;
    let older: Vec<i64> =
        library.uploads()?.iter().filter(|it| path_of(it) == path).map(|it| it.id).collect();
    let note = Note {
        text: call.text("content").into(),
        kind: Kind::Document,
        category: Some(call.text("category").into()),
        source: call.client.name.clone(),
        details: json!({"path": path, "title": call["title"], "supersedes": older}),
        ..Note::default()
    };
    let stored = call.store().replace(&[], &[note], Status::Pending)?;
    Ok(json!({"item_id": stored.first().map(|it| it.id.to_string()), "status": Status::Pending}))
}

fn templates(call: &Call) -> Result<Vec<Page>> {
    Ok(pages(&call.library()?, |path| path.starts_with(TEMPLATES)))
}

fn slug(template: &Page) -> &str {
    template.path.trim_start_matches(TEMPLATES).trim_end_matches(".md")
}

/// One pass, so that a value which looks like a variable stays as it is.
fn fill(body: &str, values: &Value) -> Result<(String, Vec<String>)> {
    let mut missing = Vec::new();
    let filled = regex::Regex::new(r"\{\{\s*([\w-]+)\s*\}\}")?.replace_all(
        body,
        |found: &regex::Captures| match &values[&found[1]] {
            Value::Null => {
                missing.push(found[1].to_owned());
                found[0].to_owned()
            }
            Value::String(text) => text.clone(),
            other => other.to_string(),
        },
    );
    missing.sort();
    missing.dedup();
    Ok((filled.into_owned(), missing))
}

fn list_templates(call: &Call) -> Result<Value> {
    let mut listed = Vec::new();
    for it in templates(call)? {
        if call.given("category").is_none_or(|wanted| wanted.eq_ignore_ascii_case(&it.category)) {
            let (_, variables) = fill(&it.body, &Value::Null)?;
            listed.push(json!({"slug": slug(&it), "category": it.category, "description": it.description, "variables": variables}));
        }
    }
    Ok(json!({"templates": listed}))
}

fn get_template(call: &Call) -> Result<Value> {
    let (all, wanted) = (templates(call)?, call.text("slug"));
    let template = all.iter().find(|it| slug(it) == wanted);
    let template = template.with_context(|| {
        format!("there is no {TEMPLATES}{wanted}.md; snipara_list_templates names them")
    })?;
    let (content, missing) = fill(&template.body, &call["variables"])?;
    Ok(json!({"slug": wanted, "content": content, "missing_variables": missing}))
}

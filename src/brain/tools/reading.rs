//! `search`, `read`, `get_chunk`, and what reports on the index.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use super::memories;
use crate::brain::call::{Call, Checked};
use crate::brain::catalog::{Entry, tool};
use crate::brain::fields::{choice, integer, prose, switch, text};
use crate::brain::library;
use crate::brain::library::Library;
use crate::index::Role;
use crate::platform::text::Cut;
use crate::prompts::prompt;

const LAST_LINE: u64 = 1_000_000_000;
const USUAL_LINES: usize = 50;
const MOST_BYTES: usize = 100_000;
const MATCH_BYTES: usize = 300;

pub const TOOLS: &[Entry] = &[
    tool(
        "search",
        &[prose("pattern", 2000).required(), integer("max_results", 1, 100).or("20")],
        search,
    )
    .aliases(&[("query", "pattern")]),
    tool(
        "read",
        &[
            text("file_path"),
            integer("start_line", 1, LAST_LINE).or("1"),
            integer("end_line", 1, LAST_LINE),
        ],
        read,
    )
    .aliases(&[("path", "file_path"), ("file", "file_path"), ("document", "file_path")]),
    tool("get_chunk", &[prose("chunk_id", 1000).required()], get_chunk),
    tool(
        "stats",
        &[
            switch("include_files", false),
            integer("max_files", 0, 200).or("25"),
            switch("include_index_health", false),
        ],
        stats,
    ),
    tool(
        "sections",
        &[
            text("filter"),
            integer("limit", 1, 500).or("50"),
            integer("offset", 0, LAST_LINE).or("0"),
        ],
        sections,
    ),
    tool("index_health", &[], |call| Ok(health(&call.library()?))).hosted("stale_threshold_days"),
    tool("reindex", &[choice("mode", "incremental full").or("incremental")], reindex)
        .hosted("kind job_id")
        .writing(),
];

fn search(call: &Call) -> Result<Value> {
    let pattern = regex::RegexBuilder::new(call.text("pattern")).case_insensitive(true).build();
    let pattern =
        pattern.map_err(|error| anyhow!("bad pattern, so nothing was searched: {error}"))?;
    let (library, most) = (call.library()?, call.number("max_results"));
    let mut matches = Vec::new();
    for path in library.paths()? {
        // A file may vanish while the others are read.
        let Ok(text) = library.text(path) else { continue };
        for (number, line) in (1..).zip(text.lines()) {
            let Some(found) = pattern.find(line) else { continue };
            if matches.len() == most {
                return Ok(json!({"matches": matches, "truncated": true}));
            }
            let from = line.floor_char_boundary(found.start().saturating_sub(MATCH_BYTES / 2));
            let content = line[from..].abridged_to_bytes(MATCH_BYTES);
            matches.push(json!({"file": path, "line_number": number, "content": content}));
        }
    }
    Ok(json!({"matches": matches, "truncated": false}))
}

fn read(call: &Call) -> Result<Value> {
    let (library, first) = (call.library()?, call.number("start_line"));
    let last =
        if call["end_line"].is_null() { first + USUAL_LINES } else { call.number("end_line") };
    ensure!(first <= last, "`end_line` comes before `start_line`");
    let named = call.given("file_path").map(|path| call.brain.relative(path));
    let paths = match &named {
        Some(path) => vec![path.as_str()],
        None => library.paths()?,
    };
    let (mut lines, mut files, mut total, mut bytes) = (Vec::new(), Vec::new(), 0, 0);
    for path in paths {
        if total >= last || bytes >= MOST_BYTES {
            break;
        }
        let before = lines.len();
        for line in library.text(path)?.lines() {
            total += 1;
            if (first..=last).contains(&total) && bytes < MOST_BYTES {
                bytes += line.len() + 1;
                lines.push(line.abridged_to_bytes(MOST_BYTES));
            }
        }
        files.extend((lines.len() > before).then_some(path));
    }
    ensure!(first <= total.max(1), "line {first} is past the end; there are {total} lines");
    let mut answer = json!({"start_line": first, "end_line": first + lines.len() - 1, "content": lines.join("\n")});
    match &named {
        Some(path) => (answer["file"], answer["total_lines"]) = (json!(path), total.into()),
        None => answer["files"] = json!(files),
    }
    Ok(answer)
}

fn get_chunk(call: &Call) -> Result<Value> {
    let id = call.text("chunk_id");
    if let Some(number) = id.strip_prefix("memory:") {
        return Ok(json!(memories::show(&memories::get(call, number)?)));
    }
    let parse = || {
        let (path, place) = id.rsplit_once('#')?;
        let (first, last) = place.split_once('@')?.0.split_once('-')?;
        Some((path, first.parse::<usize>().ok()?, last.parse::<usize>().ok()?))
    };
    let (path, first, last) =
        parse().context("that is not a chunk_id; snipara_context_query gives them")?;
    let content = library::lines(&call.library()?.text(path)?, first, last);
    let mut answer = json!({"chunk_id": id, "file": path, "lines": [first, last], "content": content.abridged_to_bytes(MOST_BYTES)});
    if library::chunk_id(path, first, last, &content) != id {
        answer["stale"] = prompt!(brain::stale_chunk).into();
    }
    Ok(answer)
}

fn stats(call: &Call) -> Result<Value> {
    let library = call.library()?;
    let paths = library.paths()?;
    let (mut lines, mut characters, mut sections) = (0, 0, 0);
    for path in &paths {
        let Ok(text) = library.text(path) else { continue };
        lines += text.lines().count();
        characters += text.chars().count();
        sections += library.sections(path)?.len();
    }
    let mut answer = json!({
        "files_loaded": paths.len(), "total_lines": lines, "total_characters": characters,
        "sections": sections, "memories": call.store().count()?,
    });
    if call.is_on("include_files") {
        answer["files"] = json!(paths[..paths.len().min(call.number("max_files"))]);
    }
    if call.is_on("include_index_health") {
        answer["index_health"] = health(&library);
    }
    Ok(answer)
}

fn sections(call: &Call) -> Result<Value> {
    let (library, filter) = (call.library()?, call.text("filter").to_lowercase());
    let page = call.number("offset")..call.number("offset") + call.number("limit");
    let (mut found, mut total) = (Vec::new(), 0);
    for path in library.paths()? {
        for section in library.sections(path)?.iter().filter(|it| !it.name.is_empty()) {
            if [path, &section.name].iter().any(|it| it.to_lowercase().contains(&filter)) {
                if page.contains(&total) {
                    found.push(json!({"title": section.name, "file": path, "lines": [section.start_line, section.end_line]}));
                }
                total += 1;
            }
        }
    }
    Ok(json!({"sections": found, "total": total}))
}

fn health(library: &Library) -> Value {
    let index = &library.index;
    let count = |names: Vec<String>| {
        let mut counts: BTreeMap<String, usize> = BTreeMap::new();
        names.into_iter().for_each(|name| *counts.entry(name).or_default() += 1);
        counts
    };
    json!({
        "status": if index.warning().is_some() { "degraded" } else { "healthy" },
        "warning": index.warning(),
        "files": index.paths().count(),
        "by_role": count(index.paths().map(|it| format!("{:?}", Role::of(it)).to_lowercase()).collect()),
        "left_out": count(index.skipped().map(|(_, why)| why.to_string()).collect()),
    })
}

fn reindex(call: &Call) -> Result<Value> {
    if call["mode"] == "full" {
        call.library()?.index.discard().context("cannot remove the old index")?;
    }
    Ok(health(&call.library()?))
}

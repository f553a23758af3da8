//! The index of plugins that `marketplace_index` names, with those that are built in.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::Value;
use url::Url;

use super::manifest::author_name;
use super::source::is_github_name;
use super::{Source, download, shipped};
use crate::config::{Project, parse_json};
use crate::platform::atomic::write_private;
use crate::platform::digest;
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::sandbox::without_logins;
use crate::workspace::hand_written;

const FRESH_FOR: Duration = Duration::from_secs(3600);
const TIME_LIMIT: Duration = Duration::from_secs(20);
const CLAUDE_INDEX: &str = ".claude-plugin/marketplace.json";
const MOST_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, Serialize)]
pub struct Listing {
    pub name: String,
    pub description: String,
    pub author: String,
    pub tags: Vec<String>,
    /// `None` for one that is built in, or whose entry names no usable place.
    pub source: Option<Source>,
    #[serde(skip)]
    entry: Value,
}

#[derive(Default)]
pub struct Index {
    pub listings: Vec<Listing>,
    /// Why an old copy had to serve.
    pub staleness: Option<String>,
}

pub async fn search(project: &Project, term: &str) -> Result<Index> {
    let mut index = load(project, FRESH_FOR).await?;
    index.listings.splice(..0, shipped::manifests().filter_map(|it| listing(&it, None)));
    let term = term.to_lowercase();
    index.listings.retain(|it| {
        let mut texts = [&it.name, &it.description, &it.author].into_iter().chain(&it.tags);
        texts.any(|text| text.to_lowercase().contains(&term))
    });
    Ok(index)
}

/// Asks the index anew, since an update must see its newest pin.
pub(super) async fn find(project: &Project, name: &str) -> Result<(Source, Value)> {
    let listings = load(project, Duration::ZERO).await?.listings;
    let found = listings.into_iter().find(|listing| listing.name.eq_ignore_ascii_case(name));
    let found = found.ok_or_else(|| {
        Problem::usage("no index lists it").hint(
            "see `snapcontext plugin search`, or name an index in SNAPCONTEXT_MARKETPLACE_INDEX",
        )
    })?;
    Ok((found.source.context("its entry in the index names no usable source")?, found.entry))
}

async fn load(project: &Project, fresh_for: Duration) -> Result<Index> {
    let Some(place) = &project.settings.plugins.marketplace_index else {
        return Ok(Index::default());
    };
    let loading = async {
        let url = match place.contains("://") {
            true => Url::parse(place)?,
            false => {
                let path = fs::canonicalize(place)?;
                let file = if path.is_dir() { path.join(CLAUDE_INDEX) } else { path };
                Url::from_file_path(file).ok().context("not a path")?
            }
        };
        if let Some(file) = url.to_file_path().ok().filter(|_| url.scheme() == "file") {
            let is_small = file.is_file() && fs::metadata(&file)?.len() <= MOST_BYTES;
            ensure!(is_small, "it is not a file of at most {} MiB", MOST_BYTES >> 20);
            return Ok(Index { listings: parse(&fs::read(file)?, &url)?, staleness: None });
        }
        let name = format!("cache/marketplace-{}.json", digest::short(place));
        remote(project, &url, &project.home.writable().join(name), fresh_for).await
    };
    loading.await.with_context(|| format!("cannot read the index {}", without_logins(place)))
}

async fn remote(project: &Project, url: &Url, copy: &Path, fresh_for: Duration) -> Result<Index> {
    let age = fs::metadata(copy).and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
    let kept = || parse(&fs::read(copy).ok()?, url).ok();
    if let Some(listings) = age.filter(|age| *age < fresh_for).and_then(|_| kept()) {
        return Ok(Index { listings, staleness: None });
    }
    let fetched = download::get(project, url, MOST_BYTES, TIME_LIMIT).await;
    match fetched.and_then(|bytes| Ok((parse(&bytes, url)?, bytes))) {
        Ok((listings, bytes)) => {
            // Without a copy, the next search only takes longer.
            write_private(copy, &bytes).log_error();
            Ok(Index { listings, staleness: None })
        }
        Err(error) => {
            let staleness = Some(format!("an earlier copy of the index is used: {error:#}"));
            kept().map(|listings| Index { listings, staleness }).ok_or(error)
        }
    }
}

fn parse(bytes: &[u8], base: &Url) -> Result<Vec<Listing>> {
    let text = hand_written::decode(bytes)?;
    let whole = parse_json(&text).map_err(anyhow::Error::msg)?;
    let entries = whole.as_array().or(whole["plugins"].as_array());
    let entries = entries.context("it is neither a list nor an object with `plugins`")?;
    let folder = whole["metadata"]["pluginRoot"].as_str().unwrap_or(".");
    Ok(entries
        .iter()
        .filter_map(|it| listing(&in_our_form(it, base, folder), Some(base)))
        .collect())
}

/// In Claude Code's index a source is an object, or a path from the top of the index's repository.
/// A bare name starts at `folder`.
fn in_our_form(entry: &Value, base: &Url, folder: &str) -> Value {
    let mut ours = entry.clone();
    let given = &entry["source"];
    if given.is_object() {
        ours["url"] = field(given, &["repo", "url"]).into();
        ours["commit"] = field(given, &["sha", "ref"]).into();
        ours["path"] = given["path"].clone();
    } else if let (Some(path), Some(top)) = (given.as_str(), base.path().strip_suffix(CLAUDE_INDEX))
        && !path.contains(':')
    {
        let path = if path.starts_with('.') { path.to_owned() } else { format!("{folder}/{path}") };
        let parts: Vec<&str> = top.trim_matches('/').splitn(3, '/').collect();
        match (base.host_str(), &parts[..]) {
            (Some("raw.githubusercontent.com"), [owner, name, revision]) => {
                ours["url"] = format!("{owner}/{name}#{revision}").into();
                ours["path"] = path.trim_start_matches("./").into();
            }
            _ => ours["url"] = format!("../{path}").into(),
        }
    }
    ours
}

fn field<'a>(entry: &'a Value, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| entry[name].as_str())
}

fn listing(entry: &Value, base: Option<&Url>) -> Option<Listing> {
    let tags = entry["tags"].as_array().into_iter().flatten().filter_map(Value::as_str);
    Some(Listing {
        name: field(entry, &["name", "nombre"])?.into(),
        description: field(entry, &["description", "descripcion"]).unwrap_or_default().into(),
        author: author_name(entry.get("author").unwrap_or(&entry["autor"])).into(),
        tags: tags.map(String::from).collect(),
        source: base.and_then(|base| source(entry, base)),
        entry: entry.clone(),
    })
}

/// A relative place starts at the index, so one on the network can name no file of this machine.
fn source(entry: &Value, base: &Url) -> Option<Source> {
    let given = field(entry, &["url", "repository", "repositorio", "source"])?;
    let (given, named) = given.rsplit_once('#').map_or((given, None), |it| (it.0, Some(it.1)));
    let mut location = if is_github_name(given) || given.starts_with("git@") {
        given.to_owned()
    } else {
        match base.join(given).ok()? {
            url if url.scheme() != "file" => url.into(),
            _ if base.scheme() != "file" => return None,
            url if given.starts_with("file:") => url.into(),
            url => url.to_file_path().ok()?.to_string_lossy().into_owned(),
        }
    };
    location.extend(field(entry, &["commit", "ref"]).or(named).map(|it| format!("#{it}")));
    let owned = |name| field(entry, &[name]).map(String::from);
    Some(Source { location, path: owned("path"), sha256: owned("sha256") })
}

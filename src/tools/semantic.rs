//! `semantic_search`

use std::fmt::Write;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::files::{readable, reading, rename};
use super::{Action, Tool, ToolError, typed};
use crate::index::{Index, Options, Ranking};
use crate::prompts::prompt;
use crate::provider::ToolSpec;
use crate::session::Session;

const DEFAULT_FILES: usize = 10;
const MAX_FILES: usize = 50;
const CODE_TOKENS: u64 = 1500;
pub(super) const STILL_BUILDING: &str =
    "[the index is still being built, so this is plain matching over some files]\n";

pub struct SemanticSearch;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    query: String,
    #[serde(default)]
    path: String,
    limit: Option<usize>,
}

impl Tool for SemanticSearch {
    fn spec(&self) -> ToolSpec {
        ToolSpec::of::<Arguments>("semantic_search", prompt!(tools::semantic_search))
    }

    fn translate(&self, _called: &str, arguments: &mut Map<String, Value>) {
        rename(
            arguments,
            &[("directory", "path"), ("max_resultados", "limit"), ("max_results", "limit")],
        );
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let Arguments { query, path, limit } = typed(arguments)?;
        if query.trim().is_empty() {
            return Err(ToolError::Failed("the query is empty; describe the code to find".into()));
        }
        let start = readable(&session, &path)?;
        let inside =
            start.path().strip_prefix(&session.project.root).ok().filter(|_| start.path().exists());
        let folder = inside.map(|it| it.to_string_lossy().into_owned()).ok_or_else(|| {
            ToolError::Failed(format!("{path} is not in the project; only the project is indexed"))
        })?;
        Ok(Action::blocking(reading(&start), move || {
            let mut options = Options::of(&session.project)?;
            if !folder.is_empty() {
                options.folders = vec![folder];
            }
            let index = session.index(options, &query)?;
            Ok(search(&session, &index, &query, limit.unwrap_or(DEFAULT_FILES)).into())
        }))
    }
}

fn search(session: &Session, index: &Index, query: &str, limit: usize) -> String {
    let ranking = index.rank(query, limit.clamp(1, MAX_FILES));
    let ranking = Ranking { exact: true, example: None, ..ranking };
    let mut text = ranking.to_string();
    if ranking.files.is_empty() {
        text += "No indexed file shares a word with the query. Try other words, or `search`.\n";
    }
    if index.is_partial() {
        text += STILL_BUILDING;
    }
    let room = session.turn.output_limit().saturating_sub(text.len()) as u64 / 4;
    let pack = index.pack(&ranking, room.min(CODE_TOKENS));
    session.saw(&pack);
    _ = write!(text, "\n{}", pack.text);
    text.trim_end().to_owned()
}

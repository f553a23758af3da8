//! The files and symbols that `@` completes to, gathered when first wanted.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use rayon::prelude::*;

use super::attach::{mention_of, subfolder};
use super::report::Reporter;
use super::{Choice, Update};
use crate::index::{Index, Language};
use crate::session::Session;

/// The index keeps no names, so files are parsed for them: this many, the newest first.
const MOST_PARSED: usize = 4_000;

type Parsed = HashMap<String, (Option<SystemTime>, Vec<String>)>;

#[derive(Default)]
pub(super) struct Names(Mutex<Parsed>);

impl Names {
    /// The first time, files are sent ahead of the symbols.
    pub fn gather(&self, session: &Session, report: &Reporter) {
        let Ok(mut parsed) = self.0.try_lock() else { return };
        let Ok(index) = session.open_index() else { return };
        let root = session.workspace.root();
        let here = subfolder(session).map(|folder| root.join(folder));
        // A namesake in the current folder would be taken for the file that was chosen.
        let mention = |path: &str| match &here {
            Some(here) if here.join(path).exists() => {
                mention_of(&root.join(path).to_string_lossy())
            }
            _ => mention_of(path),
        };
        let files: Vec<Choice> = index.paths().map(|it| Choice::new(it, "", mention(it))).collect();
        if parsed.is_empty() {
            report.send(Update::Names(Arc::new(files.clone())));
        }
        *parsed = parse(&index, &parsed);
        let mut paths: Vec<_> = parsed.iter().collect();
        paths.sort_by_key(|(path, _)| *path);
        let symbols = paths.into_iter().flat_map(|(path, (_, names))| {
            names.iter().map(move |it| Choice::new(it, path, mention_of(&format!("{path}::{it}"))))
        });
        report.send(Update::Names(Arc::new(files.into_iter().chain(symbols).collect())));
    }
}

fn parse(index: &Index, earlier: &Parsed) -> Parsed {
    let modified =
        |path: &str| index.root().join(path).metadata().and_then(|it| it.modified()).ok();
    let code = index.paths().filter(|path| Language::of_path(Path::new(path)).is_some());
    let mut code: Vec<_> = code.map(|path| (path, modified(path))).collect();
    code.sort_by_key(|(_, time)| Reverse(*time));
    code.truncate(MOST_PARSED);
    let names_in = |(path, time): (&str, Option<SystemTime>)| {
        let known = earlier.get(path).filter(|(then, _)| *then == time).cloned();
        let read = || {
            let definitions = index.facts(path).into_iter().flat_map(|facts| facts.definitions);
            (time, definitions.map(|it| it.qualified_name).collect())
        };
        (path.to_owned(), known.unwrap_or_else(read))
    };
    code.into_par_iter().map(names_in).collect()
}

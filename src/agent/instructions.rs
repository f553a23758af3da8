//! The user's and the project's instructions for agents.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::instruction_files::{self, Source, sources};
use super::{Agent, Event, Record};
use crate::platform::text::Cut;
use crate::session::Session;

const LARGEST: usize = 32_000;
const LARGEST_IN_ALL: usize = 8 * LARGEST;
const DEEPEST_IMPORT: usize = 5;

#[derive(Default)]
pub struct Instructions {
    pub paths: Vec<String>,
    pub text: String,
}

impl Instructions {
    /// The user's, the root's, then those of every folder above `files`. Equal texts load once.
    pub fn load<'a>(session: &Session, files: impl Iterator<Item = &'a str>) -> Self {
        let loaded = Self::besides("", session, sources(session, files));
        for source in
            instruction_files::above(session).filter(|it| !loaded.paths.contains(&it.name))
        {
            source.pass_over(
                session,
                "it is above the project; a line with `@` and its path imports it",
            );
        }
        loaded
    }

    /// The rules that load once a file matches, for people to read.
    pub fn waiting(session: &Session) -> Vec<String> {
        instruction_files::waiting_rules(session)
    }

    /// Leaves out the texts that `known` holds. What a file imports follows it.
    fn besides(known: &str, session: &Session, sources: Vec<Source>) -> Self {
        let mut loaded = Self::default();
        let mut visited: BTreeSet<PathBuf> = BTreeSet::new();
        let mut waiting: Vec<_> = sources.into_iter().rev().map(|source| (source, 0)).collect();
        while let Some((source, depth)) = waiting.pop() {
            if !visited.insert(source.path.clone()) {
                continue;
            }
            if depth > DEEPEST_IMPORT {
                source.pass_over(session, &format!("imports go {DEEPEST_IMPORT} files deep"));
                continue;
            }
            if loaded.text.len() > LARGEST_IN_ALL {
                source.pass_over(session, &format!("instructions end at {LARGEST_IN_ALL} bytes"));
                break;
            }
            let Some(whole) = source.read(session) else { continue };
            let used = whole.first_bytes(LARGEST);
            waiting
                .extend(source.imports(session, used).into_iter().rev().map(|it| (it, depth + 1)));
            let body = format!("\n\n{used}\n\n");
            let ending = format!(":{body}");
            if known.contains(&ending) || loaded.text.contains(&ending) {
                continue;
            }
            if whole.len() > LARGEST {
                let name = &source.name;
                session.notify(format!("{name} is long: only its first {LARGEST} bytes are used"));
            }
            loaded.text += &(source.heading() + &body);
            loaded.paths.push(source.name);
        }
        loaded
    }
}

impl Agent<'_> {
    /// The instructions for `files` that are new to the conversation, or have changed. From here on
    /// they are kept through compaction.
    pub fn new_instructions<'a>(&mut self, files: impl Iterator<Item = &'a str>) -> Instructions {
        let found = sources(self.job.session(), files);
        self.adopt(found)
    }

    /// Passes on the instructions of the folders that the model's calls have reached.
    pub(super) fn follow_into_folders(&mut self) {
        let Some((_, known)) = self.conversation.records.setup() else { return };
        let session = self.job.session();
        let seen = session.seen().paths();
        let own = seen.iter().filter(|path| session.workspace.is_own(path));
        let files: Vec<String> = own.map(|path| session.workspace.name_of(path)).collect();
        let mut found = sources(session, files.iter().map(String::as_str));
        // The model knows of its own edits to one.
        found.retain(|source| !known.contains(&source.heading()));
        let Instructions { paths, text } = self.adopt(found);
        if !paths.is_empty() {
            self.job.emit(Event::Notice { message: format!("instructions: {}", paths.join(", ")) });
            self.tell_model(vec![text]);
        }
    }

    fn adopt(&mut self, sources: Vec<Source>) -> Instructions {
        let known = self.conversation.records.setup().map_or("", |(_, known)| known);
        let new = Instructions::besides(known, self.job.session(), sources);
        if !new.paths.is_empty() {
            let setup = Record::Setup {
                system: self.system().to_owned(),
                instructions: format!("{known}{}", new.text),
                outside_tools: self.conversation.records.outside_tools().to_vec(),
            };
            self.record(setup);
        }
        new
    }
}

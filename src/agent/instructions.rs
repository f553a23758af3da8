//! The project's own instructions for agents.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Agent, Event, Record};
use crate::platform::text::Cut;
use crate::prompts::prompt;
use crate::session::Session;
use crate::workspace::{INSTRUCTION_FILES, hand_written};

const LARGEST: usize = 32_000;

#[derive(Default)]
pub struct Instructions {
    pub paths: Vec<String>,
    pub text: String,
}

impl Instructions {
    /// Those of the root, then those of every folder above `files`. Equal texts load once.
    pub fn load<'a>(session: &Session, files: impl Iterator<Item = &'a str>) -> Self {
        Self::besides("", session, candidates(files))
    }

    /// Leaves out the texts that `known` holds.
    fn besides(known: &str, session: &Session, names: Vec<String>) -> Self {
        let mut loaded = Self::default();
        for name in names {
            let Some(whole) = read(session, Path::new(&name)) else { continue };
            let body = format!("\n\n{}\n\n", whole.first_bytes(LARGEST));
            let ending = format!(":{body}");
            if known.contains(&ending) || loaded.text.contains(&ending) {
                continue;
            }
            if whole.len() > LARGEST {
                session.notify(format!("{name} is long: only its first {LARGEST} bytes are used"));
            }
            loaded.text += &(heading(&name) + &body);
            loaded.paths.push(name);
        }
        loaded
    }
}

impl Agent<'_> {
    /// The instructions for `files` that are new to the conversation, or have changed. From here on
    /// they are kept through compaction.
    pub fn new_instructions<'a>(&mut self, files: impl Iterator<Item = &'a str>) -> Instructions {
        self.adopt(candidates(files))
    }

    /// Passes on the instructions of the folders that the model's calls have reached.
    pub(super) fn follow_into_folders(&mut self) {
        let Some((_, known)) = self.conversation.records.setup() else { return };
        let session = self.job.session();
        let seen = session.seen().paths();
        let own = seen.iter().filter(|path| session.workspace.is_own(path));
        let files: Vec<String> = own.map(|path| session.workspace.name_of(path)).collect();
        let mut names = candidates(files.iter().map(String::as_str));
        // The model knows of its own edits to one.
        names.retain(|name| !known.contains(&heading(name)));
        let Instructions { paths, text } = self.adopt(names);
        if !paths.is_empty() {
            self.job.emit(Event::Notice { message: format!("instructions: {}", paths.join(", ")) });
            self.tell_model(vec![text]);
        }
    }

    fn adopt(&mut self, names: Vec<String>) -> Instructions {
        let known = self.conversation.records.setup().map_or("", |(_, known)| known);
        let new = Instructions::besides(known, self.job.session(), names);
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

/// Where instructions for `files` could be, outermost first.
fn candidates<'a>(files: impl Iterator<Item = &'a str>) -> Vec<String> {
    let above = files.flat_map(|file| Path::new(file).ancestors().skip(1));
    let folders: BTreeSet<&Path> = above.chain([Path::new("")]).collect();
    let paths = folders
        .into_iter()
        .flat_map(|folder| INSTRUCTION_FILES.iter().map(move |name| folder.join(name)));
    paths.map(|path| path.to_string_lossy().replace('\\', "/")).collect()
}

fn heading(name: &str) -> String {
    prompt!(context::instructions, name)
}

/// By the same rules as any read, since the file may be a link to a secret.
fn read(session: &Session, path: &Path) -> Option<String> {
    session.project.root.join(path).symlink_metadata().ok()?;
    let file = session.workspace.locate_writable(path).ok()?;
    if session.secrets.is_secret(file.path()) {
        return None;
    }
    let decoded = file
        .read()
        .map_err(|error| error.to_string())
        .and_then(|bytes| hand_written::decode(&bytes).map_err(|error| error.to_string()));
    let tell =
        |cause: &String| session.notify_once(format!("{} is not used: {cause}", path.display()));
    let text = decoded.inspect_err(tell).ok()?;
    Some(session.redactor.redact(text.trim()).into_owned()).filter(|text| !text.is_empty())
}

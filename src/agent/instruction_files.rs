//! Where instructions are found, and which of them may be read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::platform::{claude_folder, codex_folder, expand_home};
use crate::prompts::prompt;
use crate::session::Session;
use crate::workspace::markdown::{self, Line};
use crate::workspace::{INSTRUCTION_FILES, Workspace, front_matter, hand_written};

const CLAUDE_FILES: [&str; 2] = [".claude/CLAUDE.md", "CLAUDE.local.md"];
/// Codex reads this in place of the AGENTS.md beside it.
const OVERRIDE: &str = "AGENTS.override.md";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    User,
    Project,
}

pub(super) struct Source {
    pub name: String,
    pub path: PathBuf,
    owner: Owner,
}

/// Those that exist and bear on `files`: the user's, then the project's, outermost first.
pub(super) fn sources<'a>(session: &Session, files: impl Iterator<Item = &'a str>) -> Vec<Source> {
    let files: Vec<&str> = files.collect();
    let root = &session.project.root;
    let above = files.iter().flat_map(|file| Path::new(*file).ancestors().skip(1));
    let folders: BTreeSet<&Path> = above.chain([Path::new("")]).collect();
    let mut found = personal(session, &files);
    for folder in folders {
        let names = [&OVERRIDE].into_iter().chain(INSTRUCTION_FILES).chain(&CLAUDE_FILES);
        let paths = names.map(|it| root.join(folder).join(it));
        let paths = paths.filter(|path| path.symlink_metadata().is_ok());
        let paths = paths.filter(|path| !is_overridden(session, path, Owner::Project));
        found.extend(paths.map(|path| Source::new(session, path, Owner::Project)));
    }
    found.extend(rules(session, &root.join(".claude"), Owner::Project, &files));
    found
}

fn is_overridden(session: &Session, path: &Path, owner: Owner) -> bool {
    let is_so = path.ends_with("AGENTS.md")
        && path.with_file_name(OVERRIDE).metadata().is_ok_and(|found| found.len() > 0);
    if is_so {
        let source = Source::new(session, path.to_owned(), owner);
        source.pass_over(session, &format!("{OVERRIDE} takes its place"));
    }
    is_so
}

/// The files in the folders above the project. Claude Code reads them, and anyone may own them.
pub(super) fn above(session: &Session) -> impl Iterator<Item = Source> {
    let is_own = !session.project.is_a_clone() && session.original.is_none();
    let folders = session.project.root.ancestors().skip(1).filter(move |_| is_own);
    let paths = folders.flat_map(|folder| ["AGENTS.md", "CLAUDE.md"].map(|it| folder.join(it)));
    paths.filter(|path| path.is_file()).map(|path| Source::new(session, path, Owner::Project))
}

/// The project's rules that wait for a file, each with its globs.
pub(super) fn waiting_rules(session: &Session) -> Vec<String> {
    let folders = [
        (Some(session.project.root.join(".claude")), Owner::Project),
        (claude_folder(), Owner::User),
    ];
    let mut waiting = Vec::new();
    for (folder, owner) in folders {
        for path in folder.iter().flat_map(|it| markdown::files_under(&it.join("rules"))) {
            let rule = Source::new(session, path, owner);
            let globs = front_matter::split(&rule.read(session).unwrap_or_default()).globs("paths");
            waiting.extend(
                (!globs.is_empty()).then(|| format!("{} (for {})", rule.name, globs.join(" "))),
            );
        }
    }
    waiting
}

/// Ours, else Claude Code's, else Codex's. Work on a clone answers strangers, so it gets none.
fn personal(session: &Session, files: &[&str]) -> Vec<Source> {
    if session.project.is_a_clone() {
        return Vec::new();
    }
    let ours = INSTRUCTION_FILES.iter().map(|name| session.project.home.path().join(name));
    let claudes = claude_folder().map(|folder| folder.join("CLAUDE.md"));
    let codexs = codex_folder().into_iter();
    let codexs = codexs.flat_map(|folder| [OVERRIDE, "AGENTS.md"].map(|name| folder.join(name)));
    let paths = ours.chain(claudes).chain(codexs);
    let paths = paths.filter(|path| path.metadata().map_or(path.is_symlink(), |it| it.len() > 0));
    let mut all = paths.map(|path| Source::new(session, path, Owner::User));
    let mut found = Vec::new();
    if let Some(first) = all.next() {
        for other in all.filter(|it| it.path.canonicalize().ok() != first.path.canonicalize().ok())
        {
            let is_imported = first.read(session).is_some_and(|text| text.contains(&other.name));
            if !is_imported {
                other.pass_over(session, &format!("{} takes its place", first.name));
            }
        }
        found.push(first);
    }
    found.extend(claude_folder().iter().flat_map(|it| rules(session, it, Owner::User, files)));
    found
}

/// A rule with `paths` in its header waits for a file that matches.
fn rules(session: &Session, folder: &Path, owner: Owner, files: &[&str]) -> Vec<Source> {
    let applies = |rule: &Source| {
        let Some(text) = rule.read(session) else { return false };
        let globs = front_matter::split(&text).globs("paths");
        let matches = |glob: &String| {
            let glob = glob.trim_start_matches("./").trim_matches('/');
            let built = globset::GlobBuilder::new(glob).literal_separator(true).build();
            let built = built.inspect_err(|error| rule.pass_over(session, &error.to_string()));
            let matcher = built.map(|glob| glob.compile_matcher());
            // As in a .gitignore, a folder stands for its files, and a bare name for any depth.
            let is_bare = !glob.contains('/');
            let mut places = files.iter().flat_map(|file| Path::new(file).ancestors());
            matcher.is_ok_and(|matcher| {
                places.any(|place| {
                    let name = place.file_name();
                    name.is_some_and(|name| {
                        matcher.is_match(place) || is_bare && matcher.is_match(name)
                    })
                })
            })
        };
        globs.is_empty() || globs.iter().any(matches)
    };
    let folder = folder.join("rules");
    let is_cursors = |path: &PathBuf| path.extension().is_some_and(|it| it == "mdc");
    for path in fs::read_dir(&folder).into_iter().flatten().flatten().map(|it| it.path()) {
        if is_cursors(&path) {
            Source::new(session, path, owner).pass_over(session, "a rule's name ends in .md");
        }
    }
    let paths = markdown::files_under(&folder).into_iter();
    paths.map(|path| Source::new(session, path, owner)).filter(applies).collect()
}

impl Source {
    fn new(session: &Session, path: PathBuf, owner: Owner) -> Self {
        let in_home = || Some(Path::new("~").join(path.strip_prefix(env::home_dir()?).ok()?));
        let inside = path.strip_prefix(&session.project.root).ok().map(Path::to_owned);
        let shown = inside.or_else(in_home).unwrap_or_else(|| path.clone());
        Self { name: shown.to_string_lossy().replace('\\', "/"), path, owner }
    }

    pub fn heading(&self) -> String {
        let name = &self.name;
        match self.owner {
            Owner::User => prompt!(context::personal_instructions, name),
            Owner::Project => prompt!(context::instructions, name),
        }
    }

    pub fn pass_over(&self, session: &Session, cause: &str) {
        session.notify_once(format!("{} is not used: {cause}", self.name));
    }

    /// `None` if it is empty, or the user has been told why it is not used.
    pub fn read(&self, session: &Session) -> Option<String> {
        let text = self.text(session).inspect_err(|cause| self.pass_over(session, cause)).ok()?;
        Some(session.redactor.redact(text.trim()).into_owned()).filter(|text| !text.is_empty())
    }

    fn text(&self, session: &Session) -> Result<String, String> {
        if self.path.is_symlink() && !self.path.exists() {
            return Err("it is a link to nothing".into());
        }
        let file = match session.workspace.locate_writable(&self.path) {
            Ok(file) => file,
            Err(_) if self.owner == Owner::Project && !session.project.trusted => {
                return Err("it leads out of the project, which needs `snapcontext trust`".into());
            }
            Err(_) => {
                let real = fs::canonicalize(&self.path).map_err(|error| error.to_string())?;
                // The model can write an import, and must not read the whole disk that way.
                if self.owner == Owner::Project && !markdown::is_markdown(&real) {
                    return Err("only Markdown is taken from outside the project".into());
                }
                let folder = Workspace::open(real.parent().unwrap_or(&real), &[]);
                let folder = folder.map_err(|problem| problem.message)?;
                folder.locate(&real).map_err(|error| error.to_string())?
            }
        };
        if session.secrets.is_secret(file.path()) || session.secrets.is_secret(file.given()) {
            return Err("it is a secret file, or a link to one".into());
        }
        let bytes = file.read().map_err(|error| error.to_string())?;
        hand_written::decode(&bytes).map_err(|error| error.to_string())
    }

    /// The files that `text` names after an `@`. A word that is no file may be a package or a person.
    pub fn imports(&self, session: &Session, text: &str) -> Vec<Self> {
        let real = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let import = |word: String| {
            let word = word.as_str();
            let beside = |file: &Path| file.with_file_name("").join(expand_home(word));
            let places = [beside(&self.path), beside(&real)];
            let Some(path) = places.iter().find(|path| path.is_file()) else {
                let is_a_path = word.starts_with(['.', '~']) && word.contains('/');
                if is_a_path || markdown::is_markdown(Path::new(word)) || word.ends_with(".txt") {
                    session
                        .notify_once(format!("{} imports {word}, which is not there", self.name));
                }
                return None;
            };
            let folder = path.parent()?.canonicalize().ok()?;
            Some(Self::new(session, folder.join(path.file_name()?), self.owner))
        };
        mentions(text).into_iter().filter_map(import).collect()
    }
}

/// The words after an `@`, outside code and comments. A backslash keeps a space in a word.
fn mentions(text: &str) -> Vec<String> {
    const KEPT_SPACE: &str = "\0";
    let prose = markdown::lines(text).filter(|(kind, _)| *kind == Line::Prose);
    let prose: Vec<&str> = prose.flat_map(|(_, line)| line.split('`').step_by(2)).collect();
    let prose = prose.join(" ").replace("\\ ", KEPT_SPACE);
    let mut parts = prose.split("<!--");
    let first = parts.next();
    let open = first.into_iter().chain(parts.map(|it| it.split_once("-->").map_or(it, |it| it.1)));
    let words = open.flat_map(str::split_whitespace);
    let named = words.filter_map(|word| word.trim_start_matches(['(', '*']).strip_prefix('@'));
    let bare = named.map(|word| word.trim_end_matches([',', '.', ';', ':', '?', '!', ')', '*']));
    // `guide.md#tests` names a heading, and imports its file.
    let files = bare.map(|word| word.find(".md#").map_or(word, |at| &word[..at + ".md".len()]));
    files.map(|word| word.replace(KEPT_SPACE, " ")).collect()
}

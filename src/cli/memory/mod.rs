//! `snapcontext memory`

mod curator;
mod instructions;
mod reports;
mod review;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use self::reports::MemoryReport;
use super::Common;
use super::flags::{Flags, ForMemoryInit};
use crate::config::{Layer, Project};
use crate::index::{Index, Options};
use crate::memory::{
    self, Added, Anchor, DUPLICATE, Filter, Kind, Memory, Note, Query, Scope, Skills, Status, Store,
};
use crate::platform::problem::Problem;
use crate::platform::stop::Exit;
use crate::policy::Secrets;
use crate::terminal;
use crate::workspace::hand_written;

const LISTED: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

impl Args {
    pub fn init() -> Self {
        Self { action: Some(Action::Init { no_model: false, flags: Flags::default() }) }
    }
}

#[derive(clap::Subcommand)]
enum Action {
    /// List memories, newest first (the default)
    List(Selection),
    /// List the memories that match some words, best first
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        #[command(flatten)]
        selection: Selection,
    },
    /// Store a memory; `-` reads it from stdin
    Add {
        text: String,
        #[arg(long, alias = "type", default_value = "fact")]
        kind: Kind,
        #[arg(long, default_value = "project")]
        scope: Scope,
        /// What it is about, besides the code that the text names
        #[arg(long, alias = "file", value_name = "PATH[::SYMBOL]")]
        about: Vec<String>,
    },
    /// Reword a memory; with no text, confirm it for the code as it is now, and restore it
    Edit {
        id: i64,
        text: Option<String>,
        #[arg(long, alias = "type")]
        kind: Option<Kind>,
    },
    /// Delete memories
    Forget {
        #[arg(required = true)]
        ids: Vec<i64>,
    },
    /// Accept or reject what agents have proposed
    #[command(alias = "inbox")]
    Review(review::Args),
    /// Write the project's memories as Markdown [default: to stdout]
    Export {
        file: Option<PathBuf>,
        /// Add your own memories, which apply in every project
        #[arg(long)]
        user: bool,
    },
    /// Read such a file; `-` is stdin
    Import { file: PathBuf },
    /// List skills with their records
    Skills {
        /// Put a retired skill back in use
        #[arg(long, value_name = "NAME")]
        restore: Option<String>,
    },
    /// Merge duplicates, and retire stale memories and failing skills
    Curator { action: Option<curator::Action> },
    /// Run the curator at intervals, until stopped
    Daemon(curator::DaemonArgs),
    /// Add the project's standing rules to CLAUDE.md or AGENTS.md
    InjectRules,
    /// Draft CLAUDE.md
    Init {
        /// Use the index alone
        #[arg(long)]
        no_model: bool,
        #[command(flatten)]
        flags: Flags<ForMemoryInit>,
    },
}

#[derive(clap::Args, Default)]
struct Selection {
    /// [default: all but run, skill and document]
    #[arg(long, alias = "type")]
    kind: Option<Kind>,
    /// Pending, rejected, superseded and retired ones too
    #[arg(long)]
    all: bool,
    /// [default: 50]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

impl Selection {
    fn filter(&self) -> Filter {
        Filter {
            kind: self.kind,
            status: (!self.all).then_some(Status::Active),
            ..Filter::default()
        }
    }
}

/// What every action works on.
struct Context<'a> {
    project: Project,
    store: Store,
    common: &'a Common,
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let action = args.action.unwrap_or(Action::List(Selection::default()));
    let layer =
        if let Action::Init { flags, .. } = &action { flags.layer() } else { Layer::default() };
    let project = common.project(layer)?;
    let store = Store::of(&project, Arc::new(|text| terminal::warn(&text)));
    match store.import_original(&project.home) {
        Ok(0) => {}
        Ok(count) => terminal::notice(&format!("imported {count} entries from the Python tool")),
        Err(error) => terminal::warn(&format!("{error:#}")),
    }
    let context = Context { project, store, common };
    let store = &context.store;
    match action {
        Action::List(it) => context.show(&store.list(&it.filter(), it.limit.unwrap_or(LISTED))?),
        Action::Search { words, selection } => {
            let (filter, limit) = (selection.filter(), selection.limit.unwrap_or(LISTED));
            let found = store.recall(&Query {
                text: &words.join(" "),
                filter,
                limit,
                min_relevance: 0.3,
            })?;
            context.show(&found.into_iter().map(|found| found.memory).collect::<Vec<_>>());
        }
        Action::Add { text, kind, scope, about } => {
            let text = if text == "-" { terminal::read_stdin()? } else { text };
            let note = Note {
                text: text.trim().into(),
                kind,
                scope,
                source: "cli".into(),
                ..Note::default()
            };
            context.add(note, &about)?;
        }
        Action::Edit { id, text, kind } => context.edit(id, text, kind)?,
        Action::Forget { ids } => {
            store.forget(&ids)?;
            common.show(&MemoryReport::Forgotten(&ids), &format!("forgot {}", ids.len()));
        }
        Action::Review(args) => review::run(&args, &context)?,
        Action::Export { file, user } => context.export(file, user)?,
        Action::Import { file } => context.import(&file)?,
        Action::Skills { restore } => context.list_skills(restore)?,
        Action::Curator { action } => curator::run(action.unwrap_or_default(), &context)?,
        Action::Daemon(args) => curator::daemon(&args, &context)?,
        Action::InjectRules => instructions::inject_rules(&context)?,
        Action::Init { no_model, .. } => instructions::init(&context, !no_model)?,
    }
    Ok(Exit::Done)
}

fn describe(memory: &Memory) -> String {
    let Memory { id, note, status, stale, .. } = memory;
    let mut facts =
        vec![note.kind.to_string(), note.scope.to_string(), format!("from {}", note.source)];
    facts.extend((*status != Status::Active).then(|| status.to_string()));
    facts.extend(note.anchors.iter().map(|anchor| format!("about {anchor}")));
    facts.extend(note.supersedes().map(|id| format!("replaces {id}")));
    facts.extend(stale.as_ref().map(|why| format!("STALE: {why}")));
    format!("{id:<5} {}\n      ({})", note.text.replace('\n', "\n      "), facts.join("; "))
}

impl Context<'_> {
    fn show(&self, memories: &[Memory]) {
        if memories.is_empty() && !self.common.json {
            return terminal::progress("no memories");
        }
        let lines: Vec<String> = memories.iter().map(describe).collect();
        self.common.show(&MemoryReport::Memories(memories), &lines.join("\n"));
    }

    fn index(&self) -> Result<Index> {
        Index::of(&self.project, Options::default())
    }

    fn skills(&self) -> Result<Skills> {
        Ok(Skills::discover(&self.project, &self.store, &Secrets::of(&self.project)?))
    }

    /// The user's own memories belong to no project's code.
    fn anchors(&self, note: &Note, about: &[String]) -> Result<Vec<Anchor>> {
        match note.scope {
            Scope::User => Ok(Vec::new()),
            _ => Ok(memory::anchors_for(&self.index()?, &note.text, about)),
        }
    }

    fn add(&self, note: Note, about: &[String]) -> Result<()> {
        let anchors = self.anchors(&note, about)?;
        let is_anchored = |place: &&String| anchors.iter().any(|it| it.is_at(place));
        if let Some(place) = about.iter().find(|place| !is_anchored(place)) {
            let problem = Problem::usage(format!(
                "nothing was stored: {place} is not in this project's index"
            ));
            return Err(problem
                .hint("give a path from the project's root, or PATH::SYMBOL")
                .into());
        }
        for added in self.store.add(&[Note { anchors, ..note }], Status::Active, DUPLICATE)? {
            let (memory, stored) = match added {
                Added::Stored(memory) => (memory, true),
                Added::Duplicate(memory) => (memory, false),
            };
            let lead = if stored { "stored" } else { "already stored as" };
            let report = MemoryReport::Added { stored, id: memory.id, memory: &memory };
            self.common.show(&report, &format!("{lead}:\n{}", describe(&memory)));
        }
        Ok(())
    }

    fn edit(&self, id: i64, text: Option<String>, kind: Option<Kind>) -> Result<()> {
        let old = self.store.get(id)?.note;
        let about: Vec<String> = old.anchors.iter().map(Anchor::to_string).collect();
        let note = Note { text: text.unwrap_or(old.text), kind: kind.unwrap_or(old.kind), ..old };
        let note = Note { anchors: self.anchors(&note, &about)?, ..note };
        let edited = self.store.update(id, |memory| {
            memory.note = note.clone();
            if memory.status != Status::Pending {
                memory.status = Status::Active;
            }
        })?;
        self.show(&[edited]);
        Ok(())
    }

    fn export(&self, file: Option<PathBuf>, with_user: bool) -> Result<()> {
        let mut memories = self.store.list(&Filter::active(), usize::MAX)?;
        memories.retain(|memory| with_user || memory.note.scope != Scope::User);
        let text = memory::to_text(memories.iter().rev().map(|memory| &memory.note));
        let Some(file) = file.filter(|file| file.as_os_str() != "-") else {
            self.common.show(&MemoryReport::Memories(&memories), &text);
            return Ok(());
        };
        let failed = |error| Problem::failed(format!("cannot write {}: {error}", file.display()));
        std::fs::write(&file, text).map_err(failed)?;
        self.common
            .show(&MemoryReport::Exported(memories.len()), &format!("exported {}", memories.len()));
        Ok(())
    }

    fn import(&self, file: &std::path::Path) -> Result<()> {
        let bad = |why: String| {
            Problem::usage(format!("nothing was imported from {}: {why}", file.display()))
        };
        let text = if file.as_os_str() == "-" {
            terminal::read_stdin_as_file()?
        } else {
            let bytes = std::fs::read(file).map_err(|error| bad(error.to_string()))?;
            hand_written::decode(&bytes).map_err(|error| bad(error.to_string()))?
        };
        let mut notes = memory::from_text(&text).map_err(bad)?;
        let is_unmeasured =
            |note: &&mut Note| note.anchors.iter().any(|it| it.fingerprint.is_empty());
        for note in notes.iter_mut().filter(is_unmeasured) {
            note.anchors = self
                .anchors(note, &note.anchors.iter().map(Anchor::to_string).collect::<Vec<_>>())?;
        }
        let added = self.store.add(&notes, Status::Active, DUPLICATE)?;
        let new = added.iter().filter(|added| matches!(added, Added::Stored(_))).count();
        let known = added.len() - new;
        self.common.show(
            &MemoryReport::Imported { imported: new, duplicates: known },
            &format!("imported {new}; {known} known already"),
        );
        Ok(())
    }

    fn list_skills(&self, restore: Option<String>) -> Result<()> {
        if let Some(name) = restore {
            if self.skills()?.found.iter().all(|skill| skill.name != name) {
                return Err(Problem::usage(format!("there is no skill `{name}`")).into());
            }
            self.store.change_skill_record(&name, |record| *record = Default::default())?;
        }
        let skills = self.skills()?;
        skills.problems.iter().for_each(|problem| terminal::warn(problem));
        let line = |skill: &memory::Skill| {
            let (record, folder) = (skill.record, skill.folder.display());
            let retired = if record.retired { "; retired" } else { "" };
            let counts =
                format!("{} passed, {} failed{retired}", record.successes, record.failures);
            format!("{}: {}\n      ({counts}; {folder})", skill.name, skill.description)
        };
        let lines: Vec<String> = skills.found.iter().map(line).collect();
        let text = if lines.is_empty() { "no skills".into() } else { lines.join("\n") };
        self.common.show(&MemoryReport::Skills(&skills.found), &text);
        Ok(())
    }
}

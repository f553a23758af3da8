//! A work item: the folder `.work/<id>/`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::document::{Document, flatten};
use super::error::WorkError;
use super::fields::{FIELDS, OPERATION, Shape, Update, field};
use super::record::{self, Recorded};
use super::template::{self, ASSERTIONS, DECISIONS, Ledger, Mandate};
use crate::config::Project;
use crate::git;
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::platform::stop::Stop;
use crate::platform::time;
use crate::prompts::prompt;
use crate::verify::verdict::{Verdict, current_sha};
use crate::workspace::rel_path::WORK_FOLDER;
use crate::workspace::{ContentHash, FileError, Located, Workspace, diff, hand_written};

const STATE: &str = "state.md";
const MAX_BYTES: usize = 1 << 20;
/// How much of each file a run's prompt gets.
const BRIEFING_BYTES: usize = 6000;

/// On whose word an update is made. Only a front end may say `Person`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Authority {
    Agent,
    Person,
}

#[derive(Clone, Debug)]
pub struct Item {
    root: PathBuf,
    id: String,
}

impl Item {
    /// Checks the id, not that the item exists.
    pub fn at(root: &Path, id: &str) -> Result<Self, WorkError> {
        let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        if id.len() > 64
            || !id.starts_with(plain)
            || !id.chars().all(|c| plain(c) || "._-".contains(c))
        {
            return Err(WorkError::BadId(id.to_owned()));
        }
        Ok(Self { root: root.to_owned(), id: id.to_owned() })
    }

    /// The item that the settings bind runs to, which must exist and be open.
    pub fn bound(project: &Project) -> Result<Option<Self>, Problem> {
        let Some(id) = &project.settings.git.work else { return Ok(None) };
        let item = Self::at(&project.root, id)?;
        if item.is_closed().map_err(|error| Problem { stop: Stop::Usage, ..error.into() })? {
            return Err(Problem::usage(format!("the work item `{id}` is closed"))
                .hint(format!("to reopen it, change `Ciclo de vida` in {}", item.state_file())));
        }
        Ok(Some(item))
    }

    /// In the order of their ids.
    pub fn all(root: &Path) -> Vec<Self> {
        let entries = fs::read_dir(root.join(WORK_FOLDER)).into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file()));
        let mut items: Vec<_> =
            folders.filter_map(|it| Self::at(root, it.file_name().to_str()?).ok()).collect();
        items.sort_by(|a, b| a.id.cmp(&b.id));
        items
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// From the project's root.
    pub fn state_file(&self) -> String {
        self.file(STATE)
    }

    pub fn create(&self, mandate: &Mandate) -> Result<(), WorkError> {
        if self.read(&self.state_file())?.is_some() {
            return Err(WorkError::Exists(self.id.clone()));
        }
        let text = template::state(
            &self.id,
            &self.project(),
            mandate,
            &crate::platform::time::utc(time::now()),
        );
        let mut document = self.parse(&text)?;
        document.set(field("lifecycle"), "declarado");
        document
            .set(field("verify_command"), mandate.verify_command.as_deref().unwrap_or_default());
        if let Some(head) = git::head(&self.root) {
            document.set(field("git_base"), &head.commit);
            document.set(field("git_branch"), &head.branch.unwrap_or_default());
        }
        // The state comes last: with it, the item exists.
        for (file, text) in [
            (format!("{WORK_FOLDER}/README.md"), template::README.to_owned()),
            (self.file("README.md"), template::ITEM_README.to_owned()),
            (self.file(DECISIONS.file), DECISIONS.empty(&self.id, &self.project())),
            (self.file(ASSERTIONS.file), ASSERTIONS.empty(&self.id, &self.project())),
        ] {
            self.rewrite(&file, |old| Ok(old.map_or(text, str::to_owned)))?;
        }
        self.rewrite(&self.state_file(), |old| match old {
            Some(_) => Err(WorkError::Exists(self.id.clone())),
            None => Ok(document.text()),
        })
    }

    /// The fields, under the original's names.
    pub fn state(&self) -> Result<Value, WorkError> {
        let document = self.document()?;
        let text = |name| document.get(field(name));
        let title = Some(text("title")).filter(|title| !title.is_empty());
        let mut state = json!({
            "work_id": self.id,
            "titulo": title.as_deref().or(document.header("# Trabajo")),
            "proyecto": document.header("Project"),
            "objetivo": text("objective"),
        });
        for field in FIELDS.iter().filter(|it| it.english != "obsolete_verdicts") {
            match field.shape {
                Shape::List => state[field.name] = json!(document.items(field)),
                Shape::Text if field.section == OPERATION => {
                    state[field.name] = json!(document.get(field))
                }
                Shape::Text => {}
            }
        }
        for group in ["git", "cierre"] {
            let inside = |it: &super::fields::Field| {
                Some((
                    it.name.strip_prefix(group)?.strip_prefix('_')?.to_owned(),
                    json!(document.get(it)),
                ))
            };
            state[group] = FIELDS.iter().filter_map(inside).collect::<Map<_, _>>().into();
        }
        Ok(state)
    }

    /// The state, and each ledger that has entries, by file name.
    pub fn texts(&self) -> Result<Vec<(String, String)>, WorkError> {
        let mut texts = vec![(self.state_file(), self.document()?.text())];
        for ledger in [DECISIONS, ASSERTIONS] {
            let file = self.file(ledger.file);
            let text =
                self.read(&file)?.filter(|text| *text != ledger.empty(&self.id, &self.project()));
            texts.extend(text.map(|text| (file, text)));
        }
        Ok(texts)
    }

    /// What a run bound to this item is told.
    pub fn briefing(&self) -> Result<String, WorkError> {
        let mut briefing = prompt!(context::work_item, id = self.id) + "\n";
        for (file, text) in self.texts()? {
            let filled = text
                .lines()
                .filter(|line| !(line.is_empty() || line.starts_with("- ") && line.ends_with(':')));
            let text = filled.collect::<Vec<_>>().join("\n");
            let (shown, rest) = text.split_at(text.floor_char_boundary(BRIEFING_BYTES));
            briefing += &format!("\n{file}:\n{shown}\n");
            if !rest.is_empty() {
                briefing += prompt!(context::work_item_cut);
                briefing.push('\n');
            }
        }
        Ok(briefing)
    }

    pub fn verify_command(&self) -> Result<Option<String>, WorkError> {
        Ok(Some(self.document()?.get(field("verify_command"))).filter(|it| !it.is_empty()))
    }

    fn is_closed(&self) -> Result<bool, WorkError> {
        Ok(self.document()?.get(field("lifecycle")) == "cerrado")
    }

    /// The update as a diff of `state.md`.
    pub fn preview(&self, update: &Update) -> Result<String, WorkError> {
        let mut document = self.document()?;
        let before = document.text();
        update.0.iter().for_each(|(field, text)| document.set(field, text));
        Ok(diff::unified(&self.state_file(), &before, &document.text()))
    }

    /// Writes all of the update or none of it.
    pub fn update(&self, update: &Update, authority: Authority) -> Result<(), WorkError> {
        let reserved = update.needing_a_person();
        if authority != Authority::Person && !reserved.is_empty() {
            return Err(WorkError::NeedsPerson(reserved));
        }
        self.edit(|document| update.0.iter().for_each(|(field, text)| document.set(field, text)))
    }

    pub fn close(&self, outcome: &str, reason: Option<&str>) -> Result<(), WorkError> {
        self.edit(|document| {
            document.set(field("lifecycle"), "cerrado");
            document.set(field("closure"), outcome);
            reason.inspect(|reason| document.set(field("closure_reason"), reason));
        })
    }

    pub fn record(&self, verdict: &Verdict) -> Result<(), WorkError> {
        self.edit(|document| {
            document.set(field("last_verdict"), &record::line(verdict));
            let known = [("git_current", &verdict.commit), ("git_branch", &verdict.branch)];
            for (name, value) in known {
                value.as_ref().inspect(|value| document.set(field(name), value));
            }
        })
    }

    /// The verdict in `state.md`, judged against the tree as it is now. Writes nothing there.
    pub fn verdict(&self, data: &Path) -> Result<Option<Recorded>, WorkError> {
        let recorded = Recorded::parse(&self.document()?.get(field("last_verdict")));
        Ok(recorded.map(|recorded| recorded.against(current_sha(&self.root, data).ok())))
    }

    /// Lists an obsolete verdict as such, once per tree. Returns whether that wrote anything.
    pub fn mark_obsolete(&self, verdict: &Recorded) -> Result<bool, WorkError> {
        let (list, mut wrote) = (field("obsolete_verdicts"), false);
        self.edit(|document| {
            if let Some(longer) = verdict.appended_to(&document.get(list)) {
                document.set(list, &longer);
                wrote = true;
            }
        })?;
        Ok(wrote)
    }

    /// Appends a person's decision, and returns its id.
    pub fn decide(&self, statement: &str, reason: &str, person: &str) -> Result<String, WorkError> {
        let time = crate::platform::time::utc(time::now());
        self.append(
            &DECISIONS,
            &[
                ("Enunciado", statement),
                ("Ámbito", &self.id),
                ("Motivo", reason),
                ("Propuesta de origen", ""),
                ("Ratificado por", person),
                ("Instante", &time),
                ("Sustituye a", ""),
                ("Estado", "vigente"),
            ],
        )
    }

    /// Appends an observation that nobody has ratified, and returns its id.
    pub fn observe(
        &self,
        content: &str,
        evidence: &str,
        author: &str,
    ) -> Result<String, WorkError> {
        let base = git::head(&self.root).map(|head| head.commit).unwrap_or_default();
        self.append(
            &ASSERTIONS,
            &[
                ("Tipo", "observación"),
                ("Autor", author),
                ("Instante", &crate::platform::time::utc(time::now())),
                ("Objetivo", &self.id),
                ("Contenido", content),
                ("Base", &base),
                ("Evidencia", evidence),
                ("Destino", ""),
            ],
        )
    }

    fn append(&self, ledger: &Ledger, fields: &[(&str, &str)]) -> Result<String, WorkError> {
        self.document()?;
        let mut id = String::new();
        self.rewrite(&self.file(ledger.file), |old| {
            let old = old.map_or_else(|| ledger.empty(&self.id, &self.project()), str::to_owned);
            let mark = format!("- Id: {}-", ledger.prefix);
            let numbers =
                old.lines().filter_map(|line| line.strip_prefix(&mark)?.trim().parse::<u32>().ok());
            id = format!("{}-{}", ledger.prefix, u64::from(numbers.max().unwrap_or(0)) + 1);
            let mut entry = format!(
                "{}\n### {id}\n\n- Id: {id}\n",
                if old.ends_with('\n') { "" } else { "\n" }
            );
            for (label, value) in fields {
                entry = entry + format!("- {label}: {}", flatten(value)).trim_end() + "\n";
            }
            let end = if old.contains("\r\n") { "\r\n" } else { "\n" };
            Ok(old + &entry.replace('\n', end))
        })?;
        Ok(id)
    }

    fn document(&self) -> Result<Document, WorkError> {
        self.parse(
            &self.read(&self.state_file())?.ok_or_else(|| WorkError::Missing(self.id.clone()))?,
        )
    }

    fn parse(&self, text: &str) -> Result<Document, WorkError> {
        Document::parse(text, &self.id).map_err(|fault| unusable(&self.state_file(), fault))
    }

    fn edit(&self, change: impl FnOnce(&mut Document)) -> Result<(), WorkError> {
        self.rewrite(&self.state_file(), |old| {
            let mut document =
                self.parse(old.ok_or_else(|| WorkError::Missing(self.id.clone()))?)?;
            change(&mut document);
            Ok(document.text())
        })
    }

    fn rewrite(
        &self,
        file: &str,
        change: impl FnOnce(Option<&str>) -> Result<String, WorkError>,
    ) -> Result<(), WorkError> {
        let located = self.locate(file)?;
        // Our own processes take turns. The write below also notices any other editor.
        let folder = self.root.join(WORK_FOLDER);
        let _turn =
            folder.is_dir().then(|| File::open(folder).inspect(|folder| folder.lock().log_error()));
        let bytes = self.bytes(file)?;
        let old = bytes.as_deref().map(|bytes| decode(file, bytes)).transpose()?;
        let new = change(old.as_deref())?;
        if old.as_ref() == Some(&new) {
            return Ok(());
        }
        let new = hand_written::encode_like(bytes.as_deref().unwrap_or_default(), &new);
        if new.len() > MAX_BYTES {
            return Err(unusable(file, "it would be larger than 1 MiB"));
        }
        let expected = bytes.as_deref().map(ContentHash::of);
        located.write(expected, &new).map_err(|error| unusable(file, error))
    }

    fn read(&self, file: &str) -> Result<Option<String>, WorkError> {
        self.bytes(file)?.map(|bytes| decode(file, &bytes)).transpose()
    }

    fn bytes(&self, file: &str) -> Result<Option<Vec<u8>>, WorkError> {
        match self.locate(file)?.read() {
            Ok(bytes) if bytes.len() > MAX_BYTES => Err(unusable(file, "it is larger than 1 MiB")),
            Ok(bytes) => Ok(Some(bytes)),
            Err(FileError::Missing) => Ok(None),
            Err(error) => Err(unusable(file, error)),
        }
    }

    fn locate(&self, file: &str) -> Result<Located, WorkError> {
        let mut parts = Path::new(file).ancestors().filter(|part| *part != Path::new(""));
        if parts.any(|part| self.root.join(part).is_symlink()) {
            return Err(WorkError::Symlink(file.to_owned()));
        }
        let workspace = Workspace::open(&self.root, &[]).map_err(|error| unusable(file, error))?;
        workspace.locate_writable(file).map_err(|error| unusable(file, error))
    }

    fn file(&self, name: &str) -> String {
        format!("{WORK_FOLDER}/{}/{name}", self.id)
    }

    fn project(&self) -> String {
        self.root.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

fn decode(file: &str, bytes: &[u8]) -> Result<String, WorkError> {
    hand_written::decode(bytes).map_err(|error| unusable(file, error))
}

fn unusable(file: &str, fault: impl ToString) -> WorkError {
    WorkError::Document { file: file.to_owned(), fault: fault.to_string() }
}

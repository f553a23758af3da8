//! Skills: folders with a SKILL.md in the Agent Skills format, and the record of each.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Note, Store};
use crate::config::Project;
use crate::platform::atomic::write_private;
use crate::platform::problem::Problem;
use crate::platform::text::Cut;
use crate::platform::time::now;
use crate::platform::{claude_folder, codex_folder};
use crate::plugins::Plugins;
use crate::policy::Secrets;
use crate::provider::estimate_tokens;
use crate::undo::one_line;
use crate::workspace::{Workspace, front_matter, hand_written};

pub const FILE: &str = "SKILL.md";
/// Stands for its own folder in a skill's text.
pub const FOLDER_VARIABLE: &str = "${CLAUDE_SKILL_DIR}";
const SHARED_FOLDERS: [&str; 2] = [".claude/skills", ".agents/skills"];
const RECORDS: &str = "skills";
const LONGEST_NAME: usize = 64;
const LONGEST_DESCRIPTION: usize = 2_000;
const MOST_SKILLS: usize = 500;
const DEEPEST_GROUP: usize = 1;

#[derive(Clone, Debug, Serialize)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub folder: PathBuf,
    #[serde(flatten)]
    pub record: TrackRecord,
    #[serde(skip)]
    pub invoker: Invoker,
    /// No link may lead out of this folder. The user's own links lead anywhere.
    #[serde(skip)]
    boundary: Option<PathBuf>,
}

/// Who may call a skill up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invoker {
    Anyone,
    Person,
    Model,
}

/// Of the runs that loaded a skill and ended with a verdict.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TrackRecord {
    pub successes: u32,
    pub failures: u32,
    pub last_success: Option<u64>,
    pub retired: bool,
}

impl TrackRecord {
    /// A failure weighs more than a success.
    pub fn is_failing(&self) -> bool {
        let reliability = 0.5 + 0.15 * self.successes as f32 - 0.25 * self.failures as f32;
        self.failures >= 2 && reliability < 0.4
    }
}

impl Skill {
    /// A file of the skill, by its path in the skill's folder.
    pub fn read(&self, file: &str, secrets: &Secrets) -> Result<String, Problem> {
        let failed =
            |why: &str| Problem::failed(format!("{} {why}", self.folder.join(file).display()));
        let path = self.folder.join(file);
        let stays = |part: Component| matches!(part, Component::Normal(_) | Component::CurDir);
        let real = path.canonicalize().ok().filter(|_| Path::new(file).components().all(stays));
        let boundary = self.boundary.as_deref().or(real.as_deref().and_then(Path::parent));
        let located = Workspace::open(boundary.unwrap_or(&self.folder), &[])?.locate_writable(path);
        let located = located.map_err(|error| failed(&error.to_string()))?;
        if secrets.is_secret(located.path()) || secrets.is_secret(located.given()) {
            return Err(failed("is a secret file"));
        }
        let bytes = located.read().map_err(|error| failed(&error.to_string()))?;
        hand_written::decode(&bytes).map_err(|error| failed(&format!("cannot be read: {error}")))
    }
}

#[derive(Default)]
pub struct Skills {
    /// By name. Retired ones are included.
    pub found: Vec<Skill>,
    /// Why a folder was passed over.
    pub problems: Vec<String>,
}

impl Skills {
    /// The project's skills, then those learnt in it, the user's and the plugins'. The first of a name wins.
    pub fn discover(project: &Project, store: &Store, secrets: &Secrets) -> Self {
        let own = [".snapcontext/skills"].into_iter().chain(SHARED_FOLDERS);
        let mut places: Vec<_> =
            own.map(|folder| (project.root.join(folder), Some(project.root.clone()))).collect();
        let users = [store.skills.clone(), project.home.path().join("skills")].into_iter();
        let shared = claude_folder()
            .into_iter()
            .chain(env::home_dir().map(|it| it.join(".agents")))
            .chain(codex_folder());
        places.extend(users.chain(shared.map(|it| it.join("skills"))).map(|place| (place, None)));
        places.extend(
            Plugins::folders(project).iter().map(|it| (it.join("skills"), Some(it.clone()))),
        );
        let mut found: BTreeMap<String, Skill> = BTreeMap::new();
        let mut problems = Vec::new();
        for (place, boundary) in places {
            for folder in folders_in(&place, 0, &mut problems).into_iter().take(MOST_SKILLS) {
                match load(folder, boundary.clone(), secrets) {
                    Ok(skill) => {
                        let first = found.entry(skill.name.clone()).or_insert(skill.clone());
                        // Installers put one skill into the folder of every agent.
                        if first.description != skill.description {
                            let (lost, won) = (skill.folder.display(), first.folder.display());
                            problems
                                .push(format!("a skill is skipped: {lost} has the name of {won}"));
                        }
                    }
                    Err(problem) => problems.push(format!("a skill is skipped: {problem}")),
                }
            }
        }
        let records = if found.is_empty() { BTreeMap::new() } else { store.skill_records() };
        let with_record = |skill: Skill| Skill {
            record: records.get(&skill.name).copied().unwrap_or_default(),
            ..skill
        };
        Self { found: found.into_values().map(with_record).collect(), problems }
    }

    pub fn usable(&self) -> impl Iterator<Item = &Skill> {
        self.found.iter().filter(|skill| !skill.record.retired)
    }

    pub fn for_the_model(&self) -> impl Iterator<Item = &Skill> {
        self.usable().filter(|skill| skill.invoker != Invoker::Person)
    }

    /// Names each. Those that share most words with the task are described, within `budget` tokens.
    pub fn listing(&self, task: &str, budget: u64) -> String {
        self.list(task, budget, 0)
    }

    /// For a later message, when all have been named: only those that share words with it.
    pub fn reminder(&self, task: &str, budget: u64) -> String {
        self.list(task, budget, 1)
    }

    fn list(&self, task: &str, budget: u64, least_shared: usize) -> String {
        let mut skills: Vec<&Skill> = self.for_the_model().collect();
        let asked = if skills.is_empty() { Default::default() } else { super::terms::terms(task) };
        let shared = |skill: &Skill| {
            super::terms::terms(&format!("{} {}", skill.name, skill.description))
                .intersection(&asked)
                .count()
        };
        skills.retain(|skill| shared(skill) >= least_shared);
        skills.sort_by_cached_key(|skill| std::cmp::Reverse(shared(skill)));
        let mut listing = String::new();
        let mut only_named = String::new();
        for Skill { name, description, .. } in skills {
            let line = format!("- {name}: {description}\n");
            if estimate_tokens(&listing) + estimate_tokens(&line) <= budget {
                listing += &line;
            } else {
                only_named.extend(["- ", name, "\n"]);
            }
        }
        listing + &only_named
    }
}

/// Skills may be sorted into folders of their own. Codex keeps its built-in ones in a hidden one.
fn folders_in(place: &Path, depth: usize, problems: &mut Vec<String>) -> Vec<PathBuf> {
    let entries = fs::read_dir(place).into_iter().flatten().flatten().take(MOST_SKILLS);
    let mut found = Vec::new();
    for entry in entries {
        let path = entry.path();
        let mut skip =
            |why: &str| problems.push(format!("a skill is skipped: {} {why}", path.display()));
        if path.join(FILE).symlink_metadata().is_ok() {
            found.push(path);
        } else if !path.exists() {
            skip("is a link to nothing");
        } else if path.join(FILE.to_lowercase()).exists() {
            skip(&format!("needs its file named {FILE}, in capitals"));
        } else if depth < DEEPEST_GROUP && !entry.file_name().as_encoded_bytes().starts_with(b".") {
            found.extend(folders_in(&path, depth + 1, problems));
        }
    }
    found
}

fn load(folder: PathBuf, boundary: Option<PathBuf>, secrets: &Secrets) -> Result<Skill, Problem> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let skill = Skill {
        name,
        description: String::new(),
        folder,
        record: TrackRecord::default(),
        invoker: Invoker::Anyone,
        boundary,
    };
    let text = skill.read(FILE, secrets)?;
    let header = front_matter::split(&text);
    let description = header.field("description").ok_or_else(|| {
        let file = skill.folder.join(FILE);
        Problem::failed(format!(
            "{} needs a `description:` between two `---` lines at its top",
            file.display()
        ))
    })?;
    let description =
        description.replace(char::is_control, " ").abridged_to_chars(LONGEST_DESCRIPTION);
    let invoker = match (header.switch("disable-model-invocation"), header.switch("user-invocable"))
    {
        (Some(true), _) => Invoker::Person,
        (_, Some(false)) => Invoker::Model,
        _ => Invoker::Anyone,
    };
    let name = header.field("name").map_or(skill.name, |name| one_line(&name));
    Ok(Skill { name, description, invoker, ..skill })
}

pub fn is_valid_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    (1..=LONGEST_NAME).contains(&name.len())
        && name.chars().all(is_allowed)
        && !name.starts_with('-')
}

/// Writes an accepted proposal out as a folder. Its first line is the description.
pub(super) fn install(skills: &Path, note: &Note) -> Result<()> {
    let name = note.details["name"].as_str().filter(|name| is_valid_name(name));
    let name = name.ok_or_else(|| Problem::failed("the proposed skill has no valid name"))?;
    let description =
        serde_json::Value::from(one_line(note.text.lines().next().unwrap_or_default()));
    let text = format!("---\nname: {name}\ndescription: {description}\n---\n\n{}\n", note.text);
    Ok(write_private(&skills.join(name).join(FILE), text.as_bytes())?)
}

impl Store {
    fn skill_records(&self) -> BTreeMap<String, TrackRecord> {
        self.state(RECORDS)
            .ok()
            .and_then(|all| serde_json::from_value(all).ok())
            .unwrap_or_default()
    }

    pub fn change_skill_record(&self, name: &str, change: impl Fn(&mut TrackRecord)) -> Result<()> {
        self.change_state(RECORDS, |all| {
            let mut record = TrackRecord::deserialize(&all[name]).unwrap_or_default();
            change(&mut record);
            all[name] = serde_json::to_value(record)?;
            Ok(())
        })
    }

    pub fn record_skill_use(&self, name: &str, succeeded: bool) -> Result<()> {
        self.change_skill_record(name, |record| match succeeded {
            true => (record.successes, record.last_success) = (record.successes + 1, Some(now())),
            false => record.failures += 1,
        })
    }
}

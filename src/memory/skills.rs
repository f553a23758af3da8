//! Skills: folders with a SKILL.md in the Agent Skills format, and the record of each.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Note, Store};
use crate::config::Project;
use crate::platform::atomic::write_private;
use crate::platform::problem::Problem;
use crate::platform::time::now;
use crate::plugins::Plugins;
use crate::policy::Secrets;
use crate::provider::estimate_tokens;
use crate::undo::one_line;
use crate::workspace::{Workspace, hand_written};

pub const FILE: &str = "SKILL.md";
const SHARED_FOLDERS: [&str; 2] = [".claude/skills", ".agents/skills"];
const RECORDS: &str = "skills";
const LONGEST_NAME: usize = 64;
const MOST_SKILLS: usize = 500;

#[derive(Clone, Debug, Serialize)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub folder: PathBuf,
    #[serde(flatten)]
    pub record: TrackRecord,
    /// No link may lead out of this folder.
    #[serde(skip)]
    boundary: PathBuf,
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
        let located = Workspace::open(&self.boundary, &[])?.locate_writable(self.folder.join(file));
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
        let mut places: Vec<_> = own.map(|folder| (project.root.join(folder), true)).collect();
        places.extend([(store.skills.clone(), false), (project.home.path().join("skills"), false)]);
        places.extend(
            env::home_dir().iter().flat_map(|home| SHARED_FOLDERS.map(|it| (home.join(it), false))),
        );
        places.extend(Plugins::folders(project).iter().map(|it| (it.join("skills"), false)));
        let (mut found, mut problems) = (BTreeMap::new(), Vec::new());
        for (place, is_in_project) in places {
            let folders =
                fs::read_dir(place).into_iter().flatten().flatten().map(|entry| entry.path());
            for folder in folders.filter(|folder| folder.join(FILE).exists()).take(MOST_SKILLS) {
                let boundary = if is_in_project { project.root.clone() } else { folder.clone() };
                match load(folder, boundary, secrets) {
                    Ok(skill) => drop(found.entry(skill.name.clone()).or_insert(skill)),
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

    /// A line for each, within `budget` tokens; those that share words with the task first.
    pub fn listing(&self, task: &str, budget: u64) -> String {
        let mut skills: Vec<&Skill> = self.usable().collect();
        let asked = if skills.is_empty() { Default::default() } else { super::terms::terms(task) };
        let shared = |skill: &Skill| {
            super::terms::terms(&format!("{} {}", skill.name, skill.description))
                .intersection(&asked)
                .count()
        };
        skills.sort_by_cached_key(|skill| std::cmp::Reverse(shared(skill)));
        let mut listing = String::new();
        for Skill { name, description, .. } in skills {
            let line = format!("- {name}: {description}\n");
            if estimate_tokens(&listing) + estimate_tokens(&line) <= budget {
                listing += &line;
            }
        }
        listing
    }
}

fn load(folder: PathBuf, boundary: PathBuf, secrets: &Secrets) -> Result<Skill, Problem> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let skill = Skill {
        name,
        description: String::new(),
        folder,
        record: TrackRecord::default(),
        boundary,
    };
    let text = skill.read(FILE, secrets)?;
    let description = heading_field(&text, "description").ok_or_else(|| {
        let file = skill.folder.join(FILE);
        Problem::failed(format!(
            "{} needs a `description:` between two `---` lines at its top",
            file.display()
        ))
    })?;
    Ok(Skill { name: heading_field(&text, "name").unwrap_or(skill.name), description, ..skill })
}

fn heading_field(text: &str, key: &str) -> Option<String> {
    Some(one_line(&crate::workspace::front_matter::split(text).field(key)?))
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

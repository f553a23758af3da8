//! `remember`, `recall` and `load_skill`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Action, Tool, ToolError, typed};
use crate::index::Options;
use crate::memory::{self, Added, DUPLICATE, Filter, Kind, Note, Query, Status};
use crate::policy::Effect;
use crate::prompts::prompt;
use crate::provider::ToolSpec;
use crate::session::Session;

const RECALLED: usize = 8;
const MOST_SKILL_FILES: usize = 40;

#[derive(Clone, Copy)]
pub enum Memory {
    Remember,
    Recall,
    LoadSkill,
}

#[derive(Deserialize, JsonSchema)]
struct Remember {
    text: String,
    #[serde(default)]
    files: Vec<String>,
    skill: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Recall {
    query: String,
}

#[derive(Deserialize, JsonSchema)]
struct LoadSkill {
    name: String,
    file: Option<String>,
}

impl Tool for Memory {
    fn spec(&self) -> ToolSpec {
        match self {
            Self::Remember => ToolSpec::of::<Remember>("remember", prompt!(tools::remember)),
            Self::Recall => ToolSpec::of::<Recall>("recall", prompt!(tools::recall)),
            Self::LoadSkill => ToolSpec::of::<LoadSkill>("load_skill", prompt!(tools::load_skill)),
        }
    }

    fn is_read_only(&self) -> bool {
        !matches!(self, Self::Remember)
    }

    fn is_offered(&self, session: &Session) -> bool {
        let settings = &session.project.settings.memory;
        match self {
            Self::Remember => settings.learning,
            Self::Recall => settings.memory_tokens > 0 && session.memory().has_knowledge(),
            Self::LoadSkill => session.skills().usable().next().is_some(),
        }
    }

    fn prepare(&self, arguments: Value, session: Arc<Session>) -> Result<Action, ToolError> {
        let tool = *self;
        // A proposal needs no permission: it has no effect until a person accepts it.
        Ok(Action::blocking(Effect::Read { path: None }, move || {
            let text = match tool {
                Self::Remember => remember(typed(arguments)?, &session),
                Self::Recall => recall(&typed::<Recall>(arguments)?.query, &session),
                Self::LoadSkill => load_skill(&typed(arguments)?, &session),
            };
            Ok(text?.into())
        }))
    }
}

fn remember(arguments: Remember, session: &Session) -> Result<String, ToolError> {
    let Remember { text, files, skill } = arguments;
    if !session.project.settings.memory.learning {
        return Err(ToolError::Failed("learning is switched off for this run".into()));
    }
    let note = Note { text, kind: Kind::Learning, source: "agent".into(), ..Note::default() };
    if let Some(name) = skill {
        if !memory::is_valid_skill_name(&name) {
            return Err(ToolError::Failed(
                "`skill` takes lower-case letters, digits and hyphens".into(),
            ));
        }
        let proposal = Note { kind: Kind::Skill, details: json!({"name": name}), ..note };
        session.turn.learning.pending().skills_proposed.push(proposal);
        return Ok("The skill is proposed to the user if this run's tests pass.".into());
    }
    let index = session.index(Options::default(), &note.text)?;
    let note = Note { anchors: memory::anchors_for(&index, &note.text, &files), ..note };
    Ok(match &session.memory().add(&[note], Status::Pending, DUPLICATE)?[..] {
        [Added::Duplicate(_)] => "That is noted already.".into(),
        _ => {
            session.notify("a memory awaits your review: `snapcontext memory review`".into());
            "Proposed; it takes effect when the user accepts it.".into()
        }
    })
}

fn recall(text: &str, session: &Session) -> Result<String, ToolError> {
    let query = Query { text, filter: Filter::active(), limit: RECALLED, min_relevance: 0.4 };
    let found = session.memory().recall(&query)?;
    session.turn.learning.pending().recalled.extend(found.iter().map(|found| found.memory.id));
    let lines: String = found.iter().map(|found| found.memory.prompt_line()).collect();
    Ok(if lines.is_empty() { "No saved note matches.".into() } else { lines })
}

fn load_skill(arguments: &LoadSkill, session: &Session) -> Result<String, ToolError> {
    let skills = session.skills();
    // A skill that only a person may call up still has files that its text refers to.
    let is_a_part = arguments
        .file
        .as_ref()
        .is_some_and(|it| !it.to_uppercase().contains(&memory::SKILL_FILE.to_uppercase()));
    let mut readable =
        skills.usable().filter(|it| is_a_part || it.invoker != memory::Invoker::Person);
    let skill = readable.find(|skill| skill.name == arguments.name).ok_or_else(|| {
        let names: Vec<&str> = skills.for_the_model().map(|skill| skill.name.as_str()).collect();
        ToolError::Failed(format!("there is no such skill; the skills are: {}", names.join(", ")))
    })?;
    if let Some(file) = &arguments.file {
        return Ok(skill.read(file, &session.secrets)?);
    }
    let text = skill.read(memory::SKILL_FILE, &session.secrets)?;
    session.turn.learning.pending().skills_loaded.insert(skill.name.clone());
    let entries = ignore::Walk::new(&skill.folder).flatten().filter(|entry| entry.path().is_file());
    let files = entries
        .filter_map(|it| Some(it.path().strip_prefix(&skill.folder).ok()?.display().to_string()));
    let files: Vec<String> =
        files.filter(|file| file != memory::SKILL_FILE).take(MOST_SKILL_FILES).collect();
    let folder = session.workspace.name_of(&skill.folder);
    let text = text.replace(memory::SKILL_FOLDER_VARIABLE, &folder);
    Ok(if files.is_empty() {
        text
    } else {
        format!("{text}\nAlso in {folder}: {}", files.join(", "))
    })
}

//! Chooses the code for a first request: the ranking, then the model if the ranking is unsure,
//! then the user under `--expert`.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use super::Job;
use super::recollection::recollect;
use crate::index::{Index, Options, Pack, RankedFile, Ranking};
use crate::platform::problem::Problem;
use crate::platform::text::head_and_tail;
use crate::prompts::prompt;
use crate::provider::{Message, Progress, Request, Terms, estimate_tokens};
use crate::session::{Answer, Detail, Question, Session};
use crate::tools::off_thread;
use crate::workspace::ContentHash;

const CHOOSER_TIME: Duration = Duration::from_secs(20);
const CHOOSER_TASK_BYTES: usize = 2000;
const CHOSEN_FILES: usize = 3;
const CHOSEN_WORDS: usize = 12;
/// A run with fewer steps than this has none to spare for choosing files.
const MIN_STEPS: u32 = 3;

#[derive(Default)]
pub struct Selection {
    pub pack: Pack,
    /// The memories and skills that go with it.
    pub notes: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    First,
    /// A later turn of a conversation leans on the earlier ones, and is rightly vague.
    FollowUp,
}

/// Empty when no code is to be sent, or none can be.
pub struct Ranked(Option<(Ranking, Index)>);

pub async fn rank(session: &Arc<Session>, task: &str) -> Result<Ranked, Problem> {
    let settings = &session.project.settings.context;
    if !settings.auto_context {
        return Ok(Ranked(None));
    }
    let options = Options::of(&session.project)?;
    let limit = settings.max_files.get();
    let shared = session.clone();
    let query = task.to_owned();
    let ranking = off_thread(move || {
        let index = shared.index_at_once(options, &query)?;
        Ok((index.rank(&query, limit), index))
    });
    let tell = |error: &_| session.notify(format!("starting without the project's code: {error}"));
    Ok(Ranked(ranking.await.inspect_err(tell).ok()))
}

impl Ranked {
    pub fn changed(&self) -> Option<&[String]> {
        self.0.as_ref().map(|(ranking, _)| &ranking.changed[..])
    }

    pub async fn select(
        self,
        session: &Arc<Session>,
        job: Option<&Job>,
        stage: Stage,
        task: &str,
        room: u64,
    ) -> Result<Selection, Problem> {
        let Some((mut ranking, index)) = self.0 else {
            return Ok(Selection {
                notes: recollect(session, task, stage, None, room),
                ..Selection::default()
            });
        };
        let settings = &session.project.settings;
        let may_ask = session.seen().is_empty()
            && !settings.model.local
            && settings.context.candidates > 0
            && settings.run.max_steps.get() >= MIN_STEPS;
        if let Some(job) = job.filter(|_| may_ask && ranking.unsure && !index.fits(room))
            && let Some(reply) = ask_model(session, job, &index, &ranking, task).await
        {
            let limit = settings.context.max_files.get();
            ranking = follow_model(&index, task, &reply, limit).unwrap_or(ranking);
        }
        if stage == Stage::FollowUp && !session.seen().is_empty() {
            keep_what_is_new(session, task, &mut ranking);
        }
        if settings.context.expert {
            review(session, &index, task, &mut ranking).await?;
        }
        let notes = recollect(session, task, stage, Some(&ranking), room);
        let pack = index.pack(&ranking, room.saturating_sub(estimate_tokens(&notes)));
        index.close_in_background();
        Ok(Selection { pack, notes })
    }
}

/// Keeps the files that the task names, or names something in, unless the model has seen that.
fn keep_what_is_new(session: &Session, task: &str, ranking: &mut Ranking) {
    let words: Vec<&str> = task.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let is_known = |ranked: &RankedFile| {
        let Ok(file) = session.workspace.locate(&ranked.path) else { return false };
        let is_said = |name: &str| name.rsplit('.').next().is_some_and(|it| words.contains(&it));
        let named = ranked.symbols.iter().find(|symbol| is_said(&symbol.name));
        let lines = named.map_or(1..=u32::MAX, |it| it.start_line..=it.end_line);
        let hash = file.read().map(|bytes| ContentHash::of(&bytes));
        hash.is_ok_and(|hash| session.seen().knows_a_line(file.path(), hash, &lines))
    };
    // A name that the known code defines means that code, and not a namesake elsewhere.
    if ranking.files.iter().find(|file| file.is_named).is_some_and(is_known) {
        ranking.files.retain(|file| file.pinned);
    }
    ranking.files.retain(|file| file.is_named && !is_known(file));
    ranking.exact = true;
    ranking.example = None;
}

async fn ask_model(
    session: &Session,
    job: &Job,
    index: &Index,
    ranking: &Ranking,
    task: &str,
) -> Option<String> {
    let candidates = index.candidates(task, session.project.settings.context.candidates);
    let task = head_and_tail(task, CHOOSER_TASK_BYTES);
    let code = index.glimpses(ranking);
    let question = prompt!(context::choose_files_among, files = candidates.join("\n"), code, task);
    let messages = [Message::User(vec![session.redactor.redact(&question).into_owned()])];
    let request =
        Request { system: prompt!(context::choose_files), tools: &[], messages: &messages };
    // A fallback to another model, for one, is announced only this once.
    let progress =
        |progress: Progress| progress.remark().into_iter().for_each(&*session.conversation.notice);
    let terms = Terms { meter: Some(&*job.budget), ..Terms::default() };
    let asking = job.model.reply_on(terms, request, &progress);
    let reply = tokio::time::timeout(CHOOSER_TIME, asking).await.ok()?.ok()?;
    job.budget.count_step();
    Some(reply.text)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    files: Vec<String>,
    words: Vec<String>,
}

/// `None` when the reply is of no use.
fn follow_model(index: &Index, task: &str, reply: &str, limit: usize) -> Option<Ranking> {
    let choice: Choice =
        serde_json::from_str(reply.get(reply.find('{')?..=reply.rfind('}')?)?).ok()?;
    // The words go first, where they count as the title.
    let words = &choice.words[..choice.words.len().min(CHOSEN_WORDS)];
    let task = format!("{} {task}", words.join(" "));
    let mut ranking = index.rank(&task, limit);
    let chosen =
        choice.files.iter().filter(|path| index.offers(path)).take(CHOSEN_FILES.min(limit));
    for path in chosen.collect::<Vec<_>>().into_iter().rev() {
        ranking.put_first(index.pin(&task, path, "chosen by the model")?);
    }
    ranking.shorten_to(limit);
    Some(ranking)
}

async fn review(
    session: &Session,
    index: &Index,
    task: &str,
    ranking: &mut Ranking,
) -> Result<(), Problem> {
    const HOW: &str = "To change the list, answer n and the changes: `n -2` drops the second file, `n +src/a.py` adds one.";
    let mut notes = Vec::new();
    loop {
        notes.push(HOW.to_owned());
        let detail = Detail::Text(ranking.to_string().trim_end().to_owned());
        let title = "Start with these files?".to_owned();
        let changes = match session.ask(Question { title, detail, notes, always: None }).await {
            Some(Answer::No(Some(changes))) => changes,
            Some(Answer::No(None)) => return Err(Problem::failed("the selection was declined")),
            Some(Answer::Once | Answer::Always | Answer::Hunks(_)) => return Ok(()),
            None => {
                session.notify("--expert has nobody to ask, so the selection stands".into());
                return Ok(());
            }
        };
        ranking.exact = true;
        ranking.example = None;
        notes = edit(index, task, ranking, &changes);
    }
}

/// Applies changes such as `-2 +src/a.py`, and says which of them made no sense.
fn edit(index: &Index, task: &str, ranking: &mut Ranking, changes: &str) -> Vec<String> {
    let listed: Vec<String> = ranking.files.iter().map(|file| file.path.clone()).collect();
    let mut complaints = Vec::new();
    for change in shlex::split(changes).unwrap_or_else(|| vec![changes.to_owned()]) {
        let path = change.trim_start_matches(['+', '-']).trim_start_matches("./");
        if change.starts_with('-') {
            let numbered = path.parse::<usize>().ok().and_then(|it| listed.get(it.checked_sub(1)?));
            match numbered.or_else(|| listed.iter().find(|it| *it == path)) {
                Some(dropped) => ranking.files.retain(|file| file.path != *dropped),
                None => complaints.push(format!("{path} is not in the list")),
            }
        } else if let Some(file) = index.pin(task, path, "added by you") {
            ranking.put_first(file);
        } else {
            complaints.push(format!("{path} is not a text file of the project that may be shown"));
        }
    }
    complaints
}

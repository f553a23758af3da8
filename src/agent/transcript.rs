//! Conversations on disk: a file each, with a heading line and then one record a line.
//!
//! Files are only appended to, so a crash can cost no more than the line being written.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::conversation::{Conversation, Record};
use crate::config::Project;
use crate::platform::log::LogError;
use crate::platform::problem::Problem;
use crate::platform::time;
use crate::provider::Message;
use crate::{platform, undo};

const VERSION: u32 = 1;
const LARGEST_READ_WHOLE: u64 = 4 << 20;
const COMPACTED: &[u8] = b"{\"compacted\":";
const EXTENSION: &str = "jsonl";

/// One project's conversations.
pub struct Conversations {
    pub(super) folder: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heading {
    version: u32,
    pub id: String,
    /// When it started, in UTC.
    pub time: String,
    pub title: String,
    /// Stored apart, since it can change.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

impl Heading {
    /// What to resume it by.
    pub fn handle(&self) -> &str {
        self.name.as_ref().unwrap_or(&self.id)
    }

    pub fn label(&self) -> String {
        self.name.iter().map(|name| format!("[{name}] ")).collect::<String>() + &self.title
    }
}

/// A conversation read from disk.
pub struct Stored {
    pub heading: Heading,
    pub conversation: Conversation,
    /// Lines that could not be read, as after a crash.
    pub torn_lines: usize,
    path: PathBuf,
}

/// Where a conversation's records go. Holding it keeps other processes from continuing it.
pub struct Transcript {
    pub id: String,
    file: File,
}

impl Conversations {
    pub fn of(project: &Project) -> Self {
        Self { folder: project.home.project_data(&project.root).join("conversations") }
    }

    /// The one last added to comes first.
    pub fn list(&self) -> Vec<Heading> {
        let heading = |path: PathBuf| {
            let mut line = String::new();
            BufReader::new(File::open(&path).ok()?).read_line(&mut line).ok()?;
            Some((path.metadata().ok()?.modified().ok()?, serde_json::from_str(&line).ok()?))
        };
        let mut found: Vec<_> = self.files().filter_map(heading).collect();
        found.sort_by_key(|(modified, _)| std::cmp::Reverse(*modified));
        found.into_iter().map(|(_, heading)| self.with_name(heading)).collect()
    }

    fn with_name(&self, heading: Heading) -> Heading {
        Heading { name: self.name_of(&heading.id), ..heading }
    }

    pub fn last(&self) -> Result<Stored, Problem> {
        let none =
            || Problem::usage("this project has no conversation yet").hint("start with a task");
        self.open(&self.list().first().ok_or_else(none)?.id)
    }

    /// Takes a name, an id, or a start of one that no other has. Of a long conversation, the messages
    /// that a compaction has replaced stay on the disk.
    pub fn open(&self, id: &str) -> Result<Stored, Problem> {
        self.read(id, LARGEST_READ_WHOLE)
    }

    pub fn open_whole(&self, id: &str) -> Result<Stored, Problem> {
        self.read(id, u64::MAX)
    }

    fn read(&self, id: &str, largest_whole: u64) -> Result<Stored, Problem> {
        let mut stored = read(&self.find(id)?, largest_whole)?;
        stored.heading = self.with_name(stored.heading);
        Ok(stored)
    }

    fn find(&self, wanted: &str) -> Result<PathBuf, Problem> {
        let started: Vec<String> = self.ids().filter(|id| id.starts_with(wanted)).collect();
        let whole = started.iter().find(|id| *id == wanted).cloned();
        let only = started.first().filter(|_| started.len() == 1 && !wanted.is_empty()).cloned();
        let id = whole.or_else(|| self.id_named(wanted)).or(only).ok_or_else(|| {
            Problem::usage(format!("this project has no single conversation `{wanted}`"))
                .hint("`snapcontext history` lists them")
        })?;
        Ok(self.folder.join(format!("{id}.{EXTENSION}")))
    }

    /// A copy to go on with apart from the original. What was spent stays with the original.
    pub fn fork(&self, id: &str, name: Option<&str>) -> Result<Stored, Problem> {
        let original = self.open(id)?;
        let new = Self::new_id();
        name.map(|name| self.give_name(&new, name)).transpose()?;
        let copy = || -> io::Result<()> {
            let source = File::open(&original.path)?;
            let written = source.metadata()?.modified()?;
            let mut file = self.start_as(new.clone(), &original.heading.title)?.file;
            for line in BufReader::new(source).split(b'\n').skip(1) {
                let line = line?;
                if !line.starts_with(b"{\"spent\":") {
                    file.write_all(&[&line[..], b"\n"].concat())?;
                }
            }
            // The model is told of the reverts since this time. The copy is the later of the two.
            file.set_modified(written + Duration::from_millis(1)).log_error();
            file.sync_data()
        };
        if let Err(error) = copy() {
            fs::remove_file(self.folder.join(&new).with_extension(EXTENSION)).log_error();
            return Err(Problem::failed(format!("cannot copy the conversation: {error}")));
        }
        self.open(&new)
    }

    pub fn new_id() -> String {
        format!("{:012x}", fastrand::u64(..1 << 48))
    }

    pub fn start(&self, title: &str) -> io::Result<Transcript> {
        self.start_as(Self::new_id(), title)
    }

    /// `id` comes from [`Self::new_id`].
    pub fn start_as(&self, id: String, title: &str) -> io::Result<Transcript> {
        fs::create_dir_all(&self.folder)?;
        let path = self.folder.join(&id).with_extension(EXTENSION);
        let file = platform::creating_with(0o600).append(true).create_new(true).open(path)?;
        file.lock()?;
        let (time, title) = (time::utc(time::now()), undo::one_line(title));
        let mut transcript = Transcript { id: id.clone(), file };
        transcript.write_line(&Heading { version: VERSION, id, time, title, name: None })?;
        Ok(transcript)
    }

    /// Deletes every conversation that is not in use, and returns how many those were.
    pub fn clear(&self) -> io::Result<usize> {
        let is_idle = |path: &PathBuf| File::open(path).is_ok_and(|file| file.try_lock().is_ok());
        let mut idle = self.files().filter(is_idle);
        let deleted = idle.try_fold(0, |count, path| fs::remove_file(path).map(|()| count + 1))?;
        self.clear_names().map(|()| deleted)
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = String> {
        self.files().filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned()))
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.files_ending(EXTENSION)
    }

    pub(super) fn files_ending(&self, ending: &'static str) -> impl Iterator<Item = PathBuf> {
        let paths = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|it| it.path());
        paths.filter(move |path| path.extension().is_some_and(|extension| extension == ending))
    }
}

fn read(path: &Path, largest_whole: u64) -> Result<Stored, Problem> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        Problem::failed(format!("cannot read {}: {cause}", path.display()))
    };
    let lines = || File::open(path).map(|file| BufReader::new(file).split(b'\n'));
    let is_long = path.metadata().is_ok_and(|found| found.len() > largest_whole);
    let start = if is_long { lines().and_then(last_compaction) } else { Ok(0) };
    let start = start.map_err(|error| unreadable(&error))?;
    let mut lines = lines().map_err(|error| unreadable(&error))?.enumerate();
    let first = lines.next().and_then(|(_, line)| line.ok()).unwrap_or_default();
    let heading: Heading = serde_json::from_slice(&first).map_err(|error| unreadable(&error))?;
    if heading.version > VERSION {
        return Err(unreadable(&"a newer version wrote it").hint("update snapcontext"));
    }
    let mut torn_lines = 0;
    let mut conversation = Conversation::default();
    for (number, line) in lines {
        let line = line.map_err(|error| unreadable(&error))?;
        let holds_messages = line.starts_with(b"{\"message\":") || line.starts_with(COMPACTED);
        if line.is_empty() || number < start && holds_messages {
            continue;
        }
        match serde_json::from_slice(&line) {
            Ok(record) => conversation.apply(record),
            Err(_) => torn_lines += 1,
        }
    }
    Ok(Stored { heading, conversation, torn_lines, path: path.to_owned() })
}

/// The line of the last compaction that is whole and was not rewound, or 0.
fn last_compaction(lines: impl Iterator<Item = io::Result<Vec<u8>>>) -> io::Result<usize> {
    let mut last = 0;
    let mut before_turns = Vec::new();
    for (number, line) in lines.enumerate() {
        let line = line?;
        let is_whole = || serde_json::from_slice::<serde::de::IgnoredAny>(&line).is_ok();
        if line.starts_with(b"{\"turn\":") && is_whole() {
            before_turns.push(last);
        } else if line == b"\"rewound\"" {
            last = before_turns.pop().unwrap_or(last);
        } else if line.starts_with(COMPACTED) && is_whole() {
            last = number;
        }
    }
    Ok(last)
}

impl Stored {
    /// When it was last added to, in seconds since 1970.
    pub(super) fn last_written(&self) -> u64 {
        let modified = self.path.metadata().and_then(|found| found.modified()).ok();
        modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok()).map_or(0, |it| it.as_secs())
    }

    /// Opens it to go on with it.
    pub(super) fn reopen(&self) -> Result<Transcript, Problem> {
        let id = self.heading.id.clone();
        let failed = |error: io::Error| Problem::failed(format!("cannot continue {id}: {error}"));
        let mut file =
            OpenOptions::new().read(true).append(true).open(&self.path).map_err(failed)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(failed(error)),
            Err(TryLockError::WouldBlock) => {
                return Err(Problem::usage(format!("the conversation {id} is in use"))
                    .hint("wait for the other run to end, or start a new conversation"));
            }
        }
        // A torn last line must not swallow the next record.
        let mut last = [0];
        io::Seek::seek(&mut file, io::SeekFrom::End(-1)).map_err(failed)?;
        file.read_exact(&mut last).map_err(failed)?;
        if last != *b"\n" {
            file.write_all(b"\n").map_err(failed)?;
        }
        Ok(Transcript { id, file })
    }
}

impl Transcript {
    pub(super) fn append(&mut self, record: &Record) -> io::Result<()> {
        self.write_line(record)?;
        // The end of a step reaches the disk; what leads up to a request does not hold it up.
        match record {
            Record::Message(Message::Assistant(_) | Message::ToolResults(_)) => {
                self.file.sync_data()
            }
            _ => Ok(()),
        }
    }

    fn write_line(&mut self, value: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(value)?;
        line.push(b'\n');
        self.file.write_all(&line)
    }
}

//! Matches the paths, modules and stack frames of a task with the project's files.

use super::evidence::{Evidence, Signal};
use super::task::{Place, Task};
use crate::index::chunk::Shape;
use crate::index::words::{self, Space};
use crate::index::{ChunkId, FileId, Index, Role, store};

const MAX_PLACES: usize = 400;
/// A name that more files share says nothing about any of them.
const MAX_NAMESAKES: usize = 12;
const MIN_FAILURES: usize = 2;

/// A line of the project that a traceback or a compiler points at.
pub struct Frame {
    pub file: FileId,
    pub line: u32,
}

pub struct Found {
    pub frames: Vec<Frame>,
    /// The files that the task's own sentences name beyond doubt.
    pub named: Vec<FileId>,
}

pub fn find(index: &Index, task: &Task, evidence: &mut Evidence) -> Found {
    let mut found = Found { frames: Vec::new(), named: Vec::new() };
    let mut frames: Vec<(FileId, &Place, f32)> = Vec::new();
    let mut seen = foldhash::HashSet::default();
    let fresh = task.places.iter().filter(|it| seen.insert((it.text, it.line, it.in_prose)));
    for place in fresh.take(MAX_PLACES) {
        let Some(matched) = resolve(index, place.text) else { continue };
        let share = 1.0 / matched.files.len() as f32;
        let strength = share * matched.sureness;
        let in_title = place.context.starts_with(task.title);
        let is_output = !place.in_prose && !place.context.contains("http")
            || place.context.starts_with(place.text)
            || is_diagnostic(place);
        let is_frame =
            place.line.is_some() && is_output || !place.in_prose && place.context.contains(" in ");
        for &file in &matched.files {
            if !matched.is_file {
                let signal = if place.in_prose { Signal::ProseModule } else { Signal::Module };
                evidence.for_file(file, signal, strength, place.text);
            } else if is_frame {
                frames.push((file, place, strength));
            } else {
                evidence.for_file(
                    file,
                    if in_title { Signal::TitlePath } else { Signal::Path },
                    strength,
                    "",
                );
                if let Some(chunk) = place.line.and_then(|line| chunk_at(index, file, line)) {
                    evidence.for_chunk(chunk, Signal::Path, 1.0);
                }
            }
            if matched.is_file && strength >= 1.0 && (in_title || !is_frame) {
                found.named.push(file);
            }
        }
    }
    common_frames(index, task, &frames, evidence);
    // Python prints the innermost frame last; other runtimes and compilers print it first.
    if frames.iter().any(|&(file, ..)| index.path(file).ends_with(".py")) {
        frames.reverse();
    }
    let mut depth = 0.0_f32;
    for (file, place, strength) in frames {
        let is_source = index.file(file).role != Role::Test;
        let closeness = if is_source { strength * 0.4_f32.powf(depth) } else { 0.0 };
        depth += f32::from(is_source) * strength;
        let detail = place.line.map(|line| format!(" at line {line}")).unwrap_or_default();
        evidence.for_file(file, Signal::Frame, strength, &detail);
        evidence.files.entry(file).or_default().add(Signal::InnermostFrame, closeness);
        let blame = if is_diagnostic(place) { strength / depth.max(1.0) } else { 0.0 };
        evidence.files.entry(file).or_default().add(Signal::Diagnostic, blame);
        if let Some(chunk) = frame_chunk(index, file, place) {
            evidence.for_chunk(chunk, Signal::Diagnostic, blame);
            evidence.for_chunk(chunk, Signal::Frame, strength);
            evidence.for_chunk(chunk, Signal::InnermostFrame, closeness);
        }
        found.frames.extend(place.line.map(|line| Frame { file, line }));
    }
    found
}

/// Credits the lines of source that most of several failures pass through.
fn common_frames(
    index: &Index,
    task: &Task,
    frames: &[(FileId, &Place, f32)],
    evidence: &mut Evidence,
) {
    let is_test = |file| index.file(file).role == Role::Test;
    let is_counted = task.places.iter().any(|place| stated_failures(place).is_some());
    if !is_counted && frames.iter().filter(|frame| is_test(frame.0)).count() < MIN_FAILURES {
        return;
    }
    let mut counts: foldhash::HashMap<_, usize> = foldhash::HashMap::default();
    for place in &task.places {
        *counts.entry((place.text, place.line)).or_default() += stated_failures(place).unwrap_or(1);
    }
    let sources = || frames.iter().filter(|frame| !is_test(frame.0));
    let count = |place: &Place| counts[&(place.text, place.line)];
    let most = sources().map(|frame| count(frame.1)).max().unwrap_or(0);
    for &(file, place, sureness) in sources().filter(|frame| count(frame.1) >= MIN_FAILURES) {
        let strength = sureness * (count(place) as f32 / most as f32).powi(2);
        evidence.for_file(file, Signal::CommonFrame, strength, "");
        if let Some(chunk) = frame_chunk(index, file, place) {
            evidence.for_chunk(chunk, Signal::CommonFrame, strength);
        }
    }
}

/// The 112 of `cache.py:77 (112 failures)`, which is how the test loop sums up a long list.
fn stated_failures(place: &Place) -> Option<usize> {
    let count = place.context.strip_suffix(" failures)")?.rsplit('(').next()?;
    count.parse::<u16>().ok().map(usize::from)
}

/// Whether a compiler or a linter printed this place, rather than a stack trace.
fn is_diagnostic(place: &Place) -> bool {
    let after = place.context.split_once(place.text).map_or("", |(_, after)| after);
    let has_column =
        after.split(':').skip(1).take_while(|it| it.parse::<u32>().is_ok()).count() == 2;
    let is_marked = ["--> ", "e: ", "[ERROR] "].iter().any(|mark| place.context.starts_with(mark));
    place.line.is_some()
        && (is_marked
            || after.contains(": error")
            || after.starts_with(" on line ") && place.context.contains(": ")
            || has_column && place.context.starts_with(place.text))
}

struct Match {
    files: Vec<FileId>,
    /// The extension was given too.
    is_file: bool,
    sureness: f32,
}

/// The files whose paths end in the longest run of the names in `text`.
fn resolve(index: &Index, text: &str) -> Option<Match> {
    let names: Vec<&str> = text
        .trim_start_matches('@')
        .split(['/', '\\', '.', ':'])
        .filter(|it| !it.is_empty())
        .collect();
    let names = &names[names.len().saturating_sub(16)..];
    let mut best = ((false, 0, false), Vec::new());
    let mut sureness = 0.0;
    for (at, name) in names.iter().enumerate() {
        let mut stems = vec![name.to_lowercase()];
        // A stem may hold a dot itself, as in `app.test.js`.
        stems.extend(
            at.checked_sub(1).map(|before| format!("{}.{name}", names[before]).to_lowercase()),
        );
        stems.push(format!(".{name}"));
        for file in stems.iter().flat_map(|stem| index.files_with(Space::Module.term(stem))) {
            let path = index.path(file);
            let own: Vec<&str> = path.split(['/', '.']).filter(|it| !it.is_empty()).collect();
            let shared = |own: &[&str], end: usize| {
                own.iter().rev().zip(names[..end].iter().rev()).take_while(|(a, b)| a == b).count()
            };
            let has_extension =
                words::stem_of(path).len() < path.rsplit('/').next().map_or(0, str::len);
            let as_file = shared(&own, names.len().min(at + 1 + usize::from(has_extension)));
            let is_file = as_file > usize::from(has_extension)
                && (has_extension || at + 1 == names.len() && (as_file > 1 || names.len() == 1))
                || names == ["README"];
            let (run, whole) = if is_file {
                (as_file.max(1), as_file == own.len())
            } else {
                let module = words::module_path(path);
                (shared(&module, at + 1), false)
            };
            let is_module = run >= 2 || run == 1 && text.contains("::") && at + 1 < names.len();
            let rank = (is_file, run, whole);
            if !is_file && !is_module || rank < best.0 {
                continue;
            }
            if rank > best.0 {
                best = (rank, Vec::new());
                // `/usr/lib/other/utils.py` is probably not the project's `src/utils.py`.
                let strays = is_file && run <= 2 && !whole && names.len() > run;
                sureness = if strays { 0.3 } else { 1.0 };
            }
            best.1.push(file);
        }
    }
    let ((is_file, ..), mut files) = best;
    files.sort_unstable();
    files.dedup();
    (1..=MAX_NAMESAKES).contains(&files.len()).then_some(Match { files, is_file, sureness })
}

/// The function that a frame names, since its line may be from another version; else its line's.
fn frame_chunk(index: &Index, file: FileId, place: &Place) -> Option<ChunkId> {
    let rest = place.context.replace(place.text, " ");
    let said: Vec<&str> = words::words(&rest).collect();
    let named = index.chunks(file).filter(|(_, chunk)| {
        chunk.shape == Shape::Function
            && chunk
                .name
                .rsplit('.')
                .next()
                .is_some_and(|name| name != "line" && said.contains(&name))
    });
    let line = place.line.unwrap_or(0);
    let nearest = named.min_by_key(|(_, it)| {
        line.abs_diff(line.clamp(it.start_line, it.end_line.max(it.start_line)))
    });
    let is_stack = place.context.starts_with("at ") || place.context.contains(" in ");
    nearest.filter(|_| is_stack).map(|(id, _)| id).or_else(|| chunk_at(index, file, place.line?))
}

pub fn chunk_at(index: &Index, file: FileId, line: u32) -> Option<ChunkId> {
    let around = index.chunks(file).filter(|(_, it)| (it.start_line..=it.end_line).contains(&line));
    around.min_by_key(|(_, chunk)| chunk.end_line - chunk.start_line).map(|(id, _)| id)
}

/// The innermost chunk of each line of a file, from the first line to the last that has one.
pub fn owners(index: &Index, file: FileId) -> Vec<Option<ChunkId>> {
    let mut owners = Vec::new();
    // A chunk is stored before those inside it.
    for (id, chunk) in index.chunks(file) {
        let end = chunk.end_line.min(index.entry(file).size + 1) as usize;
        owners.resize(owners.len().max(end), None);
        owners[(chunk.start_line as usize).saturating_sub(1).min(end)..end].fill(Some(id));
    }
    owners
}

/// Files that the task's sentences name by their whole path, but that the index leaves out.
/// An installed dependency is never among them.
pub fn outside_the_index<'a>(index: &Index, task: &Task<'a>) -> Vec<&'a str> {
    let spoken = task.places.iter().filter(|place| place.in_prose).take(MAX_PLACES);
    let mut paths: Vec<&str> =
        spoken.map(|place| place.text.trim_start_matches('@').trim_start_matches("./")).collect();
    paths.retain(|path| {
        !path.starts_with('/')
            && !path.contains("..")
            && index.root.join(path).is_file()
            && index.find(path).is_none()
            && !store::is_in_dependency(&index.root, path)
    });
    paths.sort_unstable();
    paths.dedup();
    paths
}

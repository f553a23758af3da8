//! Follows a failing test to the code that it tests. A failed assertion names only the test, so
//! the test's own text has to say where to look.

use super::evidence::{Evidence, Signal};
use super::places::{Frame, chunk_at};
use super::task::Task;
use super::{Focus, clues};
use crate::index::chunk::Shape;
use crate::index::words::{self, Space};
use crate::index::{ChunkId, FileId, Index, Role};
use crate::workspace::test_files::tested_name;

const MAX_TESTS: usize = 6;
const MAX_NAMES_PER_TEST: usize = 200;
const FAILURE_MARKS: [&str; 10] =
    ["FAIL", "ERROR:", "Failure", "Failed", "failed", "not ok", "panicked", "●", "✗", "✕"];

struct Failure {
    file: FileId,
    chunk: ChunkId,
    line: Option<u32>,
}

pub fn follow(
    index: &Index,
    task: &Task,
    frames: &[Frame],
    focus: &Focus,
    evidence: &mut Evidence,
) {
    let failures = failures(index, task, frames, focus);
    for Failure { file, chunk, line } in failures {
        let text = index.text_of(file);
        let (Some(text), Some(test)) = (text, index.chunk(file, chunk)) else { continue };
        let label = if test.name.is_empty() { index.path(file) } else { &test.name };
        evidence.for_file(file, Signal::FailingTest, 1.0, label);
        evidence.for_chunk(chunk, Signal::FailingTest, 1.0);

        let body = (1..)
            .zip(text.lines())
            .filter(|(it, _)| (test.start_line..=test.end_line).contains(it));
        let mut used: Vec<(&str, f32)> = Vec::new();
        for (number, code) in body {
            let nearness = if Some(number) == line { 0.8 } else { 0.35 };
            for word in words::words(code) {
                let after = &code[word.as_ptr().addr() - code.as_ptr().addr() + word.len()..];
                let strength = nearness * if after.starts_with('(') { 1.0 } else { 0.4 };
                match used.iter_mut().take(MAX_NAMES_PER_TEST).find(|(known, _)| *known == word) {
                    Some((_, known)) => *known = known.max(strength),
                    None => used.push((word, strength)),
                }
            }
        }
        used.truncate(MAX_NAMES_PER_TEST);
        let own_words: foldhash::HashSet<&str> = words::words(&text).collect();
        for (name, strength) in used {
            let mut last_file = None;
            for (found, chance) in clues::definitions(index, focus, name) {
                if found.chunk == chunk || index.file(found.file).role != Role::Source {
                    continue;
                }
                // Among namesakes, the module that the test file names is the likely one.
                let module = words::module_path(index.path(found.file));
                let is_imported = module.last().is_some_and(|name| own_words.contains(name));
                let strength = strength * if is_imported { chance.sqrt() } else { chance };
                evidence.for_chunk(found.chunk, Signal::UnderTest, strength);
                if last_file.replace(found.file) != Some(found.file) {
                    evidence.for_file(found.file, Signal::UnderTest, strength, label);
                }
            }
        }
        let twins = tested_by(index, file);
        for &twin in &twins {
            evidence.for_file(twin, Signal::UnderTest, 0.4 / twins.len() as f32, label);
        }
    }
}

/// The source files that a test file is named after.
pub fn tested_by(index: &Index, test: FileId) -> Vec<FileId> {
    let stem = words::stem_of(index.path(test));
    let tested = tested_name(stem).unwrap_or(stem).to_lowercase();
    let mut twins = index.files_with(Space::Module.term(&tested));
    twins.retain(|&twin| index.file(twin).role == Role::Source);
    twins
}

fn failures(index: &Index, task: &Task, frames: &[Frame], focus: &Focus) -> Vec<Failure> {
    let is_test = |file: FileId, chunk: ChunkId| {
        let is_inline = || {
            index.chunk(file, chunk).is_some_and(|it| {
                it.shape == Shape::Function && it.name.contains('.') && it.is_of_inline_tests()
            })
        };
        index.file(file).role == Role::Test || is_inline()
    };
    let located = frames.iter().filter_map(|&Frame { file, line }| {
        Some(Failure { file, chunk: chunk_at(index, file, line)?, line: Some(line) })
    });
    let reports = task.lines.iter().filter(|line| {
        FAILURE_MARKS.iter().any(|mark| line.contains(mark)) || line.starts_with(task.title)
    });
    let names = reports.take(40).flat_map(|line| {
        let is_title = line.starts_with(task.title);
        let is_test_name = move |word: &&str| {
            words::parts(word).nth(1).is_some()
                && (!is_title || word.to_lowercase().starts_with("test"))
        };
        // A JavaScript test goes by its description, which ends the line.
        let description = line.rsplit(['›', '>', '●', '✕', '-']).next().map(str::trim);
        words::words(line).filter(is_test_name).take(20).chain(description)
    });
    let named = names.flat_map(|name| {
        let mut found = clues::definitions(index, focus, name);
        if found.len() > 1 {
            let is_mentioned = |file| {
                task.places.iter().any(|it| it.text.contains(words::stem_of(index.path(file))))
            };
            found.retain(|(it, _)| is_mentioned(it.file));
        }
        found.retain(|(it, _)| {
            index.chunk(it.file, it.chunk).is_some_and(|it| it.shape == Shape::Function)
        });
        found.into_iter().take(2).map(|(it, _)| Failure {
            file: it.file,
            chunk: it.chunk,
            line: None,
        })
    });
    let mut failures: Vec<Failure> = Vec::new();
    for failure in located.chain(named).filter(|it| is_test(it.file, it.chunk)) {
        if failures.len() < MAX_TESTS && failures.iter().all(|known| known.chunk != failure.chunk) {
            failures.push(failure);
        }
    }
    failures
}

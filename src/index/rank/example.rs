//! Picks the test that a new test would stand beside.

use std::path::Path;

use super::evidence::Signal;
use super::{RankedFile, Scorer, failing};
use crate::index::chunk::Shape;
use crate::index::{FileId, Language, Role, words};

/// A longer test is a poor pattern, and costs too much.
const USUAL_LINES: f32 = 20.0;
const COMPARED_FILES: usize = 3;
/// A new test belongs among the file's own tests, even where another file reads more like the task.
const OWN_TESTS: f32 = 4.0;

impl Scorer<'_> {
    /// The test files that read most like the task, each with a score from 0 to 1.
    fn matching_tests(&self, count: usize) -> Vec<(FileId, f32)> {
        let mut tests: Vec<_> = self.test_files().map(|it| (it, self.lexical.file(it))).collect();
        tests.retain(|test| test.1 > 0.0);
        tests.sort_by(|a, b| b.1.total_cmp(&a.1));
        tests.truncate(count);
        let best = tests.first().map_or(1.0, |test| test.1);
        tests.into_iter().map(|(file, score)| (file, score / best)).collect()
    }

    fn test_files(&self) -> impl Iterator<Item = FileId> {
        let is_test = |&file: &FileId| self.index.file(file).role == Role::Test;
        (0..self.index.files.len() as FileId).filter(is_test).filter(|&it| self.index.in_scope(it))
    }

    /// `leader` is the likeliest file to change.
    pub(super) fn example(&self, leader: &RankedFile) -> Option<RankedFile> {
        let index = self.index;
        let is_code = Language::of_path(Path::new(&leader.path)).is_some();
        let may_be_tested = |role| role == Role::Source || is_code && role != Role::Test;
        let source = index.find(&leader.path).filter(|&it| may_be_tested(index.file(it).role))?;
        let function = leader.spans.iter().map(|it| &it.0).find(|it| !it.name.is_empty());
        let users = function.into_iter().flat_map(|it| index.postings(words::whole(it.own_name())));
        let users: foldhash::HashSet<_> = users.map(|posting| posting.chunk).collect();

        let mut files = self.matching_tests(COMPARED_FILES);
        let stem = words::stem_of(&leader.path);
        let namesakes = self.test_files().filter(|&file| index.path(file).contains(stem));
        let twins = namesakes.filter(|&file| failing::tested_by(index, file).contains(&source));
        files.extend(twins.take(COMPARED_FILES).map(|file| (file, OWN_TESTS)));
        files.push((source, OWN_TESTS));
        let mut best = (0.0, None);
        for (file, nearness) in files {
            let companion = self.evidence.files.get(&file).map_or(0.0, |it| it[Signal::CoChanged]);
            for (id, chunk) in index.chunks(file) {
                let is_case = chunk.shape == Shape::Function
                    && (chunk.name.contains(' ') || chunk.name.to_lowercase().contains("test"));
                if file == source && !(is_case && chunk.is_of_inline_tests()) {
                    continue;
                }
                let fit = self.lexical.chunk(id).min(1.0) + 0.5 * f32::from(users.contains(&id));
                let brevity = (USUAL_LINES / chunk.line_count() as f32).min(1.0).sqrt();
                let kind = if is_case { 1.0 } else { 0.3 };
                let score = (nearness + companion) * (0.3 + fit) * brevity * kind;
                if score > best.0 {
                    best = (score, Some((file, chunk)));
                }
            }
        }
        let (file, chunk) = best.1?;
        Some(RankedFile {
            path: index.path(file).to_owned(),
            reasons: vec!["the nearest test".to_owned()],
            spans: vec![(chunk, 1.0)],
            ..RankedFile::default()
        })
    }
}

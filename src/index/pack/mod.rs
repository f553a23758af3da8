//! Fills a token budget with the code that a ranking points at.
//!
//! Invariant: the text never exceeds the budget, and every source line in it is verbatim under a
//! header with its line range, so that a model can edit from it.

mod pieces;
mod sheet;

use std::ops::Range;

use foldhash::HashSet;

use super::chunk::{Chunk, Shape};
use super::rank::{RankedFile, Ranking};
use super::{FileId, Index, Role};
use crate::provider::{estimate_tokens, least_tokens};
use crate::workspace::{ContentHash, INSTRUCTION_FILES};
use pieces::Cutter;
use sheet::Sheet;

/// No file after this many is read, unless it is pinned.
const MAX_FILES: usize = 10;
/// The shares of the budget for the names of what is left out, and for a test.
const OUTLINE_SHARE: f32 = 0.05;
const EXAMPLE_SHARE: f32 = 0.08;
/// A smaller pack has no room for a test.
const EXAMPLE_BUDGET: u64 = 2500;
const EXAMPLE_LINES: usize = 25;
const TINY_BUDGET: u64 = 100;
const MAX_SPANS: usize = 120;
const LEADING_FILES: usize = 3;
/// A file this short costs hardly more whole than in pieces.
const SHORT_FILE_TOKENS: u64 = 150;
/// What a piece costs beyond its lines: headers, signatures, and the model's attention.
const PIECE_TOKENS: u64 = 50;
/// A span less likely than this, against the best one, is not worth its tokens.
const FAINT: f32 = 0.001;
/// What a function is worth once one of its kind is more likely, and how many lines make a kind.
const REPEATED: f32 = 0.25;
const ALIKE: f32 = 0.6;

#[derive(Clone, Debug, Default)]
pub struct Pack {
    pub text: String,
    pub files: Vec<PackedFile>,
}

#[derive(Clone, Debug)]
pub struct PackedFile {
    pub path: String,
    /// Of the bytes on disk that the text was taken from.
    pub hash: ContentHash,
    pub whole: bool,
    /// Which of its lines are shown.
    pub shown: Vec<bool>,
    pub reasons: Vec<String>,
}

impl Index {
    pub fn pack(&self, ranking: &Ranking, budget_tokens: u64) -> Pack {
        let wanted = ranking.files.iter().enumerate();
        let wanted =
            wanted.filter(|(at, it)| it.pinned || *at < MAX_FILES && !is_sent_apart(&it.path));
        let sheets = wanted.filter_map(|(_, ranked)| Sheet::read(self, ranked.clone())).collect();
        let file_limit = self.options.file_tokens.unwrap_or(budget_tokens);
        let mut packer = Packer { sheets, budget: budget_tokens, file_limit, spent: 0 };
        if self.fits(budget_tokens) {
            if !ranking.exact {
                packer.add_the_rest(self);
            }
            (0..packer.sheets.len()).for_each(|at| _ = packer.show_whole_within(at, budget_tokens));
        }
        let share = |share: f32| (budget_tokens as f32 * share) as u64;
        packer.budget = packer.spent.max(budget_tokens - share(OUTLINE_SHARE));
        packer.show_pinned();
        if let Some(example) = ranking.example.as_ref().filter(|_| budget_tokens >= EXAMPLE_BUDGET)
        {
            packer.show_example(self, example, share(EXAMPLE_SHARE));
        }
        let candidates = packer.candidates(&mut Cutter::new(&ranking.terms));
        packer.show_candidates(&candidates);
        packer.budget = budget_tokens;
        packer.show_outlines(share(OUTLINE_SHARE));
        packer.show_candidates(&candidates);
        let shown = packer.sheets.into_iter().filter(|sheet| sheet.cost > 0);
        let (text, files) = shown.map(|sheet| (sheet.render(), sheet.packed())).unzip();
        Pack { text, files }
    }

    /// The start of the best span of each ranked file, for a model to choose among them.
    pub fn glimpses(&self, ranking: &Ranking) -> String {
        const LINES: usize = 10;
        const TOKENS: u64 = 250;
        let glimpse = |ranked: &RankedFile| {
            let mut sheet = Sheet::read(self, ranked.clone())?;
            let (chunk, _) = ranked.spans.first()?;
            let start = sheet.signature(chunk).start;
            sheet.show(start..sheet.extent(chunk).end.min(start + LINES));
            Some(sheet.render()).filter(|text| estimate_tokens(text) <= TOKENS)
        };
        ranking.files.iter().take(MAX_FILES).filter_map(glimpse).collect()
    }

    /// Whether all of the project's own files fit in this many tokens, going by their sizes.
    pub fn fits(&self, budget_tokens: u64) -> bool {
        if self.is_partial() {
            return false;
        }
        let files = (0..self.files.len() as FileId).filter(|&file| self.is_worth_showing(file));
        let mut total = 0;
        files.map(|file| self.entry(file)).all(|entry| {
            total += least_tokens(entry.size as usize + entry.path.len() + 40);
            total <= budget_tokens
        })
    }

    fn is_worth_showing(&self, file: FileId) -> bool {
        self.in_scope(file)
            && self.entry(file).size > 0
            && !is_sent_apart(self.path(file))
            && !matches!(self.file(file).role, Role::Data | Role::Foreign)
    }
}

fn is_sent_apart(path: &str) -> bool {
    INSTRUCTION_FILES.iter().any(|name| path.rsplit('/').next() == Some(name))
}

struct Packer {
    sheets: Vec<Sheet>,
    budget: u64,
    file_limit: u64,
    spent: u64,
}

/// Lines of a sheet that may go in.
struct Candidate {
    sheet: usize,
    lines: Range<usize>,
    chance: f32,
    tokens: u64,
}

impl Packer {
    /// Applies `change` if the result takes no more than `allowance` further tokens.
    fn try_change(&mut self, at: usize, allowance: u64, change: impl FnOnce(&mut Sheet)) -> bool {
        let room = self.budget.saturating_sub(self.spent);
        let sheet = &mut self.sheets[at];
        let before = (sheet.shown.clone(), sheet.outline.len());
        change(sheet);
        let cost = estimate_tokens(&sheet.render());
        let fits = cost <= sheet.cost + allowance.min(room) && cost <= self.file_limit;
        if fits {
            self.spent = self.spent + cost - std::mem::replace(&mut sheet.cost, cost);
        } else {
            sheet.shown = before.0;
            sheet.outline.truncate(before.1);
        }
        fits
    }

    fn add_the_rest(&mut self, index: &Index) {
        for file in (0..index.files.len() as FileId).filter(|&file| index.is_worth_showing(file)) {
            if self.sheets.iter().all(|sheet| sheet.file != Some(file)) {
                let (path, reasons) =
                    (index.path(file).to_owned(), vec!["the whole project fits".into()]);
                self.sheets.extend(Sheet::read(
                    index,
                    RankedFile { path, reasons, ..RankedFile::default() },
                ));
            }
        }
    }

    fn show_whole_within(&mut self, at: usize, allowance: u64) -> bool {
        let sheet = &self.sheets[at];
        sheet.least_whole_cost <= sheet.cost + allowance
            && self.try_change(at, allowance, |sheet| sheet.shown.fill(true))
    }

    /// Pinned files share the budget evenly at first, so that each of them is in.
    fn show_pinned(&mut self) {
        let pinned: Vec<usize> =
            (0..self.sheets.len()).filter(|&at| self.sheets[at].ranked.pinned).collect();
        for (done, &at) in pinned.iter().enumerate() {
            let allowance = (self.budget - self.spent) / (pinned.len() - done) as u64;
            if !self.show_whole_within(at, allowance) {
                let sheet = &self.sheets[at];
                let best = sheet.ranked.spans.first().and_then(|(chunk, _)| {
                    sheet.own_runs(chunk).into_iter().max_by_key(|run| run.len())
                });
                self.show_start_of(at, best.unwrap_or(0..sheet.lines.len()), allowance);
            }
        }
    }

    /// One case of the nearest test, and the imports that a new case could use.
    fn show_example(&mut self, index: &Index, example: &RankedFile, allowance: u64) {
        let Some((case, _)) = example.spans.first() else { return };
        if self.sheets.iter().all(|sheet| sheet.ranked.path != example.path) {
            self.sheets.extend(Sheet::read(index, RankedFile { spans: vec![], ..example.clone() }));
        }
        let Some(at) = self.sheets.iter().position(|it| it.ranked.path == example.path) else {
            return;
        };
        let limit = self.spent + allowance;
        let sheet = &self.sheets[at];
        let imports = if case.is_of_inline_tests() { 0..0 } else { sheet.imports() };
        let lines = sheet.extent(case);
        let lines = lines.start..lines.end.min(lines.start + EXAMPLE_LINES);
        let openers = sheet.openers(lines.start);
        self.show_start_of(at, lines, allowance * 3 / 4);
        for line in openers {
            self.show_start_of(at, line..line + 1, limit.saturating_sub(self.spent));
        }
        self.show_start_of(at, imports, limit.saturating_sub(self.spent));
    }

    /// The pieces of every span, those first that give the most chance for their tokens.
    fn candidates(&self, cutter: &mut Cutter) -> Vec<Candidate> {
        let mut spans: Vec<(usize, &Chunk, f32)> = Vec::new();
        for (at, sheet) in self.sheets.iter().enumerate() {
            // A failing test can outshine the code that it tests, which must be seen all the same.
            let floor = match sheet.ranked.pinned {
                true => 0.1,
                false if at < LEADING_FILES => 0.008,
                false => 0.0,
            };
            for (rank, (chunk, chance)) in (1_u16..).zip(&sheet.ranked.spans) {
                spans.push((at, chunk, chance.max(floor / f32::from(rank).powi(2))));
            }
        }
        spans.sort_by(|a, b| b.2.total_cmp(&a.2));
        let best = spans.first().map_or(0.0, |span| span.2);
        spans.retain(|span| span.2 >= best * FAINT);
        spans.truncate(MAX_SPANS);
        let mut candidates = Vec::new();
        for (position, &(at, chunk, chance)) in spans.iter().enumerate() {
            let sheet = &self.sheets[at];
            let is_twin = |other: &&(usize, &Chunk, f32)| {
                are_alike((sheet, chunk), (&self.sheets[other.0], other.1))
            };
            let twins = spans[..position].iter().filter(is_twin).take(2).count();
            if twins == 2 {
                continue;
            }
            let chance = if twins == 1 { chance * REPEATED } else { chance };
            for piece in cutter.pieces(sheet, chunk) {
                let bytes = sheet.lines[piece.lines.clone()].iter().map(|it| it.len() + 1).sum();
                let tokens = least_tokens(bytes);
                let chance = chance * piece.share;
                candidates.push(Candidate { sheet: at, lines: piece.lines, chance, tokens });
            }
        }
        let density = |it: &Candidate| it.chance / (it.tokens + PIECE_TOKENS) as f32;
        candidates.sort_by(|a, b| density(b).total_cmp(&density(a)));
        candidates
    }

    fn show_candidates(&mut self, candidates: &[Candidate]) {
        // The likeliest piece goes in whatever it costs, or at least its start.
        if let Some(best) = candidates.iter().max_by(|a, b| a.chance.total_cmp(&b.chance))
            && !self.try_change(best.sheet, self.budget, |it| it.show(best.lines.clone()))
        {
            self.show_start_of(best.sheet, best.lines.clone(), (self.budget / 2).max(TINY_BUDGET));
        }
        for Candidate { sheet: at, lines, tokens, .. } in candidates {
            if self.spent + tokens <= self.budget
                && !self.sheets[*at].shows(lines.clone())
                && !self.show_whole_within(*at, SHORT_FILE_TOKENS)
            {
                self.try_change(*at, self.budget, |sheet| sheet.show(lines.clone()));
            }
        }
    }

    /// For lines that may be too many to go in whole.
    fn show_start_of(&mut self, at: usize, lines: Range<usize>, allowance: u64) {
        let mut count = lines.len().min(allowance as usize);
        // In a tiny budget, the lines themselves matter more than the signatures around them.
        let is_tight = self.budget.min(self.file_limit) < TINY_BUDGET;
        let show = |sheet: &mut Sheet, lines: Range<usize>| {
            if is_tight { sheet.shown[lines].fill(true) } else { sheet.show(lines) }
        };
        while count > 0
            && !self.try_change(at, allowance, |it| show(it, lines.start..lines.start + count))
        {
            count = count * 3 / 4;
        }
    }

    /// Names the likeliest definitions that did not fit, with their lines.
    fn show_outlines(&mut self, allowance: u64) {
        const MISSES: usize = 5;
        let mut hidden: Vec<(usize, Chunk, f32)> = Vec::new();
        for (at, sheet) in self.sheets.iter().enumerate() {
            let named = sheet.ranked.spans.iter().filter(|(chunk, _)| !chunk.name.is_empty());
            let unseen = named.filter(|(chunk, _)| !sheet.shows(sheet.signature(chunk)));
            hidden.extend(unseen.map(|(chunk, chance)| (at, chunk.clone(), *chance)));
        }
        hidden.sort_by(|a, b| b.2.total_cmp(&a.2));
        let limit = self.spent + allowance;
        let mut misses = 0;
        for (at, chunk, _) in hidden {
            let left = limit.saturating_sub(self.spent);
            misses += usize::from(!self.try_change(at, left, |sheet| sheet.outline.push(chunk)));
            if misses == MISSES {
                break;
            }
        }
    }
}

/// Whether two functions have one name and mostly the same lines, as overrides often do.
fn are_alike(a: (&Sheet, &Chunk), b: (&Sheet, &Chunk)) -> bool {
    if a.1.shape != Shape::Function || a.1.own_name() != b.1.own_name() {
        return false;
    }
    let [a, b] = [a, b].map(|(sheet, chunk)| {
        sheet.lines[sheet.extent(chunk)].iter().map(|line| line.trim()).collect::<HashSet<_>>()
    });
    a.intersection(&b).count() as f32 >= ALIKE * a.len().max(b.len()) as f32
}

//! Fills a token budget with the code that a ranking points at.
//!
//! Invariant: the text never exceeds the budget, and every source line in it is verbatim under a
//! header with its line range, so that a model can edit from it.

use std::fmt::Write;

use super::chunk::{Chunk, Shape};
use super::rank::{RankedFile, Ranking};
use super::words::{self, Space};
use super::{FileId, Index, Role, source};
use crate::provider::estimate_tokens;
use crate::workspace::ContentHash;

/// No file after this many is read, unless it is pinned.
const MAX_FILES: usize = 10;
/// The share of the budget that bodies may take before outlines get their turn.
const BODY_SHARE: f32 = 0.85;
const OUTLINED_FILES: usize = 3;
const MAX_OUTLINE_LINES: usize = 25;
const MAX_NEIGHBOURS: usize = 8;
/// A file this short costs hardly more whole than in pieces.
const SHORT_FILE_TOKENS: u64 = 400;
/// A span less likely than this, against the best one, is not worth its tokens.
const FAINT: f32 = 0.004;
const MAX_LISTED_LINE_BYTES: usize = 140;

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
    pub reasons: Vec<String>,
}

impl Index {
    pub fn pack(&self, ranking: &Ranking, budget_tokens: u64) -> Pack {
        let wanted =
            ranking.files.iter().enumerate().filter(|(at, it)| it.pinned || *at < MAX_FILES);
        let sheets =
            wanted.filter_map(|(_, ranked)| Sheet::read(self, self.find(&ranked.path)?, ranked));
        let mut packer = Packer { sheets: sheets.collect(), budget: budget_tokens, spent: 0 };
        if self.fits(budget_tokens) {
            let rest = RankedFile {
                reasons: vec!["the whole project fits".to_owned()],
                ..RankedFile::default()
            };
            let files = (0..self.files.len() as FileId).filter(|&file| self.is_worth_showing(file));
            let files: Vec<_> =
                files.filter(|&file| packer.sheets.iter().all(|it| it.file != file)).collect();
            packer
                .sheets
                .extend(files.into_iter().filter_map(|file| Sheet::read(self, file, &rest)));
            (0..packer.sheets.len()).for_each(|at| _ = packer.show_whole(at));
        }
        packer.budget = packer.spent.max((budget_tokens as f32 * BODY_SHARE) as u64);
        packer.show_pinned();
        packer.show_spans();
        packer.budget = budget_tokens;
        let neighbours = packer.neighbours(self);
        packer.show_outlines(self);
        packer.show_spans();
        let shown = packer.sheets.into_iter().filter(|sheet| sheet.cost > 0);
        let (texts, files): (String, _) =
            shown.map(|sheet| (sheet.render(), sheet.packed())).unzip();
        Pack { text: texts + &neighbours, files }
    }

    /// Whether all of the project's own files fit in this many tokens, going by their sizes.
    pub fn fits(&self, budget_tokens: u64) -> bool {
        let files = (0..self.files.len() as FileId).filter(|&file| self.is_worth_showing(file));
        let mut total = 0;
        files.map(|file| self.entry(file)).all(|entry| {
            total += (u64::from(entry.size) + entry.path.len() as u64 + 40) * 2 / 7;
            total <= budget_tokens
        })
    }

    fn is_worth_showing(&self, file: FileId) -> bool {
        self.in_scope(file)
            && self.entry(file).size > 0
            && !matches!(self.file(file).role, Role::Data | Role::Foreign)
    }
}

struct Packer {
    sheets: Vec<Sheet>,
    budget: u64,
    spent: u64,
}

/// One file, and which of its lines are shown so far.
struct Sheet {
    file: FileId,
    path: String,
    ranked: RankedFile,
    hash: ContentHash,
    lines: Vec<String>,
    shown: Vec<bool>,
    /// Lines that stand for a definition whose body is left out.
    outline: Vec<usize>,
    cost: u64,
}

impl Packer {
    /// Applies `change` if the result takes no more than `allowance` further tokens.
    fn try_change(&mut self, at: usize, allowance: u64, change: impl FnOnce(&mut Sheet)) -> bool {
        let sheet = &mut self.sheets[at];
        let before = (sheet.shown.clone(), sheet.outline.len());
        change(sheet);
        let cost = estimate_tokens(&sheet.render());
        let fits = cost <= sheet.cost + allowance.min(self.budget - self.spent);
        if fits {
            self.spent = self.spent + cost - std::mem::replace(&mut sheet.cost, cost);
        } else {
            sheet.shown = before.0;
            sheet.outline.truncate(before.1);
        }
        fits
    }

    fn show_whole(&mut self, at: usize) -> bool {
        self.show_whole_within(at, self.budget)
    }

    fn show_whole_within(&mut self, at: usize, allowance: u64) -> bool {
        let is_plausible = self.sheets[at].lines.len() as u64 <= allowance * 4;
        is_plausible && self.try_change(at, allowance, |sheet| sheet.shown.fill(true))
    }

    /// Pinned files share the budget evenly at first, so that each of them is in.
    fn show_pinned(&mut self) {
        let pinned: Vec<usize> =
            (0..self.sheets.len()).filter(|&at| self.sheets[at].ranked.pinned).collect();
        for (done, &at) in pinned.iter().enumerate() {
            let allowance = (self.budget - self.spent) / (pinned.len() - done) as u64;
            if !self.show_whole_within(at, allowance) {
                let sheet = &self.sheets[at];
                let best = sheet.ranked.spans.first().map(|(chunk, _)| sheet.extent(chunk));
                let lines = best.unwrap_or(0..sheet.lines.len());
                self.show_start_of(at, lines, allowance);
            }
        }
    }

    fn show_spans(&mut self) {
        let mut spans = Vec::new();
        for (at, sheet) in self.sheets.iter().enumerate() {
            let floor = if sheet.ranked.pinned { 0.1 } else { 0.0 };
            for (rank, (chunk, chance)) in sheet.ranked.spans.iter().enumerate() {
                let lines = sheet.extent(chunk);
                let chance = chance.max(floor / (1.0 + rank as f32));
                spans.push((chance / (lines.len() as f32 + 20.0).sqrt(), chance, at, lines));
            }
        }
        spans.sort_by(|a, b| b.0.total_cmp(&a.0));
        let best = spans.iter().map(|span| span.1).fold(0.0, f32::max);
        for (_, chance, at, lines) in spans.into_iter().filter(|span| span.1 >= best * FAINT) {
            if self.sheets[at].shown[lines.clone()].iter().all(|&shown| shown)
                || self.show_whole_within(at, SHORT_FILE_TOKENS)
            {
                continue;
            }
            let fitted = self.try_change(at, self.budget, |it| it.shown[lines.clone()].fill(true));
            if !fitted && chance == best {
                self.show_start_of(at, lines, self.budget / 2);
            }
        }
    }

    /// For a span that is too long to go in whole.
    fn show_start_of(&mut self, at: usize, lines: std::ops::Range<usize>, allowance: u64) {
        let mut count = lines.len().min(allowance as usize);
        while count > 0
            && !self.try_change(at, allowance, |it| it.shown[lines.start..][..count].fill(true))
        {
            count = count * 3 / 4;
        }
    }

    fn show_outlines(&mut self, index: &Index) {
        for at in 0..self.sheets.len().min(OUTLINED_FILES) {
            let sheet = &self.sheets[at];
            let shown: Vec<usize> =
                (0..sheet.lines.len()).filter(|&line| sheet.shown[line]).collect();
            let named = index.chunks(sheet.file).map(|(_, it)| it).filter(|it| !it.name.is_empty());
            // The types around what is shown come first, then the nearest definitions.
            let mut heads: Vec<(usize, usize)> = Vec::new();
            for chunk in named {
                let head = (chunk.name_line as usize).saturating_sub(1);
                let distance = shown.iter().map(|line| line.abs_diff(head)).min().unwrap_or(head);
                let encloses =
                    shown.iter().any(|&line| (head..chunk.end_line as usize).contains(&line));
                if sheet.shown.get(head) == Some(&false) {
                    heads.push((if encloses { 0 } else { distance }, head));
                }
            }
            heads.sort_unstable();
            let mut allowance = (self.budget - self.spent) / 2;
            for (_, head) in heads.into_iter().take(MAX_OUTLINE_LINES) {
                let before = self.spent;
                self.try_change(at, allowance, |sheet| sheet.outline.push(head));
                allowance = allowance.saturating_sub(self.spent.saturating_sub(before));
            }
        }
    }

    /// The signatures of what the best span calls in other files.
    fn neighbours(&mut self, index: &Index) -> String {
        const HEADER: &str = "==> called from the code above <==\n";
        let best = self.sheets.first().filter(|sheet| sheet.cost > 0);
        let Some((sheet, (chunk, _))) = best.and_then(|it| Some((it, it.ranked.spans.first()?)))
        else {
            return String::new();
        };
        let code =
            sheet.lines[sheet.extent(chunk)].iter().flat_map(|line| line.split_inclusive('('));
        let called = code.filter(|it| it.ends_with('(')).filter_map(|it| words::words(it).last());
        let mut lines: Vec<String> = Vec::new();
        let mut text = HEADER.to_owned();
        let mut tried = foldhash::HashSet::default();
        for name in called.filter(|name| tried.insert(*name)).take(4 * MAX_NEIGHBOURS) {
            let homes = index.postings(Space::Defined.term(name));
            let homes: Vec<_> =
                homes.filter(|it| index.file(it.file).role == Role::Source).take(2).collect();
            let is_shown = |file| {
                self.sheets
                    .iter()
                    .any(|it| it.file == file && (file == sheet.file || it.is_whole()))
            };
            if let [home] = homes[..]
                && !is_shown(home.file)
                && lines.len() < MAX_NEIGHBOURS
                && let Some(chunk) =
                    index.chunk(home.file, home.chunk).filter(|it| it.name.ends_with(name))
                && let Some(source) = index.bytes(home.file).and_then(|it| source::decode(&it))
                && let Some(head) = source.lines().nth((chunk.name_line as usize).saturating_sub(1))
            {
                lines.push(format!(
                    "{}:{}: {}\n",
                    index.path(home.file),
                    chunk.name_line,
                    clip(head.trim())
                ));
            }
        }
        let allowance = (self.budget - self.spent) / 3;
        for line in lines {
            if estimate_tokens(&text) + estimate_tokens(&line) <= allowance {
                text += &line;
            }
        }
        if text == HEADER {
            return String::new();
        }
        self.spent += estimate_tokens(&text);
        text
    }
}

impl Sheet {
    fn read(index: &Index, file: FileId, ranked: &RankedFile) -> Option<Self> {
        let bytes = index.bytes(file)?;
        let lines: Vec<String> = source::decode(&bytes)?.lines().map(str::to_owned).collect();
        Some(Self {
            file,
            path: index.path(file).to_owned(),
            ranked: ranked.clone(),
            hash: ContentHash::of(&bytes),
            shown: vec![false; lines.len()],
            lines,
            outline: Vec::new(),
            cost: 0,
        })
    }

    /// The lines of a chunk, counted from 0. A long type is shown by its head alone.
    fn extent(&self, chunk: &Chunk) -> std::ops::Range<usize> {
        const TYPE_HEAD_LINES: usize = 40;
        let end = self.lines.len().min(chunk.end_line as usize);
        let start = (chunk.start_line as usize).saturating_sub(1).min(end);
        let is_long_type = chunk.shape == Shape::Type && end - start > 2 * TYPE_HEAD_LINES;
        start..if is_long_type { start + TYPE_HEAD_LINES } else { end }
    }

    fn is_whole(&self) -> bool {
        self.shown.iter().all(|&shown| shown)
    }

    fn render(&self) -> String {
        let (path, total) = (&self.path, self.lines.len());
        if total == 0 {
            return format!("==> {path} (empty) <==\n\n");
        }
        let mut text = String::new();
        let mut next = 0;
        while let Some(start) = (next..total).find(|&line| self.shown[line]) {
            // Two spans with only blank lines between them read better as one.
            let stop =
                (start..total).find(|&it| !self.shown[it] && !self.lines[it].trim().is_empty());
            next = (start..stop.unwrap_or(total)).rfind(|&it| self.shown[it]).unwrap_or(start) + 1;
            _ = writeln!(text, "==> {path} (lines {}-{next} of {total}) <==", start + 1);
            self.lines[start..next].iter().for_each(|line| _ = writeln!(text, "{line}"));
        }
        let mut outline: Vec<usize> =
            self.outline.iter().copied().filter(|&it| !self.shown[it]).collect();
        outline.sort_unstable();
        if !outline.is_empty() {
            _ = writeln!(text, "==> {path} (outline) <==");
        }
        outline
            .into_iter()
            .for_each(|it| _ = writeln!(text, "{}: {}", it + 1, clip(&self.lines[it])));
        text + "\n"
    }

    fn packed(self) -> PackedFile {
        PackedFile {
            whole: self.is_whole(),
            path: self.path,
            hash: self.hash,
            reasons: self.ranked.reasons,
        }
    }
}

fn clip(line: &str) -> &str {
    &line[..line.floor_char_boundary(MAX_LISTED_LINE_BYTES)]
}

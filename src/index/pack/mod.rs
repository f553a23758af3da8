//! Fills a token budget with the code that a ranking points at.
//!
//! Invariant: the text never exceeds the budget, and every source line in it is verbatim under a
//! header with its line range, so that a model can edit from it.

mod sheet;

use super::rank::{RankedFile, Ranking};
use super::words::{self, Space};
use super::{FileId, Index, Role, source};
use crate::provider::{estimate_tokens, least_tokens};
use crate::workspace::{ContentHash, INSTRUCTION_FILES};
use sheet::{Sheet, clip};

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

impl Packer {
    /// Applies `change` if the result takes no more than `allowance` further tokens.
    fn try_change(&mut self, at: usize, allowance: u64, change: impl FnOnce(&mut Sheet)) -> bool {
        let sheet = &mut self.sheets[at];
        let before = (sheet.shown.clone(), sheet.outline.len());
        change(sheet);
        let cost = estimate_tokens(&sheet.render());
        let fits =
            cost <= sheet.cost + allowance.min(self.budget - self.spent) && cost <= self.file_limit;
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
                let best = sheet.ranked.spans.first().map(|(chunk, _)| sheet.extent(chunk));
                let lines = best.unwrap_or(0..sheet.lines.len());
                self.show_start_of(at, lines, allowance);
            }
        }
    }

    fn show_spans(&mut self) {
        let mut spans = Vec::new();
        for (at, sheet) in self.sheets.iter().enumerate() {
            // A failing test can outshine the code that it tests, which must be seen all the same.
            let floor = match sheet.ranked.pinned {
                true => 0.1,
                false if at < OUTLINED_FILES => 2.0 * FAINT,
                false => 0.0,
            };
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
            let named = sheet
                .file
                .into_iter()
                .flat_map(|file| index.chunks(file))
                .map(|(_, it)| it)
                .filter(|it| !it.name.is_empty());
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
                    .any(|it| it.file == Some(file) && (it.file == sheet.file || it.is_whole()))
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

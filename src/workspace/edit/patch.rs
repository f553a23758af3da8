//! Reads the patch format of OpenAI's models, and turns its hunks into ordinary edits.

use super::{Edit, EditError, Scope, nearest, tolerant};

#[derive(Debug, PartialEq, Eq)]
pub struct FilePatch<'a> {
    pub path: &'a str,
    pub change: Change<'a>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Change<'a> {
    Add(String),
    Delete,
    /// A file that is deleted and then added, which is how a patch rewrites one.
    Rewrite(String),
    Update {
        hunks: Vec<Hunk<'a>>,
        move_to: Option<&'a str>,
    },
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Hunk<'a> {
    /// Lines above it, outermost first, such as those of its class and its function.
    anchors: Vec<&'a str>,
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    /// Each line of context, by its positions in `old` and `new`.
    kept: Vec<(usize, usize)>,
    is_numbered: bool,
    ends_the_file: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatchError {
    #[error("a patch starts with `*** Begin Patch` and ends with `*** End Patch`")]
    Unframed,
    #[error("the patch changes no file")]
    Empty,
    #[error("line {0} of the patch should name a file, or start with `@@`, ` `, `-` or `+`")]
    BadLine(usize),
    #[error("the line after `@@` is not in the file: {0}")]
    NoAnchor(String),
    #[error("its old text was not found below the line after `@@`: {0}")]
    NotBelowAnchor(String),
    #[error("line numbers are not read, so give a line of context")]
    OnlyNumbers,
    #[error(transparent)]
    NoPlace(#[from] EditError),
}

pub fn parse(patch: &str) -> Result<Vec<FilePatch<'_>>, PatchError> {
    let lines: Vec<&str> = patch.lines().collect();
    let start = lines.iter().position(|line| line.trim() == "*** Begin Patch");
    let end = lines.iter().rposition(|line| line.trim() == "*** End Patch");
    let (start, end) = start.zip(end).ok_or(PatchError::Unframed)?;
    let mut files: Vec<FilePatch> = Vec::new();
    for (number, &line) in (1..).zip(&lines).take(end).skip(start + 1) {
        let after = |mark| line.strip_prefix(mark).map(str::trim);
        if let Some(path) = after("*** Add File:") {
            let deleted = files.pop_if(|last| last.path == path && last.change == Change::Delete);
            let change = if deleted.is_some() { Change::Rewrite } else { Change::Add };
            files.push(FilePatch { path, change: change(String::new()) });
        } else if let Some(path) = after("*** Delete File:") {
            files.push(FilePatch { path, change: Change::Delete });
        } else if let Some(path) = after("*** Update File:") {
            files.push(FilePatch { path, change: Change::Update { hunks: vec![], move_to: None } });
        } else {
            let is_read = match files.last_mut().map(|file| &mut file.change) {
                Some(Change::Add(text) | Change::Rewrite(text)) => {
                    // A blank line inside the file may lack its `+`.
                    let next = || lines[number..].iter().find(|line| !line.is_empty());
                    let is_inside = line.is_empty() && next().is_some_and(|it| it.starts_with('+'));
                    let added = if is_inside { Some("") } else { line.strip_prefix('+') };
                    added.map(|added| text.extend([added, "\n"])).is_some()
                }
                Some(Change::Update { move_to, .. }) if line.starts_with("*** Move to:") => {
                    *move_to = after("*** Move to:");
                    true
                }
                Some(Change::Update { hunks, .. }) => add_to_hunks(hunks, line),
                Some(Change::Delete) | None => false,
            };
            if !is_read && !line.is_empty() {
                return Err(PatchError::BadLine(number));
            }
        }
    }
    if files.is_empty() { Err(PatchError::Empty) } else { Ok(files) }
}

/// Whether the line can be part of a hunk.
fn add_to_hunks<'a>(hunks: &mut Vec<Hunk<'a>>, line: &'a str) -> bool {
    let is_begun = |hunk: &Hunk| !hunk.old.is_empty() || !hunk.new.is_empty();
    if hunks.last().is_none_or(|hunk| line.starts_with("@@") && is_begun(hunk)) {
        hunks.push(Hunk::default());
    }
    let Some(hunk) = hunks.last_mut() else { return false };
    if let Some(anchor) = line.strip_prefix("@@").map(str::trim) {
        // The numbers of a unified diff are seldom right, and are not needed.
        let is_numbers = anchor.starts_with('-') && anchor.contains("@@");
        hunk.is_numbered |= is_numbers;
        hunk.anchors.extend((!anchor.is_empty() && !is_numbers).then_some(anchor));
        return true;
    }
    match line.split_at_checked(1).unwrap_or((line, "")) {
        ("-", old) => hunk.old.push(old),
        ("+", new) => hunk.new.push(new),
        (" " | "", kept) => {
            hunk.kept.push((hunk.old.len(), hunk.new.len()));
            hunk.old.push(kept);
            hunk.new.push(kept);
        }
        _ if line.trim() == "*** End of File" => hunk.ends_the_file = true,
        _ => return false,
    }
    true
}

impl Hunk<'_> {
    pub fn changes_nothing(&self) -> bool {
        self.old == self.new
    }

    /// The old and the new text of an edit of `text`. `from` is the line after the previous hunk,
    /// and is moved past this one.
    pub fn as_edit(&self, text: &str, from: &mut usize) -> Result<(String, String), PatchError> {
        let lines: Vec<&str> = text.lines().collect();
        let (old, new) = self.without_closing_blanks();
        let place = self.place(&lines, old, *from)?;
        let mut fitted = fit_to_the_file(&lines, place, old, new)?;
        // Context stays as the file has it, with its trailing blanks.
        for &(in_old, in_new) in self.kept.iter().filter(|kept| kept.0 < old.len()) {
            let own = lines[place + in_old];
            if let Some(line) = fitted.get_mut(in_new).filter(|line| tolerant::is_alike(own, line))
            {
                own.clone_into(line);
            }
        }
        if fitted.is_empty() && old.len() == lines.len() {
            return Ok((text.to_owned(), String::new()));
        }
        let new: &[&str] = &fitted.iter().map(String::as_str).collect::<Vec<_>>();
        *from = place + new.len();

        // Neighbouring lines are added until the text occurs once.
        let whole = lines.join("\n");
        let mut above = place;
        let mut below = place + old.len();
        let is_single =
            |part: &str| !part.trim().is_empty() && whole.find(part) == whole.rfind(part);
        let mut is_enough = !old.is_empty() && !new.is_empty();
        while !(is_enough && is_single(&lines[above..below].join("\n")))
            && below - above < lines.len()
        {
            if above > 0 {
                above -= 1;
            } else {
                below += 1;
            }
            is_enough = true;
        }
        let after = [&lines[above..place], new, &lines[place + old.len()..below]].concat();
        let end = if text.is_empty() { "\n" } else { "" };
        Ok((lines[above..below].join("\n"), after.join("\n") + end))
    }

    /// The line where `old` starts. Only whole lines fit, and none that lie above the anchor.
    fn place(&self, lines: &[&str], old: &[&str], from: usize) -> Result<usize, PatchError> {
        let anchor = self.anchor(lines, from);
        if anchor.is_none() && !self.anchors.is_empty() {
            return Err(PatchError::NoAnchor(self.anchors.join(", ")));
        }
        if old.is_empty() {
            return match anchor {
                Some(anchor) if !self.ends_the_file => Ok(anchor + 1),
                None if self.is_numbered && !lines.is_empty() => Err(PatchError::OnlyNumbers),
                _ => Ok(lines.len()),
            };
        }
        // A hunk may hold its own anchor. Without one, hunks may come out of order.
        let starts = anchor.map_or([from, 0], |at| [at, at.saturating_sub(old.len() - 1)]);
        let block = anchor.filter(|_| !self.ends_the_file).map(|at| end_of_block(lines, at));
        let near = &lines[..block.map_or(0, |end| lines.len().min(end + old.len() - 1))];
        let mut places = places_of(near, old, starts);
        if places.is_empty() {
            places = places_of(lines, old, starts);
        }
        match (anchor, &places[..]) {
            (_, [.., last]) if self.ends_the_file => Ok(*last),
            (Some(_), [first, ..]) | (None, [first]) => Ok(*first),
            (Some(at), []) if !places_of(lines, old, [0, 0]).is_empty() => {
                Err(PatchError::NotBelowAnchor(lines[at].trim().to_owned()))
            }
            (_, []) => {
                let nearest = nearest::find(&lines.join("\n"), &old.join("\n"));
                Err(EditError::NotFound { nearest }.into())
            }
            (None, _) => {
                Err(EditError::Ambiguous { lines: places.iter().map(|at| at + 1).collect() }.into())
            }
        }
    }

    /// A blank line after a hunk may only set it apart from the next.
    fn without_closing_blanks(&self) -> (&[&str], &[&str]) {
        let mut old = &self.old[..];
        let mut new = &self.new[..];
        while let ([rest @ .., ""], [others @ .., ""]) = (old, new)
            && !rest.is_empty()
        {
            old = rest;
            new = others;
        }
        (old, new)
    }

    /// The line of the innermost anchor. The outermost may lie above the previous hunk.
    fn anchor(&self, lines: &[&str], from: usize) -> Option<usize> {
        let find = |anchor: &str, from: usize| {
            let below = || (from..lines.len()).map(|at| (at, lines[at].trim()));
            let exact = below().find(|(_, line)| *line == anchor);
            exact
                .or_else(|| below().find(|(_, line)| starts_with_words(line, anchor)))
                .map(|it| it.0)
        };
        let (outermost, inner) = self.anchors.split_first()?;
        let start = find(outermost, from).or_else(|| find(outermost, 0))?;
        inner.iter().try_fold(start, |above, anchor| find(anchor, above + 1))
    }
}

/// `def get` starts `def get():`, and not `def get_all():`.
fn starts_with_words(line: &str, start: &str) -> bool {
    let is_in_a_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let rest = line.strip_prefix(start);
    rest.is_some_and(|rest| !(start.ends_with(is_in_a_word) && rest.starts_with(is_in_a_word)))
}

/// The first line after `head` that is indented no deeper, and is no bracket of its own.
fn end_of_block(lines: &[&str], head: usize) -> usize {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_outside = |line: &str| {
        let body = line.trim_start();
        !body.is_empty() && !body.starts_with([')', '{']) && indent(line) <= indent(lines[head])
    };
    (head + 1..lines.len()).find(|&at| is_outside(lines[at])).unwrap_or(lines.len())
}

fn is_same(line: &str, quoted: &str) -> bool {
    line.trim_end() == quoted.trim_end()
}

/// The places from the first of `starts` that has any. Exact ones hide those that are misquoted.
fn places_of(lines: &[&str], old: &[&str], starts: [usize; 2]) -> Vec<usize> {
    let search = |start: usize, agrees: fn(&str, &str) -> bool| -> Vec<usize> {
        let windows = lines.windows(old.len()).enumerate().skip(start);
        let fits = |window: &[&str]| window.iter().zip(old).all(|(a, b)| agrees(a, b));
        windows.filter(|(_, window)| fits(window)).map(|(at, _)| at).collect()
    };
    let tries = [is_same, tolerant::is_alike].map(|agrees| starts.map(|start| (start, agrees)));
    let mut found = tries.into_iter().flatten().map(|(start, agrees)| search(start, agrees));
    found.find(|places| !places.is_empty()).unwrap_or_default()
}

/// `new`, indented as the file is where `old` was misquoted.
fn fit_to_the_file(
    lines: &[&str],
    place: usize,
    old: &[&str],
    new: &[&str],
) -> Result<Vec<String>, EditError> {
    if new.is_empty() || lines[place..].iter().zip(old).all(|(a, b)| is_same(a, b)) {
        return Ok(new.iter().map(|line| (*line).to_owned()).collect());
    }
    let text_of = |lines: &[&str]| lines.iter().flat_map(|line| [*line, "\n"]).collect::<String>();
    let mut text = text_of(lines);
    let start = text_of(&lines[..place]).len();
    let end = start + text_of(&lines[place..place + old.len()]).len();
    let edit = Edit { old: &text_of(old), new: &text_of(new), scope: Scope::All };
    let mut candidates = tolerant::find(&text, edit).into_iter();
    let found = candidates.find(|it| start <= it.range.start && it.range.end <= end);
    let found = found.ok_or(EditError::NotFound { nearest: Some(text[start..end].to_owned()) })?;
    text.truncate(end);
    text.replace_range(found.range, &found.text.ok_or(EditError::Outdented)?);
    Ok(text[start..].lines().map(str::to_owned).collect())
}

//! Reads the patch format of OpenAI's models, and turns its hunks into ordinary edits.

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
                    line.strip_prefix('+').map(|added| text.extend([added, "\n"])).is_some()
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
        hunk.anchors.extend((!anchor.is_empty() && !is_numbers).then_some(anchor));
        return true;
    }
    match line.split_at_checked(1).unwrap_or((line, "")) {
        ("-", old) => hunk.old.push(old),
        ("+", new) => hunk.new.push(new),
        (" " | "", kept) => {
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
    /// and is moved past this one. A hunk with no sure place is left for the editor to judge.
    pub fn as_edit(&self, text: &str, from: &mut usize) -> Result<(String, String), PatchError> {
        let lines: Vec<&str> = text.lines().collect();
        let (old, new) = self.without_closing_blanks();
        let anchor = self.anchor(&lines, *from);
        let fits = |&at: &usize| {
            lines[at..at + old.len()].iter().zip(old).all(|(a, b)| a.trim_end() == b.trim_end())
        };
        let lowest = anchor.unwrap_or(*from);
        let places = (lowest..(lines.len() + 1).saturating_sub(old.len())).filter(fits);
        let places: Vec<usize> = places.collect();
        let place = match (anchor, &places[..]) {
            (Some(anchor), _) if old.is_empty() && !self.ends_the_file => Some(anchor + 1),
            (None, _) if old.is_empty() && !self.anchors.is_empty() => {
                return Err(PatchError::NoAnchor(self.anchors.join(", ")));
            }
            (_, [.., last]) if old.is_empty() || self.ends_the_file => Some(*last),
            (Some(_), [first, ..]) | (None, [first]) => Some(*first),
            _ => None,
        };
        let Some(place) = place else { return Ok((old.join("\n"), new.join("\n"))) };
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
            exact.or_else(|| below().find(|(_, line)| line.starts_with(anchor))).map(|it| it.0)
        };
        let (outermost, inner) = self.anchors.split_first()?;
        let start = find(outermost, from).or_else(|| find(outermost, 0))?;
        inner.iter().try_fold(start, |above, anchor| find(anchor, above + 1))
    }
}

//! The `key: value` lines between two `---` at the top of a Markdown file.

pub struct Document<'a> {
    pub header: Vec<&'a str>,
    pub body: String,
    /// A first `---` has no second. All of the text is then the body.
    pub is_unclosed: bool,
}

pub fn split(text: &str) -> Document<'_> {
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let lines: Vec<&str> = text.lines().flat_map(|line| line.split('\r')).collect();
    let is_fence = |line: &&str| line.trim_end() == "---";
    let is_opened = lines.first().is_some_and(is_fence);
    let end = lines.iter().skip(1).position(is_fence).filter(|_| is_opened);
    let (header, body) = match end {
        Some(end) => (&lines[1..=end], &lines[end + 2..]),
        None => (&[][..], &lines[..]),
    };
    Document {
        header: header.to_vec(),
        body: body.join("\n").trim().to_owned(),
        is_unclosed: is_opened && end.is_none(),
    }
}

impl Document<'_> {
    /// A text value of the header, on one line.
    pub fn field(&self, key: &str) -> Option<String> {
        let header = &self.header[..self.header.len().min(200)];
        // Aliases can expand without bound, and no header needs them.
        let is_anchor = |word: &str| word.len() > 1 && word.starts_with('&');
        let has_anchor =
            header.iter().any(|it| it.split([' ', '\t', '[', '{', ',']).any(is_anchor));
        let parse = || yaml_rust2::YamlLoader::load_from_str(&header.join("\n")).ok();
        let parsed = (!has_anchor).then(parse).flatten();
        let value = parsed.as_ref().and_then(|documents| documents.first()?[key].as_str());
        // Many published files have an unquoted colon in a value, which YAML rejects.
        let as_written = || Some(unquoted(&self.lines_of(key)?.join(" ")).to_owned());
        let value = value.map(str::to_owned).or_else(as_written)?;
        let words: Vec<&str> = value.split_whitespace().collect();
        (!words.is_empty()).then(|| words.join(" "))
    }

    /// `None` unless the value is one of YAML's ways to say yes or no.
    pub fn switch(&self, key: &str) -> Option<bool> {
        match self.field(key)?.split(' ').next()?.trim_matches(['"', '\'']).to_lowercase().as_str()
        {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    /// A list of globs, an item a line or with commas. Unquoted, most globs are not valid YAML.
    pub fn globs(&self, key: &str) -> Vec<String> {
        let mut globs = Vec::new();
        for line in self.lines_of(key).unwrap_or_default() {
            let line = line.split(" #").next().unwrap_or_default().trim_start_matches("- ").trim();
            let line = line.strip_prefix('[').map_or(line, |rest| rest.trim_end_matches(']'));
            let mut depth = 0;
            let items = line.split(|c: char| {
                depth += i32::from(c == '{') - i32::from(c == '}');
                c == ',' && depth == 0
            });
            globs.extend(
                items.map(unquoted).filter(|it| !matches!(*it, "" | "]")).map(String::from),
            );
        }
        globs
    }

    /// What follows the key, and the lines that continue it.
    fn lines_of(&self, key: &str) -> Option<Vec<&str>> {
        let mut lines = self.header.iter().copied();
        let first = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?.trim();
        let is_block_mark = first.starts_with(['>', '|']) && first.len() <= 3;
        let more = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t', '-']));
        Some((!is_block_mark).then_some(first).into_iter().chain(more.map(str::trim)).collect())
    }
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let within = |quote: char| text.strip_prefix(quote)?.strip_suffix(quote);
    within('"').or_else(|| within('\'')).unwrap_or(text)
}

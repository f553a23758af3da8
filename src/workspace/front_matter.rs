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
        let as_written = || {
            let value = header.iter().find_map(|it| it.strip_prefix(key)?.strip_prefix(':'))?;
            Some(value.trim().trim_matches(['"', '\'']))
        };
        let words: Vec<&str> = value.or_else(as_written)?.split_whitespace().collect();
        (!words.is_empty()).then(|| words.join(" "))
    }
}

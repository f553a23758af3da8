//! Reads as much XML as test reports use. A report that is cut short gives what it has.

#[derive(Default)]
pub struct Element {
    pub name: String,
    attributes: Vec<(String, String)>,
    pub text: String,
    parent: Option<usize>,
    children: Vec<usize>,
    /// Whether its end was seen.
    is_closed: bool,
}

impl Element {
    /// Empty when it is missing.
    pub fn attribute(&self, name: &str) -> &str {
        self.attributes.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }
}

/// Flat, so that no depth of nesting can overflow the stack.
pub struct Document(Vec<Element>);

impl Document {
    pub fn parse(mut rest: &str) -> Self {
        let mut all = vec![Element::default()];
        let mut open = 0;
        while let Some((text, markup)) = rest.split_once('<') {
            all[open].text += &unescape(text);
            let until = |end: &str| markup.split_once(end).unwrap_or((markup, ""));
            if markup.starts_with("![CDATA[") {
                let (data, after) = until("]]>");
                all[open].text += data.strip_prefix("![CDATA[").unwrap_or_default();
                rest = after;
            } else if markup.starts_with("!--") {
                rest = until("-->").1;
            } else if markup.starts_with(['?', '!']) {
                rest = until(">").1;
            } else if markup.starts_with('/') {
                all[open].is_closed = true;
                open = all[open].parent.unwrap_or(0);
                rest = until(">").1;
            } else {
                let Some((element, after)) = start_tag(markup) else { break };
                let index = all.len();
                all[open].children.push(index);
                all.push(Element { parent: Some(open), ..element });
                if !all[index].is_closed {
                    open = index;
                }
                rest = after;
            }
        }
        Self(all)
    }

    /// Whole elements only: one that is cut short may lack its failure.
    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Element> {
        self.0.iter().filter(move |element| element.name == name && element.is_closed)
    }

    pub fn child(&self, parent: &Element, names: &[&str]) -> Option<&Element> {
        let mut children = parent.children.iter().map(|at| &self.0[*at]);
        children.find(|child| names.contains(&child.name.as_str()))
    }

    /// From the innermost.
    pub fn ancestors(&self, element: &Element) -> impl Iterator<Item = &Element> {
        let indices = std::iter::successors(element.parent, |at| self.0[*at].parent);
        indices.map(|at| &self.0[at])
    }
}

/// The element that `markup` starts after its `<`, and the text after the tag.
fn start_tag(markup: &str) -> Option<(Element, &str)> {
    let end = markup.find(|it: char| it.is_whitespace() || it == '/' || it == '>')?;
    let mut element = Element { name: markup[..end].to_owned(), ..Element::default() };
    let mut rest = &markup[end..];
    loop {
        rest = rest.trim_start();
        element.is_closed = rest.starts_with("/>");
        if let Some(after) = rest.strip_prefix("/>").or_else(|| rest.strip_prefix('>')) {
            return Some((element, after));
        }
        let (name, value) = rest.split_once('=')?;
        let value = value.trim_start();
        let quote = value.chars().next().filter(|it| matches!(it, '"' | '\''))?;
        let (value, after) = value[1..].split_once(quote)?;
        element.attributes.push((name.trim().to_owned(), unescape(value)));
        rest = after;
    }
}

fn unescape(text: &str) -> String {
    let mut parts = text.split('&');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once(';').and_then(|(name, rest)| Some((entity(name)?, rest))) {
            Some((letter, rest)) => {
                plain.push(letter);
                plain += rest;
            }
            None => plain.extend(["&", part]),
        }
    }
    plain
}

fn entity(name: &str) -> Option<char> {
    match name {
        "lt" => Some('<'),
        "gt" => Some('>'),
        "amp" => Some('&'),
        "quot" => Some('"'),
        "apos" => Some('\''),
        _ => match name.strip_prefix("#x") {
            Some(digits) => char::from_u32(u32::from_str_radix(digits, 16).ok()?),
            None => char::from_u32(name.strip_prefix('#')?.parse().ok()?),
        },
    }
}

//! The conditions under which a step runs.

const FORMS: &str = "use file_exists(PATH), file_contains(PATH, TEXT), command_succeeds(COMMAND), \
                     variable_exists(NAME) or steps[ID].result == ok";

#[derive(Debug, PartialEq, Eq)]
pub enum Condition<'a> {
    FileExists(&'a str),
    FileContains(&'a str, &'a str),
    CommandSucceeds(&'a str),
    VariableExists(&'a str),
    Equal(Operand<'a>, Operand<'a>),
    Unequal(Operand<'a>, Operand<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand<'a> {
    Text(&'a str),
    /// `ok`, `failed` or `skipped`.
    ResultOf(&'a str),
    Variable(&'a str),
}

impl<'a> Condition<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        Self::call(text.trim())
            .or_else(|| Self::comparison(text))
            .ok_or_else(|| format!("the condition {text:?} is not understood; {FORMS}"))
    }

    fn call(text: &'a str) -> Option<Self> {
        let (name, inside) = text.strip_suffix(')')?.split_once('(')?;
        Some(match name.trim() {
            "file_exists" | "archivo_existe" => Self::FileExists(unquoted(inside)),
            "command_succeeds" | "comando_exito" => Self::CommandSucceeds(unquoted(inside)),
            "variable_exists" | "variable_existe" => Self::VariableExists(unquoted(inside)),
            "file_contains" | "archivo_contiene" => {
                let (path, text) = inside.split_once(',')?;
                Self::FileContains(unquoted(path), unquoted(text))
            }
            _ => return None,
        })
    }

    fn comparison(text: &'a str) -> Option<Self> {
        let at = ["==", "!="].iter().filter_map(|sign| text.find(sign)).min()?;
        let (left, right) = (Operand::parse(&text[..at])?, Operand::parse(&text[at + 2..])?);
        Some(if text[at..].starts_with('=') {
            Self::Equal(left, right)
        } else {
            Self::Unequal(left, right)
        })
    }

    fn operands(&self) -> Vec<Operand<'a>> {
        match *self {
            Self::Equal(left, right) | Self::Unequal(left, right) => vec![left, right],
            Self::VariableExists(name) => vec![Operand::Variable(name)],
            Self::FileExists(_) | Self::FileContains(..) | Self::CommandSucceeds(_) => Vec::new(),
        }
    }

    pub fn steps(&self) -> Vec<&'a str> {
        let step = |it| if let Operand::ResultOf(step) = it { Some(step) } else { None };
        self.operands().into_iter().filter_map(step).collect()
    }

    pub fn variables(&self) -> Vec<&'a str> {
        let name = |it| if let Operand::Variable(name) = it { Some(name) } else { None };
        self.operands().into_iter().filter_map(name).collect()
    }
}

impl<'a> Operand<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim();
        let after = |starts: [&str; 2]| starts.iter().find_map(|start| text.strip_prefix(start));
        if let Some(rest) = after(["steps[", "pasos["]) {
            let step = rest.strip_suffix("].result").or(rest.strip_suffix("].resultado"))?;
            return Some(Self::ResultOf(unquoted(step)));
        }
        if let Some(name) = after(["results.", "resultados."]) {
            return Some(Self::Variable(name));
        }
        let is_literal = unquoted(text) != text || !text.is_empty() && !text.contains([' ', '(']);
        is_literal.then(|| match unquoted(text) {
            "fallo" => Self::Text("failed"),
            other => Self::Text(other),
        })
    }
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let inside = |quote: char| {
        text.strip_prefix(quote)?.strip_suffix(quote).filter(|inside| !inside.contains(quote))
    };
    inside('"').or(inside('\'')).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::Condition::*;
    use super::Operand::*;
    use super::*;

    #[test]
    fn both_languages_parse() {
        let check = |text, expected| assert_eq!(Condition::parse(text).ok(), expected, "{text}");
        check("archivo_existe('a b.py')", Some(FileExists("a b.py")));
        check("file_contains(a.py, \"x, y\")", Some(FileContains("a.py", "x, y")));
        check("command_succeeds(test $(id -u) != 0)", Some(CommandSucceeds("test $(id -u) != 0")));
        check("pasos[2].resultado == 'fallo'", Some(Equal(ResultOf("2"), Text("failed"))));
        check("results.n != \"a == b\"", Some(Unequal(Variable("n"), Text("a == b"))));
        check("steps[a].outcome == ok", None);
        check("file_exists(a) and b == c", None);
        check("==", None);
    }
}

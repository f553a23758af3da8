//! Reads a command line with tree-sitter's bash grammar.
//!
//! [`parse`] is strict and serves what grants something. [`every_command`] is lenient and serves
//! what forbids or warns.

use std::ops::Range;

use tree_sitter::{Node, Parser, Tree};

use super::Reason;
use super::word::Word;

const LONGEST_PLAIN_LINE: usize = 8 * 1024;
const LONGEST_PARSED_LINE: usize = 64 * 1024;

/// What follows a command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Joint {
    #[default]
    Sequence,
    And,
    Or,
    Pipe,
}

#[derive(Debug, Default)]
pub struct Simple {
    pub words: Vec<Word>,
    pub redirects: Vec<Redirect>,
    pub then: Joint,
}

#[derive(Debug)]
pub struct Redirect {
    /// With its descriptor: `2>`.
    pub operator: String,
    pub target: Word,
}

#[derive(Clone, Copy, PartialEq)]
enum Token {
    Word,
    Redirect,
    Joint(Joint),
    Comment,
}

/// A line of simple commands joined by `;`, `&&`, `||` and `|`, with nothing left to expand but globs.
pub fn parse(line: &str) -> Result<Vec<Simple>, Reason> {
    if line.len() > LONGEST_PLAIN_LINE {
        return Err("it is too long to check".into());
    }
    if line.contains(|letter: char| letter.is_control() && !"\t\n".contains(letter)) {
        return Err("it has control characters".into());
    }
    let unparsed = || "it does not parse as a shell command".to_owned();
    let tree = tree(line).filter(|tree| !tree.root_node().has_error()).ok_or_else(unparsed)?;
    let mut commands = Vec::new();
    let mut current = Simple::default();
    let mut operator = None;
    let mut done = 0;
    for (token, range) in tokens(&tree)? {
        let gap = line.get(done..range.start).ok_or_else(unparsed)?.replace("\\\n", "");
        // The grammar splits a word at a line continuation, where a shell joins it.
        let splits_word = gap.is_empty() && range.start > done;
        if splits_word || !is_blank(&gap) || gap.contains('\n') && operator.is_some() {
            return Err(unparsed());
        }
        if gap.contains('\n') && !current.is_empty() {
            commands.push(std::mem::take(&mut current));
        }
        let source = line.get(range.clone()).ok_or_else(unparsed)?;
        let begins_word = range.start == 0 || !gap.is_empty() || current.is_empty();
        match (token, operator.take()) {
            (Token::Word, Some(operator)) => {
                current.redirects.push(Redirect { operator, target: Word::unquote(source)? });
            }
            (Token::Word, None) => current.words.push(Word::unquote(source)?),
            (Token::Redirect, None) => operator = Some(source.to_owned()),
            (Token::Joint(then), None) if !current.is_empty() => {
                commands.push(Simple { then, ..std::mem::take(&mut current) });
            }
            (Token::Comment, None) if begins_word && !source.contains('\n') => {}
            _ => return Err(unparsed()),
        }
        done = range.end;
    }
    commands.extend(Some(current).filter(|last| !last.is_empty()));
    match commands.last() {
        None => Err("it has no command".into()),
        Some(last)
            if last.then == Joint::Sequence && operator.is_none() && is_blank(&line[done..]) =>
        {
            Ok(commands)
        }
        Some(_) => Err(unparsed()),
    }
}

impl Simple {
    fn is_empty(&self) -> bool {
        self.words.is_empty() && self.redirects.is_empty()
    }
}

fn is_blank(text: &str) -> bool {
    text.chars().all(|letter| " \t\n".contains(letter))
}

fn tree(line: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    parser.parse(line, None)
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

fn tokens(tree: &Tree) -> Result<Vec<(Token, Range<usize>)>, Reason> {
    let mut tokens: Vec<(Token, Range<usize>)> = Vec::new();
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        let token = match node.kind() {
            "program"
            | "list"
            | "pipeline"
            | "redirected_statement"
            | "command"
            | "command_name"
            | "file_redirect"
            | "test_command"
            | "unary_expression" => {
                pending.extend(children(node).into_iter().rev());
                continue;
            }
            "word" | "number" | "string" | "raw_string" | "concatenation" | "test_operator"
            | "[" | "]" | "$" | "==" => Token::Word,
            "file_descriptor" | "<" | ">" | ">>" | "&>" | "&>>" | ">&" | "<&" | ">|" => {
                Token::Redirect
            }
            ";" => Token::Joint(Joint::Sequence),
            "&&" => Token::Joint(Joint::And),
            "||" => Token::Joint(Joint::Or),
            "|" => Token::Joint(Joint::Pipe),
            "comment" => Token::Comment,
            "&" => return Err("it starts a command in the background".into()),
            "variable_assignment" | "variable_assignments" => {
                return Err("it sets a variable".into());
            }
            "simple_expansion" | "expansion" => return Err("it expands a variable".into()),
            other => return Err(format!("it uses shell syntax ({})", other.replace('_', " "))),
        };
        let range = node.byte_range();
        match tokens.last_mut() {
            Some((last, span)) if *last == token && span.end == range.start => span.end = range.end,
            _ => tokens.push((token, range)),
        }
    }
    Ok(tokens)
}

/// The words of each command, when the line is nothing but plain commands that write to no file.
pub fn plain_commands(line: &str) -> Option<Vec<Vec<String>>> {
    let is_harmless = |redirect: &Redirect| match redirect.target.text.as_str() {
        "1" | "2" => redirect.operator.ends_with(">&"),
        target => target == "/dev/null",
    };
    let words = |command: Simple| {
        let plain = command.redirects.iter().all(is_harmless);
        plain.then(|| command.words.into_iter().map(|word| word.text).collect())
    };
    parse(line).ok()?.into_iter().map(words).collect()
}

/// Programs that run the rest of their line.
pub const WRAPPERS: &[&str] = &[
    "builtin", "busybox", "command", "doas", "env", "exec", "find", "ionice", "nice", "nohup",
    "setsid", "stdbuf", "sudo", "time", "timeout", "watch", "xargs",
];
pub const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "fish", "eval"];

/// The words of every command in the line, however deeply nested, wrapped or quoted for another
/// shell. Programs lose their folder. Where the line is unclear, it errs towards finding too many.
pub fn every_command(line: &str) -> Vec<Vec<String>> {
    const DEEPEST: usize = 4;
    const MOST_WRAPPER_WORDS: usize = 16;
    let mut found = Vec::new();
    let mut scripts = vec![(line.replace("\\\n", ""), 0)];
    while let Some((script, depth)) = scripts.pop() {
        for words in written_commands(&script) {
            let is_wrapped = WRAPPERS.contains(&base_name(&words[0]));
            let starts = if is_wrapped { words.len().min(MOST_WRAPPER_WORDS) } else { 1 };
            for start in 0..starts {
                let mut command = words[start..].to_vec();
                command[0] = base_name(&command[0]).to_owned();
                if SHELLS.contains(&command[0].as_str()) && depth < DEEPEST {
                    let inner = command[1..].iter().skip_while(|word| word.starts_with('-'));
                    scripts.push((inner.cloned().collect::<Vec<_>>().join(" "), depth + 1));
                }
                found.push(command);
            }
        }
    }
    found
}

fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

fn written_commands(script: &str) -> Vec<Vec<String>> {
    let loosely = |source: &str| match Word::unquote(source) {
        Ok(word) => word.text,
        Err(_) => source.replace(['"', '\'', '\\'], ""),
    };
    let tree = Some(script).filter(|script| script.len() <= LONGEST_PARSED_LINE).and_then(tree);
    let mut commands: Vec<Vec<String>> = Vec::new();
    let mut pending: Vec<Node> = tree.iter().map(Tree::root_node).collect();
    while let Some(node) = pending.pop() {
        let parts = children(node);
        if node.kind() == "command" {
            let is_word =
                |part: &&Node| !matches!(part.kind(), "variable_assignment" | "file_redirect");
            let sources =
                parts.iter().filter(is_word).filter_map(|part| script.get(part.byte_range()));
            commands.push(sources.map(loosely).collect());
        }
        pending.extend(parts.into_iter().rev());
    }
    if tree.as_ref().is_none_or(|tree| tree.root_node().has_error()) {
        let pieces = script.split([';', '&', '|', '(', ')', '`', '\n']);
        commands.extend(pieces.map(|piece| piece.split_whitespace().map(loosely).collect()));
    }
    commands.retain(|words| !words.is_empty());
    commands
}

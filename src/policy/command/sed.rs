//! Recognises sed scripts that only select, change and print lines of their input.

use std::iter::Peekable;
use std::str::Chars;

type Script<'a> = Peekable<Chars<'a>>;

pub fn only_prints(script: &str) -> bool {
    commands(&mut script.chars().peekable()).is_some()
}

fn commands(script: &mut Script) -> Option<()> {
    loop {
        skip(script, " \t\n;}");
        if script.peek().is_none() {
            return Some(());
        }
        address(script)?;
        if script.next_if_eq(&',').is_some() {
            address(script)?;
        }
        skip(script, " !");
        match script.next()? {
            '{' => continue,
            'p' | 'P' | 'd' | 'q' | 'Q' | 'n' | 'N' | 'l' | '=' => {}
            's' => {
                let delimiter = script.next().filter(|letter| "/|#,:@!_%".contains(*letter))?;
                regular_expression(script, delimiter)?;
                replacement(script, delimiter)?;
                skip(script, "gpiI0123456789");
            }
            _ => return None,
        }
        skip(script, " ");
        if script.peek().is_some_and(|next| !";\n}".contains(*next)) {
            return None;
        }
    }
}

fn skip(script: &mut Script, letters: &str) {
    while script.next_if(|letter| letters.contains(*letter)).is_some() {}
}

fn address(script: &mut Script) -> Option<()> {
    skip(script, " ");
    if script.next_if_eq(&'/').is_some() {
        regular_expression(script, '/')?;
        skip(script, "I");
    } else {
        skip(script, "0123456789$+~");
    }
    Some(())
}

fn regular_expression(script: &mut Script, delimiter: char) -> Option<()> {
    loop {
        match script.next()? {
            '\n' => return None,
            '\\' => drop(script.next()?),
            '[' => bracket(script, delimiter)?,
            letter if letter == delimiter => return Some(()),
            _ => {}
        }
    }
}

/// Versions of sed disagree on whether a delimiter inside brackets ends the expression.
fn bracket(script: &mut Script, delimiter: char) -> Option<()> {
    script.next_if_eq(&'^');
    script.next_if_eq(&']');
    loop {
        match script.next().filter(|&letter| letter != delimiter && letter != '\n')? {
            ']' => return Some(()),
            '[' if script.peek().is_some_and(|next| ".=".contains(*next)) => return None,
            '[' if delimiter != ':' && script.next_if_eq(&':').is_some() => {
                while script.next_if(char::is_ascii_lowercase).is_some() {}
                script.next_if_eq(&':')?;
                script.next_if_eq(&']')?;
            }
            _ => {}
        }
    }
}

fn replacement(script: &mut Script, delimiter: char) -> Option<()> {
    loop {
        match script.next()? {
            '\n' => return None,
            '\\' => drop(script.next()?),
            letter if letter == delimiter => return Some(()),
            _ => {}
        }
    }
}

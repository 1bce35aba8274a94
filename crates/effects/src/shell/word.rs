//! The quotes, variables and substitutions within one word.

use super::script::{Piece, Script, Word};

/// A `$(...)` or a `<(...)`.
pub struct Substitution {
    pub script: Script,
    /// How many bytes of the word it takes up.
    pub length: usize,
}

/// `None` for whatever Bash and zsh read differently, or could evaluate as code.
pub fn pieces(text: &str, substitution_at: &dyn Fn(usize) -> Option<Substitution>) -> Option<Word> {
    let mut word = Vec::new();
    let mut is_quoted = false;
    let mut rest = text;
    while let Some(character) = rest.chars().next() {
        let offset = text.len() - rest.len();
        let from_here = rest;
        rest = rest.get(character.len_utf8()..)?;
        let piece = match character {
            '"' => {
                is_quoted = !is_quoted;
                Piece::Quoted(String::new())
            }
            '\'' if !is_quoted => {
                let inside;
                (inside, rest) = rest.split_once('\'')?;
                Piece::Quoted(inside.into())
            }
            '\\' => {
                let escaped = rest.chars().next()?;
                rest = rest.get(escaped.len_utf8()..)?;
                match escaped {
                    '\n' if is_quoted => continue,
                    '\n' => return None,
                    _ if !is_quoted || "$`\"\\".contains(escaped) => Piece::Quoted(escaped.into()),
                    _ => Piece::Quoted(format!("\\{escaped}")),
                }
            }
            '$' if rest.starts_with('(') && !rest.starts_with("((") => {
                let Substitution { script, length } = substitution_at(offset)?;
                rest = from_here.get(length..)?;
                Piece::Output { script, is_quoted }
            }
            '<' if offset == 0 && rest.starts_with('(') => {
                let Substitution { script, length } = substitution_at(offset)?;
                return (length == text.len()).then(|| vec![Piece::Pipe(script)]);
            }
            '$' if rest.is_empty()
                || is_quoted && rest.starts_with("\\|")
                || is_quoted && rest.starts_with(['"', ' ', '|', ')', '/', '\'', ',', '.']) =>
            {
                Piece::Quoted("$".into())
            }
            '$' => {
                let name;
                (name, rest) = variable(rest)?;
                Piece::Variable { name: name.into(), is_quoted }
            }
            '`' => return None,
            _ if is_quoted => Piece::Quoted(character.into()),
            ';' | '&' | '|' | '<' | '>' | '(' | ')' | ' ' | '\t' | '\n' => return None,
            '#' if offset == 0 => return None,
            _ => Piece::Bare(character),
        };
        match (word.last_mut(), piece) {
            (Some(Piece::Quoted(last)), Piece::Quoted(more)) => last.push_str(&more),
            (_, piece) => word.push(piece),
        }
    }
    (!is_quoted).then_some(word)
}

/// The name after a `$`, and what follows it.
fn variable(text: &str) -> Option<(&str, &str)> {
    if let Some(braced) = text.strip_prefix('{') {
        return braced.split_once('}').filter(|(name, _)| is_name(name));
    }
    let length = if text.starts_with('?') {
        1
    } else {
        text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len())
    };
    let (name, rest) = text.split_at_checked(length)?;
    // To zsh, these are a subscript and a modifier.
    let goes_on = rest.starts_with(|c: char| c == '[' || c.is_alphanumeric())
        || rest
            .strip_prefix(':')
            .is_some_and(|after| after.starts_with(|c: char| c.is_alphabetic() || c == '&'));
    ((name == "?" || is_name(name)) && !goes_on).then_some((name, rest))
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

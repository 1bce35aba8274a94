//! Quoting within one word.

/// `None` where a word is known only when the command runs.
pub type Word = Option<String>;

/// The word without its quotes, unless the shell would substitute anything in it.
pub fn literal(word: &str) -> Word {
    let mut value = String::new();
    let mut quote = None;
    let braced = word.split_once('{').and_then(|(_, rest)| rest.rsplit_once('}'));
    let may_expand =
        braced.is_some_and(|(inside, _)| inside.contains(',') || inside.contains(".."));
    let mut characters = word.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open), _) if character == open => quote = None,
            (Some('\''), _) => value.push(character),
            (Some('"'), '$') if characters.as_str().starts_with('"') => value.push(character),
            (_, '$' | '`') => return None,
            (_, '\\') => match characters.next()? {
                '\n' => {}
                escaped if quote.is_none() || "$`\"\\".contains(escaped) => value.push(escaped),
                other => value.extend(['\\', other]),
            },
            (None, '\'' | '"') => quote = Some(character),
            (None, ';' | '&' | '|' | '<' | '>' | '(' | ')' | ' ' | '\t' | '\n') => return None,
            (None, '#') if characters.as_str().len() + 1 == word.len() => return None,
            // Braces can turn one word into several.
            (None, '{') if may_expand => return None,
            _ => value.push(character),
        }
    }
    quote.is_none().then_some(value)
}

/// Whether unquoted `text` holds a command substitution.
pub fn may_substitute(text: &str) -> bool {
    let unescaped = text.replace("\\\\", "").replace("\\`", "").replace("\\$", "");
    unescaped.contains('`') || unescaped.contains("$(")
}

/// Whether Bash takes `text` for an assignment, and not for the name of a program.
pub fn is_assignment(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && ["=", "+=", "["].iter().any(|sign| rest.starts_with(sign))
}

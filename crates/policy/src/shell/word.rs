//! Quoting within one word.

/// The word without its quotes, unless the shell would substitute anything in it.
pub fn literal(word: &str) -> Option<String> {
    let mut value = String::new();
    let mut quote = None;
    let mut characters = word.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open), _) if character == open => quote = None,
            (Some('\''), _) => value.push(character),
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
            (None, '{')
                if !characters.as_str().starts_with('}')
                    && (word.contains(',') || word.contains("..")) =>
            {
                return None;
            }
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

//! Whether a script in a program's own small language can do more than print what it is given.

use super::Argument;

/// Addresses, printing, deleting and substituting. Not `e`, `r` or `w`, nor what takes a line of text.
pub fn is_plain_sed(script: &str) -> bool {
    let mut rest = script;
    loop {
        rest = rest.trim_start_matches(|c: char| {
            c.is_ascii_digit() || " \t\n;,$~+!{}pdqQnNDPgGhHxl=I".contains(c)
        });
        let mut characters = rest.chars();
        let after = match characters.next() {
            None => return true,
            Some('/') => after_delimited(characters.as_str(), '/', true),
            Some(command @ ('s' | 'y')) => after_substitution(characters.as_str(), command == 's'),
            Some(_) => None,
        };
        match after {
            Some(after) => rest = after,
            None => return false,
        }
    }
}

/// What follows an `s` or `y` command, whose `text` starts at the first delimiter. `None` if it has
/// a flag that could do more than substitute.
fn after_substitution(text: &str, has_brackets: bool) -> Option<&str> {
    let mut characters = text.chars();
    let delimiter = characters.next().filter(|sign| "/|#,:@!%_".contains(*sign))?;
    let replacement = after_delimited(characters.as_str(), delimiter, has_brackets)?;
    let flags = after_delimited(replacement, delimiter, false)?;
    let after = flags.trim_start_matches(|c: char| c.is_ascii_digit() || "gpiImM ".contains(c));
    (after.is_empty() || after.starts_with([';', '\n', '}'])).then_some(after)
}

/// Seds differ over a delimiter within brackets, so that gives `None`.
fn after_delimited(text: &str, delimiter: char, has_brackets: bool) -> Option<&str> {
    let mut rest = text;
    loop {
        let mut characters = rest.chars();
        match characters.next()? {
            '\n' => return None,
            '\\' => {
                characters.next()?;
            }
            '[' if has_brackets => {
                let inside = characters.as_str();
                let mut after = inside.strip_prefix('^').unwrap_or(inside);
                after = after.strip_prefix(']').unwrap_or(after);
                loop {
                    let (members, later) = after.split_once(']')?;
                    after = later;
                    if members.contains("[.") || members.contains("[=") {
                        return None;
                    }
                    let Some((_, class)) = members.split_once("[:") else { break };
                    let name = class.strip_suffix(':')?;
                    if !name.bytes().all(|b| b.is_ascii_lowercase()) {
                        return None;
                    }
                }
                if inside.strip_suffix(after)?.contains([delimiter, '\n']) {
                    return None;
                }
                characters = after.chars();
            }
            end if end == delimiter => return Some(characters.as_str()),
            _ => {}
        }
        rest = characters.as_str();
    }
}

/// Judged without telling strings from code, which awks do differently.
pub fn is_plain_awk(program: &str) -> bool {
    const REACHING: &[&str] = &[
        "system",
        "getline",
        "ENVIRON",
        "ARG",
        "SYMTAB",
        "PROCINFO",
        "extension",
        "@",
        "\\\n",
        "\\\r",
    ];
    let after_print = program.split_once("print").map_or("", |(_, rest)| rest);
    !REACHING.iter().any(|word| program.contains(word))
        && !after_print.replace(">=", "").replace("||", "").contains(['>', '|'])
}

pub fn is_plain_jq(filter: &str) -> bool {
    const REACHING: &[&str] = &["env", "ENV", "import", "include", "modulemeta"];
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    REACHING.iter().flat_map(|word| filter.match_indices(word)).all(|(at, word)| {
        let before = filter.get(..at).unwrap_or_default();
        let after = filter.get(at + word.len()..).unwrap_or_default();
        let is_field = before.ends_with('.') && !before.ends_with("..");
        is_field
            || before.ends_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            || after.starts_with(is_in_name)
    })
}

/// Zsh evaluates the argument of `%d` as arithmetic, which can run commands. `-v` and `%n` assign.
pub fn is_plain_printf(arguments: &[Argument]) -> bool {
    let Some((Argument::Known(format), values)) = arguments.split_first() else { return false };
    let are_numbers = values.iter().all(|value| {
        value
            .known()
            .is_some_and(|value| value.bytes().all(|b| b.is_ascii_digit() || b"-.".contains(&b)))
    });
    let is_plain = |conversion: &str| {
        let letter =
            conversion.trim_start_matches(|c: char| c.is_ascii_digit() || "-+. ".contains(c));
        letter.starts_with(['s', 'b', 'q']) || are_numbers && letter.starts_with(['d', 'f', 'x'])
    };
    !format.starts_with('-')
        && !format.to_ascii_lowercase().contains("\\u")
        && format.replace("%%", "").split('%').skip(1).all(is_plain)
}

/// The files that a `test` looks at. `None` if it could evaluate a word, as `-v` and `[[ -eq ]]` do.
pub fn files_tested(arguments: &[Argument]) -> Option<Vec<&str>> {
    const OF_A_FILE: &[&str] = &["-e", "-f", "-d", "-s", "-r", "-w", "-x", "-L", "-h"];
    const OF_NUMBERS: &[&str] = &["-eq", "-ne", "-lt", "-le", "-gt", "-ge"];
    let is_one_word = |word: &Argument| {
        matches!(word, Argument::Known(_) | Argument::Computed { may_split: false })
    };
    let is_number = |word: &Argument| word.known().is_some_and(|word| word.parse::<i64>().is_ok());
    let is_among =
        |word: &Argument, known: &[&str]| word.known().is_some_and(|word| known.contains(&word));
    match arguments {
        [not, rest @ ..] if is_among(not, &["!"]) && rest.len() == 2 => files_tested(rest),
        [sign, file] if is_among(sign, OF_A_FILE) => Some(vec![file.known()?]),
        [sign, text] if is_among(sign, &["-n", "-z"]) && is_one_word(text) => Some(Vec::new()),
        [a, sign, b] if is_among(sign, &["=", "==", "!="]) && is_one_word(a) && is_one_word(b) => {
            Some(Vec::new())
        }
        [a, sign, b] if is_among(sign, OF_NUMBERS) && is_number(a) && is_number(b) => {
            Some(Vec::new())
        }
        _ => None,
    }
}

//! Telling a secret from something that a call acts on, and that must therefore stay in sight.

use std::{cell::OnceCell, collections::HashSet, ops::Range, sync::LazyLock};

use regex::Regex;

/// How far around a secret to look for the word that it stands in.
const NEARBY_BYTES: usize = 300;

/// The names that a text expands with `$`. Their values may be run, or be where something is sent.
pub struct Variables<'a> {
    text: &'a str,
    names: OnceCell<HashSet<&'a str>>,
    runs_data: OnceCell<bool>,
}

impl<'a> Variables<'a> {
    pub fn used_in(text: &'a str) -> Self {
        Self { text, names: OnceCell::new(), runs_data: OnceCell::new() }
    }

    /// Whether the text hands data to a shell, so that any value in it could be a program.
    pub fn may_be_run(&self) -> bool {
        static RUNS_DATA: LazyLock<Option<Regex>> = LazyLock::new(|| {
            Regex::new(r#"(?-u)\| *(?:sudo +)?(?:[\w/]*/)?(?:(?:ba|da|z)?sh|xargs|python3?|perl|node) *(?:$|["';&|)\n\\-])|(?:^|["';&|(]|\\n) *eval "#).ok()
        });
        *self
            .runs_data
            .get_or_init(|| RUNS_DATA.as_ref().is_none_or(|runs| runs.is_match(self.text)))
    }

    pub fn has(&self, name: &str) -> bool {
        let name_at_start = |text: &'a str| {
            text.trim_start_matches('{')
                .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
                .next()
        };
        let names = || self.text.split('$').skip(1).filter_map(name_at_start).collect();
        self.names.get_or_init(names).contains(name)
    }
}

/// What a name such as `db_password`, `--api-key` or `accessToken` says its value is.
pub fn kind_named(name: &str) -> Option<&'static str> {
    const ENDINGS: [(&str, &str); 18] = [
        ("password", "password"),
        ("passwd", "password"),
        ("passphrase", "password"),
        ("pwd", "password"),
        ("dbpass", "password"),
        ("token", "token"),
        ("authorization", "token"),
        ("secret", "secret"),
        ("credential", "secret"),
        ("credentials", "secret"),
        ("apikey", "key"),
        ("accesskey", "key"),
        ("secretkey", "key"),
        ("privatekey", "key"),
        ("authkey", "key"),
        ("accountkey", "key"),
        ("signingkey", "key"),
        ("encryptionkey", "key"),
    ];
    if name.ends_with("_PASS") || name.eq_ignore_ascii_case("pass") {
        return Some("password");
    }
    let last_letters = name.bytes().rev().filter(|byte| !b"_- ".contains(byte)).take(16);
    let mut end: Vec<u8> = last_letters.map(|byte| byte.to_ascii_lowercase()).collect();
    end.reverse();
    let (_, kind) = ENDINGS.iter().find(|(ending, _)| end.ends_with(ending.as_bytes()))?;
    Some(kind)
}

/// Whether all of a value with a secret's name may be masked.
pub fn is_whole_secret(name: &str, value: &str, variables: &Variables<'_>) -> bool {
    let is_password = kind_named(name) == Some("password");
    // A token can be a currency, and a secret the name of one in a vault.
    let shortest = if is_password { 1 } else { 8 };
    let has_syntax = value.contains(['`', '|', ';', '<', '>', '\\', super::MASK_START])
        || value.contains(char::is_control)
        || ["$(", "${", "&&", "://"].iter().any(|sign| value.contains(sign));
    let is_phrase = value.contains(char::is_whitespace);
    let is_odd_phrase = is_phrase && (!is_password || value.contains(['/', '$', '&', '*', '(']));
    value.len() >= shortest
        && !has_syntax
        && !is_odd_phrase
        && !value.split_whitespace().any(names_a_place)
        && (!variables.has(name) || !is_phrase && looks_random(value))
        && !(name.contains(char::is_uppercase)
            && !name.contains(char::is_lowercase)
            && variables.may_be_run())
}

/// A host, an address, a path, an option or a variable.
pub fn names_a_place(word: &str) -> bool {
    static ADDRESS: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let host = r"(?:[^@\s]+@)?(?:[\w-]+\.)+(?:\p{L}{2,24}|xn--[\w-]+)\.?(?:[:/].*)?";
        let numeric = r"(?:[^@\s]+@)?\d+(?:\.\d+){3}(?:[:/].*)?";
        Regex::new(&format!(r"^(?:{host}|{numeric}|0x[0-9a-fA-F]{{40}})$")).ok()
    });
    word.starts_with(['/', '~', '-', '$'])
        || word.starts_with("./")
        || word.starts_with("../")
        || ADDRESS.as_ref().is_none_or(|address| address.is_match(word))
}

/// Too long and too mixed to be a word that means something.
pub fn looks_random(value: &str) -> bool {
    value.split(['-', '_', '.', '/']).any(|piece| {
        let has = |test: fn(char) -> bool| piece.contains(test);
        piece.len() >= 10 && has(char::is_alphabetic) && has(char::is_numeric)
            || piece.len() >= 16 && has(char::is_uppercase) && has(char::is_lowercase)
    })
}

/// Whether the text at `range` is a part of a host, a mail address or a file's path, or a function.
pub fn is_in_a_name(text: &str, range: &Range<usize>) -> bool {
    let is_word_end = |letter: char| letter.is_whitespace() || "\"'`".contains(letter);
    let from = text.ceil_char_boundary(range.start.saturating_sub(NEARBY_BYTES));
    let until = text.floor_char_boundary(range.end + NEARBY_BYTES);
    let before = text.get(from..range.start).unwrap_or_default();
    let after = text.get(range.end..until).unwrap_or_default();
    let before = before.rsplit(is_word_end).next().unwrap_or_default();
    let after = after.split(is_word_end).next().unwrap_or_default();

    if let Some((_, address)) = before.rsplit_once("://") {
        let is_in_authority = !address.contains(['/', '?', '#']);
        let rest_of_authority = after.split(['/', '?', '#', '\\']).next().unwrap_or_default();
        return is_in_authority && !rest_of_authority.contains('@');
    }
    let goes_on =
        after.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_alphanumeric));
    goes_on || after.starts_with(['@', '(']) || before.ends_with(['@', '.', '/'])
}

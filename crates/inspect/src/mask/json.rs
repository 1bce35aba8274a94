//! Rewriting the strings and numbers of a JSON text in one pass. A parsed tree could take fifty
//! times the memory.

use std::borrow::Cow;

use twokey_core::shorten;

/// Where a value stands.
pub struct Place<'a> {
    levels: &'a [Level<'a>],
    is_number: bool,
}

struct Level<'a> {
    position: Position<'a>,
    /// The last string before this value, in the same list or object.
    previous: Option<Cow<'a, str>>,
}

enum Position<'a> {
    Item(usize),
    /// `None` until the member's name has been read.
    Member(Option<Cow<'a, str>>),
}

impl Level<'_> {
    fn name(&self) -> Option<&str> {
        match &self.position {
            Position::Member(name) => name.as_deref(),
            Position::Item(_) => None,
        }
    }
}

impl Place<'_> {
    pub fn is_number(&self) -> bool {
        self.is_number
    }

    pub fn top_field(&self) -> Option<&str> {
        self.levels.first()?.name()
    }

    /// What the value is called: by its member's name, by the option before it in a list of words,
    /// or by the name beside it in an object such as `{"name": "TOKEN", "value": "…"}`.
    pub fn name(&self) -> &str {
        let Some(level) = self.levels.last() else { return "" };
        match (level.name(), level.previous.as_deref()) {
            (Some("value"), Some(name)) => name,
            (None, Some(option)) if option.starts_with("--") && !option.contains('=') => option,
            _ => self.levels.iter().rev().find_map(Level::name).unwrap_or_default(),
        }
    }

    /// Whether it is the value in `"list": {"a": "…"}` or in `"list": [{"name": "a", "value": "…"}]`.
    pub fn is_entry_of(&self, list: &str) -> bool {
        match self.levels {
            [.., outer, items, entry] if items.name().is_none() => {
                outer.name() == Some(list) && entry.name() == Some("value")
            }
            [.., outer, _] => outer.name() == Some(list),
            _ => false,
        }
    }

    pub fn path(&self) -> String {
        let mut path = String::new();
        for level in self.levels {
            match &level.position {
                Position::Item(index) => path += &format!("[{index}]"),
                Position::Member(name) => {
                    path += if path.is_empty() { "" } else { "." };
                    path += &shorten(name.as_deref().unwrap_or_default(), 60);
                }
            }
        }
        path
    }
}

/// Where `replace` returns a text, the value becomes that string. Members' names stay as they are.
pub fn rewrite(json: &str, mut replace: impl FnMut(&Place<'_>, &str) -> Option<String>) -> String {
    let mut rewritten = String::with_capacity(json.len());
    let mut levels: Vec<Level<'_>> = Vec::new();
    let mut rest = json;
    while let Some((token, after)) = next_token(rest) {
        rest = after;
        let mut replacement = None;
        match token.as_bytes().first() {
            Some(b'{') => levels.push(Level { position: Position::Member(None), previous: None }),
            Some(b'[') => levels.push(Level { position: Position::Item(0), previous: None }),
            Some(b'}' | b']') => {
                levels.pop();
            }
            Some(b',') => match levels.last_mut().map(|level| &mut level.position) {
                Some(Position::Item(index)) => *index += 1,
                Some(Position::Member(name)) => *name = None,
                None => {}
            },
            Some(b'"') => {
                let text = unquoted(token);
                if let Some(Level { position: Position::Member(name @ None), .. }) =
                    levels.last_mut()
                {
                    *name = Some(text);
                } else {
                    replacement = replace(&Place { levels: &levels, is_number: false }, &text);
                    if let Some(level) = levels.last_mut() {
                        level.previous = Some(text);
                    }
                }
            }
            Some(b'0'..=b'9' | b'-') => {
                replacement = replace(&Place { levels: &levels, is_number: true }, token);
            }
            _ => {}
        }
        match replacement {
            Some(text) => rewritten += &serde_json::Value::String(text).to_string(),
            None => rewritten += token,
        }
    }
    rewritten
}

/// A string with its quotes, a number, or one other character.
fn next_token(json: &str) -> Option<(&str, &str)> {
    let length = match json.chars().next()? {
        '"' => {
            let mut is_escaped = false;
            let is_end = |byte: u8| {
                let is_end = byte == b'"' && !is_escaped;
                is_escaped = byte == b'\\' && !is_escaped;
                is_end
            };
            json.bytes().skip(1).position(is_end)? + 2
        }
        '0'..='9' | '-' => json
            .find(|letter: char| !letter.is_ascii_digit() && !"+-.eE".contains(letter))
            .unwrap_or(json.len()),
        other => other.len_utf8(),
    };
    json.split_at_checked(length)
}

fn unquoted(token: &str) -> Cow<'_, str> {
    if token.contains('\\') {
        return Cow::Owned(serde_json::from_str(token).unwrap_or_default());
    }
    Cow::Borrowed(token.trim_matches('"'))
}

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;

/// A TOML file whose mistakes are reported by line.
pub struct TomlFile {
    pub path: PathBuf,
    pub text: String,
}

impl TomlFile {
    pub fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read {}", path.display()))?;
        // Else a multi-line string would keep the line ends that the editor saved it with.
        Ok(Self { path: path.to_owned(), text: text.replace("\r\n", "\n") })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        // The parser's own report quotes the line, which may hold a password.
        let start = |error: &toml::de::Error| error.span().map_or(0, |span| span.start);
        let document = toml::Deserializer::parse(&self.text).map_err(|error| {
            let odd_character = error.span().and_then(|span| self.odd_character(span));
            let cause = odd_character.as_deref().unwrap_or(plain_cause(error.message()));
            let message = format!("this is not TOML: {cause}");
            self.mistake(start(&error), &message)
        })?;
        T::deserialize(document).map_err(|error| self.mistake(start(&error), error.message()))
    }

    /// Names a character at the mistake that looks right but is not, such as a pasted curly quote.
    fn odd_character(&self, span: Range<usize>) -> Option<String> {
        let next = self.text.get(span.end..)?.chars().take(1);
        let before = self.text.get(..span.start)?.chars().next_back();
        self.text.get(span)?.chars().chain(next).chain(before).find_map(|character| {
            let (what, remedy) = match character {
                '\u{a0}' | '\u{202f}' | '\u{2007}' => {
                    ("a no-break space", "Type a plain space in its place")
                }
                '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' | '\u{ad}' => {
                    ("an invisible character", "Type the line anew")
                }
                '‘' | '’' | '“' | '”' | '„' | '«' | '»' => {
                    ("a curly quote", "Use straight quotes")
                }
                other if other.is_whitespace() && !other.is_ascii() => {
                    ("an unusual space", "Type a plain space in its place")
                }
                _ => return None,
            };
            Some(format!("it has {what} (U+{:04X}). {remedy}", u32::from(character)))
        })
    }

    pub fn mistake(&self, offset: usize, message: &str) -> anyhow::Error {
        let line = self.text.get(..offset).unwrap_or_default().split('\n').count();
        anyhow!("{}: line {line}: {}", self.path.display(), crate::terminal::printable(message))
    }
}

/// A bare word can start like a number, a date, `true` or `nan`, and the parser blames that.
fn plain_cause(message: &str) -> &str {
    let signs = ["must be quoted", "invalid boolean", "invalid float", "invalid date"];
    if signs.iter().any(|sign| message.contains(sign)) {
        "text needs quotes, as in name = \"text\""
    } else {
        message
    }
}

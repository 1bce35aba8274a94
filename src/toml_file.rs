use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;

/// A TOML file whose mistakes are reported by line.
pub struct TomlFile {
    path: PathBuf,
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
            let message = format!(
                "this is not TOML ({}). Text needs quotes, as in name = \"text\"",
                error.message()
            );
            self.mistake(start(&error), &message)
        })?;
        T::deserialize(document).map_err(|error| self.mistake(start(&error), error.message()))
    }

    pub fn mistake(&self, offset: usize, message: &str) -> anyhow::Error {
        let line = self.text.get(..offset).unwrap_or_default().split('\n').count();
        anyhow!("{}: line {line}: {}", self.path.display(), crate::terminal::printable(message))
    }
}

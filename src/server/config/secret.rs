//! The secrets that live outside the database.

use std::{
    io::{ErrorKind, Write},
    path::Path,
};

use anyhow::{Context, Result};
use twokey_engine::random_secret;

#[derive(Clone, Copy, PartialEq)]
pub struct SecretSource {
    pub file: &'static str,
    pub variable: &'static str,
}

pub const CREDENTIAL: SecretSource =
    SecretSource { file: "credential.key", variable: "TWOKEY_CREDENTIAL_SECRET" };
pub const SIGNING: SecretSource =
    SecretSource { file: "signing.key", variable: "TWOKEY_SIGNING_KEY" };

impl SecretSource {
    pub fn read(self, folder: &Path) -> Result<Option<String>> {
        let path = folder.join(self.file);
        match std::fs::read_to_string(&path) {
            Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').trim().to_owned())),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(cause).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    /// Made on the first start. If two starts race, both get the winner's.
    pub fn read_or_make(self, folder: &Path) -> Result<String> {
        let advice = || {
            format!(
                "cannot keep {} in {}; set {} or --data",
                self.file,
                folder.display(),
                self.variable
            )
        };
        if !folder.join(self.file).exists() {
            self.write_unless_there(folder, &random_secret("").0).with_context(advice)?;
        }
        self.read(folder)?.with_context(advice)
    }

    /// For its owner's eyes only.
    pub fn write_unless_there(self, folder: &Path, secret: &str) -> Result<()> {
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{secret}")?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(folder.join(self.file)) {
            Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => {
                Err(failure.error.into())
            }
            _ => Ok(()),
        }
    }
}

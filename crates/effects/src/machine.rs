//! The machine that a call would run on.

use std::{collections::BTreeMap, path::PathBuf};

use crate::path::resolve;

/// The hook inherits the host's environment, and so does the host's shell.
pub struct Machine {
    pub variables: BTreeMap<String, String>,
    /// Where to note which files hold secrets, so that a search need not read them all again.
    pub cache: Option<PathBuf>,
}

impl Machine {
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(crate) fn home(&self) -> Option<PathBuf> {
        self.variable("HOME").or(self.variable("USERPROFILE")).map(PathBuf::from)
    }

    pub(crate) fn expand_home(&self, word: &str) -> PathBuf {
        let in_home = if word == "~" { Some("") } else { word.strip_prefix("~/") };
        match (in_home, self.home()) {
            (Some(rest), Some(home)) => home.join(rest.trim_start_matches('/')),
            _ => word.into(),
        }
    }

    /// The folder that `variable` names, or else `usual` in the home folder.
    pub(crate) fn folder(&self, variable: &str, usual: &str) -> Option<PathBuf> {
        self.variable(variable).map(PathBuf::from).or_else(|| Some(self.home()?.join(usual)))
    }

    pub(crate) fn program_folders(&self) -> Vec<PathBuf> {
        std::env::split_paths(self.variable("PATH").unwrap_or("/usr/bin")).collect()
    }

    pub(crate) fn temporary_folders(&self) -> Vec<PathBuf> {
        let mut folders = vec!["/tmp", "/var/tmp"];
        folders.extend(self.variable("TMPDIR"));
        folders.into_iter().map(|folder| resolve(folder.as_ref())).collect()
    }
}

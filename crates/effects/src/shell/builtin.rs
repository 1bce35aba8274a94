//! What changes the shell itself: its folder, its variables and its options.

use std::{collections::BTreeMap, path::PathBuf};

use twokey_core::EffectKind;

use super::word::is_name;
use crate::{
    path::{resolve, tidy},
    program::{Argument, is_harmless_variable},
    survey::Survey,
};

/// Their values are no secret.
const PUBLIC_VARIABLES: &[&str] = &[
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "PATH",
    "TMPDIR",
    "LANG",
    "TERM",
    "VIRTUAL_ENV",
    "GOPATH",
    "JAVA_HOME",
    "NODE_ENV",
    "CI",
];
/// Other names in capitals may mean something to the shell or to a program.
const PLAIN_CAPITALS: &[&str] =
    &["BASE", "BRANCH", "DIR", "F", "FILE", "FILES", "LOG", "OUT", "REPO", "ROOT", "SRC"];
/// The names in lower case that mean something to zsh or to Bash.
const SPECIAL_NAMES: &str = "_ aliases argv auto_resume builtins cdpath commands dirstack fignore fpath funcstack functions \
    galiases histchars history jobdirs keymaps mailpath manpath match mbegin mend module_path modules nameddirs options parameters \
    path pipestatus prompt psvar reply saliases signals status userdirs watch widgets";
const OPTIONS: &[&str] = &["pipefail", "errexit", "nounset", "xtrace"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct State {
    /// As `pwd` prints it, which may be through links.
    pub cwd: PathBuf,
    /// `None` for a value that is known only when the command runs.
    pub variables: BTreeMap<String, Option<String>>,
}

impl State {
    pub fn value(&self, name: &str, survey: &mut Survey<'_>) -> Option<String> {
        match (self.variables.get(name), name) {
            (Some(value), _) => value.clone(),
            (None, "?") => None,
            (None, "PWD") => self.cwd.to_str().map(str::to_owned),
            (None, _) if PUBLIC_VARIABLES.contains(&name) => {
                survey.workspace.machine.variable(name).map(str::to_owned)
            }
            (None, _) => {
                survey.ask(
                    EffectKind::ReadSecret,
                    format!("reads the variable {name}, which may hold a secret"),
                );
                None
            }
        }
    }

    pub fn assign(&mut self, name: &str, value: Option<String>, survey: &mut Survey<'_>) {
        let is_lower_case = !name.contains(|c: char| c.is_ascii_uppercase())
            && !SPECIAL_NAMES.split(' ').any(|special| special == name);
        let is_plain = is_name(name)
            && (is_lower_case || PLAIN_CAPITALS.contains(&name))
            && !survey.workspace.machine.variables.contains_key(name);
        if !is_plain && !value.as_ref().is_some_and(|value| is_harmless_variable(name, value)) {
            survey.unknown(format!("sets {name}, which can change what other commands do"));
        }
        self.variables.insert(name.into(), value);
    }

    /// Runs `name` if it is a builtin. Returns whether it is sure to succeed.
    pub fn run(
        &mut self,
        name: &str,
        arguments: &[Argument],
        survey: &mut Survey<'_>,
    ) -> Option<bool> {
        let run = match name {
            "cd" => Self::change_folder,
            "set" => Self::set,
            "exit" => Self::exit,
            "read" => Self::read,
            "export" => Self::export,
            _ => return None,
        };
        let words: Option<Vec<_>> = arguments.iter().map(Argument::known).collect();
        if let Some(words) = words
            && let Some(is_sure) = run(self, &words, survey)
        {
            return Some(is_sure);
        }
        survey.unknown(format!("uses {name} in a way that is not understood"));
        Some(false)
    }

    fn change_folder(&mut self, words: &[&str], survey: &mut Survey<'_>) -> Option<bool> {
        let machine = survey.workspace.machine;
        let target = match words {
            [] => machine.home()?,
            [word] if !word.starts_with(['-', '+']) && !word.is_empty() => PathBuf::from(word),
            _ => return None,
        };
        if machine.variable("CDPATH").is_some()
            && target.is_relative()
            && !target.starts_with(".")
            && !target.starts_with("..")
        {
            return None;
        }
        // `..` after a link leads to different places, by the shell's options.
        let logical = tidy(&self.cwd.join(&target));
        let real = resolve(&self.cwd.join(&target));
        if resolve(&logical) != real {
            return None;
        }
        survey.locate(&real);
        self.cwd = logical;
        Some(real.read_dir().is_ok())
    }

    /// Zsh evaluates anything but a number. What follows is surveyed as if it could run.
    fn exit(&mut self, words: &[&str], _: &mut Survey<'_>) -> Option<bool> {
        words.iter().all(|word| word.parse::<u8>().is_ok()).then_some(false)
    }

    fn set(&mut self, words: &[&str], _: &mut Survey<'_>) -> Option<bool> {
        if words.is_empty() {
            return None;
        }
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let letters = word.strip_prefix(['-', '+']).filter(|letters| !letters.is_empty())?;
            match letters.trim_start_matches(['e', 'u', 'x']) {
                "" => {}
                "o" if OPTIONS.contains(words.next()?) => {}
                _ => return None,
            }
        }
        Some(true)
    }

    fn read(&mut self, words: &[&str], survey: &mut Survey<'_>) -> Option<bool> {
        for name in words.strip_prefix(&["-r"]).unwrap_or(words) {
            self.assign(name, None, survey);
        }
        Some(false)
    }

    fn export(&mut self, words: &[&str], survey: &mut Survey<'_>) -> Option<bool> {
        if words.is_empty() {
            return None;
        }
        for word in words {
            let (name, value) =
                word.split_once('=').filter(|(name, value)| is_harmless_variable(name, value))?;
            self.assign(name, Some(value.into()), survey);
        }
        Some(true)
    }
}

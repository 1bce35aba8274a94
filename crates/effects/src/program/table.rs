//! The table of known programs. `programs/README.md` describes it.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;
use twokey_core::EffectKind;

use crate::search::Rules;

const FILES: [&str; 6] = [
    include_str!("../../programs/files.toml"),
    include_str!("../../programs/search.toml"),
    include_str!("../../programs/git.toml"),
    include_str!("../../programs/network.toml"),
    include_str!("../../programs/build.toml"),
    include_str!("../../programs/never.toml"),
];

/// One entry of the table, not yet parsed.
pub struct Section {
    /// The names of its commands, separated by `, `.
    pub heading: &'static str,
    pub text: &'static str,
}

/// Parsing them all would take longer than the rest of a hook's run.
pub static SECTIONS: LazyLock<Vec<Section>> = LazyLock::new(|| {
    FILES
        .iter()
        .flat_map(|file| file.split("\n[\"").skip(1))
        .filter_map(|section| section.split_once("\"]\n"))
        .map(|(heading, text)| Section { heading, text })
        .collect()
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Flag,
    Optional,
    Text,
    Pair,
    Variant,
    Read,
    List,
    Write,
    Search,
    Copy,
    InPlace,
    Folder,
    Pattern,
    PatternFile,
    Sed,
    Awk,
    Jq,
    Recursive,
    Hidden,
    NoIgnore,
    Unrestricted,
    Follow,
    NamesOnly,
    Include,
    Exclude,
    ExcludeFolder,
    Glob,
    Type,
    Task,
    Script,
    Argument,
    Rest,
    Command,
    Url,
    Method,
    Header,
    Field,
    Github,
    Remote,
    Branch,
    Revision,
    Patch,
    None,
}

impl Role {
    /// How many values an option of this role needs.
    pub fn values(self) -> usize {
        match self {
            Self::Flag
            | Self::Optional
            | Self::Variant
            | Self::InPlace
            | Self::Recursive
            | Self::Hidden
            | Self::NoIgnore
            | Self::Unrestricted
            | Self::Follow
            | Self::NamesOnly
            | Self::Patch => 0,
            Self::Pair => 2,
            _ => 1,
        }
    }

    pub fn is_pattern(self) -> bool {
        matches!(self, Self::Pattern | Self::PatternFile | Self::Sed | Self::Awk | Self::Jq)
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    Git,
    GitContent,
    GitPatch,
    GitAdd,
    GhApi,
    Printf,
    Test,
    AnyWords,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Entry {
    effect: Option<EffectKind>,
    pub options: BTreeMap<Role, String>,
    pub asks: BTreeMap<EffectKind, String>,
    pub operands: Vec<Role>,
    pub otherwise: Option<String>,
    like: Vec<String>,
    pub whole_options: bool,
    pub search: Rules,
    pub check: Option<Check>,
    pub examples: BTreeMap<String, Vec<String>>,
}

impl Entry {
    pub fn named(name: &str) -> Option<Self> {
        let mut entry = Self::without_inherited(name)?;
        for other in std::mem::take(&mut entry.like) {
            let other = Self::without_inherited(&other)?;
            for (role, names) in other.options {
                let new = entry.unlisted(&names);
                entry.options.entry(role).or_default().push_str(&new);
            }
            for (effect, names) in other.asks {
                let new = entry.unlisted(&names);
                entry.asks.entry(effect).or_default().push_str(&new);
            }
        }
        Some(entry)
    }

    fn without_inherited(name: &str) -> Option<Self> {
        let mut sections = SECTIONS.iter().filter(|section| section.heading.contains(name));
        let section =
            sections.find(|section| section.heading.split(", ").any(|known| known == name))?;
        toml::from_str(section.text).ok()
    }

    fn unlisted(&self, names: &str) -> String {
        let own = self.options.values().chain(self.asks.values());
        let own: std::collections::BTreeSet<_> =
            own.flat_map(|names| names.split_ascii_whitespace()).collect();
        let new = names.split_ascii_whitespace().filter(|name| !own.contains(name));
        new.flat_map(|name| [" ", name]).collect()
    }

    pub fn effect(&self) -> EffectKind {
        self.effect.unwrap_or(EffectKind::Read)
    }

    /// The option's role, or the effect for which it asks.
    pub fn option(&self, name: &str) -> Result<Role, EffectKind> {
        let lists = |names: &String| names.split_ascii_whitespace().any(|known| known == name);
        if let Some((effect, _)) = self.asks.iter().find(|(_, names)| lists(names)) {
            return Err(*effect);
        }
        self.options
            .iter()
            .find(|(_, names)| lists(names))
            .map(|(role, _)| *role)
            .ok_or(EffectKind::Unknown)
    }
}

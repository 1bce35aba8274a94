//! Reading several policy files as one document, and finding the line that a refusal is about.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use toml::de::{DeTable, DeValue};
use twokey_client::TomlFile;
use twokey_core::{Manifest, Problem, json::decode};

pub struct PolicyFiles(Vec<PolicyFile>);

struct PolicyFile {
    source: TomlFile,
    manifest: Manifest,
}

impl PolicyFiles {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut found = Vec::new();
        for path in paths {
            if path.is_dir() {
                let before = found.len();
                find_in(path, &mut found)?;
                ensure!(found.len() > before, "{} has no *.toml file", path.display());
            } else {
                found.push(path.clone());
            }
        }
        let mut seen = HashSet::new();
        found.retain(|path| seen.insert(path.canonicalize().unwrap_or(path.clone())));
        let mut files = Vec::new();
        for path in found {
            let source = TomlFile::read(&path)?;
            let manifest = decode(to_json(source.parse()?)).map_err(|problem| {
                mistake(&source, problem.field.as_deref().unwrap_or_default(), &problem)
            })?;
            files.push(PolicyFile { source, manifest });
        }
        Ok(Self(files))
    }

    /// Each list holds the entries of all files, in order.
    pub fn manifest(&self) -> Manifest {
        fn join<T>(all: &mut Option<Vec<T>>, more: Option<Vec<T>>) {
            if let Some(more) = more {
                all.get_or_insert_default().extend(more);
            }
        }
        let mut all = Manifest::default();
        for file in &self.0 {
            let Manifest { prohibited_tools, groups, templates, agents, rules } =
                file.manifest.clone();
            join(&mut all.prohibited_tools, prohibited_tools);
            join(&mut all.groups, groups);
            join(&mut all.templates, templates);
            join(&mut all.rules, rules);
            all.agents.extend(agents);
        }
        all
    }

    /// For a refusal of [`Self::manifest`], whose field is such as `manifest.agents[7].owner`.
    pub fn locate(&self, problem: &Problem) -> anyhow::Error {
        let in_one_file = || {
            let field = problem.field.as_deref()?.strip_prefix("manifest.")?;
            let (list, rest) = field.split_once('[')?;
            let (index, rest) = rest.split_once(']')?;
            let mut index: usize = index.parse().ok()?;
            for PolicyFile { source, manifest } in &self.0 {
                let entries = entries_of(manifest, list);
                if let Some(entry) = entries.get(index) {
                    let found = mistake(source, &format!("{list}[{index}]{rest}"), problem);
                    if problem.rule() != Some("is listed twice") {
                        return Some(found);
                    }
                    let first = self.first_to_list(list, rest.trim_start_matches('.'), entry)?;
                    return Some(anyhow!("{found}, first in {}", first.path.display()));
                }
                index -= entries.len();
            }
            None
        };
        in_one_file().unwrap_or_else(|| anyhow!("{}", problem.rule().unwrap_or(&problem.message)))
    }

    fn first_to_list(&self, list: &str, key: &str, entry: &Value) -> Option<&TomlFile> {
        let lists_it = |file: &&PolicyFile| {
            entries_of(&file.manifest, list).iter().any(|other| other.get(key) == entry.get(key))
        };
        self.0.iter().find(lists_it).map(|file| &file.source)
    }
}

/// By name, also in the folders below. Hidden files and folders, such as an editor's, are left out.
fn find_in(folder: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.with_context(|| format!("cannot read {}", folder.display()))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if path.is_dir() {
            find_in(&path, found)?;
        } else if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            found.push(path);
        }
    }
    Ok(())
}

fn entries_of(manifest: &Manifest, list: &str) -> Vec<Value> {
    json!(manifest).get(list).and_then(Value::as_array).cloned().unwrap_or_default()
}

fn mistake(file: &TomlFile, field: &str, problem: &Problem) -> anyhow::Error {
    let message = format!("{field}: {}", problem.rule().unwrap_or(&problem.message));
    file.mistake(offset_of(&file.text, field), &message)
}

fn to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) if number.is_finite() => number.into(),
        toml::Value::Float(number) => number.to_string().into(),
        toml::Value::Boolean(truth) => truth.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Table(table) => {
            table.into_iter().map(|(key, value)| (key, to_json(value))).collect()
        }
    }
}

/// Where a field such as `agents[1].grants[0].risk` is written, or else the entry that lacks it.
fn offset_of(text: &str, field: &str) -> usize {
    let Ok(root) = DeTable::parse(text).map(|root| DeValue::Table(root.into_inner())) else {
        return 0;
    };
    let mut value = &root;
    let mut offset = 0;
    for segment in field.split(['.', '[']) {
        let index = segment.strip_suffix(']').and_then(|index| index.parse::<usize>().ok());
        let inner = match index {
            Some(index) => value.get(index),
            None => value.get(segment),
        };
        let Some(inner) = inner else { break };
        value = inner.get_ref();
        offset = inner.span().start;
    }
    offset
}

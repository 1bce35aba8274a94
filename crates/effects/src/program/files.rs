//! The files that a command's words make it read, search or write.

use std::path::Path;

use super::{table::Role, usage::Usage};
use crate::{
    path::exists,
    search::{Rules, Search},
    survey::Survey,
};

pub fn survey(usage: &Usage<'_>, is_piped: bool, survey: &mut Survey<'_>) {
    let search = search_of(usage);
    let is_recursive = search.rules != Rules::Grep || usage.has(Role::Recursive) || search.follow;
    let mut files: Vec<_> = usage.words.iter().map(|word| (word.role, word.value)).collect();
    let role = usage
        .entry
        .operands
        .iter()
        .copied()
        .find(|role| matches!(role, Role::Read | Role::List | Role::Search | Role::Argument));
    let has_path = usage.words.iter().any(|word| word.option.is_none() && Some(word.role) == role);
    let assumed = match search.rules {
        Rules::Grep => is_recursive.then_some("."),
        // With its patterns on standard input, it searches the folder after all.
        Rules::Rg => {
            (!is_piped || usage.has(Role::NamesOnly) || usage.has(Role::PatternFile)).then_some(".")
        }
        _ => usage.entry.otherwise.as_deref(),
    };
    if !has_path
        && let Some(role) = role
        && let Some(path) = assumed
    {
        files.push((role, path));
    }
    // Without GNU's reordering, all that follows an operand is a file.
    if role == Some(Role::Read) {
        for word in &usage.words {
            if word.follows_operand
                && !word.value.is_empty()
                && exists(&survey.cwd.join(word.value))
            {
                files.push((Role::Read, word.value));
            }
        }
    }
    for (role, path) in files {
        // To a program that reads, it is standard input.
        if path == "-" && role != Role::Write && !exists(&survey.cwd.join(path)) {
            continue;
        }
        match role {
            Role::Search if usage.has(Role::NamesOnly) && !search.follow => survey.list_below(path),
            Role::Search if is_recursive => {
                survey.search(path, &search);
            }
            Role::Read | Role::PatternFile | Role::Search => survey.read(path),
            Role::List => survey.list_below(path),
            Role::Write => survey.write(path),
            _ => {}
        }
        if role == Role::Read && usage.has(Role::InPlace) {
            survey.write(path);
        }
    }
    if let Some((target, sources)) = Vec::from_iter(usage.values(Role::Copy)).split_last() {
        for source in sources {
            survey.read(source);
            if survey.cwd.join(source).is_dir() {
                survey.unknown(format!(
                    "moves or copies the folder {source}, whose files may then mean something else"
                ));
            }
            // A target that is not there yet may be a folder by then.
            let is_folder = target.ends_with('/') || survey.cwd.join(target).is_dir();
            if !is_folder {
                survey.write(target);
            }
            if !survey.cwd.join(target).is_file() {
                survey.write(
                    Path::new(target).join(Path::new(source).file_name().unwrap_or_default()),
                );
            }
        }
    }
}

fn search_of(usage: &Usage<'_>) -> Search {
    let unrestricted = usage.values(Role::Unrestricted).count();
    // The ignore files that still apply can name hidden files to search.
    let keeps_some_rules = usage
        .words
        .iter()
        .any(|word| word.role == Role::NoIgnore && word.option.as_deref() != Some("--no-ignore"));
    let owned = |role| usage.values(role).map(str::to_owned).collect();
    let names =
        usage.words.iter().filter(|word| matches!(word.role, Role::Include | Role::Exclude));
    Search {
        rules: usage.entry.search,
        hidden: usage.has(Role::Hidden) || keeps_some_rules || unrestricted > 1,
        no_ignore: usage.has(Role::NoIgnore) || unrestricted > 0,
        follow: usage.has(Role::Follow) || usage.entry.search == Rules::Everything,
        any_case: false,
        names: names.map(|word| (word.role == Role::Include, word.value.to_owned())).collect(),
        excluded_folders: owned(Role::ExcludeFolder),
        globs: owned(Role::Glob),
        types: owned(Role::Type),
    }
}

//! Braces, tildes and wildcards, as Bash or zsh would expand them. Where the two differ, the result
//! has what either would give.

use std::path::Path;

use crate::{
    path::{children, exists},
    program::Argument,
    survey::Survey,
    wildcard,
};

const MOST_WORDS: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub enum Letter {
    Bare(char),
    Quoted(char),
}

pub fn quoted(text: &str) -> impl Iterator<Item = Letter> {
    text.chars().map(Letter::Quoted)
}

pub fn text(letters: &[Letter]) -> String {
    letters.iter().map(|(Letter::Bare(letter) | Letter::Quoted(letter))| letter).collect()
}

/// `None` if the result cannot be worked out.
pub fn expand(word: Vec<Letter>, survey: &mut Survey<'_>) -> Option<Vec<Argument>> {
    let mut arguments = Vec::new();
    for word in braces(word)? {
        let word = tilde(word, survey)?;
        // To zsh, `=name` is the path of a program, and `^name` may be every other file.
        let is_special = match word[..] {
            [Letter::Bare('='), next, ..] => {
                matches!(next, Letter::Bare('a'..='z' | 'A'..='Z' | '/' | '.') | Letter::Quoted(_))
            }
            [Letter::Bare('^'), ..] => true,
            _ => false,
        };
        if is_special {
            return None;
        }
        let mut matches = if has_wildcard(&word) { matches(&word, survey)? } else { Vec::new() };
        let literal = text(&word);
        if matches.is_empty() {
            arguments.push(Argument::Known(literal));
            continue;
        }
        // Brackets match less than was assumed, and with no match the word stays as it is.
        if literal.contains(['[', '{', '\\']) || exists(&survey.cwd.join(&literal)) {
            matches.push(literal);
        }
        matches.sort();
        matches.dedup();
        arguments.extend(matches.into_iter().map(Argument::Matched));
    }
    (arguments.len() <= MOST_WORDS).then_some(arguments)
}

fn braces(word: Vec<Letter>) -> Option<Vec<Vec<Letter>>> {
    let mut done = Vec::new();
    let mut pending = vec![word];
    while let Some(word) = pending.pop() {
        let mut open = None;
        let mut group = None;
        for (index, letter) in word.iter().enumerate() {
            match (letter, open) {
                (Letter::Bare('{'), Some(_)) => return None,
                (Letter::Bare('{'), None) => open = Some(index),
                (Letter::Bare('}'), Some(start)) => {
                    let inside = word.get(start + 1..index)?;
                    if inside.contains(&Letter::Bare(',')) {
                        group = Some((start, inside, index));
                        break;
                    }
                    // A range, or a brace that Bash could pair with a later one.
                    if text(inside).contains("..")
                        || word.get(index..)?.contains(&Letter::Bare(','))
                    {
                        return None;
                    }
                    open = None;
                }
                _ => {}
            }
        }
        let Some((start, inside, end)) = group else {
            done.push(word);
            continue;
        };
        for choice in inside.split(|letter| *letter == Letter::Bare(',')).rev() {
            // Bash drops an empty word, and zsh keeps it.
            let chosen = [word.get(..start)?, choice, word.get(end + 1..)?].concat();
            if chosen.is_empty() {
                return None;
            }
            pending.push(chosen);
        }
        if done.len() + pending.len() > MOST_WORDS {
            return None;
        }
    }
    Some(done)
}

pub fn tilde(word: Vec<Letter>, survey: &Survey<'_>) -> Option<Vec<Letter>> {
    match &word[..] {
        [Letter::Bare('~'), rest @ ..] => {
            let home = survey.workspace.machine.home()?;
            let is_own = matches!(rest, [] | [Letter::Bare('/'), ..]);
            is_own.then_some(quoted(home.to_str()?).chain(rest.iter().copied()).collect())
        }
        _ => Some(word),
    }
}

fn has_wildcard(word: &[Letter]) -> bool {
    word.iter().any(|letter| matches!(letter, Letter::Bare('*' | '?' | '[')))
}

fn matches(word: &[Letter], survey: &mut Survey<'_>) -> Option<Vec<String>> {
    let steps: Vec<_> =
        word.split(|letter| matches!(letter, Letter::Bare('/') | Letter::Quoted('/'))).collect();
    let mut found = vec![String::new()];

    for (index, step) in steps.iter().enumerate() {
        let pattern = text(step);
        let slash = if index + 1 < steps.len() { "/" } else { "" };
        if !has_wildcard(step) {
            for path in &mut found {
                path.extend([pattern.as_str(), slash]);
            }
            continue;
        }
        // To zsh, `**/` is any number of folders, and `***/` follows links too.
        let is_recursive = pattern == "**" && slash == "/";
        if pattern.contains("***") {
            return None;
        }
        let mut pending = std::mem::take(&mut found);
        while let Some(folder) = pending.pop() {
            let path = survey.cwd.join(&folder);
            if !path.is_dir() {
                continue;
            }
            if !crate::path::resolve(&path).starts_with(&survey.cwd)
                || !survey.workspace.contains(&survey.cwd)
            {
                survey.list(Path::new(&folder));
            }
            if is_recursive {
                found.push(folder.clone());
            }
            let names = children(&path).map(|entry| entry.file_name().into_string().ok());
            // Bash before 5.2 matches these two as well.
            for name in names.chain([Some(".".into()), Some("..".into())]) {
                let name: String = name?;
                if !survey.context.may_look() {
                    return None;
                }
                if name.starts_with('.') && !pattern.starts_with('.')
                    || !wildcard::may_match(&pattern, &name)
                {
                    continue;
                }
                let child = format!("{folder}{name}{slash}");
                if is_recursive && !path.join(&name).is_symlink() {
                    pending.push(child);
                } else {
                    found.push(child);
                }
            }
        }
    }
    found.retain(|path| exists(&survey.cwd.join(path)));
    Some(found)
}

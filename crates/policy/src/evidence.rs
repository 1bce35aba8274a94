//! Whether a call's evidence shows all that it will do.

use std::collections::BTreeSet;

use serde_json::Value;
use twokey_core::{ADDED_ARGUMENT, Call, Completeness, FrozenFile, Rating, shorten};

use twokey_inspect::{CodeOrigin, code_origins};

const MOST_NOTES: usize = 20;
const LONGEST_NAME: usize = 200;

/// `is_all_shown` is false if the evidence is too large to put before the model whole.
pub fn rate(call: &Call, files: &[FrozenFile], is_all_shown: bool) -> Rating {
    let mut rater = Rater {
        files,
        gaps: BTreeSet::new(),
        doubts: BTreeSet::new(),
        read: BTreeSet::new(),
        unread: Vec::new(),
    };
    let argument = |name| call.arguments.as_ref()?.get(name);
    // Adapters put each script's digest into the call, which is what binds an attached file to it.
    let listed =
        [argument("scripts"), argument(ADDED_ARGUMENT).and_then(|added| added.get("scripts"))];
    for (path, digest) in listed.into_iter().flatten().filter_map(Value::as_object).flatten() {
        let mut given =
            files.iter().filter(|frozen| is_same_file(path, &frozen.file.path)).peekable();
        if given.peek().is_none() {
            rater.gap(path, "is not attached");
        } else if let Some(digest) = digest.as_str()
            && !given.any(|frozen| frozen.digest == digest)
        {
            rater.gap(path, "is cut short, or is not the one in the call");
        }
    }
    if let Some(command) = argument("command") {
        for origin in code_origins(command) {
            rater.weigh(origin, None);
        }
    }
    while let Some(script) = rater.unread.pop() {
        for origin in code_origins(&script.file.content.as_str().into()) {
            rater.weigh(origin, Some(&script.file.path));
        }
    }
    let mut values = call.arguments.iter().flat_map(|arguments| arguments.values());
    if values.any(has_computed_host)
        || files.iter().any(|frozen| computes_a_host(&frozen.file.content))
    {
        rater.doubts.insert("A destination is computed.".into());
    }
    if !is_all_shown {
        rater.doubts.insert("The evidence is too large to be shown whole.".into());
    }
    let completeness = if !rater.gaps.is_empty() {
        Completeness::Incomplete
    } else if !rater.doubts.is_empty() {
        Completeness::Reviewable
    } else {
        Completeness::Complete
    };
    Rating {
        completeness,
        notes: rater.gaps.into_iter().chain(rater.doubts).take(MOST_NOTES).collect(),
    }
}

struct Rater<'a> {
    files: &'a [FrozenFile],
    gaps: BTreeSet<String>,
    doubts: BTreeSet<String>,
    /// The digests of the shell scripts that have been reached, and those still to be read.
    read: BTreeSet<&'a str>,
    unread: Vec<&'a FrozenFile>,
}

impl Rater<'_> {
    fn gap(&mut self, path: &str, flaw: &str) {
        self.gaps.insert(format!("The script {} {flaw}.", shorten(path, LONGEST_NAME)));
    }

    fn weigh(&mut self, origin: CodeOrigin, within: Option<&str>) {
        let place = within.map_or("The command".into(), |path| {
            format!("The script {}", shorten(path, LONGEST_NAME))
        });
        let (is_gap, flaw) = match origin {
            CodeOrigin::File { path, by_a_shell } => return self.follow(&path, by_a_shell),
            // A script's bytes are all there, and the grammar gives up on much that long ones do.
            CodeOrigin::Unparsed if within.is_some() => (false, "could not be followed".to_owned()),
            CodeOrigin::Unparsed => (true, "does not parse".to_owned()),
            CodeOrigin::Piped(interpreter) => (true, format!("pipes code into {interpreter}")),
            CodeOrigin::Computed(_) if within.is_some() => {
                (false, "works out what it runs".to_owned())
            }
            CodeOrigin::Computed(interpreter) => {
                (true, format!("hands computed code to {interpreter}"))
            }
            CodeOrigin::Substitution => (false, "has a shell substitution".to_owned()),
            CodeOrigin::Indirect(program) => (false, format!("runs something through {program}")),
        };
        let notes = if is_gap { &mut self.gaps } else { &mut self.doubts };
        notes.insert(format!("{place} {flaw}."));
    }

    fn follow(&mut self, path: &str, by_a_shell: bool) {
        let mut given =
            self.files.iter().filter(|frozen| is_same_file(path, &frozen.file.path)).peekable();
        if given.peek().is_none() {
            return self.gap(path, "is not attached");
        }
        for frozen in given {
            let first_line = frozen.file.content.lines().next().unwrap_or_default();
            let is_shell = if first_line.starts_with("#!") {
                first_line
                    .split(['/', ' '])
                    .any(|word| matches!(word, "sh" | "bash" | "dash" | "zsh" | "ksh"))
            } else {
                path.ends_with(".sh")
            };
            if (by_a_shell || is_shell) && self.read.insert(&frozen.digest) {
                self.unread.push(frozen);
            }
        }
    }
}

/// The server knows no working folder, so one path need only be the other's end.
fn is_same_file(named: &str, attached: &str) -> bool {
    fn parts(path: &str) -> Vec<&str> {
        path.rsplit('/')
            .filter(|part| !matches!(*part, "" | "."))
            .take_while(|part| !matches!(*part, ".." | "~"))
            .collect()
    }
    let named_parts = parts(named);
    let attached_parts = parts(attached);
    let ends = |short: &[&str], long: &[&str]| !short.is_empty() && long.starts_with(short);
    match (named.starts_with('/'), attached.starts_with('/')) {
        (false, true) => ends(&named_parts, &attached_parts),
        (true, false) => ends(&attached_parts, &named_parts),
        _ => named_parts == attached_parts,
    }
}

fn has_computed_host(value: &Value) -> bool {
    match value {
        Value::String(text) => computes_a_host(text),
        Value::Array(items) => items.iter().any(has_computed_host),
        Value::Object(members) => members.values().any(has_computed_host),
        _ => false,
    }
}

/// A URL whose host is a template, or is joined on.
fn computes_a_host(text: &str) -> bool {
    text.split("://").skip(1).any(|rest| {
        let mut host = rest.chars().take_while(|c| !c.is_whitespace() && !"/\"'".contains(*c));
        rest.starts_with(['"', '\'']) || host.any(|c| "${%`".contains(c))
    })
}

#[cfg(test)]
mod tests;

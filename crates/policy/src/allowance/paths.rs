//! The paths in a call's arguments. They are compared as text: Twokey cannot see links on the
//! agent's disk.

use serde_json::Value;
use twokey_core::Call;

/// An argument holds paths if a word of its name starts or ends with one of these.
const PATH_WORDS: &[&str] = &[
    "path", "file", "dir", "folder", "source", "src", "dest", "dst", "target", "location", "uri",
    "url",
];
/// Arguments that carry what is written, and say nothing of where.
const PAYLOADS: &[&str] =
    &["body", "content", "new_string", "newtext", "old_string", "oldtext", "text"];

/// The first segment of an absolute path is empty.
type Segments<'a> = Vec<&'a str>;

/// Whether the call names a path, and none outside `folder`.
pub fn are_under(call: &Call, folder: &str) -> bool {
    let folder = segments(folder).filter(|folder| !folder.is_empty());
    folder
        .zip(paths(call))
        .is_some_and(|(folder, paths)| paths.iter().all(|path| path.starts_with(&folder)))
}

pub fn common_folder(call: &Call) -> Option<String> {
    let paths = paths(call)?;
    let mut folder = paths.first()?.split_last()?.1;
    while !paths.iter().all(|path| path.starts_with(folder)) {
        folder = folder.split_last()?.1;
    }
    Some(folder.join("/")).filter(|folder| !folder.is_empty())
}

/// `None` if there are none, or if one could lead anywhere.
fn paths(call: &Call) -> Option<Vec<Segments<'_>>> {
    let arguments =
        call.arguments.as_ref().filter(|arguments| !arguments.contains_key("command"))?;
    let base = match arguments.get("cwd") {
        Some(cwd) => segments(cwd.as_str()?)?,
        None => Vec::new(),
    };
    let mut written = Vec::new();
    for (name, value) in arguments.iter().filter(|(name, _)| *name != "cwd") {
        collect(name, false, value, &mut written);
    }
    let resolve = |path| {
        let path = segments(path)?;
        Some(if path.first() == Some(&"") { path } else { [base.clone(), path].concat() })
    };
    written.into_iter().map(resolve).collect::<Option<Vec<_>>>().filter(|paths| !paths.is_empty())
}

fn collect<'a>(name: &str, is_inside_path: bool, value: &'a Value, found: &mut Vec<&'a str>) {
    let name = name.to_ascii_lowercase();
    let is_path_word = |word: &str| {
        let word = word.trim_end_matches('s');
        ["from", "to"].contains(&word)
            || PATH_WORDS.iter().any(|known| word.starts_with(known) || word.ends_with(known))
    };
    let is_path = is_inside_path || name.split(['_', '-']).any(is_path_word);
    match value {
        Value::String(_) if PAYLOADS.contains(&name.as_str()) => {}
        Value::String(text) if is_path || looks_like_a_path(text) => found.push(text),
        Value::Array(items) => items.iter().for_each(|item| collect(&name, is_path, item, found)),
        Value::Object(members) => {
            for (key, member) in members {
                found.extend(looks_like_a_path(key).then_some(key.as_str()));
                collect(key, is_path, member, found);
            }
        }
        _ => {}
    }
}

fn looks_like_a_path(text: &str) -> bool {
    let text = text.trim();
    text.starts_with(['/', '\\', '~'])
        || text.contains(['/', '\\']) && !text.contains(char::is_whitespace)
        || text.split(['/', '\\']).any(|segment| segment == "..")
}

/// `None` for what a shell, a URL parser or another system could read as a way out.
fn segments(path: &str) -> Option<Segments<'_>> {
    let is_odd = |c: char| c.is_control() || "\\$%`{:".contains(c);
    let climbs = |segment: &str| {
        segment.trim().starts_with("..")
            || segment.starts_with('.') && segment.contains(['*', '?', '['])
    };
    if path.is_empty()
        || path.starts_with('~')
        || path.trim() != path
        || path.contains(is_odd)
        || path.split('/').any(climbs)
    {
        return None;
    }
    let root = path.starts_with('/').then_some("");
    Some(
        root.into_iter()
            .chain(path.split('/').filter(|segment| !matches!(*segment, "" | ".")))
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixture::call;

    #[test]
    fn a_folder_holds_only_what_is_plainly_under_it() {
        for inside in [
            json!({"path": "/srv/app/a.rs", "content": "/etc/passwd"}),
            json!({"filePath": "/srv//app/./deep/a.rs", "line": 3}),
            json!({"paths": ["app/a", "/srv/app/b"], "cwd": "/srv"}),
            json!({"source": "/srv/app/a", "destination": "/srv/app/b"}),
        ] {
            assert!(are_under(&call(inside.clone()), "/srv/app/"), "{inside}");
        }
        for outside in [
            json!({}),
            json!({"path": "/srv/application/a"}),
            json!({"path": "/srv/app/../secrets"}),
            json!({"path": "/srv/app/..\\secrets"}),
            json!({"path": "/srv/app/%2e%2e/secrets"}),
            json!({"path": "/srv/app/.*/secrets"}),
            json!({"path": "/srv/app/$UP/secrets"}),
            json!({"path": "srv/app/a"}),
            json!({"path": "a", "cwd": "/etc"}),
            json!({"path": "/srv/app/a", "to": "b"}),
            json!({"path": "/srv/app/a", "backup": "/etc/a"}),
            json!({"path": "/srv/app/a", "more": [{"file": {"name": "b"}}]}),
            json!({"path": "/srv/app/a", "writes": {"/etc/a": "x"}}),
            json!({"path": "/srv/app/a", "command": "rm -r /"}),
        ] {
            assert!(!are_under(&call(outside.clone()), "/srv/app/"), "{outside}");
        }
    }

    #[test]
    fn the_folder_offered_holds_all_paths() {
        let folder = |arguments| common_folder(&call(arguments));
        assert_eq!(
            folder(json!({"paths": ["/srv/app/x/a", "/srv/app/b"]})).as_deref(),
            Some("/srv/app")
        );
        assert_eq!(folder(json!({"path": "docs/a.md"})).as_deref(), Some("docs"));
        assert_eq!(folder(json!({"paths": ["/srv/a", "/etc/b"]})), None);
    }
}

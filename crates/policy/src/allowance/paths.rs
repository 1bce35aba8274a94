//! The paths in a call's arguments. They are compared as text: Twokey cannot see links on the
//! agent's disk.

use serde_json::{Map, Value};
use twokey_core::{ADDED_ARGUMENT, Call};

/// An argument holds paths if its name ends with one of these, or with its plural.
const PATH_NAMES: &[&str] = &[
    "path",
    "file",
    "filename",
    "dir",
    "directory",
    "folder",
    "source",
    "src",
    "destination",
    "dest",
    "dst",
];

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
    let added = added_by_hook(call);
    let base = match arguments.get("cwd").or(added.and_then(|added| added.get("workspace"))) {
        Some(folder) => segments(folder.as_str()?)?,
        None => Vec::new(),
    };
    let mut written = Vec::new();
    let named = arguments.iter().filter(|(name, _)| names_paths(name)).map(|(_, value)| value);
    for value in named.chain(added.and_then(|added| added.get("paths"))) {
        for path in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            written.push(path.as_str()?);
        }
    }
    resolved(written, &base)
}

/// A hook knows its host's tools, and can follow links, so its list of paths must fit too.
pub fn added_by_hook(call: &Call) -> Option<&Map<String, Value>> {
    call.arguments
        .as_ref()?
        .get(ADDED_ARGUMENT)?
        .as_object()
        .filter(|added| added.contains_key("paths"))
}

fn resolved<'a>(written: Vec<&'a str>, base: &[&'a str]) -> Option<Vec<Segments<'a>>> {
    let resolve = |path| {
        let path = segments(path)?;
        Some(if path.first() == Some(&"") { path } else { [base, &path].concat() })
    };
    written.into_iter().map(resolve).collect::<Option<Vec<_>>>().filter(|paths| !paths.is_empty())
}

pub fn names_paths(argument: &str) -> bool {
    let name = argument.to_ascii_lowercase().replace(['_', '-'], "");
    PATH_NAMES.iter().any(|known| name.trim_end_matches('s').ends_with(known))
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
            json!({"path": "/srv/app/a", "newFileName": "b"}),
            json!({"path": "/srv/app/a", "files": [{"name": "b"}]}),
            json!({"path": "/srv/app/a", "command": "rm -r /"}),
            json!({"path": "/etc/a", "twokey": {"paths": ["/srv/app/a"]}}),
            json!({"path": "/srv/app/link", "twokey": {"workspace": "/srv", "paths": ["app/link", "/etc/a"]}}),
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

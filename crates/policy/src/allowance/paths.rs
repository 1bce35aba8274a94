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

/// More than an allowance's folder can have.
const MOST_SEGMENTS: usize = 4096;

/// The first segment of an absolute path is empty.
type Segments<'a> = Vec<&'a str>;

struct CallPaths<'a> {
    /// The folder that relative paths start from.
    base: Segments<'a>,
    written: Vec<Segments<'a>>,
}

/// The longest start that all of a call's paths share.
pub struct SharedPath {
    segments: Vec<String>,
    /// Whether it is the whole of the first path, and so no folder of it.
    is_whole: bool,
}

impl SharedPath {
    /// `None` if there are no paths, or if one could lead anywhere.
    pub fn of(call: &Call) -> Option<Self> {
        let CallPaths { base, written } = paths(call)?;
        let first = written.first()?;
        let first_length = if is_absolute(first) { first.len() } else { base.len() + first.len() };
        // The base is joined on once, and not for each path, since both can be long.
        let (absolute, relative): (Vec<_>, Vec<_>) =
            written.into_iter().partition(|path| is_absolute(path));
        let relative =
            relative.into_iter().reduce(shared_start).map(|start| [base, start].concat());
        let shared = absolute.into_iter().chain(relative).reduce(shared_start)?;
        Some(Self {
            is_whole: shared.len() == first_length,
            segments: shared.into_iter().take(MOST_SEGMENTS).map(str::to_owned).collect(),
        })
    }

    pub fn is_under(&self, folder: &str) -> bool {
        segments(folder).is_some_and(|folder| {
            !folder.is_empty()
                && self.segments.get(..folder.len()).is_some_and(|start| start == folder)
        })
    }

    pub fn folder(&self) -> Option<String> {
        let length = self.segments.len().checked_sub(self.is_whole.into())?;
        Some(self.segments.get(..length)?.join("/")).filter(|folder| !folder.is_empty())
    }
}

fn is_absolute(path: &[&str]) -> bool {
    path.first() == Some(&"")
}

fn shared_start<'a>(mut one: Segments<'a>, other: Segments<'a>) -> Segments<'a> {
    one.truncate(one.iter().zip(other).take_while(|(a, b)| **a == *b).count());
    one
}

fn paths(call: &Call) -> Option<CallPaths<'_>> {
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
            written.push(segments(path.as_str()?)?);
        }
    }
    Some(CallPaths { base, written })
}

/// A hook knows its host's tools, and can follow links, so its list of paths must fit too.
pub fn added_by_hook(call: &Call) -> Option<&Map<String, Value>> {
    call.arguments
        .as_ref()?
        .get(ADDED_ARGUMENT)?
        .as_object()
        .filter(|added| added.contains_key("paths"))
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
    let mut segments = Vec::new();
    if path.starts_with('/') {
        segments.push("");
    }
    segments.extend(path.split('/').filter(|segment| !matches!(*segment, "" | ".")));
    Some(segments)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixture::call;

    fn are_under(call: &Call, folder: &str) -> bool {
        SharedPath::of(call).is_some_and(|shared| shared.is_under(folder))
    }

    /// A copy of the base for each path would take 160 GB.
    #[test]
    fn a_deep_base_and_many_paths_take_no_more_than_their_size() {
        let count = 100_000;
        assert!(are_under(
            &call(json!({"cwd": "/a".repeat(count), "paths": vec!["x"; count]})),
            "/a/a"
        ));
    }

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
        let folder = |arguments| SharedPath::of(&call(arguments))?.folder();
        assert_eq!(
            folder(json!({"paths": ["/srv/app/x/a", "/srv/app/b"]})).as_deref(),
            Some("/srv/app")
        );
        assert_eq!(folder(json!({"path": "docs/a.md"})).as_deref(), Some("docs"));
        assert_eq!(folder(json!({"paths": ["/srv/a", "/etc/b"]})), None);
    }
}

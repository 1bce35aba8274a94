//! The engine's folders import each other one way. Its crate is one, so the compiler cannot tell.

use std::{fs, path::Path};

/// Each may import only from those before it.
const ROOMS: [&str; 8] =
    ["model", "store", "requests", "people", "agents", "audit", "notify", "operations"];

/// The first name of each path that starts with `crate::`, also within braces.
fn imported(source: &str) -> Vec<String> {
    let mut names = Vec::new();
    for path in source.split("crate::").skip(1) {
        let mut depth = 0;
        let mut top_level = String::new();
        for letter in path.chars() {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            if depth == 0 && !letter.is_alphanumeric() && letter != '_' {
                break;
            }
            top_level.extend((depth <= 1 && letter != '{').then_some(letter));
        }
        names.extend(
            top_level.split(',').map(|item| item.split("::").next().unwrap().trim().to_owned()),
        );
    }
    names
}

fn sources(module: &Path) -> Vec<std::path::PathBuf> {
    let children = fs::read_dir(module).into_iter().flatten().map(|entry| entry.unwrap().path());
    let modules =
        children.filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    modules
        .flat_map(|path| sources(&path.with_extension("")))
        .chain([module.with_extension("rs")])
        .collect()
}

#[test]
fn imports_run_one_way() {
    assert_eq!(imported("use crate::{A, b::{c, d}, e::F}; crate::g::h()"), ["A", "b", "e", "g"]);
    for (place, room) in ROOMS.iter().enumerate() {
        for file in sources(&Path::new("crates/engine/src").join(room)) {
            let source = fs::read_to_string(&file).unwrap();
            for name in imported(source.split("#[cfg(test)]").next().unwrap()) {
                let is_above =
                    ROOMS[place + 1..].contains(&name.as_str()) || place < 2 && name == "Engine";
                assert!(!is_above, "{} imports {name}", file.display());
            }
        }
    }
}

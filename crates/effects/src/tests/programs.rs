//! The table's own examples.

use serde_json::json;

use super::{Project, Verdict};
use crate::program::table::{Entry, SECTIONS, Section};

#[test]
fn every_example_has_the_verdict_that_its_entry_gives() {
    let project = Project::new();
    let mut mismatches = Vec::new();
    for Section { heading, text } in SECTIONS.iter() {
        let entry: Entry =
            toml::from_str(text).unwrap_or_else(|cause| panic!("{heading}: {cause}"));
        assert!(heading.starts_with('<') || !entry.examples.is_empty(), "{heading} has no example");
        for (verdict, commands) in entry.examples {
            let expected = match verdict.as_str() {
                "free" => Verdict::Free,
                "remembered" => Verdict::Remembered,
                "asks" => Verdict::Asks,
                other => panic!("{heading}: {other} is no verdict"),
            };
            mismatches.extend(commands.iter().filter_map(|command| {
                project.mismatch(expected, "Bash", &json!({"command": command}))
            }));
        }
    }
    assert!(mismatches.is_empty(), "\n{}", mismatches.join("\n"));
}

#[test]
fn every_name_has_one_entry_below_its_parent() {
    let mut seen = std::collections::BTreeSet::new();
    for name in SECTIONS.iter().flat_map(|section| section.heading.split(", ")) {
        assert!(seen.insert(name), "{name} is there twice");
        assert!(Entry::named(name).is_some(), "{name} is like an entry that is not there");
    }
    for (parent, _) in
        seen.iter().filter(|name| !name.starts_with('<')).filter_map(|name| name.rsplit_once(' '))
    {
        assert!(seen.contains(parent), "{parent} has no entry");
    }
}

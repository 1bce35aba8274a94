//! Telling a slip in a tool's name from another tool.

use serde::{Deserialize, Serialize};
use twokey_core::{Domain, Environment, ToolName, ToolPattern};

/// A grant whose tool is nearly the one that was asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NearMiss {
    pub tool: ToolPattern,
    pub domain: Domain,
    pub environment: Environment,
}

/// How many slips lie between them, if so few that one was probably meant for the other. Another
/// case, other punctuation and a missing prefix are none.
pub fn slips_between(pattern: &ToolPattern, tool: &ToolName) -> Option<usize> {
    let (pattern, tool) =
        (pattern.as_str().to_ascii_lowercase(), tool.as_str().to_ascii_lowercase());
    let is_prefixed = |long: &str, short: &str| {
        long.strip_suffix(short).is_some_and(|prefix| prefix.ends_with(['.', '_', '/', ':']))
    };
    if is_prefixed(&pattern, &tool) || is_prefixed(&tool, &pattern) {
        return Some(0);
    }
    let bare = |name: &str| name.replace(['.', '_', '-', '/', ':'], "");
    let (meant, asked) = match pattern.split_once('*') {
        None => (bare(&pattern), bare(&tool)),
        // Of a pattern such as `files.*`, only the prefix can be compared.
        Some((prefix, "")) => (bare(prefix), bare(tool.rsplit_once(prefix.chars().last()?)?.0)),
        Some(_) => return None,
    };
    let slips = strsim::osa_distance(&meant, &asked);
    (slips <= (asked.len() / 4).min(2)).then_some(slips)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_near_and_another_tool_is_not() {
        for (pattern, tool, slips) in [
            ("files.raed_file", "files.read_file", Some(1)),
            ("files.readFile", "files.read_file", Some(0)),
            ("read_file", "files.read_file", Some(0)),
            ("files.read_file", "read_file", Some(0)),
            ("file.*", "files.read_file", Some(1)),
            ("mail.*", "files.read_file", None),
            ("files.write_file", "files.read_file", None),
            ("ls", "rm", None),
            ("*", "rm", None),
        ] {
            assert_eq!(
                slips_between(&pattern.parse().unwrap(), &tool.parse().unwrap()),
                slips,
                "{pattern}"
            );
        }
    }
}

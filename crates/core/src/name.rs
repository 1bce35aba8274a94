//! Names that things are looked up by. Their alphabets are narrow, so that none can pass for
//! another and all are safe in a text column.

use serde::{Deserialize, Serialize};

macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $pattern:literal, $rule:literal, $read:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(extend("pattern" = $pattern)))]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::str::FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let read: fn(&str) -> Option<String> = $read;
                read(text).map(Self).ok_or(concat!("must be ", $rule))
            }
        }

        impl TryFrom<String> for $name {
            type Error = &'static str;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

fn is_spelled(text: &str, longest: usize, punctuation: &str) -> bool {
    (1..=longest).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

name!(
    /// A person's name for signing in. Case does not matter; it is kept in lower case.
    Username,
    "^[A-Za-z0-9_.@+-]{1,120}$",
    "1 to 120 characters long, using letters a-z, digits and _.@+-",
    |text| is_spelled(text, 120, "_.@+-").then(|| text.to_ascii_lowercase())
);

name!(
    /// A group of people. Case does not matter; it is kept in lower case.
    GroupName,
    "^[A-Za-z0-9_.-]{1,120}$",
    "1 to 120 characters long, using letters a-z, digits and _.-",
    |text| is_spelled(text, 120, "_.-").then(|| text.to_ascii_lowercase())
);

name!(
    /// The name of a template. Case does not matter; it is kept in lower case.
    TemplateName,
    "^[A-Za-z0-9_.-]{1,60}$",
    "1 to 60 characters long, using letters a-z, digits and _.-",
    |text| is_spelled(text, 60, "_.-").then(|| text.to_ascii_lowercase())
);

name!(
    /// An agent's unique name. Case does not matter; it is kept in upper case.
    AgentCode,
    "^[A-Za-z][A-Za-z0-9_]{2,119}$",
    "3 to 120 characters long, using letters A-Z, digits and _, starting with a letter",
    |text| {
        let starts_well = text.len() >= 3 && text.starts_with(|c: char| c.is_ascii_alphabetic());
        (starts_well && is_spelled(text, 120, "_")).then(|| text.to_ascii_uppercase())
    }
);

name!(
    /// The name of a tool.
    ToolName,
    "^[A-Za-z0-9_.:/-]{1,200}$",
    "1 to 200 characters long, using letters a-z, digits and _.:/-",
    |text| is_spelled(text, 200, "_.:/-").then(|| text.to_owned())
);

name!(
    /// A tool's name, in which `*` stands for any run of characters.
    ToolPattern,
    "^[A-Za-z0-9_.:/*-]{1,200}$",
    "1 to 200 characters long, using letters a-z, digits and _.:/- with * as a wildcard",
    |text| is_spelled(text, 200, "_.:/-*").then(|| text.to_owned())
);

name!(
    /// A business domain, such as `billing`: letters of any script, digits, inner spaces and `_.:/-`.
    Domain,
    "^\\S(.{0,118}\\S)?$",
    "1 to 120 characters long, using letters, digits, inner spaces and _.:/-",
    |text| {
        let plain = text.chars().all(|c| c.is_alphanumeric() || " _.:/-".contains(c));
        let fits = (1..=120).contains(&text.chars().count());
        (plain && fits && text.trim() == text).then(|| text.to_owned())
    }
);

/// The text before a pattern's first wildcard, and after its last.
struct LiteralEnds<'a> {
    prefix: &'a str,
    suffix: &'a str,
}

impl ToolPattern {
    pub fn is_exact(&self) -> bool {
        !self.0.contains('*')
    }

    pub fn matches(&self, tool: &ToolName) -> bool {
        self.matches_text(&tool.0)
    }

    pub fn matches_in_any_case(&self, tool: &str) -> bool {
        Self(self.0.to_ascii_lowercase()).matches_text(&tool.to_ascii_lowercase())
    }

    /// Whether every name that matches `other` matches this too.
    pub fn includes(&self, other: &Self) -> bool {
        self.matches_text(&other.0)
    }

    /// Whether some name matches both.
    pub fn overlaps(&self, other: &Self) -> bool {
        let Some(ours) = self.literal_ends() else { return other.matches_text(&self.0) };
        let Some(theirs) = other.literal_ends() else { return self.matches_text(&other.0) };
        (ours.prefix.starts_with(theirs.prefix) || theirs.prefix.starts_with(ours.prefix))
            && (ours.suffix.ends_with(theirs.suffix) || theirs.suffix.ends_with(ours.suffix))
    }

    /// `None` without a wildcard.
    fn literal_ends(&self) -> Option<LiteralEnds<'_>> {
        let (prefix, _) = self.0.split_once('*')?;
        let (_, suffix) = self.0.rsplit_once('*')?;
        Some(LiteralEnds { prefix, suffix })
    }

    fn matches_text(&self, tool: &str) -> bool {
        let Some((prefix, rest)) = self.0.split_once('*') else {
            return self.0 == tool;
        };
        let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
        let between = tool.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
        let Some(mut unmatched) = between else { return false };
        for part in middle.split('*') {
            let Some((_, after)) = unmatched.split_once(part) else { return false };
            unmatched = after;
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_whole_names() {
        for (pattern, tool, expected) in [
            ("files.read", "files.read", true),
            ("files.read", "files.reader", false),
            ("files.read", "Files.read", false),
            ("*", "anything", true),
            ("files.*", "files.read", true),
            ("files.*", "myfiles.read", false),
            ("*.read", "files.read.all", false),
            ("a*a", "a", false),
            ("a*b*c", "a-b-c", true),
            ("a*b*c*d", "a-c-b-d", false),
            ("a**c", "ac", true),
        ] {
            let found = pattern.parse::<ToolPattern>().unwrap().matches(&tool.parse().unwrap());
            assert_eq!(found, expected, "{pattern} against {tool}");
        }
    }

    #[test]
    fn names_fold_case_and_refuse_look_alikes() {
        assert_eq!("Admin".parse::<Username>().unwrap().as_str(), "admin");
        assert_eq!("ops_1".parse::<AgentCode>().unwrap().as_str(), "OPS_1");
        for bad in ["", "\u{430}dmin", "a\0", "a b"] {
            assert!(bad.parse::<Username>().is_err(), "{bad:?}");
            assert!(bad.parse::<ToolName>().is_err(), "{bad:?}");
        }
        assert!("1OPS".parse::<AgentCode>().is_err());
    }
}

//! A call's arguments as lines to read, as far as a budget goes, and how much is left unread.

use serde_json::{Map, Value};
use twokey_core::json::canonical;

/// How much to lay out. A call can be megabytes long, which no page should draw unasked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    pub lines: usize,
    pub characters: usize,
}

impl Budget {
    pub const FIRST: Self = Self { lines: 30, characters: 2000 };

    pub fn raised(self) -> Self {
        Self { lines: self.lines + 5000, characters: self.characters + 500_000 }
    }

    /// Returns as much of `text` as fits, and takes that off the budget.
    fn take_prefix(&mut self, text: &str) -> String {
        let mut prefix = String::new();
        for character in text.chars() {
            let lines = usize::from(character == '\n');
            if self.characters == 0 || self.lines < lines {
                break;
            }
            self.characters -= 1;
            self.lines -= lines;
            prefix.push(character);
        }
        prefix
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub depth: usize,
    pub name: Name,
    pub value: Shown,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Name {
    Key(String),
    Index(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Shown {
    /// A number, a boolean, null, or an empty list or object.
    Literal(String),
    Text {
        text: String,
        is_whole: bool,
    },
    /// The lines below, one level deeper.
    Nested,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outline {
    pub lines: Vec<Line>,
    /// Characters of names and values that did not fit. Zero only if everything is shown.
    pub unread: usize,
}

impl Outline {
    pub fn of(arguments: &Map<String, Value>, mut budget: Budget) -> Self {
        let mut outline = Self::default();
        for (key, value) in arguments {
            outline.add(0, Name::Key(key.clone()), value, &mut budget);
        }
        outline
    }

    fn add(&mut self, depth: usize, name: Name, value: &Value, budget: &mut Budget) {
        let name_length = match &name {
            Name::Key(key) => key.chars().count().max(1),
            Name::Index(_) => 1,
        };
        // Once anything is left out, so is all that follows: the gap is always at the end.
        let fits = self.unread == 0 && budget.lines > 0 && budget.characters >= name_length;
        if fits {
            budget.lines -= 1;
            budget.characters -= name_length;
        } else {
            self.unread += name_length;
        }
        let shown = match value {
            Value::String(text) => {
                let kept = if fits { budget.take_prefix(text) } else { String::new() };
                self.unread += text.chars().count() - kept.chars().count();
                Shown::Text { is_whole: kept.len() == text.len(), text: kept }
            }
            Value::Array(items) if !items.is_empty() => Shown::Nested,
            Value::Object(members) if !members.is_empty() => Shown::Nested,
            literal => Shown::Literal(canonical(literal)),
        };
        if fits {
            self.lines.push(Line { depth, name, value: shown });
        }
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.add(depth + 1, Name::Index(index), item, budget);
                }
            }
            Value::Object(members) => {
                for (key, member) in members {
                    self.add(depth + 1, Name::Key(key.clone()), member, budget);
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn whatever_is_left_out_is_counted() {
        for hiding in [
            json!({"text": format!("{}MARKER", "x".repeat(5000))}),
            json!({"text": format!("{}MARKER", "\n".repeat(200))}),
            json!({"list": vec![0; 100], "last": "MARKER"}),
            json!({"x".repeat(5000) + "MARKER": null}),
            json!({"text": "x".repeat(1996), "": {"": "MARKER"}}),
        ] {
            let first = Outline::of(hiding.as_object().unwrap(), Budget::FIRST);
            assert!(first.unread > 0 && !format!("{:?}", first.lines).contains("MARKER"));
            let raised = Outline::of(hiding.as_object().unwrap(), Budget::FIRST.raised());
            assert!(raised.unread == 0 && format!("{:?}", raised.lines).contains("MARKER"));
        }
    }

    #[test]
    fn nesting_and_types_stay_apart() {
        let arguments = json!({"a.b": "1", "a": {"b": 1}, "big": u64::MAX, "none": []});
        let lines = Outline::of(arguments.as_object().unwrap(), Budget::FIRST).lines;
        let shown: Vec<_> = lines.into_iter().map(|line| (line.depth, line.value)).collect();
        let literal = |text: &str| Shown::Literal(text.into());
        assert_eq!(
            shown,
            [
                (0, Shown::Text { text: "1".into(), is_whole: true }),
                (0, Shown::Nested),
                (1, literal("1")),
                (0, literal("18446744073709551615")),
                (0, literal("[]")),
            ]
        );
    }
}

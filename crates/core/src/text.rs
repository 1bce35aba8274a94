//! Free text and lists with stated bounds.

use std::{fmt, ops::Deref};

use serde::{Deserialize, Serialize};

/// Any Unicode, NUL included, of `MIN` to `MAX` characters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Text<const MIN: usize, const MAX: usize>(String);

/// A short name or identifier.
pub type Label = Text<1, 500>;
/// A few sentences.
pub type Prose = Text<0, 10_000>;
/// Why a change was made. It is kept in the log.
pub type Reason = Text<1, 10_000>;
/// An expression in CEL that is true or false of a call.
pub type Condition = Text<1, 2000>;

impl<const MIN: usize, const MAX: usize> TryFrom<String> for Text<MIN, MAX> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.chars().count() {
            0 if MIN > 0 => Err("must not be empty".into()),
            length if length < MIN => Err(format!("must have at least {MIN} characters")),
            length if length > MAX => Err(format!("must have at most {MAX} characters")),
            _ => Ok(Self(text)),
        }
    }
}

impl<const MIN: usize, const MAX: usize> std::str::FromStr for Text<MIN, MAX> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.to_owned().try_into()
    }
}

impl<const MIN: usize, const MAX: usize> Deref for Text<MIN, MAX> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<const MIN: usize, const MAX: usize> fmt::Display for Text<MIN, MAX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A list of `MIN` to `MAX` items.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<T>")]
pub struct Items<T, const MIN: usize, const MAX: usize>(Vec<T>);

impl<T, const MIN: usize, const MAX: usize> TryFrom<Vec<T>> for Items<T, MIN, MAX> {
    type Error = String;

    fn try_from(items: Vec<T>) -> Result<Self, String> {
        match items.len() {
            length if length < MIN => Err(format!("needs at least {MIN}")),
            length if length > MAX => Err(format!("must have at most {MAX} items")),
            _ => Ok(Self(items)),
        }
    }
}

impl<T, const MAX: usize> Items<T, 1, MAX> {
    pub fn one(item: T) -> Self {
        Self(vec![item])
    }

    /// In order and without repeats, so that equal sets are equal lists.
    pub fn distinct(mut self) -> Self
    where
        T: Ord,
    {
        self.0.sort();
        self.0.dedup();
        self
    }
}

impl<T, const MIN: usize, const MAX: usize> Deref for Items<T, MIN, MAX> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T, const MIN: usize, const MAX: usize> From<Items<T, MIN, MAX>> for Vec<T> {
    fn from(items: Items<T, MIN, MAX>) -> Self {
        items.0
    }
}

/// The first `longest` characters of `text`, with an ellipsis if that is not all.
pub fn shorten(text: &str, longest: usize) -> String {
    let mut characters = text.chars();
    let mut short: String = characters.by_ref().take(longest).collect();
    if characters.next().is_some() {
        short.push('…');
    }
    short
}

pub fn count_in_words(count: u8) -> String {
    ["no", "one", "two", "three", "four", "five"]
        .get(usize::from(count))
        .map_or(count.to_string(), |word| (*word).to_owned())
}

#[cfg(feature = "schema")]
mod schema {
    use std::borrow::Cow;

    use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

    use super::{Items, Text};

    impl<const MIN: usize, const MAX: usize> JsonSchema for Text<MIN, MAX> {
        fn inline_schema() -> bool {
            true
        }

        fn schema_name() -> Cow<'static, str> {
            format!("Text_{MIN}_{MAX}").into()
        }

        fn json_schema(_: &mut SchemaGenerator) -> Schema {
            json_schema!({"type": "string", "minLength": MIN, "maxLength": MAX})
        }
    }

    impl<T: JsonSchema, const MIN: usize, const MAX: usize> JsonSchema for Items<T, MIN, MAX> {
        fn inline_schema() -> bool {
            true
        }

        fn schema_name() -> Cow<'static, str> {
            format!("Items_{}_{MIN}_{MAX}", T::schema_name()).into()
        }

        fn json_schema(generator: &mut SchemaGenerator) -> Schema {
            let item = generator.subschema_for::<T>();
            json_schema!({"type": "array", "items": item, "minItems": MIN, "maxItems": MAX})
        }
    }
}

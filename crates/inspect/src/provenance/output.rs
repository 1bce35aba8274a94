//! What to remember of a tool's output.

use std::collections::BTreeSet;

use serde_json::Value;
use twokey_core::{Call, ValueKind};

use super::{
    document::{Cell, json_values, table_cells, yaml_scalars},
    marks::{Class, Key, Marker, Marks},
    text::{entities, words},
    values::{LONGEST_WHOLE, for_each_text, values},
};
use crate::prompt::{normalized, unescaped};

/// A field of no more words than this is a name, and its parts count too.
const LONGEST_NAME: usize = 3;

impl Key {
    /// `given` has the paths of the call's arguments that the user gave.
    pub fn output(&self, call: &Call, given: &[String], output: &Value, is_trusted: bool) -> Marks {
        let mut reader =
            Reader { marker: Marker::new(self), addresses: BTreeSet::new(), is_trusted };
        for_each_text(call, &mut |_, text, is_name| {
            if !is_name {
                reader.marker.add_said(text);
            }
        });
        reader.read(output, true);
        let Reader { mut marker, mut addresses, .. } = reader;
        if let Some(address) = addresses.pop_first().filter(|_| addresses.is_empty())
            && is_named_by_site(&address, call, given)
        {
            marker.add_exact(Class::OwnAddress, &address);
        }
        marker.finish()
    }
}

fn is_named_by_site(address: &str, call: &Call, given: &[String]) -> bool {
    let name = address.split('@').next();
    let mut links = values(call)
        .into_iter()
        .filter(|value| value.kind == ValueKind::Link && given.contains(&value.path));
    links.any(|link| link.forms.first().is_some_and(|link| words(&link.text).next() == name))
}

struct Reader<'a> {
    marker: Marker<'a>,
    addresses: BTreeSet<String>,
    is_trusted: bool,
}

impl Reader<'_> {
    /// Only a string that is all of the output, wrappers aside, is parsed. One inside a record, such as
    /// a mail's body, is somebody's text even if it looks like data.
    fn read(&mut self, value: &Value, is_outermost: bool) {
        match value {
            Value::String(text) if is_outermost => self.document(text),
            Value::String(text) => self.scalar(text, true),
            Value::Number(number) => self.scalar(&number.to_string(), true),
            Value::Array(items) => {
                for item in items {
                    self.read(
                        item,
                        is_outermost && (items.len() == 1 || item.get("type").is_some()),
                    );
                }
            }
            Value::Object(members) => {
                let is_block = members.get("type").is_some_and(|kind| kind == "text")
                    || members.contains_key("uri");
                for (name, member) in members {
                    self.scalar(name, true);
                    self.read(
                        member,
                        is_outermost && (is_wrapped(name, member) || is_block && name == "text"),
                    );
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    fn document(&mut self, text: &str) {
        // Parsing drops comments and repeated members, which a model reads all the same.
        if let Some(inner) = json_values(text) {
            self.text(text);
            for value in &inner {
                self.read(value, inner.len() == 1);
            }
            return;
        }
        let Some(cells) = yaml_scalars(text).or_else(|| table_cells(text)) else {
            return self.scalar(text, true);
        };
        self.text(text);
        for Cell { text, could_be_prose } in cells {
            self.scalar(&text, !could_be_prose);
        }
    }

    fn scalar(&mut self, text: &str, may_be_entity: bool) {
        self.text(text);
        let text = text.trim();
        if may_be_entity && is_only_entities(text) {
            self.marker.add_entities(Class::Field, text);
        }
        if text.chars().nth(LONGEST_WHOLE).is_none() {
            let lower = text.to_lowercase();
            self.marker.add_whole(Class::Field, &lower);
            if words(&lower).nth(LONGEST_NAME).is_none() {
                self.marker.add_words(Class::Field, &lower);
            }
        }
    }

    fn text(&mut self, text: &str) {
        let unescaped = unescaped(text);
        if unescaped != text {
            self.marker.add_words(Class::Loose, &normalized(text));
        }
        let loose = normalized(&unescaped);
        self.marker.add_words(Class::Loose, &loose);
        for entity in entities(&loose) {
            match entity.kind {
                ValueKind::Number | ValueKind::Link => {
                    for reading in entity.readings() {
                        self.marker.add_whole(Class::Loose, &reading);
                    }
                }
                ValueKind::Address if self.addresses.len() < 2 => {
                    _ = self.addresses.insert(entity.written.into())
                }
                _ => {}
            }
        }
        if self.is_trusted {
            self.marker.add_words(Class::Text, &unescaped.to_lowercase());
            self.marker.add_entities(Class::Text, &unescaped);
        }
    }
}

/// Such as `{"result": …}`, or MCP's `{"content": [{"type": "text", "text": …}]}`.
fn is_wrapped(name: &str, member: &Value) -> bool {
    matches!(name, "result" | "output" | "resource") || name == "content" && member.is_array()
}

/// An id, a list of addresses, or one address with its owner's name.
fn is_only_entities(text: &str) -> bool {
    let letters = |text: &str| text.chars().filter(|c| c.is_alphabetic()).count();
    if text.bytes().all(|byte| byte.is_ascii_graphic()) && text.len() <= LONGEST_WHOLE {
        return true;
    }
    let named = text.strip_suffix('>').and_then(|text| text.split_once('<'));
    let text = named
        .filter(|(name, _)| {
            name.split_whitespace().count() <= LONGEST_NAME && entities(name).next().is_none()
        })
        .map_or(text, |(_, address)| address);
    entities(text).map(|entity| letters(entity.written)).sum::<usize>() == letters(text)
}

//! Putting masks in place of secrets, in what people and models are shown.
//!
//! An agent writes the text, and could dress up anything as a secret. So only what cannot be a
//! command, a host or a recipient is ever masked.

mod cookies;
mod find;
mod harmless;
mod json;
mod named;
mod span;
#[cfg(test)]
mod tests;

use std::ops::Range;

use self::{
    find::spans_in,
    harmless::{Variables, kind_named},
    span::Span,
};

pub const MASK_START: char = '‹';

/// All are masked, but no more than these are listed.
const MOST_LISTED: usize = 100;
/// A secret shorter than this shows none of its characters.
const SHORTEST_WITH_ENDING: usize = 16;
/// A shorter secret is too likely to be an ordinary word elsewhere.
const SHORTEST_REPEATED: usize = 6;

/// Beside its arguments, the free text of a call.
const DECLARED_FIELDS: [&str; 3] = ["egress_target", "mutation_verb", "secret_scope"];

#[derive(Clone)]
pub struct FoundSecret {
    /// Empty outside JSON.
    pub path: String,
    pub kind: &'static str,
    pub mask: String,
    pub value: String,
}

pub struct Masked {
    pub text: String,
    pub secrets: Vec<FoundSecret>,
}

/// Masks a call that is written as JSON, without building its tree.
pub fn mask_call(call: &str) -> Masked {
    let variables = Variables::used_in(call);
    let mut secrets = Vec::new();
    let text = json::rewrite(call, |place, value| {
        let field = place.top_field()?;
        let (spans, length) = if field == "arguments" {
            let is_a_cookie = place.is_entry_of("cookies") && kind_named(place.name()).is_none();
            let name = if is_a_cookie { "cookie" } else { place.name() };
            (named::spans_in_argument(name, value, &variables), Length::Any)
        } else if DECLARED_FIELDS.contains(&field) {
            (spans_in(value, &variables), Length::NoLonger)
        } else {
            return None;
        };
        if spans.is_empty() {
            return None;
        }
        let first = secrets.len();
        let masked = apply(value, spans, length, &mut secrets);
        for secret in secrets.iter_mut().skip(first) {
            secret.path = place.path();
        }
        Some(masked)
    });
    Masked { text, secrets }
}

/// The result is never longer than `text`, so it keeps to the same limits. `known` are masked
/// wherever they stand, so pass them only for text that does not say what a call does.
pub fn mask_text(text: &str, known: &[FoundSecret]) -> Masked {
    let mut spans = spans_in(text, &Variables::used_in(text));
    for secret in known {
        spans.extend(
            repeats_of(&secret.value, text)
                .into_iter()
                .map(|range| Span { kind: secret.kind, range }),
        );
    }
    let mut secrets = Vec::new();
    Masked { text: apply(text, spans, Length::NoLonger, &mut secrets), secrets }
}

/// Applies [`mask_text`] to the strings of a JSON document that are under one of these names.
pub fn mask_fields(document: &str, fields: &[&str], known: &[FoundSecret]) -> String {
    json::rewrite(document, |place, value| {
        if place.is_number() || !fields.contains(&place.name()) {
            return None;
        }
        let masked = mask_text(value, known);
        (!masked.secrets.is_empty()).then_some(masked.text)
    })
}

/// For a row's text that was stored without masks. It may list arguments as `name=value`.
pub fn mask_headline(headline: &str) -> String {
    let variables = Variables::used_in(headline);
    let mut spans = spans_in(headline, &variables);
    let mut start = 0;
    for word in headline.split(' ') {
        if let Some((name, value)) = word.split_once('=') {
            let offset = start + name.len() + 1;
            for Span { kind, range } in named::spans_in_argument(name, value, &variables) {
                spans.push(Span { kind, range: offset + range.start..offset + range.end });
            }
        }
        start += word.len() + 1;
    }
    apply(headline, spans, Length::Any, &mut Vec::new())
}

/// Where `text` repeats the secret, or was cut short in the middle of it.
fn repeats_of(secret: &str, text: &str) -> Vec<Range<usize>> {
    let mut repeats = Vec::new();
    let start = secret.get(..secret.ceil_char_boundary(SHORTEST_REPEATED)).unwrap_or_default();
    let mut searched = 0;
    while start.len() >= SHORTEST_REPEATED
        && let Some(skipped) = text.get(searched..).and_then(|rest| rest.find(start))
    {
        let at = searched + skipped;
        let pairs = text.get(at..).unwrap_or_default().chars().zip(secret.chars());
        let length: usize = pairs
            .take_while(|(ours, theirs)| ours == theirs)
            .map(|(letter, _)| letter.len_utf8())
            .sum();
        searched = at + length;
        let after = text.get(searched..).unwrap_or_default();
        let is_cut = after.is_empty() || after.starts_with('…') || after.starts_with("...");
        if length == secret.len() || is_cut {
            repeats.push(at..searched);
        }
    }
    repeats
}

#[derive(Clone, Copy, PartialEq)]
enum Length {
    Any,
    NoLonger,
}

/// Of spans that overlap, the one that starts first is taken, and then the one that is listed first.
fn apply(text: &str, mut spans: Vec<Span>, length: Length, found: &mut Vec<FoundSecret>) -> String {
    spans.sort_by_key(|span| span.range.start);
    let mut masked = String::new();
    let mut done = 0;
    for Span { kind, range } in spans {
        let (Some(before), Some(value)) = (text.get(done..range.start), text.get(range.clone()))
        else {
            continue;
        };
        let mask = mask_of(kind, value, length);
        masked.push_str(before);
        masked.push_str(&mask);
        done = range.end;
        if found.len() < MOST_LISTED {
            found.push(FoundSecret { path: String::new(), kind, mask, value: value.to_owned() });
        }
    }
    masked + text.get(done..).unwrap_or_default()
}

/// It is one word, so that a masked command still splits as the real one does.
fn mask_of(kind: &str, value: &str, length: Length) -> String {
    let characters = value.chars().count();
    let mut ending = String::new();
    if characters >= SHORTEST_WITH_ENDING {
        ending.push('…');
        ending.extend(value.chars().skip(characters - 4).filter(|letter| letter.is_alphanumeric()));
    }
    for name in [kind, "secret"] {
        let mask = format!("{MASK_START}{}{ending}›", name.replace(' ', "-"));
        if length == Length::Any || mask.chars().count() <= characters {
            return mask;
        }
    }
    "•".repeat(characters)
}

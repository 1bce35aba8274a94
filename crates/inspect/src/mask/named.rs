//! Arguments whose names say that they hold a secret.

use super::{
    cookies,
    find::spans_in,
    harmless::{Variables, is_whole_secret, kind_named},
    span::Span,
};

/// A value that is all of such an argument says where a call goes, whatever it looks like.
const DESTINATIONS: [&str; 12] = [
    "to",
    "cc",
    "bcc",
    "recipient",
    "recipients",
    "host",
    "hostname",
    "server",
    "account",
    "iban",
    "program",
    "path",
];
const COMMANDS: [&str; 3] = ["command", "cmd", "script"];

pub fn spans_in_argument(name: &str, value: &str, variables: &Variables<'_>) -> Vec<Span> {
    let is_named = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    let mut spans = spans_in(value, variables);
    if is_named(&["cookie", "cookies", "set-cookie"]) {
        spans.extend(cookies::in_argument(value, variables));
    }
    if is_named(&DESTINATIONS) {
        spans.retain(|span| span.range.len() < value.trim().len());
    }
    if is_named(&COMMANDS) {
        spans.retain(|span| !starts_a_command(value.get(..span.range.start).unwrap_or_default()));
    }

    let Some(kind) = kind_named(name) else { return spans };
    let scheme = value.split_once(' ').filter(|(scheme, _)| {
        ["bearer", "basic", "token"].iter().any(|known| known.eq_ignore_ascii_case(scheme))
    });
    let secret = scheme.map_or(value, |(_, secret)| secret);
    let range = value.len() - secret.len()..value.len();
    if spans.iter().any(|span| span.range == range) || !is_whole_secret(name, secret, variables) {
        return spans;
    }
    vec![Span { kind, range }]
}

fn starts_a_command(before: &str) -> bool {
    before.trim_end_matches([' ', '\t']).ends_with([';', '|', '&', '(', '`'])
}

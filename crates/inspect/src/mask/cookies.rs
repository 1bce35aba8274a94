//! The cookies that could sign someone in.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    harmless::{Variables, is_whole_secret, looks_random},
    span::Span,
};

const CREDENTIALS: [&str; 9] =
    ["sess", "sid", "auth", "token", "csrf", "xsrf", "jwt", "login", "remember"];

struct Patterns {
    /// From `curl` to the end of its command.
    curl: Regex,
    /// Other programs mean other things by `-b`.
    curl_option: Regex,
    header: Regex,
}

static PATTERNS: LazyLock<Option<Patterns>> = LazyLock::new(|| {
    let list = r#"\\?["']?((?:[\w.-]+=[\w%+/=.~:-]*(?:; ?)?)+)"#;
    Some(Patterns {
        curl: Regex::new(r#"(?-u:\b)curl(?:[^|;&\n'"\\]|\\(?s:.)|'[^']*'|"[^"]*")*"#).ok()?,
        curl_option: Regex::new(&format!(r"(?-u)\s-[a-zA-Z]*?b *{list}")).ok()?,
        header: Regex::new(&format!(r#"(?i-u)(?:\bcookie\\?["']?: *|--cookie[ =]){list}"#)).ok()?,
    })
});

pub fn in_text(text: &str, variables: &Variables<'_>) -> Vec<Span> {
    let Some(patterns) = &*PATTERNS else {
        return vec![Span { kind: "cookie", range: 0..text.len() }];
    };
    let mut spans = Vec::new();
    let mut search = |pattern: &Regex, part: &str, start: usize| {
        for list in pattern.captures_iter(part).filter_map(|found| found.get(1)) {
            spans.extend(in_list(list.as_str(), start + list.start(), variables));
        }
    };
    for command in patterns.curl.find_iter(text) {
        search(&patterns.curl_option, command.as_str(), command.start());
        search(&patterns.header, command.as_str(), command.start());
    }
    if !variables.may_be_run() {
        search(&patterns.header, text, 0);
    }
    spans
}

/// For an argument that holds a list of cookies, or the value of one.
pub fn in_argument(value: &str, variables: &Variables<'_>) -> Vec<Span> {
    let is_a_list = value.trim_end_matches('=').contains('=');
    if is_a_list {
        in_list(value, 0, variables)
    } else if is_secret("cookie", value, variables) {
        vec![Span { kind: "cookie", range: 0..value.len() }]
    } else {
        Vec::new()
    }
}

/// For `a=1; b=2`, which stands at `start` in its text.
fn in_list(list: &str, start: usize, variables: &Variables<'_>) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut end = start;
    for (place, cookie) in list.split(';').enumerate() {
        end += cookie.len() + usize::from(place > 0);
        let Some((name, value)) = cookie.trim_start().split_once('=') else { continue };
        // To a shell, what follows a semicolon could set a variable, for `$name` or such as `PAGER`.
        let lowercase = name.to_ascii_lowercase();
        let is_credential = CREDENTIALS.iter().any(|word| lowercase.contains(word));
        let is_a_cookie = place == 0 || is_credential && !variables.has(name);
        if is_a_cookie && is_secret(name, value, variables) {
            spans.push(Span { kind: "cookie", range: end - value.len()..end });
        }
    }
    spans
}

fn is_secret(name: &str, value: &str, variables: &Variables<'_>) -> bool {
    looks_random(value) && is_whole_secret(name, value, variables)
}

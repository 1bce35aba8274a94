//! Secrets within a text, known by their form or by what stands before them.

use std::sync::LazyLock;

use leakguard::{Kind, Redactor};
use regex::{Captures, Regex};

use super::{
    cookies,
    harmless::{Variables, is_in_a_name, is_whole_secret, kind_named, looks_random, names_a_place},
    span::Span,
};

/// No text that is shorter has any of the forms below.
const SHORTEST_TEXT: usize = 8;

static LIBRARY_FORMATS: [(Kind, &str); 8] = [
    (Kind::AwsAccessKey, "AWS key"),
    (Kind::DiscordToken, "Discord token"),
    (Kind::GitHubToken, "GitHub token"),
    (Kind::GoogleApiKey, "Google key"),
    (Kind::OpenAiKey, "API key"),
    (Kind::SlackToken, "Slack token"),
    (Kind::StripeKey, "Stripe key"),
    (Kind::TelegramToken, "Telegram token"),
];

/// Those that the library lacks. It knows JWTs, but a text can make that search take quadratic time.
const OTHER_FORMATS: [(&str, &str); 9] = [
    (r"tw[kp]_[0-9a-f]{32,}|twc_[0-9a-f-]{36}\.[0-9a-f]{32,}", "Twokey token"),
    (r"gl(?:pat|dt|rt|ptt)-[\w-]{20,}", "GitLab token"),
    (r"npm_[[:alnum:]]{30,}", "npm token"),
    (r"hf_[[:alnum:]]{30,}", "Hugging Face token"),
    (r"pypi-AgE[\w-]{20,}", "PyPI token"),
    (r"SG\.[\w-]{20,}\.[\w-]{30,}", "SendGrid key"),
    (r"AGE-SECRET-KEY-1[0-9A-Z]{20,}", "private key"),
    (r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{25,}", "JWT"),
    // What is left of a token in a text that was cut short.
    (
        r"(?:gh[pousr]_|github_pat_|[rs]k_live_|xox[abprs]-|sk-|AKIA|AIza|tw[kpc]_|glpat-)[\w-]{10,}…",
        "token",
    ),
];

struct Patterns {
    library: Redactor,
    formats: Regex,
    key_header: Regex,
    key_line: Regex,
    url_password: Regex,
    /// In an option of curl, where what follows can only be a credential.
    header_option: Regex,
    password_option: Regex,
    authorization: Regex,
    /// The last part of the address is the secret. The others say where the message goes.
    webhook: Regex,
    assignment: Regex,
}

static PATTERNS: LazyLock<Option<Patterns>> = LazyLock::new(|| {
    let ascii = |pattern: &str| Regex::new(&format!("(?-u){pattern}")).ok();
    let kinds = Vec::from_iter(LIBRARY_FORMATS.iter().map(|(kind, _)| kind.clone()));
    let formats = OTHER_FORMATS.map(|(format, _)| format!("({format})")).join("|");
    Some(Patterns {
        library: Redactor::only(&kinds),
        formats: ascii(&format!(r"\b(?:{formats})"))?,
        key_header: ascii(
            r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:\s+[A-Z][\w-]+: [\w,.-]+)*",
        )?,
        // The short last line of a key is taken only with its padding, or it could be a command.
        key_line: ascii(r"^(?:\s|\\[rn])+([[:alnum:]+/]{16,}={0,2}|[[:alnum:]+/]*={1,2})")?,
        url_password: Regex::new(r#"://[^\s/:@?#\\'"]*:([^\s/@?#\\'"`$;|&<>()‹]+(?:@[^\s/@?#\\'"`$;|&<>().]+)*)@"#).ok()?,
        header_option: ascii(r#"(?i)(?:-H|--header)[ =]?["']authorization: *(?:bearer|basic|token) +([\w+/=.~-]{6,})["']"#)?,
        password_option: Regex::new(
            r#"(?:\bcurl (?:[^|;&\n]*? )??(?:-u|--user)[ =]?["']?[^\s:"']*:|(?:^|[^\\][;&|\n]) *sshpass -p ?["']?|\bmysql\w* (?:[^|;&\n]* )?-p["']?)([^\s"'`$;|&<>()\\‹]+)"#,
        )
        .ok()?,
        authorization: ascii(
            r#"(?i)(?:^bearer|\bauthorization[\\"':= ]{1,6}(?:bearer|basic|token)) +([\w+/=.~-]{8,})"#,
        )?,
        webhook: ascii(
            r"https://(?:hooks\.slack\.com/(?:services|workflows|triggers)(?:/[0-9A-Z]+){2,3}|(?:\w+\.)?discord(?:app)?\.com/api(?:/v\d+)?/webhooks/\d+)/([\w-]{20,})",
        )?,
        assignment: Regex::new(
            r#"(?i-u:(pass(?:w(?:or)?d|phrase)?|pwd|secret|token|key))["']?(=|: ?| = | )(["']?)([^\s"'`;&|<>(){},\\]{6,})"#,
        )
        .ok()?,
    })
});

/// The surest come first.
pub fn spans_in(text: &str, variables: &Variables<'_>) -> Vec<Span> {
    if text.len() < SHORTEST_TEXT {
        return Vec::new();
    }
    let Some(patterns) = &*PATTERNS else {
        return vec![Span { kind: "secret", range: 0..text.len() }];
    };
    // An escaped line break, as in printf's text, ends a word too. The copy keeps each offset.
    let mut spans = patterns.tokens(&text.replace("\\n", "  ").replace("\\t", "  "));
    for found in patterns.header_option.captures_iter(text).filter_map(|found| found.get(1)) {
        if !names_a_place(found.as_str()) {
            spans.push(Span { kind: "token", range: found.range() });
        }
    }
    for found in patterns.authorization.captures_iter(text).filter_map(|found| found.get(1)) {
        let token = found.as_str().trim_end_matches('.');
        if looks_random(token) && !names_a_place(token) {
            spans.push(Span { kind: "token", range: found.start()..found.start() + token.len() });
        }
    }
    spans.extend(
        patterns
            .assignment
            .captures_iter(text)
            .filter_map(|found| assigned(text, &found, variables)),
    );
    spans.retain(|span| !is_in_a_name(text, &span.range));

    spans.extend(cookies::in_text(text, variables));
    for found in patterns.webhook.captures_iter(text).filter_map(|found| found.get(1)) {
        spans.push(Span { kind: "webhook secret", range: found.range() });
    }
    for header in patterns.key_header.find_iter(text) {
        spans.extend(patterns.key_after(text, header.end()));
    }
    for found in patterns.url_password.captures_iter(text).filter_map(|found| found.get(1)) {
        spans.push(Span { kind: "password", range: found.range() });
    }
    for found in patterns.password_option.captures_iter(text).filter_map(|found| found.get(1)) {
        // The option could be another option's value, and what follows it an address.
        if !found.as_str().contains(['@', '/']) && !names_a_place(found.as_str()) {
            spans.push(Span { kind: "password", range: found.range() });
        }
    }
    spans
}

impl Patterns {
    fn tokens(&self, text: &str) -> Vec<Span> {
        let mut spans = Vec::new();
        for found in self.library.find(text) {
            let kind = LIBRARY_FORMATS.iter().find(|(kind, _)| *kind == found.kind);
            spans.extend(kind.map(|(_, kind)| Span { kind, range: found.start..found.end }));
        }
        for found in self.formats.captures_iter(text) {
            for (group, (_, kind)) in found.iter().skip(1).zip(OTHER_FORMATS) {
                spans.extend(group.map(|group| Span { kind, range: group.range() }));
            }
        }
        // A name such as `sk-orders-database-primary` starts like a key, but is made of words.
        spans.retain(|span| {
            let mut pieces = text.get(span.range.clone()).unwrap_or_default().split(['-', '_']);
            pieces.any(|piece| {
                piece.len() >= 16
                    || piece.len() >= 10 && piece.contains(|letter: char| !letter.is_lowercase())
            })
        });
        spans
    }

    /// The lines of base64 from `start` on. Its first and last lines stay in sight.
    fn key_after(&self, text: &str, start: usize) -> Option<Span> {
        let mut range = start..start;
        while let Some(line) =
            self.key_line.captures(text.get(range.end..)?).and_then(|found| found.get(1))
        {
            // Base64 has slashes too, and a line of it could be a program's path.
            let letters = line.as_str();
            let is_a_path = letters.contains("////")
                || letters.contains('/')
                    && letters.len() >= 16
                    && !letters.contains(char::is_uppercase);
            if is_a_path {
                break;
            }
            if range.is_empty() {
                range.start += line.start();
            }
            range.end += line.end();
        }
        (!range.is_empty()).then_some(Span { kind: "private key", range })
    }
}

/// The value in `NAME=VALUE`, `NAME: VALUE` or `--name VALUE`, if the name is a secret's.
fn assigned(text: &str, found: &Captures<'_>, variables: &Variables<'_>) -> Option<Span> {
    let up_to_name_end = text.get(..found.get(1)?.end())?;
    let mut words =
        up_to_name_end.rsplit(|letter: char| !letter.is_alphanumeric() && !"_-".contains(letter));
    let name = words.next()?;
    let kind = kind_named(name)?;
    let value = found.get(4)?;
    let secret = value.as_str();

    let is_option = name.starts_with("--");
    let is_variable = !name.contains(char::is_lowercase);
    let is_form_field = up_to_name_end.strip_suffix(name)?.ends_with(['?', '&', ';']);
    let is_quoted = !found.get(3)?.is_empty();
    let has_digit = secret.contains(char::is_numeric);
    // In code and prose, what follows such a name is mostly another name.
    let is_likely = match found.get(2)?.as_str() {
        "=" => is_option || is_variable || is_form_field || is_quoted || has_digit,
        " " => {
            name == "--password"
                || is_option && has_digit
                || secret.len() >= 32 && name.contains('_') && looks_random(secret)
        }
        _ => looks_random(secret) || kind == "password" && (is_quoted || has_digit),
    };
    (is_likely && is_whole_secret(name, secret, variables))
        .then_some(Span { kind, range: value.range() })
}

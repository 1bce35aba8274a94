//! Mail addresses as RFC 5322 allows them, with comments and white space between their parts.

use std::sync::LazyLock;

use email_address::EmailAddress;
use percent_encoding::percent_decode_str;
use regex::Regex;

/// Stands between the words of an entry. It cannot be inside one.
const GAP: char = '\n';

static HEADER_OR_LINK: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"(?im)^(?:resent-)?(?:to|b?cc):(.*(?:\n[ \t].*)*)|mailto:([^\s"'<>)]*)"#).ok()
});

/// Whether an argument of this name says whom a mail goes to.
pub fn names_recipients(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['_', '-'], "");
    ["to", "cc", "bcc", "rcpt", "replyto", "sendto", "mailto"].contains(&name.as_str())
        || ["recipient", "email", "addr", "addresse", "addre"]
            .iter()
            .any(|ending| name.trim_end_matches('s').ends_with(ending))
}

/// `None` if the text must name recipients, and the host of one cannot be worked out.
pub fn hosts(text: &str, is_recipient: bool) -> Option<Vec<String>> {
    let is_link = text.get(..7).is_some_and(|start| start.eq_ignore_ascii_case("mailto:"));
    let mut hosts = if is_recipient && !is_link {
        of_recipients(text)?
    } else {
        of_bare_list(text).unwrap_or_default()
    };
    for found in HEADER_OR_LINK.as_ref()?.captures_iter(text) {
        if let Some(header) = found.get(1) {
            hosts.extend(of_recipients(header.as_str())?);
        }
        let Some(link) = found.get(2) else { continue };
        for field in link.as_str().split(['?', '&']) {
            let (name, value) = field.split_once('=').unwrap_or(("to", field));
            if names_recipients(name) {
                hosts.extend(of_recipients(&percent_decode_str(value).decode_utf8_lossy())?);
            }
        }
    }
    Some(hosts)
}

fn of_recipients(text: &str) -> Option<Vec<String>> {
    let mut hosts = Vec::new();
    if !text.contains('@') {
        return Some(hosts);
    }
    for entry in entries(text)? {
        let is_handle = entry.text.starts_with('@') && !entry.text.contains('.');
        if is_handle || entry.is_name && entry.text.starts_with('"') && entry.text.ends_with('"') {
            continue;
        }
        // A word after an address is not skipped, since some libraries join it to the domain.
        for word in entry.text.split(GAP).skip_while(|word| !word.contains('@')) {
            let address: EmailAddress = word.parse().ok()?;
            // Relays send `a%b@c` and `b!a@c` on to `b`.
            if address.local_part().contains(['%', '!']) {
                return None;
            }
            hosts.push(host(address.domain())?);
        }
    }
    Some(hosts)
}

/// `None` unless the whole text is addresses with full domain names, so that prose and code are not.
fn of_bare_list(text: &str) -> Option<Vec<String>> {
    if !text.contains('@') {
        return None;
    }
    let mut hosts = Vec::new();
    for entry in entries(text)? {
        if entry.is_name {
            continue;
        }
        let (local, domain) = entry.text.rsplit_once('@')?;
        if local.is_empty() || entry.text.contains(GAP) {
            return None;
        }
        let host = host(domain)?;
        let is_full_name =
            host.rsplit_once('.').is_some_and(|(_, last)| last.starts_with(char::is_alphabetic));
        let is_plain = host.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        if is_full_name && is_plain || domain.starts_with('[') {
            hosts.push(host);
        }
    }
    Some(hosts)
}

fn host(domain: &str) -> Option<String> {
    let domain = match domain.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(literal) => match literal.split_once(':') {
            Some((_, version_6)) => format!("[{version_6}]"),
            None => literal.parse::<std::net::Ipv4Addr>().ok()?.to_string(),
        },
        None => domain.trim_end_matches('.').to_owned(),
    };
    Some(url::Host::parse(&domain).ok()?.to_string())
}

struct Entry {
    text: String,
    /// A person's or a group's name, which stands before an address.
    is_name: bool,
}

/// Splits a list, and drops what the address parser does not take: comments, and white space
/// around `@` and dots. `None` if a comment or a quote is not closed.
fn entries(list: &str) -> Option<Vec<Entry>> {
    let mut entries = Vec::new();
    let mut text = String::new();
    let mut follows_space = false;
    let mut characters = list.chars().chain([',']);
    while let Some(character) = characters.next() {
        match character {
            '(' => skip_comment(&mut characters)?,
            ',' | ';' | ':' | '<' | '>' if text.is_empty() => {}
            ',' | ';' | ':' | '<' | '>' => {
                let is_name = matches!(character, ':' | '<');
                entries.push(Entry { text: std::mem::take(&mut text), is_name });
            }
            _ if character.is_whitespace() => follows_space = true,
            _ => {
                let is_joined = matches!(character, '@' | '.') || text.ends_with(['@', '.']);
                if std::mem::take(&mut follows_space) && !is_joined && !text.is_empty() {
                    text.push(GAP);
                }
                text.push(character);
                match character {
                    '"' => copy_until('"', &mut characters, &mut text)?,
                    '[' => copy_until(']', &mut characters, &mut text)?,
                    _ => {}
                }
            }
        }
    }
    Some(entries)
}

fn skip_comment(characters: &mut impl Iterator<Item = char>) -> Option<()> {
    let mut depth = 1;
    while depth > 0 {
        match characters.next()? {
            '\\' => {
                characters.next();
            }
            '(' => depth += 1,
            ')' => depth -= 1,
            _ => {}
        }
    }
    Some(())
}

fn copy_until(
    end: char,
    characters: &mut impl Iterator<Item = char>,
    text: &mut String,
) -> Option<()> {
    let mut is_escaped = false;
    loop {
        let character = characters.next()?;
        text.push(if character == GAP { ' ' } else { character });
        if character == end && !is_escaped {
            return Some(());
        }
        is_escaped = character == '\\' && !is_escaped;
    }
}

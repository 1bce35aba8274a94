//! The words of a text, and the addresses, links and numbers in it.

use std::{net::Ipv4Addr, sync::LazyLock};

use regex::Regex;
use twokey_core::ValueKind;

/// Runs of letters and digits. Scripts that are written without spaces give one for each character.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let stands_alone = |c: char| matches!(c, '\u{e00}'..='\u{eff}' | '\u{2e80}'..);
    let runs = text.split(|c: char| !c.is_alphanumeric());
    runs.flat_map(move |run| run.split_inclusive(stands_alone))
        .flat_map(move |piece| match piece.char_indices().next_back() {
            Some((last, c)) if stands_alone(c) => {
                <[&str; 2]>::from(piece.split_at_checked(last).unwrap_or_default())
            }
            _ => [piece, ""],
        })
        .filter(|word| !word.is_empty())
}

/// Something that says who or where.
pub struct Entity<'a> {
    pub kind: ValueKind,
    pub written: &'a str,
}

/// `~` stands for a letter, digit or `_`, and `…` for a character of a link. Neither is of a script
/// that is written without spaces, whose text runs up to an address.
const PATTERNS: [&str; 8] = [
    r"[A-Za-z][A-Za-z0-9+]{1,15}://…+",
    r"[~.+%-]+@(?:[~-]+\.)+[~&&\p{L}]{2,}",
    // Without a scheme, a name must look like a host more than like a file or a method.
    r"(?:(?i:www)(?:\.[~-]+){2,}|(?:[~-]+\.)+(?i:com|org|net|io|example)(?:\.[~-]+)*(?-u:\b))(?:[/?:]…*)?",
    r"(?:[~-]+\.)+[A-Za-z]{2,}/…+",
    r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?-u:\b)(?:[/:]…*)?",
    // A date is matched so that it is not taken for a number.
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.]+)?",
    r"(?:\+|\(|(?-u:\b))(?:[A-Za-z]{2}[0-9]{2}[ -](?:[A-Za-z0-9]{4}[ -])?)?[0-9]{1,6}\)?(?:[ .-]\(?[0-9]{1,6}\)?){2,8}(?-u:\b)",
    r"\+?(?-u:\b)[A-Za-z]{0,8}[0-9][A-Za-z0-9]{7,}(?-u:\b)",
];
const FEWEST_DIGITS: usize = 9;
/// A link is known by this many of its parts.
const MOST_PARTS: usize = 12;

pub fn entities(text: &str) -> impl Iterator<Item = Entity<'_>> {
    static FINDER: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let unspaced = r"\x{e00}-\x{eff}\x{2e80}-\x{10ffff}";
        let pattern = PATTERNS.join("|").replace('~', &format!(r"[\w--[{unspaced}]]"));
        Regex::new(&pattern.replace('…', &format!(r#"[^\s"'<>`\\\]\[|{unspaced}]"#))).ok()
    });
    FINDER.iter().flat_map(move |finder| finder.find_iter(text)).filter_map(|found| {
        let written =
            found.as_str().trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '*', '}']);
        let is_host = written.contains('.') && written.contains(char::is_alphabetic)
            || written.parse::<Ipv4Addr>().is_ok();
        let kind = match written.matches(['@', '/', '?', ':']).next() {
            _ if is_date(written) || written.ends_with("x.png") && !written.contains('/') => {
                return None;
            }
            Some("@") => ValueKind::Address,
            Some(_) => ValueKind::Link,
            None if is_host => ValueKind::Link,
            None if count_digits(written) >= FEWEST_DIGITS => ValueKind::Number,
            None => return None,
        };
        Some(Entity { kind, written })
    })
}

pub fn is_date(text: &str) -> bool {
    static DATE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.+Z-]*)?$").ok());
    DATE.as_ref().is_some_and(|date| date.is_match(text))
}

fn count_digits(text: &str) -> usize {
    text.bytes().filter(u8::is_ascii_digit).count()
}

impl Entity<'_> {
    /// Itself without what makes no difference, and then less and less of it.
    pub fn spellings(&self) -> Vec<String> {
        let lower = self.written.to_lowercase();
        match self.kind {
            ValueKind::Link => link_spellings(&lower.replace("&amp;", "&")),
            ValueKind::Number => {
                let number = String::from_iter(words(&lower));
                // A country's code has up to three digits.
                let codes = if lower.starts_with('+') { 0..=3 } else { 0..=0 };
                let rests = codes.filter_map(|code| number.get(code..));
                rests
                    .filter(|rest| count_digits(rest) >= FEWEST_DIGITS)
                    .map(str::to_owned)
                    .collect()
            }
            ValueKind::Address | ValueKind::Value => vec![lower],
        }
    }

    /// What a text that has it may be read as. A number in groups may follow a country's code, or
    /// run on into an amount.
    pub fn readings(&self) -> Vec<String> {
        if self.kind != ValueKind::Number {
            return self.spellings();
        }
        let lower = self.written.to_lowercase();
        let mut readings = Vec::new();
        for skipped in 0..2 {
            let mut number = String::new();
            for group in words(&lower).skip(skipped) {
                number += group;
                readings.extend((count_digits(&number) >= FEWEST_DIGITS).then(|| number.clone()));
            }
        }
        readings
    }
}

fn link_spellings(link: &str) -> Vec<String> {
    let has_scheme = |(scheme, _): &(&str, &str)| !scheme.contains(['.', '/']);
    let link = link.split_once("://").filter(has_scheme).map_or(link, |(_, rest)| rest);
    let link = link
        .strip_prefix("www.")
        .unwrap_or(link)
        .split('#')
        .next()
        .unwrap_or_default()
        .trim_end_matches('/');
    let link = link.strip_suffix(".git").unwrap_or(link);
    let ends = Vec::from_iter(link.match_indices(['/', '?', '&']).take(MOST_PARTS));
    let mut spellings = vec![link];
    spellings.extend(ends.iter().rev().filter_map(|(end, _)| link.get(..*end)));
    let mut host = spellings
        .last()
        .and_then(|authority| authority.rsplit('@').next()?.split(':').next())
        .unwrap_or_default();
    spellings.push(host);
    // Data can leave in a subdomain.
    while let Some((_, parent)) = host
        .split_once('.')
        .filter(|(_, parent)| is_registered(parent) && spellings.len() < 2 * MOST_PARTS)
    {
        spellings.push(parent);
        host = parent;
    }
    spellings.dedup();
    spellings.retain(|spelling| *spelling == link || *spelling != "localhost");
    spellings.into_iter().map(str::to_owned).collect()
}

/// Unlike `com`, `co.uk` and part of an IP address.
fn is_registered(domain: &str) -> bool {
    domain.split_once('.').is_some_and(|(name, _)| name.len() > 3)
}

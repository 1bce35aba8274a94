//! The words of a text, and the addresses, links and numbers in it.

use std::sync::LazyLock;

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

const PATTERN: &str = concat!(
    r#"(?<link>[A-Za-z][A-Za-z0-9+]{1,15}://[^\s"'<>`\\\]\[|]+)"#,
    r"|(?<address>[\w.+%-]+@[\w-]+(?:\.[\w-]+)+)",
    // Without a scheme, a name must look like a host more than like a file or a method.
    r"|(?<host>(?:(?i:www)(?:\.[\w-]+){2,}|(?:[\w-]+\.)+(?i:com|org|net|io|example)(?:\.[\w-]+)*(?-u:\b))",
    r#"(?:[/?:][^\s"'<>`\\\]\[|]*)?|(?:[\w-]+\.)+[A-Za-z]{2,}/[^\s"'<>`\\\]\[|]+)"#,
    r"|(?<date>[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.]+)?)",
    r"|(?<number>(?-u:\b)(?:(?:[A-Za-z]{2}[0-9]{2}[ -](?:[A-Za-z0-9]{4}[ -])?)?[0-9]{2,6}(?:[ -][0-9]{1,6}){2,8}",
    r"|[A-Za-z]{0,8}[0-9][A-Za-z0-9]{7,})(?-u:\b))",
);

pub fn entities(text: &str) -> impl Iterator<Item = Entity<'_>> {
    static FINDER: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(PATTERN).ok());
    FINDER.iter().flat_map(move |finder| finder.find_iter(text)).filter_map(|found| {
        let written =
            found.as_str().trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '*', '}']);
        let kind = match written.find(['@', '/', '?', ':']) {
            _ if is_date(written) => return None,
            Some(at) if written.as_bytes().get(at) == Some(&b'@') => ValueKind::Address,
            _ if written.contains(['.', '/']) => ValueKind::Link,
            _ if written.bytes().filter(u8::is_ascii_digit).count() >= 8 => ValueKind::Number,
            _ => return None,
        };
        Some(Entity { kind, written })
    })
}

pub fn is_date(text: &str) -> bool {
    static DATE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.+Z-]*)?$").ok());
    DATE.as_ref().is_some_and(|date| date.is_match(text))
}

impl Entity<'_> {
    /// Itself without what makes no difference, then for a link, less and less of it.
    pub fn spellings(&self) -> Vec<String> {
        let lower = self.written.to_lowercase();
        match self.kind {
            ValueKind::Link => link_spellings(&lower),
            ValueKind::Number => vec![lower.replace([' ', '-'], "")],
            ValueKind::Address | ValueKind::Value => vec![lower],
        }
    }
}

fn link_spellings(link: &str) -> Vec<String> {
    let has_scheme = |(scheme, _): &(&str, &str)| !scheme.contains(['.', '/']);
    let link = link.split_once("://").filter(has_scheme).map_or(link, |(_, rest)| rest);
    let link = link.strip_prefix("www.").unwrap_or(link);
    let before = |ends: &[char]| {
        link.split(ends).next().unwrap_or_default().trim_end_matches('/').to_owned()
    };
    let mut spellings = vec![before(&['#']), before(&['#', '?'])];
    let authority = before(&['#', '?', '/']);
    spellings
        .extend(authority.rsplit('@').next().filter(|host| host.contains('.')).map(str::to_owned));
    spellings.dedup();
    spellings
}

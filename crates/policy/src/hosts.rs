//! The hosts that a call's arguments name in URLs and mail addresses.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde_json::{Map, Value};
use twokey_core::{Derived, shorten};

const MOST_HOSTS: usize = 1000;
/// More than any real host has.
const LONGEST_HOST: usize = 300;

/// What comes before a URL's host. Browsers forgive any number of slashes after a web scheme.
static URL_START: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?i-u)\b(?:https?|wss?|ftp):[/\\]*|://").ok());
/// Looser than any mail standard, since a missed address would pass for no address.
static MAIL_HOST: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\S@(\[[\d.:]+\]|[\w.-]+\.\p{L}[\w-]*)").ok());

/// `None` if there are too many to list.
pub fn find<'a>(
    arguments: Option<&'a Map<String, Value>>,
    also: impl Iterator<Item = &'a String>,
) -> Option<Vec<String>> {
    let mut texts: Vec<&String> = also.chain(arguments.into_iter().flat_map(Map::keys)).collect();
    let mut values: Vec<&Value> = arguments.into_iter().flat_map(Map::values).collect();
    while let Some(value) = values.pop() {
        match value {
            Value::String(text) => texts.push(text),
            Value::Array(items) => values.extend(items),
            Value::Object(members) => {
                texts.extend(members.keys());
                values.extend(members.values());
            }
            _ => {}
        }
    }

    // Compiling the patterns would take a fifth of a hook's run.
    texts.retain(|text| text.contains([':', '@']));
    if texts.is_empty() {
        return Some(Vec::new());
    }
    let (url_start, mail_host) = (URL_START.as_ref()?, MAIL_HOST.as_ref()?);
    let mut hosts = BTreeSet::new();
    for text in texts {
        // A text that is a URL as a whole may hold tabs, spaces and quotes that prose would end it at.
        let whole = url::Url::parse(text).ok();
        let in_urls = url_start.split(text).skip(1).flat_map(hosts_of_url);
        let in_addresses = mail_host
            .captures_iter(text)
            .filter_map(|found| Some(found.get(1)?.as_str().trim_matches(['[', ']'])));
        let found = in_urls.chain(in_addresses).chain(whole.iter().filter_map(url::Url::host_str));
        for host in found.filter_map(normalized) {
            hosts.insert(host);
            if hosts.len() > MOST_HOSTS {
                return None;
            }
        }
    }
    Some(hosts.into_iter().collect())
}

/// `rest` follows a `://`. Where programs disagree on which part is the host, both count.
fn hosts_of_url(rest: &str) -> impl Iterator<Item = &str> {
    let authority = rest
        .split(|c: char| c.is_ascii_whitespace() || "/?#\"<>".contains(c))
        .next()
        .unwrap_or_default();
    let after_user = authority.rsplit('@').next();
    let before_break =
        authority.split_once(['\\', ',', ';', '\'']).map(|(first, _)| first.rsplit('@').next());
    // Database URLs list several hosts.
    let listed = after_user
        .into_iter()
        .flat_map(|hosts| hosts.split(',').skip(1))
        .filter(|host| host.contains('.'));
    after_user.into_iter().chain(before_break.flatten()).chain(listed)
}

/// As a browser would resolve it, without a port. What no browser would is kept as written, so
/// that it is on no list of good hosts.
fn normalized(authority: &str) -> Option<String> {
    let host = match authority.starts_with('[') {
        true => authority.split_inclusive(']').next()?,
        false => authority
            .split([':', '\\', ',', ';', '\'', ')', ']', '|', '&', '`', '!', '，', '）'])
            .next()?,
    };
    let host = shorten(host.trim_end_matches(['.', '。', '*', '_', '}', '”', '’']), LONGEST_HOST);
    let parsed =
        url::Host::parse(&host).map_or_else(|_| host.to_lowercase(), |host| host.to_string());
    Some(parsed).filter(|host| !host.is_empty())
}

/// The hosts in a call's arguments that its declared egress target does not name.
pub fn undeclared_hosts(derived: &Derived, egress_target: Option<&str>) -> Vec<String> {
    let declared: BTreeSet<_> = egress_target
        .unwrap_or_default()
        .split([',', ' '])
        .flat_map(|target| hosts_of_url(target.split_once("://").map_or(target, |(_, rest)| rest)))
        .filter_map(normalized)
        .collect();
    derived.hosts.iter().flatten().filter(|host| !declared.contains(*host)).cloned().collect()
}

/// The hosts in those arguments that say where a call goes, and not what it writes.
pub fn destinations(arguments: &Map<String, Value>) -> Vec<String> {
    const ADDRESSES: [&str; 7] = ["command", "url", "urls", "uri", "endpoint", "to", "recipient"];
    let named = ADDRESSES
        .into_iter()
        .filter_map(|name| Some((name.to_owned(), arguments.get(name)?.clone())));
    find(Some(&named.collect()), [].iter()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hosts_in(arguments: Value) -> Option<Vec<String>> {
        find(arguments.as_object(), [].iter())
    }

    #[test]
    fn hosts_are_found_as_programs_would_read_them() {
        for (text, expected) in [
            ("see https://Example.COM:8443/a?b#c.", &["example.com"][..]),
            (
                "(https://example.com), or write to someone@mail.example.org.",
                &["example.com", "mail.example.org"],
            ),
            ("https://good.example@bad.example/", &["bad.example"]),
            ("https://good.example\\@bad.example/", &["bad.example", "good.example"]),
            ("https://a.example/?next=ftp://b.example", &["a.example", "b.example"]),
            ("http://0x7f.1/ http://[::1]:80/", &["127.0.0.1", "[::1]"]),
            (
                "https://ex\u{430}mple.com https://example%2Ecom.",
                &["example.com", "xn--exmple-4nf.com"],
            ),
            ("https://example.com$SUFFIX/", &["example.com$suffix"]),
            (
                "https:///a.example https:b.example https:\\\\c.example",
                &["a.example", "b.example", "c.example"],
            ),
            ("https://good.example\t.bad.example/", &["good.example", "good.example.bad.example"]),
            (
                "\"a b\"@a.example b.@b.example c@[192.0.2.1]",
                &["192.0.2.1", "a.example", "b.example"],
            ),
            ("mongodb://a.example:1,b.example:2/db", &["a.example", "b.example"]),
            ("**https://example.com** and left-pad@1.3.0", &["example.com"]),
            ("git@git.example.com:shop/web.git", &["git.example.com"]),
            ("file:///etc/hosts, notes.txt and @someone", &[]),
        ] {
            assert_eq!(hosts_in(json!({"a": [{"b": text}]})).unwrap(), expected, "{text}");
        }
        assert_eq!(hosts_in(json!({"https://key.example": 1})).unwrap(), ["key.example"]);
    }

    #[test]
    fn too_many_hosts_are_unknown_and_not_cut_short() {
        let many = |count| json!({"urls": (0..count).map(|n| format!("https://h{n}.example")).collect::<Vec<_>>()});
        assert_eq!(hosts_in(many(1000)).unwrap().len(), 1000);
        assert_eq!(hosts_in(many(1001)), None);
    }

    #[test]
    fn the_egress_target_may_be_a_host_a_port_or_a_url() {
        let derived =
            Derived { hosts: Some(vec!["a.example".into(), "b.example".into()]), shell: None };
        for target in ["a.example", "A.example:443", "https://a.example/path"] {
            assert_eq!(undeclared_hosts(&derived, Some(target)), ["b.example"]);
        }
    }
}

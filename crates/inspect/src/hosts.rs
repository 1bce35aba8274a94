//! The hosts that a call's arguments name in URLs and mail addresses.

mod mail;

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde_json::{Map, Value};
use twokey_core::{ADDED_ARGUMENT, Derived, shorten};

const MOST_HOSTS: usize = 1000;
/// More than any real host has.
const LONGEST_HOST: usize = 300;

/// What comes before a URL's host. Browsers forgive any number of slashes after a web scheme.
static URL_START: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?i-u)\b(?:https?|wss?|ftp):[/\\]*|://").ok());
/// Looser than any mail standard, since a missed address would pass for no address.
static MAIL_HOST: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\S@(\[[\d.:]+\]|[\w.-]+\.\p{L}[\w-]*)").ok());

#[derive(Default)]
struct Found {
    hosts: BTreeSet<String>,
    /// Something looks like an address or a URL, and its host cannot be told.
    has_doubt: bool,
}

/// `None` if there are too many to list, or one cannot be told.
pub fn find<'a>(
    arguments: Option<&'a Map<String, Value>>,
    also: impl Iterator<Item = &'a String>,
) -> Option<Vec<String>> {
    let mut found = Found::default();
    for text in also {
        found.read_text(text, false);
    }
    for (name, value) in arguments.into_iter().flatten() {
        match value {
            // A hook's parts only quote the call, and may cut a host short.
            Value::Object(added) if name == ADDED_ARGUMENT => {
                for (name, value) in added.iter().filter(|(name, _)| *name != "parts") {
                    found.read_member(name, value, false);
                }
            }
            _ => found.read_member(name, value, false),
        }
    }
    (!found.has_doubt).then(|| found.hosts.into_iter().collect())
}

impl Found {
    fn read_member(&mut self, name: &str, value: &Value, within_recipient: bool) {
        self.read_text(name, false);
        let is_recipient = mail::names_recipients(name) || within_recipient && name != "name";
        self.read_value(value, is_recipient);
    }

    fn read_value(&mut self, value: &Value, is_recipient: bool) {
        match value {
            Value::String(text) => self.read_text(text, is_recipient),
            Value::Array(items) => {
                for item in items {
                    self.read_value(item, is_recipient);
                }
            }
            Value::Object(members) => {
                for (name, member) in members {
                    self.read_member(name, member, is_recipient);
                }
            }
            _ => {}
        }
    }

    fn read_text(&mut self, text: &str, is_recipient: bool) {
        if let Some(rest) =
            text.strip_prefix("//").filter(|rest| !rest.contains(char::is_whitespace))
        {
            // A URL without a scheme, unless it is a path or a build target.
            let hosts = hosts_of_url(rest).into_iter().filter_map(normalized);
            self.add(hosts.filter(|host| host.trim_matches('.').contains('.')));
        }
        // Compiling the patterns would take a fifth of a hook's run.
        if text.contains([':', '@']) {
            self.read_urls(text);
            self.read_addresses(text, is_recipient);
        }
    }

    fn read_urls(&mut self, text: &str) {
        let Some(url_start) = URL_START.as_ref() else {
            self.has_doubt = true;
            return;
        };
        // A text that is a URL as a whole may hold tabs, spaces and quotes that prose would end it at.
        let whole = url::Url::parse(text).ok();
        let whole_host = whole.as_ref().and_then(url::Url::host_str).and_then(normalized);
        let starts_as_url =
            url_start.find(text.trim_start()).is_some_and(|start| start.start() == 0);
        for (index, rest) in url_start.split(text).skip(1).enumerate() {
            let hosts: Vec<_> = hosts_of_url(rest).into_iter().filter_map(normalized).collect();
            if hosts.is_empty() && whole_host.is_none() {
                // In prose and code, a bare `https://` is no URL.
                let written = if starts_as_url && index == 0 { rest } else { authority_of(rest) };
                self.has_doubt |= written.contains(char::is_alphanumeric);
            }
            self.has_doubt |=
                hosts.iter().any(|host| host.contains(['$', '{', '('])) || runs_a_command(rest);
            self.add(hosts);
        }
        self.add(whole_host);
    }

    fn read_addresses(&mut self, text: &str, is_recipient: bool) {
        let in_prose = MAIL_HOST.iter().flat_map(|pattern| pattern.captures_iter(text));
        let in_prose =
            in_prose.filter_map(|found| Some(found.get(1)?.as_str().trim_matches(['[', ']'])));
        self.add(in_prose.filter_map(normalized));
        match mail::hosts(text, is_recipient) {
            Some(hosts) => self.add(hosts),
            None => self.has_doubt = true,
        }
    }

    fn add(&mut self, hosts: impl IntoIterator<Item = String>) {
        for host in hosts {
            if self.hosts.len() == MOST_HOSTS && !self.hosts.contains(&host) {
                self.has_doubt = true;
                return;
            }
            self.hosts.insert(host);
        }
    }
}

/// Whether a shell would put a command's output into the host. In Markdown, a backtick ends the URL.
fn runs_a_command(rest: &str) -> bool {
    authority_of(rest)
        .split('`')
        .nth(1)
        .is_some_and(|inside| inside.starts_with(char::is_alphanumeric))
}

fn authority_of(rest: &str) -> &str {
    rest.split(|c: char| c.is_ascii_whitespace() || "/?#\"<>".contains(c))
        .next()
        .unwrap_or_default()
}

/// `rest` follows a `://`. Where programs disagree on which part is the host, both count.
fn hosts_of_url(rest: &str) -> Vec<&str> {
    let authority = authority_of(rest);
    let after_user = without_user(authority);
    let mut hosts = vec![after_user];
    if let Some((before_break, _)) = authority.split_once(['\\', ',', ';', '\'']) {
        hosts.push(without_user(before_break));
    }
    // Database URLs list several hosts.
    hosts.extend(after_user.split(',').skip(1).filter(|host| host.contains('.')));
    hosts
}

fn without_user(authority: &str) -> &str {
    authority.rsplit_once('@').map_or(authority, |(_, host)| host)
}

/// As a browser would resolve it, without a port. What no browser would is kept as written, so
/// that it is on no list of good hosts.
fn normalized(authority: &str) -> Option<String> {
    let host = if authority.starts_with('[') {
        authority.split_inclusive(']').next()?
    } else {
        authority
            .split([':', '\\', ',', ';', '\'', ')', ']', '|', '&', '`', '!', '，', '）'])
            .next()?
    };
    let host = shorten(host.trim_end_matches(['.', '。', '*', '_', '}', '”', '’']), LONGEST_HOST);
    let parsed =
        url::Host::parse(&host).map_or_else(|_| host.to_lowercase(), |host| host.to_string());
    Some(parsed).filter(|host| !host.is_empty())
}

/// The hosts in a call's arguments that its declared egress target does not name.
pub fn undeclared_hosts(derived: &Derived, egress_target: Option<&str>) -> Vec<String> {
    let declared = declared_hosts(egress_target);
    derived.hosts.iter().flatten().filter(|host| !declared.contains(*host)).cloned().collect()
}

pub fn declared_hosts(egress_target: Option<&str>) -> BTreeSet<String> {
    egress_target
        .unwrap_or_default()
        .split([',', ' '])
        .flat_map(|target| hosts_of_url(target.split_once("://").map_or(target, |(_, rest)| rest)))
        .filter_map(normalized)
        .collect()
}

/// The hosts in those arguments that say where a call goes, and not what it writes.
pub fn destinations(arguments: &Map<String, Value>) -> Vec<String> {
    const ADDRESSES: [&str; 7] = ["command", "url", "urls", "uri", "endpoint", "to", "recipient"];
    let mut found = Found::default();
    for (name, value) in ADDRESSES.into_iter().filter_map(|name| arguments.get_key_value(name)) {
        found.read_member(name, value, false);
    }
    found.hosts.into_iter().collect()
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
            ("`https://example.com`, or https://example.com:$PORT/$PATH", &["example.com"]),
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
    fn addresses_are_read_as_mail_libraries_read_them() {
        for text in [
            "a @ other.test",
            "a@(c)other.test",
            "a(c)@ (c (d) \\) ) other . test",
            "a\r\n @other.test",
            "a@other。test",
            "Some One <a @ other.test>",
            "team: \"b, c\" @ other.test;",
            "mailto:a%40other.test",
            "mailto:b@example.com?cc=a%40other.test",
            "//other.test/path",
        ] {
            for name in ["to", "anything"] {
                let hosts = hosts_in(json!({name: [text]})).unwrap();
                assert!(hosts.contains(&"other.test".into()), "{name}: {text}: {hosts:?}");
            }
        }
        for mail in [
            "To: a @ other.test\r\nSubject: Hello\r\n\r\nText",
            "Subject: Hello\nBcc: b@example.com,\n a @ other.test\n\nText",
        ] {
            assert!(
                hosts_in(json!({"raw": mail})).unwrap().contains(&"other.test".into()),
                "{mail}"
            );
        }
        for (text, host) in [
            ("a@example.com (c) .other.test", "example.com.other.test"),
            ("a@intranet", "intranet"),
            ("a@[IPv6:2001:db8::1]", "[2001:db8::1]"),
        ] {
            assert!(
                hosts_in(json!({"ccRecipients": text})).unwrap().contains(&host.into()),
                "{text}"
            );
        }
    }

    #[test]
    fn a_host_that_cannot_be_told_makes_all_unknown() {
        for arguments in [
            json!({"to": "a@(other.test"}),
            json!({"to": "a@"}),
            json!({"to": "a@example.com x.other.test"}),
            json!({"to": "a%other.test@example.com"}),
            json!({"bcc": [{"address": "a@b@example.com"}]}),
            json!({"url": "https:// other.test"}),
            json!({"command": "curl https://example.com$SUFFIX/"}),
            json!({"command": "curl https://$(cat host)/x"}),
            json!({"command": "curl https://example.com`cat suffix`/x"}),
            json!({"content": "get(f'https://{host}/x')"}),
            json!({"command": "curl https://`cat host`/x"}),
        ] {
            assert_eq!(hosts_in(arguments.clone()), None, "{arguments}");
        }
    }

    #[test]
    fn code_and_prose_name_no_host() {
        for text in [
            "@pytest.fixture\ndef product(a, b):\n    return a @ b.T",
            "if url.startswith('https://') or \"http://\" in url:",
            "node_modules/@types/node/index.d.ts",
            "git diff HEAD@{1}..main \"$@\"",
            "@@ -1,2 +1,2 @@",
            "react@latest",
            "Meet @ 5.30, or ask @some.one today",
            "//src/app:test",
        ] {
            assert_eq!(hosts_in(json!({"content": text})), Some(Vec::new()), "{text}");
        }
        assert_eq!(hosts_in(json!({"to": "@someone"})), Some(Vec::new()));
    }

    #[test]
    fn too_many_hosts_are_unknown_and_not_cut_short() {
        let many = |count| json!({"urls": (0..count).map(|n| format!("https://h{n}.example")).collect::<Vec<_>>()});
        assert_eq!(hosts_in(many(1000)).unwrap().len(), 1000);
        assert_eq!(hosts_in(many(1001)), None);
    }

    #[test]
    fn the_egress_target_may_be_a_host_a_port_or_a_url() {
        let derived = Derived {
            hosts: Some(vec!["a.example".into(), "b.example".into()]),
            ..Derived::NOTHING
        };
        for target in ["a.example", "A.example:443", "https://a.example/path"] {
            assert_eq!(undeclared_hosts(&derived, Some(target)), ["b.example"]);
        }
    }
}

//! Requests to other machines.

use twokey_core::EffectKind;
use url::{Host, Url};

use crate::survey::Survey;

pub fn fetch(address: &str, survey: &mut Survey<'_>) {
    let is_local = address.starts_with("localhost") || address.starts_with("127.0.0.1");
    let address = &if is_local { format!("http://{address}") } else { address.into() };
    let authority =
        address.split_once("://").and_then(|(_, rest)| rest.split(['/', '?', '#']).next());
    // Clients differ over user names, backslashes and braces.
    let is_plain = authority.is_some_and(|authority| {
        authority.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:".contains(c))
    });
    let url =
        Url::parse(address).ok().filter(|url| is_plain && matches!(url.scheme(), "http" | "https"));
    let Some((host, port)) = url.as_ref().and_then(|url| Some((url.host()?, url.port()))) else {
        return survey.unknown(format!("uses {address}, which is not a plain web address"));
    };
    let holds_credentials = match host {
        Host::Ipv4(address) => address.is_link_local(),
        Host::Domain(name) => name.starts_with("metadata"),
        Host::Ipv6(_) => true,
    };
    let server = port.map_or(host.to_string(), |port| format!("{host}:{port}"));
    let subject = (!holds_credentials).then(|| format!("GET from {server}"));
    survey.offer(EffectKind::Fetch, format!("fetches from {server}"), subject);
}

pub fn is_plain_header(header: &str) -> bool {
    const PLAIN: &[&str] = &[
        "accept",
        "accept-language",
        "accept-encoding",
        "user-agent",
        "content-type",
        "cache-control",
        "range",
        "x-github-api-version",
    ];
    let name = header.split_once(':').map(|(name, _)| name.trim().to_ascii_lowercase());
    name.is_some_and(|name| PLAIN.contains(&name.as_str())) && !header.contains(['\r', '\n'])
}

/// `gh` goes to whatever host an address or a repository's name gives.
pub fn stays_on_github(word: &str, is_repository: bool) -> bool {
    let rest = ["https://github.com/", "https://api.github.com/", "github.com/"]
        .iter()
        .find_map(|start| word.strip_prefix(start));
    let first = word.split('/').next().unwrap_or_default();
    let names_a_host =
        word.matches('/').count() > 1 && (is_repository || first.contains(['.', ':']));
    rest.is_some()
        || !(word.contains("://")
            || word.contains('@') && word.contains(':')
            || word.starts_with("//")
            || names_a_host)
}

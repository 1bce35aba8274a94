//! Checking a destination as an admin has typed it, without connecting.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use lettre::message::Mailbox;
use twokey_core::{ChannelKind, Destination, MailSecurity, MailServer, Problem, Secret};
use url::{Host, Url};

use super::address::is_refused;

pub struct Checked {
    pub destination: Destination,
    pub kind: ChannelKind,
    /// As much of it as may be shown.
    pub target: String,
    pub made_secret: Option<Secret>,
}

pub fn check(mut destination: Destination) -> Result<Checked, Problem> {
    let mut made_secret = None;
    let (kind, target) = match &mut destination {
        Destination::Webhook { url, secret } => {
            if secret.is_none() {
                made_secret = Some(new_signing_secret());
                secret.clone_from(&made_secret);
            }
            (ChannelKind::Webhook, check_webhook(url, secret.as_ref()))
        }
        Destination::Slack { url } => (ChannelKind::Slack, origin(url)),
        Destination::Ntfy { url, topic, token } => {
            (ChannelKind::Ntfy, check_ntfy(url, topic, token.as_ref()))
        }
        Destination::Email(server) => (ChannelKind::Email, check_mail(server)),
    };
    Ok(Checked {
        target: target.map_err(|problem| problem.within(kind.as_str()))?,
        destination,
        kind,
        made_secret,
    })
}

fn new_signing_secret() -> Secret {
    Secret(format!("whsec_{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>())))
}

pub fn signing_key(secret: &Secret) -> Option<Vec<u8>> {
    BASE64_STANDARD
        .decode(secret.0.trim().strip_prefix("whsec_")?)
        .ok()
        .filter(|key| (24..=64).contains(&key.len()))
}

pub fn origin(url: &Secret) -> Result<String, Problem> {
    let url = Url::parse(&url.0)
        .ok()
        .filter(|parsed| matches!(parsed.scheme(), "http" | "https") && url.0.len() <= 4000);
    let url = url.ok_or_else(|| {
        Problem::invalid("url", "must be a URL that starts with https:// or http://")
    })?;
    if let Some(host) = url.host() {
        require_permitted(&host, "url")?;
    }
    Ok(url.origin().ascii_serialization())
}

fn require_permitted<T>(host: &Host<T>, field: &str) -> Result<(), Problem> {
    let is_barred = match host {
        Host::Ipv4(address) => is_refused((*address).into()),
        Host::Ipv6(address) => is_refused((*address).into()),
        Host::Domain(_) => false,
    };
    if is_barred {
        Err(Problem::invalid(field, "must not be a link-local, multicast or unspecified address"))
    } else {
        Ok(())
    }
}

fn check_webhook(url: &Secret, secret: Option<&Secret>) -> Result<String, Problem> {
    if secret.and_then(signing_key).is_none() {
        let rule = "must be whsec_ followed by 24 to 64 bytes in base64";
        return Err(Problem::invalid("secret", rule));
    }
    origin(url)
}

fn check_ntfy(url: &Secret, topic: &Secret, token: Option<&Secret>) -> Result<String, Problem> {
    if !(1..=64).contains(&topic.0.len())
        || !topic.0.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    {
        return Err(Problem::invalid("topic", "must be 1 to 64 letters, digits, - and _"));
    }
    // ntfy would publish our JSON as the message's text.
    if Url::parse(&url.0).is_ok_and(|url| url.path().trim_matches('/') == topic.0) {
        return Err(Problem::invalid("url", "must be the server's, without the topic"));
    }
    if token.is_some_and(|token| !token.0.chars().all(|c| c.is_ascii_graphic())) {
        return Err(Problem::invalid("token", "must have no spaces or special characters"));
    }
    origin(url)
}

fn check_mail(server: &MailServer) -> Result<String, Problem> {
    let host = Host::parse(&server.host).map_err(|_| {
        Problem::invalid("host", "must be a host name or an address, without a port")
    })?;
    require_permitted(&host, "host")?;
    let address = |text: &str, field| {
        text.parse::<Mailbox>()
            .map_err(|_| Problem::invalid(field, "must look like name@example.com"))
    };
    address(&server.from, "from")?;
    let to: Vec<_> = server
        .to
        .iter()
        .map(|to| Ok(address(to, "to")?.email.to_string()))
        .collect::<Result<_, Problem>>()?;
    let is_local = matches!(&*server.host, "localhost" | "127.0.0.1" | "[::1]");
    match (&server.username, &server.password) {
        (Some(_), None) => Err(Problem::invalid("password", "is required with a username")),
        (None, Some(_)) => Err(Problem::invalid("username", "is required with a password")),
        (Some(_), _) if server.security == Some(MailSecurity::None) && !is_local => {
            Err(Problem::invalid("security", "must be starttls or tls where a password is sent"))
        }
        _ => Ok(format!("{} through {host}", to.join(", "))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_local_address_is_refused_however_it_is_spelled() {
        for host in [
            "169.254.1.1",
            "2851995905",
            "0xa9fe0101",
            "169.254.257",
            "[fe80::1]",
            "[::ffff:a9fe:101]",
        ] {
            let refusal = check(Destination::Slack { url: Secret(format!("http://{host}/hook")) })
                .err()
                .unwrap();
            assert_eq!(refusal.field.as_deref(), Some("slack.url"), "{host}");
            assert!(refusal.message.contains("link-local"), "{host}");
        }
        let checked = check(Destination::Slack {
            url: Secret("https://a:b@hooks.example.com/secret".into()),
        });
        assert_eq!(checked.ok().unwrap().target, "https://hooks.example.com");
    }
}

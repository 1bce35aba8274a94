//! HTTP to other servers.

use std::{error::Error, time::Duration};

pub fn is_loopback(url: &url::Url) -> bool {
    match url.host() {
        Some(url::Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// A client that follows no redirect.
pub fn http_for(url: &url::Url) -> reqwest::ClientBuilder {
    // Fails only if a provider is in place already.
    #[allow(deprecated, reason = "sqlx brings ring already, and a second provider is a long build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let http = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(10));
    let is_local = is_loopback(url);
    let http = if is_local { http.no_proxy() } else { http };
    // Reading the system's certificates would take longer than all the rest of a hook's run.
    if is_local && url.scheme() == "http" { http.tls_certs_only([]) } else { http }
}

/// `None` if it has more than `most` bytes.
pub async fn body_of(
    mut answer: reqwest::Response,
    most: usize,
) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = answer.chunk().await? {
        body.extend(chunk);
        if body.len() > most {
            return Ok(None);
        }
    }
    Ok(Some(body))
}

/// The innermost cause. It leaves out the URL, which can be a secret.
pub fn cause_of(failure: reqwest::Error) -> String {
    let failure = failure.without_url();
    let causes = std::iter::successors(Some(&failure as &dyn Error), |cause| (*cause).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

//! Webhooks, Slack and ntfy.

use std::net::SocketAddr;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{StatusCode, header};
use serde_json::{Value, json};
use sha2::Sha256;
use twokey_core::{Secret, Time};
use url::Url;

use super::{Failure, address::resolve, destination::signing_key, message::Message};

/// ntfy turns a longer one into an attachment.
const LONGEST_NTFY_MESSAGE: usize = 4000;

/// As Standard Webhooks has it.
pub async fn webhook(
    url: &Secret,
    secret: Option<&Secret>,
    message: &Message,
    now: Time,
) -> Result<(), Failure> {
    let data = match (&message.checkpoint, message.notices.as_slice()) {
        (Some(checkpoint), _) => json!(checkpoint),
        _ if !message.events.is_empty() => json!({"events": message.events}),
        (None, [notice]) if message.about != super::DIGEST => json!(notice),
        (None, notices) => json!({"title": message.title, "url": message.url, "notices": notices}),
    };
    let body = json!({"type": message.about, "timestamp": message.at, "data": data}).to_string();
    let id = message.id.to_string();
    let timestamp = now.timestamp().to_string();
    let signer =
        secret.and_then(signing_key).and_then(|key| Hmac::<Sha256>::new_from_slice(&key).ok());
    let signature = signer
        .ok_or("The signing secret is unusable.")?
        .chain_update(format!("{id}.{timestamp}.{body}"))
        .finalize();
    let signature = format!("v1,{}", BASE64_STANDARD.encode(signature.into_bytes()));
    post(
        url,
        vec![
            ("webhook-id", id),
            ("webhook-timestamp", timestamp),
            ("webhook-signature", signature),
        ],
        body,
    )
    .await
}

pub async fn slack(url: &Secret, message: &Message) -> Result<(), Failure> {
    let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let plain = |text: &str| json!({"type": "section", "text": {"type": "plain_text", "text": escaped(text), "emoji": false}});
    let link = |url: &str| json!({"type": "context", "elements": [{"type": "mrkdwn", "text": format!("<{url}|Open in Twokey>"), "verbatim": true}]});
    let mut blocks = Vec::<Value>::new();
    let is_single = message.notices.len() == 1;
    if !is_single {
        blocks.push(plain(&message.title));
    }
    for notice in message.listed() {
        let text = match notice.quote() {
            Some(quote) => format!("{}\n{quote}", notice.title),
            None => notice.title.clone(),
        };
        blocks.push(plain(&text));
        blocks.push(link(&notice.url));
    }
    if let Some(line) = message.unlisted_line() {
        blocks.push(plain(&line));
    }
    if !is_single {
        blocks.push(link(&message.url));
    }
    let body = json!({"text": escaped(&message.title), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false, "blocks": blocks});
    post(url, Vec::new(), body.to_string()).await
}

pub async fn ntfy(
    url: &Secret,
    topic: &Secret,
    token: Option<&Secret>,
    message: &Message,
) -> Result<(), Failure> {
    let mut text = message.text();
    text.truncate(text.floor_char_boundary(LONGEST_NTFY_MESSAGE));
    let priority = if message.is_urgent() { 4 } else { 3 };
    let body = json!({"topic": topic, "title": message.title, "message": text, "click": message.url, "priority": priority, "markdown": false});
    let mut headers = Vec::new();
    if let Some(token) = token {
        headers.push(("authorization", format!("Bearer {}", token.0)));
    }
    post(url, headers, body.to_string()).await
}

async fn post(url: &Secret, mut headers: Vec<(&str, String)>, body: String) -> Result<(), Failure> {
    let url = Url::parse(&url.0).map_err(|_| "The URL is unusable.")?;
    let addresses = addresses_of(&url).await?;
    headers.push(("content-type", "application/json".into()));
    post_to(url, &addresses, headers, body.into_bytes()).await
}

pub async fn addresses_of(url: &Url) -> Result<Vec<SocketAddr>, Failure> {
    resolve(url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())
        .await
}

pub async fn post_to(
    url: Url,
    addresses: &[SocketAddr],
    headers: Vec<(&str, String)>,
    body: Vec<u8>,
) -> Result<(), Failure> {
    let host = url.host_str().unwrap_or_default();
    let unreachable = |failure| {
        format!("The destination could not be reached: {}.", twokey_outbound::cause_of(failure))
    };
    // A proxy would look the name up again, unchecked.
    let http = twokey_outbound::http_for(&url)
        .no_proxy()
        .resolve_to_addrs(host, addresses)
        .build()
        .map_err(unreachable)?;
    let mut request = http.post(url).header(header::USER_AGENT, "Twokey").body(body);
    for (name, value) in headers {
        request = request.header(name, value);
    }
    let answer = request.send().await.map_err(unreachable)?;
    let status = answer.status();
    let suffix = match status {
        _ if status.is_success() => return Ok(()),
        _ if status.is_redirection() => " Redirects are not followed.",
        StatusCode::GONE => " It wants no more messages.",
        _ => "",
    };
    Err(Failure {
        cause: format!("The destination answered {status}.{suffix}"),
        retry_after: answer
            .headers()
            .get(header::RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok()),
        is_about_message: matches!(status.as_u16(), 400 | 413 | 422),
        is_final: status == StatusCode::GONE,
        is_partial: false,
        status: Some(status.as_u16()),
    })
}

//! One message to one push service: encrypted as RFC 8291 has it, and signed as RFC 8292 does.

use std::net::IpAddr;

use base64::{Engine as _, prelude::BASE64_URL_SAFE_NO_PAD};
use p256::ecdsa::{Signature, SigningKey, signature::Signer};
use serde_json::json;
use twokey_core::{Problem, PushSubscription, Secret, Time};
use url::{Host, Url};
use web_push_native::{Auth, p256::PublicKey};

use super::PushMessage;
use crate::{
    Settings, StoreError,
    model::{push::StoredPushDevice, seal::Sealed},
    notify::{Failure, address::is_public, destination, post},
};

const SIGNATURE_LASTS_SECONDS: i64 = 3600;

struct Receiver {
    url: Url,
    key: PublicKey,
    auth: Auth,
}

/// The same on every replica, and after every start.
fn signing_key(settings: &Settings) -> Result<SigningKey, StoreError> {
    let bytes = hex::decode(settings.credential_secret.derive("web push")).unwrap_or_default();
    SigningKey::from_slice(&bytes).map_err(|_| StoreError::Corrupt("push key"))
}

pub fn public_key(settings: &Settings) -> Result<Vec<u8>, StoreError> {
    Ok(signing_key(settings)?.verifying_key().to_sec1_point(false).as_bytes().to_vec())
}

/// Anyone can name an endpoint, so it must not lead into the server's own network, unless the
/// console can only be opened on the server's own machine.
fn may_reach(address: IpAddr, settings: &Settings) -> bool {
    is_public(address)
        || address.is_loopback() && twokey_outbound::is_loopback(&settings.public_url)
}

pub fn check(subscription: &PushSubscription, settings: &Settings) -> Result<(), Problem> {
    receiver(subscription, settings).map(drop)
}

fn permitted_url(endpoint: &Secret, public_url: &Url) -> Result<Url, Problem> {
    destination::origin(endpoint)
        .map_err(|problem| Problem::invalid("endpoint", problem.rule().unwrap_or_default()))?;
    let refused = || {
        Problem::invalid("endpoint", "must be the https address of a push service on the internet")
    };
    let url = Url::parse(&endpoint.0).map_err(|_| refused())?;
    let is_permitted = match url.host().ok_or_else(refused)? {
        _ if twokey_outbound::is_loopback(&url) => twokey_outbound::is_loopback(public_url),
        _ if url.scheme() != "https" => false,
        Host::Ipv4(address) => is_public(address.into()),
        Host::Ipv6(address) => is_public(address.into()),
        Host::Domain(_) => true,
    };
    if is_permitted { Ok(url) } else { Err(refused()) }
}

fn receiver(subscription: &PushSubscription, settings: &Settings) -> Result<Receiver, Problem> {
    let url = permitted_url(&subscription.endpoint, &settings.public_url)?;
    let decoded = |text: &Secret| {
        BASE64_URL_SAFE_NO_PAD.decode(text.0.trim_end_matches('=')).unwrap_or_default()
    };
    let key = PublicKey::from_sec1_bytes(&decoded(&subscription.keys.p256dh))
        .map_err(|_| Problem::invalid("keys.p256dh", "must be a P-256 public key in base64url"))?;
    let auth = <[u8; 16]>::try_from(decoded(&subscription.keys.auth))
        .map_err(|_| Problem::invalid("keys.auth", "must be 16 bytes in base64url"))?;
    Ok(Receiver { url, key, auth: auth.into() })
}

fn authorization(service: &Url, settings: &Settings, now: Time) -> Result<String, StoreError> {
    let claims = json!({
        "aud": service.origin().ascii_serialization(),
        "exp": now.timestamp() + SIGNATURE_LASTS_SECONDS,
        // Push services take only https and mailto here.
        "sub": format!("https://{}", settings.public_url.host_str().unwrap_or_default()),
    });
    let parts = [json!({"typ": "JWT", "alg": "ES256"}), claims];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature: Signature = signing_key(settings)?.sign(signed.as_bytes());
    let signature = BASE64_URL_SAFE_NO_PAD.encode(signature.to_bytes());
    Ok(format!(
        "vapid t={signed}.{signature}, k={}",
        BASE64_URL_SAFE_NO_PAD.encode(public_key(settings)?)
    ))
}

pub async fn send(
    stored: &StoredPushDevice,
    message: &PushMessage,
    settings: &Settings,
    now: Time,
) -> Result<(), Failure> {
    let subscription = PushSubscription::unseal(&stored.subscription, settings)
        .ok_or("The server's credential secret has changed. Turn push off and on again.")?;
    let Receiver { url, key, auth } =
        receiver(&subscription, settings).map_err(|problem| problem.message)?;
    let addresses = post::addresses_of(&url).await?;
    if !addresses.iter().all(|address| may_reach(address.ip(), settings)) {
        return Err("The push service's host has a private address.".into());
    }
    let body = web_push_native::encrypt(json!(message).to_string().into_bytes(), &key, &auth)
        .map_err(|cause| format!("The message could not be encrypted: {cause}."))?;
    let headers = vec![
        ("authorization", authorization(&url, settings, now).map_err(|cause| cause.to_string())?),
        ("content-encoding", "aes128gcm".into()),
        ("content-type", "application/octet-stream".into()),
        ("ttl", (message.expires_at - now).num_seconds().clamp(0, 86_400).to_string()),
        ("urgency", "high".into()),
        // A device that was away then gets only the latest.
        ("topic", "twokeyqueue0".into()),
    ];
    post::post_to(url, &addresses, headers, body).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_leads_only_to_the_internet_over_https() {
        let is_permitted = |public_url: &str, endpoint: &str| {
            permitted_url(&Secret(endpoint.into()), &public_url.parse().unwrap()).is_ok()
        };
        let shared = "https://twokey.example.com";
        assert!(is_permitted(shared, "https://push.example.net/a"));
        for endpoint in [
            "http://push.example.net/a",
            "https://127.0.0.1/a",
            "https://localhost/a",
            "https://10.0.0.1/a",
            "https://100.64.0.1/a",
            "https://169.254.0.1/a",
            "https://[fd00::1]/a",
            "https://[::ffff:192.168.0.1]/a",
            "https://[64:ff9b::a00:1]/a",
        ] {
            assert!(!is_permitted(shared, endpoint), "{endpoint}");
        }
        assert!(is_permitted("http://localhost:7420", "http://127.0.0.1:9000/a"));
        assert!(!is_permitted("http://localhost:7420", "https://10.0.0.1/a"));
    }
}

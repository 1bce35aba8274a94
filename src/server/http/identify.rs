//! Who is calling, and from where.

use std::net::{IpAddr, SocketAddr};

use axum::{
    extract::{ConnectInfo, FromRequestParts},
    http::{HeaderMap, header, request::Parts},
};
use twokey_api::{ApiError, Context, cookie_name, cookie_value};
use twokey_core::ErrorCode;
use twokey_engine::{Caller, Engine, Presence};

/// Extracts the context of a call that a person makes themselves.
pub struct Identified(pub Context);

impl FromRequestParts<Engine> for Identified {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, engine: &Engine) -> Result<Self, ApiError> {
        Ok(Self(identify(engine.clone(), head, Presence::Active).await?))
    }
}

/// A bearer token, if sent, is the whole identity: a bad one is never made good by a cookie.
pub async fn identify(
    engine: Engine,
    head: &Parts,
    presence: Presence,
) -> Result<Context, ApiError> {
    let Some(ConnectInfo(peer)) = head.extensions.get::<ConnectInfo<SocketAddr>>() else {
        return Err(ErrorCode::Unavailable.because("The caller could not be identified.").into());
    };
    let cookie = cookie_value(&head.headers, cookie_name(&engine));
    let caller = match (bearer_token(&head.headers), &cookie) {
        (Some(token), _) => engine.bearer(token).await?,
        (None, Some(cookie)) => engine.resume_sign_in(cookie, presence).await?,
        (None, None) => Caller::default(),
    };
    let user_agent = head.headers.get(header::USER_AGENT).and_then(|value| value.to_str().ok());
    Ok(Context {
        caller,
        address: client_address(peer.ip(), &head.headers, &engine.settings().trusted_proxies),
        cookie,
        cookie_change: Default::default(),
        // A copy, since the head points into the read buffer, which a long poll would keep alive.
        user_agent: user_agent.unwrap_or_default().to_owned(),
        engine,
    })
}

/// Each proxy adds its own peer to the end of the header, so it is read from there, and only for
/// as long as a trusted proxy wrote it.
fn client_address(peer: IpAddr, headers: &HeaderMap, trusted: &[IpAddr]) -> IpAddr {
    let lines = headers
        .get_all("x-forwarded-for")
        .iter()
        .rev()
        .map(|line| line.to_str().unwrap_or_default());
    let mut hops =
        lines.flat_map(|line| line.rsplit(',')).map_while(|hop| hop.trim().parse::<IpAddr>().ok());
    let mut address = peer.to_canonical();
    while trusted.contains(&address)
        && let Some(hop) = hops.next()
    {
        address = hop.to_canonical();
    }
    address
}

/// Other schemes are ignored: a proxy in front may ask browsers for a password of its own.
pub fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let value = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = value.split_once(' ').unwrap_or((value, ""));
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

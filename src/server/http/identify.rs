use std::net::{IpAddr, SocketAddr};

use axum::{
    Extension,
    extract::{ConnectInfo, Request, State},
    http::{HeaderMap, header},
    middleware::Next,
    response::Response,
};
use tower_sessions::Session;
use twokey_api::{ApiError, ClientAddress, route_at};
use twokey_engine::{Caller, Engine, Presence};

/// Attaches the caller, their address and the route's properties.
///
/// A bearer token, if sent, is the whole identity: a bad one is never made good by a cookie.
pub async fn attach_caller(
    State(engine): State<Engine>,
    Extension(session): Extension<Session>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let route = route_at(request.uri().path());
    request.extensions_mut().insert(route);
    let presence = if route.is_refresh { Presence::Background } else { Presence::Active };
    // Boxed, or each long poll would carry the room for these.
    let caller = match (bearer_token(request.headers()), session.id()) {
        (Some(token), _) => Box::pin(engine.bearer(token)).await?,
        (None, Some(cookie)) => {
            Box::pin(engine.resume_sign_in(&cookie.to_string(), presence)).await?
        }
        (None, None) => Caller::default(),
    };
    request.extensions_mut().insert(caller);
    let address = client_address(peer.ip(), request.headers(), &engine.settings().trusted_proxies);
    request.extensions_mut().insert(ClientAddress(address));
    Ok(next.run(request).await)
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

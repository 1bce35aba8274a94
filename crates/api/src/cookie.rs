//! The cookie that a browser's sign-in is known by. The engine stores only a digest of it.

use std::sync::{Arc, OnceLock};

use ::cookie::{Cookie, SameSite, time::Duration};
use http::{HeaderMap, HeaderValue, header};
use twokey_engine::Engine;

/// Browsers let only this very host, over https, set a cookie with the `__Host-` prefix.
pub fn cookie_name(engine: &Engine) -> &'static str {
    if engine.settings().is_https() { "__Host-twokey" } else { "twokey" }
}

/// The value of the cookie with this name. Of several, the last counts.
pub fn cookie_value(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines =
        headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let cookies = lines.flat_map(Cookie::split_parse).flatten();
    cookies.filter(|cookie| cookie.name() == name).last().map(|cookie| cookie.value().to_owned())
}

/// A `Set-Cookie` for the whole site, which scripts cannot read. With no `seconds` to live, it removes the cookie.
pub fn set_cookie(engine: &Engine, name: &str, value: &str, seconds: i64) -> String {
    let cookie = Cookie::build((name, value))
        .path("/")
        .http_only(true)
        // Not Strict: a link to a request from a chat or a mail must open signed in.
        .same_site(SameSite::Lax)
        .secure(engine.settings().is_https())
        .max_age(Duration::seconds(seconds));
    cookie.to_string()
}

/// What a call has made of the cookie, for its answer to carry.
#[derive(Clone, Default)]
pub struct CookieChange(Arc<OnceLock<String>>);

impl CookieChange {
    pub(crate) fn set(&self, engine: &Engine, value: &str, seconds: i64) {
        self.0.get_or_init(|| set_cookie(engine, cookie_name(engine), value, seconds));
    }

    pub fn add_to(&self, headers: &mut HeaderMap) {
        if let Some(value) = self.0.get().and_then(|line| HeaderValue::from_str(line).ok()) {
            headers.append(header::SET_COOKIE, value);
        }
    }
}

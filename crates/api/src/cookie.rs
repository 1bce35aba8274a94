//! The cookie that a browser's sign-in is known by. The engine stores only a digest of it.

use std::sync::{Arc, OnceLock};

use ::cookie::{Cookie, SameSite, time::Duration};
use http::{HeaderMap, HeaderValue, header};
use twokey_engine::{Engine, Error, SignIn, random_secret};

use super::Context;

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
    pub fn add_to(&self, headers: &mut HeaderMap) {
        if let Some(value) = self.0.get().and_then(|line| HeaderValue::from_str(line).ok()) {
            headers.append(header::SET_COOKIE, value);
        }
    }
}

impl Context {
    /// Always with a new cookie, so that one planted in the browser beforehand is worth nothing.
    pub async fn sign_in(&self, sign_in: SignIn) -> Result<(), Error> {
        self.end_cookies_sign_in().await?;
        let cookie = random_secret("").0;
        self.start_sign_in(&cookie, sign_in.in_browser(self.address, &self.user_agent)).await?;
        // It is set only now, so it lasts for the absolute limit. The engine enforces that one and the idle one.
        self.change_cookie(&cookie, self.sign_in_lifetime().num_seconds());
        Ok(())
    }

    pub(crate) async fn sign_out(&self) -> Result<(), Error> {
        self.end_cookies_sign_in().await?;
        self.change_cookie("", 0);
        Ok(())
    }

    async fn end_cookies_sign_in(&self) -> Result<(), Error> {
        match &self.cookie {
            Some(cookie) if self.find_sign_in(cookie).await?.is_some() => {
                self.end_sign_in(cookie).await
            }
            _ => Ok(()),
        }
    }

    fn change_cookie(&self, value: &str, seconds: i64) {
        self.cookie_change.0.get_or_init(|| set_cookie(self, cookie_name(self), value, seconds));
    }
}

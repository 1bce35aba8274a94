//! The use cases that also set or clear the session cookie.

use std::net::IpAddr;

use http::{HeaderMap, header, request::Parts};
use leptos::prelude::with_context;
use tower_sessions::Session;
use twokey_core::{Empty, ErrorCode, FirstUser, Join, Login, PasswordChange, Problem, Touch, User};
use twokey_engine::{Caller, Engine, Error, SignIn};

use super::context::{ClientAddress, extension};

/// The one entry of a session's record.
pub const SIGN_IN_KEY: &str = "sign_in";

/// Taken before anything is awaited, since context can be gone afterwards.
struct Browser {
    session: Session,
    address: IpAddr,
    headers: HeaderMap,
}

impl Browser {
    fn asking() -> Result<Self, Problem> {
        let session = extension()?;
        let ClientAddress(address) = extension()?;
        Ok(Self {
            session,
            address,
            headers: with_context(|parts: &Parts| parts.headers.clone()).unwrap_or_default(),
        })
    }

    async fn admit(&self, (sign_in, user): (SignIn, User)) -> Result<User, Error> {
        set_cookie(&self.session, sign_in, self.address, &self.headers).await?;
        Ok(user)
    }
}

pub async fn login(engine: &Engine, _: Caller, input: Login) -> Result<User, Error> {
    let browser = Browser::asking()?;
    browser.admit(engine.check_password(input, browser.address).await?).await
}

pub async fn login_with_passkey(engine: &Engine, _: Caller, input: Touch) -> Result<User, Error> {
    let browser = Browser::asking()?;
    browser.admit(engine.check_passkey(input, browser.address).await?).await
}

pub async fn set_up(engine: &Engine, _: Caller, input: FirstUser) -> Result<User, Error> {
    Browser::asking()?.admit(engine.set_up(input).await?).await
}

pub async fn join(engine: &Engine, _: Caller, input: Join) -> Result<User, Error> {
    let browser = Browser::asking()?;
    match engine.join(input).await? {
        (Some(sign_in), user) => browser.admit((sign_in, user)).await,
        (None, user) => Ok(user),
    }
}

pub async fn change_password(
    engine: &Engine,
    caller: Caller,
    input: PasswordChange,
) -> Result<User, Error> {
    let browser = Browser::asking()?;
    browser.admit(engine.change_password(caller, input, browser.address).await?).await
}

pub async fn logout(engine: &Engine, caller: Caller, input: Empty) -> Result<User, Error> {
    let session: Session = extension()?;
    let user = engine.me(caller.clone(), input).await?;
    engine.end_push_here(caller).await?;
    session.flush().await.map_err(not_stored)?;
    Ok(user)
}

pub async fn set_cookie(
    session: &Session,
    sign_in: SignIn,
    from: IpAddr,
    headers: &HeaderMap,
) -> Result<(), Problem> {
    let user_agent = headers.get(header::USER_AGENT).and_then(|value| value.to_str().ok());
    // A new id, so that one planted in the browser beforehand is worth nothing.
    session.cycle_id().await.map_err(not_stored)?;
    session
        .insert(SIGN_IN_KEY, sign_in.in_browser(from, user_agent.unwrap_or_default()))
        .await
        .map_err(not_stored)?;
    session.save().await.map_err(not_stored)
}

fn not_stored(_: tower_sessions::session::Error) -> Problem {
    ErrorCode::Unavailable
        .because("The sign-in could not be changed. Try again shortly.")
        .retry_after(1)
}

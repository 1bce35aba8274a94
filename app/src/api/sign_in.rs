//! The use cases that also set or clear the session cookie.

use tower_sessions::Session;
use twokey_core::{Empty, ErrorCode, FirstUser, Login, PasswordChange, Problem, User};
use twokey_engine::{Caller, Engine, Error, SignIn};

use super::context::{ClientAddress, extension};

/// The one entry of a session's record.
pub const SIGN_IN_KEY: &str = "sign_in";

pub async fn login(engine: &Engine, _: Caller, input: Login) -> Result<User, Error> {
    let (session, ClientAddress(from)) = (extension()?, extension()?);
    let (sign_in, user) = engine.check_password(input, from).await?;
    start(&session, sign_in).await.map_err(not_stored)?;
    Ok(user)
}

pub async fn set_up(engine: &Engine, _: Caller, input: FirstUser) -> Result<User, Error> {
    let session = extension()?;
    let (sign_in, user) = engine.set_up(input).await?;
    start(&session, sign_in).await.map_err(not_stored)?;
    Ok(user)
}

pub async fn change_password(
    engine: &Engine,
    caller: Caller,
    input: PasswordChange,
) -> Result<User, Error> {
    let (session, ClientAddress(from)) = (extension()?, extension()?);
    let (sign_in, user) = engine.change_password(caller, input, from).await?;
    start(&session, sign_in).await.map_err(not_stored)?;
    Ok(user)
}

pub async fn logout(engine: &Engine, caller: Caller, input: Empty) -> Result<User, Error> {
    let session: Session = extension()?;
    let user = engine.me(caller, input).await?;
    session.flush().await.map_err(not_stored)?;
    Ok(user)
}

async fn start(session: &Session, sign_in: SignIn) -> Result<(), tower_sessions::session::Error> {
    // A new id, so that one planted in the browser beforehand is worth nothing.
    session.cycle_id().await?;
    session.insert(SIGN_IN_KEY, sign_in).await?;
    session.save().await
}

fn not_stored(_: tower_sessions::session::Error) -> Problem {
    ErrorCode::Unavailable
        .because("The sign-in could not be changed. Try again shortly.")
        .retry_after(1)
}

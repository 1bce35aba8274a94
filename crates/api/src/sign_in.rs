//! The use cases that also set or clear the session cookie.

use twokey_core::{Empty, ErrorCode, FirstUser, Join, Login, PasswordChange, Problem, Touch, User};
use twokey_engine::{Caller, Error, SignIn};

use super::Context;

/// The one entry of a session's record.
pub const SIGN_IN_KEY: &str = "sign_in";

impl Context {
    pub async fn set_cookie(&self, sign_in: SignIn) -> Result<(), Problem> {
        let sign_in = sign_in.in_browser(self.address, &self.user_agent);
        // A new id, so that one planted in the browser beforehand is worth nothing.
        self.session.cycle_id().await.map_err(not_stored)?;
        self.session.insert(SIGN_IN_KEY, sign_in).await.map_err(not_stored)?;
        self.session.save().await.map_err(not_stored)
    }

    async fn admit(&self, (sign_in, user): (SignIn, User)) -> Result<User, Error> {
        self.set_cookie(sign_in).await?;
        Ok(user)
    }
}

pub async fn login(context: &Context, _: Caller, input: Login) -> Result<User, Error> {
    context.admit(context.check_password(input, context.address).await?).await
}

pub async fn login_with_passkey(context: &Context, _: Caller, input: Touch) -> Result<User, Error> {
    context.admit(context.check_passkey(input, context.address).await?).await
}

pub async fn set_up(context: &Context, _: Caller, input: FirstUser) -> Result<User, Error> {
    context.admit(context.set_up(input).await?).await
}

pub async fn join(context: &Context, _: Caller, input: Join) -> Result<User, Error> {
    match context.join(input).await? {
        (Some(sign_in), user) => context.admit((sign_in, user)).await,
        (None, user) => Ok(user),
    }
}

pub async fn change_password(
    context: &Context,
    caller: Caller,
    input: PasswordChange,
) -> Result<User, Error> {
    context.admit(context.change_password(caller, input, context.address).await?).await
}

pub async fn logout(context: &Context, caller: Caller, input: Empty) -> Result<User, Error> {
    let user = context.me(caller.clone(), input).await?;
    context.end_push_here(caller).await?;
    context.session.flush().await.map_err(not_stored)?;
    Ok(user)
}

fn not_stored(_: tower_sessions::session::Error) -> Problem {
    ErrorCode::Unavailable
        .because("The sign-in could not be changed. Try again shortly.")
        .retry_after(1)
}

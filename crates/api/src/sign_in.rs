//! The use cases that also set or clear the session cookie.

use twokey_core::{Empty, FirstUser, Join, Login, PasswordChange, Touch, User};
use twokey_engine::{Caller, Error, SignIn, random_secret};

use super::Context;

impl Context {
    /// Always with a new cookie, so that one planted in the browser beforehand is worth nothing.
    pub async fn sign_in(&self, sign_in: SignIn) -> Result<(), Error> {
        self.end_cookies_sign_in().await?;
        let cookie = random_secret("").0;
        self.start_sign_in(&cookie, sign_in.in_browser(self.address, &self.user_agent)).await?;
        // It is set only now, so it lasts for the absolute limit. The engine enforces that one and the idle one.
        self.cookie_change.set(self, &cookie, self.sign_in_lifetime().num_seconds());
        Ok(())
    }

    async fn sign_out(&self) -> Result<(), Error> {
        self.end_cookies_sign_in().await?;
        self.cookie_change.set(self, "", 0);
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

    async fn admit(&self, (sign_in, user): (SignIn, User)) -> Result<User, Error> {
        self.sign_in(sign_in).await?;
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
    context.sign_out().await?;
    Ok(user)
}

//! The use cases that also set or clear the session cookie.

use twokey_core::{Empty, FirstUser, Join, Login, PasswordChange, Touch, User};
use twokey_engine::{Caller, Error, SignIn};

use super::Context;

impl Context {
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

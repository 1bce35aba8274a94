//! Signing in, and the browser sessions that follow. Only a digest of each cookie is stored.

mod failures;

use std::net::IpAddr;

use chrono::TimeDelta;
pub(crate) use failures::{Failures, Unlogged};
use serde::{Deserialize, Serialize};
use twokey_core::{ErrorCode, Login, SignInMethod, Time, User, UserId};

use crate::{
    Caller, Engine, Error,
    caller::Identity,
    digest,
    event::{Actor, Happened},
    governance::Account,
    throttle::Guesser,
};

/// Activity is written down at most this often.
const ACTIVITY_GRAIN: TimeDelta = TimeDelta::seconds(30);

/// Evidence that a person proved who they are.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SignIn {
    pub(crate) user_id: UserId,
    pub(crate) method: SignInMethod,
    pub(crate) epoch: u32,
}

impl SignIn {
    pub(crate) fn of(account: &Account, method: SignInMethod) -> Self {
        Self { user_id: account.user.id, method, epoch: account.epoch }
    }
}

/// Whether a call shows that the person is there. A page that keeps itself fresh does not.
#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    Active,
    Background,
}

impl Engine {
    pub async fn check_password(
        &self,
        login: Login,
        from: IpAddr,
    ) -> Result<(SignIn, User), Error> {
        let guesser = Guesser(from, login.username.trim().parse().ok());
        let governance = self.governance().await?;
        let account = guesser.1.as_ref().and_then(|name| governance.account_named(name));
        let note_failure = || {
            self.0.failed_sign_ins.add(
                account.map(|account| &account.user.username),
                from,
                self.now(),
            )
        };
        self.0.throttles.try_sign_in(&guesser, self.now()).map_err(|seconds| {
            note_failure();
            let message = format!("Too many failed sign-ins. Try again in {seconds} seconds.");
            ErrorCode::RateLimited.because(message).retry_after(seconds)
        })?;

        let stored = account.map(|account| account.password_hash.clone());
        let is_right = self.0.passwords.verify(login.password, stored).await?;
        let Some(account) = account.filter(|account| is_right && !account.user.disabled) else {
            tracing::warn!(%from, "a sign-in failed");
            note_failure();
            return Err(ErrorCode::Unauthenticated
                .because("The username or password is wrong.")
                .into());
        };
        self.0.throttles.signed_in(&guesser);
        Ok((SignIn::of(account, SignInMethod::Password), account.user.clone()))
    }

    pub async fn start_sign_in(&self, cookie: &str, sign_in: SignIn) -> Result<(), Error> {
        let cookie = digest::of_secret(cookie);
        let lifetime = self.sign_in_lifetime();
        self.write(move |tx| {
            Box::pin(async move {
                let actor = Caller(Identity::Browser(sign_in)).person(&tx.governance())?.actor();
                tx.delete_sign_ins_started_before(tx.now() - lifetime).await?;
                tx.insert_sign_in(&cookie, &sign_in).await?;
                Ok(tx.record(actor, None, Happened::SignedIn { method: sign_in.method }).await?)
            })
        })
        .await
    }

    /// The sign-in behind a cookie and when it last saw activity, unless it has ended.
    pub async fn find_sign_in(&self, cookie: &str) -> Result<Option<(SignIn, Time)>, Error> {
        let stored = self.0.store.reader().await?.sign_in(&digest::of_secret(cookie)).await?;
        let idle = TimeDelta::minutes(self.settings().sign_in.idle_minutes.get().into());
        let now = self.now();
        Ok(stored
            .filter(|stored| {
                now < stored.active_at + idle && now < stored.started_at + self.sign_in_lifetime()
            })
            .map(|stored| (stored.sign_in, stored.active_at)))
    }

    /// The caller behind a cookie; anonymous if the sign-in has ended or the person is disabled.
    pub async fn resume_sign_in(&self, cookie: &str, presence: Presence) -> Result<Caller, Error> {
        let Some((sign_in, active_at)) = self.find_sign_in(cookie).await? else {
            return Ok(Caller::default());
        };
        let caller = Caller(Identity::Browser(sign_in));
        if caller.known(&*self.governance().await?).is_err() {
            return Ok(Caller::default());
        }
        if presence == Presence::Active && self.now() - active_at >= ACTIVITY_GRAIN {
            let cookie = digest::of_secret(cookie);
            self.write(move |tx| Box::pin(async move { Ok(tx.touch_sign_in(&cookie).await?) }))
                .await?;
        }
        Ok(caller)
    }

    pub async fn end_sign_in(&self, cookie: &str) -> Result<(), Error> {
        let cookie = digest::of_secret(cookie);
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let stored = tx.read().sign_in(&cookie).await?;
                if let Some(account) =
                    stored.and_then(|stored| governance.account(stored.sign_in.user_id).ok())
                {
                    tx.delete_sign_in(&cookie).await?;
                    let User { id: user_id, username, .. } = account.user.clone();
                    tx.record(
                        Actor::Person { user_id, username, token_id: None },
                        None,
                        Happened::SignedOut {},
                    )
                    .await?;
                }
                Ok(())
            })
        })
        .await
    }

    pub fn sign_in_lifetime(&self) -> TimeDelta {
        TimeDelta::minutes(self.settings().sign_in.absolute_minutes.get().into())
    }
}

//! Signing in, and the browser sessions that follow. Only a digest of each cookie is stored.

mod browsers;
mod ceremony;
mod claims;
mod failures;
mod link;
mod oidc;
mod passkeys;

use std::net::IpAddr;

use chrono::TimeDelta;
pub(crate) use failures::UnloggedFailures;
pub use oidc::CALLBACK_PATH as OIDC_CALLBACK_PATH;
pub(crate) use oidc::ProviderCache;
use twokey_core::{
    Empty, ErrorCode, Login, Password, Problem, SignInMethod, SignInMethods, Time, User, shorten,
};

use crate::{
    Caller, Engine, Error, Settings,
    model::{
        caller, digest,
        error::forbidden,
        event::{Actor, EventKind},
        governance::Account,
        sign_in::SignIn,
        throttle::Guesser,
    },
    store::StoredSignIn,
};

/// Activity is written down at most this often.
const ACTIVITY_INTERVAL: TimeDelta = TimeDelta::seconds(30);

impl SignIn {
    pub(crate) fn of(account: &Account, method: SignInMethod, at: Time) -> Self {
        Self {
            id: digest::new_id(),
            user_id: account.user.id,
            method,
            epoch: account.epoch,
            at,
            address: String::new(),
            user_agent: String::new(),
        }
    }

    /// Adds the browser's details, by which a person can tell their sign-ins apart.
    pub fn in_browser(self, address: IpAddr, user_agent: &str) -> Self {
        Self { address: address.to_string(), user_agent: shorten(user_agent, 300), ..self }
    }
}

impl Settings {
    pub(crate) fn sign_in_methods(&self) -> SignInMethods {
        SignInMethods {
            passwords: self.sign_in.passwords,
            passkey_origin: ceremony::origin(self).map(|url| url.origin().ascii_serialization()),
            provider: self
                .oidc
                .as_ref()
                .map(|oidc| oidc.name.as_deref().unwrap_or("single sign-on").to_owned()),
            passkey_for_dual_control: self.sign_in.passkey_for_dual_control,
        }
    }
}

/// Whether a call shows that the person is there. A page that keeps itself fresh does not.
#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    Active,
    Background,
}

impl Engine {
    pub async fn sign_in_methods(&self, _: Caller, _: Empty) -> Result<SignInMethods, Error> {
        Ok(self.settings().sign_in_methods())
    }

    fn require_passwords(&self) -> Result<(), Problem> {
        if !self.settings().sign_in.passwords {
            return Err(forbidden("Passwords are switched off on this server."));
        }
        Ok(())
    }

    pub(crate) async fn hash_password(&self, password: Password) -> Result<String, Problem> {
        self.require_passwords()?;
        self.0.passwords.hash(password).await
    }

    fn rate_limit_anonymous(&self, from: IpAddr) -> Result<(), Problem> {
        let too_many = |seconds| {
            ErrorCode::RateLimited
                .because(format!("Too many sign-ins. Try again in {seconds} seconds."))
                .retry_after(seconds)
        };
        self.0.throttles.anonymous.take(from, self.now()).map_err(too_many)
    }

    pub async fn check_password(
        &self,
        login: Login,
        from: IpAddr,
    ) -> Result<(SignIn, User), Error> {
        self.require_passwords()?;
        let guesser = Guesser { address: from, username: login.username.trim().parse().ok() };
        let governance = self.governance().await?;
        let account = guesser.username.as_ref().and_then(|name| governance.account_named(name));
        let note_failure = || {
            self.0.failed_sign_ins.add(
                account.map(|account| &account.user.username),
                from,
                self.now(),
            )
        };
        if let Err(seconds) = self.0.throttles.try_sign_in(&guesser, self.now()) {
            note_failure();
            let message = format!("Too many failed sign-ins. Try again in {seconds} seconds.");
            return Err(ErrorCode::RateLimited.because(message).retry_after(seconds).into());
        }

        let stored = account.and_then(|account| account.password_hash.clone());
        let is_right = self.0.passwords.verify(login.password, stored).await?;
        let Some(account) = account.filter(|account| is_right && !account.user.disabled) else {
            tracing::warn!(%from, "a sign-in failed");
            note_failure();
            return Err(ErrorCode::Unauthenticated
                .because("The username or password is wrong.")
                .into());
        };
        self.0.throttles.signed_in(&guesser);
        Ok((SignIn::of(account, SignInMethod::Password, self.now()), account.user.clone()))
    }

    pub async fn start_sign_in(&self, cookie: &str, sign_in: SignIn) -> Result<(), Error> {
        let cookie = digest::of_secret(cookie);
        let lifetime = self.sign_in_lifetime();
        self.write(move |tx| {
            Box::pin(async move {
                let actor = Caller::from(caller::Identity::Browser(sign_in.clone()))
                    .person(&tx.governance())?
                    .actor();
                tx.delete_sign_ins_started_before(tx.now() - lifetime).await?;
                tx.insert_sign_in(&cookie, &sign_in).await?;
                tx.record(actor, None, EventKind::SignedIn { method: sign_in.method });
                Ok(())
            })
        })
        .await
    }

    /// The sign-in behind a cookie and when it last saw activity, unless it has ended.
    pub async fn find_sign_in(&self, cookie: &str) -> Result<Option<(SignIn, Time)>, Error> {
        let stored = self.0.store.reader().await?.sign_in(&digest::of_secret(cookie)).await?;
        Ok(stored
            .filter(|stored| self.is_live(stored))
            .map(|stored| (stored.sign_in, stored.active_at)))
    }

    fn is_live(&self, stored: &StoredSignIn) -> bool {
        let now = self.now();
        let idle = TimeDelta::minutes(self.settings().sign_in.idle_minutes.get().into());
        now < stored.active_at + idle && now < stored.started_at + self.sign_in_lifetime()
    }

    /// The caller behind a cookie; anonymous if the sign-in has ended or the person is disabled.
    pub async fn resume_sign_in(&self, cookie: &str, presence: Presence) -> Result<Caller, Error> {
        let Some((sign_in, active_at)) = self.find_sign_in(cookie).await? else {
            return Ok(Caller::default());
        };
        let caller = Caller::from(caller::Identity::Browser(sign_in));
        // Each use case checks its caller again.
        if caller.principal(&self.last_governance()).is_err()
            && caller.principal(&*self.governance().await?).is_err()
        {
            return Ok(Caller::default());
        }
        if presence == Presence::Active && self.now() - active_at >= ACTIVITY_INTERVAL {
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
                if let Some(stored) = stored
                    && let Ok(account) = governance.account(stored.sign_in.user_id)
                {
                    tx.delete_sign_in(&cookie).await?;
                    tx.record(Actor::of(&account.user), None, EventKind::SignedOut {});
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

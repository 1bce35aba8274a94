//! One-time links, with which a new person joins or a locked-out one comes back.

use chrono::TimeDelta;
use twokey_core::{
    Challenge, Invitation, Join, LinkToken, OneTimeLink, Problem, Role, Secret, SignInMethod,
    SignInMethods, Time, User, UserId, UserRef, Username, Welcome,
};

use crate::{
    Caller, Engine, Error,
    model::{
        digest,
        error::{conflict, forbidden},
        event::{Actor, EventKind},
        governance::{Account, Governance},
        sign_in::{SignIn, StoredLink},
    },
    people::{
        account,
        confirmation::{holders_after, unconfirm},
        user::add_user,
    },
    store::Transaction,
};

const INVITATION_LASTS: TimeDelta = TimeDelta::days(7);
const RECOVERY_LASTS: TimeDelta = TimeDelta::days(1);

impl Engine {
    pub async fn invite_user(
        &self,
        caller: Caller,
        input: Invitation,
    ) -> Result<OneTimeLink, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let actor = caller.with_role(Role::Admin, &tx.governance())?.actor();
                let account = add_user(
                    tx,
                    actor.clone(),
                    input.username,
                    input.roles.distinct().into(),
                    |_| {},
                )
                .await?;
                issue(tx, actor, account.user.id).await
            })
        })
        .await
    }

    pub async fn recover_user(
        &self,
        caller: Caller,
        UserRef { user_id }: UserRef,
    ) -> Result<OneTimeLink, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let actor = caller.with_role(Role::Admin, &tx.governance())?.actor();
                issue(tx, actor, user_id).await
            })
        })
        .await
    }

    /// For whoever can open the database, which is more than any role gives.
    pub async fn recover_user_locally(&self, username: Username) -> Result<OneTimeLink, Error> {
        let user_id = self.governance().await?.id_of(&username)?;
        self.write(move |tx| Box::pin(issue(tx, Actor::Machine, user_id))).await
    }

    pub async fn welcome(
        &self,
        _: Caller,
        LinkToken { token }: LinkToken,
    ) -> Result<Welcome, Error> {
        let governance = self.governance().await?;
        let account = account_of_link(&token, &governance, self.now())?;
        let methods = self.settings().sign_in_methods();
        Ok(Welcome {
            username: account.user.username.clone(),
            is_recovery: !account.user.sign_in_methods.is_empty(),
            ways: SignInMethods {
                passwords: methods.passwords && account.identity.is_none(),
                ..methods
            },
        })
    }

    pub async fn offer_registration_by_link(
        &self,
        _: Caller,
        LinkToken { token }: LinkToken,
    ) -> Result<Challenge, Error> {
        let governance = self.governance().await?;
        let account = account_of_link(&token, &governance, self.now())?;
        self.challenge_to_register(&account.user, &[])
    }

    /// Replaces all that the account could sign in with. One that uses single sign-on only gets a
    /// new passkey, and no sign-in.
    pub async fn join(
        &self,
        Join { token, password, passkey }: Join,
    ) -> Result<(Option<SignIn>, User), Error> {
        let governance = self.governance().await?;
        let invited = account_of_link(&token, &governance, self.now())?;
        let key = match passkey {
            Some(touch) => Some(self.check_registration(&touch, invited.user.id)?),
            None => None,
        };
        let password_hash = match password {
            Some(_) if invited.identity.is_some() => {
                return Err(Problem::invalid(
                    "password",
                    "cannot be set for an account that uses single sign-on",
                )
                .into());
            }
            Some(password) => Some(self.hash_password(password).await?),
            None if key.is_none() => {
                return Err(
                    Problem::invalid("password", "is required, unless a passkey is given").into()
                );
            }
            None => None,
        };
        let method = if key.is_some() { SignInMethod::Passkey } else { SignInMethod::Password };
        self.write(move |tx| {
            Box::pin(async move {
                let mut account = Account {
                    password_hash,
                    passkeys: Vec::new(),
                    ..account_of_link(&token, &tx.governance(), tx.now())?.clone()
                };
                match account.link.take() {
                    Some(StoredLink { issuer: Some(issuer), mut holders, .. }) => {
                        // Else the one trusted admin could keep a recovery link for when there are two.
                        if !account.user.sign_in_methods.is_empty() {
                            let issuer = Actor::of(&tx.governance().account(issuer)?.user);
                            holders.extend(holders_after(tx, &issuer, account.user.id)?);
                        }
                        unconfirm(tx, &mut account.user, holders);
                    }
                    // Whoever runs the server vouches for it.
                    _ => account.user.unconfirmed = None,
                }
                if let Some(key) = key {
                    let name =
                        "First passkey".parse().map_err(|rule| Problem::invalid("name", rule))?;
                    key.add_to(tx, &mut account, name).await?;
                }
                let actor = Actor::of(&account.user);
                let user_id = account.user.id;
                account::start_afresh(tx, actor, account, EventKind::LinkUsed { method }).await?;
                let governance = tx.governance();
                let account = governance.account(user_id)?;
                let sign_in =
                    account.identity.is_none().then(|| SignIn::of(account, method, tx.now()));
                Ok((sign_in, account.user.clone()))
            })
        })
        .await
    }
}

/// It ends any earlier link. Nothing else changes until it is used.
async fn issue(tx: &mut Transaction, actor: Actor, user_id: UserId) -> Result<OneTimeLink, Error> {
    let mut account = tx.governance().account(user_id)?.clone();
    if account.user.disabled {
        return Err(conflict("This account is disabled. Enable it first.").into());
    }
    let token = digest::random_secret("");
    let lifetime =
        if account.user.sign_in_methods.is_empty() { INVITATION_LASTS } else { RECOVERY_LASTS };
    let expires_at = tx.now() + lifetime;
    let issuer = if let Actor::Person { user_id, .. } = actor { Some(user_id) } else { None };
    let holders = holders_after(tx, &actor, user_id)?;
    account.link =
        Some(StoredLink { digest: digest::of_secret(&token.0), expires_at, issuer, holders });
    let user = tx.save_account(account).await?;
    tx.record(actor, None, EventKind::LinkIssued { user_id, expires_at });
    Ok(OneTimeLink {
        user,
        url: Secret(format!("{}/join?token={}", tx.settings().origin(), token.0)),
        expires_at,
    })
}

fn account_of_link<'a>(
    token: &Secret,
    governance: &'a Governance,
    now: Time,
) -> Result<&'a Account, Problem> {
    let digest = digest::of_secret(token.0.trim());
    let opens = |account: &&Account| {
        governance.live_link(account, now).is_some_and(|link| link.digest == digest)
    };
    governance.accounts().find(opens).ok_or_else(|| {
        forbidden(
            "This link has been used, has expired or is not whole. Ask an admin for a new one.",
        )
    })
}

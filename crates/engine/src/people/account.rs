//! Changes to a person's roles, access and password.

use std::net::IpAddr;

use twokey_core::{
    Login, NewRoles, Password, PasswordChange, PasswordReset, Problem, ReasonCode, Role, User,
    UserId, UserRef, Username,
};

use super::{
    confirmation::{holders_after, unconfirm},
    token,
};
use crate::{
    Caller, Engine, Error, SignIn,
    model::{
        error::conflict,
        event::{Actor, EventKind},
        governance::Account,
        sign_in::StoredPasskey,
    },
    requests::{close::cancel_if_open, recheck::recheck_approved_by},
    store::Transaction,
};

#[derive(Clone)]
enum Amendment {
    Roles(Vec<Role>),
    Disable,
    Enable,
    /// A new password's hash, from someone other than the person.
    Reset(String),
}

impl Engine {
    pub async fn set_roles(&self, caller: Caller, input: NewRoles) -> Result<User, Error> {
        self.amend_as_admin(caller, input.user_id, Amendment::Roles(input.roles.distinct().into()))
            .await
    }

    pub async fn disable_user(&self, caller: Caller, input: UserRef) -> Result<User, Error> {
        self.amend_as_admin(caller, input.user_id, Amendment::Disable).await
    }

    pub async fn enable_user(&self, caller: Caller, input: UserRef) -> Result<User, Error> {
        self.amend_as_admin(caller, input.user_id, Amendment::Enable).await
    }

    pub async fn reset_password(
        &self,
        caller: Caller,
        input: PasswordReset,
    ) -> Result<User, Error> {
        caller.with_role(Role::Admin, &*self.governance().await?)?;
        let hash = self.hash_password(input.password).await?;
        self.amend_as_admin(caller, input.user_id, Amendment::Reset(hash)).await
    }

    /// For whoever can open the database, which is more than any role gives.
    pub async fn reset_password_locally(
        &self,
        username: Username,
        password: Password,
    ) -> Result<User, Error> {
        let user_id = self.governance().await?.id_of(&username)?;
        let logged = self.0.store.reader().await?.last_logged_settings().await?;
        if logged.is_some_and(|logged| !logged.sign_in.passwords) {
            return Err(conflict("Passwords are switched off. Use `twokey user recover`.").into());
        }
        let hash = self.0.passwords.hash(password).await?;
        self.write(move |tx| Box::pin(amend(tx, Actor::Machine, user_id, Amendment::Reset(hash))))
            .await
    }

    /// Ends all of the person's sign-ins, and returns one for the browser that asked.
    pub async fn change_password(
        &self,
        caller: Caller,
        input: PasswordChange,
        from: IpAddr,
    ) -> Result<(SignIn, User), Error> {
        let governance = self.governance().await?;
        let person = caller.person(&governance)?;
        let method = person.in_browser()?;
        let login =
            Login { username: person.user.username.to_string(), password: input.current_password };
        self.check_password(login, from).await.map_err(|failure| match failure {
            Error::Refused(problem) if problem.code.status() == 401 => {
                Problem::invalid("current_password", "is wrong").into()
            }
            other => other,
        })?;
        let password_hash = self.0.passwords.hash(input.new_password).await?;
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let person = caller.person(&governance)?;
                let before = governance.account(person.user.id)?;
                let mut account = Account {
                    password_hash: Some(password_hash),
                    link: None,
                    epoch: before.epoch + 1,
                    ..before.clone()
                };
                tx.record(person.actor(), None, EventKind::PasswordChanged {});
                // The person takes the account over, so whoever set it up keeps no way in.
                if let Some(unconfirmed) = &before.user.unconfirmed {
                    for StoredPasskey { passkey, .. } in account
                        .passkeys
                        .extract_if(.., |stored| stored.passkey.created_at >= unconfirmed.since)
                    {
                        tx.record(
                            person.actor(),
                            None,
                            EventKind::PasskeyRemoved {
                                passkey_id: passkey.id,
                                name: passkey.name,
                            },
                        );
                    }
                    token::revoke_made_since(
                        tx,
                        &person.actor(),
                        person.user.id,
                        unconfirmed.since,
                    )
                    .await?;
                }
                account.user = tx.save_account(account.clone()).await?;
                Ok((SignIn::of(&account, method, tx.now()), account.user))
            })
        })
        .await
    }

    async fn amend_as_admin(
        &self,
        caller: Caller,
        user_id: UserId,
        amendment: Amendment,
    ) -> Result<User, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let actor = caller.with_role(Role::Admin, &tx.governance())?.actor();
                amend(tx, actor, user_id, amendment).await
            })
        })
        .await
    }
}

async fn amend(
    tx: &mut Transaction,
    actor: Actor,
    user_id: UserId,
    amendment: Amendment,
) -> Result<User, Error> {
    let before = tx.governance().account(user_id)?.clone();
    let mut account = before.clone();
    let holders = holders_after(tx, &actor, user_id)?;
    let event_kind = match amendment {
        Amendment::Roles(roles) => {
            let gains = |role| roles.contains(&role) && !before.user.roles.contains(&role);
            if gains(Role::Admin) || gains(Role::Operator) {
                // Promoting gives no way in, so one who promotes an account that another made can confirm it.
                let earlier =
                    before.user.unconfirmed.as_ref().map(|unconfirmed| unconfirmed.by.clone());
                unconfirm(tx, &mut account.user, earlier.unwrap_or(holders));
            }
            account.user.roles.clone_from(&roles);
            EventKind::RolesChanged { user_id, roles }
        }
        Amendment::Disable => {
            account.user.disabled = true;
            EventKind::UserDisabled { user_id }
        }
        Amendment::Enable => {
            account.user.disabled = false;
            EventKind::UserEnabled { user_id }
        }
        Amendment::Reset(hash) => {
            if matches!(actor, Actor::Machine) {
                account.user.unconfirmed = None;
            }
            unconfirm(tx, &mut account.user, holders);
            let account = Account {
                password_hash: Some(hash),
                passkeys: Vec::new(),
                identity: None,
                ..account
            };
            return start_afresh(tx, actor, account, EventKind::PasswordReset { user_id }).await;
        }
    };
    if account.user == before.user {
        return Ok(account.user);
    }
    if !account.user.has(Role::Admin) {
        require_other_admin(&before.user, tx)?;
    }
    let invalidates = Invalidates {
        votes: votes_otherwise(&before.user, &account.user),
        access: account.user.disabled,
    };
    commit(tx, actor, account, event_kind, invalidates).await
}

/// Refuses if `user` is an admin and no other admin can sign in.
pub(crate) fn require_other_admin(user: &User, tx: &Transaction) -> Result<(), Problem> {
    let is_other_admin = |other: &Account| {
        other.user.id != user.id && other.user.has(Role::Admin) && other.can_sign_in(tx.settings())
    };
    if user.has(Role::Admin) && !tx.governance().accounts().any(is_other_admin) {
        return Err(conflict("The last admin cannot be removed. Make another admin first."));
    }
    Ok(())
}

/// Applies the provider's roles, even if that removes the last admin. A person who is left without
/// a role is locked out.
pub(crate) async fn follow_provider(
    tx: &mut Transaction,
    user_id: UserId,
    roles: Vec<Role>,
) -> Result<(), Error> {
    let mut account = tx.governance().account(user_id)?.clone();
    if account.user.roles != roles {
        let before = account.user.clone();
        account.user.roles.clone_from(&roles);
        let invalidates = Invalidates {
            votes: votes_otherwise(&before, &account.user),
            access: roles.is_empty(),
        };
        commit(tx, Actor::System, account, EventKind::RolesChanged { user_id, roles }, invalidates)
            .await?;
    }
    Ok(())
}

/// For an account whose way of signing in has been replaced. Whoever did that could be that person
/// now, so for dual control the account is as new, or one admin could be two approvers.
pub(crate) async fn start_afresh(
    tx: &mut Transaction,
    actor: Actor,
    account: Account,
    event_kind: EventKind,
) -> Result<User, Error> {
    commit(tx, actor, account, event_kind, Invalidates { votes: true, access: true }).await
}

/// Whether a change gives or takes a right to vote: an operator's, or that for their own personal agents.
fn votes_otherwise(before: &User, after: &User) -> bool {
    before.has(Role::Operator) != after.has(Role::Operator)
        || before.has_access() != after.has_access()
}

/// What a change to an account invalidates.
struct Invalidates {
    votes: bool,
    /// Sign-ins, tokens and any one-time link.
    access: bool,
}

async fn commit(
    tx: &mut Transaction,
    actor: Actor,
    mut account: Account,
    event_kind: EventKind,
    invalidates: Invalidates,
) -> Result<User, Error> {
    let loses_confirmation = account
        .user
        .unconfirmed
        .as_ref()
        .is_some_and(|unconfirmed| unconfirmed.event == tx.next_seq());
    if invalidates.votes {
        account.since = tx.next_seq();
    }
    if invalidates.access {
        account.epoch += 1;
        account.link = None;
    }
    let user = tx.save_account(account).await?;
    tx.record(actor.clone(), None, event_kind);
    if invalidates.access {
        token::revoke_all_of(tx, &actor, user.id).await?;
    }
    if !user.has_access() {
        stop_personal_agents(tx, &actor, user.id).await?;
    }
    if invalidates.votes || loses_confirmation {
        recheck_approved_by(tx, user.id).await?;
    }
    Ok(user)
}

/// Like the person's tokens, their agents' keys do not come back with them.
async fn stop_personal_agents(
    tx: &mut Transaction,
    actor: &Actor,
    owner: UserId,
) -> Result<(), Error> {
    let governance = tx.governance();
    for agent in governance.agents().filter(|agent| agent.is_personal_to(owner)) {
        for stored in governance.keys_of(agent.id) {
            tx.revoke_key(actor.clone(), stored.clone()).await?;
        }
        for mut record in tx.read().open_requests_of(agent.id).await? {
            cancel_if_open(tx, &mut record, actor.clone(), ReasonCode::RequestCancelled).await?;
        }
    }
    Ok(())
}

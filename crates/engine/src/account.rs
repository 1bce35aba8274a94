//! Changes to a person's roles, access and password.

use std::net::IpAddr;

use twokey_core::{
    Login, NewRoles, Password, PasswordChange, PasswordReset, Problem, Role, User, UserId, UserRef,
    Username,
};

use crate::{
    Caller, Engine, Error, SignIn,
    error::conflict,
    event::{Actor, Happened},
    governance::Account,
    request,
    store::Write,
    token,
};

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
        let hash = self.0.passwords.hash(input.password).await?;
        self.amend_as_admin(caller, input.user_id, Amendment::Reset(hash)).await
    }

    /// For whoever can open the database, which is more than any role gives.
    pub async fn reset_password_locally(
        &self,
        username: Username,
        password: Password,
    ) -> Result<User, Error> {
        let user_id = self
            .governance()
            .await?
            .account_named(&username)
            .ok_or_else(|| Problem::not_found("user"))?
            .user
            .id;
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
                let account = Account { password_hash, epoch: before.epoch + 1, ..before.clone() };
                tx.save(account.clone()).await?;
                tx.record(person.actor(), None, Happened::PasswordChanged {}).await?;
                Ok((SignIn::of(&account, method), account.user))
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
    tx: &mut Write,
    actor: Actor,
    user_id: UserId,
    amendment: Amendment,
) -> Result<User, Error> {
    let governance = tx.governance();
    let before = governance.account(user_id)?;
    let mut account = before.clone();
    let is_reset = matches!(amendment, Amendment::Reset(_));
    let happened = match amendment {
        Amendment::Roles(roles) => {
            account.user.roles.clone_from(&roles);
            Happened::RolesChanged { user_id, roles }
        }
        Amendment::Disable => {
            account.user.disabled = true;
            Happened::UserDisabled { user_id }
        }
        Amendment::Enable => {
            account.user.disabled = false;
            Happened::UserEnabled { user_id }
        }
        Amendment::Reset(hash) => {
            account.password_hash = hash;
            Happened::PasswordReset { user_id }
        }
    };
    if account.user == before.user && !is_reset {
        return Ok(account.user);
    }
    let is_other_admin = |user: &User| user.id != user_id && user.has(Role::Admin);
    if !account.user.has(Role::Admin) && !governance.users().any(is_other_admin) {
        return Err(conflict("The last admin cannot be removed. Make another admin first.").into());
    }

    // Whoever reset a password could sign in as that person. So for dual control the account is as
    // new, or one admin could be two approvers.
    let votes_lapse =
        is_reset || account.user.has(Role::Operator) != before.user.has(Role::Operator);
    if votes_lapse {
        account.since = tx.next_seq();
    }
    let locks_out = is_reset || account.user.disabled;
    account.epoch += u32::from(locks_out);
    tx.save(account.clone()).await?;
    tx.record(actor.clone(), None, happened).await?;
    if locks_out {
        token::revoke_all_of(tx, &actor, user_id).await?;
    }
    if votes_lapse {
        request::recheck_approved_by(tx, user_id).await?;
    }
    Ok(account.user)
}

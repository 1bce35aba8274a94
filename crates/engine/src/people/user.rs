use twokey_core::{
    Empty, FirstUser, List, NewUser, Paging, Problem, Role, Secret, SignInMethod, User, Username,
};

use super::confirmation::{holders_after, unconfirm};
use crate::{
    Caller, Engine, Error, SignIn,
    model::{
        digest,
        error::{conflict, forbidden},
        event::{Actor, EventKind},
        governance::{Account, Governance},
        paging::page,
    },
    store::Transaction,
};

impl Engine {
    /// The token that creates the first account, for as long as there is none.
    pub async fn setup_token(&self) -> Result<Option<Secret>, Error> {
        let is_new = self.governance().await?.users().next().is_none();
        Ok(is_new.then(|| self.derive_setup_token()))
    }

    /// The same on every replica, since the link may lead to any.
    fn derive_setup_token(&self) -> Secret {
        Secret(self.settings().credential_secret.derive("set-up"))
    }

    pub async fn set_up(&self, input: FirstUser) -> Result<(SignIn, User), Error> {
        require_no_users(&*self.governance().await?)?;
        // Comparing digests takes a time that says nothing about the token.
        if digest::of_secret(&input.token.0) != digest::of_secret(&self.derive_setup_token().0) {
            let message = "This set-up link is not valid. Use the one that Twokey printed when it last started.";
            return Err(forbidden(message).into());
        }
        let password_hash = self.0.passwords.hash(input.password).await?;
        let account = self
            .write(move |tx| {
                Box::pin(async move {
                    require_no_users(&tx.governance())?;
                    let roles = vec![Role::Admin, Role::Operator];
                    add_user(tx, Actor::System, input.username, roles, |account| {
                        account.password_hash = Some(password_hash)
                    })
                    .await
                })
            })
            .await?;
        Ok((SignIn::of(&account, SignInMethod::Password, self.now()), account.user))
    }

    pub async fn create_user(&self, caller: Caller, input: NewUser) -> Result<User, Error> {
        // Before the slow hash too, so that only admins can make the server compute one.
        caller.with_role(Role::Admin, &*self.governance().await?)?;
        let password_hash = self.hash_password(input.password).await?;
        self.write(move |tx| {
            Box::pin(async move {
                let actor = caller.with_role(Role::Admin, &tx.governance())?.actor();
                let roles = input.roles.distinct().into();
                let set_password =
                    |account: &mut Account| account.password_hash = Some(password_hash);
                let account = add_user(tx, actor, input.username, roles, set_password).await?;
                Ok(account.user)
            })
        })
        .await
    }

    pub async fn me(&self, caller: Caller, _: Empty) -> Result<User, Error> {
        Ok(caller.person(&*self.governance().await?)?.user.clone())
    }

    pub async fn list_users(&self, caller: Caller, paging: Paging) -> Result<List<User>, Error> {
        let governance = self.governance().await?;
        caller.staff(&governance)?;
        Ok(page(governance.users(), |user| user.id, paging.limit, paging.cursor)?)
    }
}

fn require_no_users(governance: &Governance) -> Result<(), Problem> {
    match governance.users().next() {
        Some(_) => Err(conflict("Twokey is already set up. Sign in instead.")),
        None => Ok(()),
    }
}

/// `set_sign_in_method` gives the account its way to sign in.
pub(crate) async fn add_user(
    tx: &mut Transaction,
    actor: Actor,
    username: Username,
    roles: Vec<Role>,
    set_sign_in_method: impl FnOnce(&mut Account),
) -> Result<Account, Error> {
    if tx.governance().account_named(&username).is_some() {
        return Err(conflict(format!("The username {username} is taken.")).at("username").into());
    }
    let mut user = User {
        id: digest::new_id(),
        username,
        roles,
        groups: Vec::new(),
        sign_in_methods: Vec::new(),
        disabled: false,
        created_at: tx.now(),
        unconfirmed: None,
    };
    let holders = holders_after(tx, &actor, user.id)?;
    unconfirm(tx, &mut user, holders);
    let mut account = Account {
        user,
        password_hash: None,
        passkeys: Vec::new(),
        identity: None,
        link: None,
        joined: Default::default(),
        since: tx.next_seq(),
        epoch: 0,
        was_admin: false,
    };
    set_sign_in_method(&mut account);
    account.user = tx.save_account(account.clone()).await?;
    tx.record(actor, None, EventKind::UserCreated(account.user.clone()));
    Ok(account)
}

//! Whether an account counts as a separate person. One that an admin has made, reset or promoted
//! could be that admin's second face, until someone else vouches for it.

use twokey_core::{Confirmation, ErrorCode, Role, Unconfirmed, User, UserId, Username};

use super::token;
use crate::{
    Caller, Engine, Error,
    model::{
        error::{conflict, forbidden},
        event::{Actor, EventKind},
        governance::Account,
    },
    store::Transaction,
};

impl Engine {
    pub async fn confirm_user(&self, caller: Caller, input: Confirmation) -> Result<User, Error> {
        self.write(move |tx| Box::pin(confirm_as(tx, caller, input))).await
    }

    /// For whoever can open the database, which is more than any role gives.
    pub async fn confirm_user_locally(&self, username: Username) -> Result<User, Error> {
        let user_id = self.governance().await?.id_of(&username)?;
        self.write(move |tx| {
            Box::pin(async move {
                require_joined(tx.governance().account(user_id)?)?;
                confirm(tx, Actor::Machine, user_id).await
            })
        })
        .await
    }
}

async fn confirm_as(
    tx: &mut Transaction,
    caller: Caller,
    input: Confirmation,
) -> Result<User, Error> {
    let governance = tx.governance();
    let admin = caller.with_role(Role::Admin, &governance)?;
    admin.in_browser()?;
    let account = governance.account(input.user_id)?;
    let Some(unconfirmed) = &account.user.unconfirmed else { return Ok(account.user.clone()) };
    if admin.user.unconfirmed.is_some() {
        return Err(forbidden("Your own account must be confirmed first.").into());
    }
    if unconfirmed.by.contains(&admin.user.username) {
        return Err(forbidden(
            "You made, reset or promoted this account, so another admin must confirm it. If none can, run `twokey user confirm` on the server.",
        )
        .into());
    }
    if input.event.is_some_and(|seen| seen != unconfirmed.event) {
        let message =
            "This account has been reset or promoted again meanwhile. Look at it once more.";
        return Err(ErrorCode::Stale.because(message).at("event").into());
    }
    require_joined(account)?;
    confirm(tx, admin.actor(), input.user_id).await
}

/// Until then, nobody can say who will hold it.
fn require_joined(account: &Account) -> Result<(), Error> {
    if account.user.sign_in_methods.is_empty() {
        return Err(conflict(format!(
            "{} has not joined yet. Confirm the account once they have.",
            account.user.username
        ))
        .into());
    }
    Ok(())
}

pub(crate) async fn confirm(
    tx: &mut Transaction,
    actor: Actor,
    user_id: UserId,
) -> Result<User, Error> {
    let mut account = tx.governance().account(user_id)?.clone();
    let Some(unconfirmed) = account.user.unconfirmed.take() else { return Ok(account.user) };
    let user = tx.save_account(account).await?;
    tx.record(actor.clone(), None, EventKind::UserConfirmed { user_id });
    // Whoever set the account up could have left one behind, to act in its name from now on.
    token::revoke_made_since(tx, &actor, user_id, unconfirmed.since).await?;
    Ok(user)
}

/// Who could be using `subject`'s account once `actor` has set it up. Nobody, if the actor is trusted.
pub(crate) fn holders_after(
    tx: &Transaction,
    actor: &Actor,
    subject: UserId,
) -> Result<Vec<Username>, Error> {
    let governance = tx.governance();
    match actor {
        // A token that resets its own account would become a sign-in, which can vote.
        Actor::Person { user_id, token_id, .. }
            if (*user_id != subject || token_id.is_some()) && governance.has_had_two_admins() =>
        {
            Ok(governance.account(*user_id)?.user.possible_holders())
        }
        _ => Ok(Vec::new()),
    }
}

/// For the change that the next event logs.
pub(crate) fn unconfirm(tx: &Transaction, user: &mut User, mut holders: Vec<Username>) {
    if holders.is_empty() {
        return;
    }
    let mut since = tx.now();
    if let Some(earlier) = user.unconfirmed.take() {
        since = earlier.since;
        holders.extend(earlier.by);
    }
    holders.sort();
    holders.dedup();
    user.unconfirmed = Some(Unconfirmed { by: holders, event: tx.next_seq(), since });
}

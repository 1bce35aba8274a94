//! A passkey's answer to a challenge, and spending it once.

use twokey_core::{ErrorCode, PasskeyId, Problem, Time, UserId};
use webauthn_rs::prelude::AuthenticationResult;

use super::Transaction;
use crate::model::error::{Error, forbidden};

/// An answer that has been verified, and is still to be spent in the writer.
#[derive(Clone)]
pub struct Answered<T> {
    pub state_digest: String,
    pub expires_at: Time,
    pub user_id: UserId,
    pub result: T,
}

pub type PasskeyAssertion = Answered<AuthenticationResult>;

pub fn refused(cause: impl std::fmt::Display) -> Problem {
    tracing::info!(%cause, "a passkey was refused");
    forbidden("The passkey's answer was not accepted. Try again.")
}

impl<T> Answered<T> {
    pub async fn spend(&self, tx: &mut Transaction) -> Result<(), Error> {
        if tx.now() >= self.expires_at
            || !tx.spend_challenge(&self.state_digest, self.expires_at).await?
        {
            return Err(ErrorCode::Stale
                .because("This touch of a passkey is too old, or has been used. Try again.")
                .into());
        }
        Ok(())
    }
}

impl PasskeyAssertion {
    /// Returns which passkey it was.
    pub async fn spend_touch(self, tx: &mut Transaction) -> Result<PasskeyId, Error> {
        self.spend(tx).await?;
        let mut account = tx.governance().account(self.user_id)?.clone();
        let stored = account
            .passkeys
            .iter_mut()
            .find(|stored| stored.key.cred_id() == self.result.cred_id());
        let stored = stored.ok_or_else(|| refused("removed meanwhile"))?;
        stored.key.update_credential(&self.result);
        stored.passkey.last_used_at = Some(tx.now());
        let id = stored.passkey.id;
        tx.save_account(account).await?;
        Ok(id)
    }
}

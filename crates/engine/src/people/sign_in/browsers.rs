//! A person's view of where they are signed in.

use twokey_core::{Empty, List, Paging, Problem, Security, SignInEntry, SignInRef};

use crate::{
    Caller, Engine, Error,
    model::{event::EventKind, paging::page},
};

impl Engine {
    pub async fn list_sign_ins(
        &self,
        caller: Caller,
        paging: Paging,
    ) -> Result<List<SignInEntry>, Error> {
        let sessions = self.security(caller, Empty {}).await?.sessions;
        Ok(page(sessions.iter(), |session| session.id, paging.limit, paging.cursor)?)
    }

    pub async fn security(&self, caller: Caller, _: Empty) -> Result<Security, Error> {
        let governance = self.governance().await?;
        let person = caller.person(&governance)?;
        let account = governance.account(person.user.id)?;
        let stored = self.0.store.reader().await?.sign_ins_of(person.user.id).await?;
        let live = stored
            .into_iter()
            .filter(|stored| self.is_live(stored) && stored.sign_in.epoch == account.epoch);
        let mut sessions: Vec<_> = live
            .map(|stored| SignInEntry {
                id: stored.sign_in.id,
                method: stored.sign_in.method,
                started_at: stored.started_at,
                active_at: stored.active_at,
                current: person.sign_in_id() == Some(stored.sign_in.id),
                address: stored.sign_in.address,
                user_agent: stored.sign_in.user_agent,
            })
            .collect();
        sessions.sort_by_key(|session| session.id);
        Ok(Security {
            passkeys: account.passkeys.iter().map(|stored| stored.passkey.clone()).collect(),
            sessions,
        })
    }

    pub async fn end_own_sign_in(
        &self,
        caller: Caller,
        SignInRef { sign_in_id }: SignInRef,
    ) -> Result<Empty, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let person = caller.person(&governance)?;
                if !tx.delete_sign_in_of(person.user.id, sign_in_id).await? {
                    return Err(Problem::not_found("sign-in").into());
                }
                tx.delete_push_devices_of(sign_in_id).await?;
                tx.record(person.actor(), None, EventKind::SignInRevoked { sign_in_id });
                Ok(Empty {})
            })
        })
        .await
    }
}

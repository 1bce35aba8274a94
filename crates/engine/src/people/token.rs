//! Personal tokens, for scripts that act as a person.

use twokey_core::{
    CreatedToken, List, NewToken, Paging, Problem, Role, Time, Token, TokenRef, TokenScope, UserId,
};

use crate::{
    Caller, Engine, Error, StoreError,
    model::{
        digest,
        error::require_future,
        event::{Actor, EventKind},
        governance::StoredToken,
        paging::page,
    },
    store::Transaction,
};

const PREFIX: &str = "twp_";

impl Engine {
    pub async fn create_token(
        &self,
        caller: Caller,
        input: NewToken,
    ) -> Result<CreatedToken, Error> {
        self.write(move |tx| Box::pin(create(tx, caller, input))).await
    }

    pub async fn revoke_token(
        &self,
        caller: Caller,
        TokenRef { token_id }: TokenRef,
    ) -> Result<Token, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let person = caller.person(&governance)?;
                let stored = governance.token(token_id)?;
                if stored.token.user_id != person.user.id && !person.user.has(Role::Admin) {
                    return Err(Problem::not_found("token").into());
                }
                Ok(revoke(tx, person.actor(), stored.clone()).await?)
            })
        })
        .await
    }

    pub async fn list_tokens(&self, caller: Caller, paging: Paging) -> Result<List<Token>, Error> {
        let governance = self.governance().await?;
        let user_id = caller.person(&governance)?.user.id;
        let own = governance.tokens_of(user_id).map(|stored| &stored.token);
        let mut list = page(own, |token| token.id, paging.limit, paging.cursor)?;
        let uses = self.0.store.reader().await?.last_uses(user_id.to_string()).await?;
        for token in &mut list.items {
            token.last_used_at = uses.get(&token.id.to_string()).copied();
        }
        Ok(list)
    }
}

async fn create(
    tx: &mut Transaction,
    caller: Caller,
    input: NewToken,
) -> Result<CreatedToken, Error> {
    let governance = tx.governance();
    let person = caller.person(&governance)?;
    // Else a leaked token could make others that outlive its revocation.
    person.in_browser()?;
    require_future(input.expires_at, tx.now())?;
    let id = digest::new_id();
    let secret = digest::random_secret(PREFIX);
    let token = Token {
        id,
        user_id: person.user.id,
        name: input.name,
        scopes: input.scopes.map_or_else(TokenScope::usual, |scopes| scopes.distinct().into()),
        created_at: tx.now(),
        expires_at: input.expires_at,
        revoked_at: None,
        last_used_at: None,
    };
    tx.save(StoredToken { token: token.clone(), digest: digest::of_secret(&secret.0) }).await?;
    tx.record(person.actor(), None, EventKind::TokenCreated(token));
    Ok(CreatedToken { id, token: secret })
}

async fn revoke(
    tx: &mut Transaction,
    actor: Actor,
    mut stored: StoredToken,
) -> Result<Token, StoreError> {
    if stored.token.revoked_at.is_none() {
        stored.token.revoked_at = Some(tx.now());
        tx.save(stored.clone()).await?;
        tx.record(actor, None, EventKind::TokenRevoked { token_id: stored.token.id });
    }
    Ok(stored.token)
}

pub(crate) async fn revoke_all_of(
    tx: &mut Transaction,
    actor: &Actor,
    user: UserId,
) -> Result<(), StoreError> {
    let governance = tx.governance();
    for stored in governance.tokens_of(user) {
        revoke(tx, actor.clone(), stored.clone()).await?;
    }
    Ok(())
}

pub(crate) async fn revoke_made_since(
    tx: &mut Transaction,
    actor: &Actor,
    user: UserId,
    time: Time,
) -> Result<(), StoreError> {
    let governance = tx.governance();
    for stored in governance.tokens_of(user).filter(|stored| stored.token.created_at >= time) {
        revoke(tx, actor.clone(), stored.clone()).await?;
    }
    Ok(())
}

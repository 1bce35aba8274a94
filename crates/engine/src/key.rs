use twokey_core::{AgentPaging, CreatedKey, Key, KeyRef, List, NewKey};

use crate::{
    Caller, Engine, Error,
    agent::require_not_retired,
    digest,
    event::{Actor, Happened},
    governance::{StoredKey, page},
    store::Write,
};

/// Lets people and secret scanners recognize a key.
const KEY_PREFIX: &str = "twk_";

impl Engine {
    pub async fn create_key(&self, caller: Caller, input: NewKey) -> Result<CreatedKey, Error> {
        self.write(move |tx| Box::pin(create(tx, caller, input))).await
    }

    pub async fn revoke_key(
        &self,
        caller: Caller,
        KeyRef { key_id }: KeyRef,
    ) -> Result<Key, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                caller.person(&governance)?;
                let stored = governance.key(key_id)?;
                let (manager, _) = caller.manager_of(stored.key.agent_id, &governance)?;
                revoke(tx, manager.actor(), stored.clone()).await
            })
        })
        .await
    }

    pub async fn list_keys(&self, caller: Caller, input: AgentPaging) -> Result<List<Key>, Error> {
        let governance = self.governance().await?;
        caller.person(&governance)?;
        let keys =
            governance.keys_of(governance.agent(input.agent_id)?.id).map(|stored| &stored.key);
        Ok(page(keys, |key| key.id, input.limit, input.cursor)?)
    }
}

async fn create(tx: &mut Write, caller: Caller, input: NewKey) -> Result<CreatedKey, Error> {
    let governance = tx.governance();
    let (manager, agent) = caller.manager_of(input.agent_id, &governance)?;
    require_not_retired(agent)?;
    let secret = digest::random_secret(KEY_PREFIX);
    let id = digest::new_id();
    let key =
        Key { id, agent_id: agent.id, name: input.name, created_at: tx.now(), revoked_at: None };
    tx.save(StoredKey { key: key.clone(), digest: digest::of_secret(&secret.0) }).await?;
    tx.record(manager.actor(), Some(agent.id), Happened::KeyCreated(key)).await?;
    Ok(CreatedKey { id, key: secret })
}

pub(crate) async fn revoke(
    tx: &mut Write,
    actor: Actor,
    mut stored: StoredKey,
) -> Result<Key, Error> {
    if stored.key.revoked_at.is_none() {
        stored.key.revoked_at = Some(tx.now());
        tx.save(stored.clone()).await?;
        tx.record(actor, Some(stored.key.agent_id), Happened::KeyRevoked { key_id: stored.key.id })
            .await?;
    }
    Ok(stored.key)
}

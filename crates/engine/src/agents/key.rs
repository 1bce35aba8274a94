use twokey_core::{
    AgentId, AgentPaging, CreatedKey, Key, KeyId, KeyRef, List, NewKey, Problem, Role,
};

use crate::{
    Caller, Engine, Error,
    model::{
        caller::{AgentCaller, Person, Principal},
        digest,
        error::{forbidden, require_future},
        event::EventKind,
        governance::{Governance, StoredKey},
        grant::require_not_retired,
        paging::page,
    },
    store::Transaction,
};

/// Lets people and secret scanners recognize a key.
const KEY_PREFIX: &str = "twk_";

impl Engine {
    pub async fn create_key(&self, caller: Caller, input: NewKey) -> Result<CreatedKey, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let (manager, _) = caller.manager_of(input.agent_id, &governance)?;
                create(tx, manager, input).await
            })
        })
        .await
    }

    pub async fn revoke_key(
        &self,
        caller: Caller,
        KeyRef { key_id }: KeyRef,
    ) -> Result<Key, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let person = match caller.principal(&governance)? {
                    Principal::Person(person) => person,
                    Principal::Agent(agent) => return give_up(tx, agent, key_id).await,
                };
                let stored = governance.key(key_id)?;
                person.agent(stored.key.agent_id).map_err(|_| Problem::not_found("key"))?;
                let (manager, _) = caller.manager_of(stored.key.agent_id, &governance)?;
                Ok(tx.revoke_key(manager.actor(), stored.clone()).await?)
            })
        })
        .await
    }

    pub async fn list_keys(&self, caller: Caller, input: AgentPaging) -> Result<List<Key>, Error> {
        let governance = self.governance().await?;
        let agent = caller.person(&governance)?.agent(input.agent_id)?;
        let keys = self.keys_of(agent.id, &governance).await?;
        Ok(page(keys.iter(), |key| key.id, input.limit, input.cursor)?)
    }

    pub(crate) async fn keys_of(
        &self,
        agent: AgentId,
        governance: &Governance,
    ) -> Result<Vec<Key>, Error> {
        let uses = self.0.store.reader().await?.last_uses(agent.to_string()).await?;
        let with_use =
            |key: &Key| Key { last_used_at: uses.get(&key.id.to_string()).copied(), ..key.clone() };
        Ok(governance.keys_of(agent).map(|stored| with_use(&stored.key)).collect())
    }
}

/// An agent may revoke the key that it calls with.
async fn give_up(tx: &mut Transaction, agent: AgentCaller<'_>, id: KeyId) -> Result<Key, Error> {
    if agent.credential.is_some() || agent.key.is_none_or(|key| key.id != id) {
        return Err(forbidden("An agent can revoke only the key that it calls with.").into());
    }
    let stored = tx.governance().key(id)?.clone();
    Ok(tx.revoke_key(agent.actor(), stored).await?)
}

pub(crate) async fn create(
    tx: &mut Transaction,
    manager: Person<'_>,
    input: NewKey,
) -> Result<CreatedKey, Error> {
    let NewKey { agent_id, name, on_behalf_of, expires_at } = input;
    let governance = tx.governance();
    require_not_retired(governance.agent(agent_id)?)?;
    require_future(expires_at, tx.now())?;
    if on_behalf_of.as_ref().is_some_and(|name| governance.enabled_user(name).is_none()) {
        return Err(Problem::invalid("on_behalf_of", "must be an enabled user").into());
    }
    let is_for_another = on_behalf_of.as_ref().is_some_and(|name| *name != manager.user.username);
    if is_for_another && !manager.user.has(Role::Admin) {
        // Else an owner could pass their own calls off as a colleague's, and then approve them.
        return Err(forbidden("Only that person or an admin can tie a key to a person.")
            .at("on_behalf_of")
            .into());
    }
    let id = digest::new_id();
    let secret = digest::random_secret(KEY_PREFIX);
    let key = Key {
        id,
        agent_id,
        name,
        on_behalf_of,
        created_at: tx.now(),
        expires_at,
        revoked_at: None,
        last_used_at: None,
    };
    tx.save(StoredKey { key: key.clone(), digest: digest::of_secret(&secret.0) }).await?;
    tx.record(manager.actor(), Some(agent_id), EventKind::KeyCreated(key));
    Ok(CreatedKey { id, key: secret })
}

use leptos::prelude::*;
use serde_json::json;
use twokey_core::{
    AgentRef, AgentStatus, Credential, CredentialRef, IssuedCredential, Key, KeyRef, Problem, Role,
};

use super::AgentPageState;
use crate::{
    api,
    component::{
        Choice, Choices, Confirm, Countdown, Fields, Input, LocalTime, SecretCells, Section,
        Select, ShownOnce, Table, Tag, Tone, Visible, forget_once_ended, options, scoped, values,
    },
    console::console,
};

#[component]
pub fn Keys(page_state: AgentPageState) -> impl IntoView {
    let console = console();
    let keys = page_state.part(|detail| detail.keys.clone());
    let agent_id = page_state.agent.get_untracked().id;
    let is_taken = move |name: &str| {
        keys.read_untracked().iter().any(|key| key.revoked_at.is_none() && &*key.name == name)
    };
    let free_name = move || {
        let numbered = (2..).map(|number| format!("key {number}"));
        std::iter::once("default".to_owned())
            .chain(numbered)
            .find(|name| !is_taken(name))
            .unwrap_or_default()
    };
    let submit = move |fields: Fields| async move {
        if is_taken(&fields.text("name")) {
            return Err(Problem::invalid("name", "is that of another of the agent's keys").into());
        }
        let input = Fields::input(json!({
            "agent_id": agent_id,
            "name": fields.text("name"),
            "on_behalf_of": fields.optional("on_behalf_of"),
            "expires_at": fields.time("expires_at"),
        }))?;
        console.new_key.try_set(Some((agent_id, api::create_key(input).await?)));
        console.live.note_change();
        Ok(())
    };
    let people = move || {
        let nobody = Choice::new("", "Nobody");
        let user = console.user.get_untracked();
        let offered = if user.has(Role::Admin) {
            page_state.detail.read().people.clone()
        } else {
            vec![user.username]
        };
        [vec![nobody], options(&offered)].concat()
    };
    let add = move || {
        view! {
            <Show when=move || page_state.manageable.get()>
                <Confirm label="Create key" title="Create a key" action="Create" submit>
                    <Input name="name" label="Name" value=free_name() hint="Operators see it on each request that uses the key." />
                    <Select name="on_behalf_of" label="Tied to" choices=Signal::derive(people) hint="Its requests are then always on this person's behalf. Only an admin can tie a key to someone else." />
                    <Input name="expires_at" label="Expires" kind="datetime-local" hint="Optional, in your time zone." />
                </Confirm>
            </Show>
        }
    };
    let grant_to_try = move || {
        page_state
            .detail
            .read_untracked()
            .grants
            .iter()
            .map(|report| report.grant.clone())
            .max_by_key(|grant| grant.when.is_none())
    };
    view! {
        <Section title="Keys" control=add>
            {move || page_state.new_key.get().map(|new| view! { <ShownOnce secret=new.key what="key" grant=grant_to_try() /> })}
            <Table columns=&["Name", "Created", "Last used", "Expires", ""] is_empty=move || keys.read().is_empty() empty="No keys. The agent needs one to ask.">
                <For each=move || keys.get() key=|key| (key.id, key.revoked_at) let:key>
                    {scoped(|| view! { <KeyRow page_state key /> })}
                </For>
            </Table>
        </Section>
    }
}

#[component]
fn KeyRow(page_state: AgentPageState, key: Key) -> impl IntoView {
    let console = console();
    let Key { id: key_id, created_at, expires_at, revoked_at, .. } = key;
    let last_used_at = Memo::new(move |_| {
        page_state.detail.read().keys.iter().find(|key| key.id == key_id)?.last_used_at
    });
    let revoke = move |_| async move {
        api::revoke_key(KeyRef { key_id }).await?;
        console.done("Revoked the key.");
        Ok(())
    };
    let title = StoredValue::new(format!("Revoke the key “{}”?", key.name));
    let is_refused = move || {
        revoked_at.is_none() && page_state.detail.read().keys_of_the_disabled.contains(&key_id)
    };
    let last_use = move || match last_used_at.get() {
        Some(time) => view! { "last used " <LocalTime time /> }.into_any(),
        None => "has never been used".into_any(),
    };
    view! {
        <tr>
            <th scope="row">
                <Visible text=key.name.to_string() />
                <Show when=is_refused>" " <Tag tone=Tone::Bad>"Its person is disabled"</Tag></Show>
                {key.on_behalf_of.map(|name| view! { <small>{format!("Tied to {name}")}</small> })}
            </th>
            <SecretCells created_at last_used_at expires_at revoked_at>
                <Show when=move || page_state.manageable.get()>
                    <Confirm label="Revoke" title=title.get_value() class="small" danger=true submit=revoke>
                        <p>"It was made " <LocalTime time=created_at /> ", and " {last_use} "."</p>
                        <p>"Every call that uses it, or a credential issued with it, is refused from now on."</p>
                    </Confirm>
                </Show>
            </SecretCells>
        </tr>
    }
}

#[component]
pub fn Credentials(page_state: AgentPageState) -> impl IntoView {
    let console = console();
    let credentials = page_state.part(|detail| detail.credentials.clone());
    let issued = RwSignal::new(None::<IssuedCredential>);
    forget_once_ended(issued, move |new| {
        credentials.read().iter().any(|live| live.id == new.credential.id)
    });
    let agent = move || page_state.agent.get_untracked();
    let issue = move |fields: Fields| async move {
        let input = Fields::input(json!({
            "agent_id": agent().id,
            "ttl_seconds": fields.number("ttl_seconds"),
            "domains": fields.chosen("domains"),
            "environments": fields.chosen("environments"),
        }))?;
        issued.try_set(Some(api::issue_credential(input).await?));
        console.live.note_change();
        Ok(())
    };
    let revoke_all = move |_| async move {
        api::revoke_credentials(AgentRef { agent_id: Some(agent().id) }).await?;
        console.done("Revoked all credentials.");
        Ok(())
    };
    let controls = move || {
        view! {
            <div class="actions">
                <Show when=move || page_state.manageable.get() && !credentials.read().is_empty()>
                    <Confirm label="Revoke all" title="Revoke all credentials?" danger=true submit=revoke_all>
                        <p>"The agent's keys stay, and can issue new ones."</p>
                    </Confirm>
                </Show>
                <Show when=move || page_state.manageable.get() && page_state.agent.read().status == AgentStatus::Active>
                    <Confirm label="Issue credential" title="Issue a credential" action="Issue" submit=issue>
                        <Input name="ttl_seconds" label="Seconds that it lasts" kind="number" value="300" hint="From 60 to 900." />
                        <Choices name="domains" label="Domains" many=true choices=options(&agent().domains) chosen=values(&agent().domains) />
                        <Choices name="environments" label="Environments" many=true choices=options(&agent().environments) chosen=values(&agent().environments) />
                    </Confirm>
                </Show>
            </div>
        }
    };
    view! {
        <Section title="Short-lived credentials" control=controls>
            {move || issued.get().map(|new| view! { <ShownOnce secret=new.token what="credential" /> })}
            <Table columns=&["Scope", "Expires in", ""] is_empty=move || credentials.read().is_empty() empty="None is live.">
                <For each=move || credentials.get() key=|credential| credential.id let:credential>
                    {scoped(|| view! { <CredentialRow page_state credential /> })}
                </For>
            </Table>
        </Section>
    }
}

#[component]
fn CredentialRow(page_state: AgentPageState, credential: Credential) -> impl IntoView {
    let console = console();
    let credential_id = credential.id;
    let revoke = move |_| async move {
        api::revoke_credential(CredentialRef { credential_id }).await?;
        console.done("Revoked the credential.");
        Ok(())
    };
    view! {
        <tr>
            <th scope="row">{values(&credential.domains).join(", ")} <small>{values(&credential.environments).join(", ")}</small></th>
            <td data-label="Expires in"><Countdown until=credential.expires_at /></td>
            <td>
                <Show when=move || page_state.manageable.get()>
                    <Confirm label="Revoke" title="Revoke this credential?" class="small" danger=true submit=revoke>
                        <p>"Every call that uses it is refused from now on."</p>
                    </Confirm>
                </Show>
            </td>
        </tr>
    }
}

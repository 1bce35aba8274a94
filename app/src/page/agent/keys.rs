use leptos::prelude::*;
use serde_json::json;
use twokey_core::{Key, KeyRef, Secret};

use super::Subject;
use crate::{
    api,
    component::{Ago, Confirm, Copyable, Fields, Input, Tag, Tone, Visible, sample_commands},
    console::console,
};

#[component]
pub fn Keys(subject: Subject) -> impl IntoView {
    let keys = Memo::new(move |_| subject.detail.value.with(|detail| detail.keys.clone()));
    let created = RwSignal::new(None);
    let submit = move |fields: Fields| async move {
        let input =
            json!({"agent_id": subject.agent.get_untracked().id, "name": fields.text("name")});
        created.set(Some(api::create_key(Fields::input(input)?).await?.key));
        subject.detail.reload();
        Ok(())
    };
    let none = || view! { <p class="panel soft">"No keys. The agent needs one to ask."</p> };
    view! {
        <section class="stack" aria-labelledby="keys">
            <header class="page-head">
                <h2 id="keys">"Keys"</h2>
                <Show when=move || subject.manageable.get()>
                    <Confirm label="Create key" title="Create a key" action="Create" submit>
                        <Input name="name" label="Name" value="default" hint="Operators see it on each request that uses the key." />
                    </Confirm>
                </Show>
            </header>
            {move || created.get().map(|key| view! { <NewKey subject key /> })}
            <Show when=move || !keys.read().is_empty() fallback=none>
                <table class="table">
                    <thead><tr><th>"Name"</th><th>"Created"</th><td></td></tr></thead>
                    <tbody>
                        <For each=move || keys.get() key=|key| (key.id, key.revoked_at) let:key><Row subject key /></For>
                    </tbody>
                </table>
            </Show>
        </section>
    }
}

#[component]
fn NewKey(subject: Subject, key: Secret) -> impl IntoView {
    let origin = console().viewer.get_untracked().origin;
    let secret = key.0.clone();
    let commands = Memo::new(move |_| {
        let grant = subject
            .detail
            .value
            .with(|detail| detail.grants.iter().rfind(|grant| grant.is_live()).cloned())?;
        Some(sample_commands(&origin, &grant, Some(&secret)))
    });
    let panel = NodeRef::<leptos::html::Div>::new();
    panel.on_load(|panel| request_animation_frame(move || drop(panel.focus())));
    view! {
        <div class="panel stack highlight" tabindex="-1" node_ref=panel>
            <p><b>"Copy the key now."</b> " Twokey keeps only its digest, and cannot show it again."</p>
            <Copyable text=key.0 what="key" />
            {move || commands.get().map(|text| view! {
                <p>"To try it, paste this into a terminal, then " <a href="/">"open the queue"</a> "."</p>
                <Copyable text what="commands" />
            })}
        </div>
    }
}

#[component]
fn Row(subject: Subject, key: Key) -> impl IntoView {
    let console = console();
    let key_id = key.id;
    let revoke = move |_| async move {
        api::revoke_key(KeyRef { key_id }).await?;
        console.announce("Revoked the key.");
        subject.detail.reload();
        Ok(())
    };
    let control = match key.revoked_at {
        Some(_) => view! { <Tag tone=Tone::Bad>"Revoked"</Tag> }.into_any(),
        None => view! {
            <Show when=move || subject.manageable.get()>
                <Confirm label="Revoke" title="Revoke this key?" class="small" danger=true submit=revoke>
                    <p>"Every call that uses it is refused from now on."</p>
                </Confirm>
            </Show>
        }
        .into_any(),
    };
    view! {
        <tr>
            <th scope="row"><Visible text=key.name.to_string() /></th>
            <td data-label="Created"><Ago time=key.created_at /></td>
            <td>{control}</td>
        </tr>
    }
}

use leptos::prelude::*;
use serde_json::json;
use twokey_core::{ALWAYS_PROHIBITED, Prohibition, ProhibitionRef, Role};

use crate::{
    api,
    component::{Confirm, Fields, Input, Section, scoped},
    console::console,
};

#[component]
pub fn Prohibited(added: Memo<Vec<Prohibition>>) -> impl IntoView {
    let console = console();
    let submit = move |fields: Fields| async move {
        let prohibition =
            api::create_prohibition(Fields::input(json!({"tool": fields.text("tool")}))?).await?;
        console.done(format!("Prohibited {}.", prohibition.tool));
        Ok(())
    };
    let add = move || {
        view! {
            <Show when=move || console.has(Role::Admin)>
                <Confirm label="Prohibit a tool" title="Prohibit a tool" action="Prohibit" danger=true submit>
                    <Input name="tool" label="Tool" placeholder="wipe_*" hint="A name or a pattern. Case does not matter." />
                </Confirm>
            </Show>
        }
    };
    view! {
        <Section title="Prohibited tools" control=add>
            <div class="panel stack">
                <p class="soft">"No agent may call these, whatever it is granted."</p>
                <ul class="tags">{ALWAYS_PROHIBITED.map(|tool| view! { <li><code class="tag">{tool}</code></li> })}</ul>
                <For each=move || added.get() key=|prohibition| prohibition.id let:prohibition>
                    {scoped(|| view! { <Added prohibition /> })}
                </For>
            </div>
        </Section>
    }
}

#[component]
fn Added(prohibition: Prohibition) -> impl IntoView {
    let console = console();
    let prohibition_id = prohibition.id;
    let submit = move |_| async move {
        let lifted = api::revoke_prohibition(ProhibitionRef { prohibition_id }).await?;
        console.done(format!("{} is no longer prohibited.", lifted.tool));
        Ok(())
    };
    let title = StoredValue::new(format!("Stop prohibiting {}?", prohibition.tool));
    view! {
        <div class="bar">
            <code class="tag">{prohibition.tool.to_string()}</code>
            <Show when=move || console.has(Role::Admin)>
                <Confirm label="Lift" title=title.get_value() class="small" danger=true submit>
                    <p>"Agents with a grant that covers it can then call it."</p>
                </Confirm>
            </Show>
        </div>
    }
}

//! A coding agent's hook, and what people have had remembered for it.

use leptos::prelude::*;
use twokey_core::{REMEMBERED_DAYS, Remembered, RememberedRef, Role, Time};

use super::AgentPageState;
use crate::{
    api,
    component::{Confirm, Reading, Relative, Section, Table, Visible, scoped},
    console::console,
};

#[component]
pub fn RememberedApprovals(page_state: AgentPageState) -> impl IntoView {
    let all = page_state.part(|detail| detail.remembered.clone());
    let last_call = page_state.part(|detail| detail.last_hook_call.clone());
    let expects_a_hook = page_state.part(|detail| {
        let mut conditions = detail.grants.iter().filter_map(|report| report.grant.when.as_ref());
        conditions.any(|when| when.contains("effects") || when.contains("args.twokey"))
    });
    let hook_status = move || {
        match last_call.get() {
            Some((host, time)) => view! { <p>"Its hook was last heard from " <b><Relative time /></b> ". Host: " <code><Visible text=host /></code></p> }.into_any(),
            None => view! { <p class="callout warn">"Its hook has not been heard from in its latest calls. Run " <code>"twokey doctor"</code> " where the agent works."</p> }.into_any(),
        }
    };
    view! {
        <Show when=move || expects_a_hook.get() || last_call.read().is_some() || !all.read().is_empty()>
            <Section title="Hook">{hook_status}</Section>
            <Section title="Remembered">
                <Table
                    columns=&["Passes without asking", "Remembered by", "Uses", "Last used", ""]
                    is_empty=move || all.read().is_empty()
                    empty="Nothing. Whoever approves a call can have its routine parts remembered."
                >
                    <For each=move || all.get() key=|remembered| remembered.id let:remembered>
                        {scoped(|| view! { <Row page_state all remembered /> })}
                    </For>
                </Table>
                <p class="soft">{format!("Each lapses once it has not been used for {REMEMBERED_DAYS} days.")}</p>
            </Section>
        </Show>
    }
}

#[derive(Clone, Default, PartialEq)]
struct Usage {
    uses: u32,
    last_used_at: Option<Time>,
}

#[component]
fn Row(
    page_state: AgentPageState,
    all: Memo<Vec<Remembered>>,
    remembered: Remembered,
) -> impl IntoView {
    let console = console();
    let id = remembered.id;
    let revoke = move |_| async move {
        api::revoke_remembered(RememberedRef { id }).await?;
        console.done("Revoked the remembered approval.");
        Ok(())
    };
    let usage = Memo::new(move |_| {
        all.read()
            .iter()
            .find(|other| other.id == id)
            .map(|own| Usage { uses: own.uses, last_used_at: own.last_used_at })
            .unwrap_or_default()
    });
    let last_used = move || match usage.get().last_used_at {
        Some(time) => view! { <Relative time /> }.into_any(),
        None => "Not yet".into_any(),
    };
    let may_revoke =
        move || page_state.manageable.get() || console.user.read().roles.contains(&Role::Operator);
    let what = StoredValue::new(remembered.need.to_string());
    view! {
        <tr>
            <th scope="row" class="sentence">
                <Visible text=what.get_value() reading=Reading::Code />
                <small>
                    "In " <Visible text=remembered.repository reading=Reading::Code /> {format!(", {} · ", remembered.environment)}
                    <a href=format!("/requests/{}?view=history", remembered.request_id)>"First request"</a>
                </small>
            </th>
            <td data-label="Remembered by">{remembered.remembered_by.to_string()}</td>
            <td data-label="Uses">{move || usage.get().uses}</td>
            <td data-label="Last used">{last_used}</td>
            <td>
                <Show when=may_revoke>
                    <Confirm label="Revoke" title="Revoke this remembered approval?" class="small" danger=true submit=revoke>
                        <p>"Calls with " <b><Visible text=what.get_value() reading=Reading::Code /></b> " then ask again."</p>
                    </Confirm>
                </Show>
            </td>
        </tr>
    }
}

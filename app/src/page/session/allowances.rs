use leptos::prelude::*;
use twokey_core::{Allowance, AllowanceRef, Session};

use crate::{
    api,
    component::{
        Confirm, Countdown, ReachDescription, Section, Table, Visible, scoped, source_names,
    },
    console::console,
};

const CONSEQUENCE: &str = "Such calls then ask again, as do those let through that have not run yet. New allowances can still be made.";

#[component]
pub fn Allowances(session: Memo<Session>, may_restrain: Memo<bool>) -> impl IntoView {
    let console = console();
    let id = session.read_untracked().id;
    let allowances = Memo::new(move |_| session.read().allowances.clone());
    let revoke_all = move |_| async move {
        api::revoke_allowances(id.into()).await?;
        console.done("Revoked all allowances.");
        Ok(())
    };
    let control = move || {
        view! {
            <Show when=move || may_restrain.get() && !allowances.read().is_empty()>
                <Confirm label="Revoke all" title="Revoke all allowances?" class="small" danger=true submit=revoke_all>
                    <p>{CONSEQUENCE}</p>
                </Confirm>
            </Show>
        }
    };
    view! {
        <Section title="Allowances" control>
            <Table
                columns=&["Passes without asking", "Allowed by", "Uses", "Ends in", ""]
                is_empty=move || allowances.read().is_empty()
                empty="None. When approving a request, an operator can also allow later ones of its session."
            >
                <For each=move || allowances.get() key=|allowance| allowance.id let:allowance>
                    {scoped(|| view! { <Row allowances allowance may_restrain /> })}
                </For>
            </Table>
        </Section>
    }
}

#[component]
fn Row(
    allowances: Memo<Vec<Allowance>>,
    allowance: Allowance,
    may_restrain: Memo<bool>,
) -> impl IntoView {
    let console = console();
    let allowance_id = allowance.id;
    let most = allowance.max_uses;
    let revoke = move |_| async move {
        api::revoke_allowance(AllowanceRef { allowance_id }).await?;
        console.done("Revoked the allowance.");
        Ok(())
    };
    let uses = move || {
        let uses = allowances.read().iter().find(|allowance| allowance.id == allowance_id)?.uses;
        Some(most.map_or(uses.to_string(), |most| format!("{uses} of {most}")))
    };
    view! {
        <tr>
            <th scope="row" class="sentence">
                {ReachDescription::from(&allowance).words()}
                <small>
                    {format!("Up to {} risk, from ", allowance.risk)} <Visible text=source_names(&allowance.sources) /> " · "
                    <a href=format!("/requests/{}?view=history", allowance.request_id)>"First request"</a>
                </small>
            </th>
            <td data-label="Allowed by">{allowance.allowed_by.to_string()}</td>
            <td data-label="Uses">{uses}</td>
            <td data-label="Ends in"><Countdown until=allowance.expires_at /></td>
            <td>
                <Show when=move || may_restrain.get()>
                    <Confirm label="Revoke" title="Revoke this allowance?" class="small" danger=true submit=revoke>
                        <p>{CONSEQUENCE}</p>
                    </Confirm>
                </Show>
            </td>
        </tr>
    }
}

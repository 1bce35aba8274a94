//! Rules on arguments, prohibited tools, proposals, and a box to try a call against them.

mod form;
mod prohibited;
mod proposals;
mod trial;

use leptos::prelude::*;
use serde_json::json;
use twokey_core::{AfterDualControl, Effect, Empty, Role, Rule, RuleRef, Rulebook};

use self::{form::RuleDialog, prohibited::Prohibited, proposals::Proposals, trial::TryACall};
use crate::{
    api,
    component::{
        Confirm, Fields, Table, TrustedAdmin, Visible, WhatIfPanel, condition, effect_tag, load,
        scoped, steady, values,
    },
    console::{PageTitle, console},
};

#[component]
pub fn Rules() -> impl IntoView {
    let content = load(
        || (),
        |()| api::load_rules(Empty {}),
        |rulebook| {
            let console = console();
            rulebook.follow(console.live);
            let agents = Memo::new(move |_| rulebook.value.read().agents.clone());
            let book = rulebook.value;
            let rules = steady(move || book.read().rules.clone());
            view! {
                <header class="page-head">
                    <h1>"Rules"</h1>
                    <Show when=move || console.has(Role::Admin)><RuleDialog book rule=None /></Show>
                </header>
                <TrustedAdmin />
                <Table
                    columns=&["Rule", "Applies to", "Effect", ""]
                    is_empty=move || rules.read().is_empty()
                    empty="No rules. A rule looks at a call's arguments, and can deny it or ask for more people than its grant does."
                >
                    <For each=move || rules.get() key=|rule| rule.id let:rule>{scoped(|| view! { <Row book rule /> })}</For>
                </Table>
                <TryACall agents />
                <Prohibited added=Memo::new(move |_| rulebook.value.read().prohibitions.clone()) />
            }
        },
    );
    view! { <PageTitle name="Rules" /> <main id="main" class="page">{content} <Proposals /></main> }
}

#[component]
fn Row(book: Signal<Rulebook>, rule: Rule) -> impl IntoView {
    let console = console();
    let rule_id = rule.id;
    let stored = StoredValue::new(rule.clone());
    let revoke = move |_| async move {
        api::revoke_rule(RuleRef { rule_id }).await?;
        console.done("Revoked the rule.");
        Ok(())
    };
    let mistake = move || {
        book.read().mistakes.iter().find(|(id, _)| *id == rule_id).map(|(_, text)| text.clone())
    };
    let agent = book
        .read_untracked()
        .agents
        .iter()
        .find(|agent| Some(agent.id) == rule.agent_id)
        .map(|agent| agent.code.to_string());
    let tools =
        if rule.tools.is_empty() { "All tools".to_owned() } else { values(&rule.tools).join(", ") };
    let approvers = rule.approvers.as_ref().map(|approvers| {
        approvers.in_words(1 + u8::from(rule.effect == Effect::RequireDualControl))
    });
    let afterwards =
        (rule.effect == Effect::RequireDualControl).then_some(match rule.after_dual_control {
            AfterDualControl::Agent => "Then the agent",
            AfterDualControl::Manual => "Then by hand",
        });
    view! {
        <tr>
            <th scope="row">
                <Visible text=rule.name.to_string() />
                {condition(&rule.when)}
                {move || mistake().map(|text| view! { <small class="mistake"><Visible text /></small> })}
            </th>
            <td data-label="Applies to"><span>{agent.unwrap_or("All agents".into())} <small>{tools}</small></span></td>
            <td data-label="Effect"><span>{effect_tag(&rule)} {approvers.map(|text| view! { <small>{text}</small> })} {afterwards.map(|text| view! { <small>{text}</small> })}</span></td>
            <td>
                <Show when=move || console.has(Role::Admin)>
                    <div class="actions">
                        <RuleDialog book rule=Some(stored.get_value()) />
                        <Confirm label="Revoke" title="Revoke this rule?" class="small" danger=true submit=revoke>
                            <p>"New calls are then decided without it. Open requests keep what it asked of them."</p>
                            <WhatIfPanel draft=move |_: &Fields| Ok(json!({"revoke_rule_id": rule_id})) />
                        </Confirm>
                    </div>
                </Show>
            </td>
        </tr>
    }
}

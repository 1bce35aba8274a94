use leptos::prelude::*;
use serde_json::json;
use twokey_core::{
    Action, AfterDualControl, Autonomy, Grant, GrantRef, Interface, Problem, Risk, Role,
};

use super::Subject;
use crate::{
    api,
    component::{Choice, Choices, Confirm, Fields, Input, Select, Worded, options},
    console::console,
};

#[component]
pub fn Grants(subject: Subject) -> impl IntoView {
    let live = Memo::new(move |_| {
        subject.detail.value.with(|detail| {
            detail.grants.iter().filter(|grant| grant.is_live()).cloned().collect::<Vec<_>>()
        })
    });
    let none = || view! { <p class="panel soft">"No grants, so every call is denied."</p> };
    view! {
        <section class="stack" aria-labelledby="grants">
            <header class="page-head">
                <h2 id="grants">"Grants"</h2>
                <Show when=move || subject.manageable.get()><AddGrant subject /></Show>
            </header>
            <Show when=move || !live.read().is_empty() fallback=none>
                <table class="table">
                    <thead><tr><th>"Tool"</th><th>"Where"</th><th>"Risk"</th><th>"Approval"</th><td></td></tr></thead>
                    <tbody>
                        <For each=move || live.get() key=|grant| grant.id let:grant><Row subject grant /></For>
                    </tbody>
                </table>
            </Show>
        </section>
    }
}

#[component]
fn Row(subject: Subject, grant: Grant) -> impl IntoView {
    let console = console();
    let grant_id = grant.id;
    let revoke = move |_| async move {
        let grant = api::revoke_grant(GrantRef { grant_id }).await?;
        console.announce(format!("Revoked the grant for {}.", grant.tool));
        subject.detail.reload();
        Ok(())
    };
    let always_asks = grant.action == Action::Execute
        && subject.agent.get_untracked().autonomy == Autonomy::ApprovalExecution;
    let approval = match (grant.risk.needs_dual_control(), grant.after_dual_control) {
        (true, AfterDualControl::Manual) => "Two people, then by hand",
        (true, AfterDualControl::Agent) => "Two people, then the agent",
        _ if grant.requires_approval || always_asks => "One person",
        _ => "None",
    };
    let title = StoredValue::new(format!("Revoke the grant for {}?", grant.tool));
    view! {
        <tr>
            <th scope="row"><code>{grant.tool.to_string()}</code> <small>{grant.action.label()} " over " {grant.interface.label()}</small></th>
            <td data-label="Where">{format!("{} · {}", grant.domain, grant.environment)}</td>
            <td data-label="Risk">{grant.risk.tag()}</td>
            <td data-label="Approval">{approval}</td>
            <td>
                <Show when=move || subject.manageable.get()>
                    <Confirm label="Revoke" title=title.get_value() class="small" danger=true submit=revoke>
                        <p>"Calls that rely on it are denied from now on, also those that are approved but not yet consumed."</p>
                    </Confirm>
                </Show>
            </td>
        </tr>
    }
}

#[component]
fn AddGrant(subject: Subject) -> impl IntoView {
    let console = console();
    let submit = move |fields: Fields| async move {
        let risk = fields.text("risk").parse().unwrap_or(Risk::Critical);
        if risk == Risk::High && !fields.is_ticked("after_dual_control") {
            return Err(Problem::invalid("after_dual_control", "needs a choice").into());
        }
        let grant = api::create_grant(Fields::input(json!({
            "agent_id": subject.agent.get_untracked().id,
            "tool": fields.text("tool"),
            "action": fields.text("action"),
            "interface": fields.text("interface"),
            "domain": fields.text("domain"),
            "environment": fields.text("environment"),
            "risk": risk,
            "requires_approval": risk.needs_dual_control() || fields.is_ticked("requires_approval"),
            "after_dual_control": fields.optional("after_dual_control"),
            "ttl_seconds": fields.number("ttl_seconds"),
            "max_ttl_seconds": fields.number("max_ttl_seconds"),
            "consume_window_seconds": fields.number("consume_window_seconds"),
            "claim_window_seconds": fields.number("claim_window_seconds"),
        }))?)
        .await?;
        console.announce(format!("Granted {}.", grant.tool));
        subject.detail.reload();
        Ok(())
    };
    view! {
        <Confirm label="Add grant" title="Add a grant" action="Grant" submit><GrantFields subject /></Confirm>
    }
}

#[component]
fn GrantFields(subject: Subject) -> impl IntoView {
    let is_admin = console().has(Role::Admin);
    let agent = subject.agent.get_untracked();
    let actions: Vec<_> = Action::ALL
        .iter()
        .rev()
        .copied()
        .filter(|action| agent.autonomy.permits(*action))
        .collect();
    let risk = RwSignal::new(Risk::Medium);
    let approval = move || {
        match risk.get() {
        Risk::Low | Risk::Medium => {
            let choices = vec![Choice { value: "yes".into(), label: "A person approves each call".into(), hint: "" }];
            view! { <Choices name="requires_approval" label="Approval" many=true choices chosen=vec!["yes".into()] /> }.into_any()
        }
        Risk::High => {
            let (afters, hint): (&[_], _) = match is_admin {
                true => (&[AfterDualControl::Manual, AfterDualControl::Agent], ""),
                false => (&[AfterDualControl::Manual], "Only an admin can let the agent run it."),
            };
            view! { <Choices name="after_dual_control" label="After two people approve" choices=options(afters) hint /> }.into_any()
        }
        Risk::Critical => view! {
            <p class="callout plain">"Two people approve a critical call, and a person then carries it out by hand."</p>
        }
        .into_any(),
    }
    };
    view! {
        <Input name="tool" label="Tool" placeholder="payments.refund" hint="A name, or a pattern such as files.*" />
        <div class="pair">
            <Select name="action" label="Action" choices=options(&actions) />
            <Select name="interface" label="Interface" choices=options(Interface::ALL) />
            <Select name="domain" label="Domain" choices=options(&agent.domains) />
            <Select name="environment" label="Environment" choices=options(&agent.environments) />
        </div>
        <div on:change=move |event| risk.set(event_target_value(&event).parse().unwrap_or(Risk::Critical))>
            <Select name="risk" label="Risk" choices=options(Risk::ALL) value=Risk::Medium.as_str() hint="High and critical need two people." />
        </div>
        {approval}
        <details>
            <summary>"Time limits, in seconds"</summary>
            <div class="pair">
                <Input name="ttl_seconds" label="To decide" kind="number" placeholder="300" />
                <Input name="max_ttl_seconds" label="To decide, at most" kind="number" placeholder="604800" />
                <Input name="consume_window_seconds" label="To consume" kind="number" placeholder="600" />
                <Input name="claim_window_seconds" label="To claim by hand" kind="number" placeholder="86400" />
            </div>
        </details>
    }
}

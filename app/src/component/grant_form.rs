//! The form for a new grant, empty or filled in.

use leptos::prelude::*;
use serde_json::{Value, json};
use twokey_core::{
    Action, AfterDualControl, Agent, Environment, Interface, NewGrant, Problem, ReviewMode, Risk,
    Role,
};

use super::{
    ApproverFields, BudgetFields, Choice, Choices, Confirm, Fields, Input, Select, TextArea, Tick,
    WhatIfPanel, options, read_approvers, read_budget,
};
use crate::{api, console::console};

#[component]
pub fn GrantDialog(
    #[prop(into)] agent: Signal<Agent>,
    label: &'static str,
    title: &'static str,
    #[prop(optional)] class: &'static str,
    #[prop(optional)] initial: Option<NewGrant>,
    #[prop(optional)] note: Option<&'static str>,
    /// Tries it on the requests of so many days as soon as it opens.
    #[prop(optional)]
    tried_over: Option<u32>,
) -> impl IntoView {
    let console = console();
    let read = move |fields: &Fields| {
        let own = json!({
            "agent_id": agent.get_untracked().id,
            "tool": fields.text("tool"),
            "domain": fields.text("domain"),
            "environment": fields.text("environment"),
            "expires_at": fields.time("expires_at"),
        });
        read_grant(fields, own)
    };
    let submit = move |fields: Fields| async move {
        let report = api::create_grant(Fields::input(read(&fields)?)?).await?;
        let limit = if report.grant.when.is_some() { " where its condition holds" } else { "" };
        let warnings = report.warnings.join(" ");
        console.done(format!("Granted {}{limit}. {warnings}", report.grant.tool).trim_end());
        Ok(())
    };
    let initial = StoredValue::new(initial);
    let what_if = move || view! { <WhatIfPanel at_once=tried_over draft=move |fields: &Fields| Ok(json!({"grant": read(fields)?})) /> };
    view! {
        <Confirm label title action="Grant" class submit>
            {note.map(|note| view! { <p class="soft">{note}</p> })}
            {tried_over.is_some().then(what_if)}
            <GrantFields agent=Some(agent.get_untracked()) initial=initial.get_value() />
            {tried_over.is_none().then(what_if)}
        </Confirm>
    }
}

/// What [`GrantFields`] hold for both an agent and a template, joined with `others`.
pub fn read_grant(fields: &Fields, mut others: Value) -> Result<Value, Problem> {
    let risk = fields.text("risk").parse().unwrap_or(Risk::Critical);
    if risk == Risk::High && !fields.is_ticked("after_dual_control") {
        return Err(Problem::invalid("after_dual_control", "needs a choice"));
    }
    let shared = json!({
        "action": fields.text("action"),
        "interface": fields.text("interface"),
        "risk": risk,
        "requires_approval": risk.needs_dual_control() || fields.is_ticked("requires_approval"),
        "after_dual_control": fields.optional("after_dual_control"),
        "approvers": read_approvers(fields),
        "review": fields.optional("review"),
        "when": fields.optional("when"),
        "budget": read_budget(fields)?,
        "requires_on_behalf_of": fields.is_ticked("requires_on_behalf_of"),
        "ttl_seconds": fields.number("ttl_seconds"),
        "max_ttl_seconds": fields.number("max_ttl_seconds"),
        "consume_window_seconds": fields.number("consume_window_seconds"),
        "claim_window_seconds": fields.number("claim_window_seconds"),
    });
    if let (Value::Object(others), Value::Object(shared)) = (&mut others, shared) {
        others.extend(shared);
    }
    Ok(others)
}

/// Without an agent, they are for a template.
#[component]
pub fn GrantFields(agent: Option<Agent>, initial: Option<NewGrant>) -> impl IntoView {
    let is_admin = console().has(Role::Admin);
    let review_hint = if console().viewer.read_untracked().has_reviewer {
        "It never takes the place of two people, a group or a rule's demand for a person."
    } else {
        "This server has no reviewer model, so calls that it is to decide are denied."
    };
    let actions: Vec<_> = Action::ALL
        .iter()
        .rev()
        .copied()
        .filter(|action| agent.as_ref().is_none_or(|agent| agent.autonomy.permits(*action)))
        .collect();
    let text = |field: fn(&NewGrant) -> String| initial.as_ref().map(field).unwrap_or_default();
    let risk = RwSignal::new(initial.as_ref().map_or(Risk::Medium, |grant| grant.risk));
    let asks = initial.as_ref().is_none_or(|grant| grant.requires_approval);
    let names_a_person =
        initial.as_ref().is_some_and(|grant| grant.requires_on_behalf_of == Some(true));
    let dual_risk = Memo::new(move |_| Some(risk.get()).filter(|risk| risk.needs_dual_control()));
    let approval = move || {
        match dual_risk.get() {
            None => view! { <Tick name="requires_approval" label="A person approves each call" ticked=asks /> }.into_any(),
            Some(Risk::High) => {
                let executors: &[AfterDualControl] = if is_admin {
                    &[AfterDualControl::Manual, AfterDualControl::Agent]
                } else {
                    &[AfterDualControl::Manual]
                };
                let hint = if is_admin { "" } else { "Only an admin can let the agent run it." };
                view! { <Choices name="after_dual_control" label="After two people approve" choices=options(executors) hint /> }.into_any()
            }
            Some(_) => view! {
                <p class="callout plain">"Two people approve a critical call, and a person then carries it out by hand."</p>
            }
            .into_any(),
        }
    };
    let is_for_agent = agent.is_some();
    let places = match agent {
        Some(agent) => view! {
            <Select name="domain" label="Domain" choices=options(&agent.domains) value=text(|grant| grant.domain.to_string()) />
            <Select name="environment" label="Environment" choices=options(&agent.environments) value=text(|grant| grant.environment.to_string()) />
        }
        .into_any(),
        None => {
            let environments = [vec![Choice::new("", "Each of the agent's")], options(Environment::ALL)].concat();
            view! {
                <Input name="domain" label="Domain" placeholder="Each of the agent's" />
                <Select name="environment" label="Environment" choices=environments />
            }
            .into_any()
        }
    };
    let when = text(|grant| grant.when.as_deref().unwrap_or_default().to_owned());
    let is_suggested = !when.is_empty();
    let when = view! {
        <TextArea name="when" label="Only when" value=when placeholder="args.amount_cents <= 5000" hint="Optional: a condition in CEL on args, hosts, shell and more." />
    };
    // A suggested condition is what the person must read first.
    let (when_first, when_last) =
        if is_suggested { (Some(when), None) } else { (None, Some(when)) };
    view! {
        {when_first}
        <Input name="tool" label="Tool" value=text(|grant| grant.tool.to_string()) placeholder="payments.refund" hint="A name, or a pattern such as files.*" />
        <div class="pair">
            <Select name="action" label="Action" choices=options(&actions) value=text(|grant| grant.action.to_string()) />
            <Select name="interface" label="Interface" choices=options(Interface::ALL) value=text(|grant| grant.interface.to_string()) />
            {places}
        </div>
        <div on:change=move |event| risk.set(event_target_value(&event).parse().unwrap_or(Risk::Critical))>
            <Select name="risk" label="Risk" choices=options(Risk::ALL) value=risk.get_untracked().as_str() hint="High and critical need two people." />
        </div>
        {approval}
        <Select name="review" label="Safety reviewer" choices=options(ReviewMode::ALL) hint=review_hint />
        {when_last}
        <ApproverFields initial=None />
        <BudgetFields />
        <details>
            <summary>"Expiry and time limits"</summary>
            <div class="stack">
                {is_for_agent.then(|| view! { <Input name="expires_at" label="The grant expires" kind="datetime-local" hint="Optional, in your time zone." /> })}
                <div class="pair">
                    <Input name="ttl_seconds" label="Seconds to decide" kind="number" placeholder="300" />
                    <Input name="max_ttl_seconds" label="At most, with extensions" kind="number" placeholder="604800" />
                    <Input name="consume_window_seconds" label="Seconds to consume" kind="number" placeholder="600" />
                    <Input name="claim_window_seconds" label="Seconds to claim by hand" kind="number" placeholder="86400" />
                </div>
            </div>
        </details>
        <Tick name="requires_on_behalf_of" label="Requests must name the person they are for" ticked=names_a_person />
    }
}

use leptos::prelude::*;
use serde_json::json;
use twokey_core::{AfterDualControl, Agent, Effect, Empty, ErrorCode, Rule, Rulebook};

use super::trial::{TryDraft, agent_choices};

use crate::{
    api,
    component::{
        ApproverFields, Choice, Choices, Confirm, Fields, Input, Select, TextArea, WhatIfPanel,
        Worded, options, read_approvers, values,
    },
    console::console,
};

/// Adds a rule, or replaces the one given.
#[component]
pub fn RuleDialog(book: Signal<Rulebook>, rule: Option<Rule>) -> impl IntoView {
    let console = console();
    let agents = Memo::new(move |_| book.read().agents.clone());
    let replaced = StoredValue::new(rule.clone());
    let replaces = move || replaced.get_value().map(|rule| rule.id);
    let read = move |fields: &Fields| {
        json!({
            "name": fields.text("name"),
            "when": fields.text("when"),
            "effect": fields.text("effect"),
            "after_dual_control": fields.optional("after_dual_control"),
            "approvers": read_approvers(fields),
            "agent_id": fields.optional("agent_id"),
            "tools": fields.comma_separated("tools"),
            "replaces": replaces(),
        })
    };
    let submit = move |fields: Fields| async move {
        if let Some(old) = replaced.get_value() {
            let live = api::load_rules(Empty {}).await?.rules;
            if live.iter().all(|rule| rule.id != old.id) {
                let successor = live.into_iter().find(|rule| rule.name == old.name);
                let message = meanwhile(successor.as_ref());
                replaced.try_set_value(successor);
                return Err(ErrorCode::Stale.because(message).into());
            }
        }
        api::create_rule(Fields::input(read(&fields))?).await?;
        console.done("Saved the rule.");
        Ok(())
    };
    let (label, title, class) = match rule {
        Some(_) => ("Edit", "Edit the rule", "small"),
        None => ("Add rule", "Add a rule", "primary"),
    };
    let rule = StoredValue::new(rule);
    view! {
        <Confirm label title action="Save" class submit>
            {replaced.set_value(rule.get_value())}
            <RuleFields agents rule=rule.get_value() />
            <TryDraft agents draft=read />
            <WhatIfPanel draft=move |fields: &Fields| Ok(json!({"rule": read(fields)})) />
        </Confirm>
    }
}

fn meanwhile(successor: Option<&Rule>) -> String {
    match successor {
        Some(rule) => format!(
            "Not saved yet: someone has changed this rule meanwhile. It is now “{}” when {}. Save again to put yours in its place.",
            rule.effect.label(),
            rule.when
        ),
        None => "Not saved yet: someone has revoked or renamed this rule meanwhile. Save again to add yours as a new one.".into(),
    }
}

#[component]
fn RuleFields(agents: Memo<Vec<Agent>>, rule: Option<Rule>) -> impl IntoView {
    let text = |field: fn(&Rule) -> String| rule.as_ref().map(field).unwrap_or_default();
    let choices = Signal::derive(move || {
        [vec![Choice::new("", "All agents")], agent_choices(&agents.read())].concat()
    });
    let effect = RwSignal::new(rule.as_ref().map_or(Effect::RequireApproval, |rule| rule.effect));
    let approvers = StoredValue::new(rule.as_ref().and_then(|rule| rule.approvers.clone()));
    let after = rule.as_ref().map(|rule| rule.after_dual_control).unwrap_or_default();
    view! {
        <Input name="name" label="Name" value=text(|rule| rule.name.to_string()) placeholder="large-refunds" />
        <TextArea
            name="when"
            label="When"
            value=text(|rule| rule.when.to_string())
            placeholder="args.amount_cents > 100000"
            hint="In CEL. It sees tool, args, agent, environment, domain, mutation_verb, egress_target, hosts, shell, effects and untrusted. If it fails on a call, the rule takes its effect."
        />
        <div class="pair">
            <Select
                name="agent_id"
                label="Agent"
                choices
                value=text(|rule| rule.agent_id.map(|id| id.to_string()).unwrap_or_default())
            />
            <Input name="tools" label="Tools" value=text(|rule| values(&rule.tools).join(", ")) placeholder="payments.*" hint="Separated by commas. Empty for all." />
        </div>
        <div on:change=move |event| effect.set(event_target_value(&event).parse().unwrap_or(Effect::Deny))>
            <Choices name="effect" label="Effect" choices=options(Effect::ALL) chosen=values(&[effect.get_untracked()]) />
        </div>
        <Show when=move || effect.get() == Effect::RequireDualControl>
            <Choices name="after_dual_control" label="After two people approve" choices=options(AfterDualControl::ALL) chosen=values(&[after]) />
        </Show>
        <Show when=move || effect.get() != Effect::Deny><ApproverFields initial=approvers.get_value() /></Show>
    }
}

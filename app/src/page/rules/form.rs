use leptos::prelude::*;
use serde_json::json;
use twokey_core::{AfterDualControl, Agent, Effect, Rule};

use crate::{
    api,
    component::{
        ApproverFields, Choice, Choices, Confirm, Fields, Input, Select, TextArea, WhatIfPanel,
        options, read_approvers, values,
    },
    console::console,
};

/// Adds a rule, or replaces the one given.
#[component]
pub fn RuleDialog(agents: Memo<Vec<Agent>>, rule: Option<Rule>) -> impl IntoView {
    let console = console();
    let replaces = rule.as_ref().map(|rule| rule.id);
    let read = move |fields: &Fields| {
        json!({
            "name": fields.text("name"),
            "when": fields.text("when"),
            "effect": fields.text("effect"),
            "after_dual_control": fields.optional("after_dual_control"),
            "approvers": read_approvers(fields),
            "agent_id": fields.optional("agent_id"),
            "tools": fields.comma_separated("tools"),
            "replaces": replaces,
        })
    };
    let submit = move |fields: Fields| async move {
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
            <RuleFields agents=agents.get_untracked() rule=rule.get_value() />
            <WhatIfPanel draft=move |fields: &Fields| Ok(json!({"rule": read(fields)})) />
        </Confirm>
    }
}

pub fn agent_choices(agents: &[Agent]) -> Vec<Choice> {
    agents.iter().map(|agent| Choice::new(agent.id, &agent.code)).collect()
}

#[component]
fn RuleFields(agents: Vec<Agent>, rule: Option<Rule>) -> impl IntoView {
    let text = |field: fn(&Rule) -> String| rule.as_ref().map(field).unwrap_or_default();
    let everyone = Choice::new("", "All agents");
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
                choices=[vec![everyone], agent_choices(&agents)].concat()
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

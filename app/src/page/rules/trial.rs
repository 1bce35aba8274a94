use leptos::prelude::*;
use serde_json::{Value, json};
use twokey_core::{
    Agent, Interface, Problem, State, TrialResult,
    json::{Bounds, read},
};

use super::form::agent_choices;
use crate::{
    api,
    component::{
        Fields, Form, Input, Section, Select, Submit, Tag, TextArea, Tone, Worded, derived_facts,
        options, scoped, step,
    },
};

const BOUNDS: Bounds = Bounds { nesting: 60, values: 100_000 };

#[component]
pub fn TryACall(agents: Memo<Vec<Agent>>) -> impl IntoView {
    let result = RwSignal::new(None);
    let submit = move |fields: Fields| async move {
        result.try_set(None);
        let arguments = match fields.optional("arguments") {
            Some(text) => Some(read_arguments(&text)?),
            None => None,
        };
        let trial = Fields::input(json!({
            "agent_id": fields.text("agent_id"),
            "prompt": fields.optional("prompt"),
            "on_behalf_of": fields.optional("on_behalf_of"),
            "call": {
                "tool": fields.text("tool"),
                "arguments": arguments,
                "domain": fields.optional("domain"),
                "environment": fields.optional("environment"),
                "interface": fields.text("interface"),
                "mutation_verb": fields.optional("mutation_verb"),
                "egress_target": fields.optional("egress_target"),
            },
        }))?;
        result.try_set(Some(api::try_call(trial).await?));
        Ok(())
    };
    let none = || view! { <p class="panel soft">"Add an agent first."</p> };
    view! {
        <Section title="Try a call">
            <Show when=move || !agents.read().is_empty() fallback=none>
                <div class="pair trial">
                    <div class="panel"><Form submit>{scoped(|| view! { <TrialFields agents=agents.get_untracked() /> })}</Form></div>
                    <div class="panel stack tight" aria-label="Decision" role="group" aria-live="polite">
                        {move || match result.get() {
                            Some(result) => decision(result),
                            None => view! { <p class="soft">"See how today's policy would decide, step by step. Nothing is recorded or run."</p> }.into_any(),
                        }}
                    </div>
                </div>
            </Show>
        </Section>
    }
}

fn read_arguments(text: &str) -> Result<Value, Problem> {
    read(text, BOUNDS).map_err(|problem| {
        Problem { message: problem.message.replace("The body", "This"), ..problem }.at("arguments")
    })
}

#[component]
fn TrialFields(agents: Vec<Agent>) -> impl IntoView {
    let choices = agent_choices(&agents);
    let chosen = RwSignal::new(agents.first().cloned());
    let choose = move |event| {
        chosen.set(
            agents.iter().find(|agent| agent.id.to_string() == event_target_value(&event)).cloned(),
        )
    };
    let place = move || {
        chosen.get().map(|agent| view! {
            <Select name="domain" label="Domain" choices=options(&agent.domains) />
            <Select name="environment" label="Environment" choices=options(&agent.environments) />
        })
    };
    view! {
        <div class="pair">
            <div on:change=choose><Select name="agent_id" label="Agent" choices /></div>
            <Input name="tool" label="Tool" placeholder="payments.refund" />
            {place}
        </div>
        <TextArea name="arguments" label="Arguments, as JSON" placeholder=r#"{"amount_cents": 250000}"# />
        <details>
            <summary>"More of the request"</summary>
            <div class="pair">
                <Input name="mutation_verb" label="Mutation verb" />
                <Input name="egress_target" label="Egress target" />
                <Select name="interface" label="Interface" choices=options(Interface::ALL) />
                <Input name="on_behalf_of" label="On behalf of" />
                <Input name="prompt" label="Prompt" />
            </div>
        </details>
        <div class="actions"><Submit label="Try it" /></div>
    }
}

fn decision(result: TrialResult) -> AnyView {
    let people = if result.approvals_required == 2 {
        "two".to_owned()
    } else {
        result.approvals_required.to_string()
    };
    let (tone, verdict) = match (result.state, result.after_dual_control) {
        (State::Denied, _) => {
            (Tone::Bad, format!("Denied: {}", result.reason_code.label().to_lowercase()))
        }
        (State::PendingApproval, Some(after)) => {
            (Tone::Warn, format!("Needs {people} people, then {}", after.label().to_lowercase()))
        }
        (State::Reviewing, _) => (Tone::Warn, "Goes to the safety reviewer".to_owned()),
        (State::PendingApproval, None) => (Tone::Warn, "Needs one person".to_owned()),
        _ => (Tone::Ok, "Allowed at once".to_owned()),
    };
    view! {
        <p><Tag tone>{verdict}</Tag></p>
        {result.steps.into_iter().map(step).collect_view()}
        {derived_facts(&result.derived)}
    }
    .into_any()
}

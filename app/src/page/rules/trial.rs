//! Deciding on a typed call, under today's policy or with a rule that is yet to be saved.

use leptos::{prelude::*, task::spawn_local};
use serde_json::{Value, json};
use twokey_core::{
    Agent, Interface, Problem, State, Trial, TrialResult,
    json::{Bounds, read},
};

use crate::{
    api::{self, ApiError},
    component::{
        Choice, Fields, Form, FormState, Input, Section, Select, Submit, Tag, TextArea, Tone,
        Worded, derived_facts, options, scoped, step,
    },
    console::console,
};

const BOUNDS: Bounds = Bounds { nesting: 60, values: 100_000 };

#[component]
pub fn TryACall(agents: Memo<Vec<Agent>>) -> impl IntoView {
    let result = RwSignal::new(None);
    let tried = StoredValue::new(None::<Trial>);
    let decide = async move |trial: Trial| {
        let answer = api::try_call(trial.clone()).await;
        if tried.try_get_value().flatten() == Some(trial) {
            result.try_set(answer.clone().ok());
        }
        answer.map(drop)
    };
    let submit = move |fields: Fields| async move {
        result.try_set(None);
        let trial = read_trial(&fields, "agent_id", Value::Null)?;
        tried.set_value(Some(trial.clone()));
        decide(trial).await
    };
    let revision = console().revision;
    let decide_again = move |_: &_, _: Option<&_>, _| {
        if let Some(trial) = tried.get_value() {
            // Without an answer, no verdict is shown.
            spawn_local(async move { drop(decide(trial).await) });
        }
    };
    Effect::watch(move || revision.get(), decide_again, false);
    let forget = move |_| {
        tried.set_value(None);
        result.set(None);
    };
    let none = || view! { <p class="panel soft">"Add an agent first."</p> };
    view! {
        <Section title="Try a call">
            <Show when=move || !agents.read().is_empty() fallback=none>
                <div class="pair trial">
                    <div class="panel" on:input=forget>
                        <Form submit>
                            {scoped(|| view! { <TrialFields agents agent_field="agent_id" agent_label="Agent" /> })}
                            <div class="actions"><Submit label="Try it" /></div>
                        </Form>
                    </div>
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

/// Goes inside a rule's form. `draft` gives the rule that the form holds.
#[component]
pub fn TryDraft<F>(agents: Memo<Vec<Agent>>, draft: F) -> impl IntoView
where
    F: Fn(&Fields) -> Value + Copy + Send + Sync + 'static,
{
    let is_unfolded = RwSignal::new(false);
    let result = RwSignal::new(None::<Result<TrialResult, ApiError>>);
    let edit_count = crate::component::clear_on_edit(result);
    let form = expect_context::<FormState>();
    let run = move |event: &web_sys::Event| {
        form.mistake.set(None);
        let Some(fields) = Fields::around(event) else { return };
        let trial = fields.and_then(|fields| read_trial(&fields, "caller_id", draft(&fields)));
        let edits_at_start = edit_count.get_value();
        spawn_local(async move {
            let answer = async { api::try_call(trial?).await }.await;
            if edit_count.try_get_value() == Some(edits_at_start)
                && !answer.as_ref().is_err_and(|failure| form.point_out(&failure.error))
            {
                result.try_set(Some(answer));
            }
        });
    };
    // It would otherwise submit the rule's form, and save the draft.
    let try_on_enter = move |event: leptos::ev::KeyboardEvent| {
        if event.key() == "Enter"
            && event_target::<web_sys::Element>(&event).matches("input, select") == Ok(true)
        {
            event.prevent_default();
            run(&event);
        }
    };
    let verdict = move || match result.get()? {
        Ok(result) => Some(decision(result)),
        Err(failure) => Some(view! { <p class="mistake">{failure.error.message}</p> }.into_any()),
    };
    view! {
        <details class="trial" on:toggle=move |_| is_unfolded.set(true)>
            <summary>"Try it on a call"</summary>
            <Show when=move || is_unfolded.get()>
                <div class="stack" role="group" aria-label="Try it on a call" on:keydown=try_on_enter>
                    {scoped(|| view! { <TrialFields agents agent_field="caller_id" agent_label="Called by" /> })}
                    <div><button type="button" class="small" on:click=move |event| run(&event)>"Try this call"</button></div>
                    <div class="stack tight" aria-live="polite">{verdict}</div>
                </div>
            </Show>
        </details>
    }
}

pub fn agent_choices(agents: &[Agent]) -> Vec<Choice> {
    agents.iter().map(|agent| Choice::new(agent.id, &agent.code)).collect()
}

fn read_trial(fields: &Fields, agent_field: &str, rule: Value) -> Result<Trial, Problem> {
    let arguments = fields.optional("arguments").map(|text| read_arguments(&text)).transpose()?;
    Fields::input(json!({
        "agent_id": fields.text(agent_field),
        "prompt": fields.optional("prompt"),
        "on_behalf_of": fields.optional("on_behalf_of"),
        "rule": rule,
        "call": {
            "tool": fields.text("tool"),
            "arguments": arguments,
            "domain": fields.optional("domain"),
            "environment": fields.optional("environment"),
            "interface": fields.text("interface"),
            "mutation_verb": fields.optional("mutation_verb"),
            "egress_target": fields.optional("egress_target"),
        },
    }))
}

fn read_arguments(text: &str) -> Result<Value, Problem> {
    read(text, BOUNDS).map_err(|problem| {
        let message = match &problem.field {
            Some(field) => format!(
                "At {field}, this {}.",
                problem.rule().unwrap_or_default().trim_end_matches('.')
            ),
            None => problem.message.replace("The body", "This"),
        };
        Problem { message, ..problem }.at("arguments")
    })
}

#[component]
fn TrialFields(
    agents: Memo<Vec<Agent>>,
    agent_field: &'static str,
    agent_label: &'static str,
) -> impl IntoView {
    let choices = Signal::derive(move || agent_choices(&agents.read()));
    let chosen_id = RwSignal::new(String::new());
    // A list whose choice is gone shows its first.
    let chosen = Memo::new(move |_| {
        let agents = agents.read();
        agents
            .iter()
            .find(|agent| agent.id.to_string() == *chosen_id.read())
            .or(agents.first())
            .cloned()
    });
    let domains = Signal::derive(move || {
        chosen.get().map(|agent| options(&agent.domains)).unwrap_or_default()
    });
    let environments = Signal::derive(move || {
        chosen.get().map(|agent| options(&agent.environments)).unwrap_or_default()
    });
    view! {
        <div class="pair">
            <div on:change=move |event| chosen_id.set(event_target_value(&event))><Select name=agent_field label=agent_label choices /></div>
            <Input name="tool" label="Tool" placeholder="payments.refund" />
            <Select name="domain" label="Domain" choices=domains />
            <Select name="environment" label="Environment" choices=environments />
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

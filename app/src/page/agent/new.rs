//! From nothing to an agent's first request.

use leptos::prelude::*;
use leptos_router::hooks::use_navigate;
use serde_json::json;
use twokey_core::{AgentWithKey, Autonomy, OutputInjection, Preset};
use wasm_bindgen::JsCast;
use web_sys::{Element, Event, HtmlInputElement, HtmlSelectElement};

use super::definition::{DefinitionFields, definition};
use crate::{
    api,
    component::{
        Choice, Choices, Fields, Form, Input, ShownOnce, Submit, options, plural, scoped, values,
    },
    console::PageTitle,
};

#[component]
pub fn NewAgent() -> impl IntoView {
    let enlisted = RwSignal::new(None);
    let content = move || {
        scoped(|| match enlisted.get() {
            Some(enlisted) => ready_view(enlisted),
            None => view! { <NewAgentForm enlisted /> }.into_any(),
        })
    };
    view! {
        <PageTitle name="Add agent" />
        <main id="main" class="page narrow"><a class="back" href="/agents">"Agents"</a> {content}</main>
    }
}

#[component]
fn NewAgentForm(enlisted: RwSignal<Option<AgentWithKey>>) -> impl IntoView {
    let navigate = StoredValue::new(use_navigate());
    let submit = move |fields: Fields| async move {
        let agent = definition(
            &fields,
            json!({"code": fields.text("code"), "owner": fields.optional("owner")}),
        );
        if let Some(preset) = fields.optional("preset") {
            let tools = if names_tools(&preset) {
                fields.comma_separated("tools")
            } else {
                vec!["*".into()]
            };
            let input = json!({"agent": agent, "preset": preset, "tools": tools});
            enlisted.try_set(Some(api::set_up_agent(Fields::input(input)?).await?));
        } else {
            let agent = api::create_agent(Fields::input(agent)?).await?;
            navigate.try_with_value(|navigate| {
                navigate(&format!("/agents/{}", agent.id), Default::default())
            });
        }
        Ok(())
    };
    let mut presets = options(Preset::ALL);
    presets.push(Choice {
        value: String::new(),
        label: "Start empty".into(),
        hint: "A draft without grants or keys.",
    });
    let needs_tools = RwSignal::new(true);
    // A preset shows its own values in the controls that the person has left alone, and only there.
    let chosen_by_hand = StoredValue::new(Vec::<String>::new());
    let note_choice = move |event: &Event| {
        if let Some(name) = event_target::<Element>(event).get_attribute("name") {
            chosen_by_hand.update_value(|names| names.push(name));
        }
    };
    let follow_preset = move |event: Event| {
        let preset = event_target_value(&event);
        needs_tools.set(names_tools(&preset));
        let (autonomy, injections) = match preset.parse() {
            Ok(Preset::CodingAgent) => (Autonomy::LowRiskAutomatic, OutputInjection::Record),
            _ => (Autonomy::ApprovalExecution, OutputInjection::Escalate),
        };
        let untouched = |name: &str, rest: &str| {
            if chosen_by_hand.with_value(|names| names.iter().any(|chosen| chosen == name)) {
                return None;
            }
            document().query_selector(&format!("[name={name}]{rest}")).ok().flatten()
        };
        if let Some(radio) = untouched("autonomy", &format!("[value={autonomy}]")) {
            radio.unchecked_into::<HtmlInputElement>().set_checked(true);
        }
        if let Some(select) = untouched("output_injection", "") {
            select.unchecked_into::<HtmlSelectElement>().set_value(injections.as_str());
        }
    };
    view! {
        <h1>"Add an agent"</h1>
        <div class="panel" on:change=move |event| note_choice(&event) on:click=move |event| note_choice(&event)>
            <Form submit>
                <Input name="code" label="Code" placeholder="BILLING_BOT" hint="How the queue names it." />
                <DefinitionFields agent=None>
                    <Input name="owner" label="Owner" hint="A username. By default, you." />
                </DefinitionFields>
                <div on:change=follow_preset>
                    <Choices name="preset" label="To begin with" choices=presets chosen=values(&[Preset::AskOne]) />
                </div>
                <div hidden=move || !needs_tools.get()>
                    <Input name="tools" label="For these tools" placeholder="payments.*, mail.send" hint="Names or patterns, separated by commas. * means any tool. twokey exec asks for the tool exec." />
                </div>
                <div class="actions"><Submit label="Create agent" /></div>
            </Form>
        </div>
    }
}

fn names_tools(preset: &str) -> bool {
    preset.parse().is_ok_and(|preset: Preset| preset != Preset::CodingAgent)
}

fn ready_view(AgentWithKey { agent, grants, key }: AgentWithKey) -> AnyView {
    view! {
        <h1>{format!("{} is ready", agent.code)}</h1>
        <p>
            "It is active, with " {plural(grants.len(), "grant")} " and a key. "
            <a href=format!("/agents/{}", agent.id)>"See its page,"</a> " or " <a href=format!("/agents/{}?tab=connect", agent.id)>"connect it."</a>
        </p>
        <ShownOnce secret=key what="key" grant=grants.first().cloned() />
    }
    .into_any()
}

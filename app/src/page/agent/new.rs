//! From nothing to an agent's first request.

use leptos::prelude::*;
use leptos_router::hooks::use_navigate;
use serde_json::json;
use twokey_core::{
    AgentPaging, AgentWithKey, Autonomy, Environment, Template, TemplateDefinition,
    UntrustedArguments,
};
use wasm_bindgen::JsCast;
use web_sys::{Element, Event, HtmlInputElement, HtmlSelectElement};

use super::{
    definition::{DefinitionFields, definition},
    template::{TemplateFields, read_tools},
};
use crate::{
    api,
    component::{
        Choice, Fields, Form, Input, ShownOnce, Submit, Tick, load, load_later, plural, scoped,
        values,
    },
    console::{PageTitle, console},
};

#[component]
pub fn NewAgent() -> impl IntoView {
    let enlisted = RwSignal::new(None);
    let content = move || {
        scoped(|| match enlisted.get() {
            Some(enlisted) => ready_view(enlisted),
            None => load(
                || (),
                |()| api::whole_list(api::list_templates),
                move |templates| view! { <NewAgentForm templates=templates.value.get_untracked() enlisted /> },
            ),
        })
    };
    view! {
        <PageTitle name="Add agent" />
        <main id="main" class="page narrow"><a class="back" href="/agents">"Agents"</a> {content}</main>
    }
}

#[component]
fn NewAgentForm(
    templates: Vec<Template>,
    enlisted: RwSignal<Option<AgentWithKey>>,
) -> impl IntoView {
    let new_key = console().new_key;
    let navigate = StoredValue::new(use_navigate());
    let submit = move |fields: Fields| async move {
        let template = fields.optional("template");
        let others = json!({
            "code": fields.text("code"),
            "owner": fields.optional("owner"),
            "personal": fields.is_ticked("personal"),
            "template": template,
            "tools": read_tools(&fields),
        });
        let agent = definition(&fields, others);
        if template.is_some() {
            let ready = api::set_up_agent(Fields::input(agent)?).await?;
            new_key.try_set(Some((
                ready.agent.id,
                twokey_core::CreatedKey { id: ready.key_id, key: ready.key.clone() },
            )));
            enlisted.try_set(Some(ready));
        } else {
            let agent = api::create_agent(Fields::input(agent)?).await?;
            navigate.try_with_value(|navigate| {
                navigate(&format!("/agents/{}", agent.id), Default::default())
            });
        }
        Ok(())
    };
    let none =
        Choice { hint: "A draft without grants or keys.".into(), ..Choice::new("", "Start empty") };
    let known = StoredValue::new(templates.clone());
    // A template shows its own values in the controls that the person has left alone, and only there.
    let chosen_by_hand = StoredValue::new(Vec::<String>::new());
    let note_choice = move |event: &Event| {
        if let Some(name) = event_target::<Element>(event).get_attribute("name") {
            chosen_by_hand.update_value(|names| names.push(name));
        }
    };
    let show_starting_values = move |event: Event| {
        if event_target::<Element>(&event).get_attribute("name").as_deref() != Some("template") {
            return;
        }
        let name = event_target_value(&event);
        let known = known.get_value();
        let autonomy = starting_value(&known, &name, |given| given.autonomy);
        let autonomy = autonomy.unwrap_or(Autonomy::ApprovalExecution);
        let prompts = starting_value(&known, &name, |given| given.prompt_policy.clone());
        let prompts = prompts.unwrap_or_default();
        let on_untrusted = prompts.untrusted_arguments.unwrap_or(UntrustedArguments::Ask);
        let domains = starting_value(&known, &name, |given| given.domains.clone());
        let environments = starting_value(&known, &name, |given| given.environments.clone());
        let untouched = |name: &str, rest: &str| {
            if chosen_by_hand.with_value(|names| names.iter().any(|chosen| chosen == name)) {
                return None;
            }
            document().query_selector(&format!("[name={name}]{rest}")).ok().flatten()
        };
        if let Some(radio) = untouched("autonomy", &format!("[value={autonomy}]")) {
            radio.unchecked_into::<HtmlInputElement>().set_checked(true);
        }
        if let (Some(domains), Some(input)) = (domains, untouched("domains", "")) {
            input.unchecked_into::<HtmlInputElement>().set_value(&values(&domains).join(", "));
        }
        for environment in Environment::ALL {
            let tick = untouched("environments", &format!("[value={environment}]"));
            if let (Some(given), Some(tick)) = (&environments, tick) {
                tick.unchecked_into::<HtmlInputElement>().set_checked(given.contains(environment));
            }
        }
        for (name, value) in [
            ("output_injection", prompts.output_injection.as_str()),
            ("untrusted_arguments", on_untrusted.as_str()),
        ] {
            if let Some(select) = untouched(name, "") {
                select.unchecked_into::<HtmlSelectElement>().set_value(value);
            }
        }
        if let Some(input) = untouched("trusted_tools", "") {
            input
                .unchecked_into::<HtmlInputElement>()
                .set_value(&values(prompts.trusted_tools()).join(", "));
        }
    };
    view! {
        <h1>"Add an agent"</h1>
        <div class="panel" on:change=move |event| note_choice(&event) on:click=move |event| note_choice(&event)>
            <Form submit>
                <Input name="code" label="Code" placeholder="BILLING_BOT" hint="How the queue names it." />
                <DefinitionFields agent=None>
                    <Input name="owner" label="Owner" hint="A username. By default, you." />
                    <Tick name="personal" label="It is its owner's personal agent" hint="The owner then gives its single approvals, and other operators do not see it. This cannot be undone." />
                </DefinitionFields>
                <div class="stack" on:change=show_starting_values>
                    <TemplateFields templates none chosen="ask-one".into() />
                </div>
                <div class="actions"><Submit label="Create agent" /></div>
            </Form>
        </div>
    }
}

/// That of the template called `name`, or else of the one which it extends.
fn starting_value<T>(
    known: &[Template],
    name: &str,
    field: impl Fn(&TemplateDefinition) -> Option<T>,
) -> Option<T> {
    let find = |name: &str| known.iter().find(|template| template.name.as_str() == name);
    let own = &find(name)?.definition;
    field(own).or_else(|| field(&find(own.extends.as_ref()?.as_str())?.definition))
}

fn ready_view(AgentWithKey { agent, grants, key_id, key }: AgentWithKey) -> AnyView {
    let revision = console().revision;
    let agent_id = agent.id;
    let keys = load_later(
        move || revision.get().policy,
        move || api::list_keys(AgentPaging { agent_id, limit: None, cursor: None }),
    );
    let is_revoked = move || {
        keys.read()
            .iter()
            .flat_map(|keys| &keys.items)
            .any(|key| key.id == key_id && key.revoked_at.is_some())
    };
    let grant = grants.first().cloned();
    view! {
        <h1>{format!("{} is ready", agent.code)}</h1>
        <p>
            "It is active, with " {plural(grants.len(), "grant")} " and a key. "
            <a href=format!("/agents/{}", agent.id)>"See its page,"</a> " or " <a href=format!("/agents/{}?tab=connect", agent.id)>"connect it."</a>
        </p>
        <Show when=move || !is_revoked() fallback=|| view! { <p class="callout warn">"Its key has been revoked. Make another on its page."</p> }>
            <ShownOnce secret=key.clone() what="key" grant=grant.clone() />
        </Show>
    }
    .into_any()
}

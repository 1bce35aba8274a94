//! The list of agents, and the form for a new one.

use leptos::prelude::*;
use leptos_router::hooks::use_navigate;
use serde_json::json;
use twokey_core::{Agent, Autonomy, Environment, Role};

use crate::{
    api,
    component::{Choices, Fields, Form, Input, Submit, Visible, Worded, load, options},
    console::{PageTitle, console},
};

#[component]
pub fn Agents() -> impl IntoView {
    let console = console();
    let list = load(
        || (),
        |()| api::whole_list(api::list_agents),
        move |agents| {
            agents.follow(console.live);
            move || {
                match agents.value.get() {
            none if none.is_empty() => view! {
                <p class="panel soft">"No agents yet. An agent is a program that asks Twokey before it calls a tool."</p>
            }
            .into_any(),
            agents => view! {
                <table class="table">
                    <thead>
                        <tr><th>"Agent"</th><th>"Status"</th><th>"Autonomy"</th><th>"Environments"</th><th>"Owner"</th></tr>
                    </thead>
                    <tbody>{agents.into_iter().map(row).collect_view()}</tbody>
                </table>
            }
            .into_any(),
        }
            }
        },
    );
    view! {
        <PageTitle name="Agents" />
        <main id="main" class="page">
            <header class="page-head">
                <h1>"Agents"</h1>
                <Show when=move || console.has(Role::Admin)><a class="button primary" href="/agents/new">"Add agent"</a></Show>
            </header>
            {list}
        </main>
    }
}

fn row(agent: Agent) -> impl IntoView {
    view! {
        <tr>
            <th scope="row">
                <a href=format!("/agents/{}", agent.id)>{agent.code.to_string()}</a>
                <small><Visible text=agent.name.to_string() /></small>
            </th>
            <td data-label="Status">{agent.status.tag()}</td>
            <td data-label="Autonomy">{agent.autonomy.label()}</td>
            <td data-label="Environments"><span class="tags">{agent.environments.iter().map(Worded::tag).collect_view()}</span></td>
            <td data-label="Owner">{agent.owner.to_string()}</td>
        </tr>
    }
}

#[component]
pub fn NewAgent() -> impl IntoView {
    let navigate = StoredValue::new(use_navigate());
    let submit = move |fields: Fields| async move {
        let agent = api::create_agent(Fields::input(json!({
            "code": fields.text("code"),
            "name": fields.text("name"),
            "purpose": fields.text("purpose"),
            "domains": fields.comma_separated("domains"),
            "environments": fields.chosen("environments"),
            "autonomy": fields.text("autonomy"),
        }))?)
        .await?;
        navigate
            .with_value(|navigate| navigate(&format!("/agents/{}", agent.id), Default::default()));
        Ok(())
    };
    view! {
        <PageTitle name="Add agent" />
        <main id="main" class="page narrow">
            <a class="back" href="/agents">"Agents"</a>
            <h1>"Add an agent"</h1>
            <div class="panel">
                <Form submit>
                    <div class="pair">
                        <Input name="code" label="Code" placeholder="BILLING_BOT" hint="How the queue names it." />
                        <Input name="name" label="Name" placeholder="Billing assistant" />
                    </div>
                    <Input name="purpose" label="Purpose" placeholder="Refunds orders that support has cleared" />
                    <Input name="domains" label="Business domains" value="general" hint="One or more, separated by commas." />
                    <Choices name="environments" label="Environments" many=true choices=options(Environment::ALL) chosen=vec![Environment::Development.to_string()] />
                    <Choices name="autonomy" label="Autonomy" choices=options(Autonomy::ALL) chosen=vec![Autonomy::ApprovalExecution.to_string()] />
                    <div class="actions"><Submit label="Create agent" /></div>
                </Form>
            </div>
        </main>
    }
}

use leptos::prelude::*;
use twokey_core::{Agent, Role};

use crate::{
    api,
    component::{LoginCommand, Visible, Worded, load},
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
            move || table(agents.value.get())
        },
    );
    view! {
        <PageTitle name="Agents" />
        <main id="main" class="page">
            <header class="page-head">
                <h1>"Agents"</h1>
                <div class="actions">
                    <Show when=move || console.is_staff()><a class="button" href="/templates">"Templates"</a></Show>
                    <Show when=move || console.has(Role::Admin)><a class="button primary" href="/agents/new">"Add agent"</a></Show>
                </div>
            </header>
            {list}
        </main>
    }
}

fn table(agents: Vec<Agent>) -> AnyView {
    if agents.is_empty() {
        return view! {
            <div class="panel stack">
                <p class="soft">"No agents yet. An agent is a program that asks Twokey before it calls a tool. To get a personal one, run this on your computer:"</p>
                <LoginCommand />
            </div>
        }
        .into_any();
    }
    view! {
        <table class="table">
            <thead>
                <tr><th>"Agent"</th><th>"Status"</th><th>"Autonomy"</th><th>"Environments"</th><th>"Template"</th><th>"Owner"</th></tr>
            </thead>
            <tbody>{agents.into_iter().map(row).collect_view()}</tbody>
        </table>
    }
    .into_any()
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
            <td data-label="Template">{agent.template.map_or("None".to_owned(), |name| name.to_string())}</td>
            <td data-label="Owner"><span>{agent.owner.to_string()} {agent.personal.then(|| view! { <small>"Personal"</small> })}</span></td>
        </tr>
    }
}

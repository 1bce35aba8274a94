//! One agent: its status, grants and keys.

mod grants;
mod keys;
mod lifecycle;

use leptos::prelude::*;
use leptos_router::hooks::use_params_map;
use twokey_core::{Agent, AgentDetail, AgentRef, AgentStatus, Problem};

use self::{
    grants::Grants,
    keys::Keys,
    lifecycle::{Lifecycle, NextSteps},
};
use crate::{
    api,
    component::{Loaded, Visible, Worded, load},
    console::{PageTitle, console},
};

/// What the page's sections share.
#[derive(Clone, Copy)]
struct Subject {
    detail: Loaded<AgentDetail>,
    agent: Memo<Agent>,
    /// Whether the viewer can still change it.
    manageable: Memo<bool>,
}

#[component]
pub fn AgentPage() -> impl IntoView {
    let params = use_params_map();
    let fetch = |id: Option<String>| async move {
        let agent_id =
            id.and_then(|id| id.parse().ok()).ok_or_else(|| Problem::not_found("agent"))?;
        api::load_agent(AgentRef { agent_id }).await
    };
    let content = load(
        move || params.get().get("id"),
        fetch,
        |detail| {
            let console = console();
            detail.follow(console.live);
            let agent = Memo::new(move |_| detail.value.with(|detail| detail.agent.clone()));
            let manageable = Memo::new(move |_| {
                agent.with(|agent| {
                    agent.status != AgentStatus::Retired
                        && agent.is_managed_by(&console.user.read())
                })
            });
            let subject = Subject { detail, agent, manageable };
            let code = agent.get_untracked().code.to_string();
            view! {
                <PageTitle name=code.clone() />
                <header class="page-head">
                    <h1>{code} " " {move || agent.get().status.tag()}</h1>
                    <Lifecycle subject />
                </header>
                <NextSteps subject />
                {move || definition(agent.get())}
                <Grants subject />
                <Keys subject />
            }
        },
    );
    view! { <main id="main" class="page"><a class="back" href="/agents">"Agents"</a> {content}</main> }
}

fn definition(agent: Agent) -> impl IntoView {
    view! {
        <section class="panel stack" aria-label="Definition">
            <p><b><Visible text=agent.name.to_string() /></b> <br /> <span class="soft"><Visible text=agent.purpose.to_string() /></span></p>
            <dl class="facts">
                <div><dt>"Autonomy"</dt><dd>{agent.autonomy.label()}</dd></div>
                <div><dt>"Environments"</dt><dd class="tags">{agent.environments.iter().map(Worded::tag).collect_view()}</dd></div>
                <div><dt>"Domains"</dt><dd class="tags">{agent.domains.iter().map(Worded::tag).collect_view()}</dd></div>
                <div><dt>"Owner"</dt><dd>{agent.owner.to_string()}</dd></div>
            </dl>
        </section>
    }
}

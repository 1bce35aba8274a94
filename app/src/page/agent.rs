//! One agent: its definition, grants, keys, requests and versions.

mod connect;
mod definition;
mod grants;
mod history;
mod keys;
mod lifecycle;
mod new;
mod remembered;
mod template;

use leptos::prelude::*;
use leptos_router::hooks::{use_params_map, use_query_map};
pub use new::NewAgent;
use twokey_core::{Agent, AgentDetail, AgentRef, AgentStatus, Problem};

use self::{
    connect::Connect,
    definition::Definition,
    grants::Grants,
    history::{Requests, Versions},
    keys::{Credentials, Keys},
    lifecycle::{Lifecycle, NextSteps},
    remembered::RememberedApprovals,
};
use crate::{
    api,
    component::{Tag, Worded, load, scoped},
    console::{PageTitle, console},
};

/// What the page's sections share.
#[derive(Clone, Copy)]
struct AgentPageState {
    detail: Signal<AgentDetail>,
    agent: Memo<Agent>,
    /// Whether the viewer can still change it.
    manageable: Memo<bool>,
}

impl AgentPageState {
    /// One part of the detail, which wakes its readers only when it has changed.
    fn part<T: PartialEq + Send + Sync + 'static>(self, pick: fn(&AgentDetail) -> T) -> Memo<T> {
        Memo::new(move |_| self.detail.with(pick))
    }

    /// The version on screen when a form opened, so that a change made meanwhile is not overwritten.
    fn version_field(self) -> impl IntoView {
        view! { <input type="hidden" name="seen_version" value=self.agent.get_untracked().version /> }
    }
}

#[component]
pub fn AgentPage() -> impl IntoView {
    let params = use_params_map();
    let fetch = |id: Option<String>| async move {
        let agent_id =
            id.and_then(|id| id.parse().ok()).ok_or_else(|| Problem::not_found("agent"))?;
        api::load_agent(AgentRef { agent_id: Some(agent_id) }).await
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
            let page_state = AgentPageState { detail: detail.value, agent, manageable };
            let code = agent.get_untracked().code.to_string();
            let query = use_query_map();
            let id = agent.get_untracked().id;
            let is_connect_tab = Memo::new(move |_| query.read().get_str("tab") == Some("connect"));
            let content = move || {
                if is_connect_tab.get() {
                    scoped(|| view! { <Connect page_state /> })
                } else {
                    scoped(|| {
                        view! {
                            <NextSteps page_state />
                            <Definition page_state />
                            <RememberedApprovals page_state />
                            <Grants page_state />
                            <Keys page_state />
                            <Credentials page_state />
                            <Requests page_state />
                            <Versions page_state />
                        }
                    })
                }
            };
            view! {
                <PageTitle name=code.clone() />
                <header class="page-head">
                    <h1>{code} " " {move || agent.get().status.tag()} {move || agent.read().personal.then(|| view! { " " <Tag>"Personal"</Tag> })}</h1>
                    <Lifecycle page_state />
                </header>
                <nav class="views tabs" aria-label="Agent">
                    <a href=format!("/agents/{id}") aria-current=move || (!is_connect_tab.get()).then_some("true")>"Details"</a>
                    <a href=format!("/agents/{id}?tab=connect") aria-current=move || is_connect_tab.get().then_some("true")>"Connect"</a>
                </nav>
                {content}
            }
        },
    );
    view! { <main id="main" class="page"><a class="back" href="/agents">"Agents"</a> {content}</main> }
}

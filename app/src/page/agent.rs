//! One agent: its definition, grants, keys, requests and versions.

mod connect;
mod definition;
mod grant_tools;
mod grants;
mod history;
mod interruptions;
mod keys;
mod lifecycle;
mod new;
mod remembered;
mod template;
mod tools;

use leptos::prelude::*;
use leptos_router::hooks::{use_params_map, use_query_map};
pub use new::NewAgent;
use twokey_core::{Agent, AgentDetail, AgentRef, AgentStatus, CreatedKey, ErrorCode, Problem};

use self::{
    connect::Connect,
    definition::Definition,
    grants::Grants,
    history::{Requests, Versions},
    interruptions::LessToApprove,
    keys::{Credentials, Keys},
    lifecycle::{Lifecycle, NextSteps},
    remembered::RememberedApprovals,
    tools::{Tools, load_tools},
};
use crate::{
    api::{self, ApiError},
    component::{Tag, Worded, forget_once_ended, load, scoped, steady},
    console::{PageTitle, console},
};

/// What the page's sections share.
#[derive(Clone, Copy)]
struct AgentPageState {
    detail: Signal<AgentDetail>,
    agent: Memo<Agent>,
    /// Whether the viewer can still change it.
    manageable: Memo<bool>,
    /// The version that the open form is based on, so that a change made meanwhile is not overwritten.
    seen: StoredValue<Agent>,
    new_key: Memo<Option<CreatedKey>>,
}

impl AgentPageState {
    /// One part of the detail, which wakes its readers only when it has changed.
    fn part<T: PartialEq + Send + Sync + 'static>(self, pick: fn(&AgentDetail) -> T) -> Memo<T> {
        Memo::new(move |_| self.detail.with(pick))
    }

    /// Goes into a dialog that changes the agent.
    fn note_version(self) {
        self.seen.set_value(self.agent.get_untracked());
    }

    /// Says once what someone else has changed meanwhile. The form keeps what was typed.
    async fn expected_version(self) -> Result<u32, ApiError> {
        let seen = self.seen.get_value();
        let latest = api::get_agent(AgentRef { agent_id: Some(seen.id) }).await?;
        if latest.version == seen.version {
            return Ok(seen.version);
        }
        let differences = latest.differences(&seen).into_iter();
        let changes: String = differences
            .map(|difference| {
                format!(
                    " Its {} is now “{}”.",
                    difference.field.replace('_', " "),
                    difference.after
                )
            })
            .collect();
        let message = format!(
            "Not saved yet: {} has changed, and is now at version {}.{changes} Confirm again to make your changes on top of that.",
            latest.code, latest.version
        );
        self.seen.try_set_value(latest);
        Err(ErrorCode::Stale.because(message).into())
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
            // Grants and credentials run out without an event.
            detail.follow_in_time(console.live);
            let agent = Memo::new(move |_| detail.value.with(|detail| detail.agent.clone()));
            let manageable = Memo::new(move |_| {
                agent.with(|agent| {
                    agent.status != AgentStatus::Retired
                        && agent.is_managed_by(&console.user.read())
                })
            });
            let id = agent.get_untracked().id;
            let new_key = Memo::new(move |_| {
                console.new_key.get().filter(|(of, _)| *of == id).map(|(_, key)| key)
            });
            forget_once_ended(console.new_key, move |(_, new)| {
                let now = twokey_core::Time::from_timestamp_millis(console.live.now.get())
                    .unwrap_or_default();
                detail.value.read().keys.iter().any(|key| key.id == new.id && key.is_live(now))
            });
            let seen = StoredValue::new(agent.get_untracked());
            let page_state =
                AgentPageState { detail: detail.value, agent, manageable, seen, new_key };
            let code = agent.get_untracked().code.to_string();
            let query = use_query_map();
            let is_connect_tab = Memo::new(move |_| query.read().get_str("tab") == Some("connect"));
            let content = move || {
                if is_connect_tab.get() {
                    new_key.track();
                    scoped(|| view! { <Connect page_state /> })
                } else {
                    scoped(|| {
                        let tools = load_tools(page_state);
                        // They come first while a change waits.
                        let has_change =
                            steady(move || tools.read().iter().any(|tool| tool.change.is_some()));
                        view! {
                            <NextSteps page_state />
                            <Show when=move || has_change.get()><Tools page_state latest=tools /></Show>
                            <Definition page_state />
                            <RememberedApprovals page_state />
                            <LessToApprove page_state />
                            <Grants page_state />
                            <Show when=move || !has_change.get()><Tools page_state latest=tools /></Show>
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

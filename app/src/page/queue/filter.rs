//! The queue's search and filters, which live in its address.

use std::time::Duration;

use leptos::{html, prelude::*};
use leptos_router::{
    NavigateOptions,
    hooks::{use_location, use_navigate},
    location::Url,
};
use twokey_core::{Environment, QueueFilter, Risk};

use super::QueuePageState;
use crate::{
    component::{Choice, on_shortcut, options},
    console::console,
    query_string::query_value,
};

const TYPING_PAUSE: Duration = Duration::from_millis(250);

/// A value that makes no sense is no filter.
pub fn filter_of(query: &str) -> QueueFilter {
    let value = |name| query_value(query, name).unwrap_or_default();
    QueueFilter {
        search: value("search").parse().ok(),
        agent: value("agent").parse().ok(),
        environment: value("environment").parse().ok(),
        risk: value("risk").parse().ok(),
    }
}

fn pairs_of(filter: &QueueFilter) -> [(&'static str, String); 4] {
    fn text(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    [
        ("search", text(filter.search.as_ref())),
        ("agent", text(filter.agent.as_ref())),
        ("environment", text(filter.environment)),
        ("risk", text(filter.risk)),
    ]
}

/// Each pair with an `&` before it.
pub fn query_of(filter: &QueueFilter) -> String {
    let pairs = pairs_of(filter).into_iter().filter(|(_, value)| !value.is_empty());
    pairs.map(|(name, value)| format!("&{name}={}", Url::escape(&value))).collect()
}

#[component]
pub fn Filters(page_state: QueuePageState) -> impl IntoView {
    let filter = page_state.filter;
    let viewer = console().viewer;
    let navigate = use_navigate();
    let path = use_location().pathname;
    let set = Callback::new(move |(name, value): (&'static str, String)| {
        // The first of a name counts.
        let wanted = filter_of(&format!(
            "{name}={}{}",
            Url::escape(&value),
            query_of(&filter.get_untracked())
        ));
        let address = format!(
            "{}?view={}{}",
            path.get_untracked(),
            page_state.view.get_untracked(),
            query_of(&wanted)
        );
        navigate(&address, NavigateOptions { replace: true, scroll: false, ..Default::default() });
    });
    let value_of = move |wanted| {
        pairs_of(&filter.read()).into_iter().find(|(name, _)| *name == wanted).unwrap_or_default().1
    };

    let input = NodeRef::<html::Input>::new();
    on_shortcut("/", move || drop(input.get_untracked().map(|input| input.focus())));
    // The address follows the box while the person types, and the box follows the address otherwise.
    Effect::new(move || {
        let text = value_of("search");
        if let Some(input) = input.get().filter(|input| !input.matches(":focus").unwrap_or(false)) {
            input.set_value(&text);
        }
    });
    let search_soon = move |event| {
        let typed = event_target_value(&event);
        let search = move || {
            if input.try_get_untracked().flatten().is_some_and(|input| input.value() == typed) {
                set.run(("search", typed.trim().to_owned()));
            }
        };
        set_timeout(search, TYPING_PAUSE);
    };
    let on_keydown = move |event: leptos::ev::KeyboardEvent| {
        if event.key() == "Escape" {
            // It would also empty the box.
            event.prevent_default();
            let _ = event_target::<web_sys::HtmlElement>(&event).blur();
        }
    };

    let select = move |name: &'static str, label: &'static str, choices: Memo<Vec<Choice>>| {
        let option = move |Choice { value, label, .. }| {
            let own = value.clone();
            let is_chosen = Memo::new(move |_| value_of(name) == own);
            view! { <option value=value selected=is_chosen prop:selected=is_chosen>{label}</option> }
        };
        let all = move || [vec![Choice::new("", label)], choices.get()].concat();
        view! {
            <select aria-label=format!("Filter by {name}") class:set=move || !value_of(name).is_empty() on:change=move |event| set.run((name, event_target_value(&event)))>
                <For each=all key=|choice| choice.value.clone() children=option />
            </select>
        }
    };
    let agents = Memo::new(move |_| {
        let mut agents = viewer.read().agents.clone();
        agents.extend(filter.get().agent.filter(|code| !agents.contains(code)));
        agents.iter().map(|code| Choice::new(code, code)).collect()
    });
    view! {
        <div class="queue-filters" role="search" on:keydown=on_keydown>
            <input type="search" aria-label="Search the queue" placeholder="Search" maxlength="200" autocapitalize="none"
                value=untrack(|| value_of("search")) node_ref=input on:input=search_soon />
            {select("agent", "Agent", agents)}
            {select("environment", "Env", Memo::new(|_| options(Environment::ALL)))}
            {select("risk", "Risk", Memo::new(|_| options(Risk::ALL)))}
        </div>
    }
}

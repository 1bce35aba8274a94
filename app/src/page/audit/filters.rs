use leptos::{html, prelude::*};
use leptos_router::hooks::use_navigate;
use twokey_core::{Exception, LogStatus, State, Time};
use wasm_bindgen::JsCast;

use super::address::{Address, FILTERS};
use crate::component::{Choice, Fields, Form, Input, Select, Submit, options, scoped, wall_clock};

const KINDS: [(&str, &str); 29] = [
    ("request", "Requests"),
    ("request.created", "– asked"),
    ("request.voted", "– votes"),
    ("request.reviewed", "– reviews"),
    ("request.edited", "– edits"),
    ("request.revealed", "– reveals"),
    ("request.consumed", "– consumes"),
    ("request.consume_refused", "– refused consumes"),
    ("request.expired", "– expiries"),
    ("batch", "Batches"),
    ("session", "Sessions"),
    ("allowance", "Allowances"),
    ("remembered", "Remembered approvals"),
    ("agent", "Agents"),
    ("grant", "Grants"),
    ("tool", "MCP tools"),
    ("key", "Keys"),
    ("credential", "Credentials"),
    ("rule", "Rules"),
    ("prohibition", "Prohibited tools"),
    ("proposal", "Proposals"),
    ("user", "People"),
    ("group", "Groups"),
    ("channel", "Channels"),
    ("token", "Tokens"),
    ("sign_in", "Sign-ins"),
    ("settings", "Settings"),
    ("log", "Downloads"),
    ("database", "Retention, restores and moves"),
];
const FOLDED: [&str; 6] = ["tool", "session", "correlation_id", "request_id", "from", "until"];

/// What the form starts with. A new generation builds it again, even for the same address.
#[derive(Clone, PartialEq)]
struct InitialValues {
    generation: u32,
    address: Address,
}

/// Built anew for each address, so that the controls always say what is listed.
#[component]
pub fn Filters(address: Memo<Address>, status: Signal<LogStatus>) -> impl IntoView {
    let filters = Memo::new(move |_| address.get().with("cursor", ""));
    // The form is not rebuilt for an address that it submitted itself, as it would lose the focus.
    let submitted = StoredValue::new(None::<Address>);
    let initial = Memo::new(move |last: Option<&InitialValues>| {
        let address = filters.get();
        let Some(last) = last else { return InitialValues { generation: 0, address } };
        let asked_for = submitted.try_update_value(Option::take).flatten();
        if asked_for.as_ref() == Some(&address) {
            return last.clone();
        }
        InitialValues { generation: last.generation + 1, address }
    });
    move || {
        let address = initial.get().address;
        // Its own closure gives the view new elements. Patched ones would keep what was typed.
        move || {
            let address = address.clone();
            untrack(|| scoped(|| view! { <FilterForm address status submitted filters /> }))
        }
    }
}

#[component]
fn FilterForm(
    address: Address,
    status: Signal<LogStatus>,
    submitted: StoredValue<Option<Address>>,
    filters: Memo<Address>,
) -> impl IntoView {
    let navigate = use_navigate();
    let exceptions_only = address.has_exceptions_only();
    let submit = move |fields: Fields| {
        let value = |name| match name {
            "from" | "until" => fields.time(name).unwrap_or_default(),
            "exceptions" if exceptions_only => "true".to_owned(),
            _ => fields.text(name),
        };
        let mut wanted = Address::default();
        for name in FILTERS {
            wanted = wanted.with(name, &value(name));
        }
        let checked = wanted.filter();
        if checked.is_ok() {
            let has_changed = wanted != filters.get_untracked();
            submitted.set_value(has_changed.then(|| wanted.clone()));
            navigate(&wanted.href(), Default::default());
        }
        async move {
            checked?;
            Ok(())
        }
    };
    let element = NodeRef::<html::Div>::new();
    let stored = StoredValue::new(address.clone());
    // Only the browser knows the reader's zone.
    element.on_load(move |element| {
        for name in ["from", "until"] {
            if let Ok(Some(input)) = element.query_selector(&format!("[name={name}]"))
                && let Some(input) = input.dyn_ref::<web_sys::HtmlInputElement>()
                && let Some(time) =
                    stored.with_value(|address| address.get(name).parse::<Time>().ok())
            {
                input.set_value(&wall_clock(time));
            }
        }
    });

    let select =
        move |name: &'static str, label: &'static str, known: fn(&LogStatus) -> Vec<Choice>| {
            let value = stored.with_value(|address| address.get(name).to_owned());
            let chosen = value.clone();
            let choices = Memo::new(move |_| {
                let mut choices = [vec![Choice::new("", "Any")], status.with(known)].concat();
                if !choices.iter().any(|known| known.value == chosen) {
                    choices.push(Choice::new(&chosen, &chosen));
                }
                choices
            });
            view! { <Select name label choices value /> }
        };
    let input = move |name: &'static str, label: &'static str| {
        view! { <Input name label value=stored.with_value(|address| address.get(name).to_owned()) /> }
    };

    let is_unfolded = FOLDED.iter().any(|name| !address.get(name).is_empty());
    let cleared =
        Address::default().with("exceptions", if exceptions_only { "true" } else { "" }).href();
    view! {
        <div class="panel filters" role="search" node_ref=element>
            <Form submit>
                <div class="filter-fields">
                    {input("search", "Search")}
                    {select("agent_id", "Agent", |status| status.agents.iter().map(|(id, code)| Choice::new(id, code)).collect())}
                    {select("person", "Person", |status| options(&status.people))}
                    {if exceptions_only {
                        select("exception", "Exception", |_| options(Exception::ALL))
                    } else {
                        select("kind", "Kind", |_| KINDS.map(|(value, label)| Choice::new(value, label)).into())
                    }}
                    {select("state", "State", |_| options(State::ALL))}
                </div>
                <div class="bar filter-foot">
                    <details class="grow" open=is_unfolded>
                        <summary>"Tool, session, time and more"</summary>
                        <div class="filter-fields">
                            {input("tool", "Tool")}
                            {input("session", "Session")}
                            {input("correlation_id", "Correlation id")}
                            {input("request_id", "Request id")}
                            <Input name="from" label="From" kind="datetime-local" />
                            <Input name="until" label="Until" kind="datetime-local" />
                        </div>
                    </details>
                    <div class="actions">
                        {move || filters.read().is_filtered().then(|| view! { <a class="button" href=cleared.clone()>"Clear"</a> })}
                        <Submit label="Filter" />
                    </div>
                </div>
            </Form>
        </div>
    }
}

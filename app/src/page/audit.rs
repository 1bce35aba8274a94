//! The log: filtered, followed live, and taken away.

mod address;
mod entries;
mod filters;
mod proof;

use leptos::prelude::*;
use leptos_router::hooks::use_location;
use twokey_core::Empty;

use self::{address::Address, entries::Entries, filters::Filters, proof::Proof};
use crate::{
    api,
    component::{Dialog, load},
    console::{PageTitle, console},
};

#[component]
pub fn AuditPage() -> impl IntoView {
    let query = use_location().search;
    let address = Memo::new(move |_| Address::of(&query.get()));
    // A member has only the entries, which are those of their own agents.
    let is_staff = untrack(|| console().is_staff());
    let proof_and_filters = is_staff.then(|| {
        load(
            || (),
            |()| api::load_log_status(Empty {}),
            move |status| {
                status.follow(console().live);
                view! { <Proof status /> <Filters address status=status.value /> }
            },
        )
    });
    let tab = move |label: &'static str, exceptions: bool| {
        let href = move || {
            address
                .get()
                .with("exception", "")
                .with("kind", "")
                .with("exceptions", if exceptions { "true" } else { "" })
                .href()
        };
        view! { <a href=href aria-current=move || (address.read().has_exceptions_only() == exceptions).then_some("true")>{label}</a> }
    };
    view! {
        <PageTitle name="Audit" />
        <main id="main" class="page">
            <header class="page-head">
                <h1>"Audit"</h1>
                <div class="bar spaced">
                    <nav class="views" aria-label="Views">{tab("All events", false)} {tab("Exceptions", true)}</nav>
                    {is_staff.then(|| view! { <Export address /> })}
                </div>
            </header>
            {proof_and_filters}
            <Entries address />
        </main>
    }
}

#[component]
fn Export(address: Memo<Address>) -> impl IntoView {
    let console = console();
    let open = RwSignal::new(false);
    let log_href = move || {
        if console.may_take_exact_content() {
            "/downloads/log.jsonl"
        } else {
            "/downloads/log.jsonl?content=false"
        }
    };
    let log_content = move || {
        if console.may_take_exact_content() {
            ". It holds the exact calls, with their secrets."
        } else {
            ". It comes without the content of requests, which is for admins and auditors."
        }
    };
    let files = move |title: &'static str, hint: &'static str, name: &'static str| {
        let link = move |label: &'static str, extension: &'static str| {
            let href = move || {
                format!(
                    "/downloads/{name}.{extension}?{}",
                    address.get().with("cursor", "").query()
                )
            };
            view! { <a class="button" href=href download aria-label=format!("{title} as {label}")>{label}</a> }
        };
        view! { <div class="bar"><p class="grow"><b>{title}</b><br /><small>{hint}</small></p> {link("CSV", "csv")} {link("JSON Lines", "jsonl")}</div> }
    };
    view! {
        <button type="button" on:click=move |_| open.set(true)>"Export"</button>
        <Dialog open title="Export">
            <div class="form">
                <p class="soft">"All that the filters match, not only this page. Times are in UTC, and secrets are masked. Each download is logged."</p>
                {files("Events", "One row for each.", "events")}
                {if address.get_untracked().filter().is_ok_and(|filter| !filter.can_match_requests()) {
                    view! { <p><b>"Requests"</b><br /><small>"Events of this kind are about no request."</small></p> }.into_any()
                } else {
                    files("Requests", "One row for each, with its arguments, approvers, grounds and outcome.", "requests").into_any()
                }}
                <div class="bar">
                    <p class="grow"><b>"The whole log"</b><br /><small>"Unfiltered and signed, for " <code>"twokey audit verify"</code> {log_content} " What has been archived is left out."</small></p>
                    <a class="button" href=log_href download aria-label="The whole log as JSON Lines">"JSON Lines"</a>
                </div>
            </div>
        </Dialog>
    }
}

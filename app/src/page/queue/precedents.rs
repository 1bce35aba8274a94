//! How earlier calls like a card's were decided, and whether it reaches anyone new.

use leptos::prelude::*;
use twokey_core::{Card, Contact, ContactKind, Precedent, Precedents, RequestRef};

use crate::{
    api,
    component::{Loaded, Reading, Relative, Tag, Tone, Visible, load_later, plural, scoped},
    console::{Console, console},
};

const SHORTEST_REST_MS: i64 = 3000;

/// Nothing for a request that has been decided, or for someone who sees no more of its agent.
pub fn precedents_panel(card: Loaded<Card>) -> Option<impl IntoView> {
    let id = card.value.with_untracked(|card| {
        (card.sees_agent && card.request.state.is_undecided()).then_some(card.request.id)
    })?;
    let Console { revision, viewer, live, .. } = console();
    // Again once others have decided something, but not for each request of a burst.
    let period = Memo::new(move |_| live.now.get() / SHORTEST_REST_MS);
    let key = move || {
        period.with(|_| ());
        (revision.get().erasure, viewer.read_untracked().counts)
    };
    let found = load_later(key, move || api::load_precedents(RequestRef { id }));
    let content = move || match found.get() {
        Some(found) => scoped(|| findings(found)),
        None => view! { <p class="soft">"Looking at the agent's earlier calls…"</p> }.into_any(),
    };
    Some(
        view! { <section class="panel stack tight" aria-labelledby="precedents"><h3 id="precedents">"Earlier calls"</h3> {content}</section> },
    )
}

fn findings(found: Precedents) -> impl IntoView {
    let among = |latest: Option<u32>| {
        latest.map(|count| format!(" in its latest {count} requests")).unwrap_or_default()
    };
    let counts = [
        (found.approved, "approved"),
        (found.denied, "denied"),
        (found.passed, "passed without a person"),
    ];
    let counts = Vec::from_iter(
        counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{count} {what}")),
    );
    let (lead, tally) = if counts.is_empty() {
        ("No earlier call like ", format!("{} has been decided.", among(found.among_latest)))
    } else {
        ("Of its calls like ", format!("{}: {}.", among(found.among_latest), counts.join(", ")))
    };
    let searched = among(found.contacts_among_latest);
    let unchecked = (found.unchecked_contacts > 0).then(|| {
        view! { <p class="callout warn">{format!("Not looked up: {}.", plural(found.unchecked_contacts, "more host or recipient name"))}</p> }
    });
    view! {
        {found.contacts.into_iter().map(|one| contact(one, &searched)).collect_view()}
        {unchecked}
        <p>{lead} <code><Visible text=found.kind reading=Reading::Code /></code> {tally}</p>
        <ul class="stack tight earlier">{found.decisions.into_iter().map(decision).collect_view()}</ul>
    }
}

fn contact(
    Contact { kind, name, last_reached_at }: Contact,
    searched: &str,
) -> impl IntoView + use<> {
    let kind = match kind {
        ContactKind::Host => "host",
        ContactKind::Recipient => "recipient",
    };
    let (tone, tag, past) = match last_reached_at {
        None => (
            Tone::Warn,
            format!("New {kind}"),
            format!("The agent has run no call with it{searched}.").into_any(),
        ),
        Some(time) => (
            Tone::Plain,
            format!("Known {kind}"),
            view! { "Last reached " <Relative time /> "." }.into_any(),
        ),
    };
    view! { <p><Tag tone>{tag}</Tag> " " <code><Visible text=name reading=Reading::Name /></code> <span class="soft">" · " {past}</span></p> }
}

fn decision(
    Precedent { id, facts, is_same_call, is_approved, by, at }: Precedent,
) -> impl IntoView {
    let (tone, verb) = if is_approved { (Tone::Ok, "Approved") } else { (Tone::Bad, "Denied") };
    let verdict = by.map_or(verb.to_owned(), |name| format!("{verb} by {name}"));
    let text = if is_same_call { "The very same call".to_owned() } else { facts };
    view! {
        <li class="bar">
            <a class="grow" href=format!("/requests/{id}?view=history")><Visible text /></a>
            <span class="soft roomy"><Relative time=at /></span>
            <Tag tone>{verdict}</Tag>
        </li>
    }
}

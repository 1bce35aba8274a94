use leptos::prelude::*;
use twokey_core::{AuditEntry, AuditFilter, List, ProposalId, shorten};

use super::address::Address;
use crate::{
    api::{self, ApiError},
    component::{Loaded, LocalTime, Table, Visible, Worded, load, scoped},
    console::{ConnectionStatus, console},
};

const PAGE: usize = 50;
/// The server looks at only so many events for each call. It renders the first stretch, and the
/// browser goes on from there.
const MOST_CALLS: usize = if cfg!(feature = "ssr") { 1 } else { 40 };

async fn fetch(address: Address) -> Result<List<AuditEntry>, ApiError> {
    let filter = address.filter()?;
    let mut page = List { items: Vec::new(), next_cursor: filter.cursor.clone() };
    for _ in 0..MOST_CALLS {
        let limit =
            i64::try_from(PAGE - page.items.len()).ok().and_then(|limit| limit.try_into().ok());
        let more = match api::list_events(AuditFilter {
            limit,
            cursor: page.next_cursor.clone(),
            ..filter.clone()
        })
        .await
        {
            // The page then says how far it got.
            Err(_) if page.next_cursor != filter.cursor => break,
            answer => answer?,
        };
        page.items.extend(more.items);
        page.next_cursor = more.next_cursor;
        if !is_short(&page) {
            break;
        }
    }
    Ok(page)
}

fn is_short(page: &List<AuditEntry>) -> bool {
    page.items.len() < PAGE && page.next_cursor.is_some()
}

#[component]
pub fn Entries(address: Memo<Address>) -> impl IntoView {
    let is_tailing = RwSignal::new(true);
    load(
        move || address.get(),
        fetch,
        move |page| view! { <Page address=address.get_untracked() page is_tailing /> },
    )
}

#[component]
fn Page(
    address: Address,
    page: Loaded<List<AuditEntry>>,
    is_tailing: RwSignal<bool>,
) -> impl IntoView {
    let live = console().live;
    let is_newest = address.get("cursor").is_empty();
    Effect::new(move |last: Option<()>| {
        live.changes.track();
        let follows = is_tailing.get() && is_newest;
        let is_first_run = last.is_none();
        let needs_reload = if is_first_run { page.value.with_untracked(is_short) } else { follows };
        if needs_reload {
            page.reload();
        }
    });
    // Also where the page does not follow the log.
    let revision = console().revision;
    let erasure = Memo::new(move |_| revision.get().erasure);
    Effect::watch(move || erasure.get(), move |_, _, _| page.reload(), false);
    let entries = Memo::new(move |_| page.value.read().items.clone());
    let empty = if address.has_exceptions_only() && !address.is_filtered() {
        "No exceptions."
    } else {
        "No events match."
    };
    let newest = address.clone().with("cursor", "").href();
    let older = move || {
        let (cursor, is_short) = page.value.with(|page| (page.next_cursor.clone(), is_short(page)));
        let cursor = cursor?;
        let note = is_short.then(|| format!("Searched back to event {cursor}."));
        let href = address.clone().with("cursor", &cursor).href();
        Some(
            view! { <span class="soft">{note}</span> <a class="button" href=href>{if is_short { "Search further back" } else { "Older" }}</a> },
        )
    };
    let lead = if is_newest {
        view! {
            <label class="choice"><input type="checkbox" checked=is_tailing.get_untracked() on:change=move |event| is_tailing.set(event_target_checked(&event)) /> <span>"Live tail"</span></label>
            <Show when=move || is_tailing.get()><ConnectionStatus /></Show>
        }
        .into_any()
    } else {
        view! { <a class="back" href=newest>"Newest events"</a> }.into_any()
    };
    view! {
        <section class="stack events" aria-label="Events">
            <div class="bar">{lead} <span class="soft grow end">"Times are in your zone."</span></div>
            <Table columns=&["Event", "Who", "Agent", "Time"] is_empty=move || entries.read().is_empty() empty>
                <For each=move || entries.get() key=|entry| (entry.seq, entry.exception, entry.summary.is_some()) let:entry>{scoped(|| row(entry))}</For>
            </Table>
            <div class="bar spaced end">{older}</div>
        </section>
    }
}

fn proposal_of(entry: &AuditEntry) -> Option<ProposalId> {
    if !entry.kind.starts_with("proposal.") {
        return None;
    }
    let data = entry.event.get("data")?;
    data.get("proposal_id").or(data.get("id"))?.as_str()?.parse().ok()
}

fn row(entry: AuditEntry) -> impl IntoView {
    let description = view! { <Visible text=shorten(&entry.description, 600) /> };
    let description = match (entry.request_id, entry.session_id, proposal_of(&entry)) {
        (Some(id), _, _) => {
            view! { <a href=format!("/audit/requests/{id}?event={}", entry.seq)>{description}</a> }
                .into_any()
        }
        (None, Some(id), _) => {
            view! { <a href=format!("/sessions/{id}")>{description}</a> }.into_any()
        }
        (None, None, Some(id)) => {
            view! { <a href=format!("/proposals/{id}")>{description}</a> }.into_any()
        }
        (None, None, None) => description.into_any(),
    };
    view! {
        <tr>
            <th scope="row" class="sentence">
                {description} " " {entry.exception.map(|exception| exception.tag())}
                {entry.summary.map(|text| view! { <small><Visible text /></small> })}
            </th>
            <td data-label="Who">{entry.actor}</td>
            <td data-label="Agent">{entry.agent_code.map_or("–".to_owned(), |code| code.to_string())}</td>
            <td data-label="Time"><span><LocalTime time=entry.at /> <small>{format!("event {}", entry.seq)}</small></span></td>
        </tr>
    }
}

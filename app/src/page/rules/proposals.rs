//! The latest proposals, pending or ended.

use leptos::prelude::*;
use twokey_core::{List, Proposal, ProposalFilter, shorten};

use crate::{
    api,
    component::{Loaded, Relative, Section, Table, Visible, Worded, load, plural, scoped},
    console::console,
};

const LISTED: i64 = 10;

#[component]
pub fn Proposals() -> impl IntoView {
    load(
        || (),
        |()| {
            let limit = LISTED.try_into().ok();
            api::list_proposals(ProposalFilter { state: None, limit, cursor: None })
        },
        |latest| view! { <Latest latest /> },
    )
}

#[component]
fn Latest(latest: Loaded<List<Proposal>>) -> impl IntoView {
    latest.follow(console().live);
    let proposals = Memo::new(move |_| latest.value.read().items.clone());
    let older = move || {
        view! { <Show when=move || latest.value.read().next_cursor.is_some()><a href="/audit?kind=proposal">"All in the log"</a></Show> }
    };
    view! {
        <Section title="Proposals" control=older>
            <Table
                columns=&["Change", "By", "Proposed", "State"]
                is_empty=move || proposals.read().is_empty()
                empty="No proposals. A change that could weaken a safeguard is proposed, and waits for another admin."
            >
                <For each=move || proposals.get() key=|proposal| (proposal.id, proposal.state) let:proposal>{scoped(|| row(proposal))}</For>
            </Table>
        </Section>
    }
}

fn row(proposal: Proposal) -> impl IntoView {
    let Proposal { id, state, operation, proposed_by, created_at, changes, .. } = proposal;
    let text = match changes.first() {
        Some(first) => shorten(&first.what, 200),
        None => operation,
    };
    let more = match changes.len() {
        0 | 1 => None,
        count => Some(format!("and {}", plural(count - 1, "more change"))),
    };
    view! {
        <tr>
            <th scope="row">
                <a href=format!("/proposals/{id}")><Visible text /></a>
                {more.map(|more| view! { <small>{more}</small> })}
            </th>
            <td data-label="By">{proposed_by.to_string()}</td>
            <td data-label="Proposed"><Relative time=created_at /></td>
            <td data-label="State">{state.tag()}</td>
        </tr>
    }
}

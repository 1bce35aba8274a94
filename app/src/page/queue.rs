//! The queue: a live list on the left, and the chosen request or proposal on the right.

mod action;
mod allow;
mod arguments;
mod batch;
mod bulk;
mod card;
mod deadline;
mod decide;
mod declarations;
mod edit;
mod empty;
mod filter;
mod list;
mod list_state;
mod manual;
mod origins;
mod outline;
mod parts;
mod precedents;
mod proposal;
mod proposal_list;
mod proposal_vote;
mod read_tracker;
mod record;
mod row;
mod secrets;
mod session;
mod suggestion;
mod ticks;
mod tool_guide;
mod verdict;
mod virtual_list;
mod vote;
mod writing;

use leptos::prelude::*;
use leptos_router::{
    NavigateOptions,
    components::Outlet,
    hooks::{use_location, use_navigate, use_query_map},
};
use twokey_core::{NextStep, QueueCounts, QueueFilter, QueueView, RequestId};

use self::{
    card::CardPane,
    empty::Welcome,
    filter::{Filters, filter_of, query_of},
    list::List,
    list_state::ListState,
    proposal_list::ProposalList,
};
use crate::console::{ConnectionStatus, PageTitle, console};

/// What the list and the card share.
#[derive(Clone, Copy)]
struct QueuePageState {
    view: Memo<QueueView>,
    filter: Memo<QueueFilter>,
    /// What the address names, which may be no id at all.
    address: Memo<Option<String>>,
    selected: Memo<Option<RequestId>>,
    /// Set in place of `address` while a proposal is open.
    proposal_address: Memo<Option<String>>,
    has_proposals: Memo<bool>,
    /// The list's rows, once it has loaded.
    list_state: RwSignal<Option<RwSignal<ListState>>>,
    /// Set while the list is empty.
    next_step: RwSignal<Option<NextStep>>,
    navigate: Callback<String>,
}

impl QueuePageState {
    fn href(self, id: Option<RequestId>) -> String {
        href(self.view.get(), &self.filter.read(), id)
    }

    fn open(self, id: RequestId) {
        self.navigate.run(untrack(|| self.href(Some(id))));
    }

    /// Opens the row that `pick` finds, given the selected one.
    fn step(self, pick: impl Fn(&ListState, Option<RequestId>) -> Option<RequestId>) {
        let Some(list_state) = self.list_state.get_untracked() else { return };
        let found = list_state
            .try_with_untracked(|list_state| pick(list_state, self.selected.get_untracked()));
        if let Some(id) = found.flatten() {
            self.open(id);
        }
    }
}

fn href(view: QueueView, filter: &QueueFilter, id: Option<RequestId>) -> String {
    let path = id.map_or("/".to_owned(), |id| format!("/requests/{id}"));
    format!("{path}?view={view}{}", query_of(filter))
}

#[component]
pub fn QueuePage() -> impl IntoView {
    let console = console();
    let query = use_query_map();
    let location = use_location();
    let path = location.pathname;
    let navigate = use_navigate();
    let address = Memo::new(move |_| path.get().strip_prefix("/requests/").map(str::to_owned));
    let proposal_address =
        Memo::new(move |_| path.get().strip_prefix("/proposals/").map(str::to_owned));
    let page_state = QueuePageState {
        view: Memo::new(move |_| {
            let usual = if console.decides() { QueueView::NeedsMe } else { QueueView::All };
            query.get().get_str("view").and_then(|view| view.parse().ok()).unwrap_or(usual)
        }),
        filter: Memo::new(move |_| filter_of(&location.search.read())),
        address,
        selected: Memo::new(move |_| address.get()?.parse().ok()),
        proposal_address,
        has_proposals: Memo::new(move |_| !console.viewer.read().proposals.is_empty()),
        list_state: RwSignal::new(None),
        next_step: RwSignal::new(None),
        navigate: Callback::new(move |to: String| {
            navigate(&to, NavigateOptions { scroll: false, ..Default::default() })
        }),
    };
    provide_context(page_state);
    writing::block_shortcuts_while_writing();
    let has_request = Memo::new(move |_| address.read().is_some());
    let has_proposal = Memo::new(move |_| proposal_address.read().is_some());
    let has_card = Memo::new(move |_| has_request.get() || has_proposal.get());
    let pane_name = move || if has_proposal.get() { "Proposal" } else { "Request" };
    view! {
        <PageTitle name="Queue" />
        <main id="main" class="queue" class:has-card=has_card>
            <section class="queue-list" aria-labelledby="queue-title">
                <header>
                    <div class="bar"><h1 id="queue-title" class="grow">"Queue"</h1> <ConnectionStatus /></div>
                    <Views page_state />
                </header>
                <Filters page_state />
                <ProposalList page_state />
                <List page_state />
            </section>
            <section class="queue-pane" aria-label=pane_name>
                <Show when=move || has_request.get()><CardPane page_state /></Show>
                // Empty for a request too, but the router changes the address only once a route has been shown.
                <Outlet />
                <Show when=move || !has_card.get()><Welcome page_state /></Show>
            </section>
        </main>
    }
}

/// The queue's pane for a proposal. It has a route of its own, so that its code can load later.
pub fn proposal_pane() -> impl IntoView {
    let page_state: QueuePageState = expect_context();
    view! { <Show when=move || page_state.proposal_address.read().is_some()><proposal::ProposalPane page_state /></Show> }
}

#[component]
fn Views(page_state: QueuePageState) -> impl IntoView {
    let console = console();
    let viewer = console.viewer;
    let link = move |view: QueueView,
                     label: &'static str,
                     count: fn(QueueCounts) -> Option<u32>| {
        // A phone has room for one word of it.
        let (label, rest) = label
            .strip_suffix(" approval")
            .map_or((label, None), |first| (first, Some(" approval")));
        view! {
            <a href=move || href(view, &page_state.filter.read(), None) aria-current=move || (page_state.view.get() == view).then_some("true")>
                {label} {rest.map(|rest| view! { <span class="roomy">{rest}</span> })} " " {move || count(viewer.with(|viewer| viewer.counts)).map(short_count)}
            </a>
        }
    };
    view! {
        <nav class="views" aria-label="Views">
            {link(QueueView::NeedsMe, "Needs me", |counts| Some(counts.needs_me))}
            <Show when=move || console.is_staff()>{link(QueueView::SecondApproval, "Second approval", |counts| Some(counts.second_approval))}</Show>
            {link(QueueView::All, "All", |counts| Some(counts.all))}
            <Show when=move || console.is_staff()>{link(QueueView::Manual, "By hand", |counts| Some(counts.manual))}</Show>
            {link(QueueView::History, "History", |_| None)}
        </nav>
    }
}

/// Keeps the views on one line. The navigation and the tab's title have the whole number.
fn short_count(count: u32) -> String {
    if count > 99 { "99+".to_owned() } else { count.to_string() }
}
